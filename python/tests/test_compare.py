"""Rules, functions and plans side by side, and a plan in a changed world."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import hedgefield as hf

# With nobody distancing, the share in I is multiplied by shock - recovery at each step.
GROWTH = {
    "states": ["S", "I"],
    "actions": ["free", "distance"],
    "horizon": 3,
    "start": {"S": 0.99, "I": 0.01},
    "parameters": {"recovery": 0.5},
    "shock": {"values": [1, 2], "law": [0.5, 0.5]},
    "policy": {"I": ["free"]},
    "rules": {"nothing": {}},
}


def step(shares, policy, shock, recovery):
    ill = np.minimum(shares[:, 1] * (shock - recovery) * policy[:, 0, 0], 1)
    return 1 - ill, ill


def cost(shares, policy):
    return shares[:, 1] + 5 * policy[:, 0, 1]


def always(distance):
    return lambda shares: np.broadcast_to([[1 - distance, distance], [1, 0]], (len(shares), 2, 2))


def total(growth):
    return 0.01 * (1 + growth + growth**2)


@pytest.fixture(scope="module")
def town():
    rules = {"half": {"S": {"distance": 0.5}}}
    return hf.template("sis", grid=None, start={"S": 0.9, "I": 0.1}, rules=rules)


@pytest.fixture(scope="module")
def plan(town):
    return town.solve(planner="grid").policy


def test_a_model_of_functions_has_its_worst_case_by_hand():
    model = hf.Model(GROWTH, step=step, cost=cost, radius=0.25)
    alone = model.compare(paths=4000)["nothing"]
    assert alone.value == pytest.approx(total(1), abs=4 * alone.standard_error + 1e-12)
    assert alone.worst_case_value == pytest.approx(total(1.25))
    changed = model.compare({"mine": always(0)}, recovery=0.25, rules=None, start=[980, 20])
    assert list(changed) == ["mine"]
    assert changed["mine"].worst_case_value == pytest.approx(2 * total(1.5))


def test_a_function_is_told_the_step():
    def late(shares, step):
        return always(float(step == 2))(shares)

    comparison = hf.Model(GROWTH, step=step, cost=cost).compare({"late": late}, paths=50)
    np.testing.assert_allclose(comparison.totals[1] - comparison.totals[0], 5)


def test_a_plan_meets_a_changed_world(town, plan):
    coded = hf.Model(GROWTH, step=step, cost=cost).solve(planner="grid").policy
    assert coded.simulate(5, law=[0, 1], recovery=0.25).value == pytest.approx(total(1.75))
    plan.save("plan.npz")
    changed = hf.load_policy("plan.npz").simulate(200, recovery=0.1)
    assert changed.value < plan.simulate(200).value - 0.01
    compared = town.compare({"plan": plan}, paths=2000, recovery=0.1)["plan"]
    assert changed.value == pytest.approx(
        compared.value, abs=4 * changed.standard_error + 4 * compared.standard_error
    )


def test_it_gives_the_command_lines_fields_and_table(town, plan, command):
    plan.save("plan.npz")
    with open("town.toml", "w") as file:
        file.write(town.to_toml())
    ours = town.compare({"plan": plan}, paths=30, agents=1e3, seed=2, events={"Wave": "I > 0.12"})
    options = [
        "--paths",
        30,
        "--agents",
        1000,
        "--seed",
        2,
        "--event",
        "Wave: I > 0.12",
        "--out",
        "paths.csv",
    ]
    assert ours.fields == {**command("compare", "town.toml", "plan.npz", *options), "files": []}
    table = ours.to_frame("paths").astype({"event.Wave": int})
    pd.testing.assert_frame_equal(table, pd.read_csv("paths.csv"), check_dtype=False)
    assert list(ours.to_frame()["event.Wave"]) == list(table.groupby("policy")["event.Wave"].mean())


def test_a_function_equals_its_rule(town):
    comparison = pickle.loads(pickle.dumps(town.compare({"$\\same$ <b>": always(0.5)}, paths=40)))
    rule, function = comparison.policies
    assert (function.value, function.difference) == (rule["value"], 0)
    assert list(comparison.to_frame().name) == ["half", "$\\same$ <b>"]
    assert "<td>$\\same$ &lt;b&gt;</td>" in comparison._repr_html_()
    ax = comparison.plot()
    ax.figure.canvas.draw()
    assert list(ax.lines[0].get_xdata()) == [rule.value] * 2
    plt.close("all")
    with pytest.raises(KeyError, match="did you mean `half`"):
        comparison["hallf"]


def test_what_cannot_decide_is_refused(town):
    for policies, complaint in [
        ({"mine": town.solve()}, r"solve\(\)\.policy"),
        ({"mine": lambda shares: shares}, "mine: it returned shape"),
        ({"mine": always(2)}, "mine"),
        ({"half": always(0)}, "half"),
    ]:
        with pytest.raises(hf.ModelError, match=complaint):
            town.compare(policies)
    with pytest.raises(ZeroDivisionError):
        town.compare({"mine": lambda shares: 1 / 0})
    with pytest.raises(hf.ModelError, match="rules"):
        town.compare(rules=None)


def test_a_function_may_ask_a_plan(town, plan):
    both = town.compare({"plan": plan, "asking": lambda shares: plan.act(shares)}, paths=64, threads=4)
    plain, asking = both["plan"], both["asking"]
    assert asking.value == pytest.approx(plain.value, abs=4 * (plain.standard_error + asking.standard_error))


def test_check_passes_a_model_with_no_grid_only_if_it_has_paths_or_rules():
    keys = {
        "states": [f"s{number}" for number in range(30)],
        "actions": ["a", "b"],
        "discount": 0.9,
        "start": {"s0": 1},
        "cost": "s1 + b",
        "transition": [{"from": "s0", "to": "s1", "probability": "0.5 * is(a)"}],
    }
    assert hf.Model(keys).check().grid_points is None
    keys["solve"] = {"planner": "grid"}
    with pytest.raises(hf.ModelError, match=r"`compare\(\)` needs no grid"):
        hf.Model(keys).check()
    with pytest.warns(hf.ModelWarning, match="too large to solve"):
        sizes = hf.Model({**keys, "rules": {"idle": {}}}).check()
    assert (list(sizes.rules), sizes.grid_points) == (["idle"], None)


def test_a_function_that_mixes_rows_is_refused():
    def mixing(shares):
        apart = np.full(len(shares), min(1, 10 * shares[:, 1].mean()))
        return np.stack([np.stack([1 - apart, apart], 1), np.tile([1, 0], (len(shares), 1))], 1)

    with pytest.raises(hf.ModelError, match="across rows"):
        hf.Model(step=step, cost=cost, **GROWTH).compare(policies={"mixing": mixing})
