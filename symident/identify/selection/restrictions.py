"""What a model's families and known equations add to its graph."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from flint import ctx

from symident import budget
from symident.algebra.spans import PRECISION
from symident.errors import InputError, LimitError, OutOfTimeError, UnsettledError
from symident.formula.derivation import Derivation
from symident.formula.known_odds import KnownOdds
from symident.graphical.restricted import Restricted
from symident.law.tensor import points
from symident.law.tensor.evidence import EvidenceMap
from symident.law.tensor.joint import TensorLaw
from symident.law.tensor.restrictions import inhabited_first
from symident.model import constructs, independence
from symident.model.constructs import Construct
from symident.model.expressions import Names, Parameter, leaves, nodes_named
from symident.model.queries import Knowledge
from symident.model.query_reader import read_knowledge
from symident.model.spec import Spec
from symident.model.tables import Layout

if TYPE_CHECKING:
    from symident.identify.selection.families import Families

_MAX_CELLS = 50_000
"""The largest joint table on which an identity is tested."""

_SHARE_OF_TIME = 0.1
_TRIALS = 2


@contextlib.contextmanager
def attempt() -> Iterator[None]:
    """Run work that may show nothing. Faulty input is left for the engines to report."""
    failures = InputError, LimitError, OutOfTimeError, UnsettledError, ZeroDivisionError
    with (
        contextlib.suppress(*failures),
        budget.allow(_SHARE_OF_TIME * budget.remaining()),
        ctx.workprec(PRECISION),
    ):
        yield


class Restrictions:
    """A model's restrictions, each worked out only if the graph leaves a question open."""

    def __init__(self, spec: Spec, knowledge: Knowledge | None = None) -> None:
        """`knowledge` is the model's known statements, if they have been read."""
        self.spec = spec
        self.parents = independence.parents_of(spec)
        self.knowledge = knowledge or read_knowledge(spec)
        self.equations = self.knowledge.equations
        used = constructs.used(spec)
        self.can_draw = not used & ~Construct.SAMPLES
        """Whether families and equations say all, so that a law which meets them is the model's."""
        named = nodes_named(*(difference for _, difference in self.equations))
        self._in_equations = independence.closure(self.parents, named)
        bounded = nodes_named(*(each.excess for each in self.knowledge.inequalities))
        others = [*bounded, *(name for each in self.knowledge.unlisted for name in each.nodes)]
        others += (name for each in self.knowledge.outlines for name in each.nodes)
        others += spec.nodes if Construct.ZERO in used else ()
        self.nodes = independence.closure(self.parents, [*named, *others]).union(spec.distributions)
        """The nodes whose law given their parents may be restricted."""
        self.witnesses: list[dict[str, float]] = []
        """The parameters of each law that was found not to be MAR, or to have a bias."""

    def note(self, witness: dict[str, float] | None) -> bool:
        """Keep a search's law for the checker, and say whether it found one."""
        if witness is not None and witness not in self.witnesses:
            self.witnesses.append(witness)
        return witness is not None

    def leave_free(self, names: Iterable[str]) -> bool:
        """Say whether these nodes and their ancestors may have any law that the graph allows."""
        return self.nodes.isdisjoint(independence.closure(self.parents, names))

    def leave_latents_free(self) -> bool:
        """Say whether every table that holds a latent is unrestricted.

        Those alone give the law of the latents given the variables.
        """
        latents = set(self.spec.latents)
        return all(latents.isdisjoint((name, *self.parents[name])) for name in self.nodes)

    def are_categorical(self, names: Iterable[str]) -> bool:
        """Say whether plain tables give the law of these nodes, and all that the equations name."""
        spec = self.spec
        terms = (leaf for _, difference in self.equations for leaf in leaves(difference))
        if not self.can_draw or any(isinstance(term, Parameter) for term in terms):
            return False
        nodes = independence.closure(self.parents, names) | self._in_equations
        return all(spec.nodes[n].levels and n not in spec.distributions for n in nodes)

    @cached_property
    def stated(self) -> Restricted:
        """The independences and equal laws, with the rules that use them."""
        return Restricted(Derivation(self.spec), self.knowledge.restrictions)

    def stated_parents(self, name: str, levels: Mapping[str, int]) -> Names:
        """Return an indicator's parents, less each variable that is said to be idle at levels."""
        parents = self.parents[name]
        if name not in self.spec.indicators or self.stated.hazards.vanishing:
            return parents
        # What an indicator causes has a law that depends on its rows at the other levels too.
        held = () if self.spec.has_causing_indicator else levels
        at = [(parent, levels[parent]) for parent in parents if parent in held]

        def is_idle(parent: str) -> bool:
            return self.stated.deducer.is_evident([name], [parent], {*parents} - {parent}, at)

        return tuple(p for p in parents if p not in self.spec.variables or not is_idle(p))

    def parents_when_seen(self, indicators: Iterable[str]) -> independence.Parents:
        """Return the edges that may matter to the units in which these indicators say "seen"."""
        if self.nodes:
            seen = self.spec.indicator_levels(indicators)
            with attempt():
                return {name: self.families.parents(name, seen) for name in self.spec.nodes}
        return self.parents

    @cached_property
    def active_parents(self) -> independence.Parents:
        """The parents, less each variable whose odds ratios with its indicator are all 1."""
        parents = dict(self.parents)
        if self.equations and self.can_draw:
            with attempt():
                known = KnownOdds(self.spec)
                for indicator, variable, _ in known.tables():
                    if known.is_idle(indicator, variable):
                        parents[indicator] = tuple(p for p in parents[indicator] if p != variable)
        return parents

    def satisfy(self, identity: Callable[[TensorLaw], bool], nodes: Names) -> bool | None:
        """Say whether an identity in the table of some categorical nodes holds at every law.

        It is tested at random points of each piece of the model, modulo a prime. The valid laws
        are dense in any piece that has one, so a failure there is a failure at a valid law.
        """
        pieces, rng = self._pieces
        if pieces[0].layout.count_cells(nodes) > _MAX_CELLS:
            raise LimitError("The table is too large to test.")

        def holds(piece: EvidenceMap) -> bool:
            return all(identity(piece.random_network(rng)) for _ in range(_TRIALS))

        failing = [piece for piece in pieces if not holds(piece)]
        for each in failing:
            if each is pieces[0] or points.valid_point(each.layout, each.piece, rng, spread=9):
                return False
        return None if failing else True

    @cached_property
    def _pieces(self) -> tuple[list[EvidenceMap], np.random.Generator]:
        """The irreducible pieces of the model as tables, of which the first holds a valid law."""
        layout = Layout(replace(self.spec.without_families().with_two_levels(), known=()))
        rng = np.random.default_rng(0)
        return inhabited_first(layout, replace(self.knowledge, quantities=()), rng), rng

    @cached_property
    def families(self) -> "Families":
        is_tabular = self.knowledge.restrictions and not self.spec.distributions
        if not self.can_draw or is_tabular:  # Listed cell by cell, they are too many to solve.
            raise UnsettledError("The model says more than its families and equations.")
        from symident.identify.selection.families import Families

        return Families(self.spec, self.equations)
