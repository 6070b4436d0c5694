"""A shock's values, law and radius from its history."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from datetime import date as Date
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import FilePath, Floats, floats, to_json, whole
from ._core import ModelError
from ._frames import index_levels, is_frame, table_data
from ._results import Result
from ._running import conditions


class Calibration(Result):
    """A fitted shock. Use it as `model.replace(shock=fit.shock, radius=fit.radius)`."""

    radius: float
    mean: float
    values: Floats
    law: Floats
    quantisation_error: float
    autocorrelation: float

    @property
    def shock(self) -> dict[str, Any]:
        """The [shock] section of a model."""
        return {key: self.fields[key] for key in ("values", "law", "last") if self.fields[key] is not None}


def calibrate(
    data: FilePath | ArrayLike,
    column: str | None = None,
    *,
    where: Mapping[str, str | float] | None = None,
    last_line: int | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date: str | None = None,
    date_order: Literal["day-first", "month-first", "year-first"] | None = None,
    from_: str | float | Date | None = None,
    until: str | float | Date | None = None,
    every: Literal["day", "week", "month", "quarter", "year"] | None = None,
    transform: Literal["difference", "ratio", "log-return"] | None = None,
    relative: bool = False,
    scale: float | None = None,
    shift: float | None = None,
    window: int = 26,
    confidence: float = 0.9,
    points: int = 5,
    persistent: bool = False,
    lowest: float | None = None,
    highest: float | None = None,
    order: float = 1.0,
    threads: int | None = None,
) -> Calibration:
    """Fits a law to the latest `window` observations, and a radius that covers the next `window`.

    `data` is a table's path, a frame, an array from oldest to newest, or a pandas Series, which is sorted by
    its index as a file is by its dates. NaN marks a missing observation. The keywords are the command's
    options, with `from_` for `--from`.
    """
    if isinstance(data, str | os.PathLike) or is_frame(data):
        source: str | bytes | tuple[Floats, list[tuple[str, list[str]]]] = table_data(data)
    elif any(option is not None for option in (column, last_line, decimal)):
        raise ModelError("column, last_line and decimal are for tables; pass the series itself, as df[name]")
    elif np.ndim(data) != 1:
        raise ModelError(f"data: it has shape {np.shape(data)}; pass one series, a frame, or a table's path")
    else:
        source = _series(data)
    codes: Any = [] if missing is None else np.atleast_1d(np.asarray(missing, object))
    options = {
        "column": column,
        "where": where and {name: str(cell) for name, cell in where.items()},
        "last_line": None if last_line is None else whole("last_line", last_line),
        "missing": [str(code) for code in codes],
        "decimal": decimal,
        "date": date,
        "date_order": date_order,
        "from": None if from_ is None else str(from_),
        "until": None if until is None else str(until),
        "every": every,
        "transform": transform,
        "relative": relative,
        "scale": scale,
        "shift": shift,
        "window": whole("window", window),
        "confidence": confidence,
        "points": whole("points", points),
        "persistent": persistent,
        "lowest": lowest,
        "highest": highest,
    }
    with conditions(threads, False) as how:
        return Calibration._of(_core.calibrate(source, to_json(options), order, how))


def _series(data: Any) -> tuple[Floats, list[tuple[str, list[str]]]]:
    """The numbers, and the name and the labels of each level of their index."""
    if not hasattr(data, "isna"):
        return floats("data", data), []
    levels = index_levels(data.index) if hasattr(data, "index") else []
    labels = [(name, [str(label) for label in level.astype(str).tolist()]) for name, level in levels]
    return floats("data", data.to_numpy(object, na_value=np.nan)), labels
