"""`atlas`."""

import sys
from typing import Any

import click

from symident.cli import options
from symident.cli.common import working


@click.command()
@click.option("--variables", "-n", type=int, required=True, metavar="N", help="From 1 to 4.")
@options.out(metavar="FILE", help="Write a line of JSON for each graph.")
@click.option(
    "--levels", default=2, show_default=True, metavar="N", help="The levels of each variable."
)
@options.flag("--evidence", help="Add each formula or counterexample to FILE.")
@options.jobs
@options.scheduler
@options.timeout
@options.force
@options.as_json
def atlas(out: str | None, force: bool, as_json: bool, **keys: Any) -> None:
    """Classify every graph of one size, and count the verdicts.

    If a run is stopped, the same command goes on from the last line of FILE.
    """
    from symident.atlases import survey

    try:
        with working() as progress:
            counts = survey.atlas(out=out, force=force, progress=progress, **keys)
    except KeyboardInterrupt:
        if not out:
            raise
        advice = ", without --force," if force else ""
        click.echo(f"Stopped. The same command{advice} goes on from the end of {out}.", err=True)
        sys.exit(1)
    click.echo(counts.to_json() if as_json else str(counts))
