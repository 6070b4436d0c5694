"""The epidemic of epidemic.py as an expert would plan it by hand: in JAX, and with no shock in CasADi."""

import time

import numpy as np

from clock import Call, Timing
from epidemic import BEDS, DAYS, DOSES, UPTAKE, Epidemic
from inputs import Task

ITERATIONS = 300


def epidemic(task: Task) -> Epidemic:
    assert isinstance(task.model, Epidemic)
    return task.model


def policy_gradient(task: Task) -> Call:
    import jax_planner  # JAX starts threads, which would not survive a fork.

    model = jax_planner.Model(epidemic(task), task.keys["ambiguity.radius"])
    return lambda: jax_planner.train(model, ITERATIONS)


def gradients(task: Task) -> Call:
    """The gradient of each path's cost in all its decisions, under the same constant decision as ours."""
    import jax

    import jax_planner

    model = jax_planner.Model(epidemic(task), 0)
    shape = (task.count, model.horizon)
    doses = jax.numpy.full((*shape, model.ages, model.regions), task.keys["rules.even.S.vaccinate"], float)
    closures = jax.numpy.full((*shape, model.regions), task.keys["rules.even.closure"], float)

    def cost(decisions, shocks):
        return jax.lax.scan(lambda x, now: model.step(x, *now), model.start, (decisions, shocks))[1].sum()

    gradient, shocks = jax.jit(jax.vmap(jax.grad(cost))), jax.numpy.ones(shape)
    jax.block_until_ready(gradient((doses, closures), shocks))
    return lambda: jax.block_until_ready(gradient((doses, closures), shocks))[1][0, 0, -1]


def interior_point(task: Task) -> Call:
    """Multiple shooting with IPOPT, for one region, in shares of each age. Each day's overflow is a slack."""
    import casadi as ca

    model = epidemic(task)
    p, ages = {name: ca.DM(array) for name, array in model.parameters().items()}, model.ages
    x, u, fatal = ca.SX.sym("x", 4 * ages), ca.SX.sym("u", ages + 1), p["size"] * p["fatality"]
    (s, e, i, h), cost, closure = ca.vertsplit(x, ages), 0, u[ages]
    occupied = []
    for _ in range(DAYS):
        infected = s * (1 - ca.exp(-0.027 * p["density"] * (p["home"] @ i + (1 - closure) * (p["away"] @ i))))
        occupied.append(ca.dot(p["size"], h) / BEDS)
        cost += 200 * ca.dot(fatal, i) + 0.02 * closure**2
        s, h = (s - infected) * (1 - 0.9 * u[:ages]), 0.9 * h + p["hospital"] * i / 5
        e, i = e + infected - e / 3, i + e / 3 - i / 5
    week = ca.Function("week", [x, u], [ca.vertcat(s, e, i, h), cost, ca.vertcat(*occupied)])
    problem = ca.Opti()
    overflow = problem.variable(DAYS * model.weeks)
    states, controls = problem.variable(4 * ages, model.weeks + 1), problem.variable(ages + 1, model.weeks)
    after, costs, beds = week.map(model.weeks)(states[:, :-1], controls)
    seed, guess = float(p["seed"]), np.append(np.full(ages, DOSES), 0.6)
    start, (_, exposed, infectious, _) = (
        np.repeat([0.9 - 2 * seed, seed, seed, 0], ages),
        ca.vertsplit(states, ages),
    )
    final = 1000 * ca.dot(fatal, exposed[:, -1] + infectious[:, -1])
    problem.minimize(ca.sum2(costs) + 100 * BEDS * ca.sum1(overflow) + final)
    problem.subject_to([overflow >= 0, overflow >= ca.vec(beds) - 1])
    problem.subject_to([ca.vec(states[:, 1:] - after) == 0, states[:, 0] == start])
    problem.subject_to(p["size"].T @ (controls[:ages, :] * states[:ages, :-1]) / DOSES <= 1)
    problem.subject_to(problem.bounded(0, ca.vec(controls[:ages, :]), UPTAKE))
    problem.subject_to(problem.bounded(0, controls[ages, :], 1))
    problem.set_initial(controls, np.tile(guess[:, None], model.weeks))
    problem.set_initial(states, np.column_stack([start, week.mapaccum(model.weeks)(start, guess)[0].full()]))
    quiet = {"print_level": 0, "sb": "yes", "tol": 1e-6}
    problem.solver("ipopt", {"print_time": False, "record_time": True}, quiet)

    def solve() -> Timing:
        solution = problem.solve()
        return Timing(solution.stats()["t_wall_total"], float(solution.value(problem.f)))

    return solve


def matrix_product(task: Task) -> Call:
    """The time that the arithmetic of `gradients` would take at the rate of a large matrix product.

    That is the machine's practical limit in double precision. A gradient is three paths' work.
    """

    side = 2000
    left, out = np.ones((side, side)), np.empty((side, side))
    right = left.copy()

    def scaled() -> Timing:
        began = time.perf_counter()
        np.matmul(left, right, out=out)
        rate = 2 * side**3 / (time.perf_counter() - began)
        return Timing(3 * epidemic(task).flops() * task.count / rate)

    return scaled
