"""Recheck a saved result: its counterexample, or the steps of its formula."""

from collections.abc import Mapping
from dataclasses import replace

from symident.algebra.fields import Algebraic
from symident.checker.findings import WrongError
from symident.errors import UnsettledError
from symident.formula.derivation import rests_on_steps
from symident.model import relevance
from symident.model.document import from_document
from symident.model.queries import Query
from symident.model.query_reader import read_query
from symident.model.question import Question
from symident.model.spec import Node, Spec
from symident.model.stand_ins import with_levels
from symident.model.tables import Layout
from symident.results import Counterexample, Result, Verdict
from symident.serialize import Json
from symident.verifier import laws, pairs
from symident.verifier.formulas import check_formula


def read_question(result: Result) -> Question:
    """Return the question that a result answers."""
    return Question.read(from_document(result.model), result.query, result.using or "")


def check_evidence(question: Question, result: Result) -> str:
    """Return what a pair or a formula proves. Raise `WrongError` or `UnsettledError` otherwise."""
    positive = result.settled
    if result.counterexample is not None:
        part = _part(question, result.set_aside) if result.set_aside else question
        check = _check_densities if part.needs_densities else _check_pair
        message = check(part, result.counterexample)
        if message is None:
            text = question.query.text
            raise WrongError(f"{text} is the same under the two laws, so they refute nothing.")
        if result.verdict == Verdict.IDENTIFIED:
            raise WrongError(f"the result says identified, but {message}")
        if not positive:
            return message
    if not positive:
        raise UnsettledError(f"this {result.verdict} result holds no pair or formula to recheck.")
    if question.needs_densities and not rests_on_steps(question, bool(result.steps)):
        raise UnsettledError(
            "this rests on a theorem, or on equations that only `check` can solve again."
        )
    return check_formula(question, result)


def _part(question: Question, aside: tuple[str, ...]) -> Question:
    if set(aside) != set(relevance.idle_nodes(question)):
        raise WrongError("the nodes that are set aside are not those that have no bearing.")
    return question.on(relevance.without(question.spec, aside))


def _within(spec: Spec, query: Query, document: Mapping[str, Json]) -> Spec:
    """Return the model that a pair belongs to, having checked that it is a special case."""
    special = from_document(document)
    for name in {**spec.nodes, **special.nodes}:
        general, node = spec.nodes.get(name), special.nodes.get(name)
        if not (general and node and _is_special_case(node, general)):
            raise WrongError(
                f"the pair's model is not a special case of the result's, at {name}.", name
            )
    zeros = [name for name, node in spec.nodes.items() if node.forced != special.nodes[name].forced]
    if zeros or special.known != spec.known or special.distributions:
        raise WrongError("the pair's model makes other assumptions than the result's.")
    marked = with_levels(
        spec, query, {name: special.nodes[name].levels for name in spec.undeclared}
    ).nodes
    for name in (name for name, node in marked.items() if node.is_ambiguous):
        raise WrongError(f"the pair's levels cannot stand for intervals of {name} here.", name)
    nodes = {n: replace(marked[n], parents=node.parents) for n, node in special.nodes.items()}
    return replace(special, nodes=nodes)


def _is_special_case(node: Node, general: Node) -> bool:
    kept = general.role, general.indicates, general.seen, general.levels or node.levels
    has_no_more_edges = set(node.parents) <= set(general.parents)
    return has_no_more_edges and (node.role, node.indicates, node.seen, node.levels) == kept


def _check_densities(question: Question, pair: Counterexample) -> str | None:
    from symident.verifier import densities

    spec, query = question.spec, question.query
    differing = densities.compare(question, pair.first, pair.second)
    if not differing:
        return None
    for label, saved in pair.values.items():
        if not laws.same(saved, differing.get(label, ["none"])):
            raise WrongError(f"the two values of {label} are listed wrongly.", label)
    label, (first, second) = next(iter(differing.items()))
    return pairs.conclusion(spec, query, label, first, second, question.using)


def _algebraic_entries(pair: Counterexample) -> Mapping[str, Algebraic]:
    """Return the exact entries of a second law that is listed by intervals."""
    if pair.algebraic is None:
        raise UnsettledError("the second law is given by intervals alone, with no exact form.")
    entries = laws.read_algebraic(pair.algebraic)
    for key in [*entries, *pair.second]:
        if key not in entries or not laws.same(pair.second.get(key), laws.written(entries[key])):
            raise WrongError(f"the interval for {key} is not that of its exact value.", key)
    return entries


def _check_pair(question: Question, pair: Counterexample) -> str | None:
    if pair.model is not None:
        question = question.on(_within(question.spec, question.query, pair.model))
    spec, query = question.spec, question.query
    layout = Layout(spec)
    entries = pair.second if pair.exact is True else _algebraic_entries(pair)
    first = laws.read_law(layout, pair.first, "first")
    second = laws.read_law(layout, entries, "second")
    pairs.require_same_evidence(first, second, question.knowledge)
    conclusion = pairs.refutation(first, second, query)
    if conclusion is None:
        return None
    observed = pairs.observed_law(first) if pair.observed else {}
    for cell, chance in pair.observed.items():
        if chance != observed.get(cell):
            raise WrongError(f"the observed cell {cell} is listed wrongly.", cell)
    for label, saved in pair.values.items():
        cells = read_query(spec, label, allow_latents=True).cells
        computed = [pairs.value_of(law, expr) for _, expr in cells for law in (first, second)]
        if not laws.same(saved, computed):
            raise WrongError(f"the two values of {label} are listed wrongly.", label)
    return conclusion
