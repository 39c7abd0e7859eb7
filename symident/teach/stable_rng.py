"""Random choices that depend on a key and on nothing else.

Neither `random` nor numpy promises the same stream in every version, and a worksheet must never
change. So each choice is read from the SHA-256 digest of the key and a counter.
"""

import hashlib
import itertools
import json
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import TypeVar

T = TypeVar("T")


def digest(*key: object) -> str:
    """Return a fingerprint, in hexadecimal, of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()


class StableRng:
    """The choices that one key gives.

    >>> StableRng("seed", "s001").pick(range(1000))
    256
    """

    def __init__(self, *key: object) -> None:
        self._key = digest(*key)
        self._rolls = itertools.count()

    def below(self, count: int) -> int:
        roll = hashlib.sha256(f"{self._key}:{next(self._rolls)}".encode())
        return int.from_bytes(roll.digest()) % count

    def chance(self, times: int, out_of: int) -> bool:
        return self.below(out_of) < times

    def pick(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.below(len(left))) for _ in range(len(left))]

    def some(self, items: Sequence[T], count: int) -> list[T]:
        """Choose `count` of the items, and keep their order."""
        return [items[k] for k in sorted(self.shuffled(range(len(items)))[:count])]

    def shares(self, count: int, total: int) -> list[Fraction]:
        """Cut 1 into `count` positive multiples of 1/total."""
        cuts = [0, *self.some(range(1, total), count - 1), total]
        return [Fraction(b - a, total) for a, b in itertools.pairwise(cuts)]


def denominator(numbers: Iterable[Fraction]) -> int:
    """Return the least common denominator, which says how much work numbers are on paper."""
    return math.lcm(*(number.denominator for number in numbers))
