"""Time the pairwise likelihood and GEE, with standard errors, beside statsmodels, and
Heckman's selection model beside its closed form in scipy. Then time a trial with dropout and a
selection model beside R, if Rscript is installed. Weighting is timed beside statsmodels too.

    python benchmarks/fit.py [--only-r | --only-weighting] [--data FOLDER]

Each time is that of `Model.fit` on a data frame, with the reading and the check of the method.
The data are simulated. The FOLDER may hold the real ones: antidepressant-long.csv, from the R
package rbmi, and mroz.csv, from sampleSelection.
"""

import argparse
import io
import json
import multiprocessing
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd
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
FIRST_FIT = """
import importlib, json, pkgutil, sys, time
import pandas, scipy.optimize, symident, sympy.assumptions.wrapper
for module in pkgutil.walk_packages(symident.__path__, "symident."):
    if module.name.split(".")[1] in "algebra api checker data estimate identify law model".split():
        importlib.import_module(module.name)
data, times = pandas.read_csv(sys.argv[2]), [time.process_time()]
model = symident.load(sys.argv[1])
for _ in range(2):
    times.append(time.process_time())
    fit = model.fit(data, **json.loads(sys.argv[3]))
times.append(time.process_time())
logs = [x.conditional_log_likelihood or x.log_likelihood for x in (fit, *fit.solutions)]
print(*(b - a for a, b in zip(times, times[1:])), fit.params.get("rho", fit.params.iloc[0]), *logs)
"""
GLS = """
library(nlme)
d$V <- factor(d$VISIT); d$t <- as.integer(d$V); d$DRUG <- as.numeric(d$THERAPY == "DRUG")
terms <- paste0("V:", c("DRUG", grep("^BASVAL", names(d), value = TRUE)))
run <- function() {
  fit <- gls(reformulate(c("0", "V", terms), "CHANGE"), d, corSymm(form = ~ t | PATIENT),
             varIdent(form = ~ 1 | V), method = "ML")
  c(coef(fit)[2 * nlevels(d$V)], logLik(fit))
}
"""
SELECTION = """
run <- function() {
  seen <- !is.na(d$wage); y <- d$wage[seen]
  x <- cbind(1, scale(with(d, cbind(exper, exper^2, educ, city))))[seen, ]
  z <- cbind(1, scale(with(d, cbind(age, age^2, faminc, kids, educ))))
  loss <- function(p) {
    gap <- (y - x %*% p[1:5]) / exp(p[12]); index <- z %*% p[6:11]
    chance <- pnorm(index[seen] * cosh(p[13]) + gap * sinh(p[13]), log.p = TRUE)
    -sum(chance + dnorm(gap, log = TRUE) - p[12], pnorm(-index[!seen], log.p = TRUE))
  }
  ols <- lm.fit(x, y); probit <- glm.fit(z, seen, family = binomial("probit"))
  start <- c(coef(ols), coef(probit), log(sd(resid(ols))))
  tops <- lapply(c(2, 0), function(angle) optim(c(start, angle), loss, method = "BFGS",
    hessian = TRUE, control = list(reltol = 1e-12, maxit = 1000)))
  tops <- tops[order(sapply(tops, `[[`, "value"))]
  c(tanh(tops[[1]]$par[13]), -sapply(tops, `[[`, "value"))
}
"""
TIMED_IN_R = """
seconds <- c()
while (length(seconds) < 3 && sum(seconds) < 2)
  seconds <- c(seconds, sum(system.time(found <- run())[1:2]))
cat(sprintf("%.6f", c(min(seconds), found)))
"""
WAGE = "b0 + b1*exper + b2*exper^2 + b3*educ + b4*city"
WORK = "g0 + g1*age + g2*age^2 + g3*faminc + g4*kids + g5*educ"
WAGES = f"""
graph = "{{educ exper city}} -> wage -> R_wage; {{educ exper city age faminc kids}} -> R_wage"
query = "parameters"
parameters = {{rho = "(-1, 1)"}}
[variables]
wage = "Normal({WAGE}, sd=sigma)"
R_wage = "Bernoulli(Phi(({WORK} + rho*(wage - ({WAGE}))/sigma) / sqrt(1 - rho^2)))"
"""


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


CYCLE = "; ".join(
    [
        "{Z1 Z2 Z3 Z4 Z5} -> {X1 X2 X3 X4 X5 R_X1 R_X2 R_X3 R_X4 R_X5}",
        "X1 -> X2 -> X3 -> X4 -> X5",
        *(f"X{k} -> R_X{k % 5 + 1}" for k in range(1, 6)),
    ]
)


def cycle(size):
    """Ten variables, five of which each move the next one's chance of being seen."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(5, size))
    x = rng.normal(size=(5, size)) + 0.2 * z.sum(axis=0)
    for k in range(1, 5):
        x[k] += 0.4 * x[k - 1]
    x[rng.random((5, size)) > special.expit(2 + 0.1 * z.sum(axis=0) + 0.4 * np.roll(x, 1, 0))] = (
        np.nan
    )
    return pd.DataFrame(
        {f"{a}{k + 1}": b[k] for a, b in (("Z", z), ("X", x)) for k in range(5)}, copy=False
    )


def by_logits(data):
    """Five logistic regressions and a weighted mean. Its standard error takes weights as known."""
    complete, weights = data.dropna(), 1
    for k in range(1, 6):
        causes, some = [*data.columns[:5], f"X{k}"], data[data[f"X{k}"].notna()]
        seen = some[f"X{k % 5 + 1}"].notna() * 1.0
        fit = sm.Logit(seen, sm.add_constant(some[causes])).fit(disp=False)
        weights = weights / fit.predict(sm.add_constant(complete[causes]))
    fit = sm.WLS(complete.X5, np.ones(len(complete)), weights).fit(cov_type="HC0")
    return fit.params.iloc[0], fit.bse.iloc[0]


def by_formula(data):
    fit = symident.Model(CYCLE, dict.fromkeys(data, "continuous")).fit(data, "E[X5]", method="ipw")
    return fit["E[X5]"].estimate, fit["E[X5]"].se


def weighting_once(function, size):
    """Run in a new process, so that no verdict is remembered and the peak is its own."""
    by_logits(cycle(1_000))
    symident.load("mar").fit({"X": [0, 1] * 3, "Y": [0, 0, 1, 1, None, None]}, "E[Y]", method="ipw")
    (estimate, se), seconds = processor_time(function, cycle(size))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return [f"{seconds:.2f}", f"{megabytes:.0f}", f"{estimate:.5f} ({se:.5f})"]


def weighting():
    rows = []
    for size, target in ((10_000, "0.2 s"), (1_000_000, "10 s, 1 GB")):
        rows.append([f"{size:,}", target])
        for function in (by_formula, by_logits):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                rows[-1] += pool.apply(weighting_once, (function, size))
    head = ["n", "Target", "ipw with the check, s", "Peak, MB", "Estimate (se)"]
    table([*head, "statsmodels, s", "Its peak, MB", "Its estimate (se)"], *rows)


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


def trial(size=172, visits=4, covariates=1, gaps=0.0):
    """Return long data with dropout at random, and a chance of a gap at each later visit."""
    rng, frames = np.random.default_rng(0), []
    base = {f"BASVAL{k or ''}": rng.normal(18, 5, size).round() for k in range(covariates)}
    drug, change, stays = np.arange(size) % 2, np.zeros(size), np.ones(size, bool)
    base |= {"PATIENT": np.arange(size), "THERAPY": np.where(drug, "DRUG", "PLACEBO")}
    for visit in range(4, 4 + visits):
        change = (0.8 * change - drug - base["BASVAL"] / 10 + rng.normal(0, 4.3, size)).round()
        is_seen = stays & ((rng.random(size) > gaps) | (visit == 4))
        is_seen[0] = visit != 5  # One patient surely returns, as one did in the real trial.
        frames.append(pd.DataFrame(base | {"VISIT": visit, "CHANGE": change})[is_seen])
        stays &= rng.random(size) < special.expit(2.3 - is_seen * change / 15)
    return pd.concat(frames).sort_values(["PATIENT", "VISIT"])


def trial_model(data):
    """Return the model file: each visit is normal given the arm, the covariates and the past."""
    causes = ["THERAPY", *(column for column in data if column.startswith("BASVAL"))]
    visits, edges, laws = [f"CHANGE{k}" for k in sorted(data.VISIT.unique())], [], []
    for k, name in enumerate(visits):
        edges.append(f"{{{' '.join(causes + visits[:k])}}} -> {name}" + f"; R_{name}" * (k > 0))
        laws.append(f'{name} = "Normal(~ {" + ".join(causes + visits[:k])})"')
    query = " - ".join(f"E[{visits[-1]} | do(THERAPY={arm})]" for arm in ("DRUG", "PLACEBO"))
    head = [f'graph = "{"; ".join(edges)}"', 'mechanism = "mar"', f'query = "{query}"']
    return "\n".join([*head, "[variables]", *laws])


def wages(size=753):
    """Return a skewed wage that is seen at random, for which Heckman's model has two maxima."""
    rng = np.random.default_rng(0)
    ranges = {"educ": (8, 18), "exper": (0, 30), "age": (30, 61), "faminc": (5_000, 50_000)}
    data = pd.DataFrame({name: rng.integers(*ends, size) for name, ends in ranges.items()})
    data["city"], data["kids"] = rng.integers(2, size=(2, size))
    index = 0.1 * data.educ - 0.02 * data.age - 0.9 * data.kids + rng.normal(size=size)
    wage = 0.4 * data.educ + 0.03 * data.exper + rng.gamma(1, 3, size) + rng.normal(-3, 0.7, size)
    return data.assign(wage=wage.where(index > -0.5))


def printed(*command):
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True, text=True)
    return np.array(done.stdout.split(), float)


def against_r(name, data, target="", in_r=True):
    """Return a row of times. Each first fit is in a new process, after its imports."""
    is_trial = "VISIT" in data
    options = {"id": "PATIENT", "time": "VISIT"} if is_trial else {}
    with TemporaryDirectory() as folder:
        model, path, script = (Path(folder, n) for n in ("model.toml", "data.csv", "fit.R"))
        model.write_text(trial_model(data) if is_trial else WAGES)
        data.to_csv(path, index=False)
        first_fit = [sys.executable, "-c", FIRST_FIT, model, path, json.dumps(options)]
        runs = np.array([printed(*first_fit) for _ in range(3 if target else 1)])
        command = [sys.executable, "-m", "symident", "fit", model, path]
        command += [f"--{key}={column}" for key, column in options.items()]
        whole = min(
            timed(subprocess.run, command, capture_output=True, check=True)[1] for _ in runs
        )
        row = [name, target, *(f"{x:.3f}" for x in runs[:, :3].min(axis=0)), f"{whole:.2f}"]
        row += ["", answer(*runs[0, 3:]), ""]
        if in_r and shutil.which("Rscript"):
            start = "d <- read.csv(commandArgs(TRUE))"
            script.write_text(start + (GLS if is_trial else SELECTION) + TIMED_IN_R)
            seconds, *found = printed("Rscript", script, path)
            row[-3], row[-1] = f"{seconds:.3f}", answer(*found)
    return row


def answer(estimate, *logs):
    return f"{estimate:.4f} ({', '.join(dict.fromkeys(f'{log:.3f}' for log in logs))})"


def beside_r(folder):
    visits = pd.read_csv(folder / "antidepressant-long.csv") if folder else trial()
    women = pd.read_csv(folder / "mroz.csv") if folder else wages()
    head = ["Data", "Target, s", "Reading the model, s", "First fit, s", "Second fit, s"]
    table(
        [*head, "Command, s", "R, s", "Effect or rho (log-likelihoods)", "In R"],
        against_r("trial, 172 patients, 4 visits", visits, "half of R; command 1.5"),
        against_r("wages, 753 women", women, "0.5"),
        against_r("trial, 10 visits, 20% gaps", trial(visits=10, gaps=0.2)),
        against_r("trial, 20 covariates", trial(covariates=20)),
        against_r("trial, 100,000 patients", trial(100_000), in_r=False),
        against_r("wages, 100,000 women", wages(100_000), in_r=False),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--only-r", action="store_true")
    parser.add_argument("--only-weighting", action="store_true")
    arguments = parser.parse_args()
    if not arguments.only_r:
        weighting()
    if arguments.only_weighting:
        sys.exit()
    if not arguments.only_r:
        design = symident.load(DESIGN)
        design.fit(design.simulate(200), ODDS, method="pairwise")  # Loads the libraries.
        memory()  # First, since a child's peak starts from its parent's.
        beside_statsmodels(design)
        heckman()
        commands(design)
    beside_r(arguments.data)
