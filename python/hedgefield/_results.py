"""What the commands return: the fields of their `--json`, and the text that they print."""

from __future__ import annotations

import html
import io
import json
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core, _generated, _plots
from ._arrays import Floats, frame, optional
from ._fields import no_field, scalars, tables, with_arrays
from ._keywords import did_you_mean, meanings, with_listing
from ._running import CONVERGENCE_KINDS, ConvergenceWarning, ModelWarning, warn

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from ._layout import Layout
    from ._mdp_policy import MdpPolicy
    from ._policy import AnyPolicy, Policy

ResultT = TypeVar("ResultT", bound="Result")
PolicyT = TypeVar("PolicyT", bound="AnyPolicy")


class Result:
    """Each of `fields` is an attribute, with lists of numbers as arrays. It prints as the command does."""

    _meanings: ClassVar[dict[str, str]] = {}

    def __init__(self, fields: dict[str, Any], text: str) -> None:
        self.fields, self._text = fields, text

    def __init_subclass__(cls) -> None:
        bases = [base for base in cls.__mro__ if base.__module__ == _generated.__name__]
        cls._meanings = {name: meaning for base in bases for name, meaning in meanings(base).items()}
        cls.__doc__ = with_listing(cls.__doc__, "Fields", cls._meanings)

    @classmethod
    def _of(cls, reply: _core.Reply, **attributes: Any) -> Self:
        """Wraps the extension's reply, and gives its warnings."""
        result = cls(
            json.loads(reply["fields"]), "\n\n".join(filter(None, [reply["text"], reply["closing"]]))
        )
        vars(result).update(attributes)
        for kind, message in reply["warnings"]:
            warn(message, ConvergenceWarning if kind in CONVERGENCE_KINDS else ModelWarning)
        return result

    if not TYPE_CHECKING:  # A type checker would then pass any attribute.

        def __getattr__(self, name: str) -> Any:
            fields = vars(self).get("fields", {})
            if name == "error_bound" and fields.get(name, 0) is None:
                return math.inf  # JSON has no infinity.
            if name in fields:
                return with_arrays(fields[name])
            if name in self._meanings:
                raise AttributeError(f"{name!r} does not apply to this result. {self._meanings[name]}")
            raise no_field(type(self).__name__, name, [*object.__dir__(self), *fields])

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.fields})

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        title, _, rest = html.escape(self._text).partition("\n")
        words = f"<details><summary>In words</summary><pre>{rest}</pre></details>"
        body = f"<p><strong>{title}</strong></p>{tables(self.fields, self._meanings)}{words}"
        # The classes keep MathJax from reading a user's dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


class Check(Result, _generated.CheckResult):
    """A valid model's sizes, and the memory that it needs."""


class Bound(Result, _generated.BoundResult):
    """Whether the theorems' assumptions hold, and what they then guarantee."""


class MdpDecision(Result, _generated.MdpActResult):
    """What to do in one state of an MDP."""


class MdpSimulation(Result, _generated.MdpSimulateResult):
    """What an MDP's policy earned on sampled paths."""


class MdpComparison(Result, _generated.MdpCompareResult):
    """Some policies' exact values on an MDP. `comparison[name]` is one of them."""

    def __getitem__(self, name: str) -> _generated.ComparedMdpPolicy:
        return {policy.name: policy for policy in self.policies}[name]

    def to_frame(self) -> pd.DataFrame:
        """One row for each policy."""
        return frame(self.policies)


class Solution(Result, _generated.SolveResult):
    """The best policy found. With a `start`, `simulated_value` is what it gives the real population."""

    policy: Policy

    def to_frame(self) -> pd.DataFrame:
        """The policy at each grid point."""
        return self.policy.to_frame()


class MdpSolution(Result, _generated.SolveResult):
    """An MDP's best policy."""

    policy: MdpPolicy

    @classmethod
    def _of(cls, reply: _core.Reply, **attributes: Any) -> Self:
        """The lists by state come from the policy, which is quicker than JSON."""
        result = super()._of(reply, **attributes)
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


class Decision(Result, _generated.ActResult):
    """What to do at one population. `policy` maps each state to the share that takes each action.

    `levers` has the value of each lever.
    """

    def to_frame(self) -> pd.DataFrame:
        """A row for each state, and a column for each action."""
        return frame(self.policy).T


class Simulation(Result, _generated.SimulateResult):
    """A policy's value on the real population.

    `states`, `actions`, `levers` and `stocks` map each name to its path: the `mean`, and quantiles over the
    paths. With a `population`, states and actions are head counts.
    """

    _layout: Layout

    def to_frame(self) -> pd.DataFrame:
        """One row for each series and step, as in `simulate --out`."""
        states = "share" if self.population is None else "heads"
        kinds = {states: self.states, "action": self.actions, "lever": self.levers, "stock": self.stocks}
        series = {f"{kind}.{name}": path for kind, own in kinds.items() for name, path in own.items()}
        for kind, means in [(states, self.states_by_group), ("action", self.actions_by_group)]:
            series |= {f"{kind}.{name}": {"mean": path} for name, path in means.items()}
        frames = {name: frame(path) for name, path in series.items()}
        table = optional("pandas").concat(frames, names=["series", "step"]).reset_index()
        if self.dates:
            table.insert(2, "date", table["step"].map(dict(enumerate(self.dates))))
        if self._layout.unit:
            table.insert(2, "time", (table["step"] + (self.step or 0)) * self._layout.duration)
        return table

    def plot(self, *names: str, ax: Axes | None = None) -> Axes:
        """Draws a fan for each state, action, lever or stock named; by default, for each state."""
        counted = {**self.states, **self.actions}
        paths = {**counted, **self.levers, **self.stocks}
        for name in set(names) - set(paths):
            problem = f"{name!r} is not a state or an action, a lever or a stock"
            raise _core.ModelError(f"{problem}; use one of {', '.join(paths)}")
        unit = "share" if self.population is None else "heads"
        side = f"{unit if set(names) <= set(counted) else 'value'}: median, 50% and 90% of paths"
        ax = _plots.axes(ax, self.name, "date" if self.dates else "step", side)
        if self.dates:
            _plots.date_ticks(ax, self.dates)
        label = self._layout.label
        return _plots.fans(ax, {label(name): list(paths[name].values())[1:] for name in names or self.states})


class Comparison(Result, _generated.CompareResult):
    """Policies on the same shocks, and each against its own adversary. `comparison[name]` is one of them.

    `totals` has each path's total, with shape (policies, paths). `outcome_totals` adds an axis for the
    outcomes, and `met` one for the events.
    """

    totals: Floats
    outcome_totals: Floats
    met: NDArray[np.bool_]

    def __getitem__(self, name: str) -> _generated.ComparedPolicy:
        named = {policy.name: policy for policy in self.policies}
        if name not in named:
            hint = did_you_mean(str(name), named) or f"use one of {', '.join(named)}"
            raise KeyError(f"there is no policy {name!r}; {hint}")
        return named[name]

    def __iter__(self) -> Iterator[str]:
        return (policy.name for policy in self.policies)

    def to_frame(self, table: Literal["policies", "paths"] = "policies") -> pd.DataFrame:
        """One row for each policy; or, for "paths", one for each policy and path, under the same shocks."""
        if table == "policies":
            return frame(
                [
                    scalars(own)
                    | {f"outcome.{name}": total for name, total in own.outcomes.items()}
                    | {f"event.{event.name}": event.chance for event in own.events}
                    for own in self.policies
                ]
            )
        if table != "paths":
            raise _core.ModelError(f"a comparison has no table {table!r}; it has policies and paths")
        policies, paths = np.indices(self.totals.shape).reshape(2, -1)
        met = {
            f"event.{event.name}": self.met[..., at].ravel()
            for at, event in enumerate(self.policies[0].events)
        }
        outcomes = {
            f"outcome.{name}": self.outcome_totals[..., at].ravel()
            for at, name in enumerate(self.policies[0].outcomes)
        }
        first = {"policy": np.array(list(self))[policies], "path": paths, "value": self.totals.ravel()}
        return frame(first | outcomes | met)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draws each policy's value and its worst case, with two standard errors on either side."""
        usual = [(own.value, own.standard_error) for own in self.policies]
        worst = [(own.worst_case_value, own.worst_case_error) for own in self.policies]
        ax = _plots.axes(ax, self.name, self.sense, "")
        return _plots.intervals(ax, list(self), {"same shocks": usual, "own adversary": worst})


class WithFiles(Result):
    """A result whose files are also in `contents`, by name."""

    contents: dict[str, bytes]

    def _table(self, name: str) -> pd.DataFrame:
        return optional("pandas").read_csv(io.BytesIO(self.contents[f"{name}.csv"]))

    def _repr_html_(self) -> str:
        import base64

        figures = (
            base64.b64encode(data).decode() for name, data in self.contents.items() if name.endswith(".svg")
        )
        images = (
            f'<img alt="a figure of the study" src="data:image/svg+xml;base64,{svg}">' for svg in figures
        )
        return super()._repr_html_() + "".join(images)


class Study(WithFiles, _generated.StudyResult):
    """The whole study. `radii` has the fields of each radius, and `contents` each file, by name."""

    @property
    def report(self) -> str:
        """The text of report.html."""
        return self.contents["report.html"].decode()

    def to_frame(self, table: str = "profile") -> pd.DataFrame:
        """One of its tables: `profile`, `values`, `choosing`, or `convergence` if it learned."""
        if f"{table}.csv" not in self.contents:
            tables = [name.removesuffix(".csv") for name in self.contents if name.endswith(".csv")]
            raise _core.ModelError(f"the study has no table {table!r}; it has {', '.join(tables)}")
        return self._table(table)

    def plot(
        self, ax: Axes | None = None, *, figure: Literal["drift", "profile", "convergence"] = "drift"
    ) -> Axes:
        """Draws the value of each radius's exact policy against the drift, or one of the papers' figures.

        "profile" is the value against the radius, and "convergence" the learners' errors against the updates.
        An MDP's study draws the latter or, if it did not learn, its value.
        """
        if figure not in ("drift", "profile", "convergence"):
            raise _core.ModelError(f"a study has no figure {figure!r}; it has drift, profile and convergence")
        if figure == "convergence" or ("average" in self.fields and "convergence.csv" in self.contents):
            if "convergence.csv" not in self.contents:
                raise _core.ModelError(
                    "this study did not learn; give it a key of [learn], such as `seeds=5`"
                )
            return _plots.convergence(ax, self.name, self.contents["convergence.csv"])
        if "average" in self.fields:
            value = {"value": (["best policy"], [self.fields["value"]])}
            return _plots.lines(_plots.axes(ax, self.name, "", self.sense), value, "o")
        if figure == "profile":
            ax = _plots.axes(ax, self.name, "radius", f"{self.sense} on the grid")
            return _plots.profile(ax, self.contents["profile.csv"])
        ax = _plots.axes(ax, self.name, "drift towards the adverse law", f"{self.sense} on the grid")
        profiles = {f"radius {part['radius']:g}": (self.drifts, part["profile"]) for part in self.radii}
        return _plots.lines(ax, profiles, ".-", ordered=True)


class Sweep(Study, _generated.SweepResult):
    """A study for each setting of some `keys`. Each of `settings` has its `setting`, `drifts` and `radii`."""

    def to_frame(self, table: str = "values") -> pd.DataFrame:
        """One of its tables, with a last column for each key: `values`, `profile`, or `convergence`."""
        return super().to_frame(table)

    def plot(self, ax: Axes | None = None, key: str | None = None) -> Axes:  # type: ignore[override]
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
