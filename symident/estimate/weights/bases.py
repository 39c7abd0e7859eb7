"""Functions of some columns, a line for each: the terms of a model, or its instruments."""

import math
from collections.abc import Sequence

import numpy as np

from symident.estimate.rows import MAX_SATURATED, Rows
from symident.model.spec import Spec
from symident.numerics.arrays import Bools, Floats


def basis(
    spec: Spec, rows: Rows, names: Sequence[str], degree: int = 1, ranked: bool = False
) -> Floats:
    """Return the cells of the finite nodes, and a spline of some degrees of freedom in each other.

    With 1 degree that is a line. A spline in the ranks is bounded, which suits an instrument. A
    seen copy has "missing" as a further cell. Every line is 0 where a value is unseen.
    """
    finite = [name for name in names if spec.level_count(name)]
    are_few = math.prod(map(spec.level_count, finite)) <= MAX_SATURATED
    lines = [_cells(spec, rows, each) for each in ([finite] if are_few else [[x] for x in finite])]
    for name in (name for name in names if name not in finite):
        for column in (rows.values[each] for each in spec.behind(name).components):
            lines.append(_spline(column, rows.shares, degree, ranked))
            lines += [np.isnan(column)[None] * 1.0] if name in spec.proxied else []
    return np.vstack(lines)


def products(left: Floats, right: Floats) -> Floats:
    return (left[:, None] * right).reshape(-1, left.shape[1])


def curvature(rows: Rows) -> int:
    """Return the degrees of freedom of a spline for an unknown function. They grow with n."""
    return min(max(round(math.log10(rows.total)), 2), 6)


def are_seen(spec: Spec, rows: Rows, names: Sequence[str]) -> Bools:
    columns = (rows.values[spec.nodes[name].components[0]] for name in names)
    return np.asarray(np.isfinite(sum(columns, np.zeros(len(rows)))))


def _cells(spec: Spec, rows: Rows, names: Sequence[str]) -> Floats:
    """Return a line for each cell that occurs."""
    codes = np.zeros(len(rows))
    for name in names:
        levels, count = rows.values[spec.behind(name).name], spec.level_count(name)
        codes = codes * count + (
            np.nan_to_num(levels, nan=count - 1) if name in spec.proxied else levels
        )
    return np.asarray(codes == np.unique(codes[~np.isnan(codes)])[:, None], float)


def _spline(column: Floats, shares: Floats, degree: int, ranked: bool) -> Floats:
    """Return a natural cubic spline without its constant, with knots at quantiles."""
    is_seen = ~np.isnan(column)
    points, which = np.unique(column[is_seen], return_inverse=True)
    if len(points) < 2:
        return np.zeros((1, len(column)))
    masses = np.bincount(which, shares[is_seen]) / shares[is_seen].sum()
    ranks = np.cumsum(masses) - masses / 2
    points = ranks - 0.5 if ranked else points - masses @ points
    knots = np.interp(np.linspace(0.05, 0.95, degree + 1), ranks, points)
    knots = points if len(points) <= degree + 1 else np.unique(knots)
    cubes = np.maximum(points - knots[:, None], 0) ** 3
    bends = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
    lines = np.zeros((max(len(knots) - 1, 1), len(column)))
    lines[:, is_seen] = np.vstack([points, bends[:-1] - bends[-1:]])[:, which]
    return lines
