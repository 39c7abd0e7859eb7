"""The truth about a random case, from its whole joint table. No code is shared with symident.

A law is a table for each node, with an axis for every node and a last axis for a batch of laws.
The same sums serve exact fractions and complex numbers, whose imaginary parts carry derivatives.
A continuous variable lives on a grid fine enough for its integrals to be exact to rounding.
"""

import itertools
import math
import re
from fractions import Fraction

import numpy as np

from campaign.case import node_of

_STEP = 1e-30
_LINE = np.linspace(-12, 12, 49)
_LOGS = np.linspace(-4, 4, 65)
_HALF_LINE = np.exp(_LOGS - np.exp(-_LOGS))
_GRIDS = {
    "Normal": (_LINE, np.full(49, 0.5)),
    "Poisson": (np.arange(25.0), np.array([1 / math.factorial(k) for k in range(25)])),
    "Exponential": (_HALF_LINE, _HALF_LINE * (1 + np.exp(-_LOGS)) / 8),
}


class Truth:
    def __init__(self, case):
        self.case = case
        self.nodes = list(case.levels)
        self.sizes = {n: k or len(_GRIDS[case.families[n][0]][0]) for n, k in case.levels.items()}
        self.chain = list(case.indicates) if case.monotone else []
        self.continuous = 0 in case.levels.values()
        self.regressions = dict(case.families)
        self.parameters = case.parameters
        self.rows = []
        for name, parents in case.parents.items():
            if name in case.families:
                continue
            if not all(case.levels[p] for p in parents):
                # An unrestricted mechanism is stood in for by a logistic one, a part of the model.
                terms = [(f"{name}.{p}", (p,) * bool(p)) for p in ["", *parents]]
                self.regressions[name] = ("Bernoulli", terms)
                self.parameters += [parameter for parameter, _ in terms]
                continue
            for row in itertools.product(*(range(self.sizes[p]) for p in parents)):
                if self._possible(
                    dict(zip(parents, row, strict=True)) | {name: case.seen.get(name)}
                ):
                    self.rows.append((name, row))
        self.is_whole = self.regressions == case.families
        self.entries = [
            (name, k, row) for name, row in self.rows for k in range(1, self.sizes[name])
        ]

    @property
    def work(self):
        """The size of the joint table with every derivative."""
        return math.prod(self.sizes.values()) * (len(self.entries) + len(self.parameters))

    def random_point(self, rng, idle=False):
        """Return the free entries, then the parameters. If idle, some edges have no effect."""
        law, flat = {}, {name for name in self.nodes if idle and rng.random() < 0.6}
        shared = {}
        for name, row in self.rows:
            tied = self.case.equation == "tied" and name == self.case.known[1] and row == (1,)
            key = name, () if name in flat else (0,) if tied else row
            weights = shared.setdefault(
                key, [rng.randint(999, 9999) for _ in range(self.sizes[name])]
            )
            law |= {(name, k, row): Fraction(w, sum(weights)) for k, w in enumerate(weights)}
        scale = 0.3 if self.continuous else 1.5
        values = [
            rng.uniform(0.8, 1.4)
            if p[0] == "v"
            else scale * rng.choice([-1, 1]) * rng.uniform(0.3, 1)
            for p in self.parameters
        ]
        return np.array([*map(law.get, self.entries), *values], dtype=object)

    def read_point(self, listed, number=Fraction):
        """Return the point that one law of a counterexample lists."""
        law = {}
        for key in (key for key in listed if key.startswith("P(")):
            terms = re.findall(r"(\w+)=`?(-?\d+)", key)
            state = {node: self.case.values(node).index(int(label)) for node, label in terms}
            name = terms[0][0]
            row = tuple(state[p] for p in self.case.parents[name])
            law[name, state[name], row] = number(listed[key])
        for name, row in self.rows:
            keys = [(name, k, row) for k in range(self.sizes[name])]
            rest = 1 - sum(law.get(key, 0) for key in keys)
            law |= {key: rest for key in keys if key not in law}
        values = [number(listed[p]) for p in self.parameters]
        return np.array([*map(law.get, self.entries), *values], dtype=object)

    def is_valid(self, point, margin=0):
        sums = dict.fromkeys(self.rows, 0)
        for (name, _, row), value in zip(self.entries, point, strict=False):
            sums[name, row] += value
        free = point[: len(self.entries)]
        return all(v > margin for v in free) and all(s < 1 - margin for s in sums.values())

    def tables(self, points):
        """The points are the columns."""
        tables, batch = {}, points.shape[1]
        named = dict(zip(self.parameters, points[len(self.entries) :], strict=True))
        for name, parents in self.case.parents.items():
            if name in self.regressions:
                tables[name] = self._regression(name, named)
                continue
            table = np.zeros([*(self.sizes[n] for n in [*parents, name]), batch], points.dtype)
            table[..., 1 - self.case.seen.get(name, 1), :] = 1
            tables[name] = table
        for (name, k, row), value in zip(self.entries, points, strict=False):
            tables[name][(*row, k)] = value
        for name, row in self.rows:
            tables[name][(*row, 0)] = 1 - tables[name][row][1:].sum(axis=0)
        for name in set(tables) - set(self.regressions):
            scope = [*self.case.parents[name], name]
            tables[name] = tables[name].reshape(*self._shape(scope), batch)
        return tables

    def observed(self, tables):
        """Return each pattern's table of what is seen, keyed by the variables that are missing."""
        case, joint, found = self.case, math.prod(tables.values()), {}
        for levels in itertools.product((0, 1), repeat=len(case.indicates)):
            state = dict(zip(case.indicates, levels, strict=True))
            if self._possible(state):
                gone = tuple(
                    n for r in state if state[r] != case.seen[r] for n in case.indicates[r]
                )
                found[gone] = self._margin(self._at(joint, state), set(case.variables) - set(gone))
        return found

    def evidence(self, points):
        tables = self.tables(points)
        parts = [_flat(part) for part in self.observed(tables).values()]
        known = [self.value(self.case.known, points, tables)] if self.case.known else []
        return np.concatenate(parts + known)

    def value(self, query, points, tables=None):
        tables = tables or self.tables(points)
        if query[0] == "parameter":
            return points[len(self.entries) + self.parameters.index(query[1])][None]
        if query[0] == "parameters":
            return points[len(self.entries) :][: len(self.case.parameters)]
        return _flat(self._value(query, tables))

    def jacobian(self, function, point):
        steps = point.astype(float)[:, None] + 1j * _STEP * np.eye(len(point))
        return function(steps).imag / _STEP

    def rank(self, point):
        """Return the evidence's rank and whether the query moves, or None if rounding blurs it."""
        jacobian = self.jacobian(self.evidence, point)
        _, singular, right = np.linalg.svd(np.linalg.qr(jacobian, mode="r"))
        zero, clear = (1e-11, 1e-6) if self.continuous else (1e-14, 1e-9)
        if ((singular > zero) & (singular < clear)).any():
            return None
        rank = int((singular > zero).sum())
        slopes = self.jacobian(lambda points: self.value(self.case.query, points), point)
        drift = abs(slopes @ right[rank:].T).max(initial=0)
        noise = zero / singular[rank - 1]
        return None if noise < drift < max(100 * noise, 1e-7) else (rank, bool(drift > noise))

    def find_twin(self, point, rng, starts):
        """Look by Gauss-Newton for a valid law with the same evidence and another query value."""
        point = point.astype(float)
        goal, truth = self.evidence(point[:, None]), self.value(self.case.query, point[:, None])
        for _ in range(starts):
            other = self.random_point(rng).astype(float)
            for _ in range(25):
                steps = self.evidence(other[:, None] + 1j * _STEP * np.eye(len(other)))
                gap = goal[:, 0] - steps[:, 0].real
                if not abs(gap).max() < 1e3:
                    break
                if abs(gap).max() < 1e-15:
                    moved = abs(self.value(self.case.query, other[:, None]) - truth).max()
                    if self.is_valid(other, 1e-4) and moved > 1e-3:
                        return other
                    break
                step = np.linalg.lstsq(steps.imag / _STEP, gap, rcond=1e-11)[0]
                other = other + step * min(1, 0.4 / max(abs(step).max(), 1e-9))
        return None

    def counts(self, point, order):
        """Return the observed law, keyed by the values of the variables in the order given."""
        found = {}
        for gone, table in self.observed(self.tables(point[:, None])).items():
            for cell in np.ndindex(table.shape):
                state = dict(zip(self.nodes, cell, strict=False))
                key = (None if n in gone else self.case.values(n)[state[n]] for n in order)
                found[tuple(key)] = table[cell]
        return found

    def _value(self, query, tables):
        joint = math.prod(tables.values())
        match query:
            case ("target",):
                return self._margin(joint, self.case.variables)
            case ("full",):
                return self._margin(joint, [*self.case.variables, *self.case.indicates])
            case ("P", targets, given):
                return self._margin(joint, [*targets, *given]) / self._margin(joint, given)
            case ("cell", targets, given):
                return self._at(self._value(("P", [*targets], [*given]), tables), targets | given)
            case ("E", outcome, given):
                return self._mean(self._at(joint, given), outcome)
            case ("above", outcome, number):
                return self._mean(joint, (">", outcome, number))
            case ("point", _, _):
                return self._margin(joint, []) * 0
            case ("difference", outcome, group):
                high, low = (self._mean(self._at(joint, {group: k}), outcome) for k in (1, 0))
                return high - low
            case ("OR", a, b):
                table = self._margin(joint, [a, b])
                cells = [self._at(table, {a: j, b: k}) for j in (0, 1) for k in (0, 1)]
                return cells[0] * cells[3] / (cells[1] * cells[2])
            case ("do", outcome, treatment):
                cut = tables | {treatment: tables[treatment] * 0 + 1}
                return self._margin(math.prod(cut.values()), [outcome, treatment])
            case (effect, treatment, mediator, outcome):
                upstream = {mediator}
                for name in reversed(self.nodes):
                    upstream.update(self.case.parents[name] if name in upstream else ())

                def mean(own, other):
                    held = (
                        self._at(table, {treatment: other if name in upstream else own})
                        for name, table in tables.items()
                        if name != treatment
                    )
                    return self._mean(math.prod(held), outcome)

                return mean(1, 1) - mean(1, 0) if effect == "NIE" else mean(1, 0) - mean(0, 0)

    def _regression(self, name, named):
        family, terms = self.regressions[name]
        linear = sum(named[p] * math.prod(map(self._points, product)) for p, product in terms)
        x = self._points(name)
        weights = _GRIDS[family][1].reshape(x.shape) if family in _GRIDS else None
        if family == "Normal":
            variance = named[f"v{name.lower()}"]
            bell = np.exp(-((x - linear) ** 2) / (2 * variance))
            return weights * bell / np.sqrt(2 * np.pi * variance)
        if family == "Poisson":
            return weights * np.exp(x * linear - np.exp(linear))
        if family == "Exponential":
            return weights * np.exp(linear - x * np.exp(linear))
        trials = self.sizes[name] - 1
        ways = np.array([math.comb(trials, k) for k in range(trials + 1)]).reshape(x.shape)
        return ways * np.exp(x * linear) / (1 + np.exp(linear)) ** trials

    def _points(self, factor):
        name = node_of(factor)
        if self.case.levels[name]:
            points = np.array(self.case.values(factor))
        else:
            points = _GRIDS[self.case.families[name][0]][0]
        if self.continuous and factor in self.case.continuous:
            points = 2 * points / points.max()  # Wider values would push a child off its grid.
        return points.reshape(*self._shape([name]), 1)

    def _mean(self, joint, name):
        return self._margin(joint * self._points(name), []) / self._margin(joint, [])

    def _shape(self, names):
        return [self.sizes[n] if n in names else 1 for n in self.nodes]

    def _margin(self, table, keep):
        return table.sum(tuple(k for k, n in enumerate(self.nodes) if n not in keep), keepdims=True)

    def _at(self, table, state):
        for name, level in state.items():
            axis = self.nodes.index(name)
            table = table.take([level], axis) if table.shape[axis] > 1 else table
        return table

    def _possible(self, state):
        seen = [state[r] == self.case.seen[r] for r in self.chain if r in state]
        return seen == sorted(seen, reverse=True)


def _flat(table):
    return table.reshape(-1, table.shape[-1])
