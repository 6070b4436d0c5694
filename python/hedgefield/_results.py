"""What the commands return: the fields of their `--json`, and the text that they print."""

from __future__ import annotations

import html
import io
import json
import math
import os
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core, _plots
from ._arrays import Floats, frame, optional
from ._running import ConvergenceWarning, ModelWarning, warn

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from ._mdp_policy import MdpPolicy
    from ._policy import AnyPolicy, Policy

ResultT = TypeVar("ResultT", bound="Result")
PolicyT = TypeVar("PolicyT", bound="AnyPolicy")

_UNCONVERGED = {"unconverged", "too-few-updates", "reference-state", "doubtful-gain"}


class Result:
    """Each of `fields` is an attribute, with lists of numbers as arrays. It prints as the command does."""

    def __init__(self, fields: dict[str, Any], text: str) -> None:
        self.fields, self._text = fields, text

    @classmethod
    def _of(cls, reply: _core.Reply, policy: AnyPolicy | None = None) -> Self:
        """Wraps the extension's reply, and warns of whatever in it does not hold."""
        result = cls(json.loads(reply["fields"]), "\n\n".join(filter(None, [reply["text"], reply["closing"]])))
        if policy is not None:
            vars(result)["policy"] = policy
        for kind, message in reply["warnings"]:
            warn(message, ConvergenceWarning if kind in _UNCONVERGED else ModelWarning)
        return result

    def __getattr__(self, name: str) -> Any:
        fields = vars(self).get("fields", {})
        if name not in fields:
            raise AttributeError(f"{type(self).__name__} has no field {name!r}; it has {', '.join(fields)}")
        # JSON has no infinity.
        return math.inf if name == "error_bound" and fields[name] is None else _with_arrays(fields[name])

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.fields})

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        title, _, rest = self._text.partition("\n")
        return f"<p><strong>{html.escape(title)}</strong></p><pre>{html.escape(rest.strip(os.linesep))}</pre>"


def _with_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_arrays(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    items = [item if isinstance(item, int | float) else _with_arrays(item) for item in value]
    return (
        np.array(items)
        if items and all(isinstance(item, int | float | np.ndarray) for item in items)
        else items
    )


class Solution(Result):
    """The best policy on the grid. With a `start`, `simulated_value` is what it gives the real population."""

    value: float
    error_bound: float
    converged: bool
    grid_points: int
    policy: Policy

    def to_frame(self) -> pd.DataFrame:
        """The policy at each grid point."""
        return self.policy.to_frame()


class MdpSolution(Result):
    """An MDP's best policy."""

    value: float
    error_bound: float
    converged: bool
    policy: MdpPolicy

    @classmethod
    def _of(cls, reply: _core.Reply, policy: AnyPolicy | None = None) -> Self:
        """The lists by state come from the policy, which is quicker than JSON."""
        result = super()._of(reply, policy)
        lists = {"states": result.states, "values": result.values, "policy": result.policy.act()}
        if result.relative_values is not None:
            lists["relative_values"] = result.relative_values
        result.fields.update({name: array.tolist() for name, array in lists.items()})
        return result

    @property
    def states(self) -> NDArray[Any]:
        """The states' labels, in the order of every array."""
        return self.policy.states

    @property
    def values(self) -> Floats:
        """Each state's value at the first step, or its gain under the average criterion."""
        return self.policy.values()

    @property
    def relative_values(self) -> Floats | None:
        """Under the average criterion, what it is worth to start in each state."""
        return self.policy.relative_values

    def to_frame(self) -> pd.DataFrame:
        """Each state's action and value."""
        return self.policy.to_frame()


class Learning(Result, Generic[PolicyT]):
    """Each run's error; under the average criterion, its `gains` and `gain_intervals` too.

    `value` is the exact one, and `policy` the first run's.
    """

    value: float
    errors: Floats
    policy: PolicyT

    def to_frame(self) -> pd.DataFrame:
        """One row for each run."""
        columns = {"seed": self.seeds, "error": self.errors}
        if "gains" not in self.fields:
            return frame({**columns, "value": self.learned_values})
        low, high = np.array([ends or [math.nan] * 2 for ends in self.fields["gain_intervals"]]).T
        return frame({**columns, "gain": self.gains, "low": low, "high": high})

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draws each run's error."""
        ax = _plots.axes(ax, self.name, "seed", "distance from the exact answer")
        return _plots.lines(ax, {f"{self.updates:,} updates": (self.seeds, self.errors)}, "o")


class Decision(Result):
    """What to do at one population. `policy` maps each state to the share that takes each action."""

    policy: dict[str, dict[str, float]]
    value: float
    worst_law: Floats

    def to_frame(self) -> pd.DataFrame:
        """A row for each state, and a column for each action."""
        return frame(self.policy).T


class Simulation(Result):
    """A policy's value on the real population.

    `states` and `actions` map each name to its share's path: the `mean`, and quantiles over the paths.
    """

    value: float
    standard_error: float
    skewed: bool
    states: dict[str, dict[str, Floats]]
    actions: dict[str, dict[str, Floats]]

    def to_frame(self) -> pd.DataFrame:
        """One row for each series and step, as in `simulate --out`."""
        groups = {"share": self.states, "action": self.actions}
        series = {
            f"{kind}.{name}": frame(path) for kind, group in groups.items() for name, path in group.items()
        }
        return optional("pandas").concat(series, names=["series", "step"]).reset_index()

    def plot(self, *names: str, ax: Axes | None = None) -> Axes:
        """Draws a fan for each state or action named; by default, for each state."""
        paths = {**self.states, **self.actions}
        for name in set(names) - set(paths):
            raise _core.ModelError(f"{name!r} is not a state or an action; use one of {', '.join(paths)}")
        ax = _plots.axes(ax, self.name, "step", "share: median, 50% and 90% of paths")
        return _plots.fans(ax, {name: list(paths[name].values())[1:] for name in names or self.states})


class Study(Result):
    """The whole study. `radii` has the fields of each radius, and `contents` each file, by name."""

    contents: dict[str, bytes]

    def _with_files(self) -> Self:
        self.contents = {}
        for path in self.files:
            with open(path, "rb") as file:
                self.contents[os.path.basename(path)] = file.read()
        return self

    @property
    def report(self) -> str:
        """The text of report.html."""
        return self.contents["report.html"].decode()

    def to_frame(self, table: str = "profile") -> pd.DataFrame:
        """One of its tables: `profile`, `values`, `choosing`, or `convergence` if it learned."""
        if f"{table}.csv" not in self.contents:
            tables = [name.removesuffix(".csv") for name in self.contents if name.endswith(".csv")]
            raise _core.ModelError(f"the study has no table {table!r}; it has {', '.join(tables)}")
        return optional("pandas").read_csv(io.BytesIO(self.contents[f"{table}.csv"]))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draws the value of each radius's exact policy against the drift.

        An MDP has neither, so its study draws the learners' median errors or, if it did not learn, its value.
        """
        if "average" in self.fields:
            return _plots.mdp_study(ax, self.fields, self.contents.get("convergence.csv"))
        ax = _plots.axes(ax, self.name, "drift towards the adverse law", f"{self.sense} on the grid")
        profiles = {f"radius {part['radius']:g}": (self.drifts, part["profile"]) for part in self.radii}
        return _plots.lines(ax, profiles, ".-", ordered=True)

    def _repr_html_(self) -> str:
        import base64

        figures = (
            base64.b64encode(data).decode() for name, data in self.contents.items() if name.endswith(".svg")
        )
        images = (
            f'<img alt="a figure of the study" src="data:image/svg+xml;base64,{svg}">' for svg in figures
        )
        return super()._repr_html_() + "".join(images)


class Sweep(Study):
    """A study for each setting of some `keys`. Each of `settings` has its `setting`, `drifts` and `radii`."""

    keys: list[str]

    def to_frame(self, table: str = "values") -> pd.DataFrame:
        """One of its tables, with a last column for each key: `values`, `profile`, or `convergence`."""
        return super().to_frame(table)

    def plot(self, ax: Axes | None = None, key: str | None = None) -> Axes:
        """Draws the value against one of `keys`, by default the first: a line for each choice of the rest."""
        key = key or next(iter(self.keys), "ambiguity.radius")
        if key not in (*self.keys, "ambiguity.radius"):
            raise _core.ModelError(f"{key!r} was not swept; use one of {', '.join(self.keys)}")
        curves: dict[str, tuple[list[Any], list[float]]] = {}
        for each in self.fields["settings"]:
            for part in each["radii"]:
                setting = {**each["setting"], "ambiguity.radius": part["radius"]}
                place = setting.pop(key)
                name = ", ".join(f"{other.rpartition('.')[2]} {value}" for other, value in setting.items())
                places, values = curves.setdefault(name, ([], []))
                places.append(place if isinstance(place, int | float) else str(place))
                values.append(part["value"])
        return _plots.lines(
            _plots.axes(ax, self.name, key, f"worst-case {self.sense} on the grid"), curves, ".-"
        )
