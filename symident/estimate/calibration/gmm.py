"""Solve moment equations for a mechanism, by the generalised method of moments (Hansen 1982).

Each equation says that an instrument times a residual has mean 0. With equations to spare, a first
solution gives their covariance, whose inverse then weights them. What is left of them is the J
test. The weighted equations, one for each coefficient, become a block of the stack.

A normal interval misleads where the equations hardly move with the coefficients (Stock and Wright
2000). The *strength* is the F statistic of their derivative, in the direction where it is least.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from symident.estimate.estimates import GoodnessOfFit
from symident.estimate.rows import Rows, refuse_collinear
from symident.estimate.stacked import Block, Equations, Fitted, Stack
from symident.numerics import optimize
from symident.numerics.arrays import Floats

FEW = 5
"""A cell needs this many units that are seen, and as many that are not, to give a variance."""

_RANK = 1e-10
_FLAT = 1e-7
_TRACE = 1e-3
_STEPS = 60
_LEAPS = (-3.0, -1.0, 1.0, 3.0)
_FRAIL = 4.0
_RIVAL = 6.0
"""Another minimum is a solution too, unless its J is higher by this much."""


class NoRootError(Exception):
    """The equations have no solution in the model. The message is a note for the reader."""


class System(NamedTuple):
    """Equations for some coefficients, on the rows of a stack."""

    name: str
    equations: Callable[[Block], list[Equations]]
    """Their instruments must not depend on the block."""
    start: Floats
    gradients: Floats
    """The predictors' at the start, in each row that is seen, times the root of its share."""
    is_convex: bool
    """Whether they have one root at every law, with no help from a shadow or an instrument."""
    hidden: int
    """How many coefficients act on what is hidden. Only so many directions can be weak."""
    weights: Callable[[Block], Floats] | None = None
    """One over each seen unit's chance, if that has no upper limit. Other rows have 0."""


@dataclass(frozen=True, eq=False)
class Solution(Block):
    """A mechanism's coefficients, with what a reader should know of them."""

    name: str = ""
    test: GoodnessOfFit | None = None
    strength: float = np.inf
    tail: float = 0.0
    """Hill's index of the weights. A Pareto law has no variance if it is above 1/2."""
    notes: tuple[str, ...] = ()
    rivals: list[Floats] = field(default_factory=list)
    """The other roots, for `AtRival`."""
    loose: tuple[int, ...] = ()
    """The coefficients that are infinite, or that these data leave free."""


class AtRival(Stack):
    """A stack in which one system takes another of its roots."""

    def __init__(self, rows: Rows, name: str, point: Floats) -> None:
        super().__init__(rows)
        self.name, self.point = name, point


def solve(stack: Stack, system: System) -> Solution:
    """Add a system's solution to the stack, or raise `NoRootError`."""
    search = _Search(stack, system)
    if isinstance(stack, AtRival) and stack.name == system.name:
        point, weights = stack.point, search.plain
        block = Solution(search.coefficients(point))
    else:
        point, weights, test, notes = search.best()
        strength, rivals = np.inf, list[Floats]()
        if not system.is_convex:
            point, strength, rivals = search.strongest(point, weights)
        block = Solution(
            search.coefficients(point),
            name=system.name,
            test=test,
            strength=strength,
            tail=search.tail(point),
            notes=notes,
            rivals=rivals,
            loose=search.loose(point),
        )
    groups = system.equations(block)
    lines = np.linalg.qr(weights @ search.at(point)[1])[0].T @ weights
    ends = np.cumsum([each.instruments.shape[0] for each in groups])
    pairs = zip(np.split(lines, ends[:-1], axis=1), groups, strict=True)
    stack.add(block, *(Equations(x @ each.instruments, each.residual) for x, each in pairs))
    return block


def whitening(covariance: Floats) -> Floats:
    """Return uncorrelated combinations with variance 1, a line for each, as many as the rank."""
    scale = np.sqrt(np.diag(covariance))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    kept = values > _RANK
    return np.asarray((vectors[:, kept] / scale[:, None] / np.sqrt(values[kept])).T)


class _Search:
    """A point's coordinates are such that a step of 1 moves a typical predictor by about 1."""

    def __init__(self, stack: Stack, system: System) -> None:
        self.stack, self.system, self.rows = stack, system, stack.rows
        refuse_collinear(system.name, system.gradients)
        self.axes = whitening(system.gradients @ system.gradients.T).T
        """The moves of the coefficients that change a predictor. Terms may repeat each other."""
        self.origin = np.zeros(self.axes.shape[1])
        self._last: tuple[bytes | None, Floats, Floats] = None, self.origin, self.origin
        self._minima: list[Floats] = []
        """Those of the first step, if it was searched."""
        self._groups = system.equations(Block(system.start))
        lines = (each.instruments * (each.residual.value != 0) for each in self._groups)
        self.plain = linalg.block_diag(*(whitening((u * self.rows.shares) @ u.T) for u in lines))
        """The first step's weights."""

    def coefficients(self, point: Floats) -> Floats:
        return self.system.start + self.axes @ point

    def at(self, point: Floats) -> tuple[Floats, Floats]:
        """Return the equations' values and derivative."""
        if point.tobytes() != self._last[0]:
            block = Block(self.coefficients(point))
            groups = self.system.equations(block)
            values = np.concatenate([self.stack.total(each) for each in groups])
            slopes = np.vstack([self.stack.derivative(each, block) for each in groups]) @ self.axes
            values = np.clip(np.nan_to_num(values, nan=1e30), -1e30, 1e30)
            self._last = point.tobytes(), values, np.nan_to_num(slopes, posinf=0, neginf=0)
        return self._last[1:]

    def misfit(self, point: Floats, weights: Floats) -> float:
        return float(np.sum((weights @ self.at(point)[0]) ** 2))

    def descend(self, start: Floats, weights: Floats) -> Floats:
        if not len(start):
            return start
        equations = optimize.Equations(
            lambda x: weights @ self.at(start + x)[0], lambda x: weights @ self.at(start + x)[1]
        )
        return start + optimize.least_squares(equations, self.origin, _STEPS, radius=1.0)

    def best(self) -> tuple[Floats, Floats, GoodnessOfFit | None, tuple[str, ...]]:
        """Return the solution, the weights under which it is one, and the test or why none is."""
        name, weights = self.system.name, self.plain
        if len(weights) < len(self.origin):
            raise NoRootError(f"These data give {name} fewer equations than it has unknowns.")
        point = self.descend(self.origin, weights)
        if not self.system.is_convex and not self._is_root(point):
            self._minima = _distinct([point, *self._others(self.origin, weights)])
            point = min(self._minima, key=lambda x: self.misfit(x, weights))
        if self._is_root(point) and len(weights) == len(self.origin):
            return point, weights, None, ()
        efficient = whitening(self.covariance(point))
        spare, lacking = len(efficient) - len(self.origin), self._lacking()
        if spare > 0 and not lacking:
            point = self.descend(point, efficient)
            weights = whitening(self.covariance(point))
            point = self.descend(point, weights)
        may_miss = (bool(lacking) and len(self.plain) > len(point)) or spare > 0
        if not self._is_root(point) and (not may_miss or self._escapes(point, weights)):
            raise NoRootError(
                f"No probabilities between 0 and 1 solve the equations for {name}. The model may "
                "be wrong, or these data may say too little of it."
            )
        if lacking and len(self.plain) > len(self.origin):
            return point, weights, None, (f"The equations for {name} have no test: {lacking}.",)
        return point, weights, self._test(self.misfit(point, weights), spare), ()

    def covariance(self, point: Floats) -> Floats:
        """Return the equations' covariance, allowing for what was fitted before them."""
        stack, groups = self.stack, self.system.equations(Block(self.coefficients(point)))
        terms = np.vstack([each.instruments * each.residual.value for each in groups])
        moved = [Fitted.of(0.0)] * len(terms)
        used = {key.block for each in groups for key in each.residual.jet.gradient}
        for block in (each for each in stack.blocks if each in used):
            slopes = np.vstack([stack.derivative(each, block) for each in groups])
            moved = [x + block.predict(y[:, None]) for x, y in zip(moved, slopes, strict=True)]
        return self._spread(terms + np.nan_to_num(stack.influence(moved)))

    def flat(self, point: Floats) -> Floats:
        """Return the directions in which the equations do not move, as where a chance is 1."""
        _, sizes, directions = np.linalg.svd(self.plain @ self.at(point)[1], full_matrices=False)
        return np.asarray(directions[sizes < _FLAT])

    def loose(self, point: Floats) -> tuple[int, ...]:
        moves = np.linalg.norm(self.axes @ self.flat(point).T, axis=1)
        return tuple(np.flatnonzero(moves > 1e-4 * np.linalg.norm(self.axes, axis=1)).tolist())

    def strongest(self, point: Floats, weights: Floats) -> tuple[Floats, float, list[Floats]]:
        """Return a solution, its strength, and the others that rest on more than a few units."""
        points = [point, *self._rivals(point, weights)]
        strengths = [self.strength(each) for each in points]
        best = int(np.argmax(strengths)) if self._is_root(point) else 0
        firm = [
            k
            for k, x in enumerate(strengths)
            if k != best and x >= min(_FRAIL, strengths[best] / 2)
        ]
        return points[best], strengths[best], [points[k] for k in firm]

    def _rivals(self, point: Floats, weights: Floats) -> list[Floats]:
        if len(self._minima) == 1:
            return []
        found = [self.descend(x, weights) for x in self._minima] or self._others(point, weights)
        others = [x for x in _distinct([point, *found])[1:] if not len(self.flat(x))]
        if self._is_root(point):
            return [*filter(self._is_root, others)]
        efficient = whitening(self.covariance(point))
        least = self.misfit(point, efficient)
        return [x for x in others if self.misfit(x, efficient) < least + _RIVAL]

    def strength(self, point: Floats) -> float:
        """Try each direction that can be weak, as a small stratum's may be, and then turn."""
        block = Block(self.coefficients(point))
        groups, slopes = self.system.equations(block), self.at(point)[1]

        def along(directions: Floats, k: int) -> tuple[float, Floats]:
            # A trace of the others gives a variance to the equations of every stratum.
            move = self.axes @ (directions[k] + _TRACE * directions.sum(axis=0))
            terms = np.vstack([each.instruments * _along(each, block, move) for each in groups])
            scaled = whitening(self._spread(terms)) @ slopes
            if len(scaled) < len(directions):
                return 0.0, scaled
            # The other directions are free to take up what they can of this one.
            others, left = scaled @ np.delete(directions, k, axis=0).T, scaled @ directions[k]
            left = left - others @ np.linalg.lstsq(others, left, rcond=None)[0]
            return float(left @ left) / (len(scaled) - len(directions) + 1) ** 0.5, scaled

        directions = _principal(self.plain @ slopes)
        tried = (along(directions, k) for k in range(len(directions))[-self.system.hidden :])
        least, scaled = min(tried, key=lambda pair: pair[0], default=(0.0, slopes))
        for _ in range(2 if least else 0):
            found, scaled = along(_principal(scaled), -1)
            if not found:
                break
            least = min(least, found)
        return least

    def tail(self, point: Floats) -> float:
        if self.system.weights is None:
            return 0.0
        weights = self.system.weights(Block(self.coefficients(point)))
        order = np.argsort(-weights)[: np.count_nonzero(weights)]
        ranks, logs = np.cumsum(self.rows.counts[order]), np.log(weights[order])
        size = min(ranks[-1] / 5, 2 * ranks[-1] ** 0.5)
        excess = np.maximum(logs - logs[np.searchsorted(ranks, size)], 0)
        return float(self.rows.counts[order] @ excess / size)

    def _spread(self, terms: Floats) -> Floats:
        return self.rows.covariance(terms - (terms @ self.rows.shares)[:, None])

    def _is_root(self, point: Floats) -> bool:
        return self.misfit(point, self.plain) < 1e-14

    def _escapes(self, point: Floats, weights: Floats) -> bool:
        """Say whether the misfit falls on towards chances of 0 or 1, and never reaches 0."""
        if not len(point):
            return False
        values, slopes = self.at(point)
        step = np.linalg.lstsq(weights @ slopes, weights @ values, rcond=1e-14)[0]
        return bool(np.linalg.norm(step) > 0.5) or bool(len(self.flat(point)))

    def _others(self, point: Floats, weights: Floats) -> Iterator[Floats]:
        """Search from both sides, in the two directions that the equations hold least."""
        directions = np.linalg.svd(weights @ self.at(point)[1], full_matrices=False)[2]
        starts = [leap * directions[-1] for leap in _LEAPS]
        starts += [leap * each for each in directions[1:-1][-1:] for leap in _LEAPS[::3]]
        return (self.descend(point + start, weights) for start in starts)

    def _lacking(self) -> str:
        """Say why the sample cannot give the covariance of all the equations, if it cannot."""
        if self.rows.df < 2 * len(self.plain):
            return "the design has too few clusters"
        for instruments, residual in self._groups:
            cells = instruments[((instruments == 0) | (instruments == 1)).all(axis=1)]
            sides = residual.value > 0, residual.value < 0
            counts = np.array([cells @ (self.rows.counts * side) for side in sides])
            if all(map(np.any, sides)) and (counts.min(axis=0) < FEW)[counts.any(axis=0)].any():
                return f"a cell has fewer than {FEW} units that are seen, or that are missing"
        return ""

    def _test(self, statistic: float, spare: int) -> GoodnessOfFit | None:
        if spare <= 0:
            return None
        return replace(GoodnessOfFit.wald(statistic, spare, self.rows.df), test="Hansen's J")


def _distinct(points: Sequence[Floats]) -> list[Floats]:
    kept: list[Floats] = []
    for point in points:
        if all(np.linalg.norm(point - other) > 0.05 for other in kept):
            kept.append(point)
    return kept


def _principal(slopes: Floats) -> Floats:
    """Return the directions in which some equations move, from the most to the least."""
    _, sizes, directions = np.linalg.svd(slopes, full_matrices=False)
    return np.asarray(directions[sizes > _FLAT * sizes.max(initial=0)])


def _along(equations: Equations, block: Block, move: Floats) -> Floats:
    """Return each row's derivative of a residual, as a block's coefficients make a move."""
    slopes = equations.residual.jet.gradient.items()
    terms: Sequence[Floats] = [x * (move @ key.gradient) for key, x in slopes if key.block is block]
    return np.asarray(sum(terms, np.zeros_like(equations.residual.value)))
