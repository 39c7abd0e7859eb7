"""Means, chances, odds ratios and coefficients, from rows that are weighted to the population.

A mean given variables with levels is a weighted mean in one cell. One given a continuous variable
comes from a weighted regression, and a parameter from the weighted likelihood of its own family.
Complete cases are the weights 0 and 1.
"""

import itertools
from abc import abstractmethod
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import sympy

from symident.errors import InputError, UnjustifiedError
from symident.estimate import family_fit, functionals
from symident.estimate.family_fit import FamilyFit, FittedFamily
from symident.estimate.functionals import Average, OddsRatio, Term
from symident.estimate.knowns import parameter_set_by
from symident.estimate.route import Answer, Asked, Route
from symident.estimate.rows import Rows
from symident.estimate.space import known_values
from symident.estimate.stacked import Block, Equations, Fitted, Stack
from symident.estimate.weights.weighting import Weighting, Weights
from symident.estimate.weights.working import Link, WorkingModel, extrapolated
from symident.identify.selection.regressions import outcome_of
from symident.law.quadrature.expectations import cells
from symident.model.constructs import Construct
from symident.model.expressions import Expr, Names, Parameter, Pins, is_probability
from symident.model.functions import indicator, symbol, write
from symident.model.names import listing, probability, quoted
from symident.model.queries import Query
from symident.model.query_reader import read_query, statements
from symident.model.spec import Spec
from symident.numerics.arrays import Floats
from symident.numerics.derivatives import Formula


class Law(NamedTuple):
    """The law of some `targets`, which is needed only where some that are `given` are `at`."""

    targets: Names
    given: Names
    at: Pins = ()

    @property
    def text(self) -> str:
        return probability(map(quoted, self.targets), map(quoted, self.given))


class Terms(Route):
    """A query, term by term. A subclass says which weights give each conditional law."""

    understands = Construct.RESTRICTION | Construct.INEQUALITY | Construct.OUTLINE

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self.laws: list[Law] = []
        self.families: dict[Law, FamilyFit] = {}
        self.notes: list[str] = []
        self._listed: Law | None = None
        """The law whose coefficients are the answer, if the query ranges over a continuum."""
        self._split: dict[Expr, list[list[Average]]] = {}
        self.numbers = asked.numbers or self._in_place_of(asked.query)
        for expr in self.numbers.values():
            for term in functionals.terms_of(expr):
                try:
                    self._plan(term)
                except UnjustifiedError:
                    if not isinstance(term, Average) or not self._splits(term):
                        raise

    @abstractmethod
    def _need(self, law: Law, is_modelled: bool) -> None:
        """Prepare weights for a law, or raise. A regression is fitted to one that is modelled."""

    @abstractmethod
    def _weights(self, stack: Stack, law: Law, found: dict[Weighting, Weights]) -> Fitted:
        """Return the weights for a law, on the rows that stand for the units `at` its levels.

        Each weighting is fitted once, and kept in `found`.
        """

    def fit(self, stack: Stack) -> Answer:
        found: dict[Weighting, Weights] = {}
        notes, assumptions = list(self.notes), list[str]()
        is_likelihood = self._is_likelihood() and not stack.rows.is_weighted
        is_compared = any([*functionals.terms_of(expr)][1:] for expr in self.numbers.values())

        @cache
        def weights(law: Law) -> Fitted:
            each = self._weights(stack, law, found)
            if not each.value.any() and not law.at:
                raise InputError(f"No row has all of {listing(law.targets + law.given)} seen.")
            return each

        @cache
        def family(law: Law) -> FittedFamily:
            return self.families[law].fit(stack, weights(law), is_likelihood)

        def total(*parts: Average) -> Fitted:
            everyone, change, seen = (_average(stack, x, weights(self._plan(x))) for x in parts)
            return everyone + change * seen

        def value(term: Term) -> Fitted:
            if isinstance(term, Average) and term.leaf in self._split:
                above, below = (total(*parts) for parts in self._split[term.leaf])
                return above / below
            law = self._plan(term)
            if isinstance(term, Parameter):
                return family(law).value(term)
            if self._has_cells(term):
                if isinstance(term, OddsRatio):
                    return _log_odds_ratio(stack, term, weights(law))
                mean = _average(stack, term, weights(law))
                if is_compared and float(mean) in (0, 1) and not stack.influence([mean]).any():
                    notes.append(self._no_spread(mean))
                return mean
            notes.extend(extrapolated(self.spec, stack.rows, term.at, weights(law).value != 0))
            if isinstance(term, OddsRatio):
                return family(law).log_odds_ratio(term)
            if self._uses_family(law):
                return family(law).value(term.leaf)
            return self._regressed(stack, term, weights(law), assumptions)

        numbers = {label: functionals.fitted(expr, value) for label, expr in self.numbers.items()}
        used = {text for weighting in found for text in weighting.statements}
        if unused := [text for text in self._unused() if text not in used]:
            text = self.asked.query.text
            notes.append(f"The estimate of {text} makes no use of {listing(unused)}.")
        answer = Answer(numbers, notes, assumptions=assumptions, weights=list(found.values()))
        return replace(answer, errors="observed information") if is_likelihood else answer

    def _is_likelihood(self) -> bool:
        """Say whether every number comes from the plain likelihood of one declared family."""
        return False

    def _unused(self) -> list[str]:
        """Return what the model says of the query's variables that would sharpen its estimate."""
        spec, names = self.spec, {name for law in self.laws for name in law.targets}
        fitted = {
            law.targets[0]
            for law in self.families
            if family_fit.is_declared(spec, law.targets[0], law.given)
        }
        unfitted = names.intersection(spec.variables, spec.distributions) - fitted
        return [f"the family of {name}" for name in spec.ordered(unfitted)] + self._unused_facts()

    def _unused_facts(self) -> list[str]:
        """Return the known statements about the variables alone, other than a parameter's value."""
        spec, mechanism = self.spec, {*self.spec.indicators, *self.spec.free_parameters}
        return [
            text
            for text, each in statements(spec).items()
            if each.names.isdisjoint(mechanism)
            and (each.binds_numbers or not each.restricts)
            and parameter_set_by(each) not in spec.parameters
            and self.asked.method != "gmm"
        ]

    def _in_place_of(self, query: Query) -> dict[str, Expr]:
        """Return numbers that describe a query which is no list of them."""
        spec = self.spec
        if query.keyword == "parameters":
            return self._parameters()
        if query.law:
            self.notes.append(f"These describe each variable alone, and not all of {query.text}.")
            margins = (
                f"P({quoted(name)})" if spec.nodes[name].levels else f"E[{column}]"
                for name in query.law
                for column in _components(spec, name)
            )
            return {
                label: expr
                for text in margins
                for label, expr in cells(spec, read_query(spec, text)) or ()
            }
        return self._coefficients(query)

    def _parameters(self) -> dict[str, Expr]:
        numbers, reasons = dict[str, Expr](), list[str]()
        for name in self.spec.parameters:
            try:
                law = self._plan(Parameter(name))
            except UnjustifiedError as error:
                reasons.append(str(error))
            else:
                if name in self.families[law].names:
                    numbers[name] = Parameter(name)
        if not numbers:
            raise UnjustifiedError([*reasons, "no family names a parameter to estimate"][0])
        known = known_values(self.spec)[0]
        if left := [n for n in self.spec.parameters if n not in numbers and n not in known]:
            self.notes.append(f"This method leaves out {listing(left)}.")
        self.unproved = list(numbers)
        return numbers

    def _coefficients(self, query: Query) -> dict[str, Expr]:
        """A mean or a law that ranges over a continuous variable is given as a regression."""
        spec, law = self.spec, functionals.regression_of(self.spec, query)
        if law is None:
            ranging = [name for name in query.ranging if not spec.nodes[name].levels]
            advice = f" until {listing(ranging)} is given a value" if ranging else ""
            raise UnjustifiedError(f"{query.text} is no list of numbers{advice}")
        outcome, given = law
        self._listed = self._model(Law((outcome,), given))
        subject = f"{outcome} on {listing(given)}" if given else outcome
        self.notes.append(f"{query.text} is given as the regression of {subject}.")
        names = self.families[self._listed].names
        if family_fit.is_declared(spec, outcome, given):
            self.unproved = names
        elif taken := set(names).intersection(spec.parameters):
            raise UnjustifiedError(
                f"{query.text} is not the regression to which {min(taken)} belongs, so what is "
                "given needs a value"
            )
        else:
            self.regressions.append(law)
            names = [name for name in names if name != f"{outcome}.var"]
        return {name: Parameter(name) for name in names}

    def _plan(self, term: Term) -> Law:
        """Return the conditional law of which a term is a function, made ready to fit."""
        spec = self.spec
        if isinstance(term, Parameter):
            if self._listed:
                return self._listed
            name = outcome_of(spec, term.name)
            if name is None:
                raise UnjustifiedError(f"{term.name} is in no variable's family")
            if unseen := [p for p in spec.nodes[name].parents if p not in spec.variables]:
                raise UnjustifiedError(f"the family of {name} is given {listing(unseen)}")
            return self._model(Law((name,), spec.ordered(spec.nodes[name].parents)), False)
        if isinstance(term, Average):
            law = self._conditional(term)
            if not self._has_cells(term) and self._uses_family(law):
                return self._model(law)
            return self._needing(law, not self._has_cells(term))
        # Either side of an odds ratio may be the outcome. One with levels assumes the less.
        laws = [
            Law((x,), spec.ordered([y, *term.at]))
            for x, y in itertools.permutations(term.contrasts)
        ]
        laws.sort(key=lambda law: not self._uses_family(law))
        reasons = []
        for law in laws:
            try:
                if self._has_cells(term):
                    return self._needing(law, False)
                return self._model(law, is_normal=not self._uses_family(law))
            except UnjustifiedError as error:
                reasons.append(error)
        raise reasons[0]

    def _splits(self, term: Average) -> bool:
        """Plan a mean that names an indicator R, whose unseen units no weights can stand for.

        E[h(R)] = E[h(unseen)] + E[h(seen) - h(unseen) | seen] P(seen), above and below.
        """
        spec, named = self.spec, [*term.nodes(self.spec), *term.at]
        indicators = set(named).intersection(spec.indicators)
        if len(indicators) != 1 or not self._has_cells(term):
            return False
        (name,), one = indicators, sympy.S.One
        r, level = symbol(name), spec.nodes[name].seen
        cell = sympy.Mul(*(indicator(sympy.Eq(symbol(n), int(k))) for n, k in term.at.items()))
        sides = []
        for side in (term.above * cell, term.below * cell):
            seen, unseen = (side.xreplace({r: sympy.S(k)}) for k in (level, 1 - level))
            parts: tuple[tuple[sympy.Expr, dict[str, float]], ...] = (
                (unseen, {}),
                (seen - unseen, {name: level}),
                (indicator(sympy.Eq(r, level)), {}),
            )
            sides.append([Average(above, one, at, term.leaf) for above, at in parts])
        try:
            for part in itertools.chain(*sides):
                self._plan(part)
        except UnjustifiedError:
            return False
        self._split[term.leaf] = sides
        return True

    def _conditional(self, term: Average) -> Law:
        spec = self.spec
        targets = tuple(name for name in term.nodes(spec) if name not in term.at)
        at = tuple((name, int(k)) for name, k in term.at.items() if self._has_cells(term))
        return Law(targets, spec.ordered(term.at), at)

    def _needing(self, law: Law, is_modelled: bool) -> Law:
        if law not in self.laws:
            self._need(law, is_modelled)
            self.laws.append(law)
        return law

    def _model(self, law: Law, is_modelled: bool = True, is_normal: bool = False) -> Law:
        if law in self.families:
            return law
        spec, (name,), assumptions = self.spec, law.targets, list[str]()
        if not family_fit.is_declared(spec, name, law.given):
            if is_normal and not spec.distributions.keys().isdisjoint(law.targets + law.given):
                raise UnjustifiedError(f"the families do not give {law.text} as one regression")
            spec, assumptions = family_fit.working(spec, name, law.given)
            if is_normal:
                assumptions.append(f"{law.text} is normal, with one variance")
        family = FamilyFit(spec, name)
        self._needing(law, is_modelled)
        self.families[law] = family
        self.ranges |= family.space.ranges
        self.assumptions += assumptions
        return law

    def _has_cells(self, term: Average | OddsRatio) -> bool:
        names = [*term.at, *(term.contrasts if isinstance(term, OddsRatio) else ())]
        return all(self.spec.nodes[name].levels for name in names)

    def _uses_family(self, law: Law) -> bool:
        if len(law.targets) != 1 or not set(law.targets + law.given) <= set(self.spec.variables):
            return False
        (name,) = law.targets
        has_levels = bool(self.spec.nodes[name].levels)
        return has_levels or family_fit.is_declared(self.spec, name, law.given)

    def _regressed(
        self, stack: Stack, term: Average, weights: Fitted, assumptions: list[str]
    ) -> Fitted:
        """Return a mean at a continuous variable's value, from a regression of what is averaged."""
        held = {symbol(name): sympy.S(x) for name, x in term.at.items()}
        causes, used = self.spec.ordered(term.at), weights.value != 0

        def mean(integrand: sympy.Expr, is_chance: bool) -> Fitted:
            integrand = integrand.xreplace(held)
            if integrand.is_number:
                return Fitted.of(float(integrand))
            link: Link = "expit" if is_chance else "identity"
            model = WorkingModel(self.spec, write(integrand), causes, link)
            assumptions.extend(model.assumptions)
            fit = model.fit(stack, _values(stack.rows, integrand, weights), weights)
            return (
                Fitted.of(np.nan) if fit.separated.any() else stack.mean(fit.mean(at=term.at), used)
            )

        return mean(term.above, is_probability(term.leaf)) / mean(term.below, True)


def _components(spec: Spec, name: str) -> list[str]:
    size = spec.nodes[name].dimension
    return [f"{quoted(name)}[{k + 1}]" for k in range(size)] or [quoted(name)]


def _values(rows: Rows, integrand: sympy.Expr, weights: Fitted) -> Floats:
    """Return a function of the variables in the rows that have weight, and 0 in the others."""
    values = Formula(integrand, {}).value(np.zeros(0), rows.values)
    return np.where(weights.value != 0, values, 0.0)


def _average(stack: Stack, term: Average, weights: Fitted) -> Fitted:
    """Return a ratio of two weighted sums in one cell, or NaN if it has no value in these rows."""
    rows = stack.rows
    above, below = (_values(rows, each, weights) for each in (term.above, term.below))
    mass = rows.shares * weights.value
    block = Block(np.array([mass @ above / (mass @ below)]))
    if not np.isfinite(block.coefficients[0]):
        return Fitted.of(np.nan)
    ratio = block.coefficient(0)
    stack.add(block, Equations(np.ones((1, 1)), weights * (above - ratio * below)))
    return ratio


def _log_odds_ratio(stack: Stack, term: OddsRatio, weights: Fitted) -> Fitted:
    (corners, signs), total = term.corners(), Fitted.of(0.0)
    for k, sign in enumerate(signs):
        cell = stack.rows.marks({name: int(column[k]) for name, column in corners.items()})
        total += sign * stack.mean(weights.where(cell)).apply("log")
    return total
