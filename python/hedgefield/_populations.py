"""Populations, and the requests to follow a policy from one, as the extension reads them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
from ._arrays import Floats, floats, to_json
from ._core import ModelError
from ._keywords import checked, meanings


def place(name: str, state: Any, states: Sequence[str]) -> int:
    if state not in states:
        raise ModelError(f"{name}: {state!r} is not a state; the states are {', '.join(states)}")
    return states.index(state)


def populations(name: str, given: Any, states: Sequence[str]) -> Floats:
    """Rows of shares, from shares or head counts: an array, or a dict or a frame by the states' names."""
    parts = [given]
    if isinstance(given, Mapping) or (hasattr(given, "keys") and set(given.keys()) & set(states)):
        named = {place(name, state, states): floats(name, share) for state, share in given.items()}
        columns = np.broadcast_arrays(*(named.get(at, 0.0) for at in range(len(states))))
        parts, given = [share for _, share in given.items()], np.stack(columns, axis=-1)
    rows = floats(name, given)
    if rows.shape[-1:] != (len(states),):
        hint = f"give (n, {len(states)}), with a column for each of {', '.join(states)}"
        raise ModelError(f"{name}: shape {rows.shape} does not fit; {hint}")
    pointed = any(np.asarray(part).dtype.kind not in "iu" for part in parts)
    return _core.to_shares(name, rows.ravel(), len(states), pointed).reshape(rows.shape)


def population(name: str, given: Any, states: Sequence[str]) -> Floats:
    rows = populations(name, given, states)
    if rows.size != len(states):
        raise ModelError(f"{name}: shape {rows.shape} is not one population")
    return rows.ravel()


def split_request(
    generated: Any, keywords: Mapping[str, Any], states: Sequence[str]
) -> tuple[str, dict[str, Any]]:
    """The options in a generated signature, as JSON; and the other keywords, which change the model."""
    changes = dict(keywords)
    options = checked(generated, {word: changes.pop(word, None) for word in meanings(generated)})
    if not isinstance(options.get("events", {}), Mapping):
        raise ModelError("events: give a dict of names and conditions, such as {'Overflow': 'H > beds'}")
    readers: dict[str, Any] = {
        "start": lambda start: population("start", start, states),
        "last": lambda last: floats("last", last).ravel(),
        "law": lambda law: floats("law", law),
        "events": lambda events: [f"{name}: {condition}" for name, condition in events.items()],
        "adversary": bool,
    }
    read = {word: readers[word](value) for word, value in options.items() if word in readers}
    return to_json(options | read), changes
