import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq

from symident import Model
from symident.algebra.polynomials import Polynomials, RationalFunctions
from symident.algebra.quotients import Quotient
from symident.algebra.rings import RATIONALS
from symident.checker.tables.law import Law
from symident.law.tensor.joint import TensorLaw
from symident.law.tensor.quantities import evaluate
from symident.model.query_reader import read_query
from symident.model.tables import Layout

SPEC = Model(
    "X -> {T M Y}; T -> {M Y}; M -> {Y R_M}; R_M -> R_Y; Y -> R_Y",
    {"X": 3, "T": 2, "M": 2, "Y": 3},
    monotone=["M", "Y"],
).spec
LAYOUT = Layout(SPEC)


def test_a_margin_is_the_sum_of_products_of_entries():
    law = Law(LAYOUT, RATIONALS, RATIONALS.array([Fraction(1, k + 3) for k in range(LAYOUT.size)]))
    expected = np.zeros((3, 2), dtype=object)
    for cell in itertools.product(*map(range, LAYOUT.shape(tuple(SPEC.nodes)))):
        at = dict(zip(SPEC.nodes, cell, strict=True))
        entries = [law.table(n)[tuple(at[p] for p in LAYOUT.tables[n].scope)] for n in at]
        expected[at["M"] if at["R_M"] else 2, at["R_Y"]] += math.prod(entries)
    assert (law.margin(("M*", "R_Y")) == expected).all()
    assert law.probability((("M*", (0, 2)), ("R_Y", (0,)))) == expected[0, 0] + expected[2, 0]
    assert law.probability(()) == 1


@pytest.mark.parametrize(
    "text", ["P(Y | X)", "E[Y | do(T=1), X=0]^2 - 1/3", "OR(T, M)", "NIE(T, M, Y)", "P(R_Y=1)"]
)
def test_values_and_gradients_agree_with_the_engines(text):
    law, parts = Law.random(LAYOUT), read_query(SPEC, text).parts
    values, gradients = evaluate(TensorLaw(LAYOUT.tables, law.ring, law.point), parts, True)
    assert [law.value(part) for part in parts] == values[0].tolist()
    assert (law.gradients(parts) == gradients[:, 0].T).all()


def test_entries_may_be_polynomials():
    spec = Model("Y -> R_Y", {"Y": 2}).spec
    layout, ring = Layout(spec), Polynomials(range(3))
    y, _, seen = point = ring.point(3)
    assert Law(layout, ring, point).margin(("Y*",))[1] == y * seen
    ratios = np.array([Quotient(x, ring.number(Fraction(1))) for x in point])
    (part,) = read_query(spec, "P(R_Y=1 | Y=1) / 2").parts
    value = Law(layout, RationalFunctions(3), ratios).value(part)
    assert value.above == value.below * seen * fmpq(1, 2)


def test_the_cells_of_a_long_chain_sum_to_one():
    edges = [f"X{k} -> {{X{k + 1} R_X{k + 1}}}" for k in range(99)]
    layout = Layout(Model("; ".join(edges), {f"X{k}": 2 for k in range(100)}).spec)
    shape = zip(layout.observed, layout.shape(layout.observed), strict=True)
    values, rows = Law.random(layout).differentiate({n: np.ones((k, 1), int) for n, k in shape})
    assert values.tolist() == [1] and not rows.any()
