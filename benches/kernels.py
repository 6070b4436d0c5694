"""The ladder model, planned, learned and followed in plain parallel Numba, in the manner of baseline.py."""

from typing import Any, NamedTuple, TypeAlias

import numba as nb
import numpy as np
from numpy.typing import NDArray

from baseline import U, dual, splitmix, transform

Array: TypeAlias = NDArray[Any]

WASSERSTEIN, TOTAL_VARIATION, KL = range(3)
BLOCK = 64  # cases that share their scratch arrays

serial = nb.njit(cache=True, fastmath=True, error_model="numpy")
inline = nb.njit(inline="always", fastmath=True, error_model="numpy")
parallel = nb.njit(cache=True, fastmath=True, error_model="numpy", parallel=True)


class Problem(NamedTuple):
    policies: Array  # (policies, states): the share that guards
    shocks: Array
    law: Array
    costs: Array  # of moving probability between two shock values
    kind: int
    order: int
    budget: float  # the radius, to the power of the order
    discount: float
    resolution: int
    nearest: bool
    binomial: Array


@inline
def step(shares: Array, guards: Array, shock: float, after: Array) -> float:
    states, height, guard = len(shares), 0.0, 0.0
    pressure, flow = shock * (0.0537 + 0.311 * (1 - shares[0])), 0.0
    for s in range(states):
        height += s * shares[s]
        guard += guards[s] * shares[s]
        after[s] = shares[s] + flow
        if s + 1 < states:
            flow = (1 - 0.83 * guards[s]) * pressure * shares[s] - 0.213 * shares[s + 1]
            after[s] -= flow
    return -2 * (height / (states - 1)) ** 2 - 0.3 * guard**2 - 0.1 * guard


@inline
def locate(
    shares: Array, k: int, nearest: bool, binomial: Array, work: Array, corner: Array, weight: Array
) -> None:
    """A point's number sums binomial(c_i + i, i + 1) over its cumulative counts c. Spoils `shares`."""
    states, total, rank = len(shares), 0.0, 0
    cell, order = work[0], work[1]
    if nearest:
        for s in range(states):
            cell[s] = int(shares[s] * k)
            shares[s] = shares[s] * k - cell[s]
            total += cell[s]
        for _ in range(k - int(total)):
            most = shares.argmax()
            cell[most] += 1
            shares[most] = -1
        count = 0
        for s in range(states - 1):
            count += cell[s]
            rank += binomial[count + s, s + 1]
        corner[0], weight[0] = rank, 1
        return
    for s in range(states - 1):
        total = min(total + shares[s] * k, k)
        cell[s] = min(int(total), k - 1)
        shares[s] = total - cell[s]
        rank += binomial[cell[s] + s, s + 1]
        at = s
        while at > 0 and shares[order[at - 1]] <= shares[s]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = s
    previous = 1.0
    for c in range(states - 1):
        s = order[c]
        corner[c], weight[c], previous = rank, previous - shares[s], shares[s]
        rank += binomial[cell[s] + s, s]
    corner[states - 1], weight[states - 1] = rank, previous


@serial
def transport(outcomes: Array, law: Array, costs: Array, on_line: bool, budget: float, to: Array) -> float:
    """Maximises the dual by cutting planes, each the mean and the cost of one way to move probability."""
    count, least = len(law), outcomes.argmin()
    low_mean, low_cost, high_mean, high_cost = outcomes[least], 0.0, 0.0, 0.0
    for i in range(count):
        low_cost += law[i] * costs[i, least]
        high_mean += law[i] * outcomes[i]
    if low_cost <= budget:
        return low_mean
    while True:
        price = (high_mean - low_mean) / (low_cost - high_cost)
        mean = cost = 0.0
        for i in range(count):
            to[i], best = i, outcomes[i]
            if not on_line:
                for j in range(count):
                    if outcomes[j] + price * costs[i, j] < best:
                        to[i], best = j, outcomes[j] + price * costs[i, j]
            elif i > 0 and outcomes[to[i - 1]] + price * costs[i, to[i - 1]] < best:
                to[i] = to[i - 1]
        for i in range(count - 1, -1, -1):
            if on_line and i + 1 < count:
                j = to[i + 1]
                if outcomes[j] + price * costs[i, j] < outcomes[to[i]] + price * costs[i, to[i]]:
                    to[i] = j
            mean += law[i] * outcomes[to[i]]
            cost += law[i] * costs[i, to[i]]
        if mean + price * cost >= low_mean + price * low_cost - 1e-13 * (1 + abs(mean)):
            return mean + price * (cost - budget)
        if cost > budget:
            low_mean, low_cost = mean, cost
        else:
            high_mean, high_cost = mean, cost


@serial
def total_variation(outcomes: Array, law: Array, budget: float) -> float:
    """Moves probability from the highest outcomes to the lowest. Spoils `outcomes`."""
    least, mean = outcomes.min(), 0.0
    for i in range(len(law)):
        mean += law[i] * outcomes[i]
    for _ in range(len(law)):
        top = outcomes.argmax()
        mean -= min(budget, law[top]) * (outcomes[top] - least)
        budget, outcomes[top] = budget - law[top], least
        if budget <= 0:
            break
    return mean


@serial
def entropy(outcomes: Array, law: Array, budget: float) -> float:
    """Newton's method on the tilt t of the law p exp(-t o). The radius must be small."""
    least, tilt, value = outcomes.min(), 0.0, 0.0
    for _ in range(50):
        total = mean = square = 0.0
        for i in range(len(law)):
            gap = outcomes[i] - least
            weight = law[i] * np.exp(-tilt * gap) if tilt else law[i]
            total, mean, square = total + weight, mean + weight * gap, square + weight * gap * gap
        mean /= total
        variance = square / total - mean * mean
        if variance < 1e-24:
            break
        if tilt == 0:
            tilt = np.sqrt(2 * budget / variance)
            continue
        value = -(np.log(total) + budget) / tilt
        excess = -tilt * mean - np.log(total) - budget
        if abs(excess) < 1e-7:
            break
        tilt -= excess / (tilt * variance)
    return least + value


@inline
def worst(p: Problem, outcomes: Array, scratch: Array) -> float:
    if p.kind == KL:
        return entropy(outcomes, p.law, p.budget)
    if p.kind == TOTAL_VARIATION:
        return total_variation(outcomes, p.law, p.budget)
    if len(outcomes) == 3 and p.order == 1:
        return dual(outcomes[0], outcomes[1], outcomes[2], p.budget, p.costs[0, 1], p.costs[1, 2])[0]
    return transport(outcomes, p.law, p.costs, p.order == 1, p.budget, scratch)


@inline
def gather(values: Array, corner: Array, weight: Array, s: int, a: int, outcomes: Array) -> None:
    for e in range(len(outcomes)):
        total = 0.0
        for c in range(corner.shape[3]):
            total += weight[s, a, e, c] * values[corner[s, a, e, c]]
        outcomes[e] = total


@serial
def lattice(points: int, states: int, k: int) -> Array:
    grid, counts = np.empty((points, states)), np.zeros(states, np.int64)
    counts[-1] = k
    for point in range(points):
        for s in range(states):
            grid[point, s] = (counts[s] - (counts[s - 1] if s else 0)) / k
        s = 0
        while s + 2 < states and counts[s] == counts[s + 1]:
            counts[s] = 0
            s += 1
        counts[s] += 1
    return grid


@parallel
def tabulate(p: Problem, grid: Array) -> tuple[Array, Array, Array]:
    points, states = grid.shape
    shape = (points, len(p.policies), len(p.shocks), 1 if p.nearest else states)
    reward, corner, weight = np.empty(shape[:2]), np.empty(shape, np.uint32), np.empty(shape)
    for s in nb.prange(points):
        after, work = np.empty(states), np.empty((2, states), np.int64)
        for a in range(shape[1]):
            for e in range(shape[2]):
                reward[s, a] = step(grid[s], p.policies[a], p.shocks[e], after)
                locate(after, p.resolution, p.nearest, p.binomial, work, corner[s, a, e], weight[s, a, e])
    return reward, corner, weight


@parallel
def sweep(
    p: Problem, reward: Array, corner: Array, weight: Array, values: Array, choice: Array, improve: bool
) -> Array:
    """Tries every policy if `improve`, and otherwise only each point's `choice`."""
    points, policies = reward.shape
    new = np.empty(points)
    for block in nb.prange((points + BLOCK - 1) // BLOCK):
        outcomes, scratch = np.empty(len(p.law)), np.empty(len(p.law), np.int64)
        for s in range(block * BLOCK, min(points, (block + 1) * BLOCK)):
            best = -1e300
            for a in range(0 if improve else choice[s], policies if improve else choice[s] + 1):
                gather(values, corner, weight, s, a, outcomes)
                value = reward[s, a] + p.discount * worst(p, outcomes, scratch)
                if value > best:
                    best, choice[s] = value, a
            new[s] = best
    return new


@inline
def worst_of_three(p: Problem, law: Array, o0: float, o1: float, o2: float) -> float:
    """The baseline's `dual` for any law, over three evenly spaced values."""
    best, gap = min(o0, o1, o2), p.costs[0, 1]
    for multiplier in (abs(o0 - o1) / gap, abs(o1 - o2) / gap, abs(o0 - o2) / (2 * gap)):
        t0, t1, t2 = transform(o0, o1, o2, multiplier, gap, gap)
        best = max(best, law[0] * t0 + law[1] * t1 + law[2] * t2 - multiplier * p.budget)
    return best


@parallel
def persistent_sweep(
    laws: Array, p: Problem, table: tuple[Array, Array, Array], values: Array, choice: Array, improve: bool
) -> Array:
    """`sweep` with a value and a choice for each point and latest shock, of three."""
    reward, corner, weight = table
    new = np.full(values.shape, -1e300)
    for s in nb.prange(len(reward)):
        for turn in range(reward.shape[1] if improve else 3):
            a, o0, o1, o2 = turn if improve else choice[s, turn], 0.0, 0.0, 0.0
            for c in range(corner.shape[3]):
                o0 += weight[s, a, 0, c] * values[corner[s, a, 0, c], 0]
                o1 += weight[s, a, 1, c] * values[corner[s, a, 1, c], 1]
                o2 += weight[s, a, 2, c] * values[corner[s, a, 2, c], 2]
            for last in range(0 if improve else turn, 3 if improve else turn + 1):
                value = reward[s, a] + p.discount * worst_of_three(p, laws[last], o0, o1, o2)
                if value > new[s, last]:
                    new[s, last], choice[s, last] = value, a
    return new


@inline
def step_size(visits: int, discount: float) -> float:
    return 1 / (1 + visits * (1 - discount)) if discount < 1 else (1 + visits / 2) ** -0.85


@inline
def shuffle_one(order: Array, i: int, bits: int) -> int:
    pick = ((bits >> U(32)) * U(i + 1)) >> U(32)
    pair, order[pick] = order[pick], order[i]
    order[i] = pair
    return pair


@inline
def update(q: Array, values: Array, s: int, a: int, change: float) -> None:
    old = q[s, a]
    q[s, a] += change
    if q[s, a] >= values[s]:
        values[s] = q[s, a]
    elif old == values[s]:
        values[s] = q[s].max()


@parallel
def learn_runs(p: Problem, reward: Array, corner: Array, weight: Array, updates: int, runs: int) -> Array:
    """Q-learning whose target is the drawn outcome, less the gap from the reference mean to the worst.

    At a discount of 1 it is RVI, as in `mdp_runs`.
    """
    (points, policies), cumulative, means = reward.shape, np.cumsum(p.law), np.empty(runs)
    for run in nb.prange(runs):
        q, values, rng, gain = np.zeros((points, policies)), np.zeros(points), U(run), 0.0
        outcomes, scratch = np.empty(len(p.law)), np.empty(len(p.law), np.int64)
        order = np.array([(s << 16) | a for s in range(points) for a in range(policies)], np.uint32)
        for visits in range(updates // q.size):
            rate = step_size(visits, p.discount)
            for i in range(q.size - 1, -1, -1):
                rng, bits = splitmix(rng)
                pair = shuffle_one(order, i, bits)
                s, a, draw, drawn, mean = pair >> 16, pair & 0xFFFF, np.uint32(bits) * 2.0**-32, 0, 0.0
                gather(values, corner, weight, s, a, outcomes)
                for e in range(len(outcomes)):
                    mean += p.law[e] * outcomes[e]
                    drawn += cumulative[e] <= draw
                luck = outcomes[min(drawn, len(outcomes) - 1)] - mean
                target = reward[s, a] + p.discount * (luck + worst(p, outcomes, scratch))
                change = rate * (target - gain - q[s, a])
                update(q, values, s, a, change)
                if p.discount == 1:
                    gain += change / q.size
        means[run] = values.mean() if p.discount < 1 else gain
    return means


@parallel
def mdp_runs(reward: Array, to: Array, cumulative: Array, discount: float, updates: int, runs: int) -> Array:
    """Q-learning on an MDP. At a discount of 1 it is RVI, with the mean of Q as the gain."""
    (states, actions), answers = reward.shape, np.empty(runs)
    for run in nb.prange(runs):
        q, values, rng, gain = np.zeros((states, actions)), np.zeros(states), U(run), 0.0
        order = np.array([(s << 8) | a for s in range(states) for a in range(actions)], np.uint32)
        for visits in range(updates // q.size):
            rate = step_size(visits, discount)
            for i in range(q.size - 1, -1, -1):
                rng, bits = splitmix(rng)
                pair = shuffle_one(order, i, bits)
                s, a, draw, drawn = pair >> 8, pair & 0xFF, np.uint32(bits) * 2.0**-32, 0
                for j in range(to.shape[2] - 1):
                    drawn += cumulative[s, a, j] <= draw
                change = rate * (reward[s, a] + discount * values[to[s, a, drawn]] - gain - q[s, a])
                update(q, values, s, a, change)
                if discount == 1:
                    gain += change / q.size
        answers[run] = values.mean() if discount < 1 else gain
    return answers


@parallel
def decide(p: Problem, values: Array, populations: Array) -> Array:
    """The best policy at each population, by one real step and then the grid's values."""
    (count, states), choices = populations.shape, np.empty(len(populations), np.int64)
    for block in nb.prange((count + BLOCK - 1) // BLOCK):
        after, work = np.empty(states), np.empty((2, states), np.int64)
        outcomes, scratch = np.empty(len(p.law)), np.empty(len(p.law), np.int64)
        shape = (1, 1, len(p.law), states)
        corner, weight = np.empty(shape, np.uint32), np.empty(shape)
        for row in range(block * BLOCK, min(count, (block + 1) * BLOCK)):
            best = reward = -1e300
            for a in range(len(p.policies)):
                for e in range(len(p.law)):
                    reward = step(populations[row], p.policies[a], p.shocks[e], after)
                    locate(after, p.resolution, False, p.binomial, work, corner[0, 0, e], weight[0, 0, e])
                gather(values, corner, weight, 0, 0, outcomes)
                value = reward + p.discount * worst(p, outcomes, scratch)
                if value > best:
                    best, choices[row] = value, a
    return choices


@serial
def advance(p: Problem, populations: Array, choices: Array, shocks: Array) -> tuple[Array, float]:
    """The next populations, and the mean reward."""
    after, total = np.empty_like(populations), 0.0
    for row in range(len(populations)):
        total += step(populations[row], p.policies[choices[row]], shocks[row], after[row])
    return after, total / len(populations)


@serial
def advance_agents(
    p: Problem, populations: Array, choices: Array, shocks: Array, agents: int, random: np.random.Generator
) -> tuple[Array, float]:
    """`advance` for so many agents, with a binomial draw for each group that is alike."""
    (count, states), total = populations.shape, 0.0
    after, guards, unused = populations.copy(), np.empty(populations.shape[1]), np.empty(populations.shape[1])
    for row in range(count):
        pressure = shocks[row] * (0.0537 + 0.311 * (1 - populations[row, 0]))
        for s in range(states):
            here, chance = round(populations[row, s] * agents), p.policies[choices[row], s]
            guarding = random.binomial(here, chance) if 0 < chance < 1 else int(here * chance)
            guards[s] = guarding / max(here, 1)
            for group, slip in ((guarding, 0.17 * pressure), (here - guarding, pressure)):
                slip = slip if s + 1 < states else 0.0
                up = random.binomial(group, slip)
                down = random.binomial(group - up, 0.213 / (1 - slip)) if s else 0
                after[row, s] -= (up + down) / agents
                after[row, min(s + 1, states - 1)] += up / agents
                after[row, max(s - 1, 0)] += down / agents
        total += step(populations[row], guards, shocks[row], unused)
    return np.maximum(after, 0), total / count
