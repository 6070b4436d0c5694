"""Learning from a noisy simulator, beside CMA-ES. docs/benchmarks.md gives the method.

Each problem is a simulator of single agents, and the equations of its mean, which only judge the policies.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hedgefield as hf

Floats = NDArray[np.float64]
# From the shares, the joint shares of states and actions and the shock: each kind of agent's law of its next state.
Landings = Callable[[Floats, Floats, float], Floats]


@dataclass(frozen=True)
class Problem:
    keys: dict[str, Any]
    agents: int
    landings: Landings
    cost: Callable[[Floats, Floats], Floats]

    def simulator(self, shares: Floats, policy: Floats, shock: float, rng: Any) -> tuple[Floats, Floats]:
        """Rounds the shares to whole agents, who each draw an action and then a next state."""
        edges = np.floor(shares.cumsum(1) * self.agents + rng.random((len(shares), 1))).clip(0, self.agents)
        edges[:, -1] = self.agents
        heads = rng.multinomial(np.diff(edges, prepend=0).astype(int), policy / policy.sum(2, keepdims=True))
        joint = heads / self.agents
        moved = rng.multinomial(heads, self.landings(joint.sum(2), joint, shock))
        return moved.sum((1, 2)) / self.agents, self.cost(joint.sum(2), joint)

    def truth(self) -> hf.Model:
        def step(shares: Floats, policy: Floats, shock: float) -> Floats:
            joint = shares[..., None] * policy
            return np.asarray((joint[..., None] * self.landings(shares, joint, shock)).sum((1, 2)))

        return hf.Model(self.keys, step=step, cost=lambda x, policy: self.cost(x, x[..., None] * policy))


def town(radius: float) -> Problem:
    """The tutorial's."""

    def landings(shares: Floats, _: Floats, shock: float) -> Floats:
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
    return Problem(keys, 1000, landings, cost)


def swarm() -> Problem:
    """Eleven sites on a line and a target shape, in gusts that shift everybody."""
    sites, target = np.arange(11), np.array([0, 0, 0.05, 0.1, 0.2, 0.3, 0.2, 0.1, 0.05, 0, 0])
    keys = {
        "states": [f"s{site}" for site in sites],
        "actions": ["stay", "left", "right"],
        "shock": {"values": [-1, 0, 1], "law": [0.05, 0.9, 0.05]},
        "horizon": 7,
        "start": {"s0": 0.4, "s1": 0.3, "s2": 0.2, "s10": 0.1},
        "radius": 0.1,
    }
    return Problem(
        keys,
        2000,
        lambda _, __, shock: np.eye(11)[np.clip(sites[:, None] + [0, -1, 1] + int(shock), 0, 10)],
        lambda shares, joint: 0.3 * joint[..., 1:].sum((1, 2)) + 10 * ((shares - target) ** 2).sum(1),
    )


def hall() -> Problem:
    """A crowd crosses a hall of 4 by 6 cells to its far corner. A move into a crowded cell often fails."""
    rows, columns = np.divmod(np.arange(24), 6)
    steps = np.array([[0, 0], [0, 1], [1, 0], [-1, 0]])
    goals = np.clip(rows[:, None] + steps[:, 0], 0, 3) * 6 + np.clip(columns[:, None] + steps[:, 1], 0, 5)
    distances = (3 - rows + 5 - columns) / 8

    def landings(shares: Floats, _: Floats, shock: float) -> Floats:
        succeeds = 0.95 * np.exp(-shock * shares[:, goals, None])
        return np.asarray(succeeds * np.eye(24)[goals] + (1 - succeeds) * np.eye(24)[:, None])

    def cost(shares: Floats, joint: Floats) -> Floats:
        crowding = (shares * np.log1p(10 * shares)).sum(1)
        return np.asarray(shares @ distances + 0.5 * crowding + 0.05 * joint[..., 1:].sum((1, 2)))

    keys = {
        "states": [f"c{cell}" for cell in range(24)],
        "actions": ["stay", "east", "south", "north"],
        "shock": {"values": [2, 4, 8], "law": [0.3, 0.6, 0.1]},
        "horizon": 10,
        "start": {"c0": 0.4, "c6": 0.3, "c12": 0.2, "c1": 0.1},
        "radius": 0.5,
    }
    return Problem(keys, 2000, landings, cost)


PROBLEMS = {"town": town(0), "town-0.2": town(0.2), "swarm": swarm(), "hall": hall()}


def worst_cost(truth: hf.Model, policy: Any) -> float:
    return float(truth.compare({"it": policy})["it"].worst_case_value)


def evolve(problem: Problem, calls: int, seed: int) -> list[tuple[int, float, Any]]:
    """CMA-ES on a softmax policy. It returns the calls, the seconds and the policy at each doubling.

    The town's logits are linear in the share infected. The others have one for each step, state and action.
    A generation meets common shocks, which a tilt of the law within the ball makes as bad as it has seen.
    """
    import cma

    keys = problem.keys
    states, actions, horizon = len(keys["states"]), len(keys["actions"]), keys.get("horizon")
    steps, discount = horizon or 40, keys.get("discount", 1)
    values, law = (np.array(keys["shock"][key], float) for key in ("values", "law"))
    start = np.array([keys["start"].get(state, 0) for state in keys["states"]])

    def decide(numbers: Floats, shares: Floats, step: int) -> Floats:
        logits = np.zeros((len(shares), states, actions))
        if horizon:
            logits[..., 1:] = numbers.reshape(-1, horizon, states, actions - 1)[:, step]
        else:
            logits[:, 0, 1] = (numbers[..., 0] + numbers[..., 1] * (shares[:, 1] - 0.1) / 0.03).clip(-50, 50)
            logits[:, 1, 1] = -np.inf
        weights = np.exp(logits - logits.max(2, keepdims=True))
        return np.asarray(weights / weights.sum(2, keepdims=True))

    size = horizon * states * (actions - 1) if horizon else 2
    options = {"seed": seed + 1, "verbose": -9, "CMA_diagonal": size > 200}
    search, rng = cma.CMAEvolutionStrategy(np.zeros(size), 1.0, options), np.random.default_rng(seed)
    harm, met = np.zeros((2, len(values)))
    used, due, found, began = 0, 1000, [], time.process_time()
    while used < calls:
        candidates = np.array(search.ask())
        means = harm / np.maximum(met, 1)
        worst = hf.worst_case(means, law, values, keys["radius"], costs=True).laws if met.min() > 5 else law
        shocks = rng.choice(len(values), size=steps, p=worst)
        shares, costs = np.tile(start, (len(candidates), 1)), []
        for step, shock in enumerate(shocks):
            shares, cost = problem.simulator(shares, decide(candidates, shares, step), values[shock], rng)
            costs.append(cost)
        search.tell(list(candidates), list(discount ** np.arange(steps) @ np.array(costs)))
        # A shock's harm is the rise in the next step's cost.
        np.add.at(harm, shocks[:-1], np.diff(np.mean(costs, axis=1)))
        np.add.at(met, shocks[:-1], 1)
        used += steps * len(candidates)
        if used >= min(due, calls):
            mean, due = np.array(search.mean), 2 * due
            policy = (
                (lambda x, step, at=mean: decide(at, x, step))
                if horizon
                else lambda x, at=mean: decide(at, x, 0)
            )
            found.append((used, time.process_time() - began, policy))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS), help=", ".join(PROBLEMS))
    parser.add_argument("--calls", type=int, nargs="*", default=[2000, 100_000], help="Hedgefield's budgets")
    parser.add_argument("--peer-calls", type=int, default=1_024_000, help="CMA-ES's budget")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("problem, learner, calls, CPU seconds, true worst-case cost")
    for name in arguments.problems:
        problem = PROBLEMS[name]
        truth, model = problem.truth(), hf.Model(problem.keys, simulator=problem.simulator, sense="cost")
        for calls in arguments.calls:
            began = time.process_time()
            learned = model.learn(calls=calls, seed=arguments.seed)
            seconds, cost = time.process_time() - began, worst_cost(truth, learned.policy)
            print(f"{name}, Hedgefield, {learned.calls}, {seconds:.1f}, {cost:.4f}", flush=True)
        for calls, seconds, policy in evolve(problem, arguments.peer_calls, arguments.seed):
            print(f"{name}, CMA-ES, {calls}, {seconds:.1f}, {worst_cost(truth, policy):.4f}", flush=True)


if __name__ == "__main__":
    main()
