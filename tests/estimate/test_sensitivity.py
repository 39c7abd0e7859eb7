"""Grids and tipping points, against closed forms."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

from symident import InputError, Model
from symident.cli import main
from symident.estimate import knowns, precheck, tipping
from symident.estimate.estimates import CRITICAL, Estimate
from symident.estimate.fits import Fits

SHIFT = """
graph = "Y -> R_Y"
known = ["E[Y | R_Y=0] = E[Y | R_Y=1] + delta"]
parameters.delta = "(-inf, inf)"
"""
MIXTURE = Model("R_Y -> Y", {"Y": "Normal(m + delta*(1 - R_Y), var=v)"})
SEEN = np.random.default_rng(0).normal(-1, 1, 60)
DATA = {"Y": [*SEEN, *[np.nan] * 20]}


def end(delta, sign):
    variance = SEEN.var() / 60 + delta**2 * 0.25 * 0.75 / 80
    return SEEN.mean() + delta / 4 + sign * CRITICAL * variance**0.5


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0..4", [0, 1, 2, 3, 4]),
        ("-1..-.5 by .25", [-1, -0.75, -0.5]),
        ("0.3..0 by 0.1, 9", [0.3, 0.2, 0.1, 0, 9]),
        ("0 .. 1 by 0.4", [0, 0.4, 0.8, 1]),
        ("-1.5..3.5", np.linspace(-1.5, 3.5, 11).tolist()),
    ],
)
def test_a_range_holds_both_ends(text, values):
    assert list(knowns.read_grid(MIXTURE.spec, f"delta={text}")["delta"]) == values


@pytest.mark.parametrize("text", ["0..", "..2", "0...2", "1..1", "0..1 by 0", "0..1..2", "0..x"])
def test_a_bad_range_is_refused(text):
    with pytest.raises(InputError):
        knowns.read_grid(MIXTURE.spec, f"delta={text}")


def test_both_tipping_points_are_found_inside_one_step_with_one_check(monkeypatch):
    precheck._verdict.cache_clear()
    checked, check = set(), precheck.planner.check
    monkeypatch.setattr(
        precheck.planner, "check", lambda q, **k: checked.add(q.spec.known) or check(q, **k)
    )
    fits = MIXTURE.fit(DATA, "E[Y]", grid="delta=0,12")
    (found,) = fits.tipping
    exact = [brentq(end, 0, 12, args=(sign,)) for sign in (1, -1)]
    assert [point.value for point in found.points] == pytest.approx(exact, abs=2e-3)
    assert [(p.end, p.excludes_above) for p in found.points] == [("upper", False), ("lower", True)]
    assert checked == {("delta",)}
    lines = [json.loads(line) for line in fits.to_json().splitlines()]
    assert [len(line["tipping"][0]["points"]) for line in lines] == [2, 2]


def test_a_special_value_inherits_no_verdict_and_leaves_a_gap():
    model = Model("Z -> Y -> R_Y", {"Z": 2, "Y": "Bernoulli(expit(a + b*Z))"})
    data = {"Z": [0, 0, 0, 1, 1, 1], "Y": [0, 1, None] * 2, "n": [90, 20, 40, 30, 60, 60]}
    fits = model.fit(data, "P(Y=1)", counts="n", grid="b=0,2,2.2")
    assert [fit.verdicts["P(Y=1)"] == "not-identified" for fit in fits] == [True, False, False]
    assert (fits.tipping[0].points, fits.tipping[0].gaps) == ((), ((0, 2),))
    assert "not searched from 0 to 2" in fits.summary(200)


def test_a_grid_may_end_at_certainty():
    data, grid = {"Y": [0, 1, None], "n": [30, 30, 30]}, "P(Y=1 | R_Y=0)=0..1 by 0.5"
    fits = Model("Y -> R_Y", {"Y": 2}).fit(data, "P(Y=1)", counts="n", grid=grid)
    assert list(fits.tidy()["estimate"]) == pytest.approx([1 / 3, 1 / 2, 2 / 3], abs=1e-5)


@settings(max_examples=40, derandomize=True)
@given(st.integers(-40, 40), st.sampled_from([-3, -0.5, 0.25, 2]), st.integers(1, 9))
def test_a_straight_band_tips_where_its_edges_cross(start, slope, half):
    def band(x):
        middle = start + 0.01 + slope * x
        return Estimate(middle, 1, middle - half, middle + half)

    found = tipping.search("q", 1, "x", [-10, -3, 4, 10], {}, band)
    roots = sorted((0.99 - start + side) / slope for side in (half, -half))
    inside = [x for x in roots if -10 < x < 10]
    assert [point.value for point in found.points] == pytest.approx(inside, abs=1e-3)


def test_two_grids_give_a_line_for_each_value_of_the_second_and_a_map():
    pytest.importorskip("matplotlib")
    model = Model(
        "Y -> R_Y",
        known=["E[Y | R_Y=0] = E[Y | R_Y=1] + a + b"],
        parameters=dict.fromkeys("ab", "(-inf, inf)"),
    )
    fits = model.fit(DATA, "E[Y]", grid=["a=0,3", "b=0,1"])
    exact = brentq(end, 0, 12, args=(1,))
    tips = [(line.points[0].value, line.held["b"]) for line in fits.tipping]
    assert np.ravel(tips) == pytest.approx([exact, 0, exact - 1, 1], abs=0.02)
    drawn = {line.get_label(): line.get_xydata() for line in fits.plot().axes[0].lines}
    assert drawn["tipping point"].tolist() == [list(tip) for tip in tips]


def test_the_command_replaces_a_plot_only_by_force(tmp_path):
    pytest.importorskip("matplotlib")
    model, data, plot = (tmp_path / name for name in ("m.toml", "d.csv", "curve.svg"))
    model.write_text(SHIFT)
    data.write_text("Y\n" + "\n".join(map(str, DATA["Y"])))
    plot.write_text("mine")
    words = ["fit", str(model), str(data), "-q", "E[Y]", "--plot", str(plot), "--grid=delta=0,1"]
    assert CliRunner().invoke(main, words).exit_code == 2
    assert plot.read_text() == "mine"
    assert "none found" in CliRunner().invoke(main, [*words, "--force", "--null=5"]).output
    assert "<svg" in plot.read_text()


def test_a_maximum_that_leads_only_in_the_middle_of_a_grid_is_found():
    families = {"A": "Normal(m, var=1)", "B": "StudentT(m + delta, scale=0.2, df=3)"}
    rng = np.random.default_rng(1)
    data = {"A": rng.normal(size=30), "B": [np.nan] * 2 + [*rng.standard_t(3, 30)[2:] / 5]}
    fits = Model("A; B; R_B", families).fit(data, "m", grid="delta=-8,-4,8", null=9)
    assert fits[1]["m"].estimate == pytest.approx(3.81, abs=0.01)


def test_what_holds_at_several_points_is_said_once():
    fit = Model("Y; R_Y", {"Y": 2}).fit({"Y": [0, 1, 1, None]}, "E[Y]")
    notes = [("Most.", "Some."), ("Most.", "Some."), (), ("Most.",), ("Most.",)]
    text = str(Fits(tuple(replace(fit, grid={"d": k}, notes=x) for k, x in enumerate(notes))))
    assert "Except at d = 2: Note: Most." in text and "At d = 0 and 1: Note: Some." in text
    assert text.count("Most.") == text.count("Some.") == 1
