"""Time every command and its Python twin, on a small input and on one ten times the size.

python benchmarks/commands.py [COMMAND ...]

A command's time is the shorter of two runs, with Python's start and the imports. A twin's is
that of a first call on its input, after a call on another has loaded the libraries.
`layout`, given as a command, times pictures of seeded graphs beside plain pygraphviz.
"""

import itertools
import multiprocessing
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import models
import pygraphviz
from common import table, timed

import symident
from symident import appendix, coarse, load, teach


def shadows(size):
    model = models.self_censoring_chain(size)
    return saved(model.to_toml(), "toml")


def obstructed(size):
    return saved(models.chain_with_obstruction(size).to_toml(), "toml")


def saved(text, suffix):
    path = fresh().with_suffix(f".{suffix}")
    path.write_text(text, encoding="utf-8")
    return path


def fresh():
    return FOLDER / f"file-{next(NUMBERS)}"


def check(size):
    model = obstructed(size)
    return f"{size} variables", lambda: [model], lambda: load(model).check()


def verify(size):
    result = saved(load(obstructed(size)).check().to_json(), "json")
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
    model = obstructed(size)
    return f"{size} variables", lambda: [model], lambda: load(model).suggest()


def draw(size):
    model = obstructed(size)
    return f"{size} variables", lambda: [model, "--format", "svg"], lambda: load(model).draw()


def report(size):
    model = obstructed(size)
    return (
        f"{size} variables",
        lambda: [model, "--out", fresh().with_suffix(".html")],
        lambda: load(model).report(),
    )


def tables(size):
    model = shadows(size)
    return f"{size} variables", lambda: [model, "--out", fresh()], lambda: appendix.tables(model)


def bounds(size):
    rng = random.Random(size)
    graph = "S -> {X Y R_X R_Y}; X -> Y -> R_X -> R_Y; X -> R_Y"
    model = saved(symident.Model(graph, {"S": size, "X": 2, "Y": 2}).to_toml(), "toml")
    cells = itertools.product(range(size), *[("0", "1", "NA")] * 2)
    rows = (f"{s},{x},{y},{rng.randint(80, 120)}" for s, x, y in cells)
    data = saved("\n".join(["S,X,Y,n", *rows]), "csv")
    return (
        f"{size} strata",
        lambda: [model, data, "--counts", "n", "--query", "P(Y=1)"],
        lambda: load(model).bounds(data, "P(Y=1)", counts="n"),
    )


def simulate(size):
    name = "mediation-setting-c2"
    return f"{size:,} rows", lambda: [name, "-n", size], lambda: load(name).simulate(size)


def fit(size):
    name = "mediation-setting-b2"
    data = saved(load(name).simulate(size, seed=size).to_csv(index=False), "csv")
    return f"{size:,} rows", lambda: [name, data], lambda: load(name).fit(data)


def coarse_data(size):
    rng = random.Random(size)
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


JOBS = {
    "check": (check, 4),
    "verify": (verify, 4),
    "known-sets": (known_sets, 2),
    "jacobian": (jacobian, 3),
    "suggest": (suggest, 4),
    "bounds": (bounds, 2),
    "fit": (fit, 1_000),
    "simulate": (simulate, 1_000),
    "coarse": (coarse_data, 10),
    "draw": (draw, 4),
    "report": (report, 4),
    "tables": (tables, 3),
    "exercise": (exercise, 10),
    "grade": (grade, 10),
}


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return timed(subprocess.run, command, stdout=subprocess.DEVNULL, check=True)[1]


def measured(name, job, size):
    label, arguments, twin = job(size)
    first = python("-m", "symident", name, *arguments())
    command = first if first > 5 else min(first, python("-m", "symident", name, *arguments()))
    return label, f"{command:.2f} s", f"{timed(twin)[1]:.3f} s"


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


if __name__ == "__main__" and sys.argv[1:] == ["layout"]:
    layout()
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        FOLDER, NUMBERS = Path(folder), itertools.count()
        rows = []
        for name in sys.argv[1:] or JOBS:
            job, size = JOBS[name]
            job(size + 1)[2]()
            rows.append((f"`{name}`", *measured(name, job, size), *measured(name, job, 10 * size)))
            print(*rows[-1], sep=" | ", file=sys.stderr)
    table(("Command", "Small", "Command", "Python", "Large", "Command", "Python"), *rows)
    libraries = "import numpy, sympy, pandas, scipy.optimize"
    baseline = min(python("-c", libraries) for _ in range(3))
    print(f"Baseline: `python -c '{libraries}'` takes {baseline:.2f} s.")
