"""The table of functions and the rules for derivatives, against sympy's."""

import numpy as np
import pytest
import sympy

from symident.model import functions as symbolic
from symident.model.expressions import FUNCTIONS as IN_QUERIES
from symident.numerics import jets
from symident.numerics.derivatives import Formula
from symident.numerics.functions import FUNCTIONS, INCREASING

A, B, X = sympy.symbols("a b x", real=True)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_has_its_two_derivatives(name):
    function, x, h = FUNCTIONS[name], np.array([0.3, 1.7]), 1e-5
    first, second = function.derivatives(x, function.value(x))
    assert first == pytest.approx((function.value(x + h) - function.value(x - h)) / (2 * h))
    above, below = function.derivative(x + h), function.derivative(x - h)
    assert second == pytest.approx((above - below) / (2 * h), abs=1e-6)


@pytest.mark.parametrize("name", IN_QUERIES)
def test_a_function_of_queries_matches_its_symbolic_form_and_its_bounds(name):
    function, x = INCREASING[name], np.linspace(0.1, 3, 30)
    exact = Formula(symbolic.FUNCTIONS[name](X).diff(X), {}).value(np.empty(0), {"x": x})
    assert function.derivative(x) == pytest.approx(exact)
    assert function.inverse(function.value(x)) == pytest.approx(x)
    least, most = function.curvature(0.1, 3.0)
    second = function.derivatives(x, function.value(x))[1]
    assert least - 1e-12 <= second.min() <= second.max() <= most + 1e-12


def test_a_formula_has_the_gradient_and_the_hessian_that_sympy_gives():
    expr, at = sympy.log(A + X) * sympy.exp(A * B) / (1 + B**2) ** 3, {A: 0.4, B: -0.7, X: 2.0}
    here = Formula(expr, {"a": 0, "b": 1}).on({"x": np.array([2.0])}).at(np.array([0.4, -0.7]))
    assert here.scores(1)[:, 0] == pytest.approx([float(expr.diff(s).subs(at)) for s in (A, B)])
    hessian = np.array(sympy.hessian(expr, (A, B)).subs(at), float)
    assert here.curvature(np.ones(1)) == pytest.approx(hessian)


def test_a_ratio_of_tiny_densities_keeps_its_gradient():
    value, gradient = jets.compose("/", [(2e-200, np.array([1e-200])), (1e-200, np.zeros(1))])
    assert (value, gradient[0]) == pytest.approx((2, 1))
