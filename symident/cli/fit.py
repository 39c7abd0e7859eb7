"""`fit`."""

from typing import Any

import click

from symident.cli import options
from symident.cli.common import load, width, working


@click.command()
@click.argument("model")
@click.argument("data")
@click.option(
    "--method",
    "-m",
    metavar="NAME",
    help="mle, em, pairwise, gee, optimal-gee or eif; for comparison, ignorable, complete-case, "
    "multiple-imputation or oracle. By default, one that the model justifies.",
)
@options.queries(help='Such as "E[Y]" or "logOR(X, Y)". May repeat.')
@options.repeated("--known", "-k", help='An equation, such as "a = 0". May repeat.')
@options.repeated(
    "--grid",
    metavar="NAME=A,B,C",
    help="Fit once with each of these values known. May repeat, for every combination.",
)
@options.levels
@options.counts
@options.weights
@options.na
@options.count(
    "--bootstrap",
    least=0,
    default=0,
    show_default=False,
    help="Give percentile intervals from this many resamples.",
)
@options.seed
@options.jobs
@options.scheduler
@options.seconds(default=10.0, help="The time allowed for a check of identification.")
@options.as_json
def fit(
    model: str,
    data: str,
    queries: tuple[str, ...],
    levels: tuple[str, ...],
    as_json: bool,
    **keys: Any,
) -> None:
    """Estimate what is identified, with standard errors.

    DATA is a table with a column for each variable, the name of catalog data, or - for standard
    input. An empty cell or NA is missing. A query that is not identified gets no estimate.

    \b
    symident fit slovenia-2 slovenia --counts count
    symident simulate criss-cross-simulation | symident fit criss-cross-simulation - -m gee
    """
    if model == data == "-":
        raise click.UsageError("Standard input can hold the model or the data, but not both.")
    loaded = load(model, levels)
    with working("") as progress:
        fits = loaded.fit(data, queries, progress=progress, **keys)
    click.echo(fits.to_json() if as_json else fits.to_text(width()))
