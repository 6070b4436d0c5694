"""A log, given as a path or a data frame, as the file that the extension reads."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any


def index_levels(index: Any) -> list[tuple[str, Any]]:
    """Each level of a pandas index with its name, in a form whose text the extension can read as a time.

    The plain count of rows that pandas gives by default is no level.
    """
    if type(index).__name__ == "RangeIndex" and index.name is None and index.start in (0, len(index) - 1):
        return []
    levels = []
    for level in map(index.get_level_values, range(index.nlevels)):
        name = "" if level.name is None else str(level.name)
        if level.inferred_type == "period" and hasattr(level, "to_timestamp"):
            levels.append((name, level.to_timestamp()))
        elif level.dtype.kind == "m":
            levels.append(("step", level.total_seconds()))
        else:
            levels.append((name, level))
    return levels


@contextmanager
def as_file(log: Any) -> Iterator[str]:
    """The path of a log. A frame is written out, with its index as its first columns."""
    if isinstance(log, str | os.PathLike):
        yield os.fspath(log)
        return
    if not hasattr(log, "to_csv"):
        raise TypeError(f"expected a path or a pandas data frame, not a {type(log).__name__}")
    import tempfile

    levels = index_levels(log.index)
    log = log.reset_index(drop=True)
    for place, (name, level) in enumerate(level for level in levels if level[0] not in log.columns):
        log.insert(place, name or str(place + 1), level, allow_duplicates=True)
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "frame.csv")
        log.to_csv(path, index=False)
        yield path


@contextmanager
def with_log(changes: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Changes in which `log` is a path, and brings its schedule with it."""
    if changes.get("log") is None:
        yield changes
        return
    with as_file(changes["log"]) as path:
        yield {"schedule": "log", **changes, "log": path}
