"""One indicator's chance of "seen", fitted on the units in which its parents are seen.

Weighting by a fitted chance changes an estimator's variance. If terms psi are proportional to
1/pi, their influence is psi - G M^-1 s: s is a unit's score for the response model, M is the
information, and G is the sum of psi times the gradient of log pi.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy
from scipy import special

from symident.data.table import name_rows
from symident.errors import InputError
from symident.estimate.heavy_weights import Overlap
from symident.estimate.rows import Rows, inverse, is_saturated, working_terms
from symident.estimate.space import known_values, space
from symident.law.quadrature.joint import numeric
from symident.model.arguments import Reader, components
from symident.model.functions import Phi, complement, expit, logit, symbol
from symident.model.names import listing
from symident.model.spec import Spec
from symident.numerics.arrays import Bools, Columns, Floats
from symident.numerics.derivatives import BoundFormula, Formula
from symident.numerics.functions import FUNCTIONS
from symident.numerics.newton import damped_newton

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
        likelihood = _Likelihood(self, self.index.on(rows.values), sign, rows.shares * weights)
        top = likelihood.at(self.start)
        if top:
            top = damped_newton(top, likelihood.is_solved, likelihood.higher, _STEPS)[0]
        if top is None or likelihood.has_failed(top):
            raise InputError(
                f"The family of {name} could not be fitted: its formula overflows at these data, "
                f"or has no maximum. Rescale {listing(self.causes)}, or simplify the formula."
            )
        notes = self._separation(rows, sign, top)
        return Fitted(
            self,
            rows,
            top.gamma,
            np.broadcast_to(self.link(top.predictor), size),
            top.design * top.gradient,
            top.covariance @ (top.design * (weights * top.residual)),
            top.determined & (not notes),
            tuple(notes),
        )

    def link(self, index: Floats) -> Floats:
        return np.asarray(special.ndtr(index) if self.probit else special.expit(index))

    def _separation(self, rows: Rows, sign: Floats, top: "_Iterate") -> list[str]:
        """Rows are separated if they still move, or went where the other rows do not lead."""
        moves = top.moves
        if not top.determined.all():
            uncertain = np.abs(top.residual) > 1e-3
            products = (top.design * uncertain) @ top.design.T
            lost = (top.gamma - inverse(products)[0] @ products @ top.gamma) @ top.design
            moves = np.where(np.abs(lost) > 1, lost, moves)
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
class _Iterate:
    gamma: Floats
    predictor: Floats
    design: Floats
    gradient: Floats
    """The derivative of each row's log chance of "seen" in its predictor."""
    residual: Floats
    """That of its log likelihood."""
    covariance: Floats
    determined: Bools
    step: Floats

    @cached_property
    def moves(self) -> Floats:
        """How far the step would move each row's predictor."""
        return self.step @ self.design


class _Likelihood:
    """Fisher scoring on some rows. `sign` is 1 where the indicator says "seen", and else -1.

    Steps are judged by the likelihood. The score's length will not do, since one distant row can
    make it small far from the maximum.
    """

    def __init__(self, model: Response, index: BoundFormula, sign: Floats, mass: Floats) -> None:
        self.model, self.index, self.sign, self.mass = model, index, sign, mass
        self._log = FUNCTIONS["log_Phi" if model.probit else "log_expit"]

    def at(self, gamma: Floats, design: Floats | None = None) -> _Iterate | None:
        """Return None where the formula overflows."""
        here, mass = self.index.at(gamma), self.mass
        design = here.scores(len(mass)) if design is None else design
        if self.model.probit:
            seen, unseen = self._log.derivative(here.value), self._log.derivative(-here.value)
        else:
            seen, unseen = special.expit(-here.value), special.expit(here.value)
        information = (design * (mass * seen * unseen)) @ design.T
        if not np.isfinite(information).all():
            return None
        residual = np.where(self.sign > 0, seen, -unseen)
        covariance, determined = inverse(information)
        step = covariance @ (design @ (mass * residual))
        return _Iterate(gamma, here.value, design, seen, residual, covariance, determined, step)

    def higher(self, here: _Iterate, share: float) -> _Iterate | None:
        """In a linear predictor, a short step always gains."""
        is_linear = self.model.is_linear
        trial = self.at(here.gamma + share * here.step, here.design if is_linear else None)
        if trial is None or (is_linear and np.abs(here.moves).max() < 0.5):
            return trial
        before, after = (
            self.mass @ self._log.value(self.sign * x.predictor) for x in (here, trial)
        )
        return trial if after >= before - 1e-12 * abs(before) else None

    def is_solved(self, here: _Iterate) -> bool:
        """Stop at a maximum, or where the rows that still move are fitted with certainty.

        A distant row is fitted with certainty too, but then the other rows have yet to settle.
        """
        lengths, gains = np.abs(here.moves), here.residual * here.moves
        if lengths.max() <= _MOVING:
            return bool(lengths.max() < 1e-7)
        gain, unsettled = self.mass @ gains, self.mass @ (gains**2 * (lengths <= _MOVING))
        return bool(gain < 1e-11 * self.mass.sum() and unsettled <= 1e-8 * abs(gain))

    def has_failed(self, end: _Iterate) -> bool:
        """Say whether a search left a seen unit with no chance, or stalled on a missing one."""
        seen = self.sign > 0
        is_stalled = (np.abs(end.moves[~seen]) > _MOVING).any() and not self.is_solved(end)
        return bool(is_stalled or self.model.link((self.sign * end.predictor)[seen].min()) == 0)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted response model. The arrays have a column for each row that it was fitted on."""

    model: Response
    rows: Rows
    gamma: Floats
    chance: Floats
    gradients: Floats
    """The gradient of the log chance."""
    influence: Floats
    determined: Bools
    notes: tuple[str, ...]

    @property
    def overlap(self) -> Overlap:
        node, rows = self.model.node, self.rows
        return Overlap(
            node.name, rows, self.chance, rows.marks({}), rows.marks({node.name: node.seen})
        )

    def at(self, values: Columns) -> Floats:
        return self.model.link(self.model.index.value(self.gamma, values))

    def correction(self, terms: Floats) -> Floats:
        """Return what fitting adds to the influence of terms in 1/chance, given with their mass."""
        return -(terms @ self.gradients.T) @ self.influence


def _relation(column: Floats, moves: Floats) -> float:
    return float(np.nan_to_num(abs(np.corrcoef(column, moves)[0, 1])))
