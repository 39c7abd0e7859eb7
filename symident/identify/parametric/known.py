"""The candidates for a known set in a model with families, and the verdict under each set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from symident.algebra.spans import Gradient, Span
from symident.errors import UnsettledError
from symident.identify.parametric import decide
from symident.identify.parametric.combinations import combinations
from symident.identify.parametric.system import EquationSystem
from symident.law.closed_form import quantities
from symident.law.closed_form.blocks import Block
from symident.model.functions import write
from symident.model.queries import Query
from symident.model.query_reader import read_quantity
from symident.model.spec import Spec
from symident.results import Result


class Candidates:
    def __init__(self, problem: EquationSystem, query: Query, among: Sequence[str]) -> None:
        joint, spec = problem.joint, problem.joint.spec
        self.query = query
        self.start = problem
        wanted = quantities.quantity(joint, query)
        if not problem.ranks.determine(wanted.blocks):
            problem = problem.with_tails() or problem
        self.problem = problem
        reduced = problem.reduce(wanted)
        if reduced is None or problem.ranks.rank is None:
            raise UnsettledError(
                f"The rank of {query.text} could not be settled; `check` says why."
            )
        free = [write(s) for s in problem.truth if s.name in spec.parameters or not spec.parameters]
        self.names = list(among or free)
        self._queries = {name: read_quantity(spec, name) for name in self.names}
        self.rows = [self._rows(problem.blocks_of(self._queries[name])) for name in self.names]
        self.wanted = self._rows(reduced[0].blocks)
        self.notes: tuple[str, ...] = ()
        if self.wanted and not (problem.evidence.complete and reduced[0].determines_parts):
            self.notes = (
                "These sets are enough, and are minimal for the part of the evidence that could be "
                "written in the parameters. The whole observed law may need less.",
            )

    def combinations(self) -> tuple[str, ...]:
        if self.problem.ranks.is_full:
            return ()
        solution = self.problem.solve()
        if self.problem is self.start:
            self.start = replace(self.start, solved=solution)
        return tuple(map(write, combinations(solution)))

    def stages(self, told: Spec, result: Result) -> Iterator[Result]:
        added = told.known[len(self.start.joint.spec.known) :]
        problem = self.start.knowing([self._queries[name] for name in added])
        yield from decide.stages(problem, self.query, result, brief=True)

    def _rows(self, blocks: Sequence[Block]) -> list[Gradient]:
        ranks = self.problem.ranks
        span: Span = ranks.upper.plus([])
        return [
            ranks.upper.reduce(row) for block in blocks for row in ranks.formal.extend(span, block)
        ]
