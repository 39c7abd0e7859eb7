"""One indicator's chance of "seen", fitted on the units in which its parents are seen.

Weighting by a fitted chance changes an estimator's variance. If terms psi are proportional to
1/pi, their influence is psi - G M^-1 s: s is a unit's score for the response model, M is the
information, and G is the sum of psi times the gradient of log pi.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy
from scipy import special

from symident.data.table import name_rows
from symident.errors import InputError
from symident.estimate.rows import Rows, inverse, is_saturated, working_terms
from symident.estimate.space import known_values, space
from symident.law.quadrature.joint import numeric
from symident.model.arguments import Reader, components
from symident.model.functions import Phi, complement, expit, logit, symbol
from symident.model.names import listing
from symident.model.spec import Spec
from symident.numerics.derivatives import Array, Formula, Values

_STEPS = 100
_MOVING = 0.02


class Response:
    """The model: the indicator's family, or a logistic regression if it has none."""

    def __init__(self, spec: Spec, name: str, at: Mapping[str, int]) -> None:
        """`at` holds other indicators at a level. A variable that it hides is left out."""
        self.spec, self.node, self.at = spec, spec.nodes[name], at
        unseen = {v for r in at if at[r] != spec.nodes[r].seen for v in spec.nodes[r].indicates}
        self.causes = [p for p in self.node.parents if p not in at and p not in unseen]
        self.assumptions: list[str] = []
        fixed = known_values(spec)[0]
        law = spec.distributions.get(name)
        chance: Any = law and law.mass(1).xreplace(
            {symbol(key): sympy.S(value) for key, value in {**fixed, **at}.items()}
        )
        chance = chance if self.node.seen or not law else complement(chance)
        linked, finite = isinstance(chance, expit | Phi), is_saturated(spec, self.causes)
        self.probit = isinstance(chance, Phi)
        self.declared = bool(law) and (linked or not finite or chance.is_number)
        if self.declared:
            index = chance.args[0] if linked else logit(chance)
            used = {s.name for s in index.free_symbols}
            self.names = [p for p in spec.parameters if p in used]
        else:
            reader = Reader(f"Bernoulli(~ {working_terms(spec, self.causes)})", spec.nodes)
            index = reader.predictor(next(reader.tree.find_data("formula")).children[0], name)
            self.names = list(reader.parameters)
            if not finite:
                self.assumptions.append(
                    f"the log odds of {name} are linear in {listing(self.causes)}"
                )
        self.index = Formula(index, {p: k for k, p in enumerate(self.names)})
        self.is_linear = self.index.steps[self.index.last][0] == "predictor" or not self.names
        self.start = np.zeros(len(self.names))
        if not self.is_linear:
            model = numeric(spec)
            whole = space(model, fixed)
            theta = whole.theta(whole.draw(np.random.default_rng(0)))[0]
            self.start = theta[[model.index[p] for p in self.names]]

    def fit(self, rows: Rows, weights: Array = 1.0) -> "Fitted":
        """Maximise the likelihood of these rows, each with its mass times a further weight."""
        size, name = len(rows), self.node.name
        sign = np.where(rows.values[name] == self.node.seen, 1.0, -1.0)
        if not (sign > 0).any():
            where = " and ".join(self.spec.term(*pair) for pair in self.at.items())
            raise InputError(
                f"Column {self.node.indicates[0]} is never seen{f' where {where}' * bool(where)}"
                f"{f' ({name_rows(rows.numbers)})' * bool(size)}, so no unit can stand for those."
            )
        mass, bound, gamma = rows.mass * weights, self.index.on(rows.values), self.start
        here = bound.at(gamma)
        design, moves = here.scores(size), np.zeros(size)
        for _ in range(_STEPS):
            own, other = self._hazards(sign * here.value)
            covariance, determined = inverse((design * (mass * own * other)) @ design.T)
            score = design @ (mass * sign * own)
            step = covariance @ score
            moves = step @ design
            longest = np.abs(moves).max()
            # Separation must be caught before the information loses its rank.
            if longest < 1e-7 or (longest > _MOVING and score @ step < 1e-11 * mass.sum()):
                break
            small = longest < 0.5 and self.is_linear
            height = 0.0 if small else mass @ self._log(sign * here.value)
            for _ in range(40):
                here = bound.at(gamma + step)
                if small or mass @ self._log(sign * here.value) >= height - 1e-12 * abs(height):
                    break
                step = step / 2
            gamma = gamma + step
            design = design if self.is_linear else here.scores(size)
        notes = self._separation(rows, sign, moves, design, step)
        return Fitted(
            self,
            gamma,
            np.broadcast_to(self.link(here.value), size),
            design * np.where(sign > 0, own, other),
            covariance @ (design * (weights * sign * own)),
            determined & (not notes),
            tuple(notes),
        )

    def link(self, index: Array) -> Array:
        return special.ndtr(index) if self.probit else special.expit(index)

    def _log(self, index: Array) -> Array:
        return special.log_ndtr(index) if self.probit else special.log_expit(index)

    def _hazards(self, index: Array) -> tuple[Array, Array]:
        """Return the derivative of the log of the link, at an index and at its negative."""
        if not self.probit:
            return special.expit(-index), special.expit(index)
        density = -(index**2) / 2 - np.log(2 * np.pi) / 2
        return np.exp(density - self._log(index)), np.exp(density - self._log(-index))

    def _separation(
        self, rows: Rows, sign: Array, moves: Array, design: Array, step: Array
    ) -> list[str]:
        """At a finite maximum the steps vanish. Rows that still move are fitted with certainty."""
        moving = np.abs(moves) > _MOVING
        if not moving.any() or (sign > 0).all():
            return []
        hidden, sure = self.node.indicates[0], moving & (sign < 0)
        columns = [s.name for cause in self.causes for s in components(self.spec.nodes[cause])]
        alone = [c for c in columns if _relation(rows.values[c], moves) > 0.999][:1] or columns
        cause = (
            f"columns {listing(alone)} predict"
            if alone[1:]
            else f"column {listing(alone)} predicts"
        )
        if sure.any():
            raise InputError(
                f"Separation: {cause} with certainty that column {hidden} is missing, in "
                f"{name_rows(np.sort(rows.numbers[sure]))}. No complete unit can stand for those."
            )
        return [
            f"Separation: {cause} with certainty that column {hidden} is seen, in "
            f"{name_rows(np.sort(rows.numbers[moving]))}. Their chance was taken as 1."
        ]


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted response model. The arrays have a column for each row that it was fitted on."""

    model: Response
    gamma: Array
    chance: Array
    slopes: Array
    """The gradient of the log chance."""
    influence: Array
    determined: Array
    notes: tuple[str, ...]

    def at(self, values: Values) -> Array:
        return self.model.link(self.model.index.value(self.gamma, values))

    def correction(self, terms: Array) -> Array:
        """Return what fitting adds to the influence of terms in 1/chance, given with their mass."""
        return -(terms @ self.slopes.T) @ self.influence


def _relation(column: Array, moves: Array) -> float:
    return float(np.nan_to_num(abs(np.corrcoef(column, moves)[0, 1])))
