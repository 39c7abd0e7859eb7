"""A file of JSON lines that only grows, so that a killed run goes on where it stopped."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from symident.errors import InputError
from symident.outputs import Target, refuse_existing
from symident.serialize import Json

_LONGEST_LINE = 20_000_000


class Journal:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path, self._file = path, file

    def recall(self, start: dict[str, Json] | None) -> Json:
        """Return the next stored line, which must open with these keys, or None at the end.

        A last line that a kill cut short is dropped. `start` is None where the file must end.
        """
        line = self._file.readline(_LONGEST_LINE)
        opening = json.dumps(start).encode().removesuffix(b"}")
        if not line:
            return None
        if start is None or line[: len(opening)] != opening[: len(line)]:
            raise self.foreign()
        if not line.endswith(b"\n") and len(line) < _LONGEST_LINE:
            self._file.truncate(self._file.seek(-len(line), os.SEEK_CUR))
            return None
        try:
            return json.loads(line)
        except (ValueError, RecursionError):
            raise self.foreign() from None

    def append(self, records: Sequence[Json]) -> None:
        if os.fstat(self._file.fileno()).st_size != self._file.tell():
            raise InputError(f"Another run is writing to {self._path}, so this one stops.")
        self._file.write("".join(json.dumps(record) + "\n" for record in records).encode())
        self._file.flush()

    def foreign(self) -> InputError:
        return InputError(
            f"{self._path} exists already, and is not the start of a run with these options. "
            "Choose another name, or give --force."
        )


@contextmanager
def opened(target: Target, force: bool) -> Iterator[Journal]:
    """Open a journal to go on with it, or, with `force`, to start it again."""
    path = Path(target)
    refuse_existing([path], force=True)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("r+b" if path.exists() and not force else "w+b") as file:
            yield Journal(path, file)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from None
