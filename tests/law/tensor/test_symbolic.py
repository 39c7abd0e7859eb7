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
    found = toy.model().jacobian()
    point = {p: sympy.Rational(1, k + 3) for k, p in enumerate(found.parameters)}
    law = toy.read({name: str(point[p]) for p, name in found.parameters.items()})
    assert sorted(e.subs(point) for e in found.equations.values()) == sorted(
        toy.observed(law).values()
    )
    expected = sympy.Matrix(list(found.equations.values())).jacobian(list(found.parameters))
    assert (found.matrix - expected).expand().is_zero_matrix
    numbers = expected.subs(point)
    assert found.rank == numbers.rank()
    rows = [list(found.equations).index(cell) for cell in found.minor_rows]
    minor = numbers[rows, :].det() if rows else 0
    assert found.determinant.subs(point) == minor
    assert (minor != 0) == (found.rank == len(point))
    assert toy.model().observed_law() == found.equations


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
