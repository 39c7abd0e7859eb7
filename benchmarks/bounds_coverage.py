"""How often the interval of `bounds` covers the query, when its true value is at an end.

    python benchmarks/bounds_coverage.py [RUNS [WORD]]

RUNS is the number of data sets for each design (500), and WORD picks designs by name. Each end of
the population's range is the query's value at some law, so each must be covered in 92% of the runs.
The baseline is the range alone. A run with no interval counts as a miss.
"""

import itertools
import random
import sys
import time

import numpy as np
import pandas as pd
from bounds import random_table
from common import table
from models import random_graph

from symident import Model

SELF = Model("Y -> R_Y", {"Y": 2})
SCORE = Model("Y -> R_Y")
MONOTONE = "P(R_Y=1 | Y=1) >= P(R_Y=1 | Y=0)"


def counted(model, query, population, size, **keys):
    """Return a design that draws units from a table of probabilities, in each of its samples."""
    population = pd.DataFrame(population)
    truth = model.bounds(population, query, counts="p", **keys)
    samples = population.get("sample", np.zeros(len(population)))

    def run(rng):
        counts = population.p.groupby(samples).transform(
            lambda p: rng.multinomial(size, p / p.sum())
        )
        return model.bounds(population.assign(p=counts), query, counts="p", **keys), truth.attained

    return run


def answers(yes, no):
    return {"Y": [1, 0, None], "p": [yes, no, 1 - yes - no]}


def two_files(strata):
    """Both Fréchet bounds are at a kink in every stratum but the first."""
    files = [{"name": "a", "sees": ["X", "Y"]}, {"name": "b", "sees": ["X", "Z"]}]
    model = Model("X -> Y -> Z; X -> Z", {"X": strata, "Y": 2, "Z": 2}, samples=files)
    rows = [
        {"sample": name, "X": x, seen: level, "p": (0.5 if x else 0.2 + 0.6 * level) / strata}
        for name, seen in (("a", "Y"), ("b", "Z"))
        for x, level in itertools.product(range(strata), (0, 1))
    ]
    return counted(model, "P(Y=1, Z=1)", rows, 500)


def instrument(levels):
    """Each level of Z bounds P(Y=1), and all give the same bounds."""
    model = Model("Z -> R_Y; Y -> R_Y", {"Z": levels, "Y": 2})
    rows = {"Z": np.repeat(range(levels), 3), "Y": [1, 0, None] * levels}
    return counted(model, "P(Y=1)", rows | {"p": np.tile([0.3, 0.5, 0.2], levels) / levels}, 600)


def weighted(rng):
    y = rng.choice([1, 0, np.nan], 800, p=[0.3, 0.5, 0.2])
    chance = rng.choice([0.2, 1], 800) * np.where(y == 1, 0.4, 1)
    data = pd.DataFrame({"Y": y, "w": 1 / chance})[rng.random(800) < chance]
    return SELF.bounds(data, "P(Y=1)", weights="w", known=MONOTONE), (0.3, 0.375)


def clustered(rng):
    """The query is a point. There are 4 strata of 5 clusters, whose units are much alike."""
    cluster = np.repeat(range(20), 25)
    risk = rng.beta(2, 3, 20)[cluster] * np.where(cluster // 5 % 2, 0.8, 1.2) / 1.2
    y = np.where(rng.random(500) < 0.8, rng.random(500) < risk, np.nan)
    data = {"Y": y, "c": cluster, "s": cluster // 5}
    result = Model("Y; R_Y", {"Y": 2}).bounds(data, "P(Y=1)", cluster="c", strata="s")
    return result, (1 / 3, 1 / 3)


def rare(rng):
    cluster = np.repeat(range(15), 30)
    data = {"Y": (rng.random(450) < rng.beta(0.3, 5.7, 15)[cluster]).astype(int), "c": cluster}
    return SELF.bounds(data, "P(Y=1)", cluster="c"), (0.05, 0.05)


def score(rng):
    """A skewed score, whose mean among the missing is within 5 of that among the seen."""
    y = np.where(rng.random(80) < 0.75, 52 * rng.beta(1, 9.4, 80), np.nan)
    known = "-5 <= E[Y | R_Y=0] - E[Y | R_Y=1] <= 5"
    result = SCORE.bounds({"Y": y}, "E[Y]", range="Y=0,52", known=known)
    return result, (3.75, 6.25)


def random_graphs(count=50):
    """Return a design that takes turns among random graphs on two binary variables."""
    rng, designs = random.Random(0), []
    for _ in range(count):
        model = Model(random_graph(rng, 2)).with_levels(2)
        designs.append(counted(model, "P(Y=1)", random_table(model, rng)[0], 1_000, solver="own"))
    turns = itertools.cycle(designs)
    return lambda rng: next(turns)(rng)


DESIGNS = {
    "a point, 100 units": lambda: counted(
        Model("Y; R_Y", {"Y": 2}), "P(Y=1)", answers(0.3, 0.5), 100
    ),
    "small and empty cells, 40 units": lambda: counted(SELF, "P(Y=1)", answers(0.05, 0.94), 40),
    "the greatest of 3 equal pieces": lambda: instrument(3),
    "two samples, kinks in 3 strata": lambda: two_files(4),
    "weights, and an inequality": lambda: weighted,
    "20 clusters in 4 strata": lambda: clustered,
    "a rare event in 15 clusters": lambda: rare,
    "a skewed score with limits, 80 units": lambda: score,
    "random graphs": random_graphs,
}


def study(name, runs):
    began, rng = time.process_time(), np.random.default_rng(0)
    run, covered, alone, margins = DESIGNS[name](), [], [], []
    for _ in range(runs):
        result, ends = run(rng)
        low, high = result.interval or (np.nan, np.nan)
        covered.append([low - 1e-9 <= end <= high + 1e-9 for end in ends])
        alone.append([result.lower - 1e-9 <= end <= result.upper + 1e-9 for end in ends])
        margins.append((high - low - result.upper + result.lower) / 2)
    shares = (*np.mean(covered, axis=0), np.mean(alone, axis=0).min())
    margin, seconds = f"{np.nanmedian(margins):.3g}", f"{time.process_time() - began:.0f}"
    return [name, *(f"{x:.1%}" for x in shares), margin, np.isnan(margins).sum(), seconds]


if __name__ == "__main__":
    runs, word = [*sys.argv[1:], *("500", "")[len(sys.argv) - 1 :]]
    table(
        ["Design", "Lower end", "Upper end", "Range alone", "Margin", "No interval", "CPU seconds"],
        *(study(name, int(runs)) for name in DESIGNS if word in name),
    )
