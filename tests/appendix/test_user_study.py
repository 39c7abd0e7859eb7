"""A simulation study at a model's values."""

import pytest

import symident
from symident import appendix


def test_a_simulation_of_ones_own_model_has_the_truth_and_the_binomial_spread():
    values = {"P(Y=1)": "1/5", "P(R_Y=1)": "1/2"}
    model = symident.Model("Y; R_Y", {"Y": 2}, query="P(Y=1) / P(Y=0)", values=values)
    made = appendix.tables(model, simulations=True, replicates=30, sample_size=2_000)
    rows = {row[0].text: row[1:] for row in made["own-simulation"].rows}
    truth, bias, spread, error, coverage, fits = rows["P(Y=1) / P(Y=0)"]
    expected = (0.2 * 0.8 / 1_000) ** 0.5 / 0.8**2
    assert truth == pytest.approx(0.25)
    assert abs(bias.value) < 3 * bias.error
    assert abs(spread.value - expected) < 3 * spread.error
    assert error == pytest.approx(expected, rel=0.05)
    assert coverage.value > 0.8
    assert fits == 30
