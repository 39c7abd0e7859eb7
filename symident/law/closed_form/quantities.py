"""Queries and known quantities as sympy expressions or blocks, and equations as substitutions."""

import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy

from symident.algebra import closed_forms
from symident.algebra.atoms import Atoms
from symident.errors import InputError, UnsettledError
from symident.law.closed_form.blocks import Block, argument_blocks, conditional_block
from symident.law.closed_form.integrals import OPERATIONS, as_sympy, averaged_out
from symident.law.closed_form.joint import ClosedFormLaw, NoClosedFormError, State
from symident.model import expressions, independence, integrands
from symident.model.expressions import (
    Apply,
    Causal,
    Event,
    Expr,
    Integral,
    Mediated,
    Parameter,
    Prob,
)
from symident.model.functions import symbol, write
from symident.model.level_values import value_of
from symident.model.queries import Knowledge, Query
from symident.model.spec import Spec
from symident.model.supports import support_of


@dataclass(frozen=True)
class Quantity:
    """Blocks that, with the unrestricted laws of some nodes, determine a query."""

    blocks: list[Block]
    determines_parts: bool = True
    """Whether the query determines the blocks too."""
    unrestricted: tuple[str, ...] = ()


def quantity(joint: ClosedFormLaw, query: Query) -> Quantity:
    spec = joint.spec
    if query.keyword == "parameters" and spec.parameters:
        named = map(symbol, spec.parameters)
        return Quantity([Block.scalar(joint, s.name, s.xreplace(joint.fixed)) for s in named])
    if query.law:
        return _law(joint, spec.ordered(query.law), ())
    try:
        return Quantity(
            [Block.scalar(joint, label, value(joint, expr)) for label, expr in query.cells]
        )
    except NoClosedFormError:
        pass
    atom = query.cells[0][1]
    if isinstance(atom, Prob) and query.is_table:
        given = spec.ordered(name for name, _ in atom.given)
        return _law(joint, spec.ordered(n for n, _ in atom.event if n not in given), given)
    parts = [_bound(joint, leaf) for _, expr in query.cells for leaf in expressions.leaves(expr)]
    blocks = {block.subject: block for part in parts for block in part.blocks}
    return Quantity(
        [*blocks.values()], False, spec.ordered(n for part in parts for n in part.unrestricted)
    )


def value(joint: ClosedFormLaw, expr: Expr) -> Any:
    """Return a number-valued expression in the parameters, or raise NoClosedFormError."""
    if isinstance(expr, Fraction):
        return sympy.Rational(expr)
    if isinstance(expr, Parameter):
        return symbol(expr.name).xreplace(joint.fixed)
    if isinstance(expr, Prob | Causal) and expr.integral:
        return _integral(joint, expr, expr.integral)
    if isinstance(expr, Prob):
        pinned = [name for name, levels in expr.given if len(levels) == 1]
        nodes = joint.bearing([name for name, _ in expr.joint if name not in pinned], pinned)
        top = _total(joint, expr.joint, nodes)
        return top / _total(joint, expr.given, nodes) if expr.given else top
    if isinstance(expr, Causal):
        do = {name: (sympy.Integer(levels[0]),) for name, levels in expr.do}
        if not all(joint.spec.nodes[name].levels for name in do):
            raise NoClosedFormError("An intervention sets a variable that has no list of levels.")
        top, bottom = (
            _total(joint, event, _upstream(joint, dict(event), do), do)
            for event in (expr.joint, expr.given)
        )
        return top / bottom
    if isinstance(expr, Mediated):
        return _mediated(joint, expr)
    assert isinstance(expr, Apply)
    args = [value(joint, arg) for arg in (expr.args[:1] if expr.op == "either" else expr.args)]
    if expr.op == "/" and closed_forms.is_zero(args[1]):
        raise ZeroDivisionError
    return args[0] if expr.op == "either" else OPERATIONS[expr.op](*args)


def _integral(joint: ClosedFormLaw, term: Prob | Causal, integral: Integral) -> Any:
    """Return a term that is about variables with no list of levels."""
    spec, settings = joint.spec, integral.given + integral.do
    values = {name: x for name, x in settings if isinstance(x, Fraction)}
    inside = all(support_of(spec, name).holds(x) for name, x in values.items())
    is_scalar = not any(spec.nodes[name].dimension for name in values)
    has_laws = set(integral.nodes) - set(values) <= set(spec.distributions)
    if integral.point or len(values) < len(settings) or not (inside and is_scalar and has_laws):
        raise NoClosedFormError("A density or an unrestricted law has no closed form here.")
    do = term.do if isinstance(term, Causal) else ()
    held = [item for item in integral.on(term.given + do) if len(item[1]) == 1]
    state = {name: (sympy.Rational(x),) for name, x in values.items()}
    state |= {name: (sympy.Integer(levels[0]),) for name, levels in held}
    named = [name for name, _ in term.joint]
    if do:
        nodes = _upstream(joint, named, dict(do))
    else:
        nodes = joint.bearing([name for name in named if name not in state], state)

    if variable := expressions.averaged_variable(term):
        if set(dict(term.given)).isdisjoint(nodes):
            _refuse_infinite_mean(joint, variable.node, nodes, state)
        return joint.margin(state, nodes, symbol(variable.component)) / joint.margin(state, nodes)

    def total(integrand: Expr, event: Event) -> Any:
        free = [item for item in integral.on(event) if item[0] not in state]
        function = as_sympy(integrands.product([integrand, integrands.within_levels(free)]))
        function, left = averaged_out(joint, joint.at(function, state), nodes, set(state))
        return joint.margin(state, left, function)

    above = total(integrands.product([integral.integrand, integral.within]), term.joint)
    return above / total(integral.within, term.given)


def restricted(spec: Spec, knowledge: Knowledge, mechanisms: bool) -> ClosedFormLaw:
    """Return the model with each known equation solved for one parameter."""
    joint = ClosedFormLaw(spec, mechanisms)
    assert joint.domain
    for text, difference in knowledge.equations:
        try:
            solution = _solved(joint, text, value(joint, difference))
        except NoClosedFormError:
            raise UnsettledError(
                f"The equation {text} has no closed form in the parameters."
            ) from None
        joint = ClosedFormLaw(
            spec, mechanisms, {s: v.xreplace(solution) for s, v in joint.fixed.items()} | solution
        )
        try:
            assert joint.domain
        except InputError as error:
            raise InputError(f"The known value {text} is outside the model. {error}") from None
    return joint


def _refuse_infinite_mean(
    joint: ClosedFormLaw, name: str, nodes: tuple[str, ...], given: State
) -> None:
    """Refuse an exponential mean that outgrows the density of a parent at every law."""
    law = joint.spec.distributions.get(name)
    if law is None or len(law.mean) != 1:
        return
    for parent in set(joint.parents[name]).intersection(nodes, joint.spec.distributions):
        x, *more = joint.cases(parent)[-1]
        shared = any(parent in joint.parents[other] for other in nodes if other != name)
        if more or shared or not x.is_Symbol:
            continue
        around = joint.spec.ordered([*joint.parents[name], *joint.parents[parent]])
        for state in joint.states(around, {**given, parent: (x,)}):
            mean = joint.at(law.mean[0], {p: state[p] for p in joint.parents[name]})
            if mean.has(sympy.exp) and _diverges(joint, mean, joint.log_density(parent, state), x):
                raise InputError(
                    f"The mean of {name} is infinite: given {parent}, it grows faster than the "
                    f"density of {parent} falls."
                )


def _diverges(joint: ClosedFormLaw, mean: Any, log_density: Any, x: Any) -> bool:
    """Return True if a mean times a density evidently does not fall to zero in a tail of x."""
    scale, growth = mean.as_independent(x, as_Add=False)
    if not isinstance(growth, sympy.exp) or not joint.domain.sign(scale):
        return False
    terms = closed_forms.shapes(growth.exp + log_density, [x])
    terms = {s: sympy.expand(c) for s, c in terms.items() if s != 1 and sympy.expand(c) != 0}
    slower = {sympy.log(x): 0, sympy.loggamma(x + 1): 1.5}
    orders = {s: int(sympy.degree(s, x)) if s.is_polynomial(x) else slower.get(s) for s in terms}
    if None in orders.values():
        return False
    if not terms:
        return True
    lead = max(terms, key=lambda shape: orders[shape] or 0)
    sign = joint.domain.sign(terms[lead])
    odd = not x.is_nonnegative and lead.subs(x, -x) == -lead
    return sign == 1 or (sign == -1 and odd)


def _solved(joint: ClosedFormLaw, text: str, difference: Any) -> dict[Any, Any]:
    atoms = Atoms.holding([difference])
    numerator = atoms.ratio(difference).above
    if numerator.is_zero():
        return {}
    factors = [f for f, _ in numerator.factor()[1] if not joint.domain.sign(atoms.expression(f))]
    if not factors:
        earlier = ", ".join(f"{write(s)} = {write(v)}" for s, v in joint.fixed.items())
        reason = (
            f"contradicts {earlier}"
            if earlier and not difference.free_symbols
            else "is outside the model"
        )
        raise InputError(f"The known value {text} {reason}. Correct the wrong one.")
    for k in reversed(atoms.used(factors[0])) if len(factors) == 1 else ():
        slope, offset = (
            atoms.expression(factors[0].derivative(k)),
            atoms.expression(factors[0].subs({k: 0})),
        )
        atom, root = atoms.atoms[k], -offset / slope
        if isinstance(atom, sympy.exp | sympy.log) and (
            isinstance(atom, sympy.log) or joint.domain.sign(root) == 1
        ):
            atom, root = atom.args[0], atom.inverse()(root)
        # With one equation, the laws where the slope vanishes are too few to matter.
        safe = joint.domain.sign(slope) or len(joint.spec.known) == 1
        if safe and atom.is_Symbol and atom not in (root.free_symbols | slope.free_symbols):
            return {atom: root}
    raise UnsettledError(
        f"The equation {text} cannot be solved for one parameter. Solve it, and give the value."
    )


def _law(joint: ClosedFormLaw, targets: tuple[str, ...], given: tuple[str, ...]) -> Quantity:
    nodes = joint.bearing(targets, given)
    if set(nodes) == set(targets):
        return _conditionals(joint, nodes, determines_parts=True)
    try:
        return Quantity([conditional_block(joint, targets, given)])
    except NoClosedFormError:
        return _conditionals(joint, nodes, determines_parts=False)


def _conditionals(joint: ClosedFormLaw, nodes: tuple[str, ...], determines_parts: bool) -> Quantity:
    blocks = [
        b for name in nodes if name not in joint.nuisance for b in argument_blocks(joint, name)
    ]
    return Quantity(
        blocks, determines_parts, tuple(name for name in nodes if name in joint.nuisance)
    )


def _bound(joint: ClosedFormLaw, leaf: Expr) -> Quantity:
    """Return something that determines one term of a query."""
    try:
        return Quantity([Block.scalar(joint, str(leaf), value(joint, leaf))])
    except NoClosedFormError:
        if isinstance(leaf, Mediated):
            return _conditionals(joint, joint.ancestors([leaf.outcome, leaf.mediator]), False)
        targets, given, do = expressions.conditional_of(leaf) or ((), (), ())
        return _conditionals(
            joint,
            _upstream(joint, targets + given, do) if do else joint.bearing(targets, given),
            False,
        )


def _upstream(joint: ClosedFormLaw, names: Iterable[str], do: Collection[str]) -> tuple[str, ...]:
    """Return the nodes whose densities bear on some others under an intervention."""
    return joint.spec.ordered(independence.closure(joint.parents, names, do) - set(do))


def _mediated(joint: ClosedFormLaw, effect: Mediated) -> Any:
    """Draw the mediator, and all before it, under one treatment; then the rest under the other."""
    t = effect.treatment
    first = _upstream(joint, [effect.mediator], [t])
    second = _upstream(joint, [effect.outcome], [t, *first])

    def outcome(state: State) -> Any:
        averaged = value_of(joint.spec.nodes[effect.outcome])
        return joint.margin({**state, t: (sympy.Integer(effect.direct),)}, second, averaged)

    return joint.margin({t: (sympy.Integer(effect.indirect),)}, first, outcome)


def _total(
    joint: ClosedFormLaw, event: Event, nodes: tuple[str, ...], do: State | None = None
) -> Any:
    if not all(joint.spec.nodes[name].levels for name, _ in event):
        raise NoClosedFormError("An event names a variable that has no list of levels.")
    cells = (
        dict(zip((name for name, _ in event), levels, strict=True))
        for levels in itertools.product(*(k for _, k in event))
    )
    states = (
        {name: (sympy.Integer(k),) for name, k in cell.items()}
        for cell in cells
        if joint.spec.possible(cell)
    )
    return sympy.Add(*(joint.margin({**state, **(do or {})}, nodes) for state in states))
