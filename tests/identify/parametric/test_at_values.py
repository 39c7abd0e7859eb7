"""Ranks and standard errors at a model's `[values]`, against closed forms and quadrature."""

import numpy as np
import pytest
from scipy import special, stats

import symident
from symident import InputError, Model


class TestAtValues:
    def test_setting_e_has_full_rank_and_large_standard_errors(self):
        result = symident.load("mediation-setting-e1").check(at_values=True)
        errors = result.at_values["standard_errors"]
        assert (result.rank, result.at_values["weak"]) == (18, ["R_M.M[1]", "R_M.M[2]"])
        assert [errors[k] for k in ("R_M.M[1]", "R_M.M[2]", "Y.X")] == pytest.approx(
            [2.333, 2.037, 0.1043], rel=0.01
        )

    def test_standard_errors_have_their_closed_form_when_missing_at_random(self):
        variables = {"Y": "Normal(m, var=v)", "R_Y": "Bernoulli(p)"}
        model = Model("Y; R_Y", variables, values={"m": 1, "v": 4, "p": "1/4"})
        errors = model.check(at_values=True, sample_size=400).at_values["standard_errors"]
        assert errors == pytest.approx(
            {"m": 0.2, "v": 0.32**0.5, "p": (3 / 16 / 400) ** 0.5}, rel=0.01
        )

    def test_the_information_under_self_censoring_against_quadrature(self):
        def seen(y, t):
            return stats.norm.pdf(y, t[0], t[1] ** 0.5) * special.expit(t[2] + t[3] * y)

        grid, point = np.linspace(-9, 9, 1801), np.array([0.0, 1, 1, 1])
        cells = lambda t: np.append(seen(grid, t) * 0.01, 1 - seen(grid, t).sum() * 0.01)  # noqa: E731
        slopes = (
            np.array([cells(point + 1e-6 * e) - cells(point - 1e-6 * e) for e in np.eye(4)]) / 2e-6
        )
        expected = np.sqrt(np.diag(np.linalg.inv(slopes / cells(point) @ slopes.T)) / 1000)
        errors = (
            symident.load("normal-selection-logit")
            .check(at_values=True)
            .at_values["standard_errors"]
        )
        assert list(errors.values()) == pytest.approx(expected, rel=0.005)

    def test_the_rank_falls_at_independence(self):
        variables = {"Z": "Bernoulli(1/2)", "Y": "Bernoulli(~ Z)", "R_Y": "Bernoulli(~ Y)"}
        values = {"Y.intercept": 0.3, "Y.Z": 0, "R_Y.intercept": 1, "R_Y.Y": -2}
        result = Model("Z -> Y -> R_Y", variables, values=values).check(at_values=True)
        assert (result.verdict, result.rank, result.at_values["generic_rank"]) == (
            "undecided",
            3,
            4,
        )

    @pytest.mark.parametrize(
        ("values", "message"),
        [
            (None, r"needs a \[values\]"),
            ({"m": 1}, "no value for v"),
            ({"m": 1, "v": 0}, "variance"),
        ],
    )
    def test_faulty_values(self, values, message):
        with pytest.raises(InputError, match=message):
            Model(
                "Y; R_Y", {"Y": "Normal(m, var=v)", "R_Y": "Bernoulli(0.5)"}, values=values
            ).check(at_values=True)
