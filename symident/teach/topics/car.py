"""Weak or strong coarsening at random (Jaeger 2005), from a law and a coarsening table."""

import itertools
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from symident.coarse.car import Coarsening
from symident.teach import phrasing, problems
from symident.teach.problems import Part, Posed
from symident.teach.stable_rng import StableRng, denominator

_words = partial(phrasing.words, "car")

_GRADES = ("strong", "weak only", "neither")
_MAX_COLUMNS = 8


@dataclass(frozen=True)
class Given:
    law: dict[str, Fraction]
    sets: list[str]
    """The columns. A set is written as the letters of its states."""
    table: dict[str, dict[str, Fraction]]
    repair: bool
    """Whether to ask if the table can be made strong."""
    ask: tuple[str, str]
    """The state and the set of the posterior."""


def draw(rng: StableRng, difficulty: str) -> Given:
    hard = difficulty == "hard"
    states = "abc" if difficulty == "easy" else "abcd"
    wanted = rng.pick((*_GRADES, "weak only", "weak only", "weak only") if hard else _GRADES)
    repairable = wanted != "neither" and (wanted == "strong" or rng.chance(1, 2))
    subsets = ["".join(s) for k in (2, 3, 4) for s in itertools.combinations(states, k)]
    while True:
        sets = rng.some(subsets, 2 + rng.below(2) + (difficulty != "easy"))
        support = rng.some(states, len(states) - rng.pick((1, 2) if hard else (0, 1, 1)))
        law = dict(zip(support, rng.shares(len(support), rng.pick((4, 5, 6))), strict=True))
        total = rng.pick((4, 5, 6) if difficulty == "easy" else (5, 6, 8, 10))
        common = {name: 1 + rng.below(total // 2) for name in sets}
        rows = {w: {name: common[name] for name in sets if w in name} for w in states}
        for _ in range(0 if wanted == "strong" else 1 + rng.below(3)):
            name = rng.pick(sets)
            rows[rng.pick(name)][name] = rng.below(total // 2 + 1)
        for w, row in rows.items():
            row[w] = total - sum(row.values())
        columns = [*(w for w in states if rows[w][w]), *sets]
        telling = [
            (w, name)
            for name in sets
            for w in name
            if sum(bool(v in law and rows[v][name]) for v in name) > 1
            if w in law
        ]
        if min(rows[w][w] for w in states) < 0 or len(columns) > _MAX_COLUMNS or not telling:
            continue
        whole_law = {w: law.get(w, Fraction(0)) for w in states}
        chances = {
            w: {name: Fraction(rows[w][name], total) for name in columns if w in name}
            for w in states
        }
        coarsening = _coarsening(whole_law, chances)
        if (
            _grade(coarsening) == wanted
            and (not hard or coarsening.make_strong().possible == repairable)
            and denominator(coarsening.observed_law().values()) <= 60
        ):
            return Given(whole_law, columns, chances, hard, rng.pick(telling))


def pose(given: Given) -> Posed:
    coarsening = _coarsening(given.law, given.table)
    labels = {name: f"U{k}" for k, name in enumerate(given.sets, 1)}
    aliases = {f"{{{','.join(name)}}}": label for name, label in labels.items()}
    strong, weak = coarsening.strong_car().violations, coarsening.weak_car().violations
    grade = _grade(coarsening)
    failing = [labels["".join(violation.set)] for violation in strong]
    parts = [
        problems.choice(_words("grade", strong, weak), _GRADES, grade),
        problems.names(_words("columns"), labels.values(), failing, aliases),
        _posterior(coarsening, *given.ask),
    ]
    if given.repair:
        repair = coarsening.make_strong()
        parts.append(
            problems.yes_or_no(_words("repair", grade, repair, given.law), repair.possible)
        )
    return _words("statement", given).passages, parts


def _coarsening(law: dict[str, Fraction], chances: dict[str, dict[str, Fraction]]) -> Coarsening:
    rows = {w: {tuple(s): x for s, x in row.items()} for w, row in chances.items()}
    return Coarsening(law, rows)


def _grade(coarsening: Coarsening) -> str:
    if coarsening.strong_car():
        return "strong"
    return "weak only" if coarsening.weak_car() else "neither"


def _posterior(coarsening: Coarsening, state: str, name: str) -> Part:
    law, members = coarsening.law, tuple(name)
    terms = {w: f"({law[w]})({coarsening.entry(w, members)})" for w in members}
    answer = law[state] * coarsening.entry(state, members) / coarsening.observed_law()[members]
    face = law[state] / sum(law[w] for w in members)
    return problems.number(_words("posterior", state, terms, answer, face), answer, face)
