"""Options that several commands share.

An option is named as the library's argument is, so that a command can hand it on unread.
"""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.decorators import FC

from symident.budget import DEFAULT_TIMEOUT

flag = partial(click.option, is_flag=True)
repeated = partial(click.option, multiple=True)


def count(*names: str, least: int, **settings: Any) -> Callable[[FC], FC]:
    """Return an option that takes a whole number. By default the help shows its default."""
    settings.setdefault("show_default", True)
    return click.option(*names, type=click.IntRange(min=least), metavar="N", **settings)


out = partial(click.option, "--out", "-o")
plot = partial(click.option, "--plot", type=click.Path(path_type=Path), metavar="FILE")
queries = partial(repeated, "--query", "-q", "queries")
everything = partial(flag, "--all", "everything")
seconds = partial(
    click.option,
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    show_default=True,
    metavar="SECONDS",
)

levels = repeated(
    "--levels",
    metavar="N|X=3,Y=2",
    help="Category counts: one number for the variables that have none, or counts by name.",
)
ranged_levels = repeated(
    "--levels",
    metavar="N|X=3,Y=2..4",
    help="Category counts, as one number or by name. A range gives a table of verdicts.",
)
timeout = seconds(default=DEFAULT_TIMEOUT, help="The time allowed for each answer.")
known = repeated("--known", "-k", help="A parameter, a quantity or an equation. May repeat.")
using = click.option(
    "--using", metavar="CONDITIONAL", help='Take this, such as "P(X | Y)", as the only evidence.'
)
as_json = flag("--json", "as_json", help="Print one JSON object a line.")
force = flag("--force", help="Replace output that exists already.")
seed = count("--seed", least=0, default=0, help="The seed of every random step.")
counts = click.option("--counts", metavar="COLUMN", help="The column that holds frequencies.")
weights = click.option("--weights", metavar="COLUMN", help="The column of sampling weights.")
na = repeated(
    "--na", metavar="CODE", help="A code for a missing value, such as 99 or income=99. May repeat."
)
id_column = click.option("--id", metavar="COLUMN", help="In long data, whose each row is.")
time = click.option(
    "--time", metavar="COLUMN", help="In long data, the visit: Y4 is the column Y at time 4."
)
strata = click.option("--strata", metavar="COLUMN", help="The column of a survey's strata.")
cluster = click.option("--cluster", metavar="COLUMN", help="The column of sampled clusters.")
grid = repeated(
    "--grid",
    metavar="NAME=VALUES",
    help='Fit once with each value known: "g=-2,0,2", "g=0..8" or "g=-1..1 by 0.5". May repeat, '
    "for every combination.",
)
null = click.option(
    "--null",
    type=float,
    metavar="X",
    help="Find the grid's tipping point, where the interval reaches this. By default, 0.",
)
limits = repeated(
    "--range", metavar="NAME=LOW,HIGH", help="The limits of a continuous outcome. May repeat."
)
jobs = count("--jobs", "-j", least=1, default=1, help="The number of processes to work in.")
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Work on the Dask cluster at this address."
)


def reading(command: FC) -> FC:
    """Add the options that say how a table is read, which are the fields of `Reading`."""
    for option in reversed((counts, weights, na, id_column, time, strata, cluster)):
        command = option(command)
    return command


def split_levels(levels: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
    """Return the `--levels` options as fixed counts, or else as the text of their ranges."""
    text = ",".join(levels)
    ranged = re.search(r"(^|[=,;])\s*[0-9]+\s*(\.\.|[-:\u2013])[.\s0-9]*([,;\s]|$)", text)
    return ((), text) if ranged else (levels, "")
