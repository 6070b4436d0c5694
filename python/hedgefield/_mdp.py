"""Ordinary Markov decision processes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _tables
from ._arrays import FilePath, floats
from ._commands import Commands
from ._core import ModelError
from ._keys import Change, to_changes
from ._mdp_policy import MdpPolicy, labels
from ._results import MdpSolution
from ._running import Progress
from ._sweep import Recipe, Swept


class Mdp(Commands[MdpPolicy]):
    """An ordinary MDP, with a criterion: `discount=0.95`, `horizon=20` or `average=True`.

    `transitions` is a matrix, sparse or dense, whose row `s * A + a` is that pair's law; or an array in the
    `layout` "ASS" (pymdptoolbox, also as a list of sparse matrices) or "SAS" (QuantEcon). The layout is
    needed only where S equals A. `rewards`, or `costs`, has shape (S, A), (S,), or that of `transitions`.
    A reward of minus infinity forbids an action.
    """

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
        rows = _tables.from_arrays(transitions, _payoffs(rewards, costs), layout)
        table = _core.Table(rows._replace(costs=costs is not None))
        self._open("MDP", table, to_changes({"discount": discount, **keys}, {}))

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
        rows = _tables.from_pairs(transitions, _payoffs(rewards, costs), states, actions)
        return cls._of("MDP", _core.Table(rows._replace(costs=costs is not None)), to_changes(keys, {}))

    @classmethod
    def from_gymnasium(cls, environment: Any, **keys: Any) -> Self:
        """The table `P` of a toy-text environment, or that table itself.

        Nothing is earned after `terminated`; where that needs a state of rest, it is added last. Under
        `average=True` a new episode starts instead. A time limit is ignored: give it as `horizon`.
        If episodes always begin in one state, that is the `start`.
        """
        inner = getattr(environment, "unwrapped", environment)
        table = getattr(inner, "P", inner)
        if not isinstance(table, Mapping) or not table:
            raise ModelError("the environment has no table `P`; `hedgefield.learn_live` needs none")
        restart, first = None, np.flatnonzero(getattr(inner, "initial_state_distrib", ()))
        if len(first) == 1:
            keys = {"start": first[0], **keys}
        if keys.get("average") and any(end for s in table.values() for a in s.values() for *_, end in a):
            if not hasattr(inner, "initial_state_distrib"):
                raise ModelError("average: episodes end, so give an environment with `initial_state_distrib`")
            restart = floats("initial_state_distrib", inner.initial_state_distrib)
        name = getattr(getattr(inner, "spec", None), "id", "MDP")
        return cls._of(name, _core.Table(_tables.from_outcomes(table, restart)), to_changes(keys, {}))

    @classmethod
    def _read(cls, path: FilePath, keys: Mapping[str, Any]) -> Self:
        changes = to_changes(keys, {})
        return cls._of(str(path), _core.Model.read_mdp(path, changes).table(), changes)

    @classmethod
    def _of(cls, name: str, table: _core.Table, changes: list[Change]) -> Self:
        mdp = cls.__new__(cls)
        mdp._open(name, table, changes)
        return mdp

    def _open(self, name: str, table: _core.Table, changes: list[Change]) -> None:
        self._name, self._table, self._changes = name, table, changes
        self._native = _core.Model.of_table(name, table, changes)

    def _changed(self, changes: list[Change]) -> Self:
        return self._of(self._name, self._table, self._changes + changes)

    def _policy(self, native: _core.Policy) -> MdpPolicy:
        return MdpPolicy(native)

    def _recipe(self, swept: Swept) -> Recipe:
        return Recipe(self._native, self._name, "", self._changes, None, swept)

    def __getstate__(self) -> tuple[str, _tables.Rows, list[Change]]:
        return self._name, _tables.Rows(*self._table.rows()), self._changes

    def __setstate__(self, state: tuple[str, _tables.Rows, list[Change]]) -> None:
        self._open(state[0], _core.Table(state[1]), state[2])

    @property
    def states(self) -> NDArray[Any]:
        """The states' labels, in the order of every array: numbers, or the names in a CSV file."""
        return labels(self._table)[0]

    @property
    def actions(self) -> NDArray[Any]:
        """The actions' labels."""
        return labels(self._table)[1]

    def solve(
        self, /, *, threads: int | None = None, progress: Progress = None, **changes: Any
    ) -> MdpSolution:
        """Plans exactly."""
        return self._for("solve", changes)._ask(MdpSolution, _core.Model.solve, threads, progress)

    def __repr__(self) -> str:
        keys = "".join(f", {key}={value!r}" for key, value in self.to_dict().items())
        return f"<Mdp: {len(self.states)} states, {len(self.actions)} actions{keys}>"


def _payoffs(rewards: Any, costs: Any) -> Any:
    if (rewards is None) == (costs is None):
        raise ModelError("give one of `rewards` and `costs`")
    return costs if rewards is None else rewards
