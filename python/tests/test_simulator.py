"""Learning from a noisy simulator alone, judged by the equations of its mean."""

import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pytest

import hedgefield as hf

KEYS = {
    "states": ["sound", "broken"],
    "actions": ["wait", "mend"],
    "policy": {"sound": ["wait"]},
    "shock": {"values": [0.1, 0.3], "law": [0.5, 0.5]},
    "horizon": 2,
    "start": [0.5, 0.5],
    "radius": 0.05,
    "iterations": 300,
}
# Mending m costs 2 m² now and saves m next time, so m = 1/4. The adversary raises the mean rate to 0.25.
BEST = 0.5 + 0.125 + (0.25 + 0.5 * 0.25)


def workshop(shares, policy, shock, rng, machines=500):
    broken = np.round(shares[:, 1] * machines).astype(int)
    mended = rng.binomial(broken, policy[:, 1, 1].clip(0, 1))
    after = (broken - mended + rng.binomial(int(machines) - broken, shock)) / machines
    return np.stack([1 - after, after], axis=1), broken / machines + 2 * (mended / machines) ** 2


def mended(policy):
    return 0.5 * policy.act([0.5, 0.5])[1, 1]


def test_the_policy_is_the_best_and_outlives_its_simulator(command):
    rows = []

    def counted(shares, policy, shock, rng):
        rows.append(len(shares))
        return workshop(shares, policy, shock, rng)

    learned = hf.Model(KEYS, simulator=counted, sense="cost").learn(calls=5000, batch=100)
    assert sum(rows) == learned.calls <= 5000 and max(rows) == 100 and learned.good
    assert learned.value == pytest.approx(BEST, abs=0.01) and 0 < learned.standard_error < 0.003
    assert mended(learned.policy) == pytest.approx(0.25, abs=0.03)
    assert learned.to_frame()["calls"].tolist() == learned.plot().lines[0].get_xdata().tolist()
    plt.close("all")

    learned.policy.save("plan.npz")
    for policy in [hf.load_policy("plan.npz"), pickle.loads(pickle.dumps(learned)).policy]:
        assert mended(policy) == mended(learned.policy)
        assert policy.simulate(adversary=True).value == pytest.approx(learned.fitted_value, abs=0.01)
    assert "on the fitted dynamics" in str(learned.policy.decide([0.5, 0.5], step=0))
    with pytest.raises(hf.ModelError, match="fitted to a simulator"):
        learned.policy.simulate(agents=10)
    assert command("act", "plan.npz")["policy"]["broken"]["mend"] == 2 * mended(learned.policy)
    assert sum(rows) == learned.calls


def test_an_executor_changes_nothing():
    model = pickle.loads(pickle.dumps(hf.Model(KEYS, simulator=workshop, sense="cost")))
    with ThreadPoolExecutor(3) as pool:
        assert model.learn(calls=2000, executor=pool).fields == model.learn(calls=2000).fields


def test_a_pool_that_stops_loses_nothing_learned():
    rows = []

    def closing(shares, policy, shock, rng):
        rows.append(len(shares))
        if sum(rows) > 2000:
            pool.shutdown(wait=False)
        return workshop(shares, policy, shock, rng)

    with ThreadPoolExecutor(1) as pool, pytest.warns(hf.ModelWarning):
        learned = hf.Model(KEYS, simulator=closing, sense="cost").learn(calls=20_000, executor=pool)
    assert "shutdown" in str(learned.exception) and learned.standard_error is None
    assert mended(learned.policy) == pytest.approx(0.25, abs=0.03)


def test_exceptions_and_nan_lose_only_their_own_rows():
    def flaky(shares, policy, shock, rng):
        if rng.random() < 0.2:
            raise OSError("the cluster is down")
        after, cost = workshop(shares, policy, shock, rng)
        return after, np.where(rng.random(len(cost)) < 0.1, np.nan, cost)

    with pytest.warns(hf.ModelWarning) as caught:
        learned = hf.Model(KEYS, simulator=flaky, sense="cost").learn(calls=5000, batch=50)
    assert "calls failed" in str(caught[0].message) and isinstance(learned.exception, OSError)
    assert 0.15 < learned.failed_calls / learned.calls < 0.45
    assert mended(learned.policy) == pytest.approx(0.25, abs=0.03)


def test_a_shock_value_that_is_never_answered_is_named():
    def calm(shares, policy, shock, rng):
        if shock == 0.3:
            raise OSError("too stormy")
        return workshop(shares, policy, shock, rng)

    with pytest.warns() as caught:
        learned = hf.Model(KEYS, simulator=calm, sense="cost").learn(calls=1000)
    said = " ".join(str(own.message) for own in caught)
    assert learned.good is False and learned.standard_error is None
    assert "shock at 0.3" in said and "The first: it raised OSError('too stormy')" in said


def test_a_simulator_that_cannot_go_to_a_process_is_told_so():
    model = hf.Model(KEYS, simulator=lambda *given: workshop(*given), sense="cost")
    with ProcessPoolExecutor(1) as pool, pytest.raises(hf.ModelError, match="top of a module"):
        model.learn(calls=500, executor=pool)


def test_a_simulator_may_name_levers_the_step_and_parameters():
    def tracking(shares, policy, shock, rng, levers, step, aim):
        return shares, -((levers["dial"] - aim * (1 + step)) ** 2) + 1 + 0.01 * rng.normal(size=len(shares))

    keys = {"states": ["a", "b"], "start": [0.5, 0.5], "horizon": 2, "levers": {"dial": {"min": 0, "max": 1}}}
    model = hf.Model(keys, parameters={"aim": 0.1}, simulator=tracking, sense="reward")
    policy = model.learn(calls=2000, aim=0.3, planner="paths", iterations=300).policy
    assert [policy.levers([0.5, 0.5], step)["dial"] for step in (0, 1)] == pytest.approx([0.3, 0.6], abs=0.03)


def test_a_fixed_grid_gets_q_learning():
    model = hf.Model(KEYS, simulator=workshop, sense="cost", resolution=4, action_resolution=2)
    learned = model.learn(calls=40_000)
    assert np.nanmin(learned.q[0, 2]) == pytest.approx(BEST, abs=0.02) and learned.greedy[0, 2] == 1
    assert learned.to_frame("q")["visits"].sum() == learned.visits.sum() <= 20_000


def test_the_command_takes_a_models_equations_as_its_simulator(command, models):
    answer = command("learn", models / "eradication.toml", "--set", "learn.calls=2000", "--set", "horizon=6")
    assert answer["calls"] <= 2000 and answer["good"]
    assert answer["value"] == pytest.approx(answer["planner_value"], rel=0.02)


@pytest.mark.parametrize(
    ("keys", "kind", "words"),
    [
        ({"sense": None}, hf.ModelError, "sense"),
        ({"simulator": lambda shares, policy: 0}, hf.ModelError, "must take"),
        ({"simulator": lambda x, policy, shock, rng: x}, hf.ModelError, "return a pair"),
        (
            {"simulator": lambda x, policy, shock, rng: (x[:, :1], 0)},
            hf.ModelError,
            "simulator: it returned shape",
        ),
        ({"simulator": lambda x, policy, shock, rng: (500 * x, 0)}, hf.ModelError, "sum to 500.*divide"),
        ({"simulator": lambda x, policy, shock, rng: (x[:, 0], x)}, hf.ModelError, "payoff first"),
        ({"simulator": lambda x, policy, shock, rng: 1 / 0}, ZeroDivisionError, "by zero"),
        ({"start": None}, hf.ModelError, "first population"),
        ({"seeds": 3}, hf.ModelError, "mean nothing"),
    ],
)
def test_a_slip_is_named(keys, kind, words):
    with pytest.raises(kind, match=words):
        hf.Model({**KEYS, "simulator": workshop, "sense": "cost", **keys}).learn(calls=500)


def test_what_needs_equations_is_refused():
    with pytest.raises(hf.ModelError, match="only a simulator"):
        hf.Model(KEYS, simulator=workshop, sense="cost").solve()
