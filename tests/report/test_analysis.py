"""The report on data, against closed forms."""

import html
import re

import numpy as np
import pytest

import symident
from symident import InputError, Model
from symident.estimate import departures
from symident.estimate.comparisons import amended, variables_alone
from symident.model.query_reader import read_query


def words(page):
    text = html.unescape(re.sub(r"<[^>]*>", " ", re.sub(r"(?s)<svg.*?</svg>", "", page)))
    return " ".join(text.replace("\N{MINUS SIGN}", "-").split())


def test_the_comparisons_and_bounds_of_the_slovenian_survey():
    # Rubin, Stern and Vehovar (1995), and Molenberghs, Kenward and Goetghebeur (2001).
    query = "P(attend=1, independence=1)"
    page = symident.load("slovenia-2").report(data="slovenia", counts="count", query=query)
    text = words(page)
    assert re.search(r"This model Complete cases MAR \S+ \S+ 0.8843 .*? 0.9290 .*? 0.8920", text)
    assert "lies in [0.6938, 0.9055]" in text
    assert re.search(r"independence=1\) 0 0.8920", text)  # With no tilt, the curve is at MAR.
    assert text.index("identified") < text.index("The model") < text.index("The proof")
    assert "<script" not in page and not re.search(r'(href|src)="[^#]', page)


def test_with_no_families_the_comparisons_are_a_mean_and_a_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=80)
    y, seen = x + rng.normal(size=80), rng.random(80) < 0.6 + 0.3 * (x > 0)
    data = {"X": x, "Y": np.where(seen, y, np.nan)}
    text = words(Model("X -> Y -> R_Y; X -> R_Y", query="E[Y]").report(data=data, range="Y=-9,9"))
    at_random = np.polyval(np.polyfit(x[seen], y[seen], 1), x).mean()
    assert re.search(rf"E\[Y\] no estimate {y[seen].mean():.4f} .*? {at_random:.4f}", text)
    shift, value = map(float, re.findall(r"E\[Y\] (\S+) (-?\d\.\d{4}) \d\.\d{4}", text)[-1])
    assert value == pytest.approx(at_random + shift * (1 - seen.mean()), abs=2e-4)
    assert not any(f"{each:.5f}" in text for each in y)


def test_a_shift_in_the_model_is_its_sensitivity_parameter_and_leaves_the_comparisons():
    spec = Model("T -> {Y R_Y}; R_Y -> Y", {"T": 2, "Y": "Normal(a + T + d*(1 - R_Y), var=v)"}).spec
    assert departures._sensitivity_parameter(spec) == ("d", None)
    alone = variables_alone(spec)
    assert alone.nodes["Y"].parents == ("T",) and not alone.parameters
    assert read_query(amended(alone, {}, spec), "E[Y | R_Y=1]")


@pytest.mark.parametrize(
    "keys",
    [{"counts": "n"}, {"data": {"Y": [0.5, 7.5, None]}, "range": "Y=0,1"}, {"data": {"Z": [1]}}],
)
def test_bad_input_gives_an_error_and_no_page(keys):
    with pytest.raises(InputError):
        Model("Y -> R_Y", {"Y": "continuous"}).report(**keys)
