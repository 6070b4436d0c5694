"""Persistent shocks, and the kinds of ball."""

import pickle

import numpy as np
import pytest

import hedgefield as hf

LAW = np.array([[0.8, 0.2, 0], [0.1, 0.7, 0.2], [0, 0.1, 0.9]])


def test_a_policy_follows_the_latest_shock():
    solution = hf.template("sis").solve(law=LAW, last=1.8, discount=0.7, projection="interpolate")
    policy, at = pickle.loads(pickle.dumps(solution.policy)), [0.75, 0.25]
    table = policy.to_frame()
    assert table[table["last"] == 1.8].value.mean() == pytest.approx(solution.value)
    here = table[table["share.I"] == 0.25]
    assert [policy.decide(at, last=last).value for last in policy.lasts] == pytest.approx(list(here.value))
    free = policy.act([at] * 3, last=policy.lasts)[:, 0, 0]
    assert list(free) == list(here["policy.S.free"])
    assert free[0] > free[2] == policy.act(at)[0, 0]
    assert policy.simulate(start=at, last=0.5, law=LAW).value == policy.simulate(start=at, last=0.5).value
    with pytest.raises(hf.ModelError, match="not a value of the shock"):
        policy.act(at, last=1)


def test_the_worst_case_takes_a_kind():
    def worst(kind, radius):
        return hf.worst_case([0, 1], [0.5, 0.5], [0, 10], radius, kind=kind).means

    assert worst("total-variation", 0.3) == pytest.approx(0.2)
    assert worst("kl", 0.8 * np.log(1.6) + 0.2 * np.log(0.4)) == pytest.approx(0.2)
