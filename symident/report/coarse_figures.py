"""Pictures of coarse data, drawn with matplotlib from the extra `plot`.

`simplex_figure` and `surface_figure` are Figures 2 and 3 of Jaeger (2005), for any data on three
states and any model of one or two parameters. `bounds_figure` suits every size.
"""

import itertools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from symident import coarse
from symident.errors import InputError
from symident.report.figures import blank

if TYPE_CHECKING:
    from symident.coarse import Analysis, Data, Family, Fit

MAX_BARS = 40

_STYLE = {"axes.titlesize": 9}
_BLUE, _ORANGE, _RED = "#0072B2", "#E69F00", "#D55E00"
_CORNERS = np.array([[0, 0], [1, 0], [0.5, math.sqrt(3) / 2]])
_STRONG = {
    "marker": "*",
    "color": _RED,
    "markersize": 10,
    "linestyle": "",
    "clip_on": False,
    "in_layout": False,
}
_WEAK = _STRONG | {"marker": "o", "color": "black", "markersize": 13, "fillstyle": "none"}


def figure(analysis: "Analysis") -> Any:
    """Return the picture that suits an analysis."""
    data, family = analysis.problem.data, analysis.problem.family
    if data is None:
        raise InputError("A figure needs data.")
    if family and len(family.parameters) in (1, 2):
        return surface_figure(data, family, analysis.fit)
    if not family and len(data.states) == 3:
        return simplex_figure(data, analysis.problem.laws)
    return bounds_figure(analysis)


def simplex_figure(data: "Data", laws: Mapping[str, Any] | None = None) -> Any:
    """Draw the face-value contours, Dempster's polytope and the car maxima, on three states."""
    if len(data.states) != 3:
        raise InputError(f"A triangle shows three states, and these data have {len(data.states)}.")
    with blank(5.2, 5.3, _STYLE) as canvas:
        axes = canvas.add_subplot(aspect="equal", xlim=(-0.13, 1.13), ylim=(-0.1, 0.96))
        axes.axis("off")
        steps = np.array([(i, j, 120 - i - j) for i in range(121) for j in range(121 - i)]) / 120
        heights = np.exp(_log_face_value(data, steps.T) / float(data.total))
        if np.ptp(heights) > 1e-9:
            levels = np.quantile(heights, np.linspace(0.04, 0.98, 11))
            axes.tricontour(
                *(steps @ _CORNERS).T, heights, np.unique(levels), colors="0.55", linewidths=0.6
            )
            axes.plot([], color="0.55", linewidth=0.6, label="face-value likelihood")
        axes.fill(*_CORNERS.T, fill=False, linewidth=1)
        hull = np.array([_place(law) for law in coarse.Polytope(data).vertices()])
        hull = hull[np.argsort(np.arctan2(*(hull - hull.mean(axis=0)).T))]
        axes.fill(*hull.T, facecolor=f"{_BLUE}28", edgecolor=_BLUE, label="compatible laws")
        axes.plot(*hull.T, "D", color=_BLUE, markersize=5, label="extreme completions")
        maxima = np.array([_place(maximum.law) for maximum in coarse.weak_maxima(data)])
        axes.plot(*maxima.T, label="weak-car maxima", **_WEAK)
        several = ", one of many" * (coarse.strong_maximum(data).unique is False)
        axes.plot(*maxima[0], label=f"strong-car maximum{several}", **_STRONG)
        for state, corner, shift in zip(data.states, _CORNERS, (-18, -18, 11), strict=True):
            axes.annotate(
                _brief(state), corner, (0, shift), textcoords="offset points", ha="center"
            )
        for name, law in (laws or {}).items():
            place = _place(dict(enumerate(data.space.rounded_law(law)[0])))
            axes.plot(*place, ".", color="black", markersize=4, zorder=3)
            side = {"ha": "left" if place[0] >= 0.5 else "right", "textcoords": "offset points"}
            axes.annotate(_brief(name), place, (9 if place[0] >= 0.5 else -9, 4), **side)
        canvas.legend(loc="outside lower center", ncols=2, frameon=False)
    return canvas


def surface_figure(data: "Data", family: "Family", fitted: "Fit | None" = None) -> Any:
    """Draw the face-value and the weak-car profile likelihood over one or two parameters."""
    from symident.coarse.parametric import on_states

    names = list(family.parameters)
    if len(names) not in (1, 2):
        raise InputError(f"A surface shows one or two parameters, and the model has {len(names)}.")
    data = on_states(data, family)
    fitted = fitted or coarse.fit(data, family)
    tops = [np.array(list(e.values.values()), float) for e in (fitted.strong, fitted.weak)]
    whole, count = family.whole, 401 if len(names) == 1 else 61
    reach = np.maximum(3, np.abs(tops).max(axis=0))
    low = np.where(np.isfinite(whole.low), whole.low, np.min(tops, axis=0) - reach)
    high = np.where(np.isfinite(whole.high), whole.high, np.max(tops, axis=0) + reach)
    for _ in range(4):  # Much data make a narrow peak, so each grid closes in on it.
        ends = zip(low, high, *tops, strict=True)
        lines = [np.union1d(np.linspace(a, b, count), at) for a, b, *at in ends]
        grid = np.array(np.meshgrid(*lines, indexing="ij"))
        points = grid.reshape(len(names), -1)
        with np.errstate(all="ignore"):
            laws = whole.evaluate(points)
        laws[:, ~(laws > -1e-12).all(axis=0)] = np.nan
        laws[laws < 1e-14] = 0
        face = _log_face_value(data, laws)
        near = np.vstack([points[:, face > np.nanmax(face) - 10].T, *tops])
        step = (high - low) / (count - 1)
        if not (narrow := np.ptp(near, axis=0) <= (high - low) / 2).any():
            break
        low = np.where(narrow, np.maximum(low, near.min(axis=0) - step), low)
        high = np.where(narrow, np.minimum(high, near.max(axis=0) + step), high)
    supports, which = np.unique(laws.T > 0, axis=0, return_inverse=True)
    factors = [
        coarse.factor(data, list(itertools.compress(data.states, s))).value.log if s.any() else 0
        for s in supports
    ]
    main = coarse.factor(data, data.space.names(whole.support)).value.log
    jumps = np.array(factors)[which.ravel()] - main
    panels = (
        ("(a) Face-value likelihood", face, None, fitted.strong.face_value, tops[0], _STRONG),
        (
            "(b) Weak-car profile likelihood",
            face + main,
            jumps,
            fitted.weak.likelihood,
            tops[1],
            _WEAK,
        ),
    )
    with blank(8.4, 4.2 if len(names) == 2 else 3.4, _STYLE) as canvas:
        for k, (title, logs, rise, top, at, mark) in enumerate(panels, 1):
            smooth = np.exp(logs - top.log).reshape(grid.shape[1:])
            raised = np.full(logs.shape, np.nan)
            if rise is not None:
                jumped = (rise > 1e-9) & np.isfinite(logs)
                raised[jumped] = np.exp(logs + rise - top.log)[jumped]
            draw = _curve if len(names) == 1 else _surface
            axes = draw(canvas, k, grid, smooth, raised.reshape(smooth.shape), names)
            label = f"{'strong' if k == 1 else 'weak'}-car maximum"
            axes.plot(*at[:, None], [1], label=label, zorder=9, **mark)
            axes.set_title(f"{title}\nas a share of its maximum, {top}")
        canvas.legend(loc="outside lower center", ncols=3, frameon=False)
    return canvas


def bounds_figure(analysis: "Analysis") -> Any:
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


def _curve(canvas: Any, k: int, grid: Any, smooth: Any, raised: Any, names: list[str]) -> Any:
    axes = canvas.add_subplot(1, 2, k, xlabel=_brief(names[0]), ylim=(0, 1.06))
    axes.spines[["top", "right"]].set_visible(False)
    axes.plot(grid[0], smooth, color=_BLUE)
    if np.isfinite(raised).any():
        axes.plot(grid[0], raised, "o", color=_ORANGE, clip_on=False, label="on a smaller support")
    return axes


def _surface(canvas: Any, k: int, grid: Any, smooth: Any, raised: Any, names: list[str]) -> Any:
    axes = canvas.add_subplot(1, 2, k, projection="3d", computed_zorder=False)
    axes.set(xlabel=_brief(names[0]), ylabel=_brief(names[1]), zlim=(0, 1))
    axes.locator_params(nbins=5)
    axes.view_init(24, -128)
    axes.set_box_aspect((1, 1, 0.7), zoom=0.92)
    if (on := np.isfinite(raised)).any():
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


def _log_face_value(data: "Data", laws: Any) -> Any:
    """The laws are columns."""
    with np.errstate(divide="ignore"):
        pairs = zip(data.sets, data.counts, strict=True)
        return sum(float(n) * np.log(laws[list(members)].sum(axis=0)) for members, n in pairs)


def _place(law: Mapping[Any, Any]) -> Any:
    return np.array(list(law.values()), float) @ _CORNERS


def _brief(name: str) -> str:
    return name if len(name) <= 40 else f"{name[:37]}..."
