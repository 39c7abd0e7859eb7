"""Engines share facts, and the result is what the facts support."""

import pytest

from symident import LimitError, Model
from symident.errors import OutOfTimeError, UnsettledError
from symident.identify import planner
from symident.identify.conclusion import conclude
from symident.identify.facts import Continuum, Isolated, NotUnique, Unique
from symident.model.question import Question

SHADOW = "Z -> Y -> R_Y"
QUESTION = Question.read(Model(SHADOW, {"Z": 2, "Y": 2}).spec, "P(Y)")


def proving(*facts):
    return lambda question, known: iter(facts)


def raising(error):
    def engine(question, facts):
        yield from ()
        raise error

    return engine


def answer(*engines):
    return conclude(QUESTION, planner.establish(QUESTION, engines))


@pytest.mark.parametrize("fault", [Continuum(), NotUnique()])
def test_engines_that_disagree_give_no_verdict(fault):
    result = answer(*planner.plan(QUESTION), proving(fault))
    assert (result.verdict, result.unique, result.formula) == ("undecided", None, None)
    assert "contradict" in result.notes[-1]


def test_a_reason_stays_only_while_nothing_settles_the_query():
    failing = raising(UnsettledError("It does not apply."))
    assert answer(failing, proving(Isolated())).notes == ("It does not apply.",)
    assert answer(failing, proving(Unique("P(Y) is known"))).notes == ()


def test_a_time_out_keeps_what_was_proved():
    result = answer(proving(Isolated()), raising(OutOfTimeError()), proving(Unique("")))
    assert (result.verdict, result.timed_out) == ("local", True)


def test_a_limit_is_an_error_only_if_nothing_was_shown():
    too_large = raising(LimitError("Too large."))
    assert answer(too_large, proving(Isolated())).verdict == "local"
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
