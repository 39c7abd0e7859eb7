"""Pictures of coarse data, drawn with matplotlib from the extra `plot`.

`simplex_figure` and `surface_figure` are Figures 2 and 3 of Jaeger (2005), for any data on three
states and any model of one or two parameters. `bounds_figure` suits every size.
"""

import itertools
import math
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from symident.coarse.concave import FaceValue
from symident.coarse.data import Data
from symident.coarse.dempster import Polytope
from symident.coarse.likelihood import factor
from symident.coarse.maxima import weak_maxima
from symident.coarse.records import AnalysisRecord
from symident.coarse.space import Law
from symident.errors import InputError
from symident.numerics.arrays import Floats
from symident.report.figures import OPEN_AXES, blank

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from mpl_toolkits.mplot3d import Axes3D

    from symident.coarse.family import Family
    from symident.coarse.parametric import Fit

MAX_BARS = 40

_STEPS = 120
_STYLE = {"axes.titlesize": 9, "legend.frameon": False, **OPEN_AXES}
_BLUE, _ORANGE, _RED = "#0072B2", "#E69F00", "#D55E00"
_CORNERS = np.array([[0, 0], [1, 0], [0.5, math.sqrt(3) / 2]])
_Style = dict[str, Any]
_MARK: _Style = {"linestyle": "", "clip_on": False, "in_layout": False}
_STRONG: _Style = _MARK | {"marker": "*", "color": _RED, "markersize": 10}
_WEAK: _Style = _MARK | {"marker": "o", "color": "black", "markersize": 13, "fillstyle": "none"}
_RAISED: _Style = {"color": _ORANGE, "label": "on a smaller support"}
_MESH = {"rstride": 2, "cstride": 2, "edgecolor": "0.3", "linewidth": 0.15}


def figure(analysis: AnalysisRecord) -> "Figure":
    """Return the picture that suits an analysis."""
    data, family = analysis.problem.data, analysis.problem.family
    if data is None:
        raise InputError("A figure needs data.")
    if family and analysis.fit and len(family.parameters) in (1, 2):
        return surface_figure(data, family, analysis.fit)
    if not family and len(data.states) == 3:
        return simplex_figure(data, analysis.problem.laws)
    return bounds_figure(analysis)


def simplex_figure(data: Data, named: Mapping[str, Law]) -> "Figure":
    """Draw the face-value contours, Dempster's polytope and the car maxima, on three states."""
    counts = [(i, j, _STEPS - i - j) for i in range(_STEPS + 1) for j in range(_STEPS + 1 - i)]
    laws = np.array(counts) / _STEPS
    heights = np.exp(FaceValue(data).log(laws.T))
    maxima = weak_maxima(data)
    hull = np.array([_place(data, law) for law in Polytope(data).vertices()])
    hull = hull[np.argsort(np.arctan2(*(hull - hull.mean(axis=0)).T))]
    with blank(5.2, 5.3, _STYLE) as canvas:
        axes = canvas.add_subplot(aspect="equal", xlim=(-0.13, 1.13), ylim=(-0.1, 0.96))
        axes.axis("off")
        if np.ptp(heights) > 1e-9:
            levels = np.unique(np.quantile(heights, np.linspace(0.04, 0.98, 11)))
            axes.tricontour(*(laws @ _CORNERS).T, heights, levels, colors="0.55", linewidths=0.6)
            axes.plot([], color="0.55", linewidth=0.6, label="face-value likelihood")
        axes.fill(*_CORNERS.T, fill=False, linewidth=1)
        axes.fill(*hull.T, facecolor=f"{_BLUE}28", edgecolor=_BLUE, label="compatible laws")
        axes.plot(*hull.T, "D", color=_BLUE, markersize=5, label="extreme completions")
        peaks = np.array([_place(data, maximum.law) for maximum in maxima])
        axes.plot(*peaks.T, label="weak-car maxima", **_WEAK)
        several = ", one of many" if maxima[0].over_all_laws().unique is False else ""
        axes.plot(*peaks[0], label=f"strong-car maximum{several}", **_STRONG)
        label = partial(axes.annotate, textcoords="offset points")
        for state, corner, shift in zip(data.states, _CORNERS, (-18, -18, 11), strict=True):
            label(_brief(state), corner, (0, shift), ha="center")
        for name, law in named.items():
            x, y = _place(data, law)
            axes.plot(x, y, ".", color="black", markersize=4, zorder=3)
            shift, side = (9, "left") if x >= 0.5 else (-9, "right")
            label(_brief(name), (x, y), (shift, 4), ha=side)
        canvas.legend(loc="outside lower center", ncols=2)
    return canvas


def surface_figure(data: Data, family: "Family", fit: "Fit") -> "Figure":
    """Draw the face-value and the weak-car profile likelihood over one or two parameters."""
    strong, weak, names = fit.strong, fit.weak, list(family.parameters)
    grid, (face_value, profile, raised) = _likelihoods(data, family, fit)
    draw = _curve if len(names) == 1 else _surface
    with blank(8.4, 4.2 if len(names) == 2 else 3.4, _STYLE) as canvas:
        left = draw(canvas, 1, grid, face_value, np.full(raised.shape, np.nan), names)
        right = draw(canvas, 2, grid, profile, raised, names)
        for axes, estimate, kind, mark in (
            (left, strong, "strong", _STRONG),
            (right, weak, "weak", _WEAK),
        ):
            at = [[float(value)] for value in estimate.values.values()]
            axes.plot(*at, [1], label=f"{kind}-car maximum", zorder=9, **mark)
        share = "likelihood\nas a share of its maximum"
        left.set_title(f"(a) Face-value {share}, {strong.face_value}")
        right.set_title(f"(b) Weak-car profile {share}, {weak.likelihood}")
        canvas.legend(loc="outside lower center", ncols=3)
    return canvas


def bounds_figure(analysis: AnalysisRecord) -> "Figure":
    """Draw each state's bounds with no assumption, and its estimates under car."""
    strong, weak = analysis.estimates["strong"], analysis.estimates["weak"]
    kept = set(sorted(strong, key=lambda state: -strong[state])[:MAX_BARS])
    states = [state for state in strong if state in kept]
    rows = np.arange(len(states))
    with blank(6.5, 1.5 + 0.24 * len(states), _STYLE) as canvas:
        axes = canvas.add_subplot(xlabel="probability", ylim=(len(states) - 0.5, -0.5))
        low, high = np.array([analysis.bounds[state] for state in states], float).T
        axes.hlines(rows, low, high, f"{_BLUE}70", linewidth=6, label="bounds with no assumption")
        if analysis.estimate_changes:
            axes.plot([float(weak[s]) for s in states], rows, label="weak-car estimate", **_WEAK)
        axes.plot([float(strong[s]) for s in states], rows, label="face-value estimate", **_STRONG)
        axes.set_yticks(rows, list(map(_brief, states)))
        axes.set_xlim(left=0)
        if len(states) < len(strong):
            axes.set_title(f"The {MAX_BARS} likeliest of {len(strong):,} states")
        canvas.legend(loc="outside lower center", ncols=3)
    return canvas


def _place(data: Data, law: Law) -> Floats:
    """Return a law's point in the triangle."""
    return np.asarray(np.array(data.space.rounded_law(law)[0], float) @ _CORNERS)


def _likelihoods(data: Data, family: "Family", fit: "Fit") -> tuple[Floats, Floats]:
    """Return a grid of the parameters, and three likelihoods on it as shares of their maxima.

    They are the face value, the weak-car profile with the factor c of the model's largest support,
    and the profile with the point's own factor where that is greater, which is NaN elsewhere.
    """
    maxima = np.array([list(e.values.values()) for e in (fit.strong, fit.weak)], float)
    grid, laws, face = _around_peak(data, family, maxima)
    supports, which = np.unique(laws.T > 0, axis=0, return_inverse=True)
    factors = [
        factor(data, list(itertools.compress(data.states, s))).value.log if s.any() else 0
        for s in supports
    ]
    largest = factor(data, data.space.names(family.whole.support)).value.log
    jumps = np.array(factors)[which.ravel()] - largest
    profile = face + largest - fit.weak.likelihood.log
    raised = np.where((jumps > 1e-9) & np.isfinite(face), profile + jumps, np.nan)
    logs = [face - fit.strong.face_value.log, profile, raised]
    return grid, np.exp(logs).reshape(3, *grid.shape[1:])


def _around_peak(data: Data, family: "Family", maxima: Floats) -> tuple[Floats, Floats, Floats]:
    """Return a grid through the maxima, its laws as columns, and their log face value."""
    whole, size = family.whole, len(family.parameters)
    count = 401 if size == 1 else 61
    reach = np.maximum(3, np.abs(maxima).max(axis=0))
    low = np.where(np.isfinite(whole.low), whole.low, maxima.min(axis=0) - reach)
    high = np.where(np.isfinite(whole.high), whole.high, maxima.max(axis=0) + reach)
    for _ in range(4):  # Much data make a narrow peak, so each grid closes in on it.
        ends = zip(low, high, maxima.T, strict=True)
        lines = [np.union1d(np.linspace(a, b, count), at) for a, b, at in ends]
        grid = np.array(np.meshgrid(*lines, indexing="ij"))
        points = grid.reshape(size, -1)
        with np.errstate(all="ignore"):
            laws = whole.evaluate(points)
        laws[:, ~(laws > -1e-12).all(axis=0)] = np.nan
        laws[laws < 1e-14] = 0
        face = float(data.total) * FaceValue(data).log(laws)
        near = np.vstack([points[:, face > np.nanmax(face) - 10].T, maxima])
        narrow = np.ptp(near, axis=0) <= (high - low) / 2
        if not narrow.any():
            break
        step = (high - low) / (count - 1)
        low = np.where(narrow, np.maximum(low, near.min(axis=0) - step), low)
        high = np.where(narrow, np.minimum(high, near.max(axis=0) + step), high)
    return grid, laws, face


def _curve(
    canvas: "Figure", k: int, grid: Floats, smooth: Floats, raised: Floats, names: list[str]
) -> "Axes":
    axes = canvas.add_subplot(1, 2, k, xlabel=_brief(names[0]), ylim=(0, 1.06))
    axes.plot(grid[0], smooth, color=_BLUE)
    if np.isfinite(raised).any():
        axes.plot(grid[0], raised, "o", clip_on=False, **_RAISED)
    return axes


def _surface(
    canvas: "Figure", k: int, grid: Floats, smooth: Floats, raised: Floats, names: list[str]
) -> "Axes3D":
    axes = canvas.add_subplot(1, 2, k, projection="3d", computed_zorder=False)
    axes.set(xlabel=_brief(names[0]), ylabel=_brief(names[1]), zlim=(0, 1))
    axes.locator_params(nbins=5)
    axes.view_init(24, -128)
    axes.set_box_aspect((1, 1, 0.7), zoom=0.92)
    on = np.isfinite(raised)
    if on.any():
        x, y = grid[0][on], grid[1][on]
        for a, b, low, high in zip(x, y, smooth[on], raised[on], strict=True):
            axes.plot([a, a], [b, b], [low, high], color=_ORANGE, linewidth=0.6, zorder=1)
        axes.plot(x, y, raised[on], ".", markersize=4, zorder=1, **_RAISED)
    axes.plot_surface(*grid, smooth, cmap="Blues", vmin=-0.25, vmax=1.1, zorder=2, **_MESH)
    return axes


def _brief(name: str) -> str:
    return name if len(name) <= 40 else f"{name[:37]}..."
