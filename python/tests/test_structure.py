"""Groups, arrays, levers, stocks and a calendar from Python, against NumPy and SciPy."""

import datetime
import itertools
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

import hedgefield as hf

AGES, REGIONS = ["young", "middle", "old"], ["north", "south"]
CONTACTS = np.array([[0.9, 0.3, 0.1], [0.2, 0.6, 0.2], [0.1, 0.4, 0.5]])
FRAILTY = np.array([0.01, 0.05, 0.3])
DOSES = np.array([0.01, 0.02, 0.0, 0.03])
HEADS = np.array([[[300, 100], [200, 150], [90, 110]], [[20, 5], [10, 5], [4, 6]]])

STRUCTURE = {
    "states": ["S", "I"],
    "actions": ["wait", "jab"],
    "groups": {"age": AGES, "region": REGIONS},
    "parameters": {"contacts": CONTACTS, "frailty": FRAILTY, "supply": DOSES},
    "levers": {"closure": {"by": "region", "min": 0, "max": 1, "start": 0.25}},
    "policy": {"I": ["wait"]},
    "limits": {"stockpile": "jab <= doses"},
    "shock": {"values": [1.1], "law": [1]},
    "horizon": 4,
    "population": 1000,
    "start": HEADS,
}
EXPRESSIONS = {
    "cost": "10 * deaths + (closure[region] - previous(closure[region]))^2",
    "final_cost": "3 * I - doses",
    "stocks": {"doses": {"start": 0.05, "change": "supply[step] - jab"}},
    "outcomes": {"deaths": "is(I) * frailty[age]"},
    "transition": [
        {
            "from": "S",
            "to": "I",
            "probability": "is(wait) * shock * (1 - closure[region])"
            " * sum(b in age, contacts[age, b] * I[b, region])",
        },
        {"from": "I", "to": "S", "probability": "0.1 + 0.05 * step"},
    ],
}


def step(shares, policy, shock, levers, contacts, step):
    healthy, ill = shares[:, 0], shares[:, 1]
    force = shock * (1 - levers["closure"][:, None]) * np.einsum("ab,nbr->nar", contacts, ill)
    net = healthy * policy[:, 0, ..., 0] * force - (0.1 + 0.05 * step) * ill
    return healthy - net, ill + net


def deaths(shares, policy, frailty):
    return shares[:, 1].sum(axis=2) @ frailty


def cost(shares, policy, frailty, levers, previous):
    change = (levers["closure"] - previous["closure"]) ** 2
    return 10 * deaths(shares, policy, frailty) + (shares.sum(axis=(1, 2)) * change).sum(axis=1)


def restock(shares, policy, supply, step):
    return supply[step] - (shares * policy[..., 1]).sum(axis=(1, 2, 3))


def final_cost(shares, stocks):
    return 3 * shares[:, 1].sum(axis=(1, 2)) - stocks["doses"]


FUNCTIONS = {
    "step": step,
    "cost": cost,
    "final_cost": final_cost,
    "stocks": {"doses": {"start": 0.05, "change": restock}},
    "outcomes": {"deaths": deaths},
}
MIXED = EXPRESSIONS | {"step": step, "cost": cost, "transition": None}


def careful(shares, step, stocks, previous):
    """Gives half of the stock to the old, and closes further where many are ill."""
    policy = np.zeros((*shares.shape, 2))
    policy[:, 0, 2, :, 1] = (0.5 * stocks["doses"] / shares[:, 0, 2].sum(axis=1))[:, None]
    policy[..., 0] = 1 - policy[..., 1]
    return policy, {"closure": 0.5 * previous["closure"] + shares[:, 1].sum(axis=1) + 0.02 * step}


def by_hand():
    shares, doses, before = HEADS[None] / HEADS.sum(), np.array([0.05]), np.full((1, 2), 0.25)
    total = dead = 0
    for at in range(4):
        policy, levers = careful(shares, at, {"doses": doses}, {"closure": before})
        total += cost(shares, policy, FRAILTY, levers, {"closure": before})
        dead += deaths(shares, policy, FRAILTY)
        doses, before = doses + restock(shares, policy, DOSES, at), levers["closure"]
        shares = np.stack(step(shares, policy, 1.1, levers, CONTACTS, at), axis=1)
    return (total + final_cost(shares, {"doses": doses}))[0], dead[0]


@pytest.mark.parametrize("form", [EXPRESSIONS, FUNCTIONS, MIXED], ids=["expressions", "functions", "mixed"])
def test_a_function_is_compared_as_by_hand(form):
    model = pickle.loads(pickle.dumps(hf.Model(STRUCTURE | form)))
    assert (model.states, model.groups) == (["S", "I"], {"age": AGES, "region": REGIONS})
    value, dead = by_hand()
    for more in [{}, {"events": {"Many": "I['old'] > 0.01"}}]:
        comparison = model.compare({"careful": careful}, **more)
        assert comparison["careful"].value == pytest.approx(value, rel=1e-12)
        for table in ["policies", "paths"]:
            assert comparison.to_frame(table)["outcome.deaths"][0] == pytest.approx(1000 * dead, rel=1e-12)


def test_what_a_function_leaves_out_is_as_in_a_rule():
    rules = {"shut": {"closure": 1}, "jabs": {"S": {"jab": 0.01}}}
    model = hf.Model(STRUCTURE | EXPRESSIONS, rules=rules)

    def jabs(shares):
        policy = np.zeros((*shares.shape, 2))
        policy[:, 0], policy[:, 1] = (0.99, 0.01), (1, 0)
        return policy

    values = [own.value for own in model.compare({"a": lambda shares: {"closure": 1}, "b": jabs}).policies]
    assert values[2:] == pytest.approx(values[:2], rel=1e-12)


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (lambda shares: {"closur": 1}, "'closur' is not a lever; use closure"),
        (lambda shares: {"closure": np.ones((len(shares), 3))}, r"closure: shape \(\d+, 3\) does not fit"),
        (lambda shares: {"closure": 2}, "closure"),
        (lambda shares: np.ones((len(shares), 12, 2)), r"return shape \(\d+, 2, 3, 2, 2\)"),
        (lambda shares: np.broadcast_to([[[[0.5, 0.5]]], [[[1, 0]]]], (*shares.shape, 2)), "stockpile"),
    ],
)
def test_a_faulty_decision_is_explained(function, complaint):
    with pytest.raises(hf.ModelError, match=complaint):
        hf.Model(STRUCTURE | EXPRESSIONS).compare({"mine": function})


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"duration": 7, "outcomes": {"deaths": "is(I) * frailty[age]"}}, "changes within a step"),
        ({"final_cost": lambda shares, levers: 0}, "argument `levers` is unknown"),
        ({"final_cost": None, "final_reward": final_cost}, "give `final_cost`"),
        ({"stocks": {"doses": {"start": 0.05}}}, "`change` is missing"),
        ({"outcomes": {"deaths": lambda shares, policy: shares}}, "outcomes.deaths: it returned shape"),
        ({"rules": {"own": {"closure": "deaths"}}}, "deaths"),
    ],
)
def test_a_faulty_model_of_functions_is_explained(changes, complaint):
    with pytest.raises(hf.ModelError, match=complaint):
        hf.Model(STRUCTURE | FUNCTIONS | changes).compare({"careful": careful})


def test_a_models_own_names_win():
    """Programs from before these names had a meaning."""

    def timed(shares, policy, duration, population, time=5.0):
        return duration * population * time

    keys = {"states": ["a"], "actions": ["x"], "horizon": 2, "start": {"a": 1}, "rules": {"x": {}}}
    with pytest.warns(hf.ModelWarning, match="`time` keeps its default"):
        model = hf.Model(
            keys, step=lambda shares, policy: shares, cost=timed, parameters={"duration": 7, "population": 3}
        )
    assert model.compare(population=2).policies[0].value == 2 * 7 * 2 * 5


def parameter(value, **more):
    keys = {"states": ["a"], "actions": ["x"], "horizon": 4, "groups": STRUCTURE["groups"]} | more
    model = hf.Model(keys, step=lambda shares, policy, p: shares, cost=lambda *_: 0, parameters={"p": value})
    found = model.to_dict()["parameters"]["p"]
    return found["by"], found["values"]


def test_pandas_is_matched_by_label():
    table = pd.DataFrame([[1.0, 2], [3, 4], [5, 6]], AGES, REGIONS)
    shuffled, expected = table.iloc[[2, 0, 1], ::-1], (["age", "region"], table.to_numpy().tolist())
    long = shuffled.rename_axis(index="age", columns="region").stack()
    by = {"by": ["age", "region"]}
    for given in [shuffled, long, table.to_numpy(), by | {"values": shuffled.T}, by | {"data": shuffled}]:
        assert parameter(given) == expected
    assert parameter(by | {"data": long.rename("n").reset_index(), "column": "n"}) == expected
    assert parameter(shuffled["south"]) == (["age"], [2, 4, 6])
    assert parameter(pd.Series(DOSES, pd.date_range("2026-01-05", periods=4))) == (["step"], DOSES.tolist())
    numbered = parameter(pd.Series([1, 2], [5.0, 0.0]), groups={"band": pd.Series([0, 5, 0])})
    assert numbered == (["band"], [2, 1])
    people = pd.DataFrame({"age": ["b", "a"], "n": [1, 2]})
    assert parameter(pd.Series({"a": 2, "b": 1}), groups={"age": {"data": people}}) == (["age"], [1, 2])


@pytest.mark.parametrize(
    ("value", "more", "complaint"),
    [
        (FRAILTY, {"horizon": 3}, "could be by age or by step"),
        (np.ones(5), {}, "fits no group"),
        ({"by": "age", "values": np.ones(2)}, {}, r"shape \(2,\) does not fit; by age it is \(3\)"),
        (pd.Series(FRAILTY, ["young", "mid", "old"]), {}, "it has `mid`, and it lacks `middle`"),
        (pd.Series(np.ones(4), [*AGES, "old"]), {}, "`old` is there more than once"),
        (pd.Series([1, None, 3], AGES, "Int64"), {}, "the entry for `middle` is nan"),
        (pd.Series(DOSES, pd.date_range("2026-01-05", periods=4)[::-1]), {}, "not in turn"),
        ({"by": "step", "values": np.ones(3)}, {}, "the horizon has 4 steps"),
    ],
)
def test_a_doubtful_array_is_refused(value, more, complaint):
    with pytest.raises(hf.ModelError, match=complaint):
        parameter(value, **more)


def test_a_changed_array_keeps_its_groups_and_a_start_may_be_labelled():
    model = hf.Model(STRUCTURE | EXPRESSIONS)
    value = model.compare({"careful": careful}).policies[0].value
    frames = {
        state: pd.DataFrame(own, AGES, REGIONS).iloc[::-1] for state, own in zip("SI", HEADS, strict=True)
    }
    assert model.replace(start=frames).compare({"careful": careful}).policies[0].value == value
    assert model.compare({"careful": careful}, start=frames).policies[0].value == pytest.approx(value, 1e-14)
    changed = model.replace(horizon=3, frailty=FRAILTY[::-1]).to_dict()["parameters"]["frailty"]
    assert changed == {"by": ["age"], "values": [0.3, 0.05, 0.01]}
    with pytest.raises(hf.ModelError, match=r"start\.I: shape"):
        model.compare({"careful": careful}, start={"S": HEADS[0], "I": 5})


def test_rates_match_scipy():
    model = hf.Model(
        states=["S", "I", "R"],
        groups={"age": AGES},
        parameters={"contacts": CONTACTS, "frailty": {"by": "age", "values": FRAILTY}},
        levers={"closure": {"min": 0, "max": 1}},
        outcomes={"deaths": "is(I) * frailty[age]"},
        cost="deaths + 0.01 * closure^2",
        final_cost="I",
        start={"S": [0.4, 0.35, 0.24], "I": [0.01, 0, 0]},
        horizon=5,
        duration=7,
        transition=[
            {
                "from": "S",
                "to": "I",
                "rate": "2 * (1 + 0.3 * cos(time / 5)) * (1 - closure)"
                " * sum(b in age, contacts[age, b] * I[b])",
            },
            {"from": "I", "to": "R", "rate": 0.2},
        ],
    )

    def slopes(time, now, closure):
        healthy, ill = now[:3], now[3:6]
        infected = 2 * (1 + 0.3 * np.cos(time / 5)) * (1 - closure) * (CONTACTS @ ill) * healthy
        return [*-infected, *(infected - 0.2 * ill), FRAILTY @ ill + 0.01 * closure**2]

    now = np.array([0.4, 0.35, 0.24, 0.01, 0, 0, 0])
    for start in range(0, 35, 7):
        closure = min(1, 4 * now[3:6].sum())
        now = solve_ivp(slopes, [start, start + 7], now, "DOP853", args=[closure], rtol=1e-12, atol=1e-14).y[
            :, -1
        ]
    comparison = model.compare(
        {"mine": lambda shares: {"closure": np.minimum(1, 4 * shares[:, 1].sum(axis=1))}}
    )
    assert comparison["mine"].value == pytest.approx(now[6] + now[3:6].sum(), rel=1e-6)


SEASON = {
    "states": ["S", "I"],
    "groups": {"town": ["only"]},
    "levers": {"lockdown": {"levels": [0, 0.5, 1], "start": 0}},
    "stocks": {"budget": {"start": 1.0, "change": "0.25"}},
    "limits": {"affordable": "lockdown <= budget"},
    "outcomes": {"closed": {"value": "lockdown", "per_head": False}},
    "labels": {"I": "Infected"},
    "calendar": {"start": datetime.date(2026, 10, 5), "unit": "week"},
    "population": 1000,
    "start": {"S": 850, "I": 150},
    "horizon": 3,
    "grid": {"resolution": 400, "projection": "interpolate"},
}
AS_EXPRESSIONS = {
    "cost": "I + 0.15 * lockdown + 0.1 * (lockdown - previous(lockdown))^2",
    "final_cost": "2 * I",
    "transition": [
        {"from": "S", "to": "I", "probability": "(1 - lockdown) * I"},
        {"from": "I", "to": "S", "probability": 0.4},
    ],
}


def season_step(shares, policy, levers):
    healthy, ill = shares[:, 0], shares[:, 1]
    net = (1 - levers["lockdown"][:, None]) * ill * healthy - 0.4 * ill
    return healthy - net, ill + net


def season_cost(shares, policy, levers, previous):
    return (
        shares[:, 1, 0] + 0.15 * levers["lockdown"] + 0.1 * (levers["lockdown"] - previous["lockdown"]) ** 2
    )


AS_FUNCTIONS = {"step": season_step, "cost": season_cost, "final_cost": lambda shares: 2 * shares[:, 1, 0]}


def best_schedule(ill, before, steps, budget=1):
    def total(schedule):
        now, last, paid = ill, before, 0
        for level in schedule:
            paid += now + 0.15 * level + 0.1 * (level - last) ** 2
            now, last = now + (1 - level) * now * (1 - now) - 0.4 * now, level
        return paid + 2 * now

    schedules = (own for own in itertools.product([0, 0.5, 1], repeat=steps) if own[0] <= budget)
    return min((total(own), own[0]) for own in schedules)


@pytest.fixture(scope="module", params=[AS_EXPRESSIONS, AS_FUNCTIONS], ids=["expressions", "functions"])
def season(request):
    model = hf.Model(SEASON | request.param)
    return model, model.solve()


def test_a_plan_sets_levers_as_an_exhaustive_search(season):
    model, solution = season
    assert solution.value == pytest.approx(best_schedule(0.15, 0, 3)[0], rel=1e-3)
    solution.policy.save("plan.npz")
    policy = hf.load_policy("plan.npz", model)
    ill, before = np.array([0.01, 0.1, 0.1, 0.3, 0.95]), np.array([0, 0, 1, 0.5, 0])
    shares, known = np.stack([1 - ill, ill], axis=1)[..., None], {"step": 1, "previous": {"lockdown": before}}
    expected = [best_schedule(*case, 2)[1] for case in zip(ill, before, strict=True)]
    assert len(set(expected)) > 1
    assert policy.levers(shares, **known)["lockdown"].tolist() == expected
    assert policy.levers(shares * 1000 + [[0.25], [-0.25]], **known)["lockdown"].tolist() == expected
    assert policy.act(shares, **known).shape == (5, 2, 1, 1)
    assert policy.act(shares[:0]).shape == (0, 2, 1, 1)
    assert policy.levers(shares[3])["lockdown"] == best_schedule(0.3, 0, 3)[1]
    with pytest.warns(hf.ModelWarning, match="stocks are not those"):
        short = policy.levers(shares, stocks={"budget": 0.6}, **known)["lockdown"]
    assert short.tolist() == [best_schedule(*case, 2, 0.6)[1] for case in zip(ill, before, strict=True)]
    with pytest.raises(hf.ModelError, match="needed for `lockdown`"):
        policy.levers(shares, step=1)
    with pytest.raises(hf.ModelError, match="'money' is not a stock"):
        policy.act(shares, stocks={"money": 1})


def test_results_are_in_the_models_own_terms(season):
    policy = season[1].policy
    decision = policy.decide({"S": [700], "I": [300]}, 1, previous={"lockdown": 0.5})
    assert (decision.date, decision.levers["lockdown"]) == ("2026-10-12", best_schedule(0.3, 0.5, 2)[1])
    assert list(policy.to_frame())[2:4] == ["stock.budget", "previous.lockdown"]
    assert policy.grid().choices.shape[1:] == (2, 1, 1)
    assert policy.plot("I").get_xlabel() == "share in Infected"


def test_a_rules_frames_are_the_command_lines_tables(command):
    shock = {"law": "log-normal", "mean": 1, "sd": 0.2, "points": 3}
    model = hf.Model(
        STRUCTURE | EXPRESSIONS | {"shock": shock},
        rules={"shut": {"closure": "min(1, 5 * I[region])"}},
        calendar={"start": pd.Timestamp("2026-10-05"), "unit": "week"},
        labels={"I": "Infected"},
    )
    Path("model.toml").write_text(model.to_toml(), encoding="utf-8")
    simulation = model.simulate(
        paths=20, by_group=True, step=1, stocks={"doses": 0.1}, previous={"closure": [0, 1]}
    )
    known = ["--step", 1, "--stocks", "doses=0.1", "--previous", "closure[north]=0,closure[south]=1"]
    command("simulate", "model.toml", "--paths", 20, "--by-group", *known, "--out", "paths.csv")
    pd.testing.assert_frame_equal(simulation.to_frame(), pd.read_csv("paths.csv"), check_dtype=False)
    assert simulation.states["I"]["mean"][0] == pytest.approx(HEADS[1].sum())
    ax = pickle.loads(pickle.dumps(simulation)).plot("I")
    assert (ax.get_legend().texts[0].get_text(), ax.get_xticklabels()[0].get_text()) == (
        "Infected",
        "2026-10-12",
    )
    command("compare", "model.toml", "--paths", 20, "--out", "totals.csv")
    totals = model.compare(paths=20).to_frame("paths")
    pd.testing.assert_frame_equal(totals, pd.read_csv("totals.csv"), check_dtype=False)


def test_a_lever_is_matched_by_label():
    model, labelled = hf.Model(STRUCTURE | EXPRESSIONS), {"south": 0, "north": 0.7}
    forms = {
        "array": lambda shares: {"closure": [0.7, 0]},
        "series": lambda shares: {"closure": pd.Series(labelled)},
        "frame": lambda shares: {"closure": pd.DataFrame(labelled, range(len(shares)))},
        "dict": lambda shares: {"closure": labelled | {"south": np.zeros(len(shares))}},
        "swapped": lambda shares: {"closure": [0, 0.7]},
    }
    *same, swapped = (own.value for own in model.compare(forms).policies)
    assert same == [same[0]] * 4
    assert swapped != same[0]
    listed, series = (
        model.compare({"careful": careful}, previous={"closure": own})["careful"].value
        for own in ([0.7, 0], pd.Series(labelled))
    )
    assert listed == series
    with pytest.raises(hf.ModelError, match="it has `east`, and it lacks `north`"):
        model.compare({"mine": lambda shares: {"closure": pd.Series({"south": 0, "east": 1})}})


def test_a_step_may_return_frames_by_label():
    def moved(shares, policy):
        return (pd.DataFrame({"south": shares[:, 0, 1], "north": shares[:, 0, 0]}),)

    keys = {"states": ["a"], "groups": {"region": REGIONS}, "horizon": 2, "start": {"a": [0.25, 0.75]}}
    model = hf.Model(keys, actions=["x"], step=moved, cost=lambda shares, policy: shares[:, 0, 0])
    assert model.compare({"none": lambda shares: {}})["none"].value == pytest.approx(0.5)


def test_a_parameter_may_be_a_dict_by_label():
    assert parameter({"south": 2, "north": 1}) == (["region"], [1, 2])
    assert parameter({"south": [4, 5, 6], "north": [1, 2, 3]}) == (["region", "age"], [[1, 2, 3], [4, 5, 6]])
    model = hf.Model(STRUCTURE | EXPRESSIONS)
    changed = model.replace(frailty={"old": 0.3, "young": 0.1, "middle": 0.2})
    assert changed.to_dict()["parameters"]["frailty"]["values"] == [0.1, 0.2, 0.3]
    with pytest.raises(hf.ModelError, match="it lacks `young`, `middle`"):
        model.replace(frailty={"old": 0.3})


def test_a_misplaced_function_is_explained():
    model = hf.Model(STRUCTURE | EXPRESSIONS)
    with pytest.raises(TypeError, match="compare"):
        model.simulate(careful)
    with pytest.raises(hf.ModelError, match="`frailty` is unknown; after the shares it may name step"):
        model.compare({"mine": lambda shares, frailty: {}})


WEEKLY = {"duration": 7, "calendar": {"unit": "day", "start": "2027-01-04"}}
MONTHLY = {"calendar": {"unit": "month", "start": datetime.date(2027, 1, 1)}}


@pytest.mark.parametrize(
    ("times", "more", "complaint"),
    [
        (pd.date_range("2027-01-04", periods=4, freq="7D"), WEEKLY, None),
        (pd.date_range("2027-03-27", periods=4, tz="Europe/Paris"), {"calendar": {"unit": "day"}}, None),
        (pd.period_range("2027-01", periods=4, freq="M"), MONTHLY, None),
        (pd.date_range("2027-01-01", periods=4, freq="MS"), {}, None),
        (pd.Index(["04/01/2027", "11/01/2027", "18/01/2027", "25/01/2027"]), WEEKLY, None),
        (pd.Index([1, 2, 3, 4], name="week"), WEEKLY, None),
        (pd.date_range("2027-01-04", periods=4), WEEKLY, "is 1 day after `2027-01-04`, and a step is 7 days"),
        (pd.Index([1, 2, 3, 4], name="day"), WEEKLY, "a step is 7 days"),
        (pd.date_range("2027-01-11", periods=4, freq="7D"), WEEKLY, "the calendar starts on 2027-01-04"),
        (pd.date_range("2027-02-01", periods=4, freq="MS"), MONTHLY, "the calendar starts on 2027-01-01"),
        (pd.Index([1, 2, 4, 5], name="week"), {}, "`4` is further from `2`"),
        (pd.Index([1, 2, 4, 5], name="week"), WEEKLY, "`4` is 14 days after `2`"),
    ],
)
def test_times_must_be_the_steps(times, more, complaint):
    series = pd.Series(DOSES, times, name="n")
    series.to_csv("n.csv")
    for form in [{"values": series}, {"data": "n.csv"}, {"data": "n.csv", "column": "n"}]:
        if complaint is None:
            assert parameter({"by": "step"} | form, **more)[1] == DOSES.tolist()
            continue
        with pytest.raises(hf.ModelError, match=complaint):
            parameter({"by": "step"} | form, **more)


def test_a_count_of_weeks_may_start_again():
    Path("n.csv").write_text("year,week,n\n2026,52,1\n2026,53,2\n2027,1,3\n2027,2,4", encoding="utf-8")
    assert parameter({"by": "step", "data": "n.csv", "column": "n"}, **WEEKLY)[1] == [1, 2, 3, 4]


@pytest.mark.parametrize("column", [{}, {"column": "n"}])
def test_a_total_must_agree_with_its_rows(column):
    def read(total):
        Path("n.csv").write_text(f"age,n\nyoung,4.1\nmiddle,11.2\nold,3.3\nTotal,{total}", encoding="utf-8")
        return parameter({"by": "age", "data": "n.csv"} | column)[1]

    assert read(18.6) == read(18.7) == read(19) == read(6.2) == [4.1, 11.2, 3.3]
    with pytest.raises(hf.ModelError, match=r"line 5.*the total is 19\.6, and the rows sum to 18\.6"):
        read(19.6)


def test_the_command_takes_labels_as_a_model_file_spells_them(command):
    model = hf.Model(STRUCTURE | EXPRESSIONS, rules={"shut": {"closure": 0.5}})
    Path("model.toml").write_text(model.to_toml(), encoding="utf-8")
    plain, quoted = (
        command("simulate", "model.toml", "--at", at, "--previous", previous)["value"]
        for at, previous in [
            ("S[young, north]=0.7,I[old, south]=0.3", "closure[north]=1"),
            ("S['young','north']=0.7, I[ \"old\",  south ]=0.3", "closure['north']=1"),
        ]
    )
    assert plain == quoted
