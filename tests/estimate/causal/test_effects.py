"""Effects and formulas over samples, on whole populations that are given as counts.

A variable that is declared continuous takes a few values here. Its working models are then right or
wrong exactly, and the truth is a finite sum.
"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from symident import InputError, Model, UnjustifiedError

ATE = "E[Y | do(A=1)] - E[Y | do(A=0)]"


def coin(log_odds):
    return lambda d: [(0, expit(-log_odds(d))), (1, expit(log_odds(d)))]


def around(mean):
    return lambda d: [(mean(d) - 1, 0.5), (mean(d) + 0.25, 0.4), (mean(d) + 4, 0.1)]


def spread(_):
    return [(-1.5, 0.2), (-0.5, 0.3), (0.25, 0.3), (2.0, 0.2)]


def population(laws, **do):
    """Return every unit, with its count. A law gives a node's values and their chances."""
    units = pd.DataFrame({"n": [1e6]})
    for name, law in laws.items():
        outcomes = [(do[name], 1)] if name in do else law(units)
        parts = [units.assign(**{name: x}, n=units.n * p) for x, p in outcomes]
        units = pd.concat(parts, ignore_index=True)
    return units


def mean(laws, **do):
    units = population(laws, **do)
    return np.average(units.Y, weights=units.n)


def fitted(graph, laws, query, method=None, declared=None, **options):
    units = population(laws)
    for name in laws:
        if name.startswith("R_"):
            units[name[2:]] = units[name[2:]].where(units.pop(name) == 1)
    units = units.drop(columns="U", errors="ignore")
    is_binary = units.drop(columns="n").nunique() == 2
    variables = {name: 2 if binary else "continuous" for name, binary in is_binary.items()}
    model = Model(graph, variables | (declared or {}), **options)
    return model.fit(units, query, method=method, counts="n")


def back_door(w, r):
    """`w` bends the log odds of the weights, and `r` the regression."""
    laws = {
        "C": spread,
        "A": coin(lambda d: 0.5 * d.C + w * d.C**2),
        "Y": around(lambda d: d.A * (1 + d.C) + d.C + r * d.A * d.C**2),
        "R_Y": coin(lambda d: 1 - 0.5 * d.C + d.A - w * d.C**2),
    }
    return "C -> {A Y R_Y}; A -> {Y R_Y}", laws, ATE, mean(laws, A=1) - mean(laws, A=0)


def missing_confounder(w, r):
    _, laws, query, truth = back_door(w, r)
    del laws["R_Y"]
    laws["R_C"] = coin(lambda d: 1 + 0.2 * d.Y - d.A)
    return "C -> {A Y}; A -> {Y R_C}; Y -> R_C", laws, query, truth


def two_treatments(w, r):
    laws = {
        "C": spread,
        "A": coin(lambda d: 0.5 * d.C + w * d.C**2),
        "L": around(lambda d: d.A + 0.5 * d.C),
        "B": coin(lambda d: 0.3 * d.L - d.A + w * d.C**2),
        "Y": around(lambda d: d.A + d.B * d.L + d.C + r * d.L**2),
    }
    graph = "C -> {A L B Y}; A -> {L B Y}; L -> {B Y}; B -> Y"
    return graph, laws, "E[Y | do(A=1, B=1)]", mean(laws, A=1, B=1)


def dropout(w, r):
    laws = {
        "C": spread,
        "L": around(lambda d: 0.5 * d.C),
        "Y": around(lambda d: d.C + d.L + r * d.L**2),
        "R_L": coin(lambda d: 1 + 0.5 * d.C - w * d.C**2),
        "R_Y": coin(lambda d: np.where(d.R_L, 1 + 0.3 * d.L - w * d.C**2, -np.inf)),
    }
    return "C -> {L Y R_L R_Y}; L -> {Y R_Y}; R_L -> R_Y", laws, "E[Y]", mean(laws)


def tilted(d):
    """A mediator under which the log odds of the treatment stay linear."""
    values = (-1.0, 0.5, 2.0)
    return [(x, np.exp(x * d.A / 2) / sum(np.exp(k * d.A / 2) for k in values)) for x in values]


def mediation(w, r):
    laws = {
        "C": spread,
        "A": coin(lambda d: 0.5 * d.C + w * d.C**2),
        "M": tilted,
        "Y": around(lambda d: d.A * (1 + d.M) + d.C + r * (d.M + d.C) ** 2),
    }
    crossed = laws | {"M": lambda d: tilted(d.assign(A=0))}
    truth = mean(crossed, A=1) - mean(laws, A=0)
    return "C -> {A Y}; A -> {M Y}; M -> Y", laws, "NDE(A, M, Y)", truth


def front_door(w, r):
    laws = {
        "C": spread,
        "U": coin(lambda d: 0.5 * d.C + w * d.C**2),
        "A": lambda d: [(d.U, 1)],
        "M": tilted,
        "Y": around(lambda d: d.M + d.C + 2 * d.U + r * (d.M + d.C) ** 2),
    }
    return "C -> {A Y}; A -> M -> Y; A <-> Y", laws, "E[Y | do(A=1)]", mean(laws, A=1)


@pytest.mark.parametrize(
    "design", [back_door, missing_confounder, two_treatments, dropout, mediation, front_door]
)
def test_either_the_weights_or_the_regressions_must_be_right(design):
    options = {"monotone": ["L", "Y"]} if design is dropout else {}

    def error(w, r, method):
        graph, laws, query, truth = design(w, r)
        return abs(fitted(graph, laws, query, method, **options)[query].estimate - truth)

    assert error(0, 1, "aipw") < 1e-6
    assert error(0, 1, "ipw") < 1e-6
    assert error(0.4, 1, "aipw") > 1e-3
    if design is not front_door:  # There the treatment's chance is on both sides.
        assert error(0.4, 0, "aipw") < 1e-6


def test_the_default_names_both_sides_and_a_family_replaces_a_working_model():
    graph, laws, query, truth = back_door(0.4, 1)
    fit = fitted(graph, laws, query)
    assert fit.method == "aipw"
    assert fit.assumptions == (
        "either the log odds of A are linear in C, and the log odds of R_Y are linear in C (by A);"
        " or else the mean of Y is linear in C (by A)",
    )
    outcome = {"Y": "Normal(a + b*A + c*C + d*A*C + e*A*C^2, var=v)"}
    assert fitted(graph, laws, query, "aipw", outcome)[query].estimate == pytest.approx(truth)
    chances = {
        "A": "Bernoulli(expit(a + b*C + c*C^2))",
        "R_Y": "Bernoulli(expit(d + e*C + f*A + g*C^2))",
    }
    fit = fitted(graph, laws, query, "ipw", chances | {"Y": "Normal(~ A + C)"})
    assert fit[query].estimate == pytest.approx(truth)
    assert any("family of Y plays no part" in note for note in fit.notes)


def test_a_clause_names_the_rows_that_it_must_hold_in():
    _, laws, query, _ = back_door(0, 0)
    del laws["R_Y"]
    laws["R_A"] = coin(lambda d: 1 + d.C - d.A)
    assert fitted("C -> {A Y R_A}; A -> {Y R_A}", laws, query).assumptions == (
        "either the log odds of R_A are linear in C, and the log odds of A are linear in C "
        "(where R_A=1); or else the mean of Y is linear in C (by A)",
    )


def test_a_family_replaces_a_chance_within_a_sample():
    _, laws, query, truth = back_door(0.4, 1)
    units = population(laws).drop(columns="R_Y")
    study = units.assign(n=units.n * np.exp(-0.5 * units.C), sample="study")
    survey = population({"C": spread}).assign(sample="survey")
    samples = [
        {"name": "study", "sees": ["C", "A", "Y"], "given": "S=1"},
        {"name": "survey", "sees": ["C"]},
    ]
    variables = {"C": "continuous", "Y": "continuous", "S": "Bernoulli(~ C)"}
    variables["A"] = "Bernoulli(expit(a + b*C + c*C^2))"
    model = Model("C -> {A Y S}; A -> Y", variables, samples=samples)
    fit = model.fit(pd.concat([study, survey]), query, method="aipw", counts="n")
    assert fit[query].estimate == pytest.approx(truth)
    assert fit.assumptions[0].endswith("linear in C (by A, in sample study)")
    assert "The family of S plays no part in this." in fit.notes


def test_independent_covariates_need_no_model_of_their_own():
    laws = {"B": spread, "C": spread, "A": coin(lambda d: d.B - d.C), "Y": around(lambda d: d.A)}
    assert fitted("{B C} -> {A Y}; A -> Y", laws, ATE).assumptions == (
        "either the log odds of A are linear in B and C; "
        "or else the mean of Y is linear in B and C (by A)",
    )


def test_a_continuous_treatment_needs_its_regressions():
    laws = {
        "U": spread,
        "A": around(lambda d: d.U),
        "M": around(lambda d: 0.5 * d.A),
        "Y": lambda d: [(2 * d.M + 3 * d.A - 1, 0.5), (2 * d.M + 3 * d.A + 1, 0.5)],
    }
    graph, query = "A -> M -> Y; A <-> Y", "E[Y | do(A=9)]"
    fit, units = fitted(graph, laws, query), population(laws)
    assert fit[query].estimate == pytest.approx(9 + 3 * np.average(units.A, weights=units.n))
    assert all(any(x in note for note in fit.notes) for x in ("not doubly robust", "extrapolated"))
    with pytest.raises(UnjustifiedError, match=r"needs a regression.*aipw"):
        fitted(graph, laws, query, "ipw")


def test_a_treatment_with_three_levels_has_a_multinomial_chance():
    def treatment(d):
        return [(k, np.exp(k * d.C / 2) / (1 + np.exp(d.C / 2) + np.exp(d.C))) for k in range(3)]

    laws = {"C": spread, "A": treatment, "Y": around(lambda d: d.A * d.C**2)}
    query = "E[Y | do(A=2)] - E[Y | do(A=0)]"
    fit = fitted("C -> {A Y}; A -> Y", laws, query, "ipw", {"A": 3})
    assert fit[query].estimate == pytest.approx(mean(laws, A=2))


def test_the_first_of_three_levels_need_not_occur():
    laws = {
        "C": spread,
        "A": lambda d: [(1, expit(-d.C)), (2, expit(d.C))],
        "Y": lambda d: [(1, expit(-d.A - d.C)), (2, expit(d.A + d.C))],
    }
    query = "E[Y | do(A=2)]"
    for method in ("ipw", "aipw"):
        fit = fitted("C -> {A Y}; A -> Y", laws, query, method, {"A": 3, "Y": 3})
        assert fit[query].estimate == pytest.approx(mean(laws, A=2))


@pytest.mark.parametrize(("w", "r"), [(0, 1), (0.4, 0)])
def test_a_trial_is_transported_if_either_side_is_right(w, r):
    laws = {
        "C": spread,
        "A": coin(lambda d: 0 * d.C),
        "Y": around(lambda d: d.A * (d.C + r * d.C**2)),
    }
    units = population(laws)
    trial = units.assign(n=units.n * np.exp(-0.5 * units.C - w * units.C**2), sample="trial")
    survey = population({"C": spread}).assign(sample="survey")
    samples = [
        {"name": "trial", "sees": ["C", "Y"], "given": "S=1", "do": ["A"]},
        {"name": "survey", "sees": ["C"]},
    ]
    variables = {"C": "continuous", "A": 2, "Y": "continuous"}
    model = Model("C -> {S Y}; A -> Y; A <-> Y", variables, samples=samples)
    fit = model.fit(pd.concat([trial, survey]), ATE, counts="n")
    assert fit[ATE].estimate == pytest.approx(mean(laws, A=1))


@settings(max_examples=8, derandomize=True, deadline=None)
@given(
    st.sampled_from(
        [
            "W -> Z -> A -> Y; W <-> A; W <-> Y",
            "A -> Z -> Y; W -> {A Z}; A <-> Y; W <-> Y; Z -> R_Y",
            "W -> {A Y}; A -> {Z Y}; {Z Y} -> R_W",
        ]
    ),
    st.integers(0, 99),
)
def test_tables_give_the_effect_exactly(graph, seed):
    model, rng = Model(graph, dict.fromkeys("WZAY", 2)), np.random.default_rng(seed)
    spec, laws = model.spec, {}
    for name, node in spec.nodes.items():
        table = rng.normal(size=[2] * len(node.parents))
        laws[name] = coin(lambda d, t=table, p=node.parents: t[tuple(d[x] for x in p)])
    units = population(laws)
    for name, indicator in spec.indicator_of.items():
        units[name] = units[name].where(units[indicator] == 1)
    fit = model.fit(units[[*"WZAYn"]], ATE, method="aipw", counts="n")
    assert fit[ATE].estimate == pytest.approx(mean(laws, A=1) - mean(laws, A=0))


def sample(slope, size=60):
    rng = np.random.default_rng(0)
    c, noise = rng.normal(size=(2, size))
    a = rng.random(size) < expit(slope * c)
    return pd.DataFrame({"C": c, "A": a * 1, "Y": a + c**2 + noise})


CONFOUNDED = Model("C -> {A Y}; A -> Y", {"C": "continuous", "A": 2, "Y": "continuous"})


@pytest.mark.parametrize("method", ["ipw", "aipw"])
def test_the_sandwich_is_the_infinitesimal_jackknife(method):
    data = sample(0.2, 24).assign(n=1e6)
    whole = CONFOUNDED.fit(data, ATE, method=method, counts="n")[ATE]
    moves = [
        CONFOUNDED.fit(data.assign(n=1e6 + 10 * row), ATE, method=method, counts="n")[ATE].estimate
        - whole.estimate
        for row in np.eye(len(data))
    ]
    assert whole.se == pytest.approx(np.linalg.norm(moves) * 100, rel=1e-3)


def test_cells_that_the_rows_do_not_fill_give_way_to_main_effects():
    rng = np.random.default_rng(0)
    data = dict(zip("BCDEF", rng.integers(2, size=(5, 150)), strict=True))
    total = sum(data.values())
    a = (rng.random(150) < expit(total / 2 - 1)) * 1
    fit = Model("{B C D E F} -> {A Y}; A -> Y").fit(data | {"A": a, "Y": a + total / 7}, ATE)
    assert fit[ATE].estimate == pytest.approx(1)
    assert "linear in B, C, D, E and F" in fit.assumptions[0]


def test_poor_overlap_of_a_treatment_is_reported_and_none_is_refused():
    notes = CONFOUNDED.fit(sample(2, 500), ATE).notes
    assert any(note.startswith("Poor overlap for A=") for note in notes)
    with pytest.raises(InputError, match=r"Separation: column C predicts .* A=1 does not occur"):
        CONFOUNDED.fit(sample(1e9), ATE)


def test_an_arm_with_no_spread_gives_no_interval():
    data = sample(0.2)
    alone = data.assign(A=(data.index == 0) * 1)
    assert Model("A -> Y").fit(alone[["A", "Y"]], ATE)[ATE].se is None
    ratio = "P(Y=1 | do(A=1)) / P(Y=1 | do(A=0))"
    fit = Model("C -> {A Y}; A -> Y").fit(data.assign(Y=(data.Y > 1) * (1 - data.A)), ratio)
    assert (fit[ratio].estimate, fit[ratio].se) == (0, None)


@pytest.mark.parametrize("method", ["ipw", "aipw"])
@pytest.mark.parametrize(
    ("family", "level"),
    [("Bernoulli(expit(a + b*A + c*X))", 0), ("Poisson(exp(a + b*A + c*X))", 0), (2, 1)],
)
def test_an_arm_whose_outcomes_are_all_alike_has_no_finite_logarithm(method, family, level):
    rng = np.random.default_rng(2)
    x, a = rng.normal(size=300), rng.integers(0, 2, 300)
    y = np.where(a, level, rng.random(300) < expit(x))
    model = Model("X -> {A Y}; A -> Y", {"X": "continuous", "A": 2, "Y": family})
    mean, log = "E[Y | do(A=1)]", f"log((E[Y | do(A=1)] - {level})^2)"
    fit = model.fit({"X": x, "A": a, "Y": y}, [mean, log, ATE], method=method)
    assert (fit[mean].estimate, fit[mean].se) == (level, None)
    assert log in fit.withheld and fit[ATE].se > 0.02
    assert any(note.endswith("take that as known.") for note in fit.notes)


def test_weights_say_that_a_group_with_no_events_is_taken_as_certain():
    data = {"A": [0, 0, 0, 1, 1, 1] * 9, "Y": [0, 1, None, 0, 0, None] * 9}
    fit = Model("A -> {Y R_Y}").fit(data, "E[Y | A=1] - E[Y | A=0]", method="ipw", levels=2)
    assert any("is 0 with no spread" in note for note in fit.notes)


def test_a_tiny_mean_at_a_high_dose_keeps_its_logarithm():
    rng = np.random.default_rng(2)
    x, a = rng.normal(size=300), rng.uniform(0, 30, 300)
    variables = {"X": "continuous", "A": "continuous", "Y": "Poisson(exp(a + b*A + c*X))"}
    data, log = {"X": x, "A": a, "Y": rng.poisson(np.exp(5 - a))}, "log(E[Y | do(A=28)])"
    found = Model("X -> {A Y}; A -> Y", variables).fit(data, log, method="aipw")[log]
    assert abs(found.estimate + 23) < 3 * found.se < 3
