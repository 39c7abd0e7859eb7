"""Known odds ratios speak only of the strata that can occur."""

from symident import Model
from symident.formula.known_odds import KnownOdds


def is_idle(value):
    known = f"OR(B, R_B | R_A=1) = {value}"
    model = Model("A -> B -> R_B; R_A", {"A": 2, "B": 2}, monotone=["A", "B"], known=known)
    return KnownOdds(model.spec).is_idle("R_B", "B")


def test_a_ratio_of_one_among_those_who_can_drop_out_makes_an_edge_idle():
    assert is_idle(1)
    assert not is_idle(2)
