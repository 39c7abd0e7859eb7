"""Parametric coarse models, the test of car, and conversion from missingness models."""

import itertools
import math
import pickle
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symident
from symident import InputError, budget, coarse
from symident.coarse import Data, Family
from symident.errors import OutOfTimeError

EXAMPLE = coarse.load("jaeger-example-4-12")
UNIT = "[0, 1]"
SIMPLEX = Family({"a": "x", "b": "y", "c": "1 - x - y"}, {"x": UNIT, "y": UNIT})


def scaled(data, times):
    return Data({s: n * times for s, n in data.observed.items()}, data.states)


def drawn_data(states):
    sets = [s for k in (2, 3, 1) for s in itertools.combinations(states, k)]
    counts = st.dictionaries(st.sampled_from(sets), st.integers(1, 9), min_size=1, max_size=5)
    return counts.map(lambda observed: Data(observed, states))


def test_example_4_12():
    data, fit = EXAMPLE.data, coarse.fit(EXAMPLE.data, EXAMPLE.family)
    a, b = fit.strong.values.values()
    assert np.polyval([364, -928, 884, -375, 60], a) == pytest.approx(0, abs=1e-10)
    assert np.polyval([196, -420, 260, -125, 50], b) == pytest.approx(0, abs=1e-10)
    assert (round(a, 6), round(b, 6)) == (0.845828, 0.632952)
    assert not fit.strong.exact and not fit.strong.is_global
    assert fit.weak.values == {"a": F(9, 13), "b": 1} and fit.weak.exact and fit.weak.is_global
    assert fit.weak.likelihood.exact == F(6**6 * 3**6, 13**13)
    assert coarse.factor(data, fit.weak.support).value.exact == F(1, 2916)
    assert coarse.factor(data).value.exact == F(7**7 * 6**6, 13**13)
    assert [str(e.likelihood) for e in fit.by_support] == ["1.12298e-07", "6.38833e-08"]
    assert fit.statistics == {"strong": pytest.approx(1.1281948064), "weak": 0}
    printed = EXAMPLE.family.law(EXAMPLE.published["strong_maximum"])
    assert coarse.face_value(data, printed).log < fit.strong.face_value.log


def test_a_large_sample_rejects_strong_car_but_not_weak():
    found = coarse.analyse(scaled(EXAMPLE.data, 50), EXAMPLE.family, replicates=39)
    assert found.tests["strong"].statistic == pytest.approx(50 * 1.1281948064)
    assert (found.tests["strong"].p_value, found.tests["weak"].p_value) == (1 / 40, 1)
    assert (found.rejected, found.verdict, found.estimate_changes) == (("strong",), "neither", True)


def test_the_bootstrap_is_seeded_and_stops_early():
    first, again = (coarse.car_test(EXAMPLE.data, EXAMPLE.family, seed=3) for _ in range(2))
    assert first == again and first.p_value == 10 / first.replicates > 0.05
    halves = coarse.car_test(scaled(EXAMPLE.data, F(1, 2)), EXAMPLE.family)
    assert halves.p_value is None and "whole numbers" in halves.note
    assert pickle.loads(pickle.dumps(EXAMPLE.family)).expressions == EXAMPLE.family.expressions


@pytest.mark.parametrize(
    ("a", "b"), [("a", "b"), ("expit(E)", "Phi(lambda)"), ("1 - exp(-r)", "s / (1 + s)")]
)
def test_without_its_boundary_the_example_is_ignorable(a, b):
    ranges = {"a": "(0, 1)", "b": "(0, 1)", "r": "(0, inf)", "s": "(0, inf)"}
    ranges |= {"E": "(-inf, inf)", "lambda": "(-inf, inf)"}
    cells = [f"({a})*({b})", f"({a})*(1-{b})", f"(1-({a}))*(1-{b})", f"(1-({a}))*({b})"]
    names = {"a": "a b", "e": "E lambda", "1": "r s"}[a[0]].split()
    family = Family(dict(zip(EXAMPLE.states, cells, strict=True)), {n: ranges[n] for n in names})
    found = coarse.analyse(EXAMPLE.data, family, replicates=0)
    assert found.verdict == "either" and found.distinct["weak"].holds
    assert found.estimates["weak"]["A=1,B=1"] == pytest.approx(0.5353682852)


@settings(max_examples=30)
@given(drawn_data(SIMPLEX.states))
def test_the_simplex_as_a_family_agrees_with_the_saturated_model(data):
    fit = coarse.fit(data, SIMPLEX, starts=4)
    assert fit.strong.face_value.log == pytest.approx(coarse.strong_maximum(data).face_value.log)
    assert fit.strong.is_global and fit.complete and not fit.estimate_changes
    assert fit.statistics == {"strong": 0, "weak": 0}
    reached = {e.support for e in fit.by_support if e.is_global}
    assert reached == {m.support for m in coarse.weak_maxima(data)}


GRID = [EXAMPLE.family.law({"a": F(i, 8), "b": F(j, 8)}) for i in range(9) for j in range(9)]


@settings(max_examples=25)
@given(drawn_data(EXAMPLE.states))
def test_no_point_of_a_grid_beats_the_fit(data):
    fit = coarse.fit(data, EXAMPLE.family)
    supports = [tuple(w for w in law if law[w]) for law in GRID]
    factors = {s: coarse.factor(data, s).value.log for s in set(supports)}
    for law, support in zip(GRID, supports, strict=True):
        face = coarse.face_value(data, law).log
        assert face <= fit.strong.face_value.log + 1e-8
        assert face + factors[support] <= fit.weak.likelihood.log + 1e-8
        assert coarse.profile(data, law, "none").log <= fit.unrestricted.likelihood.log + 1e-8
    assert coarse.profile(data, fit.weak.law, "weak").log == pytest.approx(fit.weak.likelihood.log)


@pytest.mark.parametrize(
    ("middle", "ends", "zero"),
    [
        ("(t - 1/3)^2", UNIT, 1 / 3),
        ("(t^2 - 1/2)^2", UNIT, 0.5**0.5),
        ("1 - exp(-t)*(1 + t)", "[0, inf)", 0),
        ("(exp(t) - 2)^2 / 4", UNIT, math.log(2)),
    ],
)
def test_supports_are_found_wherever_a_probability_vanishes(middle, ends, zero):
    side = f"(1 - ({middle})) / 2"
    fit = coarse.fit(
        coarse.load("jaeger-table-1").data,
        Family({"w1": side, "w2": middle, "w3": side}, {"t": ends}),
    )
    (found,) = (e for e in fit.by_support if e.support == ("w1", "w3"))
    assert found.values["t"] == pytest.approx(zero) and found.is_global


def test_a_boundary_that_cannot_be_solved_for_is_admitted():
    middle = "(t - exp(-t))^2 / 4"
    family = Family({"a": f"1/4 - {middle}", "b": middle, "c": "3/4"}, {"t": "(0, 1)"})
    found = coarse.analyse(Data({"a|b": 1, "b|c": 1, "*": 1}), family, replicates=0)
    assert (found.verdict, found.estimate_changes) == ("strong-at-least", None)
    assert found.distinct["weak"].holds is None


def test_the_genetic_linkage_model_has_its_closed_form():
    cells = ["1/2", "t/4", "(1 - t)/4", "(1 - t)/4", "t/4"]
    fit = coarse.fit(
        Data({(0, 1): 125, 2: 18, 3: 20, 4: 34}), Family(dict(enumerate(cells)), {"t": UNIT})
    )
    assert fit.strong.values["t"] == pytest.approx((15 + math.sqrt(53809)) / 394, abs=1e-12)


def test_flat_and_tied_maxima_are_reported():
    product = Family({"a": "x*y", "b": "1 - x*y"}, {"x": UNIT, "y": UNIT})
    assert coarse.fit(Data({"a": 1, "b": 2}), product).strong.flat
    mirrored = Family({"a": "t^2", "b": "2*t*(1-t)", "c": "(1-t)^2"}, {"t": UNIT})
    assert coarse.fit(Data({"a|c": 3, "b": 1}), mirrored).strong.tied
    runaway = Family({"a": "expit(t)", "b": "expit(-t)"}, {"t": "(-inf, inf)"})
    assert coarse.fit(Data({"a": 1, "a|b": 2}), runaway).strong.flat


@pytest.mark.parametrize(
    ("first", "second", "ends", "message"),
    [
        ("t", "1 - 2*t", UNIT, "sum to"),
        ("t", "1 - tt", UNIT, "tt is not a parameter"),
        ("t", "1 - t", "0 to 1", "range of t"),
        ("t", "1 - t", "[2, 3]", "No values"),
        ("1/2", "1/2", UNIT, "depends on the parameter t"),
        ("__import__('os').getcwd()", "t", UNIT, "In the probability of a"),
        ("9^9^9", "t", UNIT, "too large"),
        ("1e400*t", "1 - 1e400*t", UNIT, "No values"),
    ],
)
def test_a_bad_model_is_named(first, second, ends, message):
    with pytest.raises(InputError, match=message):
        Family({"a": first, "b": second}, {"t": ends})


def test_a_missingness_model_converts_with_its_values():
    values = {"P(Y=1)": "1/3", "P(R_Y=1|Y=0)": "3/8", "P(R_Y=1|Y=1)": "3/4"}
    problem = coarse.from_model(symident.Model("Y -> R_Y", {"Y": 2}, values=values))
    both = problem.coarsenings["values"]
    assert both.law == {"Y=0": F(2, 3), "Y=1": F(1, 3)} and problem.family is None
    assert both.weak_car().violations[0].entries == {"Y=0": F(5, 8), "Y=1": F(1, 4)}
    assert coarse.analyse(problem).verdict == "neither"


@pytest.mark.parametrize(
    ("graph", "monotone", "mechanism"),
    [
        ("X -> Y; X -> R_Y", [], "car"),
        ("X -> Y; R_X <-> R_Y", [], "car"),
        ("X -> Y; X -> R_Y; R_X", [], "not-car"),
        ("X -> Y; X -> R_Y; R_X -> R_Y", ["X", "Y"], "car"),
        ("X -> Y -> R_X; R_X -> R_Y", ["X", "Y"], "not-car"),
        ("X -> Y; Y <-> R_Y", [], "not-car"),
    ],
)
def test_a_mechanism_is_car_when_it_is_at_random(graph, monotone, mechanism):
    problem = coarse.from_model(symident.Model(graph, {"X": 2, "Y": 3}, monotone=monotone))
    assert problem.mechanism == mechanism
    assert problem.coarsenings["example"].strong_car().holds == (mechanism == "car")


def test_the_graph_and_the_families_become_the_parametric_model(tmp_path):
    frame = {"X": [0, 0, 1, 1, 1, None], "Y": [0, 1, 1, None, 1, 0]}
    apart = coarse.from_model("X; Y; R_X; R_Y", frame)
    assert coarse.fit(apart.data, apart.family).strong.values == {
        "P(X=1)": F(3, 5),
        "P(Y=1)": F(3, 5),
    }
    model = symident.Model(
        "X -> Y; R_X; X -> R_Y", {"X": 2, "Y": "Bernoulli(~ X)", "R_Y": "Bernoulli(~ X)"}
    )
    problem = coarse.from_model(model)
    (tmp_path / "saved.toml").write_text(problem.to_toml(), encoding="utf-8")
    again = coarse.load(tmp_path / "saved.toml")
    law = again.family.law({"P(X=1)": "1/2", "Y.intercept": 0, "Y.X": 1})
    assert law["X=1,Y=1"] == pytest.approx(0.5 / (1 + math.exp(-1)))
    assert again.mechanism == "not-car" and again.laws == problem.laws


def brackets(below, ranges):
    first, second, third = below
    cells = [first, f"{second} - ({first})", f"{third} - ({second})", f"1 - ({third})"]
    return Family(dict(zip("abcd", cells, strict=True)), ranges)


@pytest.mark.parametrize(("centre", "unit"), [(170, 10), (40_000, 20_000), (1995, 5)])
def test_the_units_of_a_parameter_do_not_change_the_fit(centre, unit):
    data = Data({"a": 20, "b": 30, "c": 35, "d": 15, "a|b": 10, "c|d": 12})
    ranges = {"m": "(-inf, inf)", "s": "(0, inf)"}
    plain, moved = (
        coarse.fit(data, brackets([f"Phi(({c + k * u} - m)/s)" for k in (-1, 0, 1)], ranges))
        for c, u in ((0, 1), (centre, unit))
    )
    m, s = plain.strong.values.values()
    assert moved.strong.values == pytest.approx({"m": centre + unit * m, "s": unit * s})
    assert moved.statistics == pytest.approx(plain.statistics) and not moved.strong.flat


def test_a_tiny_slope_gives_the_same_statistic():
    def statistic(unit):
        law = {}
        for x in range(3):
            chance = f"expit(a + b*{x * unit})"
            law |= {f"X={x},Y=1": f"{chance}/3", f"X={x},Y=0": f"(1 - {chance})/3"}
        counts = dict(zip([*law, "X=1", "Y=1"], [5, 20, 12, 13, 22, 4, 6, 3], strict=True))
        family = Family(law, dict.fromkeys("ab", "(-inf, inf)"))
        return coarse.fit(Data(counts, law), family).statistics["strong"]

    assert statistic(30_000) == pytest.approx(statistic(1))


def test_a_search_that_leaves_the_model_comes_back_to_its_edge():
    cells = {"w": "a^2", "x": "2*a*b", "y": "b^2", "z": "1 - (a + b)^2"}
    family = Family(cells, {"a": UNIT, "b": UNIT})
    found = coarse.fit(Data({"x": 6, "x|y|z": 25}), family).unrestricted
    # On a + b = 1, the likelihood is (2ab)^6 b^50.
    assert found.values == pytest.approx({"a": 3 / 31, "b": 28 / 31}, abs=1e-5)


def test_a_rare_event_in_a_huge_sample():
    family = Family({"a": "q^2", "b": "2*q*(1-q)", "c": "(1-q)^2"}, {"q": UNIT})
    found = coarse.analyse(Data({"a|b": 5, "c": 10**11, "b|c": 10**10}), family)
    assert found.fit.strong.values["q"] == pytest.approx(2.5e-11, rel=1e-4, abs=0)
    assert found.tests["strong"].p_value is None and "do not reject" not in found.answer


def test_other_values_with_the_same_law_are_reported():
    family = Family({"a": "x^2", "b": "1 - x^2"}, {"x": "[-1, 1]"})
    assert "do not single out" in coarse.analyse(Data({"a": 1, "b": 3}), family).answer
    assert "do not single out" not in coarse.analyse(EXAMPLE, replicates=0).answer


def test_too_few_replicates_are_no_test():
    found = coarse.analyse(scaled(EXAMPLE.data, 1000), EXAMPLE.family, replicates=10)
    assert found.tests["strong"].p_value is None and "no test of strong car" in found.answer


def test_a_time_out_in_one_test_keeps_the_fit_and_does_not_pass_the_other():
    def stop(stage, done, total):
        if stage == "Testing weak car" or done == 20:
            raise OutOfTimeError("The time allowed ran out.")

    data, family = Data({"a": 90, "b": 10, "*": 100}), Family({"a": "1/2", "b": "1/2"}, {})
    found = coarse.analyse(data, family, progress=stop)
    assert (found.tests["strong"].p_value, found.verdict) == (1 / 21, "undecided")
    with budget.allow(0):
        assert coarse.car_test(data, family, "weak", fitted=found.fit).p_value is None


def test_a_star_is_not_cut_down_to_the_states_that_were_seen():
    counts = {"a": 3, "b": 2, "*": 30}
    frame = {"set": list(counts), "count": list(counts.values())}
    for data in (Data(counts), coarse.read_data(frame)):
        with pytest.raises(InputError, match="stands only for the 2 states"):
            coarse.fit(data, SIMPLEX)
    with pytest.raises(InputError, match="stands only for the 4 states"):
        gaps = coarse.read_data({"X": [0, 1, 1], "Y": [0, 1, None]})
        coarse.from_model("X -> Y; X -> R_Y", gaps, levels="X=2,Y=3")
    assert coarse.fit(Data({"a": 3, "b": 2}), SIMPLEX).strong.law["a"] == F(3, 5)


def test_known_values_go_into_the_model():
    def convert(*known, graph="X -> Y; X -> R_Y"):
        model = symident.Model(graph, {"X": 2, "Y": 2}, known=list(known))
        return coarse.from_model(model, {"X": [0, 1, 1, 0, 1], "Y": [0, 1, None, 1, 0]})

    problem = convert("P(X=0) = 2/3", "P(Y=1|X=0) = 0.25")
    law = coarse.fit(problem.data, problem.family).strong.law
    assert list(law.values()) == [F(1, 2), F(1, 6), F(1, 6), F(1, 6)]
    assert problem.laws["example"]["X=0,Y=1"] == F(1, 6)
    tied = convert("P(R_Y=1|Y=0) = P(R_Y=1|Y=1)", graph="X -> Y -> R_Y")
    assert (tied.family, tied.mechanism) == (None, "car")
    joint = convert("OR(Y, R_Y) = 2", graph="X -> Y -> R_Y")
    assert coarse.analyse(joint).verdict == "undecided"
    assert "OR(Y, R_Y) = 2" in joint.notes[-1]
    assert {coarse.load(n).mechanism for n in ("permutation", "criss-cross-bernoulli")} == {
        "not-car"
    }
    assert convert("P(R_Y=1|Y=0) = 1/2", graph="X -> Y -> R_Y").mechanism == "not-car"
    for known in (["P(Y=1) = 0.3"], ["P(R_Y=1) = 0.5"], ["P(X=1) = 0.5", "P(X=0) = 0.4"]):
        with pytest.raises(InputError, match="has no coarse form"):
            convert(*known)
    logistic = symident.Model("X -> Y; R_Y", {"X": 2, "Y": "Bernoulli(~ X)"}, known=["Y.X = 0"])
    assert set(coarse.from_model(logistic).family.parameters) == {"P(X=1)", "Y.intercept"}


def test_a_cluster_draws_the_same_replicates():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        there, here = (
            coarse.car_test(EXAMPLE.data, EXAMPLE.family, scheduler=address)
            for address in (cluster.scheduler_address, None)
        )
    assert there == here and here.replicates == 48


def test_the_figure_spans_the_peak_in_any_units():
    pytest.importorskip("matplotlib")
    family = brackets([f"1 - exp(-{k * 20_000}/m)" for k in (1, 2, 3)], {"m": "(0, inf)"})
    figure = coarse.analyse(Data({"a": 30, "b": 20, "c": 9, "d": 15}), family, replicates=0).plot()
    heights = figure.axes[0].lines[0].get_ydata()
    assert heights[0] < 0.01 and heights[-1] < 0.01 and heights.max() == pytest.approx(1)
