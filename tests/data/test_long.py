import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symident import InputError, Model
from symident.data.matching import read_sample
from symident.data.reading import Reading

GRAPH = "X -> Y4 -> Y_8; R_Y4; R_Y_8"
SPACES = dict.fromkeys(["X", "Y4", "Y_8"], "continuous")
SPEC = Model(GRAPH, SPACES).spec
LONG = pd.DataFrame(
    {
        "id": list("aabcdd"),
        "week": [4, 8, 4, 8, 4, 8],
        "X": [1, 1, 2, 3, 4, 4],
        "Y": [0.5, 1.5, 2.5, 3.5, 4.5, 5.5],
    }
)
WIDE = {"X": [1, 2, 3, 4], "Y4": [0.5, 2.5, np.nan, 4.5], "Y_8": [1.5, np.nan, 3.5, 5.5]}


def read(data, spec=SPEC, **more):
    return read_sample(spec, data, Reading(**{"id": "id", "time": "week", **more}))


def assert_wide(sample):
    order = np.argsort(sample.values["X"])
    for name, expected in WIDE.items():
        np.testing.assert_array_equal(sample.values[name][order], expected)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.permutations(range(6)), st.sampled_from(["{}", "{}.0", "0{}", "Week {}", "V{}"]))
def test_neither_the_order_of_rows_nor_the_spelling_of_times_matters(order, style):
    assert_wide(read(LONG.assign(week=LONG.week.map(style.format)).iloc[order]))


def test_a_covariate_may_be_written_once_and_a_code_covers_every_visit():
    data = LONG.assign(X=["1", "1.0", 2, 3, "NA", 4])
    data.loc[6], data.loc[7] = ["b", 8, None, 99], ["c", 4, 3, 99]
    assert_wide(read(data, na="Y=99"))


def test_a_visit_that_the_model_lacks_is_named_and_its_unit_still_counts():
    sample = read(pd.concat([LONG, pd.DataFrame([["e", 6, 5, 0.0]], columns=LONG.columns)]))
    assert len(sample.rows) == 5
    assert "where week is 6, so what was measured then was not used: row 7." in sample.notes[1]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"week": [4, 8, 4, 8, 4, "4.0"]}, {}, "id d is repeated at week 4, in rows 5 and 6"),
        ({"X": [1, 7, 2, 3, 4, 4]}, {}, "within id a: it holds '1' in row 1 and '7' in row 2"),
        ({"w": [1, 1, 1, 1, 1, 2]}, {"weights": "w"}, "w changes within id d.*one count, weight"),
        ({"week": ["2020-01-04", "2020-01-08"] * 2 + ["x", "y"]}, {}, "numbers the visits"),
        ({"week": np.where(LONG.week == 4, "day 4", "week 8")}, {}, "no row has that time"),
        ({"week": [4, 8, 4, 8, None, 8]}, {}, "row 5 is empty, and every row needs a time"),
        ({"id": list("aAbcdd")}, {}, "row 2 .* only in letter case"),
        ({"Y": [1, "x", 2, 3, 4, 5]}, {}, "Column Y, row 2 holds 'x'"),
        ({}, {"time": None}, "id a is repeated, in rows 1 and 2.*add --time"),
        ({}, {"id": None}, "need --id too"),
        ({}, {"id": None, "time": None}, "add --id id --time week"),
    ],
)
def test_faults_are_named_by_their_rows(change, options, message):
    with pytest.raises(InputError, match=message):
        read(LONG.assign(**change), **options)


def test_a_gap_is_named_where_the_model_allows_none():
    with pytest.raises(InputError, match=r'in row 4 \(id c\).*mechanism = "mar"'):
        read(LONG, Model(GRAPH, SPACES, monotone=["Y4", "Y_8"]).spec)
    with pytest.raises(InputError, match="id c, from row 4, has no row at week 4"):
        read(LONG, Model("X -> Y4 -> Y_8; R_Y_8", SPACES).spec)


@pytest.mark.parametrize("name", ["id", "animal"])
def test_visits_that_are_read_as_units_get_a_hint(name):
    spec = Model("X -> Y", {"X": "continuous", "Y": "continuous"}).spec
    assert f"--cluster {name}" in read_sample(spec, LONG.rename(columns={"id": name})).notes[0]


def test_one_sample_may_be_long_and_another_wide():
    spec = Model(GRAPH, SPACES, samples=[{"name": "trial"}, {"name": "survey", "sees": ["X"]}]).spec
    sample = read({"trial": LONG, "survey": {"X": [7, 8, 99]}}, spec, na="Y=77")
    assert_wide(sample.take(sample.origin == 0))
    assert len(sample.rows) == 7


def test_a_column_of_indicators_must_agree_with_the_gaps():
    assert_wide(read(LONG.assign(R_Y=1, R=7)))
    with pytest.raises(InputError, match="Column R_Y, row 2 holds '0', while Y_8 is seen"):
        read(LONG.assign(R_Y=[1, 0, 1, 1, 1, 1]))


@pytest.mark.parametrize("other", ["1.0", "01"])
def test_two_spellings_of_a_number_are_not_taken_for_two_ids(other):
    assert_wide(read(LONG.assign(id=["1", "1", "1.1", "1.10", "10", "10"])))
    with pytest.raises(InputError, match="Spell them alike"):
        read(LONG.assign(id=["1", other, "2", "3", "4", "4"]))
