"""Models from keywords, dicts and NumPy functions."""

import pickle
import traceback
from pathlib import Path

import numpy as np
import pytest
import seir

import hedgefield as hf


def test_keywords_are_dotted_keys(models):
    model = hf.load(models / "seir.toml")
    short = model.replace(
        radius=np.float32(0.25), resolution=np.int64(5), recovery=0.3, discount=0.8, learn=None
    )
    dotted = {"ambiguity.radius": 0.25, "grid.resolution": 5, "parameters.recovery": 0.3, "discount": 0.8}
    assert short.to_dict() == model.replace(**dotted).replace(learn=None).to_dict()
    assert short.solve().value == model.solve(**dotted).value != model.solve().value
    assert "resolution" not in model.replace(resolution=None).replace(resolution=None).to_dict()["grid"]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"raduis": 0.1}, "`raduis`; did you mean `radius`"),
        ({"raduis": None}, "`raduis`; did you mean `radius`"),
        ({"radius": -1}, "ambiguity.radius"),
        ({"radius": np.nan}, "ambiguity.radius"),
        ({"radius": {0.1}}, "ambiguity.radius: a set does not fit"),
        ({"law": [0.5, 0.5]}, "shock.law"),
        ({"threads": 0}, "threads"),
    ],
)
def test_a_bad_keyword_is_named(changes, complaint):
    with pytest.raises(hf.ModelError, match=complaint):
        hf.template("seir").solve(**changes)


def test_a_keyword_with_two_meanings_is_refused():
    model = hf.template("sis", cost="order * I", reward=None, **{"parameters.order": 2})
    with pytest.raises(hf.ModelError, match=r"ambiguity\.order or parameters\.order"):
        model.replace(order=2)


def test_a_dict_gives_what_its_file_gives():
    for name in hf.templates():
        model = hf.template(name)
        if isinstance(model, hf.Model):
            assert hf.load(model.to_dict()).check().fields == model.check().fields
    keys = hf.template("systemic-risk").to_dict()
    keys["shock"] = {key: np.array(numbers) for key, numbers in keys["shock"].items()}
    assert hf.Model(**keys, radius=0.3).solve().value == hf.template("systemic-risk").solve(radius=0.3).value


def test_a_file_in_toml_1_1_works_throughout():
    Path("new.toml").write_text(
        'name = "\\x41"\nstates = ["a", "b"]\nactions = ["x"]\ndiscount = 0.5\ncost = "price"\n'
        "parameters = {\n  price = 1, # a comment, and a last comma\n}\n"
    )
    model = hf.load("new.toml")
    assert (model.name, model.to_dict()["parameters"]) == ("A", {"price": 1})
    for same in [model.replace(price=3), hf.load("new.toml", price=3)]:
        assert pickle.loads(pickle.dumps(same)).solve().value == pytest.approx(6)


def test_a_files_error_has_its_place():
    Path("bad.toml").write_text('states = ["S", "I"]\nactions = [free]\n')
    with pytest.raises(hf.ModelError, match=r"bad\.toml:2"):
        hf.load("bad.toml", radius=0.1)
    with pytest.raises(hf.ModelError, match=r"missing\.toml"):
        hf.load("missing.toml")


def test_doubts_are_warnings_at_the_callers_line():
    with pytest.warns(hf.ModelWarning, match="a radius changes nothing") as caught:
        model = hf.template("eradication", radius=0.1)
    assert caught[0].filename == __file__
    model.check(horizon=3)
    with pytest.warns(hf.ModelWarning, match="On the real population"):
        hf.template("seir").solve(start={"S": 0.98, "I": 0.02})
    with pytest.warns(hf.ConvergenceWarning, match="too few updates"):
        hf.template("sis").learn(updates=10, seeds=1)


def test_an_unconverged_run_is_never_silent():
    model = hf.template("seir", max_sweeps=1, learn=None, radii=[0.1])
    with pytest.warns(hf.ConvergenceWarning, match="max_sweeps"):
        solution = model.solve()
    assert not solution.converged
    solution.policy.save("policy.npz")
    for call in [model.run, lambda: hf.load_policy("policy.npz")]:
        with pytest.warns(hf.ConvergenceWarning):
            call()


@pytest.mark.parametrize("changes", [{}, {"projection": "interpolate", "resolution": 40, "efficacy": 0.7}])
def test_functions_match_their_file(changes):
    ours, theirs = (model.solve(**changes).policy.grid() for model in [seir.model(), hf.template("seir")])
    np.testing.assert_allclose(ours.values, theirs.values, rtol=0, atol=1e-9)
    np.testing.assert_array_equal(ours.choices, theirs.choices)


def test_functions_get_a_fitted_grid_and_a_simulation():
    # A last bit of difference can move a knot, so the two grids agree only as closely as each is right.
    changes = {"start": {"S": 0.98, "I": 0.02}, "grid": {}, "planner": "grid"}
    ours, theirs = seir.model().solve(**changes), hf.template("seir").solve(**changes)
    assert ours.agrees
    assert "fitted" in seir.model().check(**changes).grid
    assert ours.value == pytest.approx(theirs.value, rel=0.01)
    assert ours.policy.simulate(40).value == pytest.approx(theirs.policy.simulate(40).value, rel=0.01)
    assert seir.model().solve(threads=1, **changes).fields == ours.fields


@pytest.mark.filterwarnings("ignore:On the real population")
def test_a_policy_of_functions_needs_its_model_to_open():
    model = seir.model(radius=0.3)
    policy, at = model.solve().policy, [0.6, 0.2, 0.2, 0]
    policy.save("policy.npz")
    for copy in [pickle.loads(pickle.dumps(policy)), hf.load_policy("policy.npz", model)]:
        assert pickle.loads(pickle.dumps(copy)).decide(at).fields == policy.decide(at).fields
    with pytest.raises(hf.ModelError, match="written as code"):
        hf.load_policy("policy.npz")


def two_states(step, cost=lambda shares, policy: shares[:, 1], **keys):
    return hf.Model(
        states=["a", "b"], actions=["x"], discount=0.5, resolution=4, step=step, cost=cost, **keys
    )


def test_a_function_may_return_any_array_even_one_it_reuses():
    buffers = {}

    def step(shares, policy, shock):
        buffer = buffers.setdefault(len(shares), np.empty((len(shares), 2), np.int32))
        buffer[:] = shock
        return buffer

    # Tomorrow, and for ever, all are in b with chance 0.25.
    model = two_states(step, shock={"values": [[1, 0], [0, 1]], "law": [0.75, 0.25]})
    assert model.solve().value == pytest.approx(0.5 + 0.25)
    halving = two_states(lambda shares, policy: (shares @ [[1, 0], [0.5, 0.5]]).astype(np.float32))
    assert halving.solve().value == pytest.approx(0.5 / (1 - 0.25))


@pytest.mark.parametrize("pack", [tuple, np.column_stack])
def test_a_step_may_work_in_float32(pack):
    def step(shares, policy):
        a, b = np.float32(shares).T
        return pack([a + 0.3 * b, b - 0.3 * b])

    # The share in b, 0.5 on average, shrinks to 0.7 of itself at each step.
    assert two_states(step).solve().value == pytest.approx(0.5 / (1 - 0.5 * 0.7), abs=1e-6)


@pytest.mark.parametrize(
    ("functions", "complaint"),
    [
        ({"step": lambda shares, policy: shares * np.nan}, r"next population is \[NaN"),
        ({"step": lambda shares, policy: shares * 0.9}, r"(?s)a sum of 0\.9.*sum to 1 within 1e-9$"),
        ({"step": lambda shares, policy: np.float32(shares * 0.999)}, r"a sum of 0\.999"),
        ({"step": lambda shares, policy: shares * 0 + np.float32([0.1, 0.9])}, "compute in float64"),
        ({"cost": lambda shares, policy: shares[:, 1].mean()}, "cost: one case gives .* in a batch"),
        ({"cost": lambda shares, policy: shares[:, 1] - shares[:, 1].mean()}, "cost: one case gives 0 alone"),
        ({"step": lambda shares, policy: (shares + shares.mean(axis=0)) / 2}, "step: one case gives"),
        ({"step": lambda shares, policy: shares[:, 0]}, "step: it returned shape"),
        ({"step": lambda shares, policy: (1, 0, 0)}, "3 columns"),
        ({"step": lambda shares, policy: None}, "step: expected real numbers, but got None"),
        ({"cost": lambda shares, policy: shares}, "cost: it returned shape"),
        ({"cost": lambda shares, policy: np.nan}, "the cost is NaN at the population"),
        ({"step": lambda shares, policy, rate: shares}, "argument `rate` is unknown"),
        ({"cost": "b"}, "both as functions"),
        ({"parameters": {"unused": 1}}, "neither function takes it"),
        ({"transition": [{"from": "a", "to": "b", "probability": 1}]}, "are functions"),
    ],
)
def test_a_faulty_function_is_explained(functions, complaint):
    with pytest.raises(hf.ModelError, match=complaint):
        two_states(**{"step": lambda shares, policy: shares, **functions}).solve()


def test_an_exception_keeps_its_traceback():
    def overwrites(shares, policy):
        shares[:] = 0

    with pytest.raises(ValueError, match="read-only") as caught:
        two_states(overwrites).solve()
    assert traceback.extract_tb(caught.tb)[-1].name == "overwrites"


def test_a_function_may_call_the_package():
    def cost(shares, policy):
        return hf.worst_case(shares, [0, 1], [0, 1], 0, threads=1).means

    assert two_states(lambda shares, policy: shares, cost).solve(threads=1).value == pytest.approx(1)


def test_a_simulation_may_begin_at_a_later_step():
    policy = two_states(lambda shares, policy: shares).solve(discount=1, horizon=5).policy
    later = policy.simulate(start=[0, 1], step=3)
    assert (later.value, later.skewed) == (pytest.approx(2), False)
