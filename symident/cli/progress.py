"""A progress bar on standard error, which appears only when work in a terminal takes a while."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from symident.budget import Progress

_DELAY = 0.7


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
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
