"""Robust MDPs, totals and chances, against linear programmes over whole policies and published values."""

import itertools
import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog

import hedgefield as hf

STATES, ACTIONS = 4, 2
KINDS = ["total-variation", "wasserstein", "intervals"]
CRITERIA = {"discount": {"discount": 0.9}, "total": {"discount": 1}, "average": {"average": True}}


def random_table(seed, shape):
    """A frame whose chains have period 2, or several closed classes, or end in the last state."""
    random, rows = np.random.default_rng(seed), []
    for state, action in itertools.product(range(STATES), range(ACTIONS)):
        targets, law = {
            "periodic": ([1, 3] if state % 2 == 0 else [0, 2], [0.3, 0.7]),
            "multichain": ([state], [1.0]) if state > 1 else (random.permutation(4)[:3], [0.1, 0.3, 0.6]),
            "ending": ([3], [1.0]) if state == 3 else ([*random.permutation(3)[:2], 3], [0.1, 0.4, 0.5]),
        }[shape]
        for to, chance in zip(targets, law, strict=True):
            reward = 0 if shape == "ending" and state == 3 else random.integers(-4, 3)
            rows.append((state, action, to, chance, reward))
    return pd.DataFrame(rows, columns=["state", "action", "next_state", "probability", "reward"])


def flows(row, kind, radius):
    """A pair's set as a cone of flows f from each successor to each: `equal` f = 0 and `below` f <= 0."""
    law, size = row.probability.to_numpy(), len(row)
    sources, targets = np.repeat(np.eye(size), size, axis=1), np.tile(np.eye(size), size)
    if kind == "intervals":
        below = np.vstack([targets - (law + radius)[:, None], (law - radius)[:, None] - targets])
    else:
        places = row.next_state.to_numpy()
        distances = np.abs(places[:, None] - places).ravel()
        below = (distances if kind == "wasserstein" else distances > 0)[None] - radius
    arrivals = np.eye(STATES)[:, row.next_state] @ targets
    departures = np.eye(STATES)[:, [row.state.iloc[0]]] * np.ones(size**2)
    return sources - law[:, None], below, departures, arrivals, row.reward.to_numpy() @ targets


def programme(pairs, criterion, sign):
    """The least (sign 1) or the greatest mean value over the states: the programme of occupation measures."""
    equal, below = (sparse.block_diag([pair[part] for pair in pairs]).toarray() for part in (0, 1))
    leave, arrive, rewards = (np.hstack([pair[part] for pair in pairs]) for part in (2, 3, 4))
    first = np.full(STATES, 1 / STATES)
    if criterion == "average":
        # Hordijk and Kallenberg's, with one flow for the long run and one for the way there.
        balance = np.block([[leave - arrive, 0 * leave], [leave, leave - arrive]])
        equal, below = np.kron(np.eye(2), equal), np.kron(np.eye(2), below)
        first, rewards = np.r_[0 * first, first], np.r_[rewards, 0 * rewards]
    elif criterion == "total":
        balance, first = (leave - arrive)[:-1], first[:-1]
    else:
        balance = leave - 0.9 * arrive
    sides = np.r_[first, np.zeros(len(equal))]
    return sign * linprog(sign * rewards, below, np.zeros(len(below)), np.vstack([balance, equal]), sides).fun


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("criterion", "shape"),
    [*itertools.product(["discount", "average"], ["periodic", "multichain"]), ("total", "ending")],
)
def test_values_match_the_linear_programmes_of_all_policies(kind, criterion, shape):
    for seed, radius in enumerate([0.05, 0.1, 0.2, 0.35]):
        table = random_table(seed, shape)
        pairs = {pair: flows(row, kind, radius) for pair, row in table.groupby(["state", "action"])}
        if kind == "intervals":
            low, high = ((table.probability + shift).clip(0, 1) for shift in (-radius, radius))
            mdp = hf.load(table.drop(columns="probability").assign(low=low, high=high), **CRITERIA[criterion])
        else:
            mdp = hf.load(table, kind=kind, radius=radius, **CRITERIA[criterion])
        worst = {
            policy: programme([pairs[pair] for pair in enumerate(policy)], criterion, 1)
            for policy in itertools.product(range(ACTIONS), repeat=STATES)
        }
        solution = mdp.solve()
        assert solution.converged
        assert solution.value == pytest.approx(max(worst.values()), abs=solution.error_bound + 1e-8)
        assert worst[tuple(solution.policy.act())] == pytest.approx(solution.value, abs=1e-6)
        assert solution.optimistic_value == pytest.approx(
            programme([*pairs.values()], criterion, -1), abs=1e-6
        )


def test_frozen_lake_is_crossed_as_often_as_its_value_says():
    lake = gym.make("FrozenLake-v1").unwrapped
    for keys in [{"discount": 1}, {"reach": 15}]:
        solution = hf.Mdp.from_gymnasium(lake, **keys).solve()
        assert abs(solution.value - 14 / 17) <= solution.error_bound + 1e-15 < 1e-9
    actions, crossed, episodes = solution.policy.act().tolist(), 0, 1500
    lake.reset(seed=0)
    for _ in range(episodes):
        (state, _), ended = lake.reset(), False
        while not ended:
            state, reward, ended, *_ = lake.step(actions[state])
        crossed += reward
    assert crossed / episodes == pytest.approx(14 / 17, abs=0.03)


@pytest.mark.parametrize("holes", [0.05, 0.1])
def test_a_large_lake_is_crossed_though_some_ways_take_too_long_to_judge(holes):
    side, turns = 40, (np.arange(4)[:, None] + [0, 1, 3]) % 4
    cells = np.arange(side**2)
    rests = np.random.default_rng(0).random(side**2) < holes
    rests[[0, -1]] = False, True
    row = np.clip(cells[:, None, None] // side + np.array([0, 1, 0, -1])[turns], 0, side - 1)
    column = np.clip(cells[:, None, None] % side + np.array([1, 0, -1, 0])[turns], 0, side - 1)
    to = np.where(rests[:, None, None], cells[:, None, None], row * side + column)
    laws = np.zeros((side**2, 4, side**2))
    np.add.at(laws, (cells[:, None, None], np.arange(4)[:, None], to), [0.8, 0.1, 0.1])
    solution = hf.Mdp(laws, np.zeros((side**2, 4)), reach=side**2 - 1, start=0).solve()
    assert solution.error_bound < 1e-6

    # Value iteration rises towards the best chances, and the policy's own come from a linear system.
    lower = 1.0 * (cells == cells[-1])
    for _ in range(3000):
        lower = (lower[to] @ [0.8, 0.1, 0.1]).max(1)
    assert (solution.values >= lower - 1e-6).all()
    chain, moving = laws[cells, solution.policy.act()], ~rests & (lower > 0)
    own = np.linalg.solve(np.eye(moving.sum()) - chain[moving][:, moving], chain[moving, -1])
    assert solution.values[moving] == pytest.approx(own, abs=1e-6)


def test_the_cliff_takes_thirteen_steps_whether_solved_or_learned():
    cliff = hf.Mdp.from_gymnasium(gym.make("CliffWalking-v1"), discount=1)
    assert cliff.solve().value == pytest.approx(-13, abs=1e-9)
    assert cliff.learn().learned_values == pytest.approx([-13], abs=1e-9)


def river():
    """Swimming up is slow, and pays at the top. Drifting down pays a little at the bottom."""
    laws = np.zeros((5, 2, 5))
    for state in range(5):
        laws[state, 0, max(state - 1, 0)] = 1
        np.add.at(laws[state, 1], np.clip([state - 1, state, state + 1], 0, 4), [0.1, 0.4, 0.5])
    rewards = np.zeros((5, 2))
    rewards[0, 0], rewards[4, 1] = 0.1, 1
    return laws, rewards


def test_arrays_take_a_radius_for_each_pair_or_intervals_and_survive_a_pickle():
    laws, rewards = river()
    ball = hf.Mdp(laws, rewards, 0.9, radius=0.1).solve()
    each = pickle.loads(pickle.dumps(hf.Mdp(laws, rewards, 0.9, radius=np.full((5, 2), 0.1))))
    assert each.solve().values == pytest.approx(ball.values, abs=1e-9)
    # With three successors at most, these intervals let the same probability move.
    low, high = (np.where(laws > 0, (laws + shift).clip(0, 1), 0) for shift in (-0.1, 0.1))
    for ends in [(low, high), [sparse.csr_array(end.reshape(10, 5)) for end in (low, high)]]:
        intervals = pickle.loads(pickle.dumps(hf.Mdp.from_intervals(*ends, rewards, discount=0.9)))
        assert intervals.solve().values == pytest.approx(ball.values, abs=1e-9)
    assert hf.load(ball.policy.worst_rows(), discount=0.9).solve().values == pytest.approx(ball.values)
    with pytest.raises(hf.ModelError, match="is above `high`"):
        hf.Mdp.from_intervals(high, low, rewards, discount=0.9)


def test_the_robust_policy_wins_the_worst_case_and_a_study_agrees():
    mdp = hf.Mdp(*river(), 0.9, radius=0.3, start={0: 0.75, 1: 0.25})
    nominal, robust = mdp.compare().policies
    assert nominal["value"] > robust["value"]
    assert robust["worst_case_value"] > nominal["worst_case_value"]
    assert robust["worst_case_value"] == pytest.approx(mdp.solve().value)
    assert mdp.compare({"drift": [0] * 5}).policies[0]["value"] == pytest.approx(0.75 + 0.25 * 0.9)
    study = mdp.run(radii=[0, 0.3])
    assert study.value == pytest.approx(robust["worst_case_value"])


@pytest.mark.parametrize("kind", ["total-variation", "kl", "wasserstein"])
@pytest.mark.parametrize("criterion", [{"discount": 0.8}, {"horizon": 4, "final_reward": [0, 0, 1, 2, 3]}])
def test_robust_q_learning_finds_the_robust_values(kind, criterion):
    mdp = hf.Mdp(*river(), kind=kind, radius=0.15, **criterion)
    robust, nominal = mdp.solve().value, mdp.solve(radius=0).value
    assert mdp.learn(updates=400_000).claimed_values == pytest.approx([robust], abs=0.05 * (nominal - robust))


def test_radii_from_a_log_give_a_lower_bound_that_closes_in():
    (laws, rewards), random = river(), np.random.default_rng(0)
    truth, gaps = hf.Mdp(laws, rewards, 0.7), []
    for rows in [300, 3000, 300_000]:
        state, action = random.integers(5, size=rows), random.integers(2, size=rows)
        to = (random.random(rows)[:, None] > laws[state, action].cumsum(axis=1)[:, :-1]).sum(axis=1)
        log = pd.DataFrame(
            {"state": state, "action": action, "next_state": to, "reward": rewards[state, action]}
        )
        solution = hf.load(log, discount=0.7, confidence=0.9, reward_range=[0, 1]).solve()
        attained = truth.compare({"own": solution.policy}).policies[0]["value"]
        assert solution.value <= attained <= truth.solve().value + 1e-9 <= solution.optimistic_value
        gaps.append(solution.optimistic_value - solution.value)
    assert gaps[2] < 0.2 * gaps[1] < 0.2 * gaps[0]
