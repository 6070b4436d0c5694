"""A task through each of Hedgefield's front ends: the command line, Python and Rust."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any

import hedgefield
from clock import Call, Timing, in_child, least
from inputs import AGENTS, COMMAND, POLICY_CALLS, WORK, Task, populations


def answer(fields: Mapping[str, Any]) -> float:
    """The one number that stands for a command's JSON."""
    for key in ("gains", "claimed_values"):
        if key in fields:
            return fmean(fields[key])
    if "radii" in fields:
        return fmean(radius["value"] for radius in fields["radii"])
    return float(fields["value" if "value" in fields else "radius"])


def process(words: list[Any], threads: int | None) -> tuple[float, str, float]:
    """A whole process's seconds, output and peak megabytes."""
    # A direct child would inherit this process's peak, so GNU time stands between.
    command = ["time", "--format", "%M", *map(str, words)]
    environment = {**os.environ, "RAYON_NUM_THREADS": str(threads or 0)}
    began = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    seconds = time.perf_counter() - began
    if done.returncode:
        raise ChildProcessError(f"{' '.join(command[3:])}\n{done.stderr}")
    return seconds, done.stdout, int(done.stderr.split()[-1]) * 1024 / 1e6


def command_line(task: Task, threads: int | None = None) -> Timing:
    path = task.path()
    words: list[Any] = {
        "load": ["check", path, *task.flags()],
        "calibrate": ["calibrate", path, "--column", "level"],
        "open": ["act", path, "--at", "s0=1"],
        "simulate": ["simulate", path, "--paths", task.count],
        "agents": ["simulate", path, "--paths", task.count, "--agents", AGENTS],
        "run": ["run", path, *task.flags(), "--out", WORK / "study", "--fresh"],
        "tune": ["tune", path, *task.flags(), "--over", "on=0:1,off=0:1", "--no-plan"],
    }.get(task.call, [task.call, path, *task.flags()])
    # An MDP's JSON lists every state, which is no part of loading it.
    has_answer = task.call not in ("load", "open")

    def once() -> Timing:
        seconds, output, megabytes = process([COMMAND, *words, *["--json"] * has_answer], threads)
        return Timing(seconds, answer(json.loads(output)) if has_answer else None, megabytes)

    return least(once)


def rust(task: Task, threads: int | None = None) -> Timing:
    example = COMMAND.parent / "examples" / "time_call"
    _, output, megabytes = process([example, task.call, task.path(), task.count, *task.edits()], threads)
    return Timing(**json.loads(output), megabytes=megabytes)


def python_call(task: Task, threads: int | None) -> Call:
    path, how = task.path(), {"threads": threads, "progress": False}
    if task.call == "load":
        return lambda: len(hedgefield.load(path, **task.keys).states)
    if task.call == "calibrate":
        return lambda: hedgefield.calibrate(path, "level").radius
    if task.call == "tune":
        model = hedgefield.load(path, **task.keys)
        return lambda: model.tune(over={"on": (0, 1), "off": (0, 1)}, plan=False, **how).value
    if task.call not in POLICY_CALLS:
        method = getattr(hedgefield.load(path, **task.keys), task.call)
        return lambda: answer(method(**how).fields)
    policy: Any = hedgefield.load_policy(path)
    if task.call == "act":
        shares = populations(task.count, len(policy.states))
        return lambda: policy.act(shares, **how)[..., 0].mean()
    if task.call in ("simulate", "agents"):
        agents = AGENTS if task.call == "agents" else None
        return lambda: policy.simulate(task.count, agents=agents, **how).value
    points = len(policy.grid().values)

    def move() -> float:
        if task.call == "open":
            hedgefield.load_policy(path)
        else:
            policy.save(path.with_suffix(".out"))
        return points

    return move


def python(task: Task, threads: int | None = None) -> Timing:
    return in_child(lambda task: python_call(task, threads), task)


FRONTS: dict[str, Callable[[Task, int | None], Timing]] = {
    "command": command_line,
    "python": python,
    "rust": rust,
}
