"""The one file that the page may write: whole or not at all, and never over another's changes."""

import codecs
import contextlib
import hashlib
import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from symident.api import Model, ModelText
from symident.errors import InputError, LimitError, SymidentError

MAX_BYTES = 500_000

_FIRST_GRAPH = "Z -> Y -> R_Y\n"
_FIRST_MODEL = f'''\
# R_Y says whether Y is seen.
graph = """
{_FIRST_GRAPH}"""

[variables]
Z = 2
Y = 2
'''
_FIRST_TEXTS = {
    ".toml": _FIRST_MODEL,
    ".dag": f"dag {{\n{_FIRST_GRAPH}}}\n",
    ".dot": f"digraph {{\n{_FIRST_GRAPH}}}\n",
    ".gv": f"digraph {{\n{_FIRST_GRAPH}}}\n",
}


class ChangedElsewhereError(SymidentError):
    """The file no longer holds what the page read from it."""


class Contents(NamedTuple):
    """A text, and a digest of the bytes that it was read from. With no file, that is empty."""

    text: str
    version: str = ""


@dataclass(frozen=True)
class Session:
    """What the page was opened on. `first` is its text for as long as there is no file."""

    name: str
    first: str
    path: Path | None = None

    @property
    def is_toml(self) -> bool:
        return self.path is not None and self.name.lower().endswith(".toml")

    def read(self) -> Contents:
        data = self._bytes()
        if data is None:
            return Contents(self.first)
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("The file is not UTF-8 text. Save it again as UTF-8.") from None
        return Contents(text.replace("\r\n", "\n").replace("\r", "\n"), _version(data))

    def save(self, text: str, version: str) -> str:
        """Write the text if the file is still at this version, and return its new one."""
        if self.path is None:
            raise InputError("The page was not opened on a file. Download the text instead.")
        old = self._bytes()
        data = _encoded(text, like=old or b"")
        if len(data) > MAX_BYTES:
            raise LimitError(f"The text is larger than the page's limit of {MAX_BYTES:,} bytes.")
        if old is not None and not os.access(self.path, os.W_OK):
            raise InputError(f"{self.name} is read-only. Download the text instead.")
        draft = self.path.with_name(f".symident-{secrets.token_hex(6)}.tmp")
        try:
            with draft.open("xb") as file:
                if old is not None:
                    _copy_permissions(self.path, draft)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if _version(self._bytes()) != version:
                raise ChangedElsewhereError(f"{self.name} was changed elsewhere.")
            draft.replace(self.path)
        except OSError as error:
            raise InputError(f"{self.name} cannot be written: {error.strerror}.") from None
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
        return _version(data)

    def _bytes(self) -> bytes | None:
        if self.path is None:
            return None
        try:
            with self.path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"The file cannot be read: {error.strerror}.") from None
        if len(data) > MAX_BYTES:
            raise LimitError(f"The file is larger than the page's limit of {MAX_BYTES:,} bytes.")
        return data


def opened(model: Model | str | os.PathLike[str] | None) -> Session:
    """Return the session for the argument of `serve`."""
    if model is None or isinstance(model, Model):
        return Session("model.toml", model.to_toml() if model else _FIRST_MODEL)
    path = Path(model)
    is_new = path.suffix.lower() in _FIRST_TEXTS and not os.path.exists(path)
    if not is_new and not os.path.isfile(path):
        return Session("model.toml", without_claims(ModelText.read(model).text))
    if not os.path.isdir(path.parent):
        raise InputError(f"There is no folder {path.parent}.")
    first = _FIRST_TEXTS.get(path.suffix.lower(), _FIRST_GRAPH)
    session = Session(path.name, first, Path(os.path.realpath(path)))
    session.read()
    return session


def without_claims(text: str) -> str:
    """Cut off a catalog entry's published verdicts, which would not follow the edits."""
    return text.partition("\n[published]")[0]


def _version(data: bytes | None) -> str:
    return "" if data is None else hashlib.sha256(data).hexdigest()


def _encoded(text: str, like: bytes) -> bytes:
    """Return a text with a file's commonest line ending, and its byte order mark if it has one."""
    both = like.count(b"\r\n")
    counts = {"\n": like.count(b"\n") - both, "\r\n": both, "\r": like.count(b"\r") - both}
    ending = max(counts, key=counts.__getitem__)
    mark = codecs.BOM_UTF8 if like.startswith(codecs.BOM_UTF8) else b""
    return mark + text.removeprefix("\ufeff").replace("\n", ending).encode()


def _copy_permissions(source: Path, target: Path) -> None:
    status = source.stat()
    if hasattr(os, "chown"):
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(target, owner, group)
    target.chmod(status.st_mode)
