"""What `tune` and `frontier` ask for, and what they return."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _core, _generated, _plots
from ._arrays import Real, whole
from ._core import ModelError
from ._policy import Policy
from ._results import WithFiles

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from ._model import Model

# Each parameter's least and greatest value, and perhaps a step.
Spans: TypeAlias = Mapping[str, Sequence[Real]]


class Tuning(WithFiles, _generated.TuneResult):
    """A rule's best `parameters`, and its `loss` against the plan. `model` is the model with them."""

    model: Model

    def to_frame(self) -> pd.DataFrame:
        """One row for each trial of the search."""
        return self._table("tune")


class Frontier(WithFiles, _generated.FrontierResult):
    """The plans that trade one outcome against another, in `points`."""

    def policy(self, number: int) -> Policy:
        """The plan with this number in the table and the figure, from 1."""
        name = f"frontier-{whole('number', number)}.npz"
        if name not in self.contents:
            raise ModelError(f"there is no plan {number}; use 1 to {len(self.points)}")
        return Policy(_core.Policy.read(name, self.contents[name], None), None)

    def to_frame(self) -> pd.DataFrame:
        """One row for each plan on the frontier, and then for the model's own plan and each of its rules."""
        return self._table("frontier")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draws the frontier, with the model's own plan and its rules beside it."""
        series = {"best plans": ([own.x for own in self.points], [own.y for own in self.points])}
        series |= {own.name: ([own.x], [own.y]) for own in self.others}
        return _plots.lines(_plots.axes(ax, self.name, self.x, self.y), series, "o-")


def request(command: str, paths: int | None, seed: int, **fields: Any) -> str:
    """A search's request, as JSON."""
    counts = {"paths": None if paths is None else whole("paths", paths), "seed": whole("seed", seed)}
    for name, number in (counts | fields).items():
        if isinstance(number, int | float) and not 0 <= number < math.inf:
            raise ModelError(f"{name}: {number} is not allowed; use a finite number, 0 or more")
    return json.dumps({command: counts | fields})


def spans(over: Spans | None) -> list[str]:
    """Ranges as the command takes them."""
    try:
        ends = {name: [repr(float(end)) for end in _listed(span)] for name, span in (over or {}).items()}
    except (AttributeError, TypeError, ValueError):
        raise ModelError("over: give each parameter's range, as in {'on': (0.2, 0.9)}") from None
    return [f"{name}={':'.join(own)}" for name, own in ends.items()]


def _listed(span: Sequence[Real]) -> Sequence[Real]:
    if isinstance(span, str):
        raise TypeError
    return (span[0], span[-1], span.step) if isinstance(span, range) and span else span
