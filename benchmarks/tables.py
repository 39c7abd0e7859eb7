"""Time `tables`, `audit` and `catalog`, as commands and in Python.

python benchmarks/tables.py [--simulations]
"""

import subprocess
import sys
import tempfile

from common import table, timed

import symident
from symident import appendix
from symident.appendix.printed import PAPERS


def command(*arguments):
    run = [sys.executable, "-m", "symident", *arguments]
    return timed(subprocess.run, run, check=True, capture_output=True)[1]


def chain(size):
    """A shadow variable, then `size` binary variables that each drive their own missingness."""
    names = [f"Y{i}" for i in range(1, size + 1)]
    graph = " -> ".join(["Z", *names]) + "".join(f"; {name} -> R_{name}" for name in names)
    return symident.Model(graph).with_levels(2)


def commands(folder, simulations):
    runs = [
        ("--help", "the baseline: starting Python"),
        ("catalog", ""),
        ("catalog --search shadow", ""),
        ("tables --out DIR", "30 s"),
        ("tables shadow-variable --out DIR", ""),
        ("tables criss-cross-poisson-normal --out DIR", ""),
        ("audit", ""),
    ]
    if simulations:
        runs += [
            ("tables --paper criss-cross --simulations --out DIR", "180 s"),
            ("tables --paper mediation --simulations --out DIR", ""),
        ]
    rows = []
    for number, (line, target) in enumerate(runs):
        arguments = [f"{folder}/{number}" if word == "DIR" else word for word in line.split()]
        rows.append((f"`symident {line}`", f"{command(*arguments):.2f} s", target))
    table(("Command", "Time", "Target"), *rows)


def library():
    calls = {f"`tables(papers={p!r})`": {"papers": p} for p in PAPERS}
    calls |= {f"`tables(model)`, a chain of {n}": {"model": chain(n)} for n in (2, 3, 20)}
    rows = []
    for label, keys in calls.items():
        made, seconds = timed(appendix.tables, **keys)
        rendering = timed(lambda m=made: (m.to_latex(), m.to_markdown(), m.to_json()))[1]
        rows.append((label, len(made.exhibits), f"{seconds:.2f} s", f"{rendering:.2f} s"))
    table(("In Python", "Tables and figures", "Computing", "Three formats"), *rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        commands(scratch, "--simulations" in sys.argv)
    library()
