"""`suggest`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from symident import outputs
from symident.cli import options
from symident.cli.common import load, reporting, width, working

if TYPE_CHECKING:
    from symident.suggest.results import Suggestion, Suggestions
    from symident.suggest.verdict_table import LevelTable


@click.command()
@click.argument("model")
@options.queries(help="The query to fix. May repeat.")
@options.known
@options.ranged_levels
@options.count(
    "--most",
    least=1,
    default=6,
    help="The most single changes of each kind; half as many combinations.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write each suggestion's model here, as fix-01.toml and so on.",
)
@options.force
@options.timeout
@options.as_json
def suggest(
    model: str,
    queries: tuple[str, ...],
    known: tuple[str, ...],
    levels: tuple[str, ...],
    most: int,
    out: Path | None,
    force: bool,
    timeout: float,
    as_json: bool,
) -> None:
    """List the smallest changes that would identify a query.

    Each change is checked, and can be saved as a model file. With a range of levels, such as
    --levels M=2..4,Y=2..4, give the table of verdicts by category count.
    """
    from symident.suggest.results import Stream

    fixed, ranges = options.split_levels(levels)
    with reporting(model):
        loaded = load(model, fixed).asking(queries, known=known) if not ranges else load(model)
    earlier = sorted(out.glob("fix-[0-9][0-9]*.toml")) if out else []
    outputs.refuse_existing(earlier, force)
    suggestions: list[Suggestion] = []
    for number, query in enumerate(queries or loaded.queries):
        if number and not as_json:
            click.echo()
        answer: Suggestions | LevelTable
        if ranges or as_json:
            with working(model) as progress:
                if ranges:
                    answer = loaded.level_table(
                        ranges, query, known=known, timeout=timeout, progress=progress
                    )
                else:
                    answer = loaded.suggest(query, most=most, timeout=timeout, progress=progress)
            click.echo(answer.to_json() if as_json else answer.to_text(width()))
        else:
            # The text is its own sign of progress, and a bar would write over it.
            stream = Stream(click.echo, width(), sys.stdout.isatty())
            with reporting(model):
                answer = loaded.suggest(query, most=most, timeout=timeout, listener=stream)
            stream.finish(answer)
        suggestions += answer.suggestions
    if out:
        files = {out / f"fix-{k:02}.toml": each for k, each in enumerate(suggestions, 1)}
        outputs.write({path: each.model for path, each in files.items()}, force)
        lines = [f"  {path}  {each.change}" for path, each in files.items()]
        report = "\n".join(["Wrote:", *lines]) if files else "There was no model to write."
        if stale := [path.name for path in earlier if path not in files]:
            report += f"\nLeft from an earlier run, and no part of this answer: {', '.join(stale)}."
        click.echo(report if as_json else f"\n{report}", err=as_json)
