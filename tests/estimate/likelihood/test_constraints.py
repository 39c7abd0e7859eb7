"""`simulate` and `fit` under restrictions, zeros and inequalities, against closed forms."""

import tomllib

import numpy as np
import pytest
from scipy import optimize, stats

from symident import InputError, load
from symident.estimate import bootstrap
from symident.estimate.estimates import Estimate, Estimates

COUNTS = np.array([120.0, 40, 50, 90, 60, 45, 30, 35, 25])
TABLE = {
    "A": [0, 0, 1, 1, 0, 1, None, None, None],
    "B": [0, 1, 0, 1, None, None, 0, 1, None],
    "n": COUNTS,
}
DELTA = """
graph = "Y -> R_Y"
query = "E[Y]"
known = ["E[Y | R_Y=0] = E[Y | R_Y=1] + delta"]
parameters.delta = "(-inf, inf)"
"""


def under(mechanism, variables="{A = 2, B = 2}"):
    return load(f'graph = "A -> B; R_A R_B"\nmechanism = "{mechanism}"\nvariables = {variables}')


def filled(counts, mechanism):
    """Return P(B=1) once each pattern is filled in by its own odds against the complete cases."""
    complete, only_a, only_b = counts[:4].reshape(2, 2), counts[4:6], counts[6:8]
    if mechanism.startswith("~"):  # Baker, Rosenberger and DerSimonian's model (e).
        no_b = complete * np.linalg.solve(complete, only_a)
        no_a = complete * np.linalg.solve(complete.T, only_b)[:, None]
    else:
        no_b = complete * (only_a / complete.sum(axis=1))[:, None]
        no_a = complete * only_b / complete.sum(axis=0)
    neither = complete if mechanism == "ccmv" else no_a * no_b / complete
    neither = no_b if "->" in mechanism else neither
    whole = complete + no_a + no_b + neither / neither.sum() * counts[8]
    return whole[:, 1].sum() / whole.sum()


@pytest.mark.parametrize(
    "mechanism",
    ["ccmv", "no-self-censoring", "11 -> 10 -> 00; 11 -> 01", "~ R_A*A + R_B*B + R_A:R_B"],
)
def test_a_saturated_mechanism_has_its_closed_form(mechanism):
    fitted = under(mechanism).fit(TABLE, "P(B=1)", counts="n", timeout=0.5)["P(B=1)"]
    slopes = optimize.approx_fprime(COUNTS, filled, 1e-5, mechanism)
    expected = filled(COUNTS, mechanism), np.sqrt(slopes**2 @ COUNTS)
    assert (fitted.estimate, fitted.se) == pytest.approx(expected, 1e-4)


def test_missing_at_random_is_the_ignorable_fit():
    fits = [
        under("mar").fit(TABLE, "P(B=1)", counts="n", method=m, timeout=0.2) for m in (None, "mle")
    ]
    assert (fits[0].method, fits[0].comparison) == ("ignorable", None)
    assert fits[0].tidy().iloc[0, 1:].tolist() == pytest.approx(fits[1].tidy().iloc[0, 1:], 1e-5)


def test_restrictions_count_as_degrees_of_freedom():
    fit = under("~ R_A:R_B").fit(TABLE, "P(B=1)", counts="n", method="mle", timeout=0.2)
    assert fit.goodness_of_fit.df == 2


def test_a_restriction_on_open_variables_is_checked_or_refused():
    families = '{A = "Normal(m, var=1)", B = "Normal(A, var=1)"}'
    values = {"m": 1, "P(R_A=1 | A, B)": 0.7, "P(R_B=1 | A, B, R_A=1)": "expit(A)"}
    last = "P(R_B=1 | A, B, R_A=0)"
    data = under("mar", families).simulate(2_000, values=values | {last: 0.5})
    assert under("mar", families).fit(data, "m", timeout=0.1)["m"].estimate == pytest.approx(1, 0.1)
    with pytest.raises(InputError, match="values contradict P"):
        under("mar", families).simulate(9, values=values | {last: "expit(A)"})
    assert under("ccmv", families).fit(data, "m", timeout=2).method == "ipw"


def test_a_restriction_can_justify_the_influence_function():
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    data = {"X": x, "Y": np.where(x + noise[::-1] > 1, np.nan, x + noise)}
    texts = "X -> {Y R_Y}", 'graph = "X -> Y; R_Y"\nmechanism = "mar"'
    drawn, named = (load(text).fit(data, "E[Y]") for text in texts)
    assert named.estimates == drawn.estimates


def test_simulation_solves_for_what_the_values_leave_out():
    model, values = under("no-self-censoring"), {"P(B=1)": 0.3, "P(R_A=1, R_B=1)": 0.4}
    with pytest.raises(InputError, match="needs 6 more values") as refusal:
        model.simulate(9, values=values)
    values |= tomllib.loads(str(refusal.value).partition("would do:")[2])
    data = model.simulate(20_000, values=values, complete=True)
    shares = [data["B"].mean(), (data["R_A"] * data["R_B"]).mean()]
    assert shares == pytest.approx([0.3, 0.4], abs=0.01)
    with pytest.raises(InputError, match="No law was found"):
        model.simulate(9, values=values | {"P(R_A=1)": 0.3})


def test_a_detection_limit_gives_tobins_likelihood():
    model = load(
        'graph = "Y -> R_Y"\nvariables = {Y = "Normal(m, sd=s)", R_Y = "Bernoulli((Y > 0))"}'
    )
    data = model.simulate(500, values={"m": 0.5, "s": 2})
    seen = data["Y"].dropna()
    censored = stats.CensoredData(seen, left=np.zeros(500 - len(seen)))
    fit = model.fit(data, "parameters", timeout=0.1)
    assert list(fit.params) == pytest.approx(stats.norm.fit(censored), 1e-3)
    with pytest.raises(InputError, match=r"probability 0 to row 2 .* Y=-1, R_Y=1"):
        model.fit({"Y": [1.5, -1, None, 2]}, "parameters", timeout=0.1)


def test_an_expression_for_response_keeps_to_the_zeros():
    families = 'variables = {Y = "Normal(0, var=1)", C = "Bernoulli(expit(Y))"}'
    model = load('graph = "Y -> C; {Y C} -> R_Y"\nknown = ["P(R_Y=1 | C=1) = 1"]\n' + families)
    values = {"P(R_Y=1 | Y, C=0)": "expit(Y)"}
    assert set(model.simulate(100, values=values).query("Y.isna()")["C"]) == {0}
    with pytest.raises(InputError, match="values contradict"):
        model.simulate(9, values=values | {"P(R_Y=1 | Y, C=1)": 0.5})


def test_a_pattern_mixture_weighs_its_patterns():
    model = load('graph = "R_Y -> Y"\nvariables.Y = "Normal(m + 2*(1 - R_Y), var=v)"')
    data = {"Y": [1.5, 2.5, 5, None]}
    assert model.fit(data, "E[Y]")["E[Y]"].estimate == pytest.approx(3.5)
    with pytest.raises(InputError, match=r"law of Y is given R_Y.* Try --method mle"):
        model.fit(data, "E[Y]", method="ignorable")


def test_compliers_have_walds_ratio():
    variables = 'variables = {C = 2, Z = 2, Y = 2, D = "Bernoulli(Z*C)"}'
    model = load('graph = "Z -> D -> Y; C -> {D Y}"\nlatent = ["C"]\n' + variables)
    data = {"Z": [0, 0, 1, 1, 1, 1], "D": [0, 0, 0, 0, 1, 1], "Y": [0, 1] * 3}
    query = "E[Y | C=1, D=1] - E[Y | C=1, D=0]"
    fit = model.fit(data | {"n": [60, 40, 25, 15, 20, 40]}, query, counts="n")
    assert fit[query].estimate == pytest.approx((0.55 - 0.4) / 0.6, 1e-5)


def test_an_inequality_picks_the_labels_of_latent_classes():
    model = load('graph = "K -> {A B C}"\nlatent = ["K"]\nvariables = {K = 2, A = 2, B = 2, C = 2}')
    cells = np.indices((2, 2, 2)).reshape(3, -1)
    counts = 300 * np.where(cells, 0.8, 0.2).prod(0) + 700 * np.where(cells, 0.1, 0.9).prod(0)
    data, known = dict(zip("ABCn", [*cells, counts], strict=True)), "E[A | K=1] < E[A | K=0]"
    fit = model.fit(data, "P(K=1)", known=known, counts="n")
    assert fit["P(K=1)"].estimate == pytest.approx(0.7, 1e-4)


def test_a_maximum_on_the_edge_of_an_inequality_says_so():
    model = load('graph = "Y"\nvariables.Y = 2\nknown = ["P(Y=1) <= 1/2"]')
    fit = model.fit({"Y": [0, 1], "n": [45, 55]}, "P(Y=1)", counts="n")
    assert fit["P(Y=1)"].estimate == pytest.approx(0.5, abs=1e-6)
    assert 0.43 < fit["P(Y=1)"].lower < 0.45 and fit["P(Y=1)"].upper == pytest.approx(0.5, abs=1e-6)
    assert "on the edge of what P(Y=1) <= 1/2 allows" in fit.notes[0]
    with pytest.raises(InputError, match="contradict the inequality"):
        model.simulate(9, values={"P(Y=1)": 0.6})


@pytest.mark.parametrize(
    ("seen", "method"), [([0, 0, 1, 1, 1], "mle"), ([0.1, 2, 1, 3, 5], "means")]
)
def test_a_delta_adjustment_shifts_the_mean_of_those_not_seen(seen, method):
    fits = load(DELTA).fit({"Y": [*seen, None, None, None] * 10}, grid="delta=0,0.2")
    for fit, delta in zip(fits, (0, 0.2), strict=True):
        variance = np.var(seen) / 50 + delta**2 * (3 / 8) * (5 / 8) / 80
        expected = np.mean(seen) + delta * 3 / 8, variance**0.5
        assert (fit["E[Y]"].estimate, fit["E[Y]"].se) == pytest.approx(expected, 1e-4)
        assert fit.method == method


def test_a_defined_parameter_takes_its_value():
    values = '[values]\ndelta = 0.4\n"P(R_Y=1)" = 0.5\n"P(Y=1 | R_Y=1)" = 0.2'
    model = load(DELTA + "variables.Y = 2\n" + values)
    fitted = model.fit(model.simulate(5_000), known="delta")["E[Y]"]
    assert fitted.estimate == pytest.approx(0.4, abs=0.03)


def test_a_mean_that_the_tail_makes_infinite_is_withheld():
    model = load('graph = "Y"\nvariables.Y = "StudentT(m, scale=1, df=k)"')
    fit = model.fit(model.simulate(300, values={"m": 0, "k": 0.7}), "E[Y]", timeout=0.1)
    assert "infinite" in fit.withheld["E[Y]"]


def test_an_equation_in_means_that_is_left_over_is_imposed_and_tested():
    seen, known = np.array([0.1, 2, 1, 3, 5] * 10), ["delta = 0", "E[Y] = 2"]
    fit = load(DELTA).fit({"Y": [*seen, None, None]}, known=known)
    assert fit["E[Y]"].estimate == pytest.approx(2) and fit["E[Y]"].se is None
    assert fit.goodness_of_fit.df == 1
    assert fit.goodness_of_fit.statistic == pytest.approx(50 * 0.22**2 / seen.var(), 0.01)


@pytest.mark.parametrize(("delta", "estimate"), [(0.9, 1.225), (1.1, None), (-1.1, None)])
def test_equations_in_means_keep_chances_in_range(delta, estimate):
    model = load(DELTA.replace("Y -> R_Y", "X -> Y -> R_Y; X -> R_Y") + "variables.Y = 3")
    data = {"X": np.linspace(0, 1, 40), "Y": [0, 1, 2, None] * 10}
    fit = model.fit(data, known=f"delta = {delta}", method="means", timeout=0.1)
    assert fit["E[Y]"].estimate == pytest.approx(estimate) if estimate else fit.withheld


def test_means_asks_for_the_value_of_a_shift():
    with pytest.raises(InputError, match="needs a value for delta"):
        load(DELTA).fit({"Y": [0.5, 1.5, None]}, method="means", timeout=0.1)


def test_em_is_refused_where_its_imputations_miss_a_tail():
    families = 'variables = {Y = "Weibull(shape=k, scale=s)", R_Y = "Bernoulli((Y < 0.7))"}'
    model = load('graph = "Y -> R_Y"\n' + families)
    data = model.simulate(3000, values={"k": 0.8, "s": 2})
    with pytest.raises(InputError, match="stopped short"):
        model.fit(data, "k", method="em", timeout=0.1)


def test_an_interval_stops_at_an_inequality_however_it_is_written():
    model = load('graph = "X -> Y"\nvariables = {X = 2, Y = 2}')
    data = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [25, 20, 20, 25]}
    known, queries = ["OR(X, Y) >= 1", "E[Y] < 0.55"], ["logOR(X, Y)", "P(Y=0)", "P(X=1)"]
    fit = model.fit(data, queries, known=known, counts="n", timeout=0.1)
    assert [fit[query].lower for query in queries] == pytest.approx([0, 0.45, 0.3967], abs=1e-4)


def test_resamples_that_all_stay_on_an_edge_give_no_interval():
    whole = Estimates("mle", {"m": Estimate(-1e-9, None, -0.04, 0.0)})
    draws = -1e-9 * np.linspace(1, 2, 40)[:, None]
    assert bootstrap._summarised(whole, draws, np.inf).values["m"] == Estimate(-1e-9)


@pytest.mark.parametrize(
    "shifts", [{"Y^2": -9}, {"Y": 5, "Y^2": 0}, {"(Y > 0)": -0.4, "(Y > 1)": 0.1}]
)
def test_equations_in_means_keep_to_what_every_law_satisfies(shifts):
    known = [f"E[{term} | R_Y=0] = E[{term} | R_Y=1] + {x}" for term, x in shifts.items()]
    data, query = {"Y": [-1.5, 0.5, 2.5, None] * 5}, f"E[{next(iter(shifts))}]"
    fit = load("Y -> R_Y").fit(data, query, known=known, timeout=0.1)
    assert "No solution" in fit.withheld[query]


def test_a_mean_that_leans_on_one_seen_unit_has_no_error():
    fitted = load(DELTA).fit({"Y": [1.5, None, None, None]}, known="delta = 2")["E[Y]"]
    assert (fitted.estimate, fitted.se) == (pytest.approx(3), None)
