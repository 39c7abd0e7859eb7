"""The truth about a finite model too large for its joint table. No code is shared with symident.

Give each node a weight at each of its levels. The mean of the product of the weights is a linear
function of the law, and summing out one node at a time finds it, with its gradient, without the
joint table. With random weights on what is seen, such means span the observed law. So the rank of
their gradients is the rank of the evidence, and the query moves if its gradient adds to that rank.

All arithmetic is modulo a prime, at a random law. A logistic regression on whole numbers is a
ratio of polynomials in the exponentials of its coefficients, so those are drawn in their place.
"""

import math

import numpy as np
from flint import nmod_mat

from campaign.case import node_of

PRIME = 2**31 - 1
_inverse = np.vectorize(lambda x: pow(int(x), -1, PRIME), otypes=[np.int64])


class Factor:
    """An array with an axis for each node in its scope, and a last axis for a batch."""

    def __init__(self, scope, array, inputs=(), varies=False):
        self.scope, self.array, self.inputs = list(scope), array, inputs
        self.varies = varies or any(factor.varies for factor in inputs)
        self.adjoint = None

    def spread(self, scope, array=None):
        """Return the array, or one shaped like it, with an axis for each node of a wider scope."""
        array = self.array if array is None else array
        axes = [self.scope.index(n) for n in scope if n in self.scope]
        shape = [array.shape[self.scope.index(n)] if n in self.scope else 1 for n in scope]
        return array.transpose(*axes, -1).reshape(*shape, -1)

    def times(self, other):
        scope = list(dict.fromkeys(self.scope + other.scope))
        return Factor(scope, self.spread(scope) * other.spread(scope) % PRIME, (self, other))

    def summed(self, node):
        array = self.array.sum(self.scope.index(node)) % PRIME
        return Factor([n for n in self.scope if n != node], array, (self,))

    def backward(self, adjoint):
        """Give each factor that this one was made from the derivative of the total by it."""
        self.adjoint = adjoint
        if len(self.inputs) == 1:
            (whole,) = self.inputs
            shape = (*whole.array.shape[:-1], adjoint.shape[-1])
            whole.backward(np.broadcast_to(self.spread(whole.scope, adjoint), shape))
            return
        for factor, other in zip(self.inputs, self.inputs[::-1], strict=True):
            if factor.varies:
                product = Factor(self.scope, adjoint * other.spread(self.scope) % PRIME)
                for node in set(self.scope) - set(factor.scope):
                    product = product.summed(node)
                factor.backward(product.spread(factor.scope))


class Law:
    """A random law of a case, or the one whose free entries are given as fractions."""

    def __init__(self, case, seed, entries=None):
        self.case, self.rng = case, np.random.default_rng(seed)
        self.odds = dict(zip(case.parameters, self._random(len(case.parameters)), strict=True))
        self.tables, self.slopes, self.free = {}, {}, {}
        for name in case.levels:
            if name in case.families:
                self._regression(name)
            else:
                self._table(name, entries)
        self.size = len(self.odds) + sum(
            int(free.sum()) * (case.levels[name] - 1) for name, free in self.free.items()
        )

    def rank(self):
        """Return the rank of the evidence, and whether the query moves."""
        case = self.case
        patterns = math.prod(case.levels[n] + (n in case.missable) for n in case.variables)
        rows = [self.mean(self.seen_weights(min(self.size, patterns)), slopes=True)]
        if case.known:
            count = math.prod(case.levels[n] for n in case.named(case.known))
            rows += [self.value(case.known, slopes=True) for _ in range(min(count, self.size))]
        rows.append(self.value(case.query, slopes=True))
        gradients = np.concatenate(rows)[:, 1:]
        echelon, rank = nmod_mat(gradients.T.tolist(), PRIME).rref()
        last = len(gradients) - 1
        moves = rank > 0 and not any(echelon[rank - 1, k] for k in range(last))
        return rank - moves, moves

    def mechanism(self, count=150):
        """Compare the chance of a pattern at values that agree on what it shows (Rubin 1976)."""
        case = self.case
        if not case.indicates:
            return None
        seen = self.rng.random((len(case.indicates), count)) < self.rng.random(count)
        if case.monotone:
            seen = np.sort(seen, axis=0)[::-1]
        shown = {n: seen[k] for k, hidden in enumerate(case.indicates.values()) for n in hidden}
        pattern = {r: seen[k] == case.seen[r] for k, r in enumerate(case.indicates)}
        first, other = (
            {n: self.rng.integers(case.levels[n], size=count) for n in case.variables}
            for _ in range(2)
        )
        alike = {n: np.where(shown.get(n, True), first[n], other[n]) for n in first}
        chances = [self._given(self._at(pattern), self._at(v)) for v in (first, alike, other)]
        if (chances[0] != chances[1]).any():
            return "MNAR"
        return "MAR" if (chances[0] != chances[2]).any() else "MCAR"

    def complete_cases(self):
        """Say whether the query has its true value among the units with its variables seen."""
        case, state = self.case, self.rng.bit_generator.state
        named = set(case.named(case.query))
        gates = {r: case.seen[r] for r, hidden in case.indicates.items() if named & set(hidden)}
        true = self.value(case.query)
        self.rng.bit_generator.state = state
        return bool((true == self.value(case.query, among=gates)).all())

    def seen_weights(self, count):
        """Return random weights, which are the same at all the values of what is missing."""
        case, weights = self.case, []
        gates = {n: r for r, hidden in case.indicates.items() for n in hidden}
        for name in case.variables:
            if name in gates:
                array = self._random(2, case.levels[name], count)
                array[1 - case.seen[gates[name]]] = self._random(count)
                weights.append(Factor([gates[name], name], array))
            else:
                weights.append(Factor([name], self._random(case.levels[name], count)))
        return weights

    def value(self, query, slopes=False, among=None):
        """Return one row: a random combination of the query's cells, then its gradient."""
        case = self.case

        def given(weights, state, do=None):
            return self._given(weights, self._at(state | (among or {})), slopes, do)

        def mean(factor, state):
            values = np.array(case.values(factor))[:, None] % PRIME
            return given([Factor([node_of(factor)], values)], state)

        def anywhere(targets, conditions=(), do=None):
            shape = [case.levels[n] for n in conditions]
            cells = np.indices(shape).reshape(len(shape), math.prod(shape))
            weights = [Factor([n], self._random(case.levels[n], cells.shape[1])) for n in targets]
            state = dict(zip(conditions, cells, strict=True))
            return given(weights, state, do).sum(0, keepdims=True) % PRIME

        match query:
            case ("parameter" | "parameters", *chosen):
                row = np.zeros((1, 1 + self.size), np.int64)
                for name in chosen or self.odds:
                    row[0, 1 + list(self.odds).index(name)] = self._random()
                return row
            case ("target",):
                return anywhere(case.variables)
            case ("full",):
                return anywhere([*case.variables, *case.indicates])
            case ("P", targets, conditions):
                return anywhere(targets, conditions)
            case ("do", outcome, treatment):
                return anywhere([outcome], [treatment], treatment)
            case ("cell", targets, state):
                return given(self._at(targets), state)
            case ("E", outcome, state):
                return mean(outcome, state)
            case ("above", outcome, number):
                return mean((">", outcome, number), {})
            case ("point", outcome, _):
                return mean(outcome, {}) * 0
            case ("difference", outcome, group):
                return (mean(outcome, {group: 1}) - mean(outcome, {group: 0})) % PRIME
            case ("OR", a, b):
                cells = given(self._at({a: [1, 0, 1, 0]}), {b: [1, 1, 0, 0]})
                odds = _quotient(cells[::2], cells[1::2])
                return _quotient(odds[:1], odds[1:])
        raise ValueError(f"No modular value for {query}")

    def mean(self, weights, slopes=False, do=None):
        """Return a row for each in the batch: the mean of the weights, then its gradient."""
        needed = {name for weight in weights for name in weight.scope}
        for name in reversed(self.tables):
            if name in needed:
                needed.update(self.case.parents[name])
        tables = {
            name: Factor([*self.case.parents[name], name], table[..., None], varies=True)
            for name, table in self.tables.items()
            if name in needed and name != do
        }
        total = _sum_product([*tables.values(), *weights], self.case.levels)
        count = total.array.shape[-1]
        if not slopes:
            return total.array[:, None]
        total.backward(np.ones(count, np.int64))
        named, columns = {p: np.zeros((1, count), np.int64) for p in self.odds}, []
        for name, table in self.tables.items():
            adjoint = tables[name].adjoint if name in tables else 0
            adjoint = np.broadcast_to(adjoint, (*table.shape, count))
            if name in self.free:
                rows = adjoint[self.free[name]]
                columns.append((rows[:, 1:] - rows[:, :1]).reshape(-1, count))
            for parameter, slope in self.slopes.get(name, ()):
                named[parameter] += (adjoint * slope[..., None] % PRIME).reshape(-1, count).sum(0)
        return np.concatenate([total.array[None], *named.values(), *columns]).T % PRIME

    def _given(self, weights, conditions, slopes=False, do=None):
        return _quotient(
            self.mean(weights + conditions, slopes, do), self.mean(conditions, slopes, do)
        )

    def _at(self, state):
        """Return the weights that pick a level of some nodes, or one for each in a batch."""
        sizes = self.case.levels
        return [
            Factor([n], (np.arange(sizes[n])[:, None] == np.atleast_1d(level)).astype(np.int64))
            for n, level in state.items()
        ]

    def _table(self, name, entries):
        case, parents = self.case, self.case.parents[name]
        table = self._random(*(case.levels[n] for n in [*parents, name]))
        free = np.ones(table.shape[:-1], bool)
        for (node, k, row), entry in (entries or {}).items():
            if node == name:
                table[(*row, k)] = entry.numerator * pow(entry.denominator, -1, PRIME) % PRIME
        if case.equation == "tied" and name == case.known[1]:
            table[1] = table[0]
        for before in parents if case.monotone and name in case.indicates else ():
            if before in case.indicates:
                np.moveaxis(free, parents.index(before), 0)[1 - case.seen[before]] = False
                table[~free] = 1 - case.seen[name]
        table[..., 0] = (1 - table[..., 1:].sum(-1)) % PRIME
        self.tables[name], self.free[name] = table, free

    def _regression(self, name):
        case, scope = self.case, self.case.parents[name]
        shape, trials = [case.levels[n] for n in scope], case.levels[name] - 1
        odds, design = np.ones(shape, np.int64), []
        for parameter, product in case.families[name][1]:
            column = np.ones(shape, np.int64)
            for factor in product:
                values = Factor([node_of(factor)], np.array(case.values(factor))[:, None])
                column = column * values.spread(scope)[..., 0]
            powers = [pow(int(self.odds[parameter]), int(x), PRIME) for x in column.flat]
            odds = odds * np.reshape(powers, shape) % PRIME
            design.append((parameter, column[..., None]))
        chance = odds * _inverse(1 + odds) % PRIME
        table = [
            math.comb(trials, k) * p**k * (1 - p) ** (trials - k) % PRIME
            for p in np.ravel(chance).tolist()
            for k in range(trials + 1)
        ]
        self.tables[name] = np.reshape(table, [*shape, trials + 1])
        residual = (np.arange(trials + 1) - trials * np.asarray(chance)[..., None]) % PRIME
        slope = self.tables[name] * residual % PRIME
        self.slopes[name] = [(parameter, slope * column % PRIME) for parameter, column in design]

    def _random(self, *shape):
        return self.rng.integers(1, PRIME, shape)


def _sum_product(factors, sizes):
    """Sum out each node in turn, first the one whose neighbours have the smallest table."""
    neighbours = {}
    for factor in factors:
        for node in factor.scope:
            neighbours.setdefault(node, set()).update(factor.scope)
    while neighbours:
        node = min(neighbours, key=lambda n: math.prod(map(sizes.get, neighbours[n])))
        around = neighbours.pop(node) - {node}
        for other in around:
            neighbours[other] = (neighbours[other] | around) - {node}
        bucket = [factor for factor in factors if node in factor.scope]
        factors = [factor for factor in factors if node not in factor.scope]
        factors.append(_product(bucket).summed(node))
    return _product([Factor([], np.ones(1, np.int64)), *factors])


def _product(factors):
    product, *others = sorted(factors, key=lambda factor: factor.array.size)
    for factor in others:
        product = product.times(factor)
    return product


def _quotient(above, below):
    """Divide rows that each hold a value and then its gradient."""
    inverse = _inverse(below[:, :1])
    value = above[:, :1] * inverse % PRIME
    slopes = (above[:, 1:] - value * below[:, 1:]) % PRIME * inverse % PRIME
    return np.concatenate([value, slopes], axis=1)
