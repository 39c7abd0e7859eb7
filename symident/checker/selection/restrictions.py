"""What families and known equations add to a graph: idle edges, and tables that are tied."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

from symident.checker import pieces
from symident.checker.findings import Basis, Grade
from symident.checker.law import Law
from symident.checker.separation import ancestors
from symident.model import expressions as ex
from symident.model.queries import Knowledge
from symident.model.question import Question
from symident.model.tables import Layout

_MOST_CELLS = 50_000
_TRIALS = 2


class Restrictions:
    """A model's restrictions.

    Attributes
    ----------
    nodes : set of str
        Those whose law given their parents may be restricted.
    """

    def __init__(self, question: Question) -> None:
        self.spec, self.equations = question.spec, question.knowledge.equations
        self.graph = {name: node.parents for name, node in self.spec.nodes.items()}
        self._sides = [side for _, side in self.equations]
        self.tied = ancestors(self.graph, ex.nodes_named(*self._sides))
        self.nodes = self.tied.union(self.spec.distributions)

    def parents(self, name: str, levels: Mapping[str, int]) -> tuple[str, ...]:
        """Return the parents on which a node's law may depend, with some indicators at levels."""
        law = self.spec.distributions.get(name)
        if law is None:
            return self.graph[name]
        from symident.budget import rewrite
        from symident.model.functions import symbol

        held = {symbol(key): value for key, value in {**self._constants, **levels}.items()}
        arguments = [each.subs(held) for each in law.arguments.values() if each.has(*held)]
        arguments = [*map(rewrite.expand_mul, arguments)]
        arguments += [each for each in law.arguments.values() if not each.has(*held)]
        used = {x.name for argument in arguments for x in argument.free_symbols}
        nodes, forcers = self.spec.nodes, self.spec.forcers(name)
        return tuple(p for p in self.graph[name] if used & {*nodes[p].components} or p in forcers)

    @cached_property
    def _constants(self) -> dict[str, Fraction]:
        """The parameters that a known equation sets to a number."""
        constants = {}
        for terms in map(ex.summands, self._sides):
            match [(scale, term) for scale, term in terms if not isinstance(term, Fraction)]:
                case [(scale, ex.Parameter(name))]:
                    numbers = [c * term for c, term in terms if isinstance(term, Fraction)]
                    constants[name] = -sum(numbers, Fraction(0)) / scale
        return constants

    def are_tables(self, names: Collection[str]) -> bool:
        """Say whether tables give the law of some nodes and all that is tied, in few cells."""
        spec, terms = self.spec, (leaf for side in self._sides for leaf in ex.leaves(side))
        needed = ancestors(self.graph, names) | self.tied
        is_plain = all(spec.nodes[n].levels and n not in spec.distributions for n in needed)
        return is_plain and not any(isinstance(term, ex.Parameter) for term in terms)

    def always(self, identity: Callable[[Law], bool], nodes: ex.Names) -> bool | None:
        """Say whether an identity in a table holds on every piece of the model, or on none."""
        spec = self.spec.without_families().with_two_levels()
        layout, knowledge = Layout(replace(spec, known=())), Knowledge((), self.equations)
        if layout.count_cells(nodes) > _MOST_CELLS:
            return None
        outcomes = {
            all(identity(pieces.random_law(layout, knowledge, piece)) for _ in range(_TRIALS))
            for piece in pieces.split(layout, knowledge)
        }
        return outcomes.pop() if len(outcomes) == 1 else None


def on_tables(how: str, holds: bool) -> Basis:
    """Return the basis of what `Restrictions.always` found. One law that fails it is a proof."""
    return Basis(Grade.RANDOMISED, how, None) if holds else Basis(Grade.EXACT, how)
