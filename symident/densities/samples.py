"""Rows of a block's Jacobian at random values of its variables, as balls or formally."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from flint import arb

from symident import budget
from symident.algebra import analytic
from symident.algebra.analytic import BALLS, Formal, Numbers, Point
from symident.algebra.spans import Gradient, Span
from symident.densities.blocks import Block


def balls(variables: Iterable[Any], rng: np.random.Generator) -> dict[Any, Any]:
    """Draw exact values in the supports: whole numbers for a count, else multiples of 1/1024."""

    def draw(s: Any) -> arb:
        if s.is_nonnegative and not s.is_positive:
            return arb(int(rng.geometric(0.15)) - 1)
        value = int(rng.standard_cauchy() * 1024) % 8_191 + 1
        return arb(value if s.is_positive or rng.random() < 0.5 else -value) / 1024

    return {s: draw(s) for s in variables}


class Sampler:
    """Evaluates blocks at one value of the parameters."""

    def __init__(
        self, numbers: Numbers, values: Mapping[Any, Any], rng: np.random.Generator
    ) -> None:
        self.numbers, self.values, self.rng = numbers, values, rng
        self.point = Point(numbers, values, values)

    @classmethod
    def enclosing(cls, values: Mapping[Any, Any], rng: np.random.Generator) -> "Sampler":
        return cls(BALLS, {s: analytic.ball(value) for s, value in values.items()}, rng)

    @classmethod
    def formal(
        cls, values: Mapping[Any, Any], rng: np.random.Generator, generic: bool
    ) -> "Sampler":
        numbers = Formal(rng)
        constants = Point(numbers, {})
        return cls(
            numbers,
            {s: numbers.draw() if generic else constants.value(v) for s, v in values.items()},
            rng,
        )

    def extend(self, span: Span, block: Block) -> list[Gradient]:
        """Add a block's rows to a span, and return those that raised its rank.

        A random formal row lies in the span only if all do. Balls get a few tries, since a count
        may repeat and a comparison may miss its range.
        """
        patience = 1 if isinstance(self.numbers, Formal) or not block.variables else 4
        added = []
        for draw in self.draws(block):
            misses = 0
            while misses < patience and len(span) < len(self.values):
                budget.check()
                row = draw()[1]
                misses += not (raised := span.add(row))
                added += [row] * raised
                misses += not block.variables
        return added

    def draws(self, block: Block) -> Iterator[Callable[[], tuple[Any, Gradient]]]:
        """Yield, for each contrast and cell, a function that evaluates it at fresh values."""
        for names in block.contrasts if block.parameters else ():
            for cell in block.table:
                moving = [c for n, c in zip(block.nodes, cell, strict=True) if n in names]
                if all(
                    c[0].is_Symbol or c != block.joint.cases(n)[0]
                    for n, c in zip(names, moving, strict=True)
                ):
                    yield lambda n=names, c=cell: self._difference(block, n, c)  # type: ignore[misc]

    def _difference(
        self, block: Block, names: tuple[str, ...], cell: tuple[Any, ...]
    ) -> tuple[Any, Gradient]:
        here, there = self._draw(block), self._draw(block)
        total = 0
        row: Gradient = {}
        for sign, moved, expr in block.differences(names, cell):
            at = {s: (there if node in moved else here)[s] for s, node in block.variables.items()}
            point = Point(self.numbers, {**self.values, **at}, self.values) if at else self.point
            value, gradient = point.jet(expr)
            total += sign * value
            for key, slope in gradient.items():
                row[key] = row[key] + sign * slope if key in row else sign * slope
        return total, row

    def _draw(self, block: Block) -> dict[Any, Any]:
        if isinstance(self.numbers, Formal):
            return {s: self.numbers.draw() for s in block.variables}
        return balls(block.variables, self.rng)
