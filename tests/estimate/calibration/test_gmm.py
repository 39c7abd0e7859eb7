"""Moment equations, against exact population tables, closed forms and the likelihood."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from symident import InputError, Model

LOGISTIC = {"Y": "continuous", "R_Y": "Bernoulli(expit(a + b*Y))"}
SHADOWED = Model("Z -> Y -> R_Y", {"Z": 3, **LOGISTIC})


def population(**chances):
    """Return the counts of binary nodes, from each one's chance of 1 given those before it."""
    cells = pd.DataFrame(itertools.product([0.0, 1.0], repeat=len(chances)), columns=[*chances])
    masses = [np.where(cells[name], f(cells), 1 - f(cells)) for name, f in chances.items()]
    cells["n"] = np.round(1e9 * np.prod(masses, axis=0))
    for name in (name for name in chances if name.startswith("R_")):
        cells.loc[cells.pop(name) == 0, name[2:]] = np.nan
    return cells[cells.n > 0]


def shadowed(size=1_500, slope=1.0, direct=0.0, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.integers(3, size=size)
    y = slope * (z - 1) + rng.normal(size=size)
    is_seen = rng.random(size) < expit(1 + 0.5 * y + direct * (z == 1))
    return pd.DataFrame({"Z": z, "Y": np.where(is_seen, y, np.nan)})


PAIR = {"X": lambda _: 0.5, "Y": lambda d: 0.2 + 0.5 * d.X}
ADDITIVE = {"R_Y": lambda d: expit(-0.3 + d.X + 0.8 * d.Y)}
FAMILY = {"X": 2, "Y": 2, "R_Y": "Bernoulli(expit(a + c*X + b*Y))"}
OPEN = {"X": "continuous", "Y": "continuous"}
BOTH = {"R_X": lambda d: 0.6 + 0.3 * d.X, "R_Y": lambda d: 0.8 - 0.3 * d.Y}
EXACT = {
    "two shadows": (Model("X -> Y; X -> R_X; Y -> R_Y", {"X": 2, "Y": 2}), PAIR | BOTH, {}),
    "chain": (Model("X -> Y; X -> R_X; Y -> R_Y; R_X -- R_Y", OPEN), PAIR | BOTH, {}),
    "odds ratio": (
        Model(
            "X -> Y; {X Y} -> R_Y",
            {"X": 2, "Y": 2},
            known=["logOR(Y, R_Y | X) = g", "g = 0.8"],
            parameters={"g": "(-inf, inf)"},
        ),
        PAIR | ADDITIVE,
        {},
    ),
    "free function": (
        Model(
            "X -> Y; {X Y} -> R_Y",
            {"X": "continuous", "Y": "continuous", "R_Y": "Bernoulli(expit(h(X) + g*Y))"},
            functions=["h"],
            known=["g = 0.8"],
        ),
        PAIR | ADDITIVE,
        {},
    ),
    "margin": (
        Model("X -> Y; {X Y} -> R_Y", FAMILY, known=["P(Y=1) = 0.45"]),
        PAIR | ADDITIVE,
        {"b": 0.8, "c": 1},
    ),
    "instrument": (
        Model("{X Y} -> R_Y", FAMILY),
        {"X": lambda _: 7 / 9, "Y": lambda _: 0.45} | ADDITIVE,
        {"b": 0.8},
    ),
    "callback": (
        Model(
            "X -> Y -> {R1 R_Y}; R1 -> R_Y",
            {
                "X": 2,
                "Y": "continuous",
                "R1": "Bernoulli(expit(a + b*Y))",
                "R_Y": "Bernoulli(R1 + (1 - R1)*expit(c + b*Y))",
            },
        ),
        PAIR | {"R1": lambda d: expit(d.Y), "R_Y": lambda d: np.maximum(d.R1, expit(d.Y - 1))},
        {"b": 1, "c": -1},
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_a_population_gives_its_own_values(name):
    model, chances, truths = EXACT[name]
    truths = {"E[X*Y]": 0.35, **truths}
    fit = model.fit(population(**chances), [*truths], method="gmm", counts="n")
    assert {label: fit.estimates[label].estimate for label in truths} == pytest.approx(truths, 1e-5)


@settings(max_examples=3, deadline=None, derandomize=True)
@given(st.floats(0.2, 0.9), st.floats(0.2, 0.9))
def test_with_no_equation_to_spare_it_is_the_likelihood(first, second):
    model = Model("X -> Y -> R_Y", {"X": 2, "Y": 2})
    counts = population(**PAIR, R_Y=lambda d: np.where(d.Y, first, second))
    counts["n"] //= 1e5
    ours, theirs = (
        model.fit(counts, "E[Y]", method=method, counts="n").estimates["E[Y]"]
        for method in ("gmm", "mle")
    )
    assert (ours.estimate, ours.se) == pytest.approx((theirs.estimate, theirs.se), 1e-3)


def test_a_known_margin_of_a_shadow_weights_units_that_are_wholly_missing():
    indicators = {"R": {"of": ["X", "Y"], "seen": 1}}
    variables = {"X": 2, "Y": "continuous", "R": LOGISTIC["R_Y"]}
    model = Model("X -> Y -> R", variables, indicators=indicators, known=["P(X=1) = 1/2"])
    counts = population(**PAIR, R_Y=BOTH["R_Y"])
    counts.loc[counts.Y.isna(), "X"] = np.nan
    fit = model.fit(counts, "E[Y]", method="gmm", counts="n")
    assert fit.estimates["E[Y]"].estimate == pytest.approx(0.45)


def test_a_refreshment_sample_gives_the_attrition():
    samples = [
        {"name": "first", "sees": ["X", "S"]},
        {"name": "second", "sees": ["X", "Y"], "given": "S=1"},
        {"name": "fresh", "sees": ["Y"]},
    ]
    variables = {"X": "continuous", "Y": "continuous", "S": FAMILY["R_Y"]}
    model = Model("X -> Y; {X Y} -> S", variables, samples=samples)
    whole = population(**PAIR, S=ADDITIVE["R_Y"])
    data = {
        "first": whole[["X", "S", "n"]],
        "second": whole.query("S == 1")[["X", "Y", "n"]],
        "fresh": whole[["Y", "n"]],
    }
    found = model.fit(data, ["E[X*Y]", "b"], counts="n").estimates
    assert [each.estimate for each in found.values()] == pytest.approx([0.35, 0.8], 1e-5)


def test_two_proxies_give_an_effect():
    model = Model(
        "U -> {A Y Z W}; Z -> A -> Y; W -> Y",
        {"A": 2, "Y": "continuous"} | dict.fromkeys("UZW", "continuous"),
        latent=["U"],
    )
    counts = population(
        U=lambda _: 0.5,
        Z=lambda d: 0.2 + 0.6 * d.U,
        W=lambda d: 0.3 + 0.5 * d.U,
        A=lambda d: 0.2 + 0.4 * d.U + 0.2 * d.Z,
        Y=lambda d: 0.1 + 0.4 * d.U + 0.3 * d.A * d.U + 0.1 * d.W,
    )
    fit = model.fit(counts.drop(columns="U"), "E[Y | do(A=1)] - E[Y | do(A=0)]", counts="n")
    assert fit.params.item() == pytest.approx(0.15)


def test_the_j_test_rejects_a_shadow_that_acts_on_the_indicator():
    right, wrong = (SHADOWED.fit(shadowed(direct=x), "b").goodness_of_fit for x in (0, -1))
    assert (right.test, right.df) == ("Hansen's J", 1)
    assert wrong.p_value < 0.001 < right.p_value


def test_copies_of_a_unit_in_its_cluster_add_nothing():
    data = shadowed().assign(unit=range(1_500))
    plain, copied = (
        SHADOWED.fit(data, "b"),
        SHADOWED.fit(pd.concat([data] * 3), "b", cluster="unit"),
    )
    assert copied.estimates["b"].se == pytest.approx(plain.estimates["b"].se, 0.01)
    assert copied.goodness_of_fit.statistic == pytest.approx(plain.goodness_of_fit.statistic, 0.01)


def test_a_weak_shadow_gives_no_interval_to_what_rests_on_it():
    fit = SHADOWED.fit(shadowed(slope=0.08), ["E[Y]", "P(Z=1)"], method="gmm")
    assert fit.estimates["E[Y]"].lower is None
    assert fit.estimates["P(Z=1)"].lower is not None
    assert "Weak identification" in str(fit)


def test_a_shadow_that_moves_only_the_spread_leaves_two_roots():
    rng = np.random.default_rng(0)
    z = rng.integers(2, size=20_000)
    y = (0.3 + z) * rng.normal(size=len(z))
    data = {"Z": z, "Y": np.where(rng.logistic(size=len(z)) < 1 + 0.8 * y, y, np.nan)}
    fit = Model("Z -> Y -> R_Y", {"Z": 2, **LOGISTIC}).fit(data, "b")
    (other,) = fit.solutions
    assert fit["b"].estimate * other.values["b"] < 0
    assert max(fit["b"].estimate, other.values["b"]) == pytest.approx(0.8, abs=0.25)
    assert fit["b"].lower is None


def test_a_steep_tilt_gives_no_interval():
    y = np.random.default_rng(0).normal(size=(2, 3_000))
    data = pd.DataFrame({"Y": np.where(1.7 * y[1] < 3.5 * y[0], y[0], np.nan)})
    fit = Model("Y -> R_Y", LOGISTIC, known=["b = 3.5"]).fit(data, "E[Y]")
    assert fit.estimates["E[Y]"].se is None
    assert "Heavy weights" in str(fit)


def test_a_mean_that_no_weights_reach_has_no_estimate():
    fit = Model("Y -> R_Y", LOGISTIC, known=["E[Y] = 9"]).fit(shadowed()[["Y"]], "b")
    assert not fit.converged
    assert not fit.estimates
    assert "No probabilities between 0 and 1 solve" in fit.notes[0]


def test_a_stratum_with_no_unit_seen_is_named():
    data = pd.DataFrame({"X": [0, 0, 0, 1], "Y": [0, 1, None, None]})
    with pytest.raises(InputError, match="is like row"):
        EXACT["odds ratio"][0].fit(data, "E[Y]", method="gmm")


def test_a_shift_given_a_covariate_is_a_regression_plus_the_shift():
    data = shadowed().rename(columns={"Z": "X"})
    model = Model(
        "X -> Y; {X Y} -> R_Y",
        {"X": "continuous", "Y": "continuous"},
        known=["E[Y | X, R_Y=0] = E[Y | X, R_Y=1] + delta"],
        parameters={"delta": "(-inf, inf)"},
    )

    def mean(x, y):
        seen = ~np.isnan(y)
        return np.where(seen, y, np.polyval(np.polyfit(x[seen], y[seen], 1), x) + 2).mean()

    found = model.fit(data[:200], "E[Y]", known="delta = 2").estimates["E[Y]"]
    table = data[:200].to_numpy(float).T
    jackknife = np.std([mean(*np.delete(table, k, 1)) for k in range(200)]) * math.sqrt(199)
    assert found.estimate == pytest.approx(mean(*table))
    assert found.se == pytest.approx(jackknife, 0.02)


@pytest.mark.parametrize("origin", [100, -100])
def test_a_known_tilt_does_not_depend_on_the_origin(origin):
    model, data = Model("Y -> R_Y", LOGISTIC, known=["b = log(2)"]), shadowed()[["Y"]]
    near, far = (model.fit(each, "E[Y]") for each in (data, data + origin))
    assert far["E[Y]"].estimate == pytest.approx(near["E[Y]"].estimate + origin)
    assert "Undecided" not in str(far)


def test_a_square_that_is_nearly_a_line_is_not_dropped():
    variables = OPEN | {"R_Y": "Bernoulli(expit(a + b*X + c*X^2 + Y/2))"}
    data = shadowed().eval("X = 2000 + Z")[["X", "Y"]]
    with pytest.raises(InputError, match="too nearly collinear"):
        Model("X -> Y; {X Y} -> R_Y", variables).fit(data, "E[Y]", method="gmm")


def test_a_known_mean_may_be_scaled_and_named():
    data, ranges = shadowed()[["Y"]], {"m": "(-inf, inf)"}
    plain = Model("Y -> R_Y", LOGISTIC, known=["E[Y] = 0"]).fit(data, "b")
    known = ["m = 2*E[Y] + 3", "m = 3"]
    named = Model("Y -> R_Y", LOGISTIC, known=known, parameters=ranges).fit(data, "b")
    assert named["b"].estimate == pytest.approx(plain["b"].estimate)
    assert named.notes == plain.notes


def test_a_law_that_is_set_to_numbers_has_the_verdict_of_any_law():
    indicators = {"R": {"of": ["X", "Y"], "seen": 1}}
    variables = {"X": "continuous", "Y": 2}
    model = Model("X -> Y -> R", variables, indicators=indicators, known=["P(Y=1) = 0.2"])
    fit = model.fit({"X": [0, 1, 2, 4, None], "Y": [0, 0, 1, 1, None]}, "E[X]")
    assert fit["E[X]"].estimate == pytest.approx(1)
    assert "Undecided" not in str(fit)


def test_a_shift_names_what_it_leaves_out_and_needs_units_to_spare():
    known = ["E[Y | X, R_Y=0] = E[Y | X, R_Y=1] + 2", "E[Y] < 0"]
    model = Model("X -> Y; {X Y} -> R_Y", OPEN, known=known)
    data = shadowed().rename(columns={"Z": "X"})
    assert "This method makes no use of E[Y] < 0." in model.fit(data, "E[Y]").notes
    with pytest.raises(InputError, match="Too few units show Y"):
        model.fit({"X": range(20), "Y": [1, 2] + [None] * 18}, "E[Y]")


def test_a_strong_shadow_in_each_stratum_has_the_interval_of_the_likelihood():
    model = Model("{X Z} -> Y; {X Y} -> R_Y", dict.fromkeys("XZY", 2))
    counts = population(
        X=lambda _: 0.5, Z=lambda _: 0.5, Y=lambda d: 0.2 + 0.1 * d.X + 0.5 * d.Z, **ADDITIVE
    )
    counts["n"] //= 1e5
    ours, theirs = (model.fit(counts, "E[Y]", method=x, counts="n")["E[Y]"] for x in ("gmm", "mle"))
    assert ours.se == pytest.approx(theirs.se, 1e-3)


@pytest.mark.parametrize(
    "rival",
    ["E[Y | X, T=1, R_Y=0] = E[Y | X, T=0, R_Y=1]", "E[Y | T=1, R_Y=0] = E[Y | T=1, R_Y=1] + 5"],
)
def test_two_shifts_for_one_mean_must_agree(rival):
    data = shadowed(200).rename(columns={"Z": "X"}).assign(T=[0, 1] * 100)

    def fit(*known):
        model = Model("{X T} -> {Y R_Y}; Y -> R_Y", OPEN | {"T": 2}, known=list(known))
        return model.fit(data, "E[Y | T=1]")["E[Y | T=1]"]

    shift = "E[Y | X, T=1, R_Y=0] = E[Y | X, T=1, R_Y=1]"
    with pytest.raises(InputError, match="disagree") as error:
        fit(shift, rival)
    assert shift in str(error.value) and rival in str(error.value)
    assert fit(shift, "2*E[Y | X, T=1, R_Y=1] = 2*E[Y | X, T=1, R_Y=0]") == fit(shift)


def test_a_bridge_in_an_arm_with_no_events_is_exactly_zero():
    model = Model("U -> {Z W A Y}; Z -> A -> Y; W -> Y", dict.fromkeys("UZWAY", 2), latent=["U"])
    rng = np.random.default_rng(2)
    u = rng.integers(0, 2, 600)
    z, w, a, y = 1 * (rng.random((4, 600)) < 0.2 + 0.6 * u)
    fit = model.fit({"Z": z, "W": w, "A": a, "Y": y * (1 - a)}, "E[Y | do(A=1)]", method="gmm")
    assert fit.params.item() == 0 and fit["E[Y | do(A=1)]"].se is None
