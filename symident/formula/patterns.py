"""The patterns of a model, and which variables have a law that is seen or found in each.

A *switch* is a node with levels that is always seen: an indicator, or a variable that names a
context. A *pattern* gives each switch a level. A set of patterns is held as the bits of an integer.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from symident.certificates.steps import Borrowing
from symident.errors import LimitError
from symident.model.expressions import Names, Pins
from symident.model.restrictions import Events
from symident.model.shorthands import MAX_PATTERNS
from symident.model.spec import Spec


class Cover(NamedTuple):
    """A set of patterns in disjoint parts: those of some borrowings, and a rest that is seen."""

    borrowings: list[Borrowing]
    seen: int


class PatternSpace:
    def __init__(self, spec: Spec, switches: Names) -> None:
        self.spec, self.switches = spec, switches
        self.patterns: list[Pins] = [()]
        """Those that can occur."""
        for name in switches:
            levels = range(spec.level_count(name))
            longer = ((*pattern, (name, k)) for pattern in self.patterns for k in reversed(levels))
            self.patterns = [pattern for pattern in longer if spec.possible(dict(pattern))]
            if len(self.patterns) > MAX_PATTERNS:
                raise LimitError(f"There are more than {MAX_PATTERNS:,} patterns.")
        self.every = (1 << len(self.patterns)) - 1
        self._with: dict[tuple[str, int], int] = {}
        for place, pattern in enumerate(self.patterns):
            for pin in pattern:
                self._with[pin] = self._with.get(pin, 0) | 1 << place
        self.found: dict[int, list[Borrowing]] = {}
        """The borrowings so far, under the patterns that each speaks of."""

    def where(self, pins: Iterable[tuple[str, int]]) -> int:
        bits = self.every
        for pin in pins:
            bits &= self._with.get(pin, 0)
        return bits

    def among(self, events: Events) -> int:
        union = 0
        for event in events:
            bits = self.every
            for name, levels in event:
                bits &= sum(self._with.get((name, k), 0) for k in levels)
            union |= bits
        return union

    def listed(self, bits: int) -> list[Pins]:
        return [self.patterns[k] for k, bit in enumerate(reversed(f"{bits:b}")) if bit == "1"]

    def showing(self, variables: Iterable[str]) -> int:
        """Return the patterns in which some variables are all seen."""
        gates = (self.spec.indicator_of[v] for v in variables if v in self.spec.indicator_of)
        return self.where(self.spec.indicator_levels(gates).items())

    def shown(self, variables: Sequence[str], bits: int) -> Names:
        """Return those of some variables that are seen in each of some patterns."""
        return tuple(name for name in variables if not bits & ~self.showing([name]))

    def add(self, borrowing: Borrowing) -> None:
        self.found.setdefault(self.where(borrowing.at), []).append(borrowing)

    def cover(
        self, variables: Collection[str], bits: int, usable: Collection[Borrowing] | None = None
    ) -> Cover | None:
        """Return the parts whose sum is the law of some variables in some patterns, if to hand."""
        hidden, chosen = ~self.showing(variables), []

        def take(part: int) -> int:
            for borrowing in self.found.get(part, ()):
                is_usable = usable is None or borrowing in usable
                if is_usable and {*borrowing.targets, *borrowing.given}.issuperset(variables):
                    chosen.append(borrowing)
                    return part
            return 0

        if bits & hidden and take(bits):
            return Cover(chosen, 0)
        if bits & hidden and bits.bit_count() > 1:
            inside = (part for part in self.found if not part & ~bits)
            for part in sorted(inside, key=lambda part: (-part.bit_count(), part)):
                if part & hidden and not part & ~bits:
                    bits -= take(part)
        return None if bits & hidden else Cover(chosen, bits)
