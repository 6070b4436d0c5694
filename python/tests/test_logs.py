"""A log is a path or a data frame."""

import pickle
import tempfile

import numpy as np
import pandas as pd
import pytest

import hedgefield as hf


def test_a_frame_of_populations_gives_what_its_file_gives(models, command):
    sick = np.array([1, 2, 3, 2, 1, 1]) * 100
    log = pd.DataFrame(
        {"S": 1200 - sick, "I": sick, "S.distance": 1.0}, pd.date_range("2024-02-26", periods=len(sick))
    )
    log.to_csv("past.csv", index_label="date")
    model = hf.load(models / "sis.toml", seeds=1, updates=10_000)
    learning = model.learn(log=log)
    assert learning.fields == model.learn(log="past.csv").fields
    for index in (log.index.astype(str), log.index.to_period("D"), pd.Index(range(2001, 2007))):
        assert model.learn(log=log.set_axis(index)[::-1]).fields == learning.fields
    sets = ["learn.seeds=1", "learn.updates=10000", "learn.schedule=log", "learn.log=past.csv"]
    assert learning.fields == command("learn", models / "sis.toml", *(f"--set={key}" for key in sets))
    assert model.run(log=log, radii=[0]).coverage["pairs_visited"] == 3

    policy = pickle.loads(pickle.dumps(learning.policy))
    rows = [[0.9, 0.1], [0.1, 0.9]]
    assert list(policy.reached(rows)) == [True, False]
    with pytest.warns(hf.ModelWarning, match="never reached 1"):
        assert list(policy.act(rows)[:, 0, 1]) == [1, 1]


def test_a_frame_of_transitions_teaches_the_gain():
    rows = [("a", "stay", "a", 2), ("a", "go", "b", 3), ("b", "go", "a", 0)]
    log = pd.DataFrame(rows * 1000, columns=["state", "action", "next_state", "cost"])
    learning = hf.load_log(log).learn(method="rvi", updates=100_000, reward_range=[0, 3])
    assert learning.gains[0] == pytest.approx(1.5, abs=1e-3)
    assert learning.true_gain_interval[0] < 1.5 < learning.true_gain_interval[1] < 1.6
    assert hf.load_log(log[:3]).learn(updates=1000).to_frame().low.isna().all()


def test_frames_stay_in_memory(models, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "no such folder")
    log = pd.DataFrame({"S": [900, 800, 700], "I": [100, 200, 300], "S.distance": 1.0})
    model = hf.load(models / "sis.toml", seeds=1, updates=10_000)
    kept = pickle.loads(pickle.dumps(model.replace(log=log, schedule="log")))
    assert kept.learn().fields == model.learn(log=log).fields
    with pytest.raises(hf.ModelError, match=r"(?s)line 3: `I` is `-1`.*frame"):
        model.learn(log=log.assign(I=[100, -1, 300]))

    table = pd.DataFrame({"state": ["a"], "action": "stay", "next_state": "a", "probability": 1, "reward": 2})
    assert hf.load(table, discount=0.5).solve().value == pytest.approx(4)

    weeks = pd.date_range("2020-01-06", periods=120, freq="7D")
    series = pd.DataFrame({"level": np.random.default_rng(0).gamma(9, 0.1, 120), "other": 1}, weeks)
    fit = hf.calibrate(series, "level")
    assert fit.radius == hf.calibrate(series["level"]).radius
    fitted = model.replace(
        radius=None, study=None, **{"shock.data": series, "shock.column": "level"}
    ).to_dict()
    assert (fitted["shock"], fitted["ambiguity"]["radius"]) == (fit.shock, fit.radius)
