"""Change the keys of a model's text, and keep its comments and its layout."""

import difflib
from collections.abc import Iterable, Mapping, MutableMapping
from decimal import Decimal
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, Item, String

from symident.errors import InputError
from symident.model.names import clean
from symident.serialize import Json

Changes = Mapping[tuple[str, ...], Json]
"""For a key such as ("variables", "Y"), its new value, or None if it is to go."""


def as_toml(graph: str) -> str:
    """Return a model file that holds only this graph."""
    is_one_line = "\n" not in graph.strip()
    lines = graph.strip() if is_one_line else f"{graph.rstrip()}\n"
    like = '"' if is_one_line else '"""\n'
    return f"graph = {_string(lines, like).as_string()}\n"


def changed(text: str, changes: Changes) -> str:
    """Return TOML text with some keys changed. A key is found however the reader would find it."""
    try:
        document = tomlkit.parse(text if text.endswith("\n") else f"{text}\n")
        for (first, *rest), value in changes.items():
            key = _spelled(document, first, fold=True)
            if not rest and key not in document and value is not None:
                # Under the graph, since a comment further down may be about the table after it.
                graph = document[_spelled(document, "graph", fold=True)]
                assert isinstance(graph, Item)
                graph.trivia.trail += tomlkit.dumps({key: tomlkit.item(_item(value))})
            elif not rest:
                _put(document, key, value)
            elif key in document or value is not None:
                table = document.setdefault(key, tomlkit.table())
                _put_entry(table, rest[0], value)
                if not table and "#" not in tomlkit.dumps({key: table}):
                    del document[key]
    except TOMLKitError as error:
        raise InputError(f"As the file is written, this must be changed by hand: {error}") from None
    edited = tomlkit.dumps(document)
    return edited if text.endswith("\n\n") else edited.rstrip("\n") + "\n"


def _spelled(keys: Iterable[str], name: str, fold: bool) -> str:
    return next((key for key in keys if (key.lower() if fold else clean(key)) == name), name)


def _put_entry(table: MutableMapping[str, Any], name: str, value: Json) -> None:
    """TOML reads an unquoted name such as ses.2 as a table within the table."""
    first, _, rest = name.partition(".")
    inner = table.get(first)
    if rest and name not in table and isinstance(inner, MutableMapping):
        _put_entry(inner, rest, value)
        if not inner:
            del table[first]
    else:
        _put(table, _spelled(table, name, fold=False), value)


def _put(table: MutableMapping[str, Any], key: str, value: Json) -> None:
    old = table.get(key)
    if value is None:
        table.pop(key, None)
    elif isinstance(old, String) and isinstance(value, str):
        table[key] = _string(value, old.as_string())
    elif isinstance(old, Array) and isinstance(value, list):
        matcher = difflib.SequenceMatcher(None, [*map(repr, old.unwrap())], [*map(repr, value)])
        for kind, start, stop, first, last in reversed(matcher.get_opcodes()):
            if kind != "equal":
                _splice(old, start, stop, value[first:last])
    else:
        table[key] = _item(value)


def _splice(array: Array, start: int, stop: int, values: list[Json]) -> None:
    """Replace some items in place, so that the comments beside them stay."""
    for position, value in enumerate(values, start):
        if position < stop:
            array[position] = _item(value)
        else:
            array.insert(position, _item(value))
    for position in reversed(range(start + len(values), stop)):
        del array[position]


def _item(value: Json) -> Any:
    if isinstance(value, Decimal):
        return tomlkit.value(str(value))
    if isinstance(value, list):
        return [_item(each) for each in value]
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({key: _item(each) for key, each in value.items()})
        return table
    return value


def _string(value: str, like: str) -> Item:
    """Return a string in the quotes of another, if they can hold it."""
    multiline = like.startswith(('"""', "'''")) or "\n" in value
    if not multiline:
        return tomlkit.string(value, literal=like[0] == "'" and _fits_literal(value, "'"))
    literal = like[0] == "'" and _fits_literal(value, "'''")
    # TOML drops a new line after the opening quotes. The x keeps tomlkit from allowing for that.
    written = tomlkit.string(f"x{value}", literal=literal, multiline=True).as_string()
    opening = "\n" if like[3:].startswith(("\n", "\r\n")) or value.startswith("\n") else ""
    return tomlkit.value(written[:3] + opening + written[4:])


def _fits_literal(value: str, quotes: str) -> bool:
    return quotes not in value and "".join(value.split()).isprintable()
