"""Populations, and the requests to follow a policy from one, as the extension reads them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
from ._arrays import Floats, floats, to_json
from ._core import ModelError
from ._keywords import checked, meanings
from ._labelled import Axes, arranged, is_pandas
from ._layout import Layout, check_names, spread


def place(name: str, state: Any, states: Sequence[str]) -> int:
    if state not in states:
        raise ModelError(f"{name}: {state!r} is not a state; the states are {', '.join(states)}")
    return states.index(state)


def by_state(given: Any, states: Sequence[str]) -> Any:
    """A dict or a frame with a state for each key, or None. A frame may have the states as its rows."""
    if isinstance(given, Mapping) or (hasattr(given, "keys") and set(given.keys()) & set(states)):
        return given
    return given.T if is_pandas(given) and given.ndim == 2 and set(given.index) <= set(states) else None


def in_groups(key: str, given: Any, groups: Mapping[str, Sequence[str]]) -> Floats:
    """One state's numbers, whose last axes are the groups."""
    if is_pandas(given):
        return arranged(key, given, Axes(groups), list(groups))[1]
    array, shape = floats(key, given), tuple(map(len, groups.values()))
    # One number could be meant for each group or for all together, unless it is 0.
    if array.shape[-len(shape) :] != shape and (array.ndim > 0 or array != 0):
        raise ModelError(f"{key}: shape {array.shape} does not fit; by {', '.join(groups)} it is {shape}")
    return np.broadcast_to(array, array.shape or shape)


def populations(name: str, given: Any, layout: Layout) -> Floats:
    """Rows of shares, from shares or head counts: an array, or a dict or a frame by the states' names.

    A row has every state in every group, with the last group varying fastest.
    """
    parts, shape, states = [given], layout.shape, layout.states
    if layout.groups and hasattr(given, "keys") and set(given.keys()) & set(layout.entries):
        shape, states = (layout.state_count,), layout.entries
    if (table := by_state(given, states)) is not None:
        parts, named = [part for _, part in table.items()], {}
        for state, part in table.items():
            own = in_groups(f"{name}.{state}", part, layout.groups) if shape[1:] else floats(name, part)
            named[place(name, state, states)] = own
        columns = np.broadcast_arrays(*(named.get(at, np.zeros(shape[1:])) for at in range(len(states))))
        given = np.stack(columns, axis=-len(shape))
    rows = floats(name, given)
    if rows.shape[-len(shape) :] != shape:
        hint = f"give (n, {', '.join(map(str, shape))}), with a column for each of {', '.join(states)}"
        more = f", by {', '.join(layout.groups)}" if shape[1:] else ""
        raise ModelError(f"{name}: shape {rows.shape} does not fit; {hint}{more}")
    pointed = any(np.asarray(part).dtype.kind not in "iu" for part in parts)
    shares = _core.to_shares(name, rows.ravel(), layout.state_count, pointed, layout.population)
    return shares.reshape(*rows.shape[: -len(shape)], layout.state_count)


def population(name: str, given: Any, layout: Layout) -> Floats:
    rows = populations(name, given, layout)
    if rows.size != layout.state_count:
        raise ModelError(
            f"{name}: it holds {rows.size // layout.state_count} populations; give one population"
        )
    return rows.ravel()


def situations(
    rows: Floats, layout: Layout, stocks: Mapping[str, Any], previous: Mapping[str, Any]
) -> Floats:
    """A row for each population, with its stocks and its previous levers."""
    cases = rows.shape[:-1]
    columns = [rows.reshape(math.prod(cases), layout.state_count)]
    for key, given, shapes in [("stocks", stocks, layout.stocks), ("previous", previous, layout.previous)]:
        for name in shapes:
            if name not in given:
                raise ModelError(
                    f"{key}: it is needed for `{name}` after step 0; give {key}={{{name!r}: ...}}"
                )
            columns.append(spread(f"{key}.{name}", given[name], cases, layout.lever_groups.get(name, {})).T)
    return np.hstack(columns) if columns[1:] else columns[0]


def given_by_name(key: str, given: Any, layout: Layout) -> dict[str, Any]:
    """The `stocks` or the `previous` levers that a caller gives."""
    if given is None:
        return {}
    noun = "stock" if key == "stocks" else "lever with a `start`"
    check_names(key, noun, given, layout.stocks if key == "stocks" else layout.previous)
    return dict(given.items())


def _settings(key: str, given: Any, layout: Layout) -> list[str]:
    """Those of one situation, as the command takes them."""
    words = []
    for name, value in given_by_name(key, given, layout).items():
        entries = [entry for entry in layout.lever_entries if entry.partition("[")[0] == name] or [name]
        values = spread(f"{key}.{name}", value, (), layout.lever_groups.get(name, {})).ravel().tolist()
        words += [f"{entry}={value!r}" for entry, value in zip(entries, values, strict=True)]
    return words


def requested(generated: Any, keywords: Mapping[str, Any]) -> list[str]:
    """The keywords that are options in a generated signature. The others change the model."""
    # A number under one of these names is for a parameter that is so called.
    own = [word for word in ("stocks", "previous") if np.isscalar(keywords.get(word))]
    return [word for word in keywords if word in meanings(generated) and word not in own]


def to_request(generated: Any, given: Mapping[str, Any], layout: Layout) -> str:
    """Some options in a generated signature, as JSON."""
    options = checked(generated, given)
    if not isinstance(options.get("events", {}), Mapping):
        raise ModelError("events: give a dict of names and conditions, such as {'Overflow': 'H > beds'}")
    readers: dict[str, Any] = {
        "start": lambda start: population("start", start, layout),
        "stocks": lambda stocks: _settings("stocks", stocks, layout),
        "previous": lambda previous: _settings("previous", previous, layout),
        "last": lambda last: floats("last", last).ravel(),
        "law": lambda law: floats("law", law),
        "events": lambda events: [f"{name}: {condition}" for name, condition in events.items()],
        "adversary": bool,
        "by_group": bool,
    }
    read = {word: readers[word](value) for word, value in options.items() if word in readers}
    return to_json(options | read)
