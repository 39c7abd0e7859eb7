"""The quantity that a question asks about: one probability in its diagram."""

from dataclasses import dataclass, field
from fractions import Fraction

from symident.model.expressions import Prob
from symident.model.query_reader import read_query
from symident.teach.diagrams import Diagram, Entry, Event, Law


@dataclass(frozen=True)
class Probability:
    """P(event | given), with the nodes of each side in the diagram's order."""

    diagram: Diagram
    text: str
    event: dict[str, int] = field(compare=False)
    given: dict[str, int] = field(compare=False)

    @classmethod
    def of(cls, diagram: Diagram, event: Event, given: Event | None = None) -> "Probability":
        sides = ({n: side[n] for n in diagram.size if n in side} for side in (event, given or {}))
        return cls(diagram, diagram.written(event, given), *sides)

    @classmethod
    def of_entry(cls, diagram: Diagram, entry: Entry) -> "Probability":
        row = dict(zip(diagram.parents[entry.node], entry.row, strict=True))
        return cls.of(diagram, {entry.node: entry.level}, row)

    @classmethod
    def read(cls, diagram: Diagram, query: str) -> "Probability":
        """Read a query as a key or a notebook stores it."""
        ((_, term),) = read_query(diagram.spec, query).cells
        assert isinstance(term, Prob)
        event, given = ({n: level for n, (level,) in side} for side in (term.event, term.given))
        return cls.of(diagram, event, given)

    def at(self, law: Law) -> Fraction:
        joint, given = self.diagram.chances(law, [self.event | self.given, self.given])
        return joint / given
