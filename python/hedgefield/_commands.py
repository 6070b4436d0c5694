"""The commands that population models and MDPs share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Self, TypeVar

from . import _core, _keywords
from ._arrays import FilePath
from ._generated import model_keys
from ._keys import Change, to_changes
from ._policy import AnyPolicy
from ._results import Bound, Check, Learning, ResultT, Study
from ._running import Conditions, Progress, conditions
from ._sweep import Recipe, Swept, study

PolicyT = TypeVar("PolicyT", bound=AnyPolicy)


class Commands(ABC, Generic[PolicyT]):
    """Each command takes `threads`, `progress`, and changes to the model's keys, which hold for that call."""

    _native: _core.Model
    _changes: list[Change]

    @abstractmethod
    def _changed(self, changes: list[Change]) -> Self:
        """A copy with these further changes."""

    @abstractmethod
    def _policy(self, native: _core.Policy) -> PolicyT:
        """Wraps a policy for this model."""

    @abstractmethod
    def _recipe(self, swept: Swept) -> Recipe:
        """How to build this model's settings."""

    def to_dict(self) -> dict[str, Any]:
        """The model's keys, with every change made."""
        return _core.keys_in(self._native.text())

    @_keywords.copier(model_keys)
    def replace(self, /, **changes: Any) -> Self:
        """A copy with some keys changed.

        A keyword is a dotted key, its last part (`radius`), or a parameter's name. None removes the key.
        """
        return self._for("", changes)

    @_keywords.method(model_keys)
    def check(self, /, *, threads: int | None = None, **changes: Any) -> Check:
        """Validates the model, and gives its sizes and the memory that it needs."""
        return self._for("", changes)._ask(Check, _core.Model.check, threads, False)

    @_keywords.method(model_keys)
    def learn(
        self, /, *, threads: int | None = None, progress: Progress = None, **changes: Any
    ) -> Learning[PolicyT]:
        """Runs Q-learning once for each of `seeds`, and measures each run against the exact answer.

        `log`, a path or a data frame of past populations and policies, limits it to the pairs in that log.
        """
        return self._for_learning(changes)._ask(Learning, _core.Model.learn, threads, progress)

    @_keywords.method(model_keys)
    def bound(self, /, *, threads: int | None = None, progress: Progress = None, **changes: Any) -> Bound:
        """Checks the assumptions of the theorems, and gives what they guarantee."""
        return self._for("bound", changes)._ask(Bound, _core.Model.bound, threads, progress)

    @_keywords.method(model_keys)
    def run(
        self,
        /,
        out: FilePath | None = None,
        *,
        fresh: bool = False,
        figures: Sequence[str] = (),
        threads: int | None = None,
        progress: Progress = None,
        **changes: Any,
    ) -> Study:
        """The whole study: plans and learns for each radius, and evaluates.

        With `out`, its folder is kept, and a study that was stopped resumes there unless `fresh`.
        `figures` may name "svg", "pdf" and "png". The keyword `events` is `report.events`.
        """
        return study(self._for_learning(changes), [], out, fresh, threads, progress, figures=figures)

    def _for(self, section: str, changes: Mapping[str, Any]) -> Self:
        return self._changed(self._edits(changes, section)) if changes else self

    def _edits(self, changes: Mapping[str, Any], section: str) -> list[Change]:
        return to_changes(changes, self.to_dict(), section)

    def _for_learning(self, changes: Mapping[str, Any]) -> Self:
        """A `log` brings its schedule with it."""
        return self._for("learn", changes if changes.get("log") is None else {"schedule": "log", **changes})

    def _ask(
        self,
        kind: type[ResultT],
        command: Callable[[_core.Model, Conditions], _core.Reply],
        threads: int | None,
        progress: Progress,
    ) -> ResultT:
        with conditions(threads, progress) as how:
            reply = command(self._native, how)
        return kind._of(reply, **({"policy": self._policy(reply["policy"])} if reply["policy"] else {}))
