"""Find where a finite family gives a level the probability 0, whatever its parameters are."""

import contextlib
import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import TypeVar

import sympy
from sympy import Expr

from symident.budget import rewrite
from symident.errors import LimitError, UnsettledError
from symident.model import independence
from symident.model.expressions import Pins, grid
from symident.model.functions import symbol
from symident.model.nodes import Node
from symident.model.possibility import Zero
from symident.model.spec import Spec
from symident.model.supports import Piece, Support, support_of

MAX_CASES = 4_096
_MAX_CELLS = 256

T = TypeVar("T")


def certain_events(spec: Spec, name: str) -> tuple[tuple[Zero, ...], bool]:
    """Return a family's zeros, and whether it has more at values of a parent with no levels."""
    node, law = spec.nodes[name], spec.distributions[name]
    parents = {symbol(x) for parent in node.parents for x in spec.nodes[parent].components}
    if not node.levels or not any(_may_vanish(x, parents) for x in law.positive.values()):
        return (), False
    finite = [parent for parent in node.parents if spec.nodes[parent].levels]
    # The family holds only in the rows that monotone dropout does not fix.
    free = tuple((rule.parent, 1 - rule.when) for rule in node.forced)
    at_free = {symbol(parent): sympy.Integer(level) for parent, level in free}
    zeros, is_cut_off = [], False
    for level in range(len(node.levels)):
        rows = _rows(spec, law.mass(level).xreplace(at_free), finite, parents)
        for when, chance in _few(rows):
            if _is_zero(chance) and when:
                zeros.append(Zero((*free, *when), level))
            elif not chance.free_symbols.isdisjoint(parents):
                is_cut_off = is_cut_off or any(map(_is_zero, by_region(spec, chance)))
    return tuple(zeros), is_cut_off


def levels_left(node: Node, parents: Mapping[str, int]) -> list[int]:
    """Return the levels that a node's zeros leave it, with the reference of its table first."""
    ruled_out = {k for when, k in node.zeros if all(parents[p] == level for p, level in when)}
    levels = [1 - node.seen, node.seen] if node.role == "indicator" else range(len(node.levels))
    return [level for level in levels if level not in ruled_out]


def refuse_unreached(spec: Spec, do: Iterable[str]) -> None:
    """Refuse to set a node from outside to a value that its parents may rule out."""
    for node in map(spec.nodes.__getitem__, do):
        if node.zeros or node.is_cut_off:
            raise UnsettledError(
                f"Setting {node.name} can lead to values that never occur together otherwise, and "
                "the equations of the families leave those out."
            )


def is_cut_away(
    spec: Spec,
    levels: Mapping[str, Collection[int]],
    values: Mapping[str, Expr],
    gates: Sequence[Expr],
    do: Collection[str],
) -> bool:
    """Return True if the cut-offs leave an event no chance. False proves nothing.

    In the event, some nodes are among their `levels`, others have their `values`, and each of the
    `gates` is 1. The nodes in `do` are set from outside.
    """
    parents = independence.without_edges_into(independence.parents_of(spec), do)
    inside = {x.name for gate in gates for x in gate.free_symbols}.intersection(spec.nodes)
    behind = independence.closure(parents, {*levels, *values, *inside}).difference(do)
    cut = [name for name in spec.ordered(behind) if spec.nodes[name].is_cut_off]
    causes = {parent for name in cut for parent in parents[name]}
    finite = [name for name in {*levels, *inside, *cut, *causes} if spec.nodes[name].levels]
    options = {n: sorted(levels.get(n, range(spec.level_count(n)))) for n in spec.ordered(finite)}
    if not cut or math.prod(map(len, options.values())) > _MAX_CELLS:
        return False
    # Any other variable may have atoms, which `by_region` would pass over.
    usable = {symbol(name) for name in (*finite, *causes, *values)}
    gate = sympy.Mul(*(gate for gate in gates if gate.free_symbols <= usable))

    def has_chance(cell: Mapping[str, int]) -> bool:
        forced = spec.implied(cell)
        masses = (spec.distributions[n].mass(cell[n]) for n in cut if n not in forced)
        at = {symbol(name): sympy.S(x) for name, x in {**cell, **values}.items()}
        forms = by_region(spec, sympy.Mul(gate, *masses).xreplace(at))
        return any(not any(map(_is_zero, sympy.Mul.make_args(form))) for form in forms)

    with contextlib.suppress(LimitError):
        return not any(spec.possible(cell, do) and has_chance(cell) for cell in grid(options))
    return False


def uncertain_forms(spec: Spec, name: str, chance: Expr) -> list[Expr]:
    """Return what must be positive of a probability at levels of its parents, and is not just 0."""
    node = spec.nodes[name]
    if not (node.zeros or node.is_cut_off):
        return [chance]
    forms = by_region(spec, chance) if node.is_cut_off else [chance]
    return [form for form in forms if not _is_zero(form)]


def by_region(spec: Spec, expr: Expr) -> list[Expr]:
    """Return an expression's form in each region that comparisons and atoms mark out.

    Each variable in it must have no levels. Any other quantity that is compared with numbers is
    taken to have every value, so there may be forms of empty regions, but none is lacking.
    """
    forms = [expr]
    for x in sorted(expr.free_symbols, key=str):
        if x.name in spec.nodes:
            forms = [*dict.fromkeys(_few(part for f in forms for part in _along(spec, f, x)))]
    return [*dict.fromkeys(_few(part for form in forms for part in _every_way(form)))]


def confined(spec: Spec, name: str, expr: Expr) -> set[sympy.Symbol]:
    """Return the variables in a node's formula that a cut-off may hold to some of their values.

    The cut-off is the node's own, or lies behind a level of one of its parents.
    """
    if not spec.is_cut_off:
        return set()
    node, parents = spec.nodes[name], independence.parents_of(spec)
    behind = independence.closure(parents, (p for p in node.parents if spec.nodes[p].levels))
    causes = {p for each in behind if spec.nodes[each].is_cut_off for p in parents[each]}
    names = {x for cause in causes for x in spec.nodes[cause].components}
    tests = expr.atoms(sympy.Rel) if node.is_cut_off else ()
    names.update(x.name for test in tests for x in test.free_symbols)
    return {x for x in expr.free_symbols if x.name in names}


def is_ruled_out(spec: Spec, state: Mapping[str, Sequence[Expr]]) -> bool:
    """Return True if the cut-offs keep the levels in a state from occurring together."""
    if not spec.is_cut_off:
        return False
    levels = {name: [int(case[0])] for name, case in state.items() if spec.nodes[name].levels}
    return is_cut_away(spec, levels, {}, [], ())


def _along(spec: Spec, expr: Expr, x: sympy.Symbol) -> Iterator[Expr]:
    for piece, inside, form in _pieces(expr, x, support_of(spec, x.name, as_cause=True)):
        if piece.is_point:
            yield form.xreplace({x: inside})
        else:
            yield form.xreplace({x: x + inside}) if piece.is_whole else form


def _every_way(expr: Expr) -> Iterator[Expr]:
    test = next(iter(sympy.ordered(expr.atoms(sympy.Rel))), None)
    if test is None:
        yield expr
        return
    for _, _, form in _pieces(expr, test.lhs - test.rhs, Support()):
        yield from _every_way(form)


def _pieces(expr: Expr, axis: Expr, support: Support) -> Iterator[tuple[Piece, Expr, Expr]]:
    """Yield each piece of a quantity's values, a value in it, and an expression's form there."""
    lines = {test: _line(test.lhs - test.rhs, axis) for test in expr.atoms(sympy.Rel)}
    tests = {test: line for test, line in lines.items() if line}
    for piece in support.pieces(-start / slope for start, slope in tests.values()):
        (inside,) = piece.values(1)
        holds = {test: test.func(a + b * inside, 0) for test, (a, b) in tests.items()}
        yield piece, sympy.Rational(inside), expr.xreplace(holds)


def _line(gap: Expr, axis: Expr) -> tuple[Fraction, Fraction] | None:
    """Return a and b if a gap is evidently a + b times an axis, where b is not 0."""
    if gap == axis:
        return Fraction(0), Fraction(1)
    scale, term = sympy.Add.make_args(axis)[-1].as_coeff_Mul()
    slope = gap.as_coefficients_dict().get(term, sympy.S.Zero) / scale
    start = gap - slope * axis
    if not (start.is_Rational and slope.is_Rational and slope != 0):
        return None
    return Fraction(start.p, start.q), Fraction(slope.p, slope.q)


def _rows(
    spec: Spec, chance: Expr, finite: Sequence[str], parents: set[sympy.Symbol], when: Pins = ()
) -> Iterator[tuple[Pins, Expr]]:
    """Yield a probability at levels of the parents, fixing no more of them than it needs."""
    if not _may_vanish(chance, parents):
        return
    name = next((parent for parent in finite if chance.has(symbol(parent))), None)
    if name is None:
        yield when, chance
        return
    for level in range(len(spec.nodes[name].levels)):
        there = chance.xreplace({symbol(name): sympy.Integer(level)})
        yield from _rows(spec, there, finite, parents, (*when, (name, level)))


def _may_vanish(expr: Expr, parents: set[sympy.Symbol]) -> bool:
    """Return False if no values of the parents can make an expression 0 at all parameters."""
    if expr.is_positive or expr.free_symbols.isdisjoint(parents):
        return _is_zero(expr)
    parameters = sorted(expr.free_symbols - parents, key=lambda s: "intercept" not in s.name)
    return not any(expr.diff(s).is_nonzero for s in parameters)


def _is_zero(expr: Expr) -> bool:
    return bool(expr == 0 or (not expr.is_positive and rewrite.expand_mul(expr) == 0))


def _few(cases: Iterator[T]) -> list[T]:
    listed = [*itertools.islice(cases, MAX_CASES + 1)]
    if len(listed) > MAX_CASES:
        raise LimitError(
            f"Finding where a probability is 0 or 1 takes more than {MAX_CASES:,} cases, which is "
            "the limit. With a link such as expit( ) it never is."
        )
    return listed
