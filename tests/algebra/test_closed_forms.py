"""Rewriting proves identities, and nothing else."""

import pytest
from sympy import Rational, Symbol, exp, log

from symident.algebra.closed_forms import is_zero
from symident.model.functions import expit

X, HALF = Symbol("x", real=True), Rational(1, 2)


@pytest.mark.parametrize("odds", [X, Rational(11, 6), 2 * X - HALF])
def test_a_logit_undoes_expit(odds):
    logit = log(expit(odds)) - log(expit(-odds))
    assert is_zero(logit - odds)
    assert not is_zero(logit + odds)


def test_logs_of_negative_numbers_are_not_joined():
    assert not is_zero(2 * log(-1 - exp(X)) - log(1 + 2 * exp(X) + exp(2 * X)))
