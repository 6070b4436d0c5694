"""Studies over many settings of a model, and searches, here or on any executor."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

from . import _core
from ._arrays import FilePath, whole
from ._core import ModelError
from ._keys import Change, full_key, to_toml
from ._results import Study, Sweep, WithFiles
from ._running import Conditions, ModelWarning, Progress, conditions, orderly_termination, warn

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ._commands import Commands
    from ._functions import Functions

# Dotted keys, each with its values as TOML.
Swept: TypeAlias = list[tuple[str, list[str]]]
# Some settings, each with the numbers of some of its units.
Units: TypeAlias = list[tuple[int, list[int]]]
# Some units of a search: each one's round and place, with the numbers that it tries.
SearchUnits: TypeAlias = list[tuple[tuple[int, int], list[float]]]
# What a model's functions return at some fixed cases.
Fingerprint: TypeAlias = list[list[float]]

# Does some units of a model's study or search, and returns their results.
Task: TypeAlias = "Callable[[Commands[Any], Any, Any, Conditions], bytes]"

RunnerT = TypeVar("RunnerT", _core.Runner, _core.Search)
FoundT = TypeVar("FoundT", bound=WithFiles)

# The studies and searches that hold a folder.
_running: set[_core.Runner | _core.Search] = set()


class Recipe(NamedTuple):
    """What the extension builds each setting from. An MDP has no text."""

    native: _core.Model
    name: str
    text: str
    changes: list[Change]
    functions: Functions | None
    swept: Swept


def sweep(
    model: Commands[Any],
    values: Mapping[str, Iterable[Any]] | None = None,
    /,
    *,
    seeds: int | None = None,
    executor: Executor | None = None,
    out: FilePath | None = None,
    fresh: bool = False,
    tasks: int | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> Sweep | Any:
    """Runs the model's study for every combination of `values`, whose keys are those of `Model.replace`.

    `seeds` is the number of learning runs in each. With an `executor`, the work goes to it in up to `tasks`
    pieces, each on `threads` threads (1 by default); the results are the same to the last bit. With `out`,
    the files are kept in that folder, and a sweep that was stopped resumes there unless `fresh`.
    It returns a `Sweep`, or a plain `Study` if no key is swept.
    """
    if not isinstance(values, Mapping | None):
        raise TypeError("sweep takes a dict of keys and their values, such as {'radius': [0, 0.1]}")
    tasks = _counted(tasks)
    model = model._for("learn", {} if seeds is None else {"learn.seeds": whole("seeds", seeds)})
    keys = model.to_dict()
    swept = [_listed(full_key(word, keys, "learn"), given) for word, given in (values or {}).items()]
    return study(model, swept, out, fresh, threads, progress, executor, tasks)


def _counted(tasks: int | None) -> int | None:
    if tasks is not None and (tasks := whole("tasks", tasks)) < 1:
        raise ModelError(f"tasks: {tasks} is not allowed; use 1 or more")
    return tasks


def _listed(key: str, values: Iterable[Any]) -> tuple[str, list[str]]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise ModelError(f"{key}: a sweep needs a list of values; write [{values!r}] for one")
    return key, [to_toml(value, key) for value in values]


def study(
    model: Commands[Any],
    swept: Swept,
    out: FilePath | None,
    fresh: bool,
    threads: int | None,
    progress: Progress,
    executor: Executor | None = None,
    tasks: int | None = None,
    figures: Sequence[str] = (),
) -> Study:
    """Does a study's unfinished units, and writes it. If any key is swept, it is a `Sweep`."""
    with _workplace(out, threads, progress) as (folder, how):
        with _holding(_core.Runner(model._recipe(swept), folder, fresh, how)) as runner:
            for warning in runner.warnings():
                if warning not in model._native.warnings():
                    warn(warning, ModelWarning)
            if executor is not None:
                job = _study_task, model, model._native.fingerprint(), swept, how.threads or 1
                _share_out(runner.record, runner.tasks(tasks), executor, job, how, "sweeping")
            reply = runner.finish(names(figures), how)
        return _gathered(Sweep if reply["result"] == "SweepResult" else Study, reply, out)


def search(
    kind: type[FoundT],
    model: Commands[Any],
    request: str,
    out: FilePath | None,
    fresh: bool,
    threads: int | None,
    progress: Progress,
    executor: Executor | None,
    tasks: int | None,
) -> FoundT:
    """Does a search's unfinished units, round by round, and writes its files."""
    tasks = _counted(tasks)
    with _workplace(out, threads, progress) as (folder, how):
        with _holding(_core.Search(model._native, request, folder, fresh)) as runner:
            if executor is not None:
                job = _search_task, model, model._native.fingerprint(), request, how.threads or 1
                while pending := runner.tasks(tasks):
                    _share_out(runner.record, pending, executor, job, how, "searching")
            reply = runner.finish(how)
        return _gathered(kind, reply, out)


def names(figures: Sequence[str]) -> list[str]:
    return figures.split(",") if isinstance(figures, str) else list(figures)


@contextmanager
def _workplace(
    out: FilePath | None, threads: int | None, progress: Progress
) -> Iterator[tuple[FilePath, Conditions]]:
    """The folder to work in, which without `out` lasts only as long as the work."""
    with ExitStack() as stack:
        stack.enter_context(orderly_termination())
        folder = stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out
        yield folder, stack.enter_context(conditions(threads, progress))


def _gathered(kind: type[FoundT], reply: _core.Reply, out: FilePath | None) -> FoundT:
    if out is None:
        reply["closing"] = ""
    result = kind._of(reply)
    result.contents = {path.name: path.read_bytes() for path in map(Path, result.fields["files"])}
    if out is None:
        result.fields["files"] = []
    return result


@contextmanager
def _holding(runner: RunnerT) -> Iterator[RunnerT]:
    """Frees the folder at the end, though a traceback may keep the study alive."""
    _running.add(runner)
    try:
        yield runner
    finally:
        _running.discard(runner)
        runner.close()


def _disown() -> None:
    """A forked worker that outlived a killed study would otherwise keep its folder locked."""
    while _running:
        _running.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)


def _share_out(
    record: Callable[[bytes], None],
    tasks: Sequence[Units | SearchUnits],
    executor: Executor,
    job: tuple[Task, Commands[Any], Fingerprint | None, Swept | str, int],
    how: Conditions,
    stage: str,
) -> None:
    from concurrent.futures import FIRST_COMPLETED, wait

    waiting = set()
    try:
        for units in tasks:
            waiting.add(executor.submit(_work, *job, units))
        while waiting:
            # The timeout lets Ctrl-C through and keeps the progress line moving.
            for future in wait(waiting, timeout=0.2, return_when=FIRST_COMPLETED).done:
                record(future.result())
                waiting.remove(future)
            if how.progress:
                how.progress(stage, len(tasks) - len(waiting), len(tasks))
    finally:
        for future in waiting:
            future.cancel()
        # What succeeded is stored before a failure or a signal is raised.
        for future in waiting:
            if future.done() and not future.cancelled() and future.exception() is None:
                record(future.result())


def _work(
    task: Task,
    model: Commands[Any],
    fingerprint: Fingerprint | None,
    request: Swept | str,
    threads: int,
    units: Units | SearchUnits,
) -> bytes:
    how = Conditions(threads, None)
    # Functions pickle by name, so a worker may have other code, or other globals, under that name.
    if fingerprint and (change := model._native.change_from(fingerprint, how)):
        raise ModelError(
            f"the model is not the same in a worker: {change}\n"
            "help: start the workers again, and give any number that the program changes in `parameters`"
        )
    return task(model, request, units, how)


def _study_task(model: Commands[Any], swept: Swept, units: Units, how: Conditions) -> bytes:
    return _core.work_apart(model._recipe(swept), units, how)


def _search_task(model: Commands[Any], request: str, units: SearchUnits, how: Conditions) -> bytes:
    return _core.search_apart(model._native, request, units, how)
