"""Find whether the parameters can switch off a dependence that a restriction forbids."""

from collections.abc import Mapping
from fractions import Fraction

import sympy
from sympy import Expr
from sympy.core.function import AppliedUndef

from symident.errors import UnsettledError
from symident.model import consistency, independence
from symident.model import expressions as ex
from symident.model.consistency import Claim
from symident.model.functions import Phi, expit, symbol
from symident.model.query_reader import statements
from symident.model.restrictions import Independent, Restriction, SameLaw, sets_apart
from symident.model.spec import Spec


def require_room(spec: Spec, restriction: Restriction) -> None:
    """Stop at a restriction that sets a node apart from a parent which its family must use.

    Raises
    ------
    InputError
        If no law meets it.
    UnsettledError
        If only a cancellation, or a special value, could.
    """
    at = {symbol(name): sympy.Integer(k) for name, k in _context(restriction).items()}
    for name, law in spec.distributions.items():
        apart = [p for p in spec.nodes[name].parents if sets_apart(restriction, {name, p})]
        if not apart:
            continue
        arguments = sympy.Tuple(*law.arguments.values()).xreplace(at)
        factors = {f for x in law.positive.values() for f in sympy.Mul.make_args(x)}
        named = (x for x in arguments.free_symbols - factors if x.name in spec.parameters)
        off = {x: sympy.S.Zero for x in named if may_be(spec, x.name, "=", Fraction(0))}
        flat = arguments.xreplace(dict.fromkeys(arguments.atoms(AppliedUndef), sympy.S.Zero) | off)
        for parent in apart:
            if not flat.has(*map(symbol, spec.nodes[parent].components)):
                continue
            slopes = (_slope(x, symbol(parent)).as_coeff_Mul() for x in arguments)
            fixed = {1, *(symbol(x) for x in spec.parameters)} - off.keys()
            is_moved = any(scale != 0 and slope in fixed for scale, slope in slopes)
            if is_moved and symbol(parent) not in at and _is_of_kernel(spec, restriction, name):
                raise consistency.refusal(spec, [f"the family of {name}", restriction.text])
            raise UnsettledError(
                f"No law was found that meets {restriction.text}, since the family of {name} "
                f"depends on {parent}. Take {parent} out of that family, or drop the statement."
            )


def may_be(spec: Spec, parameter: str, sign: consistency.Sign, value: Fraction) -> bool:
    """Return False if a parameter's range, or what is known, keeps it from comparing so."""
    claims = consistency.claims_of([x for x in statements(spec).values() if x.binds_numbers])
    claim = Claim(ex.subtract(ex.Parameter(parameter), value), sign, parameter)
    return not consistency.clashing(spec, [*claims, claim], may_vanish=True)


def _context(restriction: Restriction) -> Mapping[str, int]:
    """Return the levels that all the units have of which a restriction speaks."""
    if isinstance(restriction, Independent):
        return ex.held(restriction.context)
    if isinstance(restriction, SameLaw):
        first, *others = map(ex.held, restriction.first + restriction.second)
        return {n: k for n, k in first.items() if all(x.get(n) == k for x in others)}
    return {}


def _slope(argument: Expr, x: Expr) -> Expr:
    """Return the terms of a linear predictor that hold a variable, over that variable."""
    inner = argument.args[0] if isinstance(argument, expit | Phi | sympy.exp) else argument
    return inner.as_independent(x, as_Add=True)[1] / x


def _is_of_kernel(spec: Spec, restriction: Restriction, name: str) -> bool:
    """Say whether an independence names all of a node's parents, and none of its effects."""
    if not isinstance(restriction, Independent) or spec.with_zeros or spec.is_cut_off:
        return False
    others = set(restriction.nodes) - {name}
    is_first = name not in independence.closure(independence.parents_of(spec), others)
    causes = set(spec.nodes[name].parents)
    is_free = not spec.nodes[name].forced and not restriction.context
    return is_first and is_free and others >= causes
