"""What all policies share, and what to do with a population."""

from __future__ import annotations

import functools
import json
import math
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core, _keywords, _plots
from ._arrays import FilePath, Floats, floats, frame, whole
from ._core import ModelError
from ._generated import act_options, simulate_options, world_keys
from ._history import series
from ._keys import to_changes
from ._layout import Layout
from ._populations import given_by_name, place, population, populations, requested, situations, to_request
from ._results import Decision, Simulation
from ._running import ModelWarning, Progress, conditions, warn

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from ._model import Model


class Grid(NamedTuple):
    """A policy at the points of its grid. A persistent shock repeats each point for each of `lasts`."""

    shares: Floats  # (points, states, *groups)
    values: Floats  # (points,)
    choices: Floats  # (points, states, *groups, actions)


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
    """A population's policy. It decides anywhere: by one real step and a grid's values, or by a network."""

    @property
    def planner(self) -> str:
        """The planner that made it: "grid", or "paths" for a network."""
        return str(self._outline["planner"])

    def __repr__(self) -> str:
        return super().__repr__() if self.planner == "grid" else f"<Policy for {self.name!r}: a network>"

    @functools.cached_property
    def _layout(self) -> Layout:
        return Layout(self._native.layout())

    @property
    def states(self) -> list[str]:
        """The states' names, in the order of every array."""
        return list(self._layout.states)

    @property
    def actions(self) -> list[str]:
        """The actions' names, in the order of every array."""
        return list(self._layout.actions)

    @property
    def groups(self) -> dict[str, list[str]]:
        """Each group's labels, in the order of every array."""
        return {name: list(labels) for name, labels in self._layout.groups.items()}

    @property
    def lasts(self) -> Floats | None:
        """With a persistent shock, its values: (k,) numbers or (k, d) vectors."""
        values = np.array(self._outline["shock_values"], float)
        return (values[:, 0] if values.shape[1] == 1 else values) if self._outline["persistent"] else None

    def act(
        self,
        shares: Any = None,
        step: int | None = None,
        *,
        stocks: Mapping[str, Any] | None = None,
        previous: Mapping[str, Any] | None = None,
        last: Any = None,
        history: Any = None,
        threads: int | None = None,
        progress: Progress = None,
    ) -> Floats:
        """The share of each state that takes each action: (n, states, *groups) gains an axis for the actions.

        A population is shares that sum to 1, or head counts. A dict or a data frame is read by the states'
        names. `step` counts from 0 under a horizon.
        `stocks` has a number for each population under each name; by default, what a grid expects.
        A network needs them after step 0.
        `previous` likewise has the last value of each lever with a `start`, and is needed after step 0.
        `last` is the value of the latest shock, or one for each population; by default, the model's.

        Under `[observe]`, give `history` in place of all these: for each observation and lever, an array of
        shape (n, steps so far), whose column k is about step k and is NaN where nothing has come in.
        """
        cases, decisions = self._either(shares, step, stocks, previous, last, history, threads, progress)
        policy = self._layout.policy(decisions)
        return np.ascontiguousarray(policy).reshape(*cases, *policy.shape[1:])

    def levers(
        self,
        shares: Any = None,
        step: int | None = None,
        *,
        stocks: Mapping[str, Any] | None = None,
        previous: Mapping[str, Any] | None = None,
        last: Any = None,
        history: Any = None,
        threads: int | None = None,
        progress: Progress = None,
    ) -> dict[str, Floats]:
        """Each lever's values, of shape (n, *its groups), in the decisions whose other part `act` gives."""
        cases, decisions = self._either(shares, step, stocks, previous, last, history, threads, progress)
        levers = self._layout.set_levers(decisions)
        return {name: own.reshape((*cases, *own.shape[1:])).copy() for name, own in levers.items()}

    def _either(
        self,
        shares: Any,
        step: int | None,
        stocks: Any,
        previous: Any,
        last: Any,
        history: Any,
        threads: int | None,
        progress: Progress,
    ) -> tuple[tuple[int, ...], Floats]:
        """`_decisions`, from the population or from a history."""
        layout = self._layout
        if history is None:
            if layout.observations:
                raise ModelError("history: the model has [observe], so give the observations so far")
            if shares is None:
                raise ModelError("shares: a population is needed")
            return self._decisions(
                shares, 0 if step is None else step, stocks, previous, last, threads, progress
            )
        cases, given = series(history, layout)
        if stocks is not None or previous is not None:
            raise ModelError("history: the stocks and the previous levers follow from it; leave them out")
        rows = None if shares is None else populations("shares", shares, layout).ravel()
        with conditions(threads, progress) as how:
            decisions = self._native.act_on(given, None if step is None else whole("step", step), rows, how)
        if self._outline["complaint"]:
            warn(f"this plan failed its check. {self._outline['complaint']}", ModelWarning)
        return cases, decisions.reshape(given.cases, layout.decision_width).T

    def _decisions(
        self,
        shares: Any,
        step: int,
        stocks: Any,
        previous: Any,
        last: Any,
        threads: int | None,
        progress: Progress,
        untrained: list[bool] | None = None,
    ) -> tuple[tuple[int, ...], Floats]:
        """The shape of the cases, and their decisions by column.

        `untrained` takes, in place of a warning, whether each lies outside the region that a network knows.
        """
        layout, step = self._layout, whole("step", step)
        rows = populations("shares", shares, layout)
        expected = dict(zip(layout.stocks, self._native.stocks(step) or (), strict=False))
        starts = layout.lever_starts if step == 0 or self.horizon is None else {}
        held = expected | given_by_name("stocks", stocks, layout)
        each = situations(rows, layout, held, starts | given_by_name("previous", previous, layout))
        with conditions(threads, progress) as how:
            decisions = self._native.act(each.ravel(), self._lasts(last), step, how)
        if self._outline["from_log"] and (count := sum(self._native.unreached(rows.ravel()))):
            warn(f"the policy's log never reached {count} of these populations; see `reached`", ModelWarning)
        is_grid = self.planner == "grid"
        if untrained is not None and not is_grid:
            untrained.extend(self._native.count_astray(row.copy(), step) > 0 for row in each)
        elif (stocks is not None or not is_grid) and (count := self._native.count_astray(each.ravel(), step)):
            problem = f"in {count} of these cases the stocks are not those that the plan expects"
            if not is_grid:
                problem = f"{count} of these cases lie outside the region that the plan was trained on"
            warn(f"{problem}; the decisions meet the limits, but may not be the best", ModelWarning)
        if self._outline["complaint"]:
            warn(f"this plan failed its check. {self._outline['complaint']}", ModelWarning)
        elif rows.size and self._outline.pop("unchecked", False):
            # A default grid that was never simulated is checked at the first population put to it.
            first, latest = each[:1].T, next(iter(self._lasts(last)), None)
            known = layout.circumstances(first, step)
            others: dict[str, Any] = {
                key: {name: own[0] for name, own in known[key].items()} for key in ("stocks", "previous")
            }
            self.decide(layout.shares(first)[0], step, last=latest, **others)
        return rows.shape[:-1], decisions.reshape(len(each), layout.decision_width).T

    def reached(self, shares: Any) -> NDArray[np.bool_]:
        """For each population, False if the policy was learned from a log that never reached it."""
        rows = populations("shares", shares, self._layout)
        return ~np.array(self._native.unreached(rows.ravel()), bool).reshape(rows.shape[:-1])

    def decide(
        self,
        shares: Any = None,
        step: int = 0,
        *,
        stocks: Mapping[str, Any] | None = None,
        previous: Mapping[str, Any] | None = None,
        last: Any = None,
        data: FilePath | None = None,
        history: Any = None,
    ) -> Decision:
        """The decision at one population (by default the start), with its value, worst law and runner-up.

        Under `[observe]` it is the decision after the file `data`, or after one `history` as in `act`. It
        then also says what those imply about the hidden states and the unknowns.
        """
        if shares is None and self._outline["start"] is None:
            raise ModelError("shares: the model has no `start`, so a population is needed")
        options = {"start": shares, "last": last, "step": step, "stocks": stocks, "previous": previous}
        request = to_request(act_options, options | {"data": data and os.fspath(data)}, self._layout)
        given = None if history is None else series(history, self._layout)[1]
        with conditions(None, False) as how:
            return Decision._of(self._native.decide(request, given, how))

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
        options = {word: keywords.pop(word) for word in requested(simulate_options, keywords)}
        request = to_request(simulate_options, {"paths": paths, **options}, self._layout)
        text = self._native.text() if keywords else ""
        changes = to_changes(keywords, _core.keys_in(text), "", ("model", text, []))
        functions = self._model._functions if self._model else None
        with conditions(threads, progress) as how:
            return Simulation._of(
                self._native.simulate(request, changes, functions, how), _layout=self._layout
            )

    def grid(self, step: int = 0) -> Grid:
        """Each grid point's shares, value and choice."""
        shares, values, choices, *_ = self._native.grid(whole("step", step))
        shape = len(values), *self._layout.shape
        return Grid(shares.reshape(shape), values, choices.reshape(*shape, -1))

    def to_frame(self, step: int = 0) -> pd.DataFrame:
        """One row for each grid point, with the columns of `solve --table`."""
        layout, (shares, values, choices, others, levers) = (
            self._layout,
            self._native.grid(whole("step", step)),
        )

        def named(kind: str, names: Iterable[str], numbers: Floats) -> dict[str, Floats]:
            columns = numbers.reshape(len(values), numbers.size // len(values)).T
            return {f"{kind}{name}": column for name, column in zip(names, columns, strict=True)}

        held = [
            *(f"stock.{own}" for own in layout.stocks),
            *(f"previous.{own}" for own in layout.previous_entries()),
        ]
        columns = named("share.", layout.entries, shares) | named("", held, others)
        if (lasts := self.lasts) is not None:
            parts = [""] if lasts.ndim == 1 else [f".{part}" for part in range(lasts.shape[1])]
            columns |= named("last", parts, np.tile(lasts.ravel(), len(values) // len(lasts)))
        pairs = (f"{state}.{action}" for state in layout.entries for action in layout.actions)
        decisions = named("policy.", pairs, choices) | named("lever.", layout.lever_entries, levers)
        return frame(columns | {"value": values} | decisions)

    def plot(
        self,
        state: str,
        at: Any = None,
        *,
        last: Any = None,
        most: float = 1.0,
        step: int = 0,
        stocks: Mapping[str, Any] | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draws the share taking each action, and each lever, as the share in `state` runs from 0 to `most`.

        The other states keep their proportions in `at`, which by default is the start, or else even. So do
        the groups within `state`. A lever with a `start` is drawn as if it had that value before.
        `stocks` is as in `act`. Where a network was not trained, the ground is grey.
        """
        layout = self._layout
        varied = place("state", state, layout.states)
        usual = self._outline["start"] or np.ones(layout.state_count)
        others = np.array(usual if at is None else population("at", at, layout), float).reshape(
            layout.shape[0], -1
        )
        within = others[varied].copy() if others[varied].any() else others.sum(axis=0)
        others[varied] = 0
        if not others.sum() > 0:
            raise ModelError(f"at: nobody is outside `{state}`; give a population with somebody there")
        along = np.linspace(0, most, 201)
        shares = np.multiply.outer(1 - along, others / others.sum())
        shares[:, varied] = np.outer(along, within / within.sum())
        untrained: list[bool] = []
        _, decisions = self._decisions(
            shares.reshape(-1, *layout.shape), step, stocks, layout.lever_starts, last, None, None, untrained
        )
        policy = layout.policy(decisions).reshape(len(along), layout.state_count, -1)
        taking = np.einsum("ns,nsa->an", shares.reshape(len(along), -1), policy)
        levers = dict(
            zip(layout.lever_entries, decisions[layout.state_count * layout.action_count :], strict=True)
        )
        actions = {} if levers and len(taking) == 1 else dict(zip(layout.actions, taking, strict=True))
        side = " or ".join(["share taking the action"] * bool(actions) + ["lever"] * bool(levers))
        ax = _plots.axes(ax, self.name, f"share in {layout.label(state)}", side)
        if any(untrained):
            upright = ax.get_xaxis_transform()
            ax.fill_between(along, 0, 1, untrained, transform=upright, color="0.9", label="not trained here")
        return _plots.lines(
            ax, {layout.label(name): (along, line) for name, line in (actions | levers).items()}
        )

    def _lasts(self, last: Any) -> list[list[float]]:
        if last is None:
            return []
        given = floats("last", last)
        is_vector = given.shape[-1:] == (len(self._outline["shock_values"][0]),)
        rows: list[list[float]] = given.reshape(-1, given.shape[-1] if is_vector else 1).tolist()
        return rows
