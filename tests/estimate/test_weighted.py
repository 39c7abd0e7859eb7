"""The pairwise, GEE and influence-function estimators against independent computations."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import symident
from symident import InputError, Model
from symident.errors import LimitError, UnjustifiedError
from symident.estimate import heavy_weights, pairs

CRISS_CROSS = "X -> Y -> R_X -> R_Y; X -> R_Y"
REVERSED = "Y -> X; Y -> R_X -> R_Y; X -> R_Y"
RESPONSES = {"R_X": "Bernoulli(expit(1/2 + Y/3))", "R_Y": "Bernoulli(expit(3/2 - X/3 + R_X/2))"}
ODDS = "logOR(X, Y)"
DESIGN = symident.load("criss-cross-simulation")
PERMUTATION = symident.load("permutation-simulated")
DATA = DESIGN.simulate(700, seed=1)


@pytest.fixture
def plain_sandwich(monkeypatch):
    """Take no weights for heavy."""
    monkeypatch.setattr(heavy_weights, "_LIGHT", np.inf)
    monkeypatch.setattr(heavy_weights, "_HEAVY", np.inf)


def near(fit, truths, errors=3.5):
    assert fit.converged
    for name, truth in truths.items():
        assert abs(fit[name].estimate - truth) < errors * fit[name].se < 1.5


def test_pairwise_is_a_logistic_fit_to_all_pairs_with_the_u_statistic_variance():
    x, y = DATA.dropna()[["X", "Y"]].to_numpy().T
    d = np.subtract.outer(x, x) * np.subtract.outer(y, y)
    upper = d[np.triu_indices(len(x), 1)]
    logistic = sm.Logit((upper > 0) * 1.0, abs(upper)).fit(disp=False, tol=1e-12)
    shares = (d * expit(-logistic.params[0] * d)).sum(axis=1)
    fitted = DESIGN.fit(DATA, method="pairwise")[ODDS]
    assert fitted.estimate == pytest.approx(logistic.params[0], rel=1e-8)
    assert fitted.se == pytest.approx(np.linalg.norm(shares) * logistic.bse[0] ** 2, rel=1e-5)
    assert fitted.se > 10 * logistic.bse[0]


@pytest.mark.parametrize("seed", range(4))
def test_pairwise_survives_outliers_and_wild_weights(seed):
    rng = np.random.default_rng(seed)
    x, w = np.r_[1e8, rng.standard_cauchy(399)], rng.lognormal(0, 4, 400)
    y = 3 * x + rng.standard_cauchy(400)
    fit = Model("X -> Y").fit({"X": x, "Y": y, "w": w}, ODDS, method="pairwise", weights="w")
    d = np.subtract.outer(x, x) * np.subtract.outer(y, y)
    below, above = (w @ (d * expit(-k * fit[ODDS].estimate * d)) @ w for k in (0.9999, 1.0001))
    assert below * above < 0


@pytest.mark.parametrize("method", ["pairwise", "gee", "optimal-gee", None])
def test_the_muscatine_odds_ratios_with_woolfs_errors(method):
    x, y = "obese1977", "obese1981"
    graph = f"sex -> {{{x} {y} R_{x} R_{y}}}; {x} -> {y} -> R_{x} -> R_{y}; {x} -> R_{y}"
    model = Model(graph, {"sex": ["boys", "girls"], x: 2, y: 2})
    fit = model.fit("muscatine", f"logOR({x}, {y} | sex)", method=method, counts="count")
    assert fit.params.round(4).tolist() == [2.4416, 2.5995]
    cells = np.array([[699, 98, 72, 116], [701, 98, 59, 111]])
    assert fit.bse.tolist() == pytest.approx(np.sqrt((1 / cells).sum(axis=1)), rel=1e-4)


def reference_gee(data, optimal):
    """The estimator and its variance, written out for a normal X and a logistic response."""
    some = data[data.X.notna()]
    x, y, r = some.X.to_numpy(), some.Y.fillna(0).to_numpy(), some.Y.notna().to_numpy()
    z, a = sm.add_constant(x), sm.add_constant(y)
    response = sm.Logit(r * 1.0, z).fit(disp=False, tol=1e-12)
    (g0, g1), chance = response.params, response.predict()
    w, f = r / chance, a
    for again in (optimal, False):
        theta = np.linalg.solve((f.T * w) @ a, (f.T * w) @ x)
        if not again:
            break
        m = a @ theta
        v = w @ (x - m) ** 2 / w.sum()
        f = a / (v + (v + g1**2 * v**2) * np.exp(-g0 - g1 * m + g1**2 * v / 2))[:, None]
    psi = f * (w * (x - a @ theta))[:, None]
    psi -= (z * (r - chance)[:, None]) @ response.cov_params() @ (z.T * (1 - chance)) @ psi
    return theta, np.linalg.norm(psi @ np.linalg.inv((f.T * w) @ a).T, axis=0)


@pytest.mark.parametrize("method", ["gee", "optimal-gee"])
@pytest.mark.usefixtures("plain_sandwich")
def test_gee_equals_the_written_formulas_however_the_model_is_written(method):
    theta, errors = reference_gee(DATA, method != "gee")
    forward = Model(CRISS_CROSS, {"X": "Normal(m, var=s)", "Y": "Normal(a + b*X, var=v)"})
    others = [forward, symident.load("criss-cross"), symident.load("criss-cross-bivariate-normal")]
    fits = [(DESIGN.fit(DATA, method=method), ["alpha", "beta"])]
    fits += [
        (model.fit(DATA, "E[X | Y]", method=method), ["X.intercept", "X.Y"]) for model in others
    ]
    for fit, names in fits:
        assert fit.params[names].tolist() == pytest.approx(theta, rel=1e-5)
        assert fit.bse[names].tolist() == pytest.approx(errors, rel=1e-4)


@pytest.mark.parametrize(("scale", "shift"), [(1e4, 5e8), (1e-5, 0), (-1, 2000)])
def test_units_of_measurement_do_not_matter(scale, shift):
    moved = DATA * scale + shift
    for method in ("gee", "pairwise"):
        before, after = (DESIGN.fit(data, ODDS, method=method)[ODDS] for data in (DATA, moved))
        assert after.estimate * scale**2 == pytest.approx(before.estimate, rel=1e-5)
    model = symident.load("criss-cross-bivariate-normal")
    before, after = (model.fit(data, method="gee") for data in (DATA, moved))
    assert after.converged
    assert after["X.Y"].estimate == pytest.approx(before["X.Y"].estimate, rel=1e-5)


@pytest.mark.parametrize(
    ("model", "method", "query"),
    [(PERMUTATION, "eif", "E[X*Y]"), (PERMUTATION, "eif", "E[X | Y > 0]"), (DESIGN, "gee", "v")],
)
@pytest.mark.usefixtures("plain_sandwich")
def test_the_variance_is_the_infinitesimal_jackknife_under_sampling_weights(model, method, query):
    data = model.simulate(60, seed=3).assign(w=np.random.default_rng(0).uniform(1, 3, 60))

    def fit(w):
        return model.fit(data.assign(w=w), query, method=method, weights="w")[query]

    whole = fit(data.w)
    slopes = [
        (fit(data.w * (1 + 1e-5 * unit)).estimate - whole.estimate) * 1e5 for unit in np.eye(60)
    ]
    assert whole.se == pytest.approx(np.linalg.norm(slopes), rel=1e-3)


@pytest.mark.parametrize(
    ("model", "method"), [(DESIGN, "pairwise"), (DESIGN, "optimal-gee"), (PERMUTATION, "eif")]
)
@pytest.mark.usefixtures("plain_sandwich")
def test_counts_are_repeated_rows_and_the_scale_of_weights_is_nothing(model, method):
    data = model.simulate(200, seed=2).round(1)
    data["n"] = np.random.default_rng(0).integers(1, 4, len(data))
    repeated = model.fit(data.loc[data.index.repeat(data.n), ["X", "Y"]], method=method).tidy()
    pd.testing.assert_frame_equal(model.fit(data, method=method, counts="n").tidy(), repeated)
    small, large = (
        model.fit(data.assign(w=data.n * k), method=method, weights="w") for k in (1e-6, 1e6)
    )
    pd.testing.assert_frame_equal(small.tidy(), large.tidy())
    assert small.params.tolist() == pytest.approx(repeated.estimate.tolist())
    assert (small.bse.to_numpy() > repeated.se).all()


@pytest.mark.parametrize(
    ("graph", "x", "y", "values", "known"),
    [
        (CRISS_CROSS, "Poisson(c)", "Normal(a + b*X, var=v)", {"c": 2, "b": 1, "v": 1}, "a = 0"),
        (CRISS_CROSS, "Bernoulli(c)", "Normal(b*X, var=1)", {"c": 0.4, "b": 1}, ()),
        (CRISS_CROSS, "Exponential(c)", "Exponential(a + b*X)", {"c": 1, "a": 1, "b": 1}, ()),
        (
            CRISS_CROSS,
            "Gamma(shape=3, rate=2)",
            "Normal(1/(a + b*X), var=1/20)",
            {"a": 0.5, "b": 1},
            (),
        ),
        (REVERSED, "Poisson(exp(a + b*Y))", "Normal(0, var=1)", {"a": 0.5, "b": 0.4}, ()),
        (REVERSED, "Binomial(3, Phi(a + b*Y))", "Normal(0, var=1)", {"a": 0.2, "b": 0.5}, ()),
        (
            REVERSED,
            "TwoPart(positive=expit(c + Y), mean=exp(b*Y), shape=k)",
            "Normal(0, var=1)",
            {"c": 1, "b": 0.4, "k": 2},
            (),
        ),
    ],
)
def test_gee_recovers_the_target_law_under_a_known_set(graph, x, y, values, known):
    families = {"X": x, "Y": y}
    data = Model(graph, families | RESPONSES, values=values, known=known).simulate(1_500, seed=4)
    near(Model(graph, families).fit(data, "parameters", method="optimal-gee", known=known), values)


def test_a_known_margin_gives_a_table_as_the_likelihood_does():
    families = {"X": "Bernoulli(1/2)", "Y": "Bernoulli(1/10 + X/2)"}
    data = Model(CRISS_CROSS, families | RESPONSES).simulate(20_000)
    model = symident.load("criss-cross-binary")
    gee, mle = (model.fit(data, "P(X=1)", method=m, known="P(Y=1) = 0.35") for m in ("gee", "mle"))
    assert vars(gee["P(X=1)"]) == pytest.approx(vars(mle["P(X=1)"]), rel=1e-4)
    eif, mle = (symident.load("permutation").fit(data, method=m) for m in ("eif", "mle"))
    pd.testing.assert_frame_equal(eif.tidy(), mle.tidy(), rtol=1e-4)


def test_with_one_indicator_the_influence_function_gives_the_stratified_mean():
    data = DATA.dropna(subset="Y").assign(Y=lambda rows: (rows.Y > 2) * 1)
    fit = Model("Y -> {X R_X}", {"Y": 2}).fit(data, "E[X^2]")
    assert fit.method == "eif"
    assert fit["E[X^2]"].estimate == pytest.approx(
        (data.X**2).groupby(data.Y).transform("mean").mean()
    )


def test_gee_reports_the_twin_of_a_local_solution():
    model = symident.load("criss-cross-bernoulli")
    families = {"X": "Bernoulli(1/2)", "Y": "Bernoulli(1/10 + X/2)"}
    data = Model(CRISS_CROSS, families | RESPONSES).simulate(20_000)
    fit = model.fit(data, method="gee", known="b = 1/2")
    (twin,) = fit.solutions
    assert fit.verdicts["a"] == "local"
    assert fit["a"].estimate + twin.values["a"] == pytest.approx(1 / 2)


@pytest.mark.parametrize("edge", ["Z -> R_X", "Z -> R_Y"])
def test_a_continuous_covariate_joins_the_side_where_it_cancels(edge):
    families = {"Z": "Normal(0, var=1)", "Y": "Normal(Z, var=1)", "X": "Normal(b*Y + Z, var=1)"}
    name, graph = edge[-3:], f"{REVERSED}; Z -> {{X Y}}; {edge}"
    responses = RESPONSES | {name: RESPONSES[name][:-2] + " + Z))"}
    data = Model(graph, families | responses, values={"b": 0.5}).simulate(2_000)
    near(
        Model(graph, families).fit(data, "logOR(X, Y | Z=3)", method="pairwise"),
        {"logOR(X, Y | Z=3)": 0.5},
    )
    with pytest.raises(UnjustifiedError, match="depends on both"):
        Model(f"{graph}; Z -> {{R_X R_Y}}").fit(data, "logOR(X, Y | Z=3)", method="pairwise")


NODES = ("U", "Z", "X", "Y", "R_Z", "R_X", "R_Y")


@settings(max_examples=30)
@given(st.integers(0, 2**32))
def test_what_the_graph_justifies_is_exact_on_the_population(seed):
    rng = np.random.default_rng(seed)
    order = [*NODES[:1], *rng.permutation(NODES[1:4]), *rng.permutation(NODES[4:])]
    edges = [(a, b) for a, b in itertools.combinations(order, 2) if rng.random() < 0.22]
    law = pd.DataFrame(itertools.product((0, 1), repeat=len(order)), columns=order).assign(n=1.0)
    for name in order:
        parents = [a for a, b in edges if b == name]
        rows = law[parents].to_numpy(int) @ 2 ** np.arange(len(parents))
        chance = rng.uniform(0.2, 0.8, 2 ** len(parents))[rows]
        law["n"] *= np.where(law[name], chance, 1 - chance)
    data = pd.DataFrame({v: law[v].where(law[f"R_{v}"] == 1) for v in "XYZ"} | {"n": law.n * 1e4})
    graph = "; ".join([*order, *(f"{a} -> {b}" for a, b in edges)])
    model = Model(graph, dict.fromkeys("XYZ", 2), latent="U")
    p = law.groupby(["X", "Y", "Z"]).n.sum().to_numpy().reshape(2, 2, 2)
    truths = {
        "logOR(X, Y)": np.log(p.sum(axis=2)).ravel() @ [1, -1, -1, 1],
        "logOR(X, Y | Z=1)": np.log(p[..., 1]).ravel() @ [1, -1, -1, 1],
        "P(X=1 | Y=1)": p[1, 1].sum() / p[:, 1].sum(),
        "E[X]": p[1].sum(),
    }
    for (query, truth), method in itertools.product(truths.items(), ("pairwise", "gee")):
        try:
            fit = model.fit(data, query, method=method, counts="n", timeout=1e-9)
        except UnjustifiedError:
            continue
        assert query in fit.withheld or fit[query].estimate == pytest.approx(truth, abs=1e-6)


@pytest.mark.parametrize(
    ("graph", "method", "query", "reason"),
    [
        ("X -> Y; {X Y} -> R_Y; R_X", "pairwise", ODDS, "R_Y depends on both X and Y"),
        ("X -> Y; X -> R_X; R_Y", "gee", "E[X | Y]", "R_X depends on X"),
        (CRISS_CROSS, "gee", "E[Y | X]", "R_X depends on Y"),
        (CRISS_CROSS, "eif", "E[X*Y]", "R_Y may depend on X where R_X=0"),
        (CRISS_CROSS, "gee", "logOR(X, Y | R_Y=0)", "does not give|variable given others"),
        (CRISS_CROSS, "pairwise", "E[X]", "odds ratios only"),
        (CRISS_CROSS, "mle", "E[X | Y=1]", "neither levels nor a family"),
        ("X -> Y; X -> R_Y; Y -> R_X", "eif", "E[X]", "may depend on"),
    ],
)
def test_a_method_that_the_graph_does_not_justify_is_refused(graph, method, query, reason):
    with pytest.raises(UnjustifiedError, match=reason):
        Model(graph).fit(DATA, query, method=method)


def test_the_graph_decides_and_names_do_not():
    swapped = DATA.rename(columns={"X": "Y", "Y": "X"})
    fit = Model("Y -> X -> R_Y -> R_X; Y -> R_X").fit(swapped, method="gee")
    assert fit["Y.X"].se == pytest.approx(DESIGN.fit(DATA, method="gee")["beta"].se)
    indicators = {"gone": {"of": "X", "seen": 0}, "lost": {"of": "Y", "seen": 0}}
    model = Model(
        "X -> Y -> gone -> lost; X -> lost",
        {"lost": "Bernoulli(~ X + gone)"},
        indicators=indicators,
    )
    assert model.fit(DATA, method="gee")["X.Y"].se == pytest.approx(fit["Y.X"].se)


def test_separation_names_the_columns_and_a_row():
    model, x = symident.load("criss-cross"), np.arange(12.0)
    gaps = pd.DataFrame({"X": [np.nan, 3.5], "Y": [1, np.nan]})
    with pytest.raises(InputError, match=r"Separation in columns X and Y.* rows \d"):
        model.fit(
            pd.concat([pd.DataFrame({"X": x, "Y": x**2}), gaps], ignore_index=True),
            method="pairwise",
        )
    cut = DATA.assign(Y=DATA.Y.fillna(1).where(~(DATA.X < 0)))
    with pytest.raises(
        InputError, match=r"Separation: column X .* column Y is missing, in rows \d"
    ):
        model.fit(cut, method="gee")
    table = {"X": [0, 1, 1, None, 0], "Y": [0, 0, 1, 1, None], "n": [5] * 5}
    binary = symident.load("criss-cross-binary")
    with pytest.raises(InputError, match=r"no complete unit with X=0 \(see row \d\) has Y=1"):
        binary.fit(table, ODDS, method="pairwise", counts="n")
    with pytest.raises(
        InputError, match=r"Separation: in the complete row \d, a value of column X"
    ):
        binary.fit(table, ODDS, method="gee", counts="n")


@pytest.mark.parametrize("level", [0, 1, 2])
def test_separation_at_any_level_is_found(level):
    rows = [(x, y) for x in (0, 1, 2, None) for y in (0, 1, None)]
    model = Model(CRISS_CROSS, {"X": 3, "Y": 2})

    def without(*ys):
        kept = [(x, y, 1000) for x, y in rows if x != level or y not in ys]
        return pd.DataFrame(kept, columns=["X", "Y", "n"])

    with pytest.raises(InputError, match=r"Separation: column X predicts .* Y is missing, in row"):
        model.fit(without(0, 1), "E[X | Y=1]", method="gee", counts="n")
    for method in ("pairwise", "gee"):
        with pytest.raises(InputError, match=r"Separation.* rows? \d"):
            model.fit(without(1), ODDS, method=method, counts="n")


def test_a_level_that_is_always_seen_has_the_weight_one():
    table = {"X": [0, 0, 1, 1, None, 0], "Y": [0, 1, 0, 1, 1, None], "n": [8, 4, 3, 6, 5, 12]}
    fit = symident.load("criss-cross-binary").fit(table, "P(X=1 | Y=1)", method="gee", counts="n")
    assert fit["P(X=1 | Y=1)"].estimate == pytest.approx(6 / (6 + 2 * 4))
    assert any("Their chance was taken as 1" in note for note in fit.notes)


def test_a_quadratic_in_years_is_fitted_and_what_cannot_be_is_refused():
    model = Model(REVERSED, {"X": "Normal(~ Y + I(Y^2))"})
    before, after = (model.fit(DATA.assign(Y=3 * DATA.Y + k), method="gee") for k in (0, 2000))
    assert after.converged
    assert vars(after["X.I(Y^2)"]) == pytest.approx(vars(before["X.I(Y^2)"]), rel=1e-2)
    with pytest.raises(InputError, match="Column X varies too little"):
        DESIGN.fit(DATA.assign(X=DATA.X + 1e9), method="gee")
    with pytest.raises(InputError, match=r"Column Y, row \d+ holds a number too large"):
        DESIGN.fit(DATA * 1e200, method="pairwise")
    with pytest.raises(UnjustifiedError, match="does not give"):
        DESIGN.fit(DATA, "logOR(X, Y | R_Y=0)", method="gee")


def test_heavy_tails_are_not_taken_for_separation():
    rng = np.random.default_rng(15)
    x = rng.standard_t(1, (2, 300))[0]
    y = 2 * x / 3 + rng.normal(size=300)
    model = Model("X -> Y", {"X": "continuous", "Y": "Normal(a + b*X + c*X^2, var=v)"})
    odds = model.fit({"X": x, "Y": y}, ODDS, method="pairwise")[ODDS]
    assert abs(odds.estimate - 2 / 3) < 2 * odds.se < 0.3


def test_a_response_model_that_overflows_is_refused():
    variables = {"X": "continuous", "Y": "continuous", "R_Y": "Bernoulli(expit(a + exp(b*X)))"}
    data = {"X": [-9e3, -1.5, 0.5, 2.5, 9e3], "Y": [None, 1.5, None, 0.5, None]}
    with pytest.raises(InputError, match="R_Y could not be fitted"):
        Model("X -> Y; X -> R_Y", variables).fit(data, "E[Y]", method="eif")


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setattr(pairs, "MAX_PAIRS", 1_000)
    with pytest.raises(LimitError, match="pairs of distinct rows"):
        DESIGN.fit(DATA, method="pairwise")
