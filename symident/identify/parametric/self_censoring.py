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

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import sympy

from symident.budget import rewrite
from symident.checker import open_latents
from symident.identify.parametric import mechanisms
from symident.law.closed_form import moments, strata
from symident.law.closed_form.joint import ClosedFormLaw
from symident.law.closed_form.strata import Formulas, Stratum
from symident.model import independence, integrands
from symident.model.expressions import Comparison, Integral, Prob, Variable, averaged_variable
from symident.model.functions import symbol, write
from symident.model.names import listing, probability, quoted
from symident.model.queries import Query
from symident.model.spec import Spec

WrittenLaw = dict[str, str]
Pins = dict[str, Sequence[int | Fraction]]


@dataclass(frozen=True)
class SelfCensored:
    """A variable that causes its own indicator, which has no family."""

    joint: ClosedFormLaw
    name: str
    indicator: str
    readable: set[str]
    """The nodes that the indicator may depend on."""
    hidden_with: set[str]
    """The variable, and those of its descendants that its indicator hides."""
    shadows: tuple[str, ...]
    """The other nodes that those cause. Each has a family."""

    @property
    def effects(self) -> Formulas:
        """The arguments of the shadows' families."""
        laws = (self.joint.spec.distributions[name] for name in self.shadows)
        return tuple(argument for law in laws for argument in law.arguments.values())

    def is_idle(self, effects: Formulas) -> bool:
        """Say whether the shadows' arguments, in some stratum, hold no hidden variable."""
        hidden = {s.name for name in self.hidden_with for s in self.joint.symbols(name)}
        symbols = (s for effect in effects for s in rewrite.expand_mul(effect).free_symbols)
        return not any(s.name in hidden for s in symbols)

    def note(self, event: Sequence[str]) -> str:
        """Return the argument in words. `event` describes the stratum, if one is named."""
        start = f"Where {listing(event)}, nothing" if event else "Nothing"
        return (
            f"{start} else that is seen reveals some changes in the law of {self.name}, and "
            f"{self.indicator} can make up for them. That holds for every mechanism whose "
            "probabilities are bounded away from 1."
        )


def self_censored(joint: ClosedFormLaw) -> Iterator[SelfCensored]:
    spec = joint.spec
    children = independence.children_of(joint.parents)
    for name, indicator in spec.indicator_of.items():
        if indicator in spec.distributions or name not in joint.parents[indicator]:
            continue
        indicates = set(spec.nodes[indicator].indicates)
        hidden_with = independence.closure(children, [name], set(spec.nodes) - indicates)
        caused = {child for parent in hidden_with for child in children[parent]}
        shadows = spec.ordered(caused - hidden_with - {indicator})
        if all(shadow in spec.distributions for shadow in shadows):
            readable = open_latents.readable(spec, indicator)
            yield SelfCensored(joint, name, indicator, readable, hidden_with, shadows)


def idle_stratum(variable: SelfCensored, query: Query) -> Stratum | None:
    """For a variable with no family, return a stratum in which a hidden change moves a query."""
    joint, spec = variable.joint, variable.joint.spec
    parents = joint.parents[variable.name]
    if spec.known or variable.name in spec.distributions or not set(parents) <= variable.readable:
        return None
    modifiers = [p for p in parents if any(p in joint.parents[s] for s in variable.shadows)]
    for stratum in strata.sampled(joint, modifiers, variable.effects):
        state = {name: joint.cases(name)[-1] for name in modifiers} | dict(stratum.state)
        effects = tuple(joint.at(e, state).xreplace(stratum.comparisons) for e in variable.effects)
        if variable.is_idle(effects) and _moves(variable, query, stratum):
            return stratum
    return None


def shifts_mean(variable: SelfCensored, free: Sequence[sympy.Symbol], query: Query) -> bool:
    """Say whether a query is a finite mean that a parameter raises at all values of the parents.

    This needs no closed form for the query.
    """
    joint, name = variable.joint, variable.name
    law = joint.spec.distributions.get(name)
    if not free or law is None or len(law.mean) != 1:
        return False
    mean, is_binary = law.mean[0].xreplace(joint.fixed), len(joint.spec.nodes[name].levels) == 2
    terms = [term for term, _ in _terms(variable, query) if is_binary or averaged_variable(term)]
    if not terms or not moments.means_exist(joint, query):
        return False
    return any(joint.domain.sign(mean.diff(s)) for s in free)


def _terms(variable: SelfCensored, query: Query) -> Iterator[tuple[Prob, Pins]]:
    """Yield each cell that is the variable's mean, or the probability of some of its values.

    Each comes with what it says of other variables. Those are not hidden with this one, so their
    joint law stays as it is. Any values that it allows can occur together.
    """
    spec, name = variable.joint.spec, variable.name
    for _, term in () if query.omits_values else query.cells:
        if not isinstance(term, Prob) or not _is_about(spec, name, term, query.is_table):
            continue
        if term.integral and not _is_possible_apart(spec, term.integral):
            continue
        settings = term.integral.given if term.integral and averaged_variable(term) else ()
        others: Pins = {other: levels for other, levels in term.joint if other != name}
        others |= {other: (x,) for other, x in settings if isinstance(x, Fraction)}
        if others.keys() <= set(spec.variables) - variable.hidden_with:
            yield term, others


def _is_possible_apart(spec: Spec, integral: Integral) -> bool:
    """Return True if a term's comparisons and values can hold, whatever the nodes with levels do.

    A condition such as X*W > 1 may rule out W=0, and a count is never sqrt(2).
    """
    return (
        integrands.nodes_in(integral.within) <= set(spec.undeclared)
        and all(isinstance(value, Fraction | str) for _, value in integral.given)
        and bool(integrands.values_taken(spec, Fraction(1), integral.within, integral.given))
    )


def _is_about(spec: Spec, name: str, term: Prob, is_table: bool) -> bool:
    """Say whether a term weighs some values of a variable more than it does others."""
    levels = dict(term.event).get(name)
    if levels is None or name in dict(term.given):
        return False
    is_proper = 0 < len(levels) < len(spec.nodes[name].levels)
    if term.integral is None:
        return is_table or is_proper
    integrand = term.integral.integrand
    if term.integral.point or integrand == 1:
        return is_proper and not term.integral.point
    if isinstance(integrand, Comparison) and isinstance(integrand.cut, Fraction):
        is_half_line = integrand.sign in ("<", "<=", ">", ">=") and spec.is_continuous(name)
        return is_half_line and isinstance(integrand.left, Variable) and integrand.left.node == name
    is_whole = len(levels) >= len(spec.nodes[name].levels)
    return is_whole and isinstance(integrand, Variable) and integrand.node == name


def _moves(variable: SelfCensored, query: Query, stratum: Stratum) -> bool:
    """Say whether a query moves as mass passes between the variable's values within a stratum."""
    joint = variable.joint
    if query.law:
        return variable.name in query.law and query.keyword != "parameters"
    switched = {s.name for switch in stratum.comparisons for s in switch.free_symbols}

    def meets_stratum(name: str, values: Sequence[int | Fraction], is_ranging: bool) -> bool:
        if joint.spec.nodes[name].levels:
            return name not in stratum.state or int(stratum.state[name][0]) in values
        is_cut = name in stratum.state or any(s.name in switched for s in joint.symbols(name))
        return is_ranging or not is_cut

    return any(
        all(meets_stratum(name, values, term.integral is None) for name, values in others.items())
        for term, others in _terms(variable, query)
    )


def event(spec: Spec, stratum: Stratum) -> list[str]:
    """Return comparisons, as a model file writes them, that all hold just in a stratum."""
    words = []
    for name, values in stratum.state.items():
        node = spec.nodes[name]
        if node.levels:
            words.append(f"{quoted(name)} == {quoted(node.levels[int(values[0])])}")
        elif node.dimension:
            words += [f"{write(symbol(f'{name}[{k}]'))} == {x}" for k, x in enumerate(values, 1)]
        else:
            words.append(f"{quoted(name)} == {values[0]}")
    for switch, value in stratum.comparisons.items():
        relation = switch.args[0].cond if value else switch.args[0].cond.negated
        if relation.rel_op != "!=":  # It is true but for a set of measure zero.
            words.append(f"{write(relation.lhs)} {relation.rel_op} {write(relation.rhs)}")
    return words


def pair(
    variable: SelfCensored, stratum: Stratum, rng: np.random.Generator
) -> tuple[WrittenLaw, WrittenLaw]:
    """Return two laws, in the second of which a quarter of the first level's mass has moved on."""
    spec = open_latents.without_open_latents(variable.joint.spec)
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


def hidden_parameters(variable: SelfCensored, private: set[sympy.Symbol]) -> list[sympy.Symbol]:
    """For a variable with a family, return parameters whose small steps the indicator can hide.

    It can hide an open cone of directions among them, so whatever depends on them moves. `private`
    are the parameters that no other node uses, and that are not known.
    """
    joint, spec, name = variable.joint, variable.joint.spec, variable.name
    if name not in spec.distributions:
        return []
    densities = list(_log_densities(variable))
    hidden = {s for density, is_hidden in densities if is_hidden for s in density.free_symbols}
    shown = {s for density, is_hidden in densities if not is_hidden for s in density.free_symbols}
    candidates = [s for s in joint.parameters if s in private and s in hidden and s not in shown]
    return _with_bounded_ratio(variable, [density for density, _ in densities], candidates)


def _log_densities(variable: SelfCensored) -> Iterator[tuple[sympy.Expr, bool]]:
    """Yield the log density in each stratum, and whether the indicator may hide a change there.

    It is taken against the first value of a finite variable, for each of the others.
    """
    joint, name = variable.joint, variable.name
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
    variable: SelfCensored, densities: Sequence[sympy.Expr], candidates: Sequence[sympy.Symbol]
) -> list[sympy.Symbol]:
    """Return the candidates that can move together while the density ratio stays near or above 1.

    A finite variable's log odds must move by amounts that no covariate with infinitely many values
    changes. Any other variable needs a parameter that widens its tails wherever the others act.
    """
    joint = variable.joint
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
