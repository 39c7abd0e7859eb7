"""Weak or strong coarsening at random (Jaeger 2005), from a law and a coarsening table."""

import itertools
from dataclasses import dataclass
from fractions import Fraction

from symident.coarse.car import Coarsening, Violation
from symident.model.names import listing
from symident.teach import problems
from symident.teach.problems import Part, Passage, Posed, bullets, display, table
from symident.teach.prose import tex
from symident.teach.stable_rng import StableRng, denominator

TITLE = "Weak or strong car"
RULES = (
    r"The true state $w$ has probability $p(w)$, and a set $U$ that holds it is then recorded with "
    r"probability $\lambda(w, U)$. The table is strong car if, for each $U$, $\lambda(w, U)$ is "
    r"the same for all $w$ in $U$. It is weak car if that holds for those $w$ with $p(w) > 0$."
)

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
    rows = (
        [f"${w}$", p, *(given.table[w].get(name, "") for name in labels)]
        for w, p in given.law.items()
    )
    statement: list[Passage] = [
        r"The table gives $p(w)$ and $\lambda(w, U)$. A cell is empty where $w$ is not in $U$, and "
        "no other set is ever recorded.",
        table(
            ["", "", *(f"$U_{k}$" for k in range(1, len(labels) + 1))],
            ["$w$", "$p(w)$", *(f"${_braces(name)}$" for name in labels)],
            *rows,
            heading=2,
        ),
    ]
    strong, weak = coarsening.strong_car().violations, coarsening.weak_car().violations
    grade = _grade(coarsening)
    working: list[Passage] = ["Read down each column that has two or more states."]
    if strong:
        working += [bullets(map(_unequal, strong)), "So strong car fails."]
    if grade == "strong":
        reason = "Within each column the entries agree, even in any row of probability zero."
    elif grade == "weak only":
        reason = "Some column's entries differ, but those of the states with $p(w) > 0$ agree."
    else:
        reason = f"Even among the states with $p(w) > 0$, entries differ. {_unequal(weak[0])}"
    failing = [labels["".join(violation.set)] for violation in strong]
    parts = [
        problems.choice(
            "Is the table strong car, weak car only, or neither?",
            _GRADES,
            grade,
            [*working, reason],
            reason,
        ),
        problems.names(
            "Which columns break strong car? List them, as `U1` and so on, or write `none`.",
            list(labels.values()),
            failing,
            ["A column breaks it if any two of its entries differ, whatever $p$ is."],
            "Strong car compares all the entries of a column, whatever their states' probability.",
            {f"{{{','.join(name)}}}": label for name, label in labels.items()},
        ),
        _posterior(coarsening, *given.ask),
    ]
    if given.repair:
        parts.append(_repair(coarsening))
    return statement, parts


def _coarsening(law: dict[str, Fraction], chances: dict[str, dict[str, Fraction]]) -> Coarsening:
    rows = {w: {tuple(s): x for s, x in row.items()} for w, row in chances.items()}
    return Coarsening(law, rows)


def _grade(coarsening: Coarsening) -> str:
    if coarsening.strong_car():
        return "strong"
    return "weak only" if coarsening.weak_car() else "neither"


def _braces(states: str | tuple[str, ...]) -> str:
    return rf"\lbrace {', '.join(states)} \rbrace"


def _unequal(violation: Violation) -> str:
    entries = listing(f"${tex(x)}$ from ${w}$" for w, x in violation.entries.items())
    return f"The set ${_braces(violation.set)}$ is recorded with probability {entries}."


def _posterior(coarsening: Coarsening, state: str, name: str) -> Part:
    law, members = coarsening.law, tuple(name)
    terms = {w: f"({law[w]})({coarsening.entry(w, members)})" for w in members}
    answer = law[state] * coarsening.entry(state, members) / coarsening.observed_law()[members]
    face = law[state] / sum(law[w] for w in members)
    rule = r"By Bayes' rule, weigh each state of the set by $p(w) \lambda(w, U)$."
    return problems.number(
        f"Given that ${_braces(name)}$ is recorded, what is the probability of ${state}$?",
        answer,
        [
            rule,
            display(rf"\frac{{{terms[state]}}}{{{' + '.join(terms.values())}}} = {tex(answer)}."),
            f"Taking the set at face value gives $p({state})/p(U) = {tex(face)}$, "
            + ("the same." if face == answer else "which is wrong: this column breaks weak car."),
        ],
        rule,
        [(face, "That takes the set at face value, which needs weak car in its column.")],
    )


def _repair(coarsening: Coarsening) -> Part:
    repair = coarsening.make_strong()
    working: list[Passage] = []
    if coarsening.strong_car():
        reason = "It is strong car already, with no change."
    elif not coarsening.weak_car():
        reason = "It is not even weak car, and that is decided by rows that may not change."
    else:
        reason = (
            "In each set that holds a state of positive probability, the other states must copy "
            "that state's entry. "
        )
        if repair.repaired is None:
            forced = repair.forced or {}
            needs = listing(f"${tex(x)}$ for ${_braces(s)}$" for s, x in forced.items())
            reason += f"The row of ${repair.state}$ would need {needs}, which sum to more than 1."
        else:
            reason += (
                r"Those fit in each row, and the rest of the row can go to $\lbrace w \rbrace$."
            )
            working.append(
                bullets(
                    f"The row of ${w}$ becomes "
                    + listing(f"${tex(x)}$ for ${_braces(s)}$" for s, x in row.items())
                    + "."
                    for w, row in repair.repaired.table.items()
                    if not coarsening.law[w]
                )
            )
    return problems.yes_or_no(
        "Is there a strong-car table that differs from this one at most in rows with $p(w) = 0$? "
        "Those rows may use sets that are not listed.",
        repair.possible,
        [reason, *working],
        reason,
    )
