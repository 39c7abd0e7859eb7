"""`check`, `verify`, `known-sets` and `jacobian`."""

import contextlib
import json
import sys
from typing import TYPE_CHECKING, Any

import click

from symident.cli import options
from symident.cli.common import brief, load, reporting, width, working
from symident.verdicts import Verdict

if TYPE_CHECKING:
    from symident.results import Result


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@options.queries(help='target, full, "P(Y | X)", "E[Y]"... May repeat.')
@options.known
@options.using
@options.ranged_levels
@options.flag("--at-values", help="Test the rank at the model's [values], with standard errors.")
@options.count(
    "--sample-size", "-n", least=1, default=1000, help="The sample size for those standard errors."
)
@options.timeout
@click.option(
    "--expect",
    type=click.Choice([verdict.value for verdict in Verdict], case_sensitive=False),
    help="Exit 1 on any other verdict.",
)
@options.count(
    "--seed", least=0, default=0, show_default=False, help="Gives another counterexample."
)
@options.everything(help="Do not cut long tables and formulas short.")
@options.flag("--latex", help="Print the formula, or else the proof, as LaTeX for amsmath.")
@options.as_json
def check(
    models: tuple[str, ...],
    queries: tuple[str, ...],
    known: tuple[str, ...],
    levels: tuple[str, ...],
    expect: str | None,
    everything: bool,
    latex: bool,
    as_json: bool,
    **keys: Any,
) -> None:
    """Say whether a model is identified, and show why.

    MODEL is a TOML, dagitty or DOT file, a catalog entry, a graph in quotes, or - for standard
    input. R_Y is the response indicator of Y: it is 1 when Y is seen.
    """
    levels, ranges = options.split_levels(levels)
    if ranges and (keys["at_values"] or latex):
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
            shared = {key: keys[key] for key in ("using", "timeout")}
            with working(source) as progress:
                table = model.level_table(ranges, query, known=known, progress=progress, **shared)
            rows = "\n".join(map(json.dumps, table.rows()))
            click.echo(rows if as_json else heading + table.to_text(width()))
            unexpected += [
                f"Expected {expect}, but {query} is {cell.verdict} in {brief(source)} with "
                f"{table.wording[counts]}."
                for counts, cell in table.cells.items()
                if expect and cell.verdict != expect
            ]
            continue
        with working(source) as progress:
            result = model.check(query, progress=progress, **keys)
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
    """Return the graph's formula, or else the proof, under comments that say what it claims."""
    from symident.document import latex, plain
    from symident.errors import UnsettledError
    from symident.report import evidence

    document = evidence.claim(result) if result.formula else result.document(98, everything=True)
    lines = [f"% {line}" for line in plain.write(document, 98, everything=True).split("\n")]
    if result.latex:
        lines.append(rf"\[ {result.latex} \]")
    elif result.verdict != Verdict.UNDECIDED:
        with contextlib.suppress(UnsettledError):
            proof = result.prove()
            blocks = [*proof.model, *proof.argument, *proof.lemmas]
            lines.append(latex.page("", blocks, "fragment.tex").rstrip())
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
    """Recheck the evidence behind a verdict.

    Give a result saved by `check --json`, two models with a [values] table each, or a catalog
    entry that holds a published pair. The exit status is 1 unless everything is valid.
    """
    from symident.api import verify_all

    models = (first, None) if second is None else (load(first), load(second))
    with working(first if second is None else "") as progress:
        outcomes = verify_all(*models, timeout=timeout, progress=progress)
    for outcome in outcomes:
        click.echo(outcome.to_json() if as_json else outcome.to_text(width()))
    sys.exit(0 if all(outcomes) else 1)


@click.command("known-sets")
@click.argument("model")
@options.queries(help="The query to fix. May repeat.")
@options.using
@options.repeated(
    "--among", help="A quantity that could be known; by default each parameter. May repeat."
)
@options.known
@options.levels
@options.timeout
@options.everything(help="Print every set's formula.")
@options.as_json
def known_sets(
    model: str,
    queries: tuple[str, ...],
    known: tuple[str, ...],
    levels: tuple[str, ...],
    everything: bool,
    as_json: bool,
    **keys: Any,
) -> None:
    """List the minimal sets of parameters that must be known."""
    with reporting(model):
        loaded = load(model, levels).asking(queries, known=known)
    for number, query in enumerate(loaded.queries):
        with working(model) as progress:
            answer = loaded.known_sets(query, progress=progress, **keys)
        if number and not as_json:
            click.echo()
        click.echo(answer.to_json() if as_json else answer.to_text(width(), everything))


@click.command()
@click.argument("model")
@options.known
@options.using
@options.levels
@options.timeout
@options.flag("--latex", help="Print LaTeX, for amsmath.")
@options.as_json
def jacobian(model: str, levels: tuple[str, ...], latex: bool, as_json: bool, **keys: Any) -> None:
    """Print a model's equations, Jacobian, rank and determinant."""
    loaded = load(model, levels)
    with working(model) as progress:
        answer = loaded.jacobian(progress=progress, **keys)
    if as_json:
        click.echo(answer.to_json())
    else:
        click.echo(answer.to_latex() if latex else str(answer))
