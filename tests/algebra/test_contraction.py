"""Variable elimination against einsum."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from symident.algebra import contraction
from symident.algebra.rings import FLOATS
from tests.algebra import seeds


@given(seeds, st.booleans())
def test_contraction_and_its_gradient_match_einsum(rng, chunked):
    sizes = dict(zip("abcde", rng.integers(2, 4, 5).tolist(), strict=True))
    scopes = [
        "".join(rng.permutation(list(sizes))[: rng.integers(0, 4)])
        for _ in range(rng.integers(1, 6))
    ]
    arrays = [rng.random([*(sizes[c] for c in s), *rng.choice([1, 3], 2)]) for s in scopes]
    factors = [(tuple(s), array) for s, array in zip(scopes, arrays, strict=True)]
    keep = "".join(c for c in "db" if c in "".join(scopes))
    inputs = ",".join(f"{s}..." for s in scopes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contraction, "_CHUNK", 1 if chunked else 2**21)
        table = contraction.contract(FLOATS, factors, keep)
        total, *gradients = contraction.differentiate(FLOATS, factors, len(factors))
    assert np.allclose(table, np.einsum(f"{inputs}->{keep}...", *arrays))
    assert np.allclose(total, np.einsum(f"{inputs}->...", *arrays))
    for i, gradient in enumerate(gradients):
        others = [np.ones_like(a) if j == i else a for j, a in enumerate(arrays)]
        assert np.allclose(gradient, np.einsum(f"{inputs}->{scopes[i]}...", *others))
