"""The observations and the levers so far, for a model with `[observe]`."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Floats
from ._core import ModelError
from ._layout import Layout, check_names


class Series(NamedTuple):
    """A history as the extension takes it: a row for each case, in each reading and in each lever entry."""

    cases: int
    readings: list[Floats]
    levers: list[Floats]


def series(history: Any, layout: Layout) -> tuple[tuple[int, ...], Series]:
    """The shape of the cases, and their numbers. An entry has shape (n, steps, *groups), or lacks the n."""
    if not layout.observations:
        raise ModelError("history: the model has no [observe]; give the population instead")
    shapes = layout.observations | layout.levers
    check_names("history", "lever or an observation", history, shapes)
    arrays: dict[str, Floats] = {}
    for name in history.keys():  # noqa: SIM118
        try:
            arrays[name] = own = np.asarray(history[name], np.float64)
        except (TypeError, ValueError):
            raise ModelError(f"history.{name}: this is no array of numbers; use NaN for a gap") from None
        groups = shapes[name]
        if own.ndim - len(groups) not in (1, 2) or own.shape[own.ndim - len(groups) :] != groups:
            wanted = ", ".join(["n", "steps", *map(str, groups)])
            raise ModelError(f"history.{name}: shape {own.shape} does not fit; give shape ({wanted})")
    for name in (name for name in layout.observations if arrays and name not in arrays):
        raise ModelError(f"history: `{name}` is missing; give it, with NaN for what has not come in")
    found = {own.shape[: own.ndim - len(shapes[name]) - 1] for name, own in arrays.items()} or {()}
    if len(found) > 1:
        raise ModelError(
            "history: its arrays differ in their number of cases; give each a row for every case"
        )
    cases = found.pop()

    def entries(kind: dict[str, tuple[int, ...]]) -> list[Floats]:
        counts = {name: math.prod(shape) for name, shape in kind.items()}
        return [
            column.copy()
            for name, count in counts.items()
            for column in arrays.get(name, np.empty(0)).reshape(-1, count).T
        ]

    return cases, Series(math.prod(cases), entries(layout.observations), entries(layout.levers))


def recalled(situations: Floats, step: int, layout: Layout) -> dict[str, Floats]:
    """A history with the few latest numbers that some situations remember, and NaN in place of the rest."""
    cases, spans, history = situations.shape[1], iter(layout.recalled), {}
    for name, shape in (layout.observations | layout.levers).items():
        own = np.full((cases, step + 1, math.prod(shape)), np.nan)
        for entry, (start, end, ago) in zip(range(own.shape[2]), spans, strict=False):
            steps = np.arange(step - ago, -1, -1)[: end - start]
            own[:, steps, entry] = situations[start : start + len(steps)].T
        history[name] = own.reshape(cases, step + 1, *shape)
    # Today has a column only if a reading about it can have come in.
    holds_today = any(ago == 0 for *_, ago in layout.recalled)
    return history if holds_today else {name: own[:, :step] for name, own in history.items()}
