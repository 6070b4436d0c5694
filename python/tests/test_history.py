"""Plans that decide by a history of observations."""

import numpy as np
import pytest

import hedgefield


@pytest.fixture(scope="module")
def model():
    return hedgefield.Model(
        states=["A", "B"],
        groups={"side": ["left", "right"]},
        horizon=4,
        start={"A": "1 - level", "B": "level"},
        cost="(guess - level)^2",
        levers={"guess": {"min": 0, "max": 1}},
        unknown={"level": {"law": "uniform", "min": 0.2, "max": 0.8}},
        observe={"seen": {"value": "2 * B[side]", "by": "side", "delay": 1, "error": 0.2}},
        solve={"iterations": 600},
    )


@pytest.fixture(scope="module")
def solution(model):
    return model.solve()


def test_an_independent_simulation_gives_the_claimed_value(model, solution):
    rng, law = np.random.default_rng(0), model.to_dict()["unknown"]["level"]
    levels = rng.choice(law["values"], 20_000, p=law["law"])
    seen = levels[:, None, None] * np.exp(0.2 * rng.standard_normal((len(levels), 4, 2)))
    guesses = np.empty((len(levels), 0))
    for step in range(4):
        today = solution.policy.levers(history={"seen": seen[:, :step], "guess": guesses})
        guesses = np.column_stack([guesses, today["guess"]])
    assert ((guesses - levels[:, None]) ** 2).sum(axis=1).mean() == pytest.approx(solution.value, rel=0.02)


def test_a_reading_counts_only_once_it_is_due(solution):
    policy, seen = solution.policy, np.full((3, 2), 0.3)
    early = policy.levers(step=2, history={"seen": seen[:2]})["guess"]
    seen[2] = 0.7
    assert policy.levers(step=2, history={"seen": seen})["guess"] == early
    assert policy.levers(history={"seen": seen})["guess"] > early + 0.05
    assert policy.act(history={"seen": seen[None]}).shape == (1, 2, 2, 1)
    today = policy.decide(history={"seen": seen[:2]})
    assert (today.step, today.levers["guess"]) == (2, early)
    assert today.unknowns["level"].mean == pytest.approx(0.3, abs=0.03)


def test_a_function_of_the_history_can_be_compared(model, solution):
    def mean(history, step):
        return {"guess": history["seen"].mean(axis=(1, 2)).clip(0, 1) if step else 0.5}

    plan, mine = model.compare({"plan": solution.policy, "mine": mean}).policies
    assert plan.value < mine.value < 1.2 * plan.value


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"shares": [[0.25, 0.25], [0.25, 0.25]]}, "give the observations so far"),
        ({"history": {"guess": [0.5]}}, "`seen` is missing"),
        ({"history": {"seen": [0.5, 0.5, 0.5]}}, "give shape"),
        ({"history": {"seen": [[-1, 0.5]]}}, "cannot be -1 at step 0"),
        ({"history": {"seen": np.ones((4, 2)), "guess": np.ones(4)}}, "over by step 4"),
    ],
)
def test_a_bad_history_is_explained(solution, given, message):
    with pytest.raises(hedgefield.ModelError, match=message):
        solution.policy.levers(**given)
