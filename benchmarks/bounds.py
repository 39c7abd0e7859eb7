"""Time `bounds`, beside SCIP on the plain polynomial program in the table entries.

    python benchmarks/bounds.py [GRAPHS [SECONDS]]

GRAPHS is the number of random three-variable graphs (40), and SECONDS the time for each (30).
"""

import importlib.util
import itertools
import math
import random
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import pandas as pd
from common import share, table, timed
from models import random_graph

from symident import Model, load

CRISS_CROSS = "X -> Y -> R_X -> R_Y; X -> R_Y"
HAS_SCIP = importlib.util.find_spec("pyscipopt") is not None
BASELINE_SECONDS = 10


def masses(model, row):
    """Return the observed law and P(Y=1), given a function that makes a row of a table."""
    graph = model.graph
    sizes = {name: len(levels) for name, levels in graph.nodes(data="levels")}
    variables = [name for name in graph if not name.startswith("R_")]
    rows, cells, query = {}, defaultdict(int), 0
    for levels in itertools.product(*map(range, sizes.values())):
        state = dict(zip(sizes, levels, strict=True))
        keys = [(name, *(state[p] for p in graph.predecessors(name))) for name in sizes]
        rows |= {key: row(sizes[key[0]]) for key in keys if key not in rows}
        entries = {key[0]: rows[key][state[key[0]]] for key in keys}
        cell = tuple(state[v] if state.get(f"R_{v}", 1) else None for v in variables)
        cells[cell] += math.prod(entries.values())
        if state["Y"] == 1 and all(state[name] for name in sizes if name not in variables):
            query += math.prod(entries[v] for v in variables)
    return variables, cells, query


def random_table(model, rng):
    def row(size):
        weights = [rng.uniform(0.15, 0.85) for _ in range(size)]
        return [weight / sum(weights) for weight in weights]

    variables, cells, truth = masses(model, row)
    frame = pd.DataFrame(list(cells), columns=variables).assign(p=list(cells.values()))
    return frame, cells, truth


def plain_scip(model, cells):
    """Return SCIP's outer range when it is given one polynomial equation for each cell."""
    import pyscipopt

    ends = []
    for sense in ("minimize", "maximize"):
        scip = pyscipopt.Model()
        scip.hideOutput()

        def row(size, scip=scip):
            entries = [scip.addVar(lb=0, ub=1) for _ in range(size)]
            scip.addCons(pyscipopt.quicksum(entries) == 1)
            return entries

        _, polynomials, query = masses(model, row)
        for cell, polynomial in polynomials.items():
            scip.addCons(polynomial == cells[cell])
        value = scip.addVar(lb=0, ub=1)
        scip.addCons(value == query)
        scip.setObjective(value, sense)
        scip.setParams({"limits/absgap": 1e-4, "limits/time": BASELINE_SECONDS / 2})
        scip.optimize()
        ends.append(scip.getDualbound())
    return ends


def written(low, high):
    return f"[{low:.4f}, {high:.4f}]" if abs(low) + abs(high) < 10 else "failed"


def named_models():
    strata = f"{CRISS_CROSS}; S -> {{X Y R_X R_Y}}"
    models = {
        "self-censoring": Model("Y -> R_Y").with_levels(2),
        "binary criss-cross": Model(CRISS_CROSS).with_levels(2),
        "criss-cross, 3 levels": Model(CRISS_CROSS).with_levels(3),
        "criss-cross, 4 levels": Model(CRISS_CROSS).with_levels(4),
        "binary criss-cross in 10 strata": Model(strata, {"S": 10}).with_levels(2),
    }
    rows = [["P(Y=1) in", "Outer range", "Closed", "Seconds", "Plain SCIP's range", "Seconds"]]
    for name, model in models.items():
        frame, cells, _ = random_table(model, random.Random(0))
        model.bounds(frame, "P(Y=1)", counts="p", tolerance=1)
        result, seconds = timed(model.bounds, frame, "P(Y=1)", counts="p", solver="own")
        rows.append([name, written(result.lower, result.upper), result.closed, f"{seconds:.2f}"])
        if HAS_SCIP:
            ends, seconds = timed(plain_scip, model, cells)
        rows[-1] += [written(*ends), f"{seconds:.2f}"] if HAS_SCIP else ["not installed", ""]
    table(*rows)


def commands():
    frame, *_ = random_table(load("criss-cross-binary"), random.Random(0))
    rows = [["Command", "Seconds"]]
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(data := Path(folder, "table.csv"), index=False)
        start = [sys.executable, "-m", "symident", "bounds", "criss-cross-binary", data]
        for name, more in (("bounds", []), ("with 21 points of a curve", ["--against", "P(X=1)"])):
            command = [*start, "--counts", "p", "-q", "P(Y=1)", "--solver", "own", *more]
            runs = [timed(subprocess.run, command, check=True, capture_output=True) for _ in "abc"]
            rows.append([f"binary criss-cross: {name}", f"{min(s for _, s in runs):.2f}"])
    table(*rows)


def random_graphs(count, limit):
    rng, runs = random.Random(0), []
    while len(runs) < count:
        model = Model(random_graph(rng, 3)).with_levels(2)
        if model.check("P(Y=1)", timeout=5).verdict != "not-identified":
            continue
        frame, _, truth = random_table(model, rng)
        result, seconds = timed(model.bounds, frame, "P(Y=1)", counts="p", timeout=limit)
        assert result.lower <= truth <= result.upper
        gap = max(result.attained[0] - result.lower, result.upper - result.attained[1])
        runs.append((result.closed, result.closed and result.method != "SCIP", seconds, gap))
    closed, proved, seconds, gaps = zip(*runs, strict=True)
    table(
        ["Random graphs on three binary variables, P(Y=1) not identified", ""],
        [f"closed to 1e-4 within {limit:g} s", share(sum(closed), count)],
        ["closed without SCIP", share(sum(proved), count)],
        ["median seconds", f"{statistics.median(seconds):.2f}"],
        ["largest gap left", f"{max(gaps):.1e}"],
    )


if __name__ == "__main__":
    named_models()
    commands()
    random_graphs(*(int(argument) for argument in [*sys.argv[1:], *(40, 30)[len(sys.argv) - 1 :]]))
