"""Standard errors to expect, against closed forms."""

import pytest

from symident import Model


def test_a_two_part_law_with_a_table_and_a_known_equation():
    """With the shape at 1, a positive value gives the information 1 / m^2 on its mean m."""
    model = Model(
        "Y; R_Y",
        {"Y": "TwoPart(positive=p, mean=m, shape=k)"},
        known=["k = 1"],
        values={"p": "2/5", "m": 3, "k": 1, "P(R_Y=1)": "1/4"},
    )
    errors = model.check("m", at_values=True).at_values["standard_errors"]
    variances = {"p": 0.24 / 250, "m": 9 / 100, "P(R_Y=1)": 3 / 16 / 1000}
    assert errors == pytest.approx({name: v**0.5 for name, v in variances.items()}, rel=0.005)
