"""Time Jaeger's examples, and large coarse data beside plain EM; measure the size of the test.

python benchmarks/coarse.py
"""

import subprocess
import sys

import numpy as np
import scipy.optimize  # noqa: F401, so that no time in process includes its import
from common import share, table, timed

from symident import coarse

EM_SECONDS = 10


def scattered(rng, states, largest):
    return rng.choice(states, rng.integers(1, largest + 1), replace=False)


def interval(rng, states, longest):
    start = rng.integers(states)
    return np.arange(start, min(states, start + rng.integers(1, longest + 1)))


def observations(draw, states, sets, size):
    rng = np.random.default_rng(0)
    observed = {}
    while len(observed) < sets:
        observed[tuple(sorted(draw(rng, states, size).tolist()))] = int(rng.integers(1, 20))
    return observed


def strong_maximum(observed, states):
    return coarse.strong_maximum(coarse.Data(observed, range(states)))


def plain_em(data):
    """Run EM until it is as close to the maximum, or for about ten seconds."""
    _, trial = timed(coarse.em, data, steps=0)
    _, longer = timed(coarse.em, data, steps=100)
    steps = int(100 * EM_SECONDS / max(longer - trial, longer / 10))
    return timed(coarse.em, data, tolerance=1e-12, steps=steps)


def size_of_the_test(runs=400, units=100):
    """Test strong car on samples from the strong-car fit to Example 4.12."""
    example = coarse.load("jaeger-example-4-12")
    law = coarse.fit(example.data, example.family).strong.law
    entries = coarse.factor(example.data).table
    chances = {s: float(x) * sum(law[w] for w in s) for s, x in entries.items()}
    for w in law:
        rest = 1 - sum(x for s, x in entries.items() if w in s)
        chances[w,] = chances.get((w,), 0) + float(rest) * law[w]
    rng = np.random.default_rng(0)
    p_values = []
    for run in range(runs):
        counts = rng.multinomial(units, list(chances.values())).tolist()
        data = coarse.Data(dict(zip(chances, counts, strict=True)), example.states)
        p_values.append(coarse.car_test(data, example.family, seed=run).p_value)
    table(
        ["Level of the test", f"True null rejected, n = {units}"],
        *([level, share(sum(p <= level for p in p_values), runs)] for level in (0.05, 0.1, 0.25)),
    )


def main():
    coarse.fit, coarse.analyse, coarse.car_test  # noqa: B018, which imports their libraries
    rows = [["Example", "Whole analysis, in process", "The command, with imports", "Target"]]
    for name in coarse.example_names():
        _, inside = timed(lambda source: str(coarse.analyse(source)), name)
        command = [sys.executable, "-m", "symident", "coarse", name]
        _, whole = timed(subprocess.run, command, check=True, capture_output=True)
        rows.append([name, f"{inside:.3f} s", f"{whole:.2f} s", "0.5 s in process"])
    table(*rows)

    rows = [["States", "Distinct sets", "Strong-car maximum", "Its gap", "Plain EM", "Its gap"]]
    for label, draw, states, sets, size in [
        ("of 1 to 10 states", scattered, 1_000, 10_000, 10),
        ("of 1 to 100 states", scattered, 1_000, 10_000, 100),
        ("of 1 to 1,000 states", scattered, 1_000, 10_000, 1_000),
        ("intervals of 1 to 100", interval, 1_000, 10_000, 100),
        ("of 1 to 10 states", scattered, 3_000, 100_000, 10),
    ]:
        observed = observations(draw, states, sets, size)
        found, seconds = timed(strong_maximum, observed, states)
        iterate, baseline = plain_em(coarse.Data(observed, range(states)))
        rows.append(
            [
                f"{states:,}",
                f"{sets:,}, {label}",
                f"{seconds:.2f} s",
                f"{found.face_value.error:.0e}",
                f"{baseline:.2f} s" + ("" if iterate.converged else ", stopped"),
                f"{iterate.gap:.0e}",
            ]
        )
    table(*rows)
    print("A gap bounds the distance from the maximum log-likelihood. The target is 2 s for 1,000")
    print("states and 10,000 sets. The strong-car time includes reading the sets.\n")
    size_of_the_test()


if __name__ == "__main__":
    main()
