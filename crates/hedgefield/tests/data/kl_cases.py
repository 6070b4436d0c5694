"""Prints kl-cases.txt: worst means over KL balls, from CVXPY and Clarabel on the primal problem.

Each line has a radius, the worst mean, and then a weight and an outcome for each shock value.
"""

import cvxpy as cp
import numpy as np


def worst_mean(law: np.ndarray, outcomes: np.ndarray, radius: float) -> float:
    """The least mean over the laws on the support of `law` within `radius` of it."""
    outcomes, law = outcomes[law > 0], law[law > 0]
    chances = cp.Variable(len(law))
    limits = [cp.sum(chances) == 1, cp.sum(cp.rel_entr(chances, law)) <= radius]
    problem = cp.Problem(cp.Minimize(outcomes @ chances), limits)
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-9, tol_gap_rel=1e-9, tol_feas=1e-9)
    if problem.status != cp.OPTIMAL:
        raise RuntimeError(problem.status)
    return float(problem.value)


random = np.random.default_rng(1)
for case in range(60):
    size, radius = [2, 3, 4, 7, 12][case % 5], [0.001, 0.02, 0.1, 0.4, 1.0, 2.5][case % 6]
    counts = random.integers(0, 8, size) + np.eye(size)[0]
    law, outcomes = counts / counts.sum(), random.integers(-8, 9, size) / 4
    print(radius, f"{worst_mean(law, outcomes, radius):.10f}", *np.column_stack([law, outcomes]).ravel())
