"""Worker processes that stay warm. One whose job is dropped gets a moment to stop, or is killed."""

import asyncio
import contextlib
import json
import os
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path

_SECONDS_TO_STOP = 3.0
_LONGEST_LINE = 2**28
_STOPPED = {"error": "The work stopped, perhaps for lack of memory."}


class Pool:
    """Some workers, which the system runs at one priority. 0 is the usual one, and 19 the least."""

    def __init__(self, size: int, niceness: int) -> None:
        self._unstarted, self._niceness = size, niceness
        self._running: set[Process] = set()
        self._chores: set[asyncio.Task[None]] = set()
        self._idle: asyncio.LifoQueue[Process] = asyncio.LifoQueue()

    def grow(self) -> None:
        """Start one more worker, if the pool has room."""
        if self._unstarted:
            self._unstarted -= 1
            self._meanwhile(self._start())

    async def run(self, job: bytes, deliver: Callable[[bytes], Awaitable[None]]) -> None:
        """Deliver each line of a job's answer. Cancelling this drops the job."""
        worker = await self._take()
        assert worker.stdin and worker.stdout
        is_done = False
        try:
            worker.stdin.write(job + b"\n")
            while (line := await worker.stdout.readline()) != b"\n":
                if not line.endswith(b"\n"):
                    await deliver(json.dumps(_STOPPED).encode() + b"\n")
                    return
                await deliver(line)
            is_done = True
        finally:
            if is_done:
                self._idle.put_nowait(worker)
            else:
                self._meanwhile(self._recover(worker))

    async def close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)
        await asyncio.gather(*map(self._kill, list(self._running)))

    def _meanwhile(self, work: Coroutine[None, None, None]) -> None:
        chore = asyncio.create_task(work)
        self._chores.add(chore)
        chore.add_done_callback(self._chores.discard)

    async def _take(self) -> Process:
        """Wait for a worker. One that is being stopped or started may be ready before a new one."""
        self._replace_dead()
        if self._idle.empty() and self._chores and self._unstarted:
            await asyncio.wait(self._chores, timeout=0.5, return_when=asyncio.FIRST_COMPLETED)
        if self._idle.empty():
            self.grow()
        return await self._idle.get()

    def _replace_dead(self) -> None:
        """The system may end a worker that is idle, when it is short of memory."""
        idle = [self._idle.get_nowait() for _ in range(self._idle.qsize())]
        for worker in reversed(idle):
            if worker.returncode is None:
                self._idle.put_nowait(worker)
            else:
                self._meanwhile(self._recover(worker))

    async def _start(self) -> None:
        paths = [str(Path(__file__).resolve().parents[2]), *filter(None, sys.path)]
        worker = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "symident.edit.worker", str(self._niceness)),
            stdin=PIPE,
            stdout=PIPE,
            limit=_LONGEST_LINE,
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONPATH": os.pathsep.join(paths)},
            process_group=0,
        )
        self._running.add(worker)
        assert worker.stdout
        await worker.stdout.readline()
        self._idle.put_nowait(worker)

    async def _recover(self, worker: Process) -> None:
        """Drop a worker's job, and read past what is left of the answer."""
        assert worker.stdin and worker.stdout
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_STOP):
                worker.stdin.write(b"\n")
                while line := await worker.stdout.readline():
                    if line == b"\n":
                        self._idle.put_nowait(worker)
                        return
        await self._kill(worker)
        await self._start()

    async def _kill(self, worker: Process) -> None:
        """End a worker, with any program that it has started."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if hasattr(os, "killpg") and worker.returncode is None:
                os.killpg(worker.pid, signal.SIGKILL)
            else:
                worker.kill()
        await worker.communicate(b"")
        self._running.discard(worker)
