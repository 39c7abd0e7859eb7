"""The one tree of queries, known statements and the lines of a formula.

`Apply` is the only inner node, and `interpret` the walk that computes with it. A query's leaves
are numbers, such as `Prob`. A formula's are `Term` and `Sum`, functions of the nodes left free.
"""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import TypeVar

from symident.errors import InputError, LimitError

T = TypeVar("T")

MAX_POWER = 64
MAX_DIGITS = 1_000

Names = tuple[str, ...]
Pins = tuple[tuple[str, int], ...]
"""Nodes, each with the position of one of its levels."""
Event = tuple[tuple[str, tuple[int, ...]], ...]
"""Nodes sorted by name, each with the levels that the event allows."""

FUNCTIONS = ("exp", "log", "sqrt", "expit", "Phi")
"""The one-to-one functions that a query may use."""

_OPERATORS = {"+": operator.add, "*": operator.mul, "/": operator.truediv, "^": operator.pow}


@dataclass(frozen=True)
class Variable:
    """Inside a mean, the value of a node or of one of its components."""

    node: str
    component: str
    values: tuple[Fraction, ...] = ()
    """What its levels count as, if it has any."""


@dataclass(frozen=True)
class Among:
    """Inside a mean, 1 where a node is at one of some levels, and else 0."""

    node: str
    levels: tuple[int, ...]


@dataclass(frozen=True)
class Comparison:
    """Inside a mean, 1 where a comparison holds, and else 0. The right side may be a word."""

    sign: str
    left: "Expr"
    right: "Expr | str"

    @property
    def cut(self) -> Fraction | str | None:
        """The right side, if this compares one variable with a plain number or a word."""
        if isinstance(self.left, Variable) and isinstance(self.right, Fraction | str):
            return self.right
        return None


Settings = tuple[tuple[str, "Expr | str"], ...]
"""Nodes with no levels, sorted by name, each with a number or a word."""


@dataclass(frozen=True)
class Integral:
    """What a term says of the nodes with no levels: E[integrand | within, given, do(do)].

    The term's own events add what it says of the nodes that have levels.
    """

    integrand: "Expr" = Fraction(1)
    within: "Expr" = Fraction(1)
    """The product of the comparisons that are conditioned on."""
    given: Settings = ()
    do: Settings = ()
    point: Settings = ()
    """Values whose density is taken, as in an odds ratio."""
    nodes: tuple[str, ...] = ()
    """The nodes with no levels."""
    is_probability: bool = False

    def on(self, event: Event) -> Event:
        """Return the part of one of the term's events that is about nodes with levels."""
        return tuple(item for item in event if item[0] not in self.nodes)


@dataclass(frozen=True)
class Prob:
    """P(event | given). The two name different nodes, or nested sets of levels.

    A node with no levels stands at 0 where it is held at a value, and else at 0 and 1. The events
    then only outline the conditional law that is needed, and `integral` gives the meaning.
    """

    event: Event
    given: Event = ()
    integral: Integral | None = None

    @property
    def joint(self) -> Event:
        return tuple(sorted((dict(self.given) | dict(self.event)).items()))


@dataclass(frozen=True)
class Apply:
    """An operator or a function. The arguments of "either" are equal at every law."""

    op: str
    args: tuple["Expr", ...]


@dataclass(frozen=True)
class Parameter:
    """A parameter that a family names."""

    name: str


@dataclass(frozen=True)
class Causal:
    """P(event | do(do), given)."""

    event: Event
    given: Event
    do: Event
    integral: Integral | None = None

    @property
    def joint(self) -> Event:
        return Prob(self.event, self.given).joint


@dataclass(frozen=True)
class Mediated:
    """The outcome's mean under the `direct` treatment, with the `indirect` one's mediator."""

    treatment: str
    mediator: str
    outcome: str
    values: tuple[Fraction, ...]
    """What the outcome's levels count as, if it has any."""
    covariates: tuple[str, ...] | None
    """Those that give sequential ignorability, or None if none do."""
    direct: int
    indirect: int


@dataclass(frozen=True)
class Term:
    """In a formula, P(targets | do(do), given), with some of those nodes held at a level."""

    targets: Names
    given: Names = ()
    pins: Pins = ()
    do: Names = ()
    symbol: str = "P"
    """Any other symbol names a function, defined by an earlier line, of the `given` nodes."""
    treatments: tuple[int, ...] = ()
    """For the outcome's law in two worlds, its own level of the treatment and the mediator's."""

    @property
    def nodes(self) -> Names:
        return self.targets + self.given + self.do


@dataclass(frozen=True)
class Sum:
    """In a formula, a sum or an integral over the values of some nodes."""

    over: Names
    body: "Expr"


Expr = (
    Apply
    | Fraction
    | (Prob | Parameter | Causal | Mediated)
    | (Variable | Among | Comparison)
    | (Term | Sum)
)


def held(event: Event) -> dict[str, int]:
    """Return the nodes that an event holds at one level."""
    return {name: levels[0] for name, levels in event if len(levels) == 1}


def grid(options: Mapping[str, Iterable[T]]) -> Iterator[dict[str, T]]:
    """Yield each way to choose one option for every name. The last name varies fastest."""
    return (dict(zip(options, cell, strict=True)) for cell in itertools.product(*options.values()))


def leaves(expr: Expr) -> list[Expr]:
    return (
        [leaf for arg in expr.args for leaf in leaves(arg)] if isinstance(expr, Apply) else [expr]
    )


def is_probability(expr: Expr) -> bool:
    """Say whether a term lies between 0 and 1, as the outline of a mean does not."""
    return isinstance(expr, Prob | Causal) and (not expr.integral or expr.integral.is_probability)


def averaged_variable(expr: Expr) -> Variable | None:
    """Return the Y of E[Y | X=1], if Y has no levels and each condition is one level or number."""
    if not isinstance(expr, Prob | Causal) or expr.integral is None:
        return None
    integral = expr.integral
    is_held = (
        integral.within == 1
        and all(len(levels) == 1 for _, levels in expr.given)
        and all(isinstance(x, Fraction) for _, x in integral.given + integral.do)
    )
    variable = integral.integrand
    return variable if is_held and isinstance(variable, Variable) and not variable.values else None


def conditional_of(expr: Expr) -> tuple[Names, Names, Names] | None:
    """Return the targets, conditions and interventions of the law that a term is computed from.

    A node that is given only as a set of levels must be weighed, so it is a target too.
    """
    if not isinstance(expr, Prob | Causal):
        return None
    given = tuple(held(expr.given))
    do = tuple(dict(expr.do)) if isinstance(expr, Causal) else ()
    return tuple(name for name, _ in expr.joint if name not in given), given, do


def nodes_named(*exprs: Expr) -> Names:
    """Return the nodes that the probabilities, means and effects of some expressions are about."""
    named: list[str] = []
    for leaf in (leaf for expr in exprs for leaf in leaves(expr)):
        if isinstance(leaf, Mediated):
            named += [leaf.treatment, leaf.mediator, leaf.outcome, *(leaf.covariates or ())]
        named += [name for group in conditional_of(leaf) or () for name in group]
    return tuple(dict.fromkeys(named))


def combine(op: str, *args: Expr) -> Expr:
    """Apply +, * or /, working out the result if the arguments are plain numbers."""
    if op == "/" and args[1] == 0:
        raise InputError("This divides by zero.")
    if (op == "*" and 0 in args) or (op == "/" and args[0] == 0):
        return Fraction(0)
    numbers = [arg for arg in args if isinstance(arg, Fraction)]
    if len(numbers) == len(args):
        return _bounded(arithmetic(op, numbers))
    return args[0] if len(args) == 1 else Apply(op, args)


def subtract(left: Expr, right: Expr) -> Expr:
    return combine("+", left, combine("*", Fraction(-1), right))


def power(base: Expr, exponent: Expr) -> Expr:
    if not isinstance(exponent, Fraction) or exponent.denominator != 1:
        raise InputError("A power must be a whole number. For a square root, write sqrt( ).")
    if abs(exponent) > MAX_POWER:
        raise LimitError(f"A power may be at most {MAX_POWER}.")
    if exponent < 0:
        return combine("/", Fraction(1), power(base, -exponent))
    if isinstance(base, Fraction):
        return _bounded(base ** int(exponent))
    return Apply("^", (base, exponent)) if exponent else Fraction(1)


def interpret(
    expr: Expr,
    leaf: Callable[[Expr], T],
    apply: Callable[[str, list[T]], T],
    odds_ratio: Callable[[Apply], T] | None = None,
) -> T:
    """Compute an expression in any type, from its leaves and that type's operations.

    Parameters
    ----------
    expr : Expr
        A query's cell, a side of a known statement, or a side of a formula's line.
    leaf : callable
        Gives the value of anything that is not an `Apply`.
    apply : callable
        Gives the value of an operator or a function from those of its arguments.
    odds_ratio : callable, optional
        Gives the value of an odds ratio, which has two equal forms. By default it is the first's.

    Returns
    -------
    object
        What `leaf` or `apply` gives for the root.
    """
    if not isinstance(expr, Apply):
        return leaf(expr)
    if expr.op == "either":
        return odds_ratio(expr) if odds_ratio else interpret(expr.args[0], leaf, apply)
    return apply(expr.op, [interpret(arg, leaf, apply, odds_ratio) for arg in expr.args])


def arithmetic(op: str, args: list[T]) -> T:
    """Apply +, *, / or ^ to numbers of any type that has Python's operators."""
    return reduce(_OPERATORS[op], args)


def substituted(expr: Expr, leaf: Callable[[Expr], Expr]) -> Expr:
    """Return the same arithmetic on other leaves."""

    def both_forms(ratio: Apply) -> Expr:
        return Apply(ratio.op, tuple(substituted(form, leaf) for form in ratio.args))

    return interpret(expr, leaf, lambda op, args: Apply(op, tuple(args)), both_forms)


def degree(expr: Expr) -> int:
    """Bound the degree of an expression's numerator and denominator in its probabilities."""
    if isinstance(expr, Mediated):
        return 2**14  # Three probabilities for each cell that it may sum over.
    if not isinstance(expr, Apply):
        return int(not isinstance(expr, Fraction))
    if expr.op in ("either", "^"):
        return degree(expr.args[0]) * (_exponent(expr) if expr.op == "^" else 1)
    return sum(map(degree, expr.args))


def height(expr: Expr) -> int:
    """Bound the bits that an expression's constants and sums add to its coefficients."""
    if not isinstance(expr, Apply):
        return _bits(expr) if isinstance(expr, Fraction) else 0
    repeats = _exponent(expr) if expr.op == "^" else 1
    return repeats * sum(height(arg) + 1 for arg in expr.args)


def _exponent(expr: Apply) -> int:
    exponent = expr.args[1]
    assert isinstance(exponent, Fraction)
    return int(exponent)


def summands(expr: Expr, scale: Fraction = Fraction(1)) -> list[tuple[Fraction, Expr]]:
    """Return the terms of a sum, each with the number that multiplies it."""
    match expr:
        case Apply("+", args):
            return [term for arg in args for term in summands(arg, scale)]
        case Apply("/", (above, Fraction() as below)):
            return summands(above, scale / below)
        case Apply("*", args):
            numbers = [arg for arg in args if isinstance(arg, Fraction)]
            others = [arg for arg in args if not isinstance(arg, Fraction)]
            if len(others) == 1:
                return summands(others[0], math.prod(numbers, start=scale))
    return [(scale, expr)]


def collected(expr: Expr) -> dict[Expr, Fraction]:
    """Return the multiple of each distinct term in a sum. The term 1 carries the constant."""
    terms: dict[Expr, Fraction] = {}
    for scale, term in summands(expr):
        x, key = (scale * term, Fraction(1)) if isinstance(term, Fraction) else (scale, term)
        terms[key] = terms.get(key, 0) + x
    return {term: x for term, x in terms.items() if x}


def sum_of(terms: Mapping[Expr, Fraction]) -> Expr:
    parts = [term if x == 1 else combine("*", x, term) for term, x in terms.items()]
    return combine("+", *(parts or [Fraction(0)]))


def _bits(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def _bounded(number: Fraction) -> Fraction:
    if _bits(number) > MAX_DIGITS * math.log2(10):
        raise LimitError(f"A number may have at most {MAX_DIGITS:,} digits.")
    return number
