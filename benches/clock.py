"""The least time of a call, taken in a process of its own so that it can be cut short."""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import TypeAlias

from inputs import Task

# A call is repeated this often, or until it has had PATIENCE seconds. `time_call` does the same.
REPEATS = 5
PATIENCE = 0.5


@dataclass(frozen=True)
class Timing:
    seconds: float
    value: float | None = None  # the answer, to check against the others'
    megabytes: float | None = None
    over: bool = False  # it was stopped after `seconds`


# A call returns its answer, or its own timing if only a part of it counts.
Call: TypeAlias = Callable[[], float | Timing]
# Does what is not timed: loading and compiling.
Prepare: TypeAlias = Callable[[Task], Call]


def least(once: Callable[[], Timing]) -> Timing:
    began, timings = time.perf_counter(), [once()]
    while len(timings) < REPEATS and time.perf_counter() - began < PATIENCE:
        timings.append(once())
    return min(timings, key=lambda timing: timing.seconds)


def in_child(prepare: Prepare, task: Task, limit: float | None = None) -> Timing:
    def work(pipe: Connection) -> None:
        # Two OpenMP threads that start on one core spin against each other, which can cost a peer 100-fold.
        os.environ["OMP_PROC_BIND"] = "true"
        call = prepare(task)

        def once() -> Timing:
            # With no handler, the alarm ends the process even inside compiled code.
            signal.setitimer(signal.ITIMER_REAL, limit or 0)
            began = time.perf_counter()
            answer = call()
            seconds = time.perf_counter() - began
            signal.setitimer(signal.ITIMER_REAL, 0)
            return answer if isinstance(answer, Timing) else Timing(seconds, float(answer))

        pipe.send(least(once))

    reader, writer = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=work, args=(writer,))
    child.start()
    child.join()
    if reader.poll():
        timing: Timing = reader.recv()
        return timing
    if limit and child.exitcode == -signal.SIGALRM:
        return Timing(limit, over=True)
    raise ChildProcessError(f"the process that timed `{task.call}` ended with {child.exitcode}")
