"""Test an equation between probabilities exactly, for every state space.

Each probability is a sum of a product of kernels P(node | its parents as drawn), less those of the
nodes that are intervened on. Three moves simplify it, and each holds at every law: a kernel that
is summed over its own node is 1, a sum splits into factors that share no summed node, and equal
factors cancel. If the two sides come to the same factors, they are equal. The chain rule,
d-separation and the do-calculus all leave these factors as they are, so a true formula passes.
"""

from collections import Counter
from typing import NamedTuple

from symident.checker.graph.zeros import Zeros
from symident.checker.separation import ancestors
from symident.errors import UnsettledError
from symident.model.expressions import Apply, Expr, Names, Sum, Term
from symident.model.spec import Spec


class _Kernel(NamedTuple):
    position: int
    node: str
    ranging: frozenset[str]
    pins: frozenset[tuple[str, int]]


class _Factor(NamedTuple):
    """A product of kernels, summed over some nodes."""

    kernels: frozenset[_Kernel]
    summed: frozenset[str]

    @property
    def ranging(self) -> frozenset[str]:
        return frozenset[str]().union(*(kernel.ranging for kernel in self.kernels))


def are_equal(spec: Spec, left: Term, right: Expr) -> bool:
    """Say whether the graph makes a probability equal to a formula, whose divisors are not 0."""
    zeros = Zeros(spec)
    zeros.require_none(left.given if left.do else ())
    difference = _factors(zeros, right, is_divisor=False)
    difference.subtract(_conditional(spec, left))
    return not any(difference.values())


def _factors(zeros: Zeros, expr: Expr, is_divisor: bool) -> Counter[_Factor]:
    spec, powers = zeros.spec, Counter[_Factor]()
    match expr:
        case Term():
            below, pins = expr.nodes if is_divisor else expr.given, dict(expr.pins)
            zeros.require_positive(below, pins)
            if _may_vanish(spec, below, pins):
                raise UnsettledError("a divisor may be 0, because dropout is monotone.")
            return _conditional(spec, expr)
        case Sum(over, body):
            return _summed(_factors(zeros, body, is_divisor), frozenset(over))
        case Apply("/", (top, bottom)):
            powers = _factors(zeros, top, is_divisor)
            powers.subtract(_factors(zeros, bottom, is_divisor=True))
        case Apply(_, factors):
            for factor in factors:
                powers.update(_factors(zeros, factor, is_divisor))
    return powers


def _may_vanish(spec: Spec, nodes: Names, pins: dict[str, int]) -> bool:
    """Say whether an event may have a visit that is seen after one that is missed."""
    late = [name for name in nodes if pins.get(name) != 1 - spec.nodes[name].seen]
    return any(pins.get(r) != spec.nodes[r].seen for r in spec.forcers(*late) if r in nodes)


def _conditional(spec: Spec, term: Term) -> Counter[_Factor]:
    graph = {name: () if name in term.do else node.parents for name, node in spec.nodes.items()}

    def margin(nodes: Names) -> Counter[_Factor]:
        pins = {pin for pin in term.pins if pin[0] in nodes + term.do}
        needed, kernels = ancestors(graph, nodes).difference(term.do), []
        for name in needed:
            family = frozenset((name, *graph[name]))
            held = frozenset(pin for pin in pins if pin[0] in family)
            kernels.append(_Kernel(spec.position[name], name, family.difference(dict(held)), held))
        return _simplified(kernels, needed.difference(nodes))

    powers = margin(term.targets + term.given)
    powers.subtract(margin(term.given))
    return powers


def _summed(powers: Counter[_Factor], over: frozenset[str]) -> Counter[_Factor]:
    """Join the factors that depend on the summed nodes into one sum."""
    inside = [x for x, power in powers.items() if power and over & (x.ranging - x.summed)]
    kernels = [kernel for factor in inside for kernel in factor.kernels]
    uses = Counter(name for factor in inside for name in factor.ranging)
    bound = [name for factor in inside for name in factor.summed]
    is_clashing = any(uses[name] > 1 or name in over for name in bound)
    is_repeating = len({kernel.node for kernel in kernels}) < len(kernels)
    if is_clashing or is_repeating or any(powers[factor] != 1 for factor in inside):
        raise UnsettledError("one of its sums is not the margin of a law.")
    powers.subtract(inside)
    powers.update(_simplified(kernels, set(over).union(bound)))
    return powers


def _simplified(kernels: list[_Kernel], summed: set[str]) -> Counter[_Factor]:
    """Drop the kernels that sum to 1, last node first, and split the rest into factors."""
    plain, sums, used = [], list[_Factor](), set[str]()
    for kernel in sorted(kernels, key=lambda kernel: -kernel.position):
        if kernel.node in (summed & kernel.ranging) and kernel.node not in used:
            summed.remove(kernel.node)
            continue
        used |= kernel.ranging
        factor = _Factor(frozenset([kernel]), kernel.ranging & summed)
        if not factor.summed:
            plain.append(factor)
            continue
        for other in [other for other in sums if other.summed & factor.summed]:
            sums.remove(other)
            factor = _Factor(factor.kernels | other.kernels, factor.summed | other.summed)
        sums.append(factor)
    if not summed <= used:
        raise UnsettledError("one of its sums is over a node that the terms do not depend on.")
    return Counter(plain + sums)
