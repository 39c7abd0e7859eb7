"""Write files whole or not at all, and never over one that exists unless asked."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from symident.errors import InputError

Target = str | os.PathLike[str]


def refuse_existing(paths: Iterable[Target | None], force: bool) -> None:
    """Raise if a path is taken. Call it before long work, so that the refusal is quick.

    None is an output that the user did not ask for.
    """
    for path in map(Path, filter(None, paths)):
        if os.path.isdir(path):
            raise InputError(f"{path} is a folder. Give the name of a file.")
        if os.path.lexists(path) and not force:
            raise InputError(f"{path} exists already. Choose another name, or give --force.")


def refuse_inputs(paths: Iterable[Target | None], inputs: Iterable[Target]) -> None:
    """Raise if an output is one of the input files, under any name. Nothing forces that."""
    sources = [source for source in inputs if os.path.exists(source)]
    for path in filter(os.path.exists, filter(None, paths)):
        if any(os.path.samefile(path, source) for source in sources):
            raise InputError(f"{path} is an input, and is never replaced. Choose another name.")


def write(files: Mapping[Path, str | bytes], force: bool = False) -> None:
    """Write these files, making their folders. If one is taken, none is written."""
    refuse_existing(files, force)
    for path, content in files.items():
        draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(content.encode() if isinstance(content, str) else content)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def csv_text(cell: object) -> object:
    """Return a CSV cell that a spreadsheet shows as text, and does not run as a formula."""
    if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{cell}"
    return cell
