"""Learning on a live Gymnasium environment, with no model."""

from __future__ import annotations

import operator
from typing import Any, Unpack

from . import _core, _generated, _keywords
from ._arrays import to_json
from ._core import ModelError
from ._results import Result
from ._running import Progress, conditions


class LiveLearning(Result, _generated.LiveResult):
    """The learned `gain`, and the `policy_gain` that its `policy` then earned, with a `standard_error`.

    Under a discount, the policy's `value` and Q's `claimed_value` take the place of those two.
    `q` and `visits` have shape (states, actions). Where `visits` is 0, `q` is still its initial value.
    """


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


@_keywords.documented(_generated.LiveOptions)
def learn_live(
    environment: Any,
    *,
    discount: float | None = None,
    progress: Progress = None,
    **learn: Unpack[_generated.LiveOptions],
) -> LiveLearning:
    """Runs Q-learning on one trajectory of an environment with `Discrete` spaces.

    With a `discount`, nothing is earned after `terminated`. Without one it learns the long-run average, by
    SSP or RVI, and the next episode's start counts as the next state. A truncated episode just starts again.
    """
    options = _keywords.checked(_generated.LiveOptions, learn)
    numbered = Numbered(environment, options.get("seed", 0))
    with conditions(None, progress) as how:
        learned = LiveLearning._of(
            _core.learn_live(numbered, numbered.sizes, discount, to_json(options), how)
        )
    learned.fields["policy"] = [action + numbered.first_action for action in learned.fields["policy"]]
    return learned
