"""The time allowed for the work in hand, and reports of its progress.

Loops call `check` between steps of bounded length. A call that may be long, and cannot do that,
goes through `budget.processes` to a process that can be killed. Nothing is interrupted from
outside, so a time-out works in any thread and on any system.

A caller that asks many questions, as `suggest` does, may also ration the work. A search asks
`afford` before a dear step, with a cost that it works out from sizes, so the clock plays no part.
"""

import gc
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from operator import length_hint
from typing import TypeVar

from symident.errors import InputError, OutOfTimeError

DEFAULT_TIMEOUT = 60.0

T = TypeVar("T")
Progress = Callable[[str, int, int], None]
"""Called with a stage's name, its steps done and its steps in all."""


@dataclass
class Ration:
    """An allowance of work, in units of about a millisecond, and whether a step was refused."""

    work: float
    spent: float = 0
    has_refused: bool = False


_ration: ContextVar[Ration | None] = ContextVar("ration", default=None)
OBJECTS_PER_COLLECTION = 100_000

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)
_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())


@contextmanager
def allow(seconds: float, progress: Progress | None = None) -> Iterator[None]:
    """Give the enclosed work this long, or less if an outer allowance ends sooner."""
    deadline = _deadline.set(min(_deadline.get(), time.monotonic() + seconds))
    listener = _progress.set(progress or _progress.get())
    try:
        with _collecting_seldom():
            yield
    finally:
        _progress.reset(listener)
        _deadline.reset(deadline)


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Algebra makes many objects and few cycles. Searching for those takes a fifth of its time.

    The threshold is the whole process's. Only a call that raised it puts it back, and not if the
    program has set its own since, so calls may overlap in any order.
    """
    usual = gc.get_threshold()[0]
    if not 0 < usual < OBJECTS_PER_COLLECTION:
        yield
        return
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        if gc.get_threshold()[0] == OBJECTS_PER_COLLECTION:
            gc.set_threshold(usual)


@contextmanager
def overtime(seconds: float) -> Iterator[None]:
    """Give the enclosed work at least this long, even if the time allowed has run out."""
    deadline = _deadline.set(max(_deadline.get(), time.monotonic() + seconds))
    try:
        yield
    finally:
        _deadline.reset(deadline)


@contextmanager
def stopped_by(event: threading.Event) -> Iterator[None]:
    """Let another thread end the enclosed work: once it sets the event, the time has run out.

    Parameters
    ----------
    event : threading.Event
    """
    token = _stops.set((*_stops.get(), event))
    try:
        yield
    finally:
        _stops.reset(token)


@contextmanager
def ration(work: float) -> Iterator[Ration]:
    """Let the searches in the enclosed work take only the steps that this much will pay for."""
    allowed = Ration(work)
    token = _ration.set(allowed)
    try:
        yield allowed
    finally:
        _ration.reset(token)


def afford(work: float) -> bool:
    """Pay for a step that may be left out, and say whether to take it. With no ration, always."""
    allowed = _ration.get()
    if allowed is None:
        return True
    if allowed.spent + work > allowed.work:
        allowed.has_refused = True
        return False
    allowed.spent += work
    return True


def seconds(timeout: float | None) -> float:
    """Return a user's time-out as seconds to allow. None allows any time."""
    if timeout is not None and not timeout > 0:
        raise InputError("The time-out must be a positive number of seconds.")
    return math.inf if timeout is None else timeout


def remaining() -> float:
    """Return the seconds left."""
    for stop in _stops.get():
        if stop.is_set():
            return 0.0
    return _deadline.get() - time.monotonic()


def check() -> None:
    """Raise `OutOfTimeError` if no time is left."""
    if remaining() <= 0:
        raise OutOfTimeError("The time allowed ran out.")


def track(stage: str, steps: Iterable[T], total: int | None = None) -> Iterator[T]:
    """Yield the steps, reporting progress and checking the time before each.

    Steps that have no length need their `total`.
    """
    listener = _progress.get()
    total = length_hint(steps) if total is None else total
    for done, step in enumerate(steps):
        check()
        if listener:
            listener(stage, done, total)
        yield step
