import pytest

from symident import Model
from symident.checker.findings import Grade
from symident.checker.tables import ranks
from symident.errors import UnsettledError
from symident.model.question import Question

SHADOW = "Z -> Y -> R_Y"


def ask(graph, levels, query="P(Y)", **keywords):
    return Question.read(Model(graph, levels, **keywords).spec, query)


@pytest.mark.parametrize(
    ("graph", "levels", "known", "sizes", "moves"),
    [
        ("Y -> R_Y", {"Y": 2}, [], (2, 3), True),
        ("Y -> R_Y", {"Y": 2}, ["P(Y=1)"], (3, 3), False),
        ("Y -> R_Y", {"Y": 2}, ["OR(Y, R_Y) = 2"], (2, 2), False),
        ("Y -> R_Y", {"Y": 2}, ["P(Y=0) + P(Y=1) = 1"], (2, 3), True),
        (SHADOW, {"Z": 2, "Y": 2}, [], (5, 5), False),
        (SHADOW, {"Z": 2, "Y": 3}, [], (7, 8), True),
        (SHADOW, {"Z": 2, "Y": 2}, ["OR(Z, Y) = 1"], (3, 4), True),
        (SHADOW, {"Z": 2, "Y": 2}, ["(OR(Z, Y) - 1)^2 = 0"], (3, 4), True),
    ],
)
def test_ranks_are_those_counted_by_hand(graph, levels, known, sizes, moves):
    question = ask(graph, levels, known=known)
    assert ranks.sizes(question).pieces == [sizes]
    assert ranks.motion(question).moves is moves


def test_the_kernel_names_the_entries_that_move():
    found = ranks.sizes(ask("X -> {Y R_Y}; Y -> R_Y", {"X": 2, "Y": 2}, "P(X)"))
    assert [name for name, moves in found.moves_entry.items() if not moves] == ["P(X=1)"]
    assert found.moves_query is False
    assert found.basis.grade == Grade.RANDOMISED and 0 < found.basis.error < 1e-7


def test_full_rank_is_exact():
    assert ranks.motion(ask(SHADOW, {"Z": 2, "Y": 2})).basis.grade == Grade.EXACT


@pytest.mark.parametrize(
    "question",
    [
        ask(SHADOW, {"Z": 2, "Y": 2}, known="(OR(Z, Y) - 1) * (OR(Z, Y) - 2) = 0"),
        ask("Y -> R_Y", {"Y": 2}, "exp(P(Y=1)) + P(Y=0)"),
        ask("Y -> R_Y", {"Y": 2}, known=["P(Y=1) = 1/2", "P(Y=0, R_Y=1) = 2/3"]),
        ask("Y -> R_Y", {}),
    ],
)
def test_what_the_rank_cannot_say_is_unsettled(question):
    with pytest.raises(UnsettledError):
        ranks.motion(question)
