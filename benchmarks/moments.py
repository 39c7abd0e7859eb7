"""The size and power of Hansen's J test, and coverage where moment equations are frail.

    python benchmarks/moments.py [--runs 200]

The baseline of the J test under clusters ignores them. That of the coverage is the plain normal
interval, given whatever the strength and the tail. A miss is an interval without the truth.
"""

import argparse
from unittest import mock

import numpy as np
from common import table
from scipy.special import expit

import symident
from symident.estimate.calibration import roots

VARIABLES = {"Y": "continuous", "R_Y": "Bernoulli(expit(a + b*Y))"}
SHADOW = symident.Model("Z -> Y -> R_Y", {"Z": 3, **VARIABLES})


def shadowed(seed, size, slope=1.0, direct=0.0, alike=1):
    """Draw units in clusters of those that are `alike`: they share Z, and part of their luck."""
    rng, cluster = np.random.default_rng(seed), np.arange(size) // alike
    z = rng.integers(3, size=size)[cluster]
    y = slope * (z - 1) + rng.normal(size=size)
    luck = np.where(rng.random(size) < 0.6, rng.random(size)[cluster], rng.random(size))
    is_seen = luck < expit(1 + 0.5 * y + direct * (z == 1))
    return {"Z": z, "Y": np.where(is_seen, y, np.nan), "cluster": cluster}


def tilted(seed, size, tilt):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=size)
    return {"Y": np.where(rng.random(size) < expit(1 + tilt * y), y, np.nan)}


def rejections(runs, options, **design):
    fits = (SHADOW.fit(shadowed(seed, **design), "b", **options) for seed in range(runs))
    chances = [fit.goodness_of_fit.p_value for fit in fits if fit.goodness_of_fit]
    return f"{np.mean(np.array(chances) < 0.05):.1%}", len(chances)


def intervals(model, samples):
    found = [model.fit(data, "E[Y]").estimates.get("E[Y]") for data in samples]
    hits = [each.lower <= 0 <= each.upper for each in found if each and each.se]
    return f"{len(hits) / len(found):.0%}", f"{hits.count(False) / len(found):.1%}"


def beside_baseline(model, samples):
    with mock.patch.multiple(roots, WEAK=0, LIGHT=np.inf, HEAVY=np.inf):
        plain = intervals(model, samples)
    return (*intervals(model, samples), *plain)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    tests = {
        "true, n = 500": ({}, {"size": 500}),
        "true, n = 2,000": ({}, {"size": 2_000}),
        "true, 100 clusters of 20": ({"cluster": "cluster"}, {"size": 2_000, "alike": 20}),
        "the same, clusters ignored": ({}, {"size": 2_000, "alike": 20}),
        "Z moves the log odds by 0.3, n = 2,000": ({}, {"size": 2_000, "direct": -0.3}),
        "Z moves the log odds by 0.6, n = 2,000": ({}, {"size": 2_000, "direct": -0.6}),
    }
    rows = ([name, *rejections(runs, options, **x)] for name, (options, x) in tests.items())
    table(["The shadow's model is", "J rejects at 5%", "Tests"], *rows)
    rows = []
    for slope in (0.05, 0.2, 0.6):
        samples = [shadowed(seed, 500, slope) for seed in range(runs)]
        rows.append([f"a shadow of slope {slope}, n = 500", *beside_baseline(SHADOW, samples)])
    for tilt in (1, 2, 3):
        model = symident.Model("Y -> R_Y", VARIABLES, known=[f"b = {tilt}"])
        samples = [tilted(seed, 1_000, tilt) for seed in range(runs)]
        rows.append([f"a tilt of {tilt}, n = 1,000", *beside_baseline(model, samples)])
    table(["E[Y] from", "Intervals", "Misses", "Baseline: intervals", "Misses"], *rows)


if __name__ == "__main__":
    main()
