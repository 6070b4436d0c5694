"""Drawing with Matplotlib. Names are shown as they are, never as mathematics."""

from __future__ import annotations

import csv
from collections.abc import Callable, Mapping, Sequence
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


def curves(ax: Axes, series: Mapping[str, tuple[Any, Floats]], *, logarithmic: bool = True) -> Axes:
    """Each series is some updates, and a row of numbers for each run. It draws their median and a band."""
    drawn = []
    for updates, runs in series.values():
        low, median, high = np.quantile(runs, [0.1, 0.5, 0.9], axis=0)
        drawn += ax.plot(updates, median, ".-")
        ax.fill_between(updates, low, high, color=drawn[-1].get_color(), alpha=0.2, linewidth=0)
    ax.set_xscale("log")
    if logarithmic and all(runs.min() > 0 for _, runs in series.values()):
        ax.set_yscale("log")
    return _with_legend(ax, drawn, list(series))


def _grouped(
    table: bytes, name: Callable[[dict[str, str]], str], x: str, y: str
) -> dict[str, tuple[list[float], Floats]]:
    """For each `name` of a CSV's rows, the values of the column `x`, and a row of `y` for each run."""
    found: dict[str, dict[float, list[float]]] = {}
    for row in csv.DictReader(table.decode().splitlines()):
        found.setdefault(name(row), {}).setdefault(float(row[x]), []).append(float(row[y]))
    return {key: (sorted(at), np.array([at[place] for place in sorted(at)]).T) for key, at in found.items()}


def convergence(ax: Axes | None, title: str, table: bytes) -> Axes:
    """The errors in convergence.csv, for each radius and method."""
    radii = {row.get("radius") for row in csv.DictReader(table.decode().splitlines())}

    def name(row: dict[str, str]) -> str:
        method = f"{row.get('method', '').upper()} Q-learning".strip()
        return f"{method}, radius {row['radius']}" if len(radii) > 1 else method

    ax = axes(ax, title, "updates", "median distance from the exact answer")
    return curves(ax, _grouped(table, name, "updates", "error"))


def profile(ax: Axes, table: bytes) -> Axes:
    """The values in profile.csv against the radius. The learned ones are a mean and a standard deviation."""
    series = _grouped(table, lambda row: f"{row['method']} {row['drift']}", "radius", "value")
    drifts = [name.removeprefix("exact ") for name in series if name.startswith("exact ")]
    exact = {f"drift {own}": (series[f"exact {own}"][0], series[f"exact {own}"][1][0]) for own in drifts}
    lines(ax, exact, ordered=True)
    for drift, line in zip(drifts, ax.lines[-len(drifts) :], strict=True):
        if f"learned {drift}" in series:
            radii, runs = series[f"learned {drift}"]
            ax.errorbar(radii, runs.mean(axis=0), runs.std(axis=0), fmt=".", color=line.get_color())
    return ax


def _with_legend(ax: Axes, drawn: list[Any], names: list[str]) -> Axes:
    legend = ax.legend(drawn, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)
    return ax
