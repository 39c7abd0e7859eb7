"""The coarse file: states, data, a parametric model, and named laws with their tables.

A file says which `format` it is in. Format 1 is the only one so far, and is the default.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from symident.coarse.car import Coarsening
from symident.coarse.data import Data, named_states
from symident.coarse.space import Names, Space, errors_in
from symident.errors import InputError, did_you_mean
from symident.model import sources
from symident.model.names import clean

if TYPE_CHECKING:
    from symident.coarse.family import Family

FORMAT = 1
FOLDER = sources.DATA_FOLDER.parent / "coarse"
MECHANISMS = ("car", "not-car", "unsettled")

_TEXTS = ("title", "about", "source")
_TOP_LEVEL = ("format", *_TEXTS, "states", "mechanism")
_TABLES = ("data", "model", "parameters", "laws", "published")


@dataclass(frozen=True)
class Problem:
    """What a coarse file holds. Only the states are always there.

    Attributes
    ----------
    states : tuple of str
    data : Data or None
    family : Family or None
        None if the law is unrestricted.
    laws : mapping
        The named laws.
    coarsenings : mapping
        Those of the laws that come with a table.
    mechanism : str or None
        For a converted missingness model: "car", "not-car" or "unsettled".
    title, about, source : str
    published : mapping
        Printed values, for comparison only.
    notes : tuple of str
        What the reader did that the user should be told.
    """

    states: Names
    data: Data | None = None
    family: "Family | None" = None
    laws: Mapping[str, Mapping[str, Fraction]] = field(default_factory=dict)
    coarsenings: Mapping[str, Coarsening] = field(default_factory=dict)
    mechanism: str | None = None
    title: str = ""
    about: str = ""
    source: str = ""
    published: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def to_toml(self) -> str:
        """Return the text of a file that `load` reads back as this problem."""
        import tomli_w

        document: dict[str, Any] = {"format": FORMAT}
        document |= {key: getattr(self, key) for key in (*_TEXTS, "mechanism", "states")}
        space = Space(self.states)
        if self.data:
            document["data"] = _written(_by_text(space, self.data.observed))
        if self.family:
            document |= {"model": self.family.expressions, "parameters": self.family.parameters}
        document["laws"] = {name: {"p": _written(law)} for name, law in self.laws.items()}
        for name, both in self.coarsenings.items():
            rows = {state: _written(_by_text(space, row)) for state, row in both.table.items()}
            document["laws"][name] = {"p": _written(both.law), "coarsening": rows}
        document["published"] = dict(self.published)
        return tomli_w.dumps({key: value for key, value in document.items() if value})


def example_names() -> list[str]:
    """Return the names of the coarse files that ship with symident."""
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def read_document(source: sources.Source) -> dict[str, Any]:
    """Return the keys of a coarse file or an example, or of a missingness model."""
    name = os.fspath(source)
    if name != "-" and not os.path.exists(name) and not sources.is_graph_text(source):
        if name.lower() in example_names():
            source = FOLDER / f"{name.lower()}.toml"
        elif name.lower() not in sources.catalog_names():
            hint = did_you_mean(name, example_names() + sources.catalog_names())
            raise InputError(
                f"There is no such file or example.{hint or ' `symident coarse` lists them.'}"
            )
    if name == "-":
        return sources.parse_document(sources.read_text(name), is_toml=True)
    return sources.read_document(source)


def from_document(document: Mapping[str, Any], data: Data | None = None) -> Problem:
    """Check the keys of a coarse file. Data that are given take the place of its own."""
    version = {key.lower(): value for key, value in document.items()}.get("format", FORMAT)
    if str(version) != str(FORMAT):
        raise InputError(
            f"The file is in format {version}, and this symident reads format {FORMAT}."
        )
    keys = _keys(document, _TOP_LEVEL + _TABLES, "A coarse file")
    observed, model, ranges, laws, published = (_table(keys, key) for key in _TABLES)
    entries = {
        clean(name): _keys(_table(laws, name), ("p", "coarsening"), f"[laws.{name}]")
        for name in laws
    }
    tables = [model, *(_table(entry, "coarsening") for entry in entries.values())]
    states = keys["states"] if "states" in keys else next(filter(None, tables), None)
    if states is None and not (observed or data):
        raise InputError('A coarse file needs states = ["a", "b"], above any [table], or [data].')
    space = Space((data.states if data else named_states(observed)) if states is None else states)
    declared = set(space.states if "states" in keys else ())
    notes = set(published) - set(_TEXTS)
    if stray := set(_TOP_LEVEL) & ({*observed, *model, *ranges, *notes} - declared):
        key = min(stray)
        raise InputError(f"`{key}` is read as part of a [table]. Move it above the first one.")
    if keys.get("mechanism") not in (None, *MECHANISMS):
        raise InputError(f"`mechanism` must be one of {', '.join(MECHANISMS)}.")
    family = None
    if model or ranges:
        from symident.coarse.family import Family

        family = Family(model, ranges, space)
    with errors_in("In [data]"):
        if data or "data" in keys:
            data = data.on(space) if data else Data(observed, space)
    named_laws, coarsenings = {}, {}
    for name, entry in entries.items():
        with errors_in(f"In [laws.{name}]"):
            if "p" not in entry:
                raise InputError('Give the law, as in p = { a = "1/3", b = "2/3" }.')
            named_laws[name] = dict(zip(space.states, space.law(entry["p"]), strict=True))
            if "coarsening" in entry:
                coarsenings[name] = Coarsening(entry["p"], entry["coarsening"], space)
    texts: dict[str, Any] = {key: " ".join(str(keys.get(key, "")).split()) for key in _TEXTS}
    problem = Problem(space.states, data, family, named_laws, coarsenings, keys.get("mechanism"))
    return replace(problem, published=published, **texts)


def _keys(table: Mapping[str, Any], allowed: tuple[str, ...], what: str) -> dict[str, Any]:
    keys = {key.lower(): value for key, value in table.items()}
    if len(keys) < len(table):
        raise InputError(f"{what} gives one key twice, in different letter case. Keep one.")
    if unknown := sorted(keys.keys() - set(allowed)):
        hint = did_you_mean(unknown[0], allowed) or f" It takes {', '.join(allowed)}."
        raise InputError(f"{what} has no key {unknown[0]!r}.{hint}")
    return keys


def _table(keys: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    table = keys.get(key, {})
    if not isinstance(table, Mapping):
        raise InputError(f"`{key}` must be a table, with a line `name = value` for each entry.")
    return table


def _by_text(space: Space, numbers: Mapping[Names, Fraction]) -> dict[str, Fraction]:
    return {space.pattern(space.members(s)) or "|".join(s): x for s, x in numbers.items()}


def _written(numbers: Mapping[str, Fraction]) -> dict[str, int | str]:
    return {key: int(x) if x.denominator == 1 else str(x) for key, x in numbers.items()}
