"""A probability as a sum over strata, for when only some strata's laws are found."""

import math
from fractions import Fraction

from symident.model import expressions as ex
from symident.model.expressions import Expr, Prob
from symident.model.spec import Spec

_MOST_STRATA = 64


def split(spec: Spec, leaf: Prob) -> Expr | None:
    """Return the same probability, from ones that are given each always-seen variable it names."""
    always = {name for name in spec.variables if name not in spec.indicator_of}
    strata = {name: levels for name, levels in leaf.joint if name in always}
    rest = tuple(item for item in leaf.joint if item[0] not in strata)
    if not rest or set(strata) <= set(ex.held(leaf.given)):
        return None
    if not all(spec.nodes[name].levels for name, _ in leaf.joint):
        return None
    if math.prod(map(len, strata.values())) > _MOST_STRATA:
        return None
    cells = (tuple((name, (k,)) for name, k in at.items()) for at in ex.grid(strata))
    joint = ex.combine("+", *(ex.combine("*", Prob(rest, cell), Prob(cell)) for cell in cells))
    return ex.combine("/", joint, Prob(leaf.given) if leaf.given else Fraction(1))
