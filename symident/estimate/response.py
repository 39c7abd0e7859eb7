"""One indicator's chance of "seen", fitted on the units in which its parents are seen.

Weighting by a fitted chance changes an estimator's variance. If terms psi are proportional to
1/pi, their influence is psi - G M^-1 s: s is a unit's score for the response model, M is the
information, and G is the sum of psi times the gradient of log pi.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy
from scipy import special

from symident.data.table import name_rows
from symident.errors import InputError
from symident.estimate.rows import Rows, inverse, is_saturated, whitening, working_terms
from symident.estimate.space import known_values, space
from symident.law.quadrature.joint import numeric
from symident.model.arguments import Reader, components
from symident.model.functions import Phi, complement, expit, logit, symbol
from symident.model.names import listing
from symident.model.spec import Spec
from symident.numerics import optimize
from symident.numerics.arrays import Bools, Columns, Floats
from symident.numerics.derivatives import BoundFormula, Formula
from symident.numerics.functions import FUNCTIONS
from symident.numerics.newton import damped_newton

_STEPS = 100
_SCALINGS = 3
"""How often a search may start again from where it stalled, in the scale there."""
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
        chance = sympy.nan
        if law:
            held = {symbol(key): sympy.S(value) for key, value in {**fixed, **at}.items()}
            chance = law.mass(1).xreplace(held)
            chance = chance if self.node.seen else complement(chance)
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
        self.is_linear = self.index.is_linear
        self.start = np.zeros(len(self.names))
        if not self.is_linear:
            model = numeric(spec)
            whole = space(model, fixed)
            theta = whole.theta(whole.draw(np.random.default_rng(0)))[0]
            self.start = theta[[model.index[p] for p in self.names]]

    def fit(self, rows: Rows, weights: Floats | float = 1.0) -> "Fitted":
        """Maximise the likelihood of these rows, each with its mass times a further weight."""
        size, name = len(rows), self.node.name
        sign = np.where(rows.values[name] == self.node.seen, 1.0, -1.0)
        if not (sign > 0).any():
            terms = " and ".join(self.spec.term(*pair) for pair in self.at.items())
            where = f" where {terms}" if terms else ""
            which = f" ({name_rows(rows.numbers)})" if size else ""
            raise InputError(
                f"Column {self.node.indicates[0]} is never seen{where}{which}, so no unit can "
                "stand for those."
            )
        likelihood = _Likelihood(self, self.index.on(rows.values), sign, rows.mass * weights)
        top = likelihood.maximum()
        if top is None or likelihood.has_failed(top):
            raise InputError(
                f"The family of {name} could not be fitted: its formula overflows at these data, "
                f"or has no maximum. Rescale {listing(self.causes)}, or simplify the formula."
            )
        notes = self._separation(rows, sign, top.moves)
        return Fitted(
            self,
            top.gamma,
            np.broadcast_to(self.link(top.predictor), size),
            top.design * np.where(sign > 0, top.hazard, top.opposite),
            top.covariance @ (top.design * (weights * sign * top.hazard)),
            top.determined & (not notes),
            tuple(notes),
        )

    def link(self, index: Floats) -> Floats:
        return np.asarray(special.ndtr(index) if self.probit else special.expit(index))

    def _separation(self, rows: Rows, sign: Floats, moves: Floats) -> list[str]:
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


class _Iterate(NamedTuple):
    gamma: Floats
    predictor: Floats
    design: Floats
    hazard: Floats
    """The derivative of each row's log likelihood in its signed index."""
    opposite: Floats
    """The same if the row's indicator were the other way."""
    score: Floats
    information: Floats
    covariance: Floats
    determined: Bools
    moves: Floats
    """How far a step of Fisher scoring would move each row's index."""


class _Likelihood:
    """A response model on some rows. `sign` is 1 where the indicator says "seen", and else -1."""

    def __init__(self, model: Response, index: BoundFormula, sign: Floats, mass: Floats) -> None:
        self.model, self.index, self.sign, self.mass = model, index, sign, mass
        self._log = FUNCTIONS["log_Phi" if model.probit else "log_expit"]
        self._latest: _Iterate | None = None

    def maximum(self) -> _Iterate | None:
        """Solve the score equations. Return None if the start has no likelihood."""
        top = self._at(self.model.start)
        if top and not self.model.is_linear:  # The score may have other roots, and change its rank.
            return damped_newton(top, self._is_solved, self._higher, _STEPS)[0]
        for _ in range(_SCALINGS):
            if top and not self._is_solved(top):
                top = self._root(top)
        return top

    def has_failed(self, end: _Iterate) -> bool:
        """Say whether a search left a seen unit with no chance, or stalled on a missing one."""
        seen = self.sign > 0
        is_stalled = (np.abs(end.moves[~seen]) > _MOVING).any() and not self._is_solved(end)
        return bool(is_stalled or self.model.link((self.sign * end.predictor)[seen].min()) == 0)

    def _root(self, first: _Iterate) -> _Iterate | None:
        """Measure steps by the information at the start, so that no unit of the data matters."""
        total = self.mass.sum()
        basis = whitening(first.information / total)[0]

        def linearize(move: Floats) -> optimize.Linearization | None:
            here = self._at(first.gamma + basis @ move)
            if here is None:
                return None
            curvature = here.information
            if self.model.probit:
                weights = self.mass * here.hazard * (here.hazard + self.sign * here.predictor)
                curvature = (here.design * weights) @ here.design.T
            score, jacobian = here.score @ basis / total, -basis.T @ curvature @ basis / total
            return optimize.Linearization(score, jacobian, self._is_solved(here))

        move = optimize.root(linearize, basis.shape[1], steps=_STEPS)
        return self._at(first.gamma + basis @ move)

    def _is_solved(self, here: _Iterate) -> bool:
        """Separation must be caught before the information loses its rank."""
        longest = np.abs(here.moves).max()
        is_spent = here.score @ here.covariance @ here.score < 1e-11 * self.mass.sum()
        return bool(longest < 1e-7 or (longest > _MOVING and is_spent))

    def _higher(self, here: _Iterate, share: float) -> _Iterate | None:
        trial = self._at(here.gamma + share * here.covariance @ here.score)
        if trial is None:
            return None
        before, after = (
            self.mass @ self._log.value(self.sign * x.predictor) for x in (here, trial)
        )
        return trial if after >= before - 1e-12 * abs(before) else None

    def _at(self, gamma: Floats) -> _Iterate | None:
        """Return None where the formula overflows."""
        latest = self._latest
        if latest and (latest.gamma == gamma).all():
            return latest
        here, mass = self.index.at(gamma), self.mass
        design = latest.design if latest and self.model.is_linear else here.scores(len(mass))
        signed = self.sign * here.value
        if self.model.probit:
            hazard, opposite = self._log.derivative(signed), self._log.derivative(-signed)
        else:
            hazard, opposite = special.expit(-signed), special.expit(signed)
        information = (design * (mass * hazard * opposite)) @ design.T
        score = design @ (mass * self.sign * hazard)
        if not np.isfinite(information).all():
            return None
        covariance, determined = inverse(information)
        moves = covariance @ score @ design
        self._latest = _Iterate(
            gamma,
            here.value,
            design,
            hazard,
            opposite,
            score,
            information,
            covariance,
            determined,
            moves,
        )
        return self._latest


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted response model. The arrays have a column for each row that it was fitted on."""

    model: Response
    gamma: Floats
    chance: Floats
    gradients: Floats
    """The gradient of the log chance."""
    influence: Floats
    determined: Bools
    notes: tuple[str, ...]

    def at(self, values: Columns) -> Floats:
        return self.model.link(self.model.index.value(self.gamma, values))

    def correction(self, terms: Floats) -> Floats:
        """Return what fitting adds to the influence of terms in 1/chance, given with their mass."""
        return -(terms @ self.gradients.T) @ self.influence


def _relation(column: Floats, moves: Floats) -> float:
    return float(np.nan_to_num(abs(np.corrcoef(column, moves)[0, 1])))
