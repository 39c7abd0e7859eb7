"""`draw` and `report`."""

import sys

import click

from symident.cli import options
from symident.cli.common import load, reporting


@click.command()
@click.argument("model")
@click.option(
    "--format",
    "-f",
    "kind",
    type=click.Choice(("svg", "png", "tikz", "dot", "dagitty"), case_sensitive=False),
    help="By default the one that the ending of --out gives, or else SVG.",
)
@click.option("--out", "-o", metavar="FILE", help="Write here, in place of standard output.")
@click.option("--query", "-q", help="The query whose obstruction is marked.")
@options.known
@options.levels
@click.option("--no-obstruction", "plain", is_flag=True, help="Mark no obstruction.")
@click.option("--standalone", is_flag=True, help="Make TikZ a whole LaTeX document.")
@options.force
def draw(
    model: str,
    kind: str | None,
    out: str | None,
    query: str | None,
    known: tuple[str, ...],
    levels: tuple[str, ...],
    plain: bool,
    standalone: bool,
    force: bool,
) -> None:
    """Draw a model's graph, with its indicators, latents and obstruction marked."""
    from symident import outputs
    from symident.report.pictures import format_of, omitted

    out = None if out == "-" else out
    if kind == "png" and not out and sys.stdout.isatty():
        raise click.UsageError("A terminal cannot show PNG. Name a file with --out.")
    loaded = load(model, levels)
    with reporting(""):
        outputs.refuse_existing([out] if out else [], force)
    with reporting(model):
        content = loaded.draw(
            kind,
            out=out,
            query=query,
            known=known,
            obstruction=not plain,
            standalone=standalone,
            force=force,
        )
    if not out:
        click.echo(content.encode() if isinstance(content, str) else content, nl=False)
    parts = omitted(loaded.asking(known=known).spec)
    if parts and format_of(kind, out) in ("dot", "dagitty"):
        note = f"Note: This format holds the graph alone, and omits: {', '.join(parts)}."
        click.echo(f"{note} Keep the model file.", err=True)


@click.command()
@click.argument("model")
@click.option(
    "--out",
    "-o",
    default="report.html",
    show_default=True,
    metavar="FILE",
    help="The page to write, or - for standard output.",
)
@click.option("--query", "-q", "queries", multiple=True, help="A query to report on. May repeat.")
@options.known
@options.levels
@options.timeout
@options.force
def report(
    model: str,
    out: str,
    queries: tuple[str, ...],
    known: tuple[str, ...],
    levels: tuple[str, ...],
    timeout: float,
    force: bool,
) -> None:
    """Write one offline HTML page: graph, verdict, evidence and suggestions."""
    from symident import outputs
    from symident.report.progress import progress_bar

    file = None if out == "-" else out
    loaded = load(model, levels)
    with reporting(""):
        outputs.refuse_existing([file] if file else [], force)
    with reporting(model), progress_bar() as progress:
        page = loaded.report(
            file, query=queries, known=known, force=force, timeout=timeout, progress=progress
        )
    click.echo(f"Wrote {file}." if file else page.encode(), nl=bool(file))
