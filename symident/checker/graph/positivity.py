"""Whether the structural zeros leave a formula's divisors positive at every value.

A margin is a sum of products of kernels. The nodes that are summed over can always take values that
may occur. So only the zeros of the margin's own nodes can make it 0. They are tried cell by cell.
"""

import math
from collections.abc import Collection

from symident.model.expressions import Apply, Expr, Sum, Term, grid
from symident.model.queries import MAX_CELLS
from symident.model.spec import Spec


def is_defined(spec: Spec, expr: Expr, is_divisor: bool = False) -> bool:
    """Say whether a formula conditions on, and divides by, nothing that can be 0."""
    match expr:
        case Term(targets, given):
            return is_positive(spec, expr, targets + given if is_divisor else given)
        case Sum(_, body):
            return is_defined(spec, body, is_divisor)
        case Apply("/", (top, bottom)):
            return is_defined(spec, top, is_divisor) and is_defined(spec, bottom, True)
        case Apply("*", factors):
            return all(is_defined(spec, factor, is_divisor) for factor in factors)
    return False


def is_positive(spec: Spec, term: Term, names: Collection[str]) -> bool:
    """Say whether some of a term's nodes can take all the values that it allows them, together."""
    nodes = [spec.nodes[name] for name in names]
    if not any(node.every_zero or node.is_cut_off for node in nodes):
        return True
    if any(spec.nodes[name].is_cut_off for name in (*names, *spec.with_zeros)):
        return False
    pins, fixed = dict(term.pins), {*names, *term.do}.intersection(spec.with_zeros)
    options = {n: [pins[n]] if n in pins else range(spec.level_count(n)) for n in fixed}
    if math.prod(map(len, options.values())) > MAX_CELLS:
        return False
    return all(spec.possible(cell, fixed.intersection(term.do)) for cell in grid(options))
