"""The likelihood, its derivatives and the values of queries, against scipy and brute force."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

from symident import Model, load
from symident.checker.tables.exact import read_law
from symident.errors import InputError, LimitError
from symident.estimate import simulation
from symident.law.quadrature import expectations
from symident.law.quadrature.joint import numeric, obstacle
from symident.law.quadrature.likelihood import Likelihood, Units
from symident.law.quadrature.quantities import Quantities
from symident.model.query_reader import read_query

expit, normal = special.expit, stats.norm.pdf


def chance(p, r):
    return p if r else 1 - p


def bell(x, mean, var):
    return math.exp(-((x - mean) ** 2) / (2 * var)) / math.sqrt(2 * math.pi * var)


def gamma(x, shape, mean):
    rate = shape / mean
    return rate**shape * x ** (shape - 1) * math.exp(-rate * x) / math.gamma(shape)


def over(*edges):
    return lambda f: sum(integrate.quad(f, a, b)[0] for a, b in itertools.pairwise(edges))


def each(values):
    return lambda f: sum(map(f, values))


# In each, X can be missing and Y is its child. The density is of (x, y, R_X).
CASES = {
    "normal, with a narrow child": (
        {"X": "Normal(m, sd=s)", "Y": "Normal(b*X, var=v)", "R_X": "Bernoulli(Phi(c + X))"},
        {"m": 1, "s": 2, "b": 1.5, "v": 0.04, "c": -1},
        lambda x, y, r: bell(x, 1, 4) * bell(y, 1.5 * x, 0.04) * chance(special.ndtr(x - 1), r),
        over(*range(-12, 13)),
    ),
    "a threshold": (
        {"X": "Normal(m, var=1)", "Y": "Poisson(exp(b*X))", "R_X": "Bernoulli(expit(c*(X > 1)))"},
        {"m": 0.5, "b": 0.5, "c": 2},
        lambda x, y, r: (
            bell(x, 0.5, 1)
            * math.exp(y * x / 2 - math.exp(x / 2) - math.lgamma(y + 1))
            * chance(expit(2 * (x > 1)), r)
        ),
        over(-10, 1, 10),
    ),
    "gamma": (
        {
            "X": "Gamma(shape=k, mean=m)",
            "Y": "Exponential(a + X)",
            "R_X": "Bernoulli(1 - exp(-exp(c*log(X))))",
        },
        {"k": 0.8, "m": 2, "a": 1, "c": 0.5},
        lambda x, y, r: (
            gamma(x, 0.8, 2) * gamma(y, 1, 1 / (1 + x)) * chance(1 - math.exp(-math.sqrt(x)), r)
        ),
        over(0, 1, 80),
    ),
    "two parts": (
        {
            "X": "TwoPart(positive=p, mean=m, shape=k)",
            "Y": "Normal(b*X, var=1)",
            "R_X": "Bernoulli(expit(c*(X > 0) - (X > 2)))",
        },
        {"p": 0.7, "m": 2, "k": 2, "b": 0.5, "c": 1},
        lambda x, y, r: (
            (0.7 * gamma(x, 2, 2) if x else 0.3)
            * bell(y, x / 2, 1)
            * chance(expit(1.0 * (x > 0) - (x > 2)), r)
        ),
        lambda f: f(0) + over(0, 2, 60)(f),
    ),
    "two parts, of which only the sign matters": (
        {
            "X": "TwoPart(positive=expit(a), mean=m, shape=k)",
            "Y": "Normal(b*(X > 0), var=1)",
            "R_X": "Bernoulli(expit(c*(X > 0)))",
        },
        {"a": 0, "m": 2, "k": 2, "b": 1, "c": -1},
        lambda x, y, r: (
            (gamma(x, 2, 2) if x else 1) * bell(y, x > 0, 1) * chance(expit(-1.0 * (x > 0)), r) / 2
        ),
        lambda f: f(0) + over(0, 60)(f),
    ),
    "a count": (
        {
            "X": "Poisson(m)",
            "Y": "Binomial(3, expit(b*X - 2))",
            "R_X": "Bernoulli(expit(1 - 2*c^X))",
        },
        {"m": 4, "b": 0.5, "c": 0.9},
        lambda x, y, r: (
            stats.poisson.pmf(x, 4)
            * stats.binom.pmf(y, 3, expit(x / 2 - 2))
            * chance(expit(1 - 2 * 0.9**x), r)
        ),
        lambda f: f(np.arange(60.0)).sum(),
    ),
    "a table and a softmax": (
        {"X": 2, "Y": "Categorical(~ X, levels=3)"},
        {"P(X=1)": 0.3, "P(R_X=1|X=0)": 0.5, "P(R_X=1|X=1)": 0.8}
        | {"Y[1].intercept": 0, "Y[1].X": 1, "Y[2].intercept": -1, "Y[2].X": 2},
        lambda x, y, r: (
            chance(0.3, x) * special.softmax([0, x, 2 * x - 1])[int(y)] * chance(0.5 + 0.3 * x, r)
        ),
        each([0, 1]),
    ),
    "a multinomial": (
        {
            "X": "Multinomial(2, [p, q, 1 - p - q])",
            "Y": "Normal(b*X[1] - X[2], var=1)",
            "R_X": "Bernoulli(expit(c*X[3]))",
        },
        {"p": 0.2, "q": 0.3, "b": 1, "c": 1},
        lambda x, y, r: (
            stats.multinomial.pmf(x, 2, [0.2, 0.3, 0.5])
            * bell(y, x[0] - x[1], 1)
            * chance(expit(x[2]), r)
        ),
        each([x for x in itertools.product(range(3), repeat=3) if sum(x) == 2]),
    ),
}


def prepared(spec, size=10):
    sample = simulation.as_sample(spec, simulation.simulate(spec, size, 1))
    units = Units.of(numeric(spec), sample).merged()
    return Likelihood(numeric(spec), units), simulation.parameters(spec), sample


def slopes(function, theta, step=1e-5):
    shifts = step * np.eye(len(theta))
    return np.array([function(theta + d) - function(theta - d) for d in shifts]) / (2 * step)


@pytest.mark.parametrize("name", CASES)
def test_each_family_against_brute_force_and_numerical_derivatives(name):
    variables, values, density, total = CASES[name]
    ranges = {"c": "(0, 1)"} if name == "a count" else None
    model = Model("X -> {Y R_X}", variables, values=values, parameters=ranges)
    likelihood, theta, sample = prepared(model.spec)
    rows = list(zip(*(sample.values[column] for column in ("X", "Y", "R_X")), strict=True))
    assert {r for _, _, r in rows} == {0, 1}
    expected = [
        density(x, y, r) if r else total(lambda x, y=y: density(x, y, 0)) for x, y, r in rows
    ]
    with np.errstate(all="ignore"):
        actual = likelihood.at(theta, 4)
        assert actual.value == pytest.approx(np.log(expected).mean(), abs=1e-7)
        gradient = slopes(lambda t: likelihood.at(t, 4).value, theta)
        hessian = slopes(lambda t: likelihood.at(t, 4).gradient, theta)
    assert actual.gradient == pytest.approx(gradient, rel=1e-5, abs=1e-6)
    assert actual.hessian == pytest.approx(hessian, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("size", [2, 4, 8])
def test_a_hidden_normal_vector_has_its_closed_form_in_any_dimension(size):
    cov = [[2 if i == j else 1 for j in range(size)] for i in range(size)]
    total = " + ".join(f"X[{k + 1}]" for k in range(size))
    variables = {
        "X": f"MultivariateNormal([{', '.join('m' * size)}], cov={cov})",
        "Y": f"Normal({total}, var=v)",
        "R_X": "Bernoulli(1/2)",
    }
    likelihood, theta, sample = prepared(
        Model("X -> Y; R_X", variables, values={"m": 1, "v": 2}).spec
    )
    expected = [
        stats.multivariate_normal.pdf(x, np.ones(size), cov) * bell(y, x.sum(), 2)
        if r
        else bell(y, size, size * (size + 1) + 2)
        for x, y, r in zip(*(sample.values[c] for c in ("X", "Y", "R_X")), strict=True)
    ]
    assert likelihood.at(theta, 1).value == pytest.approx(np.log(expected).mean() - np.log(2), 1e-6)


@settings(max_examples=15)
@given(st.data())
def test_a_random_categorical_model_has_the_checkers_observed_law(data):
    """With a latent, and either monotone dropout or a shared indicator."""
    optional = ["U -> A", "U -> R_C", "A -> B", "B -> C", "A -> R_C", "C -> R_C", "B -> R_C"]
    edges = data.draw(st.lists(st.sampled_from(optional), unique=True))
    shared = data.draw(st.booleans())
    model = Model(
        "; ".join(["U -> B; A; C; R_C", *edges, *["C -> R_B"] * (not shared)]),
        {"U": 2, "A": 2, "B": 3, "C": 2},
        latent="U",
        monotone=None if shared else ["B", "C"],
        indicators={"R_C": {"of": ["B", "C"], "seen": 0}} if shared else None,
    )
    numbers, rng = numeric(model.spec), np.random.default_rng(len(edges))
    values = {name: f"{rng.integers(5, 45)}/100" for name in numbers.names}
    spec = simulation.with_values(model.spec, values)
    likelihood, theta, _ = prepared(spec, 40)
    law, units = read_law(numbers.layout, values, "first"), likelihood.units
    for k, log in enumerate(likelihood.at(theta, 0, detail=True).logs):
        seen = [f"{name}={x[k]:.0f}" for name, x in units.values.items() if not np.isnan(x[k])]
        ((_, cell),) = read_query(spec, f"P({', '.join(seen)})").cells
        assert math.exp(log) == pytest.approx(float(law.value(cell)))
    for text in ("P(C=1 | B>0)", "E[B | R_C=1]", "OR(A, C)", "E[C | do(B=2), A=1]", "P(R_C=0)"):
        exact = law.value(read_query(spec, text).cells[0][1])
        assert value_of(spec, text).values[0] == pytest.approx(float(exact))


def value_of(spec, text, theta=None):
    theta = simulation.parameters(spec) if theta is None else theta
    quantities = Quantities(
        numeric(spec), None, [e for _, e in expectations.cells(spec, read_query(spec, text))]
    )
    with np.errstate(all="ignore"):
        quantities.refine(theta)
        assert quantities.is_accurate
        return quantities.at(theta)


LINEAR = Model(
    "X -> Y -> R_Y",
    {"X": "Normal(m, var=1)", "Y": "Normal(a + b*X, var=v)", "R_Y": "Bernoulli(Phi(Y))"},
    values={"m": 1, "a": -1, "b": 2, "v": 5},
).spec


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("E[Y]", 1),
        ("E[Y | X=3]", 5),
        ("E[Y | do(X=0.5)]", 0),
        ("E[X | do(Y=3)]", 1),
        ("E[X | Y=4]", 1 + 2 / 9 * 3),
        ("E[X*Y] - E[X]*E[Y]", 2),
        ("sqrt(E[Y^2] - E[Y]^2)", 3),
        ("E[exp(X)]", math.exp(1.5)),
        ("P(Y > 4)", special.ndtr(-1)),
        ("P(Y > X)", 0.5),
        ("P(Y > -2, Y < 4)", 1 - 2 * special.ndtr(-1)),
        ("E[Y | Y > 1]", 1 + 6 * normal(0)),
        ("P(R_Y=1)", special.ndtr(1 / math.sqrt(10))),
        ("logOR(X, Y)", 2 / 5),
        ("OR(Y=3:1, X=2)", math.exp(8 / 5)),
        ("b/v", 2 / 5),
    ],
)
def test_a_query_and_its_gradient_against_a_closed_form(text, expected):
    actual, theta = value_of(LINEAR, text), simulation.parameters(LINEAR)
    assert actual.values[0] == pytest.approx(expected, abs=1e-6)
    shift = 1e-4 * np.array([1, -2, 0.5, 3])
    above, below = (value_of(LINEAR, text, theta + sign * shift).values[0] for sign in (1, -1))
    assert actual.gradients[0] @ shift == pytest.approx((above - below) / 2, abs=1e-8)


@pytest.mark.parametrize(
    ("setting", "effects"),
    [
        ("a1", (-0.080376, 0.104609)),
        ("b2", (-0.393469, 0.5)),
        ("c3", (2, 1)),
        ("d4", (0.174004, 0.098345)),
        ("e4", (-0.010404, 0.138605)),
    ],
)
def test_the_natural_effects_of_the_mediation_settings(setting, effects):
    spec = load(f"mediation-setting-{setting}").spec
    actual = [value_of(spec, f"{head}(T, M, Y)").values[0] for head in ("NIE", "NDE")]
    assert actual == pytest.approx(effects, abs=1e-6)


def test_natural_effects_allow_a_latent_confounder_and_refuse_one_that_is_caused():
    variables = {"T": "Bernoulli(1/2)", "M": "Normal(T + L, var=1)", "Y": "Normal(M*L, var=1)"}
    graph = "{T L} -> M -> Y; L -> Y"
    latent = Model(graph, variables | {"L": "Normal(3, var=1)"}, latent="L")
    assert value_of(latent.spec, "NIE(T, M, Y)").values[0] == pytest.approx(3)
    caused = Model(f"{graph}; T -> L", variables | {"L": "Normal(T, var=1)"})
    with pytest.raises(InputError, match="T causes L"):
        value_of(caused.spec, "NIE(T, M, Y)")


def test_one_value_of_a_density_has_probability_zero():
    assert expectations.cells(LINEAR, read_query(LINEAR, "P(Y = 1)")) == [("P(Y = 1)", 0)]


@pytest.mark.parametrize(
    ("graph", "variables", "reason"),
    [
        ("X -> {Y R_Y}", {"Y": "Normal(~ X)"}, None),
        ("X -> Y -> R_Y", {"Y": "Normal(~ X)"}, "R_Y needs a family"),
        ("X -> Y -> R_X", {"Y": "Normal(~ X)"}, "X can be missing"),
        ("X <-> Y; R_Y", {"X": 2, "Y": 2}, "is latent"),
    ],
)
def test_what_has_no_likelihood(graph, variables, reason):
    actual = obstacle(Model(graph, variables).spec)
    assert actual is None if reason is None else reason in actual


def test_too_many_completions_are_refused():
    latents = [f"U{k}" for k in range(25)]
    variables = dict.fromkeys(latents, 2) | {"Y": f"Normal(b*({' + '.join(latents)}), var=1)"}
    values = {f"P({name}=1)": 0.5 for name in latents} | {"b": 1}
    model = Model(f"{{{' '.join(latents)}}} -> Y", variables, latent=latents, values=values)
    with pytest.raises(LimitError, match="Summing over"):
        prepared(model.spec)


NETWORKS = {
    "a chain": (
        "A -> B -> C; {A B} -> R_A; R_B",
        {"A": "Normal(a, var=2)", "B": "Normal(b*A, sd=1)", "C": "Normal(c*B - 1, var=1)"}
        | {"R_A": "Bernoulli(1 - Phi(a*A - c*B))", "R_B": "Bernoulli(1/2)"},
    ),
    "a latent, and a child that has no closed form": (
        "U [latent]; U -> {A B C}; A -> B; B -> R_B",
        {"U": "Normal(0, var=1)", "A": "Bernoulli(expit(U))", "B": "Normal(a + b*U*A, var=1)"}
        | {"C": "Normal(c*U, var=1)", "R_B": "Bernoulli(Phi(c*B))"},
    ),
    "a vector": (
        "V -> R_V",
        {"V": "MultivariateNormal([a, 0], cov=[[2, 1], [1, 3]])"}
        | {"R_V": "Bernoulli(Phi(b*V[1] + c*V[2]/2))"},
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
@settings(max_examples=3)
@given(theta=st.tuples(*[st.floats(-1, 1)] * 3))
def test_closed_forms_are_the_integrals(name, theta):
    spec = Model(*NETWORKS[name], values={"a": 0.3, "b": 1, "c": 0.5}).spec
    sample = simulation.as_sample(spec, simulation.simulate(spec, 12, 1))
    model, units = numeric(spec), Units.of(numeric(spec), sample).merged()
    summed = Likelihood(model, units, closed_forms=False).at(np.array(theta), 4)
    for exact in (frozenset(), frozenset("C")):
        closed = Likelihood(model, units, exact=exact)
        assert closed.completions.has_closed_forms
        ours = closed.at(np.array(theta), 4)
        assert ours.value == pytest.approx(summed.value, abs=1e-7)
        assert ours.gradient == pytest.approx(summed.gradient, abs=1e-6)
        assert ours.hessian == pytest.approx(summed.hessian, abs=1e-5)
