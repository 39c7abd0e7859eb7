"""A restated model has the same laws as the families, or says that it may not."""

import subprocess
import sys
from fractions import Fraction

import pytest
import sympy

from symident.algebra.rings import RATIONALS, to_fraction
from symident.law.tensor.finite_families import as_tables
from symident.law.tensor.joint import TensorLaw
from symident.law.tensor.symbolic import SymbolicLaw
from symident.model.declarations import read_constant
from symident.model.document import from_document
from symident.model.functions import symbol
from symident.model.question import Question
from symident.model.tables import Layout


def question(family, query="target", z=2, **keys):
    document = {"graph": "{Z X} -> Y", "variables": {"Z": z, "X": 2, "Y": family}, **keys}
    return Question.read(from_document(document), query)


def law_at(layout, truth):
    """Return the law at some parameters, with 1/5 for each other entry, and its named entries."""
    free = sympy.symbols(f"x:{layout.size}")
    point = dict.fromkeys(free, sympy.Rational(1, 5)) | {symbol(n): v for n, v in truth.items()}
    entries = SymbolicLaw(layout, free).at(point).point[:, 0]
    law = TensorLaw(layout.tables, RATIONALS, RATIONALS.array(entries))
    return law, dict(zip(layout.names, entries, strict=True))


@pytest.mark.parametrize(
    ("family", "z", "values", "equations"),
    [
        ("Bernoulli(expit(a + b*Z + c*X))", [1, 3, 4], "log(2) log(3) log(1/5)", 3),
        ("Bernoulli(expit(a + b*Z + c*X + d*Z*X))", 2, "log(2) log(3) log(1/5) log(7)", 0),
        ("Bernoulli(expit(a + b*(Z + X)))", "Bernoulli(expit(b))", "log(2) log(3)", 3),
        ("Bernoulli(a + b*Z + c*X)", "Bernoulli(1/3)", "1/2 -1/5 1/7", 2),
        ("Bernoulli(1 - a * b^Z * c^X)", 2, "1/2 3/2 1/7", 1),
        ("Binomial(2, expit(logit(a) + b*Z + c*X))", "Binomial(2, a)", "1/3 log(2) log(3)", 11),
        ("Categorical([a*Z + b*(1 - Z), c*X + b*(1 - X), 1 - a*Z - c*X - b*(2 - Z - X)])", 2,
         "1/3 1/4 1/5", 5),
    ],
)  # fmt: skip
def test_the_equations_hold_and_the_parameters_come_back(family, z, values, equations):
    asked = question(family, z=z)
    restated, layout = as_tables(asked), Layout(asked.spec)
    truth = {n: read_constant(n, v) for n, v in zip("abcd", values.split(), strict=False)}
    law, entries = law_at(layout, truth)
    sides = [side for _, side in restated.question.knowledge.equations]
    assert [to_fraction(law.value(side).value[0]) for side in sides] == [Fraction(0)] * equations
    assert restated.is_exact
    back = restated.parameters_at(entries)
    for name, value in truth.items():
        assert float(read_constant(name, back[name])) == pytest.approx(float(value))


@pytest.mark.parametrize(
    ("family", "query"),
    [
        ("Bernoulli(~ Z + X, link=probit)", "target"),  # Its equation is not algebraic.
        ("Bernoulli(~ Z * X, link=probit)", "Y.Z"),
        ("Bernoulli(a^2 * b^(Z + X))", "a"),  # The tables do not know the sign of a.
        ("Bernoulli(sqrt(a^2) * b^(Z + X))", "a"),
        ("Bernoulli(expit(a + b + c*(Z + X)))", "a"),
        ("Bernoulli(expit(a * (Z + b*X)))", "target"),
        ("Poisson(~ Z + X)", "target"),
    ],
)
def test_what_the_tables_cannot_say_is_not_restated(family, query):
    assert as_tables(question(family, query)) is None


def test_a_rational_family_is_restated_only_for_almost_every_law():
    family = "Bernoulli(a * (1 + b*Z) / (1 + c*X + b*Z*X))"
    assert as_tables(question(family)) is None
    assert as_tables(question(family, known="b = 0"), generically=True) is None
    asked = question(family)
    restated, layout = as_tables(asked, generically=True), Layout(asked.spec)
    assert not restated.is_exact and not restated.holds_everywhere
    truth = {"a": "1/3", "b": "1/2", "c": "2"}
    law, entries = law_at(layout, {name: sympy.Rational(x) for name, x in truth.items()})
    ((_, side),) = restated.question.knowledge.equations
    assert law.value(side).value[0] == 0
    assert restated.parameters_at(entries).items() >= truth.items()


def test_a_redundant_model_is_restated_for_what_its_tables_determine():
    restated = as_tables(question("Bernoulli(expit(a + b + c*(Z + X)))", "exp(a + b)"))
    assert restated.definitions == ("exp(a + b) = P(Y=1|Z=0,X=0)/P(Y=0|Z=0,X=0)",)


@pytest.mark.parametrize(
    ("ranges", "is_exact"), [({"p": "(0, 1)"}, True), ({"p": "(0, 1/2)"}, False)]
)
def test_a_range_that_cuts_the_tables_is_flagged(ranges, is_exact):
    assert as_tables(question(2, z="Bernoulli(p)", parameters=ranges)).is_exact is is_exact


def test_plain_tables_do_not_load_sympy():
    script = (
        "import sys, symident\n"
        "model = symident.Model('Y -> R_Y', {'Y': 2})\n"
        "model.bounds({'Y': [0, 1, None]}, 'P(Y=1)')\n"
        "assert 'sympy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_too_many_entries_are_refused_before_a_row_is_written(monkeypatch):
    monkeypatch.delattr("symident.law.tensor.finite_families.family_rows")
    variables = {"A": 44, "Y": "Categorical(~ A, levels=4)"}
    spec = from_document({"graph": "A -> Y -> R_Y", "variables": variables})
    assert as_tables(Question.read(spec, "target")) is None
