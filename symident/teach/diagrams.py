"""The small categorical models that questions are about, and their laws in small fractions."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from symident.algebra.rings import RATIONALS, to_fraction
from symident.law.tensor.joint import TensorLaw
from symident.model import independence
from symident.model.expressions import Prob, grid
from symident.model.names import latex_name, probability
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.tables import Layout
from symident.serialize import Json
from symident.teach.stable_rng import StableRng

if TYPE_CHECKING:
    from symident.api import Model

LETTERS = ("XYZW", "ABCD", "ZXYW", "TMYS", "WXYZ", "GHSV", "CTYM", "LAYB")
"""Names for variables, in causal order. U is kept for latents, and K for a number of levels."""

Event = Mapping[str, int]


class Entry(NamedTuple):
    """P(node = level | its parents at `row`)."""

    node: str
    level: int
    row: tuple[int, ...]


Law = Mapping[Entry, Fraction]
"""A value for each free entry. Level 0 has what is left of its row."""


@dataclass(frozen=True)
class Diagram:
    levels: tuple[tuple[str, int], ...]
    """Each node with its number of levels, parents before children and indicators last."""
    edges: tuple[tuple[str, str], ...]
    monotone: bool = False

    @classmethod
    def shaped(cls, rng: StableRng, shape: str) -> "Diagram":
        """Read a shape such as "X3 Y R_Y: X>Y Y>R_Y", giving X, Y and Z letters by chance."""
        letters = dict(zip("XYZ", rng.some(rng.pick(LETTERS), 3), strict=True))
        nodes, edges = (p.split() for p in shape.translate(str.maketrans(letters)).split(":"))
        levels = tuple((node.rstrip("3"), 3 if node.endswith("3") else 2) for node in nodes)
        return cls(levels, tuple((a, b) for a, b in (edge.split(">") for edge in edges)))

    @classmethod
    def random(
        cls, rng: StableRng, variables: Sequence[str], missing: int, edges: int
    ) -> "Diagram":
        """Return binary variables, `missing` of them with an indicator, joined by `edges` edges."""
        indicators = [f"R_{name}" for name in rng.some(variables, missing)]
        nodes = [*variables, *(indicators[::-1] if rng.chance(1, 4) else indicators)]
        chosen = rng.some(list(itertools.combinations(nodes, 2)), edges)
        return cls(tuple((node, 2) for node in nodes), tuple(chosen))

    def with_latent(self, *children: str) -> "Diagram":
        edges = tuple(("U", child) for child in children)
        return replace(self, levels=(("U", 2), *self.levels), edges=edges + self.edges)

    def with_levels(self, counts: Mapping[str, int]) -> "Diagram":
        return replace(self, levels=tuple((self.size | dict(counts)).items()))

    @cached_property
    def size(self) -> dict[str, int]:
        return dict(self.levels)

    @cached_property
    def parents(self) -> dict[str, tuple[str, ...]]:
        return {n: tuple(p for p in self.size if (p, n) in self.edges) for n in self.size}

    @cached_property
    def indicators(self) -> tuple[str, ...]:
        return tuple(node for node in self.size if node.startswith("R_"))

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple(node for node in self.size if node not in (*self.indicators, "U"))

    @cached_property
    def missing(self) -> tuple[str, ...]:
        return tuple(name for name in self.variables if f"R_{name}" in self.size)

    @property
    def is_joined(self) -> bool:
        """Whether every variable has an edge, so that none is there for nothing."""
        return set(self.variables) <= {node for edge in self.edges for node in edge}

    def by_size(self, general: Collection[str]) -> dict[int | str, list[str]]:
        """Group the variables by their number of levels, which is K for the `general` ones."""
        groups: dict[int | str, list[str]] = {}
        for name in self.variables:
            groups.setdefault("K" if name in general else self.size[name], []).append(name)
        return groups

    def gates(self, nodes: Iterable[str]) -> tuple[str, ...]:
        """Return the indicators that must be 1 for these nodes to be seen."""
        wanted = set(nodes)
        return tuple(f"R_{name}" for name in self.missing if name in wanted)

    # The same model, for the engines

    def document(self) -> dict[str, Json]:
        return {
            "graph": "; ".join([*self.size, *(f"{a} -> {b}" for a, b in self.edges)]),
            "variables": {n: count for n, count in self.levels if n not in self.indicators},
            "latent": ["U"] if "U" in self.size else [],
            "monotone": list(self.missing) if self.monotone else [],
        }

    @property
    def model(self) -> "Model":
        return _model(self)

    @property
    def spec(self) -> Spec:
        return self.model.spec

    # Paths

    def separated(self, first: Iterable[str], second: Iterable[str], given: Iterable[str]) -> bool:
        return independence.separated(self.parents, first, second, set(given))

    def paths(self, first: Sequence[str], second: Sequence[str]) -> list[list[str]]:
        """Return the paths from one set of nodes to another, shortest first."""
        import networkx as nx

        graph = nx.Graph(self.edges)
        graph.add_nodes_from(self.size)
        paths = (p for start in first for p in nx.all_simple_paths(graph, start, set(second)))
        direct = (p for p in paths if not {*first, *second}.intersection(p[1:-1]))
        return sorted(direct, key=lambda path: (len(path), path))

    def blocker(self, path: Sequence[str], given: Sequence[str]) -> str | None:
        """Return the first node that blocks a path: one of `given`, or else a collider."""
        opened = independence.closure(self.parents, given)
        for before, node, after in zip(path, path[1:], path[2:], strict=False):
            collider = {before, after} <= set(self.parents[node])
            if (collider and node not in opened) or (not collider and node in given):
                return node
        return None

    def path_text(self, path: Sequence[str]) -> str:
        steps = (
            rf"\to {b}" if (a, b) in self.edges else rf"\leftarrow {b}"
            for a, b in itertools.pairwise(path)
        )
        return f"${path[0]} {' '.join(steps)}$"

    # Laws

    def states(self, nodes: Sequence[str]) -> Iterator[dict[str, int]]:
        return grid({node: range(self.size[node]) for node in nodes})

    @cached_property
    def entries(self) -> tuple[Entry, ...]:
        return tuple(
            Entry(node, level, tuple(row.values()))
            for node, count in self.levels
            for row in self.states(self.parents[node])
            for level in range(1, count)
        )

    @cached_property
    def layout(self) -> Layout:
        """The model's tables. Without dropout, their free entries are `entries`, in order."""
        return Layout(self.spec)

    def row(self, entry: Entry) -> dict[str, int]:
        return dict(zip(self.parents[entry.node], entry.row, strict=True))

    def name(self, entry: Entry) -> str:
        return self.written({entry.node: entry.level}, self.row(entry))

    def written(
        self, event: Mapping[str, object], given: Mapping[str, object] | None = None
    ) -> str:
        """Write a probability as a query, with its nodes in order."""
        left, right = (
            [f"{n}={side[n]}" for n in self.size if n in side] for side in (event, given or {})
        )
        return probability(left, right, gap="")

    @cached_property
    def letters(self) -> dict[Entry, str]:
        """Each entry's short name: a letter for its table, its level if need be, and its row."""
        stems = {"U": "u"} | dict(zip(self.variables, "pqs", strict=False))
        stems |= dict(zip(self.indicators, "rt", strict=False))
        names = {}
        for entry in self.entries:
            digits = (entry.level, *entry.row) if self.size[entry.node] > 2 else entry.row
            names[entry] = stems[entry.node] + "".join(map(str, digits))
        return names

    def polynomial(self, event: Event) -> str:
        """Typeset an event's probability in those letters, as in (1-p) r0 + p r1."""

        def factor(entry: Entry) -> str:
            free = [latex_name(self.letters[e]) for e in self.free(entry)]
            return free[0] if entry.level else f"(1 - {' - '.join(free)})"

        return " + ".join(" ".join(map(factor, term)) for term in self.terms(event))

    def named(self, law: Law) -> dict[str, str]:
        return {self.name(entry): str(law[entry]) for entry in self.entries}

    def read(self, values: Mapping[str, str]) -> dict[Entry, Fraction]:
        return {entry: Fraction(values[self.name(entry)]) for entry in self.entries}

    def random_law(self, rng: StableRng, totals: Sequence[int]) -> dict[Entry, Fraction]:
        """Return a law in which every edge matters. Rows have a denominator from `totals`."""
        law: dict[Entry, Fraction] = {}
        for node, count in self.levels:
            states = [tuple(state.values()) for state in self.states(self.parents[node])]
            rows: dict[tuple[int, ...], list[Fraction]] = {}
            while not rows or not all(
                any(rows[row] != rows[(*row[:k], 0, *row[k + 1 :])] for row in rows)
                for k in range(len(states[0]))
            ):
                total = rng.pick([total for total in totals if total >= count])
                rows = {row: rng.shares(count, total) for row in states}
            law |= {Entry(node, k, row): rows[row][k] for row in rows for k in range(1, count)}
        return law

    def terms(self, event: Event) -> list[list[Entry]]:
        """Return the products of entries, of any level, by which a page writes a probability."""
        return _terms(self, tuple(event.items()))

    def free(self, entry: Entry) -> list[Entry]:
        """Return the free entries that fix one: itself, or for level 0 the rest of its row."""
        levels = [entry.level] if entry.level else range(1, self.size[entry.node])
        return [Entry(entry.node, level, entry.row) for level in levels]

    def entry(self, law: Law, entry: Entry) -> Fraction:
        return law[entry] if entry.level else Fraction(1) - sum(law[e] for e in self.free(entry))

    def chances(self, law: Law, events: Collection[Event]) -> list[Fraction]:
        """Return the probabilities of some events, from one margin."""
        nodes = [node for node in self.size if any(node in event for event in events)]
        margin = self._tensor_law([law]).margin(nodes)
        cells = (tuple(event.get(node, slice(None)) for node in nodes) for event in events)
        return [to_fraction(margin[cell].sum()) for cell in cells]

    def chance_under_each(self, laws: Sequence[Law], event: Event) -> list[Fraction]:
        if not event:
            return [Fraction(1)] * len(laws)
        selection = [(node, [level]) for node, level in event.items()]
        return list(map(to_fraction, self._tensor_law(laws).probability(selection)))

    def _tensor_law(self, laws: Sequence[Law]) -> TensorLaw:
        values = RATIONALS.array([law[entry] for entry in self.entries for law in laws])
        return TensorLaw(
            self.layout.tables, RATIONALS, values.reshape(len(self.entries), len(laws))
        )

    @cached_property
    def cells(self) -> dict[tuple[int | None, ...], Event]:
        """The event behind each cell of the observed table, in which None is a missing value."""
        cells: dict[tuple[int | None, ...], Event] = {}
        for cell in self.layout.cells(self.layout.observed):
            seen = {v: k for v, k in zip(self.variables, cell, strict=True) if k < self.size[v]}
            gates = {f"R_{v}": int(v in seen) for v in self.missing}
            cells[tuple(map(seen.get, self.variables))] = seen | gates
        return cells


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
    def read(cls, diagram: Diagram, query: str) -> "Probability":
        """Read a query as a key or a notebook stores it."""
        ((_, term),) = Question.read(diagram.spec, query).query.cells
        assert isinstance(term, Prob)
        event, given = ({n: level for n, (level,) in side} for side in (term.event, term.given))
        return cls.of(diagram, event, given)

    @cached_property
    def question(self) -> Question:
        return Question.read(self.diagram.spec, self.text)

    @property
    def joint(self) -> dict[str, int]:
        return self.event | self.given

    def at(self, law: Law) -> Fraction:
        joint, given = self.diagram.chances(law, [self.joint, self.given])
        return joint / given


@lru_cache(maxsize=512)
def _model(diagram: Diagram) -> "Model":
    from symident.api import Model  # Marking reads diagrams, and needs no engine.

    return Model(**diagram.document())


@lru_cache(maxsize=4_096)
def _terms(diagram: Diagram, event: tuple[tuple[str, int], ...]) -> list[list[Entry]]:
    fixed = dict(event)
    ancestors = independence.closure(diagram.parents, fixed)
    nodes = [node for node in diagram.size if node in ancestors]
    states = (state | fixed for state in diagram.states([n for n in nodes if n not in fixed]))
    return [
        [Entry(n, state[n], tuple(state[p] for p in diagram.parents[n])) for n in nodes]
        for state in states
    ]
