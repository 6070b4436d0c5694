"""The rows of the tables. Each feature has a small size, a usual one, and one of ten times that."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from math import comb
from typing import Any

import calibration
import mdp_peers
import path_peers
import peers
import robust_peers
from clock import Prepare
from epidemic import Epidemic
from inputs import Dense, GridWorld, Ladder, Log, Series, Shipped, Task, Template


@dataclass(frozen=True)
class Case:
    """One size of a feature. The times of its tasks add up."""

    size: int
    tasks: list[Task]
    raced: bool = True  # whether the peers try it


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
    searches: bool = (
        False  # both sides seek a low cost, so a peer counts whatever it finds, and the gap is shown
    )
    floor: Prepare | None = None  # the least time that the machine would need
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
    others = {**mdp_peers.ELIMINATION, **others} if model is queue else others
    cases = sizes(10_000, lambda states: Task("solve", model(states), keys))
    return Feature(name, about, "states", cases, others, imports=() if "average" in keys else ("quantecon",))


def world(name: str, about: str, sides: Iterable[int], keys: Mapping[str, Any], **shape: float) -> Feature:
    """From the first cell. With no criterion among the `keys`, the aim is the chance of reaching the last."""
    aims = {side: {"start": 0, **(keys or {"reach": side**2 - 1})} for side in sides}
    cases = [Case(side**2, [Task("solve", GridWorld(side, **shape), aim)]) for side, aim in aims.items()]
    others = {"stormpy": robust_peers.storm} if "width" in shape else {}
    others = others or (mdp_peers.SLOW if keys["discount"] < 1 else {})
    return Feature(name, about, "states", cases, others, tolerance=1e-3, limit=10)


def headline(
    name: str, about: str, unit: str, cases: Iterable[Case], peer: Prepare | None, **more: Any
) -> Feature:
    others = {"Numba": peer} if peer else {}
    return Feature(name, about, unit, list(cases), others, limit=60, headline=True, **more)


def epidemics(call: str, models: Iterable[Epidemic], keys: Mapping[str, Any], count: int = 0) -> list[Case]:
    return [Case(model.states(), [Task(call, model, keys, count)]) for model in models]


def hedging(name: str, about: str, call: str, keys: Mapping[str, Any]) -> Feature:
    """What no peer offers, on an epidemic of 12 weeks."""
    models = (Epidemic(ages, weeks=12) for ages in (1, 2, 20))
    return Feature(name, about, "states", epidemics(call, models, keys))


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
COMMAND_FIRST = (*WHOLE, "rust")
FOLLOWED = Ladder(4, 20)
PAPERS = {"systemic-risk": 0.3, "sis": 0.05, "seir": 0.1}  # with each one's own radius
EPIDEMICS = [Epidemic(2), Epidemic(16), Epidemic(16, 10)]
CERTAIN = epidemics("solve", (replace(model, certain=True) for model in EPIDEMICS), {})
EVEN = {"rules.even.S.vaccinate": 0.002, "rules.even.closure": 0.4}
SEEN = {"observe.beds.value": "H", "observe.beds.delay": 1, "observe.beds.error": 0.1}
RISK = {"risks.overflow.event": "H > 0.0003", "risks.overflow.chance": 0.05}
TRIGGER = {
    "parameters.on": 0.5,
    "parameters.off": 0.5,
    "rules.trigger.S.vaccinate": 0.003,
    "rules.trigger.closure": "if(H > 0.0003 * on, 1, off)",
}


def study(radii: int) -> Task:
    keys = {"study.radii": [at / radii / 2 for at in range(radii)], "study.adverse_law": [0, 0, 1]}
    return Task("run", Ladder(3, 30), {**ROBUST, **START, **keys})


def archive(call: str) -> list[Case]:
    ladder = Ladder(3, 140, levels=1)
    return sizes(50, lambda steps: Task(call, ladder, {**BALL, "horizon": steps}))


# fmt: off
HEADLINES = [
    headline("paper", "`run` on the paper's three models: every radius, 20 seeds", "updates",
             [Case(2_280_000_000, [Task("run", Shipped(name)) for name in PAPERS])],
             peers.baseline_learn, fronts=WHOLE, tolerance=0.06),
    headline("paper-one", "`learn` on the same three: one radius, one seed", "updates",
             [Case(9_000_000, [Task("learn", Shipped(name), {"ambiguity.radius": radius, "learn.seeds": 1})
                               for name, radius in PAPERS.items()])],
             peers.baseline_learn, fronts=WHOLE, tolerance=0.005),
    headline("seir", "an exact robust plan for SEIR, interpolated", "points",
             [seir(100), seir(200), replace(seir(400), raced=False)], peers.baseline_plan,
             fronts=("command",)),
    headline("ssp", "32 SSP runs along trajectories of a dense 20 by 5 MDP", "updates a run",
             [Case(10**7, [Task("learn", Dense(), {**WALK, "learn.seeds": 32, "learn.updates": 10**7})])],
             peers.baseline_average, fronts=WHOLE, tolerance=0.01),
]

ALONG_PATHS = [
    Feature("paths", "a robust plan for 24 weeks", "states", epidemics("solve", EPIDEMICS, BALL),
            {"JAX": path_peers.policy_gradient}, fronts=COMMAND_FIRST, limit=240, searches=True),
    Feature("paths-certain", "the same with no shock", "states",
            [*CERTAIN[:2], replace(CERTAIN[2], raced=False)], {"CasADi": path_peers.interior_point},
            fronts=COMMAND_FIRST, limit=60, searches=True),
    Feature("gradients", "256 paths and their gradients", "states",
            epidemics("gradients", EPIDEMICS, EVEN, 256), {"JAX": path_peers.gradients},
            tolerance=1e-3, fronts=("rust",), floor=path_peers.matrix_product),
    hedging("observe", "a plan for 12 weeks that sees one late, noisy reading", "solve", SEEN),
    hedging("risks", "a plan for 12 weeks that keeps one risk", "solve", RISK),
    hedging("tune", "the best two numbers for a rule", "tune", TRIGGER),
]

ON_A_GRID = [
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
]

LEARNING = [
    learning("learn", "3 states, `nearest`, one run", 5_000_000, Ladder(3, 8), PAPER, peers.paper_learner),
    learning("learn-200", "the same, 200 runs", 50_000, Ladder(3, 4), {**PAPER, **RUNS}, peers.paper_learner),
    *(learning(f"learn-{shocks}", f"interpolated, {shocks} shock values, one run", 1_000_000,
               Ladder(3, 8, shocks), BRIEF, peers.learner) for shocks in (7, 9)),
    learning("learn-9-200", "the same, 200 runs", 10_000, Ladder(3, 4, 9), {**BRIEF, **RUNS}, peers.learner),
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
]

MDPS = [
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
]

OTHERS = [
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

GROUPS = {
    "Planning along paths": ALONG_PATHS,
    "Planning on a grid": ON_A_GRID,
    "Learning": LEARNING,
    "Ordinary MDPs": MDPS,
    "Policies, data and files": OTHERS,
}
FEATURES = [*HEADLINES, *(feature for group in GROUPS.values() for feature in group)]
