"""`simulate`."""

import re
from pathlib import Path
from typing import Any

import click

from symident import outputs
from symident.cli import options
from symident.cli.common import load, reporting
from symident.errors import InputError


@click.command()
@click.argument("model")
@options.count("-n", "--n", "size", least=1, default=1_000, help="The number of units.")
@options.repeated(
    "--value",
    "values",
    metavar="NAME=VALUE",
    help='A value besides those under [values], such as b=0.5 or "P(Y=1)=1/3". May repeat.',
)
@options.flag("--complete", help="Hide nothing, and add latents and indicators.")
@click.option("--out", "-o", type=click.Path(path_type=Path), help="The CSV file to write.")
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
        if out and out.suffix.lower() not in (".csv", ".txt", ""):
            raise InputError(f"simulate writes CSV. Name the file {out.with_suffix('.csv')}.")
        outputs.refuse_existing([out], force)
        frame = loaded.simulate(size, values=dict(map(_pair, values)), **keys)
        taken = set[str]()
        for name in frame.select_dtypes("category"):
            taken.update(frame[name].cat.categories.str.lower())
            frame[name] = frame[name].cat.rename_categories(_text)
        missing = next(mark for mark in ("NA", "NaN", "") if mark.lower() not in taken)
        text = frame.rename(columns=_text).to_csv(index=False, na_rep=missing, lineterminator="\n")
        if out:
            outputs.write({out: text}, force)
            units = "units" if size > 1 else "unit"
            click.echo(f"Wrote {size:,} simulated {units} to {out}.", err=True)
        else:
            click.echo(text, nl=False)


def _pair(text: str) -> tuple[str, str]:
    name, sign, value = text.rpartition("=")
    if not (sign and name.strip() and value.strip()) or name.count("(") != name.count(")"):
        raise InputError(f'Write --value as NAME=VALUE, such as b=0.5 or "P(Y=1)=1/3"; not {text}.')
    return name.strip(), value.strip()


def _text(label: str) -> str:
    """Keep a label from running as a formula in a spreadsheet. A sign or a number cannot.

    The guard is a no-break space, which `fit` passes over and a spreadsheet does not trim.
    """
    is_safe = outputs.csv_text(label) == label or re.fullmatch(r"[-+]+[0-9.]*", label)
    return label if is_safe else f"\N{NO-BREAK SPACE}{label}"
