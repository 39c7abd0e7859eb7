"""Test that some nodes may be set aside, by the lemma in docs/lemmas/set-aside.md.

The rest of the model then depends on the part only through what is always seen, and shares no
parameter or known statement with it. So the query has the same values in the part as in the whole.
"""

import itertools
from collections.abc import Collection

from symident.checker.findings import Basis, Grade, WrongError
from symident.checker.separation import ancestors
from symident.model.queries import Query
from symident.model.question import Question
from symident.model.spec import Spec


def part(question: Question, set_aside: Collection[str]) -> tuple[Question, Basis]:
    """Return the question without some nodes, having shown that they cannot bear on it."""
    spec, aside = question.spec, set(set_aside)
    if not aside:
        return question, Basis(Grade.EXACT, "no node is set aside")
    kept, owners = spec.nodes.keys() - aside, _owners(question)
    if not kept or not aside <= spec.nodes.keys():
        raise WrongError("the nodes that are set aside are not a part of the model.")
    known = {text: _named(spec, each, owners) for text, each in question.statements.items()}
    together = [*owners.values(), *known.values(), *spec.indicator_of.items()]
    together += [*spec.joint_factors, *spec.function_users.values()]
    families = [(name, *node.parents) for name, node in spec.nodes.items()]
    unseen = kept.intersection(spec.sometimes_unseen)
    needed = _asked(question, owners).union(
        *((*dict(sample.given), *sample.do) for sample in spec.samples),
        *(group for group in together if not kept.isdisjoint(group)),
        *(family for family in families if family[0] in kept or not unseen.isdisjoint(family)),
    )
    links: dict[str, list[str]] = {name: [] for name in spec.nodes}
    for group in together + families:
        for first, second in itertools.pairwise(group):
            links[first].append(second)
            links[second].append(first)
    needed |= ancestors(links, kept).intersection(itertools.chain(*known.values()))
    for name in spec.ordered(needed & aside):
        raise WrongError(f"{name} is set aside, but may bear on the query.", name)
    parameters = {name for name, nodes in owners.items() if kept.issuperset(nodes)}
    stated = (text for text, nodes in known.items() if kept.issuperset(nodes))
    smaller = spec.keeping(kept, stated, parameters)
    how = "the nodes that are set aside cannot bear on the query"
    return question.on(smaller), Basis(Grade.EXACT, how, lemmas=("set-aside",))


def _asked(question: Question, owners: dict[str, list[str]]) -> set[str]:
    """A whole law may lose variables that are always seen: their factor is read from the data."""
    spec, query, using = question.spec, question.query, question.using
    if query.keyword == "parameters":
        asked = set(spec.distributions if spec.parameters else spec.nodes)
        asked.update(*owners.values())
    elif query.keyword and set(spec.variables) <= set(query.law):
        asked = set(spec.nodes if using or spec.samples else [*spec.indicators, *spec.latents])
        indicators = set(spec.indicators)
        asked.update(n for n, node in spec.nodes.items() if indicators.intersection(node.parents))
    else:
        asked = set(_named(spec, query, owners))
    return asked.union(using.targets + using.given if using else ())


def _owners(question: Question) -> dict[str, list[str]]:
    """The parameters that are in no family belong to the nodes of the statements that name any."""
    spec = question.spec
    owners: dict[str, list[str]] = {name: [] for name in spec.parameters}
    for node, law in spec.distributions.items():
        used = {symbol.name for value in law.arguments.values() for symbol in value.free_symbols}
        for parameter in used.intersection(owners):
            owners[parameter].append(node)
    naming = (s for s in question.statements.values() if s.names.intersection(spec.free_parameters))
    nodes = [node for statement in naming for node in _named(spec, statement, owners)]
    return owners | dict.fromkeys(spec.free_parameters, nodes)


def _named(spec: Spec, query: Query, owners: dict[str, list[str]]) -> list[str]:
    by_parameter = (node for word in query.names for node in owners.get(word, ()))
    return [*query.nodes, *query.names.intersection(spec.nodes), *by_parameter]
