"""The simulations of Zuo, Ghosh, Ding and Yang (2022), supplement, sections S5 and S6.

Data come from the catalog's mediation settings. As in the paper, a fit gives X no family, so the
effects are averaged over the sample's X. The true effects are integrals over the simulated law.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from symident.appendix import replicates
from symident.appendix.exhibits import Cell, Exhibit, Measured, Panel, Plot, ValueTable
from symident.appendix.papers import entry
from symident.estimate import bootstrap, simulation
from symident.estimate.estimates import CRITICAL, LEVEL
from symident.estimate.likelihood.mle import Estimator
from symident.law.quadrature.joint import numeric
from symident.model.document import from_document
from symident.model.queries import Query
from symident.model.question import Question
from symident.model.spec import Spec
from symident.sweep import Runner

BIAS_REPLICATES, REPLICATES = 25, 200
"""The defaults: for Figure S9, whose imputations are slow, and for the rest."""
SAMPLE_SIZE = 1_000
JOB_CORPS_SIZE = 8_000
EFFECTS = ("NIE(T, M, Y)", "NDE(T, M, Y)")
OFFSETS = (-2, 0, 2)

_METHODS = {"CC": "complete-case", "MI": "multiple-imputation", "MLE": "mle", "OR": "mle"}
_NUMERALS = ("I", "II", "III", "IV")
_NULL_RESPONSE = {
    "a3": {"R_Y.intercept": 0.3, "R_Y.Y": 2},
    "b3": {"R_Y.intercept": 1.4, "R_Y.Y": 1},
    "c3": {"R_Y.intercept": 1.4, "R_Y.Y": 1},
    "d3": {"R_Y.intercept": 0.3, "R_Y.Y": 2},
}
"""The coefficients of R_Y that differ in a null variant (Table S1)."""
_PARAMETER_FIGURES = {"s10": "e1", "s11": "e4", "s12": "d1"}
_TERMS = {"intercept": "const"} | {
    term: term for term in ("T", "X", "M", "M[1]", "M[2]", "M:T", "M[1]:T", "M[2]:T")
}
_TICKS = {
    **{f"{node}.{term}": _TERMS[term] for node in ("M", "Y", "R_M", "R_Y") for term in _TERMS},
    **{f"M[{k}].{term}": f"M[{k}]: {_TERMS[term]}" for k in (1, 2) for term in _TERMS},
    **dict(zip(EFFECTS, ("NIE", "NDE"), strict=True)),
}
"""What Figures S10 to S12 call each quantity, in a panel whose title names its node."""
_KEY = {
    "CC": "CC uses the complete cases",
    "MI": "MI is multiple imputation under MAR",
    "MLE": "MLE is maximum likelihood under the true mechanism",
    "OR": "OR is the oracle, which sees every value",
}


class Scenario(NamedTuple):
    setting: str
    """A letter and the number of an assumption, such as "a2"."""
    null: bool = False
    """Whether M has no effect on Y."""

    @property
    def label(self) -> str:
        numeral = _NUMERALS[int(self.setting[1]) - 1]
        label = f"{self.setting[0].upper()}.{numeral}"
        return f"{label} (0)" if self.null else label


NULL_SCENARIOS = tuple(Scenario(f"{s}{k}", True) for s in "abcd" for k in range(1, 5))


def exhibits(count: int | None, runner: Runner, seed: int) -> list[Exhibit]:
    """Return Figures S9 to S12, each with a table, and a table like S2."""
    made = bias(count or BIAS_REPLICATES, runner, seed)
    for name, setting in _PARAMETER_FIGURES.items():
        made += parameters(name, Scenario(setting), count or REPLICATES, runner, seed)
    return [*made, sensitivity(count or REPLICATES, runner, seed)]


def bias(
    count: int,
    runner: Runner,
    seed: int,
    scenarios: Sequence[Scenario] = NULL_SCENARIOS,
    size: int = SAMPLE_SIZE,
) -> list[Exhibit]:
    """Return the bias of each method's effects, in percent, as in Figure S9."""
    methods = list(_METHODS)
    work = partial(_replicate, methods, False, size, seed)
    draws = np.array(replicates.run("Figure S9", work, scenarios, count, runner))
    panels, rows = [], []
    for scenario, estimates in zip(scenarios, draws, strict=True):
        truth = np.array([*true_values(scenario).values()][-2:])
        errors = 100 * (estimates - truth) / (truth[1] if scenario.null else truth)
        boxes = replicates.boxes(methods, ["NIE", "NDE"], errors)
        panels.append(Panel(scenario.label, boxes, y_label="bias (%)", reference=0))
        for j, effect in enumerate(("NIE", "NDE")):
            means = [replicates.mean(errors[:, k, j]) for k in range(len(methods))]
            rows.append([scenario.label, effect, f"{round(truth[j], 4) + 0:.4f}", *means])
    failed = replicates.failures(draws)
    notes = [
        f"{_design(count, size, seed)} Fits left out, having no estimate: {failed} of "
        f"{len(scenarios) * len(methods) * count:,}.",
        f"{_key(methods)} A to D have M and Y binary, binary and normal, normal, and normal and "
        "binary. I to IV are Assumptions 1 to 4. With (0), M has no effect on Y, so the NIE is 0 "
        "and its bias is a percentage of the NDE.",
    ]
    title = "Bias of the indirect and direct effects, in percent"
    columns = ["Scenario", "Effect", "Truth", *methods]
    return [
        Plot("mediation-figure-s9", f"{title} (Figure S9)", panels, notes, across=4),
        ValueTable(
            "mediation-bias", title, columns, rows, [*notes, replicates.ERRORS], digits=1, keys=2
        ),
    ]


def parameters(
    name: str,
    scenario: Scenario,
    count: int,
    runner: Runner,
    seed: int,
    size: int = SAMPLE_SIZE,
) -> list[Exhibit]:
    """Return the errors of every coefficient in one scenario, as in Figures S10 to S12."""
    methods = ["MLE", "OR"]
    work = partial(_replicate, methods, True, size, seed)
    (draws,) = np.array(replicates.run(f"Figure {name.upper()}", work, [scenario], count, runner))
    truths = true_values(scenario)
    names, errors = list(truths), draws - np.array([*truths.values()])
    model, panels = numeric(_fitted(scenario)), []
    groups = {
        f"The model of {node}": positions for node, positions in model.owners.items() if node != "T"
    }
    for title, positions in {**groups, "The effects": [len(names) - 2, len(names) - 1]}.items():
        places = [_TICKS.get(names[k], names[k]) for k in positions]
        boxes = replicates.boxes(methods, places, errors[:, :, positions])
        panels.append(Panel(title, boxes, y_label="estimate minus truth", reference=0))
    rows: list[list[Cell]] = [
        [
            names[j],
            truths[names[j]],
            *(f(errors[:, k, j]) for k in (0, 1) for f in (replicates.mean, replicates.spread)),
            int(np.isfinite(errors[:, 0, j]).sum()),
        ]
        for j in [*itertools.chain(*groups.values()), len(names) - 2, len(names) - 1]
    ]
    notes = [
        f"{_design(count, size, seed)} {_key(methods)} An infinite estimate is left out: the "
        f"MLE had one, or did not converge, in {replicates.failures(draws[:, 0])} "
        "replicates."
    ]
    title = f"Errors of the coefficients in scenario {scenario.label}"
    columns = ["Quantity", "Truth", "MLE bias", "MLE SD", "OR bias", "OR SD", "Finite MLEs"]
    return [
        Plot(f"mediation-figure-{name}", f"{title} (Figure {name.upper()})", panels, notes),
        ValueTable(
            f"mediation-errors-{name}", title, columns, rows, [*notes, replicates.ERRORS], digits=3
        ),
    ]


def sensitivity(
    count: int,
    runner: Runner,
    seed: int,
    size: int = JOB_CORPS_SIZE,
    offsets: Sequence[int] = OFFSETS,
) -> ValueTable:
    """Return the effects in one simulated Job Corps study, with gh and gm held on a grid."""
    spec = entry("job-corps-simulated").spec
    sample = simulation.as_sample(spec, simulation.simulate(spec, size, [seed, 2]))
    count, fitted = max(count, bootstrap.least_for_intervals()), _with_free_covariates(spec)
    # The Monte Carlo error of a percentile, in standard errors, if the estimate is normal.
    tail, height = (1 - LEVEL) / 2, math.exp(-(CRITICAL**2) / 2) / math.sqrt(2 * math.pi)
    noise = math.sqrt(tail * (1 - tail) / count) / height
    rows: list[list[Cell]] = []
    for gm, gh in itertools.product(offsets, repeat=2):
        held = replace(fitted, known=(f"gh = {gh}", f"gm = {gm}"))
        queries = _queries(held)
        whole, starts = Estimator(held, "mle", queries, parameters=False).fit(sample, seed)
        fit = bootstrap.resampled(whole, held, queries, sample, count, seed, runner, starts)
        for effect, query in zip(("NIE", "NDE"), EFFECTS, strict=True):
            value = fit.values[query]
            ends = [
                None if end is None or value.se is None else Measured(end, noise * value.se)
                for end in (value.lower, value.upper)
            ]
            rows.append([effect, gm, gh, value.estimate, *ends])
    nie, nde = (replicates.true_value(spec, query) for query in EFFECTS)
    notes = [
        f"Simulated data, not the Job Corps study's: one sample of {size:,} units from the "
        f"catalog's job-corps-simulated, with the seed {seed}. There gm = gh = 0, the NIE is "
        f"{nie:.2f} and the NDE is {nde:.2f}.",
        "gm and gh are the coefficients of M and of (Y > 0) in the model of R_Y, held fixed. The "
        f"95% intervals are percentiles of {count:,} bootstrap resamples. {replicates.ERRORS}",
    ]
    return ValueTable(
        "mediation-sensitivity",
        "Sensitivity of the effects in a two-part Gamma model (like Table S2)",
        ["Effect", "gm", "gh", "Estimate", "Lower", "Upper"],
        sorted(rows, key=lambda row: row[0] != "NIE"),
        notes,
        digits=2,
        keys=3,
    )


@cache
def true_values(scenario: Scenario) -> Mapping[str, float]:
    """Return the fitted model's parameters, and then the two effects, at the simulated law."""
    names = [*numeric(_fitted(scenario)).names, *EFFECTS]
    return {name: replicates.true_value(_simulated(scenario), name) for name in names}


@cache
def _simulated(scenario: Scenario) -> Spec:
    spec = entry(f"mediation-setting-{scenario.setting}").spec
    if not scenario.null:
        return spec
    no_effect = {"Y.M": 0, "Y.M:T": 0} | _NULL_RESPONSE.get(scenario.setting, {})
    return replace(spec, values={**spec.values, **no_effect})


@cache
def _fitted(scenario: Scenario) -> Spec:
    return _with_free_covariates(_simulated(scenario))


def _with_free_covariates(spec: Spec) -> Spec:
    document = spec.to_document()
    document["variables"] |= {"T": 2, "X": "continuous"}
    return from_document(document)


@cache
def _estimator(scenario: Scenario, method: str, coefficients: bool) -> Estimator:
    spec = _fitted(scenario)
    return Estimator(spec, _METHODS[method], _queries(spec), coefficients, at_random=method == "MI")


def _queries(spec: Spec) -> list[Query]:
    return [Question.read(spec, text).query for text in EFFECTS]


def _replicate(
    methods: Sequence[str],
    coefficients: bool,
    size: int,
    seed: int,
    scenario: Scenario,
    number: int,
) -> list[list[float]]:
    """Return the estimates from one data set, by method and quantity."""
    spec = _simulated(scenario)
    seeds = [seed, int(scenario.setting, 16), int(scenario.null), number]
    values = simulation.simulate(spec, size, seeds)

    def estimates(method: str) -> list[float]:
        estimator = _estimator(scenario, method, coefficients)
        sample = simulation.as_sample(spec, values, complete=method == "OR")
        return replicates.point_estimates(
            lambda: estimator.fit(sample, seeds, test=False)[0], estimator.names
        )

    return [estimates(method) for method in methods]


def _design(count: int, size: int, seed: int) -> str:
    return (
        f"Simulated data: {count:,} replicates of {size:,} units, with the seed {seed}. The "
        "paper has 500 replicates, and its supplement gives no sample size."
    )


def _key(methods: Sequence[str]) -> str:
    return "; ".join(_KEY[method] for method in methods) + "."
