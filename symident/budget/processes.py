"""Run long calls in another process, which is killed when the time runs out."""

import faulthandler
import math
import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from symident import budget
from symident.errors import OutOfTimeError, UnsettledError

T = TypeVar("T")

_LONGEST_WAIT = 1e6
_thread = threading.local()


def run_program(command: Sequence[str], data: bytes) -> bytes:
    """Feed a program and return its output. A time-out or an interrupt kills it."""
    budget.check()
    try:
        done = subprocess.run(
            command,
            input=data,
            capture_output=True,
            timeout=min(budget.remaining(), _LONGEST_WAIT),
            check=True,
        )
    except subprocess.TimeoutExpired:
        raise OutOfTimeError("The time allowed ran out.") from None
    except (OSError, subprocess.CalledProcessError) as error:
        name = Path(command[0]).name
        raise UnsettledError(f"A helper process ({name}) failed: {error!s:.200}") from None
    return done.stdout


def call(function: Callable[..., T], *args: object, heavy: bool) -> T:
    """Call a function that never looks at the budget.

    Parameters
    ----------
    function
        Defined at the top of a module. Its arguments and its value must pickle.
    heavy
        Whether the call may take about 0.3 s or more. If so, and time is limited, it runs in a
        worker. Starting one takes about half of that, and it then serves later calls too.

    Raises
    ------
    OutOfTimeError
        If the time ran out first.
    """
    budget.check()
    if not heavy or not math.isfinite(budget.remaining()):
        return function(*args)
    worker = getattr(_thread, "worker", None)
    if worker is None or not worker.is_ready:
        worker = _thread.worker = _Worker()
    value: T = worker.call(function, args)
    return value


class _Worker:
    """A Python process that answers one call at a time, and ends with the thread that made it."""

    def __init__(self) -> None:
        paths = [str(Path(__file__).resolve().parents[2]), *filter(None, sys.path)]
        self._owner = os.getpid()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        )
        self._end = weakref.finalize(self, _end, self._process, self._owner)

    @property
    def is_ready(self) -> bool:
        """A process that was forked from the owner must not share its pipes."""
        return self._owner == os.getpid() and self._process.poll() is None

    def call(self, function: Callable[..., T], args: Sequence[object]) -> T:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        seconds = min(budget.remaining(), _LONGEST_WAIT)
        deadline = threading.Timer(seconds, self._process.kill)
        deadline.start()
        value: T
        try:
            pickle.dump((function, args, seconds), requests)
            requests.flush()
            value, error = pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._end()
            budget.check()
            raise UnsettledError("A helper process stopped, perhaps for lack of memory.") from None
        except BaseException:
            self._end()
            raise
        finally:
            deadline.cancel()
        if error:
            raise error
        return value


def _end(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if owner == os.getpid():
        process.kill()
        process.communicate()


def _serve() -> None:
    answer: tuple[object, Exception | None]
    while True:
        try:
            function, args, seconds = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        # If the owner is killed, only this ends the call. Unlike a thread, it also ends one in C.
        faulthandler.dump_traceback_later(max(seconds, 0) + 1, exit=True)
        try:
            answer = function(*args), None
        except (MemoryError, RecursionError):
            return
        except Exception as error:
            answer = None, error
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
