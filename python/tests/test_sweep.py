"""Sweeps: here, on executors, and against the command line."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import hedgefield as hf

VALUES = {"discount": np.array([0.5, 0.6]), "resolution": range(6, 8)}


@pytest.fixture(scope="module")
def model():
    return hf.template("sis").replace(updates=50_000, radii=[0, 0.1])


@pytest.fixture(scope="module")
def local(model):
    return hf.sweep(model, VALUES, seeds=3)


def step(shares, policy, shock, recovery):
    infected = (1 - recovery) * shares[:, 1] + shock * shares[:, 1] * shares[:, 0] * policy[:, 0, 0]
    return 1 - infected, infected


PRICE = 0.5


def cost(shares, policy):
    return shares[:, 1] + PRICE * shares[:, 0] * policy[:, 0, 1]


def coded():
    shock = {"values": [0.4, 0.9], "law": [0.7, 0.3]}
    keys = {"states": ["S", "I"], "actions": ["free", "distance"], "parameters": {"recovery": 0.3}}
    return hf.Model(keys, step=step, cost=cost, shock=shock, discount=0.5, resolution=6, action_resolution=2)


class Failing(ThreadPoolExecutor):
    """Loses every task after the first few."""

    def __init__(self, lasts):
        super().__init__(1)
        self.lasts, self.submitted = lasts, 0

    def submit(self, call, *arguments):
        self.submitted += 1
        return super().submit(call if self.submitted <= self.lasts else lambda *_: 1 / 0, *arguments)


def test_a_sweep_is_the_command_lines(model, local, tmp_path):
    (tmp_path / "sis.toml").write_text(model.to_toml())
    line = "run sis.toml --set learn.seeds=3 --sweep discount=0.5,0.6 --sweep grid.resolution=6,7 --out study"
    path = {"PYTHONPATH": hf.__path__[0] + "/.."}
    subprocess.run([sys.executable, "-m", "hedgefield", *line.split()], cwd=tmp_path, env=path, check=True)
    assert local.contents == {file.name: file.read_bytes() for file in (tmp_path / "study").iterdir()}


def test_its_frames_hold_each_settings_own_answer(model, local):
    assert isinstance(local, hf.Study) and local.keys == ["discount", "grid.resolution"]
    rows = pickle.loads(pickle.dumps(local)).to_frame().to_dict("records")
    assert len(rows) == 8
    for row in rows:
        alone = model.solve(discount=row["discount"], resolution=row["grid.resolution"], radius=row["radius"])
        assert row["value"] == alone.value
    assert set(local.to_frame("convergence")["seed"]) == {0, 1, 2}
    assert len(local.plot().lines) == 4


def test_threads_and_processes_give_the_local_sweep(model, local):
    with ThreadPoolExecutor(3) as threads:
        assert hf.sweep(model, VALUES, seeds=3, executor=threads, tasks=5).contents == local.contents
    mdp = hf.Mdp(np.array([[0.5, 0.5], [0, 1], [0.3, 0.7], [1, 0]]), [[1, 0.4], [2, 0.5]], discount=0.5)
    mdp = mdp.replace(updates=20_000)
    average = mdp.replace(discount=None, average=True)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        assert hf.sweep(model, VALUES, seeds=3, executor=processes).contents == local.contents
        for other, values in [
            (coded(), {"recovery": [0.2, 0.3]}),
            (mdp, {"discount": [0.5, 0.9]}),
            (average, {"learn.method": ["ssp", "rvi"]}),
        ]:
            there = hf.sweep(other, values, seeds=2, executor=processes)
            assert there.contents == hf.sweep(other, values, seeds=2).contents


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_a_dask_cluster_gives_the_local_sweep(model, local, tmp_path):
    from distributed import Client, LocalCluster

    loopback = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=loopback,
        local_directory=str(tmp_path),
    )
    with cluster, Client(cluster) as client:
        assert hf.sweep(model, VALUES, seeds=3, executor=client.get_executor()).contents == local.contents
        logs = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert len(logs) == 2 and sum(logs.values()) == 16


def test_a_sweep_resumes_with_its_unfinished_tasks(model, local, tmp_path):
    with Failing(lasts=6) as executor, pytest.raises(ZeroDivisionError):
        hf.sweep(model, VALUES, seeds=3, executor=executor, out=tmp_path)
    with pytest.raises(hf.ModelError, match="fresh=True"):
        hf.sweep(model, VALUES, seeds=4, out=tmp_path)
    with Failing(lasts=99) as executor:
        resumed = hf.sweep(model, VALUES, seeds=3, executor=executor, out=tmp_path)
    assert (resumed.resumed_units, executor.submitted) == (6, 10)
    assert resumed.contents == local.contents


def test_a_function_that_answers_differently_is_a_changed_model(tmp_path, monkeypatch):
    values = {"recovery": [0.2, 0.3]}
    with Failing(lasts=1) as executor, pytest.raises(ZeroDivisionError):
        hf.sweep(coded(), values, executor=executor, out=tmp_path)
    with monkeypatch.context() as patch:
        patch.setitem(globals(), "PRICE", 0.51)
        with pytest.raises(hf.ModelError, match="has changed"):
            hf.sweep(coded(), values, out=tmp_path)
    assert hf.sweep(coded(), values, out=tmp_path).resumed_units == 1


def test_a_change_between_the_grids_points_is_a_changed_model(tmp_path):
    def with_threshold(beds):
        keys = {"states": ["S", "I"], "actions": ["x"], "discount": 0.5, "resolution": 4}
        return hf.Model(keys, step=lambda shares, policy: shares, cost=lambda shares, _: shares[:, 1] > beds)

    values = {"discount": [0.5, 0.6]}
    with Failing(lasts=1) as executor, pytest.raises(ZeroDivisionError):
        hf.sweep(with_threshold(0.3), values, executor=executor, out=tmp_path)
    with pytest.raises(hf.ModelError, match="has changed"):
        hf.sweep(with_threshold(0.31), values, out=tmp_path)


def test_a_worker_with_other_globals_is_refused(monkeypatch):
    monkeypatch.setitem(globals(), "PRICE", 0.1)
    processes = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with processes, pytest.raises(hf.ModelError, match="in a worker: its `cost` has changed"):
        hf.sweep(coded(), executor=processes)


def test_a_study_that_has_stored_nothing_yet_keeps_its_folder(model, tmp_path):
    class Intruding(ThreadPoolExecutor):
        def submit(self, *_):
            coded().run(tmp_path)
            pytest.fail("another study ran in the folder")

    with Intruding() as executor, pytest.raises(hf.ModelError, match="another study is running") as caught:
        hf.sweep(model, executor=executor, out=tmp_path)
    # The traceback still refers to the first study.
    assert caught.tb and coded().run(tmp_path).converged


@pytest.mark.parametrize(
    ("values", "says"),
    [({"discount": [0.5, 2]}, "discount=2"), ({"discount": 0.5}, "list"), ({"radius": []}, "missing")],
)
def test_a_bad_setting_is_refused_before_any_task(model, values, says):
    with Failing(lasts=0) as executor, pytest.raises(hf.ModelError, match=says):
        hf.sweep(model, values, executor=executor)
    assert executor.submitted == 0
