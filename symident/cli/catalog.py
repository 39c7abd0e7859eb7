"""`catalog`."""

import click

from symident.cli.common import reporting


@click.command()
@click.argument("name", required=False)
def catalog(name: str | None) -> None:
    """List the cited models that come with symident, or print one."""
    from symident.model import sources

    with reporting(name or ""):
        if name:
            click.echo(sources.read_text(sources.catalog_path(name)), nl=False)
            return
        names = sources.catalog_names()
        for entry in names:
            title = sources.read_document(sources.catalog_path(entry))["title"]
            click.echo(f"{entry:<{max(map(len, names))}}  {title}")
