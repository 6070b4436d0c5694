"""A log, given as a path or a data frame, as the file that the extension reads."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any


@contextmanager
def as_file(log: Any) -> Iterator[str]:
    """The path of a log. A frame is written out, with its index if that has a name or holds dates."""
    if isinstance(log, str | os.PathLike):
        yield os.fspath(log)
        return
    if not hasattr(log, "to_csv"):
        raise TypeError(f"expected a path or a pandas data frame, not a {type(log).__name__}")
    import tempfile

    if log.index.dtype.kind == "M" and log.index.name is None:
        log = log.rename_axis("date")
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "frame.csv")
        log.to_csv(path, index=any(log.index.names))
        yield path


@contextmanager
def with_log(changes: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Changes in which `log` is a path, and brings its schedule with it."""
    if changes.get("log") is None:
        yield changes
        return
    with as_file(changes["log"]) as path:
        yield {"schedule": "log", **changes, "log": path}
