"""Engines share facts, and the result is what the facts support."""

from dataclasses import replace

import pytest

from symident import InputError, LimitError, Model, verify
from symident.certificates.arguments import ByRank, BySteps
from symident.certificates.steps import Known
from symident.errors import OutOfTimeError, UnsettledError
from symident.identify import cut, known_sets, planner
from symident.identify.conclusion import conclude
from symident.identify.facts import Continuum, Isolated, NotUnique, Unique
from symident.identify.parametric import at_values
from symident.model.question import Question

SHADOW = "Z -> Y -> R_Y"
QUESTION = Question.read(Model(SHADOW, {"Z": 2, "Y": 2}).spec, "P(Y)")
ISOLATED = Isolated(argument=ByRank())


def proving(*facts):
    return lambda question, known: iter(facts)


def raising(error):
    def engine(question, facts):
        yield from ()
        raise error

    return engine


def answer(*engines):
    return conclude(QUESTION, planner.establish(QUESTION, engines))


@pytest.mark.parametrize("fault", [Continuum(argument=ByRank()), NotUnique()])
def test_engines_that_disagree_give_no_verdict(fault):
    result = answer(*planner.plan(QUESTION), proving(fault))
    assert (result.verdict, result.unique, result.formula) == ("undecided", None, None)
    assert "contradict" in result.notes[-1]


@pytest.mark.parametrize(
    "fault",
    [
        Continuum(argument=ByRank()),
        Unique("P(Y) is known", argument=BySteps(), steps=(Known(("Y",)),)),
        Unique("P(Y) is known", argument=BySteps(), steps=(Known(("Nobody",)),)),
        Unique("P(Y) is known", argument=BySteps()),
    ],
)
def test_a_faulty_engine_gives_no_verdict(fault):
    result = answer(proving(fault))
    assert (result.verdict, result.formula) == ("undecided", None)
    assert "checker" in result.notes[-1]


def test_a_reason_stays_only_while_nothing_settles_the_query():
    failing = raising(UnsettledError("It does not apply."))
    assert answer(failing).notes == ("It does not apply.",)
    assert answer(failing, proving(ISOLATED)).notes == ()
    assert answer(proving(ISOLATED), failing, proving(ISOLATED)).notes == ("It does not apply.",)
    assert answer(failing, *planner.plan(QUESTION)).notes == ()


def test_a_time_out_keeps_what_was_proved():
    result = answer(proving(ISOLATED), raising(OutOfTimeError()), *planner.plan(QUESTION))
    assert (result.verdict, result.timed_out) == ("local", True)


def test_a_limit_is_an_error_only_if_nothing_was_shown():
    too_large = raising(LimitError("Too large."))
    assert answer(too_large, proving(ISOLATED)).verdict == "local"
    with pytest.raises(LimitError):
        answer(too_large)


@pytest.mark.parametrize("space", [{}, {"W": 2}, {"W": "continuous"}, {"W": "Normal(0, sd=1)"}])
@pytest.mark.parametrize(
    ("graph", "levels", "known", "verdict"),
    [
        ("Y -> R_Y", {"Y": 2}, "OR(Y, R_Y) = 2", "identified"),
        ("Y -> R_Y", {"Y": 2}, (), "not-identified"),
        (SHADOW, {"Z": 2, "Y": 2}, (), "generic"),
    ],
)
def test_no_engine_meets_an_idle_node(monkeypatch, space, graph, levels, known, verdict):
    met = []

    def spy(question, facts):
        met.extend(question.spec.nodes)
        yield from ()

    deciding = planner.deciding
    monkeypatch.setattr(planner, "deciding", lambda question: [spy, *deciding(question)])
    assert Model(f"{graph}; W", levels | space).check("P(Y)", known=known).verdict == verdict
    assert "Y" in met and "W" not in met


@pytest.mark.parametrize(
    ("graph", "query"), [("A <-> B; B -> C", "target"), ("A -> B -> C; C -> R_C", "P(B | A)")]
)
def test_what_is_read_from_the_data_is_worded_for_the_whole_model(graph, query):
    result = Model(graph).check(query)
    assert result.formula == f"{query} is read from the data"
    assert not result.set_aside
    assert verify(result).valid


def test_a_wrong_rank_is_caught_although_a_part_gave_the_verdict():
    model = Model("X -> Y -> R_Y; X -> W", {"X": 2, "Y": 3, "W": "Normal(a*X, var=1)"})
    result = model.check("P(Y)")
    assert result.set_aside
    assert verify(result).valid is not False
    assert verify(replace(result, rank=result.rank - 1)).valid is False


def test_values_that_are_too_many_to_test_are_not_passed_over(monkeypatch):
    def refuse(question, rng):
        raise LimitError("Too many cells.")

    monkeypatch.setattr(at_values, "system_of", refuse)
    with pytest.raises(LimitError, match="Too many cells"):
        Model("X -> R_Y; X -> Y", {"X": 2, "Y": 2}).check(at_values=True)


@pytest.mark.parametrize("idle", [{}, {"W": "continuous"}, {"W": "Normal(a*X, var=1)"}])
@pytest.mark.parametrize("law", [3, "Bernoulli(expit(b + c*X))"])
def test_known_sets_pass_over_a_node_that_cannot_bear_on_the_query(idle, law):
    def listed(graph, variables):
        answer = Model(graph, {"X": 2, "Y": law, **variables}).known_sets("P(Y)")
        return [(known, result.verdict) for known, result in answer.sets]

    assert listed("X -> Y -> R_Y; X -> W -> R_W", idle) == listed("X -> Y -> R_Y", {}) != []


def test_known_sets_keep_a_node_that_a_candidate_names():
    with pytest.raises(InputError, match="levels of W"):
        Model("V -> W; V -> Y -> R_Y", {"V": 2, "Y": 3}).known_sets("P(Y)", among="P(Y | W)")


@pytest.mark.parametrize(
    ("logit", "among", "sets"),
    [("a + Y", None, [()]), ("a + g^3*Y", None, [("g",)]), ("a + g*Y", "g", [("g",)])],
)
def test_no_known_set_holds_more_than_check_needs(logit, among, sets):
    model = Model("Y -> R_Y", {"R_Y": f"Bernoulli(expit({logit}))"})
    answer = model.known_sets("E[Y]", among=among)
    assert [(known, x.verdict) for known, x in answer.sets] == [(x, "identified") for x in sets]


def test_known_sets_claim_only_what_was_tried(monkeypatch):
    model = Model("Y -> R_Y", {"R_Y": "Bernoulli(expit(a + g^3*Y))"})
    assert not model.known_sets("E[Y]", among="a").complete
    monkeypatch.setattr(known_sets, "_MOST_SUBSETS", 1)
    assert "may not be minimal" in model.known_sets("E[Y]").notes[0]


def test_a_known_set_stays_if_the_check_of_its_subset_is_stopped(monkeypatch):
    def stopped(question):
        raise LimitError("Too large.")

    monkeypatch.setattr(planner, "check", stopped)
    answer = Model("Y -> R_Y", {"R_Y": "Bernoulli(expit(a + g*Y))"}).known_sets("E[Y]")
    assert [known for known, _ in answer.sets] == [("a", "g")]
    assert "may not be minimal" in answer.notes[0]


def test_the_whole_takes_the_order_of_its_part_and_keeps_causes_first():
    whole = Model("A B R_A; {A B} -> C; R_A -> S; S -> R_S").spec
    part = Model("B A R_A").spec
    ordered = cut.in_order_of(whole, part)
    assert list(ordered.nodes) == ["B", "A", "C", "R_A", "S", "R_S"]
    assert ordered.nodes["C"].parents == ("B", "A")
    assert cut.in_order_of(whole, Model("A B R_A").spec) is whole


def test_time_that_runs_out_while_the_engines_are_chosen_gives_a_result():
    model = Model("Late -> R_Late; Idle", {"Late": 2, "Idle": 7})
    assert model.check("P(Late)", timeout=1e-9).timed_out
