"""What all policies share, and what to do with a population."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core, _keywords, _plots
from ._arrays import FilePath, Floats, floats, frame, whole
from ._core import ModelError
from ._generated import act_options, simulate_options, world_keys
from ._keys import to_changes
from ._populations import place, population, populations, split_request
from ._results import Decision, Simulation
from ._running import ModelWarning, Progress, conditions, warn

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from ._model import Model


class Grid(NamedTuple):
    """A policy at the points of its grid. A persistent shock repeats each point for each of `lasts`."""

    shares: Floats  # (points, states)
    values: Floats  # (points,)
    choices: Floats  # (points, states, actions)


class AnyPolicy:
    """What both kinds of policy have. No value is further than `error_bound` from the exact one."""

    def __init__(self, native: _core.Policy, model: Model | None = None) -> None:
        self._native, self._model = native, model
        self._outline = json.loads(native.outline())
        self.name: str = self._outline["name"]
        self.sense: str = self._outline["sense"]
        self.horizon: int | None = self._outline["horizon"]
        self.converged: bool = self._outline["converged"]
        bound = self._outline["error_bound"]
        self.error_bound: float = math.inf if bound is None else bound

    def save(self, path: FilePath) -> None:
        """Writes the .npz file that `load_policy`, the command line and NumPy open."""
        self._native.save(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (type(self), self._native.to_bytes(), self._model)

    def __repr__(self) -> str:
        status = "" if self.converged else ", not converged"
        return f"<{type(self).__name__} for {self.name!r}: error bound {self.error_bound:.2g}{status}>"


def _unpickle(kind: type[AnyPolicy], saved: bytes, model: Model | None) -> AnyPolicy:
    return kind(_core.Policy.read("the pickle", saved, model._native if model else None), model)


class Policy(AnyPolicy):
    """A population's policy. It decides at any population, by one real step and then the grid's values."""

    @property
    def states(self) -> list[str]:
        """The states' names, in the order of every array."""
        return list(self._outline["states"])

    @property
    def actions(self) -> list[str]:
        """The actions' names, in the order of every array."""
        return list(self._outline["actions"])

    @property
    def lasts(self) -> Floats | None:
        """With a persistent shock, its values: (k,) numbers or (k, d) vectors."""
        values = np.array(self._outline["shock_values"], float)
        return (values[:, 0] if values.shape[1] == 1 else values) if self._outline["persistent"] else None

    def act(
        self,
        shares: Any,
        step: int = 0,
        *,
        last: Any = None,
        threads: int | None = None,
        progress: Progress = None,
    ) -> Floats:
        """The share of each state that takes each action: (n, states) gives (n, states, actions).

        A row is shares that sum to 1, or whole head counts. A dict or a data frame is read by the states'
        names. `step` counts from 0 under a horizon.
        `last` is the value of the latest shock, or one for each population; by default, the model's.
        """
        rows = populations("shares", shares, self.states)
        with conditions(threads, progress) as how:
            choices = self._native.act(rows.ravel(), self._lasts(last), whole("step", step), how)
        if self._outline["from_log"] and (count := sum(self._native.unreached(rows.ravel()))):
            warn(f"the policy's log never reached {count} of these populations; see `reached`", ModelWarning)
        if self._outline["complaint"]:
            warn(f"this plan failed its check. {self._outline['complaint']}", ModelWarning)
        elif rows.size and self._outline.pop("unchecked", False):
            # A default grid that was never simulated is checked at the first population put to it.
            first = rows.reshape(-1, len(self.states))[0]
            self.decide(first, step, last=next(iter(self._lasts(last)), None))
        return choices.reshape(*rows.shape, len(self.actions))

    def reached(self, shares: Any) -> NDArray[np.bool_]:
        """For each population, False if the policy was learned from a log that never reached it."""
        rows = populations("shares", shares, self.states)
        return ~np.array(self._native.unreached(rows.ravel()), bool).reshape(rows.shape[:-1])

    def decide(self, shares: Any = None, step: int = 0, *, last: Any = None) -> Decision:
        """The decision at one population (by default the start), with its value, worst law and runner-up."""
        if shares is None and self._outline["start"] is None:
            raise ModelError("shares: the model has no `start`, so a population is needed")
        request, _ = split_request(act_options, {"start": shares, "last": last, "step": step}, self.states)
        with conditions(None, False) as how:
            return Decision._of(self._native.decide(request, how))

    @_keywords.request(simulate_options, world_keys)
    def simulate(
        self,
        /,
        paths: int | None = None,
        *,
        threads: int | None = None,
        progress: Progress = None,
        **keywords: Any,
    ) -> Simulation:
        """Follows the policy on the unrounded model: under the reference law, `law`, or the `adversary`.

        Other keywords change the model, as in `Model.replace`: the plan stays, and meets a changed world.
        """
        request, changed = split_request(simulate_options, {"paths": paths, **keywords}, self.states)
        changes = to_changes(changed, _core.keys_in(self._native.text())) if changed else []
        functions = self._model._functions if self._model else None
        with conditions(threads, progress) as how:
            return Simulation._of(self._native.simulate(request, changes, functions, how))

    def grid(self, step: int = 0) -> Grid:
        """Each grid point's shares, value and choice."""
        shares, values, choices = self._native.grid(whole("step", step))
        shape = len(values), len(self.states)
        return Grid(shares.reshape(shape), values, choices.reshape(*shape, -1))

    def to_frame(self, step: int = 0) -> pd.DataFrame:
        """One row for each grid point, with the columns of `solve --table`."""
        shares, values, choices = self.grid(step)
        names = [f"share.{state}" for state in self.states]
        columns = [*shares.T]
        if (lasts := self.lasts) is not None:
            names += ["last"] if lasts.ndim == 1 else [f"last.{part}" for part in range(lasts.shape[1])]
            columns += [*np.tile(lasts.reshape(len(lasts), -1).T, len(values) // len(lasts))]
        names += ["value", *(f"policy.{state}.{action}" for state in self.states for action in self.actions)]
        return frame(dict(zip(names, [*columns, values, *choices.reshape(len(values), -1).T], strict=True)))

    def plot(
        self,
        state: str,
        at: Any = None,
        *,
        last: Any = None,
        most: float = 1.0,
        step: int = 0,
        ax: Axes | None = None,
    ) -> Axes:
        """Draws the share taking each action, as the share in `state` runs from 0 to `most`.

        The other states keep their proportions in `at`, which by default is the start, or else even.
        """
        varied = place("state", state, self.states)
        at = self._outline["start"] if at is None else at
        others = np.ones(len(self.states)) if at is None else population("at", at, self.states)
        others[varied] = 0
        if not others.sum() > 0:
            raise ModelError(f"at: nobody is outside `{state}`; give a population with somebody there")
        along = np.linspace(0, most, 201)
        shares = np.outer(1 - along, others / others.sum())
        shares[:, varied] = along
        taking = np.einsum("ns,nsa->an", shares, self.act(shares, step, last=last))
        ax = _plots.axes(ax, self.name, f"share in {state}", "share taking the action")
        return _plots.lines(
            ax, {name: (along, line) for name, line in zip(self.actions, taking, strict=True)}
        )

    def _lasts(self, last: Any) -> list[list[float]]:
        if last is None:
            return []
        given = floats("last", last)
        is_vector = given.shape[-1:] == (len(self._outline["shock_values"][0]),)
        rows: list[list[float]] = given.reshape(-1, given.shape[-1] if is_vector else 1).tolist()
        return rows
