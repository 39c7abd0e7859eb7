"""Find an odds ratio among the units that are seen.

Selection multiplies each cell of a table by its chance of being seen. If that chance is a function
of the row times a function of the column, every odds ratio stays as it was (Bartlett, Harel and
Carpenter 2015). It may take further indicators at "seen" to make it so.
"""

from symident.formula import odds
from symident.formula.steps import KeptOdds
from symident.model import independence
from symident.model.expressions import Expr
from symident.model.spec import Spec


def kept_odds(spec: Spec, expr: Expr) -> KeptOdds | None:
    """Return the step that gives an expression, if it is an odds ratio that selection keeps."""
    sides = odds.sides(spec, expr)
    if sides is None:
        return None
    (x, y), parents = sides.pair, independence.parents_of(spec)
    needed = independence.needed_seen(spec, sides.pair + sides.strata)
    ancestors = spec.ordered(independence.closure(parents, needed).intersection(spec.indicators))
    for seen in dict.fromkeys([needed, ancestors]):
        if not independence.distorting_odds_ratio(parents, [x], [y], sides.strata, seen):
            return KeptOdds(sides.pair, sides.strata, seen)
    return None
