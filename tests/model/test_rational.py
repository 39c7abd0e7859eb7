"""A weighted sum of logarithms stands for one ratio, however its weights are written."""

from symident import Model


def test_weights_on_both_sides_of_a_logarithm_are_multiplied():
    model = Model("X -> Y -> R_Y; X -> R_Y", {"X": 2, "Y": 2})
    assert model.check("2*log(P(Y=1))*3 - log(P(X=1))").verdict == "not-identified"
