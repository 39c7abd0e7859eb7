"""A verdict on a `Construction`, against ranks and searches in its own parameters."""

import json
import re
from fractions import Fraction

import numpy as np

import symident
from symident.model.document import from_document

_STEP = 1e-30
_STARTS = 6
_STEPS = 40
_WALL = 10
"""A solution with a parameter past this may be on its way to the boundary, where no law is."""


def jacobian(function, point):
    return function(point[:, None] + 1j * _STEP * np.eye(len(point))).imag / _STEP


def rank(*matrices):
    """Return the rank of some stacked matrices, or None if rounding leaves it unclear."""
    sizes = np.linalg.svd(np.concatenate([np.zeros((1, matrices[0].shape[1])), *matrices]))[1]
    return None if np.any((sizes > 1e-11) & (sizes < 1e-7)) else int(np.sum(sizes > 1e-9))


def solve(case, residuals, start):
    """Return a point of the model at which some residuals are 0, by Newton's method, or None."""

    def both(points):
        return np.concatenate([residuals(points), case.sides(points)])

    point = start
    for _ in range(_STEPS):
        gap = both(point[:, None])[:, 0]
        if not np.isfinite(gap).all() or np.abs(point).max() > _WALL:
            return None
        if np.abs(gap).max() < 1e-13:
            is_inside = (
                not case.inequality or case.inequality(case.product.joint(point[:, None])) > 0
            )
            return point if is_inside else None
        step = np.linalg.lstsq(jacobian(both, point), gap, rcond=1e-9)[0]
        point = point - step / max(1, np.abs(step).max())
    return None


def random_law(case, rng, spread=0.8):
    starts = (rng.normal(0, spread, case.product.size) for _ in range(20))
    laws = (solve(case, lambda x: 0 * x[:1], start) for start in starts)
    return next((law for law in laws if law is not None), None)


def has_twin(case, point, rng):
    evidence, value = case.evidence(point[:, None]), case.value(point[:, None])
    for _ in range(_STARTS):
        other = solve(case, lambda x: case.evidence(x) - evidence, rng.normal(0, 1, len(point)))
        if other is not None and np.abs(case.value(other[:, None]) - value).max() > 1e-3:
            return True
    return False


def against_brute_force(trial, result):
    case, rng, verdict = trial.case, np.random.default_rng(trial.seed), result.verdict
    point = random_law(case, rng)
    if point is None:
        return
    sides, evidence, value = (jacobian(f, point) for f in (case.sides, case.evidence, case.value))
    ranks = rank(sides), rank(sides, evidence), rank(sides, evidence, value)
    if None in ranks:
        return
    may_split = case.equations and len(case.known) > 1  # Each piece then has its own rank.
    if result.rank is not None and not (case.open or may_split or "parameters" in case.extra):
        trial.expect("the rank", result.rank == ranks[1] - ranks[0], f"{result.rank}, not {ranks}")
    if verdict in ("identified", "local") or (verdict == "generic" and not case.open):
        trial.expect("a positive verdict: the query is fixed", ranks[2] == ranks[1], verdict)
    if verdict == "not-identified":
        trial.expect("not-identified: the query moves", ranks[2] > ranks[1])
    if verdict == "generic" and not case.open:
        trial.expect("generic: no twin is found", not has_twin(case, point, rng))
    if verdict == "identified":
        # Where all of the parameters are 0, no edge has any effect.
        laws = [law for law in (point, random_law(case, rng, 0)) if law is not None]
        trial.expect("identified: no twin is found", not any(has_twin(case, x, rng) for x in laws))


def against_pair(trial, result):
    """Find each law of a pair in the construction, by its table entries, and compare the two."""
    case, pair, rng = trial.case, result.counterexample, np.random.default_rng(trial.seed)
    if not pair or not pair.exact or case.open or case.families or result.set_aside:
        return
    laws = [_located(case, law, rng) for law in (pair.first, pair.second)]
    if any(law is None for law in laws):
        trial.checked["pairs that a search did not find in the model"] += 1
        return
    first, second = (law[:, None] for law in laws)
    gaps = [np.abs(f(first) - f(second)).max() for f in (case.evidence, case.value)]
    trial.expect("a pair has one evidence and two values", gaps[0] < 1e-8 < gaps[1], gaps)


def _located(case, law, rng):
    product, entries = case.product, []
    for name, value in law.items():
        if name.startswith("P("):
            pins = [(node, int(level)) for node, level in re.findall(r"(\w+)=(\d)", name)]
            entries.append((pins[:1], pins[1:], float(Fraction(value))))

    def residuals(points):
        joint = product.joint(points)
        return np.array([product.chance(joint, a, given) - value for a, given, value in entries])

    found = (solve(case, residuals, rng.normal(0, 0.5, product.size)) for _ in range(3))
    return next((point for point in found if point is not None), None)


def against_copies(trial, result):
    """The saved result must verify and have a proof, and the saved model must be the same."""
    saved = symident.verify(json.loads(result.to_json()))
    is_decided = result.verdict != "undecided"
    trial.expect("verify", saved.valid is True if is_decided else saved.valid is not False, saved)
    if is_decided:
        trial.expect("a proof is written", bool(result.prove().to_latex()))
    spec = symident.Model(**trial.case.keys()).spec
    trial.expect("the model is saved whole", from_document(spec.to_document()) == spec)


CHECKS = (against_brute_force, against_pair, against_copies)
