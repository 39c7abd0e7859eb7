"""The first start of a search, on the scale of the data whatever their units.

Parameters that are plainly a mean, a variance or a centre take the sample's. Then each node is
fitted to the units in which it and its parents are seen. A latent above a measurement is given
stand-in values for that fit, or the measurement's law would start far from its values.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy

from symident.data.table import ROWS_ARE_NAMED, name_rows
from symident.errors import InputError
from symident.estimate.likelihood.maximization import maximize
from symident.estimate.likelihood.objective import Iterate, Objective
from symident.estimate.space import ParameterSpace
from symident.law.quadrature.designs import ORIGIN
from symident.law.quadrature.factors import FamilyFactor
from symident.law.quadrature.joint import QuadratureLaw
from symident.law.quadrature.likelihood import Likelihood, available_cases
from symident.model.names import listing
from symident.numerics.arrays import Bools, Columns, Floats, Ints

_RETRIES, _SLOW = 6, 25
"""How often a first fit is tried again, if it took more than so many steps."""


def first_start(objective: Objective, rng: np.random.Generator) -> tuple[Floats, Bools]:
    """Return the fit to available cases, and which coordinates the seen values leave open."""
    model, space, units = objective.likelihood.model, objective.space, objective.likelihood.units
    cases = available_cases(model, units)
    seen = {k for name in cases.informed for k in model.owners[name]}
    theta = space.theta(np.zeros(space.size))[0]
    if not model.has_zeros and (filled := _stand_ins(model, units.values, theta, rng)):
        cases = available_cases(model, replace(units, values={**units.values, **filled}))
    for name, value in _guesses(model, cases.units.values):
        low, high = space.ranges.get(name, (-np.inf, np.inf))
        if name in model.index and low < value < high:
            theta[model.index[name]] = value
    refuse_impossible(cases, theta)
    easy = Objective(cases, space, None)
    start = easy.point(space.coordinates(theta), 0, detail=True) or neutral(easy, rng)
    moves = (easy.frame(start) @ rng.normal(size=space.size) for _ in range(_RETRIES))
    # A curve such as a + b*exp(c*X) has a valley that leads away from the maximum, on one side.
    fits = []
    for move in itertools.chain([np.zeros(space.size)], moves):
        if fit := maximize(easy, start.u + move, 0, 1e-4, most=100):
            fits.append(fit)
        best = max(fits, key=lambda point: point.log, default=start)
        if best.steps <= _SLOW:
            break
    return best.u, np.array([k not in seen for k in space.free], bool)


def mirrored(space: ParameterSpace, u: Floats) -> Iterator[Floats]:
    """Yield a point with the loadings of a latent reversed, for each that also has a fixed one.

    The variances are then much the same, so each sign tends to have a maximum of its own.
    """
    model, spec = space.model, space.model.spec
    names = [model.names[k] for k in space.free]
    for latent in (name for name in spec.latents if not spec.nodes[name].levels):
        loadings = []
        for child in (name for name in model.factors if latent in model.parents[name]):
            means = spec.distributions[child].mean if child in spec.distributions else ()
            products = (term for mean in means for term in mean.atoms(sympy.Mul))
            factors = ({x.name for x in term.args if x.is_Symbol} for term in products)
            loadings.append({n for each in factors if latent in each for n in each if n in names})
        reversed_ = np.isin(names, list(set[str]().union(*loadings))) & ~space.bounded
        if reversed_.any() and not all(loadings):
            yield np.where(reversed_, -u, u)


def refuse_impossible(likelihood: Likelihood, theta: Floats) -> None:
    """Name the rows of the data that the model's zeros rule out, if there are any."""
    model, units = likelihood.model, likelihood.units
    if not model.has_zeros or not (is_bad := likelihood.impossible(theta)).any():
        return
    spec, first, where = model.spec, int(is_bad.argmax()), ""
    if spec.samples:
        origin = units.values[ORIGIN]
        is_bad &= origin == origin[first]
        where = f" of sample {spec.samples[int(origin[first])].name}"
    terms = [
        spec.term(name, int(x)) if spec.nodes[name].levels else f"{name}={x:g}"
        for name in spec.nodes
        if name in units.values and not np.isnan(x := units.values[name][first])
    ]
    count = units.counts[is_bad].sum()
    example = f"Row {units.numbers[first]} has {', '.join(terms)}. " if ROWS_ARE_NAMED.get() else ""
    raise InputError(
        f"The model gives probability 0 to {name_rows(sorted(units.numbers[is_bad]))}{where} "
        f"({count:,.10g} unit{'' if count == 1 else 's'}, with any rows that are the same). "
        f"{example}Correct the data, or what the model says "
        f"is certain of {listing(n for n, f in model.factors.items() if f.has_zeros)}."
    )


def neutral(objective: Objective, rng: np.random.Generator) -> Iterate:
    """Return a point inside the model that favours nothing, or else a random one."""
    u = np.zeros(objective.space.size)
    for _ in range(30):
        if point := objective.point(u, 0, detail=True):
            return point
        u = objective.space.draw(rng)
    if objective.limits:
        raise InputError(
            "No parameter values were found that give the data a likelihood and satisfy "
            f"{listing(objective.limits.texts)}. A variable with no levels and no family keeps its "
            "law in the sample: give it a family, or leave out an inequality that the sample "
            "breaks."
        )
    raise InputError(
        "The data have no likelihood at any parameter values that were tried. Check that every "
        "formula has a value at the data, and rescale very large columns."
    )


def _stand_ins(
    model: QuadratureLaw, values: Columns, theta: Floats, rng: np.random.Generator
) -> Columns:
    """Draw each latent from its law, in about the order of some child's values, or its reverse.

    With no such order, a mixture starts as one class, which is often a maximum of its own.
    """
    size, filled = len(next(iter(values.values()))), dict[str, Floats]()
    for name in (name for name in model.nodes if name in model.spec.latents):
        factor, given = model.factors[name], {**values, **filled}
        children = [f for n, f in model.factors.items() if name in f.node.parents and n in values]
        children = [child for child in children if child.kind in ("real", "positive")]
        if not children or any(model.columns(p)[0] not in given for p in factor.node.parents):
            continue
        given = {column: np.nan_to_num(numbers) for column, numbers in given.items()}
        drawn = factor.draw(theta, given, size, rng)
        leader = _ranks(values[children[rng.integers(len(children))].node.name])
        ranks = _ranks(rng.choice([-1, 1]) * leader + rng.normal(size=size) * size / 20)
        filled |= zip(factor.columns, drawn[:, drawn[0].argsort()[ranks]], strict=True)
        # A free latent that is a term of a child's mean has that child's unit.
        for child in children if factor.kind == "real" and model.owners[name] else ():
            law, numbers = model.spec.distributions[child.node.name], values[child.node.name]
            if law.normal and name in _bare_terms(law.mean[0]):
                filled[name] = numbers + rng.normal(size=size) * np.nanstd(numbers) / 2
                break
    return filled


def _ranks(column: Floats) -> Ints:
    return column.argsort().argsort()


def _guesses(model: QuadratureLaw, values: Columns) -> Iterator[tuple[str, float]]:
    """Yield a value for some symbols. A later one for the same symbol is the better."""
    for factor in model.factors.values():
        for total in (add for expr in factor.expressions for add in expr.atoms(sympy.Add)):
            terms = _bare_terms(total)
            if len(terms) == len(total.args) == 2:  # As in X - c.
                for column, other in (terms, reversed(terms)):
                    if column in values:
                        yield other, -terms[column] / terms[other] * np.nanmean(values[column])
        if isinstance(factor, FamilyFactor) and factor.law.normal and factor.columns[0] in values:
            seen = np.array([values[column] for column in factor.columns])
            for expr, value in _moments(factor, seen[:, ~np.isnan(seen[0])]):
                terms = _bare_terms(expr)
                if all(name in model.index for name in terms):
                    yield from ((name, value / len(terms) / terms[name]) for name in terms)


def _moments(factor: FamilyFactor, seen: Floats) -> Iterator[tuple[sympy.Expr, float]]:
    """Yield each argument of a normal law, with its value in the sample."""
    means, cov = seen.mean(axis=1), np.atleast_2d(np.cov(seen, bias=True))
    moments = {"mean": means[0], "var": cov[0, 0], "sd": np.sqrt(cov[0, 0])}
    for i, j in np.ndindex(cov.shape):
        moments |= {f"mean[{i + 1}]": means[i], f"cov[{i + 1},{j + 1}]": cov[i, j]}
    return ((expr, moments[key]) for key, expr in factor.law.arguments.items())


def _bare_terms(expr: sympy.Expr) -> dict[str, float]:
    """Return the symbols that are a term of a sum, but for a number, with that number."""
    pairs = (term.as_coeff_Mul() for term in sympy.Add.make_args(expr))
    return {rest.name: float(number) for number, rest in pairs if rest.is_Symbol}
