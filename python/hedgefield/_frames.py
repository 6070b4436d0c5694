"""Data frames, as the CSV that the extension reads from memory."""

from __future__ import annotations

import os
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


def is_frame(data: Any) -> bool:
    return hasattr(data, "to_csv") and hasattr(data, "columns")


def table_data(data: Any) -> str | bytes:
    """A table's path; or a frame as CSV, with its index as its first columns."""
    if isinstance(data, str | os.PathLike):
        return os.fsdecode(data)
    if not is_frame(data):
        raise TypeError(f"expected a path or a pandas data frame, not a {type(data).__name__}")
    levels = index_levels(data.index)
    data = data.reset_index(drop=True)
    for place, (name, level) in enumerate(level for level in levels if level[0] not in data.columns):
        data.insert(place, name, level, allow_duplicates=True)
    return bytes(data.to_csv(index=False), "utf-8")
