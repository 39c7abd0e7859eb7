"""The values of a covariate at which full rank shows full rank at almost every value.

A determinant is analytic between the cuts that comparisons make, so one value speaks for each
interval. An atom speaks only for itself. The large values of a count are all alike if rescaling
the parameters turns one into another.
"""

import itertools
import math
from typing import Any

import sympy

from symident.densities.blocks import unlinked
from symident.densities.joint import Joint
from symident.model.functions import symbol

_MOST_COUNTS = 16


def values(joint: Joint, name: str) -> list[Any] | None:
    """Return values that speak for all of a covariate's, or None if no such list was found."""
    x, (*atoms, (other,)) = symbol(name), joint.cases(name)
    arguments = [
        argument.xreplace(joint.fixed)
        for child, law in joint.spec.distributions.items()
        if joint.spec.nodes[child].levels
        for argument in law.arguments.values()
    ]
    cuts = _cuts(arguments, x)
    if cuts is None:
        return None
    if _is_count(other):
        top = max([1, *(int(sympy.floor(cut)) + 1 for cut in cuts)])
        if top > _MOST_COUNTS or not _scales_out(joint, arguments, x, top):
            return None
        return [*map(sympy.Integer, range(top + 1))]
    start = sympy.S.Zero if other.is_positive else -sympy.oo
    ends = [start, *sorted(cut for cut in cuts if cut > start), sympy.oo]
    return [atom for (atom,) in atoms] + [_between(*pair) for pair in itertools.pairwise(ends)]


def may_lose_an_edge(joint: Joint) -> bool:
    """Say whether one variable's effect on another may vanish at an atom or region of a stratum."""
    spec = joint.spec
    strata = {p for r in spec.indicators for p in joint.parents[r] if p not in spec.nodes[r].hides}
    for child in set(spec.distributions).intersection(spec.variables):
        parents = joint.parents[child]
        for name in strata.intersection(parents, spec.undeclared):
            x, (*atoms, last) = symbol(name), joint.cases(name)
            others = [s for p in parents if p != name for s in joint.symbols(p)]
            others = [symbol(s.name) for s in others]
            for argument in spec.distributions[child].arguments.values():
                irregular = atoms or _is_count(last[0]) or _cuts([argument], x) != set()
                terms = sympy.Add.make_args(sympy.expand_mul(unlinked(argument)))
                if irregular and any(term.has(x) and term.has(*others) for term in terms):
                    return True
    return False


def _is_count(value: Any) -> bool:
    return bool(value.is_Symbol and value.is_nonnegative and not value.is_positive)


def _comparisons(expr: Any, x: Any) -> list[Any]:
    return [r for r in expr.atoms(sympy.core.relational.Relational) if r.has(x)]


def _cuts(arguments: list[Any], x: Any) -> set[Any] | None:
    """Return where comparisons cut a variable's range, or None if not at fixed rational points."""
    cuts = set()
    for argument in arguments:
        if any(kink.has(x) for kink in argument.atoms(sympy.Abs)):
            return None
        for relation in _comparisons(argument, x):
            gap = relation.lhs - relation.rhs
            slope, offset = gap.diff(x), gap.subs(x, 0)
            if not (slope.is_Rational and slope != 0 and offset.is_Rational):
                return None
            cuts.add(-offset / slope)
    return cuts


def _between(low: Any, high: Any) -> Any:
    """Return a value strictly inside an interval: a small whole one, and not 0, if possible."""
    near = [1, -1, *(math.floor(end) + k for end in (low, high) if end.is_finite for k in (1, -1))]
    return next((sympy.Integer(k) for k in near if low < k < high), (low + high) / 2)


def _scales_out(joint: Joint, arguments: list[Any], x: Any, top: int) -> bool:
    """Say whether a count, from `top` on, only multiplies parameters by numbers other than 0."""
    arguments = [a.xreplace({r: r.subs(x, top) for r in _comparisons(a, x)}) for a in arguments]
    large = top + sympy.Dummy(nonnegative=True)
    scaled = {}
    for product in (m for argument in arguments for m in argument.atoms(sympy.Mul)):
        scale = sympy.Mul(*(f for f in product.args if f.free_symbols == {x}))
        owners = sorted(set(product.args).intersection(joint.parameters), key=str)
        if scale != 1 and owners and scale.subs(x, large).is_nonzero:
            scaled[owners[0]] = owners[0] / scale
    return not any(argument.xreplace(scaled).has(x) for argument in arguments)
