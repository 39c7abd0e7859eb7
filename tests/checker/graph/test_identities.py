"""The exact test of an identity agrees with arithmetic on a random law."""

import contextlib
import itertools
import random

import pytest

from symident import Model
from symident.certificates import steps
from symident.certificates.terms import over, times
from symident.checker.graph.identities import are_equal
from symident.checker.graph.reasons import Factorisation
from symident.checker.tables.law import Law
from symident.errors import UnsettledError
from symident.model.effects import written_out
from symident.model.expressions import Causal, Sum, Term
from symident.model.tables import Layout

Y_DO_X = Term(("Y",), do=("X",))
FORMULAS = [
    Term(("Y",)),
    Term(("Y",), ("X",)),
    over(Term(("X", "Y")), Term(("X",))),
    Sum(("Z",), times(Term(("Y",), ("X", "Z")), Term(("Z",)))),
    Sum(
        ("Z",),
        times(Term(("Z",), ("X",)), Sum(("X",), times(Term(("Y",), ("X", "Z")), Term(("X",))))),
    ),
]


def test_a_formula_is_accepted_just_where_it_has_the_true_value():
    rng, accepted = random.Random(0), set()
    for _ in range(60):
        pairs = itertools.combinations(["U", *rng.sample("XZ", 2), "Y"], 2)
        edges = [f"{a} -> {b}" for a, b in pairs if rng.random() < 0.65]
        spec = Model("; ".join(["U X Y Z", *edges]), dict.fromkeys("UXYZ", 2), latent="U").spec
        law = Law.random(Layout(spec))
        truth = law.value(Causal((("Y", (1,)),), (), (("X", (1,)),)))
        for formula in FORMULAS:
            is_true = law.value(written_out(spec, formula, {"X": 1, "Y": 1})) == truth
            is_accepted = False
            with contextlib.suppress(UnsettledError):
                is_accepted = are_equal(spec, Y_DO_X, formula)
            assert is_accepted == is_true, (edges, formula)
            accepted.update([formula] if is_accepted else [])
    assert accepted == set(FORMULAS)


def test_a_divisor_that_dropout_can_make_zero_is_not_cancelled():
    spec = Model("X; Y; R_X -> R_Y", monotone=["X", "Y"]).spec
    both = Term(("R_X", "R_Y"))
    with pytest.raises(UnsettledError, match="dropout"):
        are_equal(spec, both, over(times(both, both), both))


@pytest.mark.parametrize(
    ("graph", "query", "claim"),
    [
        ("Z -> {X Y}; X -> Y", "P(Y | do(X))", (("X",), ("Y",), ("Z",), (), ("X",))),
        ("X -> Y; X -> R_Y; X -> W", "target", (("W",), ("Y",), ("X",))),
    ],
)
def test_an_identity_names_its_independences(graph, query, claim):
    model = Model(graph)
    last = steps.from_document(model.check(query).steps[-1])
    assert Factorisation(model.spec).reasons(last).independences == (steps.Independence(*claim),)
