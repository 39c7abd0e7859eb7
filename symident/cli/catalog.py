"""`catalog`."""

import itertools
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from symident.cli import options
from symident.cli.common import reporting, width
from symident.errors import InputError

if TYPE_CHECKING:
    from symident.appendix.library import Entry

_IN_FULL = 6
"""A search that finds at most this many entries says why each matters."""


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--search", "-s", metavar="WORDS", help="List the entries that have all these words.")
@click.option("--out", "-o", metavar="PATH", help="Copy into this folder, or one to this file.")
@options.force
@options.as_json
def catalog(
    names: tuple[str, ...], search: str | None, out: str | None, force: bool, as_json: bool
) -> None:
    """List, search, print or copy the cited models and data.

    \b
    symident catalog --search shadow
    symident catalog shadow-variable --out my-model.toml
    """
    from symident.appendix import library

    with reporting(""):
        if names and search is not None:
            raise InputError("Give names or --search, not both. Several words go in quotes.")
        entries = library.catalog(search or "")
        entries = library.named(names, entries) if names else entries
        if not entries:
            click.echo(f"No entry has the words: {search}", err=True)
        elif out is not None:
            for path in library.copy(entries, out, force):
                click.echo(json.dumps({"file": str(path)}) if as_json else f"Wrote {path}")
        elif as_json:
            click.echo("\n".join(entry.to_json(with_text=bool(names)) for entry in entries))
        elif len(names) > 1:
            raise InputError("Only one entry can be printed. Copy several with --out FOLDER.")
        elif names:
            click.echo(entries[0].text, nl=False)
        else:
            click.echo(_listing(entries))


def _listing(entries: Sequence["Entry"]) -> str:
    from symident.document import plain
    from symident.document.blocks import Column, Group, Paragraph, Row, Table

    groups = []
    for group, members in itertools.groupby(entries, lambda entry: entry.group):
        rows = []
        for entry in members:
            details = [entry.about, f"Source: {entry.source}"] if len(entries) <= _IN_FULL else []
            rows.append(Row([entry.name, entry.title], [Paragraph(d, 6, 6) for d in details]))
        table = Table([], rows, [Column(most=width() // 2 - 4)], overflow="wrap")
        groups.append(Group([Paragraph(group), table]))
    advice = Paragraph("`symident catalog NAME` prints an entry, and --out PATH copies it.")
    return plain.write([*groups, advice], width())
