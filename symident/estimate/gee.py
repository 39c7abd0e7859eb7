"""E[X | Y] by weighted estimating equations, and from it the target law (Guo, Zhao and Nabi 2023).

Over the complete cases, solve sum F(Y) (X - m(Y; theta)) / pi = 0. Here pi holds the factors of the
chance of being complete that depend on more than Y. With a = dm/dtheta, the plain choice is
F = a / Var(X | Y), which is (1, Y) for a regression with the usual link. The optimal choice is
F = a / b, with b = E[(X - m)^2 / pi | Y] taken from the plain fit. The variance is a sandwich that
carries the fitted pi.

m is written in the model's own parameters, by Bayes' rule if X is a parent of Y. So with a known
set given, the same equations give the whole target law. If X has no family, a working regression
stands in for one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from symident.data.sample import Sample
from symident.data.table import name_rows
from symident.densities.joint import Joint
from symident.errors import InputError
from symident.estimate import justification
from symident.estimate.conditionals import Conditional, Moments, conditional
from symident.estimate.derivatives import Array, Formula, Values
from symident.estimate.equations import Equations, Root
from symident.estimate.estimates import Estimates, Solution
from symident.estimate.expectations import cells
from symident.estimate.functionals import WHOLE, Asked, Average, Number, OddsRatio, Term
from symident.estimate.justification import UnjustifiedError
from symident.estimate.numeric import Numeric, numeric
from symident.estimate.quantities import Quantities
from symident.estimate.response import Fitted, Response
from symident.estimate.rows import Rows, delta, inverse, is_saturated, seen, working_terms
from symident.estimate.space import known_values, space
from symident.model.declarations import with_families
from symident.model.expressions import Parameter
from symident.model.functions import Phi, expit
from symident.model.names import listing, probability, quoted
from symident.model.spec import Spec

_STARTS = 12


class Gee:
    def __init__(self, spec: Spec, queries: Sequence[str], method: str = "gee") -> None:
        self.spec, self.method, self.notes = spec, method, list[str]()
        asked = [Asked.of(spec, query) for query in queries]
        self.outcome, self.given, (self.needed, fitted) = _choose(spec, asked)
        self.evidence = probability([quoted(self.outcome)], map(quoted, self.given))
        self.responses = [Response(spec, name, self._held(name)) for name in fitted]
        inside = {self.outcome, *self.given}
        others = [c for response in self.responses for c in response.causes if c not in inside]
        if others and method == "optimal-gee":
            raise UnjustifiedError(f"its weights need the law of {listing(others)}; gee does not")
        self._conditional = {
            label
            for own in asked
            for label in own.numbers
            if all((self.outcome, self.given) in _readings(spec, term) for term in own.terms)
        }
        self.model, self.bearing = self._model()
        self._is_own = self.model.spec.nodes == spec.nodes
        told = justification.without_mechanism(spec)
        fixed, equations = known_values(told) if self._is_own else ({}, [])
        self.space = space(self.model, fixed)
        usable = [gap for _, gap in equations]
        self._known = Quantities(self.model, None, usable) if usable else None
        self._whole = [q.lower() for q, own in zip(queries, asked, strict=True) if not own.numbers]
        self._recovers = any(
            q.lower() in WHOLE or not own.terms
            for q, own in zip(queries, asked, strict=True)
            if not own.numbers
        )
        self._numbers = self._read(queries, asked)
        self._is_regression = self.bearing == (self.outcome,) and not usable and self._is_linear()

    def unproved(self, label: str) -> Spec | None:
        """Return the model in which to check a quantity, unless the justification covers it."""
        if label in self._conditional or not self._is_own:
            return None
        own = [self.model.names[k] for k in self.model.owners[self.outcome]]
        plain = label in self.model.names or label in self._numbers
        if (self._is_regression and label in own) or not plain:
            return None
        return self._checked

    @cached_property
    def _checked(self) -> Spec:
        """The model with its mechanism unrestricted, and the conditional as the only evidence."""
        spec, rest = self.spec, justification.without_mechanism(self.spec)
        nodes = {n: replace(node, family="") for n, node in spec.nodes.items()} | {**rest.nodes}
        return replace(rest, nodes=nodes, monotone=spec.monotone, using=self.evidence)

    def __call__(self, sample: Sample, thorough: bool = False) -> Estimates:
        spec, everyone = self.spec, Rows.of(self.spec, sample)
        complete = everyone.where(seen(spec, self.needed))
        if not len(complete):
            raise InputError(f"No row has all of {listing([self.outcome, *self.given])} seen.")
        rows, weights, fits = everyone.take(complete), np.ones(len(complete)), []
        for response in self.responses:
            at = everyone.where(response.at)
            fitted, places = response.fit(everyone.take(at)), np.searchsorted(at, complete)
            weights /= fitted.chance[places]
            fits.append((fitted, at, places))
        law = conditional(self.model, self.outcome, self.bearing, rows)
        equations = Equations(self.space, [law], weights, self._known)
        root = self._solve(equations, law)
        if self.method == "optimal-gee" and fits and root.converged:
            optimal = _optimal(law, root.theta, [fitted for fitted, _, _ in fits])
            equations = Equations(self.space, [law], weights, self._known, optimal)
            root = equations.solve(self.space.coordinates(root.theta))
        self._refuse_separation(law, root)

        influence = np.zeros((self.model.size, len(everyone)))
        influence[:, complete] = root.influence
        mechanism = (
            []
            if not self._recovers
            else [f for f in fits if f[0].model.declared and f[0].model.is_linear]
        )
        for fitted, at, places in fits:
            terms = np.zeros((self.model.size, len(at)))
            terms[:, places] = root.influence * rows.mass
            influence[:, at] += fitted.correction(terms)
        found = self._values(law, root)
        for fitted, at, _ in mechanism:
            for k in np.flatnonzero(fitted.determined):
                if fitted.model.names[k] not in found:
                    found[fitted.model.names[k]] = fitted.gamma[k], np.eye(len(influence) + 1)[-1]
                    influence = np.vstack([influence, np.zeros(len(everyone))])
                    influence[-1, at] = fitted.influence[k]
        size = len(influence)
        return delta(
            self.method,
            {
                name: (x, np.pad(slope, (0, size - len(slope))))
                for name, (x, slope) in found.items()
            },
            everyone.covariance(influence) * (1 if root.converged else np.nan),
            self._numbers,
            self.space.ranges,
            errors="sandwich" + ", with the fitted response model" * bool(fits),
            converged=root.converged,
            iterations=root.iterations,
            notes=(*self.notes, *(note for fit in fits for note in fit[0].notes)),
            solutions=tuple(self._others(equations, law, root, found)) if thorough else (),
        )

    def _solve(self, equations: Equations, law: Conditional) -> Root:
        """Bayes' rule starts from each node's own regression on the complete cases."""
        own, rng = self.space, np.random.default_rng(0)
        for attempt in range(4):
            u = np.zeros(own.size)
            if attempt or not self._is_regression or not own.is_inside(u) or own.walls:
                u = own.draw(rng)
            if len(self.bearing) > 1:
                laws = [conditional(self.model, n, [n], law.rows) for n in self.bearing]
                u = own.coordinates(
                    Equations(own, laws, equations.weights, self._known).solve(u).theta
                )
            if (root := equations.solve(u)).converged or (self._is_regression and attempt):
                break
        return root

    def _others(
        self, equations: Equations, law: Conditional, root: Root, found: dict[str, Number]
    ) -> Iterator[Solution]:
        rng = np.random.default_rng(1)
        points = [np.array([x for x, _ in self._values(law, root).values()])]
        for _ in range(_STARTS):
            if (other := equations.solve(self.space.draw(rng))).converged:
                values = {name: x for name, (x, _) in self._values(law, other).items()}
                point = np.array(list(values.values()))
                if not any(
                    np.allclose(point, p, 1e-4, 1e-6, True) for p in points if len(p) == len(point)
                ):
                    points.append(point)
                    yield Solution({name: float(x) for name, x in values.items() if name in found})

    def _values(self, law: Conditional, root: Root) -> dict[str, Number]:
        """Return the parameters and the queries, with NaN for those that are left open."""
        model, found = self.model, {}
        if self._whole:
            shown, slopes = model.shown(root.theta)
            nodes = model.factors if self._recovers and self._is_own else self.bearing
            wanted = {k for name in nodes for k in model.owners[name]}
            found = {model.names[k]: (shown[k], slopes[k]) for k in self.space.free if k in wanted}
        quantities = Quantities(model, None, list(self._numbers.values()))
        quantities.refine(root.theta)
        numbers = quantities.at(root.theta)
        found |= dict(
            zip(self._numbers, zip(numbers.values, numbers.gradients, strict=True), strict=True)
        )
        found = {n: (x if root.determines(d) else np.nan, d) for n, (x, d) in found.items()}
        if self._whole and not all(root.determines(d) for d in np.eye(model.size)[law.parameters]):
            found = self._regression(law, root) | found
        return found

    def _regression(self, law: Conditional, root: Root) -> dict[str, Number]:
        """Describe the conditional law itself, where that leaves its own parameters open."""
        if law.is_finite or len(law.own) > 1:
            return {}
        rows, name = law.rows, self.outcome
        columns = {c: rows.values[c] for n in self.given for c in self.model.columns(n)}
        design = np.array([np.ones(len(rows)), *columns.values()])
        means = law.own[0] - root.moments.residuals[0]
        fitter = inverse(design @ design.T)[0] @ design
        if np.abs(means - fitter @ means @ design).max() > 1e-6 * law.own.std():
            return {}
        slopes = np.zeros((len(design), self.model.size))
        slopes[:, law.parameters] = fitter @ root.moments.slopes[:, 0].T
        labels = [f"{name}.{column}" for column in ("intercept", *columns)]
        return {
            label: (x, slope)
            for label, x, slope in zip(labels, fitter @ means, slopes, strict=True)
            if label not in self.model.names
        }

    def _refuse_separation(self, law: Conditional, root: Root) -> None:
        certain = root.moments.variances.min(axis=0) < 1e-8
        if law.is_finite and not root.converged and certain.any():
            raise InputError(
                f"Separation: in the complete {name_rows(np.sort(law.rows.numbers[certain]))}, "
                f"{listing(self.given) or 'the data'} can rule out a value of column {self.outcome} "
                "with certainty, so the equations have no finite solution. Merge levels, drop a "
                "term, or use --method mle."
            )

    def _held(self, name: str) -> dict[str, int]:
        parents = self.spec.nodes[name].parents
        gates = justification.gates(self.spec, parents)
        return seen(self.spec, [*gates, *(p for p in parents if p in self.spec.indicators)])

    def _model(self) -> tuple[Numeric, tuple[str, ...]]:
        """Return the model itself if it gives the conditional law, and else a working one."""
        spec, x, model = self.spec, self.outcome, numeric(self.spec, True)
        bearing = Joint(spec).bearing([x], self.given)
        others = spec.ordered(
            {p for n in bearing for p in (n, *model.parents[n])} - {x, *self.given}
        )
        if not others and all(name in model.factors for name in bearing):
            return model, bearing
        node, saturated = spec.nodes[x], is_saturated(spec, self.given)
        if node.dimension or (others and x in spec.distributions and not saturated):
            raise UnjustifiedError(
                f"the families give the law of {x} only given {listing(others or node.parents)}"
            )
        terms, size = working_terms(spec, self.given), len(node.levels)
        family = f"Categorical(~ {terms}, levels={size})" if size > 2 else f"Bernoulli(~ {terms})"
        family = f"Normal(~ {terms})" if not size else "" if saturated else family
        if not saturated:
            self.notes.append(
                f"No family gives {self.evidence}, so it was taken as {family}. The estimates rest on "
                "the form of that mean; a family can say otherwise."
            )
        nodes = {n: replace(spec.nodes[n], parents=(), family="") for n in self.given}
        nodes[x] = replace(node, parents=self.given, family=family, continuous=False)
        working = with_families(Spec(nodes))
        order = sorted(working.parameters, key=f"{x}.var".__eq__)
        nodes[x] = replace(working.nodes[x], levels=node.levels)
        return numeric(replace(working, nodes=nodes, parameters=tuple(order)), True), (x,)

    def _read(self, queries: Sequence[str], asked: Sequence[Asked]) -> dict[str, Any]:
        """Return the numbers asked for, in the terms of the model that is fitted."""
        spec, own, numbers = self.spec, self.model.spec, {}
        for query, mine in zip(queries, asked, strict=True):
            conditional_ = self._conditional.issuperset(mine.numbers)
            names = {term.name for term in mine.terms if isinstance(term, Parameter)}
            means = [term for term in mine.terms if isinstance(term, Average)]
            nodes = {name for term in means for name in (*term.nodes(spec), *term.at)}
            if not nodes <= set(spec.variables) or not names <= set(self.model.names):
                raise UnjustifiedError(f"it estimates {self.evidence}, which does not give {query}")
            if (
                not conditional_
                and (not self._is_own or self.model.unrestricted)
                and len(names) < len(mine.terms)
            ):
                raise UnjustifiedError(
                    f"it estimates {self.evidence}, and {query} needs a family for each variable"
                )
            if (
                not self._is_own
                and not own.nodes[self.outcome].levels
                and any(not t.above.is_Symbol or t.below != 1 for t in means if mine.numbers)
            ):
                raise UnjustifiedError(
                    f"with no family for {self.outcome}, it estimates its mean only"
                )
            if mine.numbers or (
                query.lower() == "target" and self._is_own and not spec.distributions
            ):
                numbers |= dict(cells(own, query) or ())
        return numbers

    def _is_linear(self) -> bool:
        """Say whether each argument is a link of a linear predictor, so that it has one solution."""
        law = self.model.spec.distributions.get(self.outcome)
        for argument in law.arguments.values() if law else ():
            linked = isinstance(argument, expit | Phi | sympy.exp)
            formula = Formula(argument.args[0] if linked else argument, self.model.index)
            if formula.varies[formula.last] and formula.steps[formula.last][0] != "predictor":
                return False
        return True


def _readings(spec: Spec, term: Term) -> list[tuple[str, tuple[str, ...]]]:
    """Return each (outcome, given) of whose conditional law a term is a function."""
    if isinstance(term, OddsRatio):
        first, second = term.contrasts
        return [(x, spec.ordered([y, *term.at])) for x, y in ((first, second), (second, first))]
    if isinstance(term, Average) and len(own := set(term.nodes(spec)) - {*term.at}) == 1:
        return [(own.pop(), spec.ordered(term.at))]
    return []


def _choose(spec: Spec, asked: Sequence[Asked]) -> tuple[str, tuple[str, ...], Any]:
    """Return the conditional that the queries name, or else one that the graph justifies."""
    terms = [term for own in asked for term in own.terms]
    readings = [_readings(spec, term) for term in terms]
    named = [r for own in readings[:1] for r in own if all(r in other for other in readings)]
    named = named if all(own.terms for own in asked) else []
    names = sorted(spec.variables, key=lambda n: (n not in spec.indicator_of, -spec.position[n]))
    usual = [(x, tuple(v for v in spec.variables if v != x)) for x in names]
    open_ = any(own.terms and not own.numbers for own in asked)
    errors = []
    for x, given in named if open_ and named else named + usual:
        try:
            if {x, *given} <= set(spec.variables):
                return x, given, justification.weights(spec, x, given)
        except UnjustifiedError as error:
            errors.append(error)
    raise errors[0]


def _optimal(law: Conditional, theta: Array, fits: Sequence[Fitted]) -> Any:
    def chance(values: Values) -> Array:
        return np.prod(np.broadcast_arrays(*(fitted.at(values) for fitted in fits)), axis=0)

    b = law.expected(theta, chance)

    def instruments(m: Moments) -> Array:
        if not law.is_finite:
            return m.slopes / b
        # For the chances of several values, a / b is the score of the complete cases times pi.
        shift = (m.slopes * b).sum(axis=1, keepdims=True) / (m.variances * b).sum(axis=0)
        return b * (m.slopes / m.variances - shift)

    return instruments
