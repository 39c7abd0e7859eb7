"""Reading a parametric model."""

import pytest

from symident import InputError
from symident.coarse import Family
from tests.coarse.cases import UNIT


@pytest.mark.parametrize(
    ("first", "second", "ends", "message"),
    [
        ("t", "1 - 2*t", UNIT, "sum to"),
        ("t", "1 - tt", UNIT, "tt is not a parameter"),
        ("t", "1 - t", "0 to 1", "range of t"),
        ("t", "1 - t", "[2, 3]", "No values"),
        ("1/2", "1/2", UNIT, "depends on the parameter t"),
        ("__import__('os').getcwd()", "t", UNIT, "In the probability of a"),
        ("9^9^9", "t", UNIT, "too large"),
        ("1e400*t", "1 - 1e400*t", UNIT, "No values"),
    ],
)
def test_a_bad_model_is_named(first, second, ends, message):
    with pytest.raises(InputError, match=message):
        Family({"a": first, "b": second}, {"t": ends})
