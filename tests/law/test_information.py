"""Standard errors to expect, against closed forms."""

import numpy as np
import pytest
from scipy import special, stats

from symident import Model, load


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


def test_a_logistic_selection_model_against_a_fine_grid():
    y, step = np.linspace(-12, 12, 2_401, retstep=True)

    def cells(mu, v, a, b):
        seen = stats.norm.pdf(y, mu, v**0.5) * special.expit(a + b * y) * step
        return np.append(seen, 1 - seen.sum())

    point = np.array([0, 1, 1, 1])
    jacobian = np.array([cells(*point + h) - cells(*point - h) for h in 1e-5 * np.eye(4)]) / 2e-5
    variances = np.diag(np.linalg.inv(jacobian / cells(*point) @ jacobian.T)) / 1_000
    errors = load("normal-selection-logit").check(at_values=True).at_values["standard_errors"]
    assert [errors[name] for name in ("mu", "v", "a", "b")] == pytest.approx(variances**0.5, 0.005)


def test_too_many_counts_for_a_grid():
    """Each count has E[A^2] = 6 and E[AB] = 4, and half of the units show Y."""
    variables = dict.fromkeys("ABCDE", "Poisson(2)") | {"Y": "Normal(a*A + b*B + C + D + E, var=1)"}
    model = Model("{A B C D E} -> Y; R_Y", variables, values={"a": 1, "b": 0, "P(R_Y=1)": "1/2"})
    errors = model.check("a", at_values=True).at_values["standard_errors"]
    assert errors["a"] == pytest.approx((6 / (36 - 16) / 500) ** 0.5, rel=0.015)
