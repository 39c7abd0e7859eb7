"""One query has one value, whichever back end computes it."""

from fractions import Fraction

import numpy as np
import pytest
import sympy

from symident import Model
from symident.algebra.rings import Objects
from symident.errors import InputError
from symident.law.closed_form.joint import ClosedFormLaw, NoClosedFormError
from symident.law.quadrature.joint import numeric
from symident.law.quadrature.quantities import Quantities
from symident.law.tensor.joint import TensorLaw
from symident.model.query_reader import read_query
from symident.model.tables import Layout

GRAPH = "X -> {T M Y}; T -> {M Y}; M -> Y"
TABLES = Model(GRAPH, {"X": 3, "T": 2, "M": 2, "Y": [1, 4]}).spec
NORMAL = {
    "X": "Normal(0, var=1)",
    "T": "Bernoulli(Phi(X))",
    "M": "Normal(X + 2*T, var=1)",
    "Y": "Normal(X + 3*T + b*M, var=1)",
}


def cell(spec, text):
    return read_query(spec, text).cells[0][1]


def by_quadrature(spec, expr, values):
    model = numeric(spec)
    return Quantities(model, None, [expr]).at(model.vector(values)).values[0]


@pytest.mark.parametrize(
    "text",
    [
        "P(T=1 | Y=4, X>0)",
        "E[Y*M | T=1]^2",
        "OR(M, Y | X=2)",
        "P(Y=4 | do(T=1), M=0)",
        "NIE(T, M, Y)",
        "NDE(T, M, Y)",
    ],
)
def test_the_three_back_ends_agree_on_tables(text):
    layout, expr = Layout(TABLES), cell(TABLES, text)
    values = {name: Fraction(1 + k * k % 11, 29) for k, name in enumerate(layout.names)}
    point = np.array(list(values.values()), dtype=object)
    exact = TensorLaw(layout.tables, Objects(Fraction), point).value(expr).value[0]
    formula = ClosedFormLaw(TABLES).value(expr)
    assert formula.xreplace({s: sympy.S(values[s.name]) for s in formula.free_symbols}) == exact
    assert by_quadrature(TABLES, expr, values) == pytest.approx(float(exact))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("E[Y | do(T=1), X=1]", 19),
        ("E[M | do(X=0)]", 1),
        ("NIE(T, M, Y)", 10),
        ("NDE(T, M, Y)", 3),
    ],
)
def test_closed_forms_and_quadrature_agree_on_normal_laws(text, expected):
    spec = Model(GRAPH, NORMAL).spec
    formula = ClosedFormLaw(spec).value(cell(spec, text))
    assert formula.xreplace(dict.fromkeys(formula.free_symbols, 5)) == expected
    assert by_quadrature(spec, cell(spec, text), {"b": 5}) == pytest.approx(expected)


def test_a_variable_that_ranges_over_its_values_is_not_set_to_zero():
    spec = Model(GRAPH, NORMAL).spec
    with pytest.raises(NoClosedFormError):
        ClosedFormLaw(spec).value(cell(spec, "P(T=1 | do(X))"))


def test_a_confounder_that_the_treatment_causes_leaves_no_natural_effect():
    spec = Model(GRAPH, NORMAL).spec
    with pytest.raises(InputError, match="X causes T, which bears on both M and Y"):
        ClosedFormLaw(spec).value(cell(spec, "NDE(X, M, Y)"))
