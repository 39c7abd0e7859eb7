"""Two kinds of law that are not MAR, and that restrictions often allow (docs/lemmas/plain-laws.md).

In one, all nodes are independent but an indicator and a variable. In the other, they are all
independent but that one pattern gives one variable a law of its own.
"""

import contextlib

from symident.errors import LimitError
from symident.formula.patterns import PatternSpace
from symident.identify.selection.restrictions import Restrictions
from symident.model.query_reader import statements
from symident.model.restrictions import Restriction, SameLaw, sets_apart
from symident.model.spec import Spec


def hold_mnar(restrictions: Restrictions) -> bool:
    """Say whether a model has a law of either kind."""
    spec, stated = restrictions.spec, restrictions.knowledge.restrictions
    if spec.distributions or any(x.binds_numbers for x in statements(spec).values()):
        return False
    with contextlib.suppress(LimitError):
        return _allows_an_edge(spec, stated) or _allows_a_pattern(spec, stated)
    return False


def _allows_an_edge(spec: Spec, stated: tuple[Restriction, ...]) -> bool:
    pairs = (
        {variable, indicator}
        for variable in spec.indicator_of
        for indicator in spec.indicators
        if variable in spec.nodes[indicator].parents or indicator in spec.nodes[variable].parents
    )
    is_free = (not any(sets_apart(each, pair) for each in stated) for pair in pairs)
    return not spec.with_zeros and any(is_free)


def _allows_a_pattern(spec: Spec, stated: tuple[Restriction, ...]) -> bool:
    indicators, variables = set(spec.indicators), set(spec.variables)
    equalities = [
        each
        for each in stated
        if isinstance(each, SameLaw) and variables.issuperset(each.targets + each.given)
        if indicators.issuperset(each.nodes[len(each.targets + each.given) :])
    ]
    causes = set(spec.indicator_of)
    for k, name in enumerate(spec.indicators):
        parents = set(spec.nodes[name].parents)
        causes &= parents if parents.issuperset(spec.indicators[:k]) else set()
    if not causes or len(equalities) < len(stated) or not indicators.issuperset(spec.with_zeros):
        return False
    space = PatternSpace(spec, spec.indicators)
    free = {name: space.showing([name]) for name in causes if space.showing([name]) != space.every}
    for each in equalities:
        outside = ~space.among(each.first + each.second)
        free |= {name: free[name] & outside for name in each.targets if name in free}
    return any(free.values())
