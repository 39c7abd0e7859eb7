"""Where the units of a sample fall among the observed cells, and how far the shares may err."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symident.data.sample import Sample
from symident.data.survey import sandwich
from symident.model.spec import Spec
from symident.numerics.arrays import Floats, Ints


class Pieces(NamedTuple):
    """Rows, or parts of rows, that each lie in one cell."""

    rows: Ints
    parts: Floats
    """The share of its row that each piece is."""
    levels: Mapping[str, Floats]

    @classmethod
    def whole(cls, sample: Sample) -> "Pieces":
        return cls(np.arange(len(sample.rows)), np.ones(len(sample.rows)), sample.values)


class Tally:
    """The cells that hold data, named as a `Cube` names them. A block is a sample or an arm.

    Attributes
    ----------
    cells : list of tuple of int
    blocks : Ints
        The block of each cell.
    shares : Floats
        Each cell's share of its block.
    sizes : Floats
        The number of units in each cell's block; with weights, Kish's effective number.
    """

    def __init__(self, spec: Spec, sample: Sample, pieces: Pieces) -> None:
        self.sample, self._pieces = sample, pieces
        self.cells: list[tuple[int, ...]] = []
        self._which = np.zeros(len(pieces.rows), int)
        keys: dict[tuple[int, ...], int] = {}
        blocks = []
        for k, design in enumerate(spec.designs):
            own = np.ones(len(sample.rows), bool) if sample.origin is None else sample.origin == k
            own, start = own[pieces.rows], (k,) if spec.samples else ()
            names = (*design.do, *spec.shown(design)) if spec.samples else spec.variables
            nodes = [spec.behind(name) for name in names]
            columns = [np.nan_to_num(pieces.levels[n.name][own], nan=len(n.levels)) for n in nodes]
            codes = np.zeros(own.sum(), int)
            for node, column in zip(nodes, columns, strict=True):
                codes = codes * (len(node.levels) + 1) + column.astype(int)
            _, first, which = np.unique(codes, return_index=True, return_inverse=True)
            self._which[own] = which + len(self.cells)
            for row in first:
                cell = (*start, *(int(column[row]) for column in columns))
                self.cells.append(cell)
                blocks.append(keys.setdefault(cell[: len(start) + len(design.do)], len(keys)))
        self.blocks = np.array(blocks)
        self._block_of_row = np.zeros(len(sample.rows), int)
        self._block_of_row[pieces.rows] = self.blocks[self._which]
        self._masses = np.bincount(self._which, sample.mass[pieces.rows] * pieces.parts)
        self._totals = np.bincount(self.blocks, self._masses)
        self.shares = self._masses / self._totals[self.blocks]
        self._row_shares = sample.mass / self._totals[self._block_of_row]
        self._squares = self._row_shares**2 / sample.counts
        self.sizes = 1 / np.bincount(self._block_of_row, self._squares)[self.blocks]

    @property
    def masses(self) -> dict[tuple[int, ...], Fraction]:
        return dict(sorted(zip(self.cells, map(Fraction, self._masses.tolist()), strict=True)))

    @property
    def has_units(self) -> bool:
        """Whether the rows are units or counts, and not probabilities."""
        return not (self.sample.counts % 1).any() and bool(self.sample.counts.sum() > 1)

    @property
    def is_multinomial(self) -> bool:
        is_simple = self.sample.weights is None and self.sample.survey is None
        return is_simple and len(self._pieces.rows) == len(self.sample.rows)

    @property
    def df(self) -> float:
        return self.sample.survey.df if self.sample.survey else np.inf

    def variance(self, scores: Floats) -> float:
        """Return the variance under the design of the sum of each cell's share times its score."""
        centred = scores - np.bincount(self.blocks, self.shares * scores)[self.blocks]
        influence = np.bincount(self._pieces.rows, centred[self._which] * self._pieces.parts)
        design = self._row_shares, self._squares, self.sample.survey
        return float(sandwich(influence.astype(float)[None], *design)[0, 0])
