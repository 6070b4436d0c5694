"""Python gives what the command line gives."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hedgefield as hf

HOSPITAL = [0.95, 0.002, 0.002, 0.0001, 0.0459]


def same(result, printed):
    return {**result.fields, "files": []} == {**printed, "files": []}


@pytest.fixture(scope="module")
def hospital():
    return hf.template("hospital").solve(radius=0.05)


@pytest.mark.parametrize(("verb", "name"), [("check", "seir"), ("solve", "seir"), ("bound", "flood")])
def test_a_command_gives_the_command_lines_fields(verb, name, models, command):
    path = models / f"{name}.toml"
    result = getattr(hf.load(path), verb)(radius=0.05)
    assert same(result, command(verb, path, "--set", "ambiguity.radius=0.05"))


def test_learning_gives_the_command_lines_errors(models, command):
    learning = hf.load(models / "sis.toml").learn(seeds=3, seed=7, updates=1e5)
    sets = ["--set", "learn.seeds=3", "--set", "learn.seed=7", "--set", "learn.updates=100000"]
    assert same(learning, command("learn", models / "sis.toml", *sets))
    assert learning.errors.shape == (3,)
    assert list(learning.to_frame().seed) == [7, 8, 9]
    assert learning.policy.grid().values.mean() == pytest.approx(learning.learned_values[0])


def test_a_study_writes_the_command_lines_files(models, command):
    model = hf.load(models / "sis.toml", seeds=2, updates=20_000, radii=np.array([0, 0.3]))
    Path("edited.toml").write_text(model.to_toml())
    assert same(model.run("ours"), command("run", "edited.toml", "--out", "theirs"))
    study = model.run()
    for name in ["profile.csv", "convergence.csv"]:
        assert Path("ours", name).read_bytes() == Path("theirs", name).read_bytes() == study.contents[name]
    assert list(study.to_frame().columns) == ["method", "radius", "drift", "seed", "value"]
    assert study.files == []
    assert "Wrote" not in str(study)


def test_a_saved_policy_serves_both(hospital, command):
    hospital.policy.save("policy.npz")
    policy = hf.load_policy("policy.npz")
    shares, at = {"S": 0.9, "E": 0.003, "I": 0.002, "R": 0.095}, "S=0.9,E=0.003,I=0.002,R=0.095"
    assert same(policy.decide(shares), command("act", "policy.npz", "--at", at))
    simulation = policy.simulate(50, seed=3, agents=1e5, law=[0, 0.5, 0.5])
    options = ["--paths", 50, "--seed", 3, "--agents", 100000, "--law", "0,0.5,0.5", "--out", "paths.csv"]
    assert same(simulation, command("simulate", "policy.npz", *options))
    pd.testing.assert_frame_equal(simulation.to_frame(), pd.read_csv("paths.csv"), check_dtype=False)


def test_the_policys_frame_is_the_command_lines_table(models, command):
    command("solve", models / "seir.toml", "--table", "table.csv")
    table = hf.template("seir").solve().to_frame()
    pd.testing.assert_frame_equal(table, pd.read_csv("table.csv"), check_dtype=False)


@pytest.mark.filterwarnings("ignore:On the real population")
def test_a_batch_is_decided_row_by_row(hospital):
    rows = np.random.default_rng(0).dirichlet([50, 0.2, 0.2, 0.05, 10], 600)
    choices = hospital.policy.act(rows)
    assert choices.shape == (600, 5, 3)
    assert len(np.unique(choices[:, 0], axis=0)) > 1
    for row in range(0, 600, 97):
        np.testing.assert_array_equal(choices[row], hospital.policy.decide(rows[row]).to_frame())


def test_any_array_of_shares_will_do(hospital):
    policy, rows = hospital.policy, np.random.default_rng(1).multinomial(1024, HOSPITAL, 40) / 1024
    expected, kept = policy.act(rows), rows.copy()
    shuffled = pd.DataFrame(rows, columns=policy.states).iloc[:, ::-1]
    strided = rows.repeat(2, axis=1)[:, ::2]
    for given in [
        rows.astype("f4"),
        rows.astype(">f8"),
        np.asfortranarray(rows),
        strided,
        rows.tolist(),
        shuffled,
    ]:
        np.testing.assert_array_equal(policy.act(given), expected)
    np.testing.assert_array_equal(policy.act(np.eye(5, dtype=int)), policy.act(np.eye(5)))
    assert policy.act(rows[0]).shape == (5, 3)
    assert policy.act(rows[:0]).shape == (0, 5, 3)
    np.testing.assert_array_equal(rows, kept)


@pytest.mark.parametrize(
    ("shares", "complaint"),
    [
        (np.ones((5, 4)) / 4, r"shape \(5, 4\)"),
        (0.5, r"shape \(\)"),
        ([HOSPITAL, [0.5, 0, 0, 0, 0]], r"populations\.1: the weights sum to 0\.5"),
        ([[np.nan, 1, 0, 0, 0]], "NaN"),
        ([[1, 0], [1]], "not an array"),
        (np.eye(5) + 0j, "real numbers"),
        ({"S": 0.5, "X": 0.5}, "'X' is not a state"),
    ],
)
def test_bad_shares_are_refused(hospital, shares, complaint):
    with pytest.raises(hf.ModelError, match=complaint):
        hospital.policy.act(shares)


def test_everything_pickles(hospital):
    model = hf.template("sis", radius=0.2, seeds=1, updates=20_000, radii=[0])
    assert pickle.loads(pickle.dumps(model)).solve().fields == model.solve().fields
    for result in [
        hospital,
        hospital.policy.decide(),
        hospital.policy.simulate(8),
        model.learn(),
        model.run(),
    ]:
        copy = pickle.loads(pickle.dumps(result))
        assert (type(copy), copy.fields, str(copy)) == (type(result), result.fields, str(result))
    assert pickle.loads(pickle.dumps(hospital)).policy.decide().fields == hospital.policy.decide().fields
    assert pickle.loads(pickle.dumps(hf.ModelError("text"))).args == ("text",)
