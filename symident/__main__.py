"""Run the command as `python -m symident`."""

from symident.cli import main

main(prog_name="symident")
