"""Ranges against closed forms, brute force and SCIP."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symident
from symident import Model, budget
from symident.bounds import scip
from symident.bounds.intervals import System
from symident.bounds.layers import LayeredModel
from symident.bounds.ranges import Ends, RangeProblem
from symident.bounds.relaxation import Relaxation
from symident.bounds.steps import Quantity
from symident.model.question import Question
from tests.oracle import Toy, toys

CRISS_CROSS = "X -> Y -> R_X -> R_Y; X -> R_Y"
SELF = Model("Y -> R_Y", {"Y": 2})
ANSWERS = {"Y": [1, 0, None], "n": [30, 50, 20]}
BOYS = [699, 98, 566, 72, 116, 141, 473, 125, 196]
SURVEY = [16, 16, 32, 78, 1439, 159, 54, 144, 136]
YES = "P(attend=1, independence=1)"


def square(counts):
    """Return a table of two binary variables: X is 0, 1, missing, and Y the same within each."""
    x, y = zip(*itertools.product([0, 1, None], repeat=2), strict=True)
    return {"X": x, "Y": y, "n": counts}


def table(toy, law):
    cells = toy.observed(law)
    columns = {
        name: [None if cell[k] == "?" else cell[k] for cell in cells]
        for k, name in enumerate(toy.variables)
    }
    return columns | {"n": [float(p) for p in cells.values()]}


def bounds(model, data, query, **keys):
    return model.bounds(data, query, counts="n", **{"solver": "own"} | keys)


def assert_range(result, low, high, gap=1e-4):
    assert low - gap <= result.lower <= low and high <= result.upper <= high + gap
    assert result.attained == pytest.approx((low, high), abs=gap)
    assert result.lower <= result.attained[0] <= result.attained[1] <= result.upper
    assert result.closed


def float_law(toy, entries):
    """Read the tables of an attaining law, which may hold zeros."""
    return {
        (name, level, row): entries[
            f"P({name}={level}{'|' * bool(row)}"
            + ",".join(f"{p}={row[toy.parents[name].index(p)]}" for p in order)
            + ")"
        ]
        for name, row in toy.rows()
        for order in [toy.model()._spec.nodes[name].parents]
        for level in range(toy.levels[name])
    }


@pytest.mark.parametrize(
    ("query", "low", "high"),
    [
        ("P(Y=1)", Fraction(3, 10), Fraction(1, 2)),
        ("P(R_Y=1 | Y=1)", Fraction(3, 5), 1),
        ("P(Y=1 | R_Y=0)", 0, 1),
        ("P(Y=1) / P(Y=0)", Fraction(3, 7), 1),
        ("logit(P(Y=1))", math.log(3 / 7), 0),
        ("(P(Y=1) - 0.45)^2", 0, Fraction(9, 400)),
        ("P(Y=1) * P(Y=0) - 1", Fraction(-79, 100), Fraction(-3, 4)),
        ("sqrt(P(Y=1)) - 0.8*P(Y=1)", 0.5**0.5 - 0.4, 0.3125),
        ("expit(P(Y=1)) + Phi(0)", 1 / (1 + math.exp(-0.3)) + 0.5, 1 / (1 + math.exp(-0.5)) + 0.5),
        ("exp(P(Y=1)) - 1.5*P(Y=1)", 1.5 - 1.5 * math.log(1.5), math.exp(0.3) - 0.45),
        ("P(R_Y=1)", Fraction(4, 5), Fraction(4, 5)),
    ],
)
def test_self_censoring_has_closed_forms(query, low, high):
    assert_range(bounds(SELF, ANSWERS, query), low, high)


def test_a_mean_and_a_table_have_the_ranges_of_manski():
    model = Model("X -> Y -> R_Y; X -> R_Y", {"X": 2, "Y": ["low", "mid", "high"]})
    data = {"X": [0] * 4 + [1] * 4, "Y": ["low", "mid", "high", None] * 2}
    data["n"] = [1, 2, 3, 4, 8, 6, 4, 2]
    assert_range(bounds(model, data, "E[Y | X=1]"), Fraction(14, 20), Fraction(18, 20), 1e-8)
    result = bounds(model, data, "P(Y | X)")
    assert len(result.ranges) == 6
    assert_range(result["P(Y=mid|X=0)"], Fraction(2, 10), Fraction(6, 10), 1e-8)
    with pytest.raises(symident.InputError, match="6 numbers"):
        _ = result.lower


def test_the_slovenian_survey():
    result = symident.load("slovenia-no-assumption").bounds("slovenia", YES, counts="count")
    assert_range(result, Fraction(1439, 2074), Fraction(1878, 2074), 1e-8)
    assert (result.method, result.observed_law.kind) == ("linear program", "exact")
    mcar = symident.load("slovenia-1").bounds("slovenia", YES, counts="count")
    assert mcar.observed_law.kind == "maximum-likelihood" and mcar.observed_law.misfit_proved
    assert (mcar.lower, mcar.upper) == pytest.approx((0.8920, 0.8920), abs=5e-5)


def criss_cross_by_scanning(counts):
    """Scan the one free number. The complete cases give P(X | Y) and P(X, Y, R_X=1)."""
    n = np.reshape(counts, (3, 3)) / sum(counts)
    first = n[:2, :2] * (n[:2].sum(axis=1) / n[:2, :2].sum(axis=1))[:, None]
    shares = first / first.sum(axis=0)
    hidden = np.linspace(1e-9, n[2].sum() - 1e-9, 20_001)
    responses = np.linalg.solve(shares.T, n[2, :2, None] / np.array([n[2].sum() - hidden, hidden]))
    valid = hidden[((responses >= 0) & (responses <= 1)).all(axis=0)]
    return first[:, 1].sum() + valid.min(), first[:, 1].sum() + valid.max()


@pytest.mark.parametrize("counts", [BOYS, SURVEY, [30, 10, 9, 12, 40, 20, 15, 25, 30]])
def test_criss_cross_agrees_with_a_scan(counts):
    result = bounds(Model(CRISS_CROSS).with_levels(2), square(counts), "P(Y=1)")
    assert_range(result, *criss_cross_by_scanning(counts))
    assert result.proved == (result.lower, result.upper)


def test_identified_queries_are_points():
    result = bounds(Model(CRISS_CROSS).with_levels(2), square(BOYS), "logOR(X, Y)")
    assert (result.lower, result.upper) == pytest.approx([math.log(699 * 116 / 98 / 72)] * 2)
    toy = Toy.of("Z -> Y -> R_Y", 2)
    law = toy.random_law(1)
    truth = toy.margin(law, ["Y"])[1,]
    assert_range(bounds(toy.model(), table(toy, law), "P(Y=1)"), truth, truth, 1e-7)
    apart = Model("X -> R_X -> R_Y; Y -> R_Y").with_levels(2)
    assert_range(bounds(apart, square(BOYS), "OR(X, Y)"), 1, 1, 1e-7)


@pytest.mark.parametrize(
    ("known", "query", "value"),
    [
        ("P(Y=1) = 0.4", "P(R_Y=1 | Y=1)", Fraction(3, 4)),
        ("OR(Y, R_Y) = 2", "P(Y=1)", Fraction(9, 26)),
        ("logOR(Y, R_Y) = 0", "P(Y=1)", Fraction(3, 8)),
        ("P(R_Y=1|Y=0) = 1.5*P(R_Y=1|Y=1)", "P(Y=1)", Fraction(9, 19)),
    ],
)
def test_known_equations(known, query, value):
    assert_range(bounds(SELF, ANSWERS, query, known=known), value, value, 1e-6)


def test_a_known_value_that_the_counts_contradict():
    result = bounds(SELF, ANSWERS, "P(R_Y=1 | Y=1)", known="P(Y=1) = 0.6")
    law = result.observed_law
    assert law.misfit_proved and law.on_boundary
    assert law.deviance == pytest.approx(100 * math.log(0.5 / 0.6) + 100 * math.log(0.5 / 0.4))
    assert_range(result, Fraction(3, 5), Fraction(3, 5), 1e-6)


def test_a_fit_where_the_rank_drops_is_not_falsely_narrow():
    """A law a rounding error away from independence would make Z a shadow variable."""
    data = {"Z": [0, 0, 0, 1, 1, 1], "Y": [0, 1, None] * 2, "n": [30, 10, 7, 20, 20, 13]}
    model = Model("Z -> Y -> R_Y").with_levels(2)
    result = bounds(model, data, "P(Y=1)", known="OR(Z, Y) = 1")
    assert result.observed_law.kind == "maximum-likelihood"
    assert_range(result, Fraction(3, 10), Fraction(1, 2), 1e-6)


def deviance_by_em(toy, data):
    states = [s for s in toy.states(list(toy.levels)) if toy.allowed(s)]
    cells = [
        tuple("?" if v is None else v for v in row)
        for row in zip(*map(data.get, "XY"), strict=True)
    ]
    shows = np.array([[tuple(toy.shown(s, v) for v in "XY") == c for s in states] for c in cells])

    def same(names):
        return np.array([[all(a[n] == b[n] for n in names) for a in states] for b in states])

    sums = [(same([name, *own]), same(own)) for name, own in toy.parents.items()]
    counts = np.array(data["n"], dtype=float)[:, None]
    joint = np.random.default_rng(0).dirichlet(np.ones(len(states)), 12).T
    for _ in range(1_500):
        filled = joint * (shows.T @ (counts / (shows @ joint))) + 1e-100
        joint = math.prod(top @ filled / (bottom @ filled) for top, bottom in sums)
    return (2 * counts * np.log(counts / counts.sum() / (shows @ joint))).sum(axis=0).min()


@pytest.mark.parametrize(
    ("graph", "counts"),
    [
        ("X -> Y -> R_X -> R_Y; X -> R_X", [30, 10, 9, 12, 40, 20, 2, 45, 3]),
        ("X -> Y; X -> R_X; Y -> R_Y", SURVEY),
        ("X -> R_X -> R_Y; Y -> R_X", BOYS),
    ],
)
def test_the_likeliest_law_agrees_with_em(graph, counts):
    toy = Toy.of(graph, 2)
    result = bounds(toy.model(), square(counts), "P(Y=1)")
    assert result.observed_law.deviance == pytest.approx(deviance_by_em(toy, square(counts)), 1e-3)
    assert result.closed and result.observed_law.misfit_proved


def test_the_likeliest_law_is_not_a_lesser_maximum():
    """The value is from 40 runs of EM. Most starts end at a deviance of 2.569."""
    model = Model("X -> Y; X -> R_X; X -> R_Y").with_levels(2)
    result = bounds(model, square([0, 5, 5, 13, 142, 111, 0, 5, 1]), "P(Y=1)")
    assert result.observed_law.deviance == pytest.approx(1.9003455, abs=1e-5)


def test_infinite_ends_and_empty_cells():
    result = bounds(SELF, ANSWERS, "OR(Y, R_Y)")
    assert (result.lower, result.upper) == result.attained == (0, math.inf) and result.closed
    model = Model("X -> Y -> R_Y; X -> R_Y").with_levels(2)
    data = {"X": [0, 0, 1, 1, 1], "Y": [0, 1, 1, None, 0], "n": [6, 3, 4, 2, 0]}
    result = bounds(model, data, "OR(X, Y)")
    assert result.lower == pytest.approx(4, abs=1e-4) and result.attained[1] == math.inf
    # Missing at random, but nobody with X=1 answers.
    data = {"X": [0, 0, 1], "Y": [0, 1, None], "n": [5, 3, 2]}
    result = bounds(Model("X -> Y; X -> R_Y").with_levels(2), data, "P(Y=1)")
    assert_range(result, Fraction(3, 10), Fraction(1, 2), 1e-8)
    complete = {"Y": [0, 1], "n": [3, 1]}
    result = bounds(SELF, complete, "P(Y=1 | R_Y=0)")
    assert (result.lower, result.upper, result.attained, result.closed) == (0, 1, None, False)


def test_an_equation_that_holds_only_in_the_limit():
    result = bounds(SELF, {"Y": [0, 1], "n": [3, 1]}, "P(Y=1)", known="OR(Y, R_Y) = 2")
    assert_range(result, Fraction(1, 4), Fraction(1, 4), 1e-6)


def test_a_rare_event_keeps_its_digits():
    counts = [10**7, 98, 5 * 10**6, 72, 116, 141, 4 * 10**6, 125, 196]
    model = Model(CRISS_CROSS).with_levels(2)
    result = bounds(model, square(counts), "P(X=1, Y=1)")
    assert result.attained == pytest.approx((result.lower, result.upper), abs=1e-6)


def test_parameters_are_the_table_entries():
    result = bounds(SELF, ANSWERS, "parameters")
    assert [own.query for own in result.ranges] == ["P(Y=1)", "P(R_Y=1|Y=0)", "P(R_Y=1|Y=1)"]


def test_an_open_latent_gets_the_natural_bounds():
    data = {"T": [0, 0, 1, 1, 1], "Y": [0, 1, 0, 1, None], "n": [3, 1, 2, 3, 1]}
    model = Model("T -> Y -> R_Y; T -> R_Y; T <-> Y").with_levels(2)
    assert_range(bounds(model, data, "P(Y=1 | do(T=1))"), Fraction(3, 10), Fraction(8, 10))


def test_the_natural_bounds_of_a_mean_are_sharp():
    data = {"T": [0, 0, 1, 1, 1, 1], "Y": [0, 2, 0, 1, 2, None], "n": [4, 2, 1, 1, 1, 1]}
    model = Model("T -> Y -> R_Y; T -> R_Y; T <-> Y", {"T": 2, "Y": 3})
    assert_range(bounds(model, data, "E[Y | do(T=1)]"), Fraction(3, 10), Fraction(17, 10))
    result = bounds(model, data, "P(Y=1 | do(T=1))", known="P(Y=0 | do(T=1)) = 0.5")
    assert_range(result, Fraction(1, 10), Fraction(4, 10))


def test_data_that_break_the_instrumental_inequality_are_not_said_to_fit():
    z, t, y = zip(*itertools.product((0, 1), repeat=3), strict=True)
    model = Model("Z -> T -> Y; T <-> Y; R_Y").with_levels(2)
    data = {"Z": z, "T": t, "Y": y, "n": [90, 3, 3, 4, 3, 90, 3, 4]}
    result = bounds(model, data, "P(Y=1 | do(T=1))")
    assert not result.observed_law.in_model and result.attained is None
    assert "refute" in str(result) and "The model fits" not in str(result)


def test_a_miss_by_sampling_error_refutes_nothing():
    """These counts break the instrumental inequality by one unit."""
    z, t, y = zip(*itertools.product((0, 1), repeat=3), strict=True)
    data = {"Z": z, "T": t, "Y": y, "n": [51, 19, 15, 15, 20, 50, 15, 15]}
    result = bounds(Model("Z -> T -> Y; T <-> Y").with_levels(2), data, "P(Y=1)")
    assert not result.observed_law.in_model and "refute" not in str(result)


@pytest.mark.parametrize("count", [2, 5])
def test_every_equally_likely_law_is_found(count):
    """Z is no shadow here, and the best fits give all the missing values one level, any one."""
    data = {"Z": [0] * (count + 1) + [1] * (count + 1), "Y": [*range(count), None] * 2}
    data["n"] = [30] * count + [10] + [20] * count + [60]
    result = bounds(Model("Z -> Y -> R_Y", {"Z": 2, "Y": count}), data, "P(Y)")
    total = sum(data["n"])
    for own in result.ranges:
        assert (own.lower, own.upper) == pytest.approx((50 / total, 120 / total), abs=1e-6)


@pytest.mark.parametrize(
    ("many", "text"),
    [(10**7, "[0.000000100, 0.000000600]"), (10**10, "[0.000000000100, 0.000000000600]")],
)
def test_a_range_of_small_numbers_is_not_called_a_point(many, text):
    result = bounds(SELF, {"Y": [1, 0, None], "n": [1, many - 6, 5]}, "P(Y=1)")
    assert str(result).startswith(f"P(Y=1) lies in {text}.")


def test_a_shadow_that_tells_nothing_leaves_a_range():
    model = Model("Z -> Y -> R_Y").with_levels(2)
    data = {"Z": [0, 0, 0, 1, 1, 1], "Y": [0, 1, None] * 2}
    exact = bounds(model, data | {"n": [30, 50, 20, 60, 100, 40]}, "P(Y=1)")
    assert_range(exact, Fraction(1, 2), Fraction(7, 10))
    rounded = bounds(model, data | {"n": [0.1, 0.167, 0.067, 0.2, 0.333, 0.133]}, "P(Y=1)")
    assert "hangs on the last digit" in rounded.notes[0]
    strong = bounds(model, data | {"n": [0.301, 0.049, 0.1, 0.049, 0.301, 0.2]}, "P(Y=1)")
    assert "last digit" not in str(strong)


def test_an_infinite_value_does_not_attain_a_finite_bound():
    end = Ends.unknown().low
    end.proved = 2.0
    end.record(-math.inf, None, None)
    assert end.law is None


def test_an_open_latent_is_not_given_a_number_of_levels():
    """X and Y agree, on three levels: a binary latent cannot do that."""
    data = {"X": [0, 1, 2, 2], "Y": [0, 1, 2, None], "n": [3, 3, 3, 1]}
    model = Model("X <-> Y; Y -> R_Y").with_levels(3)
    result = bounds(model, data, "P(X=2, Y=2)")
    assert result.observed_law.kind == "exact"
    assert_range(result, Fraction(4, 10), Fraction(4, 10))


@pytest.mark.parametrize("declared", [True, False])
def test_the_front_door(declared):
    toy = Toy.of("U -> T -> M -> Y -> R_Y; U -> Y; M -> R_Y; T -> R_Y", 2, latent=["U"])
    law = toy.random_law(3)
    truth = sum(
        p / law["T", 1, (s["U"],)] for s, p in toy.joint(law) if s["T"] == 1 and s["Y"] == 1
    )
    model = Model("U -> T -> M -> Y -> R_Y; U -> Y; {M T} -> R_Y", latent="U").with_levels(2)
    result = bounds(
        toy.model() if declared else model, table(toy, law), "P(Y=1|do(T=1))", tolerance=0.2
    )
    assert 0 < result.lower < truth < result.upper < 1


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_a_causal_query_keeps_its_value_without_the_latents(seed):
    rng = np.random.default_rng(seed)
    edges = [f"{a} -> {b}" for a, b in itertools.combinations("ABCD", 2) if rng.random() < 0.6]
    edges += [f"{u} -> {v}" for u in "UV" for v in rng.choice(list("ABCD"), 2, replace=False)]
    levels = dict.fromkeys("UVBCD", 2) | {"A": 3}
    spec = Model("; ".join([*"ABCD", *edges]), levels, latent=["U", "V"])._spec
    query = rng.choice(["P(D=1|do(C=1))", "P(D=1|do(B=0), A>0)", "E[C*D|do(B=1), A=2]"]).item()
    layered = LayeredModel([Question.read(spec, query)])
    outer, own = (layer.cube for layer in layered.layers)
    point, joint = rng.uniform(0.1, 0.9, own.size), np.zeros(outer.layout.shape(spec.variables))
    np.add.at(joint, tuple(own.levels[name] for name in spec.variables), own.joint(point))
    wider, exact = (
        Quantity(cube, expr)
        for cube, expr in zip((outer, own), layered.estimands[0][0].expressions, strict=True)
    )
    tables = outer.from_joint(joint.ravel(), {})[: outer.layout.size]
    spare = outer.size - len(tables)
    low, high = (wider.value(np.r_[tables, [share] * spare]) for share in (0, 1))
    assert low - 1e-9 <= exact.value(point) <= high + 1e-9


def test_natural_effects_agree_with_the_corners():
    """With only Y missing, the effect is linear in each row of Y's table."""
    toy = Toy.of("T -> M -> Y -> R_Y; T -> Y; T -> R_Y; M -> R_Y", 2)
    law = toy.random_law(5)
    seen = toy.conditional(law, ["Y", "R_Y"], ["T", "M"])
    ends = [(seen[1, m, 1, 1], 1 - seen[1, m, 0, 1]) for m in (0, 1)]
    shift = law["M", 1, (1,)] - law["M", 1, (0,)]
    values = [shift * (b - a) for a, b in itertools.product(*ends)]
    result = bounds(toy.model(), table(toy, law), "NIE(T, M, Y)")
    assert_range(result, min(values), max(values))


@settings(max_examples=25)
@given(toys(most=2), st.integers(0, 10**6), st.booleans())
def test_the_truth_lies_inside_and_the_ends_are_laws(toy, seed, conditional):
    law = toy.random_law(seed)

    def value(law):
        return toy.conditional(law, ["B"], ["A"] * conditional)[(1,) * (1 + conditional)]

    query = "P(B=1 | A=1)" if conditional else "P(B=1)"
    result = bounds(toy.model(), table(toy, law), query, tolerance=0.5 if toy.latent else 0.01)
    assert result.observed_law.kind == "exact"
    assert result.proved[0] <= value(law) <= result.proved[1]
    for entries, end in zip(result.laws, result.attained, strict=True):
        found = float_law(toy, entries)
        assert toy.observed(found) == pytest.approx(toy.observed(law), abs=1e-9)
        assert value(found) == pytest.approx(end, abs=1e-7)


def range_problem(model, counts, query):
    layered = LayeredModel([Question.read(model.spec, query)])
    cells = itertools.product(range(3), repeat=2)
    ((feasible,),), _ = layered.fit(dict(zip(cells, map(Fraction, counts), strict=True)))
    return RangeProblem(feasible, layered.estimands[0][0].expressions[0], Ends.unknown(), 1e-4)


@pytest.mark.parametrize("query", ["P(Y=1)", "P(Y=1 | X=1) - P(Y=1 | X=0)"])
def test_scip_agrees(query):
    pytest.importorskip("pyscipopt")
    model = Model(CRISS_CROSS).with_levels(2)
    own, work = bounds(model, square(BOYS), query), range_problem(model, BOYS, query)
    assert work.system.narrow(work.box)
    ends = [
        sign * scip.minimise(work.system, work.box, (work.column, sign), math.inf, 1e-5)[0]
        for sign in (1, -1)
    ]
    assert ends == pytest.approx([own.lower, own.upper], abs=1e-4)


def test_a_bound_from_scip_is_marked():
    pytest.importorskip("pyscipopt")
    model = Model("X -> Y -> R_X -> R_Y; {X Y} -> R_Y; X -> R_X").with_levels(2)
    query = "P(X=1) * P(Y=1) - P(X=1, Y=1)"
    own, other = (bounds(model, square(BOYS), query, solver=s) for s in ("own", "scip"))
    assert other.method == "SCIP" and "floating point" in str(other)
    assert other.proved[0] <= own.lower and own.upper <= other.proved[1]
    assert (other.lower, other.upper) == pytest.approx((own.lower, own.upper), abs=1e-4)


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_wrong_multipliers_give_a_true_bound(seed):
    work = range_problem(Model(CRISS_CROSS).with_levels(2), BOYS, "P(Y=1)")
    assert System(work.program).narrow(work.box)
    relaxation = Relaxation(work.system, work.box)
    relaxation.load(work.box)
    solution = relaxation.minimise(work.column, 1)
    noise = np.random.default_rng(seed).normal(0, 10.0 ** -(seed % 12), len(solution.duals))
    costs = np.eye(work.system.size)[work.column]
    assert (
        relaxation._proved(costs, solution.duals + noise)[0] <= solution.point[work.column] + 1e-9
    )


@pytest.mark.parametrize("checks", [0, 30, 60, 100, 200])
def test_time_may_run_out_anywhere(monkeypatch, checks):
    ticks = itertools.count()
    monkeypatch.setattr(budget, "time", type("Clock", (), {"monotonic": ticks.__next__}))
    model = Model(CRISS_CROSS).with_levels(2)
    result = bounds(model, square(BOYS), "P(Y=1)", timeout=checks + 0.5, against=True)
    low, high = criss_cross_by_scanning(BOYS)
    assert result.timed_out and 0 <= result.lower <= low and high <= result.upper <= 1
    assert "Time ran out" in str(result)


def test_the_curve_of_self_censoring():
    result = bounds(SELF, ANSWERS, "P(Y=1)", against=True)
    assert result.against == "logOR(Y, R_Y)"
    assert [value for value, _ in result.curve] == pytest.approx(np.linspace(-4, 4, 21))
    for value, part in result.curve:
        expected = 0.3 + 0.2 / (1 + 5 / 3 * math.exp(value))
        assert_range(part, expected, expected, 1e-6)
    for value, part in bounds(SELF, ANSWERS, "P(Y=1)", against="P(Y=1 | R_Y=0)").curve:
        assert_range(part, 0.3 + 0.2 * value, 0.3 + 0.2 * value, 1e-6)
