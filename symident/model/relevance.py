"""Set aside the nodes that cannot bear on a query.

Take a set that holds each member's parents, each member's indicator or the variables that it hides,
and the children of each member that may be unseen. Every other node then depends on the set only
through what is always seen. So the observed law is the set's own times a factor with other
parameters, and that factor says nothing about the set. What is known stays in, with its nodes,
unless no path joins them to the query.

A whole law is that of the set times the law of the rest given it. The rest may be set aside if it
is always seen, since its factor is then read from the data, unless one conditional is all the
evidence.
"""

import itertools
from collections.abc import Collection, Iterable
from dataclasses import replace

from symident.model import independence
from symident.model.queries import Query
from symident.model.query_reader import statements
from symident.model.question import Question
from symident.model.spec import Spec


def idle_nodes(question: Question) -> tuple[str, ...]:
    """Return the nodes that can be set aside."""
    spec, query, using = question.spec, question.query, question.using
    owners = _owners(spec)
    if query.keyword == "parameters":
        wanted = [*spec.distributions] if spec.parameters else [*spec.nodes]
    elif is_whole_law(spec, query):
        wanted = [*spec.nodes] if using else [*spec.indicators, *spec.latents]
    else:
        wanted = _named(spec, query, owners)
    if not wanted:
        return ()
    if using:
        wanted += using.targets + using.given
    # The listed visits stay together, so that the part can be written as a model of its own.
    groups = [*owners.values(), spec.monotone]
    known = list(_known_nodes(spec).values())
    if known:
        edges = [(name, *node.parents) for name, node in spec.nodes.items()]
        joined = independence.closure(_links(spec, [*groups, *known, *edges]), wanted)
        wanted += joined.intersection(itertools.chain(*known))
    bearing = independence.closure(_links(spec, groups), wanted)
    return tuple(name for name in spec.nodes if name not in bearing)


def is_whole_law(spec: Spec, query: Query) -> bool:
    return query.keyword in ("target", "full") and set(spec.variables) <= set(query.law)


def without(spec: Spec, names: Collection[str]) -> Spec:
    """Return the model without some nodes, which no other node has as a parent."""
    gone = set(names)
    parameters = tuple(p for p, nodes in _owners(spec).items() if not gone.issuperset(nodes))
    return replace(
        spec,
        nodes={name: node for name, node in spec.nodes.items() if name not in gone},
        monotone=tuple(name for name in spec.monotone if name not in gone),
        distributions={name: law for name, law in spec.distributions.items() if name not in gone},
        known=tuple(text for text, nodes in _known_nodes(spec).items() if gone.isdisjoint(nodes)),
        parameters=parameters,
        intervals={name: ends for name, ends in spec.intervals.items() if name in parameters},
        values={},
    )


def _links(spec: Spec, groups: Iterable[Collection[str]]) -> independence.Parents:
    """Return what each node brings with it. The members of a group bring each other."""
    children = independence.children_of(independence.parents_of(spec))
    links = {name: [*node.parents, *node.indicates] for name, node in spec.nodes.items()}
    for name in (*spec.latents, *spec.indicator_of):
        links[name] += children[name]
    for group in (*groups, *spec.indicator_of.items()):
        for first, second in itertools.pairwise(group):
            links[first].append(second)
            links[second].append(first)
    return {name: tuple(brought) for name, brought in links.items()}


def _owners(spec: Spec) -> dict[str, list[str]]:
    """Return, for each named parameter, the nodes whose families use it."""
    owners: dict[str, list[str]] = {name: [] for name in spec.parameters}
    for name, law in spec.distributions.items():
        used = {symbol.name for value in law.arguments.values() for symbol in value.free_symbols}
        for parameter in used.intersection(owners):
            owners[parameter].append(name)
    return owners


def _known_nodes(spec: Spec) -> dict[str, list[str]]:
    """Return the nodes that each known statement speaks of."""
    owners = _owners(spec)
    return {text: _named(spec, known, owners) for text, known in statements(spec).items()}


def _named(spec: Spec, query: Query, owners: dict[str, list[str]]) -> list[str]:
    """Return the nodes that a query or an equation names, and those whose parameters it does."""
    nodes = [] if query.is_equation else list(query.nodes)
    for word in sorted(query.names):
        nodes += [word] if word in spec.nodes else owners.get(word, ())
    return nodes
