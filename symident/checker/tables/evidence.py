"""The tables that the data show at one law, and the gradients of random sums of their cells.

An observation's table is the law under its experiment, kept to its units, and divided by their
chance. Without `[[samples]]` there is one, the observed law, and nothing to divide by.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symident.algebra.rings import Array, Residues
from symident.checker.tables.law import Law
from symident.checker.tables.sums import Factor, Scope, contract
from symident.errors import UnsettledError
from symident.model.constructs import Construct
from symident.model.observations import Observation

UNDERSTOOD = (
    Construct.SAMPLES
    | Construct.CAUSING_INDICATOR
    | Construct.LATENT_QUERY
    | Construct.ZERO
    | Construct.INEQUALITY
    | Construct.RESTRICTION
)
"""The constructs that the checks on tables are right for."""
MAX_JACOBIAN = 9_000_000

Weights = Mapping[str, Array]
"""For each node, a row for each of its levels and a column for each sum."""
Probes = Sequence[tuple[Observation, Weights]]


def undivided(law: Law, shown: Observation) -> list[Factor]:
    """Return factors whose sum is an observation's table times the chance of its units."""
    tables = law.factors([*shown.nodes, *dict(shown.given)], shown.do).values()
    return [*tables, *(Factor((name,), mask) for name, mask in _masks(law, shown).items())]


def chance(law: Law, shown: Observation) -> Any:
    """Return the chance that a unit is among those of an observation."""
    return law.probability(tuple((name, (level,)) for name, level in shown.given), shown.do)


def factors(law: Law, shown: Observation) -> list[Factor]:
    """Return factors whose sum is an observation's table. The ring must be able to divide."""
    if not shown.given:
        return undivided(law, shown)
    inverse = law.ring.inverse(np.fromiter([chance(law, shown)], law.ring.dtype))
    return [*undivided(law, shown), Factor((), inverse)]


def table(law: Law, shown: Observation) -> Array:
    if not shown.given:
        return law.margin(shown.nodes, shown.do)
    return contract(law.ring, factors(law, shown), shown.nodes).array[..., 0]


def free_cells(shown: Sequence[Observation]) -> int:
    """Bound the dimension of the set of all tables that the data could show."""
    return sum(each.free_cells for each in shown)


def weights(law: Law, nodes: Scope, count: int) -> dict[str, Array]:
    """Draw the weights of some random linear functions of a joint law."""
    assert isinstance(law.ring, Residues)
    _refuse_if_large(law, count)
    rng, shape = np.random.default_rng(), law.layout.shape(nodes)
    return {name: law.ring.draw(rng, k, count) for name, k in zip(nodes, shape, strict=True)}


def probes(law: Law, shown: Sequence[Observation], most: int) -> Probes:
    """Draw as many sums of each observation's cells as it has free cells, up to a limit."""
    _refuse_if_large(law, count(shown, most))
    counts = ((each, min(each.free_cells, most)) for each in shown)
    return [(each, weights(law, each.nodes, k)) for each, k in counts if k]


def count(shown: Sequence[Observation], most: int) -> int:
    """Return the number of sums that `probes` draws."""
    return sum(min(each.free_cells, most) for each in shown)


def gradients(law: Law, sums: Probes) -> Array:
    """Return a row for each sum, with its derivative by each parameter."""
    ring, rows = law.ring, [np.zeros((0, law.layout.size), dtype=np.int64)]
    for shown, chosen in sums:
        masks = _masks(law, shown)
        above, slopes = law.differentiate({**chosen, **masks}, shown.do)
        if masks:
            below, of_below = law.differentiate(masks, shown.do)
            inverse = ring.inverse(below)
            ratios = ring.mul(above, inverse)[:, None]
            slopes = ring.mul(ring.reduce(slopes - ring.mul(ratios, of_below)), inverse)
        rows.append(slopes)
    return np.vstack(rows)


def divisors(shown: Sequence[Observation]) -> int:
    """Bound the number of polynomials, each of a cell's degree, that a row's entry multiplies."""
    return 1 + sum(1 for each in shown if each.given)


def _masks(law: Law, shown: Observation) -> dict[str, Array]:
    masks = {}
    for name, level in shown.given:
        (size,) = law.layout.shape((name,))
        masks[name] = law.ring.lift(np.eye(size, dtype=np.int64)[:, [level]])
    return masks


def _refuse_if_large(law: Law, rows: int) -> None:
    if rows * law.layout.size > MAX_JACOBIAN:
        raise UnsettledError(f"the Jacobian would have over {MAX_JACOBIAN:,} entries.")
