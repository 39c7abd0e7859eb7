"""Test that some nodes may be set aside, by the lemma in docs/lemmas/set-aside.md.

The rest of the model then depends on the part only through what is always seen, and shares no
parameter or known statement with it. So the query has the same values in the part as in the whole.
"""

import itertools
from collections.abc import Collection
from dataclasses import replace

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
    kept, owners = spec.nodes.keys() - aside, _owners(spec)
    if not kept or not aside <= spec.nodes.keys():
        raise WrongError("the nodes that are set aside are not a part of the model.")
    known = {text: _named(spec, each, owners) for text, each in question.statements.items()}
    together = [*owners.values(), *known.values(), *spec.indicator_of.items(), spec.monotone]
    families = [(name, *node.parents) for name, node in spec.nodes.items()]
    unseen = kept.intersection([*spec.latents, *spec.indicator_of])
    needed = _asked(question, owners).union(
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
    parameters = tuple(name for name, nodes in owners.items() if not aside.issuperset(nodes))
    smaller = replace(
        spec,
        nodes={name: node for name, node in spec.nodes.items() if name in kept},
        monotone=tuple(name for name in spec.monotone if name in kept),
        distributions={name: law for name, law in spec.distributions.items() if name in kept},
        known=tuple(text for text, nodes in known.items() if kept.issuperset(nodes)),
        parameters=parameters,
        intervals={name: ends for name, ends in spec.intervals.items() if name in parameters},
        values={},
    )
    how = "the nodes that are set aside cannot bear on the query"
    return question.on(smaller), Basis(Grade.EXACT, how, lemmas=("set-aside",))


def _asked(question: Question, owners: dict[str, list[str]]) -> set[str]:
    """A whole law may lose variables that are always seen: their factor is read from the data."""
    spec, query, using = question.spec, question.query, question.using
    if query.keyword == "parameters":
        asked = set(spec.distributions if spec.parameters else spec.nodes)
    elif query.keyword and set(spec.variables) <= set(query.law):
        asked = set(spec.nodes if using else [*spec.indicators, *spec.latents])
    else:
        asked = set(_named(spec, query, owners))
    return asked.union(using.targets + using.given if using else ())


def _owners(spec: Spec) -> dict[str, list[str]]:
    owners: dict[str, list[str]] = {name: [] for name in spec.parameters}
    for node, law in spec.distributions.items():
        used = {symbol.name for value in law.arguments.values() for symbol in value.free_symbols}
        for parameter in used.intersection(owners):
            owners[parameter].append(node)
    return owners


def _named(spec: Spec, query: Query, owners: dict[str, list[str]]) -> list[str]:
    by_parameter = (node for word in query.names for node in owners.get(word, ()))
    return [*query.nodes, *query.names.intersection(spec.nodes), *by_parameter]
