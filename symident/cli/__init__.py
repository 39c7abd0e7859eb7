"""The `symident` command. Every click command in a module of this package is a subcommand.

These modules import the library only once a subcommand runs, so that `--help` is quick.
"""

import pkgutil
import sys
from importlib import import_module

import click

from symident import __version__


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


for _module in pkgutil.iter_modules(__path__):
    for _command in vars(import_module(f"{__name__}.{_module.name}")).values():
        if isinstance(_command, click.Command):
            main.add_command(_command)
