"""Show that a criss-cross hides the law of a finite cause.

Take X -> Y, X -> R_Y -> R_X <- Y, with X finite. Multiply p(x) by r(x), and divide P(R_Y=1 | x) by
it: the units with Y seen keep their density. Of the others, the data give p(x) P(R_Y=0 | x) h(x),
where h(x) is the mean over y of P(R_X=1 | y, R_Y=0). If the laws of Y given each x are linearly
independent, small changes in that probability move h in every direction, and so make up for r.
Two different laws are independent, as are any number of different normal ones.
"""

import itertools

from symident.budget import rewrite
from symident.law.closed_form.joint import ClosedFormLaw
from symident.law.closed_form.strata import is_almost_never_zero


def cause(joint: ClosedFormLaw) -> str | None:
    """Return the variable whose law the two unrestricted indicators can hide, if there is one."""
    spec = joint.spec
    if len(spec.nodes) != 4 or len(spec.indicator_of) != 2 or len(spec.indicators) != 2:
        return None
    x, y = spec.variables
    first, second = spec.indicator_of[y], spec.indicator_of[x]
    is_drawn = x in joint.parents[first] and {y, first} <= set(joint.parents[second])
    is_free = spec.distributions.keys().isdisjoint(spec.indicators) and not spec.with_zeros
    law, levels = spec.distributions.get(y), joint.cases(x)
    if not (is_drawn and is_free and law and spec.nodes[x].levels):
        return None
    if len(levels) > 2 and not law.normal:
        return None
    for a, b in itertools.combinations(levels, 2):
        gaps = (joint.at(u, {x: a}) - joint.at(u, {x: b}) for u in law.arguments.values())
        if not any(is_almost_never_zero(joint, rewrite.expand(gap)) for gap in gaps):
            return None
    return x


def note(joint: ClosedFormLaw, name: str) -> str:
    first, second = joint.spec.indicators
    return (
        f"{first} and {second} can together make up for any small change in the law of {name}. "
        "That holds for every mechanism whose probabilities are bounded away from 0 and 1."
    )
