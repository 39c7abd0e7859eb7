"""Functions of the variables: what stands inside E[ ], and the events inside P( ).

With comparisons against numbers, such a function is a polynomial on each piece between the cuts.
One more point than its degree, in each piece, then shows exactly whether it is constant. That is
how P(Y=1) is 0 for a continuous Y, P(Y>-1) is 1 for a Gamma, and E[Y] - E[Y] is 0.
"""

import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction

from symident.errors import InputError
from symident.model import expressions as ex
from symident.model.expressions import Among, Apply, Comparison, Expr, Settings, Variable
from symident.model.spec import Spec
from symident.model.supports import support_of

COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MAX_POINTS = 4_096
_NOT_EXACT = "Inside E[ ], a variable with levels takes arithmetic and comparisons only."

Point = Mapping[str, Fraction | str]
"""For each node or component: the position of its level, or its value if it has no levels."""


def parts(expr: Expr) -> Iterator[Expr]:
    """Yield an integrand and everything inside it."""
    yield expr
    if isinstance(expr, Apply):
        for arg in expr.args:
            yield from parts(arg)
    elif isinstance(expr, Comparison):
        for side in (expr.left, expr.right):
            if not isinstance(side, str):
                yield from parts(side)


def nodes_in(*exprs: Expr) -> set[str]:
    return {p.node for expr in exprs for p in parts(expr) if isinstance(p, Variable | Among)}


def averaged(expr: Expr) -> list[Variable]:
    """Return the variables whose values are used, other than in a comparison with a constant."""
    if isinstance(expr, Apply):
        return [variable for arg in expr.args for variable in averaged(arg)]
    if isinstance(expr, Comparison) and expr.cut is None:
        return [part for part in parts(expr) if isinstance(part, Variable)]
    return [expr] if isinstance(expr, Variable) else []


def within_levels(event: Iterable[tuple[str, Iterable[int]]]) -> Expr:
    return product(Among(name, tuple(sorted(levels))) for name, levels in event)


def product(factors: Iterable[Expr]) -> Expr:
    return ex.combine("*", *([factor for factor in factors if factor != 1] or [Fraction(1)]))


def value(expr: Expr, point: Point) -> Fraction:
    """Return an integrand's exact value."""
    return ex.interpret(expr, lambda leaf: _leaf_value(leaf, point), _exactly)


def _leaf_value(leaf: Expr, point: Point) -> Fraction:
    if isinstance(leaf, Among):
        return Fraction(point[leaf.node] in leaf.levels)
    if isinstance(leaf, Comparison):
        if not isinstance(leaf.right, str):
            sides = value(leaf.left, point), value(leaf.right, point)
            return Fraction(COMPARISONS[leaf.sign](*sides))
        if leaf.sign in ("==", "!="):
            assert isinstance(leaf.left, Variable)
            return Fraction(COMPARISONS[leaf.sign](point[leaf.left.component], leaf.right))
    if isinstance(leaf, Variable):
        x = point[leaf.component]
        return _number(leaf.values[int(x)] if leaf.values else x)
    return _number(leaf)


def _exactly(op: str, args: list[Fraction]) -> Fraction:
    if op in ex.FUNCTIONS:
        raise InputError(_NOT_EXACT)
    return _number(ex.power(*args) if op == "^" else ex.combine(op, *args))


def _number(x: Expr | str) -> Fraction:
    if not isinstance(x, Fraction):
        raise InputError(_NOT_EXACT)
    return x


def values_taken(spec: Spec, expr: Expr, within: Expr, fixed: Settings) -> set[Fraction] | None:
    """Return some values that an integrand takes where `within` is 1, or None if that is unclear.

    There is one value only if the integrand is constant there, and none if `within` never holds.
    """
    pinned = {name: x for name, x in fixed if isinstance(x, Fraction | str)}
    both = Apply("*", (expr, within))
    options: dict[str, list[Point]] = {}
    for part in parts(both):
        if isinstance(part, Among | Variable) and (listed := _listed_points(spec, part.node)):
            options[part.node] = listed
        elif isinstance(part, Variable) and part.component not in options:
            is_free = part.node not in dict(fixed)
            points = _telling_points(spec, both, part) if is_free else None
            points = [pinned[part.node]] if part.node in pinned else points
            if points is None:
                return None
            options[part.component] = [{part.component: x} for x in points]
    if math.prod(map(len, options.values())) > _MAX_POINTS:
        return None
    choices = itertools.product(*options.values())
    grid = ({key: x for point in choice for key, x in point.items()} for choice in choices)
    taken: set[Fraction] = set()
    try:
        for point in (point for point in grid if value(within, point)):
            taken.add(value(expr, point))
            if len(taken) > 1:
                break
    except InputError:
        return None
    return taken


def _listed_points(spec: Spec, name: str) -> list[Point]:
    """Return each level of a node, or each value of a finite vector. Any other node has none."""
    node, law = spec.nodes[name], spec.distributions.get(name)
    if law and node.dimension:
        return [{f"{name}[{k}]": Fraction(x) for k, x in enumerate(xs, 1)} for xs in law.points]
    return [{name: Fraction(k)} for k in range(len(node.levels))]


def _telling_points(spec: Spec, expr: Expr, variable: Variable) -> list[Fraction | str] | None:
    """Return values of a variable with no levels that fix a function of it, if there are such."""
    cuts = []
    for part in parts(expr):
        if isinstance(part, Comparison) and variable in parts(part):
            if part.cut is None:
                return None
            cuts.append(part.cut)
        elif isinstance(part, Apply) and part.op == "/" and variable in averaged(part.args[1]):
            return None
    if words := [cut for cut in cuts if isinstance(cut, str)]:
        return [*words, ""] if len(words) == len(cuts) else None
    pieces = support_of(spec, variable.node).pieces(x for x in cuts if isinstance(x, Fraction))
    count = _degree(expr, variable) + 1
    if count * len(pieces) > _MAX_POINTS:
        return None
    return [x for piece in pieces for x in piece.values(count)]


def _degree(expr: Expr, variable: Variable) -> int:
    if not isinstance(expr, Apply):
        return int(expr == variable)
    degrees = [_degree(arg, variable) for arg in expr.args]
    if expr.op == "^":
        return degrees[0] * int(value(expr.args[1], {}))
    return max(degrees) if expr.op == "+" else sum(degrees)


def cancelled(spec: Spec, total: Expr) -> Expr:
    """Return a sum with a number in place of each set of its integrals that adds up to one."""
    groups: dict[tuple[Expr, ex.Integral, ex.Event], list[tuple[Expr, Expr]]] = {}
    rest: list[Expr] = []
    for scale, leaf in ex.summands(total):
        scaled = product([scale, leaf])
        if isinstance(leaf, ex.Prob | ex.Causal) and leaf.integral and not leaf.integral.point:
            integral = leaf.integral
            integrand = product([scale, integral.integrand, within_levels(integral.on(leaf.event))])
            within = product([integral.within, within_levels(integral.on(leaf.given))])
            do = integral.on(leaf.do) if isinstance(leaf, ex.Causal) else ()
            key = within, replace(integral, integrand=within, nodes=(), is_probability=False), do
            groups.setdefault(key, []).append((scaled, integrand))
        else:
            rest.append(scaled)
    is_changed = False
    for (within, integral, _), members in groups.items():
        terms, integrands = zip(*members, strict=True)
        taken = values_taken(spec, ex.combine("+", *integrands), within, integral.given)
        if taken and len(taken) == 1:
            is_changed = True
            rest += taken
        else:
            rest += terms
    return ex.combine("+", *rest) if is_changed else total
