"""The report on data, against closed forms."""

import html
import re
from types import SimpleNamespace

import numpy as np
import pytest

import symident
from symident import InputError, Model
from symident.api.analysis import Analysis, Choices
from symident.data.reading import PLAIN
from symident.estimate import departures
from symident.estimate.comparisons import amended, variables_alone, working_families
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
    assert "The data reject this model" in text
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


@pytest.mark.parametrize(
    ("query", "offset"),
    [
        ("E[Y | T=0]", "tilt*Y)"),
        ("P(Y=1)", "tilt*(Y == 1))"),
        ("E[Y | T=1] - E[Y | T=0]", "tilt*Y*(T == 1))"),
        ("E[Y | do(T=1)] - E[Y | do(T=0)]", "tilt*Y*(T == 1))"),
        ("E[Z]", "tilt*Z)"),  # Its child W would undo a shift.
    ],
)
def test_the_default_departure_moves_what_is_asked_for(query, offset):
    kinds = {"T": 2, "Y": 3, "Z": "Normal(~ 1)", "W": "Normal(~ Z)"}
    spec = Model("T -> Y; Z -> W; R_Y; R_Z", kinds).spec
    sample = SimpleNamespace(values={"Z": np.zeros(1)})
    departure = departures.default(spec, read_query(spec, query), sample)
    assert any(offset in node.family for node in departure.spec.nodes.values())


def test_the_page_counts_rows_where_a_fit_names_them():
    model = Model("X -> {Y R_Y}; Y -> R_X", {"X": 2, "Y": 2}, query="E[Y | R_Y=0]")
    data = {"X": [0, 0, 1, 1, 1, None], "Y": [0, 1, 0, 1, None, 1], "n": [9, 8, 0, 7, 6, 5]}
    assert "row 3" in str(model.fit(data, counts="n"))
    text = words(model.report(data=data, counts="n"))
    assert "behind one row" in text and not re.search(r"[Rr]ows? \d", text)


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


def test_an_error_on_the_page_shows_no_value_of_a_unit():
    model = Model("X -> Y; R_Y", {"X": "Normal(~ 1)", "Y": "Bernoulli((X > 0)*p)"}, query="p")
    data = {"X": [-1.2345, 1, 2, 3, 4], "Y": [1, 0, 1, None, 1]}
    with pytest.raises(InputError, match=r"1\.2345"):
        model.fit(data)
    text = words(model.report(data=data))
    assert "probability 0 to one row" in text and "1.2345" not in text


def test_a_chance_of_one_value_gets_no_normal_working_regression():
    spec = Model("X -> Y; R_Y").spec
    assert [*working_families(variables_alone(spec), [read_query(spec, "P(Y=2.5)")])] == ["X"]


def test_the_comparisons_of_several_samples_do_not_need_the_model_to_be_identified():
    samples = [{"name": "a"}, {"name": "b", "sees": ["X"]}]
    model = Model("X -> {Y R_Y}; Y -> R_Y", {"X": 2, "Y": 2}, samples=samples, query="E[Y]")
    a = {"X": [0, 0, 1, 1, 1, 1, 1, 0], "Y": [0, 1, 0, 1, 1, 1, None, None]}
    choices = Choices({"a": a, "b": {"X": [0, 1]}}, PLAIN, None, None, None)
    analysis = Analysis(model.spec, ["E[Y]"], choices, 60)
    for column, share in [(analysis._complete_cases(), 5 / 8), (analysis._at_random(), 6 / 10)]:
        assert column.fit["E[Y]"].estimate == pytest.approx(1 / 2 + share / 4, abs=1e-5)


@pytest.mark.parametrize("spread", ["sd=3", "var=3", "sd=1 + s*T"])
def test_the_default_shift_keeps_the_spread_of_a_family(spread):
    spec = Model("T -> Y; R_Y", {"T": 2, "Y": f"Normal(a + b*T, {spread})"}).spec
    sample = SimpleNamespace(values={"Y": np.zeros(1)})
    shifted = departures.default(spec, read_query(spec, "E[Y]"), sample).spec
    assert shifted.distributions["Y"].variance == spec.distributions["Y"].variance
