"""What families and known equations add to a graph: idle edges, and tables that are tied."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

from symident.algebra.rings import Array
from symident.checker.findings import Basis, Grade
from symident.checker.graph.statements import Statements, as_context
from symident.checker.separation import ancestors
from symident.checker.tables import pieces
from symident.checker.tables.law import Law
from symident.errors import UnsettledError
from symident.model import expressions as ex
from symident.model.constructs import Construct
from symident.model.expressions import Expr
from symident.model.question import Question
from symident.model.restrictions import Independent
from symident.model.tables import Layout

_MOST_CELLS = 50_000
_TRIALS = 2


class Restrictions:
    """A model's restrictions.

    Attributes
    ----------
    tied : set of str
        The nodes whose tables the known equations hold.
    tied_parameters : set of str
        The parameters that they name.
    nodes : set of str
        Those whose law given their parents may be restricted.
    can_draw : bool
        Whether families and equations say all, so that a law which meets them is the model's.
    """

    def __init__(self, question: Question) -> None:
        self.spec, self.equations = question.spec, question.knowledge.equations
        self.knowledge = question.knowledge
        self.can_draw = not question.constructs & ~Construct.LATENT_QUERY
        self.graph = {name: node.parents for name, node in self.spec.nodes.items()}
        self._sides = [side for _, side in self.equations]
        self.tied = set[str]().union(*map(self._tables_in, self._sides))
        terms = (leaf for side in self._sides for leaf in ex.leaves(side))
        self.tied_parameters = {term.name for term in terms if isinstance(term, ex.Parameter)}
        others = [name for each in self.knowledge.unlisted for name in each.nodes]
        others += ex.nodes_named(*(each.excess for each in self.knowledge.inequalities))
        others += (name for each in self.knowledge.outlines for name in each.nodes)
        self._has_zeros = Construct.ZERO in question.constructs
        others += self.spec.nodes if self._has_zeros else ()
        self.statements = Statements(self.spec, self.knowledge.restrictions)
        self.nodes = self.tied.union(self.spec.distributions, ancestors(self.graph, others))

    def require_draws(self) -> None:
        if not self.can_draw:
            raise UnsettledError("the model says more than its families and equations.")

    def parents(self, name: str, levels: Mapping[str, int]) -> tuple[str, ...]:
        """Return the parents on which a node's law may depend, with some indicators at levels."""
        parents = self._in_formula(name, levels)
        if not self.knowledge.restrictions or name not in self.spec.indicators or self._has_zeros:
            return parents
        if self.spec.has_causing_indicator:  # The rows at other levels then reach the variables.
            levels = {}
        context = as_context(item for item in levels.items() if item[0] in self.graph[name])

        def is_idle(parent: str) -> bool:
            others = tuple(p for p in self.graph[name] if p != parent and p not in levels)
            return self.statements.give(Independent((name,), (parent,), others, context))

        return tuple(p for p in parents if p not in self.spec.variables or not is_idle(p))

    def _in_formula(self, name: str, levels: Mapping[str, int]) -> tuple[str, ...]:
        law = self.spec.distributions.get(name)
        if law is None or not self.can_draw:
            return self._untied.get(name, self.graph[name])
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
    def _untied(self) -> dict[str, tuple[str, ...]]:
        """The parents of each indicator, less those across which the equations tie its rows."""

        def is_idle(name: str, parent: str) -> bool:
            axis = self.graph[name].index(parent)
            return bool(self.always(lambda law: is_level_along(law.table(name), axis), ()))

        return {
            name: tuple(parent for parent in self.graph[name] if not is_idle(name, parent))
            for name in self.tied.intersection(self.spec.indicators)
            if self.are_tables(()) and self.spec.known
        }

    @cached_property
    def _constants(self) -> dict[str, Fraction]:
        """The parameters that linear equations set to numbers, one after another."""
        constants: dict[Expr, Fraction] = {}
        for terms in [*map(ex.summands, self._sides)] * len(self._sides):
            values = [(scale, constants.get(term, term)) for scale, term in terms]
            match [(scale, term) for scale, term in values if not isinstance(term, Fraction)]:
                case [(scale, ex.Parameter() as parameter)]:
                    numbers = [c * term for c, term in values if isinstance(term, Fraction)]
                    constants[parameter] = -sum(numbers, Fraction(0)) / scale
        return {x.name: value for x, value in constants.items() if isinstance(x, ex.Parameter)}

    def _tables_in(self, expr: Expr) -> set[str]:
        """Return the nodes whose laws given their parents determine an expression."""
        if isinstance(expr, ex.Apply):
            parts = [self._tables_in(arg) for arg in expr.args]
            return min(parts, key=len) if expr.op == "either" else set[str]().union(*parts)
        targets, given, do = ex.conditional_of(expr) or ((), (), ())
        if len(targets) == 1 and not do and set(given) == set(self.graph[targets[0]]):
            return set(targets)
        return ancestors(self.graph, ex.nodes_named(expr))

    def are_tables(self, names: Collection[str]) -> bool:
        """Say whether some nodes have levels and no family, as do all that the equations hold."""
        spec = self.spec
        needed = self.tied.union(names, *(self.graph[name] for name in self.tied))
        is_plain = all(spec.nodes[n].levels and n not in spec.distributions for n in needed)
        return self.can_draw and is_plain and not self.tied_parameters

    @cached_property
    def _layout(self) -> Layout:
        return Layout(replace(self.spec.without_families().with_two_levels(), known=()))

    def basis(self, how: str, *lemmas: str) -> Basis:
        """Return the basis of what was read from `parents`, which may rest on a random law."""
        is_drawn = any(kept != self.graph[name] for name, kept in self._untied.items())
        return (
            Basis(Grade.RANDOMISED, how, None, lemmas)
            if is_drawn
            else Basis(Grade.EXACT, how, 0, lemmas)
        )

    def always(self, identity: Callable[[Law], bool], nodes: ex.Names) -> bool | None:
        """Say whether an identity in a table holds on every piece of the model, or on none."""
        layout, knowledge = self._layout, replace(self.knowledge, quantities=())
        if layout.count_cells(nodes) > _MOST_CELLS:
            return None
        outcomes = {
            all(identity(pieces.random_law(layout, knowledge, piece)) for _ in range(_TRIALS))
            for piece in pieces.split(layout, knowledge)
        }
        return outcomes.pop() if len(outcomes) == 1 else None


def is_level_along(table: Array, axis: int) -> bool:
    return bool((table == table.take([0], axis)).all())


def on_tables(how: str, holds: bool) -> Basis:
    """Return the basis of what `Restrictions.always` found. One law that fails it is a proof."""
    return Basis(Grade.RANDOMISED, how, None) if holds else Basis(Grade.EXACT, how)
