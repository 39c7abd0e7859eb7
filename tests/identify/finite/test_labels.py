"""Queries on latent classes, and the inequalities that order them."""

import pytest

from symident import Model, verify

ORDERED = "P(A=1 | K=1) > P(A=1 | K=0)"
CLASSES = Model("K -> {A B C R_C}", dict.fromkeys("KABC", 2), latent="K", query="P(K=1)")
LISTS = Model("K -> {A B C}", dict.fromkeys("KABC", 2), latent="K", query="P(K=1)")
COMPLIERS = Model(
    "Z -> D -> Y; C -> {D Y R_Y}; D -> R_Y",
    dict.fromkeys("CZDY", 2),
    latent="C",
    known=["P(D=1 | Z=0) = 0", "P(D=1 | C=0) = 0", "P(D=0 | C=1, Z=1) = 0"],
)


def test_the_size_of_a_class_is_fixed_up_to_labels():
    result = CLASSES.check()
    assert (result.verdict, result.unique) == ("local", False)
    assert "up to labels" in " ".join(str(result).split())
    assert "K=0 becomes K=1" in " ".join(str(result.prove()).split())
    saved = result.to_dict()
    assert {each.grade for each in verify(saved).findings if each.claim == "unique"} == {"exact"}
    for labels in ({"K": [0, 1]}, {"A": [1, 0]}, {"K": [1, 1]}):
        forged = saved | {"counterexample": saved["counterexample"] | {"relabelled": labels}}
        assert verify(forged).valid is False


def test_zeros_and_known_quantities_name_the_classes():
    assert COMPLIERS.check("E[Y | C=1, D=1] - E[Y | C=1, D=0]").settled
    assert LISTS.check("P(A=1 | K=1)", known="P(K=1)").counterexample is None


@pytest.mark.parametrize("known", ["OR(A, K) >= 1", "P(B=1 | K=1) + P(B=0 | K=0) > 6/5"])
def test_an_inequality_that_one_labelling_meets_fixes_the_labels(known, with_singular):
    result = LISTS.check(known=known)
    assert (result.verdict, result.counterexample) == ("generic", None)
    assert "cannot all be positive" in " ".join(str(result.prove()).split())


def test_an_inequality_that_both_labellings_can_meet_does_not():
    result = CLASSES.check(known="P(A=1 | K=1) > 1/2")
    assert (result.verdict, result.unique) == ("local", False)
    saved = result.to_dict()
    assert verify(saved).valid
    saved["model"]["known"] = [ORDERED]
    assert verify(saved).valid is False


def test_no_forged_ordering_is_accepted(with_singular):
    def forged(known=ORDERED, **changes):
        saved = true.to_dict()
        saved["model"]["known"] = [known]
        saved["steps"][-1]["reason"]["others"][0].update(changes)
        return verify(saved).valid

    true = LISTS.check(known=ORDERED)
    assert true.verdict == "generic"
    assert forged("P(A=1 | K=1) > 1/2") is False
    assert forged(first=[], second=[]) is False
    assert forged(first=[-1], second=[-1]) is False
    assert forged(labels=[["A", [1, 0]]]) is False


def test_a_pair_stays_inside_a_narrow_inequality():
    result = Model("Y -> R_Y", {"Y": 2}, known="11/10 <= OR(Y, R_Y) <= 6/5").check()
    assert result.verdict == "not-identified"
    assert result.counterexample
