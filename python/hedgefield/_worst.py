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
    radius: ArrayLike,
    *,
    costs: bool = False,
    threads: int | None = None,
    **ambiguity: Unpack[_generated.BallOptions],
) -> WorstCase:
    """The least mean of `outcomes` over the laws within `radius` of `law`; with `costs`, the greatest.

    `outcomes` and `law` have shape (..., k), for a shock with k `values`, which are numbers or vectors.
    Their other axes and those of `radius` broadcast against each other.
    """
    rows, chances, places = floats("outcomes", outcomes), floats("law", law), floats("values", values)
    radii = floats("radius", radius)
    shapes = f"outcomes {rows.shape}, law {chances.shape}, values {places.shape} and radius {radii.shape}"
    misfit = ModelError(
        f"the shapes of {shapes} do not fit; use (..., k), (..., k), (k,) or (k, d), and (...)"
    )
    if (
        places.ndim not in (1, 2)
        or not rows.shape[-1:] == chances.shape[-1:] == places.shape[:1]
        or not places.size
    ):
        raise misfit
    try:
        balls = np.broadcast_shapes(chances.shape[:-1], radii.shape)
        cases, count = np.broadcast_shapes(rows.shape[:-1], balls), len(places)
    except ValueError:
        raise misfit from None
    if not np.isfinite(rows).all():
        raise ModelError("outcomes: some are NaN or infinite; use finite numbers")
    # The axes along which the ball varies go first, so that each ball has one stretch of rows.
    varies = np.not_equal((1,) * (len(cases) - len(balls)) + balls, 1)
    order = [*np.argsort(~varies, kind="stable"), len(cases)]
    rows = np.broadcast_to(-rows if costs else rows, (*cases, count)).transpose(order)
    centres, radii = np.broadcast_to(chances, (*balls, count)), np.broadcast_to(radii, balls)
    options = to_json(_keywords.checked(_generated.BallOptions, ambiguity))
    with conditions(threads, False) as how:
        means, laws = _core.worst_case(
            rows.ravel(),
            centres.ravel(),
            radii.ravel().tolist(),
            places.reshape(count, -1).tolist(),
            options,
            how,
        )
    back = np.argsort(order)
    means, laws = (
        means.reshape(rows.shape[:-1]).transpose(back[:-1]),
        laws.reshape(rows.shape).transpose(back),
    )
    return WorstCase((0.0 - means if costs else means)[()], laws)
