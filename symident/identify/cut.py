"""Answer a question on the part of the model that bears on it, and restate the facts for the whole.

`model.relevance` has the lemma that says which nodes can be set aside.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import networkx as nx

from symident.certificates import steps, terms
from symident.formula.derivation import Derivation
from symident.identify.engine import Engine, run
from symident.identify.facts import Dimensions, Fact, Facts, Groundwork, Pair, SetAside, Unique
from symident.identify.graph import proved
from symident.model import relevance
from symident.model.constructs import EVERY, understands
from symident.model.expressions import Term
from symident.model.names import listing, quoted
from symident.model.question import Question
from symident.model.spec import Spec


def bearing_part(question: Question) -> Question:
    """Return the question without its idle nodes, or itself if it has none.

    A whole law of tables is left whole: what is always seen costs its engines nothing.
    """
    spec, query = question.spec, question.query
    if question.has_tables_only and relevance.is_whole_law(spec, query):
        return question
    idle = relevance.idle_nodes(question)
    return question.on(relevance.without(spec, idle)) if idle else question


def on_part(part: Question, engines: Sequence[Engine]) -> Engine:
    """Return the engine that runs others on a part. The part's rank is not the whole's."""

    @understands(EVERY)
    def widened(whole: Question, facts: Facts) -> Iterator[Fact]:
        aside = tuple(name for name in whole.spec.nodes if name not in part.spec.nodes)
        yield SetAside(aside)
        for fact in run(engines, part, Facts(facts.rng)):
            if isinstance(fact, Unique):
                yield _formula(fact, whole, aside)
            elif isinstance(fact, Pair) and not fact.counterexample.model:
                yield Pair(replace(fact.counterexample, model=part.spec.to_document()))
            elif not isinstance(fact, Dimensions | Groundwork):
                yield fact

    return widened


def _formula(proof: Unique, whole: Question, aside: tuple[str, ...]) -> Unique:
    """A whole law is that of the part, times a factor that is read from the data."""
    spec = in_order_of(whole.spec, proof.ordered) if proof.ordered else whole.spec
    if not relevance.is_whole_law(spec, whole.query):
        return replace(proof, ordered=spec)
    if proof.latex is None or any(isinstance(step, steps.Algebraic) for step in proof.steps):
        line = f"the law of {listing(map(quoted, aside))} given the rest is read from the data"
        return replace(proof, formula=f"{proof.formula}\n{line}", latex=None, ordered=spec)
    derivation = Derivation(spec)
    if not proof.steps:
        return proved(whole, derivation, [])
    causes = spec.ordered(p for name in aside for p in spec.nodes[name].parents if p not in aside)
    law = spec.ordered(whole.query.law)
    kept = tuple(name for name in law if name not in aside)
    rest = Term(spec.ordered(aside), causes)
    apart = steps.Independence(rest.targets, spec.ordered({*kept} - {*causes}), causes)
    closing = steps.Identity(Term(law), terms.times(Term(kept), rest), (apart,))
    for step in (*proof.steps, closing):
        derivation.add(step)
    return proved(whole, derivation, [*proof.steps, closing], proof.error)


def in_order_of(spec: Spec, part: Spec) -> Spec:
    """Return the model with the part's nodes in the order that its formula rests on."""
    if list(part.nodes) == [name for name in spec.nodes if name in part.nodes]:
        return spec
    aside = (name for name in spec.nodes if name not in part.nodes)
    wanted = sorted([*part.nodes, *aside], key=lambda name: name in spec.indicators)
    graph = nx.DiGraph({name: node.parents for name, node in spec.nodes.items()}).reverse()
    order = list(nx.lexicographical_topological_sort(graph, wanted.index))
    nodes = {
        name: replace(
            spec.nodes[name], parents=tuple(sorted(spec.nodes[name].parents, key=order.index))
        )
        for name in order
    }
    return replace(spec, nodes=nodes)
