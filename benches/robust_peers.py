"""Robust MDPs in parallel Numba, to an error of 1e-6, and in stormpy, with its default settings."""

from pathlib import Path

import numba as nb
import numpy as np

from clock import Call
from inputs import GridWorld, Task, kept
from kernels import BLOCK, Array, inline, parallel
from mdp_peers import table
from peers import TOLERANCE

# The steps with which each policy is evaluated, under its worst rows. No other number was faster.
STEPS = 10


@inline
def worst_row(chances: Array, outcomes: Array, radius: float, law: Array) -> float:
    """Moves the radius from the highest outcomes to the lowest."""
    lowest, left = np.argmin(outcomes), radius
    for entry in range(len(law)):
        law[entry] = chances[entry]
    while left > 0:
        highest, top = lowest, outcomes[lowest]
        for entry in range(len(law)):
            if law[entry] > 0 and outcomes[entry] > top:
                highest, top = entry, outcomes[entry]
        if highest == lowest:
            break
        moved = min(left, law[highest])
        law[highest] -= moved
        law[lowest] += moved
        left -= moved
    mean = 0.0
    for entry in range(len(law)):
        mean += law[entry] * outcomes[entry]
    return mean


@parallel
def robust_values(rewards: Array, to: Array, chances: Array, discount: float, radius: float) -> Array:
    """Modified policy iteration with MacQueen's bounds. Every pair has as many successors."""
    states, actions, width = to.shape
    values, new, paid = np.zeros(states), np.zeros(states), np.zeros(states)
    targets, laws = np.zeros((states, width), to.dtype), np.zeros((states, width))
    while True:
        for block in nb.prange((states + BLOCK - 1) // BLOCK):
            outcomes, law = np.empty(width), np.empty(width)
            for state in range(block * BLOCK, min(states, (block + 1) * BLOCK)):
                new[state] = -1e300
                for action in range(actions):
                    for entry in range(width):
                        outcomes[entry] = values[to[state, action, entry]]
                    offer = rewards[state, action] + discount * worst_row(
                        chances[state, action], outcomes, radius, law
                    )
                    if offer > new[state]:
                        new[state], paid[state] = offer, rewards[state, action]
                        for entry in range(width):
                            targets[state, entry], laws[state, entry] = to[state, action, entry], law[entry]
        low, high = (new - values).min(), (new - values).max()
        if discount * (high - low) < 2 * TOLERANCE * (1 - discount):
            exact: Array = new + discount * (low + high) / 2 / (1 - discount)
            return exact
        for _ in range(STEPS):
            values, new = new, values
            for state in nb.prange(states):
                mean = 0.0
                for entry in range(width):
                    mean += laws[state, entry] * values[targets[state, entry]]
                new[state] = paid[state] + discount * mean
        values, new = new, values


def policy_iteration(task: Task) -> Call:
    """For a Garnet MDP, with a ball in total variation."""
    _, rewards, matrix = table(task)
    to, chances = (array.reshape(*rewards.shape, -1) for array in (matrix.indices, matrix.data))
    problem = rewards, to, chances, task.keys["discount"], task.keys["ambiguity.radius"]
    robust_values(*problem)
    return lambda: robust_values(*problem).mean()


def write_drn(world: GridWorld, path: Path) -> None:
    """Storm's explicit format, in which a successor comes once in a row."""
    columns, states = world.columns(), world.side**2
    to, low, high, cost = (
        columns[name].reshape(states, 4, 3).tolist() for name in ("next_state", "low", "high", "cost")
    )
    lines = ["@type: MDP", "@value_type: double-interval", "@parameters", "", "@reward_models", "cost"]
    lines += ["@nr_states", str(states), "@nr_choices", str(4 * states), "@model"]
    for state in range(states):
        lines.append(f"state {state} [0]" + " init" * (state == 0) + " goal" * (state == states - 1))
        for action in range(4):
            lines.append(f"\taction {action} [{cost[state][action][0]}]")
            for target in sorted(set(to[state][action])):
                ends = (
                    sum(
                        end
                        for own, end in zip(to[state][action], side[state][action], strict=True)
                        if own == target
                    )
                    for side in (low, high)
                )
                lines.append("\t\t{} : [{:.9g}, {:.9g}]".format(target, *(min(end, 1) for end in ends)))
    path.write_text("\n".join(lines) + "\n")


def storm(task: Task) -> Call:
    import stormpy

    world = task.model
    assert isinstance(world, GridWorld)
    path = kept(world, ".drn", lambda path: write_drn(world, path))
    model = stormpy.build_model_from_drn[stormpy.Interval](path)
    formula = stormpy.parse_property('Pmax=? [F "goal"]' if "reach" in task.keys else 'Rmin=? [F "goal"]')
    mode = stormpy.UncertaintyResolutionMode.ROBUST
    return lambda: stormpy.model_checking(model, formula, uncertainty_resolution_mode=mode).get_value(0)
