"""Each feature as a competent user would have it without Hedgefield. A peer's answer is checked."""

import itertools
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import comb, log
from typing import Any

import numpy as np

import baseline
import hedgefield
import kernels
from clock import Call, Prepare, Timing
from inputs import AGENTS, Floats, Ladder, Shipped, Task, populations

TOLERANCE = 1e-6
PARTIAL_SWEEPS = 20


def problem(task: Task) -> kernels.Problem:
    ladder, keys = task.model, task.keys
    assert isinstance(ladder, Ladder) and ladder.resolution
    shocks, law = ladder.shock()
    guards = np.array(list(itertools.product(np.linspace(0, 1, ladder.levels + 1), repeat=ladder.choosers)))
    order, tops = keys.get("ambiguity.order", 1), range(ladder.resolution + ladder.states)
    return kernels.Problem(
        policies=np.pad(guards, ((0, 0), (0, ladder.states - ladder.choosers))),
        shocks=shocks,
        law=law,
        costs=np.abs(shocks[:, None] - shocks) ** order,
        kind=["wasserstein", "total-variation", "kl"].index(keys.get("ambiguity.kind", "wasserstein")),
        order=order,
        budget=keys["ambiguity.radius"] ** order,
        discount=keys.get("discount", 1.0),
        resolution=ladder.resolution,
        nearest=keys.get("grid.projection") == "nearest",
        binomial=np.array([[comb(top, r) for r in range(ladder.states)] for top in tops]),
    )


def tables(p: kernels.Problem) -> tuple[Any, Any, Any]:
    states = p.policies.shape[1]
    grid = kernels.lattice(comb(p.resolution + states - 1, states - 1), states, p.resolution)
    return kernels.tabulate(p, grid)


def plan(p: kernels.Problem, task: Task) -> Floats:
    """Backward induction, or modified policy iteration that stops by MacQueen's bounds."""
    table, laws = tables(p), np.array(task.keys.get("shock.law", []), float)
    shape = (len(table[0]), len(laws)) if len(laws) else len(table[0])
    values, choice = np.zeros(shape), np.zeros(shape, np.int64)
    sweep = (
        partial(kernels.persistent_sweep, laws, p, table) if len(laws) else partial(kernels.sweep, p, *table)
    )
    if "horizon" in task.keys:
        for _ in range(task.keys["horizon"]):
            values = sweep(values, choice, True)
        return values
    reach = p.discount / (1 - p.discount) if p.discount < 1 else 1
    while True:
        new: Floats = sweep(values, choice, True)
        low, high = float((new - values).min()), float((new - values).max())
        if reach * (high - low) < 2 * TOLERANCE:
            return (new if p.discount < 1 else np.zeros(1)) + reach * (low + high) / 2
        values = new
        for _ in range(PARTIAL_SWEEPS):
            values = sweep(values, choice, False)


def compiled(work: Callable[[kernels.Problem, Task], float]) -> Prepare:
    """A first call, on the smallest grid, compiles the kernels."""

    def prepare(task: Task) -> Call:
        p = problem(task)
        work(p._replace(resolution=1, discount=0.5), replace(task, keys={**task.keys, "learn.updates": 1}))
        return lambda: work(p, task)

    return prepare


def effort(task: Task) -> tuple[int, int]:
    return task.keys["learn.updates"], task.keys.get("learn.seeds", 1)


@compiled
def planner(p: kernels.Problem, task: Task) -> float:
    return float(plan(p, task).mean())


@compiled
def learner(p: kernels.Problem, task: Task) -> float:
    return float(kernels.learn_runs(p, *tables(p), *effort(task)).mean())


@compiled
def paper_learner(p: kernels.Problem, task: Task) -> float:
    """The baseline's own kernel, which takes three shock values and `nearest`."""
    (reward, corner, _), (updates, runs) = tables(p), effort(task)
    successor, exponent = corner.reshape(corner.shape[:3]), task.keys["learn.step_exponent"]
    given = (*np.diff(p.shocks), p.discount, exponent, updates, np.full(runs, p.budget))
    return float(cached(baseline.learn_runs)(reward, successor, *given).mean())


def actor(task: Task) -> Call:
    p = problem(task)
    values, shares = plan(p, task), populations(task.count, p.policies.shape[1])
    kernels.decide(p, values, shares[:1])
    return lambda: 1 - p.policies.mean(axis=1)[kernels.decide(p, values, shares)].mean()


def simulator(task: Task) -> Call:
    """Plain sums, until a millionth of the weight is left. It has no quantiles and no constant policy."""
    p = problem(task)
    values = plan(p, task)

    def simulate(paths: int) -> float:
        random, total = np.random.default_rng(0), 0.0
        advance, crowd = (
            (kernels.advance_agents, (AGENTS, random)) if task.call == "agents" else (kernels.advance, ())
        )
        shares = np.tile(np.eye(p.policies.shape[1])[0], (paths, 1))
        for step in range(int(log(1e-6, p.discount))):
            shocks = random.choice(p.shocks, paths, p=p.law)
            shares, reward = advance(p, shares, kernels.decide(p, values, shares), shocks, *crowd)
            total += p.discount**step * reward
        return total

    simulate(1)
    return lambda: simulate(task.count)


def numpy_archive(task: Task) -> Call:
    """Opens or saves the same arrays. Like Hedgefield, it waits for the disk."""

    def load() -> dict[str, Any]:
        return dict(np.load(task.path()))

    def save() -> float:
        with task.path().with_suffix(".out").open("wb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        return float(arrays["values"].shape[1])

    arrays = load()
    return save if task.call == "save" else lambda: load()["values"].shape[1]


def polars_table(task: Task) -> Call:
    import polars

    policy: Any = hedgefield.load_policy(task.path())
    shares, values, choices = policy.grid()
    frame = polars.from_numpy(np.column_stack([shares, values, choices.reshape(len(values), -1)]))

    def write() -> float:
        with task.path().with_suffix(".out").open("wb") as file:
            frame.write_csv(file)
            file.flush()
            os.fsync(file.fileno())
        return len(frame)

    return write


def cached(kernel: Any) -> Any:
    kernel.enable_caching()
    return kernel


def baseline_learn(task: Task) -> Call:
    """The whole study of one of the paper's models, or else one run at one radius."""
    assert isinstance(task.model, Shipped)
    cached(baseline.learn_runs)
    one = ([task.keys["ambiguity.radius"]], 1) if task.call == "learn" else ()
    call = baseline.learner(task.model.name, *one)
    return lambda: Timing(**call())


def baseline_plan(task: Task) -> Call:
    cached(baseline.plan_seir)

    def call() -> Timing:
        result = baseline.plan(task.keys["grid.resolution"])
        return Timing(result["seconds"], result["value"])

    baseline.plan(2)
    return call


def baseline_average(task: Task) -> Call:
    cached(baseline.ssp_runs)

    def call() -> Timing:
        result = baseline.average(*effort(task))
        return Timing(result["seconds"], result["gain"])

    baseline.average(1, 1)
    return call
