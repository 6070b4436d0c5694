"""Imports, threads, progress, Ctrl-C and forks."""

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
def test_ctrl_c_stops_the_command(models, tmp_path):
    words = ["run", models / "sis.toml", "--set", f"learn.updates={10**13}", "--out", "study"]
    with subprocess.Popen([sys.executable, "-m", "hedgefield", *words], stderr=subprocess.PIPE) as process:
        while not (tmp_path / "study").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert b"interrupted" in process.communicate(timeout=60)[1]
    assert process.returncode == 130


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
