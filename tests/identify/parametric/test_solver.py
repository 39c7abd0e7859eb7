"""The conditions, formula lines and verdicts at given values, for models with families."""

import pytest
import sympy

from symident import InputError, Model
from symident.conditions import OFF_FURTHER_SET
from symident.identify.parametric.solver import UNCOMPUTED, Branch, Relation, Solver
from symident.law.closed_form.blocks import Block, Subject
from symident.law.closed_form.equations import equations
from symident.law.closed_form.joint import ClosedFormLaw
from symident.model.functions import symbol

SHADOW = "Z -> Y -> R_Y; W -> Y; W -> R_Y"
CRISS_CROSS = "X -> Y -> R_X -> R_Y; X -> R_Y"
TWO_PART = "TwoPart(positive=q, mean=m, shape=k)"
DETERMINED = ("identified", "generic", "local")


def shadow(covariate, predictor, **options):
    return Model(SHADOW, {"Z": 2, "W": covariate, "Y": f"Bernoulli(expit({predictor}))"}, **options)


def joint_of(graph, variables):
    return ClosedFormLaw(Model(graph, variables).spec)


class TestStrata:
    @pytest.mark.parametrize(
        ("covariate", "predictor"),
        [
            ("Poisson(l)", "a + b*Z*W + c*(W == 0)"),
            ("Poisson(l)", "a + b*Z*(W - 3) + c*(W == 3)"),
            ("Poisson(l)", "a + b*Z*(W < 40) + c*(W > 50)"),
            (TWO_PART, "b*Z*W + c*(W == 0)"),
            ("continuous", "a + b*Z*(W < 3) + c*(W > 3)"),
            ("continuous", "a + b*Z*(W > 0) + c*(W < 0)"),
            ("continuous", "a + b*Z*(W^2 < 9) + c*(W^2 > 9)"),
        ],
    )
    def test_a_shadow_that_is_idle_in_a_stratum_says_nothing_there(self, covariate, predictor):
        assert shadow(covariate, predictor).check("c").verdict not in DETERMINED

    @pytest.mark.parametrize("predictor", ["b*Z*W", "b*Z*(W - 7)", "b*Z*W - 7*b*Z"])
    def test_the_form_gives_the_mechanism_where_the_system_is_singular(self, predictor):
        result = shadow("Poisson(l)", f"a + {predictor}").check("full")
        assert result.verdict == "generic"
        assert not any("has rank 2" in condition for condition in result.conditions)

    @pytest.mark.parametrize(
        ("covariate", "predictor"),
        [
            ("Poisson(l)", "a + b*Z + c*W"),
            ("Poisson(l)", "a + b*Z + d*Z*W + c*(W == 0)"),
            (TWO_PART, "a + b*Z + c*(W == 0)"),
            ("continuous", "a + b*Z*W + c*(W > 3)"),
        ],
    )
    def test_a_shadow_that_works_in_every_stratum(self, covariate, predictor):
        assert shadow(covariate, predictor).check("c").verdict == "generic"

    def test_completeness_is_not_assumed_of_an_edge_that_vanishes_at_an_atom(self):
        variables = {"W": "Poisson(l)", "Y": "Bernoulli(expit(a + c*(W == 0)))"}
        variables["Z"] = "Normal(b*Y*W, var=1)"
        result = Model("W -> {Y Z R_Y}; Y -> {Z R_Y}", variables).check("c")
        assert result.verdict not in DETERMINED


class TestConditions:
    def test_a_slope_inside_an_arbitrary_function_does_not_count(self):
        variables = {"X": "Normal(m, var=w)", "W": "continuous", "Y": "Poisson(exp(a + b*X + c*W))"}
        assert Model("X -> Y -> R_Y; W -> {Y R_Y}", variables).check("a").exceptional == ("b = 0",)

    def test_a_power_may_coincide_with_a_plain_shape(self):
        variables = {"X": "Gamma(shape=k, rate=r)", "Y": "Poisson(exp(a + b*log(X)))"}
        result = Model(CRISS_CROSS, variables).check("parameters", using="P(X | Y)")
        assert result.exceptional == ("b = 0", "b - 1 = 0")

    @pytest.mark.parametrize(
        ("mean", "condition"),
        [
            ("c*exp(b*X) + d*exp(X)", "b - 1 is not 0"),
            ("c*exp(b*X) + d*exp(-2*X)", "b + 2 is not 0"),
            ("c*log(1 + exp(b*X)) + d*log(1 + exp(X))", OFF_FURTHER_SET.text),
        ],
    )
    def test_so_may_other_terms(self, mean, condition):
        model = Model("X -> Y; R_Y", {"X": "continuous", "Y": f"Normal({mean}, var=v)"})
        assert condition in model.check("d").conditions

    def test_shapes_whose_sum_is_absorbed_are_not_read_apart(self):
        joint = joint_of("X -> Y; R_Y", {"X": "continuous", "Y": "Normal(a + b*X, var=1)"})
        (x,), (y,), a, b = *map(joint.symbols, "XY"), symbol("a"), symbol("b")
        above, below = (sympy.Piecewise((1, side), (0, True)) for side in (x > 0, x <= 0))
        expr = a * y * above + b * y * below
        block = Block(joint, Subject("number"), ("X", "Y"), lambda _: expr, [frozenset("Y")])
        assert equations(block) == ([], False)

    def test_a_divisor_on_a_second_branch_is_not_named_by_the_true_parameters(self):
        joint = joint_of("Y; R_Y", {"Y": "Normal(a + b, var=1)"})
        a, b, square, product = map(symbol, ["a", "b", "square", "product"])
        truth = {a: sympy.Integer(2), b: sympy.Integer(3)}
        solver = Solver(joint.domain, truth, [a**2, (a + 1) * b + a])
        relations = Relation(a**2, square), Relation((a + 1) * b + a, product)
        values = {square: solver.truth[a] ** 2, product: 3 * solver.truth[b] + 2}
        true, other = solver.leaves(Branch(values, relations))
        assert true.steps[-1].assuming == {a + 1}
        assert other.steps[-1].assuming == UNCOMPUTED

    def test_a_variance_is_never_zero(self):
        variables = {"X": "MultivariateNormal([m1, m2], cov=[[s1, r], [r, s2]])"}
        variables["Y"] = "Normal(a + b1*X[1] + b2*X[2], var=v)"
        model = Model(CRISS_CROSS, variables)
        result = model.check("parameters", using="P(X | Y)", known=["m2", "s2"])
        assert result.verdict == "generic"
        assert "s2 = 0" not in result.exceptional


class TestAtValues:
    def test_a_shadow_variable_is_not_trusted_at_independence(self):
        values = {"a": 1, "b": 0, "c": 1, "P(Z=1)": "1/2"}
        model = shadow("Normal(0, var=1)", "a + b*Z + c*W", values=values)
        assert model.check("a", at_values=True).verdict == "undecided"
        assert model.check("P(Z=1)", at_values=True).verdict in DETERMINED

    @pytest.mark.parametrize(("g", "verdict"), [("-1/2", "undecided"), ("1", "generic")])
    def test_conditions_are_evaluated(self, g, verdict):
        variables = {"Y": "Normal(m, var=v)", "R_Y": "Bernoulli(expit(g + h*Y))"}
        model = Model("Y -> R_Y", variables, values={"m": 0, "v": 1, "h": 1, "g": g})
        result = model.check("m", at_values=True)
        assert result.verdict == verdict
        assert any("break the condition" in note for note in result.notes) == (g == "-1/2")

    def test_a_pair_elsewhere_refutes_nothing_here(self):
        variables = {"X": "Normal(m, var=w)", "Y": "Normal(a + b*X, var=v)"}
        model = Model(CRISS_CROSS, variables, values={"a": 1, "b": 0, "m": 1, "w": 1, "v": 1})
        result = model.check("parameters", known="a", at_values=True)
        assert (result.verdict, result.counterexample) == ("undecided", None)

    def test_a_smooth_fibre_through_the_values_does(self):
        model = Model(
            "Y; R_Y",
            {"Y": "Normal(a + b, var=1)", "R_Y": "Bernoulli(1/2)"},
            values={"a": 1, "b": 2},
        )
        assert model.check("a", at_values=True).verdict == "not-identified"

    @pytest.mark.parametrize("rate", [10**4, 10**2, 1])
    def test_the_standard_error_of_a_rare_count(self, rate):
        variables = {"Y": "Poisson(l)", "R_Y": "Bernoulli(q)"}
        model = Model("Y; R_Y", variables, values={"l": f"1/{rate}", "q": "1/2"})
        errors = model.check("parameters", at_values=True).at_values["standard_errors"]
        assert errors["l"] == pytest.approx((500 * rate) ** -0.5, rel=0.01)


class TestFormulas:
    def test_a_constant_term_is_not_the_whole_function(self):
        model = Model("X -> {Y R_Y}", {"X": "Exponential(l)", "Y": "Normal(a + b*X, var=v)"})
        assert "a is the constant term of the mean in P(Y | X)" in model.check("a").formula
        assert "v is the var in P(Y | X)" in model.check("v").formula

    def test_a_contrast_with_an_atom_is_named(self):
        model = Model("W -> {Y R_Y}", {"W": TWO_PART, "Y": "Normal(a + b*(W > 0), var=1)"})
        assert "b is the mean in P(Y | W) at W>0 against 0" in model.check("b").formula

    def test_the_query_is_stated_in_the_parameters(self):
        variables = {"Y": "Normal(m, var=v)", "R_Y": "Bernoulli(Phi(g + h*Y))"}
        assert Model("Y -> R_Y", variables).check("E[Y]").formula.endswith("E[Y] = m")


class TestMeans:
    @pytest.mark.parametrize(
        ("family", "x"), [("Exponential(l)", -1), ("Poisson(l)", 0.5), (TWO_PART, -1)]
    )
    def test_a_value_outside_the_support_is_refused(self, family, x):
        model = Model("X -> {Y R_Y}", {"X": family, "Y": "Normal(a + b*X, var=v)"})
        with pytest.raises(InputError, match="never equals"):
            model.check(f"E[Y | X={x}]")
        assert model.check("E[Y | X=2]").verdict in DETERMINED

    @pytest.mark.parametrize(
        ("family", "infinite", "finite"),
        [
            ("Normal(m, var=1)", "X^2", "X^2/4"),
            ("Normal(m, var=1)", "-X^3", "-X^4"),
            ("Exponential(1)", "X", "X/2"),
            ("Poisson(l)", "X^2", "3*X"),
        ],
    )
    def test_an_infinite_mean_is_refused(self, family, infinite, finite):
        def check(exponent):
            variables = {"X": family, "Y": f"Poisson(exp(a + ({exponent})))"}
            return Model("X -> Y; R_Y", variables).check("E[Y]")

        with pytest.raises(InputError, match="infinite"):
            check(infinite)
        assert check(finite).verdict in DETERMINED


def test_a_condition_with_a_log_brings_the_condition_that_it_has_a_value():
    variables = {"B": "Exponential(exp(b))", "R_B": "Bernoulli(expit(-c - d*B))"}
    result = Model("B -> R_B", variables).check("d")
    assert result.verdict == "generic"
    assert "d + exp(b) = 0" in result.exceptional
