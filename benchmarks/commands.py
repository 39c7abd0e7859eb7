"""Time every command and its Python twin, on a small input and on a large one, in CPU seconds.

python benchmarks/commands.py [COMMAND ...] [--seed N]

A command's time includes Python's start and the imports. Its baseline is an interpreter that only
imports the libraries that the command loaded. A twin's time is that of a first call on its input,
after a call on another has loaded the libraries. Another seed gives other graphs and data.
`layout`, given as a command, times pictures of seeded graphs beside plain pygraphviz.
"""

import argparse
import functools
import itertools
import multiprocessing
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from time import process_time

import models
import pygraphviz
from common import table, timed
from large_graphs import random_question

import symident
from symident import appendix, coarse, load, teach
from symident.appendix.printed import PAPERS

NUMBERS = itertools.count()
LIBRARIES = re.compile(
    r"\| +(click|lark|networkx|numpy|pandas|pygraphviz|sympy|matplotlib\.figure|highspy"
    r"|scipy\.(?:linalg|optimize|sparse|special|stats))(?:\.|$)",
    re.MULTILINE,
)


def random_model(size, use):
    """Return the file of a random graph with levels. Each use has a graph of its own."""
    rng = random.Random(f"{SEED} {size} {use}")
    return saved(random_question(rng, 1, size)[0].to_toml(), "toml")


def obstructed(size, use):
    """Return the file of a random graph in which the query is not identified."""
    drawn = (random_model(size, f"{use} {k}") for k in itertools.count())
    return next(path for path in drawn if load(path).check().verdict == "not-identified")


def saved(text, suffix):
    path = fresh().with_suffix(f".{suffix}")
    path.write_text(text, encoding="utf-8")
    return path


def fresh():
    return FOLDER / f"file-{next(NUMBERS)}"


def check(size):
    model = random_model(size, "check")
    return f"{size} variables", lambda: [model], lambda: load(model).check()


def prove(size):
    model = random_model(size, "prove")
    return f"{size} variables", lambda: [model], lambda: load(model).prove().to_markdown()


def verify(size):
    result = saved(load(random_model(size, "verify")).check().to_json(), "json")
    return f"{size} variables", lambda: [result], lambda: symident.verify(result)


def one_variable(size):
    return saved(f'graph = "Y -> R_Y"\n[variables]\nY = {size}\n', "toml")


def jacobian(size):
    model = one_variable(size)
    return f"{size} levels", lambda: [model], lambda: load(model).jacobian()


def known_sets(size):
    model, using = saved(models.multivariate_normal(size).to_toml(), "toml"), "P(X | Y)"
    return (
        f"{size} components",
        lambda: [model, "--query", "parameters", "--using", using],
        lambda: load(model).known_sets("parameters", using=using),
    )


def suggest(size):
    model = obstructed(size, "suggest")
    return f"{size} variables", lambda: [model], lambda: load(model).suggest()


def draw(size):
    model = random_model(size, "draw")
    return f"{size} variables", lambda: [model, "--format", "svg"], lambda: load(model).draw()


def report(size):
    model = obstructed(size, "report")
    return (
        f"{size} variables",
        lambda: [model, "--out", fresh().with_suffix(".html")],
        lambda: load(model).report(),
    )


def tables(size):
    model = saved(models.self_censoring_chain(size).to_toml(), "toml")
    return f"{size} variables", lambda: [model, "--out", fresh()], lambda: appendix.tables(model)


def bounds(size):
    rng, strata = random.Random(SEED + size), 2 if size < 10_000 else 10
    graph = "S -> {X Y R_X R_Y}; X -> Y -> R_X -> R_Y; X -> R_Y"
    model = saved(symident.Model(graph, {"S": strata, "X": 2, "Y": 2}).to_toml(), "toml")
    cells = [*map(",".join, itertools.product(map(str, range(strata)), *[("0", "1", "NA")] * 2))]
    rows = rng.choices(cells, [rng.uniform(1, 2) for _ in cells], k=size)
    data = saved("\n".join(["S,X,Y", *rows]), "csv")
    return (
        f"{size:,} rows, {strata} strata",
        lambda: [model, data, "--query", "P(Y=1)"],
        lambda: load(model).bounds(data, "P(Y=1)"),
    )


def simulate(size):
    name = "mediation-setting-c2"
    return f"{size:,} rows", lambda: [name, "-n", size], lambda: load(name).simulate(size)


def fit(size):
    name = "mediation-setting-b2"
    data = saved(load(name).simulate(size, seed=SEED + size).to_csv(index=False), "csv")
    return f"{size:,} rows", lambda: [name, data], lambda: load(name).fit(data)


def coarse_data(size):
    rng = random.Random(SEED + size)
    sets = {tuple(sorted(rng.sample(range(size), rng.randint(1, 3)))) for _ in range(5 * size)}
    rows = ("|".join(f"s{w}" for w in own) + f",{rng.randint(1, 50)}" for own in sorted(sets))
    data = saved("\n".join(["set,count", *rows]), "csv")
    return (
        f"{size} states",
        lambda: [data, "--counts", "count"],
        lambda: coarse.analyse(coarse.read_data(data, counts="count")),
    )


def roster(size):
    return saved("\n".join(["id", *(f"s{size}-{k}" for k in range(size))]), "csv")


def exercise(size):
    ids, seed = roster(size), "a-long-private-seed"
    return (
        f"{size} students",
        lambda: ["--roster", ids, "--seed", seed, "--topic", "all", "--out", fresh()],
        lambda: teach.exercise(ids, seed=seed, topics="all", out=fresh()),
    )


def grade(size):
    key, answers = fresh(), fresh()
    answers.mkdir()
    made = teach.exercise(roster(size), seed="a-long-private-seed", topics="all", out=key)
    for k, sheet in enumerate(made.worksheets):
        (answers / f"{k}.txt").write_text(sheet.template(solved=True), encoding="utf-8")
    return f"{size} students", lambda: [key, answers], lambda: teach.grade(key, answers)


def atlas(size):
    count, levels = size
    return (
        f"graphs on {count}",
        lambda: ["-n", count, "--levels", levels],
        lambda: symident.atlas(count, levels=levels),
    )


def audit(papers):
    flags = [f"--paper={paper}" for paper in papers]
    return f"{len(papers)} of the papers", lambda: flags, lambda: appendix.audit(papers)


def catalog(size):
    names = symident.catalog_names()[:size]
    return (
        f"{len(names)} of the entries",
        lambda: [*names, "--json"],
        lambda: [entry.to_json() for entry in appendix.catalog() if entry.name in names],
    )


JOBS = {  # The sizes: to load the libraries, small and large.
    "check": (check, 5, 4, 100),
    "prove": (prove, 5, 4, 100),
    "verify": (verify, 5, 4, 100),
    "known-sets": (known_sets, 3, 2, 20),
    "jacobian": (jacobian, 2, 3, 30),
    "suggest": (suggest, 5, 4, 25),
    "bounds": (bounds, 500, 1_000, 100_000),
    "fit": (fit, 500, 1_000, 100_000),
    "simulate": (simulate, 500, 1_000, 100_000),
    "coarse": (coarse_data, 5, 10, 100),
    "draw": (draw, 5, 4, 100),
    "report": (report, 5, 4, 25),
    "tables": (tables, 2, 3, 30),
    "exercise": (exercise, 1, 3, 30),
    "grade": (grade, 1, 3, 30),
    "atlas": (atlas, (1, 3), (1, 2), (2, 2)),  # Three variables take over ten minutes.
    "audit": (audit, ["coarse"], ["criss-cross"], PAPERS),
    "catalog": (catalog, 2, 1, 1_000),
}


def processor_time(function, *arguments, **keys):
    """Return the result, and the CPU seconds of this process and its children."""
    start = sum(os.times()[2:4]) + process_time()
    return function(*arguments, **keys), sum(os.times()[2:4]) + process_time() - start


def python(*arguments):
    """Return the libraries that an interpreter loads, and its CPU seconds."""
    command = [sys.executable, "-X", "importtime", *map(str, arguments)]
    done, seconds = processor_time(subprocess.run, command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed: {done.stderr[-500:]}")
    return ", ".join(sorted(set(LIBRARIES.findall(done.stderr)))), seconds


@functools.cache
def baseline(libraries):
    return python("-c", f"import gc, os; gc.disable(); import {libraries}; os._exit(0)")[1]


def measured(name, job, size):
    label, arguments, twin = job(size)
    libraries, seconds = python("-m", "symident", name, *arguments())
    return label, f"{seconds:.2f}", f"{baseline(libraries):.2f}", f"{processor_time(twin)[1]:.3f}"


def random_graph(size, edges):
    rng = random.Random(size)
    names = [f"V{k}" for k in range(size)]
    pairs = rng.sample(list(itertools.combinations(names, 2)), edges)
    pairs += [(rng.choice(names), f"R_{name}") for name in rng.sample(names, size * 2 // 5)]
    return "; ".join([*names, *(f"{a} -> {b}" for a, b in pairs)])


def plain_dot(graph):
    picture = pygraphviz.AGraph(string=f"digraph {{ {graph} }}")
    return min(timed(picture.draw, format="svg", prog="dot")[1] for _ in range(2))


def layout(limit=20):
    rows = []
    for size, edges in (4, 4), (10, 20), (25, 35), (25, 100), (70, 300), (280, 400), (280, 1_800):
        graph = random_graph(size, edges)
        model = symident.Model(graph)
        seconds = min(timed(model.draw, obstruction=False)[1] for _ in range(2))
        with multiprocessing.Pool(1) as pool:  # Nothing else can stop dot.
            try:
                plain = f"{pool.apply_async(plain_dot, [graph]).get(2 * limit):.3f} s"
            except multiprocessing.TimeoutError:
                plain = f"over {limit} s"
        rows.append((len(model.graph), len(model.graph.edges), f"{seconds:.3f} s", plain))
    table(("Nodes", "Edges", "`draw`", "Plain pygraphviz"), *rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", default=JOBS, metavar="COMMAND")
    parser.add_argument("--seed", type=int, default=19)
    options = parser.parse_args()
    if options.commands == ["layout"]:
        sys.exit(layout())
    with tempfile.TemporaryDirectory() as folder:
        FOLDER, SEED, rows = Path(folder), options.seed, []
        for name in options.commands:
            job, first, small, large = JOBS[name]
            job(first)[2]()
            rows.append((f"`{name}`", *measured(name, job, small), *measured(name, job, large)))
            print(*rows[-1], sep=" | ", file=sys.stderr)
    times = "Command, s", "Baseline, s", "Python, s"
    table(("Command", "Small", *times, "Large", *times), *rows)
