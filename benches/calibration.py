"""The radius of docs/calibration.md in Polars, Numba and SciPy, for the default options."""

import numpy as np
import scipy.special
from numba import prange

from clock import Call
from inputs import Floats, Task
from kernels import parallel, serial

WINDOW, POINTS, CONFIDENCE, TRIALS, SHORTEST = 26, 5, 0.9, 200, 87


@serial
def quantised(sample: Floats) -> Floats:
    """Each entry of a sorted sample, moved to its run's median in the best split into runs."""
    size, sums = len(sample), np.concatenate((np.zeros(1), np.cumsum(sample)))
    costs, splits = np.full((POINTS + 1, size + 1), 1e300), np.zeros((POINTS + 1, size + 1), np.int64)
    costs[0, 0] = 0
    for runs in range(1, POINTS + 1):
        for end in range(size, size - 1 if runs == POINTS else runs - 1, -1):
            # Knuth's bounds: the last run starts no earlier with more runs, nor later with an earlier end.
            highest = end - 1 if end == size else min(end - 1, splits[runs, end + 1])
            for start in range(splits[runs - 1, end], highest + 1):
                half = (end - start) // 2
                cost = (
                    costs[runs - 1, start] + sums[end] - sums[end - half] - sums[start + half] + sums[start]
                )
                if cost < costs[runs, end]:
                    costs[runs, end], splits[runs, end] = cost, start
    moved, end = np.empty(size), size
    for runs in range(POINTS, 0, -1):
        start = splits[runs, end]
        moved[start:end] = (sample[(start + end - 1) // 2] + sample[(start + end) // 2]) / 2
        end = start
    return moved


@parallel
def misses(windows: Floats) -> Floats:
    """The distance from each sorted window's fitted law to the window after it."""
    distances = np.empty(len(windows) - WINDOW)
    for first in prange(len(distances)):
        distances[first] = np.abs(quantised(windows[first]) - windows[first + WINDOW]).mean()
    return distances


def bound(history: Floats, roots: Floats) -> float:
    centred = history - history.mean()
    square = ((centred[1:] * centred[:-1]).sum() / (centred * centred).sum()) ** 2
    count = 1 + (len(history) - 2 * WINDOW) / min(WINDOW * 2 / 3 + 2 * square / (1 - square), WINDOW)
    student = scipy.special.stdtrit(count - 1, CONFIDENCE) * np.sqrt((count + 1) / (count - 1))
    return float(np.quantile(roots, CONFIDENCE) + roots.std() * (student - scipy.special.ndtri(CONFIDENCE)))


def calibrate(history: Floats) -> tuple[float, float]:
    """The radius, and how often it held at past dates."""
    roots = np.cbrt(misses(np.sort(np.lib.stride_tricks.sliding_window_view(history, WINDOW))))
    dates = range(SHORTEST, len(history) - WINDOW + 1)
    held = [
        roots[date - WINDOW] <= bound(history[:date], roots[: date - 2 * WINDOW + 1])
        for date in dates[:: -(-len(dates) // TRIALS)]
    ]
    return float(f"{bound(history, roots) ** 3:.3g}"), float(np.mean(held))


def peer(task: Task) -> Call:
    import polars  # Its threads would not survive a fork.

    calibrate(np.sin(np.arange(200.0)))
    return lambda: calibrate(polars.read_csv(task.path())["level"].to_numpy())[0]
