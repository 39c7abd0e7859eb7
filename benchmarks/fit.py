"""Time the pairwise likelihood and GEE, with standard errors, beside statsmodels, and
Heckman's selection model beside its closed form in scipy.

    python benchmarks/fit.py

Each time is that of `Model.fit` on a data frame, with the reading and the check of the method.
"""

import io
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import statsmodels.api as sm
from common import table, timed
from scipy import optimize, special

import symident

DESIGN = "criss-cross-simulation"
ODDS = "logOR(X, Y)"
PEAK = f"""
import resource, sys, time, symident
model = symident.load("{DESIGN}")
data = model.simulate(int(sys.argv[2]))
model.fit(data[:500], method=sys.argv[1])
start = time.perf_counter()
model.fit(data, method=sys.argv[1])
unit = 2**20 if sys.platform == "darwin" else 2**10
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit)
"""
HECKMAN = {
    "X": "continuous",
    "Z": "continuous",
    "Y": "Normal(b0 + b1*X, sd=s)",
    "R_Y": "Bernoulli(Phi((g0 + g1*X + g2*Z + rho*(Y - b0 - b1*X)/s)/sqrt(1 - rho^2)))",
}


def all_pairs(data):
    """A logistic regression on every pair. Its standard error treats pairs as independent."""
    x, y = data.dropna()[["X", "Y"]].to_numpy().T
    i, k = np.triu_indices(len(x), 1)
    d = (x[i] - x[k]) * (y[i] - y[k])
    fit = sm.Logit((d > 0) * 1.0, np.abs(d)).fit(disp=False)
    return fit.params[0], fit.bse[0]


def weighted_regression(data):
    """A logistic and a weighted linear regression. Its standard error takes weights as known."""
    some = data[data.X.notna()]
    chance = sm.Logit(some.Y.notna() * 1.0, sm.add_constant(some.X)).fit(disp=False).predict()
    seen = some.Y.notna().to_numpy()
    fit = sm.WLS(some.X[seen], sm.add_constant(some.Y[seen]), 1 / chance[seen]).fit(cov_type="HC0")
    return fit.params["Y"], fit.bse["Y"]


def best(function, *args, **keys):
    runs = [timed(function, *args, **keys)]
    while len(runs) < 7 and sum(seconds for _, seconds in runs) < 1:
        runs.append(timed(function, *args, **keys))
    return runs[0][0], runs[0][1], min(seconds for _, seconds in runs)


def beside_statsmodels(model):
    rows = []
    for method, size, name, target, baseline in (
        ("pairwise", 4_000, ODDS, 0.5, all_pairs),
        ("gee", 4_000, "beta", 0.02, weighted_regression),
        ("optimal-gee", 4_000, "beta", 0.02, None),
        ("gee", 1_000_000, "beta", 3, weighted_regression),
        ("optimal-gee", 1_000_000, "beta", 3, None),
    ):
        data = model.simulate(size)
        fit, first, seconds = best(model.fit, data, method=method)
        row = [method, f"{size:,}", target, f"{first:.3f}", f"{seconds:.3f}"]
        row.append(f"{fit[name].estimate:.5f} ({fit[name].se:.5f})")
        if baseline:
            (estimate, se), _, seconds = best(baseline, data)
        rows.append(
            row + ([f"{seconds:.3f}", f"{estimate:.5f} ({se:.5f})"] if baseline else ["", ""])
        )
    head = ["Method", "n", "Target, s", "First fit, s", "Later fits, s", "Estimate (se)"]
    table([*head, "statsmodels, s", "Its estimate (se)"], *rows)


def selected(size, rho):
    x, z, first, second = np.random.default_rng(0).normal(size=(4, size))
    seen = 0.3 + 0.5 * x + z + rho * first + np.sqrt(1 - rho**2) * second > 0
    return {"X": x, "Z": z, "Y": np.where(seen, 1 + x + 2 * first, np.nan)}


def closed_form(data):
    """Heckman's likelihood by BFGS, from one start and with no standard errors."""
    x, z, y = data.values()
    seen = ~np.isnan(y)

    def loss(theta):
        b0, b1, log_s, g0, g1, g2, angle = theta
        gap, index = (y - b0 - b1 * x)[seen] / np.exp(log_s), g0 + g1 * x + g2 * z
        chance = special.log_ndtr(index[seen] * np.cosh(angle) + gap * np.sinh(angle))
        shown = chance - gap**2 / 2 - log_s - np.log(2 * np.pi) / 2
        return -(shown.sum() + special.log_ndtr(-index[~seen]).sum()) / len(y)

    top = optimize.minimize(loss, np.zeros(7), method="BFGS", tol=1e-7)
    return np.tanh(top.x[-1]), -top.fun * len(y)


def processor_time(function, *args):
    start = process_time()
    return function(*args), process_time() - start


def heckman():
    model = symident.Model("X -> Y -> R_Y; {X Z} -> R_Y", HECKMAN, parameters={"rho": "(-1, 1)"})
    model.fit(selected(200, 0.5), "rho")  # Checks identification, which later fits remember.
    rows = []
    for size, rho in ((1_000, 0.5), (1_000, 0.99), (10_000, 0.99)):
        data = selected(size, rho)
        fit, seconds = processor_time(model.fit, data, "rho")
        (estimate, log), theirs = processor_time(closed_form, data)
        ours = [f"{seconds:.2f}", f"{fit['rho'].estimate:.4f}", f"{fit.log_likelihood:.3f}"]
        rows.append([f"{size:,}", rho, *ours, f"{theirs:.2f}", f"{estimate:.4f}", f"{log:.3f}"])
    head = ["n", "True rho", "fit, s", "rho", "Log-likelihood"]
    table([*head, "scipy, s", "Its rho", "Its log-likelihood"], *rows)


def memory():
    rows = []
    for method, size, target in (("pairwise", 40_000, "60 s, 500 MB"), ("gee", 1_000_000, "3 s")):
        done = subprocess.run(
            [sys.executable, "-c", PEAK, method, str(size)], capture_output=True, check=True
        )
        seconds, megabytes = np.loadtxt(io.BytesIO(done.stdout))
        rows.append([method, f"{size:,}", target, f"{seconds:.2f}", f"{megabytes:.0f}"])
    table(["Method", "n", "Target", "Seconds", "Peak of the process, MB"], *rows)


def commands(model):
    with TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        model.simulate(4_000).to_csv(path, index=False)
        lines = [[DESIGN, str(path), "--method", method] for method in ("pairwise", "gee", "mle")]
        lines.append(["slovenia-4", "slovenia", "--counts", "count"])
        run = [sys.executable, "-m", "symident", "fit"]
        rows = [
            [
                f"`fit {' '.join(line).replace(str(path), path.name)}`",
                f"{timed(subprocess.run, run + line, capture_output=True, check=True)[1]:.2f}",
            ]
            for line in lines
        ]
    table(["Command, with start-up; data.csv has 4,000 rows", "Seconds"], *rows)


if __name__ == "__main__":
    design = symident.load(DESIGN)
    design.fit(design.simulate(200), ODDS, method="pairwise")  # Loads the libraries.
    memory()  # First, since a child's peak starts from its parent's.
    beside_statsmodels(design)
    heckman()
    commands(design)
