"""The caller's numbers, as the extension reads them. Nothing here writes to its argument."""

from __future__ import annotations

import importlib
import json
import operator
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._core import ModelError

if TYPE_CHECKING:
    import pandas as pd

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Listed: TypeAlias = Sequence[Any] | NDArray[Any]
Real: TypeAlias = float | np.number[Any]
# A count may be written as 1e6.
Whole: TypeAlias = int | Real
FilePath: TypeAlias = str | os.PathLike[str]


def floats(name: str, numbers: Any) -> Floats:
    """Real numbers of any type and layout, as float64. They are copied only if their type differs."""
    try:
        array = np.asarray(numbers)
        if array.dtype.kind in "biufO" and numbers is not None and not np.ma.is_masked(numbers):
            return np.require(array, np.float64, "A")
    except (TypeError, ValueError) as error:
        raise ModelError(f"{name}: this is not an array of numbers: {error}") from None
    kind = "masked entries" if np.ma.is_masked(numbers) else "None" if numbers is None else array.dtype
    raise ModelError(f"{name}: expected real numbers, but got {kind}")


def whole(name: str, number: Any) -> int:
    """A count or an index, which may be written as 1e6."""
    if isinstance(number, float | np.floating) and float(number).is_integer():
        number = int(number)
    if not hasattr(number, "__index__") or not 0 <= operator.index(number) < 2**64:
        raise ModelError(f"{name}: {number!r} is not allowed here; use a whole number, 0 or more")
    return operator.index(number)


def to_json(fields: dict[str, Any]) -> str:
    """The fields that are not None, with NumPy's values as plain ones."""
    given = {key: value.tolist() if hasattr(value, "tolist") else value for key, value in fields.items()}
    try:
        return json.dumps({key: value for key, value in given.items() if value is not None}, allow_nan=False)
    except ValueError:
        raise ModelError(f"some of {', '.join(fields)} are NaN or infinite; use finite numbers") from None


def optional(module: str) -> Any:
    """Imports a package that only some functions need."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ModuleNotFoundError(f"this needs {package}: pip install {package}", name=package) from error


def frame(columns: Any) -> pd.DataFrame:
    return optional("pandas").DataFrame(columns)
