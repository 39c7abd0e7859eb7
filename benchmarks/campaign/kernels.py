"""A finite law as a product of kernels, each written from its definition in the literature.

A kernel is a function of some free real numbers. Tables have an axis for every node, and a last
axis for a batch of points. Complex points give derivatives that are exact to rounding.
"""

import itertools

import numpy as np


class Product:
    def __init__(self, levels):
        self.levels, self.size, self.kernels = levels, 0, {}
        self.at = dict(zip(levels, np.indices(tuple(levels.values())), strict=True))
        """Each node's level in every cell of the joint table."""

    def copy_of(self, variable):
        return np.where(self.at[f"R_{variable}"] == 1, self.at[variable], self.levels[variable])

    def free(self, arguments):
        """Return an unrestricted function of some arrays of levels, as indices into a point."""
        key = np.zeros(tuple(self.levels.values()), dtype=int)
        for argument in arguments:
            key = key * 5 + argument
        distinct, index = np.unique(key, return_inverse=True)
        self.size += len(distinct)
        return self.size - len(distinct) + index.reshape(key.shape)

    def add(self, nodes, weight):
        """Add the kernel of some nodes that is proportional to `weight(point)`."""
        axes = tuple(map(list(self.levels).index, nodes))

        def kernel(point):
            table = weight(point)
            return table / table.sum(axes, keepdims=True)

        self.kernels[tuple(nodes)] = kernel

    def add_log_linear(self, nodes, terms, allowed=True):
        """A table is the case of one node and one term."""
        indices, mask = [self.free(term) for term in terms], np.asarray(allowed)[..., None]
        self.add(nodes, lambda point: mask * np.exp(sum(point[index] for index in indices)))

    def add_pattern_graph(self, variables, always, donors):
        """The odds of a pattern against its donors depend on what it shows (Chen 2022)."""
        odds = {each: self._of_shown(variables, always, each) for each in donors}

        def weight(point):
            mass = {(1,) * len(variables): 1}
            for each in sorted(donors, key=sum, reverse=True):
                mass[each] = np.exp(point[odds[each]]) * sum(mass[d] for d in donors[each])
            return sum(self._is(variables, each) * mass[each] for each in mass)

        self.add([f"R_{name}" for name in variables], weight)

    def add_at_random(self, variables, always, patterns):
        """The chance of each pattern depends on what it shows (Rubin 1976)."""
        chances = {each: self._of_shown(variables, always, each) for each in patterns}

        def weight(point):
            mass = {p: 1 / (1 + np.exp(point[k])) / len(patterns) for p, k in chances.items()}
            mass[(1,) * len(variables)] = 1 - sum(mass.values())
            return sum(self._is(variables, each) * mass[each] for each in mass)

        self.add([f"R_{name}" for name in variables], weight)

    def joint(self, point, do=()):
        table = self.event(do)[..., None]
        for nodes, kernel in self.kernels.items():
            if nodes[0] not in dict(do):
                table = table * kernel(point)
        return table

    def event(self, pins):
        cells = np.ones(tuple(self.levels.values()), dtype=bool)
        for name, level in pins:
            cells &= self.at[name] == level
        return cells

    def chance(self, joint, pins, given=()):
        return joint[self.event([*pins, *given])].sum(0) / joint[self.event(given)].sum(0)

    def law(self, joint, shown, given=()):
        """Return the law of some arrays of levels, with a row for each cell."""
        inside = self.event(given)
        cells, index = np.unique([each[inside] for each in shown], axis=1, return_inverse=True)
        table = (index.ravel() == np.arange(cells.shape[1])[:, None]) @ joint[inside]
        return table / table.sum(0) if table.any() else table  # An arm may have no units.

    def settings(self, names):
        cells = itertools.product(*(range(self.levels[name]) for name in names))
        return [tuple(zip(names, cell, strict=True)) for cell in cells]

    def _of_shown(self, variables, always, pattern):
        shown = [*always, *itertools.compress(variables, pattern)]
        return self.free([self.at[name] for name in shown])

    def _is(self, variables, pattern):
        return self.event(zip((f"R_{v}" for v in variables), pattern, strict=True))[..., None]
