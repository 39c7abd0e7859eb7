"""The phi/zeta equations: quantities in the parameters alone that a block determines.

Take a block's differences over its finite variables, and write each as a sum of coefficients times
shapes in the other variables. Where the shapes are linearly independent and free of parameters,
the coefficients are determined, and they say all that the block does. Those of shapes that hold a
conditioning variable are the phi of Guo, Zhao and Nabi (2023); the others are their zeta.

A shape may also hold parameters. Each kind below has singularities in the complex plane, or a
growth rate, that no other term can cancel, so it can be read off where it stands alone:

- log(1 + exp(u)) is u/2 plus an even function, which gives u up to its sign;
- log Phi(u), log(1 - exp(-exp(u))) and log Gamma(u) give u;
- c exp(u) gives the slopes of u and c times its value at the origin;
- a rational function, or the derivative of its logarithm, gives its normalised coefficients.

These need u to vary in a way that no arbitrary function absorbs, and the terms not to coincide with
each other or with a plain shape. Where they do not stand alone, they may in a slice: the function
of one variable that is left when the others are held at simple values.
"""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import sympy

from symident.algebra.analytic import BALLS, Point
from symident.algebra.atoms import Atoms, tidy
from symident.algebra.closed_forms import gate_of, may_have_pole, shapes
from symident.algebra.spans import Span
from symident.certificates.families import Lemma
from symident.law.closed_form import samples
from symident.law.closed_form.blocks import Block
from symident.law.closed_form.domain import Values
from symident.law.closed_form.joint import Case
from symident.law.closed_form.slices import Marks, Region, Slice, slices
from symident.law.closed_form.terms import (
    classify,
    gap_between,
    is_elementary,
    is_steady,
    merged,
    power_sums,
    slopes_of,
    under_log,
)
from symident.model.functions import marks, write
from symident.model.monomials import symbols_in

_MOST_SLICES = 120

_Singular = dict[tuple[Lemma, frozenset[sympy.Symbol]], list[tuple[sympy.Expr, sympy.Expr]]]
"""Terms by their kind and their variables, each as a coefficient and an affine form."""


@dataclass(frozen=True)
class Expanded:
    """A block's difference at one cell, as `certificates.families.Expansion` stores it."""

    cell: tuple[Case, ...]
    moved: tuple[str, ...]
    terms: tuple[tuple[Lemma | Literal["other"], sympy.Expr, sympy.Expr, sympy.Expr], ...]
    """Each term's kind, coefficient, form and factor."""
    after: frozenset[sympy.Symbol]
    """The parameters of the terms that were passed over."""
    marks: Marks = ()
    region: Region = ()


@dataclass(frozen=True)
class Equation:
    expr: sympy.Expr
    kind: str
    """The stem of its name: phi, zeta or c."""
    source: str
    nonzero: tuple[sympy.Expr, ...] = ()
    """What must not be zero for the terms that it was read from to stand out."""
    crowded: bool = False
    """Whether those terms must also differ from each other, in ways that `nonzero` leaves out."""
    lemma: Lemma = "plain"
    form: sympy.Expr = sympy.S.One
    factor: sympy.Expr = sympy.S.One
    expanded: Expanded | None = None
    """With the three fields above, where it was read: see `certificates.families.Reading`."""


def equations(block: Block, known: Collection[sympy.Symbol] = ()) -> tuple[list[Equation], bool]:
    """Return what a block determines, and whether that is all. Terms in `known` are passed over."""
    unknown = block.parameters - set(known)
    if not unknown:
        return [], True
    readings: list[Equation] = []
    complete = True
    finite = [n for n in block.nodes if not block.joint.cases(n)[0][0].is_Symbol]
    if not block.has_every_cell:  # Then it has no arbitrary part, and each cell is read by itself.
        finite = []
    for cell in block.table:
        moved = [n for n in finite if block.state(cell)[n] != block.joint.cases(n)[0]]
        contrast = _Contrast(block, cell, moved, unknown)
        readings += contrast.equations()
        complete &= contrast.complete
        # A plain difference holds fewer such terms than an interaction, so more stand alone.
        for name in moved if len(moved) > 1 and not contrast.complete else ():
            readings += _Contrast(block, cell, [name], unknown).equations()
    return [e for e in readings if not symbols_in(e.expr).isdisjoint(unknown)], complete


def sliced(block: Block) -> list[tuple[Slice, tuple[str, ...]]]:
    """Return a block's functions of one variable, each with the nodes of a difference to take."""
    ranging = [*dict.fromkeys(block.variables.values())]
    outcomes = [name for name in ranging if name in block.joint.spec.distributions]
    choices = [{name} for name in outcomes] or [*({name} for name in ranging), set()]
    found: list[tuple[Slice, tuple[str, ...]]] = []
    for kept in choices:
        scopes = [scope for scope in block.free_in if scope >= kept]
        for piece in slices(block, kept, _MOST_SLICES // len(choices)):
            outside = [(n,) for n in piece.changed if not any(n in scope for scope in scopes)]
            found += [(piece, moved) for moved in outside] if scopes else [(piece, ())]
    return found


def in_slice(
    block: Block, known: Collection[sympy.Symbol], piece: Slice, moved: tuple[str, ...]
) -> list[Equation]:
    """Return what one of those determines."""
    unknown = block.parameters - set(known)
    readings = _Contrast(block, piece.cell, [*moved], unknown, piece).equations()
    return [e for e in readings if not symbols_in(e.expr).isdisjoint(unknown)]


class _Contrast:
    def __init__(
        self,
        block: Block,
        cell: tuple[Case, ...],
        moved: list[str],
        unknown: set[sympy.Symbol],
        piece: Slice | None = None,
    ) -> None:
        self.block, self.moved, self.unknown, self.piece = block, moved, unknown, piece
        held, region = (piece.marks, dict(piece.region)) if piece else ((), {})
        positions = {block.state(cell)[name][0]: k for name, k in held}
        here = {x: marks(x)[k] for x, k in positions.items()}
        self.variables = [s for case in cell for s in case if s.is_Symbol and s not in here]
        self.complete = True
        self.place = _place(block, cell, moved, here)
        self.place += f"{', ' * bool(self.place)}{write(gate_of(region))} = 1" if region else ""
        self.absorbed = [scope for scope in block.free_in if scope >= set(moved)]
        expr = block.contrast(moved, cell, region | here, {x: marks(x)[0] for x in here})
        if len(self.variables) == 1:
            expr = expr.xreplace({log: self._as_logistic(log) for log in expr.atoms(sympy.log)})
        if expr.has(sympy.zoo, sympy.nan) or (here and self._may_have_pole(cell, here)):
            expr = sympy.S.Zero
        self.varies = not symbols_in(expr).isdisjoint(self.variables)
        self.cell = cell
        self.terms: dict[sympy.Expr, sympy.Expr] = {}
        self.after = frozenset[sympy.Symbol]()
        for shape, coefficient in merged(shapes(expr, self.variables), self.variables).items():
            symbols = (symbols_in(shape) | symbols_in(coefficient)).difference(self.variables)
            if self._visible(shape) and symbols.isdisjoint(unknown):
                self.after |= symbols
            elif self._visible(shape):
                self.terms[shape] = coefficient

    def _may_have_pole(self, cell: tuple[Case, ...], here: Values) -> bool:
        block = self.block
        for _, moved, expr in block.differences(self.moved, cell):
            at = {x: marks(x)[0] if block.variables[x] in moved else k for x, k in here.items()}
            if may_have_pole(expr, at, block.joint.domain.sign):
                return True
        return False

    def _as_logistic(self, log: sympy.Expr) -> sympy.Expr:
        """Write log(a + b) as log(a) + log(1 + exp(u)), as for a mixture of two laws."""
        domain, terms = self.block.joint.domain, sympy.Add.make_args(log.args[0])
        is_exponential = any(x.has(*self.variables) for x in log.atoms(sympy.exp))
        if len(terms) != 2 or 1 in terms or not is_exponential:
            return log
        if not all(domain.sign(term) == 1 for term in terms):
            return log
        first, second = map(domain.log, terms)
        return first + sympy.log(1 + sympy.exp(second - first, evaluate=False))

    def equations(self) -> list[Equation]:
        """Read each group of terms that share a plain factor in the variables not entangled."""
        factors = (factor for shape in self.terms for factor in sympy.Mul.make_args(shape))
        entangled = {s for f in factors if self._is_entangled(f) for s in symbols_in(f)}
        inside = sorted(entangled.intersection(self.variables), key=str)
        self.complete = not inside
        groups: dict[sympy.Expr, dict[sympy.Expr, sympy.Expr]] = {}
        for shape, coefficient in self.terms.items():
            outer, inner = shape, sympy.S.One
            if inside:
                outer, inner = shape.as_independent(*inside, as_Add=False)
            groups.setdefault(outer, {})[inner] = coefficient
        if not self._independent(groups):
            self.complete = False
            return []
        summands = []
        for outer, terms in groups.items():
            for shape, coefficient in terms.items():
                kind, form = self._classified(shape, inside)
                summands.append((kind or "other", coefficient, form, outer))
        expanded = Expanded(self.cell, tuple(self.moved), tuple(summands), self.after)
        if self.piece:
            expanded = replace(expanded, marks=self.piece.marks, region=self.piece.region)
        return [
            replace(equation, factor=outer, expanded=expanded)
            for outer, terms in groups.items()
            for equation in self._read(outer, terms, inside)
        ]

    def _classified(
        self, shape: sympy.Expr, inside: list[sympy.Symbol]
    ) -> tuple[Lemma | None, sympy.Expr]:
        return classify(shape, inside) if self._is_entangled(shape) else ("plain", shape)

    def _read(
        self, outer: sympy.Expr, terms: dict[sympy.Expr, sympy.Expr], inside: list[sympy.Symbol]
    ) -> Iterator[Equation]:
        plain: dict[sympy.Expr, sympy.Expr] = {}
        rational: list[sympy.Expr] = []
        singular: _Singular = {}

        def add(more: sympy.Expr) -> None:
            for shape, coefficient in shapes(more, inside).items():
                plain[shape] = plain.get(shape, 0) + coefficient

        for shape, coefficient in terms.items():
            kind, form = self._classified(shape, inside)
            if kind is None:
                return
            if kind in ("plain", "logistic"):
                add(coefficient * (shape if kind == "plain" else form / 2))
            if kind == "rational":
                rational.append(coefficient * shape)
            elif kind != "plain":
                key = kind, frozenset(symbols_in(form).intersection(inside))
                singular.setdefault(key, []).append((coefficient, form))
        if not self._independent(plain):
            return
        singular_terms = [term for group in singular.values() for term in group]
        nonzero = [x for c, u in singular_terms for x in (c, *self._steepness(outer, u, inside))]
        exponents = [u for (kind, _), group in singular.items() if kind == "exp" for _, u in group]
        gaps = (gap_between(u, shape, inside) for u in exponents for shape in plain if shape != 1)
        nonzero += [gap for gap in gaps if gap is not None]
        are_alike = any(
            not slopes_of(u - w, inside) for u, w in itertools.combinations(exponents, 2)
        )
        forms = [u for (kind, _), group in singular.items() if kind != "exp" for _, u in group]
        axes = {axis.as_base_exp()[0] for u in forms for axis in shapes(u, inside)}
        if 0 in nonzero or are_alike or len(set(map(under_log, axes))) < len(axes):
            return
        gammas = [group for (kind, _), group in singular.items() if kind == "gamma"]
        if gammas and (rational or any(group[1:] for group in gammas)):
            return
        has_logs = any(form.has(sympy.log) for _, form in singular_terms)
        mimicked = not all(map(is_elementary, plain)) or bool(gammas or (rational and has_logs))
        readings = list(self._singular(outer, singular, inside))
        if rational:
            whole = sympy.Add(*rational, *(c * s for s, c in plain.items()))
            readings += self._rational(outer, whole, inside)
        else:
            for inner, c in plain.items():
                shape = outer * inner
                start = "the constant term of" if self.varies and shape == 1 else ""
                if self._visible(shape):
                    source = self._source(start, shape)
                    readings.append(Equation(c, self._kind(shape), source, form=inner))
        can_flatten = not (rational or mimicked) and self._can_flatten(
            outer, singular, plain, inside
        )
        kinds = [(kind, form) for (kind, _), group in singular.items() for _, form in group]
        for equation in readings:
            is_plain = can_flatten and equation.lemma == "plain"
            if is_plain and is_steady(equation.form, plain, kinds, inside):
                yield equation
                continue
            crowded = equation.crowded or len(singular_terms) > (0 if mimicked else 1)
            yield replace(equation, nonzero=(*equation.nonzero, *nonzero), crowded=crowded)

    def _can_flatten(
        self,
        outer: sympy.Expr,
        singular: _Singular,
        plain: Collection[sympy.Expr],
        inside: list[sympy.Symbol],
    ) -> bool:
        """Say whether the forms always have values, and a constant could not pass for a shape."""
        forms = (form for group in singular.values() for _, form in group)
        parts = sympy.Tuple(*(x for form in forms for x in shapes(form, inside).values()))
        divisors = [x.base for x in parts.atoms(sympy.Pow) if not x.exp.is_positive]
        divisors += [x.args[0] for x in parts.atoms(sympy.log, sympy.loggamma, sympy.gamma)]
        has_constant = 1 in plain or any(scope >= self._nodes(outer) for scope in self.absorbed)
        return has_constant and all(map(self.block.joint.domain.sign, divisors))

    def _steepness(
        self, outer: sympy.Expr, form: sympy.Expr, inside: list[sympy.Symbol]
    ) -> Iterator[sympy.Expr]:
        """Yield, for each arbitrary function, what is not zero if a term varies outside it."""
        slopes = {axis: slope for axis, slope in shapes(form, inside).items() if axis != 1}
        scopes = [scope for scope in self.absorbed if scope >= self._nodes(outer)]
        for scope in scopes or [frozenset()]:
            yield sympy.Add(*(s**2 for axis, s in slopes.items() if self._nodes(axis) - scope))

    def _singular(
        self, outer: sympy.Expr, groups: _Singular, inside: list[sympy.Symbol]
    ) -> Iterator[Equation]:
        for (kind, _), group in groups.items():
            coefficients = [coefficient for coefficient, _ in group]
            numeric = all(coefficient.is_Rational for coefficient in coefficients)
            for coefficient, form in group:
                is_told_apart = kind != "exp" and numeric and coefficients.count(coefficient) == 1
                if len(group) > 1 and not is_told_apart:
                    if self.piece and kind != "exp" and form == group[0][1]:
                        source = self._source(f"read from the {kind} terms of", outer)
                        for value in power_sums(group, inside, is_even=kind == "logistic"):
                            yield Equation(value, "c", source, lemma=kind, form=form)
                    continue
                slopes = slopes_of(form, inside)
                terms = shapes(form, inside)
                origin = terms.get(sympy.S.One, sympy.S.Zero)
                values = {
                    "exp": [*slopes, coefficient * sympy.exp(origin)],
                    "logistic": [coefficient, *(slopes[0] * c for c in terms.values()), origin**2],
                }.get(kind, [*terms.values(), coefficient])
                words = "exponential" if kind == "exp" else kind
                source = self._source(f"read from the {words} term of", outer)
                yield from (Equation(value, "c", source, lemma=kind, form=form) for value in values)

    def _rational(
        self, outer: sympy.Expr, expr: sympy.Expr, inside: list[sympy.Symbol]
    ) -> Iterator[Equation]:
        for x in inside:
            slope = expr.diff(x)
            atoms = Atoms.holding([slope])
            ratio = atoms.ratio(slope)
            opaque = any(not a.is_Symbol and a.has(*inside) for a in atoms.atoms)
            nodes = {self.block.variables[s] for s in (x, *symbols_in(outer))}
            if opaque or slope == 0 or any(scope >= nodes for scope in self.absorbed):
                continue
            above, below = (shapes(atoms.expression(p), inside) for p in (ratio.above, ratio.below))
            lead = below[max(below, key=lambda s: (sympy.total_degree(s, *inside), str(s)))]
            resultant = atoms.one
            if len(inside) == 1:  # The fraction stays in lowest terms where this is not zero.
                resultant = ratio.above.resultant(ratio.below, atoms.position(x))
            nonzero = (lead, atoms.quotient(resultant, atoms.one))
            start = f"read from the slope in {write(x)}, a rational function, of"
            kind, source = self._kind(outer), self._source(start, outer)
            for value in (*below.values(), *above.values()):
                crowded = len(inside) > 1
                yield Equation(tidy(value / lead), kind, source, nonzero, crowded, "rational", x)

    def _kind(self, shape: sympy.Expr) -> str:
        if not any(self.block.free_in):
            return "c"
        nodes = {*self.moved, *(self.block.variables[s] for s in symbols_in(shape))}
        return "phi" if any(scope & nodes for scope in self.block.free_in) else "zeta"

    def _source(self, start: str, shape: sympy.Expr) -> str:
        part = "" if shape == 1 else f"the coefficient of {write(shape)} in"
        place = f"at {self.place}" if self.place else ""
        return " ".join(filter(None, [start, part, self.block.title, place]))

    def _visible(self, shape: sympy.Expr) -> bool:
        return not any(scope >= self._nodes(shape) for scope in self.absorbed)

    def _nodes(self, shape: sympy.Expr) -> set[str]:
        return {self.block.variables[s] for s in symbols_in(shape) if s in self.block.variables}

    def _is_entangled(self, shape: sympy.Expr) -> bool:
        return not symbols_in(shape).issubset(self.variables)

    def _independent(self, candidates: Collection[sympy.Expr]) -> bool:
        """Prove that no combination of shapes is constant, or is absorbed by arbitrary functions.

        Products of functions of one node each are so if, node by node, those functions are.
        """
        if not any(self.absorbed):
            return self._independent_with_one(candidates)
        parts: dict[str, set[sympy.Expr]] = {}
        products = set()
        for shape in candidates:
            by_node: dict[str, sympy.Expr] = {}
            for factor in (f for f in sympy.Mul.make_args(shape) if symbols_in(f)):
                name, *others = self._nodes(factor)
                if others:
                    return False
                by_node[name] = by_node.get(name, 1) * factor
            products.add(frozenset(by_node.values()))
            for name, part in by_node.items():
                parts.setdefault(name, set()).add(part)
        distinct = len(products) == len(candidates)
        return distinct and all(map(self._independent_with_one, parts.values()))

    def _independent_with_one(self, candidates: Collection[sympy.Expr]) -> bool:
        """Prove that shapes, with 1, are linearly independent: by their form, or their values."""
        factors = (f for shape in candidates for f in sympy.Mul.make_args(shape) if f != 1)
        bases = [under_log(factor.as_base_exp()[0]) for factor in factors]
        if all(base.is_Symbol for base in bases):
            return True
        if any(len(symbols_in(base)) > 1 for base in bases):
            return False
        span, rng, columns = Span(), np.random.default_rng(0), {sympy.S.One, *candidates}
        cuts = samples.thresholds(columns, self.variables)
        for _ in range(20 * len(columns)):
            point = Point(BALLS, samples.balls(self.variables, rng, cuts))
            span.add({shape: point.value(shape) for shape in sorted(columns, key=str)})
            if len(span) == len(columns):
                return True
        return False


def _place(block: Block, cell: tuple[Case, ...], moved: list[str], here: Values) -> str:
    """Write the cases of a cell's nodes, and what each that is moved is set against."""
    parts = []
    for name, case in block.state(cell).items():
        first = block.joint.cases(name)[0]
        if case[0] in here:
            start = marks(first[0])[0] if first[0].is_Symbol else first[0]
            parts.append(f"{name}={here[case[0]]}" + (f" against {start}" if name in moved else ""))
        elif not first[0].is_Symbol:
            part = f"{name}>0" if case[0].is_Symbol else f"{name}={_case(block, name, case)}"
            parts.append(f"{part} against {_case(block, name, first)}" if name in moved else part)
    return ", ".join(parts)


def _case(block: Block, name: str, case: Case) -> str:
    levels = block.joint.spec.nodes[name].levels
    if levels:
        return levels[int(case[0])]
    return f"({','.join(map(str, case))})" if case[1:] else str(case[0])
