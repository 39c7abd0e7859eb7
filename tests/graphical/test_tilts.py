import copy
import math
import random
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symident
from symident import InputError, Model
from symident.certificates.steps import Tilt
from symident.formula.evaluate import Evaluator
from symident.graphical import orders
from symident.graphical.rules import Rules
from symident.model.query_reader import read_knowledge, read_query
from tests.oracle import Toy, toys

TRIAL = "T -> Y; T -> R_Y; Y -> R_Y"
TREATED = "logOR(Y, R_Y | T=1) = 1"


def written(state):
    return ", ".join(f"{name}={level}" for name, level in state.items())


def chance(joint, event, given=None):
    def total(fixed):
        return sum(p for state, p in joint if fixed.items() <= state.items())

    return total(event | (given or {})) / total(given or {})


def true_ratio(joint, variable, indicator, stratum, level=1, base=0):
    """Return an equation that holds at this law."""
    a, b, c, d = (
        chance(joint, {variable: y, indicator: r} | stratum) for y in (level, base) for r in (1, 0)
    )
    bar = f" | {written(stratum)}" if stratum else ""
    return f"OR({variable}={level}:{base}, {indicator}{bar}) = {a * d / (b * c)}"


def asked(event, given):
    return f"P({written(event)} | {written(given)})" if given else f"P({written(event)})"


def table(toy, law):
    observed = toy.observed(law)
    return {tuple(None if x == "?" else x for x in cell): p for cell, p in observed.items()}


def in_order(toy, law, variables):
    places = [toy.variables.index(name) for name in variables]
    return {tuple(cell[k] for k in places): p for cell, p in table(toy, law).items()}


def small_law(toy, rng, idle=0.0):
    """Draw a law in small fractions. Each edge has no effect with probability `idle`."""
    active = {n: [rng.random() >= idle for _ in own] for n, own in toy.parents.items()}
    law, rows = {}, {}
    for name, row in toy.rows():
        key = name, tuple(k for k, acts in zip(row, active[name], strict=True) if acts)
        weights = rows.setdefault(key, [rng.randint(1, 9) for _ in range(toy.levels[name])])
        law |= {(name, k, row): Fraction(w, sum(weights)) for k, w in enumerate(weights)}
    return law


@pytest.mark.parametrize("idle", [0, 1])
@pytest.mark.parametrize(
    ("graph", "levels", "strata", "event", "conditions"),
    [
        ("Y -> R_Y", 3, [{}], {"Y": 2}, {}),
        (TRIAL, 2, [{"T": 0}, {"T": 1}], {"Y": 1}, {"R_Y": 0}),
        (TRIAL, 2, [{"T": 1}], {"Y": 1}, {"T": 1}),
        (TRIAL, 2, [{"T": 1}], {"Y": 1, "T": 1}, {}),
        (TRIAL, 2, [{"T": 1}], {"Y": 1}, {"T": 1, "R_Y": 0}),
        (TRIAL, 2, [{}], {"Y": 1}, {}),
        ("Z -> Y -> R_Y", 2, [{"Z": 0}], {"Y": 1}, {"Z": 1}),
        (f"{TRIAL}; X -> Y; T -> R_X", 2, [{"T": 1}], {"Y": 1}, {"T": 1, "X": 0}),
        ("X -> Y -> R_Y -> R_X; X -> R_Y", 2, [{"X": 0}, {"X": 1}], {"X": 1, "Y": 1}, {}),
    ],
)
def test_the_formula_gives_the_truth(graph, levels, strata, event, conditions, idle):
    toy = Toy.of(graph, levels)
    law = small_law(toy, random.Random(1), idle)
    joint, query = toy.joint(law), asked(event, conditions)
    known = [true_ratio(joint, "Y", "R_Y", s, k, k - 1) for s in strata for k in range(1, levels)]
    result = toy.model(known=known).check(query)
    assert (result.verdict, result.conditions) == ("identified", ())
    values = result.evaluate(in_order(toy, law, result.variables))
    assert values == {query: chance(joint, event, conditions)}
    assert symident.verify(result.to_dict()).valid


def run_on_random_graph(toy, seed):
    """Compare every formula that uses a tilt with enumeration. Return how many there were."""
    rng = random.Random(seed)
    law = small_law(toy, rng, idle=rng.choice([0, 0.5]))
    joint, known = toy.joint(law), []
    nodes = [*toy.variables, *toy.indicates]
    for variable, indicator in toy.owner.items():
        others = [name for name in nodes if name not in (variable, indicator)]
        flips = rng.choice([0, 0, 0.3])
        names = [n for n in others if (n in toy.parents[indicator]) != (rng.random() < flips)]
        share = rng.choice([1, 1, 0.6])
        for stratum in toy.states(names):
            if all(toy.allowed(stratum | {indicator: r}) for r in (0, 1)) and rng.random() < share:
                known += [
                    true_ratio(joint, variable, indicator, stratum, *rng.sample([k, k - 1], 2))
                    for k in range(1, toy.levels[variable])
                ]
    spec, count = toy.model(known=known).spec, 0
    for _ in range(4):
        names = rng.sample(nodes, rng.randint(1, 3))
        state = {name: rng.randrange(toy.levels[name]) for name in names}
        if not toy.allowed(state):
            continue
        cut = rng.randint(1, len(names))
        event, conditions = dict([*state.items()][:cut]), dict([*state.items()][cut:])
        query = read_query(spec, asked(event, conditions))
        found = orders.derive(spec, query, read_knowledge(spec), lambda s: Rules(s, []), False)
        if found and any(isinstance(step, Tilt) for step in found[1]):
            ordered = found[0].spec
            evaluator = Evaluator(ordered, found[1], in_order(toy, law, ordered.variables))
            assert evaluator.value(query.cells[0][1]) == chance(joint, event, conditions)
            count += 1
    return count


@settings(max_examples=60, deadline=None, derandomize=True)
@given(toys(), st.integers(0, 10**6))
def test_random_graphs_with_random_known_ratios(toy, seed):
    run_on_random_graph(toy, seed)


def test_an_effect_needs_only_the_tilts_of_its_arm():
    toy = Toy.of(f"Z -> T; Z -> Y; Z -> R_Y; {TRIAL}", 2)
    law = small_law(toy, random.Random(2))
    joint, query = toy.joint(law), "P(Y=1 | do(T=1))"
    known = [true_ratio(joint, "Y", "R_Y", {"Z": z, "T": 1}) for z in (0, 1)]
    result = toy.model(known=known).check(query)
    truth = sum(chance(joint, {"Y": 1}, {"Z": z, "T": 1}) * chance(joint, {"Z": z}) for z in (0, 1))
    assert result.evaluate(in_order(toy, law, result.variables)) == {query: truth}
    assert result.verdict == "identified" and symident.verify(result).valid
    assert toy.model(known=known).check("P(Y=1 | do(T=0))").verdict == "not-identified"


@pytest.mark.parametrize(
    "other",
    [
        "OR(Y, R_Y | T=0) = 2",
        "logOR(R_Y, Y | T=0)",
        "2 * logOR(Y, R_Y | T=0) = sqrt(2)",
        "OR(Y, R_Y | T=0) = OR(Y, R_Y | T=1)",
    ],
)
def test_a_ratio_may_be_irrational_or_have_no_value(other):
    result = Model(TRIAL).check(known=[TREATED, other], levels=2)
    assert (result.verdict, result.conditions) == ("identified", ())
    assert symident.verify(result).valid
    with pytest.raises(InputError, match="as a fraction"):
        result.evaluate({(t, y): 1 for t in (0, 1) for y in (0, 1, None)})


@pytest.mark.parametrize(
    ("levels", "known", "query"),
    [
        ({"T": 2, "Y": 2}, "OR(Y, R_Y | T=1) = 2", "P(Y=1)"),
        ({"T": 2, "Y": 2}, "OR(Y, R_Y | T=1) = 2", "P(Y=1 | T=0)"),
        ({"T": 2, "Y": 2}, "OR(Y, R_Y) = 2", "P(Y=1 | T=1)"),
        ({"T": 2, "Y": 3}, "OR(Y, R_Y | T=1) = 2", "P(Y=1 | T=1)"),
        ({"T": 3, "Y": 2}, "OR(Y, R_Y | T>0) = 2", "P(Y=1 | T=1)"),
        ({"Y": 2}, "OR(Y, R_Y | T=0)", "P(Y=1)"),
    ],
)
def test_another_ratio_is_no_substitute(levels, known, query):
    assert not Model(TRIAL, levels).check(query, known=known).settled


def test_the_strata_may_be_open():
    result = Model(TRIAL, {"Y": 2}).check("P(Y=1)", known="OR(Y, R_Y | T)")
    assert result.verdict == "identified" and symident.verify(result).valid


@pytest.mark.parametrize(
    "others",
    [
        ["OR(Y, R_Y | T=1) = 2"],
        ["OR(Y, R_Y | T=0) = 0"],
        ["logOR(Y, R_Y | T=0) = 2", "OR(Y, R_Y | T=0) = OR(Y, R_Y | T=1)"],
        ["P(Y=1) = 0.3", "P(Y=1) = 0.4"],
    ],
)
def test_a_contradiction_is_refused(others):
    with pytest.raises(InputError, match="No law"):
        Model(TRIAL).check("P(Y=1 | T=1)", known=[TREATED, *others], levels=2)


def test_an_irrational_tilt_that_the_table_rules_out_proves_nothing():
    known = [TREATED, "P(R_Y=1 | T=1, Y=0) = P(R_Y=1 | T=1, Y=1)"]
    assert Model(TRIAL).check("P(Y=1 | T=1)", known=known, levels=2).verdict == "undecided"


def test_forged_results_are_not_valid():
    control = "OR(Y, R_Y | T=0) = 2"
    true = Model(TRIAL).check(known=[TREATED, control], levels=2).to_dict()
    for known in ([TREATED], [TREATED, "OR(Y, R_Y | T=0) = 3"], [TREATED, "OR(Y, R_Y) = 2"]):
        forged = copy.deepcopy(true)
        forged["model"]["known"] = known
        assert symident.verify(forged).valid is False
        forged["steps"][0]["statements"] = known
        assert not symident.verify(forged).valid
    one_arm = Model(TRIAL).check("P(Y=1 | T=1)", known=TREATED, levels=2).to_dict()
    assert symident.verify(one_arm | {"query": "P(Y=1 | T=0)"}).valid is False


def test_a_grid_is_identified_at_each_point():
    data = {"T": [0, 0, 0, 1, 1, 1], "Y": [0, 1, None] * 2, "n": [9, 8, 7, 20, 30, 10]}
    query, grid = "P(Y=1 | T=1)", {"logOR(Y, R_Y | T=1)": [-1, 0, 0.7]}
    for fit, tilt in zip(
        Model(TRIAL).fit(data, query, counts="n", grid=grid), (-1, 0, 0.7), strict=True
    ):
        assert fit.verdicts[query] == "identified"
        assert fit[query].estimate == pytest.approx((30 + 300 / (30 + 20 * math.exp(tilt))) / 60)
