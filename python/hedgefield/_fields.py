"""A result's JSON as attributes, and as tables in a notebook."""

from __future__ import annotations

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._keywords import did_you_mean

# A longer table is cut short, since `to_frame()` has it all.
_MAX_ROWS = 40


class Record(dict[str, Any]):
    """A dict within a result, whose entries are also its attributes."""

    if not TYPE_CHECKING:  # A type checker would then pass any attribute.

        def __getattr__(self, name: str) -> Any:
            if name not in self:
                raise no_field("this record", name, self)
            return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


def no_field(owner: str, name: str, known: Iterable[str]) -> AttributeError:
    names = [name for name in known if not name.startswith("_")]
    hint = did_you_mean(name, names) or f"it has {', '.join(names)}"
    return AttributeError(f"{owner} has no field {name!r}; {hint}")


def with_arrays(value: Any) -> Any:
    """JSON with its lists of numbers as arrays, and its objects as records."""
    if isinstance(value, dict):
        return Record({key: with_arrays(item) for key, item in value.items()})
    if not isinstance(value, list):
        return value
    items = [item if isinstance(item, int | float) else with_arrays(item) for item in value]
    is_numeric = items and all(isinstance(item, int | float | np.ndarray) for item in items)
    return np.array(items) if is_numeric else items


def scalars(record: Mapping[str, Any]) -> dict[str, Any]:
    """The entries that fit one cell each."""
    return {name: value for name, value in record.items() if isinstance(value, str | int | float)}


def tables(fields: Mapping[str, Any], meanings: Mapping[str, str]) -> str:
    """HTML with a table for each field that lists records, and then one of the single values."""
    parts = []
    for name, value in fields.items():
        rows = dict(enumerate(value)) if isinstance(value, list) else value
        if isinstance(rows, dict) and rows and all(isinstance(row, dict) for row in rows.values()):
            columns = list(dict.fromkeys(column for row in rows.values() for column in scalars(row)))
            cells = [[label, *map(row.get, columns)] for label, row in rows.items()]
            parts += [_table([name, *columns], cells)] if columns else []
    singles = [[name, value, meanings.get(name)] for name, value in scalars(fields).items()]
    return "".join(parts) + _table(["field", "value", "meaning"], singles)


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    if len(rows) > _MAX_ROWS:
        rows = [*rows[:_MAX_ROWS], [f"and {len(rows) - _MAX_ROWS} more"]]
    body = "".join(_row("td", row) for row in rows)
    return f"<table><thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>"


def _row(tag: str, cells: Sequence[Any]) -> str:
    texts = (f"{cell:.6g}" if isinstance(cell, float) else "" if cell is None else cell for cell in cells)
    return "<tr>" + "".join(f"<{tag}>{html.escape(str(text))}</{tag}>" for text in texts) + "</tr>"
