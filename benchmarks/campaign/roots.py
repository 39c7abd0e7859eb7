"""Random normal models with roots of parameters, and their truth. No code is shared with symident.

The data fix the family's two arguments and nothing more, so the truth is that of a map from the
plane to the plane. A root of a square acts as a comparison: the map has a different form on each
side of it. So every finding is sought at points spread over the whole domain.
"""

from dataclasses import dataclass

import numpy as np

_OF_A = ["a", "a", "a", "(a - 2)^2", "a^2", "a^3", "exp(a)", "sqrt(1 + a^2)", "sqrt(a^2)"]
_OF_A += ["sqrt(a^2 + 2*a + 1)", "sqrt(a^2 - 4*a + 4)", "sqrt((a - 1)^2)"]
_OF_V = ["v", "sqrt(v)", "sqrt(v)", "sqrt(v)", "sqrt(1 + v)", "v*sqrt(v)", "sqrt(v + a^2)"]
_VARIANCES = ["1", "v", "1 + a^2", "1 + (a - 2)^2", "sqrt(v)", "v + a^2", "exp(a)", "1 + sqrt(v)"]
_GRAPHS = ["Y; R_Y", "X -> R_Y; Y"]
_STEP = 1e-30


@dataclass
class Roots:
    graph: str
    arguments: tuple
    query: str
    kind = "roots"

    @classmethod
    def draw(cls, rng):
        second = rng.choice([_OF_V, _OF_V, _OF_A])
        mean = f"a + {rng.choice(second)}"
        if rng.random() < 0.5:
            mean = f"{rng.choice(_OF_A)} {rng.choice(['+', '-', '+ 2 *'])} {rng.choice(second)}"
        arguments = mean, rng.choice(_VARIANCES)
        if rng.random() < 0.15:  # The mean is constant on one side of the corner.
            arguments = f"a {rng.choice('+-')} {rng.choice(_OF_A[-4:])}", rng.choice(["1", "v"])
        query = rng.choice(["a", "v"]) if "v" in "".join(arguments) else "a"
        return cls(rng.choice(_GRAPHS), arguments, query)

    def keys(self):
        mean, variance = self.arguments
        spaces = {"X": 2} if "X" in self.graph else {}
        return {
            "graph": self.graph,
            "variables": spaces | {"Y": f"Normal({mean}, var={variance})"},
            "parameters": {"v": "(0, inf)"} if "v" in mean + variance else {},
            "query": self.query,
        }

    def moves(self, points):
        """Say at each point whether the query moves."""
        jacobian = self._jacobian(points)
        gradient = np.broadcast_to(np.eye(2)[self._index], (len(points), 1, 2))
        both = np.concatenate([jacobian, gradient], axis=1)
        return np.linalg.matrix_rank(both, 1e-9) > np.linalg.matrix_rank(jacobian, 1e-9)

    def find_twin(self, points):
        """Look from every point for a second solution to each other's equations."""
        first = np.repeat(points, len(points), axis=0)
        other, goal = np.tile(points, (len(points), 1)), self._map(first)
        for _ in range(30):
            jacobian = self._jacobian(other)
            normal = jacobian.transpose(0, 2, 1) @ jacobian
            normal += 1e-12 * np.eye(2) * (1 + abs(normal).max((1, 2), keepdims=True))
            slope = jacobian.transpose(0, 2, 1) @ (goal - self._map(other))[..., None]
            other = (other + np.linalg.solve(normal, slope)[..., 0].clip(-1, 1)).clip(
                [-9, 0.01], 30
            )
        fits = abs(goal - self._map(other)).max(axis=1) < 1e-10
        twins = np.flatnonzero(fits & (abs(other - first)[:, self._index] > 0.01))
        return (first[twins[0]], other[twins[0]]) if len(twins) else None

    @property
    def _index(self):
        return "av".index(self.query)

    def _map(self, points):
        names = {"a": points[:, 0], "v": points[:, 1], "sqrt": np.sqrt, "exp": np.exp}
        # The only text that is run is that of the lists above.
        values = [eval(text.replace("^", "**"), names) for text in self.arguments]
        return np.column_stack(np.broadcast_arrays(*values))

    def _jacobian(self, points):
        columns = [self._map(points + 1j * _STEP * unit).imag / _STEP for unit in np.eye(2)]
        return np.stack(columns, axis=-1)


def spread_points(rng):
    """Return points (a, v) with a in every region between the roots' corners."""
    return np.array(
        [(k / 2 + rng.uniform(0.1, 0.4), rng.uniform(0.5, 3) ** 2) for k in range(-8, 8)]
    )
