"""Any right answer is accepted, however it is typed, and a wrong one is told why."""

from fractions import Fraction
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symident import teach
from symident.teach import problems, topics, typed
from symident.teach.marking import fault

DIFFICULTY = {
    "mechanism": "medium",  # V -> R_A is the one edge that makes it MNAR.
    "identified": "easy",  # (c) is P(L=1, Y=0), with Y always seen and Y -> R_L.
    "count": "hard",  # 3K parameters and 3K equations.
    "known": "medium",
    "recover": "easy",  # (b) is 1/2, where complete cases give 29/52. (c) is 3/8.
    "counterexample": "easy",  # H -> R_H, with P(H=1) = 1/2 and response rates 1/5 and 3/5.
}
CELLS = [f"P(H={h},S={s})" for h in range(3) for s in range(2)]


@cache
def sheet(topic):
    if topic == "identified":
        nodes = [[name, 2] for name in ("L", "Y", "R_L")]
        diagram = {"levels": nodes, "edges": [["L", "Y"], ["Y", "R_L"]], "monotone": False}
        given = {"queries": ["P(L=1)"] * 2, "formula": "P(L=1,Y=0)", "generic": False}
        problem = topics.problem(topic, "easy", given | {"diagram": diagram})
        return teach.Worksheet("s001", "", "", (problem,))
    return teach.worksheet("s001", seed="marks", topics=topic, difficulty=DIFFICULTY[topic])


def mark(topic, text):
    (marked,) = (m for m in sheet(topic).grade(text).marks if m.status != "blank")
    return marked


def cells(values):
    return "1a:\n" + "\n".join(map("{} = {}".format, CELLS, values.split()))


@pytest.mark.parametrize(
    ("topic", "text"),
    [
        ("mechanism", "1a: mnar."),
        ("mechanism", "**1a:** Missing not at random"),
        ("mechanism", "Q1(a) NMAR, because V -> R_A, so it is not MAR"),
        ("mechanism", "1A.\n\n  \u201cMNAR\u201d\nV is hidden"),
        ("mechanism", "1b) N"),
        ("mechanism", "1a took me a while\n1a: MNAR\n1a: mnar"),
        ("mechanism", "1c: {v \u2192 ra}"),
        ("mechanism", r"1c: $R_{A} <- V$"),
        ("identified", "1c: P(L=1, Y=0) = p(y=0) p(l=1 | RL=1, y=0)"),
        ("identified", "1c: (1 - P(Y=1)) *\n  (1 - P(L=0|Y=0,R_L=1))"),
        ("identified", "1c: P(L=1,Y=0,R_L=1) / P(R_L=1|Y=0)"),
        ("identified", "1c: P(L=1,Y=0,R_L=1)P(Y=0)^2 / (P(R_L=1,Y=0)P(Y=0))"),
        ("identified", r"1c: $P(Y=0) \cdot E[L \mid Y=0, R_{L}=1]$"),
        ("count", "1a: (k-1) + K + 1 + K"),
        ("count", "1b: (K+1)(K+2) - K\u00b2 - 2"),
        ("count", "1b:\n3K"),
        ("known", "1a: r_{11} and R00"),
        ("known", "1b: \u2205"),
        ("recover", "1b: 50%"),
        ("recover", "1b: P(S=1) = 40/80 = 0,5"),
        ("recover", "1b: \u00bd"),
        ("recover", r"1c: \frac{3}{8}"),
        ("recover", "1c: (3/16) / (3/16 + 3/16 + 1/8)"),
        ("recover", cells("0.188 0.0625 15/80 .063 12.5% 3/8")),
        ("counterexample", "1b: p = 0.4, r0 = 1/6; r_1 = 3/4"),
        ("mechanism", "1a: The mechanism is MNAR \u2014 V can be missing"),
        ("mechanism", "1a: MNAR but not MAR"),
        ("mechanism", "1b: no they do not"),
        ("mechanism", "1c:\n- delete the edge V to R_A, because V can be missing"),
        ("identified", "1a: identified"),
        ("identified", "1a: Yes, it is identifiable"),
        ("identified", r"1c: \frac{\Pr(L=1,Y=0,R_{L}=1)}{\mathbb{P}(R_{L}=1 \mid Y=0)}"),
        ("identified", "1c: P(L=1,Y=0,R_L=1)/P(Y=0,R_L=1) P(Y=0)"),
        ("identified", "1c: P(L=1,Y=0,R_L=1) P(Y=0) / P(R_L=1|Y=0) P(Y=0)"),
        ("identified", "1c: P(Y=0) x P(L=1|Y=0,R_L=1), since Y blocks the path"),
        ("identified", r"1c: \sum_{y}P(Y=y)P(L=1|Y=y,R_L=1) - P(Y=1)P(L=1|Y=1,R_L=1)"),
        ("identified", r"1c: P(Y=0) P(L=1,Y=0,R_L=1) / \sum_{l=0}^{1} P(L=l,Y=0,R_L=1)"),
        ("identified", "1c: P(Y=0) P(L=1|Y=0,R_L=1) \u03a3_{l,y} P(l,y|R_L=1)"),
        ("count", "1a: 3 x K free parameters\n* the first table has K - 1"),
        ("known", "1a:\nr00\nr11\nr00 gives the first stratum"),
        ("recover", "1b: 0.5 because P(H=0) = 0.25"),
        ("recover", "1b: 0.5000000000000001"),
        ("recover", "1b: (3/4)(2/3)"),
        ("recover", "1c: 3/8 \u2248 0.38"),
        ("recover", "1c: 0.38 (3/8)"),
        (
            "recover",
            cells("P(H=0)*P(S=0|H=0,R_S=1)=3/16 1/16 3/16 1/16 1/8 3/8") + "\nP(H=0) = 1/4",
        ),
        ("counterexample", "1b: let p = 2/5 and r0 = 1/6 = 0.167\nr1 = 3/4 (solved)"),
        ("counterexample", "1b: p = 2/5, r0 = 1/6, r1 = 3/4\nP(H=1, R_H=1) = p r1 = 3/10"),
        ("counterexample", "1b:\nP(H=0) = 1/5\nP(R_H=1 | H=0): 1/2\nP(R_H=0|H=1) = 5/8\nP(S=1) ="),
    ],
)
def test_a_right_answer(topic, text):
    assert mark(topic, text).status == "right", mark(topic, text)


@pytest.mark.parametrize(
    ("topic", "text", "status", "words"),
    [
        ("mechanism", "1a: MAR", "wrong", "The edge V -> R_A makes"),
        ("mechanism", "1a: MNAR or MAR", "unreadable", "one of"),
        ("mechanism", "1a: MNAR, MAR", "unreadable", "one of"),
        ("mechanism", "1a: not MNAR", "unreadable", "one of"),
        ("mechanism", "1a: MAR\n1a: MNAR", "unreadable", "2 different answers"),
        ("mechanism", "1c: V -> R_A, N -> R_A", "wrong", "N->R_A should not"),
        ("mechanism", "1c: none", "wrong", "1 short"),
        ("mechanism", "1a: MNAR\nor MAR", "unreadable", "one of"),
        ("known", "1b: ?", "unreadable", "write none"),
        ("mechanism", "1b: no idea", "unreadable", "one of"),
        ("mechanism", "1c: V -> R_A\nN -> R_A", "wrong", "N->R_A should not"),
        ("mechanism", "1c: V -> R_A (and N -> R_A)", "wrong", "N->R_A should not"),
        ("identified", "1a: not identified", "wrong", "has a formula"),
        ("identified", "1a: yes, not identified", "unreadable", "one of"),
        ("identified", "1c: sum_y P(Y=y) P(L=1|Y=y,R_L=1)", "wrong", "does not equal"),
        ("identified", "1c: sum_z P(Y=0)", "unreadable", "no term has z"),
        ("recover", "1c: 0.5 because P(H=1) = 3/8", "wrong", "too large"),
        ("recover", "1c: 3/8 = 0.5", "wrong", "too large"),
        ("recover", "1c: 3/8 or 1/2", "unreadable", "not a number"),
        ("identified", "1c: P(L=1, Y=0)", "wrong", "may be missing"),
        ("identified", "1c: P(Y=0, R_L=1 | L=1)", "wrong", "may be missing"),
        ("identified", "1c: P(L=1, Y=0 | R_L=1)", "wrong", "complete cases"),
        ("identified", "1c: P(Y=0) P(L=1 | R_L=1)", "wrong", "does not equal"),
        ("identified", "1c: 1/(P(Y=0) + P(Y=1) - 1)", "wrong", "divides by zero"),
        ("identified", "1c: P(Y)", "unreadable", "level"),
        ("identified", "1c: " + "logit(" * 24 + "P(Y=1)" + ")" * 24, "unreadable", "no logit"),
        ("identified", "1c: ((P(Y=1)^64)^64)^40", "unreadable", "Simplify"),
        ("count", "1b: 3K + 1", "wrong", "sum to 1"),
        ("count", "1a: 3K + (K-2)(K-3)(K-4)(K-5)", "wrong", "every K"),
        ("recover", "1b: 0.558", "wrong", "complete cases"),
        ("recover", "1c: 0.38", "wrong", "too rough"),
        ("recover", "1c: 0.376", "wrong", "too large"),
        ("recover", "1c: 9^9^9", "unreadable", "at most"),
        ("recover", "1c: __import__('os').getcwd()", "unreadable", "not a number"),
        ("recover", "1c: " + "1+" * 2_000, "unreadable", "at most"),
        ("recover", cells("3/52 1/52 3/13 1/13 2/13 6/13"), "wrong", "complete cases"),
        ("recover", cells("3/16 1/16 3/16 1/16 1/8 1/8"), "wrong", "P(H=2,S=1) is wrong"),
        ("recover", cells("3/16 1/16 3/16 1/16 1/8"), "wrong", "no value for P(H=2,S=1)"),
        ("counterexample", "1b: p = 1/2", "wrong", "first law again"),
        ("counterexample", "1b: p = 2/5", "wrong", "differ at the cell"),
        ("counterexample", "1b: p = 3/10, r0 = 1/7, r1 = 1", "wrong", "strictly between"),
        ("counterexample", "1b: p = 0.4, r0 = 0.1667, r1 = 0.75", "wrong", "exact fractions"),
        ("counterexample", "1b: z = 1/2", "unreadable", "not one of"),
    ],
)
def test_a_wrong_answer(topic, text, status, words):
    found = mark(topic, text)
    assert found.status == status and words in found.message, found


@pytest.mark.parametrize(
    ("options", "meanings"),
    [
        (
            ["strong", "weak only", "neither"],
            {
                "strong": ["Strong car", "both", "weak and strong", "strong (and so weak)"],
                "weak only": ["weak but not strong", "only weak car", "Weak car only."],
                "neither": ["neither weak nor strong", "not weak car"],
            },
        ),
        (
            ["identified", "generic", "not identified"],
            {
                "identified": ["identified everywhere"],
                "generic": ["generically identified", "identified, but only generically"],
                "not identified": ["non-identifiable", "It's not identified"],
            },
        ),
    ],
)
def test_options_in_other_words(options, meanings):
    for option, texts in meanings.items():
        assert {typed.choice(text, {"options": options}) for text in texts} == {option}


def test_a_decimal_is_rounded_or_cut_off_and_no_further_out():
    part = problems.number(problems.Words([]), Fraction(9, 11))
    tried = ["0.82", "0.819", "0.818", "0.8181", "0.81820", "81.8%", "0.817"]
    assert [text for text in tried if not fault(part, text)] == tried[2:-1]
    assert not fault(problems.number(problems.Words([]), Fraction(2, 3)), "0.666")


def test_entries_and_sets_may_be_listed_for_their_labels():
    (part, _), given = sheet("known").problems[0].parts, sheet("known").problems[0].given
    x, y = (name for name, _ in given["diagram"]["levels"][:2])
    gate = f"R_{y}"
    assert not fault(part, f"P({gate}=1 | {y}=0, {x}=0) and p({gate}=1|{x}=1,{y}=1)")
    (problem,) = teach.worksheet("00417", seed=2027, topics="car", difficulty="hard").problems
    assert not fault(problem.parts[1], "{d, a} and {a, c, d}")
    assert "1 short" in fault(problem.parts[1], "U4 = {a, d}")


@settings(max_examples=25)
@given(st.fractions(0, 1, max_denominator=1_000).filter(lambda p: 0 < p < 1))
def test_every_counterexample_is_accepted_and_no_other_law(p):
    law = {"P(H=1)": p, "r0": Fraction(1, 10) / (1 - p), "r1": Fraction(3, 10) / p}
    valid = Fraction(3, 10) < p < Fraction(9, 10) and p != Fraction(1, 2)
    assert sheet("counterexample").grade({"1b": law}).score == valid


PIECES = [*"()[]{}|,=+-*/^%.:~ \n01KpY", "P(", "E[", "L=1", "R_L=1", "r0", "1e999", "\x1b", "do"]
PIECES += ["sum_y", "\\frac{", "because", "or", "none", "no", "->"]


@settings(max_examples=150)
@given(st.sampled_from(list(DIFFICULTY)), st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_text_gets_a_printable_mark(topic, pieces):
    report = sheet(topic).grade(dict.fromkeys(sheet(topic).parts, "".join(pieces)))
    assert all(m.message.isprintable() for m in report.marks)
    assert all(m.message for m in report.marks if m.status in ("wrong", "unreadable"))


def test_an_answer_under_no_label_of_the_sheet_is_reported():
    assert "no part 2a" in str(sheet("count").grade("2a: 5"))
