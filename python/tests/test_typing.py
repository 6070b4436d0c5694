"""What an editor and `help()` know of the package, and what a typo is told."""

import inspect
import json
import os
import pydoc
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import hedgefield as hf
from hedgefield import _core

PYTHON = Path(__file__).parents[1]

SOUND = """\
from typing import assert_type

import numpy as np

import hedgefield as hf

model = hf.template("sis", seeds=np.int64(2), updates=1e5)
assert isinstance(model, hf.Model)
solution = model.solve(radius=0.1, recovery=0.25)
assert_type(solution.value, float)
assert_type(model.solve(recovery=0.25, **{"grid.resolution": 20}), hf.Solution)
assert_type(model.replace(kind="kl", learn=None), hf.Model)
assert_type(hf.Model(model.to_dict(), discount=0.8, **{"grid.resolution": 20}), hf.Model)
simulation = solution.policy.simulate(20, start=[900, 100], law=None, radius=0.2, recovery=0.2)
assert_type(simulation.standard_error, float)
assert_type(model.compare({"plan": solution.policy}, paths=20, start=[9, 1])["plan"].value, float)
assert hf.sweep(model.replace(learn=None), {"discount": [0.5, 0.6]}).settings[0].radii[0].value < 0
"""
SLIPS = [
    'hf.Model(discount="high")',
    'model.solve(radius="wide")',
    "solution.vlaue",
    'model.replace(radius=1).learn(schedule="shufled")',
    'hf.load("model.toml", horizon="long")',
    'solution.policy.simulate(agents="many")',
    'model.compare()["plan"].vlaue',
    "hf.calibrate([1.0], windw=3)",
]


@pytest.mark.parametrize("flags", [[], ["--strict"]])
def test_mypy_flags_each_slip_and_nothing_else(flags, tmp_path_factory):
    Path("script.py").write_text(SOUND + "\n".join(SLIPS))
    cache = tmp_path_factory.getbasetemp() / "mypy"
    line = [sys.executable, "-m", "mypy", *flags, "--cache-dir", cache, "script.py"]
    # On PYTHONPATH the package counts as installed, as it is for a user.
    said = subprocess.run(line, capture_output=True, text=True, env={**os.environ, "PYTHONPATH": str(PYTHON)})
    flagged = {int(number) for number in re.findall(r"^script\.py:(\d+): error", said.stdout, re.MULTILINE)}
    first = SOUND.count("\n") + 1
    assert flagged == set(range(first, first + len(SLIPS))), said.stdout + said.stderr


@pytest.mark.filterwarnings("ignore::hedgefield.ModelWarning")
def test_the_sound_script_runs():
    names = {}
    exec(SOUND, names)
    assert names["simulation"].paths == 20


def test_the_generated_module_is_current():
    generator = runpy.run_path(str(PYTHON / "generate.py"))
    text = generator["generate"](json.loads(_core.schema()), json.loads(_core.model_schema()))
    assert generator["TARGET"].read_text(encoding="utf-8") == text, "run python/generate.py"


@pytest.mark.parametrize(
    ("subject", "name", "meaning"),
    [
        (hf.Model, "discount", "The weight of the next step"),
        (hf.Model.solve, "radius", "The ball's radius"),
        (hf.template, "resolution", "Shares are multiples"),
        (hf.Policy.simulate, "events", "H > beds"),
        (hf.calibrate, "from_", "Keeps the rows from"),
        (hf.learn_live, "exploration", "a random action"),
    ],
)
def test_help_and_completion_list_the_options(subject, name, meaning):
    assert re.search(rf"\b{name}: [^:]*{meaning}", " ".join(pydoc.render_doc(subject).split()))
    assert name in inspect.signature(subject).parameters


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        (lambda model: model.solve(radus=0.1), "radius"),
        (lambda model: model.solve(recovry=0.1), "recovery"),
        (lambda model: model.solve(treads=1), "threads"),
        (lambda model: model.run(figure=["svg"]), "figures"),
        (lambda model: model.compare(path=10), "paths"),
        (lambda model: model.solve().policy.simulate(agent=10), "agents"),
        (lambda model: hf.Model(model.to_dict(), discont=0.5), "discount"),
        (lambda model: hf.sweep(model, {"radiu": [0]}), "radius"),
        (lambda model: hf.calibrate([1.0], windw=3), "window"),
    ],
)
def test_a_mistyped_keyword_is_given_its_neighbour(call, meant):
    with pytest.raises(hf.ModelError, match=f"did you mean `{meant}`"):
        call(hf.template("sis"))


def test_a_mistyped_field_is_given_its_neighbour():
    solution = hf.template("sis").solve()
    assert "error_bound" in dir(solution)
    with pytest.raises(AttributeError, match="did you mean `value`"):
        _ = solution.vlaue
    with pytest.raises(AttributeError, match="did you mean `to_frame`"):
        solution.toframe()
    with pytest.raises(AttributeError, match="does not apply"):
        _ = solution.simulated_value


@pytest.mark.filterwarnings("ignore::hedgefield.ModelWarning", "ignore::hedgefield.ConvergenceWarning")
@pytest.mark.parametrize("name", ["sis", "forest"])
def test_every_field_is_declared(name):
    model = hf.template(name, seeds=1, updates=20_000)
    policy = model.solve().policy
    start = [0.9, 0.1] if name == "sis" else 0
    results = [model.check(), model.solve(), model.learn(), model.bound(), model.run()]
    for result in [*results, policy.decide(start), policy.simulate(8, start=start)]:
        declared = {field for base in type(result).__mro__ for field in inspect.get_annotations(base)}
        assert set(result.fields) <= declared | set(dir(type(result)))
