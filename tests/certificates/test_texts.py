"""A stored expression is read back as it was."""

import pytest

from symident.certificates import texts
from symident.model.functions import symbol


@pytest.mark.parametrize("name", ["a", "pi", "a b", "P(Y=1|X=0)", "P(Y=`-1`|X=`a b`)"])
def test_a_name_is_read_back(name):
    expr = 1 - 2 * symbol(name)
    assert texts.read(texts.as_text(expr), {name: symbol(name)}) == expr
