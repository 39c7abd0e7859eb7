"""A process that does one job at a time, and stays warm between them.

It reads a line of JSON for each job, and writes one for each part of the answer. An empty line
that it reads drops the job in hand, and one that it writes says that it is ready for the next.
"""

import json
import os
import queue
import signal
import sys
import threading
import traceback
from typing import BinaryIO

import msgspec

from symident.api import stopped_by
from symident.edit import jobs

_WARM_UPS = (
    jobs.Check(text='graph = "Z -> Y -> R_Y"\nvariables = { Z = 2, Y = 2 }'),
    jobs.Query(text="Y -> R_Y", wanted="P(Y)"),
    jobs.Check(text='graph = "Y -> R_Y"\nvariables = { Y = 2 }'),
    jobs.Check(text="X -> Y; X -> R_Y; Y -> R_X"),
    jobs.Check(text='graph = "Y; R_Y"\nvariables = { Y = "Normal(m, var=v)" }'),
)

Requests = queue.SimpleQueue[tuple[bytes, threading.Event]]


class _DroppedError(BaseException):
    """The page no longer wants the answer. No handler in the library may take this for its own."""


def _listen(requests: Requests) -> None:
    dropped = threading.Event()
    for line in sys.stdin.buffer:
        if line.strip():
            dropped = threading.Event()
            requests.put((line, dropped))
        else:
            dropped.set()
    # The server has gone. On POSIX, this process leads a group that holds its helpers too.
    if hasattr(os, "killpg"):
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(0)


def _answer(line: bytes, dropped: threading.Event, answers: BinaryIO) -> None:
    def write(**part: object) -> None:
        answers.write(json.dumps(part).encode() + b"\n")
        answers.flush()

    def send(**part: object) -> None:
        if dropped.is_set():
            raise _DroppedError
        write(**part)

    try:
        with stopped_by(dropped):
            jobs.run(msgspec.json.decode(line, type=jobs.AnyJob), send)
    except _DroppedError:
        pass
    except Exception as error:
        traceback.print_exc()
        write(error=f"This is a fault in symident, and not in the model: {error!r:.200}")
    answers.write(b"\n")
    answers.flush()


def _serve(niceness: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server ends its workers.
    if hasattr(os, "nice"):
        os.nice(niceness)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not pass for an answer.
    requests = Requests()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()
    answers.write(b"\n")
    answers.flush()
    warm_ups = [] if niceness else list(_WARM_UPS)
    while True:
        if warm_ups and requests.empty():
            jobs.run(warm_ups.pop(0), lambda **part: None)
        else:
            _answer(*requests.get(), answers)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
