"""A plan that does not hold on the real population warns, now and whenever it is used."""

import pickle

import pytest

import hedgefield as hf

TODAY = [0.95, 0.002, 0.002, 0.0001, 0.0459]


def test_a_refuted_plan_warns_and_remembers():
    with pytest.warns(hf.ModelWarning, match=r"Remove grid\.resolution"):
        solution = hf.template("hospital").solve(resolution=12)
    assert solution.holds is False
    policy = pickle.loads(pickle.dumps(solution.policy))
    for use in [policy.act, policy.decide]:
        with pytest.warns(hf.ModelWarning, match="On the real population"):
            use(TODAY)


def test_a_plan_that_only_a_constant_policy_refutes_warns():
    ferries = hf.Model(
        states={"quay": 0, "red": 1, "green": 2, "blue": 3},
        actions={"take_red": 1, "take_green": 2, "take_blue": 3},
        horizon=2,
        next="action",
        cost="is(red) * red + is(green) * green + is(blue) * blue",
        start={"quay": 1},
    )
    with pytest.warns(hf.ModelWarning, match="A constant policy does better"):
        assert ferries.solve(planner="grid").agrees
    assert ferries.solve(iterations=300).value == pytest.approx(1 / 3, rel=1e-2)


def test_a_default_grid_with_no_start_is_checked_where_it_is_first_used():
    policy = hf.template("hospital", start=None).solve().policy
    with pytest.warns(hf.ModelWarning, match="as the model's `start`"):
        policy.act([TODAY])
