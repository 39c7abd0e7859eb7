"""`fit`, `bounds` and `simulate`: the commands that read or write a model's data."""

import re
import warnings
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from symident import outputs
from symident.budget import DEFAULT_TIMEOUT
from symident.cli import options
from symident.cli.common import data_tables, load, loading, reporting, width, working
from symident.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from symident.estimate.fits import Fits


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--method",
    "-m",
    metavar="NAME",
    help="mle, em, multiple-imputation, ipw, aipw, gmm, pairwise, gee, optimal-gee, eif or means; "
    "where valid or for comparison, ignorable, complete-case or oracle. By default, one that the "
    "model justifies.",
)
@options.queries(help='Such as "E[Y]" or "logOR(X, Y)". May repeat.')
@options.repeated("--known", "-k", help='An equation, such as "a = 0". May repeat.')
@options.grid
@options.null
@options.plot(help="Draw the estimates against the grid, as .png, .svg or .pdf.")
@options.count(
    "--imputations",
    least=0,
    default=0,
    show_default=False,
    help="The number of completed copies of the data, to save or to pool.",
)
@click.option(
    "--save-imputed",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write the data and their completed copies as CSV, numbered in the column .imp.",
)
@options.force
@options.levels
@options.reading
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
    data: tuple[str, ...],
    queries: tuple[str, ...],
    levels: tuple[str, ...],
    plot: Path | None,
    save_imputed: Path | None,
    force: bool,
    as_json: bool,
    **keys: Any,
) -> None:
    """Estimate what is identified, with standard errors.

    DATA is a table with a column for each variable, the name of catalog data, or - for standard
    input. An empty cell or NA is missing. A query that is not identified gets no estimate.
    With [[samples]], a column `sample` names each row's, or DATA is NAME=FILE for each.

    \b
    symident fit slovenia-2 slovenia --counts count
    symident simulate criss-cross-simulation | symident fit criss-cross-simulation - -m gee
    """
    tables = data_tables(model, data)
    loaded = load(model, levels)
    _refuse_idle_imputations(save_imputed, keys["imputations"], keys["method"])
    inputs = [model, *([tables] if isinstance(tables, str) else tables.values())]
    outputs.refuse_inputs([plot, save_imputed], inputs)
    outputs.refuse_existing([plot, save_imputed], force)
    if plot:
        from symident.estimate.knowns import read_grid
        from symident.estimate.plot import varying
        from symident.report.figures import file_format, to_bytes

        kind = file_format(plot)
        varying(read_grid(loaded.spec, keys["grid"]))
    with loading():
        import_module("symident.estimate.from_data")
    with working() as progress:
        fits = loaded.fit(tables, queries, progress=progress, **keys)
    click.echo(fits.to_json() if as_json else fits.to_text(width()))
    if plot:
        outputs.write({plot: to_bytes(cast("Fits", fits).plot(), kind)}, force)
    if save_imputed:
        with warnings.catch_warnings(record=True) as cautions:
            warnings.simplefilter("always", UserWarning)
            frame = fits.imputed(verbatim=True)
        outputs.write({save_imputed: _csv(frame, [], frame.attrs["separator"])}, force)
        for caution in dict.fromkeys(str(caution.message) for caution in cautions):
            click.echo(caution, err=True)
        click.echo(
            f"Wrote the data and {keys['imputations']:,} imputations to {save_imputed}.", err=True
        )


@click.command()
@click.argument("source", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@options.queries(help='"P(Y=1)", "E[Y | do(T=1)]", a table such as "P(Y | X)"... May repeat.')
@options.reading
@options.known
@options.levels
@options.limits
@options.plot(help="Draw the range against a sensitivity parameter, as .png, .svg or .pdf.")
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
@options.seconds(default=DEFAULT_TIMEOUT, help="The time allowed for all the ranges together.")
@options.as_json
def bounds(
    source: str,
    data: tuple[str, ...],
    queries: tuple[str, ...],
    levels: tuple[str, ...],
    plot: Path | None,
    against: str | None,
    force: bool,
    as_json: bool,
    **keys: Any,
) -> None:
    """Give the range of a query over all laws that fit the data, and a confidence interval.

    DATA has a column for each variable, and an empty cell or NA where it is missing. Its rows are
    units, or with --counts the cells of a table of counts or probabilities. Levels that MODEL
    does not declare are read from DATA. With [[samples]], a column `sample` names each row's, or
    DATA is NAME=FILE for each.

    \b
    Example:
      symident bounds "Y -> R_Y" data.csv --query "P(Y=yes)" --plot curve.png
    """
    tables = data_tables(source, data)
    model = load(source, levels)
    if plot:
        from symident.report.figures import file_format, to_bytes

        outputs.refuse_existing([plot], force)
        kind = file_format(plot)
    with working() as progress:
        curve = against or bool(plot)
        result = model.bounds(tables, queries, against=curve, progress=progress, **keys)
    click.echo(result.to_json() if as_json else result.to_text(width()))
    if plot:
        outputs.write({plot: to_bytes(result.plot(), kind)}, force)


@click.command()
@click.argument("model")
@options.count(
    "-n", "--n", "size", least=1, default=1_000, help="The number of units, in each sample."
)
@options.repeated(
    "--value",
    "values",
    metavar="NAME=VALUE",
    help='A value besides those under [values], such as b=0.5 or "P(Y=1)=1/3". May repeat.',
)
@options.flag("--complete", help="Hide nothing, and add latents and indicators.")
@options.out(type=click.Path(path_type=Path), help="The CSV file to write.")
@options.levels
@options.seed
@options.force
def simulate(
    model: str,
    size: int,
    values: tuple[str, ...],
    out: Path | None,
    levels: tuple[str, ...],
    force: bool,
    **keys: Any,
) -> None:
    """Draw data from a model at its [values], as CSV with NA for what is missing.

    \b
    symident simulate mediation-setting-a2 -n 500 --out trial.csv
    symident simulate normal-selection-probit --value b=2 --seed 7
    """
    loaded = load(model, levels)
    with reporting(model):
        _refuse_other_format(out, "simulate")
        outputs.refuse_existing([out], force)
        frame = loaded.simulate(size, values=dict(map(_pair, values)), **keys)
        text = _csv(frame, ["NA", "NaN"])
        if out:
            outputs.write({out: text}, force)
            units = "units" if len(frame) > 1 else "unit"
            click.echo(f"Wrote {len(frame):,} simulated {units} to {out}.", err=True)
        else:
            click.echo(text, nl=False)


def _refuse_idle_imputations(file: Path | None, count: int, method: str | None) -> None:
    _refuse_other_format(file, "--save-imputed")
    if file and not count:
        raise click.UsageError("Say how many copies to save, as in --imputations 20.")
    if count and not file:
        from symident.estimate import methods

        if method is None or methods.named(method) != "multiple-imputation":
            raise click.UsageError(
                "--imputations needs --save-imputed FILE, or --method multiple-imputation."
            )


def _refuse_other_format(file: Path | None, writer: str) -> None:
    if file and file.suffix.lower() not in (".csv", ".txt", ""):
        raise InputError(f"{writer} writes CSV. Name the file {file.with_suffix('.csv')}.")


def _csv(frame: "pd.DataFrame", marks: list[str], separator: str = ",") -> str:
    """Write a missing value as the first mark that is no cell's text, or else as nothing."""
    frame, taken = frame.copy(), set[str]()
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "O":
            words = {cell: _text(cell) for cell in column.unique() if isinstance(cell, str)}
            taken.update(map(str.lower, words))
            frame.isetitem(place, column.astype(object).map(lambda x, to=words: to.get(x, x)))
    missing = next((mark for mark in marks if mark.lower() not in taken), "")
    frame = frame.rename(columns=_text)
    return str(frame.to_csv(sep=separator, index=False, na_rep=missing, lineterminator="\n"))


def _pair(text: str) -> tuple[str, str]:
    name, sign, value = text.rpartition("=")
    if not (sign and name.strip() and value.strip()) or name.count("(") != name.count(")"):
        raise InputError(f'Write --value as NAME=VALUE, such as b=0.5 or "P(Y=1)=1/3"; not {text}.')
    return name.strip(), value.strip()


def _text(label: str) -> str:
    """Keep a label from running as a formula in a spreadsheet. A sign or a number cannot.

    The guard is a no-break space, which `fit` passes over and a spreadsheet does not trim.
    """
    is_safe = outputs.csv_text(label) == label or re.fullmatch(
        r"[-+]+[0-9.,]*([0-9][eE][-+]?[0-9]+)?", label
    )
    return label if is_safe else f"\N{NO-BREAK SPACE}{label}"
