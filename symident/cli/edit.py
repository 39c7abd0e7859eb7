"""`edit`."""

import click

from symident.cli import options
from symident.cli.common import reporting


@click.command()
@click.argument("model", required=False)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, any free one.")
@options.flag("--no-browser", help="Only print the page's address.")
def edit(model: str | None, port: int, no_browser: bool) -> None:
    """Try a model on a live page: change an edge, and see the verdict.

    MODEL is a file to edit and save, which need not exist yet, or a catalog entry to start from.
    """
    from symident.edit import serve

    def announce(address: str) -> None:
        click.echo(address)
        click.echo("Press Ctrl-C to stop.", err=True)

    with reporting(model or ""):
        serve(model, port=port, browser=not no_browser, announce=announce)
