"""Verdicts on models with several samples, in any state space."""

import itertools
import random

import numpy as np
import pytest

from symident import InputError, Model, verify
from symident.certificates import steps
from symident.certificates.steps import Identity
from symident.graphical import fusion
from symident.model.expressions import Sum, Term
from symident.model.question import Question

SELECTED = {"given": "S=1"}
TRIAL = {"name": "trial", "sees": ["Z", "Y"], "do": ["T"], "given": "S=1"}
TRANSPORT = Model("Z -> {T Y S R_Y}; T -> {Y R_Y}; T <-> Y", samples=[TRIAL, {"sees": ["Z"]}])
CASES_AND_CONTROLS = [{"given": "Y=ill"}, {"given": "Y=well"}]
ILLNESS = {"Y": ["well", "ill"]}


def seeing(*views):
    return [{"sees": list(view)} for view in views]


FORMULAS = {
    "transport": (TRANSPORT, "E[Y | do(T=1)]", "sum_{Z} P(Z) P(Y | do(T), Z, S=1, R_Y=1)"),
    "front door": (
        Model("X -> M -> Y; X <-> Y", samples=[*seeing("XM"), {"sees": ["Y"], "do": ["M"]}]),
        "P(Y | do(X))",
        "sum_{M} P(M | X) P(Y | do(M))",
    ),
    "a district": (
        Model("Z -> X -> Y; Z <-> X; Z <-> Y", samples=[{"do": ["Z"]}]),
        "P(Y | do(X))",
        "P(Y | do(Z), X), at any value of Z",
    ),
    "case-control": (Model("X -> Y -> S", samples=[SELECTED]), "OR(X, Y)", "P(X | Y, S=1)"),
    "both sides select": (
        Model("X -> Y -> S; X -> R_X", samples=[SELECTED]),
        "OR(X, Y)",
        "OR(X, Y | S=1, R_X=1)",
    ),
    "a known margin": (
        Model("X -> Y", ILLNESS, samples=CASES_AND_CONTROLS, known="P(Y)"),
        "P(Y=ill | X)",
        "P(X | Y=ill) P(Y=ill) / P(X)",
    ),
    "two conditionals": (
        Model(
            "X -> {Y S}; Y -> T", samples=[{"sees": ["X", "Y"], "given": f"{n}=1"} for n in "ST"]
        ),
        "P(X)",
        "P(X | Y, T=1) / P(Y | X, S=1)",
    ),
    "dropout": (
        Model(
            "A -> {B R_B}; R_A -> R_B; Z -> {A R_A}",
            monotone=["A", "B"],
            samples=seeing("ZAB", "Z"),
        ),
        "P(B | A)",
        "P(B | A, R_A=1, R_B=1)",
    ),
    "mediation": (Model("T -> M -> Y", samples=seeing("TM", "MY")), "NIE(T, M, Y)", "P(Y | M)"),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_is_found_verified_and_proved(name):
    model, query, part = FORMULAS[name]
    result = model.check(query)
    assert result.verdict == "identified"
    assert part in result.formula
    assert verify(result.to_dict()).valid
    assert "Q.E.D." in str(result.prove())


def test_the_proof_names_the_rules_and_the_samples():
    text = " ".join(str(TRANSPORT.prove("P(Y | do(T))")).split())
    assert "P(Z | do(T)) = P(Z) by rule 3" in text
    assert "from sample trial" in text


@pytest.mark.parametrize(
    "right",
    [
        Term(("Y",), do=("T",)),
        Term(("Y",), ("S",), (("S", 1),), ("T",)),
        Term(("Y",), ("S", "R_Y"), (("S", 1), ("R_Y", 1)), ("T",)),
    ],
    ids=["no sample", "hidden by its indicator", "not equal"],
)
def test_a_false_line_is_rejected(right):
    saved = TRANSPORT.check("P(Y | do(T))").to_dict()
    forged = steps.to_document(Identity(Term(("Y",), do=("T",)), right))
    assert verify(saved | {"steps": [forged]}).valid is False


def test_a_stratum_that_is_never_selected_is_not_read():
    samples = [{"sees": ["Z", "Y"], "given": "S=1"}, {"sees": ["Z"]}]
    model = Model("Z -> {Y S}", {"Z": 2}, samples=samples)
    saved = model.check("P(Y)").to_dict()
    zero = ["P(S=1 | Z=0) = 0"]
    assert not verify(saved | {"model": saved["model"] | {"known": zero}}).valid
    assert fusion.derive(Question.read(model.spec, "P(Y)").knowing(*zero)) is None


def test_a_formula_from_samples_is_not_run_on_one_table():
    with pytest.raises(InputError, match="several samples"):
        TRANSPORT.check("P(Z)").evaluate({})


@pytest.mark.parametrize(
    ("graph", "samples", "verdict"),
    [
        ("Z -> Y -> R_Y", [{}], "conditional"),
        ("Z -> Y -> R_Y", [{}, {"sees": ["Y"], "do": ["Z"]}], "conditional"),
        ("Y -> R_Y", [{}], "not-identified"),
        ("Y -> R_Y; Y -> S", [SELECTED], "not-identified"),
        ("Z -> Y", seeing("Z"), "not-identified"),
    ],
)
def test_verdicts_that_need_no_new_formula(graph, samples, verdict):
    result = Model(graph, samples=samples).check("P(Y)")
    assert result.verdict == verdict
    assert verify(result.to_dict()).valid
    assert "Q.E.D." in str(result.prove())


def test_an_experiment_is_not_left_out_of_a_refutation():
    saved = Model("X -> Y; X <-> Y", samples=seeing("XY", "X")).check("P(Y | do(X))").to_dict()
    assert saved["verdict"] == "not-identified"
    saved["model"]["samples"][1] |= {"sees": ["Y"], "do": ["X"]}
    assert verify(saved | {"counterexample": None}).valid is False


@pytest.mark.parametrize(
    ("model", "query"),
    [
        (Model("B -> {A Y}; A -> Y", samples=seeing("BA", "BY")), "P(Y | A)"),
        (Model("{Z Y} -> R_Y", known="Z _||_ Y | R_Y=1"), "P(Y)"),
    ],
    ids=["samples", "a restriction"],
)
def test_a_failure_at_two_levels_gives_a_pair_and_no_verdict(model, query):
    result = model.check(query)
    assert (result.verdict, result.unique) == ("undecided", False)
    assert set(result.fails_at.values()) == {2}
    assert verify(result.to_dict()).valid


def test_a_listed_restriction_counts_beside_an_open_variable():
    """The DAG around this chain graph has self-censoring with no shadow variable."""
    model = Model("R_A -- R_B; A -> R_A; B -> {W R_B}", {"A": 2, "B": 2})
    assert model.check("P(A)").verdict == "generic"


class BruteForce:
    """A random binary law, as an array with an axis for each node."""

    def __init__(self, spec, rng):
        self.axis = {name: k for k, name in enumerate(spec.nodes)}
        self.kernels = {}
        for name, node in spec.nodes.items():
            table = rng.uniform(0.1, 1, [2 if n in (name, *node.parents) else 1 for n in self.axis])
            self.kernels[name] = table / table.sum(self.axis[name], keepdims=True)

    def value(self, expr):
        if isinstance(expr, Sum):
            return self.value(expr.body).sum(tuple(map(self.axis.get, expr.over)), keepdims=True)
        if isinstance(expr, Term):
            law = self.margin(expr.nodes, expr.do) / self.margin(expr.given + expr.do, expr.do)
            for name, level in expr.pins:
                law = law.take([level], self.axis[name])
            return law
        first, *others = map(self.value, expr.args)
        for other in others:
            first = first / other if expr.op == "/" else first * other
        return first

    def margin(self, kept, do):
        joint = np.ones([2] * len(self.axis))
        for name in self.kernels.keys() - set(do):
            joint = joint * self.kernels[name]
        return joint.sum(tuple(k for n, k in self.axis.items() if n not in kept), keepdims=True)


def random_question(rng):
    names, pairs = "ABCD", list(itertools.combinations("ABCD", 2))
    edges = [f"{a} -> {b}" for a, b in pairs if rng.random() < 0.5]
    edges += [f"{a} <-> {b}" for a, b in pairs if rng.random() < 0.15]
    edges += [f"{rng.choice(names)} -> S", f"{rng.choice(names)} -> R_{rng.choice(names)}"]
    samples = [
        {"sees": rng.sample(names, 3), "do": rng.sample(names, rng.random() < 0.3), "given": given}
        for given in ("S=1", "", "")
    ]
    query = rng.choice(["P({} | do({}))", "P({} | {})", "P({}, {})"]).format(*rng.sample(names, 2))
    return Model("; ".join([*names, *edges]), samples=samples).spec, query


def test_random_formulas_agree_with_brute_force():
    rng, lines = random.Random(0), 0
    for spec, query in (random_question(rng) for _ in range(40)):
        law = BruteForce(spec, np.random.default_rng(0))
        for step in fusion.derive(Question.read(spec, query)) or ():
            assert np.allclose(law.value(step.left), law.value(step.right))
            lines += 1
    assert lines > 20


def test_selection_by_a_missing_value_shows_more_than_the_observed_law():
    def model(also, levels):
        picked = [{"sees": ["X"], "given": f"Y={y}{also}"} for y in (0, 1)]
        return Model("X -> Y -> R_Y; X -> R_Y", levels | {"Y": 2}, samples=[{}, *picked])

    assert model("", {"X": 2}).check("P(Y)").verdict == "generic"
    assert model("", {}).check("P(Y)").verdict == "undecided"
    saved = model(", R_Y=1", {}).check("P(Y)").to_dict()
    assert saved["verdict"] == "not-identified"
    saved["model"]["samples"] = model("", {}).check("P(X)").to_dict()["model"]["samples"]
    assert verify(saved).valid is False


def test_a_sample_need_not_see_what_only_selects():
    samples = [SELECTED, *seeing("AB")]
    model = Model("A -> B; R_A R_B; B -> S", mechanism="mar", samples=samples)
    result = model.check()
    assert result.verdict == "identified"
    assert "Sum out S" in str(result.prove())
    for changes in ({"query": "P(S=1)"}, {"model": result.model | {"known": ["S _||_ A"]}}):
        assert verify(result.to_dict() | changes).valid is False


@pytest.mark.parametrize(
    ("graph", "variables", "known"),
    [
        ("{T Y} -> S", {"T": 2, "S": 2}, "P(S=1 | T=1) = 0"),
        ("Y -> {S T}", {"Y": "Normal(m, var=1)", "S": "Bernoulli(Y>0)", "T": "Bernoulli(Y<0)"}, []),
    ],
)
def test_a_sample_of_no_units_is_refused(graph, variables, known):
    model = Model(graph, variables, known=known, samples=[{"given": "S=1, T=1"}])
    with pytest.raises(InputError, match=r"(?s)is empty.*\^"):
        model.check("E[Y]")
