"""Show that an unrestricted indicator hides changes in the law of a variable that causes it.

Let R hide Y, and be free to depend on Y and on all that Y's law depends on. Take a stratum of Y's
parents in which Y has no effect on any other node, unless R hides that one too. There, multiply the
density of Y by any ratio r, and divide P(R=1 | ...) by r. The units with Y seen keep their density,
and so do the others, since Y sums out of it. The new response probability is below 1 if r stays
near or above 1, and the old one is bounded away from 1. Such mechanisms are an open and dense set
in the uniform norm, which is what "almost every" means for an unknown function.

With no family, Y may take any such r. With a family, r comes from a step in some parameters, and
it must not fall to 0 in a tail. So the tails of Y must widen, and a slope on a covariate with
infinitely many values must stay as it is: at infinity, the data do determine it.
"""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np
import sympy

from symident.budget import rewrite
from symident.certificates.refutations import ByIdleStratum
from symident.checker.families import open_latents
from symident.checker.families.censoring import Censored, Stratum
from symident.checker.families.densities import Densities
from symident.checker.findings import WrongError
from symident.errors import UnsettledError
from symident.identify.parametric import mechanisms
from symident.law.closed_form import strata
from symident.law.closed_form.joint import ClosedFormLaw
from symident.model.functions import write
from symident.model.names import listing, probability, quoted
from symident.model.queries import Query
from symident.proofs.refutations import event

WrittenLaw = dict[str, str]


def self_censored(model: Densities) -> Iterator[Censored]:
    """Yield each variable that causes an unrestricted indicator of its own."""
    for name in model.spec.indicator_of:
        with contextlib.suppress(WrongError):
            yield Censored(model, name)


def note(variable: Censored, event: Sequence[str] = ()) -> str:
    """Return the argument in words. `event` describes the stratum, if one is named."""
    start = f"Where {listing(event)}, nothing" if event else "Nothing"
    return (
        f"{start} else that is seen reveals some changes in the law of {variable.name}, and "
        f"{variable.indicator} can make up for them. That holds for every mechanism whose "
        "probabilities are bounded away from 1."
    )


def idle_stratum(
    joint: ClosedFormLaw, variable: Censored, query: Query
) -> tuple[ByIdleStratum, Stratum] | None:
    """For a variable with no family, find a stratum in which a hidden change moves a query."""
    parents = joint.parents[variable.name]
    if joint.spec.has_statements or variable.name in joint.spec.distributions:
        return None
    modifiers = [p for p in parents if any(p in joint.parents[s] for s in variable.shadows)]
    for state in strata.sampled(joint, modifiers, variable.effects):
        point = {name: tuple(map(str, values)) for name, values in state.items()}
        with contextlib.suppress(WrongError, UnsettledError):
            return ByIdleStratum(variable.name, point), variable.idle_stratum(point, query)
    return None


def pair(
    joint: ClosedFormLaw, variable: Censored, stratum: Stratum, rng: np.random.Generator
) -> tuple[WrittenLaw, WrittenLaw]:
    """Return two laws, in the second of which a quarter of the first level's mass has moved on."""
    spec = open_latents.without_open_latents(joint.spec)
    name, indicator = variable.name, variable.indicator
    count = len(spec.nodes[name].levels)
    inside = "".join(f"*({comparison})" for comparison in event(spec, stratum))
    special = ClosedFormLaw(spec, mechanisms=False)
    first = {s.name: write(x) for s, x in special.domain.sample(rng, nice=True).items()}
    others = [other for other in spec.indicators if other != indicator]
    first |= {key: write(x) for key, x in mechanisms.plain(special, others).items()}
    second = dict(first)
    for level in range(count):
        ratio = {0: sympy.Rational(3, 4), 1: sympy.Rational(5, 4)}.get(level, sympy.S.One)
        term = spec.term(name, level)
        seen = mechanisms.seen_name(special, indicator, {name: level})
        entries = [(seen, sympy.S.Half, 1 / (2 * ratio))]
        if level:
            key = probability([term], map(quoted, spec.nodes[name].parents), gap="")
            entries.append((key, sympy.Rational(1, count), ratio / count))
        for key, old, new in entries:
            first[key] = str(old)
            change = f"{old} {'+' if new > old else '-'} {abs(new - old)}{inside}"
            second[key] = change if inside and new != old else str(new)
    return first, second


def hidden_parameters(
    joint: ClosedFormLaw, variable: Censored, private: set[sympy.Symbol]
) -> list[sympy.Symbol]:
    """For a variable with a family, return parameters whose small steps the indicator can hide.

    It can hide an open cone of directions among them, so whatever depends on them moves. `private`
    are the parameters that no other node uses, and that are not known.
    """
    spec, name = joint.spec, variable.name
    if name not in spec.distributions:
        return []
    densities = list(_log_densities(joint, variable))
    hidden = {s for density, is_hidden in densities if is_hidden for s in density.free_symbols}
    shown = {s for density, is_hidden in densities if not is_hidden for s in density.free_symbols}
    candidates = [s for s in joint.parameters if s in private and s in hidden and s not in shown]
    return _with_bounded_ratio(joint, variable, [density for density, _ in densities], candidates)


def _log_densities(joint: ClosedFormLaw, variable: Censored) -> Iterator[tuple[sympy.Expr, bool]]:
    """Yield the log density in each stratum, and whether the indicator may hide a change there.

    It is taken against the first value of a finite variable, for each of the others.
    """
    name = variable.name
    parents, cases = joint.parents[name], joint.cases(name)
    shown = [p for p in parents if p in variable.readable]
    unread = {s.name for p in parents if p not in shown for s in joint.symbols(p)}
    for state in joint.states(parents):
        visible = {p: state[p] for p in shown}
        infinite = [x for values in visible.values() for x in values if x.is_Symbol]
        logs = [joint.log_density(name, {**state, name: case}) for case in cases]
        if joint.is_finite(name):
            logs = [rewrite.expand_mul(log - logs[0]) for log in logs[1:]]
        law = joint.spec.distributions[name]
        groups = (logs, law.arguments.values(), variable.effects)
        formulas = tuple(sympy.Tuple(*(joint.at(f, visible) for f in group)) for group in groups)
        for densities, arguments, effects in strata.forms(formulas, infinite):
            is_read = not any(s.name in unread for s in arguments.free_symbols)
            for density in densities:
                yield density, is_read and variable.is_idle(tuple(effects))


def _with_bounded_ratio(
    joint: ClosedFormLaw,
    variable: Censored,
    densities: Sequence[sympy.Expr],
    candidates: Sequence[sympy.Symbol],
) -> list[sympy.Symbol]:
    """Return the candidates that can move together while the density ratio stays near or above 1.

    A finite variable's log odds must move by amounts that no covariate with infinitely many values
    changes. Any other variable needs a parameter that widens its tails wherever the others act.
    """
    law, parameters = joint.spec.distributions[variable.name], set(joint.parameters)
    y, *others = joint.cases(variable.name)[-1]

    def is_constant(expr: sympy.Expr) -> bool:
        is_free = parameters.issuperset
        return is_free(expr.free_symbols) or is_free(rewrite.expand(expr).free_symbols)

    if not y.is_Symbol:
        return [s for s in candidates if all(is_constant(d.diff(s)) for d in densities)]
    if others or not (law.normal or y.is_nonnegative):
        return []

    def tail(density: sympy.Expr) -> sympy.Expr:
        """The coefficient of y^2 for a normal variable, and else of y, up to what is held."""
        return density.diff(y, 2 if law.normal else 1)

    def is_steady(density: sympy.Expr, s: sympy.Symbol) -> bool:
        if law.normal:
            mean = y - density.diff(y) / tail(density)
            return is_constant(tail(density)) and is_constant(rewrite.expand(mean).diff(s))
        if not density.has(y):  # An atom.
            return is_constant(density.diff(s))
        change = tail(density).diff(s)
        return is_constant(change) and is_constant(density.diff(s) - y * change)

    steady = [s for s in candidates if all(is_steady(d, s) for d in densities if d.has(s))]
    tailed = [density for density in densities if density.has(y)]
    widened = set()
    for s in steady:
        acts = [density for density in tailed if density.has(s)]
        signs = {joint.domain.sign(rewrite.factor(rewrite.expand(tail(d).diff(s)))) for d in acts}
        if signs in ({1}, {-1}):
            widened.update(acts)
    # Each widening parameter can go its own wider way, so together they widen all that they touch.
    return [s for s in steady if all(d in widened for d in tailed if d.has(s))]
