"""Restrictions as contrasts of log probabilities, in floating point.

An independence says that some log odds ratios are 0, and so do two equal laws. The absence of an
interaction says so of a difference of such. So all of them are C log(A p) = 0, where p lists the
cells of a joint law and A adds them up to margins (Lang and Agresti 1994). That form is nearly
linear in log odds, and has exact derivatives, so hundreds of equations cost little.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from symident.errors import InputError
from symident.law.quadrature.factors import ABSENT, WHOLE, Factor
from symident.law.quadrature.joint import QuadratureLaw
from symident.law.quadrature.weighted_rows import Completed, Weighted
from symident.model.expressions import Names
from symident.model.restrictions import Events, Independent, NoInteraction, Restriction, SameLaw
from symident.numerics.arrays import Bools, Floats, Ints

MAX_CELLS = 20_000

_ROUNDING = 1e-9
"""A contrast whose gradient is shorter than this holds whatever the parameters are."""


class _Form(NamedTuple):
    """In each stratum, a table with these axes has no interaction of them all."""

    axes: tuple[Names, ...]
    strata: Names
    sides: tuple[Events, ...]
    """The units that count. If there are two such events, they make one more axis."""
    factors: Names
    """The nodes whose laws do not cancel from the contrasts."""
    scope: Names


def _form(model: QuadratureLaw, restriction: Restriction) -> _Form:
    axes: tuple[Names, ...]
    sides: tuple[Events, ...]
    match restriction:
        case Independent(left, right, strata, context):
            axes, sides = (left, right), ((context,),)
            held = (*right, *strata, *(name for name, levels in context if not levels[1:]))
        case SameLaw(targets, strata, first, second):
            axes, sides, held = (targets,), (first, second), strata
        case NoInteraction(among, strata):
            axes, sides, held = tuple((name,) for name in among), (((),),), strata
    factors = model.bearing(set(restriction.nodes).difference(held), held)
    parents = (parent for name in factors for parent in model.parents[name])
    scope = model.spec.ordered([*restriction.nodes, *factors, *parents])
    return _Form(axes, strata, sides, factors, scope)


def obstacle(
    model: QuadratureLaw, restriction: Restriction, points: Mapping[str, Floats] | None = None
) -> str | None:
    """Say why a restriction has no list of contrasts, or return None if it has one.

    `points` has a few values of each node with no levels, if those are enough to compare.
    """
    form, counts = _form(model, restriction), []
    for name in form.scope:
        is_compared = name in restriction.nodes or name not in form.factors
        values = _values(model, name, points if points and is_compared else {})
        if values is None:
            return f"{restriction.text} bears on {name}, which has no levels"
        counts.append(len(values))
    if math.prod(counts) > MAX_CELLS:
        return f"{restriction.text} bears on more than {MAX_CELLS:,} cells, which is the limit"
    return None


def _values(model: QuadratureLaw, name: str, points: Mapping[str, Floats]) -> Floats | None:
    """Return a node's values, a row for each."""
    factor, levels = model.factors.get(name), model.spec.nodes[name].levels
    if factor and not factor.kind:
        return factor.points
    return np.arange(len(levels), dtype=float)[:, None] if levels else points.get(name)


class Contrasts:
    """The numbers that some restrictions set to 0. None of them may have an `obstacle`.

    Parameters
    ----------
    model : QuadratureLaw
    restrictions : sequence of Restriction
    points : mapping of str to array, optional
        The values at which to compare the nodes that have no levels.
    factors : mapping of str to Factor, optional
        Laws to use in place of the model's.
    """

    def __init__(
        self,
        model: QuadratureLaw,
        restrictions: Sequence[Restriction],
        points: Mapping[str, Floats] | None = None,
        factors: Mapping[str, Factor] | None = None,
    ) -> None:
        groups: dict[tuple[Names, Names], dict[Restriction, _Form]] = {}
        for restriction in restrictions:
            form = _form(model, restriction)
            groups.setdefault((form.scope, form.factors), {})[restriction] = form
        laws = {**model.factors, **(factors or {})}
        self._tables = [_Table(model, forms, points or {}, laws) for forms in groups.values()]
        self.texts = [text for table in self._tables for text in table.texts]
        """The restriction that each contrast is a part of."""
        self._size = model.size

    def at(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return the contrasts, and their gradients with a row for each."""
        values, gradients = [np.zeros(0)], [np.zeros((0, self._size))]
        for table in self._tables:
            weighted, logs, shares = table.at(theta)
            values.append(table.contrasts @ logs)
            gradients.append(table.contrasts @ (shares @ weighted.scores().T))
        normals = np.vstack(gradients)
        normals[np.linalg.norm(normals, axis=1) < _ROUNDING] = 0
        return np.concatenate(values), normals

    def curvature(self, theta: Floats, multipliers: Floats) -> Floats:
        """Return the sum of the contrasts' Hessians, each times its multiplier."""
        total, start = np.zeros((self._size,) * 2), 0
        for table in self._tables:
            weighted, _, shares = table.at(theta)
            of_margins = multipliers[start : start + len(table.texts)] @ table.contrasts
            of_cells, scores = of_margins @ shares, weighted.scores()
            means = shares @ scores.T
            total += weighted.curvature(of_cells) + (scores * of_cells) @ scores.T
            total -= (means.T * of_margins) @ means
            start += len(table.texts)
        return total


class _Table:
    """The possible cells of some nodes, and the contrasts that are made of their margins."""

    def __init__(
        self,
        model: QuadratureLaw,
        forms: Mapping[Restriction, _Form],
        points: Mapping[str, Floats],
        laws: Mapping[str, Factor],
    ) -> None:
        spec, first = model.spec, next(iter(forms.values()))
        options = {n: x for n in first.scope if (x := _values(model, n, points)) is not None}
        shape = [len(values) for values in options.values()]
        grid = np.indices(shape).reshape(len(shape), -1)
        if tied := [name for name in options if name in spec.with_zeros]:
            rows = grid[[first.scope.index(name) for name in tied]]
            cases, which = np.unique(rows.T, axis=0, return_inverse=True)
            allowed = [spec.possible(dict(zip(tied, case, strict=True))) for case in cases.tolist()]
            grid = grid[:, np.array(allowed)[which.ravel()]]
        self._codes, self._size = dict(zip(options, grid, strict=True)), grid.shape[1]
        values = {
            column: numbers
            for name, codes in self._codes.items()
            for column, numbers in zip(model.columns(name), options[name][codes].T, strict=True)
        }
        each = np.arange(self._size)
        self._rows = Completed(model, each, each, np.zeros(self._size), values)
        for name in first.factors:
            is_free = np.broadcast_to(model.can_respond(name, values), self._size)
            self._rows.multiply(laws[name], np.where(is_free, WHOLE, ABSENT), {})
        self._assemble(forms)

    def at(self, theta: Floats) -> tuple[Weighted, Floats, sparse.csr_array]:
        """Return the cells, the log of each margin, and each cell's share of each margin."""
        weighted = self._rows.at(theta)
        chances = np.exp(weighted.log - weighted.log.max())
        margins, sums = self._sums @ chances, self._sums
        shares = chances[sums.indices] / np.repeat(margins, np.diff(sums.indptr))
        parts = shares, sums.indices, sums.indptr
        return weighted, np.log(margins), sparse.csr_array(parts, shape=sums.shape)

    def _assemble(self, forms: Mapping[Restriction, _Form]) -> None:
        sums, blocks = [], []
        self.texts: list[str] = []
        for restriction, form in forms.items():
            cells, keys = self._places(form)
            margins, which = np.unique(keys, axis=0, return_inverse=True)
            entries = np.ones(len(cells)), (which.ravel(), cells)
            sums.append(sparse.csr_array(entries, shape=(len(margins), self._size)))
            corners = np.hstack([*_corners(restriction, margins)])
            signs = [(-1.0) ** k.bit_count() for k in range(len(corners))]
            count = corners.shape[1]
            places = np.tile(np.arange(count), len(corners)), corners.ravel()
            blocks.append(
                sparse.csr_array((np.repeat(signs, count), places), (count, len(margins)))
            )
            self.texts += [restriction.text] * count
        self._sums = sparse.csr_array(sparse.vstack(sums))
        self.contrasts = sparse.csr_array(sparse.block_diag(blocks))

    def _places(self, form: _Form) -> tuple[Ints, Ints]:
        """Return the cells that count, and for each its stratum and its place on each axis."""
        codes = np.array([self._code(names) for names in (form.strata, *form.axes)]).T
        cells = [np.flatnonzero(self._within(events)) for events in form.sides]
        keys = codes[np.concatenate(cells)]
        if form.sides[1:]:
            keys = np.column_stack([keys, np.repeat([0, 1], [len(side) for side in cells])])
        return np.concatenate(cells), keys

    def _code(self, names: Names) -> Ints:
        code = np.zeros(self._size, int)
        for name in names:
            code = code * (self._codes[name].max() + 1) + self._codes[name]
        return code

    def _within(self, events: Events) -> Bools:
        inside = np.zeros(self._size, bool)
        for event in events:
            tests = [np.isin(self._codes[name], levels) for name, levels in event]
            inside |= np.logical_and.reduce([np.ones(self._size, bool), *tests])
        return inside


def _corners(restriction: Restriction, margins: Ints) -> Iterator[Ints]:
    """Yield each stratum's contrasts, a column for each, as the margins at their corners.

    The margins are sorted by stratum, and then by each axis.
    """
    count = margins.shape[1] - 1
    yield np.zeros((2**count, 0), int)
    for stratum in np.unique(margins[:, 0]):
        own = np.flatnonzero(margins[:, 0] == stratum)
        shape = [len(np.unique(axis)) for axis in margins[own, 1:].T]
        if math.prod(shape) > len(own):
            raise InputError(
                f"{restriction.text} sets an event that cannot occur against one that can. If it "
                "makes more events impossible, say so under `known`, as in P(Y=1 | X=0) = 0."
            )
        table, ends = own.reshape(shape), (slice(1), slice(1, None))
        corners = [table[corner] for corner in itertools.product(ends, repeat=count)]
        yield np.array([each.ravel() for each in np.broadcast_arrays(*corners)])
