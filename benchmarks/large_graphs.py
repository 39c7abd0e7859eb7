"""Time `check` on random graphs of 10 to 40 variables: open, mixed, or all with levels.

python benchmarks/large_graphs.py [--seed N] [--count N]
"""

import argparse
import random
import statistics
from collections import Counter

from common import table, timed

from symident import Model

DECLARED = {"open": 0, "mixed": 0.5, "all declared": 1}


def random_question(rng: random.Random, declared: float, size: int = 0) -> tuple[Model, str]:
    """Each node has up to three parents, and two variables in five can be missing."""
    names = [f"V{k}" for k in range(size or rng.randint(10, 40))]
    edges = [*names]
    for k, name in enumerate(names):
        edges += [f"{p} -> {name}" for p in rng.sample(names[:k], min(k, rng.randint(0, 3)))]
    missing = [name for name in names if rng.random() < 0.4] or names[-1:]
    for k, name in enumerate(missing):
        causes = rng.sample(names, rng.randint(0, 2))
        causes += [name] if rng.random() < 0.15 else []
        causes += [f"R_{rng.choice(missing[:k])}"] if k and rng.random() < 0.25 else []
        edges += [f"R_{name}", *(f"{cause} -> R_{name}" for cause in dict.fromkeys(causes))]
    levels = {name: rng.choice([2, 2, 3]) for name in names if rng.random() < declared}
    first, second = rng.choice(missing), rng.choice(names)
    conditional = f"P({first} | {second})" if first != second else "target"
    query = rng.choice(["target", "full", f"P({first})", conditional])
    return Model("; ".join(edges), levels), query


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    Model("Y -> R_Y").check(levels=2)
    rows = []
    for label, declared in DECLARED.items():
        rng = random.Random(options.seed)
        read = [timed(random_question, rng, declared) for _ in range(options.count)]
        runs = [timed(model.check, query) for (model, query), _ in read]
        times = sorted(seconds for _, seconds in runs)
        undecided = Counter(result.verdict for result, _ in runs)["undecided"]
        baseline = statistics.median(seconds for _, seconds in read)
        figures = (f"{x:.3f} s" for x in (baseline, statistics.median(times), times[-1]))
        rows.append((label, *figures, sum(seconds > 1 for seconds in times), undecided))
    header = "Variables", "Reading the graph", "Check: median", "Worst", "Over 1 s", "`undecided`"
    table(header, *rows)
