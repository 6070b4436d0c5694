"""What `learn` returns: the runs, their Q, and the table that they learned on."""

from __future__ import annotations

import functools
import io
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core, _generated, _plots
from ._arrays import Floats, Integers, frame, optional
from ._layout import Layout
from ._results import PolicyT, Result
from ._running import conditions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Pairs(NamedTuple):
    """A Q as the extension gives it: a list of pairs of a state and a choice."""

    states: NDArray[Any]
    choices: NDArray[Any]
    values: Floats
    visits: NDArray[Any]
    greedy: NDArray[Any]

    def arrays(self, has_steps: bool) -> tuple[Floats, Integers, Integers]:
        """Q and the visits by state and choice, and each state's greedy choice."""
        if not self.values.size:
            raise _core.ModelError("a policy that was learned from calls has no Q")
        q, visits = (
            by_choice(self.states, self.choices, own.reshape(-1, len(self.states)).T, missing)
            for own, missing in [(self.values, math.nan), (self.visits.astype(np.int64), 0)]
        )
        greedy = np.full((q.shape[2], q.shape[0]), -1)
        greedy[:, np.unique(self.states)] = self.greedy.reshape(len(greedy), -1)
        steps = slice(None) if has_steps else 0
        return np.moveaxis(q, 2, 0)[steps], np.moveaxis(visits, 2, 0)[steps], greedy[steps]


def by_choice(
    states: NDArray[Any], choices: NDArray[Any], rows: NDArray[Any], missing: float
) -> NDArray[Any]:
    """A row for each pair, laid out by state and choice."""
    spread = np.full((states.max() + 1, choices.max() + 1, *rows.shape[1:]), missing, rows.dtype)
    spread[states, choices] = rows
    return spread


class Checkpoint(NamedTuple):
    """A run on its way. The arrays are as in `Learning`."""

    seed: int
    updates: int
    q: Floats
    visits: Integers
    greedy: Integers


Callback: TypeAlias = Callable[[Checkpoint], object]


def at_checkpoints(callback: Callback, has_steps: bool) -> Callable[[int, int, Any], object]:
    return lambda seed, updates, pairs: callback(Checkpoint(seed, updates, *Pairs(*pairs).arrays(has_steps)))


class Table(NamedTuple):
    """One step of a model, by point (or an MDP's state) and choice. A missing choice has NaN payoffs.

    With values V, a pair's outcomes are `payoffs + discount * (weights * V[successors]).sum(-1)`.
    """

    payoffs: Floats  # (points, choices, shocks)
    successors: Integers  # (points, choices, shocks, most successors)
    weights: Floats  # the same
    shares: Floats | None  # (points, states, *groups)
    policies: Floats | None  # (points, choices, states, *groups, actions)
    levers: dict[str, Floats]  # each (points, choices, *its groups)


def table_of(source: _core.Model | _core.Policy, layout: Layout | None) -> Table:
    with conditions(None, None) as how:
        flat = _core.tabulate(source, how)
    pairs, shape = len(flat["states"]), flat["shape"]
    spread = functools.partial(by_choice, flat["states"], flat["choices"])
    step = (
        spread(flat["payoffs"].reshape(pairs, -1), math.nan),
        spread(flat["successors"].astype(np.int64).reshape(pairs, *shape), 0),
        spread(flat["weights"].reshape(pairs, *shape), 0),
    )
    if layout is None:
        return Table(*step, None, None, {})
    decisions = flat["decisions"].reshape(pairs, -1).T
    levers = {name: spread(own, math.nan) for name, own in layout.set_levers(decisions).items()}
    shares = layout.shares(flat["situations"].reshape(-1, layout.width).T)
    return Table(*step, shares, spread(layout.policy(decisions), math.nan), levers)


class Learning(Result, _generated.LearnResult, _generated.CallsResult, Generic[PolicyT]):
    """Some runs. `policy` is the first one's, and `policy_value` is that policy's own value.

    `q`, `visits` and `greedy` are the first run's too. Under a horizon each has a first axis for the step.
    From a simulator, `value` is measured on fresh calls, and `exception` is the first that it raised.
    """

    policy: PolicyT
    exception: Exception | None
    # A simulator's may be unknown.
    standard_error: float | None  # type: ignore[assignment]
    good: bool | None  # type: ignore[assignment]
    _pairs: Pairs

    @functools.cached_property
    def _arrays(self) -> tuple[Floats, Integers, Integers]:
        return self._pairs.arrays(self.horizon is not None)

    @property
    def q(self) -> Floats:
        """Q by grid point (or an MDP's state) and choice. It is NaN for a choice that the point lacks."""
        return self._arrays[0]

    @property
    def visits(self) -> Integers:
        """The updates of each entry of `q`."""
        return self._arrays[1]

    @property
    def greedy(self) -> Integers:
        """Each point's best choice by `q`. It is -1 at a point that a log never reached."""
        return self._arrays[2]

    def table(self) -> Table:
        """The table that was learned on, numbered as `q` is."""
        return table_of(self.policy._native, getattr(self.policy, "_layout", None))

    def to_frame(self, table: Literal["runs", "curves", "q"] = "runs") -> pd.DataFrame:
        """One row for each run; for each run and checkpoint; or for each pair, with its Q and its visits.

        Learning from calls has one row for each round in place of the first two.
        """
        if table == "q":
            with conditions(None, False) as how:
                text = _core.q_table(self.policy._native, self._pairs, how)
            return optional("pandas").read_csv(io.BytesIO(text))
        if "calls" in self.fields:
            return frame(self.fields["rounds"])
        if table == "curves":
            curves = self.fields["curves"]
            seeds, updates = np.meshgrid(self.seeds, curves["updates"], indexing="ij")
            columns = {"error": curves["errors"], "claimed_value": curves["claimed_values"]}
            numbers = {name: np.array(runs, float).ravel() for name, runs in columns.items()}
            return frame({"seed": seeds.ravel(), "updates": updates.ravel(), **numbers})
        if table != "runs":
            raise _core.ModelError(f"a learning run has no table {table!r}; it has runs, curves and q")
        columns = {"seed": self.seeds, "error": np.array(self.errors, float)}
        if "gains" not in self.fields:
            return frame({**columns, "value": self.learned_values, "claimed_value": self.claimed_values})
        low, high = np.array([ends or [math.nan] * 2 for ends in self.fields["gain_intervals"]]).T
        return frame({**columns, "gain": self.gains, "low": low, "high": high})

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draws the learning curve: the runs' errors or, without the exact answer, what Q claims.

        From calls, it is each round's value on its fit.
        """
        if "calls" in self.fields:
            rounds = [(own.calls, own.value) for own in self.rounds] or [(self.calls, self.fitted_value)]
            calls, values = np.array(rounds).T
            ax = _plots.axes(ax, self.name, "calls", f"worst-case {self.sense}")
            return _plots.curves(ax, {"on the fit": (calls, values[None])}, logarithmic=False)
        curves = self.fields["curves"]
        side = "distance from the exact answer" if self.measured else f"{self.sense} that Q claims"
        runs = np.array(curves["errors" if self.measured else "claimed_values"], float)
        ax = _plots.axes(ax, self.name, "updates", side)
        name = f"seed {self.seeds[0]}" if len(runs) == 1 else f"{len(runs)} runs: median, 10% to 90%"
        return _plots.curves(ax, {name: (curves["updates"], runs)}, logarithmic=self.measured)
