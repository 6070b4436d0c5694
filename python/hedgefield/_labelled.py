"""Numbers by group or by step: NumPy's arrays by their order, and pandas' by their labels."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Floats, Integers, floats, optional
from ._core import ModelError

STEP = "step"

# The most labels that a message lists.
_MOST_LISTED = 5


class Axes(NamedTuple):
    """What an array may run along."""

    groups: Mapping[str, Sequence[str]]
    horizon: int | None = None
    # From a heading and some times, the problem and the hint if they are not the model's steps.
    stray_time: Callable[[str, list[str]], tuple[str, str] | None] | None = None


def is_pandas(value: Any) -> bool:
    """Whether it is a series or a data frame."""
    return hasattr(value, "iloc")


def label(value: Any) -> str:
    """A label as a model has it. A whole number has no point."""
    return str(int(value)) if isinstance(value, float | np.floating) and value % 1 == 0 else str(value)


def group_labels(given: Any) -> Any:
    """A group's labels from a list, or the distinct ones of a series or an index."""
    if hasattr(given, "unique") and hasattr(given, "isna"):
        return [None if missing else label(own) for own, missing in _distinct(given)]
    if isinstance(given, list | tuple | np.ndarray):
        return [own if isinstance(own, str | int | None) else label(own) for own in np.array(given, object)]
    return given


def _distinct(column: Any) -> list[tuple[Any, bool]]:
    distinct = column.drop_duplicates()
    return list(zip(distinct, distinct.isna(), strict=True))


def arranged(key: str, given: Any, axes: Axes, by: Sequence[str] | None = None) -> tuple[list[str], Floats]:
    """The groups that some numbers are by, unless that is given, and the numbers in the groups' order."""
    for name in (name for name in by or () if name != STEP and name not in axes.groups):
        raise ModelError(f"{key}: `{name}` is not a group; use one of {', '.join([*axes.groups, STEP])}")
    if not is_pandas(given):
        array = floats(key, given)
        by = by or [_only(key, f"an axis of {size}", _of_size(size, axes)) for size in array.shape]
        wanted = tuple(len(axes.groups[name]) if name != STEP else "steps" for name in by)
        sizes = itertools.zip_longest(array.shape, wanted)
        if any(size is None or own not in (size, "steps") for size, own in sizes):
            shape = ", ".join(map(str, wanted))
            raise ModelError(f"{key}: shape {array.shape} does not fit; by {', '.join(by)} it is ({shape})")
    else:
        by, array = _by_label(key, given, axes, by)
    for place in np.argwhere(~np.isfinite(array))[:1]:
        raise ModelError(f"{key}: the entry for {_entry(by, place, axes)} is {array[*place]}; give a number")
    return list(by), array


def _by_label(key: str, given: Any, axes: Axes, by: Sequence[str] | None) -> tuple[Sequence[str], Floats]:
    if given.ndim == 2 and given.shape[1] == 1 and by and len(by) == given.index.nlevels:
        given = given.iloc[:, 0]
    # Each level of the index and of the columns, with the side that it is on.
    sides = list(enumerate(given.axes))
    levels = [(side, own.get_level_values(at)) for side, own in sides for at in range(own.nlevels)]
    if by is None:
        by = [_only(key, _called(side, level), _candidates(level, axes)) for side, level in levels]
    elif len(by) != len(levels):
        raise ModelError(f"{key}: its labels have {len(levels)} levels, but it is by {', '.join(by)}")
    else:
        # Labels that plainly lie on other sides than `by` has them are followed.
        found = [_candidates(level, axes) for _, level in levels]
        if all(len(own) == 1 for own in found) and sorted(own[0] for own in found) == sorted(by):
            spare = list(zip(found, levels, strict=True))
            levels = [spare.pop([own for own, _ in spare].index([name]))[1] for name in by]
    places = [_places(key, name, level, axes) for name, (_, level) in zip(by, levels, strict=True)]
    shape = [int(own.max(initial=-1)) + 1 for own in places]
    spread = [
        own.reshape([-1 if at == side else 1 for at in range(given.ndim)])
        for own, (side, _) in zip(places, levels, strict=True)
    ]
    flat = np.ravel_multi_index(tuple(np.broadcast_arrays(*spread)), shape).ravel()
    counts = np.bincount(flat, minlength=int(np.prod(shape)))
    for wrong, problem in [(counts > 1, "is there more than once"), (counts == 0, "is missing")]:
        for place in np.argwhere(wrong.reshape(shape))[:1]:
            raise ModelError(f"{key}: {_entry(by, place, axes)} {problem}; give each once")
    array = np.empty(len(flat))
    array[flat] = floats(
        key, given.to_numpy(na_value=np.nan) if given.isna().any(axis=None) else given
    ).ravel()
    return by, array.reshape(shape)


def _called(side: int, level: Any) -> str:
    return f"its {('index', 'columns')[side]} ({_listed(list(dict.fromkeys(map(label, level))))})"


def _is_counted(level: Any) -> bool:
    """Whether it is the count of rows that pandas gives by default, and so no labels."""
    return type(level).__name__ == "RangeIndex" and level.name is None and (level.start, level.step) == (0, 1)


def _of_size(size: int, axes: Axes) -> list[str]:
    names = [name for name, labels in axes.groups.items() if len(labels) == size]
    return [*names, *[STEP] * (size == axes.horizon)]


def _candidates(level: Any, axes: Axes) -> list[str]:
    """What a level of labels could be: by its name, its kind, or its labels."""
    if level.name == STEP or level.name in axes.groups:
        return [level.name]
    if _is_counted(level):
        return _of_size(len(level), axes)
    own = set(map(label, level))
    same = [name for name, labels in axes.groups.items() if own == set(labels)]
    if not same and level.inferred_type in ("datetime64", "date", "period"):
        return [STEP]
    # Where no group has just these labels, one that has most of them gives the better message.
    return same or [name for name, labels in axes.groups.items() if 2 * len(own & set(labels)) > len(labels)]


def _only(key: str, what: str, names: list[str]) -> str:
    if len(names) != 1:
        problem = f"could be by {' or by '.join(names)}" if names else "fits no group, nor the horizon"
        raise ModelError(f'{key}: {what} {problem}; say which, as in {{"by": "age", "values": ...}}')
    return names[0]


def _places(key: str, name: str, level: Any, axes: Axes) -> Integers:
    """The place of each of a level's labels along a group, or among the steps."""
    codes, distinct = level.factorize(use_na_sentinel=False)
    if name == STEP:
        is_count = level.name == STEP and distinct.dtype.kind in "iuf"
        is_timed = level.inferred_type != "string"
        if (is_timed and not distinct.is_monotonic_increasing) or (is_count and any(np.diff(distinct) != 1)):
            raise ModelError(f"{key}: the steps are not in turn; give each, from the first to the last")
        if axes.stray_time and (stray := axes.stray_time(*_times(level.name, distinct))):
            raise ModelError(f"{key}: {'; '.join(stray)}")
        return np.array(codes, np.int64)
    known, own = {text: at for at, text in enumerate(axes.groups[name])}, list(map(label, distinct))
    if _is_counted(level) and len(own) == len(known) and set(own) != set(known):
        return np.arange(len(own))
    _check_labels(key, name, own, axes.groups[name])
    return np.array([known[text] for text in own], np.int64)[np.asarray(codes, np.int64)]


def _times(name: Any, times: Any) -> tuple[str, list[str]]:
    """A level of steps as a file's column would be."""
    if times.dtype.kind == "m":
        return "day", [label(days) for days in times.to_numpy() / np.timedelta64(1, "D")]
    times = times.to_timestamp() if times.inferred_type == "period" else times
    return str(name or ""), [label(time).removesuffix(" 00:00:00") for time in times]


def in_order(key: str, given: Any, groups: Mapping[str, Sequence[str]]) -> Floats:
    """Numbers whose last axes are some groups, by label. A frame may have a row for each case."""
    if groups and isinstance(given, Mapping):
        (name, labels), *inner = groups.items()
        parts = by_labels(key, given, name, labels)
        arrays = [in_order(f"{key}.{own}", part, dict(inner)) for own, part in parts.items()]
        cells = tuple(len(own) for _, own in inner)
        try:
            return np.stack(np.broadcast_arrays(*arrays, np.empty(cells))[:-1], axis=-len(groups))
        except ValueError:
            raise ModelError(f"{key}: its labels have arrays of unlike shapes; give each the same") from None
    if not (groups and is_pandas(given)):
        return floats(key, given)
    if given.ndim == 1 or given.columns.nlevels != len(groups):
        return arranged(key, given, Axes(groups), list(groups))[1]
    columns = optional("pandas").Series(np.arange(given.shape[1]), given.columns)
    return floats(key, given)[:, in_order(key, columns, groups).astype(np.int64)]


def by_labels(key: str, given: Mapping[Any, Any], name: str, labels: Sequence[str]) -> dict[str, Any]:
    """A dict with all of a group's labels, in their order."""
    parts = {label(own): part for own, part in given.items()}
    _check_labels(key, name, list(parts), labels)
    return {own: parts[own] for own in labels}


def by_of(key: str, given: Any, axes: Axes) -> list[str]:
    """What a dict by label is by, at each of its levels."""
    if not isinstance(given, Mapping):
        return [_only(key, f"an axis of {size}", _of_size(size, axes)) for size in floats(key, given).shape]
    own = list(map(label, given))
    same = [name for name, labels in axes.groups.items() if set(own) == set(labels)]
    names = same or [name for name, labels in axes.groups.items() if set(own) & set(labels)]
    return [_only(key, f"a dict of {_listed(own)}", names), *by_of(key, next(iter(given.values())), axes)]


def _check_labels(key: str, name: str, own: Sequence[str], known: Sequence[str]) -> None:
    unknown, lacking = set(own) - set(known), set(known) - set(own)
    strays, absent = [text for text in own if text in unknown], [text for text in known if text in lacking]
    problems = [f"it has {_listed(strays)}"] * bool(strays) + [f"it lacks {_listed(absent)}"] * bool(absent)
    if problems:
        raise ModelError(f"{key}: its labels are not those of `{name}`: {', and '.join(problems)}")


def _listed(labels: Sequence[str]) -> str:
    more = len(labels) - _MOST_LISTED
    return ", ".join(f"`{own}`" for own in labels[:_MOST_LISTED]) + f" and {more} more" * (more > 0)


def _entry(by: Sequence[str], place: Any, axes: Axes) -> str:
    pairs = zip(by, place, strict=True)
    return ", ".join(f"step {at}" if name == STEP else f"`{axes.groups[name][at]}`" for name, at in pairs)
