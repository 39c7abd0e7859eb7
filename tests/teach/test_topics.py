"""The answer keys against brute force that shares no code with the topics."""

import itertools
import re
from fractions import Fraction
from functools import cache

import pytest
import sympy

from symident import teach
from symident.teach import topics
from tests.oracle import Toy, rank

STUDENTS = [f"s{k:03}" for k in range(1, 5)]
each_difficulty = pytest.mark.parametrize("difficulty", teach.DIFFICULTIES)


@cache
def sheets(topic, difficulty):
    return [teach.worksheet(s, seed="keys", topics=topic, difficulty=difficulty) for s in STUDENTS]


def questions(topic, difficulty):
    for sheet in sheets(topic, difficulty):
        (problem,) = sheet.problems
        yield problem.given, [part.answer for part in problem.parts], sheet


def toy_of(saved, levels=(), without=()):
    sizes = dict(saved["levels"]) | dict(levels)
    edges = [(a, b) for a, b in saved["edges"] if f"{a}->{b}" not in without]
    parents = {n: tuple(p for p in sizes if (p, n) in edges) for n in sizes}
    indicates = {n: (n[2:],) for n in sizes if n.startswith("R_")}
    monotone = tuple(n[2:] for n in indicates) if saved["monotone"] else ()
    return Toy(sizes, parents, indicates, ("U",) * ("U" in sizes), monotone)


def sides(query):
    return [
        {name: int(k) for name, k in re.findall(r"(\w+)=(\d)", side)}
        for side in query.partition("|")[::2]
    ]


def value(toy, law, query):
    event, given = sides(query)
    return toy.conditional(law, list(event), list(given))[(*given.values(), *event.values())]


def gradient(toy, law, query):
    if query == "target":
        return toy.gradients(law, toy.variables)
    event, given = sides(query)
    cells = list(toy.margin(law, [*given, *event]))
    rows = toy.gradients(law, list(event), list(given))
    return [rows[cells.index((*given.values(), *event.values()))]]


def independent(toy, first, second, given):
    law = toy.random_law(0)
    plain = toy.conditional(law, first, given)
    return all(
        p == plain[cell[: len(given)] + cell[len(given) + len(second) :]]
        for cell, p in toy.conditional(law, first, [*given, *second]).items()
    )


def mechanism(toy):
    hidden = list(toy.owner)
    seen = [name for name in toy.variables if name not in hidden]
    if independent(toy, list(toy.indicates), toy.variables, []):
        return "MCAR"
    return "MAR" if independent(toy, list(toy.indicates), hidden, seen) else "MNAR"


def listed(answer):
    return [] if answer == "none" else answer.split(", ")


def minimal_sets(names, enough):
    minimal = []
    for count in range(len(names) + 1):
        for members in map(set, itertools.combinations(names, count)):
            if not any(smaller < members for smaller in minimal) and enough(members):
                minimal.append(members)
    return minimal


@each_difficulty
@pytest.mark.parametrize("topic", teach.TOPICS)
def test_every_worked_solution_gets_full_marks_and_sheets_differ(topic, difficulty):
    drawn = sheets(topic, difficulty)
    for sheet in drawn:
        report = sheet.grade(sheet.template(solved=True))
        assert report.score == report.out_of == len(drawn[0].parts), str(report)
        assert {mark.status for mark in sheet.grade(sheet.template()).marks} == {"blank"}
    assert len({str(sheet.problems[0].given) for sheet in drawn}) >= len(drawn) - 1


@each_difficulty
def test_mechanisms(difficulty):
    for given, answers, _ in questions("mechanism", difficulty):
        toy, target, held = toy_of(given["diagram"]), given["target"], given["given"]
        assert answers[0] == mechanism(toy)
        gates = [toy.owner[name] for name in (target, *held) if name in toy.owner]
        assert (answers[1] == "yes") == independent(toy, [target], gates, held)
        for edges in map(listed, answers[2:]):
            assert mechanism(toy_of(given["diagram"], without=edges)) != "MNAR"
            for kept in edges:
                assert mechanism(toy_of(given["diagram"], without={*edges} - {kept})) == "MNAR"


@each_difficulty
def test_verdicts_and_formulas(difficulty):
    for given, answers, _ in questions("identified", difficulty):
        toy = toy_of(given["diagram"])
        law = toy.random_law(1)
        rows = list(toy.slopes(law, toy.observed).values())
        for query, answer in zip(given["queries"], answers, strict=False):
            moves = rank(rows + gradient(toy, law, query)) > rank(rows)
            assert moves == (answer in ("no", "not identified"))
        numbers = re.sub(
            r"P\([^()]*\)", lambda m, t=toy, x=law: f"({value(t, x, m[0])})", answers[2]
        )
        assert sympy.sympify(numbers) == value(toy, law, given["formula"])


@each_difficulty
def test_counts(difficulty):
    for given, answers, _ in questions("count", difficulty):
        drawn = dict(given["diagram"]["levels"])[given["general"][0]] if given["general"] else 0
        for k in (2, 3, drawn) if drawn else (drawn,):
            toy = toy_of(given["diagram"], dict.fromkeys(given["general"], k))
            parameters = sum(toy.levels[name] - 1 for name, _ in toy.rows())
            equations = len(toy.observed(toy.random_law(0))) - 1
            assert [sympy.sympify(a).subs("K", k) for a in answers[:2]] == [parameters, equations]
        assert (answers[2] == "yes") == (parameters > equations)


def table_gradients(given, sheet):
    toy = toy_of(given["diagram"])
    law = toy.random_law(2)
    legend = re.findall(r"\| \$(\S+)\$ \| \$(P\(.*\))\$ \|", sheet.to_markdown())
    entries = {
        re.sub("[_{}]", "", a): re.sub("[ {}]", "", b).replace(r"\mid", "|") for a, b in legend
    }
    offered = {name: gradient(toy, law, entries[name]) for name in given["among"]}
    return list(toy.slopes(law, toy.observed).values()), offered, gradient(toy, law, given["query"])


def family_gradients(given):
    """Differentiate log p(x | y) - log p(1 | y), at points of the support, by the parameters."""
    k, m, s, a, b, v, x, y = sympy.symbols("k m s a b v x y")
    odds = x * sympy.log(m) - x * sympy.log(1 - m)
    cause = {
        "Poisson(m)": x * sympy.log(m),
        "Bernoulli(m)": odds,
        "Binomial(3, m)": odds,
        "Normal(m, var=s)": -((x - m) ** 2) / (2 * s),
        "Normal(m, var=1)": -((x - m) ** 2) / 2,
        "Exponential(m)": -m * x,
        "Gamma(shape=k, rate=m)": k * sympy.log(x, 2) - m * x,
    }[given["cause"]]
    mean, variance = sympy.sympify(given["outcome"][7:-1].lower().replace("var=", ""))
    log = cause - (y - mean) ** 2 / (2 * variance)
    support = {"Be": [0], "Bi": [0, 2, 3]}.get(given["cause"][:2], [2, 4, 8, 16])
    names = [p for p in (k, m, s, a, b, v) if log.has(p)]
    point = {p: sympy.Rational(n, 101) for p, n in zip(names, (13, 37, 59, 71, 89), strict=False)}
    derivatives = [log.diff(p).subs(point) for p in names]
    rows = [
        [
            Fraction(str(sympy.expand(d.subs({x: i, y: j}) - d.subs({x: 1, y: j}))))
            for d in derivatives
        ]
        for i in support
        for j in (0, 1)
    ]
    offered = {str(p): [[Fraction(p == q) for q in names]] for p in names}
    return rows, offered, offered.get(given["query"]) or [row for (row,) in offered.values()]


@each_difficulty
def test_known_sets_and_only_those_are_accepted(difficulty):
    for given, answers, sheet in questions("known", difficulty):
        rows, offered, wanted = (
            table_gradients(given, sheet) if "diagram" in given else family_gradients(given)
        )

        def enough(members, rows=rows, offered=offered, wanted=wanted):
            known = rows + [row for name in members for row in offered[name]]
            return rank(known + wanted) == rank(known)

        sets = minimal_sets(given["among"], enough)
        assert set(listed(answers[1])) == set(given["among"]).difference(*sets)
        for count in range(1, len(given["among"]) + 1):
            for members in map(set, itertools.combinations(given["among"], count)):
                mark = sheet.grade({"1a": members})["1a"]
                assert (mark.status == "right") == (members in sets)
                if members not in sets:
                    assert ("not minimal" if enough(members) else "not enough") in mark.message


@each_difficulty
def test_a_recovered_law_gives_back_the_counts(difficulty):
    """With the key's law, some mechanism of the graph must give the table."""
    for given, answers, _ in questions("recover", difficulty):
        toy = toy_of(given["diagram"])
        shown = [[*range(toy.levels[v]), *"?" * (v in toy.owner)] for v in toy.variables]
        total = sum(given["counts"])
        counts = dict(zip(itertools.product(*shown), given["counts"], strict=True))
        assert total <= 600
        cells = [line.split(" = ") for line in answers[0].split("\n")]
        joint = {tuple(sides(name)[0].values()): Fraction(p) for name, p in cells}

        def mass(event, toy=toy, joint=joint):
            states = ((dict(zip(toy.variables, c, strict=True)), p) for c, p in joint.items())
            return sum(p for state, p in states if event.items() <= state.items())

        law, unknowns = {}, []
        for name, row in toy.rows():
            held = dict(zip(toy.parents[name], row, strict=True))
            if name in toy.indicates:
                unknowns.append(r := sympy.Dummy())
                law |= {(name, 1, row): r, (name, 0, row): 1 - r}
            else:
                levels = range(toy.levels[name])
                law |= {(name, k, row): mass(held | {name: k}) / mass(held) for k in levels}
        equations = [p * total - counts[cell] for cell, p in toy.observed(law).items()]
        basis = sympy.groebner(equations, *unknowns)
        (solution,) = sympy.linsolve(basis.exprs, unknowns)
        assert all(0 < r < 1 for r in solution)
        for query, answer in zip(given["queries"], answers[1:], strict=True):
            event, held = sides(query)
            assert Fraction(answer) == mass(event | held) / mass(held)


@each_difficulty
def test_counterexamples(difficulty):
    for given, answers, _ in questions("counterexample", difficulty):
        toy = toy_of(given["diagram"])
        first = toy.read(given["first"])
        second = toy.read(dict(line.split(" = ") for line in answers[1].split("\n")))
        cell = given["cell"]
        assert Fraction(answers[0]) == toy.margin(first, list(cell))[tuple(cell.values())]
        assert toy.observed(first) == toy.observed(second)
        assert value(toy, first, given["query"]) != value(toy, second, given["query"])
        assert max(p.denominator for p in second.values()) <= 60


@each_difficulty
def test_car(difficulty):
    for given, answers, _ in questions("car", difficulty):
        p = {w: Fraction(x) for w, x in given["law"].items()}
        lam = {(w, s): Fraction(x) for w, row in given["table"].items() for s, x in row.items()}
        assert all(sum(x for (v, _), x in lam.items() if v == w) == 1 for w in p)
        broken = [s for s in given["sets"] if len({lam[w, s] for w in s}) > 1]
        weak = all(len({lam[w, s] for w in s if p[w]}) <= 1 for s in given["sets"])
        assert answers[0] == ("neither" if not weak else "weak only" if broken else "strong")
        assert listed(answers[1]) == [f"U{given['sets'].index(s) + 1}" for s in broken]
        state, s = given["ask"]
        assert Fraction(answers[2]) == p[state] * lam[state, s] / sum(p[w] * lam[w, s] for w in s)
        forced = {s: x for (w, s), x in lam.items() if p[w]}
        fits = all(sum(x for s, x in forced.items() if w in s) <= 1 for w in p)
        assert answers[3:] == ["yes" if weak and fits else "no"] * (difficulty == "hard")


def test_a_sum_inside_a_product_starts_with_a_positive_term():
    diagram = {"levels": [["Y", 3], ["R_Y", 2]], "edges": [["Y", "R_Y"]], "monotone": False}
    given = {"query": "target", "among": ["r0", "r1", "r2"], "diagram": diagram}
    sheet = teach.Worksheet("s001", "", "", (topics.problem("known", "easy", given),))
    assert "r_{0} (1 - p_{1} - p_{2})" in sheet.to_markdown(solutions=True)
