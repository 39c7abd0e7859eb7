"""The arithmetic, against Python's integers, numpy and networkx."""

import itertools
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from flint import arb, ctx
from hypothesis import given
from hypothesis import strategies as st

from symident.algebra import contraction, fields, varieties
from symident.algebra.linear import Echelon
from symident.algebra.polynomials import Polynomials
from symident.algebra.rings import FLOATS, RATIONALS, Residues
from symident.model import independence

seeds = st.integers(0, 2**32).map(np.random.default_rng)


@given(seeds)
def test_residues_multiply_and_invert_as_integers_do(rng):
    ring = Residues.random(rng)
    p = ring.prime
    a, b = (np.append(ring.draw(rng, 40), [1, p - 1, p - 1]) for _ in range(2))
    assert ring.mul(a, b).tolist() == [
        x * y % p for x, y in zip(a.tolist(), b.tolist(), strict=True)
    ]
    assert ring.inverse(a).tolist() == [pow(x, -1, p) for x in a.tolist()]
    assert ring.fraction(ring.number(Fraction(-355, 113))) == Fraction(-355, 113)


@given(seeds, st.booleans())
def test_contraction_and_its_gradient_match_einsum(rng, chunked):
    sizes = dict(zip("abcde", rng.integers(2, 4, 5).tolist(), strict=True))
    scopes = [
        "".join(rng.permutation(list(sizes))[: rng.integers(0, 4)])
        for _ in range(rng.integers(1, 6))
    ]
    arrays = [rng.random([*(sizes[c] for c in s), *rng.choice([1, 3], 2)]) for s in scopes]
    factors = [(tuple(s), array) for s, array in zip(scopes, arrays, strict=True)]
    keep = "".join(c for c in "db" if c in "".join(scopes))
    inputs = ",".join(f"{s}..." for s in scopes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contraction, "_CHUNK", 1 if chunked else 2**21)
        table = contraction.contract(FLOATS, factors, keep)
        total, *gradients = contraction.differentiate(FLOATS, factors, len(factors))
    assert np.allclose(table, np.einsum(f"{inputs}->{keep}...", *arrays))
    assert np.allclose(total, np.einsum(f"{inputs}->...", *arrays))
    for i, gradient in enumerate(gradients):
        others = [np.ones_like(a) if j == i else a for j, a in enumerate(arrays)]
        assert np.allclose(gradient, np.einsum(f"{inputs}->{scopes[i]}...", *others))


@given(seeds)
def test_an_echelon_form_gives_the_kernel(rng):
    ring = Residues.random(rng)
    matrix = rng.integers(0, 2, (rng.integers(1, 6), 6))
    echelon = Echelon.of(matrix, ring)
    assert echelon.rank == np.linalg.matrix_rank(matrix)
    for k in range(len(echelon.free)):
        assert not ring.dot(matrix, echelon.kernel_vector(k)).any()
    for unit, determined in zip(np.eye(6, dtype=np.int64), echelon.determined, strict=True):
        in_row_space = np.linalg.matrix_rank(np.vstack([matrix, unit])) == echelon.rank
        assert determined == in_row_space == (len(echelon.moving(unit)) == 0)


@given(seeds)
def test_d_connection_matches_networkx(rng):
    graph = nx.DiGraph(edge for edge in itertools.combinations("abcdef", 2) if rng.random() < 0.35)
    graph.add_nodes_from("abcdef")
    parents = {name: tuple(graph.predecessors(name)) for name in graph}
    source, cut, *rest = rng.permutation(list(graph)).tolist()
    given = set(rest[: rng.integers(0, 3)])
    found = independence.connected(
        parents, independence.children_of(parents), [source], given, [cut]
    )
    graph.remove_edges_from(list(graph.in_edges(cut)))
    others = set(graph) - given - {source}
    assert set(found) - {source} == {
        n for n in others if not nx.is_d_separator(graph, source, n, given)
    }


def test_a_component_where_a_slope_vanishes_is_not_lost():
    """With a = x - 1/2 and b = y - 1/2, a z = b / 2 and a (z - 1/3) = 0 hold at a = b = 0."""
    x, y, z = Polynomials(range(3)).context.gens()
    a, b = (2 * x - 1) / 2, (2 * y - 1) / 2
    pieces = varieties.decompose([a * z - b / 2, a * (3 * z - 1)], [], [[0], [1], [2]])
    start = RATIONALS.array([Fraction(2, 5), Fraction(3, 7), Fraction(5, 11)])[:, None]
    points = [[str(v) for v in piece.complete(RATIONALS, start)[:, 0]] for piece in pieces]
    assert len(points) == 2
    assert ["1/2", "1/2", "5/11"] in points
    assert "1/3" in [point[2] for point in points]


def test_algebraic_numbers_are_recognised_and_exact():
    with ctx.workprec(1200):
        root = arb(2).root(3)
        values = [fields.midpoint(x) for x in (root / 3, (1 + root) / (5 - root**2))]
    field, coefficients = fields.recognise_algebraic(values, 1000, 4)
    a, b = (field.element(c) for c in coefficients)
    assert a * a * a * 27 == 2
    assert b == (1 + 3 * a) / (5 - 9 * a * a)
    assert (a * 3000).floor() == 1259
