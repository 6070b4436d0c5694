"""What to do in an ordinary MDP."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _plots
from ._arrays import Floats, frame, to_json, whole
from ._core import ModelError
from ._generated import simulate_options
from ._keywords import checked
from ._policy import AnyPolicy
from ._results import MdpDecision, MdpSimulation
from ._running import Progress, conditions
from ._tables import Rows

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def labels(table: _core.Table) -> list[NDArray[Any]]:
    """The labels of an MDP's states, and of its actions."""
    return [
        np.array(names) if isinstance(names, list) else names.astype(np.int64) for names in table.labels()
    ]


def check_label(table: _core.Table, state: Any) -> None:
    """Refuses a float that could stand for several states, as 1.10 could for "1.1" and "1.10"."""
    if not isinstance(state, float | np.floating) or not isinstance(names := table.labels()[0], list):
        return
    alike = []
    for name in names:
        with suppress(ValueError):
            alike += [name] if float(name) == state else []
    if len(alike) > 1:
        raise ModelError(
            f"the number {state} could be the state {' or '.join(map(repr, alike))}; give it as text"
        )


class MdpPolicy(AnyPolicy):
    """An MDP's policy. As an array, it is each state's action at the first step."""

    @cached_property
    def _table(self) -> _core.Table:
        table = self._native.table()
        assert table is not None
        return table

    @cached_property
    def _labels(self) -> list[NDArray[Any]]:
        return labels(self._table)

    @cached_property
    def _lists(self) -> tuple[Floats, NDArray[Any], Floats]:
        values, actions, relative = self._native.lists()
        stages = self.horizon or 1
        return values.reshape(stages, -1), actions.reshape(stages, -1), relative

    @property
    def states(self) -> NDArray[Any]:
        """The states' labels, in the order of every array."""
        return self._labels[0].copy()

    @property
    def relative_values(self) -> Floats | None:
        """Under the average criterion, what it is worth to start in each state."""
        return self._lists[2].copy() if self._lists[2].size else None

    def values(self, step: int = 0) -> Floats:
        """Each state's value, or its gain under the average criterion."""
        return np.array(self._lists[0][self._stage(step)])

    def act(self, states: Any = None, step: int = 0) -> Any:
        """The action in a state, in each of an array of states, or by default in all. Both are labels."""
        choices = self._lists[1][self._stage(step)]
        return self._labels[1][choices if states is None else choices[self._places(states)]]

    def decide(self, state: Any = None, step: int = 0) -> MdpDecision:
        """The `action` in one state (by default the start), its `value`, and all the `action_values`."""
        request = to_json({"start": self._start(state), "step": self._stage(step)})
        with conditions(None, False) as how:
            return MdpDecision._of(self._native.decide(request, None, how))

    def simulate(
        self,
        paths: int | None = None,
        *,
        start: Any = None,
        seed: int = 0,
        adversary: bool = False,
        threads: int | None = None,
        progress: Progress = None,
    ) -> MdpSimulation:
        """Follows the policy, and gives its `value` with a `standard_error`.

        It follows the reference rows or, with `adversary`, those that nature picks.
        """
        given = {"paths": paths, "start": self._start(start), "seed": seed, "adversary": adversary}
        request = checked(simulate_options, given)
        with conditions(threads, progress) as how:
            return MdpSimulation._of(self._native.simulate(to_json(request), [], None, how))

    def worst_rows(self, step: int = 0) -> pd.DataFrame:
        """The rows that nature picks against the policy's values, as a frame that `load` reads as an MDP."""
        rows, (states, actions) = Rows.of(self._table), self._labels
        lengths = np.diff(rows.ends)
        return frame(
            {
                "state": states[rows.owners.repeat(lengths)],
                "action": actions[rows.choices.repeat(lengths)],
                "next_state": states[rows.successors],
                "probability": self._native.worst_rows(self._stage(step)),
                self.sense: rows.payoffs,
                "reference": rows.probabilities,
            }
        )

    def to_frame(self, step: int = 0) -> pd.DataFrame:
        """One row for each state, with its action and value."""
        relative = {} if self.relative_values is None else {"relative_value": self.relative_values}
        return frame(
            {"state": self.states, "action": self.act(step=step), "value": self.values(step), **relative}
        )

    def plot(self, *, step: int = 0, ax: Axes | None = None) -> Axes:
        """Draws each state's value, or its relative value, coloured by its action."""
        relative, actions = self.relative_values, self.act(step=step)
        values = self.values(step) if relative is None else relative
        ax = _plots.axes(ax, self.name, "state", self.sense if relative is None else f"relative {self.sense}")
        places = {f"action {action}": np.flatnonzero(actions == action) for action in np.unique(actions)}
        return _plots.lines(ax, {name: (at, values[at]) for name, at in places.items()}, ".")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.act(), dtype)

    def _start(self, state: Any) -> list[str] | None:
        return None if state is None else [self._text(state)]

    def _text(self, state: Any) -> str:
        check_label(self._table, state)
        return str(state)

    def _stage(self, step: int) -> int:
        if self.horizon is not None and whole("step", step) >= self.horizon:
            raise ModelError(f"step: the policy has no step {step}; use 0 to {self.horizon - 1}")
        return whole("step", step) if self.horizon else 0

    @cached_property
    def _order(self) -> NDArray[np.intp]:
        return np.argsort(self._labels[0], kind="stable")

    def _places(self, states: Any) -> Any:
        known, wanted = self._labels[0], np.asarray(states)
        if wanted.dtype == bool:
            raise ModelError("states: True and False are not states; for a mask, use `policy.act()[mask]`")
        if wanted.dtype.kind != "O" and (wanted.dtype.kind == "U") == (known.dtype.kind == "U"):
            places = self._order[np.searchsorted(known, wanted, sorter=self._order).clip(max=len(known) - 1)]
            if (known[places] == wanted).all():
                return places
        # Some are spelt otherwise, as a number for a name.
        given = wanted.ravel().tolist()
        found = {state: self._table.find(self._text(state)) for state in dict.fromkeys(given)}
        for state in (state for state, place in found.items() if place is None):
            raise ModelError(f"states: there is no state {state!r}")
        return np.array([found[state] for state in given], np.intp).reshape(wanted.shape)
