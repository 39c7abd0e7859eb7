"""List, search and copy what ships in the catalog: models, coarse-data examples and data sets."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from symident import outputs
from symident.errors import InputError, did_you_mean
from symident.model.sources import DATA_FOLDER, read_document
from symident.serialize import to_json

CATALOG = DATA_FOLDER.parent

_STANDARD = "Standard models"
_COARSE = "Coarse data, for `symident coarse`"
_DATA = "Data, for `symident bounds` and `symident fit`"


@dataclass(frozen=True)
class Entry:
    """A file of the catalog.

    Attributes
    ----------
    name : str
        What works in place of the file's path.
    kind : {"model", "coarse", "data"}
    group : str
        The heading that it is listed under.
    title, about, source : str
        What it is, in a line and in a paragraph, and where it was published.
    file : str
        The file's path within the catalog.
    """

    name: str
    kind: str
    group: str
    title: str
    about: str
    source: str
    file: str

    @property
    def text(self) -> str:
        """The contents of the file."""
        return (CATALOG / self.file).read_text(encoding="utf-8")

    def to_json(self, with_text: bool = False) -> str:
        """Return the attributes as one line of JSON, and `text` too if `with_text` is true.

        Parameters
        ----------
        with_text : bool
        """
        return to_json(vars(self) | ({"text": self.text} if with_text else {}))


def catalog(search: str = "") -> list[Entry]:
    """List the entries of the catalog, by group.

    Parameters
    ----------
    search : str
        Words that must each begin a word of the entry's name, title, description or source.

    Examples
    --------
    >>> [entry.name for entry in catalog("heckman")]
    ['heckman']
    """
    data = read_document(DATA_FOLDER / "sources.toml")
    groups = read_document(CATALOG / "index" / "groups.toml")
    group_of = {name: group for group, names in groups.items() for name in names}
    headings = [_STANDARD, *groups, _COARSE, _DATA]
    models = [(path, group_of.get(path.stem, _STANDARD)) for path in CATALOG.glob("*.toml")]
    entries = [
        *(_entry(p, "model", group, read_document(p)) for p, group in models),
        *(_entry(p, "coarse", _COARSE, read_document(p)) for p in CATALOG.glob("coarse/*.toml")),
        *(_entry(p, "data", _DATA, data.get(p.stem, {})) for p in CATALOG.glob("data/*.csv")),
    ]
    starts = [re.compile(rf"(?<!\w){re.escape(word)}", re.IGNORECASE) for word in search.split()]
    matching = (
        entry
        for entry in entries
        if all(s.search(f"{entry.name} {entry.title} {entry.about} {entry.source}") for s in starts)
    )
    return sorted(matching, key=lambda entry: (headings.index(entry.group), entry.name))


def named(names: Sequence[str], among: Iterable[Entry]) -> list[Entry]:
    """Return the entries with these names, which may carry their file's ending."""
    entries = {key: entry for entry in among for key in (entry.name, Path(entry.file).name)}
    for name in names:
        if name.lower() not in entries:
            hint = did_you_mean(name, {entry.name: None for entry in entries.values()})
            raise InputError(
                f"The catalog has no entry {name}.{hint} `symident catalog --search WORD` searches."
            )
    return [entries[name.lower()] for name in names]


def copy(entries: Sequence[Entry], out: outputs.Target, force: bool = False) -> list[Path]:
    """Copy entries out of the catalog.

    Parameters
    ----------
    entries : sequence of Entry
    out : str or path
        A folder; or, for one entry, a file that ends in .toml or .csv.
    force : bool
        Whether files that exist may be replaced. If not, and one exists, none is written.
    """
    target = Path(out)
    if target.suffix.lower() not in (".toml", ".csv") or target.is_dir():
        files = {target / Path(entry.file).name: entry.text for entry in entries}
    elif len(entries) == 1:
        files = {target: entries[0].text}
    else:
        raise InputError(f"{len(entries)} entries cannot go into one file. Name a folder.")
    outputs.write(files, force)
    return list(files)


def _entry(path: Path, kind: str, group: str, keys: Mapping[str, str]) -> Entry:
    title, about, source = (" ".join(keys.get(k, "").split()) for k in ("title", "about", "source"))
    return Entry(path.stem, kind, group, title, about, source, path.relative_to(CATALOG).as_posix())
