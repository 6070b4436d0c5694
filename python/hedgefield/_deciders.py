"""The user's own NumPy function as a policy to compare."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._arrays import Floats
from ._core import ModelError
from ._history import recalled
from ._layout import Layout, check_names, spread


class Decider:
    """Calls a function on a batch, and checks its shapes. The library checks its values."""

    def __init__(self, name: str, function: Callable[..., Any], layout: Layout) -> None:
        self.name, self.function, self.layout = name, function, layout
        arguments = list(inspect.signature(function).parameters.values())
        self.takes_shares = not (layout.observations and arguments and arguments[0].name == "history")
        arguments = arguments[self.takes_shares :]
        always = ["step", "last"] + ["history"] * bool(layout.observations)
        self.takes = {own.name for own in arguments if own.name in always}
        # A default stands, unless the model has what the argument is named for.
        had = {"stocks": layout.stocks, "previous": layout.previous, "time": None, "duration": None}
        self.takes |= {
            own.name for own in arguments if own.name in had and (own.default is own.empty or had[own.name])
        }
        for own in arguments:
            if own.default is own.empty and own.name not in self.takes and not str(own).startswith("*"):
                hint = f"after the shares it may name step, {', '.join(had)} and last"
                more = 'give any other a default, such as a value from `model.to_dict()["parameters"]`'
                raise ModelError(f"{name}: its argument `{own.name}` is unknown; {hint}; {more}")

    def decide(self, situations: Floats, step: int, last: Floats | None, usual: Floats) -> Floats:
        """The decisions, by column. The `usual` one stands where the function gives nothing."""
        layout = self.layout
        situations = situations.reshape(layout.whole_width, -1)
        cases, known = situations.shape[1], layout.circumstances(situations, step) | {"last": last}
        if "history" in self.takes:
            known["history"] = recalled(situations, step, layout)
        shares = [np.ascontiguousarray(layout.shares(situations))] if self.takes_shares else []
        found = self.function(*shares, **{name: known[name] for name in self.takes})
        levers: Any = {}
        decisions = np.repeat(usual[:, None], cases, axis=1)
        if isinstance(found, Mapping):
            levers = found
        else:
            if isinstance(found, tuple | list) and len(found) == 2 and isinstance(found[1], Mapping):
                found, levers = found
            layout.policy(decisions)[...] = self._policy(found, cases)
        check_names(self.name, "lever", levers, layout.levers)
        for name, own in layout.set_levers(decisions).items():
            if name in levers:
                rows = spread(f"{self.name}: {name}", levers[name], (cases,), layout.lever_groups[name])
                own[...] = rows.T.reshape(own.shape)
        return decisions.ravel()

    def _policy(self, found: Any, cases: int) -> Floats:
        shape = (cases, *self.layout.shape, self.layout.action_count)
        try:
            policy = None if found is None else np.asarray(found, np.float64)
        except (TypeError, ValueError):
            policy = None
        if policy is None or policy.shape != shape:
            what = "no array of numbers" if policy is None else f"shape {policy.shape}"
            hint = f"return shape {shape}: the share of each state that takes each action"
            more = "; or a dict of levers, or both as a pair" if self.layout.levers else ""
            raise ModelError(f"{self.name}: it returned {what}; {hint}{more}")
        return policy
