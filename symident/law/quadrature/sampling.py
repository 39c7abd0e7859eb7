"""Draw units from a law at given parameters: each node in turn, from its family's own quantiles.

To condition on some nodes, hold them at their values and weigh each unit by their density there.
That is likelihood weighting (Fung and Chang 1989).
"""

from collections.abc import Iterable, Mapping

import numpy as np

from symident import budget
from symident.law.quadrature.joint import QuadratureLaw
from symident.model import independence
from symident.numerics.arrays import Columns, Floats
from symident.numerics.derivatives import Formula

Held = Mapping[str, tuple[float, ...]]
"""A value for each component of some nodes."""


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
    return shown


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
