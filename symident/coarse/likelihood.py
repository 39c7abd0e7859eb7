"""The face-value, observed-data and profile likelihoods, the factor c between them, and EM.

Under car the profile likelihood is c(V) times the face-value likelihood, where V is the support
(weak car) or every state (strong car), and

    c(V) = max of the product of l[U]^n[U], with the sum of l[U] over U holding w at most 1 on V.

This is the dual of maximising the face-value likelihood within V: if p is that maximum, then
l[U] = m[U]/p(U), and the Lagrange multipliers are N p[w].
"""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import compress

import numpy as np

from symident.coarse import concave, flows
from symident.coarse.car import Coarsening
from symident.coarse.compatible import Assumption, check_assumption
from symident.coarse.data import Data
from symident.coarse.maxima import Maximum, Number
from symident.coarse.space import Law, Names, SetLike
from symident.coarse.values import Value
from symident.numerics import optimize
from symident.numerics.arrays import Floats


@dataclass(frozen=True)
class Factor:
    """The factor c of a support, with the table that attains it.

    Attributes
    ----------
    value : Value
    table : mapping
        The chance l[U] of recording each observed set. It is 1 for a set that misses the support.
    multipliers : mapping
        One for each state. They prove optimality: n[U]/l[U] is their sum over U.
    exact : bool
        Whether that was checked in exact arithmetic. If not, `value.error` bounds the error.
    """

    value: Value
    table: Mapping[Names, Number]
    multipliers: Mapping[str, Number]
    exact: bool


@dataclass(frozen=True)
class Iterate:
    """Where EM stopped.

    Attributes
    ----------
    law : mapping
        The probability of each state.
    steps : int
    converged : bool
    log_face_value : float
    gap : float
        A bound on how far `log_face_value` is below its maximum on the support of the start.
    """

    law: Mapping[str, float]
    steps: int
    converged: bool
    log_face_value: float
    gap: float


def face_value(data: Data, law: Law) -> Value:
    """Return the product of p(U)^n[U]: the likelihood that ignores the coarsening.

    Parameters
    ----------
    data : Data
    law : mapping or sequence
        A probability for each state, by name or in the states' order.
    """
    p, exact = data.space.rounded_law(law)
    return Value.product(zip(data.masses(p), data.counts, strict=True), exact)


def observed_likelihood(data: Data, coarsening: Coarsening) -> Value:
    """Return the product of P(U is recorded)^n[U].

    Parameters
    ----------
    data : Data
    coarsening : Coarsening
    """
    chances = [coarsening.chance(coarsening.space.members(names)) for names in data.observed]
    return Value.product(zip(chances, data.counts, strict=True))


def saturated_likelihood(data: Data) -> Value:
    """Return the product of m[U]^n[U], which no law and table can exceed.

    Parameters
    ----------
    data : Data
    """
    return Value.product(zip(data.frequencies, data.counts, strict=True))


def profile(data: Data, law: Law, assumption: Assumption) -> Value:
    """Return the observed-data likelihood of a law, with the table that makes it greatest.

    Parameters
    ----------
    data : Data
    law : mapping or sequence
        A probability for each state, by name or in the states' order.
    assumption : {"none", "weak", "strong"}
        What the table must satisfy.
    """
    check_assumption(assumption)
    p, exact = data.space.rounded_law(law)
    ignoring = face_value(data, law)
    if not all(data.masses(p)):
        return ignoring
    if assumption != "none":
        support = [*compress(data.states, p)] if assumption == "weak" else "*"
        return ignoring * factor(data, support).value
    powers: list[tuple[Fraction, Fraction]] = []
    possible = [tuple(w for w in members if p[w]) for members in data.sets]
    counts, weights = flows.integers(data.counts)[0], flows.integers(p)[0]
    for sets, states in flows.blocks(possible, counts, weights):
        rate = sum((p[w] for w in states), Fraction(0)) / sum(data.counts[u] for u in sets)
        powers += [(rate * data.counts[u], data.counts[u]) for u in sets]
    return Value.product(powers, exact)


def factor(data: Data, support: SetLike = "*") -> Factor:
    """Return c, the profile likelihood under car divided by the face-value likelihood.

    Parameters
    ----------
    data : Data
    support : set, optional
        The states of positive probability. The default, every state, gives c under strong car.

    Examples
    --------
    >>> factor(Data({"1|2": 1, "2|3": 1, "*": 1}), "1|3").value.exact
    Fraction(4, 27)
    """
    within = set(data.space.members(support))
    names = data.space.names(sorted(within))
    table: dict[Names, Number] = dict.fromkeys(data.observed, Fraction(1))
    pairs = [(s, n) for s, n in zip(data.sets, data.counts, strict=True) if within.intersection(s)]
    if not pairs:
        return Factor(Value.product([]), table, dict.fromkeys(names, Fraction(0)), True)
    met = Data.of(data.space, pairs)
    maximum = Maximum(met, within)
    entries = maximum.car_table()
    if maximum.exact:
        value = Value.product((Fraction(x), n) for x, n in zip(entries, met.counts, strict=True))
    else:
        saturated, best = saturated_likelihood(met), maximum.face_value
        value = Value(saturated.log - best.log, saturated.error + best.error)
    table.update(zip(met.observed, entries, strict=True))
    return Factor(value, table, {w: met.total * maximum.law[w] for w in names}, maximum.exact)


def em_step(data: Data, law: Law) -> dict[str, Fraction]:
    """Return the law after one step of EM, in fractions.

    Parameters
    ----------
    data : Data
    law : mapping or sequence
        A probability for each state, by name or in the states' order.
    """
    p = _start(data, law)
    return {w: x * s for w, x, s in zip(data.states, p, data.scores(p), strict=True)}


def em(
    data: Data, start: Law | None = None, *, tolerance: float = 1e-10, steps: int = 100_000
) -> Iterate:
    """Run EM. `strong_maximum` finds the maximum much faster.

    Parameters
    ----------
    data : Data
    start : mapping or sequence, optional
        A law, by default the uniform one. Its zeros stay zero.
    tolerance : float
        EM stops once the log-likelihood per observation is provably this near its maximum on the
        support of the start.
    steps : int
        The most steps.
    """
    size = len(data.space)
    p = np.array(_start(data, [Fraction(1, size)] * size if start is None else start), dtype=float)
    objective, possible = concave.FaceValue(data), p > 0

    def step(law: Floats) -> tuple[Floats, float]:
        scores = objective.scores(law)
        return law * scores, max(0.0, float(np.log(scores[possible].max())))

    end = optimize.fixed_point(step, p, tolerance=tolerance, steps=steps)
    total = float(data.total)
    law = dict(zip(data.states, end.point.tolist(), strict=True))
    log_face_value = total * float(objective.log(end.point))
    return Iterate(law, end.steps, end.converged, log_face_value, total * end.value)


def _start(data: Data, law: Law) -> tuple[Fraction, ...]:
    p = data.space.rounded_law(law)[0]
    reason = "the law gives it probability 0, so EM cannot start there"
    data.require_possible((w for w, x in enumerate(p) if x), reason)
    return p
