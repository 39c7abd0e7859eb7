"""Search a model with families for a law that is not MAR, or at which complete cases are biased.

Each search returns the parameters of the law that it finds. None proves nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from symident.identify.selection.families import Families
from symident.identify.selection.random_laws import RandomLaw, WeightedUnits, differ
from symident.law.quadrature.sampling import Held
from symident.model import expressions
from symident.model.expressions import Expr, Names, Prob
from symident.model.queries import Query
from symident.model.spec import Spec
from symident.numerics.arrays import Floats

Point = dict[str, float]

_LAWS = 6
_MOST_PATTERNS = 8
_MOST_PARTS = 16
_MOST_VALUES = 8


@np.errstate(all="ignore")
def not_at_random(
    families: Families, nodes: Sequence[str], patterns: Sequence[tuple[str, Mapping[str, int]]]
) -> Point | None:
    """Look for a pattern whose chance changes with a variable that it hides.

    The `nodes` are the indicators and all that bears on them. Each of the `patterns` is a variable
    to change, with the levels of some indicators, among them its own.
    """
    spec, rng = families.spec, np.random.default_rng(0)
    causes = [name for name in families.joint.ancestors(nodes) if name in spec.variables]
    for law in _laws(families, rng):
        units = law.sample(nodes, {})
        for variable, levels in patterns[:_MOST_PATTERNS]:
            held = units.first(causes)
            pattern = _completed(spec, levels, rng)
            chances = []
            for value in _few_values(units.components(variable)):
                given = {**held, variable: value}
                with_pattern = law.sample(nodes, {**given, **pattern})
                chances.append(with_pattern.sum() / law.sample((), given).sum())
            first, *others = np.log(chances)
            if any(differ(first, other) for other in others):
                return law.point
    return None


@np.errstate(all="ignore")
def biased_law(families: Families, targets: Names, given: Names, gates: Names) -> Point | None:
    """Look for a law at which P(targets | given) is another among the units that are seen."""
    for law in _laws(families, np.random.default_rng(0)):
        held = law.sample(given, {}).first(given)
        everyone, seen = _both(law, targets, held, gates)
        for row in (row for name in targets for row in everyone.components(name)):
            middle = np.median(row)
            if any(differ(everyone.mean(x), seen.mean(x)) for x in (row < middle, row > middle)):
                return law.point
    return None


@np.errstate(all="ignore")
def biased_value(families: Families, query: Query, gates: Names) -> Point | None:
    """Look for a law at which a mean, or arithmetic on probabilities of levels, is biased."""
    has_vector = any(families.spec.nodes[name].dimension for name in query.nodes)
    if not query.determines_parts or (query.is_outline and has_vector):
        return None
    parts = [part for part in query.parts[:_MOST_PARTS] if _can_simulate(part)]
    for law in _laws(families, np.random.default_rng(0)) if parts else ():
        for part in parts:
            given = part.integral.given if isinstance(part, Prob) and part.integral else ()
            held = {name: (float(x),) for name, x in given if isinstance(x, Fraction)}
            everyone, seen = _both(law, query.nodes, held, gates)
            if differ(everyone.value(part), seen.value(part)):
                return law.point
    return None


def _laws(families: Families, rng: np.random.Generator) -> Iterator[RandomLaw]:
    for _ in range(_LAWS if families.is_exact else 0):
        yield RandomLaw(families.joint, rng)


def _both(law: RandomLaw, names: Names, held: Held, gates: Names) -> tuple[WeightedUnits, ...]:
    """Return the same units, weighted as they are and by their chance of being seen."""
    seen = {name: (float(law.model.spec.nodes[name].seen),) for name in gates}
    return law.sample(names, held), law.sample(names, {**held, **seen})


def _few_values(values: Floats) -> list[tuple[float, ...]]:
    """Return all the values that a variable took, or a low, a middle and a high one of many."""
    distinct = np.unique(values, axis=1)
    if distinct.shape[1] <= _MOST_VALUES:
        return [tuple(column) for column in distinct.T.tolist()]
    order = np.lexsort(values)
    low, high = order[len(order) // 10], order[-len(order) // 20]
    if (values[:, low] == values[:, high]).all():
        low, high = order[0], order[-1]
    return [tuple(values[:, k].tolist()) for k in (low, order[len(order) // 2], high)]


def _completed(spec: Spec, levels: Mapping[str, int], rng: np.random.Generator) -> Held:
    """Return a random pattern that can occur, with some indicators at given levels."""
    pattern = dict(levels)
    for name in spec.indicators:
        level = pattern.get(name, int(rng.integers(2)))
        pattern[name] = level if spec.possible(pattern | {name: level}) else 1 - level
    return {name: (float(level),) for name, level in pattern.items()}


def _can_simulate(part: Expr) -> bool:
    if isinstance(part, Prob) and (integral := part.integral):
        are_numbers = all(isinstance(x, Fraction) for _, x in integral.given)
        return are_numbers and not integral.do and not integral.point
    terms = [leaf for leaf in expressions.leaves(part) if not isinstance(leaf, Fraction)]
    return bool(terms) and all(isinstance(term, Prob) and not term.integral for term in terms)
