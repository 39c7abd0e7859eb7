"""Refuse known statements that the graph, an independence or a structural zero contradicts.

Any formula would hold of a model that has no law. Each term is written with no condition that is
independent of it, so that terms which must be equal become one unknown of `model.consistency`.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from symident.errors import InputError
from symident.graphical.deductions import Deducer
from symident.model import cell_equations, consistency, integrands, query_text, samples
from symident.model import expressions as ex
from symident.model.consistency import Claim
from symident.model.expressions import Apply, Expr, Integral, Prob
from symident.model.nodes import numbered
from symident.model.queries import Query
from symident.model.query_reader import read_knowledge, resolve, statements
from symident.model.restrictions import Restriction
from symident.model.spec import Spec

_MOST_CLAIMS = 100


def refuse(spec: Spec, may_vanish: bool = False) -> None:
    """Raise `InputError` if a model is shown to have no law. Not every such model is.

    With `may_vanish`, equations alone may put a probability at 0, as bounds allow.
    """
    samples.refuse_empty(spec)
    if not spec.known:
        return
    knowledge = read_knowledge(spec)
    if spec.with_zeros and knowledge.unlisted and not _has_open_family(spec):
        # No zero names an open node, so one level for each shows which events can occur.
        merged = spec.declaring(dict.fromkeys(spec.undeclared, numbered(1)))
        cell_equations.listed(merged, knowledge.unlisted)
    known = [each for each in statements(spec).values() if each.binds_numbers]
    restrictions = list(knowledge.restrictions)
    for model, read in ((spec, known), *_at_two_values(spec, known)):
        claims = consistency.claims_of(read)
        is_small = 0 < len(claims) <= _MOST_CLAIMS
        if not is_small or not _clash(model, claims, restrictions, may_vanish):
            continue
        for restriction in [*restrictions]:
            fewer = [each for each in restrictions if each != restriction]
            restrictions = fewer if _clash(model, claims, fewer, may_vanish) else restrictions
        texts = _clash(model, claims, restrictions, may_vanish)
        raise consistency.refusal(spec, [*(each.text for each in restrictions), *texts])


def _has_open_family(spec: Spec) -> bool:
    """Say whether a family may make what can occur depend on the value of an open node."""
    return spec.is_cut_off or any(spec.nodes[name].family for name in spec.undeclared)


def _at_two_values(spec: Spec, known: Sequence[Query]) -> Iterator[tuple[Spec, list[Query]]]:
    """Yield the statements that only range over some open nodes, with two levels for each."""
    opened = {n for each in known if each.outline for n in each.ranging if n in spec.undeclared}
    if not opened or _has_open_family(spec):
        return
    kept = [each for each in known if _only_ranges(each, opened)]
    model = spec.declaring(dict.fromkeys(opened, numbered(2)))
    model, read = replace(model, known=tuple(each.text for each in kept)), []
    for statement in kept:
        with contextlib.suppress(InputError):
            read.append(resolve(model, statement))
    yield model, read


def _only_ranges(statement: Query, names: set[str]) -> bool:
    assert statement.syntax
    calls = map(query_text.parts_of, statement.syntax.tree.find_data("call"))
    terms = (term for _, given, do in calls for term in (*given, *do) if term.data == "name")
    bare = sum(query_text.word(statement.syntax.text, term) in names for term in terms)
    return bare == sum(word in names for word in statement.syntax.words)


def _clash(
    spec: Spec, claims: Sequence[Claim], restrictions: Sequence[Restriction], may_vanish: bool
) -> list[str]:
    deducer = Deducer(spec, restrictions)
    plain = [claim._replace(expr=_plainest(deducer, claim.expr)) for claim in claims]
    return consistency.clashing(spec, plain, may_vanish)


def _plainest(deducer: Deducer, expr: Expr) -> Expr:
    if isinstance(expr, Prob):
        return _without_idle_conditions(deducer, expr)
    if not isinstance(expr, Apply):
        return expr
    args = tuple(_plainest(deducer, arg) for arg in expr.args)
    match expr.op, args:
        case "/", (Apply("*", above), Apply("*", below)) if above in (below, below[::-1]):
            return Fraction(1)
        case "either", _ if 1 in args:
            return Fraction(1)
        case "log", (1,):
            return Fraction(0)
    return Apply(expr.op, args)


def _without_idle_conditions(deducer: Deducer, term: Prob) -> Prob:
    spec, integral = deducer.spec, term.integral or Integral()
    averaged = integrands.nodes_in(integral.integrand, integral.within)
    held = {name: k for name, k in ex.held(term.given).items() if name not in averaged}
    targets = {*dict(term.joint), *averaged}.difference(held)
    values = [name for name in held if not spec.nodes[name].levels]
    levels, idle = {name: k for name, k in held.items() if name not in values}, set()
    for name in reversed(spec.ordered(levels)):
        others = [(n, k) for n, k in levels.items() if n != name and n not in idle]
        if deducer.is_evident(targets, [name], values, others):
            idle.add(name)
    return replace(term, given=tuple(item for item in term.given if item[0] not in idle))
