"""Worker processes that stay warm. One whose job is dropped gets a moment to stop, or is killed."""

import asyncio
import contextlib
import json
import os
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Awaitable, Callable
from pathlib import Path

_SECONDS_TO_STOP = 3.0
_LONGEST_LINE = 2**28
_STOPPED = {"error": "The work stopped, perhaps for lack of memory."}


class Pool:
    """Some workers, which the system runs at one priority. 0 is the usual one, and 19 the least."""

    def __init__(self, size: int, niceness: int) -> None:
        self._niceness = niceness
        self._running: set[Process] = set()
        self._recoveries: set[asyncio.Task[None]] = set()
        self._idle: asyncio.LifoQueue[Process | None] = asyncio.LifoQueue()
        """The warmest is last. None stands for one that is not yet started."""
        for _ in range(size):
            self._idle.put_nowait(None)

    async def start(self) -> None:
        """Start every worker, ahead of its first job."""
        for _ in [self._idle.get_nowait() for _ in range(self._idle.qsize())]:
            self._idle.put_nowait(await self._started())

    async def run(self, job: bytes, deliver: Callable[[bytes], Awaitable[None]]) -> None:
        """Deliver each line of a job's answer. Cancelling this drops the job."""
        worker, is_busy = await self._idle.get(), False
        try:
            if worker is None or worker.returncode is not None:
                worker = await self._started()
            assert worker.stdin and worker.stdout
            worker.stdin.write(job + b"\n")
            is_busy = True
            while (line := await worker.stdout.readline()) != b"\n":
                if not line.endswith(b"\n"):
                    await deliver(json.dumps(_STOPPED).encode() + b"\n")
                    return
                await deliver(line)
            is_busy = False
        finally:
            if worker and is_busy:
                recovery = asyncio.create_task(self._recover(worker))
                self._recoveries.add(recovery)
                recovery.add_done_callback(self._recoveries.discard)
            else:
                self._idle.put_nowait(worker)

    async def close(self) -> None:
        for recovery in self._recoveries:
            recovery.cancel()
        await asyncio.gather(*self._recoveries, return_exceptions=True)
        await asyncio.gather(*map(self._kill, list(self._running)))

    async def _started(self) -> Process:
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
        return worker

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
        self._idle.put_nowait(await self._started())

    async def _kill(self, worker: Process) -> None:
        """End a worker, with any program that it has started."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if hasattr(os, "killpg") and worker.returncode is None:
                os.killpg(worker.pid, signal.SIGKILL)
            else:
                worker.kill()
        await worker.communicate(b"")
        self._running.discard(worker)
