"""Queries and known quantities as blocks, and known equations as substitutions."""

import contextlib
from dataclasses import dataclass

import sympy

from symident.algebra.atoms import Atoms
from symident.errors import InputError, UnsettledError
from symident.law.base import ratio_of
from symident.law.closed_form.blocks import Block, conditional_block, law_blocks
from symident.law.closed_form.domain import Values
from symident.law.closed_form.joint import ClosedFormLaw, NoClosedFormError
from symident.model import expressions
from symident.model.expressions import Expr, Prob
from symident.model.functions import symbol, write
from symident.model.queries import Query
from symident.model.query_reader import read_knowledge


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
        return Quantity([Block.parameter(joint, symbol(name)) for name in spec.parameters])
    if query.law:
        return _law(joint, spec.ordered(query.law), ())
    with contextlib.suppress(NoClosedFormError):
        numbers = [Block.scalar(joint, label, joint.value(expr)) for label, expr in query.cells]
        return Quantity(numbers)
    atom = query.cells[0][1]
    if isinstance(atom, Prob) and query.is_table:
        given = spec.ordered(name for name, _ in atom.given)
        return _law(joint, spec.ordered(n for n, _ in atom.event if n not in given), given)
    leaves = (leaf for _, expr in query.cells for leaf in expressions.leaves(expr))
    parts = [_determining(joint, leaf) for leaf in leaves]
    blocks = {block.subject: block for part in parts for block in part.blocks}
    unrestricted = spec.ordered(name for part in parts for name in part.unrestricted)
    return Quantity([*blocks.values()], False, unrestricted)


def narrowed(joint: ClosedFormLaw) -> ClosedFormLaw:
    """Return a model whose domain keeps to the known inequalities."""
    margins = []
    for inequality in read_knowledge(joint.spec).inequalities:
        try:
            margins.append((joint.value(inequality.excess), inequality))
        except NoClosedFormError:
            message = f"The inequality {inequality.text} has no closed form in the parameters."
            raise UnsettledError(message) from None
    return ClosedFormLaw(joint.spec, joint.mechanisms, joint.fixed, margins) if margins else joint


def restricted(joint: ClosedFormLaw, text: str, difference: Expr) -> ClosedFormLaw:
    """Return a model in which one more known equation is solved for a parameter."""
    assert joint.domain
    try:
        solution = _solved(joint, text, joint.value(difference))
    except NoClosedFormError:
        raise UnsettledError(f"The equation {text} has no closed form in the parameters.") from None
    fixed = {s: value.xreplace(solution) for s, value in joint.fixed.items()} | solution
    narrower = ClosedFormLaw(joint.spec, joint.mechanisms, fixed, joint.inequalities)
    try:
        assert narrower.domain
    except InputError as error:
        raise InputError(f"The known value {text} is outside the model. {error}") from None
    return narrower


def _solved(joint: ClosedFormLaw, text: str, difference: sympy.Expr) -> Values:
    atoms = Atoms.holding([difference])
    numerator = atoms.ratio(difference).above
    if numerator.is_zero():
        return {}
    factors = [f for f, _ in numerator.factor()[1] if not joint.domain.sign(atoms.expression(f))]
    if not factors:
        earlier = ", ".join(f"{write(s)} = {write(v)}" for s, v in joint.fixed.items())
        is_settled = earlier and not difference.free_symbols
        reason = f"contradicts {earlier}" if is_settled else "is outside the model"
        raise InputError(f"The known value {text} {reason}. Correct the wrong one.")
    is_alone = max(len(joint.spec.known), len(read_knowledge(joint.spec).equations)) == 1
    for k in reversed(atoms.used(factors[0])) if len(factors) == 1 else ():
        slope = atoms.expression(factors[0].derivative(k))
        atom, root = atoms.atoms[k], -atoms.expression(factors[0].subs({k: 0})) / slope
        is_exponential = isinstance(atom, sympy.exp) and joint.domain.sign(root) == 1
        if is_exponential or isinstance(atom, sympy.log):
            atom, root = atom.args[0], atom.inverse()(root)
        # With one equation, the laws where the slope vanishes are too few to matter.
        safe = joint.domain.sign(slope) or is_alone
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
    unrestricted = tuple(name for name in nodes if name in joint.nuisance)
    # After a cut-off, a law does not show its arguments at the values that never occur.
    is_reached = not joint.spec.is_cut_off
    return Quantity(law_blocks(joint, nodes), determines_parts and is_reached, unrestricted)


def _determining(joint: ClosedFormLaw, leaf: Expr) -> Quantity:
    """Return something that determines one term of a query."""
    try:
        return Quantity([Block.scalar(joint, str(leaf), joint.value(leaf))])
    except NoClosedFormError:
        return _conditionals(joint, joint.nodes_of(ratio_of(leaf).above), False)
