"""The teacher's key: every worksheet of a set, with its answers, as JSON.

Marking reads this file and draws nothing again, so a set that was handed out is marked the same by
later versions. A change to what the file means needs a new `FORMAT`, and a reader for the old one.
"""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from symident import __version__
from symident.errors import InputError
from symident.outputs import Target
from symident.teach.problems import Part, Problem
from symident.teach.worksheets import Plan, Worksheet

FORMAT = 1
PLACE = Path("teacher", "key.json")

_NEEDS = {
    "choice": {"options", "wrong"},
    "number": {"slips", "wrong"},
    "names": {"names", "sets"},
    "polynomial": {"names", "slips", "wrong"},
    "formula": {"model", "query", "complete"},
    "table": {"entries", "values", "complete"},
    "law": {"entries", "letters", "model", "first", "query"},
}
"""What each kind of part has in its form and its key."""


def key_text(plan: Plan, sheets: Sequence[Worksheet]) -> str:
    head = json.dumps({"format": FORMAT, "symident": __version__, **asdict(plan)})
    lines = ",\n".join(json.dumps(sheet, default=_fields) for sheet in sheets)
    return f'{head[:-1]}, "worksheets": [\n{lines}\n]}}\n'


def find_key(source: Target) -> Path:
    """Return the key in a set's folder, in its teacher's folder, or at this path."""
    for path in (Path(source), Path(source, PLACE), Path(source, PLACE.name)):
        if os.path.isfile(path):
            return path
    raise InputError(
        f"There is no key at {source}. Give the folder that `symident exercise` wrote, or its "
        f"{PLACE.as_posix()}."
    )


def read_key(source: Target) -> tuple[Worksheet, ...]:
    """Return the worksheets of a set that `exercise` wrote."""
    path = find_key(source)
    try:
        saved = json.loads(path.read_bytes())
        require_format(saved, "key")
        sheets = tuple(map(_worksheet, saved["worksheets"]))
        if not sheets[0].parts or any(s.parts.keys() != sheets[0].parts.keys() for s in sheets):
            raise ValueError
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path} is not a key from `symident exercise`, or is damaged.") from None
    return sheets


def require_format(saved: Mapping[str, Any], what: str) -> None:
    if saved["format"] != FORMAT:
        raise InputError(
            f"The {what} has format {saved['format']!r:.20}, and this version of symident reads "
            f"the number {FORMAT}. If it is from a later version, upgrade symident."
        )


def _fields(item: Any) -> dict[str, Any]:
    return {name: getattr(item, name) for name in item.__dataclass_fields__}


def _worksheet(saved: Mapping[str, Any]) -> Worksheet:
    def part(fields: Mapping[str, Any]) -> Part:
        if not _NEEDS[fields["kind"]] <= {*fields["form"].keys(), *fields["key"].keys()}:
            raise ValueError
        return Part(**fields)

    problems = (Problem(**{**p, "parts": [*map(part, p["parts"])]}) for p in saved["problems"])
    return Worksheet(str(saved["student"]), str(saved["code"]), saved["title"], tuple(problems))
