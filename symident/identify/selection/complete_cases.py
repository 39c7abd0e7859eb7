"""Whether the units in which a query's variables are all seen give its value.

True is said if they do at every law of the model. The graph shows that of a conditional law whose
targets are separated from the indicators, of an odds ratio whose selection factorises between its
sides, and of the coefficients that `regressions` names; and of a contrast that is 0 either way. A
categorical model is also tested against the definition. False is said only where some law of
the model has a bias.
"""

import contextlib
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from symident.certificates import steps, terms
from symident.formula import odds
from symident.formula.derivation import Need
from symident.graphical import causal
from symident.identify.selection import contrasts
from symident.identify.selection.restrictions import Restrictions, attempt
from symident.law.tensor import quantities
from symident.law.tensor.joint import TensorLaw
from symident.model import effects, independence, stand_ins
from symident.model.expressions import (
    Apply,
    Causal,
    Expr,
    Mediated,
    Names,
    Parameter,
    Prob,
    Term,
    conditional_of,
    leaves,
)
from symident.model.independence import Parents
from symident.model.queries import Query
from symident.model.query_reader import resolve
from symident.model.spec import Spec
from symident.serialize import Json


@dataclass(frozen=True)
class Coefficient:
    name: str
    outcome: str


Ingredient = Need | odds.Sides | Coefficient
"""Something that a query is computed from."""


def give(restrictions: Restrictions, query: Query) -> bool | None:
    """Say whether complete cases give a query, or None if neither answer is shown."""
    spec = restrictions.spec
    options = _options(spec, query)
    names = {name for option in options for part in option for name in _nodes(spec, part)}
    if not options or not names.issubset(spec.variables):
        return None
    hazards = restrictions.stated.hazards
    if query.is_causal and not hazards.vanishing.isdisjoint(names):
        return None
    written = names | query.names.intersection(spec.nodes)  # A zero may make a term a constant.
    needed = spec.indicator_levels(independence.needed_seen(spec, written))
    if not hazards.can_occur(needed, written):
        return None
    if any(_are_kept(restrictions, restrictions.active_parents, option) for option in options):
        return True
    for option in options if restrictions.knowledge.restrictions else ():
        seen = spec.indicator_levels(_gates(spec, option))
        parents = {name: restrictions.stated_parents(name, seen) for name in spec.nodes}
        if _are_kept(restrictions, parents, option):
            return True
    gates = _gates(spec, options[0])
    with contextlib.suppress(ZeroDivisionError):  # The engines report that.
        if contrasts.cancel(restrictions.parents, query, gates):
            return True
    is_free = restrictions.leave_free([*names, *gates])
    law = _conditional_law(spec, query, options[0])
    if is_free and law:
        return False  # A path that is open gives a bias at almost every law.
    if not restrictions.can_draw:
        return None
    terms_of_query = [leaf for _, expr in query.cells for leaf in leaves(expr)]
    is_probability = all(isinstance(term, Prob | Fraction) for term in terms_of_query)
    is_probability &= not any(isinstance(part, Coefficient) for part in options[0])
    if is_probability and restrictions.are_categorical([*names, *gates]):
        with attempt():
            return _on_tables(restrictions, query, gates)
    if is_free:
        return _on_stand_ins(spec, query, gates) if is_probability else None
    for option in options:
        if _are_kept(restrictions, restrictions.parents_when_seen(_gates(spec, option)), option):
            return True
    with attempt():
        families = restrictions.families
        from symident.identify.selection import witnesses

        if law and (query.law or query.is_table):
            witness = witnesses.biased_law(families, law.targets, law.given, gates)
        else:
            witness = witnesses.biased_value(families, query, gates)
        return False if restrictions.note(witness) else None
    return None


def effects_in(spec: Spec, query: Query) -> tuple[dict[str, Json], ...]:
    """Return the formula in the full law of each causal term, as a step for the checker."""
    causes = (leaf for _, expr in query.cells for leaf in leaves(expr) if isinstance(leaf, Causal))
    formulas = []
    for law in dict.fromkeys(filter(None, map(conditional_of, causes))):
        targets, given, do = map(spec.ordered, law)
        if tree := causal.intervention(spec, targets, do, given):
            formulas.append(steps.to_document(steps.Identity(Term(targets, given, do=do), tree)))
    return tuple(formulas)


def _options(spec: Spec, query: Query) -> list[list[Ingredient]]:
    """Return the alternative lists of ingredients from which a query is computed."""
    if query.keyword == "parameters" and spec.parameters:
        return _ingredients(spec, Apply("+", tuple(map(Parameter, spec.parameters))))
    if query.law:
        return [[Need(query.law)]]
    return _ingredients(spec, Apply("+", tuple(expr for _, expr in query.cells)))


def _ingredients(spec: Spec, expr: Expr) -> list[list[Ingredient]]:
    if sides := odds.sides(spec, expr):
        return [[sides]]
    if isinstance(expr, Apply):
        options = [_ingredients(spec, arg) for arg in expr.args]
        if expr.op == "either":
            return options[0] + options[1]
        count = max(map(len, options)) if all(options) else 0
        return [
            _distinct([part for option in options for part in option[min(k, len(option) - 1)]])
            for k in range(count)
        ]
    if isinstance(expr, Parameter):
        from symident.identify.selection import regressions

        outcome = regressions.outcome_of(spec, expr.name)
        return [[Coefficient(expr.name, outcome)]] if outcome else []
    tree: Expr | None
    if isinstance(expr, Mediated):
        tree = None if expr.covariates is None else effects.mediation(spec, expr)
    elif law := conditional_of(expr):
        targets, given, do = law
        if not do:
            return [[Need(targets, given)]]
        tree = causal.intervention(spec, spec.ordered(targets), do, given)
    else:
        return [[]]
    if tree is None:
        return []
    return [_distinct([Need(term.targets, term.given) for term in terms.terms(tree)])]


def _distinct(parts: list[Ingredient]) -> list[Ingredient]:
    """Named tuples of two kinds can be equal, so the kind is part of the key."""
    return list({(type(part), part): part for part in parts}.values())


def _nodes(spec: Spec, part: Ingredient) -> Names:
    if isinstance(part, Coefficient):
        return (part.outcome, *spec.nodes[part.outcome].parents)
    return part[0] + part[1]


def _gates(spec: Spec, option: list[Ingredient]) -> Names:
    names = [name for part in option for name in _nodes(spec, part)]
    return independence.needed_seen(spec, names)


def _are_kept(restrictions: Restrictions, parents: Parents, option: list[Ingredient]) -> bool:
    """Say whether these edges show that the complete cases keep each ingredient."""
    gates, children = _gates(restrictions.spec, option), independence.children_of(parents)

    def is_kept(part: Ingredient) -> bool:
        if isinstance(part, Need):
            reached = independence.connected(parents, children, part.targets, set(part.given))
            is_stated = restrictions.stated.deducer.is_evident
            return set(gates).isdisjoint(reached) or is_stated(part.targets, gates, part.given)
        if isinstance(part, odds.Sides):
            x, y = part.pair
            return not independence.distorting_odds_ratio(parents, [x], [y], part.strata, gates)
        from symident.identify.selection import regressions

        with attempt():
            joint = restrictions.families.joint
            return regressions.is_kept(joint, parents, part.name, part.outcome, gates)
        return False

    return all(map(is_kept, option))


def _conditional_law(spec: Spec, query: Query, option: list[Ingredient]) -> Need | None:
    """Return the one conditional law that a query is, or of which it is a mean or an event."""
    if len(option) != 1 or not isinstance(option[0], Need):
        return None
    if query.law or query.is_table:
        return option[0]
    for _, expr in query.cells:
        if not isinstance(expr, Prob | Causal):
            return None
        # Selection may act on nothing but a condition that is a set of values.
        if any(len(levels) > 1 for _, levels in expr.given):
            return None
        if any(len(levels) == len(spec.nodes[name].levels) for name, levels in expr.event):
            return None
    return option[0]


def _on_tables(restrictions: Restrictions, query: Query, gates: Names) -> bool | None:
    """Test the definition: the query among the complete cases equals the query."""
    spec = restrictions.spec
    selected = [odds.among_seen(spec, part, gates) for part in query.parts]

    def identity(network: TensorLaw) -> bool:
        if query.law:
            masks = [network.mask(name, [spec.nodes[name].seen]) for name in gates]
            product = network.ring.mul(network.margin(query.law), network.margin((), masks))
            return np.array_equal(network.margin(query.law, masks), product)
        whole, seen = (quantities.evaluate(network, each)[0] for each in (query.parts, selected))
        return np.array_equal(whole, seen)

    holds = restrictions.satisfy(identity, query.law)
    return holds if holds or query.determines_parts else None


def _on_stand_ins(spec: Spec, query: Query, gates: Names) -> bool | None:
    """A few levels stand for one state space of an open variable, or for intervals of it."""
    counts = dict.fromkeys(query.nodes, 3)
    plain = replace(spec.without_families(), known=())
    with attempt():
        stand_in = stand_ins.choose(plain, query, counts)
        if _on_tables(Restrictions(stand_in), resolve(stand_in, query), gates) is False:
            return False
    return None
