"""Write a model as the file that a person would have written for it.

The file loads back to the same model, with the nodes in the same order. Whatever a reader would
assume, such as that R_Y hides Y or that the query is the target law, is left out.
"""

import textwrap
from collections.abc import Mapping, Sequence
from decimal import Decimal

import tomli_w

from symident.model.graph_syntax import write_name
from symident.model.nodes import Node
from symident.model.spec import SampleDesign, Spec


def to_toml(spec: Spec, queries: Sequence[str] = (), comment: str = "") -> str:
    """Return the model's file, with its queries, known quantities and values.

    >>> from symident.model.document import from_document
    >>> print(to_toml(from_document({"graph": "Y -> R_Y", "variables": {"Y": 3}})), end="")
    graph = "Y -> R_Y"
    <BLANKLINE>
    [variables]
    Y = 3
    """
    document, unnamed = spec.to_document(), arcs(spec)
    lines = graph_lines(spec)
    queries = () if tuple(queries) == ("target",) else tuple(queries)
    top = {
        "title": spec.title,
        "graph": lines[0] if len(lines) == 1 else "".join(f"{line}\n" for line in lines),
        "query": queries[0] if len(queries) == 1 else queries,
        "known": spec.known,
        "latent": [name for name in spec.latents if name not in unnamed],
        "monotone": spec.monotone,
        "mechanism": document.get("mechanism"),
        "functions": spec.functions,
    }
    tables = {
        "groups": spec.groups,
        "variables": document["variables"],
        "indicators": {
            name: entry
            for name, entry in document["indicators"].items()
            if not is_conventional(spec.nodes[name])
        },
        "parameters": spec.intervals,
        "values": spec.values,
    }
    printable = "".join(c if c.isprintable() else " " for c in comment)
    remarks = [f"# {line}" for line in textwrap.wrap(printable, 78, break_long_words=False)]
    blocks = [remarks + [_entry(key, value) for key, value in top.items() if value]]
    blocks += [
        [f"[{name}]", *(_entry(key, value) for key, value in table.items())]
        for name, table in tables.items()
        if table
    ]
    for number, sample in enumerate(spec.samples, start=1):
        keys = _sample_keys(spec, sample, number)
        blocks.append(["[[samples]]", *(_entry(key, value) for key, value in keys.items())])
    return "\n\n".join(map("\n".join, blocks)) + "\n"


def _sample_keys(spec: Spec, sample: SampleDesign, number: int) -> dict[str, object]:
    keys: dict[str, object] = {} if sample.name == str(number) else {"name": sample.name}
    keys["sees"] = grouped(spec, sample.sees)
    optional = {"given": spec.selection_text(sample), "do": grouped(spec, sample.do)}
    return keys | {key: value for key, value in optional.items() if value}


def graph_lines(spec: Spec) -> list[str]:
    """Return the graph with a line for each node's parents, naming the nodes in their order."""
    lines: list[str] = []
    unnamed: list[str] = []
    for name, parents in _causes(spec).items():
        if parents:
            if unnamed != [parent for parent in parents if parent in unnamed]:
                lines.append("; ".join(map(write_name, unnamed)))
            tails = " ".join(map(write_name, parents))
            lines.append(f"{f'{{{tails}}}' if parents[1:] else tails} -> {write_name(name)}")
            unnamed = []
        else:
            unnamed.append(name)
    if unnamed:
        lines.append("; ".join(map(write_name, unnamed)))
    lines += [f"{write_name(a)} -- {write_name(b)}" for a, b in spec.undirected]
    return lines + [f"{write_name(a)} <-> {write_name(b)}" for a, b in arcs(spec).values()]


def _causes(spec: Spec) -> dict[str, list[str]]:
    """Return the arrows into each node as a person draws them: with groups, and seen copies.

    A group stands for its variables where all of them cause a node. The edges <-> are left out.
    """
    latents, drawn = arcs(spec), {}
    for name, node in spec.nodes.items():
        parents = grouped(spec, [parent for parent in node.drawn if parent not in latents])
        if name not in latents:
            copies = [f"{variable}*" for variable in grouped(spec, node.copies)]
            drawn[spec.group_of.get(name, name)] = parents + copies
    return drawn


def grouped(spec: Spec, names: Sequence[str]) -> list[str]:
    """Return the names, with a group in place of its variables if all of them are there."""
    whole = {group for group, variables in spec.groups.items() if set(variables) <= set(names)}
    written = (spec.group_of[name] if spec.group_of.get(name) in whole else name for name in names)
    return list(dict.fromkeys(written))


def bidirected(spec: Spec) -> dict[str, tuple[str, str]]:
    """Return each latent that stands for an edge <-> between two nodes, with those nodes."""
    return {name: ends for name, ends in arcs(spec).items() if spec.groups.keys().isdisjoint(ends)}


def arcs(spec: Spec) -> dict[str, tuple[str, str]]:
    """Return each latent that stands for an edge <->, with its ends. An end may be a group."""
    ends_of = {}
    for name in spec.latents:
        ends = sorted(grouped(spec, [n for n, node in spec.nodes.items() if name in node.drawn]))
        if len(ends) == 2 and spec.nodes[name].is_edge and not spec.nodes[name].parents:
            ends_of[name] = (ends[0], ends[1])
    return ends_of


def is_conventional(indicator: Node) -> bool:
    """Say whether an indicator's name says all there is to say, as R_Y does."""
    return indicator.seen == 1 and [f"R_{name}" for name in indicator.indicates] == [indicator.name]


def _entry(key: str, value: object) -> str:
    """Write one key. Lists and inline tables stay on its line."""
    if isinstance(value, list | tuple | Mapping):
        return f"{_entry(key, 0)[:-1]}{_inline(value)}"
    plain = value if isinstance(value, str | int | Decimal) else str(value)
    return tomli_w.dumps({key: plain}, multiline_strings=key == "graph").removesuffix("\n")


def _inline(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_entry(key, item) for key, item in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return _entry("_", value).removeprefix("_ = ")
