"""Causal effects, formulas over several samples, and doubly robust means."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
import sympy

from symident.certificates import steps
from symident.certificates.arguments import BySamples, BySteps, WithoutSamples
from symident.errors import UnjustifiedError
from symident.estimate.causal.chains import Chains
from symident.estimate.causal.products import Integrand, Product, Slot, Unfolding, nodes
from symident.estimate.causal.stages import Parts, Plan, Quotient, Regression, Stage, stages_of
from symident.estimate.causal.staging import Planner
from symident.estimate.precheck import read_question
from symident.estimate.route import Answer, Asked, Route, evaluate
from symident.estimate.rows import MAX_SATURATED
from symident.estimate.stacked import Stack
from symident.estimate.weights.chances import FEW_CELLS, thinness
from symident.estimate.weights.weighting import Weighting
from symident.estimate.weights.working import passed_over
from symident.formula import odds
from symident.law.base import Total, ratio_of
from symident.law.quadrature.expectations import floats
from symident.model import effects, integrands
from symident.model import expressions as ex
from symident.model.constructs import Construct
from symident.model.expressions import Apply, Causal, Expr, Mediated, Names, Prob, Term
from symident.model.functions import indicator, symbol
from symident.model.names import listing, probability, quoted
from symident.model.query_reader import read_query
from symident.model.symbolic import as_sympy
from symident.results import Result


class Effects(Route):
    """The lines of a derivation, by weights (`ipw`) or by regressions that weights correct."""

    understands = Construct.RESTRICTION | Construct.INEQUALITY | Construct.OUTLINE
    understands |= Construct.SAMPLES | Construct.CAUSING_INDICATOR | Construct.ZERO

    def __init__(self, asked: Asked, most_cells: int = MAX_SATURATED) -> None:
        super().__init__(asked)
        spec, query, result = asked.spec, asked.query, asked.result
        if not self.numbers:
            raise UnjustifiedError(
                f"{query.text} is no list of numbers. Ask for a mean or a chance, and give a value "
                "to each treatment or condition that has no levels"
            )
        argument = result.certificate.argument if result.certificate else None
        argument = argument.argument if isinstance(argument, WithoutSamples) else argument
        if not result.settled or not isinstance(argument, BySteps | BySamples):
            raise UnjustifiedError(f"the verdict on {query.text} rests on no formula")
        self._steps = [steps.from_document(step) for step in result.steps]
        self._is_general = query.is_causal or bool(spec.samples)
        self._is_augmented = asked.method != "ipw"
        self._planner, self._weightings = (
            Planner(spec, most_cells),
            dict[tuple[Names, Names], Weighting](),
        )
        self._weighting = cache(lambda query: self.weighting(asked.derive(query)))
        self._pooled = cache(lambda cells: type(self)(asked, cells))
        self.plans: dict[Expr, Plan] = {}
        self._forms = {label: self._form(expr) for label, expr in self.numbers.items()}
        self._assumed, self._notes = self._described()

    @classmethod
    def is_for(cls, asked: Asked) -> bool:
        return asked.query.is_causal or bool(asked.spec.samples) or asked.method == "aipw"

    def weighting(self, result: Result) -> Weighting:
        return Weighting(self.spec, result)

    def fit(self, stack: Stack) -> Answer:
        fitted = {each: each.fit(stack) for each in dict.fromkeys(self._weightings.values())}
        chains = Chains(self.spec, stack, lambda law: fitted[self._weightings[law]].of(*law))
        if thin := self._thin(chains):
            with suppress(UnjustifiedError):
                answer = self._pooled(min(thin) - 1).fit(stack)
                note = f"For want of rows, no model in {min(thin)} cells or more has interactions."
                return replace(answer, notes=[*answer.notes, note])
        number = chains.augmented if self._is_augmented else chains.weighted
        leaf = cache(lambda term: number(self.plans[term]))
        numbers = {label: evaluate(form, leaf) for label, form in self._forms.items()}
        notes = [*self._notes, *chains.notes]
        if not (self._is_augmented and chains.is_separated):
            terms = (x for form in self._forms.values() for x in ex.leaves(form))
            means = (leaf(x) for x in terms if x in self.plans and [*stages_of(self.plans[x])])
            notes += [self._no_spread(mean) for mean in means if not mean.jet.gradient]
        return Answer(
            numbers,
            notes,
            assumptions=self._assumed,
            weights=[*fitted.values()],
            overlaps=[*chains.overlaps.values()],
        )

    def _thin(self, chains: Chains) -> list[int]:
        """Return the sizes of the saturated models with many cells that the rows do not fill."""
        sizes, rows = [], chains.rows
        for stage in (stage for plan in self.plans.values() for stage in stages_of(plan)):
            for each in stage.regressions:
                causes = each.model.causes
                size = math.prod(len(self.spec.nodes[name].levels) for name in causes)
                if size > FEW_CELLS:
                    seen = ~np.isnan(np.sum([rows.values[name] for name in causes], axis=0))
                    if thinness(each.model, rows, seen, seen & chains.marks(each.among)):
                        sizes.append(size)
        return sizes

    def _form(self, expr: Expr) -> Expr:
        """Plan each term of an expression. Of equal forms, keep the first that has a plan."""
        if isinstance(expr, Apply) and expr.op == "either":
            forms, sides = list(expr.args), odds.sides(self.spec, expr)
            for step in self._steps:
                match step:
                    case steps.Identity(Term(pair, strata, symbol="OR"), Term(pins=pins)):
                        kept = expr.args if sides == (pair, strata) else ()
                        forms += [odds.among(form, dict(pins)) for form in kept]
            for form in forms[:-1]:
                with suppress(UnjustifiedError):
                    return self._form(form)
            return self._form(forms[-1])
        if isinstance(expr, Apply):
            return Apply(expr.op, tuple(map(self._form, expr.args)))
        if not isinstance(expr, Fraction) and expr not in self.plans:
            self.plans[expr] = self._best(expr)
        return expr

    def _best(self, leaf: Expr) -> Plan:
        """Return the first plan in which weights stand behind every regression, or else any."""
        if not isinstance(leaf, Prob | Causal | Mediated):
            raise UnjustifiedError("it estimates means, chances and effects, and no parameters")
        plans, reasons = [], []
        is_censored = self.asked.query.is_causal and self.spec.indicators and not self.spec.samples
        for way in ("lines", "joint", "each") if is_censored else ("lines",):
            try:
                plans.append(self._plan(leaf, way))
            except UnjustifiedError as error:
                reasons.append(error)
                continue
            if not _unweighted(plans[-1]):
                return plans[-1]
        if not plans:
            raise reasons[-1]
        if not self._is_general:
            raise UnjustifiedError(f"the formula for {self.asked.query.text} is no adjustment")
        if not self._is_augmented:
            law = _unweighted(plans[0])[0].law
            text = probability(map(quoted, nodes(law.targets)), map(quoted, nodes(law.given)))
            raise UnjustifiedError(f"no weights lead to {text}, which needs a regression")
        return plans[0]

    def _plan(self, leaf: Prob | Causal | Mediated, way: str) -> Plan:
        question = read_question(self.spec, self.asked.query.text)
        unfolding = Unfolding(question, self._steps, weighted=way != "lines")

        def plan(total: Total) -> Plan:
            product = self._product(unfolding, leaf, total)
            return self._planner.plan(product if way == "lines" else self._reweighted(product, way))

        above, below = ratio_of(leaf)
        if below is None or (not below.outcome and below.integrand == 1):
            return plan(above)
        return Quotient(plan(above), plan(below))

    def _product(self, unfolding: Unfolding, leaf: Expr, total: Total) -> Product:
        if total.point:
            raise UnjustifiedError(f"it would need the density of {listing(dict(total.point))}")
        spec, function = self.spec, as_sympy(total.integrand)
        named = integrands.nodes_in(total.integrand)
        fixed = floats(total.held + total.do) | ex.held(total.outcome)
        for name, levels in total.outcome:
            if name not in fixed:
                function *= sympy.Add(*(indicator(sympy.Eq(symbol(name), k)) for k in levels))
                named = {*named, name}
        targets = spec.ordered(total.targets)
        formula: Expr = Term(targets, spec.ordered(total.given), do=spec.ordered(dict(total.do)))
        if isinstance(leaf, Mediated):
            formula, targets = effects.mediation(spec, leaf), (leaf.outcome,)
        over = unfolding.slots(name for name in targets if name not in fixed)
        at = over | {name: Slot(name, 0, float(x)) for name, x in fixed.items()}
        slots = tuple(at[name] for name in spec.ordered(named))
        integrand = Integrand(function, slots, ex.is_probability(leaf))
        whole = Product(over=tuple(over.values()), integrand=integrand)
        return whole * unfolding.product(formula, at) if targets else whole

    def _reweighted(self, product: Product, way: str) -> Product:
        """Give each law its own response weights, or all of them those of their joint law."""
        named = (slot.node for law in product.every_law() for slot in law.targets + law.given)
        joint = self.spec.ordered(named)
        if way == "joint":
            product = product.with_laws(lambda law: replace(law, weighted=(joint, ())))
        for law in product.every_law():
            if law.weighted and law.weighted not in self._weightings:
                self._weightings[law.weighted] = self._weighting_of(*law.weighted)
        return product

    def _weighting_of(self, targets: Names, given: Names) -> Weighting:
        """Return weights for a law from the query's own derivation, or else from the law's."""
        with suppress(UnjustifiedError):
            weighting = self._weighting(self.asked.query)
            weighting.law(targets, given)
            return weighting
        text = probability(map(quoted, targets), map(quoted, given))
        weighting = self._weighting(read_query(self.spec, text))
        weighting.law(targets, given)
        return weighting

    def _described(self) -> tuple[list[str], list[str]]:
        """Return the clauses that must be true, and the notes."""
        needed: list[Regression] = []
        weights: list[Regression] = []
        means: list[Regression] = []
        for chain in (chain for plan in self.plans.values() for chain in _chains(plan)):
            stages = [stage for stage in stages_of(chain) if not stage.is_saturated]
            weighted = [stage for stage in stages if stage.factors is not None]
            if not self._is_augmented and (last := [*stages_of(chain)][-1:]):
                weighted = last if last[0].factors is not None else []
            chances = [
                each
                for stage in weighted
                for by, _ in stage.factors or ()
                for each in by.regressions.values()
                if not each.model.is_saturated
            ]
            needed += [x for stage in stages if stage.factors is None for x in stage.regressions]
            if not self._is_augmented:
                needed += chances
            elif chances:
                weights += chances
                means += [each for stage in weighted for each in stage.regressions]
        clauses = _clauses(needed)
        if weights:
            first, second = (", and ".join(_clauses(side)) for side in (weights, means))
            clauses.append(f"either {first}; or else {second}")
        notes = []
        if self._is_augmented and needed:
            notes.append("No weights stand behind some regressions, so this is not doubly robust.")
        return clauses, [*notes, *self._idle_families()]

    def _idle_families(self) -> Iterator[str]:
        """Yield a note on each family whose law is needed, and is found some other way."""
        fitted: dict[str, list[Regression]] = {name: [] for name in self.spec.selectors}
        for stage in (stage for plan in self.plans.values() for stage in stages_of(plan)):
            for by, _ in stage.factors or ():
                fitted.setdefault(by.column, []).extend(by.regressions.values())
            is_fitted = self._is_augmented or stage.factors is None
            for name in nodes(stage.law.targets):
                fitted.setdefault(name, []).extend(stage.regressions if is_fitted else ())
        for name, regressions in fitted.items():
            if not any(each.model.is_declared for each in regressions):
                named = _clauses([each for each in regressions if each.model.causes])
                yield from passed_over(self.spec, [name], named)


def _clauses(regressions: list[Regression]) -> list[str]:
    return list(dict.fromkeys(each.clause for each in regressions))


def _chains(plan: Plan) -> Iterator[Plan]:
    """Yield the parts of a plan that are each one number."""
    if isinstance(plan, Parts):
        yield from (chain for part in plan.parts for chain in _chains(part))
    elif isinstance(plan, Quotient):
        yield from (*_chains(plan.top), *_chains(plan.bottom))
    else:
        yield plan


def _unweighted(plan: Plan) -> list[Stage]:
    """Return the stages that have no weights, in the chains that need some."""
    chains = ([*stages_of(chain)] for chain in _chains(plan))
    modelled = (chain for chain in chains if not all(stage.is_saturated for stage in chain))
    return [stage for chain in modelled for stage in chain if stage.factors is None]
