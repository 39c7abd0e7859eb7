"""`exercise` and `grade`."""

from typing import Any

import click

from symident.cli import options
from symident.cli.common import working


@click.command()
@click.option("--roster", required=True, metavar="FILE", help="A table with a column of ids.")
@click.option("--seed", required=True, metavar="S", help="A number or any text. Keep it private.")
@options.repeated(
    "--topic",
    "-t",
    "topics",
    required=True,
    metavar="T",
    help="mechanism, identified, count, known, recover, counterexample, car or all. May repeat.",
)
@options.out(required=True, metavar="DIR", help="The folder to write.")
@options.repeated(
    "--difficulty",
    default=["medium"],
    metavar="D",
    help="easy, medium (the default), hard or all. May repeat.",
)
@options.count("--questions", least=1, default=1, help="Questions for each topic and difficulty.")
@options.repeated(
    "--format",
    "formats",
    default=["all"],
    metavar="F",
    help="markdown, latex, notebook or all (the default). May repeat.",
)
@click.option("--title", help="The heading of each worksheet.")
@options.flag("--practice", help="Let the students' notebooks mark answers at once.")
@click.option("--id-column", metavar="COLUMN", help="The roster's column of ids.")
@options.force
def exercise(title: str | None, **keys: Any) -> None:
    """Make a worksheet for each student, with worked solutions.

    Each is fixed by the seed and the student's id. Hand out the folders in DIR/students. The key
    and the solutions are in DIR/teacher.
    """
    from symident import teach
    from symident.teach.plans import DEFAULT_TITLE

    with working() as progress:
        made = teach.exercise(title=title or DEFAULT_TITLE, progress=progress, **keys)
    click.echo(str(made))


@click.command()
@click.argument("key", metavar="DIR")
@click.argument("submissions", nargs=-1, required=True, metavar="SUBMISSIONS...")
@options.out(metavar="FILE", help="Write the CSV here, not to standard output.")
@click.option("--feedback", metavar="FOLDER", help="Write what was wrong, a file for each student.")
@options.force
@options.as_json
def grade(out: str | None, as_json: bool, **keys: Any) -> None:
    """Mark answer sheets and notebooks, and give a CSV of marks.

    DIR is the folder that `exercise` wrote, or its key. SUBMISSIONS are files, or folders of them.
    Notebooks are read, and never run.
    """
    from symident import teach

    with working() as progress:
        marks = teach.grade(out=out, progress=progress, **keys)
    if as_json:
        click.echo(marks.to_json())
    elif out is None:
        click.echo(marks.to_csv(), nl=False)
    click.echo(str(marks), err=as_json or out is None)
