"""A saved policy opens only under the model that was solved."""

import functools
import json
import pickle

import numpy as np
import pytest

import hedgefield as hf

PRICE = 1.0


def step(shares, policy, shock, recovery, contact=1.0):
    healthy, ill = shares.T
    infected = np.minimum(1, contact * shock * ill) * healthy * policy[:, 0, 0]
    return healthy - infected + recovery * ill, ill + infected - recovery * ill


def cost(shares, policy):
    return shares[:, 1] + PRICE * shares[:, 0] * policy[:, 0, 1]


def model(**changes):
    keys = {"states": ["S", "I"], "actions": ["free", "distance"], "parameters": {"recovery": 0.3}}
    keys |= {"shock": {"values": [0.5, 0.9], "law": [0.7, 0.3]}, "discount": 0.9, "policy": {"I": ["free"]}}
    keys |= {"step": step, "cost": cost, "resolution": 20, "projection": "interpolate", "radius": 0.05}
    return hf.Model(keys | changes)


def with_ward(beds, offset=0):
    return model(cost=lambda shares, policy: offset + cost(shares, policy) + (shares[:, 1] > beds))


def as_first_released(path):
    """Drops what release 0.1.0 did not save."""
    with np.load(path) as saved:
        arrays = {name: saved[name] for name in saved if name != "fingerprint"}
    header = json.loads(arrays["header"].tobytes())
    header["outline"].pop("parameters.recovery", None)
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


CHANGES = [
    ({"parameters": {"recovery": 0.31}}, "`parameters.recovery`, which was 0.3 and is now 0.31"),
    ({"shock": {"values": [0.5, 0.9], "law": [0.6, 0.4]}}, "`shock_law`"),
    ({"cost": lambda shares, policy: 1.001 * cost(shares, policy)}, "`cost` has changed"),
    ({"step": functools.partial(step, contact=1.01)}, "`step` has changed"),
]


@pytest.mark.parametrize(("changes", "says"), CHANGES)
def test_a_change_is_named(changes, says):
    model().solve().policy.save("policy.npz")
    with pytest.raises(hf.ModelError, match=f"(?s){says}.*solve this one again"):
        hf.load_policy("policy.npz", model(**changes))


@pytest.mark.parametrize("changes", [changes for changes, _ in CHANGES])
def test_a_file_with_no_fingerprint_is_judged_by_its_values(changes):
    policy = model().solve().policy
    policy.save("policy.npz")
    as_first_released("policy.npz")
    assert hf.load_policy("policy.npz", model()).decide([0.9, 0.1]).value == policy.decide([0.9, 0.1]).value
    with pytest.raises(hf.ModelError, match=r"one step of the model gives|shock_law"):
        hf.load_policy("policy.npz", model(**changes))


@pytest.mark.parametrize(("was", "now", "offset"), [(0.31, 0.312, 0), (3e-4, 3.2e-4, 0), (0.31, 0.32, 1e7)])
def test_a_threshold_that_moves_between_two_grid_points_is_seen(was, now, offset):
    with_ward(was, offset).solve().policy.save("policy.npz")
    with pytest.raises(hf.ModelError, match="`cost` has changed"):
        hf.load_policy("policy.npz", with_ward(now, offset))


def test_a_global_that_changes_before_or_after_pickling_is_seen(monkeypatch):
    policy = model().solve().policy
    before = pickle.dumps(policy)
    monkeypatch.setitem(globals(), "PRICE", 0.1)
    for pickled in [before, pickle.dumps(policy)]:
        with pytest.raises(hf.ModelError, match="has changed"):
            pickle.loads(pickled)


@pytest.mark.parametrize("old", [False, True])
def test_other_rounding_is_no_change(old):
    def single(shares, policy, shock, recovery):
        return step(np.float32(shares), np.float32(policy), shock, recovery)

    model().solve().policy.save("policy.npz")
    if old:
        as_first_released("policy.npz")
    rounded = model(step=single, cost=lambda shares, policy: np.float32(cost(shares, policy)))
    assert hf.load_policy("policy.npz", rounded).converged


def test_a_model_file_that_has_changed_is_refused_too():
    solved = hf.template("seir")
    solved.solve().policy.save("policy.npz")
    assert hf.load_policy("policy.npz", solved).converged
    with pytest.raises(hf.ModelError, match="`step` has changed"):
        hf.load_policy("policy.npz", solved.replace(recovery=0.4))
