"""Bias, and the coverage of 95% intervals, for every estimator on simulated data.

    python benchmarks/coverage.py [--runs 500] [--jobs 1] [--only TEXT]

Each run has its own seed, so the table is the same for any number of jobs. Coverage is that of
the intervals that are given, and the runs that give none are counted. Monte Carlo errors are in
brackets.
"""

import argparse
import time
from dataclasses import dataclass, field, replace
from functools import cache
from zlib import crc32

import effects
import numpy as np
import random_graphs
from common import table
from scipy.special import expit

import symident
from symident.estimate import methods, simulation
from symident.estimate.justification import without_mechanism
from symident.estimate.likelihood import mle
from symident.model.query_reader import read_query
from symident.sweep import Runner

BATCH = 25
NIE, NDE, ODDS = "NIE(T, M, Y)", "NDE(T, M, Y)", "logOR(X, Y)"
CRISS_CROSS = "X -> Y -> R_X -> R_Y; X -> R_Y"
RESPONSES = {"R_X": "Bernoulli(expit(0.5 + 0.3*Y))", "R_Y": "Bernoulli(~ R_X + X)"}
RESPONSE_VALUES = {"R_Y.intercept": 1.5, "R_Y.R_X": 0.5, "R_Y.X": -0.3}
REGRESSION = {"X": "Normal(m, var=s)", "Y": "Normal(a + b*X, var=v)"}
REGRESSION_VALUES = {"m": 0, "s": 1, "a": 1, "b": 0.5, "v": 1}

MODELS = {
    "Poisson criss-cross": {
        "graph": CRISS_CROSS,
        "variables": {"X": "Poisson(lam)", "Y": "Normal(a + b*X, var=v)", **RESPONSES},
        "values": {"lam": 2, "a": 0, "b": 1, "v": 1, **RESPONSE_VALUES},
    },
    "binary criss-cross": {
        "graph": CRISS_CROSS,
        "variables": {"X": "Bernoulli(p)", "Y": "Bernoulli(expit(a + b*X))", **RESPONSES},
        "values": {"p": 0.4, "a": -0.5, "b": 1.2, **RESPONSE_VALUES},
    },
    "MAR regression": {
        "graph": "X -> Y; X -> R_Y",
        "variables": {**REGRESSION, "R_Y": "Bernoulli(expit(1 + X))"},
        "values": REGRESSION_VALUES,
    },
    "MAR, heavy weights": {
        "graph": "X -> Y; X -> R_Y",
        "variables": {**REGRESSION, "R_Y": "Bernoulli(expit(1 + 2*X))"},
        "values": REGRESSION_VALUES,
    },
    "missing covariate": {
        "graph": "X -> Y -> R_X",
        "variables": {**REGRESSION, "R_X": "Bernoulli(expit(0.3 + 0.6*Y))"},
        "values": REGRESSION_VALUES,
    },
    "two self-censored": {
        "graph": "X -> {Y R_X}; Y -> R_Y",
        "variables": {
            "X": "Normal(0, var=1)",
            "Y": "Bernoulli(expit(a + b*X))",
            "R_X": "Bernoulli(expit(1 + X))",
            "R_Y": "Bernoulli(expit(2 - 1.5*Y))",
        },
        "values": {"a": 0, "b": 1},
    },
    "binary tilt": {
        "graph": "Y -> R_Y",
        "variables": {"Y": 2},
        "values": {"P(Y=1)": 0.4, "P(R_Y=1|Y=0)": 0.5, "P(R_Y=1|Y=1)": 0.75},
    },
    "pattern mixture": {
        "graph": "X -> {Y R_Y}; R_Y -> Y",
        "variables": {
            **REGRESSION,
            "Y": "Normal(a + b*X + delta*(1 - R_Y), var=v)",
            "R_Y": "Bernoulli(expit(c + d*X))",
        },
        "values": {**REGRESSION_VALUES, "delta": 2, "c": 0, "d": 1},
    },
    "selection model": {
        "graph": "X -> Y -> R_Y",
        "variables": {**REGRESSION, "R_Y": "Bernoulli(expit(c + g*Y))"},
        "values": {**REGRESSION_VALUES, "b": 1, "c": 0, "g": 1},
    },
    "continuous shadow": {
        "graph": "X -> Y -> R_Y",
        "variables": {**REGRESSION, "R_Y": "Bernoulli(expit(c + g*Y))"},
        "values": {**REGRESSION_VALUES, "b": 1, "c": 0.3, "g": 0.5},
    },
    "instrument": {
        "graph": "{Z Y} -> R_Y",
        "variables": {"Z": 2, "Y": "Normal(m, var=v)", "R_Y": "Bernoulli(expit(c + d*Z + g*Y))"},
        "values": {"P(Z=1)": 0.5, "m": 0, "v": 1, "c": 0, "d": 2.5, "g": 0.5},
    },
    "tilt with a covariate": {
        "graph": "X -> Y; {X Y} -> R_Y",
        "variables": {**REGRESSION, "R_Y": "Bernoulli(expit(c + d*X + g*Y))"},
        "values": {**REGRESSION_VALUES, "c": 0.3, "d": -0.5, "g": 0.5},
    },
    "callback": {
        "graph": "Y -> {R1 R_Y}; R1 -> R_Y",
        "variables": {
            "Y": "Normal(m, var=v)",
            "R1": "Bernoulli(expit(c + g*Y))",
            "R_Y": "Bernoulli(R1 + (1 - R1)*expit(d + g*Y))",
        },
        "values": {"m": 0, "v": 1, "c": -0.2, "d": 0.3, "g": 0.5},
    },
    "shadow variable": {
        "graph": "Z -> Y -> R_Y",
        "variables": {"Z": 2, "Y": 2},
        "values": {
            "P(Z=1)": 0.5,
            "P(Y=1|Z=0)": 0.2,
            "P(Y=1|Z=1)": 0.7,
            "P(R_Y=1|Y=0)": 0.8,
            "P(R_Y=1|Y=1)": 0.5,
        },
    },
}


@dataclass(frozen=True)
class Design:
    model: str
    method: str
    size: int
    truths: dict
    options: dict = field(default_factory=dict)
    """Arguments of `Model.fit`. A design with none skips the reader, the check and the tests."""
    weighted: bool = False
    """Whether units are sampled with unequal chances, and weighted."""
    repeats: int = 1
    """How many times the usual number of runs it gets."""
    graph: str = ""
    """If given, the model that is fitted, in place of the one that the data are drawn from."""


def mediation(setting, method="mle", size=1_000):
    natural = {
        "a": (-0.080376, 0.104609),
        "b": (-0.393469, 0.5),
        "c": (2, 1),
        "d": (0.174004, 0.098345),
        "e": (-0.010404, 0.138605),
    }
    truths = dict(zip((NIE, NDE), natural[setting[0]], strict=True))
    return Design(f"mediation-setting-{setting}", method, size, truths)


def job_corps():
    """Return the effects in the catalog's two-part design, by quadrature over the covariate."""
    x, weights = np.polynomial.hermite_e.hermegauss(40)

    def mean(t, s):
        chance = expit(-0.5 + 0.5 * s + 0.4 * x)
        y = [
            expit(0.3 + 1.5 * m + 0.1 * t + 0.3 * x) * np.exp(5 + 0.5 * m + 0.05 * t + 0.1 * x)
            for m in (0, 1)
        ]
        return weights @ ((1 - chance) * y[0] + chance * y[1]) / weights.sum()

    return {NIE: mean(1, 1) - mean(1, 0), NDE: mean(1, 0) - mean(0, 0)}


PAPER, LINE = {ODDS: 0.9 / 8.19}, {"alpha": -1.4, "beta": 0.9}
CLUSTERS, STRATA = {"cluster": "cluster"}, {"strata": "strata", "weights": "w"}
SHIFT = {"known": "E[Y | X, R_Y=0] = E[Y | X, R_Y=1] + 2"}
INCOME = {"alpha": 0.35, "beta": 0.905, ODDS: 0.905 / 0.073}
RANDOM = {
    "a new random graph, binary": (random_graphs.draw, True),
    "a new random graph, continuous": (random_graphs.draw, False),
    **{
        f"gaps, {mechanism}": (random_graphs.by_pattern, mechanism)
        for mechanism in ("mar", "ccmv", "no-self-censoring")
    },
}
DESIGNS = [
    *(Design(model, "ipw", 2_000, {"a mean, less its truth": 0}) for model in RANDOM),
    Design("criss-cross-simulation", "pairwise", 1_000, PAPER),
    Design("criss-cross-simulation-misspecified", "pairwise", 1_000, PAPER, repeats=4),
    Design("income-simulated", "pairwise", 1_000, {ODDS: INCOME[ODDS]}),
    Design("binary criss-cross", "pairwise", 1_000, {ODDS: 1.2}, {"weights": "w"}, True),
    Design("binary criss-cross", "pairwise", 500, {ODDS: 1.2}, {"bootstrap": 99}),
    *(
        Design(model, method, size, truths, repeats=repeats)
        for method in ("gee", "optimal-gee")
        for model, size, truths, repeats in (
            ("criss-cross-simulation", 300, LINE, 4),
            ("criss-cross-simulation", 1_000, LINE, 4),
            ("criss-cross-simulation", 4_000, LINE, 4),
            ("income-simulated", 2_511, INCOME, 1),
        )
    ),
    Design("criss-cross-simulation", "gee", 1_000, LINE, {"bootstrap": 99}),
    Design("Poisson criss-cross", "gee", 1_000, {"lam": 2, "b": 1, "v": 1}, {"known": "a = 0"}),
    Design("MAR regression", "gee", 1_000, {"E[Y]": 1}, {"weights": "w"}, True),
    Design("permutation-simulated", "eif", 1_000, {"E[X]": 1, "E[Y]": 1, "E[X*Y]": 1.5}),
    Design("MAR regression", "eif", 1_000, {"E[Y]": 1, "E[Y^2]": 2.25}),
    Design("MAR, heavy weights", "eif", 1_000, {"E[Y]": 1, "E[Y^2]": 2.25}),
    *(
        Design(model, method, 1_000, truths)
        for model, (listed, truths) in effects.TRUTHS.items()
        for method in listed
    ),
    Design("shadow variable", "mle", 1_000, {"P(Y=1)": 0.45}),
    Design("shadow variable", "mle", 2_000, {"P(Y=1)": 0.45}, {"weights": "w"}, True),
    # The baseline takes each unit of a cluster sample for a cluster, and so covers too little.
    Design("MAR regression", "mle", 600, {"E[Y]": 1}, {"cluster": "unit"}),
    *(
        Design("MAR regression", method, 600, {"E[Y]": 1}, options)
        for method in ("mle", "ipw")
        for options in (CLUSTERS, STRATA, CLUSTERS | STRATA)
    ),
    Design("MAR regression", "ipw", 600, {"E[Y]": 1}, CLUSTERS | STRATA | {"bootstrap": 99}),
    Design("shadow variable", "mle", 1_000, {"P(Y=1)": 0.45}, CLUSTERS),
    Design("shadow variable", "gmm", 1_000, {"P(Y=1)": 0.45}, CLUSTERS),
    Design("binary criss-cross", "pairwise", 1_000, {ODDS: 1.2}, CLUSTERS),
    *(
        Design(model, "gmm", size, truths, {"known": known})
        for model, size, truths, known in (
            ("continuous shadow", 1_000, {"E[Y]": 1, "g": 0.5}, []),
            ("instrument", 3_000, {"E[Y]": 0}, []),
            ("tilt with a covariate", 1_000, {"E[Y]": 1}, "g = 0.5"),
            ("tilt with a covariate", 1_000, {"E[X*Y]": 0.5, "g": 0.5}, "E[Y] = 1"),
            ("callback", 1_000, {"E[Y]": 0, "g": 0.5}, []),
        )
    ),
    Design("shadow variable", "em", 1_000, {"P(Y=1)": 0.45}),
    Design("criss-cross-simulation", "mle", 500, LINE),
    *map(mediation, ("a1", "a2", "a3", "a4", "b2", "c3", "d4", "e4")),
    mediation("d1", "em", 300),
    Design("job-corps-simulated", "mle", 1_000, job_corps()),
    mediation("a2", "oracle"),
    Design("MAR regression", "ignorable", 500, {"b": 0.5, "E[Y]": 1}),
    Design("missing covariate", "ipw", 1_000, {"b": 0.5, "v": 1, "E[X | Y=2]": 0.4}),
    Design("two self-censored", "complete-case", 1_000, {"b": 1}),
    Design("MAR regression", "complete-case", 500, {"b": 0.5}),
    Design("MAR regression", "multiple-imputation", 500, {"b": 0.5, "E[Y]": 1}),
    *(
        Design(model, "multiple-imputation", size, truths, {"imputations": 10, **options})
        for model, size, truths, options in (
            ("binary tilt", 300, {"P(Y=1)": 0.4}, {"known": "OR(Y, R_Y) = 3"}),
            ("pattern mixture", 300, {"E[Y]": 2, "b": 0.5}, {"known": "delta = 2"}),
            ("selection model", 500, {"E[Y]": 1, "g": 1}, {}),
            ("shadow variable", 1_000, {"P(Y=1)": 0.45}, {}),
            ("MAR regression", 600, {"E[Y]": 1}, CLUSTERS),
        )
    ),
    Design("pattern mixture", "means", 1_000, {"E[Y]": 2}, SHIFT, graph="X -> Y; {X Y} -> R_Y"),
    Design("MAR regression", "aipw", 600, {"E[Y]": 1}, CLUSTERS, graph="X -> {Y R_Y}"),
]


@cache
def prepared(number):
    """Return a function from a seed to a design's estimates."""
    design = DESIGNS[number]
    if design.model in effects.MODELS:
        return lambda seed: effects.estimates(design.model, design.method, design.size, seed)
    if design.model in RANDOM:
        draw, kind = RANDOM[design.model]
        return lambda seed: random_graphs.errors(draw(seed, kind, design.size))
    model = (
        symident.Model(**MODELS[design.model])
        if design.model in MODELS
        else symident.load(design.model)
    )
    spec, queries, method = model._spec, list(design.truths), design.method
    if design.options:
        return lambda seed: through_the_api(model, design, seed)
    asked = [read_query(spec, text) for text in queries]
    if methods.is_weighted(spec, method, asked):
        weighted = methods.weighted(spec, method, asked)

        def estimate(sample, _):
            return weighted(sample)
    else:
        fitted = without_mechanism(spec) if method == "oracle" else spec
        estimator = mle.Estimator(fitted, method, asked, parameters=False)

        def estimate(sample, seed):
            return estimator.fit(sample, seed, test=method == "multiple-imputation")[0]

    def run(seed):
        sample = simulation.as_sample(
            spec, simulation.simulate(spec, design.size, seed), method == "oracle"
        )
        if method == "oracle":
            sample = replace(sample, values={name: sample.values[name] for name in spec.variables})
        found = estimate(sample, seed)
        return found.values if found.converged else {}

    return run


def survey(model, design, seed):
    """Draw 20 clusters of units that are alike, from 400; or with strata alone, single units.

    The two strata are the halves of that population, and one is drawn from more than the other.
    """
    rng, size = np.random.default_rng([seed, 2]), design.size
    people = model.simulate(20 * size, seed=seed)
    score = people.astype(float).fillna(0).sum(axis=1)
    order = np.argsort((score / score.std()).to_numpy() + 2 * rng.normal(size=len(score)))
    groups = order.reshape(400 if "cluster" in design.options else len(order), -1)
    count, half = len(groups) // 20, len(groups) // 2
    drawn, strata = rng.integers(len(groups), size=count), np.zeros(count, int)
    if "strata" in design.options:
        strata = (np.arange(count) < 0.4 * count).astype(int)
        drawn = drawn % half + half * strata
    psus = np.repeat(np.arange(count), groups.shape[1])
    weights = 1 / np.bincount(strata)[strata]
    return people.iloc[groups[drawn].ravel()].assign(
        unit=np.arange(size), cluster=psus, strata=strata[psus], w=weights[psus]
    )


def through_the_api(model, design, seed):
    is_survey = design.options.keys() & {"strata", "cluster"}
    data = survey(model, design, seed) if is_survey else model.simulate(design.size, seed=seed)
    if design.weighted:
        chance = np.where(data.iloc[:, 0].astype(float).fillna(0) > 0, 0.3, 0.9)
        data = data.assign(w=1 / chance)[
            np.random.default_rng([seed, 1]).random(len(data)) < chance
        ]
    if design.graph:
        model = symident.Model(design.graph, {"X": "continuous", "Y": "continuous"})
    fit = model.fit(data, list(design.truths), method=design.method, seed=seed, **design.options)
    return fit.estimates if fit.converged else {}


def batch(task):
    """Return, for each run and quantity, the estimate, its error and its interval; and the time."""
    number, runs = task
    found, start = np.full((len(runs), len(DESIGNS[number].truths), 4), np.nan), time.process_time()
    for rows, run in zip(found, runs, strict=True):
        try:
            with np.errstate(all="ignore"):
                estimates = prepared(number)(crc32(DESIGNS[number].model.encode()) * 10**6 + run)
        except symident.InputError:  # Such as separation.
            continue
        for row, name in zip(rows, DESIGNS[number].truths, strict=True):
            if own := estimates.get(name):
                row[:] = np.array([own.estimate, own.se, own.lower, own.upper], float)
    return found, time.process_time() - start


def summary(design, found, seconds):
    extras = ", ".join(
        key if key == value else f"{key} {value}".replace("|", r"\|")
        for key, value in design.options.items()
        if key != "weights" and value
    )
    method = ", ".join(filter(None, [design.method, extras, "weighted" * design.weighted]))
    for k, (name, truth) in enumerate(design.truths.items()):
        estimates, errors, lower, upper = found[:, k].T
        kept = estimates[np.isfinite(estimates)]
        hits = ((lower <= truth) & (truth <= upper))[~np.isnan(lower)]
        covered, error = hits.mean(), hits.std() / len(hits) ** 0.5
        yield [
            *([method, design.model, f"{design.size:,}"] if k == 0 else [""] * 3),
            f"`{name}`",
            f"{kept.mean() - truth:+.4f} ({kept.std(ddof=1) / len(kept) ** 0.5:.4f})",
            f"{kept.std(ddof=1):.4f}",
            f"{np.nanmean(errors):.4f}",
            f"{covered:.1%} ({100 * error:.1f})" + " *" * (not 0.92 <= covered <= 0.98),
            f"{np.isnan(lower).sum()} of {len(lower):,}",
            f"{seconds:.1f}" * (k == 0),
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--scheduler")
    parser.add_argument(
        "--only", default="", help="Run the designs whose method, model or options hold this."
    )
    options = parser.parse_args()
    chosen = [
        k for k, d in enumerate(DESIGNS) if options.only in f"{d.method} {d.model} {d.options}"
    ]
    batches = {}
    for number in chosen:
        runs = options.runs * DESIGNS[number].repeats
        batches[number] = [range(k, min(k + BATCH, runs)) for k in range(0, runs, BATCH)]
    tasks = [(number, runs) for number in chosen for runs in batches[number]]
    answers = Runner(options.jobs, options.scheduler).map("Coverage", batch, tasks, len(tasks))
    rows = []
    for number in chosen:
        found, seconds = zip(*(next(answers) for _ in batches[number]), strict=True)
        rows += summary(DESIGNS[number], np.concatenate(found), sum(seconds))
    print("* marks a coverage outside 92% to 98%.\n")
    columns = ["Bias (error)", "SD", "Mean se", "Coverage (error)", "No interval", "CPU s"]
    table(["Method", "Model", "n", "Quantity", *columns], *rows)


if __name__ == "__main__":
    main()
