"""Run long native calls in another process, which can be stopped when time runs out."""

import math
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from symident import budget
from symident.errors import OutOfTimeError, UnsettledError

T = TypeVar("T")


def run_program(command: Sequence[str], data: bytes, env: Mapping[str, str] | None = None) -> bytes:
    """Feed a program and return its output. A time-out or an interrupt kills it."""
    budget.check()
    left = budget.remaining()
    try:
        done = subprocess.run(
            command,
            input=data,
            capture_output=True,
            timeout=min(left, 1e6) if math.isfinite(left) else None,
            env=env,
            check=True,
        )
    except subprocess.TimeoutExpired:
        raise OutOfTimeError("The time allowed ran out.") from None
    except (OSError, subprocess.CalledProcessError) as error:
        name = Path(command[0]).name
        raise UnsettledError(f"A helper process ({name}) failed: {error!s:.200}") from None
    return done.stdout


def call(function: Callable[..., T], *args: Any, heavy: bool) -> T:
    """Call a module-level function here, or in a new process if it is heavy and time is limited.

    Starting a process costs about 0.15 s, so callers say `heavy` from about 0.3 s of work.
    """
    budget.check()
    if not heavy or not math.isfinite(budget.remaining()):
        return function(*args)
    paths = [str(Path(__file__).resolve().parents[2]), *filter(None, sys.path)]
    output = run_program(
        [sys.executable, "-P", "-m", __name__],
        pickle.dumps((function, args)),
        os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
    )
    result: T = pickle.loads(output)
    return result


if __name__ == "__main__":
    _function, _args = pickle.load(sys.stdin.buffer)
    pickle.dump(_function(*_args), sys.stdout.buffer)
