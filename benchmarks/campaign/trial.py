"""One case of the campaign: the model that a seed gives, what was checked, and what was wrong."""

import random
from collections import Counter

import symident
from campaign import large, small
from campaign.brute_force import Truth
from campaign.constructs import Construction
from campaign.roots import Roots
from campaign.writer import Writer

TIMEOUT = 0.6
"""In seconds of processor time, so that a busy machine gives the same verdicts."""
UNIQUE = ("identified", "generic")
POSITIVE = (*UNIQUE, "local")
SHARES = {
    "small": 33,
    "small tied": 2,
    "large declared": 12,
    "large open": 17,
    "large mixed": 20,
    "large families": 4,
    "strata": 6,
    "roots": 6,
    "constructs": 0,
}


def draw(seed, kind=None):
    """Return the case of a seed: of the kind given, or of one that the seed chooses."""
    kind = kind or random.Random(f"kind {seed}").choices(list(SHARES), SHARES.values())[0]
    special = {
        "small": small.draw,
        "small tied": small.draw_tied,
        "strata": large.draw_strata,
        "roots": Roots.draw,
        "constructs": Construction,
    }
    rng = random.Random(seed)
    return special[kind](rng) if kind in special else large.draw(rng, kind)


class Trial:
    def __init__(self, seed, case):
        self.seed, self.case, self.rng = seed, case, random.Random(-seed)
        self.checked, self.faults, self.known = Counter(), [], None
        self.asked = []
        """The keys of each model that was checked, with its seed and result."""
        if isinstance(case, Roots | Construction):
            return
        self.truth = Truth(case)
        self.point = self.truth.random_point(self.rng)
        if case.equation:
            self.known = self.truth.value(case.known, self.point[:, None])[0, 0]

    def keys(self, case, rng=None):
        if isinstance(case, Roots | Construction):
            return case.keys()
        return Writer(case, rng).keys(self.known)

    def ask(self, case, rng=None, seed=0, timeout=TIMEOUT):
        keys = self.keys(case, rng)
        result = symident.Model(**keys).check(timeout=timeout, seed=seed)
        self.asked.append((keys, seed, result))
        return result

    def expect(self, check, holds, detail=""):
        self.checked[check] += 1
        if not holds:
            self.faults.append(f"{check}: {detail}")
