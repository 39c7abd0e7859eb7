"""Turn the keys of a model file into a `Spec`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from symident.errors import InputError, did_you_mean, under_key
from symident.model.drawing import read_networkx
from symident.model.graph_text import read_text
from symident.model.groups import expanded, members, read_groups
from symident.model.levels import declare, read_families
from symident.model.names import clean, texts
from symident.model.roles import Roles, assign_roles
from symident.model.samples import with_samples
from symident.model.sources import catalog_names, catalog_path, read_document
from symident.model.spec import Spec
from symident.serialize import Json

_TOP_LEVEL = ("title", "graph", "query", "known", "latent", "monotone", "mechanism", "functions")
_TABLES = ("variables", "indicators", "values", "parameters", "groups")
_FOR_READERS = ("about", "source", "published")
_PROSE = r"\w+ +\w.*"
"""No query starts with two words."""
_DECLARATION = r"\s*(\w+\(|continuous\s*$|\d+\s*$)"


def from_document(document: Mapping[str, Json]) -> Spec:
    """Check the keys of a model file and return the model that they describe."""
    keys = {key.lower(): value for key, value in document.items()}
    if len(keys) < len(document):
        raise InputError("The model gives one key twice, in different letter case. Keep one.")
    for key in keys:
        allowed = (*_TOP_LEVEL, *_TABLES, "samples", *_FOR_READERS)
        if key not in allowed:
            hint = did_you_mean(key, allowed) or " A variable's levels go under [variables]."
            with under_key(key):
                raise InputError(f"A model has no key {key!r}.{hint}")
    variables, indicators, values, parameters, grouped = (_table(keys, key) for key in _TABLES)
    graph = keys.get("graph")
    if isinstance(graph, list) and all(isinstance(line, str) for line in graph):
        graph = "\n".join(graph)
    if not isinstance(graph, str) and not hasattr(graph, "is_directed"):
        raise InputError(
            'The model needs a graph, above any [table]. Write graph = "X -> Y; Y -> R_Y".'
        )
    drawing = read_text(graph) if isinstance(graph, str) else read_networkx(graph)
    groups = read_groups(grouped)
    latent, monotone = (
        members(groups, map(clean, texts(keys.get(key), key))) for key in ("latent", "monotone")
    )
    drawing = drawing.named_by_labels([*variables, *indicators, *latent, *monotone])
    roles = Roles(indicators, latent, monotone, groups, keys.get("mechanism"))
    spec = assign_roles(expanded(drawing, groups), roles, has_samples=bool(keys.get("samples")))
    nodes = dict(spec.nodes)
    for key in sorted(variables, key=lambda key: clean(key) not in groups):
        for name in members(groups, [clean(key)]):
            with under_key("variables", key):
                if name.lower() in _TOP_LEVEL and name not in nodes:
                    raise _misplaced(name, "variables")
                nodes[name] = declare(spec.node(name), variables[key])
    spec = replace(
        spec,
        nodes=nodes,
        known=texts(keys.get("known"), "known"),
        values=values,
        title=" ".join(str(keys.get("title") or "").split()),
        intervals={clean(name): text for name, text in parameters.items()},
        functions=tuple(map(clean, texts(keys.get("functions"), "functions"))),
    )
    spec = read_families(with_samples(spec, keys.get("samples")))
    _refuse_strays(keys, spec)
    return spec


def default_queries(document: Mapping[str, Json]) -> tuple[str, ...]:
    """Return the queries that a model file asks."""
    keys = {key.lower(): value for key, value in document.items()}
    return texts(keys.get("query"), "query") or ("target",)


def _table(keys: Mapping[str, Json], key: str) -> dict[str, Json]:
    table = keys.get(key) or {}
    if not isinstance(table, Mapping):
        raise InputError(f"`{key}` must be a table: a line [{key}], then a line for each entry.")
    # A node or a parameter may be called Known, or Title.
    declared = keys.get("variables")
    families = [*declared.values()] if isinstance(declared, Mapping) else []
    written = re.findall(r"\w+", f"{keys.get('graph')} {families}")
    for place, inner in _tables_in(table, key):
        for name in inner:
            if (
                place != "variables"
                and name.lower() in _TOP_LEVEL
                and (name.islower() or name not in written)
            ):
                raise _misplaced(name, place)
    return dict(table) if key == "indicators" else _undotted(table)


def _tables_in(value: object, place: str) -> Iterator[tuple[str, Mapping[str, Json]]]:
    """Yield each table that a key can fall into, with its heading. Of a list, that is the last."""
    table = value[-1] if isinstance(value, list) and value else value
    if isinstance(table, Mapping):
        yield place, table
        for key, inner in table.items():
            yield from _tables_in(inner, f"{place}.{key}")


def _misplaced(key: str, place: str, otherwise: str = "") -> InputError:
    error = InputError(
        f"`{key}` is read as part of [{place}]. Move it above the first line in square brackets."
        + otherwise
    )
    error.key = (place, key)
    return error


def _refuse_strays(keys: Mapping[str, Json], spec: Spec) -> None:
    """Refuse a line that was added to the end of a file, in a table that no check reads."""
    for heading in _FOR_READERS:
        for place, table in _tables_in(keys.get(heading), heading):
            is_claim = place == "published.claims" and "verdict" in table
            for name in _after_the_claim(table, keys) if is_claim else table:
                if name == "query" and "verdict" in table:
                    continue
                if _is_model_line(name.lower(), table[name], spec):
                    hint = " If it is part of the claim, move it above `verdict` instead."
                    raise _misplaced(name, place, hint if is_claim else "")
                is_variable = name in spec.nodes and _is_declaration(table[name])
                is_variable &= not place.endswith(".levels")
                is_value = is_claim and (name in spec.parameters or name.startswith("P("))
                if is_variable or is_value:
                    raise InputError(
                        f"`{name}` is read as part of [{place}], which no check reads. Move it "
                        f"under [{'variables' if is_variable else 'values'}], or rename it if it "
                        "is only a note."
                    )


def _is_model_line(key: str, value: object, spec: Spec) -> bool:
    """Say whether a line could be part of the model, as a note in prose could not."""
    lines = [str(line) for line in (value if isinstance(value, list) else [value])]
    if key in ("latent", "monotone"):
        return isinstance(value, list) or lines[0] in spec.nodes
    if key == "functions":
        return isinstance(value, list)
    if key == "mechanism":
        return not re.fullmatch(_PROSE, lines[0])
    if key in ("query", "known"):
        return isinstance(value, list) or not re.fullmatch(_PROSE, lines[0])
    if key == "variables" and isinstance(value, Mapping):
        return any(map(_is_declaration, value.values()))
    return key in ("indicators", "parameters") and isinstance(value, Mapping)


def _is_declaration(value: object) -> bool:
    if not isinstance(value, str) or re.match(_DECLARATION, value, re.IGNORECASE):
        return True
    spaced = re.match(r"\s*(\w+)\s+\(", value)  # "Poisson (m)", but not "income (log)".
    if not spaced:
        return False
    from symident.model.families import FAMILIES

    return spaced[1].lower() in map(str.lower, FAMILIES)


def _after_the_claim(claim: Mapping[str, Json], keys: Mapping[str, Json]) -> list[str]:
    """Return the keys below a claim's verdict. Its own `known` comes above that."""
    names = list(claim)
    below = names[names.index("verdict") + 1 :]
    if "known" in below and _has_catalog_claims(keys):  # A few entries end in their `known`.
        below.remove("known")
    return below


def _has_catalog_claims(keys: Mapping[str, Json]) -> bool:
    """Say whether a file asks its claims as the catalog entry does that it was copied from."""

    def questions(document: Mapping[str, Json]) -> list[tuple[object, object]]:
        claims = document["published"]["claims"]
        listed = claims if isinstance(claims, list) else [claims]
        return [(c.get("query"), c.get("known")) for c in listed if isinstance(c, Mapping)]

    asked = questions(keys)
    entries = (read_document(catalog_path(name)) for name in catalog_names())
    return any(
        questions(entry)[: len(asked)] == asked
        for entry in entries
        if entry["title"] == keys.get("title") or entry["about"] == keys.get("about")
    )


def _undotted(table: Mapping[str, Json]) -> dict[str, Json]:
    """Undo TOML's reading of an unquoted name such as ses.2 as nested tables."""
    flat: dict[str, Json] = {}
    for key, value in table.items():
        if isinstance(value, Mapping) and value:
            flat |= {f"{key}.{inner}": item for inner, item in _undotted(value).items()}
        else:
            flat[key] = value
    return flat
