"""Every catalog entry against the values that it cites."""

import tomllib
from fractions import Fraction

import pytest

import symident
from symident.model.sources import read_text

ENTRIES = {name: tomllib.loads(read_text(name)) for name in symident.catalog_names()}
CLAIMS = [
    pytest.param(name, claim, id=f"{name}-{i}")
    for name, entry in ENTRIES.items()
    for i, claim in enumerate(entry["published"]["claims"])
]
LADDER = ["not-identified", "local", "generic", "identified"]
WITH_PAIRS = [name for name in ENTRIES if name.startswith("mediation-counterexample")]
WITH_SETS = [name for name, entry in ENTRIES.items() if "known_sets" in entry["published"]]


@pytest.mark.parametrize(("name", "claim"), CLAIMS)
def test_claim(name, claim, without_singular):
    model = symident.load(name)
    options = {key: claim.get(key) for key in ("known", "levels", "using")}
    result = model.check(claim.get("query"), **options)
    for key in ("functional_form", "mechanism", "complete_cases", "parameters", "rank"):
        assert getattr(result, key) == claim.get(key, getattr(result, key))
    weakest, strongest = claim.get("at_least", claim["verdict"]), claim["verdict"]
    assert result.verdict in LADDER[LADDER.index(weakest) : LADDER.index(strongest) + 1]
    if result.verdict == "not-identified":
        assert result.counterexample.exact
    if result.counterexample or (result.steps and not result.model["known"]):
        assert symident.verify(result).valid is True


def test_the_six_counterexamples_of_the_mediation_paper_are_there():
    assert len(WITH_PAIRS) == 6


@pytest.mark.parametrize("name", WITH_PAIRS)
def test_the_cited_pair_is_valid_and_the_tool_finds_a_small_one_of_its_own(name):
    assert "This proves that the target law" in symident.verify(name).message
    result = symident.load(name).check()
    pair = result.counterexample
    assert (
        max(Fraction(v).denominator for v in [*pair.first.values(), *pair.second.values()]) < 10**4
    )
    assert not pair.special
    identified = [entry for entry, verdict in result.entries.items() if verdict != "not-identified"]
    assert identified == ENTRIES[name]["published"]["identified_entries"]


@pytest.mark.parametrize(
    ("name", "levels", "conditions"),
    [
        ("mediation-theorem-1", "M=2,Y=3", ["the 2x3 table P(M, Y, R_M=1) has rank 2"]),
        ("mediation-theorem-2", "M=3,Y=4", ["the 3x4 table P(M, Y, R_M=1, R_Y=1) has rank 3"]),
        ("mediation-theorem-2-ii", "M=4,Y=2", []),
        (
            "mediation-theorem-3",
            "M=3,Y=3",
            [f"the 3x3 table P({axes}, R_M=1, R_Y=1) has rank 3" for axes in ("Y, M", "M, Y")],
        ),
        (
            "mediation-theorem-4",
            "M=3,Y=2",
            [
                "the 3x3 table P(M, Y*, R_M=1) has rank 3, "
                'where Y* is Y with "missing" as a further level'
            ],
        ),
    ],
)
def test_the_theorems_come_with_the_papers_conditions(name, levels, conditions):
    assert list(symident.load(name).check(levels=levels).conditions) == conditions


@pytest.mark.parametrize(
    ("name", "levels", "identified"),
    [
        ("mediation-theorem-1", "M=3,Y=2", {"P(Y | M)", "P(Y)"}),
        ("mediation-theorem-3", "M=2,Y=3", {"P(M)"}),
        ("mediation-theorem-3", "M=3,Y=2", {"P(Y | M)", "P(Y)"}),
        ("mediation-theorem-4", "M=4,Y=2", {"P(Y | M)"}),
        ("mediation-later-outcome-a", "M=2,Y=3,S=2", {"P(M)"}),
    ],
)
def test_what_survives_when_the_joint_law_does_not(name, levels, identified):
    model = symident.load(name).with_levels(levels)
    for query in ("P(Y | M)", "P(M)", "P(Y)"):
        assert model.check(query).unique is (query in identified)


@pytest.mark.parametrize("name", WITH_SETS)
def test_the_minimal_known_sets(name):
    found = symident.load(name).known_sets(using="P(X | Y)")
    expected = ENTRIES[name]["published"]["known_sets"]
    assert sorted(sorted(known) for known, _ in found.sets) == sorted(map(sorted, expected))
    for known, result in found.sets:
        has_twin = (name, known) == ("criss-cross-bernoulli", ("b",))
        assert (result.verdict, result.unique) == (
            ("local", False) if has_twin else ("generic", True)
        )
