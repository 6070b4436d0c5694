"""Ordinary Markov decision processes."""

from __future__ import annotations

import re
import reprlib
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _keywords, _tables
from ._arrays import floats
from ._commands import Commands
from ._core import ModelError
from ._generated import model_keys
from ._gymnasium import check_steps
from ._keys import Change, to_changes, to_toml
from ._mdp_policy import MdpPolicy, check_label, labels
from ._policy import AnyPolicy
from ._results import MdpComparison, MdpSolution
from ._running import Progress
from ._sweep import Recipe, Swept

# A policy that is best at this discount leads the trial steps to an environment's distant rewards.
_TRIAL_DISCOUNT = 0.99


class Mdp(Commands[MdpPolicy]):
    """An ordinary MDP, with a criterion: `discount=0.95`, `horizon=20` or `average=True`.

    `transitions` is a matrix, sparse or dense, whose row `s * A + a` is that pair's law; or an array in the
    `layout` "ASS" (pymdptoolbox, also as a list of sparse matrices) or "SAS" (QuantEcon). The layout is
    needed only where S equals A. `rewards`, or `costs`, has shape (S, A), (S,), or that of `transitions`.
    A reward of minus infinity forbids an action.

    `discount=1` is the total until the process rests, and `reach=[...]` the chance of reaching some states.
    `radius`, which is a number or has shape (S, A), puts a ball of some `kind` around each row.
    """

    @_keywords.documented(model_keys)
    def __init__(
        self,
        transitions: Any,
        rewards: Any = None,
        discount: float | None = None,
        *,
        costs: Any = None,
        layout: str | None = None,
        **keys: Any,
    ) -> None:
        rows = _tables.from_arrays(transitions, _payoffs(rewards, costs, keys), layout)
        self._open("MDP", *_with_keys(rows._replace(costs=costs is not None), {"discount": discount, **keys}))

    @classmethod
    def from_intervals(
        cls,
        low: Any,
        high: Any,
        rewards: Any = None,
        *,
        costs: Any = None,
        layout: str | None = None,
        **keys: Any,
    ) -> Self:
        """Each transition's chance lies between `low` and `high`, which are laid out as `transitions` is."""
        rows = _tables.from_intervals(low, high, _payoffs(rewards, costs, keys), layout)
        return cls._of("MDP", *_with_keys(rows._replace(costs=costs is not None), keys))

    @classmethod
    def from_pairs(
        cls,
        transitions: Any,
        rewards: Any = None,
        *,
        states: ArrayLike,
        actions: ArrayLike,
        costs: Any = None,
        **keys: Any,
    ) -> Self:
        """QuantEcon's state-action form: row i is the pair `(states[i], actions[i])`, in any order."""
        rows = _tables.from_pairs(transitions, _payoffs(rewards, costs, keys), states, actions)
        if np.shape(keys.get("radius", 0)) == rows.owners.shape:
            keys["radius"] = np.asarray(keys["radius"])[np.lexsort((np.asarray(actions), np.asarray(states)))]
        return cls._of("MDP", *_with_keys(rows._replace(costs=costs is not None), keys))

    @classmethod
    def from_gymnasium(cls, environment: Any, **keys: Any) -> Self:
        """The table `P` of a toy-text environment, or that table itself.

        Nothing is earned after `terminated`; where that needs a state of rest, it is added last. Under
        `average=True` a new episode starts instead. A time limit is ignored: give it as `horizon`.
        `start` is the environment's `initial_state_distrib`. Some steps are tried, and an environment that
        they show to differ from its table is refused.
        """
        inner = getattr(environment, "unwrapped", environment)
        outcomes = getattr(inner, "P", inner)
        if not isinstance(outcomes, Mapping) or not outcomes:
            raise ModelError("the environment has no table `P`; `hedgefield.learn_live` needs none")
        first = None
        if hasattr(inner, "initial_state_distrib"):
            first = floats("initial_state_distrib", inner.initial_state_distrib).ravel().tolist()
            law = {state: chance for state, chance in enumerate(first) if chance}
            keys = {"start": next(iter(law)) if len(law) == 1 else law, **keys}
        name = getattr(getattr(inner, "spec", None), "id", "MDP")
        table, changes = _with_keys(_tables.from_outcomes(outcomes, first), keys)
        mdp = cls._of(name, table, changes)
        if hasattr(environment, "step"):
            trial = cls._of(name, table, to_changes({"discount": _TRIAL_DISCOUNT}, {}))
            check_steps(environment, outcomes, first, trial.solve(progress=False).policy.act().tolist())
        return mdp

    @classmethod
    def _read(cls, data: str | bytes, keys: Mapping[str, Any]) -> Self:
        changes = mdp_changes(keys, {})
        name = data if isinstance(data, str) else "frame"
        return cls._of(name, _core.Model.read_mdp(data, changes).table(), changes)

    @classmethod
    def _of(cls, name: str, table: _core.Table, changes: list[Change]) -> Self:
        mdp = cls.__new__(cls)
        mdp._open(name, table, changes)
        return mdp

    def _open(self, name: str, table: _core.Table, changes: list[Change]) -> None:
        self._name, self._table, self._changes = name, table, changes
        for key, value in changes:
            if key in ("start", "learn.reference_state") and re.fullmatch(r"-?\d+\.\d+", str(value)):
                check_label(table, float(str(value)))
        self._native = _core.Model.of_table(name, table, changes)

    def _changed(self, changes: list[Change]) -> Self:
        return self._of(self._name, self._table, self._changes + changes)

    def _edits(self, changes: Mapping[str, Any], section: str) -> list[Change]:
        return mdp_changes(changes, self.to_dict(), section)

    def _policy(self, native: _core.Policy) -> MdpPolicy:
        return MdpPolicy(native)

    def _recipe(self, swept: Swept) -> Recipe:
        return Recipe(self._native, self._name, "", self._changes, None, swept)

    def __getstate__(self) -> tuple[str, _tables.Rows, list[Change]]:
        return self._name, _tables.Rows.of(self._table), self._changes

    def __setstate__(self, state: tuple[str, _tables.Rows, list[Change]]) -> None:
        self._open(state[0], state[1].table(), state[2])

    @property
    def states(self) -> NDArray[Any]:
        """The states' labels, in the order of every array: numbers, or the names in a CSV file."""
        return labels(self._native.solved_table())[0]

    @property
    def actions(self) -> NDArray[Any]:
        """The actions' labels."""
        return labels(self._table)[1]

    @_keywords.method(model_keys)
    def solve(
        self, /, *, threads: int | None = None, progress: Progress = None, **changes: Any
    ) -> MdpSolution:
        """Plans exactly."""
        return self._for("solve", changes)._ask(MdpSolution, _core.Model.solve, threads, progress)

    @_keywords.method(model_keys)
    def compare(
        self,
        /,
        policies: Mapping[str, MdpPolicy | ArrayLike] | None = None,
        *,
        threads: int | None = None,
        progress: Progress = None,
        **changes: Any,
    ) -> MdpComparison:
        """Each policy's exact value under the reference rows, the worst and the best.

        A policy is an `MdpPolicy`, or each state's action. Left out: the nominal and the robust one.
        """
        if not isinstance(policies, Mapping | None):
            raise TypeError("compare takes a dict of names and policies, such as {'plan': solution.policy}")
        named = [
            (str(name), own._native if isinstance(own, AnyPolicy) else [*map(str, np.ravel(own).tolist())])
            for name, own in (policies or {}).items()
        ]
        return self._for("solve", changes)._ask(
            MdpComparison, lambda native, how: native.compare_mdp(named, how), threads, progress
        )

    def __repr__(self) -> str:
        keys = "".join(
            f", {key}={reprlib.repr(value) if key == 'start' else repr(value)}"
            for key, value in self.to_dict().items()
        )
        return f"<Mdp: {len(self.states)} states, {len(self.actions)} actions{keys}>"


def mdp_changes(given: Mapping[str, Any], keys: Mapping[str, Any], section: str = "") -> list[Change]:
    """`to_changes`, with the keywords that only an MDP has."""
    own = {"reach": "reach", "avoid": "avoid"} | {
        word: f"ambiguity.{word}" for word in ["positions", "optimistic"]
    }
    if section in ("", "solve") and ("confidence" in given or "confidence" in keys.get("ambiguity", {})):
        own |= {word: f"ambiguity.{word}" for word in ["confidence", "reward_range"]}
    changes: list[Change] = []
    for word, value in given.items():
        if word not in own:
            changes += to_changes({word: value}, keys, section)
        elif value is not None:
            changes.append(
                (own[word], to_toml(sorted(value) if isinstance(value, set) else value, own[word]))
            )
        elif word in keys or word in keys.get("ambiguity", {}):
            changes.append((own[word], None))
    return changes


def _with_keys(rows: _tables.Rows, keys: Mapping[str, Any]) -> tuple[_core.Table, list[Change]]:
    """A table and its edits. A radius for each pair belongs to the table."""
    if np.ndim(keys.get("radius", 0)):
        rows, keys = _tables.with_radii(rows, keys["radius"]), {**keys, "radius": None}
    return rows.table(), mdp_changes(keys, {})


def _payoffs(rewards: Any, costs: Any, keys: Mapping[str, Any]) -> Any:
    """None if the aim is a chance, which needs none."""
    if rewards is None and costs is None and keys.keys() & {"reach", "avoid"}:
        return None
    if (rewards is None) == (costs is None):
        raise ModelError("give one of `rewards` and `costs`")
    return costs if rewards is None else rewards
