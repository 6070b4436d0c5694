"""Learning from a noisy simulator, beside CMA-ES. docs/benchmarks.md gives the method.

Each problem is a simulator of single agents. The equations of its mean only judge the policies.
"""

import argparse
import functools
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import hedgefield as hf

Floats: TypeAlias = NDArray[np.float64]
# From some populations and the step, their policies.
Decide: TypeAlias = Callable[[Floats, int], Floats]

# CMA-ES follows an endless model for so many steps, and is judged when its calls grow by this factor.
ENDLESS, GROWTH = 40, 1.5


@dataclass(frozen=True)
class Problem:
    keys: dict[str, Any]
    # The keys that give the planner the same model as equations.
    equations: dict[str, Any]
    agents: int
    # From the shares and the shock, the law of the next state for each state and action.
    landings: Callable[[Floats, float], Floats]
    # From the shares, and the joint shares of states and actions.
    cost: Callable[[Floats, Floats], Floats]
    # For CMA-ES's feedback: what each state and action is told of the population.
    signals: Callable[[Floats], Floats]
    # The aim is to come within this share of the planner's cost.
    within: float
    budgets: tuple[int, ...]

    def simulator(self, shares: Floats, policy: Floats, shock: float, rng: Any) -> tuple[Floats, Floats]:
        """Rounds the shares to whole agents, who each draw an action and then a next state."""
        edges = np.floor(shares.cumsum(1) * self.agents + rng.random((len(shares), 1))).clip(0, self.agents)
        edges[:, -1] = self.agents
        heads = rng.multinomial(np.diff(edges, prepend=0).astype(int), policy / policy.sum(2, keepdims=True))
        joint = heads / self.agents
        moved = rng.multinomial(heads, self.landings(joint.sum(2), shock))
        return moved.sum((1, 2)) / self.agents, self.cost(joint.sum(2), joint)

    def start(self) -> Floats:
        return np.array([self.keys["start"].get(state, 0) for state in self.keys["states"]], float)

    def worst(self, costs: Floats) -> Any:
        shock = self.keys["shock"]
        return hf.worst_case(costs, shock["law"], shock["values"], self.keys["radius"], costs=True)

    def mean_step(self, shares: Floats, policy: Floats) -> tuple[Floats, Floats]:
        """The next shares under each shock value, and the cost."""
        joint, shocks = shares[..., None] * policy, self.keys["shock"]["values"]
        after = [(joint[..., None] * self.landings(shares, shock)).sum((1, 2)) for shock in shocks]
        return np.stack(after, axis=1), self.cost(shares, joint)

    def worst_cost(self, decide: Decide) -> float:
        """With no sampling: over every history of shocks or, for the town, on a fine grid."""
        if "horizon" not in self.keys:
            infected = np.linspace(0, 1, 4001)
            shares, values = np.stack([1 - infected, infected], axis=1), np.zeros_like(infected)
            after, cost = self.mean_step(shares, decide(shares, 0))
            for _ in range(130):
                later = self.worst(np.interp(after[..., 1], infected, values)).means
                values = cost + self.keys["discount"] * later
            return float(np.interp(self.start()[1], infected, values))
        shares, costs = self.start()[None], []
        for step in range(self.keys["horizon"]):
            after, cost = self.mean_step(shares, decide(shares, step))
            shares = after.reshape(-1, shares.shape[1])
            costs.append(cost)
        values = costs.pop()
        for cost in reversed(costs):
            values = cost + self.worst(values.reshape(len(cost), -1)).means
        return float(values[0])


def town(radius: float) -> Problem:
    """The tutorial's."""

    def landings(shares: Floats, shock: float) -> Floats:
        infected = np.tile([[0.0, 0.0], [0.7, 0.7]], (len(shares), 1, 1))
        infected[:, 0, 0] = -np.expm1(-shock * shares[:, 1])
        return np.stack([1 - infected, infected], axis=-1)

    def cost(shares: Floats, joint: Floats) -> Floats:
        return 0.2 * shares[:, 1] + 10 * np.maximum(shares[:, 1] - 0.15, 0) + 0.5 * joint[:, 0, 1] ** 2

    keys = {
        "states": ["S", "I"],
        "actions": ["free", "distance"],
        "policy": {"I": ["free"]},
        "shock": {"values": [0.4, 0.6, 1.4], "law": [0.3, 0.65, 0.05]},
        "discount": 0.9,
        "start": {"S": 0.87, "I": 0.13},
        "radius": radius,
    }
    equations = {
        "cost": "0.2 * I + 10 * max(I - 0.15, 0) + 0.5 * distance^2",
        "transition": [
            {"from": "S", "to": "I", "probability": "is(free) * (1 - exp(-shock * I))"},
            {"from": "I", "to": "S", "probability": 0.3},
        ],
    }
    return Problem(
        keys,
        equations,
        1000,
        landings,
        cost,
        lambda x: (x[:, 1:, None] - 0.1) / 0.03,
        0.02,
        (200, 500, 2000, 100_000),
    )


def swarm() -> Problem:
    """Eleven sites on a line and a target shape, in gusts that shift everybody."""
    sites, target = np.arange(11), np.array([0, 0, 0.05, 0.1, 0.2, 0.3, 0.2, 0.1, 0.05, 0, 0])
    goals = sites[:, None] + [0, -1, 1]
    keys = {
        "states": {f"s{site}": site for site in range(11)},
        "actions": {"stay": 0, "left": -1, "right": 1},
        "shock": {"values": [-1, 0, 1], "law": [0.05, 0.9, 0.05]},
        "horizon": 7,
        "start": {"s0": 0.4, "s1": 0.3, "s2": 0.2, "s10": 0.1},
        "radius": 0.1,
    }
    misses = " + ".join(f"(s{site} - {share})^2" for site, share in enumerate(target))
    return Problem(
        keys,
        {"next": "clamp(state + action + shock, 0, 10)", "cost": f"0.3 * (left + right) + 10 * ({misses})"},
        2000,
        lambda _, shock: np.eye(11)[np.clip(goals + int(shock), 0, 10)],
        lambda shares, joint: 0.3 * joint[..., 1:].sum((1, 2)) + 10 * ((shares - target) ** 2).sum(1),
        lambda shares: 10 * ((shares - target)[:, goals.clip(0, 10)] - (shares - target)[..., None]),
        0.05,
        (500, 2000, 300_000),
    )


def roads() -> Problem:
    """Cars cross four lanes of five cells, with roadworks midway. Entry to a full cell mostly fails."""
    names = ["home", *(f"c{lane}{cell}" for lane in range(4) for cell in range(5)), "work"]
    actions, lanes, cells = ["wait", "ahead", "left", "right"], *np.divmod(np.arange(20), 5)
    room = np.r_[1e9, np.array([0.06, 0.1, 0.08, 0.14])[lanes] / (1 + (cells == 2) * (lanes % 3 > 0)), 1e9]
    onward = 2 + 5 * np.clip(lanes[:, None] + [0, -1, 1], 0, 3) + cells[:, None]
    goals = np.c_[np.arange(22), np.r_[[[6, 1, 11]], np.where(cells[:, None] < 4, onward, 21), [[21] * 3]]]
    distances = np.r_[6, 5 - cells, 0] / 6

    def landings(shares: Floats, shock: float) -> Floats:
        enters = (0.95 / (1 + (shock * shares / room) ** 4))[:, goals, None]
        return np.asarray(enters * np.eye(22)[goals] + (1 - enters) * np.eye(22)[:, None])

    def cost(shares: Floats, joint: Floats) -> Floats:
        fumes = (shares**2 / room).sum(1)
        return np.asarray(shares @ distances + 0.1 * fumes + 0.05 * joint[..., 2:].sum((1, 2)))

    keys = {
        "states": names,
        "actions": actions,
        "shock": {"values": [0.7, 1, 1.6], "law": [0.3, 0.6, 0.1]},
        "horizon": 9,
        "start": {"home": 0.6, "c10": 0.1, "c11": 0.1, "c20": 0.1, "c21": 0.1},
        "radius": 0.1,
    }
    terms = (
        f"{name} * ({far} + 0.1 * {name} / {size})"
        for name, far, size in zip(names, distances, room, strict=True)
    )
    moves = [
        {
            "from": names[state],
            "to": names[goal],
            "probability": f"is({actions[action]}) * 0.95 / (1 + (shock * {names[goal]} / {room[goal]})^4)",
        }
        for (state, action), goal in np.ndenumerate(goals)
        if goal != state
    ]
    equations = {"cost": " + ".join(["0.05 * (left + right)", *terms]), "transition": moves}
    return Problem(
        keys, equations, 2000, landings, cost, lambda x: (x / room)[:, goals], 0.05, (10_000, 30_000, 300_000)
    )


PROBLEMS = {"town": town(0), "town-0.2": town(0.2), "swarm": swarm(), "roads": roads()}


def evolve(problem: Problem, seed: int) -> Iterator[tuple[int, float, Decide]]:
    """CMA-ES on a softmax policy. Now and then it yields the calls, the CPU seconds and the policy so far.

    A logit is a number for its step, state and action, plus one for its state and action, plus a gain on
    its signal. A generation meets common shocks, from the law in the ball that is worst by the costs that
    followed each so far.
    """
    import cma

    keys, horizon = problem.keys, problem.keys.get("horizon")
    states, actions, shocks = len(keys["states"]), len(keys["actions"]), keys["shock"]["values"]
    weights = keys.get("discount", 1) ** np.arange(horizon or ENDLESS)

    def decide(numbers: Floats, shares: Floats, step: int) -> Floats:
        logits, signals = np.zeros((len(shares), states, actions)), problem.signals(shares)
        if horizon:
            parts = numbers[:, 1:].reshape(-1, horizon + 1, states, actions - 1)
            logits[..., 1:] = parts[:, step] + parts[:, -1] + (numbers[:, :1, None] * signals)[..., 1:]
        else:
            logits[:, 0, 1], logits[:, 1, 1] = numbers[:, 1] + numbers[:, 0] * signals[:, 0, 0], -np.inf
        odds = np.exp(logits - logits.max(2, keepdims=True))
        return np.asarray(odds / odds.sum(2, keepdims=True))

    size = 1 + ((horizon + 1) * states * (actions - 1) if horizon else 1)
    options = {"seed": seed + 1, "verbose": -9, "CMA_diagonal": size > 100}
    search, rng = cma.CMAEvolutionStrategy(np.zeros(size), 1.0, options), np.random.default_rng(seed)
    harm, met = np.zeros((2, len(shocks)))
    used, due, seconds = 0, 200.0, 0.0
    while True:
        began, candidates = time.process_time(), np.array(search.ask())
        law = problem.worst(harm / met).laws if met.min() > 5 else keys["shock"]["law"]
        drawn = rng.choice(len(shocks), size=len(weights), p=law)
        shares, costs = np.tile(problem.start(), (len(candidates), 1)), []
        for step, shock in enumerate(drawn):
            shares, cost = problem.simulator(shares, decide(candidates, shares, step), shocks[shock], rng)
            costs.append(cost)
        search.tell(list(candidates), list(weights @ np.array(costs)))
        np.add.at(harm, drawn[:-1], np.diff(np.mean(costs, axis=1)))
        np.add.at(met, drawn[:-1], 1)
        used, seconds = used + len(weights) * len(candidates), seconds + time.process_time() - began
        if used >= due:
            due = GROWTH * used
            yield used, seconds, functools.partial(decide, np.array([search.mean]))


def race(name: str, seed: int, budgets: list[int] | None, peer_calls: int) -> Iterator[str]:
    """The table's rows for one problem. CMA-ES goes on until it meets the aim, or its calls are spent."""
    problem = PROBLEMS[name]
    best = problem.worst_cost(hf.Model(problem.keys, **problem.equations).solve().policy.act)

    def row(learner: str, calls: int, seconds: float, cost: float, claim: str = "") -> str:
        figures = f"{calls:,} | {seconds:.1f} | {cost:.4f} | {cost / best - 1:.1%}"
        return f"| {name} | {learner} | {figures} | {claim} |"

    yield f"| {name} | the planner, on the equations | | | {best:.4f} | | |"
    model = hf.Model(problem.keys, simulator=problem.simulator, sense="cost")
    for calls in problem.budgets if budgets is None else budgets:
        began, learned = time.process_time(), model.learn(calls=calls, seed=seed)
        seconds, cost = time.process_time() - began, problem.worst_cost(learned.policy.act)
        claim = f"{learned.value:.4f} ± {learned.standard_error or np.nan:.4f}"
        claim += "" if learned.good else ", not good"
        yield row(f"Hedgefield, allowed {calls:,}", learned.calls, seconds, cost, claim)
    for calls, seconds, decide in evolve(problem, seed) if peer_calls else ():
        cost = problem.worst_cost(decide)
        print(row("CMA-ES", calls, seconds, cost), file=sys.stderr)
        if cost <= (1 + problem.within) * best or GROWTH * calls > peer_calls:
            yield row("CMA-ES", calls, seconds, cost)
            break


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS), help=", ".join(PROBLEMS))
    parser.add_argument("--calls", type=int, nargs="*", help="Hedgefield's budgets")
    parser.add_argument("--peer-calls", type=int, default=1_500_000, help="CMA-ES's budget")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Problem | Learner | Calls | CPU seconds | True cost | Over the planner's | Reported |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in arguments.problems:
        for line in race(name, arguments.seed, arguments.calls, arguments.peer_calls):
            print(line, flush=True)


if __name__ == "__main__":
    main()
