"""Give each node of a drawing its role, and refuse what is not a missingness DAG."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import networkx as nx

from symident.errors import InputError, did_you_mean, under_key
from symident.model.drawing import Drawing
from symident.model.envelope import Envelope
from symident.model.groups import Groups, members
from symident.model.mechanisms import absent_patterns, read_mechanism
from symident.model.names import clean
from symident.model.nodes import Forcing, Node, numbered
from symident.model.spec import Spec
from symident.serialize import Json

NO_INDICATOR = (
    "The graph has no response indicator, so nothing in it can be missing. If a variable "
    "V can be missing, add its indicator R_V."
)

_LIKE_INDICATOR = re.compile(
    r"(?:r|m|miss|missing|obs)[_. ]?(.+)|(.+?)[_. ](?:r|m|miss|missing|obs|observed)", re.IGNORECASE
)


class Roles(NamedTuple):
    """What a model's other keys say of the nodes of its graph."""

    indicators: Mapping[str, Json]
    latent: Sequence[str]
    monotone: Sequence[str]
    groups: Groups
    mechanism: Json


def assign_roles(drawing: Drawing, roles: Roles, has_samples: bool = False) -> Spec:
    """Return the model that a drawing and its declarations describe, with no levels yet."""
    if not drawing.nodes:
        raise InputError('The graph is empty. Write its edges, such as "X -> Y; Y -> R_Y".')
    for key, names in (("latent", roles.latent), ("monotone", roles.monotone)):
        for name in names:
            with under_key(key):
                _require(drawing, name, f"`{key}` names {name}")
    latents = {name for name, marked in drawing.nodes.items() if marked} | set(roles.latent)
    indicators = _find_indicators(drawing, roles, latents)
    owner = {variable: name for name, node in indicators.items() for variable in node.indicates}
    envelope = Envelope(drawing, owner)
    graph, dropout = envelope.graph, _dropout(roles.monotone, owner, latents)
    for earlier, later in pairwise(dropout):
        rule = Forcing(earlier, 1 - indicators[earlier].seen, 1 - indicators[later].seen)
        indicators[later] = replace(indicators[later], forced=(rule,))
    for a, b in drawing.bidirected:
        ends = members(roles.groups, [a, b])
        if a == b or not all(end in graph for end in ends):
            raise drawing.error("<-> must join two different variables or indicators.", (a, b))
        parent = _edge_name(a, b)
        while parent in graph:
            parent += "'"
        graph.add_edges_from((parent, end) for end in ends)
        latents.add(parent)
    mechanism = None
    if roles.mechanism not in (None, ""):
        variables = [name for name in graph if name not in latents and name not in indicators]
        drawn = [name for name in graph if name in indicators]
        mechanism, drawn = read_mechanism(roles.mechanism, drawn, variables, dropout, roles.groups)
        if mechanism.kind == "log-linear":
            variables = [name for name in variables if any(name in t for t in mechanism.terms)]
        envelope.add_mechanism(drawn, variables)
        for name, zero in absent_patterns(mechanism, {name: indicators[name] for name in drawn}):
            indicators[name] = replace(indicators[name], zeros=(*indicators[name].zeros, zero))
    graph.add_edges_from(pairwise(dropout))
    envelope.add_groups(roles.groups)
    envelope.refuse_cycles(
        " (`monotone` joins each visit's indicator to the next)" if dropout else ""
    )
    envelope.add_components(dropout)
    appearance = {name: (name in indicators, i) for i, name in enumerate(graph)}
    order = {n: i for i, n in enumerate(nx.lexicographical_topological_sort(graph, appearance.get))}
    group_of = {member: name for name, listed in roles.groups.items() for member in listed}
    nodes = {}
    for name in order:
        parents = tuple(sorted(graph.predecessors(name), key=order.__getitem__))
        if name in indicators:
            node = indicators[name]
        elif name in latents:
            # A stored result lists the latent of an edge <-> as a node, under the name given above.
            ends = sorted({group_of.get(child, child) for child in graph.successors(name)})
            is_edge = not parents and len(ends) == 2 and name == _edge_name(*ends)
            node = Node(name, "latent", parents, is_edge=is_edge)
        else:
            node = Node(name, "variable", parents)
        copies = tuple(p for p in parents if (p, name) in envelope.through_copies)
        undrawn = tuple(p for p in parents if (p, name) in envelope.undrawn)
        nodes[name] = replace(node, parents=parents, copies=copies, undrawn=undrawn)
    if all(node.role == "latent" for node in nodes.values()):
        raise InputError("Every node is latent, so there is nothing to observe.")
    undirected = sorted({tuple(sorted(map(order.__getitem__, e))) for e in drawing.undirected})
    names = list(order)
    return Spec(
        nodes,
        tuple(roles.monotone),
        notes=_doubts(drawing, nodes, has_samples),
        undirected=tuple((names[a], names[b]) for a, b in undirected),
        mechanism=mechanism,
        groups=roles.groups,
    )


def _edge_name(first: str, second: str) -> str:
    return f"U[{first[:90]},{second[:90]}]"


def _require(drawing: Drawing, name: str, context: str) -> None:
    if name not in drawing.nodes:
        hint = did_you_mean(name, drawing.nodes) or " Add it to the graph."
        raise InputError(f"{context}, but the graph has no such node.{hint}")


def _find_indicators(drawing: Drawing, roles: Roles, latents: set[str]) -> dict[str, Node]:
    """Return the indicators that are declared, or named as R_Y is, with no parents yet."""
    indicators = {
        clean(name): _declared(drawing, clean(name), entry, roles.groups)
        for name, entry in roles.indicators.items()
    }
    for name in drawing.nodes:
        if name.startswith("R_") and name not in indicators:
            variable, hidden = name[2:], tuple(members(roles.groups, [name[2:]]))
            if hidden[0] not in drawing.nodes:
                others = [n for n in drawing.nodes if not n.startswith("R_")]
                raise drawing.error(
                    f"{name} is the indicator of {variable}, but the graph has no {variable}."
                    f"{did_you_mean(variable, others)} Add {variable} with its edges, or say "
                    f"under [indicators] what {name} hides.",
                    name,
                )
            indicators[name] = Node(name, "indicator", (), numbered(2), indicates=hidden)
    shown = {name.casefold() for name in (*drawing.nodes, *drawing.labels.values())}
    for name, label in drawing.labels.items():
        is_indicator = label.startswith("R_") and name not in latents
        # R0 may be typeset with a subscript. It looks like an indicator only beside a node 0.
        is_typeset = name == f"R{label[2:]}" and label[2:].casefold() not in shown
        if is_indicator and not is_typeset and name not in indicators:
            raise drawing.error(
                f"The node {name} is labelled {label}, but only its name gives it a role. Name it "
                f"{label} and its variable {label[2:]}, or declare it under [indicators].",
                name,
            )
    owner: dict[str, str] = {}
    for name, node in indicators.items():
        if name in latents:
            raise drawing.error(f"The indicator {name} is always seen: it cannot be latent.", name)
        for variable in node.indicates:
            if variable in latents or variable in indicators:
                role = "latent" if variable in latents else "an indicator"
                raise drawing.error(f"{variable} is {role}, so it cannot have one: {name}.", name)
            if owner.setdefault(variable, name) != name:
                raise drawing.error(
                    f"{variable} has two indicators, {owner[variable]} and {name}. symident "
                    "allows one, which says whether the value is seen.",
                    name,
                )
    return indicators


def _declared(drawing: Drawing, name: str, entry: Json, groups: Groups) -> Node:
    _require(drawing, name, f"[indicators] declares {name}")
    entry = entry if isinstance(entry, Mapping) else {"of": entry}
    hidden, seen = entry.get("of"), entry.get("seen", 1)
    hidden = [hidden] if isinstance(hidden, str) else hidden
    if set(entry) - {"of", "seen"} or not isinstance(hidden, list | tuple) or not hidden:
        raise InputError(f'Declare the indicator as {name} = {{ of = ["Y"], seen = 1 }}.')
    if seen not in (0, 1):
        raise InputError(f"`seen` for {name} must be 0 or 1: its level when the value is seen.")
    variables = tuple(dict.fromkeys(members(groups, map(clean, hidden))))
    for variable in variables:
        _require(drawing, variable, f"{name} is declared to hide {variable}")
    return Node(name, "indicator", (), numbered(2), indicates=variables, seen=int(seen))


def _dropout(monotone: Sequence[str], owner: Mapping[str, str], latents: set[str]) -> list[str]:
    if len(set(monotone)) < len(monotone):
        raise InputError("`monotone` names a variable twice. List each visit once, in order.")
    chain: list[str] = []
    for visit in monotone:
        if visit in owner.values() or visit in latents or visit.endswith("*"):
            raise InputError(f"`monotone` lists the variables in visit order; {visit} is not one.")
        if visit not in owner and chain:
            raise InputError(
                f"{visit} has no indicator, yet `monotone` puts it after a visit that can be "
                f"missed. If the visits are in that order, add R_{visit} with its causes."
            )
        if visit in owner and chain[-1:] != [owner[visit]]:
            chain.append(owner[visit])
    return chain


def _doubts(drawing: Drawing, nodes: Mapping[str, Node], has_samples: bool) -> tuple[str, ...]:
    """Question the variables that look like misnamed indicators; refuse if there is no other."""
    variables = {name.casefold(): name for name, node in nodes.items() if node.role == "variable"}
    has_indicator = any(node.role == "indicator" for node in nodes.values())
    hidden = {name for node in nodes.values() for name in node.indicates}
    notes = []
    for name in variables.values():
        if has_indicator and name in drawing.partly_observed and name not in hidden:
            raise drawing.error(
                f"{name} is marked as partly observed, but has no indicator. Add R_{name}, with an "
                "edge from whatever may bear on its being seen.",
                name,
            )
        match = _LIKE_INDICATOR.fullmatch(name)
        meant = variables.get((match[1] or match[2]).casefold()) if match else None
        if meant is None or f"R_{meant}" in nodes:
            continue
        question = f"Was R_{meant} meant? If so, rename it or declare it under [indicators]."
        if not has_indicator:
            raise drawing.error(
                f"The graph has no response indicator, and {name} looks like one. {question}", name
            )
        notes.append(f"{name} is read as an ordinary variable. {question}")
    if not has_indicator and not has_samples:
        notes.append(NO_INDICATOR)
    return tuple(notes)
