"""Drawing with Matplotlib. Names are shown as they are, never as mathematics."""

from __future__ import annotations

import csv
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import Floats, optional

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More dates than this would overlap in a figure of the usual size.
_DATE_TICKS = 4


def axes(ax: Axes | None, title: str, x: str, y: str) -> Axes:
    if ax is None:
        ax = optional("matplotlib.pyplot").subplots(layout="constrained")[1]
    ax.set_title(title, parse_math=False)
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    return ax


def lines(
    ax: Axes, series: Mapping[str, tuple[Any, Any]], style: str = "-", *, ordered: bool = False
) -> Axes:
    """Series that are `ordered` take their colours from a scale."""
    scale = optional("matplotlib").colormaps["viridis"](np.linspace(0, 0.9, len(series)))
    drawn = [
        ax.plot(x, y, style, color=colour if ordered else None)[0]
        for (x, y), colour in zip(series.values(), scale, strict=True)
    ]
    return _with_legend(ax, drawn, list(series))


def fans(ax: Axes, series: Mapping[str, Sequence[Floats]]) -> Axes:
    """Each series is five quantile paths, rising."""
    drawn = []
    for lowest, low, median, high, highest in series.values():
        drawn += ax.plot(median)
        for below, above in [(lowest, highest), (low, high)]:
            ax.fill_between(
                range(len(median)), below, above, color=drawn[-1].get_color(), alpha=0.2, linewidth=0
            )
    return _with_legend(ax, drawn, list(series))


def date_ticks(ax: Axes, dates: Sequence[str]) -> None:
    """Marks a few of the steps with their dates."""
    steps = range(0, len(dates), -(-len(dates) // _DATE_TICKS))
    ax.set_xticks(steps, [dates[step] for step in steps])


def intervals(ax: Axes, rows: Sequence[str], series: Mapping[str, Sequence[tuple[float, float]]]) -> Axes:
    """Each series has a value and its standard error for each row."""
    drawn = []
    for estimates in series.values():
        values, errors = np.array(estimates, float).T
        drawn.append(ax.errorbar(values, range(len(rows)), xerr=2 * errors, fmt="o"))
    ax.set_yticks(range(len(rows)), rows, parse_math=False)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    return _with_legend(ax, drawn, list(series))


def mdp_study(ax: Axes | None, fields: Mapping[str, Any], convergence: bytes | None) -> Axes:
    """Each method's median error as it learns, from convergence.csv; without that, the one value."""
    if convergence is None:
        return lines(
            axes(ax, fields["name"], "", fields["sense"]),
            {"value": (["best policy"], [fields["value"]])},
            "o",
        )
    errors: dict[str, dict[float, list[float]]] = {}
    for row in csv.DictReader(convergence.decode().splitlines()):
        method = errors.setdefault(f"{row.get('method', '').upper()} Q-learning".strip(), {})
        method.setdefault(float(row["updates"]), []).append(float(row["error"]))
    ax = axes(ax, fields["name"], "updates", "median distance from the exact answer")
    ax.set_xscale("log")
    medians = {name: (list(at), [np.median(runs) for runs in at.values()]) for name, at in errors.items()}
    if all(min(curve) > 0 for _, curve in medians.values()):
        ax.set_yscale("log")
    return lines(ax, medians)


def _with_legend(ax: Axes, drawn: list[Any], names: list[str]) -> Axes:
    legend = ax.legend(drawn, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)
    return ax
