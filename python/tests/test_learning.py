"""Q, the table and the curves in the user's hands, against NumPy's own arithmetic."""

import pickle

import gymnasium
import matplotlib.pyplot as plt
import numpy as np
import pytest

import hedgefield as hf


def worst_outcomes(model, table, values):
    keys = model.to_dict()
    outcomes = table.payoffs + keys["discount"] * (table.weights * values[table.successors]).sum(-1)
    shock = keys["shock"]
    return hf.worst_case(outcomes, shock["law"], shock["values"], keys["ambiguity"]["radius"]).means


def test_the_table_and_q_give_the_reported_error_and_value():
    model = hf.template("sis", seeds=1, updates=100_000, radius=0.3)
    learned = model.learn()
    table = learned.table()
    np.testing.assert_array_equal(table.payoffs, model.table().payoffs)
    best, own = np.zeros((2, len(table.shares)))
    for _ in range(60):
        best = worst_outcomes(model, table, best).max(1)
        own = worst_outcomes(model, table, own)[np.arange(len(own)), learned.greedy]
    assert np.abs(worst_outcomes(model, table, best) - learned.q).max() == pytest.approx(learned.errors[0])
    assert (best.mean(), own.mean()) == pytest.approx((learned.value, learned.policy_value))
    np.testing.assert_array_equal(learned.greedy, learned.q.argmax(1))
    assert learned.visits.sum() == 100_000 and np.ptp(learned.visits) == 1

    frame = pickle.loads(pickle.dumps(learned)).to_frame("q")
    np.testing.assert_allclose(frame["q"], learned.q.ravel(), rtol=1e-14)
    np.testing.assert_array_equal(frame["choice"][frame["greedy"] == 1], learned.greedy)
    policies = frame.filter(like="policy.").to_numpy()
    np.testing.assert_allclose(policies.ravel(), table.policies.ravel(), atol=1e-14)


@pytest.mark.filterwarnings("ignore:there were too few updates")
def test_listed_and_constant_steps_are_taken_as_given():
    # One state that pays 1 for ever, at no discount: Q moves towards 1 by each step in turn.
    mdp = hf.Mdp(np.ones((1, 1, 1)), np.ones((1, 1)), discount=0.0, layout="SAS")
    assert mdp.learn(step_size=0.25, updates=3).q[0, 0] == pytest.approx(1 - 0.75**3)
    assert mdp.learn(step_size=np.array([0.5, 0.1]), updates=4).q[0, 0] == pytest.approx(1 - 0.5 * 0.9**3)
    for bad in [{"step_size": 0}, {"step_size": []}]:
        with pytest.raises(hf.ModelError, match="step_size"):
            mdp.learn(**bad)


@pytest.mark.parametrize("criterion", [{"discount": 0.9}, {"horizon": 3}, {"average": True}])
def test_a_callback_sees_each_checkpoint_of_the_curve(criterion):
    mdp, seen = hf.template("forest", **criterion), []
    learned = mdp.learn(updates=20_000, seeds=2, callback=seen.append)
    first = [point for point in seen if point.seed == 0]
    assert [point.updates for point in first] == learned.curves.updates.tolist() and len(first) > 5
    assert [point.visits.sum() for point in first] == learned.curves.updates.tolist()
    np.testing.assert_array_equal(first[-1].q, learned.q)
    assert learned.q.shape == (3,) * ("horizon" in criterion) + (3, 2)
    assert len(learned.to_frame("curves")) == len(seen)
    np.testing.assert_array_equal(learned.plot().lines[0].get_xdata(), learned.curves.updates)
    plt.close("all")
    with pytest.raises(ZeroDivisionError):
        mdp.learn(callback=lambda _: 1 / 0)


def test_the_papers_figures_are_axes():
    study = hf.template("sis").run(seeds=2, updates=50_000, radii=[0, 0.1, 0.3], drifts=[0, 1])
    profile = study.plot(figure="profile")
    np.testing.assert_allclose(profile.lines[1].get_ydata(), [part.profile[1] for part in study.radii])
    assert len(study.plot(figure="convergence").lines) == 3
    plt.close("all")


def test_worst_case_broadcasts_over_laws_and_radii():
    random = np.random.default_rng(0)
    outcomes, laws = random.normal(size=(4, 1, 1, 3)), random.dirichlet(np.ones(3), size=(2, 1))
    radii = np.array([0, 0.1, 0.5])
    means, worst = hf.worst_case(outcomes, laws, [0, 1, 3], radii)
    assert worst.shape == (4, 2, 3, 3)
    for row, law, radius in np.ndindex(means.shape):
        alone = hf.worst_case(outcomes[row, 0, 0], laws[law, 0], [0, 1, 3], radii[radius])
        assert means[row, law, radius] == alone.means
        np.testing.assert_array_equal(worst[row, law, radius], alone.laws)


def test_a_live_environment_is_learned_under_a_discount():
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    learned = hf.learn_live(lake, discount=0.9, updates=30_000, step_size=1)
    # The goal is six steps away.
    assert (learned.value, learned.claimed_value) == pytest.approx((0.9**5, 0.9**5))


def test_a_step_size_replaces_a_files_exponent_but_does_not_join_one():
    model = hf.template("sis")
    assert "step_exponent" not in hf.template("sis", step_size=0.1).to_dict()["learn"]
    with pytest.raises(hf.ModelError, match="give one of them"):
        model.learn(step_size=0.1, step_exponent=0.7)


def test_a_fitted_grid_suits_the_updates_given():
    moves = [
        {"from": "thin", "to": "fat", "probability": "0.1 + 0.6 * is(feed)"},
        {"from": "fat", "to": "thin", "probability": "0.3 * (0.5 + 0.5 * fat)"},
    ]
    keys = {"states": ["thin", "fat"], "actions": ["graze", "feed"], "policy": {"fat": ["graze"]}}
    model = hf.Model(keys, transition=moves, reward="fat - 0.6 * feed^2", discount=0.9, start=[0.5, 0.5])
    learned = model.learn(updates=200_000)
    assert learned.good and learned.visits.size < 1000
