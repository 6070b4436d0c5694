"""A model's groups, levers and stocks, and how its flat situations and decisions are shaped by them."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ._arrays import Floats
from ._core import ModelError
from ._labelled import in_order


class Layout:
    """A situation is the shares, the stocks and the previous levers. A decision is the policy and the levers.

    The extension keeps both by column, so a batch has a row for each entry and a column for each case.
    """

    def __init__(self, described: str) -> None:
        fields = json.loads(described)
        self.groups: dict[str, list[str]] = fields["groups"]
        # A model that is still being built has no names yet.
        self.states: list[str] = fields.get("states", [])
        self.actions: list[str] = fields.get("actions", [])
        self.entries: list[str] = fields.get("entries", [])
        self.state_count, self.action_count = map(int, fields["sizes"])
        cells = tuple(map(len, self.groups.values()))
        self.shape = (self.state_count // math.prod(cells), *cells)
        # Each one's shape, and its value before the first step.
        self.levers: dict[str, tuple[int, ...]] = {own: tuple(by) for own, by, _ in fields["levers"]}
        self.lever_groups: dict[str, dict[str, list[str]]] = {
            own: {name: self.groups[name] for name in by} for own, by in fields["lever_groups"].items()
        }
        self.lever_starts: dict[str, float] = {own: at for own, _, at in fields["levers"] if at is not None}
        self.lever_entries: list[str] = fields["lever_entries"]
        self.stocks: dict[str, tuple[int, ...]] = dict.fromkeys(fields["stocks"], ())
        self.previous = {name: self.levers[name] for name in self.lever_starts}
        self.observations: dict[str, tuple[int, ...]] = {own: tuple(by) for own, by in fields["observations"]}
        # For each reading and lever entry, the entries that remember it, and the age of the first of those.
        self.recalled: list[list[int]] = fields.get("recalled", [])
        self.outcomes: list[str] = fields["outcomes"]
        self.labels: dict[str, str] = dict(fields["labels"])
        self.duration: float = fields["duration"]
        self.unit: str | None = fields["unit"]
        self.population: float | None = fields["population"]
        self.width = self.state_count + len(self.stocks) + sum(map(math.prod, self.previous.values()))
        # The extension's situations go on with any unknowns, and what it keeps for observations and risks.
        self.whole_width: int = fields.get("situation", self.width)
        self.decision_width = self.state_count * self.action_count + len(self.lever_entries)

    def label(self, name: str) -> str:
        """What people call a name, which may have its groups after it."""
        own, bracket, rest = name.partition("[")
        return self.labels.get(own, own) + bracket + rest

    def shares(self, situations: Floats) -> Floats:
        return np.moveaxis(situations[: self.state_count].reshape(*self.shape, situations.shape[1]), -1, 0)

    def policy(self, decisions: Floats) -> Floats:
        policy = decisions[: self.state_count * self.action_count]
        return np.moveaxis(policy.reshape(*self.shape, self.action_count, policy.shape[1]), -1, 0)

    def set_levers(self, decisions: Floats) -> dict[str, Floats]:
        return _by_name(self.levers, decisions[self.state_count * self.action_count :])

    def circumstances(self, situations: Floats, step: int) -> dict[str, Any]:
        """What a function may ask for by name, whatever the decision."""
        return {
            "step": step,
            "time": step * self.duration,
            "duration": self.duration,
            "stocks": _by_name(self.stocks, situations[self.state_count :]),
            "previous": _by_name(self.previous, situations[self.state_count + len(self.stocks) :]),
        }

    def previous_entries(self) -> list[str]:
        """The names of the entries that end a situation."""
        return [entry for entry in self.lever_entries if entry.partition("[")[0] in self.previous]


def _by_name(shapes: Mapping[str, tuple[int, ...]], columns: Floats) -> dict[str, Floats]:
    named, start = {}, 0
    for name, shape in shapes.items():
        end = start + math.prod(shape)
        named[name] = np.moveaxis(columns[start:end].reshape(*shape, columns.shape[1]), -1, 0)
        start = end
    return named


def check_names(key: str, noun: str, given: Any, known: Iterable[str]) -> None:
    """Refuses anything but a dict whose keys are all known."""
    if not hasattr(given, "keys"):
        raise ModelError(f"{key}: a {type(given).__name__} does not fit here; give a dict by name")
    names = list(known)
    for name in (name for name in given.keys() if name not in names):  # noqa: SIM118
        hint = f"use {', '.join(names)}" if names else "the model has none"
        raise ModelError(f"{key}: {name!r} is not a {noun}; {hint}")


def spread(key: str, given: Any, cases: tuple[int, ...], groups: Mapping[str, list[str]]) -> Floats:
    """A number, an array by these groups, or one such for each case, as a row for each entry."""
    array, shape = in_order(key, given, groups), tuple(map(len, groups.values()))
    if array.shape in [(), shape] or array.ndim == len(cases) + len(shape):
        try:
            return np.broadcast_to(array, (*cases, *shape)).reshape(math.prod(cases), math.prod(shape)).T
        except ValueError:
            pass
    raise ModelError(f"{key}: shape {array.shape} does not fit; give one number, or shape {(*cases, *shape)}")
