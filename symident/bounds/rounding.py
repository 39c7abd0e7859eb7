"""Find out whether a range hangs on the last digit of a table of probabilities.

Near a special law, such as one at which a shadow variable tells nothing, rounding alone turns a
wide range into a point, and decides where that point lies. So the range is also sought for two
tables that round to the given one. If they reach far outside it, the outer range is taken over a
band of observed laws that holds every such table.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from symident.bounds.layers import Masses
from symident.bounds.results import Range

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


def neighbours(masses: Masses, units: Masses) -> list[Masses]:
    """Return two tables on opposite sides of this one. A cell with no unit is exact."""
    rng = random.Random(0)
    moves = {cell: units.get(cell, 0) * Fraction(rng.random() - 0.5) for cell in masses}
    return [{cell: masses[cell] + sign * moves[cell] for cell in masses} for sign in (1, -1)]


def matters(span: Range, nearby: Sequence[Range], unit: Fraction) -> bool:
    """Say whether the neighbours attain values far outside a range."""
    values = [value for other in (span, *nearby) for value in other.attained or ()]
    low, high = min(values, default=span.lower), max(values, default=span.upper)
    room = max(TOLERANCE, 25 * float(unit))
    pairs = (span.lower - low, span.lower), (high - span.upper, span.upper)
    return any(excess > room * max(1, abs(end)) for excess, end in pairs)


def band(masses: Masses, errors: Masses) -> float:
    """Return the tolerance, in roots of a cell, that holds every table within these errors."""
    total = sum(masses.values(), Fraction())
    slack = abs(1 - 1 / total)
    return max(
        float(errors[cell] + slack * mass) / math.sqrt(mass / total)
        for cell, mass in masses.items()
    )


def widened(span: Range, nearby: Sequence[Range], banded: Range) -> Range:
    """Return the proved range over the band, with the values that the tables tried attain."""
    reached = [(other.attained, other.laws) for other in (span, *nearby) if other.attained]
    (low, _), (lowest, _) = min(reached, key=lambda pair: pair[0][0])
    (_, high), (_, highest) = max(reached, key=lambda pair: pair[0][1])
    lower, upper = min(banded.proved[0], low), max(banded.proved[1], high)
    return replace(
        span,
        lower=lower,
        upper=upper,
        attained=(low, high),
        proved=(lower, upper),
        closed=False,
        method="linear program",
        laws=(lowest, highest),
    )
