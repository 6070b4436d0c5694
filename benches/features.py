"""The rows of the tables. A feature's usual size takes about 0.1 s, and its large size is ten times that."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from math import comb
from typing import Any

import calibration
import mdp_peers
import peers
import robust_peers
from clock import Prepare
from inputs import Dense, GridWorld, Ladder, Log, Series, Shipped, Task, Template


@dataclass(frozen=True)
class Case:
    """One size of a feature. The times of its tasks add up."""

    size: int
    tasks: list[Task]


@dataclass(frozen=True)
class Feature:
    name: str
    about: str
    unit: str
    cases: list[Case]
    peers: Mapping[str, Prepare] = field(default_factory=dict)
    tolerance: float = 1e-5  # of a peer's answer, relative if that is above 1
    fronts: tuple[str, ...] = ("rust", "command", "python")  # the first gives the ratios
    limit: float = 4  # seconds for a peer
    headline: bool = False
    imports: tuple[str, ...] = ()  # slow ones that its peers share


def sizes(usual: int, task: Callable[[int], Task]) -> list[Case]:
    return [Case(size, [task(size)]) for size in (usual // 10, usual, usual * 10)]


def grids(call: str, usual: int, states: int, keys: Mapping[str, Any], **shape: int) -> list[Case]:
    """Ladders on the first grids with at least a tenth of, once and ten times the usual points."""
    ladders = [
        Ladder(states, next(k for k in count(1) if comb(k + states - 1, states - 1) >= points), **shape)
        for points in (usual // 10, usual, usual * 10)
    ]
    return [Case(ladder.points(), [Task(call, ladder, keys)]) for ladder in ladders]


def planning(
    name: str, about: str, usual: int, states: int, keys: Mapping[str, Any], **shape: int
) -> Feature:
    return Feature(
        name, about, "points", grids("solve", usual, states, keys, **shape), {"Numba": peers.planner}
    )


def learning(
    name: str, about: str, usual: int, model: Any, keys: Mapping[str, Any], peer: Prepare
) -> Feature:
    """`usual` counts one run's updates."""
    cases = sizes(usual, lambda updates: Task("learn", model, {**keys, "learn.updates": updates}))
    return Feature(name, about, "updates a run", cases, {"Numba": peer}, tolerance=0.05)


def garnet(states: int, successors: int = 5) -> Template:
    return Template(f"random-sparse --states {states} --successors {successors}")


def queue(states: int) -> Template:
    return Template(f"queue --states {states}")


def mdp(name: str, about: str, model: Callable[[int], Template], keys: Mapping[str, Any]) -> Feature:
    others = mdp_peers.AVERAGE if "average" in keys else mdp_peers.DISCOUNTED
    cases = sizes(10_000, lambda states: Task("solve", model(states), keys))
    return Feature(name, about, "states", cases, others, imports=() if "average" in keys else ("quantecon",))


def world(name: str, about: str, sides: Iterable[int], keys: Mapping[str, Any], **shape: float) -> Feature:
    """From the first cell. With no criterion among the `keys`, the aim is the chance of reaching the last."""
    aims = {side: {"start": 0, **(keys or {"reach": side**2 - 1})} for side in sides}
    cases = [Case(side**2, [Task("solve", GridWorld(side, **shape), aim)]) for side, aim in aims.items()]
    others = {"stormpy": robust_peers.storm} if "width" in shape else {}
    return Feature(name, about, "states", cases, others, tolerance=1e-3, limit=60)


def headline(
    name: str, about: str, unit: str, cases: Iterable[Case], peer: Prepare | None, **more: Any
) -> Feature:
    others = {"baseline": peer} if peer else {}
    return Feature(name, about, unit, list(cases), others, limit=60, headline=True, **more)


def seir(resolution: int) -> Case:
    keys = {"grid.resolution": resolution, "grid.projection": "interpolate"}
    return Case(comb(resolution + 3, 3), [Task("solve", Shipped("seir"), keys)])


BALL = {"ambiguity.radius": 0.1}
ROBUST = {**BALL, "discount": 0.95}
BRIEF = {**BALL, "discount": 0.8}
PAPER = {**BRIEF, "grid.projection": "nearest", "learn.step_exponent": 0.7}
AVERAGE = {"average": True}
RUNS = {"learn.seeds": 200}
WALK = {**AVERAGE, "learn.schedule": "trajectory"}
LOGGED = {**AVERAGE, "learn.schedule": "log"}
START = {"start.s0": 1}
STICKY = [[0.8, 0.2, 0], [0.1, 0.8, 0.1], [0, 0.2, 0.8]]
WHOLE = ("command", "python")
FOLLOWED = Ladder(4, 20)


def study(radii: int) -> Task:
    keys = {"study.radii": [at / radii / 2 for at in range(radii)], "study.adverse_law": [0, 0, 1]}
    return Task("run", Ladder(3, 30), {**ROBUST, **START, **keys})


def archive(call: str) -> list[Case]:
    ladder = Ladder(3, 140, levels=1)
    return sizes(50, lambda steps: Task(call, ladder, {**BALL, "horizon": steps}))


# fmt: off
FEATURES = [
    headline("paper", "`run` on the paper's three models", "updates",
             [Case(2_280_000_000, [Task("run", Shipped(name)) for name in ("systemic-risk", "sis", "seir")])],
             peers.baseline_learn, fronts=WHOLE),
    headline("seir", "SEIR, interpolated, at resolutions 100 and 200", "points", map(seir, (100, 200)),
             peers.baseline_plan, fronts=WHOLE),
    headline("seir-400", "and at 400, where the baseline's table would take 18 GB", "points", [seir(400)],
             None, fronts=("command",)),
    headline("ssp", "32 SSP runs along trajectories of a dense 20 by 5 MDP", "updates a run",
             [Case(10**7, [Task("learn", Dense(), {**WALK, "learn.seeds": 32, "learn.updates": 10**7})])],
             peers.baseline_average, fronts=WHOLE, tolerance=0.01),

    planning("plan", "4 states, 11 policies", 20_000, 4, ROBUST),
    planning("plan-nearest", "the same with `nearest`", 20_000, 4, {**ROBUST, "grid.projection": "nearest"}),
    planning("plan-8-states", "8 states, 2 shock values", 5_000, 8, ROBUST, shocks=2),
    planning("plan-policies", "3 states, 2,197 policies", 100, 3, ROBUST, choosers=3, levels=12),
    planning("plan-0.9999", "3 states, discount 0.9999", 10_000, 3, {**BALL, "discount": 0.9999}),
    planning("plan-horizon", "3 states, 50 steps", 3_000, 3, {**BALL, "horizon": 50}),
    planning("plan-average", "3 states, the long-run average", 10_000, 3, {**BALL, **AVERAGE}),
    planning("plan-persistent", "3 states, a matrix law", 5_000, 3, {**ROBUST, "shock.law": STICKY}),
    planning("ball-50", "2 states, 50 shock values", 1_000, 2, ROBUST, shocks=50),
    planning("ball-order-2", "3 states, 11 shock values, order 2", 2_000, 3,
             {**ROBUST, "ambiguity.order": 2}, shocks=11),
    planning("ball-tv", "the same, total variation", 2_000, 3,
             {**ROBUST, "ambiguity.kind": "total-variation"}, shocks=11),
    planning("ball-kl", "the same, KL", 2_000, 3, {**ROBUST, "ambiguity.kind": "kl"}, shocks=11),
    Feature("fitted", "4 states, a fitted grid that uses its budget", "points at most",
            sizes(5_000, lambda points: Task("solve", Ladder(4, None), {
                **ROBUST, **START, "grid.max_points": points, "grid.agreement": 1e-12}))),

    learning("learn", "3 states, `nearest`, one run", 5_000_000, Ladder(3, 8), PAPER, peers.paper_learner),
    learning("learn-200", "the same, 200 runs", 50_000, Ladder(3, 4), {**PAPER, **RUNS}, peers.paper_learner),
    learning("learn-11", "interpolated, 11 shock values, one run", 200_000, Ladder(3, 8, 11), BRIEF,
             peers.learner),
    learning("learn-kl", "2 states, KL, 200 runs", 2_000, Ladder(2, 4, levels=2),
             {**BRIEF, **RUNS, "ambiguity.kind": "kl"}, peers.learner),
    learning("learn-average", "3 states, robust SSP, one run", 1_000_000, Ladder(3, 8), {**BALL, **AVERAGE},
             peers.learner),
    learning("learn-mdp", "Garnet, 100 states, one run", 4_000_000, garnet(100), {"discount": 0.8},
             mdp_peers.learner),
    learning("learn-ssp", "dense 20 by 5, one trajectory", 3_000_000, Dense(), WALK, peers.baseline_average),
    learning("learn-rvi-200", "Garnet, 10 states, RVI, 200 runs", 50_000, garnet(10),
             {**AVERAGE, **RUNS, "learn.method": "rvi"}, mdp_peers.learner),
    Feature("learn-log", "a log of transitions, 10 updates a row", "rows",
            sizes(200_000, lambda rows: Task("learn", Log(rows), {**LOGGED, "learn.updates": 10 * rows}))),

    mdp("mdp-garnet", "10 actions, 5 successors, discount 0.95", garnet, {"discount": 0.95}),
    mdp("mdp-garnet-0.9999", "the same at 0.9999", garnet, {"discount": 0.9999}),
    mdp("mdp-garnet-average", "the same, the long-run average", garnet, AVERAGE),
    mdp("mdp-queue", "a queue, discount 0.999", queue, {"discount": 0.999}),
    mdp("mdp-queue-average", "the same, the long-run average", queue, AVERAGE),
    Feature("mdp-robust", "a Garnet with 10 successors, total variation 0.1, discount 0.95", "states",
            sizes(10_000, lambda states: Task("solve", garnet(states, 10), ROBUST)),
            {"Numba": robust_peers.policy_iteration}),
    world("mdp-intervals", "a grid-world with intervals, the cost to its goal", (100, 200, 316),
          {"discount": 1}, width=0.05),
    world("mdp-intervals-reach", "the same with 2% of holes, the chance of its goal", (100, 200, 316), {},
          width=0.05, holes=0.02),
    *(world(f"mdp-grid-{discount}", f"a slippery grid-world, discount {discount}", (100, 316, 1000),
            {"discount": discount}) for discount in (0.99, 0.999999, 1)),
    Feature("mdp-load", "a Garnet's CSV", "rows",
            sizes(500_000, lambda rows: Task("load", garnet(rows // 50), {"discount": 0.95})),
            {"Polars, SciPy": mdp_peers.loader}),
    Feature("log-load", "from `learn-log`'s CSV to its frequencies", "rows",
            sizes(200_000, lambda rows: Task("load", Log(rows), LOGGED)), {"Polars": mdp_peers.log_loader}),

    Feature("act", "4 states, 11 policies", "populations",
            sizes(100_000, lambda rows: Task("act", FOLLOWED, ROBUST, rows)), {"Numba": peers.actor},
            fronts=("rust", "python")),
    Feature("simulate", "the same policy", "paths",
            sizes(150, lambda paths: Task("simulate", FOLLOWED, {**ROBUST, **START}, paths)),
            {"Numba": peers.simulator}, tolerance=0.03),
    Feature("agents", "with a million agents", "paths",
            sizes(20, lambda paths: Task("agents", FOLLOWED, {**ROBUST, **START}, paths)),
            {"Numba": peers.simulator}, tolerance=0.05),
    Feature("calibrate", "a law and a radius from a series", "observations",
            sizes(10_000, lambda rows: Task("calibrate", Series(rows))),
            {"Polars, Numba": calibration.peer}),
    Feature("save", "a policy on 10,011 points", "steps", archive("save"), {"NumPy": peers.numpy_archive},
            fronts=("rust", "python")),
    Feature("open", "the same; the command also acts", "steps", archive("open"),
            {"NumPy": peers.numpy_archive}),
    Feature("table", "a policy as CSV", "points", grids("table", 50_000, 3, BRIEF, levels=1),
            {"Polars": peers.polars_table}, fronts=("rust",)),
    Feature("report", "a study without learning, and its files", "radii",
            [Case(radii, [study(radii)]) for radii in (1, 4, 40)], fronts=WHOLE),
]
# fmt: on
