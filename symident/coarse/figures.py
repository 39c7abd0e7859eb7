"""Pictures of coarse data, drawn with matplotlib from the extra `plot`.

`simplex_figure` and `surface_figure` are Figures 2 and 3 of Jaeger (2005), for any data on three
states and any model of one or two parameters. `bounds_figure` suits every size.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from symident.coarse.likelihood_grids import ParameterGrid, SimplexGrid, on_parameters, on_simplex
from symident.coarse.records import AnalysisRecord
from symident.errors import InputError
from symident.numerics.arrays import Floats
from symident.report.figures import blank

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_BARS = 40

_STYLE = {"axes.titlesize": 9}
_BLUE, _ORANGE, _RED = "#0072B2", "#E69F00", "#D55E00"
_CORNERS = np.array([[0, 0], [1, 0], [0.5, math.sqrt(3) / 2]])
_STRONG: dict[str, Any] = {
    "marker": "*",
    "color": _RED,
    "markersize": 10,
    "linestyle": "",
    "clip_on": False,
    "in_layout": False,
}
_WEAK: dict[str, Any] = _STRONG | {
    "marker": "o",
    "color": "black",
    "markersize": 13,
    "fillstyle": "none",
}


def figure(analysis: AnalysisRecord) -> "Figure":
    """Return the picture that suits an analysis."""
    data, family = analysis.problem.data, analysis.problem.family
    if data is None:
        raise InputError("A figure needs data.")
    if family and analysis.fit and len(family.parameters) in (1, 2):
        return surface_figure(on_parameters(data, family, analysis.fit))
    if not family and len(data.states) == 3:
        return simplex_figure(on_simplex(data, analysis.problem.laws))
    return bounds_figure(analysis)


def simplex_figure(grid: SimplexGrid) -> "Figure":
    """Draw the face-value contours, Dempster's polytope and the car maxima, on three states."""
    with blank(5.2, 5.3, _STYLE) as canvas:
        axes = canvas.add_subplot(aspect="equal", xlim=(-0.13, 1.13), ylim=(-0.1, 0.96))
        axes.axis("off")
        heights = grid.face_value
        if np.ptp(heights) > 1e-9:
            levels = np.quantile(heights, np.linspace(0.04, 0.98, 11))
            axes.tricontour(
                *(grid.laws @ _CORNERS).T, heights, np.unique(levels), colors="0.55", linewidths=0.6
            )
            axes.plot([], color="0.55", linewidth=0.6, label="face-value likelihood")
        axes.fill(*_CORNERS.T, fill=False, linewidth=1)
        hull = grid.vertices @ _CORNERS
        hull = hull[np.argsort(np.arctan2(*(hull - hull.mean(axis=0)).T))]
        axes.fill(*hull.T, facecolor=f"{_BLUE}28", edgecolor=_BLUE, label="compatible laws")
        axes.plot(*hull.T, "D", color=_BLUE, markersize=5, label="extreme completions")
        maxima = grid.maxima @ _CORNERS
        axes.plot(*maxima.T, label="weak-car maxima", **_WEAK)
        several = ", one of many" if grid.unique is False else ""
        axes.plot(*maxima[0], label=f"strong-car maximum{several}", **_STRONG)
        for state, corner, shift in zip(grid.states, _CORNERS, (-18, -18, 11), strict=True):
            axes.annotate(
                _brief(state), corner, (0, shift), textcoords="offset points", ha="center"
            )
        for name, law in grid.named.items():
            place = law @ _CORNERS
            axes.plot(*place, ".", color="black", markersize=4, zorder=3)
            side: dict[str, Any] = {
                "ha": "left" if place[0] >= 0.5 else "right",
                "textcoords": "offset points",
            }
            axes.annotate(_brief(name), place, (9 if place[0] >= 0.5 else -9, 4), **side)
        canvas.legend(loc="outside lower center", ncols=2, frameon=False)
    return canvas


def surface_figure(grid: ParameterGrid) -> "Figure":
    """Draw the face-value and the weak-car profile likelihood over one or two parameters."""
    strong, weak = grid.fit.strong, grid.fit.weak
    names, nowhere = list(strong.values), np.full(grid.profile.shape, np.nan)
    draw = _curve if len(names) == 1 else _surface
    with blank(8.4, 4.2 if len(names) == 2 else 3.4, _STYLE) as canvas:
        left = draw(canvas, 1, grid.points, grid.face_value, nowhere, names)
        right = draw(canvas, 2, grid.points, grid.profile, grid.on_boundary, names)
        for axes, estimate, kind, mark in (
            (left, strong, "strong", _STRONG),
            (right, weak, "weak", _WEAK),
        ):
            at = [[float(value)] for value in estimate.values.values()]
            axes.plot(*at, [1], label=f"{kind}-car maximum", zorder=9, **mark)
        share = "likelihood\nas a share of its maximum"
        left.set_title(f"(a) Face-value {share}, {strong.face_value}")
        right.set_title(f"(b) Weak-car profile {share}, {weak.likelihood}")
        canvas.legend(loc="outside lower center", ncols=3, frameon=False)
    return canvas


def bounds_figure(analysis: AnalysisRecord) -> "Figure":
    """Draw each state's bounds with no assumption, and its estimates under car."""
    strong, weak = analysis.estimates["strong"], analysis.estimates["weak"]
    kept = set(sorted(strong, key=lambda state: -strong[state])[:MAX_BARS])
    states = [state for state in strong if state in kept]
    rows = np.arange(len(states))
    with blank(6.5, 1.5 + 0.24 * len(states), _STYLE) as canvas:
        axes = canvas.add_subplot(xlabel="probability", ylim=(len(states) - 0.5, -0.5))
        axes.spines[["top", "right"]].set_visible(False)
        low, high = np.array([analysis.bounds[state] for state in states], float).T
        axes.hlines(rows, low, high, f"{_BLUE}70", linewidth=6, label="bounds with no assumption")
        if analysis.estimate_changes:
            axes.plot([float(weak[s]) for s in states], rows, label="weak-car estimate", **_WEAK)
        axes.plot([float(strong[s]) for s in states], rows, label="face-value estimate", **_STRONG)
        axes.set_yticks(rows, list(map(_brief, states)))
        axes.set_xlim(left=0)
        if len(states) < len(strong):
            axes.set_title(f"The {MAX_BARS} likeliest of {len(strong):,} states")
        canvas.legend(loc="outside lower center", ncols=3, frameon=False)
    return canvas


def _curve(
    canvas: Any, k: int, grid: Floats, smooth: Floats, raised: Floats, names: list[str]
) -> Any:
    axes = canvas.add_subplot(1, 2, k, xlabel=_brief(names[0]), ylim=(0, 1.06))
    axes.spines[["top", "right"]].set_visible(False)
    axes.plot(grid[0], smooth, color=_BLUE)
    if np.isfinite(raised).any():
        axes.plot(grid[0], raised, "o", color=_ORANGE, clip_on=False, label="on a smaller support")
    return axes


def _surface(
    canvas: Any, k: int, grid: Floats, smooth: Floats, raised: Floats, names: list[str]
) -> Any:
    axes = canvas.add_subplot(1, 2, k, projection="3d", computed_zorder=False)
    axes.set(xlabel=_brief(names[0]), ylabel=_brief(names[1]), zlim=(0, 1))
    axes.locator_params(nbins=5)
    axes.view_init(24, -128)
    axes.set_box_aspect((1, 1, 0.7), zoom=0.92)
    on = np.isfinite(raised)
    if on.any():
        x, y = grid[0][on], grid[1][on]
        for point in zip(x, y, smooth[on], raised[on], strict=True):
            axes.plot(
                [point[0]] * 2, [point[1]] * 2, point[2:], color=_ORANGE, linewidth=0.6, zorder=1
            )
        axes.plot(
            x,
            y,
            raised[on],
            ".",
            color=_ORANGE,
            markersize=4,
            zorder=1,
            label="on a smaller support",
        )
    axes.plot_surface(
        *grid,
        smooth,
        rstride=2,
        cstride=2,
        cmap="Blues",
        vmin=-0.25,
        vmax=1.1,
        edgecolor="0.3",
        linewidth=0.15,
        zorder=2,
    )
    return axes


def _brief(name: str) -> str:
    return name if len(name) <= 40 else f"{name[:37]}..."
