"""`coarse`."""

from pathlib import Path
from typing import Any

import click

from symident import outputs
from symident.cli import options
from symident.cli.common import width, working
from symident.errors import InputError

_FILE = click.Path(path_type=Path)


@click.command()
@click.argument("source", required=False)
@click.argument("data", required=False)
@options.repeated(
    "--event",
    "-e",
    "events",
    metavar="SET",
    help='Also give the probability of a set, such as "low|mid" or "X=1,Y=0". May repeat.',
)
@options.counts
@options.repeated("--column", "columns", metavar="NAME", help="A variable to use. May repeat.")
@options.repeated(
    "--states",
    metavar="a|b|c",
    help='The states of a table of sets, or a variable\'s levels as "X=a|b|c". May repeat.',
)
@options.na
@options.levels
@options.count(
    "--replicates",
    least=0,
    help="The size of the bootstrap. By default up to 199, stopping once p is plainly large.",
)
@options.seed
@options.jobs
@options.scheduler
@options.timeout
@options.plot(help="Draw a figure, as .png, .svg or .pdf.")
@click.option("--save", type=_FILE, metavar="FILE", help="Write what was read as a coarse file.")
@options.force
@options.everything(help="Print every row, proof and vertex.")
@options.as_json
def coarse(
    source: str | None,
    data: str | None,
    counts: str | None,
    columns: tuple[str, ...],
    states: tuple[str, ...],
    na: tuple[str, ...],
    levels: tuple[str, ...],
    plot: Path | None,
    save: Path | None,
    force: bool,
    everything: bool,
    as_json: bool,
    **asked: Any,
) -> None:
    """Say whether the coarsening of categorical data may be ignored.

    SOURCE is a coarse file, a table of data, or a categorical missingness model. DATA is a table to
    go with a file or a model. With no argument, the examples are listed.

    \b
    symident coarse jaeger-example-4-12 --plot figure.png
    symident coarse slovenia --event "attend=1,independence=1"
    symident coarse "X -> Y; X -> R_Y" survey.csv
    """
    from symident import coarse as library

    if source is None:
        _list_examples(as_json)
        return
    outputs.refuse_existing(filter(None, (plot, save)), force)
    if save and save.suffix.lower() != ".toml":
        raise InputError(f"The name of the coarse file, {save}, must end in .toml.")
    if plot:
        from symident.report import figures

        kind = figures.file_format(plot)
    with working(source if data is None else "") as progress:
        problem = library.load(
            source,
            data,
            counts=counts,
            columns=columns,
            states=_states(states),
            na=na,
            levels=",".join(levels),
        )
        analysis = library.analyse(problem, progress=progress, **asked)
        files: dict[Path, str | bytes] = {save: problem.to_toml()} if save else {}
        if plot:
            files[plot] = figures.to_bytes(analysis.plot(), kind)
        outputs.write(files, force)
    click.echo(analysis.to_json() if as_json else analysis.to_text(width(), everything))
    for path in files:
        click.echo(f"Wrote {path}.", err=True)


def _list_examples(as_json: bool) -> None:
    import json

    from symident.coarse import files
    from symident.document import plain
    from symident.document.blocks import Table

    names = files.example_names()
    titles = {name: files.read_document(files.FOLDER / f"{name}.toml")["title"] for name in names}
    if as_json:
        for name, title in titles.items():
            click.echo(json.dumps({"name": name, "title": title}))
    else:
        click.echo(plain.write([Table([], [*titles.items()], indent=0)]))


def _states(given: tuple[str, ...]) -> list[str] | dict[str, str] | None:
    """Return a list of states, or each variable's levels."""
    from symident.coarse.space import split

    if given and all(text.count("=") == 1 and "|" not in text.partition("=")[0] for text in given):
        return {name.strip(): levels for name, levels in (text.split("=") for text in given)}
    return [str(state) for text in given for state in split(text)] or None
