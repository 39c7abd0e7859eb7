"""The candidates for a known set in a model with families, and the verdict under each set."""

from collections.abc import Sequence
from dataclasses import replace

from symident.algebra.spans import Gradient
from symident.errors import UnsettledError
from symident.identify.parametric.combinations import combinations
from symident.identify.parametric.system import EquationSystem
from symident.law.closed_form import quantities
from symident.law.closed_form.blocks import Block
from symident.model.functions import write
from symident.model.queries import Query
from symident.model.query_reader import read_quantity


class Candidates:
    def __init__(self, system: EquationSystem, query: Query, among: Sequence[str]) -> None:
        joint, spec = system.joint, system.joint.spec
        self.start = system
        wanted = quantities.quantity(joint, query)
        if not system.ranks.determine(wanted.blocks):
            system = system.with_tails() or system
        self.system = system
        reduced = system.reduce(wanted)
        if reduced is None or system.ranks.rank is None:
            reason = f"The rank of {query.text} could not be settled; `check` says why."
            raise UnsettledError(reason)
        free = [write(s) for s in system.truth if s.name in spec.parameters or not spec.parameters]
        self.names = list(among or free)
        self._queries = {name: read_quantity(spec, name) for name in self.names}
        self.rows = [self._rows(system.blocks_of(self._queries[name])) for name in self.names]
        self.wanted = self._rows(reduced[0].blocks)
        self.is_sharp = not self.wanted or (
            system.evidence.complete and reduced[0].determines_parts
        )
        """Whether a set that fails by these rows is sure to fail with the whole evidence."""

    def combinations(self) -> tuple[str, ...]:
        if self.system.ranks.is_full:
            return ()
        solution = self.system.solve()
        if self.system is self.start:
            self.start = replace(self.start, solved=solution)
        return tuple(map(write, combinations(solution)))

    def knowing(self, names: Sequence[str]) -> EquationSystem:
        """Return the equations with some candidates known, keeping what was solved without."""
        return self.start.knowing([self._queries[name] for name in names])

    def _rows(self, blocks: Sequence[Block]) -> list[Gradient]:
        ranks = self.system.ranks
        span = ranks.upper.plus([])
        rows = (row for block in blocks for row in ranks.formal.extend(span, block))
        return [ranks.upper.reduce(row) for row in rows]
