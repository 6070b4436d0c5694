"""Arrays and frames among a model's keys. They are set by edits of their own, once its groups are known."""

from __future__ import annotations

import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._arrays import floats
from ._core import ModelError
from ._frames import is_frame
from ._labelled import Axes, arranged, by_labels, by_of, group_labels, is_pandas
from ._populations import by_state, in_groups, place


def _is_array(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or np.ndim(value) > 0


def is_by_label(value: Any) -> bool:
    """Whether a parameter is a dict of labels, and not of a model file's keys."""
    keys = {"by", "values", "data", "column", "index"}
    return isinstance(value, Mapping) and bool(value) and keys.isdisjoint(value)


def set_apart(key: str, value: Any, apart: dict[str, Any]) -> Any:
    """A dotted key's value without its arrays and frames, which go to `apart` under their own keys."""
    path = key.split(".")
    if path[0] in ("groups", "parameters") and len(path) == 3 and path[2] == "data" and is_frame(value):
        apart[key] = value
        return None
    if path[0] == "groups" and len(path) == 2 and not isinstance(value, Mapping):
        return group_labels(value)
    if path[0] == "parameters" and len(path) == 2:
        numbers = value.get("values") if isinstance(value, Mapping) else value
        is_plain = numbers is not value and "by" in value and isinstance(numbers, list | tuple)
        if is_by_label(value) or (_is_array(numbers) and not is_plain):
            apart[key] = value
            # This keeps its place among the parameters.
            return {}
    elif key == "start" and (
        _is_array(value) or (isinstance(value, Mapping) and any(map(_is_array, value.values())))
    ):
        apart[key] = value
        return None
    if path[0] in ("groups", "parameters") and len(path) < 3 and hasattr(value, "items"):
        return {name: set_apart(f"{key}.{name}", item, apart) for name, item in value.items()}
    return value


def _listed(key: str, value: Any, by: Sequence[str], axes: Axes) -> Any:
    """Dicts by label as nested lists."""
    if not isinstance(value, Mapping):
        return arranged(key, value, axes, by)[1] if by and is_pandas(value) else value
    if not by or by[0] not in axes.groups:
        raise ModelError(f"{key}: a dict does not fit here; give {'a list by step' if by else 'a number'}")
    parts = by_labels(key, value, by[0], axes.groups[by[0]])
    return [_listed(f"{key}.{own}", part, by[1:], axes) for own, part in parts.items()]


def parameter(key: str, value: Any, axes: Axes, before: Any) -> str:
    """An array parameter as TOML. Unless it says otherwise, it is by what it was by `before`."""
    by = None
    if isinstance(value, Mapping) and not is_by_label(value):
        for word in value.keys() - {"by", "values"}:
            raise ModelError(f"{key}: `{word}` does not go with `values`; give only `by` beside them")
        by, value = value.get("by"), value["values"]
    by = before.get("by") if by is None and isinstance(before, Mapping) else by
    by = None if by is None else np.ravel(by).tolist()
    if is_by_label(value):
        by = by or by_of(key, value, axes)
        value = _listed(key, value, by, axes)
    by, array = arranged(key, value, axes, by)
    return f"{{ by = {json.dumps(by, ensure_ascii=False)}, values = {json.dumps(array.tolist())} }}"


def start(given: Any, states: Sequence[str], groups: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """A population as the keys of `start`, with one for each group of a state that is given as an array."""
    table = by_state(given, states)
    if table is None and is_pandas(given) and given.index.inferred_type == "string":
        table = given
    elif table is None:
        rows = floats("start", given)
        if len(rows) != len(states):
            raise ModelError(
                f"start: shape {rows.shape} does not fit; give a row for each of {', '.join(states)}"
            )
        table = dict(zip(states, np.asarray(given).tolist(), strict=True))
    # A label may hold one kind of quote.
    quoted = ([f'"{own}"' if "'" in own else f"'{own}'" for own in labels] for labels in groups.values())
    cells = [", ".join(cell) for cell in itertools.product(*quoted)]
    keys = {}
    for state, part in table.items():
        if not (groups and (_is_array(part) or is_pandas(part))):
            keys[state] = part
            continue
        place("start", state, states)
        numbers = in_groups(f"start.{state}", part, groups)
        if numbers.size != len(cells):
            raise ModelError(f"start.{state}: shape {numbers.shape} is not one population")
        keys |= {f"{state}[{cell}]": number for cell, number in zip(cells, numbers.flat, strict=True)}
    return keys
