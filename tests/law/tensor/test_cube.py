"""The listed cells of the cube against the contraction of the same tables."""

import numpy as np
import pytest

from symident import Model
from symident.algebra.rings import FLOATS
from symident.law.tensor.cube import Cube
from symident.law.tensor.joint import TensorLaw
from symident.model.tables import Layout


@pytest.mark.parametrize("monotone", [[], ["X", "Y"]])
def test_the_observed_law_and_its_derivatives(monotone):
    model = Model("X -> Y -> R_Y; X -> R_X", {"X": 3, "Y": 5}, monotone=monotone)
    layout = Layout(model.spec)
    cube, rng = Cube(layout), np.random.default_rng(0)
    point, move = rng.uniform(0.1, 0.9, (2, cube.size))

    def contracted(step):
        entries = cube.tables(point + step * move, model.spec.nodes)
        law = TensorLaw(layout.tables, FLOATS, np.array([entries[name] for name in layout.names]))
        return law.margin(layout.observed)[..., 0, 0][tuple(np.transpose(cube.cells))]

    before, here, after = map(contracted, (-1e-4, 0, 1e-4))
    weights = rng.normal(size=len(here))
    assert cube.observed(point) == pytest.approx(here) and here.sum() == pytest.approx(1)
    assert cube.jacobian(point) @ move == pytest.approx((after - before) / 2e-4, abs=1e-6)
    second = weights @ (after - 2 * here + before) / 1e-8
    assert move @ cube.hessian(point, weights) @ move == pytest.approx(second, abs=1e-5)
