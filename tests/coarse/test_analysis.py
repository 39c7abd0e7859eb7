"""The whole answer, in words and as JSON."""

import json

import pytest

from symident import coarse
from symident.coarse import Data, Family
from tests.coarse.cases import EXAMPLE, STORED, scaled


def test_the_slovenian_survey_gives_the_published_ignorable_estimate(run):
    event = "attend=1,independence=1"
    result = json.loads(run("coarse", "slovenia", "-e", event, "--json").stdout)["events"][event]
    assert round(result["strong"], 3) == 0.892 and result["bounds"] == ["1439/2074", "939/1037"]


def test_without_data_the_answer_is_about_the_tables(run):
    text = '[laws.L]\np = {a = 1}\ncoarsening.a = {"*" = 1}\ncoarsening.b = {b = 1}\n'
    shown = run("coarse", "-", stdin=text).stdout
    assert shown.startswith("The coarsening of L is weak car only.") and "b: 1 for a|b" in shown


def test_the_answer_comes_first_and_the_json_is_strict(run):
    assert run("coarse", "jaeger-example-4-12").stdout.startswith(
        "The coarsening may be ignored under strong car but not under weak car."
    )
    result = json.loads(run("coarse", STORED, "--json").stdout, parse_constant=pytest.fail)
    assert result["laws"]["sure"]["likelihoods"]["face_value"] == {
        "text": "0",
        "exact": "0",
        "log": None,
        "error": 0,
    }
    assert "jaeger-table-1" in run("coarse").stdout


def test_a_large_sample_rejects_strong_car_but_not_weak():
    result = coarse.analyse(scaled(EXAMPLE.data, 50), EXAMPLE.family, replicates=39)
    assert result.tests["strong"].statistic == pytest.approx(50 * 1.1281948064)
    assert (result.tests["strong"].p_value, result.tests["weak"].p_value) == (1 / 40, 1)
    assert (result.rejected, result.verdict, result.estimate_changes) == (
        ("strong",),
        "neither",
        True,
    )


def test_other_values_with_the_same_law_are_reported():
    family = Family({"a": "x^2", "b": "1 - x^2"}, {"x": "[-1, 1]"})
    assert "do not single out" in coarse.analyse(Data({"a": 1, "b": 3}), family).answer
    assert "do not single out" not in coarse.analyse(EXAMPLE, replicates=0).answer
