"""The symbolic map, against enumeration and against sympy's own calculus."""

import json

import pytest
import sympy

import symident
from tests.oracle import Toy


@pytest.mark.parametrize(
    ("graph", "levels"),
    [
        ("Z -> Y -> R_Y", {"Z": 3, "Y": 2}),
        ("X -> Y -> R_X -> R_Y; X -> R_Y", 2),
        ("M -> Y; M -> R_M; Y -> R_Y", 2),
    ],
)
def test_the_map_its_derivative_and_its_determinant(graph, levels):
    toy = Toy.of(graph, levels)
    actual = toy.model().jacobian()
    point = {p: sympy.Rational(1, k + 3) for k, p in enumerate(actual.parameters)}
    law = toy.read({name: str(point[p]) for p, name in actual.parameters.items()})
    assert sorted(e.subs(point) for e in actual.equations.values()) == sorted(
        toy.observed(law).values()
    )
    expected = sympy.Matrix(list(actual.equations.values())).jacobian(list(actual.parameters))
    assert (actual.matrix - expected).expand().is_zero_matrix
    numbers = expected.subs(point)
    assert actual.rank == numbers.rank()
    rows = [list(actual.equations).index(cell) for cell in actual.minor_rows]
    minor = numbers[rows, :].det() if rows else 0
    assert actual.determinant.subs(point) == minor
    assert (minor != 0) == (actual.rank == len(point))
    assert toy.model().observed_law() == actual.equations


def test_the_determinant_shows_the_exceptional_set(run):
    assert "(p2 - p3)" in run("jacobian", "shadow-variable").stdout.splitlines()[-1]
    assert json.loads(run("jacobian", "criss-cross-binary", "--json").stdout)["rank"] == 8


def test_a_check_does_not_need_the_map_expanded():
    model = symident.Model(
        "; ".join(f"X{i} -> {{X{i + 1} R_X{i + 1}}}" for i in range(12))
    ).with_levels(2)
    assert model.check().verdict == "identified"
    with pytest.raises(symident.LimitError):
        model.jacobian()
