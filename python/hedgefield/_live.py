"""Learning the long-run average on a live Gymnasium environment, with no model."""

from __future__ import annotations

import operator
from typing import Any

from numpy.typing import NDArray

from . import _core
from ._arrays import Floats, to_json, whole
from ._core import ModelError
from ._results import Result
from ._running import Progress, conditions


class LiveLearning(Result):
    """The learned `gain`, and the `policy_gain` that its `policy` then earned, with a `standard_error`.

    `q` and `visits` have shape (states, actions). Where `visits` is 0, `q` is still its initial value.
    """

    gain: float
    policy: NDArray[Any]
    policy_gain: float
    standard_error: float
    q: Floats
    visits: NDArray[Any]


class Numbered:
    """An environment whose states and actions count from 0. Only its first reset is seeded."""

    def __init__(self, environment: Any, seed: int) -> None:
        spaces = [getattr(environment, name, None) for name in ("observation_space", "action_space")]
        if not all(getattr(space, "shape", ()) == () and hasattr(space, "n") for space in spaces):
            raise ModelError(
                f"environment: its spaces are {spaces[0]} and {spaces[1]}; both must be Discrete"
            )
        self.sizes = [int(getattr(space, "n", 0)) for space in spaces]
        self.first_state, self.first_action = (int(getattr(space, "start", 0)) for space in spaces)
        self.environment, self.seeding = environment, {"seed": seed}

    def reset(self) -> int:
        seeding, self.seeding = self.seeding, {}
        return self._state(self.environment.reset(**seeding)[0])

    def step(self, action: int) -> tuple[int, float, bool, bool]:
        state, reward, terminated, truncated, _ = self.environment.step(action + self.first_action)
        return self._state(state), float(reward), bool(terminated), bool(truncated)

    def _state(self, observation: Any) -> int:
        state = operator.index(observation) - self.first_state
        if state < 0:
            raise ModelError(f"environment: it gave the state {observation}, which is outside its space")
        return state


def learn_live(environment: Any, *, seed: int = 0, progress: Progress = None, **learn: Any) -> LiveLearning:
    """Runs SSP or RVI Q-learning on one trajectory of an environment with `Discrete` spaces.

    The keywords are those of a model's [learn]: `method`, `updates`, `exploration` and so on. After
    `terminated`, the next episode's start counts as the next state. A truncated episode just starts again.
    """
    for key in learn.keys() & {"seeds", "schedule", "restart", "confidence", "reward_range"}:
        raise ModelError(f"{key}: a live environment gives one trajectory, so leave it out")
    seed = whole("seed", seed)
    numbered = Numbered(environment, seed)
    with conditions(None, progress) as how:
        reply = _core.learn_live(numbered, numbered.sizes, to_json({"seed": seed, **learn}), how)
    result = LiveLearning._of(reply)
    result.fields["policy"] = [action + numbered.first_action for action in result.fields["policy"]]
    return result
