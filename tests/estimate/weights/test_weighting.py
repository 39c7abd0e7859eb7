"""Weights along a formula: exact on a population, with errors that perturbing the data gives."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from symident import InputError, Model
from symident.data.matching import read_sample
from symident.data.reading import Reading
from symident.estimate.rows import Rows
from symident.estimate.stacked import Stack
from symident.estimate.weights.weighting import Weighting
from symident.model.document import from_document

GAPS = "Z -> {A B}; A -> B; R_A; R_B"


def population(spec, rng):
    """Return the law of a graph's binary nodes, with a random table for each."""
    law = pd.DataFrame(itertools.product((0, 1), repeat=len(spec.nodes)), columns=[*spec.nodes])
    mass = np.ones(len(law))
    for name, node in spec.nodes.items():
        chance = rng.uniform(0.2, 0.8, [2] * len(node.parents))[*law[[*node.parents]].T.to_numpy()]
        mass *= np.where(law[name], chance, 1 - chance)
    return law, mass


def counted(law, mass, variables):
    seen = {v: law[v].where(law.get(f"R_{v}", law[v] * 0 + 1) == 1) for v in variables}
    return pd.DataFrame({**seen, "n": np.round(mass * 1e13)}).query("n > 0")


def assert_exact(graph, target, seed=0):
    """The formula is that for any state space, which `fit` would not take for binary variables."""
    result = Model(graph).check(f"E[{target}]", timeout=5)
    if result.verdict != "identified":
        return None
    spec = from_document({"graph": graph}).with_two_levels()
    law, mass = population(spec, np.random.default_rng(seed))
    sample = read_sample(spec, counted(law, mass, spec.variables), Reading(counts="n"))
    stack = Stack(Rows.read(spec, sample))
    mean = stack.mean(stack.rows.values[target], Weighting(spec, result).fit(stack).of([target]))
    assert float(mean) == pytest.approx(mass @ law[target], abs=1e-8)
    return {step["kind"] for step in result.steps}


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_a_random_graph_gives_the_mean_of_its_population(seed):
    rng, nodes = np.random.default_rng(seed), ["W", "X", "Y", "Z", "R_Z", "R_X", "R_Y"]
    pairs = (pair for pair in itertools.combinations(nodes, 2) if pair[1] != f"R_{pair[0]}")
    edges = [f"{a} -> {b}" for a, b in pairs if rng.random() < 0.4]
    assert_exact("; ".join(nodes + edges), "Y", seed)


@pytest.mark.parametrize(
    ("graph", "kind"),
    [
        ("W -> {X Y R_X R_Y}; X -> {Y R_Y}; Y -> R_X; {R_X R_Y} -> R_W", "response"),
        ("X -> R_Y; Y -> R_X -> R_Y", "identity"),
        ("W -> {Y R_Y}; X -> Y; X <-> R_Y", "identity"),
    ],
)
def test_weights_within_weights_and_formulas_from_the_search_are_exact(graph, kind):
    assert kind in assert_exact(graph, "Y")


@pytest.mark.parametrize("mechanism", ["mar", "ccmv", "no-self-censoring"])
def test_a_mechanism_gives_its_population_and_each_pattern(mechanism):
    rng = np.random.default_rng(1)
    law = pd.DataFrame(itertools.product((0, 1), repeat=5), columns=["Z", "A", "B", "R_A", "R_B"])
    z, a, b, with_a, with_b = law.T.to_numpy()
    tables = rng.uniform(0.05, 0.3, (3, 2, 2))
    no_a, no_b, neither = tables[0][z, b], tables[1][z, a], tables[2][z, 0]
    if mechanism == "no-self-censoring":
        neither = 9 * neither * no_a * no_b
    rest = no_a + no_b + neither
    chance = np.choose(with_a + 2 * with_b, [neither, no_b, no_a, 1 - rest * (mechanism == "mar")])
    mass = rng.uniform(1, 3, (2, 2, 2))[z, a, b] * chance / (1 + rest * (mechanism != "mar"))
    model = Model(GAPS, dict.fromkeys("ZAB", 2), mechanism=mechanism)
    fit = model.fit(counted(law, mass, "ZAB"), ["E[B]", "E[A | R_A=0]"], method="ipw", counts="n")
    truths = [np.average(b, weights=mass), np.average(a, weights=mass * (1 - with_a))]
    assert [each.estimate for each in fit.estimates.values()] == pytest.approx(truths, abs=1e-7)


def gaps(size=300, is_monotone=False):
    rng = np.random.default_rng(2)
    z, a, b = rng.normal(size=(3, size)).cumsum(axis=0)
    with_a, with_b = rng.random((2, size)) < expit(1.2 + 0.3 * z)
    with_b &= with_a | (not is_monotone)
    return pd.DataFrame(
        {"Z": z, "A": np.where(with_a, a, np.nan), "B": np.where(with_b, b, np.nan)}
    )


@pytest.mark.parametrize(
    ("graph", "keys"),
    [
        ("Z -> {A B R_A R_B}; A -> {B R_B}; B -> R_A", {}),
        ("Z -> {A B R_A R_B}; A -> B -> R_A; A* -> R_B", {}),
        (GAPS, {"mechanism": "mar"}),
        (GAPS, {"mechanism": "no-self-censoring"}),
        (GAPS, {"mechanism": "ncmv", "monotone": ["A", "B"]}),
    ],
)
def test_the_influence_is_the_derivative_in_the_mass_of_a_row(graph, keys):
    data, variables = gaps(is_monotone="monotone" in keys), dict.fromkeys("ZAB", "continuous")
    spec = from_document({"graph": graph, "variables": variables, **keys})
    weighting = Weighting(spec, Model(graph, variables, **keys).check("E[A * B]"))
    move = np.random.default_rng(3).normal(size=len(data))

    def estimate(step):
        sample = read_sample(spec, data.assign(w=1 + step * move), Reading(weights="w"))
        stack = Stack(Rows.read(spec, sample))
        product = stack.rows.values["A"] * stack.rows.values["B"]
        mean = stack.mean(product, weighting.fit(stack).of(["A", "B"]))
        return float(mean), stack.influence([mean])[0]

    slope = (estimate(1e-2)[0] - estimate(-1e-2)[0]) / 2e-2
    assert estimate(0)[1] @ move / len(data) == pytest.approx(slope, rel=1e-3)


def test_a_declared_family_replaces_the_working_model():
    data = gaps()[["Z", "B"]]
    variables = {"Z": "continuous", "B": "continuous"}
    plain = Model("Z -> {B R_B}", variables).fit(data, "E[B]", method="ipw")
    assert plain.assumptions == ("the log odds of R_B are linear in Z",)
    variables["R_B"] = "Bernoulli(Phi(a + b*Z^2))"
    fit = Model("Z -> {B R_B}", variables).fit(data, "E[B]", method="ipw")
    seen = data.B.notna()
    chance = sm.Probit(seen, sm.add_constant(data.Z**2)).fit(disp=False).predict()
    assert fit["E[B]"].estimate == pytest.approx(np.average(data.B[seen], weights=1 / chance[seen]))
    assert not fit.assumptions


def test_a_family_serves_where_the_formula_leaves_out_a_parent():
    data, graph = gaps(), "Z -> {B R_A R_B}; A -> B; R_A -> R_B"
    variables = dict.fromkeys("ZAB", "continuous") | {"R_B": "Bernoulli(expit(a + b*R_A*Z^2))"}
    seen, design = data.B.notna(), sm.add_constant(data.A.notna() * data.Z**2)
    chance = sm.Logit(seen, design).fit(disp=False).predict()
    fit = Model(graph, variables).fit(data, "E[B]", method="ipw")
    assert fit["E[B]"].estimate == pytest.approx(np.average(data.B[seen], weights=1 / chance[seen]))


def test_no_working_model_overrides_a_family():
    variables = dict.fromkeys("ZAB", "continuous") | {"R_B": "Bernoulli(expit(a + b*A*Z))"}
    model = Model("Z -> {B R_B}; A -> {R_A R_B}", variables)
    with pytest.raises(InputError, match="cannot use the family of R_B"):
        model.fit(gaps(), "E[B]", method="ipw")


def test_a_working_model_names_the_units_that_it_is_for():
    model = Model("Z -> {A B R_A R_B}; A -> B; A* -> R_B", dict.fromkeys("ZAB", "continuous"))
    fit = model.fit(gaps(), "E[B]", method="ipw")
    assert "the log odds of R_B where R_A=1 are linear in Z and A" in fit.assumptions


def test_independent_variables_are_each_read_from_their_own_rows():
    data = gaps().assign(B=lambda x: np.sign(x.B).clip(0), A=lambda x: np.sign(x.A).clip(0))
    model = Model("A -> R_B; B -> R_A; R_A <-> R_B", {"A": 2, "B": 2})
    found = model.fit(data[["A", "B"]], "E[A * B]", method="ipw")["E[A * B]"]
    a, b = (((x - x.mean()) / x.count()).fillna(0) for x in (data.A, data.B))
    assert found.estimate == pytest.approx(data.A.mean() * data.B.mean())
    assert found.se == pytest.approx(np.linalg.norm(a * data.B.mean() + b * data.A.mean()))


def test_thin_cells_fall_back_on_the_family_and_a_bootstrap_says_when_it_pools():
    cells = [(w, x, y, 20) for w in (0, 1) for x in (0, 1) for y in (0, 1, None)]
    data = pd.DataFrame([*cells[:9], (1, 1, 1, 1), (1, 1, None, 5)], columns=[*"WXYn"])
    graph, variables = "{W X} -> {Y R_Y}", dict.fromkeys("WXY", 2)
    fit = Model(graph, variables).fit(data, "E[Y]", method="ipw", counts="n", bootstrap=20)
    assert not fit.assumptions
    assert any("assume that the log odds of R_Y are linear in W and X" in x for x in fit.notes)
    variables["R_Y"] = "Bernoulli(1 - exp(-exp(a + b*W + c*X)))"
    fit = Model(graph, variables).fit(data.drop(9), "E[Y]", method="ipw", counts="n")
    assert fit.notes[-1] == "In the weights, R_Y has its declared family."


def test_one_arm_stands_for_the_dropouts_of_the_other():
    known = [f"P(Y | T={t}, R_Y=0) = P(Y | T=0, R_Y=1)" for t in (0, 1)]
    model = Model("T -> {Y R_Y}; Y -> R_Y", {"T": 2, "Y": "continuous"}, known=known)
    data = {"T": [0, 0, 0, 1, 1, 1, 1], "Y": [0.5, 1.5, None, 4.5, 5.5, None, None]}
    assert model.fit(data, "E[Y | T=1]", method="ipw")["E[Y | T=1]"].estimate == pytest.approx(3)


def test_a_known_prevalence_weights_cases_and_controls():
    variables, indicators = {"X": "continuous", "Y": 2}, {"R": ["X", "Y"]}
    model = Model("Y -> {X R}", variables, indicators=indicators, known=["P(Y=1) = 0.1"])
    data = {"Y": [0, 0, 1, 1, None], "X": [0.5, 2.5, 5.5, 9.5, None]}
    found = model.fit(data, "E[X]")["E[X]"]
    assert found.estimate == pytest.approx(0.9 * 1.5 + 0.1 * 7.5)
    assert found.se**2 == pytest.approx(0.9**2 * 1 / 2 + 0.1**2 * 4 / 2)


def test_poor_overlap_names_the_indicator_and_the_rows():
    data = {"X": [0, 0, 0, 1, 1, 1], "Y": [0, 1, None] * 2, "n": [400, 400, 200, 20, 20, 960]}
    fit = Model("X -> {Y R_Y}", {"X": 2, "Y": 2}).fit(data, "E[Y]", method="ipw", counts="n")
    (note,) = (note for note in fit.notes if note.startswith("Poor overlap for R_Y"))
    size = 2_000**2 / (800 * 1.25**2 + 40 * 25**2)
    assert "is 0.04," in note
    assert "rows 4, 5 and 6" in note
    assert f"size of {size:.0f}." in note


def test_an_empty_cell_costs_the_interactions_and_an_empty_level_the_estimate():
    cells = [(w, x, y) for w in (0, 1) for x in (0, 1) for y in (0, 1, None)]
    data = pd.DataFrame(cells * 20, columns=["W", "X", "Y"])
    model = Model("{W X} -> {Y R_Y}", dict.fromkeys("WXY", 2))
    fit = model.fit(data.assign(Y=data.Y.mask(data.W + data.X == 2)), "E[Y]", method="ipw")
    assert fit.assumptions == ("the log odds of R_Y are linear in W and X",)
    with pytest.raises(InputError, match="Separation: column W predicts"):
        model.fit(data.assign(Y=data.Y.mask(data.W == 1)), "E[Y]", method="ipw")


def test_a_formula_for_one_sample_reads_no_other():
    graph, variables = (
        "Z -> {A B R_A R_B}; A -> {B R_B}; B -> R_A",
        dict.fromkeys("ZAB", "continuous"),
    )
    samples = [{"name": "part", "sees": ["Z"]}, {"name": "whole", "sees": [*variables]}]
    data = {"part": gaps(50)[["Z"]] + 5, "whole": gaps()}
    both = Model(graph, variables, samples=samples).fit(data, "E[A * B]", method="ipw")
    alone = Model(graph, variables).fit(gaps(), "E[A * B]", method="ipw")
    assert both["E[A * B]"].estimate == pytest.approx(alone["E[A * B]"].estimate)
    assert both["E[A * B]"].se == pytest.approx(alone["E[A * B]"].se, rel=0.01)
    assert "The weights read only sample whole." in both.notes


def test_the_interaction_of_a_pattern_that_no_row_has_is_an_assumption():
    graph = "A -> {B C}; B -> C; R_A; R_B; R_C"
    model = Model(graph, dict.fromkeys("ABC", 2), mechanism="no-self-censoring")
    table = pd.DataFrame(itertools.product([0, 1, np.nan], repeat=3), columns=[*"ABC"])
    table["n"] = 50
    lacking = table[table.A.notna() | table.B.notna() | table.C.isna()]
    whole, part = (model.fit(x, "E[C]", method="ipw", counts="n") for x in (table, lacking))
    assert not whole.assumptions
    assert "is constant in (R_A=0, R_B=0, R_C=1)" in part.assumptions[0]
