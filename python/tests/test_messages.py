"""Errors and answers name Python's arguments, never the command line's flags."""

import re
from pathlib import Path

import pytest

import hedgefield as hf

FLAG = re.compile(r"--[a-z]|`hedgefield ")


def policy(name, **changes):
    return hf.template(name, **changes).solve().policy


def opened(load, name, text, **changes):
    Path(name).write_text(text)
    return load(name, **changes)


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda: hf.template("sis", radius=-1), r"\| ambiguity\.radius=-1\n *\| {18}\^\^\n"),
        (lambda: hf.template("sis").solve(recovry=None), "did you mean `recovery`"),
        (lambda: hf.template("sis", average=True), "`discount=None`"),
        (lambda: hf.template("eradication", discount=None, average=True), "`horizon=None`"),
        (lambda: hf.Mdp([[1.0]], [1]), "horizon=20 or average=True"),
        (lambda: hf.template("forest", sizes={"seed": 1}), "no size named seed"),
        (lambda: policy("sis").simulate(events={"Bad": "J > 0"}), r"\| Bad: J > 0\n *\| {6}\^\n"),
        (lambda: policy("sis").simulate(events=["I > 0"]), "^events: give a dict"),
        (lambda: hf.Model(hf.template("sis").to_dict(), parameters=3), "parameters: "),
        (lambda: policy("sis").simulate(10**9), "^paths: "),
        (lambda: policy("sis").simulate(law=[1]), "^law: "),
        (lambda: policy("sis", horizon=2).decide([1, 0], step=2), "^step: "),
        (lambda: policy("forest").decide(), "^a state is needed"),
        (lambda: policy("forest").simulate(start=7), "^there is no state `7`"),
        (lambda: opened(hf.load_policy, "policy.npz", "text"), r"policy\.save\(path\)"),
        (
            lambda: opened(hf.load, "log.csv", "state,action,next_state,cost\n0,0,0,1", average=True),
            "load_log",
        ),
    ],
)
def test_an_error_names_arguments(call, says):
    with pytest.raises(hf.ModelError, match=says) as caught:
        call()
    assert not FLAG.search(str(caught.value))


def test_an_answer_names_arguments():
    for answer in [
        hf.template("sis").solve(horizon=2),
        policy("sis").simulate(20, step=1),
        policy("forest").simulate(),
        hf.template("access-control").bound(),
        hf.template("access-control").learn(seeds=41, updates=50_000),
    ]:
        assert not FLAG.search(str(answer)), answer
