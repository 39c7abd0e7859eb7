"""Time `check` on the full law under each named mechanism, beside a plain graph of the same size.

python benchmarks/mechanisms.py
"""

import itertools

from common import table, timed

from symident import Model
from symident.errors import LimitError

SIZES = [(3, None), (10, None), (30, None), (3, 2), (10, 2)]
"""The number of variables, and that of their levels if it is declared."""


def models(count, levels):
    names = [f"X{k}" for k in range(count)]
    edges = [f"{a} -> {b}" for a, b in itertools.combinations(names, 2)]
    graph = "; ".join([*edges, *(f"R_{name}" for name in names)])
    keys = {"variables": dict.fromkeys(names, levels) if levels else None, "query": "full"}
    others = (f"{a} -> R_{b}" for a, b in itertools.permutations(names, 2))
    yield "baseline: block-parallel, a DAG", {"graph": "; ".join([graph, *others]), **keys}
    for name in "no-self-censoring", "mar", "ccmv":
        yield f"`{name}`", {"graph": graph, "mechanism": name, **keys}
    for name in "acmv", "ncmv":
        yield f"`{name}`", {"graph": graph, "mechanism": name, "monotone": names, **keys}


def cell(keys):
    try:
        result, seconds = timed(lambda: Model(**keys).check())
    except LimitError:
        return "refused"
    return f"{seconds:.3f} s" + ("" if result.verdict == "identified" else f", `{result.verdict}`")


def main():
    Model("Y -> R_Y", {"Y": 2}).check()
    rows = {}
    for size in SIZES:
        for name, keys in models(*size):
            rows.setdefault(name, [name]).append(cell(keys))
    header = (f"{count} {'binary' if levels else 'open'}" for count, levels in SIZES)
    table(["Mechanism", *header], *rows.values())


if __name__ == "__main__":
    main()
