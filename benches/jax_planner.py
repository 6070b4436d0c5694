"""A robust policy gradient for the epidemic, compiled by JAX in single precision."""

import time

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.optimize import linprog

from clock import Timing
from epidemic import BEDS, DAYS, DOSES, UPTAKE, Epidemic

PATHS = 32
JUDGING_PATHS = 4000


def corners(values, law, radius):
    """The corners of the 1-Wasserstein ball, by linear programmes in many directions."""
    count, found, rng = len(values), {}, np.random.default_rng(0)
    distances = np.abs(np.subtract.outer(values, values)).reshape(1, -1)
    rows = np.kron(np.eye(count), np.ones(count))
    for _ in range(60 * count**2 if radius else 1):
        outcomes = rng.normal(size=count) * np.exp(rng.normal(size=count))
        plan = linprog(-np.tile(outcomes, count), A_ub=distances, b_ub=[radius], A_eq=rows, b_eq=law).x
        corner = plan.reshape(count, count).sum(0)
        found[tuple(corner.round(9))] = corner
    return np.array(list(found.values()))


def ration(wish, weight):
    """Shares `UPTAKE * sigmoid(wish - price)`, at the least price that keeps the doses within DOSES."""

    def used(wish, weight, price):
        return (weight * UPTAKE * jax.nn.sigmoid(wish - price)).sum()

    def halve(_, ends):
        middle = (ends[0] + ends[1]) / 2
        over = used(*fixed, middle) > DOSES
        return jnp.where(over, middle, ends[0]), jnp.where(over, ends[1], middle)

    fixed = jax.lax.stop_gradient((wish, weight))
    price = jax.lax.stop_gradient(
        jax.lax.fori_loop(0, 22, halve, (0.0, jnp.maximum(fixed[0].max(), 0) + 20))[1]
    )
    slope = -jax.grad(used, 2)(*fixed, price) + 1e-3 * DOSES
    price = jnp.where(used(*fixed, 0.0) > DOSES, price + (used(wish, weight, price) - DOSES) / slope, 0.0)
    return UPTAKE * jax.nn.sigmoid(wish - price)


class Model:
    """The equations, on shares by state, age and region."""

    def __init__(self, epidemic: Epidemic, radius: float):
        self.p = p = epidemic.parameters()
        self.ages, self.regions, self.horizon = epidemic.ages, epidemic.regions, epidemic.weeks
        values, law = epidemic.shock()
        self.values, self.corners = jnp.array(values), jnp.array(corners(values, law, radius))
        seed = p["seed"]
        parts = np.stack([0.9 - 2 * seed, seed, seed, 0 * seed, 0.1 + 0 * seed])
        self.start = jnp.array(parts[:, None] * np.outer(p["size"], p["weight"]))
        self.controls = (self.ages + 1) * self.regions

    def features(self, shares):
        return jnp.log(jnp.append(shares.sum(2), shares.sum(1)) + 1e-7)

    def decide(self, wish, shares):
        cells = self.ages * self.regions
        return ration(wish[:cells].reshape(self.ages, -1), shares[0]), jax.nn.sigmoid(wish[cells:])

    def final(self, shares):
        return 1000 * (self.p["fatality"] @ shares[1:3].sum(0)).sum()

    def step(self, shares, decision, shock):
        p, (vaccinate, closure) = self.p, decision
        contacts = jnp.stack([p["home"], p["away"]]) / p["size"]

        def day(shares, _):
            s, e, i, h, r = shares
            home, away = contacts @ (0.95 * i / p["weight"] + 0.05 * i.sum(1, keepdims=True))
            infected = -s * jnp.expm1(-0.027 * shock * p["density"] * (home + (1 - closure) * away))
            immune, admitted = 0.9 * vaccinate * (s - infected), p["hospital"][:, None] * i / 5
            ill = [e + infected - e / 3, i + e / 3 - i / 5, 0.9 * h + admitted]
            after = jnp.stack([s - infected - immune, *ill, r + immune + i / 5 - admitted + h / 10])
            overflow = jnp.maximum(h.sum(0) - BEDS * p["weight"], 0).sum()
            return after, 200 * (p["fatality"] @ i).sum() + 0.02 * p["weight"] @ closure**2 + 100 * overflow

        shares, costs = jax.lax.scan(day, shares, None, length=DAYS)
        return shares, costs.sum()


def responder(key, horizon, sizes):
    keys = jax.random.split(key, len(sizes) - 1)
    shapes = zip(keys, sizes[:-1], sizes[1:], strict=True)
    layers = [(jax.random.normal(own, (a, b)) / np.sqrt(a), jnp.zeros(b)) for own, a, b in shapes]
    network = [*layers[:-1], (0 * layers[-1][0], layers[-1][1])]
    return {"schedule": jnp.zeros((horizon, sizes[-1])), "network": network}


def respond(part, inputs, step):
    """A number for each step, plus a small network."""
    for weights, bias in part["network"][:-1]:
        inputs = jnp.tanh(inputs @ weights + bias)
    return part["schedule"][step] + inputs @ part["network"][-1][0] + part["network"][-1][1]


def train(model: Model, iterations: int) -> Timing:
    """Descends the gradient along paths from the worst law, which a value network on the same paths picks.

    The time leaves out compiling, and judging the policy against that network on new paths.
    """
    horizon, values, key = model.horizon, model.values, jax.random.key(0)

    def inputs(scale, x, step):
        return jnp.append(jnp.clip((model.features(x) - scale[0]) / scale[1], -5, 5), 2 * step / horizon - 1)

    def worth(critic, scale, x, step):
        guess = scale[2] * respond(critic, inputs(scale, x, step), step % horizon)[0]
        return jnp.where(step < horizon, guess, model.final(x))

    def follow(policy, critic, scale, draws):
        def advance(x, now):
            step, draw = now
            decision = model.decide(respond(policy, inputs(scale, x, step), step), x)
            held = jax.lax.stop_gradient((x, decision))
            after, costs = jax.vmap(lambda shock: model.step(*held, shock))(values)
            outcomes = costs + jax.vmap(lambda y: worth(critic, scale, y, step + 1))(after)
            law = model.corners[(model.corners @ outcomes).argmax()]
            shock = (draw > jnp.cumsum(law)[:-1]).sum()
            after, cost = model.step(x, decision, values[shock])
            return after, (cost - outcomes[shock] + law @ outcomes, x)

        last, (costs, path) = jax.lax.scan(advance, model.start, (jnp.arange(horizon), draws))
        return jnp.cumsum(costs[::-1])[::-1] + model.final(last), path

    def sample(policy, critic, scale, key, count):
        draws = jax.random.uniform(key, (count, horizon))
        return jax.vmap(lambda own: follow(policy, critic, scale, own))(draws)

    def optimiser(**rates):
        schedules = {name: optax.cosine_decay_schedule(rate, iterations) for name, rate in rates.items()}
        parts = {name: optax.adam(schedule, b2=0.99) for name, schedule in schedules.items()}
        return optax.multi_transform(parts, {name: name for name in rates})

    for_policy, for_critic = optimiser(schedule=0.1, network=0.01), optimiser(schedule=0.02, network=0.005)

    @jax.jit
    def improve(state, count):
        policy, critic, scale, moments = state

        def cost(policy):
            totals, visited = sample(policy, critic, scale, jax.random.fold_in(key, count), PATHS)
            return totals[:, 0].mean(), (totals, visited)

        def misfit(critic):
            along = jax.vmap(lambda x, step: worth(critic, scale, x, step))
            return ((jax.vmap(along, (0, None))(visited, jnp.arange(horizon)) - totals) ** 2).mean()

        gradient, (totals, visited) = jax.grad(cost, has_aux=True)(policy)
        moves = (
            for_policy.update(gradient, moments[0]),
            for_critic.update(jax.grad(misfit)(critic), moments[1]),
        )
        seen = jax.vmap(model.features)(visited.reshape(-1, *model.start.shape))
        pace = jnp.where(count < iterations // 4, jnp.maximum(0.05, 1 / (count + 1.0)), 0.0)
        aims = seen.mean(0), seen.std(0) + 0.05, abs(totals[:, 0].mean())
        scale = tuple(old + pace * (new - old) for old, new in zip(scale, aims, strict=True))
        parts = optax.apply_updates(policy, moves[0][0]), optax.apply_updates(critic, moves[1][0])
        return *parts, scale, [move[1] for move in moves]

    width = len(model.features(model.start)) + 1
    policy = responder(key, horizon, [width, 32, model.controls])
    critic = responder(key, horizon, [width, 32, 32, 1])
    scale = (model.features(model.start + 1e-5), jnp.ones(width - 1), jnp.ones(()))
    state = policy, critic, scale, [for_policy.init(policy), for_critic.init(critic)]
    jax.block_until_ready(improve(improve(state, 0), 0))
    began = time.perf_counter()
    for count in range(iterations):
        state = improve(state, count)
    jax.block_until_ready(state)
    seconds = time.perf_counter() - began
    judge = jax.jit(lambda key: sample(*state[:3], key, 100)[0][:, 0].mean())
    costs = [judge(jax.random.key(1 + block)) for block in range(JUDGING_PATHS // 100)]
    return Timing(seconds, float(np.mean(costs)))
