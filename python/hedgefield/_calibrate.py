"""A shock's values, law and radius from its history."""

from __future__ import annotations

import os
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _core, _generated, _keywords
from ._arrays import FilePath, Floats, floats, to_json
from ._core import ModelError
from ._frames import index_levels, is_frame, table_data
from ._results import Result
from ._running import conditions


class Calibration(Result, _generated.CalibrateResult):
    """A fitted shock. Use it as `model.replace(shock=fit.shock, radius=fit.radius)`."""

    @property
    def shock(self) -> dict[str, Any]:
        """The [shock] section of a model."""
        return {key: self.fields[key] for key in ("values", "law", "last") if self.fields[key] is not None}


@_keywords.documented(_generated.CalibrateOptions)
def calibrate(
    data: FilePath | ArrayLike,
    column: str | None = None,
    *,
    order: float = 1.0,
    threads: int | None = None,
    **keywords: Unpack[_generated.CalibrateOptions],
) -> Calibration:
    """Fits a law to the latest `window` observations, and a radius that covers the next `window`.

    `data` is a table's path, a frame, an array from oldest to newest, or a pandas Series, which is sorted by
    its index as a file is by its dates. NaN marks a missing observation. `order` is that of the
    Wasserstein distance.
    """
    options = _keywords.checked(_generated.CalibrateOptions, keywords)
    if isinstance(data, str | os.PathLike) or is_frame(data):
        source: str | bytes | tuple[Floats, list[tuple[str, list[str]]]] = table_data(data)
    elif column is not None or options.keys() & {"last_line", "decimal", "zero"}:
        raise ModelError("column, last_line, decimal and zero are for tables; pass the series, as df[name]")
    elif np.ndim(data) != 1:
        raise ModelError(f"data: it has shape {np.shape(data)}; pass one series, a frame, or a table's path")
    else:
        source = _series(data)
    # What is compared with a cell is text.
    options |= {key: str(options[key]) for key in options.keys() & {"from", "until"}}
    options["where"] = {name: str(cell) for name, cell in options.get("where", {}).items()}
    options["missing"] = [str(code) for code in np.atleast_1d(np.asarray(options.get("missing", []), object))]
    with conditions(threads, False) as how:
        return Calibration._of(_core.calibrate(source, to_json({"column": column, **options}), order, how))


def _series(data: Any) -> tuple[Floats, list[tuple[str, list[str]]]]:
    """The numbers, and the name and the labels of each level of their index."""
    if not hasattr(data, "isna"):
        return floats("data", data), []
    levels = index_levels(data.index) if hasattr(data, "index") else []
    labels = [(name, [str(label) for label in level.astype(str).tolist()]) for name, level in levels]
    return floats("data", data.to_numpy(object, na_value=np.nan)), labels
