"""The chances of patterns that are missing at random, and are not nested.

Each incomplete pattern has a logistic chance given what it shows, and the complete pattern has what
they leave. All are fitted at once by maximum likelihood (Sun and Tchetgen Tchetgen 2018). Where
they are saturated, that is the estimate under MAR with no working model.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from symident.data.table import name_rows
from symident.errors import InputError
from symident.estimate.rows import inverse, refuse_collinear
from symident.estimate.stacked import Block, Equations, Fitted, Stack
from symident.estimate.weights.chances import Chances
from symident.estimate.weights.heavy_weights import Overlap
from symident.model.expressions import Names
from symident.numerics.arrays import Bools, Floats
from symident.numerics.newton import damped_newton

_STEPS = 200


class Pattern(NamedTuple):
    text: str
    shown: Names
    rows: Bools


class _Point(NamedTuple):
    block: Block
    chances: list[Fitted]
    rest: Fitted
    """The chance of the complete pattern, in its rows, and 1 in the others."""
    equations: list[Equations]
    value: float


def odds(chances: Chances, patterns: Sequence[Pattern], complete: Bools) -> list[Fitted]:
    """Return each pattern's chance over that of the complete one, in the complete rows."""
    stack, rows = chances.stack, chances.stack.rows
    likelihood = _Likelihood(chances, patterns, complete)
    start = likelihood.at(likelihood.start)
    assert start is not None
    top = damped_newton(start, likelihood.is_solved, likelihood.higher, _STEPS)[0]
    fitted = zip(patterns, top.chances, strict=True)
    lost = np.any([each.rows & (chance.value > 1 - 1e-6) for each, chance in fitted], axis=0)
    if lost.any():
        raise InputError(
            f"No complete row is like {name_rows(np.sort(rows.numbers[lost]))} in what is seen "
            "there, so no unit can stand for those."
        )
    if not likelihood.is_solved(top):
        raise InputError("The chances of the patterns could not be fitted: they have no maximum.")
    stack.add(top.block, *top.equations)
    chances.overlaps.append(
        Overlap("the complete pattern", rows, top.rest.value, complete, complete)
    )
    return [(chance / top.rest).where(complete) for chance in top.chances]


class _Likelihood:
    def __init__(self, chances: Chances, patterns: Sequence[Pattern], complete: Bools) -> None:
        self.rows, self.patterns, self.complete = chances.stack.rows, patterns, complete
        rows, designs, starts = self.rows, [], []
        self._where: list[Bools] = []
        for each in patterns:
            model = chances.sparing(each.text, each.shown, each.rows, complete)
            chances.record(model)
            where = each.rows | complete
            design = sparse.csr_array(model.design(rows, where))
            if not model.is_saturated:
                refuse_collinear(each.text, design.toarray())
            start = np.zeros(design.shape[0])
            index = special.logit(rows.shares[each.rows].sum() / rows.shares.sum())
            start[: len(start) if model.is_saturated else 1] = index
            if model.is_saturated:  # A cell in which the pattern never occurs gives it no chance.
                occurs = design @ each.rows > 0
                design, start = design[occurs], start[occurs]
                where = design.sum(axis=0) > 0
            designs.append(design)
            starts.append(start)
            self._where.append(where)
        self.start = np.concatenate(starts)
        places = np.split(np.arange(len(self.start)), np.cumsum([len(x) for x in starts])[:-1])
        every = sparse.eye_array(len(self.start), format="csc")
        self._designs = [
            sparse.csr_array(every[:, k] @ design)
            for k, design in zip(places, designs, strict=True)
        ]
        self._step: tuple[_Point, Floats, float] | None = None

    def at(self, coefficients: Floats) -> _Point | None:
        """Return None where a complete row is left no chance."""
        block, shares, complete = Block(coefficients), self.rows.shares, self.complete
        chances = [
            block.predict(design).apply("expit").where(where)
            for design, where in zip(self._designs, self._where, strict=True)
        ]
        rest = 1 - sum(chances, Fitted.of(0.0)).where(complete)
        own = sum(x.value * each.rows for each, x in zip(self.patterns, chances, strict=True))
        if rest.value.min() <= 0 or (own + complete).min() <= 0:
            return None
        equations = [
            Equations(design, (1 - chance) * (each.rows - (chance / rest).where(complete)))
            for each, design, chance in zip(self.patterns, self._designs, chances, strict=True)
        ]
        value = shares @ np.log(np.where(complete, rest.value, own))
        return _Point(block, chances, rest, equations, float(value))

    def is_solved(self, point: _Point) -> bool:
        return self._newton(point)[1] < 1e-17

    def higher(self, point: _Point, share: float) -> _Point | None:
        trial = self.at(point.block.coefficients + share * self._newton(point)[0])
        return trial if trial and trial.value >= point.value - 1e-13 else None

    def _newton(self, point: _Point) -> tuple[Floats, float]:
        """Return the step and its gain. The information takes each pattern at its expected mass."""
        if self._step is None or self._step[0] is not point:
            stack, size = Stack(self.rows), len(self.start)
            score = np.sum([stack.total(each) for each in point.equations], axis=0)
            mass = self.rows.shares * self.complete / point.rest.value
            information, falls = np.zeros((size, size)), sparse.csr_array((size, len(mass)))
            for each, design, fitted in zip(
                self.patterns, self._designs, point.chances, strict=True
            ):
                chance = fitted.value
                expected = mass * chance * (1 - chance) ** 2
                spare = chance * (1 - chance) * (self.rows.shares * each.rows - mass * chance)
                information += ((design * (expected + spare.clip(0))) @ design.T).toarray()
                falls += design * (chance * (1 - chance))
            information += ((falls * (mass / point.rest.value)) @ falls.T).toarray()
            step = inverse(information)[0] @ score
            self._step = point, step, float(step @ score)
        return self._step[1:]
