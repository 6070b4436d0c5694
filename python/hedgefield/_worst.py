"""The worst case on its own."""

from __future__ import annotations

from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _core, _generated, _keywords
from ._arrays import Floats, floats, to_json
from ._core import ModelError
from ._running import conditions


class WorstCase(NamedTuple):
    """The worst mean of each row of outcomes, and the law that gives it."""

    means: Floats
    laws: Floats


@_keywords.documented(_generated.BallOptions)
def worst_case(
    outcomes: ArrayLike,
    law: ArrayLike,
    values: ArrayLike,
    radius: float,
    *,
    costs: bool = False,
    threads: int | None = None,
    **ambiguity: Unpack[_generated.BallOptions],
) -> WorstCase:
    """The least mean of `outcomes` over the laws within `radius` of `law`; with `costs`, the greatest.

    `outcomes` has shape (..., k), for a shock with k `values`, which are numbers or vectors.
    """
    rows, chances, places = floats("outcomes", outcomes), floats("law", law), floats("values", values)
    if (
        places.ndim not in (1, 2)
        or not rows.shape[-1:] == chances.shape == places.shape[:1]
        or not places.size
    ):
        shapes = f"outcomes {rows.shape}, law {chances.shape} and values {places.shape}"
        raise ModelError(f"the shapes of {shapes} do not fit; use (..., k), (k,), and (k,) or (k, d)")
    if not np.isfinite(rows).all():
        raise ModelError("outcomes: some are NaN or infinite; use finite numbers")
    options = to_json({"radius": radius, **_keywords.checked(_generated.BallOptions, ambiguity)})
    vectors = places.reshape(len(places), -1).tolist()
    with conditions(threads, False) as how:
        means, laws = _core.worst_case(
            (-rows if costs else rows).ravel(), chances.tolist(), vectors, options, how
        )
    return WorstCase((0.0 - means if costs else means).reshape(rows.shape[:-1])[()], laws.reshape(rows.shape))
