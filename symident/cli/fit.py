"""`fit`."""

import click

from symident.cli import options
from symident.cli.common import load, reporting, width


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
@click.option(
    "--query", "-q", "queries", multiple=True, help='Such as "E[Y]" or "logOR(X, Y)". May repeat.'
)
@click.option("--known", "-k", multiple=True, help='An equation, such as "a = 0". May repeat.')
@click.option(
    "--grid",
    multiple=True,
    metavar="NAME=A,B,C",
    help="Fit once with each of these values known. May repeat, for every combination.",
)
@options.levels
@options.counts
@options.weights
@options.na
@click.option(
    "--bootstrap",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Give percentile intervals from this many resamples.",
)
@options.seed
@options.jobs
@options.scheduler
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=10.0,
    show_default=True,
    metavar="SECONDS",
    help="The time allowed for a check of identification.",
)
@options.as_json
def fit(
    model: str,
    data: str,
    method: str | None,
    queries: tuple[str, ...],
    known: tuple[str, ...],
    grid: tuple[str, ...],
    levels: tuple[str, ...],
    counts: str | None,
    weights: str | None,
    na: tuple[str, ...],
    bootstrap: int,
    seed: int,
    jobs: int,
    scheduler: str | None,
    timeout: float,
    as_json: bool,
) -> None:
    """Estimate what is identified, with standard errors.

    DATA is a table with a column for each variable, the name of catalog data, or - for standard
    input. An empty cell or NA is missing. A query that is not identified gets no estimate.

    \b
    symident fit slovenia-2 slovenia --counts count
    symident simulate criss-cross-simulation | symident fit criss-cross-simulation - -m gee
    """
    from symident.report.progress import progress_bar

    if model == data == "-":
        raise click.UsageError("Standard input can hold the model or the data, but not both.")
    loaded = load(model, levels)
    with reporting(""), progress_bar() as progress:
        fits = loaded.fit(
            data,
            queries,
            method=method,
            known=known,
            grid=grid,
            counts=counts,
            weights=weights,
            na=na,
            bootstrap=bootstrap,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            timeout=timeout,
            progress=progress,
        )
    click.echo(fits.to_json() if as_json else fits.to_text(width()))
