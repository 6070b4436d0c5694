"""MDPs in other libraries' layouts, against plain value iteration and published values."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

import hedgefield as hf


def random_mdp(states, actions):
    """Transitions and rewards, both of shape (S, A, S)."""
    random = np.random.default_rng(0)
    laws = random.random((states, actions, states)) * (random.random((states, actions, states)) < 0.5)
    laws[:, :, 0] += 0.1
    return laws / laws.sum(axis=2, keepdims=True), random.normal(size=laws.shape)


def iterate(laws, rewards, discount=0.9, steps=400):
    values = np.zeros(len(laws))
    for _ in range(steps):
        values = (rewards + discount * laws @ values).max(axis=1)
    return values


def test_every_layout_gives_the_same_values():
    laws, each = random_mdp(6, 3)
    mean, rows, by_action = (laws * each).sum(axis=2), laws.reshape(18, 6), laws.swapaxes(0, 1)
    stack, kept = [sparse.csr_matrix(matrix) for matrix in by_action], laws.copy()
    wide = sparse.csr_array(rows)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    for transitions, rewards in [
        (laws, mean),
        (laws.tolist(), each),
        (by_action, np.asfortranarray(mean)),
        (by_action, each.swapaxes(0, 1)),
        (stack, mean),
        (stack, [sparse.csr_matrix(matrix) for matrix in each.swapaxes(0, 1)]),
        (rows, mean.ravel()),
        (wide, sparse.csr_array(mean)),
        (sparse.csc_matrix(rows), sparse.csr_array(each.reshape(18, 6))),
        (sparse.coo_array(laws), mean),
    ]:
        values = hf.Mdp(transitions, rewards, discount=0.9).solve().values
        np.testing.assert_allclose(values, iterate(laws, mean), rtol=0, atol=1e-9)
    single = hf.Mdp(sparse.csr_array(rows, dtype=np.float32), np.arange(6), 0.9).solve().values
    np.testing.assert_allclose(single, iterate(laws, np.arange(6)[:, None]), rtol=1e-6)
    np.testing.assert_array_equal(laws, kept)


def test_a_cube_needs_its_layout_named():
    laws, each = random_mdp(4, 4)
    with pytest.raises(hf.ModelError, match="layout="):
        hf.Mdp(laws, each[..., 0], discount=0.9)
    for layout, given in [("SAS", laws), ("pymdptoolbox", laws.swapaxes(0, 1))]:
        values = hf.Mdp(given, each[..., 0], discount=0.9, layout=layout).solve().values
        np.testing.assert_allclose(values, iterate(laws, each[..., 0]), atol=1e-9)


def test_putermans_example_as_pairs_and_with_a_forbidden_action():
    pairs = hf.Mdp.from_pairs(
        [[0, 1], [0.5, 0.5], [0, 1]], [-1, 5, 10], states=[1, 0, 0], actions=[0, 0, 1], discount=0.95
    )
    product = hf.Mdp([[[0.5, 0.5], [0, 1]], [[0, 1], [0, 0]]], [[5, 10], [-1, -np.inf]], 0.95, layout="SAS")
    for solution in [pairs.solve(), product.solve()]:
        assert solution.values == pytest.approx([-60 / 7, -20])
        assert np.array_equal(solution.policy, [0, 0])


def test_the_criterion_can_change_and_costs_stay_costs():
    laws, each = random_mdp(5, 2)
    mdp = hf.Mdp(laws, costs=each[..., 0], discount=0.9)
    finite = mdp.solve(discount=None, horizon=7)
    np.testing.assert_allclose(finite.values, -iterate(laws, -each[..., 0], 1, 7))
    np.testing.assert_array_equal(finite.policy.act(step=6), each[..., 0].argmin(axis=1))
    average = mdp.solve(discount=None, average=True)
    best = (each[..., 0] + laws @ average.relative_values).min(axis=1)
    np.testing.assert_allclose(best, average.values + average.relative_values, atol=1e-6)


@pytest.mark.parametrize(
    ("transitions", "rewards", "keys", "complaint"),
    [
        (np.ones((5, 2)) / 2, np.zeros(5), {}, r"transitions: shape \(5, 2\)"),
        (np.ones(3), np.zeros(3), {}, r"transitions: shape \(3,\)"),
        (np.ones((2, 3, 4)), np.zeros(3), {}, "neither"),
        (np.ones((3, 2, 2)) / 2, np.zeros((2, 3)), {"layout": "SAS"}, "does not fit the layout"),
        (np.ones((6, 2)) / 2, np.zeros((3, 2)), {}, r"rewards: shape \(3, 2\)"),
        (np.ones((6, 2)) / 3, np.zeros((2, 3)), {}, r"transitions\.0\.0: the probabilities sum"),
        ([[np.nan, 1], [0, 1]], [0, 0], {}, "NaN is not a probability"),
        (np.eye(2), [0, np.nan], {}, "the reward is NaN"),
        (np.eye(2), [0, 0], {"discount": None}, "needs a criterion"),
        (np.eye(2), [0, 0], {"resolution": 10}, "means nothing"),
    ],
)
def test_a_bad_table_is_explained(transitions, rewards, keys, complaint):
    with pytest.raises(hf.ModelError, match=complaint):
        hf.Mdp(transitions, rewards, **{"discount": 0.9, **keys})


def test_a_csv_gives_the_command_lines_numbers(command):
    command("new", "forest", "--states", 8)
    mdp, printed = (
        hf.load("forest.csv", discount=0.9),
        command("solve", "forest.csv", "--set", "discount=0.9"),
    )
    for same in [mdp, pickle.loads(pickle.dumps(mdp)), hf.template("forest", sizes={"states": 8})]:
        assert same.solve().values.tolist() == printed["values"]
    sets = ["--set", "discount=0.9", "--set", "learn.seeds=2"]
    assert mdp.learn(seeds=2).errors.tolist() == command("learn", "forest.csv", *sets)["errors"]
    pickle.loads(pickle.dumps(mdp.solve())).policy.save("policy.npz")
    policy = hf.load_policy("policy.npz")
    assert policy.act().tolist() == printed["policy"]
    assert policy.decide(3).fields == command("act", "policy.npz", "--at", 3)
    assert policy.simulate(seed=2).fields == command("simulate", "policy.npz", "--seed", 2)


def test_names_in_a_csv_are_labels(tmp_path):
    rows = ["idstatefrom,idaction,idstateto,probability,reward", "up,stay,up,1,1", "down,stay,down,1,0"]
    (tmp_path / "named.csv").write_text("\n".join([*rows, "down,hint,up,1,-1"]))
    policy = pickle.loads(pickle.dumps(hf.load("named.csv", discount=0.9))).solve().policy
    assert policy.act(["down", "up"]).tolist() == ["hint", "stay"]
    assert policy.to_frame().set_index("state").value["down"] == pytest.approx(8)
    with pytest.raises(hf.ModelError, match="no state 'sideways'"):
        policy.act("sideways")


def test_nothing_is_earned_after_an_episode_ends():
    # The cliff's goal is 13 steps away, and its table goes on charging there.
    cliff = gym.make("CliffWalking-v1")
    assert hf.Mdp.from_gymnasium(cliff, discount=0.9).solve().values[36] == pytest.approx(
        -(1 - 0.9**13) / 0.1
    )
    lake = hf.Mdp.from_gymnasium(gym.make("FrozenLake-v1"), horizon=3000).solve().values
    assert lake.shape == (16,)
    assert lake[0] == pytest.approx(14 / 17)
    firm = gym.make("FrozenLake-v1", is_slippery=False)
    assert hf.Mdp.from_gymnasium(firm, average=True).solve().values[0] == pytest.approx(1 / 6)


@pytest.mark.parametrize("method", ["ssp", "rvi"])
def test_average_learning_on_a_table(method, command):
    command("new", "access-control")
    learning = hf.load("access-control.csv", average=True).learn(method=method, seeds=2, updates=1e6)
    sets = ["average=true", f"learn.method={method}", "learn.seeds=2", "learn.updates=1000000"]
    printed = command("learn", "access-control.csv", *(word for each in sets for word in ["--set", each]))
    assert learning.gains.tolist() == printed["gains"]
    assert learning.policy.act().tolist() == printed["policy"]
    runs = learning.to_frame()
    assert ((runs.low <= learning.value) & (learning.value <= runs.high)).all()


class Simulator:
    """An MDP that can only be stepped, with its states and actions counted from 1."""

    def __init__(self, laws, rewards):
        self.ends, self.rewards = laws.cumsum(axis=2), rewards
        self.observation_space, self.action_space = (gym.spaces.Discrete(n, start=1) for n in rewards.shape)

    def reset(self, seed):
        self.random, self.state = np.random.default_rng(seed), 0
        return 1, {}

    def step(self, action):
        pair = self.state, action - 1
        self.state = self.ends[pair].searchsorted(self.random.random())
        return self.state + 1, self.rewards[pair], False, False, {}


@pytest.mark.parametrize("method", ["ssp", "rvi"])
def test_a_live_environment_teaches_the_exact_policy(method):
    laws, each = random_mdp(6, 3)
    rewards = 100 + each[..., 0]
    exact = hf.Mdp(laws, rewards, average=True).solve()
    learned = hf.learn_live(Simulator(laws, rewards), method=method, updates=60_000, seed=1)
    assert learned.gain == pytest.approx(exact.value, abs=0.03)
    assert learned.policy_gain == pytest.approx(exact.value, abs=4 * learned.standard_error)
    np.testing.assert_array_equal(learned.policy, exact.policy.act() + 1)
    assert learned.visits.sum() == 60_000


@pytest.mark.parametrize("method", ["ssp", "rvi"])
def test_live_episodes_are_joined(method):
    lake = gym.make("FrozenLake-v1", is_slippery=False, max_episode_steps=20)
    learned = hf.learn_live(lake, method=method, updates=80_000)
    assert [learned.gain, learned.policy_gain] == pytest.approx([1 / 6, 1 / 6], abs=0.005)


def test_a_live_environment_that_will_not_do():
    with pytest.raises(hf.ModelError, match="Discrete"):
        hf.learn_live(gym.make("CartPole-v1"))
    laws, each = random_mdp(3, 2)
    with pytest.raises(hf.ModelError, match="the reward NaN"):
        hf.learn_live(Simulator(laws, each[..., 0] * np.nan))
    with pytest.raises(IndexError):
        hf.learn_live(Simulator(laws[:1], each[..., 0]))
    with pytest.raises(hf.ModelError, match="`update`; did you mean `updates`"):
        hf.learn_live(Simulator(laws, each[..., 0]), update=10)


def test_a_solution_and_a_bound_have_the_fields_of_their_commands(command):
    command("new", "forest")
    mdp, line = hf.load("forest.csv", average=True), ["forest.csv", "--set", "average=true"]
    solution, printed = mdp.solve(), command("solve", *line)
    assert solution.fields.keys() == printed.keys()
    assert all(solution.fields[key] == printed[key] for key in ["states", "values", "policy"])
    assert solution.states.tolist() == [0, 1, 2]
    found, printed = mdp.bound(confidence=0.9), command("bound", *line, "--set", "bound.confidence=0.9")
    assert found.fields["concentration"] == printed["concentration"]
    with pytest.raises(hf.ModelError, match="for a mask"):
        solution.policy.act(solution.values > 0)


def test_an_environment_with_one_start_is_valued_there():
    lake = gym.make("FrozenLake-v1")
    assert hf.Mdp.from_gymnasium(lake, discount=0.99).solve().value == pytest.approx(0.542, abs=5e-4)
    assert hf.Mdp.from_gymnasium(lake, discount=0.99, start=5).solve().value == pytest.approx(0, abs=1e-6)
    anywhere = hf.Mdp.from_gymnasium(lake, discount=0.99, start=None).solve()
    assert anywhere.value == pytest.approx(anywhere.values.mean())


def test_a_reference_that_the_best_policy_leaves_is_reported_and_never_replaced(tmp_path):
    # The others lead to state 4, which outlasts the pilot's walk. The best policy ends in 0, which earns 2.
    rows = ["s,a,to,p,r", "0,0,0,1,2", "0,1,1,1,-1", "4,0,1,1,-3", "4,1,0,0.0000001,1", "4,1,4,0.9999999,1"]
    rows += [f"{state},0,4,1,0" for state in range(1, 30) if state != 4]
    (tmp_path / "sticky.csv").write_text("\n".join(rows))
    mdp = hf.load("sticky.csv", average=True)
    with pytest.warns(hf.ConvergenceWarning, match="for good.*use 0"):
        results = [mdp.learn(updates=1e5), mdp.bound()]
    for result in results:
        assert (result.reference_state, result.reference_chosen_by, result.better_reference_state) == (
            4,
            "pilot",
            0,
        )
        assert "0 as learn.reference_state" in str(result)
    assert mdp.learn(reference_state=0).gains == pytest.approx(2, abs=0.01)


def test_a_bound_promises_no_learning_where_gains_differ():
    found = hf.Mdp(np.eye(2), [1, 2], average=True).bound()
    assert found.multichain
    assert "refuses this model" in str(found)
    assert "tighter interval" not in str(found)


def unaligned(buffer):
    return memoryview(bytearray(1) + bytes(buffer))[1:]


def over_the_wire(thing):
    """As Dask sends it: arrays travel beside the pickle, and land at any address."""
    buffers = []
    stream = pickle.dumps(thing, 5, buffer_callback=buffers.append)
    return pickle.loads(stream, buffers=[unaligned(buffer) for buffer in buffers])


def test_arrays_need_not_be_aligned():
    laws, each = random_mdp(6, 3)
    rewards = each[..., 0].copy()
    matrix, moved = over_the_wire((sparse.csr_array(laws.reshape(18, 6)), rewards))
    assert not (matrix.indices.flags.aligned or moved.flags.aligned)
    for mdp in [hf.Mdp(matrix, moved, 0.9), over_the_wire(hf.Mdp(laws, rewards, 0.9))]:
        np.testing.assert_allclose(mdp.solve().values, iterate(laws, rewards), atol=1e-9)
    series, shares = np.random.default_rng(0).random(200), np.array([[0.9, 0.1]])
    assert hf.calibrate(over_the_wire(series)).fields == hf.calibrate(series).fields
    assert hf.worst_case(over_the_wire(shares), [0.5, 0.5], [0, 1], 0.1).means == pytest.approx(0.42)
    policy = hf.template("sis").solve().policy
    np.testing.assert_array_equal(policy.act(over_the_wire(shares)), policy.act(shares))


def test_labels_that_look_like_numbers(tmp_path):
    (tmp_path / "t.csv").write_text("s,a,to,p,r\n1.1,None,2.0,1,1\n1.10,NA,1.1,1,20\n2.0,None,1.10,1,0")
    mdp = hf.load("t.csv", discount=0.5)
    solution = mdp.solve(start="1.10")
    assert solution.value == pytest.approx(164 / 7)
    policy = solution.policy
    assert (
        policy.act(["1.10", "2.0"]).tolist()
        == policy.act(np.array(["1.10", 2], object)).tolist()
        == ["NA", "None"]
    )
    for call in [lambda: mdp.solve(start=1.10), lambda: policy.act(1.10), lambda: policy.decide(1.10)]:
        with pytest.raises(hf.ModelError, match=r"'1\.1' or '1\.10'"):
            call()


def test_a_study_is_drawn():
    forest = hf.template("forest")
    assert forest.run().plot().lines[0].get_ydata() == pytest.approx([forest.solve().value])
    for keys, methods in [({}, 1), ({"discount": None, "average": True}, 2)]:
        study = forest.run(seeds=3, updates=10_000, **keys)
        table, lines = study.to_frame("convergence"), study.plot().lines
        assert len(lines) == methods
        assert lines[-1].get_ydata()[-1] == pytest.approx(table[table.updates == 10_000].error[-3:].median())


def test_a_goal_that_nature_can_just_cut_off_has_no_chance():
    rows = [[0.4, 0.4, 0, 0.2], [0.4, 0, 0.6, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    solution = hf.Mdp([rows], np.zeros((4, 1)), reach=3, radius=0.2).solve()
    assert solution.converged and solution.values.tolist() == [0, 0, 0, 1]
