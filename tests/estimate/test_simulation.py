"""Simulated data: their law, their file, and what is refused."""

import io
import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from symident import InputError, LimitError, Model, load


@pytest.mark.parametrize(
    ("family", "law"),
    [
        ("Normal(2, sd=3)", stats.norm(2, 3)),
        ("Normal(2, var=3)", stats.norm(2, math.sqrt(3))),
        ("Exponential(4)", stats.expon(scale=1 / 4)),
        ("Gamma(shape=0.5, mean=3)", stats.gamma(0.5, scale=6)),
        ("Poisson(3)", stats.poisson(3)),
        ("Binomial(5, 0.3)", stats.binom(5, 0.3)),
        ("Categorical([0.2, 0.3, 0.5])", stats.rv_discrete(values=([0, 1, 2], [0.2, 0.3, 0.5]))),
    ],
)
def test_each_family_has_its_law(family, law):
    y = Model("Y", {"Y": family}).simulate(10_000)["Y"].to_numpy(dtype=float)
    cuts = law.ppf(np.linspace(0.05, 0.95, 10))
    assert [(y <= cut).mean() for cut in cuts] == pytest.approx(law.cdf(cuts), abs=0.016)


def test_vectors_and_two_parts():
    variables = {
        "A": "MultivariateNormal([1, 2], cov=[[2, -1], [-1, 3]])",
        "B": "Multinomial(4, [0.1, 0.3, 0.6])",
        "C": "TwoPart(positive=0.7, mean=5, shape=2)",
    }
    frame = Model("A; B; C", variables).simulate(20_000).astype(float)
    assert frame.mean().tolist() == pytest.approx([1, 2, 0.4, 1.2, 2.4, 3.5], abs=0.08)
    assert frame[["A[1]", "A[2]"]].cov().to_numpy().ravel() == pytest.approx([2, -1, -1, 3], 0.05)
    assert (frame["C"] == 0).mean() == pytest.approx(0.3, abs=0.01)


def test_the_indicators_hide_what_the_complete_data_show():
    model = Model(
        "U -> A -> B -> gone; R_A",
        {"U": 2, "A": ["low", "high"], "B": "Normal(A, var=1)"},
        latent="U",
        indicators={"gone": {"of": "B", "seen": 0}},
        monotone=["A", "B"],
        values={"P(U=1)": 0.5, "P(A=high|U=0)": 0.2, "P(A=low | U=1)": "2/5", "P(R_A=1)": 0.8}
        | {"P(gone=0 | B, R_A=1)": "Phi(B)"},
    )
    full, seen = (model.simulate(20_000, seed=4, complete=flag) for flag in (True, False))
    assert (list(full), list(seen)) == (["U", "A", "B", "R_A", "gone"], ["A", "B"])
    assert seen["B"].equals(full["B"].where(full["gone"] == 0))
    assert seen["B"][seen["A"].isna()].isna().all()
    assert (full["A"] == "high").mean() == pytest.approx(0.4, abs=0.01)
    stays = 0.6 * 0.5 + 0.4 * stats.norm.cdf(1 / math.sqrt(2))
    assert seen["B"].notna().mean() == pytest.approx(0.8 * stays, abs=0.01)


@pytest.mark.parametrize(
    ("model", "values", "words"),
    [
        (Model("Y -> R_Y", {"Y": 2}), {}, "needs a value for P\\(Y=1\\)"),
        (Model("Y", {"Y": 2}), {"P(Y=1)": 1.5}, "strictly between 0 and 1"),
        (Model("Y", {"Y": 2}, known="P(Y=1) = 0.2"), {"P(Y=1)": 0.5}, "contradict"),
        (Model("X -> Y", {"Y": "Normal(X, var=1)"}), {}, "needs a law for X"),
        (Model("Y -> R_Y", {"Y": "Normal(0, var=1)"}), {}, "needs a law for R_Y"),
        (load("normal-selection-probit"), {"v": -1}, "outside the model"),
        (load("normal-selection-probit"), {"mu2": 1}, "Did you mean mu"),
        (load("normal-selection-probit"), {"mu": "__import__('os')"}, "no function"),
        (Model("Y", {"Y": "Poisson(exp(a))"}), {"a": 900}, "too large"),
    ],
)
def test_bad_values_are_named(model, values, words):
    with pytest.raises(InputError, match=words):
        model.simulate(5, values=values)


def test_sizes():
    model = load("normal-selection-probit")
    with pytest.raises(LimitError):
        model.simulate(10**9)
    with pytest.raises(InputError, match="whole number"):
        model.simulate(0)


def test_the_command_repeats_and_keeps_an_existing_file(run, tmp_path):
    arguments, out = ("simulate", "mediation-setting-b2", "-n", 50), tmp_path / "data.csv"
    text = run(*arguments).stdout
    assert text != run(*arguments, "--seed", 1).stdout
    assert run(*arguments, "--out", out).exit_code == 0
    assert run(*arguments, "--out", out, "--seed", 1).exit_code == 2
    assert out.read_text() == text
    frame = pd.read_csv(io.StringIO(text), dtype=str)
    assert frame.astype(float).equals(load("mediation-setting-b2").simulate(50).astype(float))
    assert run(*arguments, "--value", "P(Y=1)").exit_code == 2


@pytest.mark.parametrize("levels", [["no", "yes, often"], ["NA", "EU"], ["-1", "+"], ["@b", "=a"]])
def test_the_file_goes_back_through_fit(run, tmp_path, levels):
    model, query = tmp_path / "model.toml", f"P(Y=`{levels[1]}`)"
    model.write_text(f'graph = "Y; R_Y"\n[variables]\nY = {json.dumps(levels)}\n')
    text = run("simulate", model, "--value", f"{query}=0.3", "--value", "P(R_Y=1)=4/5").stdout
    assert not any(line.startswith(("=", "@")) for line in text.splitlines())
    fit = json.loads(run("fit", model, "-", "--query", query, "--json", stdin=text).stdout)
    assert fit["units"] == 1_000
    assert fit["estimates"][query]["estimate"] == pytest.approx(0.3, abs=0.05)
    assert fit["patterns"][1]["units"] == pytest.approx(200, abs=40)
