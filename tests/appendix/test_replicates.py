"""What the simulation studies share."""

import numpy as np
import pytest

import symident
from symident.appendix import replicates
from symident.appendix.exhibits import Measured
from symident.sweep import Runner


def test_replicates_come_back_by_design_and_number():
    assert replicates.run("", pow, [2, 3], 3, Runner()) == [[1, 2, 4], [1, 3, 9]]


def test_monte_carlo_errors():
    draws = np.array([0.0, 0.0, 0.0, 4.0])
    assert (replicates.mean(draws), replicates.spread(draws)) == (Measured(1, 1), Measured(2, 0.5))
    assert replicates.spread(np.ones(3)) == Measured(0, 0)
    assert replicates.mean(np.append(draws, np.nan)) == Measured(1, 1)
    assert replicates.spread(np.array([1.0, np.inf])) is None


def test_the_truth_of_a_query_on_continuous_variables():
    variables = {"Y": "Normal(m, var=1)", "X": "Normal(b*Y, var=2)", "R_X": "Bernoulli(1/2)"}
    spec = symident.Model("Y -> X; R_X", variables, values={"m": 2, "b": 3}).spec
    truths = [replicates.true_value(spec, query) for query in ("E[X*Y]", "logOR(X, Y)", "b")]
    assert truths == pytest.approx([3 * (2**2 + 1), 3 / 2, 3])
