"""What surrounds a long call: its threads, its progress, its warnings and SIGTERM."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from ._arrays import whole
from ._core import ModelError

# Takes the stage's name, the work done, and the work in all if that is known.
Report: TypeAlias = Callable[[str, int, int | None], object]
Progress: TypeAlias = bool | Report | None

_MAX_THREADS = 1024
_DELAY = 0.4
_REDRAW = 0.2


class ModelWarning(UserWarning):
    """A model says what it probably does not mean, or its grid misleads."""


class ConvergenceWarning(UserWarning):
    """The planner stopped short of its tolerance, or a learner had too few updates."""


# The kinds of warning that are a ConvergenceWarning.
CONVERGENCE_KINDS = "unconverged", "too-few-updates", "reference-state", "doubtful-gain"


class Conditions(NamedTuple):
    threads: int | None
    progress: Report | None


class _Line:
    """One line of standard error, redrawn in place once a call has lasted."""

    def __init__(self) -> None:
        self.began = time.monotonic()
        self.due = self.began + _DELAY
        self.width = 0

    def __call__(self, stage: str, done: int, work: int | None) -> None:
        now = time.monotonic()
        if now >= self.due:
            self.due = now + _REDRAW
            share = f" {min(done / work, 1):.0%}" if work else ""
            self.draw(f"{stage or 'working'}{share} ({now - self.began:.0f} s)")

    def draw(self, text: str) -> None:
        if text or self.width:
            print(f"\r{text:{self.width}}", end="" if text else "\r", file=sys.stderr, flush=True)
        self.width = len(text)


@contextmanager
def conditions(threads: int | None, progress: Progress) -> Iterator[Conditions]:
    """By default, progress shows in a terminal or a notebook."""
    if threads is not None:
        threads = whole("threads", threads)
        if not 1 <= threads <= _MAX_THREADS:
            raise ModelError(f"threads: {threads} is not allowed; use 1 to {_MAX_THREADS}")
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    line = _Line()
    try:
        yield Conditions(threads, progress if callable(progress) else line if progress else None)
    finally:
        line.draw("")


@contextmanager
def orderly_termination() -> Iterator[None]:
    """Lets the block unwind, as on Ctrl-C, before SIGTERM ends the process. A program's own handler stays."""
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    process, caught = os.getpid(), False

    def release() -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if caught:
            signal.raise_signal(signal.SIGTERM)

    def handle(number: int, _: object) -> None:
        nonlocal caught
        first, caught = not caught, True
        if os.getpid() != process:  # A forked worker inherits the handler, but has nothing to store.
            release()
        elif first:
            raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, handle)
    try:
        yield
    finally:
        release()


def warn(message: str, category: type[Warning]) -> None:
    """Warns at the nearest line outside this package."""
    level, caller = 1, sys._getframe()
    while caller.f_back is not None and caller.f_globals.get("__package__") == __package__:
        level, caller = level + 1, caller.f_back
    warnings.warn(message, category, stacklevel=level)
