"""Find where a finite family gives a level the probability 0, whatever its parameters are."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import TypeVar

import sympy
from sympy import Expr

from symident.budget import rewrite
from symident.errors import LimitError, UnsettledError
from symident.model.functions import symbol
from symident.model.spec import Node, Spec, Zero
from symident.model.supports import support_of

MAX_CASES = 4_096

T = TypeVar("T")
When = tuple[tuple[str, int], ...]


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


def uncertain_forms(spec: Spec, name: str, chance: Expr) -> list[Expr]:
    """Return what must be positive of a probability at levels of its parents, and is not just 0."""
    node = spec.nodes[name]
    if not (node.zeros or node.is_cut_off):
        return [chance]
    forms = by_region(spec, chance) if node.is_cut_off else [chance]
    return [form for form in forms if not _is_zero(form)]


def by_region(spec: Spec, expr: Expr) -> list[Expr]:
    """Return an expression's form in each region that comparisons and atoms mark out.

    Each variable in it must have no levels. A comparison that is not of one variable with a number
    is taken both ways, so there may be forms of empty regions, but none is lacking.
    """
    forms = [expr]
    for x in sorted(expr.free_symbols, key=str):
        if x.name in spec.nodes:
            forms = [*dict.fromkeys(_few(part for f in forms for part in _along(spec, f, x)))]
    return [*dict.fromkeys(_few(part for form in forms for part in _both_ways(form)))]


def _along(spec: Spec, expr: Expr, x: sympy.Symbol) -> Iterator[Expr]:
    tests = [test for test in expr.atoms(sympy.Rel) if test.lhs == x and test.rhs.is_Rational]
    cuts = (Fraction(test.rhs.p, test.rhs.q) for test in tests)
    for piece in support_of(spec, x.name, as_cause=True).pieces(cuts):
        inside = sympy.Rational(piece.values(1)[0])
        form = expr.xreplace({test: test.subs(x, inside) for test in tests})
        if piece.is_point:
            yield form.xreplace({x: inside})
        else:
            yield form.xreplace({x: x + inside}) if piece.is_whole else form


def _both_ways(expr: Expr) -> Iterator[Expr]:
    test = next(iter(sympy.ordered(expr.atoms(sympy.Rel))), None)
    if test is None:
        yield expr
        return
    for holds in (sympy.true, sympy.false):
        yield from _both_ways(expr.xreplace({test: holds, test.negated: ~holds}))


def _rows(
    spec: Spec, chance: Expr, finite: Sequence[str], parents: set[sympy.Symbol], when: When = ()
) -> Iterator[tuple[When, Expr]]:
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
