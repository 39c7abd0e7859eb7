"""Set aside the nodes that cannot bear on a query.

Take a set that holds each member's parents, each member's indicator or the variables that it hides,
and the children of each member that may be unseen. Every other node then depends on the set only
through what is always seen. So the observed law is the set's own times a factor with other
parameters, and that factor says nothing about the set. What is known stays in, with its nodes,
unless no path joins them to the query.

A whole law is that of the set times the law of the rest given it. The rest may be set aside if it
is always seen and no indicator causes it, since its factor is then read from the data, unless one
conditional is all the evidence, or there are several samples.
"""

import itertools
from collections.abc import Collection, Iterable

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
        wanted += itertools.chain(*owners.values())
    elif is_whole_law(spec, query):
        wanted = [*spec.nodes] if using or spec.samples else [*spec.indicators, *spec.latents]
        indicators = set(spec.indicators)
        wanted += (n for n, node in spec.nodes.items() if indicators.intersection(node.parents))
    else:
        wanted = _named(spec, query, owners)
    if not wanted:
        return ()
    if using:
        wanted += using.targets + using.given
    for sample in spec.samples:
        wanted += [*dict(sample.given), *sample.do]
    groups = [*owners.values(), *spec.function_users.values(), *spec.joint_factors]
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
    parameters = {name for name, nodes in _owners(spec).items() if gone.isdisjoint(nodes)}
    known = (text for text, nodes in _known_nodes(spec).items() if gone.isdisjoint(nodes))
    return spec.keeping(spec.nodes.keys() - gone, known, parameters)


def _links(spec: Spec, groups: Iterable[Collection[str]]) -> independence.Parents:
    """Return what each node brings with it. The members of a group bring each other."""
    children = independence.children_of(independence.parents_of(spec))
    links = {name: [*node.parents, *node.indicates] for name, node in spec.nodes.items()}
    for name in spec.sometimes_unseen:
        links[name] += children[name]
    for group in (*groups, *spec.indicator_of.items()):
        for first, second in itertools.pairwise(group):
            links[first].append(second)
            links[second].append(first)
    return {name: tuple(brought) for name, brought in links.items()}


def _owners(spec: Spec) -> dict[str, list[str]]:
    """Return, for each named parameter, the nodes whose families use it.

    Those that are in no family all belong to the nodes of each statement that names one of them.
    """
    owners: dict[str, list[str]] = {name: [] for name in spec.parameters}
    for name, law in spec.distributions.items():
        used = {symbol.name for value in law.arguments.values() for symbol in value.free_symbols}
        for parameter in used.intersection(owners):
            owners[parameter].append(name)
    free = spec.free_parameters
    naming = [each for each in statements(spec).values() if not each.names.isdisjoint(free)]
    nodes = [name for each in naming for name in _named(spec, each, owners)]
    return owners | dict.fromkeys(free, nodes)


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
