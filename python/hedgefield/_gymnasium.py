"""Checking that a Gymnasium environment does what its table `P` says, by trying some steps."""

from __future__ import annotations

import copy
import math
import operator
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np

from ._core import ModelError

# Some hundreds of Taxi's episodes, of which a fickle passenger changes three in ten.
_STEPS = 10_000
# An episode is cut after so many steps, unless the table has more states than that.
_EPISODE = 100
# Episodes take turns at these chances of a random action: some reach a distant goal, and some meet the rest.
_EXPLORATION = (0.0, 0.2, 0.2, 0.5, 1.0)
# By Hoeffding's inequality, a count of n trials strays by sqrt(n * this) with a chance below 1e-10.
_STRAY = 12
# Rewards may pass through float32.
_SLACK = 1e-6


def check_steps(
    environment: Any, table: Mapping[int, Any], first: Sequence[float] | None, policy: Sequence[int]
) -> None:
    """Refuses an environment whose steps differ from `table`, or whose resets differ from `first`.

    `policy` is a good action for each state. A copy is stepped, if the environment can be copied.
    """
    with suppress(TypeError, copy.Error):
        environment = copy.deepcopy(environment, {id(table): table})
    inner = getattr(environment, "unwrapped", environment)
    # Drawing each step would take an hour.
    draws = getattr(inner, "render_mode", None) == "human"
    counts: defaultdict[tuple[int, int] | None, Counter[Any]] = defaultdict(Counter)
    try:
        if draws:
            inner.render_mode = None
        for pair, outcome in _walk(environment, table, policy):
            counts[pair][outcome] += 1
    finally:
        if draws:
            inner.render_mode = "human"
    resets = counts.pop(None)
    for pair, seen in counts.items():
        assert pair is not None
        _check_pair(pair, seen, table[pair[0]][pair[1]])
    for state, count in resets.items():
        if first is not None and not _is_likely(count, resets.total(), first[state]):
            _refuse(
                f"{count} of {resets.total()} resets gave state {state}, "
                f"but `initial_state_distrib` gives that the chance {first[state]:.3g}"
            )


def _walk(
    environment: Any, table: Mapping[int, Any], policy: Sequence[int]
) -> Iterator[tuple[tuple[int, int] | None, Any]]:
    """Each pair tried, with its next state, reward and `terminated`; or None, with a reset's state."""
    random, steps, episodes = np.random.default_rng(0), 0, 0
    while steps < _STEPS:
        state = _state(environment.reset(seed=None if episodes else 0)[0], table)
        yield None, state
        exploration = _EXPLORATION[episodes % len(_EXPLORATION)]
        episodes += 1
        for _ in range(min(max(_EPISODE, len(table)), _STEPS // len(_EXPLORATION))):
            actions = list(table[state])
            action = (
                actions[random.integers(len(actions))] if random.random() < exploration else policy[state]
            )
            observation, reward, terminated, truncated, _ = environment.step(action)
            pair, state, steps = (state, action), _state(observation, table), steps + 1
            yield pair, (state, float(reward), bool(terminated))
            if terminated or truncated:
                break


def _state(observation: Any, table: Mapping[int, Any]) -> int:
    with suppress(TypeError):
        if (state := operator.index(observation)) in table:
            return state
    _refuse(f"it gave the observation {observation!r:.60}, which is not a state of `P`")


def _check_pair(pair: tuple[int, int], seen: Counter[Any], listed: Sequence[Any]) -> None:
    for (state, reward, terminated), count in seen.items():
        chance = sum(
            chance
            for chance, to, own, ends in listed
            if (to, bool(ends)) == (state, terminated) and math.isclose(own, reward, rel_tol=_SLACK)
        )
        if not _is_likely(count, seen.total(), chance):
            _refuse(
                f"in state {pair[0]}, action {pair[1]} led to state {state} with the reward {reward:g} and "
                f"terminated={terminated} in {count} of {seen.total()} tries, "
                f"but `P` gives that the chance {chance:.3g}"
            )


def _is_likely(count: int, tries: int, chance: float) -> bool:
    return chance > 0 and abs(count - tries * chance) <= math.sqrt(_STRAY * tries)


def _refuse(problem: str) -> NoReturn:
    raise ModelError(
        f"environment: a wrapper or an option makes it differ from its table: {problem}\n"
        "help: remove that wrapper or option, or learn the long-run average with `learn_live`; "
        "to solve the table as it stands, give `environment.unwrapped.P`"
    )
