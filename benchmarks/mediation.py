"""Time the mediation fits beside plain EM, and measure their coverage. Prints Markdown tables.

    python benchmarks/mediation.py [--replicates 500] [--jobs N] [--quick]

The baseline is the paper's algorithm on statsmodels: it lists or draws the missing values once,
and alternates weights with four weighted regressions. It has one start and no standard errors.
"""

import argparse
import statistics
import warnings
from functools import cache, partial

import numpy as np
import statsmodels.api as sm
from common import table, timed
from scipy import special, stats

import symident
from symident.appendix.mediation_study import EFFECTS, Scenario, true_values
from symident.estimate import simulation
from symident.estimate.likelihood.mle import Estimator
from symident.model.query_reader import read_query
from symident.sweep import Runner

SIZE, DRAWS, TOLERANCE, MOST_STEPS = 1_000, 100, 1e-5, 2_000
TIMED = ("a1", "a2", "a3", "a4", "e4", "b2", "b3", "c2", "c3", "d3", "d4")
COVERED = (*(f"{s}{k}" for s in "abcd" for k in range(1, 5)), "e1", "e4")


def design(node, setting, d):
    base = [np.ones(len(d["X"])), d["T"], d["X"]]
    if node == "Y":
        return np.column_stack([*base, d["M"], d["M"] * d["T"]])
    cause = {"M": [], "R_M": ["M"], "R_Y": [{"2": "R_M", "3": "Y"}.get(setting[1], "M")]}[node]
    return np.column_stack([*base, *(d[name] for name in cause)])


def plain_em(frame, setting):
    """Return the NIE, and the number of steps."""
    rng = np.random.default_rng(0)
    normal = {"M": setting[0] in "cd", "Y": setting[0] in "bc", "R_M": False, "R_Y": False}
    d = {name: frame[name].to_numpy(dtype=float, na_value=np.nan) for name in frame}
    d |= {f"R_{v}": 1.0 * ~np.isnan(d[v]) for v in "MY"}
    nodes = ["M", "Y", "R_M", *["R_Y"] * (setting[1] != "1")]

    def regress(node, data, weights, start=None):
        x = design(node, setting, data)
        if normal[node]:
            beta = sm.WLS(data[node], x, weights).fit().params
            return beta, np.sqrt(np.average((data[node] - x @ beta) ** 2, weights=weights))
        model = sm.GLM(data[node], x, sm.families.Binomial(), freq_weights=weights)
        return model.fit(start_params=start).params, 0.0

    def log_density(node, data):
        beta, sd = fits[node]
        eta = design(node, setting, data) @ beta
        if normal[node]:
            return stats.norm.logpdf(data[node], eta, sd)
        return special.log_expit((2 * data[node] - 1) * eta)

    whole = {name: own[d["R_M"] * d["R_Y"] == 1] for name, own in d.items()}
    fits = {node: regress(node, whole, np.ones(len(whole["X"]))) for node in "MY"}
    fits |= {node: (np.zeros(4), 0.0) for node in nodes[2:]}
    d |= {"unit": np.arange(len(frame)), "proposal": np.zeros(len(frame))}
    for node in "MY":
        hidden = np.isnan(d[node])
        drawn = (d["R_M"] == 0) & normal["M"] & (node == "Y")
        copies = np.where(hidden, np.where(drawn, 1, DRAWS) if normal[node] else 2, 1)
        d = {name: np.repeat(own, copies) for name, own in d.items()}
        hidden = np.isnan(d[node])
        if normal[node]:
            beta, sd = fits[node]
            d[node][hidden] = rng.normal(design(node, setting, d)[hidden] @ beta, sd)
            d["proposal"] += hidden * log_density(node, d)
        else:
            d[node][hidden] = np.arange(hidden.sum()) % 2
    steps, change = 0, np.inf
    while change > TOLERANCE and steps < MOST_STEPS:
        weights = np.exp(sum(log_density(node, d) for node in nodes) - d["proposal"])
        weights /= np.bincount(d["unit"], weights)[d["unit"]]
        new = {node: regress(node, d, weights, fits[node][0]) for node in nodes}
        change = max(np.abs(new[node][0] - fits[node][0]).max() for node in nodes)
        fits, steps = new, steps + 1
    return indirect(fits, normal), steps


def indirect(fits, normal):
    (a, sd), (b, _) = fits["M"], fits["Y"]
    z, w = np.polynomial.hermite_e.hermegauss(40)
    x, w = z[:, None], w / w.sum()

    def mean(s):
        eta = a[0] + a[1] * s + a[2] * x
        m = eta + sd * z if normal["M"] else np.array([0, 1])
        chances = w if normal["M"] else special.expit((2 * m - 1) * eta)
        y = b[0] + b[1] + b[2] * x + (b[3] + b[4]) * m
        return w @ ((y if normal["Y"] else special.expit(y)) * chances).sum(axis=1)

    return mean(1) - mean(0)


def speed(settings, samples):
    rows = []
    for setting in settings:
        model = symident.load(f"mediation-setting-{setting}")
        frames = [model.simulate(SIZE, seed=seed) for seed in range(samples)]
        first = timed(model.fit, frames[0], EFFECTS)[1]
        fits = [timed(model.fit, frame, EFFECTS) for frame in frames]
        times = [seconds for _, seconds in fits]
        em = timed(model.fit, frames[0], EFFECTS, method="em")[1]
        baseline = ["-"] * 3
        if setting[0] != "e":
            (nie, steps), seconds = timed(plain_em, frames[0], setting)
            baseline = [f"{seconds:.2f} s", f"{steps:,}", f"{nie:.4f}"]
        rows.append(
            [
                Scenario(setting).label,
                "0.1 s" if setting[0] in "ae" else "0.5 s",
                *(f"{t:.3f} s" for t in (statistics.median(times), max(times), first, em)),
                f"{fits[0][0][EFFECTS[0]].estimate:.4f}",
                *baseline,
            ]
        )
    print(f"`Model.fit` on {SIZE:,} units, with standard errors, over {samples} samples.")
    print("The first call also checks identification.\n")
    heads = ["Setting", "Target", "mle, median", "mle, slowest", "First call", "em", "NIE"]
    table([*heads, "Plain EM", "Its steps", "Its NIE"], *rows)


@cache
def prepared(setting):
    spec = symident.load(f"mediation-setting-{setting}")._spec
    effects = [read_query(spec, text) for text in EFFECTS]
    return spec, Estimator(spec, "mle", effects, parameters=False)


def replicate(setting, seed):
    spec, estimator = prepared(setting)
    own = [int(setting, 16), seed]
    sample = simulation.as_sample(spec, simulation.simulate(spec, SIZE, own))
    fit, row = estimator.fit(sample, own)[0], []
    for effect in EFFECTS:
        found, truth = fit.values[effect], true_values(Scenario(setting))[effect]
        row += [
            found.estimate - truth,
            found.se is not None and found.lower <= truth <= found.upper,
        ]
    boundary = any(note.startswith("Boundary") for note in fit.notes)
    rejected = fit.goodness_of_fit is not None and fit.goodness_of_fit.p_value < 0.05
    return [*row, boundary, not fit.converged, rejected]


def coverage(settings, replicates, runner):
    rows = []
    for setting in settings:
        found = runner.map(setting, partial(replicate, setting), range(replicates), replicates)
        means = np.nanmean(np.array(list(found), dtype=float), axis=0)
        cells = [f"{x:+.4f}" if k in (0, 2) else f"{x:.1%}" for k, x in enumerate(means)]
        rows.append([Scenario(setting).label, *cells])
    print(f"Maximum likelihood on {replicates} simulated samples of {SIZE:,} units.\n")
    heads = ["Setting", "NIE bias", "NIE coverage", "NDE bias", "NDE coverage", "Boundary"]
    table([*heads, "Not converged", "Fit rejected at 5%"], *rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=500, help="0 for the timings alone")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="two settings, and few samples")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    few = ("a2", "c2") if arguments.quick else None
    speed(few or TIMED, 2 if few else 10)
    if arguments.replicates:
        coverage(few or COVERED, 5 if few else arguments.replicates, Runner(arguments.jobs))
