"""Find the files that were handed in, and read each as text. None is ever run."""

import json
import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from symident.errors import InputError
from symident.outputs import Target
from symident.teach.answers import Written, printable, read_written

MAX_FILE_BYTES = 20_000_000
MAX_TEXT = 500_000
"""Characters typed, in a text file or in all the cells of a notebook."""

_LITTER = ("__macosx", "__pycache__", "thumbs.db", "desktop.ini")
_NOT_TEXT = {
    b"PK\3\4": "a Word file or a zip archive",
    b"%PDF": "a PDF file",
    b"{\\rtf": "a rich-text file",
}


@dataclass(frozen=True)
class Submission:
    place: tuple[str, ...]
    """The names of its folders and its own, below the folder that was given."""
    written: Written
    fault: str = ""
    """Why it cannot be read."""

    @property
    def name(self) -> str:
        return printable("/".join(self.place))


def collect(sources: Iterable[Target], skipped: Iterable[Target] = ()) -> list[Submission]:
    """Read these files, and all the files in these folders but the hidden and the `skipped`."""
    passed = {os.path.realpath(path) for path in skipped}
    files: dict[str, tuple[Path, tuple[str, ...]]] = {}
    for source in map(Path, sources):
        if not os.path.exists(source):
            raise InputError(f"There is no file or folder {source}.")
        if source.is_dir():
            paths = [(path, path.relative_to(source).parts) for path in _walk(source, passed)]
        else:
            paths = [(source.resolve(), (source.name,))]
        for path, place in paths:
            files.setdefault(os.path.abspath(path), (path, place))
    return [_submission(path, place) for path, place in files.values()]


def _walk(top: Path, passed: set[str]) -> Iterator[Path]:
    """A link is yielded and never followed, and so is a folder that cannot be listed."""
    waiting = [top]
    while waiting:
        path = waiting.pop()
        try:
            inside = (
                sorted(path.iterdir(), reverse=True) if path is top or _is_folder(path) else None
            )
        except OSError:
            inside = None
        if inside is None:
            yield path
        waiting += [
            entry
            for entry in inside or ()
            if not entry.name.startswith((".", "~$"))
            and entry.name.lower() not in _LITTER
            and (os.path.islink(entry) or os.path.realpath(entry) not in passed)
        ]


def _is_folder(path: Path) -> bool:
    return stat.S_ISDIR(path.lstat().st_mode)


def _submission(path: Path, place: tuple[str, ...]) -> Submission:
    try:
        return Submission(place, read_written(_texts(path)))
    except InputError as error:
        return Submission(place, Written({}), str(error))
    except OSError as error:
        return Submission(place, Written({}), f"cannot be read: {error.strerror}")


def _texts(path: Path) -> list[str]:
    if not stat.S_ISREG(path.lstat().st_mode):
        raise InputError("is a link, or is not an ordinary file")
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"is larger than the limit of {MAX_FILE_BYTES:,} bytes")
    for start, kind in _NOT_TEXT.items():
        if data.startswith(start):
            raise InputError(f"is {kind}, not plain text or a notebook")
    text = data.decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("is not UTF-8 text")
    is_notebook = path.suffix.lower() == ".ipynb" or text.lstrip().startswith("{")
    texts = _cells(text) if is_notebook else [text]
    if sum(map(len, texts)) > MAX_TEXT:
        raise InputError(f"has more than the limit of {MAX_TEXT:,} characters of text")
    return texts


def _cells(text: str) -> list[str]:
    """Return what was typed in each cell. Outputs are not read."""
    try:
        return ["".join(cell["source"]) for cell in json.loads(text)["cells"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError("is not a whole notebook") from None
