"""The sensitivity analysis that a report makes when it is given no grid."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from symident.data.sample import Sample
from symident.errors import InputError
from symident.estimate import comparisons, knowns, methods
from symident.law.base import totals_in
from symident.model.declarations import read_interval
from symident.model.expressions import Prob, leaves
from symident.model.names import listing
from symident.model.nodes import Node
from symident.model.queries import Query
from symident.model.spec import Spec

_STEPS = range(-4, 5)
_REACH = 2.0
"""A grid goes this many standard deviations, or log odds, to each side of 0."""


class Departure(NamedTuple):
    """A model with a grid of values, and what they stand for."""

    spec: Spec
    axes: knowns.Axes
    meaning: str


def own(spec: Spec, queries: Sequence[Query], sample: Sample) -> Departure | None:
    """Return a grid for the model's sensitivity parameter, if it has one."""
    if (found := _sensitivity_parameter(spec)) is None:
        return None
    name, multiplied = found
    outcome = _outcome(spec, [node for query in queries for node in query.nodes])
    if multiplied:
        values = _around_zero(_REACH / _spread(spec, sample, multiplied))
    else:
        values = _around_zero(_REACH * (_spread(spec, sample, outcome) if outcome else 1))
    low, high = map(float, read_interval(name, spec.intervals.get(name, "(-inf, inf)")))
    if math.isfinite(high - low):
        values = [low + (high - low) * (k + 5) / 10 for k in _STEPS]
    elif low >= 0:
        values = [low + 2 ** (k / 2) for k in _STEPS]
    elif high <= 0:
        values = [high - 2 ** (k / 2) for k in _STEPS]
    meaning = (
        f"This model is fitted at several values of its parameter {name}. "
        "The range is a default, and --grid chooses another."
    )
    return Departure(spec, _axes(spec, name, (x for x in values if low < x < high)), meaning)


def default(ignorable: Spec, query: Query, sample: Sample) -> Departure:
    """Return a shift in a query's outcome if that is normal and has no children, or else a tilt."""
    outcome = _outcome(ignorable, query.nodes)
    if outcome is None:
        raise InputError("It names no variable that can be missing. Name a parameter with --grid.")
    law, node = ignorable.distributions.get(outcome), ignorable.nodes[outcome]
    has_children = any(outcome in other.parents for other in ignorable.nodes.values())
    is_shifted = law is not None and law.normal and not node.dimension and not has_children
    name, spread = "delta" if is_shifted else "tilt", _spread(ignorable, sample, outcome)
    while name in (*ignorable.nodes, *ignorable.parameters):
        name += "_"
    others, arm = "ignorable", _arm(ignorable, query, outcome)
    if is_shifted:
        spec, reach = comparisons.shifted(ignorable, outcome, arm, name), _REACH * spread
        change = f"where {outcome} is missing, its mean is {name} more than MAR predicts"
    else:
        level = _level(ignorable, query, outcome)
        arm = arm if arm in comparisons.always_seen(ignorable) else None
        spec = comparisons.tilted(ignorable, outcome, level, arm, name)
        reach = _REACH / (spread if level is None else 1)
        if methods.no_likelihood(spec):  # Weights need the causes of the other indicators.
            spec = comparisons.at_random(spec, but=spec.indicator_of[outcome])
            others = "at random, given what is always seen"
        change = f"{_step(node, level)} adds {name} to the log odds that {outcome} is seen"
    if arm:
        change += f". That is so only where {spec.term(arm, 1)}, since in both arms it could cancel"
    causes = [p for p in spec.nodes[spec.indicator_of[outcome]].parents if p != outcome]
    meaning = [
        f"In place of this model's mechanism, a default departure from MAR: {change}.",
        f"At {name} = 0, values are missing at random.",
    ]
    if causes:
        meaning.append(f"The chance that {outcome} is seen is modelled on {listing(causes)}.")
    if len(spec.indicators) > 1:
        meaning.append(f"Other missingness is taken to be {others}.")
    return Departure(spec, _axes(spec, name, _around_zero(reach)), " ".join(meaning))


def _level(spec: Spec, query: Query, outcome: str) -> str | None:
    """Return the one level, of three or more, whose chance is asked for.

    A tilt along all the levels would hardly move the chance of a middle one.
    """
    terms = (leaf for _, expr in query.cells for leaf in leaves(expr) if isinstance(leaf, Prob))
    asked = {k for term in terms for k in dict(term.event).get(outcome, ())}
    levels = spec.nodes[outcome].levels
    return levels[asked.pop()] if len(asked) == 1 and len(levels) > 2 else None


def _step(node: Node, level: str | None) -> str:
    """Say what change in an outcome is worth one tilt."""
    if level is not None:
        return f"{node.name}={level}, against the other levels,"
    if [*map(float, node.values)] == [0, 1]:
        return f"{node.name}={node.levels[1]}, against {node.levels[0]},"
    if node.levels and not node.numbers:
        return f"each step of {node.name} along {listing(node.levels)}"
    return f"each unit of {node.name}"


def _axes(spec: Spec, name: str, values: Iterable[float]) -> knowns.Axes:
    return knowns.read_grid(spec, {name: [f"{x:.4g}" for x in values]})


def _around_zero(reach: float) -> list[float]:
    step = float(f"{reach / _STEPS[-1]:.1g}")
    return [step * k for k in _STEPS]


def _outcome(spec: Spec, names: Iterable[str]) -> str | None:
    """Return the last of some variables that can be missing."""
    hidden = spec.ordered(name for name in names if name in spec.indicator_of)
    return hidden[-1] if hidden else None


def _spread(spec: Spec, sample: Sample, name: str) -> float:
    """Return the range of a variable's levels, or the standard deviation of its seen values."""
    if levels := spec.nodes[name].values:
        return float(max(levels) - min(levels)) or 1
    values = sample.values[name]
    seen = ~np.isnan(values)
    if values.ndim > 1 or len(np.unique(values[seen])) < 2:
        return 1
    return math.sqrt(np.cov(values[seen], aweights=sample.mass[seen], bias=True))


def _arm(spec: Spec, query: Query, outcome: str) -> str | None:
    """Return the variable whose two levels a query contrasts. A shift at both would cancel."""
    others = [name for name in query.nodes if name != outcome]
    if len(query.cells) != 1 or len(others) != 1 or spec.level_count(others[0]) != 2:
        return None
    arm, totals = others[0], totals_in([query.cells[0][1]])
    held = {dict((*total.event, *total.at, *total.do)).get(arm) for total in totals} - {None}
    is_contrast = len(held) == 2 and all(arm not in total.targets for total in totals)
    return arm if is_contrast and spec.position[arm] < spec.position[outcome] else None


def _sensitivity_parameter(spec: Spec) -> tuple[str, str | None] | None:
    """Return a parameter that says how the unseen differ, with any variable that it multiplies.

    It is one that only known statements use, or else one that drops out of a variable's family
    where all is seen, or out of an indicator's family where what it hides is 0.
    """
    if spec.free_parameters:
        return spec.free_parameters[0], None
    for name, law in spec.distributions.items():
        hidden = spec.nodes[name].indicates
        held = dict.fromkeys(hidden, 0) or spec.indicator_levels(spec.indicators)
        for argument in law.arguments.values():
            symbols = {symbol.name: symbol for symbol in argument.free_symbols}
            rest = argument.subs({symbols[n]: value for n, value in held.items() if n in symbols})
            left = {symbol.name for symbol in rest.free_symbols}
            for parameter in spec.parameters:
                if parameter in symbols and parameter not in left:
                    return parameter, hidden[0] if hidden else None
    return None
