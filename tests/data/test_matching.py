"""Matching a table to a model."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symident
from symident import InputError
from symident.data.matching import cell_masses, read_sample
from symident.data.missingness import patterns
from symident.data.reading import Reading
from symident.model.tables import Layout
from tests.data.cases import NAN, VISITS, model, read


@pytest.mark.parametrize(
    "column",
    [
        [0.0, 1.0, NAN],
        pd.array([0, 1, None], dtype="Int64"),
        pd.array([0, 1, None], dtype="int8[pyarrow]"),
        pd.array([False, True, None], dtype="boolean"),
        pd.Categorical([0, 1, None], categories=[1, 0]),
        pd.array(["0", "1.0", None], dtype="string"),
        [False, np.True_, pd.NA],
        ["FALSE", "TRUE", "NA"],
    ],
)
@pytest.mark.parametrize("space", [2, "Bernoulli(p)", "continuous"])
def test_zero_one_and_missing_in_any_type(space, column):
    sample = read(space, column)
    np.testing.assert_array_equal(sample.values["Y"], [0, 1, NAN])
    assert sample.values["R_Y"].tolist() == [1, 1, 0]


def test_a_declared_level_is_not_missing():
    sample = read(["None", "NA"], ["NA", "none", None, ""])
    np.testing.assert_array_equal(sample.values["Y"], [1, 0, NAN, NAN])
    assert "NA is a declared level" in sample.notes[0]


def test_labels_that_differ_only_in_case_are_kept_apart():
    assert read(["aa", "Aa", "AA"], ["AA", "aa", "Aa"]).values["Y"].tolist() == [2, 0, 1]
    with pytest.raises(InputError, match="row 1 holds 'aA'"):
        read(["aa", "Aa", "AA"], ["aA"])


@pytest.mark.parametrize("na", ["B=99", ["b = 99.0"], {"B": 99}, {"B": [98, 99]}])
def test_a_code_for_one_column(na):
    data = {"A": [99, 1], "B": [5, 99]}
    sample = read_sample(model("A -> B -> R_B"), data, Reading(na=na))
    np.testing.assert_array_equal([sample.values["A"], sample.values["B"]], [[99, 1], [5, NAN]])
    with pytest.raises(InputError, match=r"Column A, row 1 .* COLUMN=CODE"):
        read_sample(model("A -> B -> R_B"), data, Reading(na=99))


def test_a_code_leaves_counts_alone_and_one_that_is_idle_is_noted():
    data = {"Y": [0, 99], "n": [99, 1]}
    sample = read_sample(model(variables={"Y": 2}), data, Reading(counts="n", na=[99, "-9"]))
    assert sample.counts.tolist() == [99, 1]
    assert sample.notes == ("No cell holds -9, which was named as missing.",)


@pytest.mark.parametrize(
    ("space", "column", "message"),
    [
        ("continuous", [1, "high"], "Column Y, row 2 holds 'high', which is not a number"),
        (2, [0, 2, 3], "row 2 holds '2', which is not a level.* 1 more row"),
        (2, [0.5], "row 1 holds '0.5'"),
        (["low", "high"], ["hihg"], "Did you mean high"),
        (["low", "high"], [0, 1], "row 1 holds '0', which is not a level"),
        ("Poisson(r)", [1, 1.5], "row 2 .* outside the support"),
        ("Poisson(r)", [-1], "row 1 .* outside the support"),
        ("Gamma(shape=k, rate=r)", [1, 0], "row 2 .* above 0"),
        ("TwoPart(positive=p, mean=m, shape=k)", [0, -1], "row 2 .* 0 or more"),
        ("Binomial(2, p)", [2, 3], "row 2 holds '3'"),
        ("Normal(m, var=v)", [None, None], "Column Y has no seen value in rows 1 to 2"),
        ("Normal(m, var=v)", pd.to_datetime(["2020-01-01"]), "not a number"),
        (2, [[1], [0]], "holds lists"),
    ],
)
def test_a_bad_value_is_named_with_its_column_and_row(space, column, message):
    with pytest.raises(InputError, match=message):
        read(space, column)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([1, -1], "row 2 .* cannot be negative"),
        ([0, 0], "Every count .* is zero"),
        ([1, None], "row 2 is empty"),
        (["1/0", 1], "row 1 .* not a number"),
        ([1e308, 1e308], "too large"),
    ],
)
def test_bad_counts(counts, message):
    with pytest.raises(InputError, match=message):
        read_sample(model(variables={"Y": 2}), {"Y": [0, 1], "n": counts}, Reading(counts="n"))


def test_counts_and_weights_are_exact():
    spec = model(variables={"Y": 2})
    data = {"Y": [0, 0, None, 1], "p": ["1/3", 0.1, Fraction(1, 7), 0], "w": [3, 0.2, 1, 1]}
    sample = read_sample(spec, data, Reading(counts="p", weights="w"))
    assert cell_masses(Layout(spec), sample) == {(0,): Fraction(51, 50), (2,): Fraction(1, 7)}
    assert "row 4" in sample.notes[0]


def test_a_column_of_counts_that_is_not_used_is_noted():
    assert "--counts count" in read_sample(model(), {"Y": [1, None], "count": [5, 6]}).notes[0]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), st.integers(0, 9)), max_size=20))
def test_cells_and_patterns_against_counting(rows):
    rows = [(0, 3, 1), (2, 0, 1), *rows]
    spec = model(VISITS, {"A": 2, "B": 3})
    frame = pd.DataFrame(rows, columns=["A", "B", "n"])
    sample = read_sample(spec, frame, Reading(counts="n", na=["A=2", "B=3"]))
    units = [(a, b) for a, b, n in rows for _ in range(n)]
    assert cell_masses(Layout(spec), sample) == Counter(units)
    assert patterns(spec, sample) == Counter(
        ("A",) * (a == 2) + ("B",) * (b == 3) for a, b in units
    )


@pytest.mark.parametrize("kind", ["Int64", "boolean", "float"])
def test_a_formula_runs_on_a_frames_counts(kind):
    frame = pd.DataFrame({"Z": [0, 0, 0, 1, 1], "Y": [0, 1, None, 1, 1]}).astype(kind)
    result = symident.Model("Z -> Y; Z -> R_Y").check("P(Y=1)")
    counts = frame.value_counts(dropna=False)
    for table in (counts, counts.to_dict()):
        assert result.evaluate(table) == {"P(Y=1)": Fraction(7, 10)}
