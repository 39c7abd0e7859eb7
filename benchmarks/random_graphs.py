"""Means in random graphs that identify them, and the share of those that get an estimate.

    python benchmarks/random_graphs.py [--graphs 500]

Only means that the complete cases can bias are counted. coverage.py draws its graphs from here,
and its data for the mechanisms that go by pattern.
"""

import argparse
from collections import Counter
from typing import NamedTuple

import numpy as np
from common import share, table
from scipy.special import expit

import symident


class Case(NamedTuple):
    model: symident.Model
    query: str
    data: dict
    truth: float
    kinds: str
    """The kinds of step in the formula."""


def graph(rng):
    """Return each node's parents, in order: 3 to 6 variables, and 2 to 4 indicators."""
    variables = [f"X{k}" for k in range(rng.integers(3, 7))]
    hidden = rng.permutation(variables)[: rng.integers(2, 5)]
    parents = {}
    for name in [*variables, *(f"R_{each}" for each in hidden)]:
        chance = 0.5 if name in variables else 0.35
        parents[name] = [p for p in parents if f"R_{p}" != name and rng.random() < chance]
    return parents


def simulate(parents, slopes, is_finite, size, rng):
    """Draw from logistic regressions, or for continuous variables from linear ones."""
    values = {}
    for name, causes in parents.items():
        index = sum(slopes[name][p] * values[p] for p in causes) + np.zeros(size)
        if name.startswith("R_"):
            values[name] = rng.random(size) < expit(1.3 + (1.2 if is_finite else 0.5) * index)
        elif is_finite:
            values[name] = rng.random(size) < expit(2 * index)
        else:
            values[name] = 0.3 + 0.7 * index + 0.7 * rng.normal(size=size)
    return values


def mean(parents, slopes, is_finite, target):
    variables = [name for name in parents if not name.startswith("R_")]
    cells = np.indices([2] * len(variables)).reshape(len(variables), -1)
    values, mass = dict(zip(variables, cells, strict=True)), np.ones(cells.shape[1])
    for name in variables:
        index = sum(slopes[name][p] * values[p] for p in parents[name])
        if is_finite:
            mass = mass * expit(2 * index * (2 * values[name] - 1))
        else:
            values[name] = 0.3 + 0.7 * index
    return float(mass @ values[target] if is_finite else values[target])


def draw(seed, is_finite, size):
    rng = np.random.default_rng(seed)
    while True:
        parents = graph(rng)
        text = "; ".join([*parents, *(f"{p} -> {n}" for n in parents for p in parents[n])])
        variables = [name for name in parents if not name.startswith("R_")]
        target = list(parents)[-1][2:]
        model = symident.Model(text, dict.fromkeys(variables, 2 if is_finite else "continuous"))
        result = symident.Model(text).check(f"E[{target}]", timeout=1)
        if result.verdict == "identified" and not result.complete_cases:
            break
    slopes = {
        name: {p: rng.choice([-1, 1]) * rng.uniform(0.4, 0.9) for p in causes}
        for name, causes in parents.items()
    }
    values = simulate(parents, slopes, is_finite, size, rng)
    data = {v: np.where(values.get(f"R_{v}", True), values[v], np.nan) for v in variables}
    kinds = ", ".join(sorted({step["kind"] for step in result.steps}))
    return Case(model, f"E[{target}]", data, mean(parents, slopes, is_finite, target), kinds)


def by_pattern(seed, mechanism, size):
    """Draw two variables that go missing in any pattern, with odds that suit a mechanism."""
    rng = np.random.default_rng(seed)
    z, a, b = rng.normal(size=(3, size)).cumsum(axis=0) / np.sqrt([[1], [2], [3]])
    logs = np.array([0 * z, -1.5 + 0.3 * z + 0.3 * b, -1.5 - 0.2 * z + 0.4 * a, -2 + 0.3 * z])
    if mechanism == "no-self-censoring":
        logs[3] = logs[1] + logs[2] + 0.5
    chances = np.exp(logs) / np.exp(logs).sum(axis=0)
    if mechanism == "mar":
        chances = expit(logs - 0.5)
        chances[0] = 1 - chances[1:].sum(axis=0)
    pattern = (rng.random(size) > chances.cumsum(axis=0)).sum(axis=0)
    data = {"Z": z, "A": np.where(pattern % 2, np.nan, a), "B": np.where(pattern > 1, np.nan, b)}
    graph, variables = "Z -> {A B}; A -> B; R_A; R_B", dict.fromkeys(data, "continuous")
    return Case(symident.Model(graph, variables, mechanism=mechanism), "E[B]", data, 0, mechanism)


def errors(case):
    """Return the estimate less its truth, as coverage.py takes it."""
    found = case.model.fit(case.data, case.query, method="ipw")[case.query]
    ends = {end: getattr(found, end) for end in ("estimate", "lower", "upper")}
    shifted = {end: x if x is None else x - case.truth for end, x in ends.items()}
    return {"a mean, less its truth": type(found)(se=found.se, **shifted)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=500)
    tried, estimated = Counter(), Counter()
    for seed in range(parser.parse_args().graphs):
        case = draw(seed, False, 1_000)
        tried[case.kinds] += 1
        try:
            fit = case.model.fit(case.data, case.query)
        except symident.InputError:
            continue
        estimated[case.kinds] += np.isfinite(fit[case.query].estimate)
    rows = [[kinds, share(estimated[kinds], count)] for kinds, count in tried.most_common()]
    table(["Steps", "Estimated"], *rows, ["all", share(estimated.total(), tried.total())])


if __name__ == "__main__":
    main()
