"""`check`, `verify`, `known-sets` and `jacobian`."""

import json
import sys
from typing import TYPE_CHECKING

import click

from symident.cli import options
from symident.cli.common import brief, load, reporting, width
from symident.cli.suggest import ranged_levels, split_levels
from symident.records import Verdict

if TYPE_CHECKING:
    from symident.results import Result


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@click.option(
    "--query",
    "-q",
    "queries",
    multiple=True,
    help='target, full, "P(Y | X)", "E[Y]"... May repeat.',
)
@options.known
@options.using
@ranged_levels
@click.option(
    "--at-values", is_flag=True, help="Test the rank at the model's [values], with standard errors."
)
@click.option(
    "--sample-size",
    "-n",
    type=click.IntRange(min=1),
    default=1000,
    show_default=True,
    metavar="N",
    help="The sample size for those standard errors.",
)
@options.timeout
@click.option(
    "--expect",
    type=click.Choice([verdict.value for verdict in Verdict], case_sensitive=False),
    help="Exit 1 on any other verdict.",
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Gives another counterexample.",
)
@click.option(
    "--all", "everything", is_flag=True, help="Do not cut long tables and formulas short."
)
@click.option("--latex", is_flag=True, help="Print a formula from the graph as LaTeX, for amsmath.")
@options.as_json
def check(
    models: tuple[str, ...],
    queries: tuple[str, ...],
    known: tuple[str, ...],
    using: str | None,
    levels: tuple[str, ...],
    at_values: bool,
    sample_size: int,
    timeout: float,
    expect: str | None,
    seed: int,
    everything: bool,
    latex: bool,
    as_json: bool,
) -> None:
    """Say whether a model is identified, and show why.

    MODEL is a TOML, dagitty or DOT file, a catalog entry, a graph in quotes, or - for standard
    input. R_Y is the response indicator of Y: it is 1 when Y is seen.
    """
    from symident.report.progress import progress_bar

    levels, ranges = split_levels(levels)
    if ranges and (at_values or latex):
        raise click.UsageError("--at-values and --latex need fixed levels, not a range.")
    jobs = []
    for source in models:
        with reporting(source):
            model = load(source, levels)
            # A query may name a level that only the range gives, so it is read with each count.
            model = model if ranges else model.asking(queries, known=known)
        jobs += [(source, model, query) for query in queries or model.queries]
    unexpected = []
    for number, (source, model, query) in enumerate(jobs):
        heading = "\n" if number else ""
        if len(models) > 1:
            heading += f"== {brief(source)} ==\n"
        if ranges:
            with reporting(source), progress_bar() as progress:
                table = model.level_table(
                    ranges, query, known=known, using=using, timeout=timeout, progress=progress
                )
            click.echo(
                "\n".join(map(json.dumps, table.rows()))
                if as_json
                else heading + table.to_text(width())
            )
            unexpected += [
                f"Expected {expect}, but {query} is {cell.verdict} in {brief(source)} with "
                f"{', '.join(map('{}={}'.format, table.names, counts))}."
                for counts, cell in table.cells.items()
                if expect and cell.verdict != expect
            ]
            continue
        with reporting(source), progress_bar() as progress:
            result = model.check(
                query,
                using=using,
                at_values=at_values,
                sample_size=sample_size,
                timeout=timeout,
                seed=seed,
                progress=progress,
            )
        if as_json:
            click.echo(result.to_json())
        elif latex:
            click.echo(_as_latex(result))
        else:
            click.echo(heading + _with_bold_verdict(result, everything))
        if expect and result.verdict != expect:
            unexpected.append(
                f"Expected {expect}, but {result.query} is {result.verdict} in {brief(source)}."
            )
    if unexpected:
        click.echo("\n".join(unexpected), err=True)
        sys.exit(1)


def _as_latex(result: "Result") -> str:
    """Return the formula, under comments that say what it claims."""
    from symident.document import plain
    from symident.report import evidence

    document = evidence.claim(result) if result.formula else result.document(98, everything=True)
    lines = [f"% {line}" for line in plain.write(document, 98, everything=True).split("\n")]
    if result.latex:
        lines.append(rf"\[ {result.latex} \]")
    return "\n".join(lines)


def _with_bold_verdict(result: "Result", everything: bool) -> str:
    from symident.report.verdict import headline

    label = f"{headline(result).label}:"
    return result.to_text(width(), everything).replace(label, click.style(label, bold=True), 1)


@click.command()
@click.argument("first", metavar="RESULT.json|FIRST.toml")
@click.argument("second", required=False, metavar="[SECOND.toml]")
@options.timeout
@options.as_json
def verify(first: str, second: str | None, timeout: float, as_json: bool) -> None:
    """Recheck evidence exactly, without the engines.

    Give a result saved by `check --json`, two models with a [values] table each, or a catalog
    entry that holds a published pair. The exit status is 1 unless everything is valid.
    """
    from symident.api import verify_all
    from symident.document import plain
    from symident.document.blocks import Paragraph
    from symident.report.progress import progress_bar

    models = (first, None) if second is None else (load(first, ()), load(second, ()))
    with reporting(first if second is None else ""), progress_bar() as progress:
        outcomes = verify_all(*models, timeout=timeout, progress=progress)
    for outcome in outcomes:
        click.echo(outcome.to_json() if as_json else plain.write([Paragraph(str(outcome))]))
    sys.exit(0 if all(outcomes) else 1)


@click.command("known-sets")
@click.argument("model")
@click.option("--query", "-q", "queries", multiple=True, help="The query to fix. May repeat.")
@options.using
@click.option(
    "--among",
    multiple=True,
    help="A quantity that could be known; by default each parameter. May repeat.",
)
@options.known
@options.levels
@options.timeout
@click.option("--all", "everything", is_flag=True, help="Print every set's formula.")
@options.as_json
def known_sets(
    model: str,
    queries: tuple[str, ...],
    using: str | None,
    among: tuple[str, ...],
    known: tuple[str, ...],
    levels: tuple[str, ...],
    timeout: float,
    everything: bool,
    as_json: bool,
) -> None:
    """List the minimal sets of parameters that must be known."""
    from symident.report.progress import progress_bar

    with reporting(model):
        loaded = load(model, levels).asking(queries, known=known)
    for number, query in enumerate(loaded.queries):
        with reporting(model), progress_bar() as progress:
            answer = loaded.known_sets(
                query, using=using, among=among, timeout=timeout, progress=progress
            )
        if number and not as_json:
            click.echo()
        click.echo(answer.to_json() if as_json else answer.to_text(width(), everything))


@click.command()
@click.argument("model")
@options.known
@options.using
@options.levels
@options.timeout
@click.option("--latex", is_flag=True, help="Print LaTeX, for amsmath.")
@options.as_json
def jacobian(
    model: str,
    known: tuple[str, ...],
    using: str | None,
    levels: tuple[str, ...],
    timeout: float,
    latex: bool,
    as_json: bool,
) -> None:
    """Print a model's equations, Jacobian, rank and determinant."""
    from symident.report.progress import progress_bar

    loaded = load(model, levels)
    with reporting(model), progress_bar() as progress:
        answer = loaded.jacobian(known=known, using=using, timeout=timeout, progress=progress)
    if as_json:
        click.echo(answer.to_json())
    else:
        click.echo(answer.to_latex() if latex else str(answer))
