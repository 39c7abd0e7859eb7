"""Options that several commands share."""

import click

levels = click.option(
    "--levels",
    multiple=True,
    metavar="N|X=3,Y=2",
    help="Category counts: one number for the variables that have none, or counts by name.",
)
timeout = click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=60.0,
    show_default=True,
    metavar="SECONDS",
    help="The time allowed for each answer.",
)
known = click.option(
    "--known", "-k", multiple=True, help="A parameter, a quantity or an equation. May repeat."
)
using = click.option(
    "--using", metavar="CONDITIONAL", help='Take this, such as "P(X | Y)", as the only evidence.'
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
force = click.option("--force", is_flag=True, help="Replace output that exists already.")
seed = click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    metavar="N",
    help="The seed of every random step.",
)
counts = click.option("--counts", metavar="COLUMN", help="The column that holds frequencies.")
weights = click.option("--weights", metavar="COLUMN", help="The column of sampling weights.")
na = click.option(
    "--na",
    multiple=True,
    metavar="CODE",
    help="A code for a missing value, such as 99 or income=99. May repeat.",
)
jobs = click.option(
    "--jobs",
    "-j",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    metavar="N",
    help="The number of processes to work in.",
)
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Work on the Dask cluster at this address."
)
