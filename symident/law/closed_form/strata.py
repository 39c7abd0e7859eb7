"""The strata of some variables: sets of their values within which a formula is analytic.

A level, a point of a finite vector, an atom and each value of a count has a probability of its
own, and so has each region that comparisons cut. What fails in one of them fails at every law,
however well it holds in the others.
"""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from fractions import Fraction

import numpy as np
import sympy

from symident import budget
from symident.algebra import analytic, closed_forms
from symident.algebra.spans import is_nonzero
from symident.errors import LimitError
from symident.law.closed_form import samples
from symident.law.closed_form.joint import MAX_STATES, ClosedFormLaw, State
from symident.law.closed_form.samples import is_count
from symident.model.functions import is_share
from symident.model.supports import Support

Formulas = tuple[sympy.Expr, ...]

_ORDINARY = sympy.Rational(1_009, 997)
"""A value of a continuous variable at which no formula is likely to vanish by accident."""
_DRAWS = 24
_TOO_MANY = f"Counts and comparisons cut more than {MAX_STATES:,} strata, the limit with families."


def beside(formulas: Iterable[sympy.Expr], x: sympy.Symbol, value: sympy.Expr) -> Formulas:
    """Return formulas with each comparison on a variable settled as it is at one value."""
    return tuple(f.xreplace({r: r.subs(x, value) for r in _comparisons(f, x)}) for f in formulas)


def _comparisons(expr: sympy.Expr, x: sympy.Symbol) -> list[sympy.Rel]:
    return [relation for relation in expr.atoms(sympy.Rel) if relation.has(x)]


def cuts(formulas: Iterable[sympy.Expr], x: sympy.Symbol) -> set[sympy.Rational] | None:
    """Return where comparisons cut a variable's range, or None if not at fixed rational points."""
    points = set()
    for formula in formulas:
        if _may_bend(formula, x):
            return None
        for relation in _comparisons(formula, x):
            gap = relation.lhs - relation.rhs
            slope, offset = gap.diff(x), gap.subs(x, 0)
            if not (slope.is_Rational and slope != 0 and offset.is_Rational):
                return None
            points.add(-offset / slope)
    return points


def between(points: Iterable[sympy.Rational], x: sympy.Symbol) -> list[sympy.Rational]:
    """Return a value inside each interval that some points cut: whole, and not 0, if possible."""
    support = Support("positive" if x.is_positive else "real", is_share=is_share(x))
    pieces = support.pieces(Fraction(point.p, point.q) for point in points)
    return [sympy.Rational(next(filter(None, piece.values(2)))) for piece in pieces]


def beyond(points: Iterable[sympy.Rational]) -> int:
    """Return the least positive count that is above some points."""
    return max([1, *(int(sympy.floor(point)) + 1 for point in points)])


def forms(formulas: Formulas, variables: Collection[sympy.Symbol]) -> list[Formulas]:
    """Return what formulas come to in every stratum of some variables with infinitely many values.

    The list may also hold forms that no stratum gives. A count that remains stands for its excess
    over the last value that is listed on its own.
    """
    pieces = [formulas]
    for x in sympy.ordered(variables):
        pieces = _limited(form for whole in pieces for form in _split(whole, x))
    return _limited(form for whole in pieces for form in _either_way(whole, variables))


def is_almost_never_zero(joint: ClosedFormLaw, formula: sympy.Expr) -> bool:
    """Return True if, at almost all parameter values, a formula is zero with probability zero."""
    parameters = {s for s in formula.free_symbols if s.name in joint.spec.parameters}
    variables = formula.free_symbols - parameters
    for (form,) in forms((formula,), variables):
        continuous = [x for x in sympy.ordered(variables) if not is_count(x)]
        if any(_may_bend(form, x) for x in continuous):
            return False
        form = form.xreplace({x: _ORDINARY**k for k, x in enumerate(continuous, 1)})
        terms = closed_forms.shapes(form, parameters)
        if all(shape.is_polynomial() and shape.free_symbols <= parameters for shape in terms):
            witnesses = list(terms.values())
        else:
            witnesses = [form.xreplace(joint.domain.sample(np.random.default_rng(0)))]
        if not any(map(_is_never_zero, witnesses)):
            return False
    return True


def sampled(joint: ClosedFormLaw, names: Sequence[str], formulas: Formulas) -> Iterator[State]:
    """Yield values of some nodes, spread over the strata that some formulas cut."""
    rng = np.random.default_rng(0)
    for state in joint.states(names):
        variables = [x for values in state.values() for x in values if x.is_Symbol]
        thresholds = samples.thresholds([joint.at(f, state) for f in formulas], variables)
        for draw in range(samples.tries(_DRAWS, thresholds) if variables else 1):
            budget.check()
            drawn = samples.balls(variables, rng, thresholds)
            point = {x: sympy.Rational(float(value)) for x, value in drawn.items()}
            if draw < _DRAWS // 2:
                point |= dict.fromkeys(filter(is_count, variables), sympy.Integer(draw))
            yield {name: tuple(x.xreplace(point) for x in state[name]) for name in state}


def _may_bend(formula: sympy.Expr, x: sympy.Symbol) -> bool:
    """Say whether an absolute value, or the root of what may be zero, holds a variable."""
    roots = (p.base for p in formula.atoms(sympy.Pow) if not p.exp.is_Integer)
    touching = (base for base in roots if base.is_nonnegative and not base.is_positive)
    return any(part.has(x) for part in (*formula.atoms(sympy.Abs), *touching) if part != x)


def _split(formulas: Formulas, x: sympy.Symbol) -> Iterator[Formulas]:
    """Yield the forms in each stratum of one variable, as far as fixed points bound them."""
    if not any(formula.has(x) for formula in formulas):
        yield formulas
        return
    points = cuts(formulas, x)

    def near(value: sympy.Rational) -> Formulas:
        return formulas if points is None else beside(formulas, x, value)

    if not is_count(x):
        yield from map(near, between(points or (), x))
        return
    top = beyond(points or ())
    if top > MAX_STATES:
        raise LimitError(_TOO_MANY)
    for count in range(top):
        yield tuple(formula.xreplace({x: sympy.Integer(count)}) for formula in formulas)
    yield tuple(formula.xreplace({x: top + x}) for formula in near(sympy.Integer(top)))


def _switches(formulas: Iterable[sympy.Expr], variables: Collection[sympy.Symbol]) -> Formulas:
    """Return the comparisons that hold nothing but some variables."""
    every = sympy.ordered(sympy.Tuple(*formulas).atoms(sympy.Piecewise))
    return tuple(switch for switch in every if switch.free_symbols.issubset(variables))


def _either_way(formulas: Formulas, variables: Collection[sympy.Symbol]) -> Iterator[Formulas]:
    """Yield the forms with each comparison that is left taken as true, and as false."""
    left = _switches(formulas, variables)
    if 2 ** len(left) > MAX_STATES:
        raise LimitError(_TOO_MANY)
    for values in itertools.product((sympy.S.Zero, sympy.S.One), repeat=len(left)):
        yield tuple(formula.xreplace(dict(zip(left, values, strict=True))) for formula in formulas)


def _limited(candidates: Iterable[Formulas]) -> list[Formulas]:
    distinct: dict[Formulas, None] = {}
    for form in candidates:
        budget.check()
        distinct[form] = None
        if len(distinct) > MAX_STATES:
            raise LimitError(_TOO_MANY)
    return list(distinct)


def _is_never_zero(expr: sympy.Expr) -> bool:
    """Return True if a number is not zero, or an expression is not at any value of its counts."""
    return bool(expr.is_nonzero) if expr.free_symbols else is_nonzero(analytic.ball(expr))
