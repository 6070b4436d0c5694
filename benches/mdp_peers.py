"""Times Hedgefield's default solve beside QuantEcon's and mdpsolver's methods, on the same MDPs.

    pip install quantecon mdpsolver
    cargo build --release --workspace --examples --bins
    python benches/mdp_peers.py [--threads N] [--limit SECONDS] [PROBLEM ...]

Each time is the least of several, without loading or compiling. The peers aim at an error of 1e-6. A
peer's method runs in a process of its own, and counts only if it ends in time with the right value.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import mdpsolver
import numpy as np
import quantecon
import scipy.sparse

BUILD = Path(__file__).parent.parent / "target" / "release"
TOLERANCE = 1e-6
REPEATS = 7

# Each problem's arguments to `hedgefield new`, and its discount: None is the long-run average.
PROBLEMS: dict[str, tuple[str, float | None]] = {
    "garnet-10k-0.95": ("random-sparse --states 10000 --successors 10", 0.95),
    "garnet-10k-0.999": ("random-sparse --states 10000 --successors 10", 0.999),
    "garnet-100k-0.95": ("random-sparse --states 100000 --successors 5", 0.95),
    "garnet-100k-0.999": ("random-sparse --states 100000 --successors 5", 0.999),
    "queue-0.999": ("queue", 0.999),
    "garnet-100k-average": ("random-sparse --states 100000 --successors 5", None),
    "queue-average": ("queue", None),
}


class Table:
    """A template's CSV, which has the same actions in every state, as rewards to maximise."""

    def __init__(self, path: Path) -> None:
        with path.open() as file:
            self.sign = -1 if "cost" in file.readline() else 1
            state, action, to, chance, payoff = np.loadtxt(
                file, delimiter=",", unpack=True
            )
        self.states, self.actions = int(state.max()) + 1, int(action.max()) + 1
        pair = (state * self.actions + action).astype(int)
        self.chances = scipy.sparse.csr_matrix((chance, (pair, to.astype(int))))
        self.rewards = self.sign * np.bincount(pair, chance * payoff)


# Prepares a solve, which returns its seconds and the mean value.
Peer = Callable[[Table, float | None, str, int], Callable[[], tuple[float, float]]]


def by_quantecon(
    table: Table, discount: float | None, method: str, _: int
) -> Callable[[], tuple[float, float]]:
    states, actions = np.divmod(np.arange(len(table.rewards)), table.actions)
    problem = quantecon.markov.DiscreteDP(
        table.rewards, table.chances, discount, states, actions
    )
    name, _, steps = method.partition(" k=")

    def solve() -> tuple[float, float]:
        start = time.perf_counter()
        result = problem.solve(
            name, epsilon=2 * TOLERANCE, max_iter=10**6, k=int(steps or 20)
        )
        return time.perf_counter() - start, result.v.mean()

    return solve


def by_mdpsolver(
    table: Table, discount: float | None, method: str, threads: int
) -> Callable[[], tuple[float, float]]:
    def nested(entries: np.ndarray) -> list[list[list[float]]]:
        rows = [row.tolist() for row in np.split(entries, table.chances.indptr[1:-1])]
        return [
            rows[first : first + table.actions]
            for first in range(0, len(rows), table.actions)
        ]

    chances, columns = nested(table.chances.data), nested(table.chances.indices)
    rewards = table.rewards.reshape(table.states, -1).tolist()

    def solve() -> tuple[float, float]:
        model = mdpsolver.model()
        model.mdp(
            discount=discount or 0.99,
            rewards=rewards,
            tranMatProbs=chances,
            tranMatColumns=columns,
        )
        criterion = "discounted" if discount else "average"
        model.solve(
            method, tolerance=TOLERANCE, criterion=criterion, parallel=threads > 1
        )
        values = np.array(model.getValueVector())
        if not discount:
            # It gives relative values; one more step shows the gain.
            values = (table.rewards + table.chances @ values).reshape(
                table.states, -1
            ).max(axis=1) - values
        return model.getRuntime() / 1000, values.mean()

    return solve


def methods(discount: float | None) -> list[tuple[Peer, str]]:
    theirs = ["mpi k=5", "mpi k=10", "mpi k=20", "pi"] if discount else []
    return [(by_quantecon, name) for name in theirs] + [
        (by_mdpsolver, name) for name in ("mpi", "pi", "vi")
    ]


def time_peer(
    prepare: Callable[[], Callable[[], tuple[float, float]]], limit: float
) -> tuple[float, float] | None:
    """The least seconds and the value, or None if one solve passes the limit."""

    def work(pipe: Connection) -> None:
        solve = prepare()
        pipe.send(None)
        for _ in range(REPEATS):
            pipe.send(solve())

    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=work, args=(theirs,))
    process.start()
    ours.recv()
    runs, deadline = [], time.monotonic() + limit
    while len(runs) < REPEATS and ours.poll(max(0, deadline - time.monotonic())):
        runs.append(ours.recv())
    process.kill()
    process.join()
    return min(runs, default=None)


def compare(name: str, path: Path, table: Table, threads: int, limit: float) -> None:
    discount = PROBLEMS[name][1]
    setting = f"discount={discount}" if discount else "average=true"
    command = [BUILD / "examples" / "time_mdp", path, str(REPEATS), setting]
    ours = json.loads(
        subprocess.check_output(
            command, env={**os.environ, "RAYON_NUM_THREADS": str(threads)}
        )
    )
    speed = path.stat().st_size / ours["load_seconds"] / 1e6
    print(
        f"{name}: {ours['seconds']:.4f} s, error bound {ours['error_bound']:.0e}, loaded at {speed:.0f} MB/s"
    )
    for peer, method in methods(discount):
        result = time_peer(lambda: peer(table, discount, method, threads), limit)  # noqa: B023
        if result is None:
            verdict = f"over {limit:g} s"
        elif (error := abs(table.sign * result[1] - ours["value"])) > 10 * TOLERANCE:
            verdict = f"{result[0]:.4f} s, but off by {error:.0e}"
        else:
            verdict = (
                f"{result[0]:.4f} s, {result[0] / ours['seconds']:.1f} times as long"
            )
        print(f"  {peer.__name__.removeprefix('by_')} {method}: {verdict}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "problems", nargs="*", metavar="PROBLEM", help=", ".join(PROBLEMS)
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--limit", type=float, default=60, help="the most seconds for one peer's method"
    )
    arguments = parser.parse_args()
    # Compiles QuantEcon's kernels once, for every process forked later.
    warm = quantecon.markov.random_discrete_dp(5, 2, sparse=True, sa_pair=True)
    for method in ("mpi", "pi"):
        warm.solve(method)
    with tempfile.TemporaryDirectory() as folder:
        path, made = Path(folder) / "mdp.csv", None
        for name in arguments.problems or PROBLEMS:
            if made != PROBLEMS[name][0]:
                made = PROBLEMS[name][0]
                subprocess.check_output(
                    [
                        BUILD / "hedgefield",
                        "new",
                        *made.split(),
                        "--out",
                        path,
                        "--force",
                    ]
                )
                table = Table(path)
            compare(name, path, table, arguments.threads, arguments.limit)


if __name__ == "__main__":
    main()
