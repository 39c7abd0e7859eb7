"""An effect from two proxies of a hidden confounder (Miao, Geng and Tchetgen Tchetgen 2018).

At each level of the treatment, a bridge h(W, X) has the outcome's mean given the other proxy Z and
the covariates X. Its mean over all units is the outcome's under that treatment. A linear bridge is
an instrumental-variables regression on W, with Z as the instrument.
"""

from fractions import Fraction
from functools import cache

import numpy as np
import sympy

from symident.certificates import steps
from symident.certificates.inversions import Bridge, ByInversion
from symident.errors import InputError, UnjustifiedError
from symident.estimate.calibration import gmm
from symident.estimate.calibration.selection import Selection, SelectionOn, Term
from symident.estimate.route import Answer, Asked, Route, evaluate
from symident.estimate.rows import is_saturated
from symident.estimate.stacked import Equations, Fitted, Stack
from symident.estimate.weights.working import passed_over
from symident.law.base import ratio_of
from symident.model import expressions as ex
from symident.model import integrands
from symident.model.names import listing, quoted
from symident.model.predictors import ETA
from symident.model.symbolic import as_sympy
from symident.numerics.derivatives import Formula


class Bridged(Route):
    @classmethod
    def is_for(cls, asked: Asked) -> bool:
        certificate = asked.result.certificate
        return certificate is not None and isinstance(certificate.argument, ByInversion)

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        spec, result = self.spec, asked.result
        assert result.certificate and isinstance(result.certificate.argument, ByInversion)
        bridge = result.certificate.argument.equation
        if not isinstance(bridge, Bridge) or bridge.at or not self.numbers:
            raise UnjustifiedError("of the formulas with proxies, it takes only a mean by a bridge")
        self.bridge = bridge
        self.covariates = tuple(x for x in bridge.strata if x not in bridge.treatments)
        nodes = (*bridge.strata, *bridge.outcomes, bridge.proxy, bridge.shadow)
        is_plain = all(self._is_adjustment(steps.from_document(step)) for step in result.steps)
        if not is_plain or not spec.sometimes_unseen.isdisjoint(nodes):
            raise UnjustifiedError("its bridge must be an adjustment, in variables always seen")
        leaves = (leaf for expr in self.numbers.values() for leaf in ex.leaves(expr))
        terms_asked: list[ex.Expr] = [x for x in leaves if not isinstance(x, Fraction)]
        self.terms = {term: self._read(term) for term in terms_asked}
        causes = (bridge.proxy, *self.covariates)
        terms = [Term(causes)]
        if not is_saturated(spec, causes):
            terms = [Term((name,)) for name in causes]
            listed = listing(map(quoted, causes), 20)
            self.assumptions.append(f"at each treatment, the bridge is linear in {listed}")
        self.model = Selection(spec, [sympy.S.Zero], terms, odds=ETA)

    def fit(self, stack: Stack) -> Answer:
        rows, bound = stack.rows, SelectionOn(self.model, stack.rows)
        lines = bound.instruments((*self.covariates, self.bridge.shadow))

        @cache
        def mean(term: ex.Expr) -> Fitted:
            function, levels = self.terms[term]
            where = listing(self.spec.term(*pin) for pin in levels.items())
            treated = rows.marks(levels)
            if not treated.any():
                raise InputError(f"No row has {where}.")
            values = Formula(function, {}).value(np.empty(0), rows.values)
            centre, scale = float(values.mean()), float(values.std()) or 1.0
            outcome = treated * (values - centre) / scale
            system = gmm.System(
                f"the bridge at {where}",
                lambda block: [Equations(lines, bound.odds(block, treated) - outcome)],
                *bound.start_among(treated),
                is_convex=False,
                hidden=sum(self.bridge.proxy in used for used in bound.uses),
            )
            bridge = gmm.solve(stack, system).predict(bound.designs[0])
            return stack.exact(stack.mean(bridge) * scale + centre, values)

        numbers = {label: evaluate(expr, mean) for label, expr in self.numbers.items()}
        notes = passed_over(self.spec, self.spec.distributions)
        return Answer(numbers, notes, errors="sandwich, with every fitted model")

    def _is_adjustment(self, step: steps.Step) -> bool:
        """Say whether a step only drops the treatment from the proxy's law, or averages."""
        bridge, given = self.bridge, self.covariates
        proxy, outcomes = (bridge.proxy,), ex.Term(bridge.outcomes, do=bridge.treatments)
        average = ex.Sum(given, ex.Apply("*", (bridge.finds, ex.Term(given))))
        return step in (
            steps.Identity(bridge.set(proxy), ex.Term(proxy, given)),
            steps.Identity(outcomes, average),
        )

    def _read(self, term: ex.Expr) -> tuple[sympy.Expr, dict[str, int]]:
        """Return the function of the outcomes that a term averages, and the treatments' levels."""
        bridge = self.bridge
        if isinstance(term, ex.Causal) and not term.given:
            total, levels = ratio_of(term)[0], ex.held(term.do)
            is_whole = not term.integral or (term.integral.within == 1 and not total.at)
            are_levels = levels.keys() == {*bridge.treatments} == {*total.by_level}
            if is_whole and are_levels and {*total.targets} <= {*bridge.outcomes}:
                event = integrands.within_levels(total.event)
                return as_sympy(integrands.product([total.integrand, event])), levels
        raise UnjustifiedError("a bridge gives only means under levels of its treatments")
