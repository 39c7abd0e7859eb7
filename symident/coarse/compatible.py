"""Can a law have given exactly the observed frequencies, and can it have done so under car?

With the coarsening unrestricted this is a flow problem. Under car the table is forced, as
lam[w,U] = m[U]/p(U), so all turns on its row sums s[w]. Weak car needs s[w] = 1 on the support
(Lemma 4.6 of Jaeger 2005). Strong car also needs s[w] <= 1 off it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from symident.coarse import flows
from symident.coarse.car import Coarsening, Columns
from symident.coarse.data import Data
from symident.coarse.space import Law, Names
from symident.errors import InputError

Assumption = Literal["none", "weak", "strong"]
ASSUMPTIONS: tuple[Assumption, ...] = ("none", "weak", "strong")

_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Finding:
    """An answer with its reason. It is true in an `if` only when it holds."""

    holds: bool | None
    reason: str

    def __bool__(self) -> bool:
        return bool(self.holds)

    def __str__(self) -> str:
        return self.reason


@dataclass(frozen=True)
class Compatibility(Finding):
    """Whether a law is compatible with the data. It is true in an `if` exactly when it is.

    Attributes
    ----------
    holds : bool
    reason : str
    exact : bool
        False for a law in rounded floats, which is judged to within 1e-8.
    coarsening : Coarsening or None
        A table that gives the observed frequencies, if the answer is an exact yes.
    event : tuple of str
        The states at fault, if the answer is no.
    scores : mapping or None
        Under car, the sum that each state's row of the table would have.
    """

    holds: bool
    exact: bool
    coarsening: Coarsening | None = None
    event: Names = ()
    scores: Mapping[str, Fraction] | None = None


def check_assumption(assumption: str) -> None:
    if assumption not in ASSUMPTIONS:
        raise InputError(f'The assumption must be "none", "weak" or "strong", not {assumption!r}.')


def compatibility(data: Data, law: Law, assumption: Assumption = "none") -> Compatibility:
    """Say whether some table, of any kind or weak or strong car, takes a law to the data.

    Parameters
    ----------
    data : Data
    law : mapping or sequence
        A probability for each state, by name or in the states' order.
    assumption : {"none", "weak", "strong"}
        What the table must satisfy.

    Examples
    --------
    >>> print(compatibility(Data({"a": 1, "a|b": 1}), ["1/4", "3/4"]))
    The sets inside {a} have frequency 1/2, but the law gives it only 1/4.
    """
    check_assumption(assumption)
    p, exact = data.space.rounded_law(law)
    if assumption == "none":
        return _by_flow(data, p, exact)
    masses = data.masses(p)
    if 0 in masses:
        missed = data.sets[masses.index(Fraction(0))]
        reason = f"{data.space.show(missed)} was observed, but the law gives it probability 0."
        return Compatibility(False, reason, exact, event=data.space.names(missed))
    scores = data.scores(p)
    named = dict(zip(data.states, scores, strict=True))
    slack = 0 if exact else _TOLERANCE
    wrong = [
        w
        for w, score in enumerate(scores)
        if (p[w] and abs(score - 1) > slack) or (assumption == "strong" and score - 1 > slack)
    ]
    if wrong:
        reason = (
            f"Under {assumption} car the row of {data.states[wrong[0]]} would sum to "
            f"{_short(scores[wrong[0]])}, not 1."
        )
        return Compatibility(False, reason, exact, event=data.space.names(wrong), scores=named)
    columns = {
        members: {w: share / mass for w in members if p[w] or assumption == "strong"}
        for members, share, mass in zip(data.sets, data.frequencies, masses, strict=True)
    }
    table = Coarsening.of(data.space, p, columns) if exact else None
    reason = f"A {assumption}-car table gives the observed frequencies."
    return Compatibility(True, reason, exact, table, scores=named)


def _by_flow(data: Data, p: tuple[Fraction, ...], exact: bool) -> Compatibility:
    amounts, scale = flows.integers([*p, *data.frequencies])
    supply, room = dict(enumerate(amounts[len(p) :])), dict(enumerate(amounts[: len(p)]))
    shares, full = flows.share(dict(enumerate(data.sets)), supply, room)
    if Fraction(sum(supply.values()), scale) > (0 if exact else _TOLERANCE):
        event = data.space.names(sorted(full))
        inside = [m for s, m in zip(data.sets, data.frequencies, strict=True) if full >= set(s)]
        reason = (
            f"The sets inside {data.space.show(full)} have frequency "
            f"{_short(sum(inside, Fraction(0)))}, but the law gives it only "
            f"{_short(sum((p[w] for w in full), Fraction(0)))}."
        )
        return Compatibility(False, reason, exact, event=event)
    columns: Columns = {}
    for w, row in shares.items():
        for u, part in row.items():
            columns.setdefault(data.sets[u], {})[w] = Fraction(part, amounts[w])
    table = Coarsening.of(data.space, p, columns) if exact else None
    return Compatibility(True, "Some table gives the observed frequencies.", exact, table)


def _short(number: Fraction) -> str:
    return str(number) if number.denominator < 10**9 else f"{float(number):.12g}"
