"""Draw units from a law at given parameters: each node in turn, from its family's own quantiles.

To condition on some nodes, hold them at their values and weigh each unit by their density there.
That is likelihood weighting (Fung and Chang 1989).
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from symident import budget
from symident.errors import InputError
from symident.law.quadrature import designs
from symident.law.quadrature.joint import QuadratureLaw
from symident.model import independence
from symident.model.spec import SampleDesign
from symident.numerics.arrays import Columns, Floats
from symident.numerics.derivatives import Formula

Held = Mapping[str, tuple[float, ...]]
"""A value for each component of some nodes."""

_BATCH, _MOST_DRAWS = 250_000, 200_000_000
"""The most units that are drawn at once, and for one sample, to find those that `given` picks."""


def draw(
    model: QuadratureLaw,
    theta: Floats,
    size: int,
    rng: np.random.Generator,
    given: Columns | None = None,
    responses: Mapping[str, Formula] | None = None,
) -> dict[str, Floats]:
    """Draw a column for every node that is not given, with nothing hidden.

    `responses` has, for some indicators, the chance of "seen" to use in place of the model's.
    """
    values = dict(given or {})
    for name in model.nodes:
        if model.columns(name)[0] not in values:
            values |= _draw_node(model, name, theta, values, size, rng, responses or {})
    return values


def draw_samples(
    model: QuadratureLaw,
    theta: Floats,
    size: int,
    rng: np.random.Generator,
    responses: Mapping[str, Formula] | None = None,
) -> dict[str, Floats]:
    """Draw so many units for each of a model's samples, or else for the one, with none hidden."""
    if not model.spec.samples:
        return draw(model, theta, size, rng, responses=responses)
    parts = [_draw_sample(model, each, theta, size, rng, responses) for each in model.spec.samples]
    origin = np.repeat(np.arange(len(parts), dtype=float), size)
    return {c: np.concatenate([part[c] for part in parts]) for c in parts[0]} | {
        designs.ORIGIN: origin
    }


def _draw_sample(
    model: QuadratureLaw,
    design: SampleDesign,
    theta: Floats,
    size: int,
    rng: np.random.Generator,
    responses: Mapping[str, Formula] | None,
) -> dict[str, Floats]:
    """Draw until each arm of the experiment has its even share of units that `given` picks.

    A node that is set, and has no levels, takes the values that it has in other units.
    """
    spec = model.spec
    finite = {n: model.factors[n].points for n in design.do if not model.factors[n].kind}
    shape = [len(points) for points in finite.values()]
    arms = rng.permutation(math.prod(shape))
    wanted = np.bincount(np.resize(arms, size), minlength=len(arms))
    parts, drawn, count = [], 0, size
    while wanted.any():
        budget.check()
        arm, given = np.resize(np.flatnonzero(wanted), count), dict[str, Floats]()
        if len(finite) < len(design.do):
            others = draw(model, theta, count, rng, responses=responses)
            given = {c: others[c] for name in design.do for c in model.columns(name)}
        for name, codes in zip(finite, np.unravel_index(arm, shape or [1]), strict=False):
            given |= zip(model.columns(name), finite[name][codes].T, strict=True)
        values, is_in = draw(model, theta, count, rng, given, responses), np.ones(count, bool)
        for name, level in spec.selection(design).items():
            is_in &= values[name] == level
        kept = np.concatenate(
            [np.flatnonzero(is_in & (arm == k))[:n] for k, n in enumerate(wanted)]
        )
        parts.append({column: numbers[kept] for column, numbers in values.items()})
        wanted = wanted - np.bincount(arm[kept], minlength=len(arms))
        drawn += count
        if wanted.any() and count == _BATCH and wanted.sum() * count > len(kept) * _MOST_DRAWS:
            where = ", under some value of its `do`" if design.do else ""
            raise InputError(
                f"At these values, too few units have {spec.selection_text(design)} to fill sample "
                f"{design.name}{where}. Correct the values, or lower the size."
            )
        count = min(4 * drawn, _BATCH)
    order = rng.permutation(size)
    return {c: np.concatenate([part[c] for part in parts])[order] for c in parts[0]}


def draw_weighted(
    model: QuadratureLaw, theta: Floats, size: int, seed: int, names: Iterable[str], held: Held
) -> tuple[dict[str, Floats], Floats]:
    """Return some nodes and their ancestors, and each unit's density of the nodes that are held.

    With one seed a node always gets the same random numbers, so two means differ by little noise.
    """
    spec, values, weights = model.spec, dict[str, Floats](), np.ones(size)
    for name in spec.ordered(independence.closure(model.parents, [*names, *held])):
        budget.check()
        if name not in held:
            rng = np.random.default_rng([seed, spec.position[name]])
            values |= _draw_node(model, name, theta, values, size, rng, {})
            continue
        values |= {
            c: np.full(size, x) for c, x in zip(model.columns(name), held[name], strict=True)
        }
        density = np.exp(model.log_density([name], theta, values, size)[0])
        for parent, when, level in spec.nodes[name].forced:
            density = np.where(values[parent] == when, values[name] == level, density)
        weights *= density
    return values, weights


def hidden(model: QuadratureLaw, values: Columns) -> dict[str, Floats]:
    """Return the variables and the indicators, with NaN for what is not seen."""
    spec = model.spec
    shown = {c: values[c] for n in (*spec.variables, *spec.indicators) for c in model.columns(n)}
    for variable, indicator in spec.indicator_of.items():
        seen = values[indicator] == spec.nodes[indicator].seen
        shown |= {c: np.where(seen, values[c], np.nan) for c in model.columns(variable)}
    if designs.ORIGIN not in values:
        return shown
    for k, design in enumerate(spec.samples):
        recorded, is_own = designs.recorded(spec, design), values[designs.ORIGIN] == k
        for name in (*spec.variables, *spec.indicators):
            for c in model.columns(name) if name not in design.sees else ():
                shown[c] = np.where(is_own, values[c] if name in recorded else np.nan, shown[c])
    return shown | {designs.ORIGIN: values[designs.ORIGIN]}


def _draw_node(
    model: QuadratureLaw,
    name: str,
    theta: Floats,
    values: Columns,
    size: int,
    rng: np.random.Generator,
    responses: Mapping[str, Formula],
) -> dict[str, Floats]:
    node = model.spec.nodes[name]
    if name in responses:
        is_seen = rng.random(size) < responses[name].value(theta, values)
        drawn = np.where(is_seen, node.seen, 1.0 - node.seen)[None]
    else:
        drawn = model.factors[name].draw(theta, values, size, rng)
    for parent, when, level in node.forced:
        drawn = np.where(values[parent] == when, level, drawn)
    return dict(zip(model.columns(name), drawn, strict=True))
