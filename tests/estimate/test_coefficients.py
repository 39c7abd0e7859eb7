"""Which coefficients need no check."""

import numpy as np
import pytest
from scipy.special import expit

from symident import Model
from symident.estimate import coefficients
from symident.identify import planner


def test_a_regression_under_mar_asks_the_checker_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    data = {f"X{k}": rng.normal(size=300) for k in range(4)}
    data |= {f"F{k}": rng.integers(3, size=300) for k in range(5)} | {"T": np.arange(300) % 2}
    dummies = [data[f"F{k}"] == level for k in range(5) for level in (1, 2)]
    design = np.array([data["T"], np.ones(300), *(data[f"X{k}"] for k in range(4)), *dummies]).T
    y, seen = data["T"] + rng.normal(size=300), rng.random(300) < expit(1 + data["X0"])
    variables = {"T": 2, "Y": f"Normal(~ {' + '.join(data)})"} | {f"F{k}": 3 for k in range(5)}
    model = Model(f"{{{' '.join(data)}}} -> {{Y R_Y}}", variables)
    monkeypatch.delattr(planner, "check")
    fit = model.fit(data | {"Y": np.where(seen, y, np.nan)}, "Y.T")
    assert fit["Y.T"].estimate == pytest.approx(np.linalg.lstsq(design[seen], y[seen])[0][0])
    assert (fit.verdicts, fit.notes, len(fit.estimates)) == ({"Y.T": "generic"}, (), 17)


@pytest.mark.parametrize(
    ("graph", "variables", "names"),
    [
        ("X -> {Y R_Y}", {"Y": "Normal(a + b*X, var=v)"}, "abv"),
        ("X -> {Y R_X}", {"Y": "Poisson(exp(a + b*X))"}, "ab"),
        ("X -> Y -> R_Y", {"Y": "Normal(a + b*X, var=v)"}, ""),
        ("X -> Y -> R_X", {"Y": "Normal(a + b*X, var=v)"}, ""),
        ("X -> {Y R_Y}", {"Y": "Normal(a + b*X, var=v^2)"}, ""),
        ("X -> {Y R_Y}", {"Y": "Normal((a + b)*X, var=v)"}, ""),
        ("X -> {Y R_Y}", {"X": 2, "Y": "Normal(a*X + b*X^2, var=v)"}, ""),
        ("X -> {R_X R_Y}; R_X -> R_Y; Y", {"R_Y": "Bernoulli(expit(a*X + b*R_X))"}, ""),
    ],
)
def test_only_plain_regressions_go_unchecked(graph, variables, names):
    assert coefficients.identified(Model(graph, variables).spec) == set(names)


def test_visits_at_random_match_least_squares_and_need_no_check_of_the_parameters(monkeypatch):
    rng, asked, check = np.random.default_rng(0), [], planner.check
    t, noise = np.arange(200) % 2, rng.normal(size=(2, 200))
    a = np.where(np.arange(200) < 170, t + noise[0], np.nan)
    b = np.where(np.arange(200) < 140, a - t + noise[1], np.nan)
    variables = {"T": 2, "A": "Normal(~ T)", "B": "Normal(~ T + A)"}
    model = Model("T -> {A B}; A -> B; R_A; R_B", variables, mechanism="mar")
    monkeypatch.setattr(
        planner, "check", lambda q, **k: asked.append(q.query.text) or check(q, **k)
    )
    data = {"T": np.r_[t, 0], "A": np.r_[a, np.nan], "B": np.r_[b, 0.5]}
    fit = model.fit(data, "E[B | do(T=1)] - E[B | do(T=0)]")
    slopes = np.linalg.lstsq(np.c_[t, a, np.ones(200)][:140], b[:140])[0]
    assert [fit["B.T"].estimate, fit["B.A"].estimate] == pytest.approx(slopes[:2], abs=0.02)
    assert "parameters" not in asked


@pytest.mark.parametrize(
    ("graph", "names"),
    [
        ("A -> B -> Y -> R_Y", {"P(A=1)", "P(B=1|A=0)", "P(B=1|A=1)"}),
        ("A -> B -> {Y R_B}", {"P(A=1)"}),
        ("A -> {B R_A}; B -> Y", set()),
    ],
)
def test_only_the_tables_of_what_is_always_seen_go_unchecked(graph, names):
    model = Model(graph, {"A": 2, "B": 2, "Y": "Normal(~ B)"})
    assert coefficients.always_seen_entries(model.spec) == names
