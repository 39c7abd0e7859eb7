"""Rows as the weighted estimators take them, and the regressions that stand in for a family."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from symident.data.sample import Sample
from symident.data.table import name_rows
from symident.errors import InputError
from symident.law.quadrature.joint import numeric
from symident.law.quadrature.likelihood import Units
from symident.model.names import quoted
from symident.model.spec import Spec
from symident.numerics.arrays import Bools, Floats, Ints

MAX_SATURATED = 400
"""The most cells in which a regression on finite variables has every interaction."""

RANK = 1e-13
"""An eigenvalue of an information matrix with unit diagonal counts as zero below this."""

_ROUNDING, _NEARLY = 1e-12, 1e-5
"""Below the first, a singular value of some scaled terms shows an exact repeat."""
_PIECE = 8_192
_LARGEST = 1e30
_FARTHEST = 1e5
"""The most standard deviations that a column may lie from 0 before its slope is lost."""


class Rows(Units):
    @classmethod
    def read(cls, spec: Spec, sample: Sample) -> "Rows":
        """Return a sample's rows, with equal ones merged if every variable has levels."""
        rows = cls.of(numeric(spec, True), sample)
        for name, column in rows.values.items():
            huge = np.abs(column) > _LARGEST
            if huge.any():
                raise InputError(
                    f"Column {name}, {name_rows([rows.numbers[huge.argmax()]])} holds a number too "
                    "large to multiply. Rescale the column, or if it is a code, give it to --na."
                )
        return rows.merged() if all(spec.nodes[name].levels for name in spec.variables) else rows

    def where(self, levels: Mapping[str, int]) -> Ints:
        """Return the positions of the rows in which some nodes are at these levels."""
        return np.flatnonzero(self.marks(levels))

    def marks(self, levels: Mapping[str, int]) -> Bools:
        """Say of each row whether some nodes are at these levels."""
        mask = np.ones(len(self), bool)
        for name, level in levels.items():
            mask &= self.values[name] == level
        return mask

    def cells(self, names: Sequence[str]) -> Ints:
        """Return a number for each row, which those share that agree in these variables."""
        if not names:
            return np.zeros(len(self), int)
        levels = [self.values[name] for name in names]
        return np.unique(levels, axis=1, return_inverse=True)[1].ravel()

    def refuse_distant(self) -> None:
        """Refuse a column that a regression could not tell from its intercept."""
        for name, column in self.values.items():
            seen = column[:10_000][~np.isnan(column[:10_000])]
            if len(seen) > 10 and 0 < _FARTHEST * seen.std() < abs(seen.mean()):
                raise InputError(
                    f"Column {name} varies too little for its size: it is near {seen.mean():.6g}. "
                    "Subtract a constant from it."
                )


def seen(spec: Spec, indicators: Iterable[str]) -> dict[str, int]:
    return {name: spec.nodes[name].seen for name in indicators}


def is_saturated(spec: Spec, names: Iterable[str]) -> bool:
    return 0 < math.prod(len(spec.nodes[name].levels) for name in names) <= MAX_SATURATED


def working_terms(spec: Spec, names: Sequence[str]) -> str:
    """Return a regression's right side: every interaction of finite variables, or main effects."""
    return (" * " if is_saturated(spec, names) else " + ").join(map(quoted, names)) or "1"


def products(left: Floats, terms: Floats, right: Floats) -> Floats:
    """Return the sum over rows of term * left * right', in pieces that fit in the cache."""
    pieces = (slice(k, k + _PIECE) for k in range(0, len(terms), _PIECE))
    return np.asarray(sum((left[:, k] * terms[k]) @ right[:, k].T for k in pieces))


def refuse_collinear(subject: str, terms: Floats) -> None:
    """Refuse a term that nearly repeats the others, as a year's square may, and would be dropped.

    `terms` has a line for each coefficient. One that repeats the others exactly does no harm.
    """
    factor = np.asarray(np.linalg.qr(terms.T, mode="r"))
    scale = np.linalg.norm(factor, axis=0)
    if not np.isfinite(scale).all():
        return  # An overflow has its own message.
    sizes = np.linalg.svd(factor / np.where(scale, scale, 1), compute_uv=False)
    if ((sizes > _ROUNDING) & (sizes <= _NEARLY)).any():
        raise InputError(
            f"The terms for {subject} are too nearly collinear. Subtract a constant from any "
            "column that varies little for its size, and leave out any that repeats another."
        )


def inverse(information: Floats) -> tuple[Floats, Bools]:
    """Return a generalised inverse, and which coordinates the information determines."""
    scale = np.sqrt(np.diag(information))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(information / np.outer(scale, scale))
    kept = values > RANK
    basis = vectors[:, kept] / scale[:, None] / np.sqrt(values[kept])
    return basis @ basis.T, np.linalg.norm(vectors[:, ~kept], axis=1) < 1e-6
