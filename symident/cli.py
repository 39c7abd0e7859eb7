"""The `symident` command. It imports the library only once a subcommand runs."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from symident import __version__
from symident.errors import OutOfTimeError, SymidentError

_VERDICTS = ("identified", "generic", "local", "not-identified", "undecided")

_levels = click.option(
    "--levels",
    multiple=True,
    metavar="N|X=3,Y=2",
    help="Category counts: one number for the variables that have none, or counts by name.",
)
_timeout = click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=60.0,
    show_default=True,
    metavar="SECONDS",
    help="The time allowed for each answer.",
)
_known = click.option(
    "--known", "-k", multiple=True, help="A parameter, a quantity or an equation. May repeat."
)
_using = click.option(
    "--using", metavar="CONDITIONAL", help='Take this, such as "P(X | Y)", as the only evidence.'
)
_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="symident")
def main() -> None:
    """Is this missing-not-at-random model identified? A verdict with its evidence.

    \b
    symident check "Z -> Y -> R_Y" --levels 2
    symident check criss-cross-binary --query "OR(X, Y)"
    """
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")


@main.command()
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@click.option(
    "--query",
    "-q",
    "queries",
    multiple=True,
    help='target, full, "P(Y | X)", "E[Y]"... May repeat.',
)
@_known
@_using
@_levels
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
@_timeout
@click.option(
    "--expect",
    type=click.Choice(_VERDICTS, case_sensitive=False),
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
@_json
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
    from symident.views.progress import progress_bar
    from symident.views.text import describe

    jobs = []
    for source in models:
        with _reporting(source):
            model = _load(source, levels).asking(queries, known=known)
        jobs += [(source, model, query) for query in model.queries]
    unexpected = []
    for number, (source, model, query) in enumerate(jobs):
        with _reporting(source), progress_bar() as progress:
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
            remarks = [
                f"% {line}"
                for line in describe(result, 98, True).split("\n\nFormula:")[0].split("\n")
            ]
            click.echo("\n".join(remarks + [f"\\[ {result.latex} \\]"] * bool(result.latex)))
        else:
            headline, _, rest = describe(result, _width(), everything).partition(":")
            heading = f"== {_brief(source)} ==\n" if len(models) > 1 else ""
            click.echo(
                "\n" * (number > 0) + heading + click.style(f"{headline}:", bold=True) + rest
            )
        if expect and result.verdict != expect:
            unexpected.append(
                f"Expected {expect}, but {result.query} is {result.verdict} in {_brief(source)}."
            )
    if unexpected:
        click.echo("\n".join(unexpected), err=True)
        sys.exit(1)


@main.command()
@click.argument("first", metavar="RESULT.json|FIRST.toml")
@click.argument("second", required=False, metavar="[SECOND.toml]")
@_timeout
@_json
def verify(first: str, second: str | None, timeout: float, as_json: bool) -> None:
    """Recheck evidence exactly, without the engines.

    Give a result saved by `check --json`, two models with a [values] table each, or a catalog
    entry that holds a published pair. The exit status is 1 unless everything is valid.
    """
    from symident.api import verify_all
    from symident.views.progress import progress_bar
    from symident.views.text import wrap

    models = (first, None) if second is None else (_load(first, ()), _load(second, ()))
    with _reporting(first if second is None else ""), progress_bar() as progress:
        outcomes = verify_all(*models, timeout=timeout, progress=progress)
    for outcome in outcomes:
        click.echo(outcome.to_json() if as_json else "\n".join(wrap(str(outcome))))
    sys.exit(0 if all(outcomes) else 1)


@main.command("known-sets")
@click.argument("model")
@click.option("--query", "-q", "queries", multiple=True, help="The query to fix. May repeat.")
@_using
@click.option(
    "--among",
    multiple=True,
    help="A quantity that could be known; by default each parameter. May repeat.",
)
@_known
@_levels
@_timeout
@click.option("--all", "everything", is_flag=True, help="Print every set's formula.")
@_json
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
    from symident.views.known_sets import describe
    from symident.views.progress import progress_bar

    with _reporting(model):
        loaded = _load(model, levels).asking(queries, known=known)
    for number, query in enumerate(loaded.queries):
        with _reporting(model), progress_bar() as progress:
            found = loaded.known_sets(
                query, using=using, among=among, timeout=timeout, progress=progress
            )
        click.echo(
            found.to_json()
            if as_json
            else "\n" * (number > 0) + describe(found, _width(), everything)
        )


@main.command()
@click.argument("model")
@_known
@_using
@_levels
@_timeout
@click.option("--latex", is_flag=True, help="Print LaTeX, for amsmath.")
@_json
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
    from symident.views.progress import progress_bar

    loaded = _load(model, levels)
    with _reporting(model), progress_bar() as progress:
        found = loaded.jacobian(known=known, using=using, timeout=timeout, progress=progress)
    click.echo(found.to_json() if as_json else found.to_latex() if latex else str(found))


@main.command()
@click.argument("name", required=False)
def catalog(name: str | None) -> None:
    """List the cited models that come with symident, or print one."""
    from symident.model import sources

    with _reporting(name or ""):
        if name:
            click.echo(sources.read_text(sources.catalog_path(name)), nl=False)
            return
        names = sources.catalog_names()
        for entry in names:
            title = sources.read_document(sources.catalog_path(entry))["title"]
            click.echo(f"{entry:<{max(map(len, names))}}  {title}")


def _load(source: str, levels: tuple[str, ...]) -> Any:
    from symident.api import load

    with _reporting(source):
        model = load(source)
        return model.with_levels(",".join(levels)) if levels else model


@contextmanager
def _reporting(source: str) -> Iterator[None]:
    """Turn the library's errors into a message and exit status 2."""
    try:
        yield
    except SymidentError as error:
        from symident.model.sources import is_graph_text

        place = (
            f" in {_brief(source)}" if source not in ("", "-") and not is_graph_text(source) else ""
        )
        advice = " Allow more with --timeout." if isinstance(error, OutOfTimeError) else ""
        click.echo(f"Error{place}: {error}{advice}", err=True)
        sys.exit(2)


def _width() -> int:
    return max(60, min(shutil.get_terminal_size().columns, 100))


def _brief(source: str) -> str:
    text = " ".join(source.split())
    return text if len(text) <= 70 else f"{text[:20]}...{text[-47:]}"
