"""Levels that are read from the data, and their order."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from symident import InputError, Model
from symident.data.levels import with_data_levels
from symident.data.matching import read_sample
from tests.data.cases import GRADES, NAN, SELF, model, values

MCAR = Model("Y; R_Y")


@pytest.fixture
def survey(tmp_path):
    frame = pd.DataFrame({"Y": [1, 2, 2, 2, NAN], "born": [1e10, 9e12, 1e10, 1e10, 1e10]})
    path = str(tmp_path / "survey.sav")
    labels = {"Y": {1: "yes", 2: "no"}}
    pyreadstat.write_sav(
        frame, path, variable_value_labels=labels, variable_format={"born": "DATETIME20"}
    )
    return path


@pytest.mark.parametrize("query", ["P(Y=yes)", "P(Y=1)"])
def test_a_query_names_a_label_or_its_code_beside_an_impossible_date(survey, query):
    assert SELF.bounds(survey, query).attained == pytest.approx((0.2, 0.4))
    assert MCAR.fit(survey, query)[query].estimate == pytest.approx(0.25)


def test_labels_say_which_code_is_a_success_and_a_mean_is_of_the_codes(survey):
    np.testing.assert_array_equal(values("Bernoulli(p)", survey), [1, 0, 0, 0, NAN])
    assert MCAR.fit(survey, "E[Y]")["E[Y]"].estimate == pytest.approx(1.75)


@pytest.mark.parametrize("query", ["E[Y]", "P(Y>low)", "P(Y=1)"])
@pytest.mark.parametrize("column", [GRADES, pd.Categorical(GRADES), ["low", "high", None]])
def test_the_alphabet_is_no_order(column, query):
    for method in (MCAR.fit, SELF.bounds):
        with pytest.raises(InputError, match="have no order"):
            method({"Y": column}, query)


@pytest.mark.parametrize(
    ("column", "mean"),
    [
        (pd.Categorical(GRADES, ["low", "mid", "high"], ordered=True), 3 / 4),
        (pd.Categorical(["yes", "no", "no", None], ["yes", "no"]), 1 / 3),
    ],
)
def test_a_mean_follows_an_order_that_the_data_have(column, mean):
    assert MCAR.fit({"Y": column}, "E[Y]")["E[Y]"].estimate == pytest.approx(mean)


def test_words_are_a_factor_in_a_family_and_never_a_number():
    data = {"X": GRADES[:4], "Y": [0.5, 1, 2, 3]}
    factor = Model("X -> Y; R_Y", {"Y": "Normal(~ X)"})
    assert len(with_data_levels(factor.spec, data, ())[0].parameters) == 4
    with pytest.raises(InputError, match="family of Y takes X as a number"):
        Model("X -> Y; R_Y", {"Y": "Normal(a + b*X, var=v)"}).fit(data)


@pytest.mark.parametrize(
    ("column", "levels"),
    [
        (["yes", "no", "NA", "Yes "], ("no", "yes")),
        ([1.0, NAN], ("0", "1")),
        ([10, 2, None], ("2", "10")),
        (pd.Categorical(["low"], categories=["low", "high"]), ("low", "high")),
        ([0.5, 1], ()),
        (list(range(11)), ()),
    ],
)
def test_levels_from_the_data(column, levels):
    spec, notes = with_data_levels(model(), {"Y": column}, ())
    assert spec.nodes["Y"].levels == levels
    assert len(notes) == bool(levels)
    assert len(read_sample(spec, {"Y": column}).rows) == len(column)


def test_levels_from_the_data_never_change_what_a_number_means():
    spec = model("X -> Y -> R_Y", {"Y": "Normal(~ X)"})
    assert with_data_levels(spec, {"X": [1, 2, 5], "Y": [1, 2, 3]}, ()) == (spec, ())
    spec, _ = with_data_levels(model(), {"Y": [1, 2, 5]}, ["E[Y]"])
    assert spec.nodes["Y"].values == (1, 2, 5)


@pytest.mark.parametrize("column", [["yes", "no", "?"], [1, 2, "refused"], ["yes", "yes"]])
def test_levels_are_not_guessed(column):
    with pytest.raises(InputError, match=r"under \[variables\]"):
        with_data_levels(model(), {"Y": column}, ())
