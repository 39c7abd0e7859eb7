"""Look for a contradiction among the known equations before a formula rests on them.

The odds ratios of a table may take any positive values together. Anything else that is known may
clash with them, so a law that satisfies it all is sought.
"""

import contextlib
from dataclasses import replace
from fractions import Fraction

import numpy as np

from symident.errors import InputError, LimitError, UnsettledError
from symident.formula.known_odds import KnownOdds, ball
from symident.law.tensor import restrictions
from symident.model import expressions, independence, rational
from symident.model.expressions import Expr
from symident.model.query_reader import read_knowledge
from symident.model.question import Question
from symident.model.tables import Layout

_DIGITS = 12
_LARGEST = 10**100


def require_a_law(question: Question, rng: np.random.Generator) -> None:
    """Raise `InputError` at a contradiction, and `UnsettledError` where there seems to be one."""
    spec = question.spec
    known = KnownOdds(spec)
    is_free = not spec.latents and all(ratio.is_tabled for _, ratio, _ in known.fixed)
    is_free &= bool(spec.undeclared) or not question.knowledge.inequalities
    if spec.distributions or (not known.other_equations and (is_free or not known.fixed)):
        return
    with contextlib.suppress(LimitError):
        if spec.undeclared:
            known = KnownOdds(question.stand_in_model({}))
        exact = [item for item in known.other_equations if rational.zero_set(item[1])]
        rounded = []
        for text, ratio, value in known.fixed:
            if isinstance(value, Fraction):
                exact.append((text, expressions.subtract(ratio.expr, value)))
            elif Fraction(1, _LARGEST) < float(ball(value)) < _LARGEST:
                near = Fraction(f"{float(ball(value)):.{_DIGITS}g}")
                rounded.append((text, expressions.subtract(ratio.expr, near)))
        named = expressions.nodes_named(*(difference for _, difference in exact))
        ancestors = independence.closure(independence.parents_of(spec), named)
        layout = Layout(known.spec)
        _seek(layout, exact, ancestors.isdisjoint(spec.undeclared), rng)
        if rounded:
            _seek(layout, exact + rounded, False, rng)


def _seek(
    layout: Layout, equations: list[tuple[str, Expr]], is_exact: bool, rng: np.random.Generator
) -> None:
    """A failure proves nothing where a fraction or a few levels stand in for the real thing."""
    knowledge = replace(read_knowledge(layout.spec), quantities=(), equations=tuple(equations))
    try:
        restrictions.pieces(layout, knowledge)
    except UnsettledError:
        return
    except InputError:
        if is_exact:
            raise
        raise UnsettledError(
            "No law was found that satisfies the known equations. They may contradict each other."
        ) from None
    restrictions.inhabited_first(layout, knowledge, rng)
