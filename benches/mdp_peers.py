"""Ordinary MDPs in QuantEcon, mdpsolver, Polars and Numba. The solvers aim at an error of 1e-6."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

import kernels
from clock import Call, Prepare, Timing
from inputs import Task, kept
from peers import TOLERANCE, effort


def read(task: Task) -> dict[str, Any]:
    """A template's CSV, which has the same actions in every state, as rewards to maximise."""
    import polars  # Its threads would not survive a fork.

    frame = polars.read_csv(task.path(), schema_overrides=[polars.Int32] * 3 + [polars.Float64] * 2)
    state, action, to, chance, payoff = (column.to_numpy() for column in frame)
    sign, actions = -1 if "cost" in frame.columns else 1, action.max() + 1
    pair = state * actions + action
    chances = scipy.sparse.csr_matrix((chance, (pair, to)))
    rewards = sign * np.bincount(pair, chance * payoff).reshape(-1, actions)
    return dict(sign=sign, rewards=rewards, data=chances.data, indices=chances.indices, indptr=chances.indptr)


def table(task: Task) -> tuple[int, Any, Any]:
    """The payoffs' sign, the rewards by state and action, and the pairs' laws."""
    saved = np.load(kept(task.model, ".npz", lambda path: np.savez(path, **read(task))))
    chances = scipy.sparse.csr_matrix((saved["data"], saved["indices"], saved["indptr"]))
    return int(saved["sign"]), saved["rewards"], chances


def loader(task: Task) -> Call:
    import polars  # noqa: F401

    return lambda: len(read(task)["rewards"])


def log_loader(task: Task) -> Call:
    """The chance of each successor and reward after each pair, in order."""
    import polars

    def load() -> float:
        log = polars.read_csv(task.path(), schema_overrides=[polars.Int32] * 3 + [polars.Float64])
        counts = log.group_by(log.columns).len().sort(log.columns)
        chances = counts.with_columns(polars.col("len") / polars.col("len").sum().over("state", "action"))
        return chances["state"].n_unique()

    return load


def headline(task: Task, values: Any) -> float:
    return float(values[task.keys["start"]] if "start" in task.keys else values.mean())


def by_quantecon(method: str, steps: int, task: Task) -> Call:
    import quantecon  # It starts Numba's threads, which would not survive a fork.

    sign, rewards, chances = table(task)

    def problem(rewards: Any, chances: Any) -> Any:
        states, actions = np.divmod(np.arange(rewards.size), rewards.shape[1])
        return quantecon.markov.DiscreteDP(rewards.ravel(), chances, task.keys["discount"], states, actions)

    problem(np.zeros((1, 2)), scipy.sparse.csr_matrix(np.ones((2, 1)))).solve(method)
    solve = problem(rewards, chances).solve
    return lambda: sign * headline(task, solve(method, epsilon=2 * TOLERANCE, max_iter=10**6, k=steps).v)


def by_mdpsolver(method: str, parallel: bool, task: Task) -> Call:
    import mdpsolver  # OpenMP reads its settings on loading.

    (sign, rewards, chances), discount = table(task), task.keys.get("discount")
    actions, ends = rewards.shape[1], chances.indptr.tolist()

    def nested(entries: list[float]) -> list[list[list[float]]]:
        rows = [entries[ends[pair] : ends[pair + 1]] for pair in range(rewards.size)]
        return [rows[first : first + actions] for first in range(0, len(rows), actions)]

    def fresh() -> Any:
        model = mdpsolver.model()
        model.mdp(discount=discount or 0.99, rewards=rewards.tolist(), **rows)
        return model

    rows = {"tranMatProbs": nested(chances.data.tolist()), "tranMatColumns": nested(chances.indices.tolist())}
    unused, criterion = [fresh()], "discounted" if discount else "average"

    def solve() -> Timing:
        # A solved model would start from its answer.
        model = unused.pop() if unused else fresh()
        model.solve(method, tolerance=TOLERANCE, criterion=criterion, parallel=parallel)
        values = np.array(model.getValueVector())
        if not discount:
            # It gives relative values; one more step shows the gain.
            values = (rewards + (chances @ values).reshape(rewards.shape)).max(axis=1) - values
        return Timing(model.getRuntime() / 1000, sign * values.mean())

    return solve


def by_elimination(task: Task) -> Call:
    """Howard's policy iteration, with each policy's values from SuperLU. An average needs one chain."""
    (sign, rewards, chances), discount = table(task), task.keys.get("discount", 1)
    states, average = np.arange(len(rewards)), "average" in task.keys
    identity, ones = scipy.sparse.identity(len(states), format="csr"), np.ones((len(states), 1))

    def solve() -> float:
        choices = rewards.argmax(axis=1)
        while True:
            system = (identity - discount * chances[states * rewards.shape[1] + choices]).tocsc()
            if average:
                # The gain takes the place of the first state's relative value, which is 0.
                system = scipy.sparse.hstack([ones, system[:, 1:]], format="csc")
            values = scipy.sparse.linalg.splu(system).solve(rewards[states, choices])
            answer = values[0] if average else headline(task, values)
            values[0] *= not average
            q = rewards + discount * (chances @ values).reshape(rewards.shape)
            better = q.max(axis=1) > q[states, choices] + 1e-11 * (1 + np.abs(values))
            if not better.any():
                return float(sign * answer)
            choices = np.where(better, q.argmax(axis=1), choices)

    return solve


def learner(task: Task) -> Call:
    """For a Garnet MDP, whose pairs all have as many successors."""
    _, rewards, chances = table(task)
    to, cumulative = chances.indices.reshape(*rewards.shape, -1), chances.data.reshape(*rewards.shape, -1)
    learn = partial(kernels.mdp_runs, rewards, to, cumulative.cumsum(axis=2), task.keys.get("discount", 1.0))
    learn(1, 1)
    return lambda: learn(*effort(task)).mean()


AVERAGE: dict[str, Prepare] = {
    "mdpsolver mpi, one thread": partial(by_mdpsolver, "mpi", False),
    **{f"mdpsolver {name}": partial(by_mdpsolver, name, True) for name in ("mpi", "pi", "vi")},
}
DISCOUNTED: dict[str, Prepare] = {
    **{f"QuantEcon mpi, k={steps}": partial(by_quantecon, "mpi", steps) for steps in (10, 5, 20)},
    "QuantEcon pi": partial(by_quantecon, "pi", 0),
    **AVERAGE,
}
# For slow chains with few successors. In a Garnet the factors would fill in.
ELIMINATION: dict[str, Prepare] = {"SciPy sparse LU": by_elimination}
SLOW = {"QuantEcon mpi, k=20": DISCOUNTED["QuantEcon mpi, k=20"], **ELIMINATION}
