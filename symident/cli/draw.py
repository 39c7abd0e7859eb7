"""`draw` and `report`."""

import sys
from typing import Any

import click

from symident import outputs
from symident.cli import options
from symident.cli.common import data_tables, load, reporting, working


@click.command()
@click.argument("model")
@click.option(
    "--format",
    "-f",
    "kind",
    type=click.Choice(("svg", "png", "tikz", "dot", "dagitty"), case_sensitive=False),
    help="By default the one that the ending of --out gives, or else SVG.",
)
@options.out(metavar="FILE", help="Write here, in place of standard output.")
@click.option("--query", "-q", help="The query whose obstruction is marked.")
@options.known
@options.levels
@options.flag("--no-obstruction", "plain", help="Mark no obstruction.")
@options.flag("--standalone", help="Make TikZ a whole LaTeX document.")
@options.force
def draw(
    model: str, kind: str | None, out: str | None, levels: tuple[str, ...], plain: bool, **keys: Any
) -> None:
    """Draw a model's graph, with its indicators, latents and obstruction marked."""
    from symident.report.pictures import format_of, omitted

    out = None if out == "-" else out
    if kind == "png" and not out and sys.stdout.isatty():
        raise click.UsageError("A terminal cannot show PNG. Name a file with --out.")
    loaded = load(model, levels)
    outputs.refuse_existing([out], keys["force"])
    with reporting(model):
        content = loaded.draw(kind, out=out, obstruction=not plain, **keys)
    if not out:
        click.echo(content.encode() if isinstance(content, str) else content, nl=False)
    parts = omitted(loaded.asking(known=keys["known"]).spec)
    if parts and format_of(kind, out) in ("dot", "dagitty"):
        note = f"Note: This format holds the graph alone, and omits: {', '.join(parts)}."
        click.echo(f"{note} Keep the model file.", err=True)


@click.command()
@click.argument("model")
@options.out(
    default="report.html",
    show_default=True,
    metavar="FILE",
    help="The page to write, or - for standard output.",
)
@options.repeated("--query", "-q", help="A query to report on. May repeat.")
@options.known
@options.levels
@options.repeated(
    "--data", metavar="FILE", help="A table to analyse, as for fit; or NAME=FILE for each sample."
)
@options.reading
@options.limits
@options.grid
@options.null
@options.timeout
@options.force
def report(
    model: str, out: str, levels: tuple[str, ...], data: tuple[str, ...], force: bool, **keys: Any
) -> None:
    """Write one offline HTML page: verdict, advice, graph and evidence.

    With --data it adds the patterns, the estimates beside the complete-case and MAR ones, bounds,
    and a sensitivity curve.
    """
    tables = data_tables(model, data) if data else None
    file = None if out == "-" else out
    loaded = load(model, levels)
    files = tables.values() if isinstance(tables, dict) else data
    outputs.refuse_inputs([file], [model, *files])
    outputs.refuse_existing([file], force)
    with working(model) as progress:
        page = loaded.report(file, data=tables, force=force, progress=progress, **keys)
    click.echo(f"Wrote {file}." if file else page.encode(), nl=bool(file))
