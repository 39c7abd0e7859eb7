"""The parameters that are identified because they are the coefficients of a plain regression.

Suppose that, given its parents, a node is independent of whether it and they are seen. Complete
cases then give its law given the parents, and so the arguments of its family. If each argument is
a link of a linear predictor, and no term repeats the others, those give the coefficients. The
checker would reach the same verdict, but by solving equations in every stratum.
"""

from functools import lru_cache

import numpy as np
import sympy

from symident.estimate.rows import inverse
from symident.estimate.space import known_values
from symident.law.quadrature.joint import QuadratureLaw, numeric
from symident.model import independence
from symident.model.constructs import Construct, used
from symident.model.functions import Phi, expit
from symident.model.spec import Spec
from symident.numerics.arrays import Floats
from symident.numerics.derivatives import Formula

_POINTS = 10
"""The values of the parents that are tried, for each coefficient."""


def identified(spec: Spec) -> set[str]:
    """Return the named parameters for which this argument holds."""
    if not spec.parameters or known_values(spec)[1] or used(spec):
        return set()
    model = numeric(spec)
    return {
        model.names[k]
        for name in spec.distributions
        if _is_given_by_complete_cases(spec, name) and _is_regression(model, name)
        for k in model.owners[name]
    }


def of_target_law(spec: Spec) -> set[str]:
    """Return the named parameters that the law of the variables gives, however that was found."""
    if spec.known or used(spec) & ~Construct.RESTRICTION:
        return set()
    model, others = numeric(spec), {*spec.latents, *spec.indicators}
    return {
        model.names[k]
        for name in spec.distributions
        if others.isdisjoint((name, *model.parents[name])) and _is_regression(model, name)
        for k in model.owners[name]
    }


def always_seen_entries(spec: Spec) -> set[str]:
    """Return the entries of each table whose node and parents are always seen: frequencies."""
    if used(spec):
        return set()
    model, hidden = numeric(spec), {*spec.latents, *spec.indicator_of, *spec.with_zeros}
    return {
        model.names[k]
        for table in model.tables
        if hidden.isdisjoint((table.node.name, *table.node.parents))
        for k in table.parameters
    }


@lru_cache(maxsize=256)
def predictors(model: QuadratureLaw, name: str) -> list[Formula] | None:
    """Return a node's linear predictors, or None if some argument is no link of one."""
    law, formulas = model.spec.distributions.get(name), []
    for argument in law.arguments.values() if law else ():
        linked = isinstance(argument, expit | Phi | sympy.exp)
        formula = Formula(argument.args[0] if linked else argument, model.index)
        if not formula.is_linear:
            return None
        if len(formula.parameters):
            formulas.append(formula)
    return formulas


def _is_given_by_complete_cases(spec: Spec, name: str) -> bool:
    parents = independence.parents_of(spec)
    scope = {name, *parents[name]}
    needed = independence.needed_seen(spec, scope)
    if not scope.isdisjoint((*spec.latents, *needed, *spec.with_zeros)):
        return False
    return independence.separated(parents, needed, [name], parents[name])


def _is_regression(model: QuadratureLaw, name: str) -> bool:
    """A design of full rank at some values of the parents shows that no term repeats others."""
    formulas, positions = predictors(model, name), model.owners[name]
    if not formulas:
        return False
    size, rng = _POINTS * (len(positions) + 10), np.random.default_rng(0)
    values: dict[str, Floats] = {}
    for parent in model.parents[name]:
        values.update(zip(model.columns(parent), _possible(model, parent, size, rng), strict=True))
    information = np.zeros((model.size, model.size))
    with np.errstate(all="ignore"):
        for formula in formulas:
            predictor = formula.on(values).at(np.zeros(model.size))
            design = predictor.scores(size)
            information[np.ix_(predictor.parameters, predictor.parameters)] += design @ design.T
    return bool(np.isfinite(information).all() and inverse(information)[1][positions].all())


def _possible(model: QuadratureLaw, name: str, size: int, rng: np.random.Generator) -> Floats:
    """Return values that a node can take. Every endless range has the positive whole numbers."""
    factor, levels = model.factors.get(name), model.spec.nodes[name].levels
    if factor and not factor.kind:
        return rng.choice(factor.points, size).T
    if levels:
        return rng.integers(len(levels), size=(1, size)).astype(float)
    return rng.integers(1, 20, (len(model.columns(name)), size)).astype(float)
