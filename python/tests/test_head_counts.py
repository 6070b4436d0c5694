"""A population may be given in heads, by the rule of the command's `--at`."""

import numpy as np
import pandas as pd
import pytest

import hedgefield as hf


@pytest.fixture(scope="module")
def policy():
    return hf.template("sis", grid=None).solve().policy


def test_heads_are_their_shares(policy):
    expected = policy.act([[0.9, 0.1], [0.5, 0.5], [0.25, 0.75]])
    heads = np.array([[900, 100], [1, 1], [5, 15]])
    for given in [heads, pd.DataFrame(heads, columns=["S", "I"]), [[900, 100], [0.5, 0.5], [5, 15]]]:
        np.testing.assert_array_equal(policy.act(given), expected)
    assert policy.decide({"S": 900, "I": 100}).fields == policy.decide([0.9, 0.1]).fields
    assert policy.simulate(10, start=[900, 100]).fields == policy.simulate(10, start=[0.9, 0.1]).fields


def test_a_start_may_be_in_heads():
    shares, heads = (
        hf.template("sis", grid=None, start={"S": 9 * unit, "I": unit}).solve(iterations=20)
        for unit in (0.1, 100)
    )
    assert shares.fields == heads.fields


@pytest.mark.parametrize("given", [[1.0, 1.0], [900.5, 100], [0.9, 0.2], [3, -1], [0, 0]])
def test_what_is_neither_is_refused(policy, given):
    with pytest.raises(hf.ModelError):
        policy.act(given)
    with pytest.raises(hf.ModelError):
        hf.template("sis", start=dict(zip("SI", given, strict=True)))
