"""The worst case, against a linear programme."""

import numpy as np
import pytest
from scipy.optimize import linprog

import hedgefield as hf


def least_mean(outcomes, law, values, radius, order):
    count = len(law)
    costs = np.linalg.norm(values[:, None] - values, axis=2).ravel() ** order
    sources = np.kron(np.eye(count), np.ones(count))
    return linprog(np.tile(outcomes, count), [costs], [radius**order], sources, law).fun


@pytest.mark.parametrize(("count", "parts", "order"), [(2, 1, 1), (3, 1, 2), (7, 1, 1), (6, 2, 2)])
def test_a_batch_matches_the_linear_programme(count, parts, order):
    random = np.random.default_rng(count)
    law, values = random.dirichlet(np.ones(count)), random.normal(size=(count, parts))
    outcomes = random.integers(-9, 9, (count, 4, 5)).T
    means, laws = hf.worst_case(outcomes, law, values.squeeze(), 0.3, order=order)
    expected = np.apply_along_axis(least_mean, 2, outcomes, law, values, 0.3, order)
    np.testing.assert_allclose(means, expected, atol=1e-8)
    np.testing.assert_allclose((laws * outcomes).sum(axis=2), means, atol=1e-12)
    np.testing.assert_allclose(laws.sum(axis=2), 1)
    assert hf.worst_case(-outcomes[0, 0], law, values, 0.3, order=order, costs=True).means == -means[0, 0]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (([1, 2, 3], [0.5, 0.5], [0, 1], 0.1), "shapes"),
        (([1, np.inf], [0.5, 0.5], [0, 1], 0.1), "outcomes"),
        (([1, 2], [0.5, 0.6], [0, 1], 0.1), "sum to 1"),
        (([1, 2], [0.5, 0.5], [0, 1], -1), "radius"),
        (([1, 2], [0.5, 0.5], [0, 1], np.nan), "radius"),
    ],
)
def test_bad_arguments_are_refused(arguments, complaint):
    with pytest.raises(hf.ModelError, match=complaint):
        hf.worst_case(*arguments)
