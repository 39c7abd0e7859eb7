"""Turn known equations and restrictions into the irreducible pieces of the laws that meet them.

The rank on a restricted model is the rank at a random point of each piece, which may be lower
than the rank elsewhere: Z -> Y -> R_Y has rank 5, but 4 where the odds ratio is 1.
"""

import contextlib
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from symident.algebra import inequalities, restricted, varieties
from symident.algebra.polynomials import Polynomials
from symident.algebra.restricted import Known
from symident.algebra.rings import RATIONALS, Residues
from symident.algebra.varieties import Piece
from symident.errors import InputError, UnsettledError
from symident.law.base import Total, bearing, totals_in
from symident.law.tensor import points, quantities
from symident.law.tensor.evidence import EvidenceMap
from symident.law.tensor.joint import TensorLaw
from symident.law.tensor.quantities import Quotients
from symident.model import consistency, independence, rational
from symident.model.expressions import Expr
from symident.model.queries import Knowledge
from symident.model.restrictions import Inequality
from symident.model.tables import Layout

MAX_TERMS = 20_000


class NoLawFoundError(UnsettledError):
    """The search found no law of a model, which does not show that it has none."""


def inhabited_first(
    layout: Layout, knowledge: Knowledge, rng: np.random.Generator
) -> list[EvidenceMap]:
    """Return the evidence map on each piece of the model, first one that has a valid law."""
    components = pieces(layout, knowledge)
    for inequality in (each for each in layout.inequalities if each in knowledge.inequalities):
        if all(_never_holds(layout, piece, inequality, rng) for piece in components):
            (statement,) = knowledge.behind([inequality.text])
            raise InputError(
                "No law satisfies this: the rest of the model fixes its sides, and they do not.",
                statement,
                length=len(statement),
            )
    for spread in (3, 9, 9):
        for piece in components:
            is_whole = not piece.pivots and not layout.inequalities
            if is_whole or points.valid_point(layout, piece, rng, spread):
                ordered = [piece, *(other for other in components if other is not piece)]
                return [EvidenceMap(layout, knowledge, each) for each in ordered]
    kinds = "statements" if layout.inequalities else "equations"
    strictly = ", and with room to spare in each inequality" if layout.inequalities else ""
    raise NoLawFoundError(
        f"No law was found that satisfies the known {kinds} with every probability strictly "
        f"between 0 and 1{strictly}. They may contradict each other."
    )


def pieces(layout: Layout, knowledge: Knowledge) -> list[Piece]:
    """Return pieces that cover every law of the model. Some may hold no valid law."""
    layout.refuse_loose_shorthands()
    if not knowledge.equations and not knowledge.unlisted:
        return [Piece()]
    return restricted.pieces(
        layout,
        knowledge,
        lambda equations: _tables_of(layout, [*_sides(equations).values()]),
        lambda equations: _decomposed(layout, knowledge, equations),
    ).pieces


def _never_holds(
    layout: Layout, piece: Piece, inequality: Inequality, rng: np.random.Generator
) -> bool:
    """Say whether an inequality's parts are constant on a piece, at values that break it."""
    numerators = rng.integers(1, 2**40, (2, layout.size)).tolist()
    drawn = [RATIONALS.array([Fraction(x, 2**40) for x in row]) for row in numerators]
    try:
        law = TensorLaw(layout.tables, RATIONALS, piece.complete(RATIONALS, np.column_stack(drawn)))
        if any(len(set(law.value(x).value)) > 1 for x in inequalities.parts_of([inequality])):
            return False
        sign = inequalities.sign(inequality, lambda part: law.value(part).value[0])
    except (ZeroDivisionError, UnsettledError):
        return False
    return sign < 0 or (sign == 0 and inequality.is_strict)


def _sides(equations: Sequence[Known]) -> dict[str, Expr]:
    sides = {}
    for text, difference in equations:
        side = rational.zero_set(difference)
        if side is None:
            raise UnsettledError(
                f"The equation {text} is not written in ratios of probabilities and exact "
                "numbers, so no law could be drawn on it. One such as OR(X, Y) = 2 can be used."
            )
        sides[text] = side
    return sides


def _tables_of(layout: Layout, sides: Sequence[Expr]) -> list[set[str]]:
    """Return for each expression the nodes whose entries it depends on."""
    rng = np.random.default_rng()
    ring = Residues.random(rng)
    law = TensorLaw(layout.tables, ring, ring.draw(rng, layout.size))
    slopes = quantities.evaluate(law, sides, gradient=True)[1][:, 0].T
    return [{layout.owners[i] for i in np.flatnonzero(slope)} for slope in slopes]


def _decomposed(layout: Layout, knowledge: Knowledge, known: Sequence[Known]) -> list[Piece]:
    sides = _sides(known)
    parts = [*sides.values()]
    totals = totals_in(parts)
    rows = [row for name in _tables_in(layout, totals) for row in layout.tables[name].rows]
    ring = Polynomials([i for row in rows for i in row])
    law = Quotients(TensorLaw(layout.tables, ring, ring.point(layout.size)), cancel=True)
    chances = (law.total(total).above for total in totals if total.integrand == 1)
    positive = [chance for chance in chances if not chance.is_zero()]
    ratios = [law.value(part) for part in parts]
    equations = [ratio.above for ratio in ratios]
    components = None
    if sum(map(len, equations)) <= MAX_TERMS:
        with contextlib.suppress(UnsettledError):
            components = varieties.decompose(equations, positive + [r.below for r in ratios], rows)
    if components is None:
        raise UnsettledError(
            "No random law could be drawn from those that satisfy the known equations: they are "
            "too large, or cannot be solved for one table entry at a time."
        )
    if not components:
        raise consistency.refusal(layout.spec, knowledge.behind(sides))
    return components


def _tables_in(layout: Layout, totals: Sequence[Total]) -> tuple[str, ...]:
    """Return the nodes that the equations depend on, if their polynomials are small enough."""
    parents = independence.parents_of(layout.spec)
    conditionals = {(total.targets, total.given, tuple(dict(total.do))) for total in totals}
    nodes = layout.spec.ordered(name for each in conditionals for name in bearing(parents, *each))
    if math.prod(2 * size - 1 for size in layout.shape(nodes)) > MAX_TERMS:
        raise UnsettledError(
            f"The known equations depend on {len(nodes)} tables, too many to draw a random law "
            "that satisfies them."
        )
    return nodes
