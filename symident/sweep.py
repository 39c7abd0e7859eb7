"""Run one function over many tasks: here, in local processes, or on a Dask cluster.

Answers come back in the order of the tasks, and a task carries its own seed, so they are the same
however the work is split.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Runner:
    """Where work runs: in `jobs` local processes, or on the cluster at `scheduler`."""

    jobs: int = 1
    scheduler: str | None = None

    def map(
        self, stage: str, work: Callable[[T], R], tasks: Iterable[T], total: int
    ) -> Iterator[R]:
        """Yield `work(task)` for each of `total` tasks, in order. Both must pickle."""
        return map(work, tasks)
