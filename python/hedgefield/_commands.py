"""The commands that population models and MDPs share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from . import _core, _keywords
from ._arrays import FilePath, whole
from ._generated import model_keys
from ._keys import Change, to_changes
from ._learning import Callback, Learning, Pairs, Table, at_checkpoints, table_of
from ._policy import AnyPolicy
from ._results import Bound, Check, ResultT, Study
from ._running import Conditions, Progress, conditions
from ._simulator import Caller
from ._sweep import Recipe, Swept, study

if TYPE_CHECKING:
    from concurrent.futures import Executor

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

    def _caller(self) -> Caller | None:
        """What calls its simulator, if it has one."""
        return None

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
        self,
        /,
        *,
        callback: Callback | None = None,
        executor: Executor | None = None,
        batch: int = 256,
        threads: int | None = None,
        progress: Progress = None,
        **changes: Any,
    ) -> Learning[PolicyT]:
        """Runs Q-learning once for each of `seeds`: for so many `updates`, or else until the policy is good.

        The runs are measured against the exact answer, unless `exact=False`. `callback` is given a
        `Checkpoint` of each run now and then, on that run's thread.
        `log`, a path or a data frame of past populations and policies, limits it to the pairs in that log.

        A model with a `simulator` is learned from at most `calls` of its rows. They go out `batch` at a time,
        to `executor` if one is given. Rows that raise an exception or give NaN are left out, with a warning.
        """
        model = self._for_learning(changes)
        watch = at_checkpoints(callback, "horizon" in model.to_dict()) if callback else None
        if caller := model._caller():
            caller.run_on(executor, max(whole("batch", batch), 1))
        elif executor is not None:
            raise _core.ModelError("executor: only a simulator's calls go to one; leave it out")
        try:
            with conditions(threads, progress) as how:
                reply, pairs = _core.learn(model._native, caller, watch, how)
        except _core.ModelError:
            if caller and caller.error and not caller.answered:
                raise caller.error from None
            raise
        if error := caller and caller.error:
            reply["warnings"].append(
                ("simulator", f"the simulator raised {error!r}; see the result's `exception`")
            )
        assert reply["policy"] is not None
        policy = model._policy(reply["policy"])
        return Learning._of(reply, policy=policy, _pairs=Pairs(*pairs), exception=error)

    @_keywords.method(model_keys)
    def table(self, /, **changes: Any) -> Table:
        """The table that `learn` works on, as arrays: each pair's payoffs and successors."""
        model = self._for("learn", changes)
        return table_of(model._native, getattr(model, "_layout", None))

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
