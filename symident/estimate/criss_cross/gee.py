"""E[X | Y] by weighted estimating equations, and from it the target law (Guo, Zhao and Nabi 2023).

Over the complete cases, solve sum F(Y) (X - m(Y; theta)) / pi = 0. Here pi holds the factors of the
chance of being complete that depend on more than Y. With a = dm/dtheta, the plain choice is
F = a / Var(X | Y), which is (1, Y) for a regression with the usual link. The optimal choice is
F = a / b, with b = E[(X - m)^2 / pi | Y] taken from the plain fit. The variance is a sandwich that
carries the fitted pi.

m is written in the model's own parameters, by Bayes' rule if X is a parent of Y. So with a known
set given, the same equations give the whole target law.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from symident.data.sample import Sample
from symident.data.table import name_rows
from symident.errors import InputError, UnjustifiedError
from symident.estimate import family_fit
from symident.estimate.criss_cross.conditionals import Conditional, Moments, conditional
from symident.estimate.criss_cross.equations import EstimatingEquations, Instruments, Root
from symident.estimate.criss_cross.regression import Regression
from symident.estimate.estimates import Estimates, OtherSolution
from symident.estimate.family_fit import add_root
from symident.estimate.functionals import OddsRatio, Term, evaluate, terms_of
from symident.estimate.rows import Rows, inverse, refuse_collinear, seen
from symident.estimate.stacked import Fitted, Stack
from symident.estimate.weights import heavy_weights
from symident.estimate.weights.chances import Chances
from symident.estimate.weights.working import WorkingFit, WorkingModel
from symident.law.quadrature.quantities import Quantities
from symident.model.independence import gates
from symident.model.names import listing
from symident.model.queries import Query
from symident.model.spec import Spec
from symident.numerics import optimize
from symident.numerics.arrays import Columns, Floats
from symident.numerics.jets import Differentiated

_ATTEMPTS, _DRAWS, _STARTS = 4, 8, 12


class Gee(Regression):
    def __init__(self, spec: Spec, queries: Sequence[Query], method: str = "gee") -> None:
        super().__init__(spec, queries)
        self.method, self.responses = method, {name: response(spec, name) for name in self.fitted}
        causes = {cause for model, _ in self.responses.values() for cause in model.causes}
        others = causes - {self.outcome, *self.given}
        if method == "optimal-gee" and others:
            raise UnjustifiedError(f"its weights need the law of {listing(spec.ordered(others))}")

    def __call__(self, sample: Sample, thorough: bool = False) -> Estimates:
        rows = Rows.read(self.spec, sample)
        rows.refuse_distant()
        complete = rows.marks(seen(self.spec, self.needed))
        if not complete.any():
            raise InputError(f"No row has all of {listing([self.outcome, *self.given])} seen.")
        stack, weights = Stack(rows), Fitted.of(complete)
        chances = Chances(self.spec, stack)
        fits = [chances.response(model, name, at) for name, (model, at) in self.responses.items()]
        for fit in fits:
            weights /= fit.mean(complete) + ~complete
        law = conditional(self.model, self.outcome, self.bearing, rows.take(complete))
        known = Quantities(self.model, None, self.equations) if self.equations else None
        equations = EstimatingEquations(self.space, [law], weights.value[complete], known)
        root = self._solve(equations, law)
        while root.converged and law.refine(root.theta):
            root = equations.solve(self.space.coordinates(root.theta))
        if self.method == "optimal-gee" and fits and root.converged:
            optimal = _optimal(law, root.theta, fits)
            equations = EstimatingEquations(self.space, [law], equations.weights, known, optimal)
            root = equations.solve(self.space.coordinates(root.theta))
        self._refuse_separation(law, root)
        # A curve's slopes also become alike where a search runs off, whatever the columns are.
        may_drop_a_term = root.open.size if root.converged else self.is_linear
        if self.bearing == (self.outcome,) and may_drop_a_term:
            slopes = root.moments.gradients[np.isin(law.parameters, self.space.free)]
            refuse_collinear(self.evidence, slopes.reshape(-1, root.moments.residuals.size))

        terms, leverage = np.zeros((self.model.size, len(rows))), np.zeros(len(rows))
        terms[:, complete], leverage[complete] = root.influence, root.leverage
        scores = terms / (weights.value + ~complete)
        block = add_root(stack, root.theta, scores, weights, -np.eye(self.model.size))
        mechanism = _coefficients(fits) if self.lists_all else {}
        every = [*map(block.coefficient, range(self.model.size)), *mechanism.values()]
        covariance = stack.covariance(every) * (1 if root.converged else np.nan)
        numbers = {
            name: (x, np.pad(gradient, (0, len(mechanism))))
            for name, (x, gradient) in self._values(law, root).items()
        }
        for name, unit in zip(mechanism, np.eye(len(every))[self.model.size :], strict=True):
            numbers.setdefault(name, (float(mechanism[name]), unit))
        tails = [heavy_weights.Tail.of(each, terms, leverage) for each in chances.overlaps]
        estimates = self._delta(
            numbers,
            covariance,
            "sandwich, with the fitted response model" if fits else "sandwich",
            [*chances.notes, *heavy_weights.notes(tails)],
            heavy_weights.allowance(tails, len(every)),
            df=rows.df,
        )
        return replace(
            estimates,
            converged=root.converged,
            solutions=tuple(self._others(equations, law, numbers)) if thorough else (),
            assumptions=tuple(chances.assumptions),
        )

    def _solve(self, equations: EstimatingEquations, law: Conditional) -> Root:
        """Start from zero in a regression, and else from each node's fit to the complete cases."""
        model, space, rng = self.model, self.space, np.random.default_rng(0)
        if self.is_linear and not space.inequalities:
            root = equations.solve(np.zeros(space.size))
            if root.converged or law.is_finite:
                return root
        inside = {self.outcome, *self.given}
        nodes = [name for name in model.factors if {name, *model.parents[name]} <= inside]
        rows = law.rows
        laws = [conditional(model, name, [name], rows) for name in nodes]

        def likelihood(u: Floats) -> float:
            logs = model.log_density(nodes, space.theta(u)[0], rows.values, len(rows))[0]
            return float(np.fmax(logs @ equations.mass, -np.inf))

        def search(attempt: int) -> Root:
            start = max((space.draw(rng) for _ in range(_DRAWS)), key=likelihood)
            equations.visit(start)
            rough = EstimatingEquations(space, laws, equations.weights, equations.known).solve(
                start, None if equations.known or attempt % 2 else likelihood
            )
            return equations.solve(space.coordinates(rough.theta))

        roots = optimize.multistart(search, range(_ATTEMPTS), lambda roots, _: roots[-1].converged)
        return roots[-1]

    def _others(
        self, equations: EstimatingEquations, law: Conditional, numbers: dict[str, Differentiated]
    ) -> Iterator[OtherSolution]:
        """Yield the root from each of many random starts. The caller drops those that repeat."""
        rng, first = np.random.default_rng(1), {name: float(x) for name, (x, _) in numbers.items()}
        for _ in range(_STARTS):
            root = equations.solve(self.space.draw(rng))
            if root.converged:
                values = {name: float(x) for name, (x, _) in self._values(law, root).items()}
                yield OtherSolution(first | values)

    def _values(self, law: Conditional, root: Root) -> dict[str, Differentiated]:
        """Return the parameters and the queries, with NaN for those that are left open."""
        model, numbers = self.model, dict[str, Differentiated]()
        if self.lists_law:
            wanted = model.names if self.lists_all and self.uses_model else self.names
            shown, gradients = model.shown(root.theta)
            free = ((model.names[k], (float(shown[k]), gradients[k])) for k in self.space.free)
            numbers = {name: number for name, number in free if name in wanted}
        numbers |= self._numbers(root.theta)
        numbers = {
            name: (x if root.determines(d) else np.nan, d) for name, (x, d) in numbers.items()
        }
        if self.lists_law and not all(map(root.determines, np.eye(model.size)[law.parameters])):
            numbers = self._line(law, root) | numbers
        return numbers

    def _numbers(self, theta: Floats) -> dict[str, Differentiated]:
        model = self.model

        def log_odds_ratio(term: Term) -> Differentiated:
            assert isinstance(term, OddsRatio)
            return family_fit.log_odds_ratio(model, self.bearing, theta, term)

        def is_odds_ratio(term: Term) -> bool:
            if not isinstance(term, OddsRatio) or self.outcome in term.at:
                return False
            return {*term.contrasts, *term.at} == {self.outcome, *self.given}

        # Densities far from the data underflow, so odds ratios are taken from their logarithms.
        ratios = {
            label: evaluate(expr, log_odds_ratio, model.size)
            for label, expr in self.numbers.items()
            if all(map(is_odds_ratio, terms_of(expr)))
        }
        rest = {label: expr for label, expr in self.numbers.items() if label not in ratios}
        quantities = Quantities(model, None, list(rest.values()))
        quantities.refine(theta)
        numbers = quantities.at(theta)
        by_label = {name: (numbers.values[k], numbers.gradients[k]) for k, name in enumerate(rest)}
        by_label |= ratios
        return {label: by_label[label] for label in self.numbers}

    def _line(self, law: Conditional, root: Root) -> dict[str, Differentiated]:
        """Give a linear mean's coefficients, where it leaves the model's own parameters open."""
        if law.is_finite or len(law.observed) > 1:
            return {}
        names = [column for name in self.given for column in self.model.columns(name)]
        design = np.array([np.ones(len(law.rows)), *(law.rows.values[name] for name in names)])
        means, centre = law.observed[0] - root.moments.residuals[0], design[1:].mean(axis=1)
        design[1:] -= centre[:, None]
        inverted, determined = inverse(design @ design.T)
        fitter = inverted @ design
        if (
            not determined.all()
            or np.abs(means - fitter @ means @ design).max() > 1e-6 * law.observed.std()
        ):
            return {}
        fitter[0] -= centre @ fitter[1:]
        gradients = np.zeros((len(design), self.model.size))
        gradients[:, law.parameters] = fitter @ root.moments.gradients[:, 0].T
        labels = (f"{self.outcome}.{name}" for name in ("intercept", *names))
        return {
            label: (x, gradient)
            for label, x, gradient in zip(labels, fitter @ means, gradients, strict=True)
            if label not in self.model.names
        }

    def _refuse_separation(self, law: Conditional, root: Root) -> None:
        certain = root.moments.variances.min(axis=0) < 1e-8
        if law.is_finite and not root.converged and certain.any():
            by = f" by {listing(self.given)}" if self.given else ""
            raise InputError(
                f"Separation: in the complete {name_rows(np.sort(law.rows.numbers[certain]))}, "
                f"a value of column {self.outcome} is ruled out with certainty"
                f"{by}, so the equations have no finite solution."
            )


def response(spec: Spec, name: str) -> tuple[WorkingModel, dict[str, int]]:
    """Return an indicator's model, and the levels of others at which its parents are seen."""
    node = spec.nodes[name]
    at = seen(
        spec, [*gates(spec, node.parents), *(p for p in node.parents if p in spec.indicators)]
    )
    causes = [parent for parent in node.parents if parent not in at]
    return WorkingModel.of_node(spec, name, causes, at, node.seen), at


def _coefficients(fits: Sequence[WorkingFit]) -> dict[str, Fitted]:
    """Return the parameters of the indicators' own families that the fits determine."""
    return {
        name: fit.block.coefficient(k)
        for fit in fits
        if fit.model.is_linear and not fit.separated.any()
        for k, name in enumerate(fit.model.names)
        if np.allclose(fit.open[:, k], 0)
    }


def _optimal(law: Conditional, theta: Floats, fits: Sequence[WorkingFit]) -> Instruments:
    def chance(values: Columns) -> Floats:
        return reduce(np.multiply, (fit.at(values) for fit in fits))

    b = law.expected(theta, chance)

    def instruments(m: Moments) -> Floats:
        if not law.is_finite:
            return m.gradients / b
        # For the chances of several values, a / b is the score of the complete cases times pi.
        shift = (m.gradients * b).sum(axis=1, keepdims=True) / (m.variances * b).sum(axis=0)
        return np.asarray(b * (m.gradients / m.variances - shift))

    return instruments
