"""Times every feature of Hedgefield beside its fastest peer. docs/benchmarks.md gives the method."""

import argparse
import importlib
import multiprocessing
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch

import numba

from clock import Prepare, Timing, in_child
from features import FEATURES, Case, Feature
from fronts import FRONTS
from hedgefield import ConvergenceWarning
from inputs import WORK
from page import Row, publish, save, tables

# A peer that takes this many times as long as the best is stopped, and is not tried at larger sizes.
RACE = 2.5
# Below this, a first call's set-up could lose the race.
SHORTEST_LIMIT = 0.05


def total(timings: list[Timing]) -> Timing:
    megabytes = max(timing.megabytes or 0 for timing in timings)
    seconds, over = sum(timing.seconds for timing in timings), any(timing.over for timing in timings)
    return Timing(seconds, timings[0].value, megabytes or None, over)


def measure(front: str, case: Case, threads: int | None = None) -> list[Timing]:
    return [FRONTS[front](task, threads) for task in case.tasks]


def gap(feature: Feature, peer: Timing, ours: Timing) -> float:
    """How much higher a peer's answer is than ours."""
    if ours.value is None or peer.value is None:
        return 0.0
    return (peer.value - ours.value) / max(0 if feature.searches else 1, abs(ours.value))


def race(feature: Feature, row: Row, case: Case, ours: list[Timing], peers: dict[str, Prepare]) -> None:
    """Puts the fastest right peer in the row, and leaves in `peers` those worth trying at the next size."""
    right, gaps, limit = dict[str, Timing](), dict[str, float](), feature.limit
    for name, prepare in peers.items():
        timings = [in_child(prepare, task, limit) for task in case.tasks]
        gaps[name] = max((gap(feature, *pair) for pair in zip(timings, ours, strict=True)), key=abs)
        if feature.searches or abs(gaps[name]) <= feature.tolerance:
            right[name] = total(timings)
            limit = min(limit, max(RACE * right[name].seconds, SHORTEST_LIMIT))
        else:
            row.wrong[name] = abs(gaps[name])
    if right:
        order = sorted(right, key=lambda name: right[name].seconds)
        row.peer_name, row.peer, row.gap = order[0], right[order[0]], gaps[order[0]]
        close = [name for name in order if not right[name].over and right[name].seconds < limit]
        remaining = {name: peers[name] for name in close}
        peers.clear()
        peers.update(remaining)


def rows(name: str, quick: bool) -> list[Row]:
    feature = next(feature for feature in FEATURES if feature.name == name)
    for module in feature.imports:
        importlib.import_module(module)
    cases, peers, done = feature.cases, dict(feature.peers), []
    if quick:
        cases = [case for case in cases[:1] if peers] if feature.headline else cases[:2]
    for case in cases:
        for task in case.tasks:
            # So that whoever goes first does not wait for the disk.
            task.path().read_bytes()
        timings = {front: measure(front, case) for front in feature.fronts}
        row = Row(case.size, {front: total(own) for front, own in timings.items()})
        values = {front: timing.value for front, timing in row.fronts.items() if timing.value is not None}
        if values and max(values.values()) - min(values.values()) > 1e-9 * max(1, *map(abs, values.values())):
            raise ChildProcessError(f"the front ends disagree: {values}")
        if case.raced:
            race(feature, row, case, timings[feature.fronts[0]], peers)
        if feature.floor:
            row.floor = in_child(feature.floor, case.tasks[0])
        done.append(row)
    if done and not feature.headline:
        done[-1].one_thread = total(measure(feature.fronts[0], cases[-1], threads=1))
    return done


def main() -> int:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    names = ", ".join(feature.name for feature in FEATURES)
    parser.add_argument(
        "--only", metavar="NAME", nargs="+", help=f"a pattern like 'plan*', or one of {names}"
    )
    parser.add_argument("--quick", action="store_true", help="leave out the large sizes")
    parser.add_argument(
        "--write", action="store_true", help="put these rows on the page, even if others fail"
    )
    arguments = parser.parse_args()
    for pattern in arguments.only or []:
        if not any(fnmatch(feature.name, pattern) for feature in FEATURES):
            parser.error(f"no feature is called {pattern}; there are {names}")
    chosen = [each for each in FEATURES if any(fnmatch(each.name, name) for name in arguments.only or ["*"])]

    WORK.mkdir(parents=True, exist_ok=True)
    # Starts Numba's compiler once, for every process forked later.
    numba.njit(lambda zero: zero)(0)
    # The small sizes are too small to learn from.
    warnings.simplefilter("ignore", ConvergenceWarning)
    results, failed, began = [], False, time.monotonic()
    for feature in chosen:
        print(f"{time.monotonic() - began:4.0f} s  {feature.name}", file=sys.stderr, flush=True)
        try:
            # In a process of its own, so that its imports leave the other features alone.
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                results.append((feature, pool.submit(rows, feature.name, arguments.quick).result()))
        except ChildProcessError as error:
            failed = True
            print(f"{feature.name} failed: {error}", file=sys.stderr)
        save(WORK / "results.json", results)
    print(tables(results))
    if arguments.write or not (failed or arguments.only or arguments.quick):
        publish(results)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
