"""Restate a result on the part of a model that bears on the query as one on the whole model."""

from dataclasses import replace

from symident.formula import steps, terms
from symident.formula.derivation import Derivation
from symident.formula.terms import Term
from symident.identify.finite.settle import proved
from symident.identify.finite.uniqueness import Proof
from symident.model import relevance
from symident.model.document import from_document
from symident.model.names import listing, quoted
from symident.model.queries import Query
from symident.model.spec import Spec
from symident.results import Result


def widened(result: Result, spec: Spec, part: Spec, query: Query) -> Result:
    """The rank and the number of parameters are the part's, so they are left out."""
    aside = tuple(name for name in spec.nodes if name not in part.nodes)
    pair = result.counterexample
    if pair and not pair.model:
        pair = replace(pair, model=part.to_document())
    if result.latex:
        spec = _in_order_of(spec, from_document(result.model))
    result = replace(
        result,
        model=spec.to_document(),
        parameters=None,
        rank=None,
        counterexample=pair,
        set_aside=aside,
    )
    if not result.settled or not relevance.is_whole_law(spec, query):
        return result
    formula = [steps.from_document(step) for step in result.steps]
    if formula and not any(isinstance(step, steps.Algebraic) for step in formula):
        return _times_the_rest(result, spec, query, formula)
    rest = f"the law of {listing(map(quoted, aside))} given the rest is read from the data"
    return replace(result, formula=f"{result.formula}\n{rest}", latex=None)


def _in_order_of(spec: Spec, part: Spec) -> Spec:
    """Return the model with the part's nodes in the order that its formula rests on."""
    if list(part.nodes) == [name for name in spec.nodes if name in part.nodes]:
        return spec
    aside = (name for name in spec.nodes if name not in part.nodes)
    order = sorted([*part.nodes, *aside], key=lambda name: name in spec.indicators)
    nodes = {
        name: replace(
            spec.nodes[name], parents=tuple(sorted(spec.nodes[name].parents, key=order.index))
        )
        for name in order
    }
    return replace(spec, nodes=nodes)


def _times_the_rest(result: Result, spec: Spec, query: Query, formula: list[steps.Step]) -> Result:
    """Close a formula for the part's law with the factor that is read from the data."""
    aside = result.set_aside
    causes = spec.ordered(p for name in aside for p in spec.nodes[name].parents if p not in aside)
    law = spec.ordered(query.law)
    kept = tuple(name for name in law if name not in aside)
    closing = steps.Identity(Term(law), terms.times(Term(kept), Term(spec.ordered(aside), causes)))
    derivation = Derivation(spec)
    for step in (*formula, closing):
        derivation.add(step)
    return proved(result, derivation, Proof([*formula, closing]))
