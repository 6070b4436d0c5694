"""models/seir.toml, written as NumPy functions."""

import numpy as np

import hedgefield as hf


def step(shares, policy, shock, efficacy, incubation, recovery):
    s, e, i, r = shares.T
    mixing = s * (policy[:, 0, 0] + (1 - efficacy) * policy[:, 0, 1])
    infected, ill, recovered = np.minimum(s, shock * i * mixing), incubation * e, recovery * i
    return s - infected, e + infected - ill, i + ill - recovered, r + recovered


def reward(shares, policy, distancing_cost):
    return -shares[:, 2] - distancing_cost * shares[:, 0] * policy[:, 0, 1]


def model(**changes):
    keys = hf.template("seir").to_dict()
    del keys["transition"], keys["definitions"]
    return hf.Model(keys, **{"step": step, "reward": reward, **changes})
