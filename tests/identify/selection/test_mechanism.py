"""MAR in Rubin's sense and complete cases, against the definitions on whole tables."""

import itertools
import math
import random
from collections import defaultdict
from fractions import Fraction

import pytest

from symident import Model
from symident.checker.selection import complete_cases, mechanism
from symident.coarse.convert import from_model
from symident.estimate import justification
from symident.identify import selection
from symident.model.document import from_document
from symident.model.question import Question

DROPOUT = "Y1 -> {Y2 R_Y2}; Y2 -> {Y3 R_Y3}"
VISITS = ["Y1", "Y2", "Y3"]


def answers(graph, variables=None, query="target", **keys):
    spec = from_document({"graph": graph, "variables": variables or {}, **keys})
    question = Question.read(spec, query)
    found = selection.answer(question)
    if found.mechanism:  # The checker must come to the same answers by its own route.
        mechanism.check(question, found.mechanism, found.evidence)
    if found.complete_cases is not None:
        complete_cases.check(question, found.complete_cases, found.evidence)
    return found.mechanism, found.complete_cases


class Toy:
    """A random binary model. Known equations tie some rows of its indicators' tables together."""

    def __init__(self, seed, ties):
        self.rng = rng = random.Random(seed)
        self.variables = ["A", "B", "C"]
        self.missing = sorted(rng.sample(self.variables, rng.choice([1, 2, 2, 3])))
        self.indicators = [f"R_{name}" for name in self.missing]
        self.monotone = self.missing[: rng.choice([0, 2, 3])]
        self.latents = ["U"] if not ties and rng.random() < 0.4 else []
        order = self.variables + self.indicators
        if self.latents:
            order.insert(rng.randrange(3), "U")
        self.parents = {}
        for k, name in enumerate(order):
            self.parents[name] = [p for p in order[:k] if rng.random() < 0.3]
        for earlier, later in itertools.pairwise(self.monotone):
            if f"R_{earlier}" not in self.parents[f"R_{later}"]:
                self.parents[f"R_{later}"].append(f"R_{earlier}")
        self.tied = []
        for name in self.indicators if ties else ():
            for parent in set(self.parents[name]) & set(self.variables):
                for row in self.rows(name):
                    hidden = row.get(f"R_{parent}", 0) == 0
                    if (
                        row[parent]
                        and self.has_choice(name, row)
                        and rng.random() < 0.5 + hidden / 2.2
                    ):
                        self.tied.append((name, row, {**row, parent: 0}))

    def rows(self, name):
        cells = itertools.product((0, 1), repeat=len(self.parents[name]))
        return [dict(zip(self.parents[name], cell, strict=True)) for cell in cells]

    def has_choice(self, name, row):
        visits = [f"R_{visit}" for visit in self.monotone]
        return name not in visits or all(row.get(r, 1) for r in visits[: visits.index(name)])

    def keys(self):
        def entry(name, row):
            return f"P({name}=1 | {', '.join(f'{p}={k}' for p, k in row.items())})"

        edges = [f"{p} -> {name}" for name, parents in self.parents.items() for p in parents]
        visits = [f"R_{visit}" for visit in self.monotone]
        possible = [
            tie
            for tie in self.tied
            if (seen := [tie[1][r] for r in visits if r in tie[1]]) == sorted(seen, reverse=True)
        ]
        return {
            "graph": "; ".join([" ".join(self.parents), *edges]),
            "variables": dict.fromkeys(self.variables + self.latents, 2),
            "latent": self.latents,
            "monotone": self.monotone,
            "known": [f"{entry(name, a)} = {entry(name, b)}" for name, a, b in possible],
        }

    def law(self):
        """Return a random law as P(variables, indicators), with the latent summed out."""
        chance = {
            (name, tuple(row.values())): Fraction(self.rng.randrange(1, 10007), 10007)
            for name in self.parents
            for row in self.rows(name)
        }
        for name, a, b in self.tied * 4:
            both = (name, tuple(a.values())), (name, tuple(b.values()))
            chance.update(dict.fromkeys(both, min(map(chance.get, both))))
        joint = defaultdict(Fraction)
        for cell in itertools.product((0, 1), repeat=len(self.parents)):
            unit, weight = dict(zip(self.parents, cell, strict=True)), Fraction(1)
            for name, parents in self.parents.items():
                p = chance[name, tuple(unit[parent] for parent in parents)]
                p = p if self.has_choice(name, unit) else 0
                weight *= p if unit[name] else 1 - p
            key = tuple(unit[v] for v in self.variables), tuple(unit[r] for r in self.indicators)
            joint[key] += weight
        return joint

    def mechanism(self, joint):
        totals = defaultdict(Fraction)
        for (values, _), weight in joint.items():
            totals[values] += weight
        by_pattern, by_what_is_seen = defaultdict(set), defaultdict(set)
        for (values, pattern), weight in joint.items():
            hidden = {v for v, r in zip(self.missing, pattern, strict=True) if not r}
            seen = tuple(x for v, x in zip(self.variables, values, strict=True) if v not in hidden)
            by_pattern[pattern].add(weight / totals[values])
            by_what_is_seen[pattern, seen].add(weight / totals[values])
        if all(len(chances) == 1 for chances in by_pattern.values()):
            return "MCAR"
        return "MAR" if all(len(chances) == 1 for chances in by_what_is_seen.values()) else "MNAR"

    def complete_cases(self, joint, names, quantity):
        def probability(needed):
            def p(**event):
                return sum(
                    weight
                    for (values, pattern), weight in joint.items()
                    if all(values[self.variables.index(v)] == k for v, k in event.items())
                    and all(r for v, r in zip(self.missing, pattern, strict=True) if v in needed)
                )

            return p

        return quantity(probability("")) == quantity(probability(names))


def odds_ratio(p, **stratum):
    cells = [p(A=a, B=b, **stratum) ** (-1) ** (a + b) for a in (0, 1) for b in (0, 1)]
    return math.prod(cells)


QUANTITIES = {
    "P(B)": ("B", lambda p: p(B=1) / p()),
    "P(A=1 | C=0)": ("AC", lambda p: p(A=1, C=0) / p(C=0)),
    "OR(A, B)": ("AB", odds_ratio),
    "logOR(B, A | C=1)": ("ABC", lambda p: odds_ratio(p, C=1)),
    "E[C | B=1] - E[C | B=0]": ("BC", lambda p: p(B=1, C=1) / p(B=1) - p(B=0, C=1) / p(B=0)),
}


def compare_with_definitions(seed, ties):
    toy = Toy(seed, ties)
    joint, keys = toy.law(), toy.keys()
    query = toy.rng.choice(list(QUANTITIES))
    truth = toy.mechanism(joint), toy.complete_cases(joint, *QUANTITIES[query])
    assert answers(query=query, **keys) == truth, (keys, query)
    return truth


@pytest.mark.parametrize("ties", [False, True])
def test_random_models_agree_with_the_definitions(ties):
    truths = [compare_with_definitions(seed, ties) for seed in range(60)]
    assert {mechanism for mechanism, _ in truths} == {"MCAR", "MAR", "MNAR"}
    assert {valid for _, valid in truths} == {True, False}


def test_check_fit_and_coarse_agree_on_dropout():
    levels = dict.fromkeys(VISITS, 2)
    for monotone, at_random in ((VISITS, True), ([], False)):
        model = Model(DROPOUT, levels, monotone=monotone)
        assert model.check().mechanism == ("MAR" if at_random else "MNAR")
        spec = from_document({"graph": DROPOUT, "variables": levels, "monotone": monotone})
        assert justification.ignorable(spec) == at_random
        assert from_model(model).mechanism == ("car" if at_random else "not-car")


NORMAL = "Normal(m, var=v)"
SELECTION = {"Y": NORMAL, "R_Y": "Bernoulli(expit(a + g*Y))"}
SHARED = {"U": "Normal(0, var=1)", "Y": "Normal(m + l*U, var=v)", "R_Y": "Bernoulli(Phi(a + g*U))"}
FOLLOWING = "X -> Y; R_X -> R_Y; X -> R_Y"


def following(predictor):
    return {"X": NORMAL, "Y": "Normal(~ X)", "R_Y": f"Bernoulli(expit({predictor}))"}


@pytest.mark.parametrize(
    ("graph", "variables", "keys", "mechanism"),
    [
        (DROPOUT, {}, {"monotone": VISITS}, "MAR"),
        (DROPOUT + "; Y3 -> R_Y3", {}, {"monotone": VISITS}, "MNAR"),
        ("X -> Y; X <-> R_Y", {}, {}, "MAR"),
        ("Y <-> X; X <-> R_Y", {}, {}, "MNAR"),
        ("Y -> R_Y", {"Y": 2}, {"known": ["OR(Y, R_Y) = 1"]}, "MCAR"),
        ("Y -> R_Y", {"Y": 2}, {"known": ["OR(Y, R_Y) = 2"]}, "MNAR"),
        ("Y -> R_Y", {"Y": 2}, {"known": ["OR(Y, R_Y)"]}, "MNAR"),
        ("Y -> R_Y", {"Y": 3}, {"known": ["OR(Y, R_Y) = 1"]}, "MNAR"),
        ("Y -> R_Y", {"Y": 2}, {"known": ["P(Y=1 | R_Y=0) = P(Y=1 | R_Y=1)"]}, "MCAR"),
        ("X -> Y -> R_Y", {"Y": 2}, {"known": ["logOR(R_Y, Y) = 0"]}, "MCAR"),
        ("X -> Y -> R_Y", {"Y": 2}, {"known": ["OR(R_Y, Y) = 3"]}, "MNAR"),
        # One equation for two strata leaves laws that are not MAR.
        ("{X Y} -> R_Y", {"X": 2, "Y": 2}, {"known": ["OR(Y, R_Y | X=0) = 1"]}, "MNAR"),
        ("Y -> R_Y", SELECTION, {}, "MNAR"),
        ("Y -> R_Y", SELECTION, {"known": ["g = 0"]}, "MCAR"),
        ("Y -> R_Y", SELECTION, {"known": ["g = a", "a = 0"]}, "MCAR"),
        ("Y -> R_Y", SELECTION, {"known": ["g = 1/2"]}, "MNAR"),
        ("Y -> R_Y", SELECTION, {"known": ["g*(g - 1) = 0"]}, None),
        ("Y -> R_Y", {"Y": [1, 5, 6], "R_Y": "Bernoulli(expit(a + g*Y))"}, {}, "MNAR"),
        ("U -> {Y R_Y}", SHARED, {"latent": ["U"]}, "MNAR"),
        ("U -> {Y R_Y}", SHARED, {"latent": ["U"], "known": ["l = 0"]}, "MCAR"),
        (FOLLOWING, following("a + b*R_X*X"), {}, "MAR"),
        (FOLLOWING, following("a + b*X*R_X + c*X*(1 - R_X)"), {}, "MNAR"),
        (FOLLOWING, following("a + b*X + c*X*R_X"), {"known": ["b = 0"]}, "MAR"),
    ],
)
def test_the_mechanism(graph, variables, keys, mechanism):
    assert answers(graph, variables, **keys)[0] == mechanism


def test_a_law_that_is_mar_by_symmetry_is_not_called_mnar():
    """Y sees U through U^2 and R_Y through an odd function, so P(R_Y=1 | Y) is one half."""
    laws = {"U": "Normal(0, var=1)", "Y": "Normal(l*U^2, var=v)", "R_Y": "Bernoulli(expit(g*U))"}
    assert answers("U -> {Y R_Y}", laws, latent=["U"]) == (None, None)


def test_a_mechanism_that_is_mar_in_no_order_of_the_indicators():
    """Each pattern's chance is free of what it hides, as in Robins and Gill (1997)."""
    patterns = {
        "R_X=0, R_Y=0": lambda x, y: Fraction(1, 10),
        "R_X=1, R_Y=0": lambda x, y: Fraction(1 + x, 10),
        "R_X=0, R_Y=1": lambda x, y: Fraction(1 + 2 * y, 10),
    }
    known = [
        f"P({pattern} | X={x}, Y={y}) = {chance(x, y)}"
        for pattern, chance in patterns.items()
        for x, y in itertools.product((0, 1), repeat=2)
    ]
    graph = "Y -> R_X -> R_Y; {X Y} -> R_Y"
    assert answers(graph, {"X": 2, "Y": 2}, known=known)[0] == "MAR"


BOTH = "X -> Y; X -> R_X; Y -> R_Y"
STRATA = "{W X} -> Y; {W Y} -> R_Y"


@pytest.mark.parametrize(
    ("graph", "variables", "query", "known", "valid"),
    [
        (BOTH, {}, "OR(X, Y)", [], True),
        ("X -> Y; {X Y} -> R_Y", {}, "OR(X, Y)", [], False),
        ("X -> Y; {X Y} -> R_Y", {"X": 2, "Y": 2}, "OR(X, Y)", [], False),
        (BOTH, {"X": "continuous", "Y": "Bernoulli(~ X)"}, "Y.X", [], True),
        (BOTH, {"X": "continuous", "Y": "Bernoulli(~ X)"}, "exp(Y.X)", [], True),
        (BOTH, {"X": "continuous", "Y": "Bernoulli(expit(a + b*X))"}, "a", [], None),
        (BOTH, {"X": "continuous", "Y": "Bernoulli(expit(b*X))"}, "b", [], None),
        (BOTH, {"X": "continuous", "Y": "Bernoulli(Phi(a + b*X))"}, "b", [], None),
        (BOTH, {"X": "continuous", "Y": "Binomial(3, expit(a + b*X))"}, "b", [], None),
        (BOTH, {"X": "continuous", "Y": "Normal(~ X)"}, "Y.X", [], None),
        ("X -> Y; X -> R_X", {"X": "continuous", "Y": "Normal(~ X)"}, "Y.X", [], True),
        ("X -> Y; X -> R_X", {"X": "continuous", "Y": "Normal(~ X)"}, "parameters", [], True),
        ("X -> Y; X -> R_X", {"X": 2, "Y": "Normal(a + c + b*X, var=v)"}, "a", [], None),
        (STRATA, {"W": 3, "X": "continuous", "Y": "Bernoulli(~ X + W)"}, "Y.X", [], True),
        (STRATA, {"W": 3, "X": 2, "Y": "Bernoulli(expit(a + b*X + c*W))"}, "b", [], None),
        (STRATA, {"W": 2, "X": 2, "Y": "Bernoulli(~ X + W)"}, "Y.W", [], None),
        ("Y -> R_Y", {"Y": 2}, "P(Y)", ["OR(Y, R_Y) = 1"], True),
        ("Y -> R_Y", {"Y": 2}, "P(Y=0) + P(Y=1)", [], True),
        ("Y -> R_Y", SELECTION, "E[Y]", [], False),
        ("Y -> R_Y", SELECTION, "P(Y>0)", [], False),
        ("Y -> R_Y", SELECTION, "P(Y=1)", [], True),
        ("Y -> R_Y", SELECTION, "target", [], False),
        ("Y -> R_Y", SELECTION, "E[Y]", ["g = 0"], True),
        ("Y -> R_Y", SELECTION, "m", ["g = 0"], True),
        ("Y -> R_Y", SELECTION, "g", [], None),
        ("Y -> R_Y", {}, "E[Y]", [], False),
        ("X -> Y -> R_Y", {}, "P(Y | do(X))", [], False),
        ("Y -> R_Y", {"Y": "Poisson(l)"}, "E[Y]", [], False),
        ("Y -> R_Y", {"Y": "TwoPart(positive=p, mean=m, shape=k)"}, "P(Y)", [], False),
        # Selection that is symmetric about the mean leaves the mean alone.
        ("Y -> R_Y", {"Y": NORMAL, "R_Y": "Bernoulli(expit(g*(Y - m)^2))"}, "E[Y]", [], None),
    ],
)
def test_complete_cases(graph, variables, query, known, valid):
    assert answers(graph, variables, query, known=known)[1] is valid


def test_a_model_with_no_indicator_gets_neither_answer():
    assert answers("arm -> pain -> dropout <- arm") == (None, None)


@pytest.mark.parametrize("method", ["ignorable", "complete-case"])
def test_fit_takes_a_known_value_into_account(method):
    data = {"Y": [0.5, None, 1.5, 2.0, None, 4.0]}
    known = Model("Y -> R_Y", SELECTION, query="m", known=["g = 0"]).fit(data, method=method)
    assert known.comparison is None and known["m"].estimate == pytest.approx(2, abs=1e-4)
    other = Model("Y -> R_Y", SELECTION, query="m", known=["g = 1"]).fit(data, method=method)
    assert other.comparison


@pytest.mark.parametrize("known", ["OR(Y, R_Y) = 1", "P(Y=1 | R_Y=0) = P(Y=1 | R_Y=1)"])
def test_coarse_takes_a_known_equation_into_account(known):
    assert from_model(Model("Y -> R_Y", {"Y": 2}, known=[known])).mechanism == "car"


def test_a_shared_parameter_is_at_random_but_not_ignorable():
    model = Model("Y; R_Y", {"Y": NORMAL, "R_Y": "Bernoulli(expit(m))"}, query="m")
    assert model.check().mechanism == "MCAR"
    fit = model.fit({"Y": [0.5, None, 1.5, 2.0]}, method="ignorable")
    assert "shares parameters" in fit.comparison


@pytest.mark.parametrize(
    "variables", [{}, {"X": 2, "Y": 3}, {"X": 2, "Y": "Normal(m, var=v)"}, {"Y": "continuous"}]
)
def test_complete_cases_give_a_contrast_that_is_zero_either_way(variables):
    contrast = "E[Y | X=1] - E[Y | X=0]"
    assert Model("X; Y -> R_Y", variables).check(contrast).complete_cases is True
    assert Model("{X Y} -> R_Y", variables).check(contrast).complete_cases is not True
    assert (
        Model("X; Y -> R_Y", variables).check(contrast.replace("-", "+")).complete_cases is not True
    )


def test_a_family_away_from_the_latents_does_not_hide_a_path_through_them():
    graph = "W -> A -> {B Y}; U -> {B R_Y}; V -> {B Y}"
    model = Model(graph, {"A": "Bernoulli(~ W)", "B": 2, "Y": 2, "U": 4, "V": 4}, latent=["U", "V"])
    assert model.check("P(A=1)").mechanism == "MNAR"


@pytest.mark.parametrize(("ratio", "is_at_random"), [(1, True), (2, False)])
def test_an_odds_ratio_of_one_is_read_where_the_equation_is_too_large_to_solve(ratio, is_at_random):
    graph = "U -> {A B}; {A B} -> C -> R_C; A -> R_B"
    levels = {"U": 2, "A": 2, "B": 3, "C": 2}
    model = Model(graph, levels, latent="U", known=f"OR(R_C, C) = {ratio}")
    result = model.check("P(C)")
    assert (result.mechanism == "MAR") == (result.complete_cases is True) == is_at_random


def test_a_middle_level_may_be_the_one_that_bears_on_the_indicator():
    variables = {"Y": 3, "Z": "Normal(a + b*Y, var=v)", "R_Y": "Bernoulli(expit(c + d*(Y == 1)))"}
    assert Model("Y -> {Z R_Y}", variables).check("P(R_Y=1)").mechanism == "MNAR"


def test_a_mixed_variable_may_be_held_at_zero_and_away_from_it():
    """Each leaves one form of its density with no rows."""
    variables = {
        "X": 2,
        "Y": "TwoPart(positive=~ X, mean=~ X, shape=k)",
        "R_Y": "Bernoulli(~ (Y > 0))",
    }
    assert answers("X -> Y -> R_Y", variables, "E[Y]") == ("MNAR", False)
