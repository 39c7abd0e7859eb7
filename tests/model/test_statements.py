"""Independences, equal conditionals, inequalities and zeros under `known`."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from symident.errors import InputError
from symident.model import expressions as ex
from symident.model import shorthands
from symident.model.constructs import Construct, used
from symident.model.document import from_document
from symident.model.levels import with_levels
from symident.model.possibility import Zero
from symident.model.query_reader import read_knowledge, read_statement, statements
from symident.model.question import Question
from symident.model.restrictions import Independent, NoInteraction, SameLaw

THREE = "A -> B -> C; A -> C; R_A R_B R_C"
SHORTHANDS = [
    {"graph": THREE, "mechanism": "mar"},
    {"graph": THREE, "mechanism": "ccmv"},
    {"graph": THREE, "mechanism": "no-self-censoring"},
    {"graph": THREE, "mechanism": "acmv", "monotone": ["A", "B", "C"]},
    {"graph": THREE, "mechanism": "ncmv", "monotone": ["A", "B", "C"]},
    {"graph": "A -> B; R_A R_B", "mechanism": "11 -> 10 -> 00; 11 -> 01 -> 00"},
    {"graph": "A -> B; R_A R_B", "mechanism": "~ R_A*B + R_B*A + R_A*R_B"},
    {"graph": "A -> B; R_A R_B", "mechanism": "~ R_A*A + R_A*B + R_B"},
    {"graph": "A -> B -> R_A -- R_B; A -> R_B"},
    {"graph": "A -> B; A* -> R_B; R_A"},
]


def model(graph, *known, **keys):
    return from_document({"graph": graph, "known": list(known), **keys})


def binary(keys):
    return with_levels(from_document(keys), 2)


@pytest.mark.parametrize("keys", SHORTHANDS)
def test_what_a_shorthand_writes_reads_back(keys):
    spec = from_document(keys)
    assert read_knowledge(spec).unlisted == shorthands.implied(spec) != ()
    for restriction in shorthands.implied(spec):
        statement = read_statement(spec, restriction.text)
        assert statement.restriction == restriction
        assert set(statement.nodes) == set(restriction.nodes) <= statement.names


def residuals(spec, joint):
    def leaf(term):
        return total(term.joint) / total(term.given) if isinstance(term, ex.Prob) else float(term)

    def total(event):
        allowed = [dict(event).get(name, range(spec.level_count(name))) for name in spec.nodes]
        return joint[np.ix_(*allowed)].sum()

    equations = read_knowledge(spec).equations
    return np.array([ex.interpret(expr, leaf, ex.arithmetic) for _, expr in equations])


@pytest.mark.parametrize(
    ("keys", "count"),
    list(zip(SHORTHANDS, [37, 37, 37, 17, 17, 7, 7, 8, 7, 1], strict=True)),
)
def test_listed_equations_are_independent_and_read_back(keys, count):
    spec = binary(keys)
    knowledge = read_knowledge(spec)
    assert (len(knowledge.equations), knowledge.unlisted, knowledge.stated) == (count, (), ())
    texts = [text for text, _ in knowledge.equations]
    assert set(knowledge.behind(texts)) <= {each.text for each in knowledge.restrictions}
    cells = ex.grid(dict.fromkeys(spec.nodes, (0, 1)))
    joint = np.reshape([spec.possible(cell) for cell in cells], (2,) * len(spec.nodes))
    joint = joint * np.random.default_rng(0).uniform(1, 2, joint.shape)
    typed = replace(spec, mechanism=None, known=(texts[0], texts[-1]))
    assert residuals(typed, joint)[0] == pytest.approx(residuals(spec, joint)[0])


def test_a_log_linear_law_meets_the_equations_unless_it_has_a_further_term():
    spec = binary({"graph": "A -> B; R_A R_B", "mechanism": "~ R_A*A + R_A*B + R_A*R_B"})
    values = dict(zip(spec.nodes, np.indices((2,) * 4), strict=True))
    allowed = [("A", "B"), ("A", "R_A"), ("B", "R_A"), ("R_A", "R_B")]
    base = sum(k / 3 * values[a] * values[b] for k, (a, b) in enumerate(allowed, 1))
    for size in (2, 3, 4):
        for term in itertools.combinations(spec.nodes, size):
            joint = np.exp(base + np.prod([values[name] for name in term], axis=0))
            assert np.allclose(residuals(spec, joint), 0) == (term in allowed)


def test_an_independence_of_parents_equates_entries_of_one_table():
    spec = with_levels(model("Z -> X -> Y; {X Y} -> R_Y", "Y ⊥ R_Y | Z, X=0"), 2)
    ((text, _),) = read_knowledge(spec).equations
    assert text == "P(R_Y=1 | X=0, Y=1) = P(R_Y=1 | X=0, Y=0)"


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("Y_||_R_Y|rest", Independent(("Y",), ("R_Y",), ("a", "b", "T"))),
        ("Y, base ⊥ R_Y | T != 0", Independent(("a", "b", "Y"), ("R_Y",), (), (("T", (1, 2)),))),
        ("Y _||_ R_Y | T=1 or T=2", Independent(("Y",), ("R_Y",), (), (("T", (1, 2)),))),
        ("P(R_Y=1 | Y, a) = P(R_Y=1 | a)", Independent(("R_Y",), ("Y",), ("a",))),
        ("P(Y | a, R_Y=0) = P(Y | a)", SameLaw(("Y",), ("a",), ((("R_Y", (0,)),),), ((),))),
        ("no_interaction(Y, T, R_Y | base)", NoInteraction(("T", "Y", "R_Y"), ("a", "b"))),
    ],
)
def test_meaning(text, meaning):
    keys = {"groups": {"base": ["a", "b"]}, "variables": {"T": 3}}
    spec = model("base -> T -> Y; {base T Y} -> R_Y", text, **keys)
    assert read_knowledge(spec).restrictions == (meaning,)


def test_an_equation_ranges_over_a_bare_condition():
    text = "E[Y | T, R_Y=0] = E[Y | T, R_Y=1] - 2"
    knowledge = read_knowledge(model("T -> Y; {T Y} -> R_Y", text, variables={"T": 2}))
    assert knowledge.equations[1][0] == "E[Y | T=1, R_Y=0] = E[Y | T=1, R_Y=1] - 2"
    assert knowledge.stated == knowledge.behind(dict(knowledge.equations)) == (text,)


@pytest.mark.parametrize(
    ("known", "equations", "inequalities"),
    [
        (["1/2 <= OR(Y, R_Y) < 2"], [], ["1/2 <= OR(Y, R_Y)", "OR(Y, R_Y) < 2"]),
        (["1 <= OR(Y, R_Y) <= 1"], ["1 = OR(Y, R_Y)"], []),
        (["P(Y=1) = 0.3", "P(Y=0) >= 0.7"], ["P(Y=1) = 0.3"], []),
        (["logOR(Y, R_Y) >= 0", "OR(Y, R_Y) <= 1"], ["logOR(Y, R_Y) = 0"], []),
        (["0 < OR(Y, R_Y)", "-1 < E[Y | R_Y=0] - E[Y | R_Y=1] < 1"], [], []),
    ],
)
def test_inequalities(known, equations, inequalities):
    knowledge = read_knowledge(model("Y -> R_Y", *known, variables={"Y": 2}))
    assert [text for text, _ in knowledge.equations] == equations
    assert [each.text for each in knowledge.inequalities] == inequalities


def test_a_zero_follows_its_statement():
    zero = "P(R_Y=1 | Y, S=1) = 1"
    plain = Question.read(model("Y -> S; {S Y} -> R_Y", variables={"S": 2}), "target")
    question = plain.knowing(zero)
    assert question.spec.nodes["R_Y"].zeros == (Zero((("S", 1),), 0),)
    assert not question.knowledge.equations
    assert set(question.statements[zero].nodes) == {"S", "R_Y"}
    assert question.on(question.spec).spec == question.spec
    assert question.on(replace(question.spec, known=())).spec == plain.spec
    assert used(replace(plain.spec, known=(zero,))) == Construct.ZERO
    relabelled = with_levels(question.spec, {"S": ["1", "0"]})
    assert relabelled.nodes["R_Y"].zeros == (Zero((("S", 0),), 0),)
    assert question.asking("P(R_Y=1 | S=1)").query.constant == 1
    with pytest.raises(InputError, match=r"cannot happen. It is known that P\(R_Y=1(?s:.*)\^"):
        question.asking("E[Y | S=1, R_Y=0]")


def test_a_parameter_that_an_equation_defines_is_a_name_for_an_expression():
    ranges = {"R": "(0, 1)", "d": "(0, inf)"}
    spec = model("Y -> R_Y", "E[Y | R_Y=1]", parameters=ranges, variables={"Y": 2})
    question = Question.read(spec, "E[Y]").knowing("E[Y | R_Y=0] = E[Y | R_Y=1] + 2*d")
    assert (question.spec.parameters, question.knowledge.equations) == ((), ())
    assert [each.text for each in question.knowledge.inequalities] == ["d > 0"]
    ((_, value),) = question.asking("d").query.cells
    ((_, difference),) = question.asking("(E[Y | R_Y=0] - E[Y | R_Y=1]) / 2").query.cells
    assert ex.collected(value) == ex.collected(difference)
    valued = question.knowing("d = 0.1")
    assert (len(valued.knowledge.equations), valued.constructs) == (1, Construct.NONE)
    assert question.knowing("OR(Y, R_Y) = exp(R)").spec.free_parameters == ("R",)
    with pytest.raises(InputError, match="statement uses R"):
        question.asking("R")


def test_queries_name_groups_unions_and_latents_with_levels():
    keys = {"groups": {"base": ["a", "b"]}, "latent": ["K", "U"], "variables": {"K": 2}}
    question = Question.read(model("{base K U} -> Y -> R_Y", **keys), "P(base)")
    assert question.query.law == ("a", "b")
    assert question.asking("P(K=1 or R_Y=1)").constructs == Construct.LATENT_QUERY
    with pytest.raises(InputError, match="U is latent, and has no levels"):
        question.asking("P(U)")


@pytest.mark.parametrize(
    ("known", "message"),
    [
        (["OR(A, B) > 2", "OR(A, B) < 1"], r"satisfies OR\(A, B\) > 2; OR"),
        (["OR(A, B) = 1", "OR(A, B) > 2"], "No law"),
        (["P(A=1) < P(B=1) < P(C=1)", "P(C=1) <= P(A=1)"], "No law"),
        (["E[Y] = 1", "E[Y] = 2"], "No law"),
        (["d = -1"], "ranges under"),
        (["P(A=1) > 1"], "strictly between"),
        (["E[Y] = d", "E[Y] < 0"], "ranges under"),
        (["P(A=1, B=0) = 0", "P(B=0 | A=1) = 0.2"], "It is known that"),
        (["P(A=1, B=0) = 0", "OR(A, B) = 2"], "divides by a probability that is 0"),
        (["P(A=1, B=0) = 0", "A _||_ B"], "structural zero"),
        (["P(B=1 | A=1) = 1", "P(B=0 | A=1) = 1"], "every level of B"),
        (["P(A=1, C=0) = 0"], "A is no parent of C"),
        (["P(Y>0) = 1"], "needs levels for Y"),
        (["E[Y] = delta"], "delta is not declared"),
        (["A _||_"], "Write an independence"),
        (["A _||_ Q"], "no node Q"),
        (["A _||_ B | A"], "named twice"),
        (["A _||_ B | Y=1"], "node that has levels"),
        (["A _||_ B | C=0 or R_Y=0"], "one context"),
        (["P(A=1) != 0.5"], "Write one equation"),
        (["P(A) = 0.3"], "give a level"),
        (["P(Y | A=1) = 2*P(Y)"], "each value of Y"),
    ],
)
def test_bad_statements_are_pointed_at(known, message):
    keys = {"variables": dict.fromkeys("ABC", 2), "parameters": {"d": "(0, inf)"}}
    spec = model("A -> B -> C -> Y -> R_Y", *known, **keys)
    with pytest.raises(InputError, match=rf"{message}(?s:.*)\^"):
        statements(spec) and read_knowledge(spec)
