"""A likelihood or a factor: a product of powers, exact or with a bound on its error."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

MAX_DIGITS = 4_000
"""A longer fraction is left as its powers."""

EPSILON = 2.0**-52

Powers = tuple[tuple[Fraction, Fraction], ...]


@dataclass(frozen=True)
class Value:
    """A number that may be too small for a float, so its logarithm is kept.

    Attributes
    ----------
    log : float
    error : float
        A bound on the error of `log`, which is the relative error of the number.
    powers : tuple or None
        The number exactly, as pairs of base and exponent. None if it was computed in floats.
    """

    log: float
    error: float
    powers: Powers | None = None

    @classmethod
    def product(cls, powers: Iterable[tuple[Fraction, Fraction]], exact: bool = True) -> "Value":
        """Return a product of powers. The powers are kept if they are exact.

        Parameters
        ----------
        powers : iterable of pairs of Fraction
            Each base, with its exponent.
        exact : bool
        """
        kept = tuple((base, exponent) for base, exponent in powers if base != 1 and exponent)
        if any(base == 0 for base, _ in kept):
            return cls(-math.inf, 0.0, ((Fraction(0), Fraction(1)),))
        log = math.fsum(exponent * _log(base) for base, exponent in kept)
        size = abs(log) + math.fsum(exponent for _, exponent in kept)
        return cls(log, 4 * EPSILON * size, kept if exact else None)

    @cached_property
    def exact(self) -> Fraction | None:
        """The number as one fraction, if it is known exactly and has at most 4,000 digits."""
        if self.powers is None or any(exponent.denominator > 1 for _, exponent in self.powers):
            return None
        digits = sum(n * math.log10(max(b.numerator, b.denominator)) for b, n in self.powers)
        if digits > MAX_DIGITS:
            return None
        return math.prod((base ** int(n) for base, n in self.powers), start=Fraction(1))

    def __mul__(self, other: "Value") -> "Value":
        if self.log == -math.inf or other.log == -math.inf:
            return self if self.log == -math.inf else other
        if self.powers is not None and other.powers is not None:
            return Value.product(self.powers + other.powers)
        return Value(self.log + other.log, self.error + other.error)

    def __float__(self) -> float:
        return math.exp(self.log)

    def __str__(self) -> str:
        """Write a short fraction as it is, and anything else to at most six sure digits."""
        if self.exact is not None and len(str(self.exact)) <= 13:
            return str(self.exact)
        digits = min(6, int(-math.log10(max(self.error, EPSILON))))
        if digits < 1:
            return f"exp({self.log:.6g})"
        if self.log > -700:
            return f"{float(self):.{digits}g}"
        power, rest = divmod(self.log / math.log(10), 1)
        mantissa, carry = f"{10**rest:.{digits - 1}e}".split("e")
        return f"{mantissa}e{int(power) + int(carry)}"

    def __repr__(self) -> str:
        return f"<coarse.Value {self}>"


def _log(number: Fraction) -> float:
    if number > 1e-300:
        return math.log(number)
    return math.log(number.numerator) - math.log(number.denominator)
