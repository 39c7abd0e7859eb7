"""The laws that meet a model's restrictions, as one piece, where rescaling cells can find them.

Restrictions whose tables overlap share a block, and so does a known ratio that holds one of those
tables. Each block gets a retraction. Where its equations can also be solved an entry at a time in
short polynomials, they are, since more engines can use that form.
"""

import contextlib
import math
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import numpy as np

from symident.algebra import binomials, varieties
from symident.algebra.binomials import Binomial
from symident.algebra.polynomials import Polynomials
from symident.algebra.quotients import product
from symident.algebra.retractions import MAX_CELLS, Block, Retraction, enclosing
from symident.algebra.rings import RATIONALS
from symident.algebra.scalings import Sums
from symident.algebra.varieties import Piece, Relation
from symident.errors import UnsettledError
from symident.model import rational
from symident.model.expressions import Expr, Names
from symident.model.queries import Knowledge
from symident.model.spec import Spec
from symident.model.tables import Layout

_FEW_EQUATIONS = 64

Known = tuple[str, Expr]


class _Group(NamedTuple):
    nodes: Names
    axes: Names
    binomials: Sequence[Binomial]


def other_equations(knowledge: Knowledge) -> list[Known]:
    """Return the known equations that are not the cells of a restriction."""
    texts = {restriction.text for restriction in knowledge.restrictions}
    return [each for each in knowledge.equations if knowledge.origins.get(each[0]) not in texts]


def solve(
    layout: Layout, knowledge: Knowledge, tables: Mapping[Known, Collection[str]]
) -> tuple[Piece, list[Known]]:
    """Return the piece that the restrictions define, and the equations on none of its tables.

    `tables` has the nodes whose entries each of the `other_equations` depends on. If there is no
    restriction, every equation is taken. Raises `UnsettledError` if this method does not apply.
    """
    spec, groups, left = layout.spec, list[_Group](), dict(tables)
    for restriction in knowledge.restrictions:
        if not 0 < math.prod(map(spec.level_count, restriction.nodes)) <= MAX_CELLS:
            raise UnsettledError
        groups = _joined(spec, groups, binomials.of_restriction(spec, restriction))
    while True:
        taken = {name for group in groups for name in group.nodes}
        inside = [x for x in left if not knowledge.restrictions or not taken.isdisjoint(left[x])]
        if not inside:
            break
        for text, difference in inside:
            del left[text, difference]
            side = rational.zero_set(difference) or difference
            (statement,) = knowledge.behind([text])
            groups = _joined(spec, groups, [binomials.of_equation(spec, side, statement)])
    relations: list[Relation] = []
    retractions = []
    for group in groups:
        retraction = _retraction(Block(layout, group.nodes, group.axes), group.binomials)
        try:
            relations += _triangular(retraction, layout.size)
        except UnsettledError:
            retractions.append(retraction)
    return Piece(tuple(relations), tuple(retractions)), [*left]


def _joined(spec: Spec, groups: Sequence[_Group], added: Sequence[Binomial]) -> list[_Group]:
    """Add some equations, and merge blocks until no two share a table."""
    if not any(each.powers for each in added):
        if any(each.constant != 1 for each in added):
            raise UnsettledError
        return [*groups]
    group, others = _Group(*enclosing(spec, added, ()), added), [*groups]
    while meeting := [each for each in others if set(each.nodes).intersection(group.nodes)]:
        others = [each for each in others if each not in meeting]
        merged = [binomial for each in (*meeting, group) for binomial in each.binomials]
        nodes = {name for each in (*meeting, group) for name in each.nodes}
        group = _Group(*enclosing(spec, merged, nodes), merged)
    return [*others, group]


def _retraction(block: Block, known: Sequence[Binomial]) -> Retraction:
    """Rescale chances as they stand, or failing that their odds."""
    equations = [*map(block.equation, known)]
    odds = [equation.in_odds() for equation in equations]
    if odds != equations:
        with contextlib.suppress(UnsettledError):
            return Retraction(block, odds)
    return Retraction(block, equations)


def _triangular(retraction: Retraction, size: int) -> tuple[Relation, ...]:
    """Return relations for the same piece as a retraction's image, or raise `UnsettledError`."""
    block, equations = retraction.block, retraction.equations
    if not equations:
        return ()
    if len(equations) > _FEW_EQUATIONS:
        raise UnsettledError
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
    for _ in range(2):
        residues, _ = retraction.random_point()
        point = piece.complete(residues, residues.draw(np.random.default_rng(), size, 1))
        if retraction.measure(residues, point, gradient=False)[0].any():
            raise UnsettledError
    if piece.codimension != retraction.codimension:
        raise UnsettledError
    return piece.relations
