"""A network's policy from Python, and from NumPy alone."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import hedgefield as hf

DATA = Path(__file__).parents[2] / "crates/hedgefield-cli/tests/data"


def test_numpy_alone_gives_a_stored_networks_decision():
    saved = np.load(DATA / "version-2-network.npz")
    assert json.loads(saved["header"].tobytes())["planner"] == "paths"
    step, situation = 1, np.array([0.75, 0.15, 0.1, 0.2])
    stages, steps = len(saved["centres"]), int(saved["steps"][0, 0])
    stage = min(step * stages // steps, stages - 1)
    logs = np.log(situation + saved["floors"][0])
    signal = np.clip((np.r_[logs, situation] - saved["centres"][stage]) / saved["scales"][0], -8, 8)
    signal = np.r_[signal, 3 * stage / stages - 1.5]
    for layer in range(sum(name.startswith("actor_biases") for name in saved)):
        signal = signal / np.sqrt(1 + signal**2) if layer else signal
        signal = saved[f"actor_weights_{layer}"] @ signal + saved[f"actor_biases_{layer}"][stage]

    policy = hf.load_policy(DATA / "version-2-network.npz")
    with pytest.warns(hf.ModelWarning, match="trained on"):
        levers = policy.levers(situation[:3], step, stocks={"doses": situation[3]})
    assert [levers["lockdown"], levers["jabs"]] == pytest.approx([1, 0.2] / (1 + np.exp(-signal)), rel=1e-9)


def test_a_network_decides_within_its_stocks_and_survives_a_pickle():
    solution = hf.load(DATA / "outbreak.toml").solve()
    assert (solution.planner, solution.grid_points, solution.policy.planner) == ("paths", None, "paths")
    policy = pickle.loads(pickle.dumps(solution.policy))
    assert policy.levers([0.9, 0.1, 0]) == pytest.approx(solution.levers)
    with pytest.warns(hf.ModelWarning, match="trained on"):
        assert policy.levers([0.1, 0.9, 0], 2, stocks={"doses": 0.01})["jabs"] <= 0.01 + 1e-9
    with pytest.raises(hf.ModelError, match="doses"):
        policy.levers([0.9, 0.1, 0], 2)
    assert policy.act([[0.9, 0.1, 0]]).shape == (1, 3, 1)
    for known in [{}, {"step": 2, "stocks": {"doses": 0.01}}]:
        ax = policy.plot("I", **known)
        assert "not trained here" in ax.get_legend_handles_labels()[1]
        assert ax.lines
    with pytest.raises(hf.ModelError, match="no grid"):
        solution.to_frame()


def test_a_function_model_is_planned_by_differences(tmp_path):
    def step(shares, policy, shock):
        return np.einsum("ns,nsa->na", shares, policy)

    def cost(shares, policy, shock):
        return (shares**2 * [1, 3]).sum(axis=1)

    model = hf.Model(states=["a", "b"], actions=["x", "y"], horizon=2, start={"a": 1}, step=step, cost=cost)
    solution = model.solve(planner="paths", iterations=200)
    # The least of a^2 + 3 b^2 is 3/4, at a = 3/4.
    assert solution.value == pytest.approx(1.75, rel=1e-3)
    solution.policy.save(tmp_path / "p.npz")
    assert hf.load_policy(tmp_path / "p.npz", model).act([1, 0])[0, 0] == pytest.approx(0.75, abs=0.02)
