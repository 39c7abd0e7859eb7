"""Brute force that shares no code with symident: enumerate the full law in exact fractions."""

import itertools
import math
import random
import re
from collections import defaultdict
from dataclasses import dataclass, field
from fractions import Fraction

from flint import fmpq, fmpq_mat
from hypothesis import strategies as st

import symident


@dataclass
class Toy:
    """A small model. A law is a dict from (node, level, parents' levels) to a fraction."""

    levels: dict
    parents: dict
    indicates: dict
    latent: tuple = ()
    monotone: tuple = ()
    seen: dict = field(default_factory=dict)

    @classmethod
    def of(cls, graph, levels, latent=(), monotone=()):
        """Read edges written as `A -> B; C`, with a count for all variables or for each."""
        edges = [[name.strip() for name in part.split("->")] for part in graph.split(";")]
        names = list(dict.fromkeys(name for chain in edges for name in chain))
        pairs = {pair for chain in edges for pair in itertools.pairwise(chain)}
        indicates = {name: (name[2:],) for name in names if name.startswith("R_")}
        counts = levels if isinstance(levels, dict) else dict.fromkeys(names, levels)
        parents = {name: tuple(p for p in names if (p, name) in pairs) for name in names}
        sizes = {name: 2 if name in indicates else counts[name] for name in names}
        return cls(sizes, parents, indicates, tuple(latent), tuple(monotone))

    def __post_init__(self):
        self.seen = dict.fromkeys(self.indicates, 1) | self.seen
        self.owner = {v: r for r, hidden in self.indicates.items() for v in hidden}
        self.chain = list(dict.fromkeys(self.owner[v] for v in self.monotone if v in self.owner))
        for before, after in itertools.pairwise(self.chain):
            self.parents[after] = tuple(dict.fromkeys((*self.parents[after], before)))
        self.variables = [
            n for n in self.levels if n not in self.indicates and n not in self.latent
        ]

    def model(self, **keys):
        edges = [f"{p} -> {name}" for name, own in self.parents.items() for p in own]
        return symident.Model(
            "; ".join([*self.levels, *edges]),
            {name: count for name, count in self.levels.items() if name not in self.indicates},
            latent=self.latent,
            monotone=self.monotone,
            indicators=self.indicators(),
            **keys,
        )

    def indicators(self):
        return {r: {"of": v, "seen": self.seen[r]} for r, v in self.indicates.items()}

    def states(self, names):
        for levels in itertools.product(*(range(self.levels[name]) for name in names)):
            yield dict(zip(names, levels, strict=True))

    def allowed(self, state):
        seen = [state[r] == self.seen[r] for r in self.chain if r in state]
        return not any(later and not earlier for earlier, later in itertools.combinations(seen, 2))

    def rows(self):
        """Yield the rows that are not fixed by monotone dropout."""
        for name in self.levels:
            for state in self.states(self.parents[name]):
                if self.allowed(state | {name: self.seen.get(name, 0)}):
                    yield name, tuple(state.values())

    def random_law(self, seed):
        rng, law = random.Random(seed), {}
        for name, row in self.rows():
            weights = [rng.randint(1, 10**6) for _ in range(self.levels[name])]
            law |= {(name, k, row): Fraction(w, sum(weights)) for k, w in enumerate(weights)}
        return law

    def read(self, entries):
        """Read a counterexample's entries, and assert that they form a valid law."""
        law = {}
        for key, value in entries.items():
            (name, level), *given = re.findall(r"(\w+)=(\d+)", key)
            given = dict(given)
            assert set(given) == set(self.parents[name])
            row = tuple(int(given[p]) for p in self.parents[name])
            law[name, int(level), row] = Fraction(value)
        for name, row in self.rows():
            keys = [(name, k, row) for k in range(self.levels[name])]
            absent = [key for key in keys if key not in law]
            assert len(absent) <= 1
            law |= dict.fromkeys(absent, 1 - sum(law.get(key, 0) for key in keys))
            assert sum(law[key] for key in keys) == 1
        assert all(0 < value < 1 for value in law.values())
        return law

    def joint(self, law):
        return [
            (state, math.prod(self._entry(law, name, state) for name in self.levels))
            for state in self.states(list(self.levels))
            if self.allowed(state)
        ]

    def _entry(self, law, name, state):
        return law.get((name, state[name], tuple(state[p] for p in self.parents[name])), 1)

    def shown(self, state, name):
        indicator = self.owner.get(name)
        return "?" if indicator and state[indicator] != self.seen[indicator] else state[name]

    def observed(self, law):
        return self._table(law, lambda state: tuple(self.shown(state, v) for v in self.variables))

    def margin(self, law, names):
        return self._table(law, lambda state: tuple(state[name] for name in names))

    def _table(self, law, key):
        table = defaultdict(Fraction)
        for state, probability in self.joint(law):
            table[key(state)] += probability
        return dict(table)

    def slopes(self, law, table):
        """Differentiate a table that is linear in each entry, exactly, by unit steps."""
        base, columns = table(law), []
        for name, row in self.rows():
            for k in range(1, self.levels[name]):
                up, down = (name, k, row), (name, 0, row)
                moved = table(law | {up: law[up] + 1, down: law[down] - 1})
                columns.append({cell: moved[cell] - base[cell] for cell in base})
        return {cell: [column[cell] for column in columns] for cell in base}

    def gradients(self, law, targets, given=()):
        """Return vectors proportional to the gradients of the cells of P(targets | given)."""
        names = [*given, *targets]
        top, top_slopes = self.margin(law, names), self.slopes(law, lambda x: self.margin(x, names))
        low, low_slopes = self.margin(law, given), self.slopes(law, lambda x: self.margin(x, given))
        return [
            [
                a * low[cell[: len(given)]] - b * top[cell]
                for a, b in zip(top_slopes[cell], low_slopes[cell[: len(given)]], strict=True)
            ]
            for cell in top
        ]

    def conditional(self, law, targets, given=()):
        low = self.margin(law, given)
        top = self.margin(law, [*given, *targets])
        return {cell: p / low[cell[: len(given)]] for cell, p in top.items()}


def rank(rows):
    return fmpq_mat([[fmpq(x.numerator, x.denominator) for x in row] for row in rows]).rank()


@st.composite
def toys(draw, most=3):
    """Draw a model with any of: always-seen variables, a latent, shared or reversed indicators,
    and monotone dropout."""
    names = list("ABC"[: draw(st.integers(2, most))])
    latent = ("U",) if draw(st.integers(0, 5)) == 0 else ()
    missable = draw(st.lists(st.sampled_from(names), min_size=1, unique=True))
    indicates = {f"R_{name}": (name,) for name in missable}
    monotone = ()
    if len(missable) > 1 and draw(st.integers(0, 5)) == 0:
        indicates = {f"R_{name}": (name,) for name in missable[2:]} | {"S": tuple(missable[:2])}
    elif draw(st.integers(0, 4)) == 0:
        monotone = tuple(missable)
    order = [*latent, *names, *indicates]
    odds = draw(st.integers(1, 2))
    parents = {
        name: tuple(p for p in order[:i] if draw(st.integers(0, odds)) == 1)
        for i, name in enumerate(order)
    }
    levels = dict.fromkeys(order, 2) | {draw(st.sampled_from(names)): draw(st.integers(2, 3))}
    seen = {r: 0 for r in indicates if draw(st.integers(0, 5)) == 0}
    return Toy(levels, parents, indicates, latent, monotone, seen)
