"""Turn the keys of a model file into a `Spec`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from symident.errors import InputError, did_you_mean
from symident.model.graph_text import read_networkx, read_text
from symident.model.levels import declare, read_families
from symident.model.names import clean
from symident.model.roles import assign_roles
from symident.model.spec import Spec

_TOP_LEVEL = ("title", "graph", "query", "known", "latent", "monotone")
_TABLES = ("variables", "indicators", "values", "parameters")
_FOR_READERS = ("about", "source", "published")


def from_document(document: Mapping[str, Any]) -> Spec:
    """Check the keys of a model file and return the model that they describe."""
    keys = {key.lower(): value for key, value in document.items()}
    if len(keys) < len(document):
        raise InputError("The model gives one key twice, in different letter case. Keep one.")
    for key in keys:
        allowed = _TOP_LEVEL + _TABLES + _FOR_READERS
        if key not in allowed:
            hint = did_you_mean(key, allowed) or " A variable's levels go under [variables]."
            raise InputError(f"A model has no key {key!r}.{hint}")
    variables, indicators, values, parameters = (_table(keys, key) for key in _TABLES)
    graph = keys.get("graph")
    if isinstance(graph, list) and all(isinstance(line, str) for line in graph):
        graph = "\n".join(graph)
    if not isinstance(graph, str) and not hasattr(graph, "is_directed"):
        raise InputError(
            'The model needs a graph, above any [table]. Write graph = "X -> Y; Y -> R_Y".'
        )
    spec = assign_roles(
        read_text(graph) if isinstance(graph, str) else read_networkx(graph),
        indicators,
        [clean(name) for name in texts(keys.get("latent"), "latent")],
        [clean(name) for name in texts(keys.get("monotone"), "monotone")],
    )
    nodes = dict(spec.nodes)
    for key, declaration in variables.items():
        name = clean(key)
        if name in _TOP_LEVEL and name not in nodes:
            raise InputError(f"`{name}` is read as part of [variables]. Move it above that line.")
        nodes[name] = declare(spec.node(name), declaration)
    spec = replace(
        spec,
        nodes=nodes,
        known=texts(keys.get("known"), "known"),
        queries=texts(keys.get("query"), "query") or ("target",),
        values=values,
        title=" ".join(str(keys.get("title") or "").split()),
        intervals={clean(name): text for name, text in parameters.items()},
    )
    return read_families(spec)


def texts(value: Any, key: str) -> tuple[str, ...]:
    """Return a key's value, which may be absent, one text or a list of them, as a tuple."""
    items = () if value is None else (value,) if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise InputError(f'`{key}` must be text in quotes, or a list such as ["first", "second"].')
    return tuple(items)


def _table(keys: Mapping[str, Any], key: str) -> dict[str, Any]:
    table = keys.get(key) or {}
    if not isinstance(table, Mapping):
        raise InputError(f"`{key}` must be a table: a line [{key}], then a line for each entry.")
    if key != "variables":
        for misplaced in set(table) & set(_TOP_LEVEL):
            raise InputError(f"`{misplaced}` is read as part of [{key}]. Move it above that line.")
    return dict(table) if key == "indicators" else _undotted(table)


def _undotted(table: Mapping[str, Any]) -> dict[str, Any]:
    """Undo TOML's reading of an unquoted name such as ses.2 as nested tables."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, Mapping) and value:
            flat |= {f"{key}.{inner}": item for inner, item in _undotted(value).items()}
        else:
            flat[key] = value
    return flat
