"""Gymnasium's environments, tables and replay buffers, against values worked out from the tables."""

import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium import wrappers

import hedgefield as hf

TAXI = next(name for name in gym.registry if name.startswith("Taxi"))


@pytest.fixture(scope="module")
def trips():
    """The fewest steps from each of Taxi's starts. Each costs 1, but the last earns 20."""
    taxi = gym.make(TAXI).unwrapped
    moves = np.array([[taxi.P[state][action][0] for action in range(6)] for state in range(500)])
    steps = np.full(500, np.inf)
    for _ in range(50):
        steps = 1 + np.where(moves[..., 3], 0, steps[moves[..., 1].astype(int)]).min(axis=1)
    return steps[taxi.initial_state_distrib > 0]


def discounted(trips):
    last = 0.9 ** (trips - 1)
    return (20 * last - (1 - last) / 0.1).mean()


def test_every_route_to_a_criterion_gives_the_same_values(trips):
    criteria = [{"discount": 0.9}, {"horizon": 30}, {"average": True}]
    for name, values in [
        ("CliffWalking-v1", [-(1 - 0.9**13) / 0.1, -13, -1]),
        (TAXI, [discounted(trips), 21 - trips.mean(), 21 / trips.mean() - 1]),
    ]:
        for first in criteria:
            mdp = hf.Mdp.from_gymnasium(gym.make(name), **first)
            for criterion, value in zip(criteria, values, strict=True):
                keys = {**dict.fromkeys(first), **criterion}
                changed = pickle.loads(pickle.dumps(mdp)).replace(**keys)
                solution = changed.solve()
                assert [solution.value, mdp.solve(**keys).value] == pytest.approx([value] * 2, abs=1e-5)
                assert changed.states.tolist() == solution.states.tolist()


def test_a_random_start_weights_every_value(trips):
    mdp, value = hf.Mdp.from_gymnasium(gym.make(TAXI), discount=0.9), discounted(trips)
    assert value == pytest.approx(-1.26, abs=0.005)
    learning = mdp.learn()
    assert [learning.value, mdp.run().value] == pytest.approx([value] * 2, abs=1e-5)
    assert learning.learned_values[0] == pytest.approx(value, abs=0.2)
    mdp.solve().policy.save("taxi.npz")
    simulation = hf.load_policy("taxi.npz").simulate(4000)
    assert simulation.claimed_value == pytest.approx(value, abs=1e-5)
    assert simulation.value == pytest.approx(value, abs=4 * simulation.standard_error)
    assert len(repr(mdp)) < 200


def test_a_replay_buffer_gives_the_gain_of_its_environment(trips):
    taxi, random, rows = gym.make(TAXI, max_episode_steps=60), np.random.default_rng(0), []
    policy = hf.Mdp.from_gymnasium(taxi, discount=0.9).solve().policy.act()
    state = taxi.reset(seed=0)[0]
    for _ in range(60_000):
        action = random.integers(6) if random.random() < 0.6 else policy[state]
        after, reward, terminated, truncated, _ = taxi.step(action)
        rows.append((state, action, reward, after, terminated, truncated))
        state = taxi.reset()[0] if terminated or truncated else after
    log = pd.DataFrame(rows, columns=["state", "action", "reward", "next_state", "terminated", "truncated"])
    done = log.iloc[:, :4].assign(done=(log.terminated | log.truncated).astype(float))
    for frame in [log, log.drop(columns="truncated"), done]:
        assert hf.load_log(frame).solve().value == pytest.approx(21 / trips.mean() - 1, abs=0.02)
    mdp = pickle.loads(pickle.dumps(hf.load_log(log)))
    assert mdp.learn(method="rvi").gains[0] == pytest.approx(21 / trips.mean() - 1, abs=0.03)
    assert mdp.solve(average=None, discount=0.9).value == pytest.approx(discounted(trips), abs=0.2)


def test_a_frame_of_a_table_is_read_as_its_file_is():
    table = gym.make("CliffWalking-v1").unwrapped.P
    rows = [
        (state, action, *move) for state in table for action in table[state] for move in table[state][action]
    ]
    frame = pd.DataFrame(rows, columns=["state", "action", "probability", "next_state", "reward", "done"])
    assert hf.load(frame, horizon=50, start=36).solve().value == pytest.approx(-13)


class AlwaysHere(gym.Wrapper):
    def reset(self, **keys):
        self.env.reset(**keys)
        self.unwrapped.s = 1
        return 1, {}


class Steadier(gym.Wrapper):
    """Each outcome is one that the slippery table lists, but their chances differ."""

    def step(self, action):
        lake = self.unwrapped
        _, lake.s, reward, terminated = lake.P[lake.s][action][1]
        return lake.s, reward, terminated, False, {}


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make(TAXI, fickle_passenger=True),
        lambda: wrappers.ClipReward(gym.make(TAXI), -1, 20),
        lambda: wrappers.TransformReward(gym.make("FrozenLake8x8-v1"), lambda reward: 10 * reward),
        lambda: wrappers.TransformAction(gym.make("CliffWalking-v1"), lambda action: 3 - action, None),
        lambda: wrappers.FlattenObservation(gym.make("FrozenLake-v1")),
        lambda: AlwaysHere(gym.make(TAXI)),
        lambda: Steadier(gym.make("FrozenLake-v1")),
    ],
)
def test_an_environment_that_differs_from_its_table_is_refused(make):
    environment = make()
    with pytest.raises(hf.ModelError, match="differ from its table"):
        hf.Mdp.from_gymnasium(environment, discount=0.9)
    assert hf.Mdp.from_gymnasium(environment.unwrapped.P, discount=0.9).solve().converged


def test_harmless_wrappers_pass_and_the_environment_is_left_as_it_was():
    for environment in [
        wrappers.RecordEpisodeStatistics(gym.make(TAXI, is_rainy=True)),
        gym.make("CliffWalking-v1", is_slippery=True, max_episode_steps=5),
        gym.make("FrozenLake8x8-v1"),
    ]:
        state = environment.reset(seed=3)[0]
        random = environment.np_random.bit_generator.state
        hf.Mdp.from_gymnasium(environment, discount=0.9)
        assert (environment.unwrapped.s, environment.np_random.bit_generator.state) == (state, random)
