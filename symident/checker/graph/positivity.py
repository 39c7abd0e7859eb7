"""Whether the structural zeros leave a formula's divisors positive at every value.

A margin is a sum of products of kernels. The nodes that are summed over can always take values that
may occur. So the margin is positive if no zero of its own nodes' kernels can be met.
"""

from collections.abc import Collection, Mapping

from symident.model.expressions import Apply, Expr, Sum, Term
from symident.model.spec import Node, Spec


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
    fixed = {*names, *term.do}
    pins = {name: level for name, level in term.pins if name in fixed}
    for node in (spec.nodes[name] for name in names):
        if _may_meet_zero(node, pins):
            return False
        if all(pins.get(node.name) == rule.level for rule in node.forced):
            continue
        for forcer in (spec.nodes[name] for name in spec.forcers(node.name)):
            is_held = pins.get(forcer.name) == forcer.seen
            if not is_held and (forcer.name in fixed or forcer.zeros or forcer.is_cut_off):
                return False
    return True


def _may_meet_zero(node: Node, pins: Mapping[str, int]) -> bool:
    events = ((*zero.when, (node.name, zero.level)) for zero in node.zeros)
    return node.is_cut_off or any(all(pins.get(n, k) == k for n, k in event) for event in events)
