"""A query's value as an expression in the parameters, where it has a closed form."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial

import sympy

from symident.algebra import closed_forms
from symident.checker.families.densities import Densities, State
from symident.checker.separation import ancestors
from symident.errors import UnsettledError
from symident.model import expressions as ex
from symident.model.certain_events import refuse_unreached
from symident.model.declarations import has_moment
from symident.model.expressions import Causal, Event, Expr, Integral, Mediated, Prob
from symident.model.functions import Phi, symbol
from symident.model.heavy_tails import is_within_tails
from symident.model.symbolic import apply, as_sympy

_NO_FORM = "this quantity has no closed form in the parameters."
_MOST_COUNTS = 64


def value(model: Densities, expr: Expr) -> sympy.Expr:
    """Return a query's cell, or a side of a known statement."""
    return ex.interpret(expr, partial(_leaf, model), apply)


def has_size(model: Densities, leaf: Expr) -> bool:
    """Say whether a mean is finite by Tonelli's theorem: its integrand's size has a closed mean.

    The size is the integrand itself if that is never negative, and otherwise its square.
    """
    laws = model.spec.distributions.items()
    unsigned = (symbol(name) for name, law in laws if law.kind in ("positive", "count"))
    signs = {x: sympy.Dummy(nonnegative=True) for x in unsigned}
    try:
        _leaf(model, leaf, lambda x: x if x.xreplace(signs).is_nonnegative else x**2)
    except UnsettledError:
        return False
    return True


def nodes_behind(model: Densities, leaf: Expr) -> tuple[str, ...]:
    """Return the nodes whose laws determine a probability, a mean or an effect."""
    if not isinstance(leaf, Mediated):
        sides = ex.conditional_of(leaf) or ((), (), ())
        refuse_unreached(model.spec, sides[2])
        return model.bearing(*sides)
    refuse_unreached(model.spec, model.spec.nodes)
    first = model.bearing([leaf.mediator], do=[leaf.treatment])
    nodes = model.bearing([leaf.mediator, leaf.outcome], do=[leaf.treatment])
    shared = {p for name in nodes if name not in first for p in model.parents[name] if p in first}
    if leaf.treatment in ancestors(model.parents, shared - {leaf.mediator}):
        raise UnsettledError("the model does not fix a natural effect.")
    return nodes


def _leaf(
    model: Densities, leaf: Expr, of: Callable[[sympy.Expr], sympy.Expr] = lambda x: x
) -> sympy.Expr:
    if isinstance(leaf, Fraction):
        return sympy.Rational(leaf)
    if isinstance(leaf, ex.Parameter):
        return model.at(symbol(leaf.name), {})
    nodes = nodes_behind(model, leaf)
    if isinstance(leaf, Mediated):
        first = model.bearing([leaf.mediator], do=[leaf.treatment])
        outcome = of(as_sympy(ex.Variable(leaf.outcome, leaf.outcome, leaf.values)))
        if not is_within_tails(model.spec, outcome, nodes):
            raise UnsettledError(_NO_FORM)
        own, other = ({leaf.treatment: (sympy.Integer(k),)} for k in (leaf.direct, leaf.indirect))
        rest = [name for name in nodes if name not in first]
        return model.margin(
            other, first, lambda drawn: _mean(model, {**drawn, **own}, rest, outcome)
        )
    assert isinstance(leaf, Prob | Causal)
    integral = leaf.integral or Integral()
    targets, given, do = ex.conditional_of(leaf) or ((), (), ())
    if not leaf.integral and not all(model.spec.nodes[n].levels for n in (*targets, *given, *do)):
        raise UnsettledError(_NO_FORM)  # An outline, such as E[Y | X], is a function of X.
    levels = ex.held(integral.on(leaf.given + (leaf.do if isinstance(leaf, Causal) else ())))
    settings = {**levels, **dict(integral.given + integral.do)}
    is_plain = all(isinstance(x, int | Fraction) for x in settings.values())
    if integral.point or not is_plain or settings.keys() != {*given, *do}:
        raise UnsettledError(_NO_FORM)
    state = {name: (sympy.Rational(x),) for name, x in settings.items()}

    def total(event: Event, integrand: sympy.Expr) -> sympy.Expr:
        options = {name: allowed for name, allowed in integral.on(event) if name not in state}
        if not all(model.spec.nodes[name].levels for name in options):
            raise UnsettledError(_NO_FORM)
        if not options and integrand == 1 and state.keys().isdisjoint(nodes):
            return sympy.S.One
        cells = (state | {n: (sympy.Integer(k),) for n, k in c.items()} for c in ex.grid(options))
        return sympy.Add(*(_mean(model, cell, [*nodes], integrand) for cell in cells))

    within = as_sympy(integral.within)
    return total(leaf.joint, of(as_sympy(integral.integrand)) * within) / total(leaf.given, within)


def _mean(model: Densities, state: State, nodes: list[str], integrand: sympy.Expr) -> sympy.Expr:
    """Average over each last node by its family's own moments, and then over the rest."""
    if not model.is_possible(state):
        return sympy.S.Zero
    if not is_within_tails(model.spec, sympy.S(integrand), set(nodes).difference(state)):
        raise UnsettledError(_NO_FORM)
    for name in nodes[::-1]:
        law, x = model.spec.distributions.get(name), symbol(name)
        is_last = name not in state and not any(name in model.parents[other] for other in nodes)
        if law and law.kind and is_last and integrand.has(x):
            integrand = _given_parents(model, name, integrand)
            nodes = [other for other in nodes if other != name]
    times = None if integrand == 1 else partial(model.at, integrand)
    return model.margin(state, nodes, times, sympy.S(integrand).has(sympy.exp))


def _given_parents(model: Densities, name: str, integrand: sympy.Expr) -> sympy.Expr:
    """Return the mean of a quadratic, with any steps of a normal law, a count or an atom."""
    law, x = model.spec.distributions[name], symbol(name)
    tests = [test for test in integrand.atoms(sympy.Rel) if test.has(x)]
    if not all(test.lhs == x and test.rhs.is_Rational for test in tests):
        raise UnsettledError(_NO_FORM)

    def near(place: sympy.Expr) -> sympy.Expr:
        return integrand.xreplace({test: test.subs(x, place) for test in tests})

    cuts = sorted({test.rhs for test in tests})
    last = near(cuts[-1] + 1) if cuts else integrand
    moments = {sympy.S.One: 1} | ({x: law.mean[0]} if has_moment(model.spec, name, 1) else {})
    if law.variance:
        moments[x**2] = law.variance[0] + law.mean[0] ** 2
    terms = closed_forms.shapes(last, [x])
    if not terms.keys() <= moments.keys():
        raise UnsettledError(_NO_FORM)
    total = sympy.Add(*(factor * moments[shape] for shape, factor in terms.items()))
    if law.normal:
        for low, cut, high in zip([None, *cuts], cuts, [*cuts[1:], None], strict=False):
            before = near(cut - 1 if low is None else (low + cut) / 2)
            jump = before - near(cut + 1 if high is None else (cut + high) / 2)
            if jump.has(x):
                raise UnsettledError(_NO_FORM)
            total += jump * Phi((cut - law.mean[0]) / law.standard_deviation)
        return total
    top = max([0, *cuts])
    if top > (_MOST_COUNTS if law.kind == "count" else 0) or (cuts and law.kind == "real"):
        raise UnsettledError(_NO_FORM)
    points = range(int(top) + 1) if law.kind == "count" else [k for (k,) in law.points]
    return total + sympy.Add(*((integrand - last).subs(x, k) * law.mass(k) for k in points))
