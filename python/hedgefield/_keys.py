"""Keywords and dicts as the TOML and the `--set` edits that the model reader takes."""

from __future__ import annotations

import datetime
import functools
import json
import os
import re
from collections.abc import Mapping
from typing import Any, TypeAlias

from . import _core, _sections
from ._core import ModelError
from ._frames import is_frame, table_data
from ._generated import model_keys
from ._keywords import UnknownKeyword, meanings
from ._labelled import Axes

# A dotted key with its TOML value, with a frame as CSV, or with None to remove it.
Change: TypeAlias = tuple[str, str | bytes | None]

# A population model's name, its text, and the edits made so far.
Source: TypeAlias = tuple[str, str, list[Change]]

# The keys that name a data file, for which a frame may stand.
_TABLE_KEYS = "learn.log", "shock.data"

# A model's own name wins over these keys, which released models did not have.
_LATER_KEYS = (
    *("final_reward", "final_cost", "duration", "population", "split", "calendar.unit"),
    *("solve.planner", "solve.iterations", "learn.calls", "learn.exact", "learn.step_size"),
)

_dotted_keys = functools.cache(_core.dotted_keys)


def to_toml(value: Any, key: str) -> str:
    """One value, on one line. `key` is for messages."""
    if hasattr(value, "items"):
        return "{ " + ", ".join(_entries(value, f"{key}.")) + " }"
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, datetime.date):
        value = value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, list | tuple | range):
        return "[" + ", ".join(to_toml(item, f"{key}.{index}") for index, item in enumerate(value)) + "]"
    raise ModelError(
        f"{key}: a {type(value).__name__} does not fit here; use a number, text, a list or a dict"
    )


def _entries(table: Any, prefix: str) -> list[str]:
    def spelt(key: str) -> str:
        return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else json.dumps(key, ensure_ascii=False)

    given = ((str(key), value) for key, value in table.items() if value is not None)
    return [f"{spelt(key)} = {to_toml(value, prefix + key)}" for key, value in given]


def to_document(keys: Mapping[str, Any]) -> str:
    """A model file with these keys."""
    return "".join(f"{entry}\n" for entry in _entries(keys, ""))


def full_key(word: str, keys: Mapping[str, Any], section: str = "") -> str:
    """The dotted key that a keyword stands for, in a model with these `keys`. `section` settles a tie."""
    if "." in word:
        return word
    homes = [home for home in _dotted_keys(word) if not home.startswith("transition.")]
    if "noise" not in keys:
        homes = [home for home in homes if not home.startswith("noise.")]
    homes = [home for home in homes if home in (word, f"{section}.{word}")] or homes
    tables = [table for table in ("parameters", "definitions") if hasattr(keys.get(table), "items")]
    own = [(table, name) for table in tables for name, _ in keys[table].items()]
    if named := [f"{table}.{name}" for table, name in own if name == word]:
        homes = [home for home in homes if home not in _LATER_KEYS] + named
    if not homes and word not in meanings(model_keys):
        raise UnknownKeyword(word, *(str(name) for _, name in own), *meanings(model_keys))
    if len(homes) > 1:
        raise ModelError(f"`{word}` could be {' or '.join(homes)}; write **{{{homes[-1]!r}: ...}}")
    return homes[0] if homes else word


def to_changes(
    given: Mapping[str, Any], keys: Mapping[str, Any], section: str = "", source: Source | None = None
) -> list[Change]:
    """Keywords as edits, in order. None removes a key, if the model has it.

    A population model, which has a `source`, may be given arrays.
    """
    changes: list[Change] = []
    apart: dict[str, Any] = {}
    for word, value in given.items():
        key = full_key(word, keys, section)
        if key in _TABLE_KEYS and is_frame(value):
            changes.append((key, table_data(value)))
        elif value is None:
            changes += [(key, None)] * _may_remove(key, keys)
        elif (plain := _sections.set_apart(key, value, apart) if source else value) is not None:
            changes.append((key, to_toml(plain, key)))
    return with_arrays(changes, apart, keys, source) if source else changes


def with_arrays(
    changes: list[Change], apart: Mapping[str, Any], keys: Mapping[str, Any], source: Source
) -> list[Change]:
    """Some edits, and then those that set the frames and the arrays that were set `apart`."""
    frames = [key for key in apart if key.count(".") == 2]
    changes = [*changes, *((key, table_data(apart[key])) for key in frames)]
    if len(frames) == len(apart):
        return changes
    found = _core.axes_in(*source[:2], source[2] + changes)
    stray_time = functools.partial(_core.stray_time, *source[:2], source[2] + changes)
    axes = Axes(found["groups"], found.get("horizon"), stray_time)
    for key in (key for key in apart if key not in frames):
        if key == "start":
            text = to_toml(_sections.start(apart[key], list(found.get("states", ())), found["groups"]), key)
        else:
            before = keys.get("parameters", {}).get(key.partition(".")[2])
            text = _sections.parameter(key, apart[key], axes, before)
        changes.append((key, text))
    return changes


def _may_remove(key: str, keys: Mapping[str, Any]) -> bool:
    """False only for a known key that is already absent. The reader explains any other slip."""
    section, _, last = key.rpartition(".")
    table = keys.get(section, {}) if section else keys
    return key not in _dotted_keys(last) or last in table
