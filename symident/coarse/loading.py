"""Turn whatever the user names into a `Problem`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from symident.coarse import files
from symident.coarse.data import Data
from symident.coarse.files import Problem
from symident.coarse.space import Space
from symident.errors import InputError
from symident.model import sources

if TYPE_CHECKING:
    from symident.coarse.convert import Model
    from symident.coarse.frames import StatesOrLevels
    from symident.data.files import Source
    from symident.data.reading import Codes
    from symident.model.levels import Levels


_MODEL_ENDINGS = (".toml", ".dag", ".dot", ".gv")


def load(
    source: "Model | Data | Source",
    data: "Data | Source | None" = None,
    *,
    counts: str | None = None,
    columns: Sequence[str] = (),
    states: "StatesOrLevels" = None,
    na: "Codes" = (),
    levels: "Levels | None" = None,
) -> Problem:
    """Return the problem in a coarse file, an example, a missingness model or a table of data.

    Parameters
    ----------
    source : path, str, Model, Data or table
        The model, or data that come with none.
    data : table or Data, optional
        Data to go with a coarse file or a missingness model.
    counts, columns, states, na : optional
        As in `read_data`.
    levels : int, str or mapping, optional
        The numbers of levels of a missingness model's variables.
    """
    if isinstance(source, Data) or _is_table(source):
        if data is not None:
            raise InputError("The first argument holds data already. Give the model first.")
        _refuse("a table of data", levels=levels)
        observed, notes = _read(source, counts=counts, columns=columns, states=states, na=na)
        return Problem(observed.states, observed, notes=notes)
    document = files.read_document(source) if isinstance(source, str | os.PathLike) else None
    if document is None or "graph" in map(str.lower, document):
        from symident.coarse.convert import from_model

        _refuse("a missingness model", columns=columns, states=states)
        model = document or cast("Model", source)
        return from_model(model, data, counts=counts, na=na, levels=levels)
    _refuse("a coarse file", levels=levels, states=states)
    if data is None:
        _refuse("a coarse file with no table of data", counts=counts, columns=columns, na=na)
        return files.from_document(document)
    states = files.from_document(document).states
    observed, notes = _read(data, counts=counts, columns=columns, states=states, na=na)
    return replace(files.from_document(document, observed), notes=notes)


def _read(source: "Data | Source", **options: Any) -> tuple[Data, tuple[str, ...]]:
    if isinstance(source, Data):
        return source.on(Space(options["states"])) if options["states"] else source, ()
    from symident.coarse.frames import read_data

    data = read_data(source, **options)
    return data, data.notes


def _is_table(source: object) -> bool:
    if not isinstance(source, str | os.PathLike):
        return not hasattr(type(source), "spec")
    name = os.fspath(source)
    if os.path.exists(name):
        return not name.lower().endswith(_MODEL_ENDINGS)
    return name.lower() in sources.data_names()


def _refuse(what: str, **options: object) -> None:
    if given := [name for name, value in options.items() if value]:
        raise InputError(f"`{given[0]}` does not apply to {what}.")
