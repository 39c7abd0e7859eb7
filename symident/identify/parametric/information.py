"""The Fisher information of the observed law, by quadrature, as standard errors to expect.

This is floating point, and decides nothing: it is reported only where the rank is proved full. The
observed score is the mean of the complete-data score over what a pattern hides. Finite values are
enumerated; the others take Sobol points outside that mean and Gauss-Hermite points inside it.
"""

import itertools
from typing import Any

import numpy as np
import sympy
from scipy import special, stats

from symident import budget
from symident.algebra.analytic import Numbers, Point
from symident.algebra.rings import Array
from symident.errors import UnsettledError
from symident.law.closed_form import patterns
from symident.law.closed_form.domain import Values
from symident.law.closed_form.joint import ClosedFormLaw, State

_INNER_POINTS = (1, 32, 12, 6)
"""Gauss-Hermite points for each hidden component, by how many of them a pattern hides."""
_MOST_STRETCHED = 3


def standard_errors(
    joint: ClosedFormLaw, values: Values, unknown: list[Any], sample_size: int
) -> dict[str, float]:
    numbers = {s: np.float64(value) for s, value in values.items()}
    total = np.zeros((len(unknown), len(unknown)))
    with np.errstate(all="ignore"):
        for pattern in budget.track(
            "Integrating the information", list(joint.states(joint.spec.indicators))
        ):
            total += _Pattern(joint, numbers, unknown, pattern).information()
    scale = np.sqrt(np.diag(total))
    if (
        not np.isfinite(total).all()
        or not scale.all()
        or np.linalg.cond(total / np.outer(scale, scale)) > 1e12
    ):
        raise UnsettledError("The information is too near singular here to give standard errors.")
    errors = np.sqrt(np.diag(np.linalg.inv(total)) / sample_size)
    return {
        s.name: float(f"{error:.3g}") for s, error in zip(unknown, errors.tolist(), strict=True)
    }


class _Pattern:
    def __init__(
        self, joint: ClosedFormLaw, values: Values, unknown: list[Any], pattern: State
    ) -> None:
        self.joint, self.values, self.unknown, self.pattern = joint, values, unknown, pattern
        self.shown = patterns.shown_in(joint, pattern)
        self.nodes = patterns.written_nodes(joint, pattern, self.shown)
        self.hidden = [
            name for name in self.nodes if name not in self.shown and name not in pattern
        ]
        inner = self._symbols(self.hidden)
        if len(inner) >= len(_INNER_POINTS):
            raise UnsettledError(
                "A pattern hides too many continuous values for the information to be integrated."
            )
        roots, weights = np.polynomial.hermite_e.hermegauss(_INNER_POINTS[len(inner)])
        grid = np.array(list(itertools.product(range(len(roots)), repeat=len(inner))), dtype=int)
        self.inner = {
            s: special.ndtr(roots[grid[:, k]]).clip(1e-15, 1 - 1e-15)[None]
            for k, s in enumerate(inner)
        }
        self.inner_weights = np.log(weights / weights.sum())[grid].sum(axis=1)[None]
        outer = self._symbols(self.nodes)
        count = 1 if not outer else 2_048 if inner else 8_192
        points = stats.qmc.Sobol(len(outer) or 1, seed=0).random(count)
        self.outer = {s: points[:, [k]] for k, s in enumerate(outer)}
        self.count = count
        # A count's rare values can hold most of the information, so its points crowd to the tails.
        self.outer_weights = np.full((count, 1), 1 / count)
        for s in [s for s in outer if s.is_nonnegative and not s.is_positive][:_MOST_STRETCHED]:
            self.outer_weights *= stats.beta.pdf(self.outer[s], 4, 4)
            self.outer[s] = stats.beta.cdf(self.outer[s], 4, 4).clip(1e-15, 1 - 1e-15)

    def information(self) -> Array:
        total = np.zeros((len(self.unknown), len(self.unknown)))
        for state in self.joint.states(self.nodes, self.pattern):
            drawn, log_weight = self._draw(state, {}, self.outer)
            shown = {name: state[name] for name in (*self.shown, *self.pattern)}
            score = self._score(
                shown, {s: drawn[s] for s in self._symbols(self.shown) if s in drawn}
            )
            weight = np.exp(log_weight) * self.outer_weights
            score = np.where(weight > 1e-300, score, 0)
            total += score.T @ (score * weight)
        return total

    def _score(self, shown: State, data: dict[Any, Array]) -> Array:
        logs, slopes = [], []
        for state in self.joint.states(self.hidden, shown):
            drawn, log_weight = self._draw(state, data, self.inner)
            density = sympy.Add(*(self.joint.log_density(name, state) for name in self.nodes))
            gradient = Point(Numbers(), self.values | drawn, self.unknown).jet(density)[1]
            shape = (self.count, self.inner_weights.shape[1])
            logs.append(np.broadcast_to(log_weight + self.inner_weights, shape))
            slopes.append(
                np.array([np.broadcast_to(gradient.get(s, 0.0), shape) for s in self.unknown])
            )
        weights = special.softmax(np.nan_to_num(np.hstack(logs), nan=-1e300), axis=1)
        return np.asarray(
            np.where(weights > 0, np.concatenate(slopes, axis=2) * weights, 0).sum(axis=2).T
        )

    def _draw(
        self, state: State, data: dict[Any, Array], uniforms: dict[Any, Array]
    ) -> tuple[dict[Any, Array], Any]:
        """Draw, in order, the continuous values not in the data; give the others' log weight."""
        joint, drawn, log_weight = self.joint, dict(data), 0.0
        for name in self.nodes:
            point = Point(Numbers(), self.values | drawn)
            distribution = joint.distribution(name, state)
            if not state[name][0].is_Symbol or state[name][0] in data:
                log_weight = log_weight + point.value(joint.log_density(name, state))
                continue
            assert distribution is not None and distribution.quantile is not None
            parents = {parent: state[parent] for parent in joint.parents[name]}
            arguments = {
                key: point.value(joint.at(expr, parents))
                for key, expr in distribution.arguments.items()
            }
            arrays = np.broadcast_arrays(*(uniforms[s] for s in state[name]), *arguments.values())
            flat = [array.ravel() for array in arrays]
            size = len(state[name])
            found = distribution.quantile(
                np.array(flat[:size]), dict(zip(arguments, flat[size:], strict=True))
            )
            drawn |= {
                s: x.reshape(arrays[0].shape) for s, x in zip(state[name], found, strict=True)
            }
            atoms = (joint.density(name, {**state, name: case}) for case in joint.cases(name)[:-1])
            log_weight = log_weight + np.log(1 - point.value(sympy.Add(*atoms)))
        return drawn, log_weight

    def _symbols(self, names: Any) -> list[Any]:
        return [s for name in names for s in self.joint.cases(name)[-1] if s.is_Symbol]
