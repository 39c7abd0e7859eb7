"""The laws that meet restrictions and inequalities, against counts and plain definitions."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from symident import Model
from symident.algebra import restricted
from symident.algebra.rings import FLOATS, RATIONALS
from symident.checker.findings import WrongError
from symident.checker.tables import pairs, pieces
from symident.checker.tables.exact import ExactLaw, read_law
from symident.errors import InputError, UnsettledError
from symident.law.tensor import points
from symident.law.tensor.joint import TensorLaw
from symident.law.tensor.restrictions import inhabited_first
from symident.model.query_reader import read_knowledge
from symident.model.tables import Layout

THREE = "A -> B -> C; A -> C; R_A R_B R_C"
BINARY = dict.fromkeys("ABC", 2)
SHIFT = "E[C | R_C=0] = E[C | R_C=1] + 1/10"


def solved(graph, variables=BINARY, **keys):
    spec = Model(graph, variables, **keys).spec
    layout, knowledge = Layout(spec), read_knowledge(spec)
    maps = inhabited_first(layout, knowledge, np.random.default_rng(0))
    return layout, knowledge, [each.piece for each in maps]


@pytest.mark.parametrize(
    ("graph", "keys", "dimension"),
    [
        # These are saturated: they have a parameter for each free cell of the observed law.
        (THREE, {"mechanism": "mar"}, 26),
        (THREE, {"mechanism": "no-self-censoring"}, 26),
        (THREE, {"mechanism": "111 -> 110 -> 100; 111 -> 101 -> 100"}, 8 + 4 + 4 + 2 - 1),
        (THREE, {"mechanism": "acmv", "monotone": [*"ABC"]}, 14),
        ("A -> B -> C; R_A R_B R_C", {"mechanism": "ncmv", "monotone": [*"ABC"]}, 14 - 2),
        (THREE, {"mechanism": "~ R_A*A + R_B*B + R_C*C + R_A:R_B"}, 7 + 7),
        (THREE, {"mechanism": "no-self-censoring", "known": ["P(R_A=1) = 0.7"]}, 25),
        (THREE, {"mechanism": "mar", "known": ["P(R_A=1) = 0.7"]}, 25),
        (THREE, {"mechanism": "ccmv", "known": ["OR(A, B) = 2", "P(C=1 | A=0, B=0) = 0"]}, 26 - 2),
        ("A -> B; A -> R_A -- R_B; B -> R_B; C", {}, 4 + 5),
        ("A -> C; B -> C -> R_C", {"known": [SHIFT, "P(A=1) = 0.2"]}, 8 - 2),
    ],
)
def test_a_restricted_model_is_one_piece_with_exact_laws(graph, keys, dimension):
    layout, knowledge, (piece,) = solved(graph, **keys)
    assert layout.size - piece.codimension == dimension
    assert [each.codimension for each in pieces.split(layout, knowledge)] == [piece.codimension]
    point = points.valid_point(layout, piece, np.random.default_rng(1), 5)
    law = ExactLaw(layout, RATIONALS.array(point))
    law.require_valid("drawn")
    pairs.require_equations(law, replace(knowledge, unlisted=knowledge.restrictions), "drawn")
    assert (piece.complete(RATIONALS, law.point[:, None])[:, 0] == law.point).all()


def test_laws_that_are_missing_at_random_by_definition_lie_on_the_piece():
    layout, _, (piece,) = solved(THREE, mechanism="mar")
    rng, mechanism = np.random.default_rng(0), np.zeros((2,) * 6)
    for pattern in [*np.ndindex(2, 2, 2)][:-1]:
        mechanism[..., *pattern] = rng.uniform(0.02, 0.12, [1 + seen for seen in pattern])
    mechanism[..., 1, 1, 1] = 1 - mechanism.sum(axis=(3, 4, 5))
    joint = rng.dirichlet(np.ones(8)).reshape(2, 2, 2, 1, 1, 1) * mechanism
    margins = [joint.sum(axis=tuple(range(k + 1, 6))) for k in range(6)]
    point = np.concatenate([(each[..., 1] / each.sum(axis=-1)).ravel() for each in margins])
    law = TensorLaw(layout.tables, FLOATS, point)
    assert law.margin(tuple(layout.spec.nodes))[..., 0, 0] == pytest.approx(joint)
    gaps, normals = piece.measure(FLOATS, point[:, None], gradient=True)
    assert np.abs(gaps).max() < 1e-12 and np.linalg.matrix_rank(normals[:, 0], 1e-9) == 63 - 26


def test_an_independence_that_holds_in_two_ways_has_two_pieces():
    _, _, found = solved("A -> B -> C", known=["A _||_ C"])
    assert [piece.codimension for piece in found] == [1, 1]


def test_an_equation_that_factors_under_a_restriction_keeps_both_factors():
    """B is independent of R_B if it is independent of A, or if R_B is."""
    _, _, found = solved("A -> B -> R_B; A -> R_B; C", known=["B _||_ R_B | A", "OR(B, R_B) = 1"])
    assert len(found) == 2


def test_the_checker_refuses_a_piece_that_is_too_small(monkeypatch):
    layout, knowledge, _ = solved(THREE, mechanism="no-self-censoring")
    _, _, (smaller,) = solved(THREE, mechanism="no-self-censoring", known=["P(R_A=1) = 0.7"])
    forged = restricted.Split([smaller], smaller, knowledge.restrictions)
    monkeypatch.setattr(restricted, "pieces", lambda *_: forged)
    with pytest.raises(UnsettledError, match="may not be all"):
        pieces.split(layout, knowledge)


def test_the_checker_tests_a_restriction_that_is_not_listed():
    layout, knowledge, _ = solved(THREE, mechanism="no-self-censoring")
    law = ExactLaw(layout, RATIONALS.array(points.small_point(layout, np.random.default_rng(0), 9)))
    with pytest.raises(WrongError, match="does not satisfy R_A _"):
        pairs.require_equations(law, replace(knowledge, unlisted=knowledge.restrictions), "first")


def test_a_law_is_drawn_strictly_inside_narrow_inequalities():
    known = ["0.3 < P(A=1) < 0.3001", "1 <= logOR(A, C) <= 1.01", "A _||_ C | B=0"]
    layout, knowledge, (piece,) = solved("A -> B -> C; A -> C", known=known)
    point = points.valid_point(layout, piece, np.random.default_rng(0), 5)
    (a, b), (c, d) = TensorLaw(layout.tables, FLOATS, FLOATS.array(point)).margin(("A", "C"))
    assert 0.3 < c + d < 0.3001 and 1 < np.log(a * d / b / c) < 1.01
    assert pieces.split(layout, knowledge)


def test_a_law_on_an_edge_is_read_only_if_the_inequality_allows_it():
    weak, strict = (
        Layout(Model("A", {"A": 2}, known=[f"P(A=1) {x} 1/2"]).spec) for x in ("<=", "<")
    )
    assert not read_law(weak, {"P(A=1)": "1/2"}, "first").is_inside
    assert not points.is_valid(weak, [Fraction(1, 2)])
    with pytest.raises(WrongError, match="does not satisfy"):
        read_law(strict, {"P(A=1)": "1/2"}, "first")


@pytest.mark.parametrize(
    ("known", "error", "message"),
    [
        (["A _||_ B", "OR(A, B) = 2"], InputError, r"A _\|\|_ B and OR\(A, B\) = 2 together"),
        (["A _||_ B", "logOR(A, B) > 0.2"], InputError, "fixes its sides"),
        (["P(B=1 | A) > 0.6", "P(B=1) < 0.5"], UnsettledError, "room to spare"),
    ],
)
def test_statements_that_no_law_meets(known, error, message):
    with pytest.raises(error, match=message):
        solved("A -> B", {"A": 2, "B": 2}, known=known)
