"""The teacher's key: every worksheet of a set, with its answers, as JSON.

Marking reads this file and draws nothing again, so a set that was handed out is marked the same by
later versions.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from symident import __version__
from symident.errors import InputError
from symident.outputs import Target
from symident.serialize import from_builtins, to_builtins, to_json
from symident.teach.marking import KINDS
from symident.teach.plans import Plan
from symident.teach.problems import FORMAT, require_format
from symident.teach.worksheets import Worksheet

PLACE = Path("teacher", "key.json")


def key_text(plan: Plan, sheets: Sequence[Worksheet]) -> str:
    """Return the key, with a line for each worksheet."""
    head = to_json({"format": FORMAT, "symident": __version__, **to_builtins(plan)})
    lines = ",\n".join(map(to_json, sheets))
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
    """Return the worksheets of a set that `exercise` wrote.

    Parameters
    ----------
    source : str or path
        The set's folder, its `teacher` folder, or its `key.json`.

    Returns
    -------
    tuple of Worksheet
        One for each student, in the roster's order.
    """
    path = find_key(source)
    try:
        saved = json.loads(path.read_bytes())
        require_format(saved, "key")
        sheets = from_builtins(saved["worksheets"], tuple[Worksheet, ...])
        if not sheets[0].parts or not all(_is_whole(sheet, sheets[0]) for sheet in sheets):
            raise ValueError
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path} is not a key from `symident exercise`, or is damaged.") from None
    return sheets


def _is_whole(sheet: Worksheet, first: Worksheet) -> bool:
    markable = all(KINDS[p.kind].needs <= {*p.form, *p.key} for p in sheet.parts.values())
    return markable and sheet.parts.keys() == first.parts.keys()
