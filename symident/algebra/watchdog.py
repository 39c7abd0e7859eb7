"""Stop sympy when the time runs out.

One call to sympy can take minutes, and it never looks at the budget. Its objects are too costly
to send to another process at each step. So a thread waits for the deadline and has the interpreter
raise `OutOfTimeError` in the working thread, as Ctrl-C would. It does so only while sympy itself is
running, and never during an import. This needs no signal, and works in any thread.
"""

import contextvars
import ctypes
import math
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from symident import budget
from symident.errors import OutOfTimeError

_PAUSE = 0.05


class _LateError(OutOfTimeError):
    """The interpreter is given a class to raise, so the message must come with it."""

    def __init__(self, message: str = "The time allowed ran out.") -> None:
        super().__init__(message)


@contextmanager
def watching() -> Iterator[None]:
    """Hold the enclosed calls to sympy to the time that is allowed now."""
    if not math.isfinite(budget.remaining()):
        yield
        return
    worker, done = threading.get_ident(), threading.Event()

    def watch() -> None:
        while not done.wait(min(max(budget.remaining(), _PAUSE), 3600)):
            if budget.remaining() <= 0 and _in_sympy(worker):
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(worker), ctypes.py_object(_LateError)
                )

    thread = threading.Thread(target=contextvars.copy_context().run, args=(watch,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _in_sympy(thread: int) -> bool:
    stack = traceback.walk_stack(sys._current_frames()[thread])
    packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in stack]
    return "sympy" in packages and "importlib" not in packages
