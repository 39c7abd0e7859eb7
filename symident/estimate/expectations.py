"""Read a query as arithmetic on sums over a model's law, which have values in floating point.

The checker needs only to know which conditional laws a query on a continuous variable draws on.
An estimate needs the query itself, so such terms are read again here: P(Y > 0), E[X*Y | T=1], or
the odds ratio of two densities.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy

from symident.errors import InputError
from symident.estimate.numeric import Numeric
from symident.model import expressions as ex
from symident.model import independence, query_text
from symident.model.arguments import Reader, components
from symident.model.expressions import Apply, Causal, Event, Mean, Mediated, Prob
from symident.model.functions import indicator, symbol
from symident.model.level_values import value_of
from symident.model.names import listing
from symident.model.queries import MAX_CELLS, Query, law_cells
from symident.model.query_reader import Resolver
from symident.model.spec import Spec

Pairs = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Ratio:
    """E[above | at, do] / E[below | at, do], each within an event on finite nodes."""

    above: Any = sympy.S.One
    below: Any = sympy.S.One
    event: Event = ()
    given: Event = ()
    at: Pairs = ()
    do: Pairs = ()
    point: Pairs = ()
    """Values whose density multiplies `above`."""
    is_probability: bool = False


@dataclass(frozen=True)
class Domain:
    """What a sum runs over."""

    nodes: tuple[str, ...]
    """Those whose densities are multiplied."""
    covariates: tuple[str, ...]
    """Those that run over the sample's rows."""
    at: Pairs
    settings: tuple[tuple[str, Pairs], ...] = ()
    integrand: Any = sympy.S.One


@dataclass(frozen=True)
class Total:
    domain: Domain
    event: Event = ()


def cells(spec: Spec, text: str) -> list[tuple[str, Any]] | None:
    """Return the numbers that make up a query, or None for a law that has no list of them."""
    resolver = _Numerical(spec, text, allow_latents=False)
    query: Query = resolver.query()
    if query.text.lower() == "parameters" or resolver.ranges_freely:
        return None
    if not query.law:
        return list(query.cells)
    size = 1
    for name in query.law:
        size *= len(spec.nodes[name].levels)
    return list(law_cells(spec, query.law)) if 0 < size <= MAX_CELLS else None


def equation(spec: Spec, text: str) -> Any:
    """Return the left side of a known equation minus its right."""
    return _Numerical(spec, text, allow_latents=True).equation()


def names(spec: Spec, text: str) -> set[str]:
    """Return the words in a query or an equation."""
    resolver = _Numerical(spec, text, allow_latents=True)
    return {query_text.word(resolver.text, tree) for tree in resolver.tree.find_data("name")}


@lru_cache(maxsize=4_096)
def totals(model: Numeric, leaf: Any) -> tuple[Total, Total | None]:
    """Return a term as one sum over another."""
    if isinstance(leaf, Mediated):
        return _mediated(model, leaf), None
    ratio = ratio_of(leaf)
    pinned = dict(ratio.at) | {n: float(k[0]) for n, k in ratio.given if len(k) == 1}
    do, point = dict(ratio.do), dict(ratio.point)
    events = dict(ratio.given) | dict(ratio.event), dict(ratio.given)
    named = [*_nodes_in(model, ratio.above), *_nodes_in(model, ratio.below), *events[0], *point]
    parents = independence.without_edges_into(model.parents, do)
    nodes = bearing(parents, set(named) - {*pinned, *do}, {*pinned, *do}) - set(do)
    covariates = _covariates(model, nodes, {**do, **point})
    for name in set(covariates).intersection(pinned):
        if not model.spec.nodes[name].levels:
            raise _no_density(name)
        for event in events:
            event[name] = (int(pinned[name]),)
        del pinned[name]
    kept = model.spec.ordered(nodes.difference(covariates))
    above, below = (
        Total(
            _shortened(model, Domain(kept, covariates, tuple(at.items()), (), integrand), event),
            tuple((name, own) for name, own in event.items() if name not in at),
        )
        for integrand, at, event in (
            (ratio.above, pinned | do | point, events[0]),
            (ratio.below, pinned | do, events[1]),
        )
    )
    is_one = not below.event and ratio.below == 1 and nodes.isdisjoint(pinned)
    return above, None if is_one else below


def ratio_of(leaf: Any) -> Ratio:
    if isinstance(leaf, Prob):
        return Ratio(event=leaf.event, given=leaf.given)
    if isinstance(leaf, Causal):
        do = tuple((name, float(levels[0])) for name, levels in leaf.do)
        return Ratio(event=leaf.event, given=leaf.given, do=do)
    if isinstance(leaf, Mean):
        at, do = (tuple((n, float(x)) for n, x in pairs) for pairs in (leaf.given, leaf.do))
        return Ratio(symbol(leaf.component), at=at, do=do)
    assert isinstance(leaf, Ratio)
    return leaf


def _mediated(model: Numeric, effect: Mediated) -> Total:
    """Draw the mediator, and all before it, under one treatment; then the rest under the other."""
    t, parents = effect.treatment, model.parents
    first = independence.closure(parents, [effect.mediator], [t])
    second = independence.closure(parents, [effect.outcome], [t, *first]) - first
    caused = independence.closure(independence.children_of(parents), [t]) - {effect.mediator}
    if shared := first & caused & {parent for name in second for parent in parents[name]}:
        raise InputError(
            f"{t} causes {listing(model.spec.ordered(shared))}, which bears on both "
            f"{effect.mediator} and {effect.outcome}, so the model does not fix a natural effect."
        )
    covariates = _covariates(model, first | second, [t])
    nodes = model.spec.ordered((first | second).difference(covariates))
    worlds = {name: effect.indirect if name in first else effect.direct for name in nodes}
    settings = tuple((name, ((t, float(level)),)) for name, level in worlds.items())
    outcome = value_of(model.spec.nodes[effect.outcome])
    return Total(_shortened(model, Domain(nodes, covariates, (), settings, outcome)))


def _shortened(model: Numeric, domain: Domain, named: Iterable[str] = ()) -> Domain:
    """Put a family's mean in place of a sum over a last node in which the integrand is linear."""
    nodes, integrand = list(domain.nodes), domain.integrand
    held = {*named, *dict(domain.at), *model.spec.dropout}
    for name in reversed(domain.nodes):
        law, own = model.spec.distributions.get(name), components(model.spec.nodes[name])
        if not law or name in held or any(name in model.parents[other] for other in nodes):
            continue
        if _degree(integrand, set(own)) <= 1:
            fixed = {symbol(n): sympy.Rational(x) for n, x in dict(domain.settings).get(name, ())}
            means = (sympy.S(mean).xreplace(fixed) for mean in law.mean)
            integrand = integrand.xreplace(dict(zip(own, means, strict=True)))
            nodes.remove(name)
    return replace(domain, nodes=tuple(nodes), integrand=integrand)


def _degree(expr: Any, symbols: set[Any]) -> int:
    """Return the degree of a polynomial as it is written, or 2 or more for anything else."""
    if symbols.isdisjoint(expr.free_symbols):
        return 0
    if expr.is_Add or expr.is_Mul:
        degrees = [_degree(arg, symbols) for arg in expr.args]
        return max(degrees) if expr.is_Add else sum(degrees)
    return 1 if expr.is_Symbol else 2


def bearing(parents: independence.Parents, targets: set[str], given: set[str]) -> set[str]:
    """Return the nodes whose densities reach a target, directly or through nodes not given."""
    reach, needed = set(targets), set[str]()
    nodes = independence.closure(parents, targets | given)
    while more := [n for n in nodes - needed if reach & {n, *parents[n]}]:
        needed.update(more)
        reach.update(other for n in more for other in (n, *parents[n]) if other not in given)
    return needed


def _covariates(model: Numeric, nodes: set[str], fixed: Iterable[str]) -> tuple[str, ...]:
    """Return the nodes that take their values from the sample."""
    if lacking := nodes.difference(model.factors, model.empirical):
        raise InputError(
            f"This needs the law of {listing(model.spec.ordered(lacking))}, which is not fitted. "
            "If its family is known, declare it, and use a method that models the mechanism."
        )
    needed = independence.closure(model.parents, nodes.intersection(model.unrestricted))
    for name in needed.intersection(fixed):
        later = independence.closure(independence.children_of(model.parents), [name])
        raise _no_density(model.spec.ordered(later & nodes & set(model.unrestricted))[0])
    return model.spec.ordered(needed)


def _no_density(name: str) -> InputError:
    return InputError(
        f"This needs more of the law of {name} than the sample's rows give. If its family or its "
        "levels are known, declare them under [variables]."
    )


def _nodes_in(model: Numeric, expr: Any) -> list[str]:
    names = {s.name for s in expr.free_symbols}
    return [name for name in model.spec.nodes if names.intersection(model.columns(name))]


class _Numerical(Resolver):
    """Reads terms on variables with no list of levels as ratios, and others as the checker does."""

    ranges_freely = False
    """Whether a variable with no list of levels ranges over its values."""

    def _function(self, tree: Any) -> Any:
        head, targets, given = self._call(tree)
        words = {self._word(t) for t in tree.find_data("name")}
        words |= {str(call.children[0]) for call in tree.find_data("call") if call is not tree}
        if head not in ("P", "E", "OR", "logOR") or words.isdisjoint(self.spec.undeclared):
            return super()._function(tree)
        given, actions = self._split(given)
        bare = [t for t in (targets if head == "P" else []) + given + actions if t.data == "name"]
        if any(self._node(t) in self.spec.undeclared for t in bare):
            self.ranges_freely = True
            return Fraction(1)
        at, below = self._conditions(given)
        do, rest = self._conditions(actions)
        if rest != 1 or not set(do) <= set(self.spec.variables):
            raise self.error("do( ) sets each of its variables to one value.", tree)
        shared: dict[str, Any] = {"below": below, "at": tuple(at.items()), "do": tuple(do.items())}
        if head == "P":
            return Ratio(
                sympy.Mul(below, *map(self._happens, targets)), is_probability=True, **shared
            )
        if len(targets) != (1 if head == "E" else 2):
            return super()._function(tree)
        if head == "E":
            return Ratio(below * self._sympy(targets[0]), **shared)
        ratio = self._density_ratio(targets, at, shared)
        return Apply("either" if head == "OR" else "log", (ratio,))

    def _density_ratio(
        self, pair: list[Any], at: Mapping[str, float], shared: Mapping[str, Any]
    ) -> Any:
        """Return an odds ratio from the density of the later node given the earlier."""
        sides = sorted(map(self._sides, pair), key=lambda side: self.spec.position[side[0]])
        (cause, *causes), (effect, *effects) = sides

        def density(i: int, j: int) -> Any:
            given = {**shared, "at": tuple({**at, cause: causes[j]}.items())}
            return Ratio(shared["below"], point=((effect, effects[i]),), **given)

        above = ex.combine("*", density(0, 0), density(1, 1))
        return ex.combine("/", above, ex.combine("*", density(0, 1), density(1, 0)))

    def _sides(self, tree: Any) -> tuple[str, float, float]:
        name, level, base = self._contrast(tree)
        if name not in self.spec.undeclared:
            return name, level, base
        right = tree.children[2] if tree.data == "relation" else None
        parts = [] if not right else right.children if right.data == "interaction" else [right]
        numbers = [self._value(part) for part in parts] or [1.0]
        at, against = (self._possible(name, x, tree) for x in (*numbers, 0.0)[:2])
        return name, at, against

    def _conditions(self, terms: list[Any]) -> tuple[dict[str, float], Any]:
        """Return the nodes that are set to one value, and the indicator of the other terms."""
        at, rest = {}, sympy.S.One
        for term in terms:
            left, sign, right = term.children if term.data == "relation" else (term, "=", None)
            name = self._word(left)
            if sign not in ("=", "==") or name not in self.spec.nodes:
                rest *= self._happens(term)
            elif name in self.spec.undeclared:
                at[name] = self._possible(name, self._value(right), term)
            else:
                at[name] = float(min(self._condition(term)[1]))
        return at, rest

    def _happens(self, term: Any) -> Any:
        if term.data == "name":
            return indicator(sympy.Eq(symbol(self._node(term)), self.at[self._node(term)]))
        if term.data != "relation":
            raise self.error("An event is needed here, such as Y > 0.", term)
        law = self.spec.distributions.get(self._word(term.children[0]))
        exact = term.children[1] in ("=", "==") and law and law.kind in ("real", "positive")
        if exact and law and (self._value(term.children[2]),) not in law.points:
            raise self.error("A value with a density has probability 0. Use < or >.", term)
        return self._sympy(term)

    def _sympy(self, tree: Any) -> Any:
        reader = Reader(self.text, self.spec.nodes)
        expr = reader.value(tree)
        for name in reader.parameters:
            if name not in self.spec.parameters:
                self._node(reader.parameters[name])
        return expr

    def _value(self, tree: Any) -> float:
        value = self._sympy(tree)
        if not value.is_number:
            raise self.error("A number is needed here.", tree)
        return float(value)

    def _possible(self, name: str, x: float, tree: Any) -> float:
        law = self.spec.distributions.get(name)
        if self.spec.nodes[name].dimension:
            raise self.error(f"{name} is a vector, so it cannot be set to one number.", tree)
        kind = law.kind if law and (x,) not in law.points else None
        if (kind == "positive" and x <= 0) or (kind == "count" and (x < 0 or x % 1)):
            raise self.error(f"{name} never equals {x:g} under its family.", tree)
        return x
