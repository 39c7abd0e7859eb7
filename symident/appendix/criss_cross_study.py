"""The simulations of Guo, Zhao and Nabi (2023), appendix F.1: Tables 1 and 2, and Figure 1.

The design is the catalog's `criss-cross-simulation`. Table 1 varies the correlation, with the
margins fixed. Table 2 and Figure 1 draw from `criss-cross-simulation-misspecified`, and fit a
response model that lacks its quadratic term.
"""

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np

from symident.appendix import replicates
from symident.appendix.exhibits import Cell, Exhibit, Panel, Plot, ValueTable
from symident.appendix.papers import entry
from symident.data.sample import Sample
from symident.estimate import methods, simulation
from symident.estimate.criss_cross import gee
from symident.estimate.rows import Rows
from symident.estimate.stacked import Stack
from symident.estimate.weighted import Weighted
from symident.model.question import Question
from symident.model.spec import Spec
from symident.numerics.arrays import Floats
from symident.sweep import Runner

REPLICATES = 200
CORRELATIONS = (-0.9, -0.7, -0.5, -0.3, -0.1, 0.1, 0.3, 0.5, 0.7, 0.9)
SIZE, SIZES = 1_000, (500, 1_000, 2_000, 4_000)

_ODDS = "logOR(X, Y)"
_NAMES = ("plain GEE", "optimal GEE", "pairwise")
_CURVED = "criss-cross-simulation-misspecified"


def exhibits(count: int | None, runner: Runner, seed: int) -> list[Exhibit]:
    """Return Tables 1 and 2 and Figure 1, from `count` replicates of each design."""

    def draws(stage: str, curved: bool, designs: int) -> Floats:
        work = partial(_replicate, seed, curved)
        return np.array(replicates.run(stage, work, range(designs), count or REPLICATES, runner))

    varied = draws("Criss-cross, Table 1", False, len(CORRELATIONS))
    curved = draws("Criss-cross, Table 2", True, len(SIZES))
    return [_table_1(varied), _table_2(curved), _figure_1(curved)]


@cache
def _design(rho: float | None = None, name: str = "criss-cross-simulation") -> Spec:
    """Return a catalog design, at another correlation if one is given."""
    spec = entry(name).spec
    if rho is None:
        return spec
    alpha, beta, v, mu, vy = (float(spec.values[key]) for key in ("alpha", "beta", "v", "mu", "vy"))
    mean, variance = alpha + beta * mu, v + beta**2 * vy
    slope = rho * math.sqrt(variance / vy)
    changed = {"alpha": mean - slope * mu, "beta": slope, "v": variance * (1 - rho**2)}
    return replace(spec, values={**spec.values, **{k: round(x, 9) for k, x in changed.items()}})


def _replicate(seed: int, curved: bool, place: int, number: int) -> list[float]:
    """The place is that of a sample size if the response is curved, and else of a correlation."""
    source = _design(None, _CURVED) if curved else _design(CORRELATIONS[place])
    size = SIZES[place] if curved else SIZE
    values = simulation.simulate(source, size, [seed, curved, place, number])
    sample = simulation.as_sample(source, values)
    with np.errstate(all="ignore"):
        return _misspecified(sample) if curved else _with_intercept(source, sample)


def _with_intercept(source: Spec, sample: Sample) -> list[float]:
    """Return beta by the two GEEs, which are told alpha, and the pairwise log odds ratio."""
    alpha, rows = source.values["alpha"], Rows.read(source, sample)
    rows = rows.take(rows.where({"R_X": 1}))
    # The paper's plain equation has F = 1, where `fit` would take F = y.
    response = gee.response(_design(), "R_Y")[0].fit(Stack(rows), rows.values["R_Y"])
    weights = rows.values["R_Y"] / response.mean().value
    plain = weights @ (rows.values["X"] - alpha) / (weights @ np.nan_to_num(rows.values["Y"]))
    told = replace(_design(), known=(f"alpha = {alpha}",))
    optimal = _estimates(told, "optimal-gee", ("beta",), sample)
    return [plain, *optimal, *_estimates(_design(), "pairwise", (_ODDS,), sample)]


def _misspecified(sample: Sample) -> list[float]:
    """Return alpha, beta and the log odds ratio by each GEE, and the last by pairs."""
    queries = ("alpha", "beta", _ODDS)
    return [
        *_estimates(_design(), "gee", queries, sample),
        *_estimates(_design(), "optimal-gee", queries, sample),
        *_estimates(_design(), "pairwise", (_ODDS,), sample),
    ]


@cache
def _estimator(spec: Spec, method: str, queries: tuple[str, ...]) -> Weighted:
    return methods.weighted(spec, method, [Question.read(spec, text).query for text in queries])


def _estimates(spec: Spec, method: str, queries: tuple[str, ...], sample: Sample) -> list[float]:
    return replicates.point_estimates(lambda: _estimator(spec, method, queries)(sample), queries)


def _table_1(draws: Floats) -> ValueTable:
    rows: list[list[Cell]] = []
    for rho, estimates in zip(CORRELATIONS, draws, strict=True):
        plain, optimal, pairwise = map(replicates.spread, estimates.T)
        v = float(_design(rho).values["v"])
        rows.append([f"{rho:g}", plain, optimal, pairwise, replicates.spread(v * estimates[:, 2])])
    return ValueTable(
        "criss-cross-table-1",
        "Standard deviation of the estimators as the correlation varies (Table 1)",
        ["ρ", "β, plain GEE", "β, optimal GEE", "log OR, pairwise", "the same, as β"],  # noqa: RUF001
        rows,
        [
            _runs(draws, f"of {SIZE:,} units"),
            "As in the authors' code, both GEEs are given the true intercept, and the plain one "
            "has F = 1. The optimal weights here come from each replicate's own first fit.",
            "The paper's three columns are on two scales. The last column is the pairwise one "
            "times the true Var(X | Y), which puts it on the scale of β. That estimator is not "
            "told the intercept.",
            "The weights have heavy tails, so a standard deviation settles slowly, and its Monte "
            "Carlo error is itself uncertain.",
        ],
    )


def _table_2(draws: Floats) -> ValueTable:
    truth = [float(_design().values[name]) for name in ("alpha", "beta")] * 2
    rows: list[list[Cell]] = []
    for size, estimates in zip(SIZES, draws, strict=True):
        gaps = (estimates[:, [0, 1, 3, 4]] - truth).T
        rows.append([size, "bias", *map(replicates.mean, gaps)])
        rows.append([size, "MSE", *map(replicates.mean, gaps**2)])
        rows.append([size, "SD", *map(replicates.spread, gaps)])
    return ValueTable(
        "criss-cross-table-2",
        "GEE under a misspecified response model (Table 2)",
        ["N", "statistic", *(f"{p}, {m}" for m in ("plain", "optimal") for p in "αβ")],
        rows,
        [
            _runs(draws, "at each size"),
            "The log odds that Y is seen holds 0.2 X^2, which the fitted model lacks.",
            "MSE is the mean squared error. The paper's rows of that name equal the squared bias.",
        ],
        keys=2,
    )


def _figure_1(draws: Floats) -> Plot:
    beta, v = (float(_design().values[name]) for name in ("beta", "v"))

    def panel(title: str, columns: list[int], scales: list[float]) -> Panel:
        ratios = np.moveaxis(np.exp(draws[:, :, columns] / scales), 0, -1)
        series = replicates.boxes(_NAMES, [str(size) for size in SIZES], ratios)
        return Panel(title, series, "sample size", "odds ratio", math.exp(beta / v))

    return Plot(
        "criss-cross-figure-1",
        "The odds ratio under a misspecified response model (Figure 1)",
        [
            panel("GEE with the true variance", [1, 4, 6], [v, v, 1]),
            panel("GEE with the variance estimated", [2, 5, 6], [1, 1, 1]),
        ],
        [
            _runs(draws, "at each size"),
            "The dashed line is the truth. The GEEs give exp(β / v), where v is Var(X | Y). With v "
            "at its true value they are biased, as in the paper. If v is estimated with the same "
            "wrong weights, its bias nearly cancels that of β in this design.",
        ],
    )


def _runs(draws: Floats, each: str) -> str:
    note = (
        f"Simulated data: {len(draws[0]):,} replicates {each}, from the catalog's "
        f"criss-cross-simulation designs; the paper has 100. {replicates.ERRORS}"
    )
    failed = replicates.failures(draws)
    return f"{note} In {failed:,}, a fit failed and was left out." if failed else note
