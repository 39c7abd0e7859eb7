"""Parameter distinctness."""

from symident import coarse


def test_parameter_distinctness_of_the_classes():
    result = coarse.distinctness(["a", "b", "c"], "weak")
    first, second = result.witness
    assert first.table == second.table and first.weak_car() and not second.weak_car()
    assert result.holds is False and coarse.distinctness(["a", "b", "c"], "strong")
    for supports, holds in [(["a|b"], True), (["a", "b"], True), (["a|b", "b|c"], False)]:
        assert coarse.distinctness(["a", "b", "c"], "weak", supports).holds is holds
