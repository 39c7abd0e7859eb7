import pytest
from msgspec.structs import replace

from symident import Model
from symident.certificates.small_parts import BySmallPart
from symident.checker.findings import Grade, WrongError
from symident.checker.tables import levels
from symident.errors import UnsettledError
from symident.model.question import Question

SELF = BySmallPart(("Y",), ("Y", "R_Y"), (("Y", "R_Y"),))


def ask(graph, query="P(Y)", **keywords):
    return Question.read(Model(graph, **keywords).spec, query)


@pytest.mark.parametrize(
    ("graph", "query", "grade"),
    [
        ("X -> {Y R_Y}; Y -> R_Y; Z -> R_Y", "E[Y]", Grade.THEOREM),
        ("Y -> {W R_Y}; W -> R_Y", "target", Grade.THEOREM),
        ("X -> {Y R_Y}; Y -> R_X; R_X -> R_Y", "target", Grade.RANDOMISED),
        ("X -> Y; X <-> Y", "P(Y | do(X))", Grade.RANDOMISED),
    ],
)
def test_a_refutation_rechecks_and_only_a_theorem_has_a_bound(graph, query, grade):
    result, question = Model(graph).check(query), ask(graph, query)
    argument = result.certificate.argument
    found = levels.motion(question, argument)
    assert found.moves and found.basis.grade == grade
    assert (found.basis.error is None) == ("not proved" in found.basis.how) == (grade != "theorem")
    assert levels.at_counts(question, result.fails_at, argument).moves


@pytest.mark.parametrize(
    ("question", "argument"),
    [
        (ask("Z -> Y -> R_Y"), SELF),  # The shadow is dropped.
        (ask("Y -> {Z R_Y}"), SELF),
        (ask("Y; R_Y"), SELF),
        (ask("Y -> R_Y; Z", known="P(Y)"), SELF),
        (ask("Y -> R_Y; Z", "P(Z)"), SELF),
        (ask("Y -> R_Y"), replace(SELF, hidden=())),
        (ask("Y -> R_Y"), replace(SELF, hidden=("R_Y",))),
        (ask("Y -> R_Y"), replace(SELF, nodes=("Y", "R_Y", "Q"))),
        (ask("Y -> R_Y"), replace(SELF, floor=10**9)),
        (ask("Y; R_Y"), replace(SELF, edges=())),
    ],
)
def test_a_forged_part_is_wrong(question, argument):
    with pytest.raises(WrongError):
        levels.motion(question, argument)


def test_a_deficit_that_more_levels_of_a_shadow_mend_refutes_nothing():
    question = ask("Z -> Y -> R_Y", variables={"Y": 3})
    assert levels.at_counts(question, {"Z": 2}).moves
    assert not levels.at_counts(question, {"Z": 3}).moves
    with pytest.raises(WrongError, match="some numbers of levels"):
        levels.unaided(question)


def test_a_known_value_of_an_open_variable_settles_nothing():
    question = ask("Y -> R_Y", known="P(Y=0)")
    with pytest.raises(UnsettledError):
        levels.unaided(question)


@pytest.mark.parametrize(
    ("graph", "variables", "known", "query"),
    [
        ("A -> Z -> B -> R_B; Z -> R_B", {"A": 2, "B": 2}, "A _||_ B", "P(B)"),
        ("A -> Y -> R_Y; A -> R_Y", {"A": 2}, "P(R_Y=1 | A=0) = P(R_Y=1 | A=1)", "P(Y)"),
        ("Y -> R_Y -> W; Y -> W", {}, [], "P(Y)"),
        ("U [latent]; U -> {A B}", {"U": 2}, [], "P(U=1)"),
    ],
)
def test_the_count_is_kept_to_the_models_that_it_is_for(graph, variables, known, query):
    result = Model(graph, variables, known=known).check(query)
    assert (result.verdict, result.unique) == ("undecided", False)
    assert result.counterexample
    with pytest.raises(UnsettledError):
        levels.unaided(ask(graph, query, variables=variables, known=known))


@pytest.mark.parametrize(
    ("graph", "variables", "known", "query"),
    [
        ("W -> A -> B -> R_B; A -> R_B", {"A": 2, "B": 3}, "B _||_ R_B | A=0", "P(B)"),
        ("Y -> R_Y -> W", {}, [], "target"),
        ("U [latent]; U -> {A B}; B -> C", {"U": 2, "A": 2, "B": 2}, [], "P(U=1, C=1)"),
    ],
)
def test_open_nodes_that_stand_apart_leave_a_refutation(graph, variables, known, query):
    assert Model(graph, variables, known=known).check(query).verdict == "not-identified"
