"""Empty rows, and the patterns of missing values that a model allows."""

import numpy as np
import pandas as pd
import pytest

import symident
from symident import InputError, Model
from symident.data.matching import read_sample
from symident.data.missingness import patterns
from symident.data.reading import Reading
from tests.data.cases import NAN, SINGLE, VISITS, model

PAIR = symident.Model("X -> Y; R_X; R_Y", {"X": 2, "Y": 2}).spec
VECTOR = "MultivariateNormal([m, n], cov=[[1, 0], [0, 1]])"


@pytest.mark.parametrize(
    ("spec", "text", "units", "note"),
    [
        (SINGLE, "Y\n1\n\n0\n\n", 4, "Counted the empty rows 3 and 5"),
        (SINGLE, 'Y\n1\n""\n0\n', 3, "Counted the empty row 3"),
        (SINGLE, "Y\n1\nNA\n0\n\n", 3, "Passed over the blank row 5"),
        (PAIR, "X,Y\n1,\n,\n\n,0\n", 3, "Counted the empty row 3"),
    ],
)
def test_an_empty_row_is_never_lost_in_silence(saved, spec, text, units, note):
    sample = read_sample(spec, saved(text))
    assert len(sample.rows) == units
    assert note in " ".join(sample.notes)


def test_a_blank_row_among_written_missing_values_is_ambiguous(saved):
    with pytest.raises(InputError, match="Row 3 of the data is blank"):
        read_sample(SINGLE, saved("Y\n1\n\nNA\n0\n"))


@pytest.mark.parametrize(
    ("spec", "data", "message"),
    [
        (model("U -> Y -> R_Y"), {"Y": [1]}, "no column U.* Is U latent"),
        (model("y -> Y -> R_Y"), {"Y": [1]}, "no column y"),
        (model("A -> B -> R_B"), {"A": [1, None], "B": [1, 1]}, "A, row 2 is empty.* R_A"),
        (model(), {"Y": [1, None], "R_Y": [1, 1]}, "R_Y, row 2 holds '1', while Y is missing"),
        (
            model("A -> B -> S", indicators={"S": {"of": ["A", "B"]}}),
            {"A": [1, 1], "B": [1, None]},
            "B, row 2 is empty, while A is seen",
        ),
        (model(VISITS), {"A": [1, 1, None], "B": [1, None, None]}, r'monotone = \["A", "B"\]'),
        (model(VISITS), {"A": [1, None], "B": [1, None]}, "one indicator"),
        (model(VISITS, monotone=["A", "B"]), {"A": [1, None], "B": [1, 1]}, "B is seen .* row 2"),
        (model(variables={"Y": VECTOR}), {"Y[1]": [1, 2], "Y[2]": [1, None]}, r"Y\[2\], row 2"),
        (
            model(variables={"Y": "Multinomial(2, [p, 1-p])"}),
            {"Y[1]": [1, 2], "Y[2]": [1, 1]},
            "row 2 .* add up to 2",
        ),
    ],
)
def test_data_that_the_model_rules_out(spec, data, message):
    with pytest.raises(InputError, match=message):
        read_sample(spec, data)


def test_a_shared_reversed_indicator_and_a_vector():
    spec = model(
        "A -> Y; M",
        {"Y": VECTOR.replace("m,", "m*A,")},
        indicators={"M": {"of": ["A", "Y"], "seen": 0}},
    )
    sample = read_sample(spec, {"A": [1, None], "Y[1]": [2, None], "Y[2]": [3, None], "M": [0, 1]})
    np.testing.assert_array_equal(sample.values["Y"], [[2, 3], [NAN, NAN]])
    assert sample.values["M"].tolist() == [0, 1]
    assert patterns(spec, sample) == {(): 1, ("A", "Y"): 1}


def test_monotone_data_may_list_the_impossible_pattern_with_no_count():
    data = {"A": [1, 1, None, None], "B": [1, None, None, 1], "n": [3, 2, 1, 0]}
    spec = model(VISITS, monotone=["A", "B"])
    assert patterns(spec, read_sample(spec, data, Reading(counts="n"))) == {
        (): 3,
        ("B",): 2,
        ("A", "B"): 1,
    }


def test_empty_cells_that_pandas_wrote_in_one_column_are_units(tmp_path):
    path = tmp_path / "regions.csv"
    pd.DataFrame({"Y": ["EU"] * 3 + ["NA"] * 5 + [None] * 2}).to_csv(path, index=False)
    with pytest.raises(InputError, match="may or may not be a level"):
        Model("Y -> R_Y").bounds(path, "P(Y=EU)")


def test_advice_on_a_blank_line_allows_that_na_is_a_value(tmp_path):
    path = tmp_path / "regions.csv"
    path.write_text("Y\nEU\n\nNA\nAS\n")
    with pytest.raises(InputError, match="If NA is a value"):
        Model("Y -> R_Y").bounds(path, "P(Y=EU)")
