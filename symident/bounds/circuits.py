"""Write a logistic or log-linear model by equations that also hold at its limits.

Such a model makes products of table entries equal: with no interaction, one stratum's odds ratio is
another's. Ranges end, and likelihoods peak, where a coefficient is infinite, and there those ratios
are 0/0. Clearing the denominators would let in laws that are no limit of the model. So each circuit
is stated: each implied equation on a minimal set of entries. The circuits cut out just the closure
of the model (Eisenbud and Sturmfels 1996). Other equations stay as they are, and `limits` tests the
laws that they let in.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np
from flint import fmpz_mat

from symident.errors import LimitError
from symident.model import expressions as ex
from symident.model.expressions import Apply, Expr, Prob
from symident.model.tables import Layout
from symident.numerics import jets

MAX_CIRCUITS = 200
MAX_DEGREE = 12
_MAX_SUBSETS = 5_000
_ROUNDING = 1e-11

Ratio = tuple[Expr, Expr]

_Form = Literal["number", "product", "logarithm", "other"]
_RULES: dict[tuple[str, ...], _Form] = {
    **{(op, "product"): "product" for op in ("*", "/", "^", "sqrt")},
    ("log", "product"): "logarithm",
    ("+", "logarithm"): "logarithm",
    ("exp", "logarithm"): "product",
}
"""The form of an operation's result, from the one form of its arguments that are not numbers."""


class _Binomial(NamedTuple):
    """The sum of exponent * log(entry), plus the constant, is 0."""

    exponents: dict[Expr, int]
    constant: float


def with_circuits(layout: Layout, equations: Sequence[Expr]) -> list[Expr]:
    """Return the equations, with circuits in place of those that equate products of entries."""
    kept: list[Expr] = []
    groups: list[list[_Binomial]] = []
    ties = _ties(layout, equations)
    for equation in equations:
        binomial = _binomial(layout, _in_entries(layout, equation, ties))
        if binomial is None:
            kept.append(equation)
            continue
        linked = [group for group in groups if set(_entries(group)) & set(binomial.exponents)]
        merged = [*itertools.chain(*linked), binomial]
        kernel, nullity = _matrix(merged).nullspace()
        if not nullity:
            groups = [*(group for group in groups if group not in linked), merged]
        elif abs(sum(int(kernel[k, 0]) * b.constant for k, b in enumerate(merged))) > _ROUNDING:
            # It contradicts the others. One that follows from them is left out, as it may be 0/0.
            kept.append(equation)
    circuits = [circuit for group in groups for circuit in _circuits(group)]
    if len(circuits) > MAX_CIRCUITS:
        raise _too_large()
    return kept + [_difference(circuit) for circuit in circuits]


def holds_at_zero(equation: Expr) -> bool:
    """Say whether an equation could hold as 0 = 0. A logarithm, or a ratio set to 2, could not."""
    return not {"number", "logarithm"} & set(map(_form, _terms(equation)))


def cleared(layout: Layout, equation: Expr) -> Expr:
    """Multiply an equation by its denominators, so that it has a value at 0/0. Nothing cancels."""

    def leaf(part: Expr) -> Ratio:
        if isinstance(part, Prob) and part.given and not layout.entry_of(part):
            return Prob(part.joint), Prob(part.given)
        return part, Fraction(1)

    return as_ratio(_in_entries(layout, equation, {}), leaf)[0]


def as_ratio(
    expr: Expr, leaf: Callable[[Expr], Ratio], odds_ratio: Callable[[Apply], Ratio] | None = None
) -> Ratio:
    """Return a numerator and a denominator, given those of each leaf."""

    def apply(op: str, ratios: list[Ratio]) -> Ratio:
        above, below = zip(*ratios, strict=True)
        if op == "+":
            distinct = dict.fromkeys(below)
            terms = (ex.combine("*", a, *(d for d in distinct if d != b)) for a, b in ratios)
            return ex.combine("+", *terms), ex.combine("*", *distinct)
        if op == "*":
            return ex.combine("*", *above), ex.combine("*", *below)
        if op == "/":
            return ex.combine("*", above[0], below[1]), ex.combine("*", below[0], above[1])
        if op == "^":
            return ex.power(above[0], above[1]), ex.power(below[0], above[1])
        return Apply(op, tuple(ex.combine("/", *ratio) for ratio in ratios)), Fraction(1)

    return ex.interpret(expr, leaf, apply, odds_ratio)


def _ties(layout: Layout, equations: Sequence[Expr]) -> dict[Expr, Expr]:
    """Map each entry that is said to equal another to one of its class. Complements follow."""
    ties: dict[Expr, Expr] = {}
    for equation in equations:
        sides = [e for e in ex.leaves(equation) if isinstance(e, Prob) and layout.entry_of(e)]
        if len(sides) != 2 or equation != ex.subtract(*sides):
            continue
        pairs = [sides]
        if layout.shape(tuple(side.event[0][0] for side in sides)) == (2, 2):
            pairs.append([_complement(side) for side in sides])
        for pair in pairs:
            first, second = (ties.get(side, side) for side in pair)
            ties = {entry: second if tied == first else tied for entry, tied in ties.items()}
            ties[first] = second
    return ties


def _complement(entry: Prob) -> Prob:
    ((name, (level,)),) = entry.event
    return Prob(((name, (1 - level,)),), entry.given)


def _in_entries(layout: Layout, equation: Expr, ties: Mapping[Expr, Expr]) -> Expr:
    """Write tied entries as one, and an odds ratio in its form that is made of entries, if any."""

    def form(ratio: Apply) -> Expr:
        best = max(ratio.args, key=lambda each: all(map(layout.entry_of, ex.leaves(each))))
        return _in_entries(layout, best, ties)

    return ex.interpret(
        equation, lambda leaf: ties.get(leaf, leaf), lambda op, args: Apply(op, tuple(args)), form
    )


def _binomial(layout: Layout, equation: Expr) -> _Binomial | None:
    """Return an equation on the logarithmic scale, if it is linear there and relates entries.

    Its constant and its exponents are then its value and gradient where each entry is 1.
    """
    leaves = dict.fromkeys(ex.leaves(equation))
    entries: list[Expr] = [leaf for leaf in leaves if not isinstance(leaf, Fraction)]
    if len(entries) < 2 or not all(map(layout.entry_of, entries)):
        return None

    def at_one(leaf: Expr) -> jets.Differentiated:
        value = float(leaf) if isinstance(leaf, Fraction) else 1.0
        return value, np.array([leaf == entry for entry in entries], float)

    difference = _in_logarithms(equation)
    if _form(difference) != "logarithm":
        return None
    with np.errstate(all="ignore"):
        constant, gradient = ex.interpret(difference, at_one, jets.compose)
    if not np.isfinite([constant, *gradient]).all():
        return None
    weights = [Fraction(weight).limit_denominator(1_000) for weight in gradient.tolist()]
    if not any(weights) or np.abs(gradient - np.array(weights, float)).max() > 1e-14:
        return None
    scale = math.lcm(*(weight.denominator for weight in weights))
    exponents = {entry: int(scale * w) for entry, w in zip(entries, weights, strict=True) if w}
    return _Binomial(exponents, scale * float(constant))


def _terms(equation: Expr) -> list[Expr]:
    """Return the terms of a sum, with its numbers added up, and left out if that gives 0."""
    terms = [ex.combine("*", *pair) for pair in ex.summands(equation)]
    number = sum((term for term in terms if isinstance(term, Fraction)), Fraction(0))
    varying: list[Expr] = [term for term in terms if not isinstance(term, Fraction)]
    return [*varying, number] if number else varying


def _in_logarithms(equation: Expr) -> Expr:
    """Write a + b = 0 as log(-a/b) = 0, if those are products."""
    match _terms(equation):
        case [first, second] if _form(first) != "logarithm":
            return Apply("log", (Apply("/", (first, ex.combine("*", Fraction(-1), second))),))
    return equation


def _form(expr: Expr) -> _Form:
    """Say whether this is a number, a product of powers of entries, or the logarithm of one."""

    def apply(op: str, forms: list[_Form]) -> _Form:
        varying = [form for form in forms if form != "number"]
        is_scaled = len(varying) == 1 and (op == "*" or (op == "/" and forms[1] == "number"))
        if is_scaled or not varying:
            return varying[0] if varying else "number"
        return _RULES.get((op, *set(varying)), "other")

    return ex.interpret(expr, lambda e: "number" if isinstance(e, Fraction) else "product", apply)


def _entries(group: Sequence[_Binomial]) -> list[Expr]:
    return list(dict.fromkeys(entry for binomial in group for entry in binomial.exponents))


def _matrix(group: Sequence[_Binomial]) -> fmpz_mat:
    """Return the exponents, with a row for each entry and a column for each equation."""
    return fmpz_mat([[b.exponents.get(entry, 0) for b in group] for entry in _entries(group)])


def _circuits(group: Sequence[_Binomial]) -> Iterator[_Binomial]:
    """Of k independent equations, a circuit is a combination that drops k - 1 independent rows."""
    entries, matrix, count = _entries(group), _matrix(group), len(group)
    # An entry and its complement have opposite rows, and are dropped together.
    rows = dict.fromkeys(max(tuple(row), tuple(-x for x in row)) for row in matrix.tolist())
    if math.comb(len(rows), count - 1) > _MAX_SUBSETS:
        raise _too_large()
    supports = set()
    for dropped in itertools.combinations(rows, count - 1):
        kernel, nullity = fmpz_mat(count - 1, count, [*itertools.chain(*dropped)]).nullspace()
        weights = [int(kernel[k, 0]) for k in range(count)]
        powers = [int(x) for x in (matrix * fmpz_mat(count, 1, weights)).entries()]
        support = tuple(map(bool, powers))
        if nullity == 1 and support not in supports:
            supports.add(support)
            divisor = math.gcd(*powers)
            constant = sum(w * b.constant for w, b in zip(weights, group, strict=True))
            exponents = {e: p // divisor for e, p in zip(entries, powers, strict=True) if p}
            yield _Binomial(exponents, constant / divisor)


def _difference(circuit: _Binomial) -> Expr:
    """Return one product less the other, with the larger coefficient 1."""
    sides = []
    for sign in (1, -1):
        powers = {e: sign * power for e, power in circuit.exponents.items() if sign * power > 0}
        if sum(powers.values()) > MAX_DEGREE:
            raise _too_large()
        coefficient = Fraction(math.exp(min(sign * circuit.constant, 0)))
        factors = [entry for entry, power in powers.items() for _ in range(power)]
        sides.append(ex.combine("*", coefficient, *factors))
    return ex.subtract(*sides)


def _too_large() -> LimitError:
    return LimitError(
        f"The regressions tie too many rows together for bounds: the limit is {MAX_CIRCUITS} "
        f"equations, of degree {MAX_DEGREE}. A node with no family has a free table, and so a "
        "range that is at least as wide."
    )
