"""Imports, threads, progress, signals and forks."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

import hedgefield as hf

ENDLESS = {"updates": 10**13, "seeds": 1}
unix = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=120, check=False
    )


def test_numpy_alone_is_enough():
    outcome = python(
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['pandas', 'matplotlib', 'scipy', 'gymnasium']))\n"
        "import hedgefield\n"
        "print(hedgefield.Mdp([[1.0]], [1], discount=0.5).solve().values)\n"
        "hedgefield.template('sis').solve().to_frame()"
    )
    assert outcome.stdout == "[2.]\n"
    assert outcome.stderr.endswith("pip install pandas\n")


@unix
def test_a_long_call_frees_the_interpreter_reports_and_stops_on_ctrl_c():
    under_way, model = threading.Event(), hf.template("sis")

    def report(stage, done, work):
        if stage == "learning" and 0 < done < work:
            under_way.set()

    threading.Thread(
        target=lambda: under_way.wait() and os.kill(os.getpid(), signal.SIGINT), daemon=True
    ).start()
    with pytest.raises(KeyboardInterrupt):
        model.learn(progress=report, **ENDLESS)
    assert model.solve().converged


@unix
def test_progress_is_drawn_on_standard_error():
    code = "import hedgefield, sys; hedgefield.template('sis').learn(progress=True, updates=1e13, seeds=1)"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as process:
        first = process.stderr.read(11)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].endswith(b"KeyboardInterrupt\n")
    assert first == b"\rlearning 0"


@unix
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stops_the_command(models, tmp_path, number, code):
    words = ["run", models / "sis.toml", "--set", f"learn.updates={10**13}", "--out", "study"]
    with subprocess.Popen([sys.executable, "-m", "hedgefield", *words], stderr=subprocess.PIPE) as process:
        while not (tmp_path / "study").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(number)
        assert b"interrupted" in process.communicate(timeout=60)[1]
    assert process.returncode == code


@unix
def test_a_forked_process_can_solve():
    outcome = python(
        "import hedgefield, multiprocessing\n"
        "model = hedgefield.template('sis')\n"
        "here = model.solve()\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        "    print(pool.apply(model.solve).fields == here.fields)"
    )
    assert outcome.stdout == "True\n"


@unix
def test_a_forked_process_can_do_all_that_its_parent_did(tmp_path):
    (tmp_path / "rates.csv").write_text(
        "rate\n" + "".join(f"{0.5 + day * 7 % 11 / 10}\n" for day in range(90))
    )
    outcome = python(
        "import hedgefield as hf, multiprocessing, pickle\n"
        "def everything():\n"
        "    model = hf.template('sis', learn=None, study=None, shock={'data': 'rates.csv'})\n"
        "    policy = pickle.loads(pickle.dumps(model.solve().policy))\n"
        "    return (\n"
        "        policy.act([0.5, 0.5]).tolist(), policy.grid().values.tolist(), model.run().radii[0],\n"
        "        hf.calibrate('rates.csv').fields, hf.template('forest').solve().value,\n"
        "        hf.worst_case([1, 0], [0.5, 0.5], [0, 1], 0.1).means,\n"
        "    )\n"
        "here = repr(everything())\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        "    print(repr(pool.apply_async(everything).get(60)) == here)"
    )
    assert outcome.stdout == "True\n", outcome.stderr


@unix
def test_sigterm_stores_a_sweeps_finished_units_and_then_ends_the_process():
    outcome = python(
        "import hedgefield as hf, signal\n"
        "def report(stage, done, work):\n"
        "    if (stage, done) == ('sweeping', 3):\n"
        "        signal.raise_signal(signal.SIGTERM)\n"
        "hf.sweep(hf.template('sis'), {'updates': [1e4, 1e13]}, seeds=1, out='study', progress=report)"
    )
    assert (outcome.returncode, outcome.stderr) == (-signal.SIGTERM, "")
    merge = subprocess.run([sys.executable, "-m", "hedgefield", "merge", "study"], capture_output=True)
    assert b"lacks 1 of its 4 units" in merge.stderr


@unix
@pytest.mark.parametrize("handler", [signal.SIG_DFL, lambda number, frame: None])
def test_a_study_leaves_sigterm_as_it_found_it(handler):
    before = signal.signal(signal.SIGTERM, handler)
    hf.template("sis", learn=None).run("study")
    assert signal.signal(signal.SIGTERM, before) is handler


@unix
def test_workers_that_outlive_a_killed_sweep_do_not_block_its_folder():
    code = (
        "import hedgefield as hf, multiprocessing, signal, concurrent.futures as futures\n"
        "executor = futures.ProcessPoolExecutor(1, multiprocessing.get_context('fork'))\n"
        "die = lambda stage, done, _: stage == 'sweeping' and done and signal.raise_signal(signal.SIGKILL)\n"
        "hf.sweep(hf.template('sis', updates=1e4), seeds=2, executor=executor, out='study', progress=die)"
    )
    with subprocess.Popen([sys.executable, "-c", code], start_new_session=True) as process:
        try:
            assert process.wait() == -signal.SIGKILL
            assert hf.template("sis", learn=None).run("study", fresh=True).converged
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@unix
def test_a_failed_write_raises_and_leaves_earlier_results_whole(tmp_path):
    import resource

    model = hf.template("seir", learn=None)
    policy = model.solve().policy
    writers = [lambda: policy.save("policy.npz"), lambda: model.run("study")]

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    for write in writers:
        write()
    before, limits = files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for write in writers:
        with pytest.raises(OSError, match="cannot write"):
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
            try:
                write()
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: data for path, data in files().items() if "units" not in path.parts} == before
    with pytest.raises(FileNotFoundError, match="folder that exists"):
        policy.save("missing/policy.npz")
