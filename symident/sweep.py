"""Run one function over many tasks: here, in local processes, or on a Dask cluster.

Answers come back in the order of the tasks, and a task carries its own seed, so they are the same
however the work is split. Tasks are drawn a window at a time, which bounds the memory.
"""

import contextvars
import itertools
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

from symident import budget
from symident.errors import InputError, LimitError, SymidentError, whole_number
from symident.extras import need

T = TypeVar("T")
R = TypeVar("R")

MAX_JOBS = 256

_WINDOW = 1_000
"""The most tasks in hand for each worker."""
_PATIENCE = 10
"""The seconds that a scheduler has to answer, and that a worker waits once its parent is killed."""
_TURN = threading.RLock()
"""FLINT's precision belongs to the process, so the threads of a Dask worker take turns."""


@dataclass(frozen=True)
class Runner:
    """Where work runs.

    Parameters
    ----------
    jobs : int
        The number of local processes.
    scheduler : str, optional
        The address of a Dask cluster, to work on instead.
    """

    jobs: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if whole_number(self.jobs, "number of jobs", least=1) > MAX_JOBS:
            raise LimitError(f"The limit is {MAX_JOBS} local jobs. For more, use --scheduler.")
        if self.scheduler is not None and not self.scheduler.strip():
            raise InputError("The scheduler's address is empty. It looks like tcp://HOST:8786.")
        if self.scheduler and self.jobs > 1:
            raise InputError("Give --jobs or --scheduler, not both: a cluster has its own workers.")

    def map(
        self, stage: str, work: Callable[[T], R], tasks: Iterable[T], total: int
    ) -> Iterator[R]:
        """Yield `work(task)` for each task, in order.

        Parameters
        ----------
        stage, total : str and int
            The name and the number of tasks that progress is reported with.
        work, tasks : callable and iterable
            Both must pickle.
        """
        return budget.track(stage, self.answers(work, tasks), total)

    def answers(self, work: Callable[[T], R], tasks: Iterable[T]) -> Iterator[R]:
        """As `map`, with no report of progress.

        Parameters
        ----------
        work, tasks : callable and iterable
        """
        if self.jobs == 1 and self.scheduler is None:
            yield from (_afresh(work, task) for task in tasks)
            return
        import joblib

        lost: tuple[type[Exception], ...] = (BrokenExecutor, CancelledError)
        with ExitStack() as stack:
            if self.scheduler is None:
                workers = self.jobs
                options = {"backend": "loky", "idle_worker_timeout": _PATIENCE}
            else:
                client = stack.enter_context(_connect(self.scheduler))
                workers = max(2, sum(client.nthreads().values()))
                options = {"backend": "dask", "client": client}
                lost += (OSError, _distributed().KilledWorker)
            with joblib.parallel_config(**options):
                parallel = joblib.Parallel(workers, return_as="generator")
            waiting = iter(tasks)
            while window := list(itertools.islice(waiting, _WINDOW * workers)):
                finished = parallel(joblib.delayed(_afresh)(work, task) for task in window)
                try:
                    for answer in finished:  # noqa: UP028, since `yield from` would close it loudly
                        yield answer
                except lost as error:
                    reason = str(error).strip().partition("\n")[0] or type(error).__name__
                    raise SymidentError(f"The workers were lost: {reason}") from None
                finally:
                    with warnings.catch_warnings(action="ignore"):
                        finished.close()


def _afresh(work: Callable[[T], R], task: T) -> R:
    """Do a task as a worker would: without the caller's deadline or progress bar."""
    with _TURN:
        return contextvars.Context().run(work, task)


def _distributed() -> Any:
    return need("distributed", "cluster", "Working on a cluster")


def _connect(address: str) -> Any:
    try:
        client = _distributed().Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    try:
        client.wait_for_workers(1, timeout=_PATIENCE)
    except TimeoutError:
        client.close()
        raise InputError(f"The cluster at {address} has no workers.") from None
    return client
