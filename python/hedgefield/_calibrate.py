"""A shock's values, law and radius from its history."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import FilePath, Floats, floats, optional, to_json, whole
from ._core import ModelError
from ._results import Result
from ._running import conditions

_DATED = ("datetime64", "datetime", "date", "period")
_PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}


class Calibration(Result):
    """A fitted shock. Use it as `model.replace(shock=fit.shock, radius=fit.radius)`."""

    radius: float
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
    date: str | None = None,
    date_order: Literal["day-first", "month-first"] | None = None,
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

    `data` is the path of a table, an array from oldest to newest, or a pandas Series, which is sorted by its
    dates if its index has them. NaN marks a missing observation. The keywords are the command's options.
    """
    if isinstance(data, str | os.PathLike):
        source: FilePath | Floats = data
    elif any(option is not None for option in (column, where, date, date_order)):
        raise ModelError(
            "column, where, date and date_order are for files; pass the series itself, as df[name]"
        )
    else:
        source = _series(data, every)
    options = {
        "column": column,
        "where": where and {name: str(cell) for name, cell in where.items()},
        "date": date,
        "date_order": date_order,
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


def _series(data: Any, every: str | None) -> Floats:
    if np.ndim(data) != 1:
        raise ModelError(f"data: it has shape {np.shape(data)}; pass one series, or the path of a table")
    if getattr(getattr(data, "index", None), "inferred_type", None) in _DATED:
        data = _in_order(data, every)
    elif every is not None:
        raise ModelError("every: thinning needs dates; pass a Series with a DatetimeIndex, or a file")
    return floats("data", data.to_numpy(object, na_value=np.nan) if hasattr(data, "isna") else data)


def _in_order(series: Any, every: str | None) -> Any:
    index = series.index
    dates = index.to_timestamp() if index.inferred_type == "period" else optional("pandas").to_datetime(index)
    if dates.hasnans or dates.has_duplicates:
        raise ModelError("data: some dates are missing or repeated; select one row for each date")
    series = series.set_axis(dates).sort_index()
    if every is None or every not in _PERIODS:
        return series
    return series.groupby(series.index.tz_localize(None).to_period(_PERIODS[every])).last()
