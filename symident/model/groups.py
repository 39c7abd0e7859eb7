"""Read `[groups]`: one name for several variables, whose joint law is unrestricted."""

import itertools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from symident.errors import InputError, did_you_mean
from symident.model.drawing import Drawing, check_size
from symident.model.names import clean, texts
from symident.serialize import Json

Groups = Mapping[str, tuple[str, ...]]


def read_groups(table: Mapping[str, Json]) -> dict[str, tuple[str, ...]]:
    groups = {
        clean(name): tuple(map(clean, texts(listed, f"groups.{name}")))
        for name, listed in table.items()
    }
    owner: dict[str, str] = {}
    for name, variables in groups.items():
        if not variables:
            raise InputError(f'The group {name} is empty. List its variables: {name} = ["a", "b"].')
        for variable in variables:
            if variable in groups or variable.startswith("R_") or variable.endswith("*"):
                raise InputError(f"A group lists variables, and {variable} in {name} is not one.")
            if variable in owner:
                raise InputError(f"{variable} is listed twice, in {owner[variable]} and {name}.")
            owner[variable] = name
    return groups


def members(groups: Groups, names: Iterable[str]) -> list[str]:
    """Return the names, with each group replaced by its variables, and its copy by theirs."""
    copies = {f"{name}*": [f"{v}*" for v in variables] for name, variables in groups.items()}
    return [each for name in names for each in groups.get(name) or copies.get(name) or [name]]


def refuse_setting_part(groups: Groups, names: Collection[str]) -> None:
    """Refuse an intervention on some variables of a group, whose causal order is not stated."""
    for group, variables in groups.items():
        if 0 < sum(name in names for name in variables) < len(variables):
            raise InputError(
                f"This sets only part of the group {group}, and a group does not say which of its "
                "variables cause which. Take the one that is set out of it, and draw its edges."
            )


def expanded(drawing: Drawing, groups: Groups) -> Drawing:
    """Return the drawing with a node for each variable of a group. Those are not yet joined."""
    if not groups:
        return drawing
    for name, variables in groups.items():
        if drawing.nodes.keys().isdisjoint([name, *variables]):
            hint = did_you_mean(name, drawing.nodes) or " Add it, with its edges."
            raise InputError(f"[groups] names {name}, but the graph has no such node.{hint}")
    group_of = {variable: name for name, variables in groups.items() for variable in variables}
    nodes: dict[str, bool] = {}
    for name, is_latent in drawing.nodes.items():
        whole = members(groups, [group_of.get(name, name)])
        nodes |= {each: nodes.get(each, False) for each in whole}
        nodes |= {each: nodes[each] or is_latent for each in members(groups, [name])}
    positions = dict(drawing.positions)
    edges: dict[tuple[str, str], None] = {}
    for tail, head in drawing.edges:
        if group_of.get(tail, tail) == group_of.get(head, head) in groups:
            message = "The variables of a group have any joint law, so draw no edge among them."
            raise drawing.error(message, (tail, head))
        for edge in itertools.product(members(groups, [tail]), members(groups, [head])):
            edges[edge] = None
            if (tail, head) in drawing.positions:
                positions[edge] = drawing.positions[tail, head]
        check_size(len(nodes), len(edges))
    drawing = replace(drawing, nodes=nodes, edges=edges, positions=positions)
    for tail, head in (edge for edge in edges if edge[1] in group_of):
        if any((tail, other) not in edges for other in groups[group_of[head]]):
            raise drawing.error(_into_member(head, group_of[head]), (tail, head))
    for edge in drawing.bidirected:
        for end in (end for end in edge if end in group_of):
            raise drawing.error(_into_member(end, group_of[end]), edge)
    return drawing


def _into_member(variable: str, group: str) -> str:
    return (
        f"{variable} is in the group {group}, whose variables have the same causes. Draw this edge "
        f"to {group}, or take {variable} out of it."
    )
