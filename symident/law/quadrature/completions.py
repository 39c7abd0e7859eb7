"""Every way to fill in what units hide, as weighted rows. Their sum is each unit's density.

A hidden node with finitely many values takes each of them, which splits a unit into branches. A
hidden count takes the whole numbers around its rate. A hidden value with a density is a function
of a standard normal number, and takes the points of a quadrature rule. Each branch keeps a centre
and a scale for those numbers, moved to their mean and spread given what the unit shows (Naylor
and Smith 1982). Where a later node compares the value with a threshold, each side is a branch of
its own, so that the rule never meets a jump; the same goes for a steep response curve. A
likelihood first removes the hidden normal values whose integrals have a closed form.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial

import numpy as np
import sympy
from scipy import special

from symident import budget
from symident.errors import LimitError
from symident.law.quadrature import conjugacy, normal_gaps
from symident.law.quadrature.factors import ABSENT, SIGN, WHOLE, FamilyFactor
from symident.law.quadrature.joint import QuadratureLaw
from symident.law.quadrature.steepness import Curves, zeros
from symident.law.quadrature.weighted_rows import Completed, Settings, Weighted
from symident.model.functions import symbol
from symident.model.names import listing
from symident.numerics import quadrature
from symident.numerics.arrays import Bools, Columns, Floats, Ints
from symident.numerics.derivatives import Formula

MAX_BRANCHES = 4_000_000
MAX_ROWS = 40_000_000
"""The most rows in one evaluation, quadrature points included."""
MAX_STORED = 200_000_000
"""The most rows times parameters that are kept from one evaluation to the next."""

_CHUNK = 1_000_000
"""The rows times parameters that are worked on at once."""
_COUNT_POINTS = 30
_MOST_SPLITS, _MOST_SPLIT_BRANCHES = 8, 200_000
_ROUNDS = 40
_WIDER = 1.2
"""A proposal for random draws is this much wider than what it aims at."""


class Completions:
    """The completions of units, each of which has NaN for what it hides."""

    def __init__(
        self,
        model: QuadratureLaw,
        values: Columns,
        active: Mapping[str, Bools],
        size: int,
        settings: Settings | None = None,
        integrand: sympy.Expr = sympy.S.One,
        closed_forms: bool = False,
        exact: frozenset[str] = frozenset(),
    ) -> None:
        """`active` says for which units each node's density counts.

        `settings` fix some parents of some nodes. `integrand` will be evaluated on the rows.
        With `closed_forms`, the rows hold no value for what a formula integrates out, and `exact`
        names the normal nodes whose variance may be 0.
        """
        self.model, self.settings = model, settings or {}
        self.nodes = model.spec.ordered(active)
        blank = np.full(size, np.nan)
        values = {c: blank for name in active for c in model.columns(name)} | dict(values)
        hidden = {n: active[n] & np.isnan(values[model.columns(n)[0]]) for n in self.nodes}
        hidden = {name: where for name, where in hidden.items() if where.any()}
        self.hidden = tuple(hidden)
        self._uses = [(name, model.factors[name].expressions) for name in self.nodes]
        self._uses.append(("", (integrand,)))
        self.signs = {name for name in hidden if self._needs_only_sign(name)}
        endless = [n for n in hidden if model.factors[n].kind and n not in self.signs]
        keys = distinct([hidden[name] for name in endless], size)[1]
        self._groups: list[_Group] = []
        self._gaps: list[normal_gaps.NormalGaps] = []
        if closed_forms:
            rows = max(_CHUNK // max(model.size, 10), 1)
            self._gaps += normal_gaps.batches(model, values, active, hidden, rows)
        for gaps in self._gaps:
            keys[gaps.units] = -1
        for key in np.unique(keys[keys >= 0]):
            units = np.flatnonzero(keys == key)
            names = [name for name in endless if hidden[name][units[0]]]
            eligible = names if closed_forms else []
            for part, margins in conjugacy.parts(model, eligible, active, units, exact):
                self._groups.append(_Group(self, part, values, active, hidden, names, margins))
        self.is_exact = not any(group.endless for group in self._groups)
        self.has_closed_forms = bool(self._gaps) or any(g.margins.is_used for g in self._groups)
        self._frozen: list[Completed] | None = None

    @property
    def is_frozen(self) -> bool:
        return self._frozen is not None

    def count(self, level: int) -> int:
        """Return about how many rows a level of quadrature takes."""
        filled = sum(int(gaps.sizes.sum()) for gaps in self._gaps)
        return filled + sum(group.count(level) for group in self._groups)

    def at(self, theta: Floats, level: int, gradients: bool = True) -> Iterator[Weighted]:
        """Yield the weighted rows, some whole units at a time."""
        if self._frozen is not None:
            yield from (rows.at(theta, gradients) for rows in self._frozen)
            return
        self.refuse_past(self.count(level), MAX_ROWS)
        for group in self._groups:
            yield from group.suited(theta).at(theta, level, gradients)
        yield from (gaps.at(theta, gradients) for gaps in self._gaps)

    def freeze(self, theta: Floats, draws: Floats | Ints, rng: np.random.Generator) -> None:
        """Replace quadrature by about so many random draws for each unit, and keep the draws."""
        self._frozen = None
        sizes = {g: math.ceil(draws[g.units].mean()) if g.dimension else 1 for g in self._groups}
        total = sum(len(group.unit) * size for group, size in sizes.items())
        self.refuse_past(total, MAX_STORED // max(self.model.size, 10))
        for group in self._groups:
            deque(group.at(theta, 0, gradients=False), maxlen=0)  # This centres each branch.
        self._frozen = [rows for g, size in sizes.items() for rows in g.frozen(theta, size, rng)]

    def refuse_past(self, count: float, limit: int) -> None:
        if count > limit:
            raise LimitError(
                f"Summing over {listing(self.hidden)} takes more than {limit:,} terms here, which "
                "is the limit."
            )

    def thresholds(self, name: str, endless: list[str]) -> list[Formula]:
        """Return the values at which a later node, or the integrand, may jump in a scalar."""
        x, jumps = symbol(name), set()
        later = {symbol(c) for n in endless[endless.index(name) :] for c in self.model.columns(n)}
        for user, expressions in self._uses:
            for relation in (r for e in expressions for r in e.atoms(sympy.core.relational.Rel)):
                gap = self.intervened(user, relation.lhs - relation.rhs)
                for factor in sympy.Mul.make_args(gap):
                    if factor.free_symbols & later == {x}:
                        jumps.update(zeros(factor, x))
        positive = self.model.factors[name].kind == "positive"
        cuts = [cut for cut in jumps if not (positive and cut.is_nonpositive)]
        return [Formula(cut, {}) for cut in sorted(cuts, key=str)]

    def intervened(self, name: str, expr: sympy.Expr) -> sympy.Expr:
        """Return an expression in a node's law, with the parents that are set at their values."""
        return expr.xreplace(
            {symbol(c): sympy.Float(float(x)) for c, x in self.settings.get(name, {}).items()}
        )

    def _needs_only_sign(self, name: str) -> bool:
        factor = self.model.factors[name]
        if not (isinstance(factor, FamilyFactor) and factor.is_mixed):
            return False
        positive = sympy.Dummy(positive=True)
        uses = (
            e.xreplace({symbol(name): positive})
            for _, expressions in self._uses
            for e in expressions
        )
        return not any(use.has(positive) for use in uses)


class _Group:
    """The branches of the units that hide the same nodes with infinitely many values."""

    def __init__(
        self,
        whole: Completions,
        units: Ints,
        values: Columns,
        active: Mapping[str, Bools],
        hidden: Mapping[str, Bools],
        endless: list[str],
        margins: conjugacy.Margins,
        turns: tuple[Formula, ...] = (),
    ) -> None:
        """`turns` are further points at which to split the one hidden value with a density."""
        self.whole, self.units, self.margins, model = whole, units, margins, whole.model
        self._split = lru_cache(_MOST_SPLITS)(
            partial(_Group, whole, units, values, active, hidden, endless, margins)
        )
        self._is_split = bool(turns)
        left = [name for name in endless if name not in margins.removed]
        self.endless = {n: f for n in left if isinstance(f := margins.factors[n], FamilyFactor)}
        dense = {name: f for name, f in self.endless.items() if f.kind != "count"}
        self.dimension = sum(len(factor.columns) for factor in dense.values())
        self.cuts = {
            n: [] if f.node.dimension else [*whole.thresholds(n, left), *turns]
            for n, f in dense.items()
        }
        cases = {n: self._cases(n) for n in hidden if n in dense or n not in endless}
        counts = {n: np.where(hidden[n][units], len(each), 1) for n, each in cases.items()}
        sizes = np.prod([np.ones(len(units)), *counts.values()], axis=0)
        whole.refuse_past(sizes.sum(), min(MAX_BRANCHES, MAX_STORED // max(model.size, 1)))
        self.unit, place = _repeat(sizes.astype(int))
        source = units[self.unit]
        self.values = {column: array[source] for column, array in values.items()}
        self.status = {
            name: np.where(active[name][source], WHOLE, ABSENT)
            for name in whole.nodes
            if name not in margins.removed
        }
        self.pieces: dict[str, Ints] = {}
        for name, choices in cases.items():
            place, case = np.divmod(place, counts[name][self.unit])
            filled = hidden[name][source]
            if name in dense:
                self.pieces[name] = choices[case].astype(int)
                continue
            for column, options in zip(model.columns(name), choices.T, strict=True):
                self.values[column][filled] = options[case[filled]]
            if name in whole.signs:
                self.status[name][filled] = SIGN
        self.offset = np.zeros(len(source))
        self._apply_zeros()
        self._starts = np.searchsorted(self.unit, np.arange(len(units) + 1))
        self.centre = np.zeros((len(self.unit), self.dimension))
        self.scale = np.tile(np.eye(self.dimension), (len(self.unit), 1, 1))
        self._kept: dict[int, Completed] = {}

    def count(self, level: int) -> int:
        counts = sum(factor.kind == "count" for factor in self.endless.values())
        points = len(quadrature.rule(self.dimension, level, self._is_split).points)
        return int(len(self.unit) * points * _COUNT_POINTS**counts)

    def suited(self, theta: Floats) -> "_Group":
        """Return the same units, split wherever a response curve is steep at these parameters."""
        if self._curves is None:
            return self
        given = {**self.values, **self.whole.settings.get(self._curves.hidden.node.name, {})}
        turns = self._curves.steep(theta, given, len(self.unit))
        if not turns or len(self.unit) * (1 + len(turns)) > _MOST_SPLIT_BRANCHES:
            return self
        return self._split(turns)

    @cached_property
    def _curves(self) -> Curves | None:
        if self.dimension != 1 or len(self.endless) != 1:
            return None
        uses = [
            self.whole.intervened(name, expr)
            for name, status in self.status.items()
            if status.any()
            for expr in self.margins.factors[name].expressions
        ]
        (hidden,) = self.endless.values()
        return Curves(hidden, uses, self.whole.model.index)

    def at(self, theta: Floats, level: int, gradients: bool) -> Iterator[Weighted]:
        rule = quadrature.rule(self.dimension, level, self._is_split)
        for chunk in self._chunks(self.count(level)):
            if not self.endless:
                if chunk.start not in self._kept:
                    self._kept[chunk.start] = self._rows(theta, chunk, level, rule)[0]
                yield self._kept[chunk.start].at(theta, gradients)
                continue
            for _ in range(_ROUNDS):
                rows, branch, standard = self._rows(theta, chunk, level, rule)
                weighted = rows.at(theta, gradients)
                if not self.dimension or self._adapt(chunk, weighted.log, branch, standard, rule):
                    break
            yield weighted

    def frozen(self, theta: Floats, draws: int, rng: np.random.Generator) -> Iterator[Completed]:
        for chunk in self._chunks(self.count(0) * draws // 7 + 1):
            points = quadrature.stratified(chunk.stop - chunk.start, draws, self.dimension, rng)
            logs = (1 - _WIDER**2) * (points**2).sum(axis=1) / 2
            logs += self.dimension * math.log(_WIDER) - math.log(draws)
            rule = quadrature.Rule(_WIDER * points, logs, math.inf)
            yield self._rows(theta, chunk, 2, rule, draws)[0].fixed_at(theta)

    def _apply_zeros(self) -> None:
        """Apply the kernels' zeros, and remove the branches that they rule out."""
        for name, status in self.status.items():
            for parent, when, level in self.whole.model.spec.nodes[name].forced:
                if parent in self.values:
                    is_forced = self.values[parent] == when
                    status[is_forced] = ABSENT
                    # A value that is hidden, and not summed over, is NaN.
                    is_other = np.abs(self.values[name] - level) > 0
                    self.offset[is_forced & is_other] = -np.inf
        kept = self.offset == 0
        if not kept.all() and len(np.unique(self.unit[kept])) == len(self.units):
            self.unit, self.offset = self.unit[kept], self.offset[kept]
            for table in (self.values, self.status, self.pieces):
                table |= {name: array[kept] for name, array in table.items()}

    def _cases(self, name: str) -> Floats:
        """Return a finite node's values, or the pieces of another, of which -1 is its zero."""
        factor = self.whole.model.factors[name]
        if name in self.cuts:
            return np.arange(-len(factor.points), len(self.cuts[name]) + 1.0)
        return np.array([[0.0], [1.0]]) if name in self.whole.signs else factor.points

    def _chunks(self, rows: int) -> Iterator[slice]:
        """Yield runs of branches that hold whole units."""
        pieces = math.ceil(rows * max(self.whole.model.size, 10) / _CHUNK)
        edges = [0, len(self.unit)]
        if pieces > 1:
            even = np.linspace(0, len(self.unit), min(pieces, len(self.units)) + 1)
            edges = np.unique(self._starts[np.searchsorted(self._starts, even)]).tolist()
        for start, stop in itertools.pairwise(edges):
            budget.check()
            yield slice(start, stop)

    def _rows(
        self, theta: Floats, chunk: slice, level: int, rule: quadrature.Rule, draws: int = 0
    ) -> tuple[Completed, Ints, Floats]:
        """Return rows, each one's branch, and its point. With `draws`, branches share no point."""
        size, each = chunk.stop - chunk.start, draws or len(rule.points)
        branch = np.repeat(np.arange(chunk.start, chunk.stop), each)
        standard = np.tile(rule.points, (1 if draws else size, 1))
        offset = np.tile(rule.log_weights, 1 if draws else size) + self.offset[branch]
        z = standard
        if self.dimension:
            z = standard.reshape(size, each, -1) @ self.scale[chunk].transpose(0, 2, 1)
            z = (z + self.centre[chunk, None]).reshape(size * each, -1)
            offset += np.repeat(np.linalg.slogdet(self.scale[chunk])[1], each)
            offset += np.einsum("ij,ij->i", standard + z, standard - z) / 2
        values = {column: array[branch] for column, array in self.values.items()}
        for name, factor in self.endless.items():
            given = {**values, **self.whole.settings.get(name, {})}
            arguments = factor.arguments(theta, given, len(branch))
            if factor.kind == "count":
                source, x, log_mass = self._counts(factor, arguments, len(branch), level)
                branch, standard, offset, z = (a[source] for a in (branch, standard, offset, z))
                values = {column: array[source] for column, array in values.items()}
            else:
                normals, z = z[:, : len(factor.columns)].T, z[:, len(factor.columns) :]
                x, log_mass = self._place(factor, theta, given, arguments, normals, branch)
            values |= zip(factor.columns, x, strict=True)
            offset = offset + log_mass
        owner = self.unit[branch]
        units = self.units[owner[0] : owner[-1] + 1]
        rows = Completed(self.whole.model, units, owner - owner[0], offset, values)
        for name, status in self.status.items():
            rows.multiply(self.margins.factors[name], status[branch], self.whole.settings)
        rows.drawn = frozenset(self.cuts)
        return rows, branch, standard

    def _counts(
        self, factor: FamilyFactor, arguments: Mapping[str, Floats], size: int, level: int
    ) -> tuple[Ints, Floats, Floats]:
        """Return the whole numbers that hold a count's mass, each with its row and log weight."""
        low, span, step = factor.whole_numbers(arguments, size, level)
        sizes = (span // step).astype(int) + 1
        self.whole.refuse_past(sizes.sum(), MAX_BRANCHES)
        source, place = _repeat(sizes)
        return source, (low[source] + place * step[source])[None], np.log(step)[source]

    def _place(
        self,
        factor: FamilyFactor,
        theta: Floats,
        given: Columns,
        arguments: Mapping[str, Floats],
        z: Floats,
        branch: Ints,
    ) -> tuple[Floats, Floats]:
        """Return a node's values within each row's piece, and the piece's log probability."""
        name, log_mass = factor.node.name, np.zeros(1)
        piece = self.pieces[name][branch]
        if self.cuts[name]:
            cuts = [np.broadcast_to(cut.value(theta, given), len(piece)) for cut in self.cuts[name]]
            ends = np.sort(np.nan_to_num(factor.to_normal(arguments, np.array(cuts))), axis=0)
            ends = np.pad(ends.clip(-37, 37), ((1, 1), (0, 0)), constant_values=(-38, 38))
            low, high = np.take_along_axis(ends, piece.clip(0)[None] + [[0], [1]], axis=0)
            # The lower tail has the precision, so a piece in the upper one is mirrored.
            sign = np.where(low + high > 0, -1, 1)
            below, above = np.sort(special.ndtr([sign * low, sign * high]), axis=0)
            share = special.ndtr(sign * z).clip(1e-15, 1 - 1e-13)
            z = sign * special.ndtri((below + (above - below) * share).clip(1e-300, 1 - 2e-16))
            log_mass = np.log(above - below)
        x = factor.from_normal(arguments, z)
        if factor.is_mixed:
            zero, rest = factor.log_masses(theta, given)
            return x * (piece >= 0), np.where(piece < 0, zero, rest + log_mass)
        return x, log_mass

    def _adapt(
        self, chunk: slice, log: Floats, branch: Ints, standard: Floats, rule: quadrature.Rule
    ) -> bool:
        """Move centres and scales that are off. Return True if these rows were near enough."""
        branch = branch - chunk.start
        starts = np.flatnonzero(np.diff(branch, prepend=-1))
        weights = np.exp(log - np.maximum.reduceat(log, starts)[branch])
        weighted = standard.T * (weights / np.add.reduceat(weights, starts)[branch])
        mean = np.add.reduceat(weighted, starts, axis=1).T
        second = np.add.reduceat(weighted[:, None] * standard.T, starts, axis=2).transpose(2, 0, 1)
        # Weight on the last point means that the mass lies beyond it, so the scale then grows.
        outer = mean[:, :, None] * mean[:, None, :]
        spread = second - outer * (1 - 2 / np.abs(rule.points).max() ** 2)
        off = np.maximum(
            np.abs(mean).max(axis=1), np.abs(spread - np.eye(self.dimension)).max(axis=(1, 2))
        )
        moved = np.flatnonzero(off > rule.slack / 3)
        if len(moved):
            sizes, axes = np.linalg.eigh(spread[moved])
            root = (axes * np.sqrt(sizes.clip(1 / 9, 9))[:, None]) @ axes.transpose(0, 2, 1)
            branches = chunk.start + moved
            self.centre[branches] += np.einsum("bij,bj->bi", self.scale[branches], mean[moved])
            self.scale[branches] = self.scale[branches] @ root
            lost = branches[
                ~(np.abs(np.linalg.slogdet(self.scale[branches])[1]) < 25 * self.dimension)
            ]
            self.centre[lost], self.scale[lost] = 0, np.eye(self.dimension)
        return not (off > rule.slack).any()


def distinct(columns: Sequence[Floats | Bools], size: int) -> tuple[Ints, Ints]:
    """Return the first of each set of equal rows, and each row's set. NaN equals NaN."""
    codes = np.zeros(size, dtype=np.int64)
    for column in columns:
        levels = np.unique(column)
        if len(levels) == size:
            return np.arange(size), np.arange(size)
        if (int(codes.max()) + 1) * len(levels) > 2**62:
            codes = np.unique(codes, return_inverse=True)[1]
        codes = codes * len(levels) + np.searchsorted(levels, column)
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return first, inverse


def _repeat(sizes: Ints) -> tuple[Ints, Ints]:
    """Return, for runs of these lengths, each element's run and its place in it."""
    source = np.repeat(np.arange(len(sizes)), sizes)
    return source, np.arange(len(source)) - (sizes.cumsum() - sizes)[source]
