"""Find out whether a range hangs on the last digit of a table of probabilities.

Near a special law, such as one at which a shadow variable tells nothing, rounding alone turns a
wide range into a point, and decides where that point lies. So the range is also sought for two
tables that round to the given one.
"""

import random
from collections.abc import Mapping, Sequence
from fractions import Fraction

from symident.bounds.results import Range

Masses = Mapping[tuple[int, ...], Fraction]

TOLERANCE = 0.01
_FEWEST, _MOST = 3, 12
"""A table with fewer decimals is taken as exact. More are within the observed law's tolerance."""


def last_digit(masses: Masses) -> Fraction | None:
    """Return the unit of the last decimal, if these are rounded probabilities."""
    for digits in range(_MOST + 1):
        unit = Fraction(1, 10**digits)
        if not any(mass % unit for mass in masses.values()):
            adds_up = abs(sum(masses.values(), Fraction(-1))) <= unit * len(masses)
            return unit if digits >= _FEWEST and adds_up else None
    return None


def neighbours(masses: Masses, unit: Fraction) -> list[Masses]:
    """Return two tables on opposite sides of this one."""
    rng = random.Random(0)
    moves = {cell: unit * Fraction(rng.random() - 0.5) for cell in masses}
    return [{cell: masses[cell] + sign * moves[cell] for cell in masses} for sign in (1, -1)]


def warning(own: Range, nearby: Sequence[Range], unit: Fraction) -> str | None:
    """Return a note if the neighbours attain values far outside a range."""
    values = [value for other in (own, *nearby) for value in other.attained or ()]
    low, high = min(values, default=own.lower), max(values, default=own.upper)
    room = max(TOLERANCE, 25 * float(unit))
    pairs = (own.lower - low, own.lower), (high - own.upper, own.upper)
    if not any(excess > room * max(1, abs(end)) for excess, end in pairs):
        return None
    return (
        f"The range of {own.query} hangs on the last digit of the probabilities: tables that round "
        f"to the same ones give values as far apart as {low:.4g} and {high:.4g}."
    )
