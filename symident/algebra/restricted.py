"""The laws that meet a model's restrictions, as one piece, where rescaling cells can find them.

Restrictions whose tables overlap share a block, and so does a known ratio that holds one of those
tables. Each block gets a retraction. Where its equations can also be solved an entry at a time in
short polynomials, they are, since more engines can use that form.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import numpy as np

from symident.algebra import binomials, sections, varieties
from symident.algebra.binomials import Balance, Binomial
from symident.algebra.polynomials import Polynomials
from symident.algebra.quotients import product
from symident.algebra.retractions import MAX_CELLS, Block, Retraction, enclosing
from symident.algebra.rings import RATIONALS, Residues
from symident.algebra.scalings import Sums
from symident.algebra.shifts import Exchange, Shift
from symident.algebra.varieties import Piece, Relation
from symident.errors import UnsettledError
from symident.model import rational
from symident.model.expressions import Expr, Names
from symident.model.queries import Knowledge
from symident.model.restrictions import Restriction
from symident.model.spec import Spec
from symident.model.tables import Layout

_FEW_EQUATIONS = 64

Known = tuple[str, Expr]


class _Group(NamedTuple):
    nodes: Names
    axes: Names
    equations: Sequence[Binomial | Balance]


class Split(NamedTuple):
    """Some pieces that cover a model's laws.

    Each is the intersection of `rescaled` with a piece of the other equations. That one is defined
    by the `restrictions` and the `ratios`.
    """

    pieces: list[Piece]
    rescaled: Piece = Piece()
    restrictions: Sequence[Restriction] = ()
    ratios: Sequence[Known] = ()


def pieces(
    layout: Layout,
    knowledge: Knowledge,
    tables_of: Callable[[Sequence[Known]], Sequence[Collection[str]]],
    decomposed: Callable[[Sequence[Known]], list[Piece]],
) -> Split:
    """Split a model by the first method that applies, or raise `UnsettledError`.

    Parameters
    ----------
    layout : Layout
    knowledge : Knowledge
    tables_of : callable
        Gives, for each of some equations, the nodes whose entries it depends on.
    decomposed : callable
        Gives the pieces of some equations, by expanding them for `varieties.decompose`.
    """
    texts = {restriction.text for restriction in knowledge.restrictions}
    others = [each for each in knowledge.equations if knowledge.origins.get(each[0]) not in texts]
    if knowledge.restrictions:
        tables = dict(zip(others, tables_of(others), strict=True)) if others else {}
        with contextlib.suppress(UnsettledError):
            retractions, left = _rescaled(layout, knowledge, knowledge.restrictions, tables)
            piece = _image(retractions, layout.size)
            met = [piece.meet(other) for other in decomposed(left)] if left else [piece]
            return Split(met, piece, knowledge.restrictions, [x for x in others if x not in left])
        if len(others) == 1:
            with contextlib.suppress(UnsettledError):
                return _with_one_more(layout, knowledge, decomposed(others))
    for restriction in knowledge.unlisted:
        raise UnsettledError(
            f"No random law could be drawn that satisfies {restriction.text} and the rest of the "
            "model: its tables are too large, or too entangled with other statements."
        )
    try:
        return Split(decomposed(knowledge.equations))
    except UnsettledError:
        with contextlib.suppress(UnsettledError):
            every = dict.fromkeys(knowledge.equations, ())
            piece = _image(_rescaled(layout, knowledge, (), every)[0], layout.size)
            return Split([piece], piece, (), knowledge.equations)
        raise


def unsolved(piece: Piece, knowledge: Knowledge) -> tuple[Expr, ...]:
    """Return rational expressions that are zero on a piece, to go with what it has `solved`."""
    if piece.is_triangular:
        return ()
    if knowledge.unlisted:
        raise UnsettledError("The restrictions have too many cells to be written as equations.")
    return tuple(rational.zero_set(side) or side for _, side in knowledge.equations)


def _with_one_more(layout: Layout, knowledge: Knowledge, surfaces: Sequence[Piece]) -> Split:
    """Solve one equation, which has these pieces, for an entry that no restriction holds."""
    if [piece.codimension for piece in surfaces] != [1]:
        raise UnsettledError
    retractions, _ = _rescaled(layout, knowledge, knowledge.restrictions, {})
    image = Piece((), tuple(retractions))
    piece = sections.section(layout, image, surfaces[0].relations[0].terms)
    return Split([piece], image, knowledge.restrictions)


def _rescaled(
    layout: Layout,
    knowledge: Knowledge,
    restrictions: Sequence[Restriction],
    tables: Mapping[Known, Collection[str]],
) -> tuple[list[Retraction], list[Known]]:
    """Return retractions for some restrictions, and the equations on none of their tables.

    The other equations are met by the retractions too. With no restriction, all of them are.
    """
    spec, groups, left = layout.spec, list[_Group](), dict(tables)
    for restriction in restrictions:
        if not 0 < math.prod(map(spec.level_count, restriction.nodes)) <= MAX_CELLS:
            raise UnsettledError
        groups = _joined(spec, groups, binomials.of_restriction(spec, restriction))
    while True:
        taken = {name for group in groups for name in group.nodes}
        inside = [x for x in left if not restrictions or not taken.isdisjoint(left[x])]
        if not inside:
            break
        for text, difference in inside:
            del left[text, difference]
            side = rational.zero_set(difference) or difference
            (statement,) = knowledge.behind([text])
            groups = _joined(spec, groups, [binomials.of_equation(spec, side, statement)])
    return [_retraction(Block(layout, x.nodes, x.axes), x.equations) for x in groups], [*left]


def _image(retractions: Sequence[Retraction], size: int) -> Piece:
    relations: list[Relation] = []
    kept = []
    for retraction in retractions:
        try:
            relations += _triangular(retraction, size)
        except (UnsettledError, ZeroDivisionError):
            kept.append(retraction)
    return Piece(tuple(relations), tuple(kept))


def _joined(
    spec: Spec, groups: Sequence[_Group], added: Sequence[Binomial | Balance]
) -> list[_Group]:
    """Add some equations, and merge blocks until no two share a table."""
    if not any(each.powers for each in _products(added)):
        if any(isinstance(each, Balance) or each.constant != 1 for each in added):
            raise UnsettledError
        return [*groups]
    group, others = _Group(*enclosing(spec, _products(added), ()), added), [*groups]
    while meeting := [each for each in others if set(each.nodes).intersection(group.nodes)]:
        others = [each for each in others if each not in meeting]
        merged = [equation for each in (*meeting, group) for equation in each.equations]
        nodes = {name for each in (*meeting, group) for name in each.nodes}
        group = _Group(*enclosing(spec, _products(merged), nodes), merged)
    return [*others, group]


def _products(known: Sequence[Binomial | Balance]) -> list[Binomial]:
    return [x for each in known for x in (each.chances if isinstance(each, Balance) else [each])]


def _retraction(block: Block, known: Sequence[Binomial | Balance]) -> Retraction:
    """Try each kind of step: on odds or on chances, and between wholes or within one."""
    equations = [block.equation(each) for each in known if isinstance(each, Binomial)]
    odds = [equation.in_odds() for equation in equations]
    balances = [
        (each.weights, [*map(block.equation, each.chances)], each.constant)
        for each in known
        if isinstance(each, Balance)
    ]
    forms = [equations] if odds == equations else [odds, equations]
    for form, kind in itertools.product(forms, (Exchange, Shift) if balances else (Shift,)):
        with contextlib.suppress(UnsettledError):
            return Retraction(block, form, [kind(*balance) for balance in balances])
    raise UnsettledError


def _triangular(retraction: Retraction, size: int) -> tuple[Relation, ...]:
    """Return relations for the same piece as a retraction's image, or raise `UnsettledError`."""
    block, equations = retraction.block, retraction.equations
    if retraction.shifts or len(equations) > _FEW_EQUATIONS:
        raise UnsettledError
    if not equations:
        return ()
    ring = Polynomials(block.entries)
    entries, one = np.fromiter(ring.context.gens(), object), ring.array([Fraction(1)])
    sums = Sums(cells for equation in equations for cells in equation.powers)
    values = sums(ring, block.cells(ring, entries, one))
    polynomials = []
    for equation in equations:
        sides = ([values[sums.position[s]] for s in equation.side(sign)] for sign in (1, -1))
        above, below = (reduce(product, side) for side in sides)
        common = above.gcd(below)
        polynomials.append(above / common - below / common * RATIONALS.number(equation.constant))
    residues, drawn = retraction.random_point()
    point = np.ones((size, 1), dtype=np.int64)
    point[block.entries] = drawn[..., 0]
    piece = varieties.through(polynomials, ring, residues, point)
    rng = np.random.default_rng()
    for residues in (Residues.random(rng), Residues.random(rng)):
        point = piece.complete(residues, residues.draw(rng, size, 1))
        if retraction.measure(residues, point, gradient=False)[0].any():
            raise UnsettledError
    if piece.codimension != retraction.codimension:
        raise UnsettledError
    return piece.relations
