"""What every command does: load a model, report an error, show progress, fit the terminal."""

import gc
import os
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from symident.budget import Progress
from symident.errors import OutOfTimeError, SymidentError

if TYPE_CHECKING:
    from symident.api import Model
_DELAY = 0.7


def load(source: str, levels: tuple[str, ...] = ()) -> "Model":
    with reporting(source), loading():
        from symident import api

        model = api.load(source)
        return model.with_levels(",".join(levels)) if levels else model


@contextmanager
def loading() -> Iterator[None]:
    """Libraries leave no garbage. Look for none while they load, nor among their objects later."""
    loaded = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > loaded:
            gc.freeze()
        gc.enable()


@contextmanager
def reporting(source: str) -> Iterator[None]:
    """Turn the library's errors into a message and exit status 2."""
    try:
        yield
    except SymidentError as error:
        from symident.model.sources import is_graph_text

        place = (
            f" in {brief(source)}" if source not in ("", "-") and not is_graph_text(source) else ""
        )
        advice = " Allow more with --timeout." if isinstance(error, OutOfTimeError) else ""
        click.echo(f"Error{place}: {error}{advice}", err=True)
        sys.exit(2)


@contextmanager
def working(source: str = "") -> Iterator[Progress | None]:
    """Report errors, and show the progress of long work."""
    with reporting(source), _progress_bar() as progress:
        yield progress


def data_tables(model: str, data: tuple[str, ...]) -> str | dict[str, str]:
    """Return the one table, or each sample's. A file may have = in its name."""
    is_one = len(data) == 1 and ("=" not in data[0] or os.path.exists(data[0]))
    tables: dict[str, str] = {}
    for text in () if is_one else data:
        name, _, file = text.partition("=")
        if not (name and file):
            raise click.UsageError(f"Give one table, or NAME=FILE for each sample; not {text}.")
        if name in tables:
            raise click.UsageError(f"Sample {name} is given two files. Join them in one.")
        tables[name] = os.path.expanduser(file)
    if [model, *(tables.values() or data)].count("-") > 1:
        raise click.UsageError("Standard input can hold the model or the data, but not both.")
    return tables or data[0]


def width() -> int:
    return max(60, min(shutil.get_terminal_size().columns, 100))


def brief(source: str) -> str:
    text = " ".join(source.split())
    return text if len(text) <= 70 else f"{text[:20]}...{text[-47:]}"


@contextmanager
def _progress_bar() -> Iterator[Progress | None]:
    """The bar is on standard error, and appears only when work in a terminal takes a while."""
    if not sys.stderr.isatty():
        yield None
        return
    latest = ("Working", 0, 1)
    finished = threading.Event()

    def report(stage: str, done: int, total: int) -> None:
        nonlocal latest
        latest = (stage, done, total)

    def draw() -> None:
        if finished.wait(_DELAY):
            return
        from rich import console, progress

        columns = (
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
        )
        with progress.Progress(
            *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task(latest[0])
            while not finished.wait(0.1):
                stage, done, total = latest
                bar.update(task, description=stage, completed=done, total=total)

    thread = threading.Thread(target=draw, daemon=True)
    thread.start()
    try:
        yield report
    finally:
        finished.set()
        thread.join()
