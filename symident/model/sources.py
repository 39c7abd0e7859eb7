"""Find a model's text: in a file, on standard input, in the catalog or in the argument itself."""

import io
import os
import re
import sys
from decimal import Decimal
from pathlib import Path

import tomli

from symident.errors import InputError, LimitError, did_you_mean
from symident.model.names import require_decimal_point
from symident.serialize import Json

MAX_FILE_BYTES = 20_000_000

Source = str | os.PathLike[str]

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds the catalog inside the package; a checkout holds it beside the package.
_CATALOG = _PACKAGE / "catalog" if (_PACKAGE / "catalog").is_dir() else _PACKAGE.parent / "catalog"
DATA_FOLDER = _CATALOG / "data"


def catalog_names() -> list[str]:
    """Return the names of the models that ship with symident."""
    return sorted(path.stem for path in _CATALOG.glob("*.toml"))


def data_names() -> list[str]:
    """Return the names of the data sets that ship with symident."""
    return sorted(path.stem for path in DATA_FOLDER.glob("*.csv"))


def read_text(source: Source) -> str:
    """Return the text of a file, of a catalog entry, or of standard input for "-"."""
    name = os.fspath(source)
    try:
        if name == "-":
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with open(name if os.path.exists(name) else catalog_path(name), "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise LimitError(f"The file is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError("The file is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}.") from None


def is_graph_text(source: Source) -> bool:
    """Say whether an argument is a graph itself, and not the name of one."""
    if not isinstance(source, str) or os.path.exists(source):
        return False
    names_file = re.search(r"\.(toml|dag|dot|gv|txt|json)$", source, re.IGNORECASE)
    return bool(re.search(r"->|<-|--|[→←↔;{\n]", source) or (" " in source and not names_file))


def read_document(source: Source) -> dict[str, Json]:
    """Return the keys of the model that a command's MODEL argument names."""
    text = os.fspath(source) if is_graph_text(source) else read_text(source)
    return parse_document(text, os.fspath(source).lower().endswith(".toml"))


def looks_like_toml(text: str) -> bool:
    return bool(re.search(r"(?im)^[ \t]*(graph[ \t]*=|\[variables\])", text))


def parse_document(text: str, is_toml: bool = False) -> dict[str, Json]:
    """Return the keys of a model from TOML, or from bare dagitty or DOT text."""
    if not is_toml and not looks_like_toml(text):
        return {"graph": text}
    try:
        return tomli.loads(text, parse_float=Decimal)
    except tomli.TOMLDecodeError as error:
        require_decimal_point(text, error.pos)
        raise InputError(
            f"This is not valid TOML: {error}. Look there for a key or [table] that is given "
            "twice, for an invisible character, or for text, a fraction or a name with spaces that "
            'needs straight quotes (""" over several lines). A key belongs to the last [table] '
            "above it, so `query` and `known` go above the first one.",
            text,
            error.pos,
        ) from None
    except RecursionError:
        raise LimitError("The file's brackets are nested too deeply.") from None
    except (ValueError, ArithmeticError):
        raise LimitError("The file holds a number with too many digits.") from None


def catalog_path(name: str) -> Path:
    if name.lower() in catalog_names():
        return _CATALOG / f"{name.lower()}.toml"
    hint = did_you_mean(name, catalog_names()) or " `symident catalog` lists the entries."
    raise InputError(f"There is no such file or catalog entry.{hint}")
