import pytest

from symident import Model
from symident.checker.findings import Grade, WrongError
from symident.checker.tables import pairs, twins
from symident.errors import UnsettledError
from symident.model.question import Question
from symident.records import Counterexample


def test_a_twin_persists_exactly_where_the_observed_laws_fill_an_open_set():
    model = Model("Y -> R_Y", {"Y": 2}, known="P(Y=1) * P(Y=0)")
    result, question = model.check("P(Y=1)"), Question.read(model.spec, "P(Y=1)")
    assert (result.verdict, result.unique) == ("local", False)
    assert twins.persists(question, result.counterexample).grade == Grade.EXACT


def test_a_twin_on_a_smaller_set_is_only_tested():
    model = Model("Y -> R_Y; Z", {"Y": 2, "Z": 2}, known="P(Y=1) * P(Y=0)")
    question = Question.read(model.spec, "target")
    first = {"P(Z=1)": "1/5", "P(Y=1)": "1/3", "P(R_Y=1|Y=0)": "1/4", "P(R_Y=1|Y=1)": "1/2"}
    second = first | {"P(Y=1)": "2/3", "P(R_Y=1|Y=0)": "1/2", "P(R_Y=1|Y=1)": "1/4"}
    basis = twins.persists(question, Counterexample(True, first, second))
    assert (basis.grade, basis.error) == (Grade.RANDOMISED, None)
    with pytest.raises(WrongError, match="first differ"):
        pairs.check(question, Counterexample(True, first, second | {"P(Z=1)": "1/2"}))


def test_a_pair_at_a_special_law_does_not_persist():
    question = Question.read(Model("Z -> Y -> R_Y", {"Z": 2, "Y": 2}).spec, "P(Y=1)")

    def law(y, *seen):
        chances = {f"P(R_Y=1|Y={k})": chance for k, chance in enumerate(seen)}
        return {"P(Z=1)": "1/2", "P(Y=1|Z=0)": y, "P(Y=1|Z=1)": y} | chances

    pair = Counterexample(True, law("1/2", "1/2", "1/2"), law("1/3", "3/8", "3/4"))
    assert pairs.check(question, pair).grade == Grade.EXACT
    with pytest.raises(UnsettledError):
        twins.persists(question, pair)


def test_a_twin_in_a_graph_with_fewer_edges_does_not_persist():
    keys = {"variables": {"Y": 2, "Z": 2}, "known": "P(Y=1) * P(Y=0)"}
    first = {"P(Z=1)": "1/5", "P(Y=1)": "1/3", "P(R_Y=1|Y=0)": "1/4", "P(R_Y=1|Y=1)": "1/2"}
    second = first | {"P(Y=1)": "2/3", "P(R_Y=1|Y=0)": "1/2", "P(R_Y=1|Y=1)": "1/4"}
    pair = Counterexample(
        True, first, second, model=Model("Y -> R_Y; Z", **keys).spec.to_document()
    )
    question = Question.read(Model("Z -> Y -> R_Y", **keys).spec, "P(Y=1)")
    assert pairs.check(question, pair).grade == Grade.EXACT
    with pytest.raises(UnsettledError):
        twins.persists(question, pair)
