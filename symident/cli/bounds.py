"""`bounds`."""

from pathlib import Path
from typing import Any

import click

from symident import outputs
from symident.cli import options
from symident.cli.common import load, reporting, width, working


@click.command()
@click.argument("source", metavar="MODEL")
@click.argument("data")
@options.queries(help='"P(Y=1)", "E[Y | do(T=1)]", a table such as "P(Y | X)"... May repeat.')
@options.counts
@options.weights
@options.na
@options.known
@options.levels
@click.option(
    "--plot",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Draw the range against a sensitivity parameter, as .png, .svg or .pdf.",
)
@click.option(
    "--against",
    metavar="QUANTITY",
    help="Give the range at each value of this; for --plot, a log odds ratio of response.",
)
@options.force
@click.option(
    "--tolerance",
    type=float,
    default=1e-4,
    show_default=True,
    metavar="GAP",
    help="Stop when the outer and the attained range are this close.",
)
@click.option(
    "--solver",
    type=click.Choice(("auto", "own", "scip"), case_sensitive=False),
    default="auto",
    show_default=True,
    help="own proves every bound; auto turns to SCIP, if it is installed, when that is slow.",
)
@options.timeout
@options.as_json
def bounds(
    source: str,
    data: str,
    queries: tuple[str, ...],
    levels: tuple[str, ...],
    plot: Path | None,
    against: str | None,
    force: bool,
    as_json: bool,
    **keys: Any,
) -> None:
    """Give the range of a query over all laws of a categorical model that fit the data.

    DATA has a column for each variable, and an empty cell or NA where it is missing. Its rows are
    units, or with --counts the cells of a table of counts or probabilities. Levels that MODEL
    does not declare are read from DATA.

    \b
    Example:
      symident bounds "Y -> R_Y" data.csv --query "P(Y=yes)" --plot curve.png
    """
    if source == data == "-":
        raise click.UsageError("Only one of MODEL and DATA can come from standard input.")
    model = load(source, levels)
    with reporting(""):
        if plot:
            from symident.report.figures import file_format, to_bytes

            outputs.refuse_existing([plot], force)
            kind = file_format(plot)
        with working("") as progress:
            curve = against or bool(plot)
            result = model.bounds(data, queries, against=curve, progress=progress, **keys)
        click.echo(result.to_json() if as_json else result.to_text(width()))
        if plot:
            outputs.write({plot: to_bytes(result.plot(), kind)}, force)
