"""Population models."""

from __future__ import annotations

import copy
import html
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, overload

from . import _core, _keywords, _search
from ._arrays import FilePath, whole
from ._commands import Commands
from ._core import ModelError
from ._deciders import Decider
from ._functions import Functions
from ._generated import compare_options, model_keys, simulate_options, world_keys
from ._keys import Change, full_key, to_changes, to_document, with_arrays
from ._layout import Layout
from ._policy import Policy
from ._populations import requested, to_request
from ._results import Comparison, Simulation, Solution
from ._running import ModelWarning, Progress, conditions, warn
from ._search import Frontier, Spans, Tuning
from ._sections import set_apart
from ._simulator import Caller, Simulator
from ._sweep import Recipe, Swept, names, search

if TYPE_CHECKING:
    from concurrent.futures import Executor


class Model(Commands[Policy]):
    """A population to steer, from a model file's keys: as a dict, as keywords, or both.

    A parameter may be a NumPy array, or a pandas series or frame, which is matched to the groups by label.

    In place of expressions and transitions, `step` and `reward` (or `cost`) may be NumPy functions of
    `(shares, policy)`, with shapes (n, states, *groups) and (n, states, *groups, actions). `step` returns the
    next shares and `reward` one number for each case. A function may also name `shock`, `step`, `time`,
    `duration`, `levers`, `stocks`, `previous`, and any of the model's `parameters`. A stock's change, an
    outcome and the final payoff may then be functions too.

    Or `simulator` may be a noisy function of `(shares, policy, shock, rng)` that returns the next shares and
    the payoff, which `sense` says is a "cost" or a "reward". Such a model can only `learn`.
    """

    @overload
    @_keywords.constructor(model_keys)
    def __init__(self) -> None: ...
    @overload
    def __init__(self, *keys: Any, _unpacked: object, **more: Any) -> None: ...
    @_keywords.documented(model_keys)  # type: ignore[misc]
    def __init__(self, keys: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        if not isinstance(keys, Mapping | None):
            raise TypeError("Model takes a dict of a model file's keys; `hedgefield.load` reads a file")
        keys = {**(keys or {}), **more}
        functions, apart = Simulator.taken_from(keys) or Functions.taken_from(keys), dict[str, Any]()
        edits = {word: keys.pop(word) for word in list(keys) if "." in full_key(word, keys)}
        keys = {word: set_apart(word, value, apart) for word, value in keys.items()}
        text = to_document(keys)
        changes = with_arrays([], apart, keys, ("model", text, []))
        self._open("model", text, changes + to_changes(edits, keys, "", ("model", text, changes)), functions)

    @classmethod
    def _parse(cls, name: str, text: str, changes: Mapping[str, Any]) -> Self:
        model = cls.__new__(cls)
        model._open(
            name,
            text,
            to_changes(changes, _core.keys_in(text), "", (name, text, [])) if changes else [],
            None,
        )
        return model

    def _open(
        self,
        name: str,
        text: str,
        changes: list[Change],
        functions: Functions | None,
        known: Collection[str] | None = (),
    ) -> None:
        """Reads the model, and gives the warnings that are not `known`; with None, it gives none."""
        self._source, self._changes, self._functions = (name, text), changes, functions
        self._native = _core.Model.parse(name, text, changes, functions)
        self._layout = Layout(self._native.layout())
        self._warnings = [*(functions.check(self.to_dict()) if functions else ()), *self._native.warnings()]
        for warning in self._warnings:
            if known is not None and warning not in known:
                warn(warning, ModelWarning)

    def _changed(self, changes: list[Change]) -> Self:
        model = type(self).__new__(type(self))
        model._open(*self._source, self._changes + changes, self._functions, self._warnings)
        return model

    def _edits(self, changes: Mapping[str, Any], section: str) -> list[Change]:
        return to_changes(changes, self.to_dict(), section, ("model", self._native.text(), []))

    def _policy(self, native: _core.Policy) -> Policy:
        return Policy(native, None if isinstance(self._functions, Simulator | None) else self)

    def _caller(self) -> Caller | None:
        if not isinstance(self._functions, Simulator):
            return None
        own = copy.copy(self._functions)
        _core.Model.parse(*self._source, self._changes, own)
        return own.caller

    def _recipe(self, swept: Swept) -> Recipe:
        return Recipe(self._native, *self._source, self._changes, self._functions, swept)

    def __getstate__(self) -> tuple[str, str, list[Change], Functions | None]:
        return (*self._source, self._changes, self._functions)

    def __setstate__(self, state: tuple[str, str, list[Change], Functions | None]) -> None:
        self._open(*state, known=None)

    @property
    def name(self) -> str:
        """For titles."""
        return str(self.to_dict()["name"])

    @property
    def states(self) -> list[str]:
        """The states' names, in the order of every array."""
        return list(self._layout.states)

    @property
    def actions(self) -> list[str]:
        """The actions' names, in the order of every array."""
        return list(self._layout.actions)

    @property
    def groups(self) -> dict[str, list[str]]:
        """Each group's labels, in the order of every array."""
        return {name: list(labels) for name, labels in self._layout.groups.items()}

    def to_toml(self) -> str:
        """A model file that gives this model."""
        if self._functions:
            raise ModelError("a model file cannot hold functions; pickle the model instead")
        return self._native.text()

    @_keywords.method(model_keys)
    def solve(self, /, *, threads: int | None = None, progress: Progress = None, **changes: Any) -> Solution:
        """Plans against the worst law in the ball. With a `start`, the real population judges the plan."""
        return self._for("solve", changes)._ask(Solution, _core.Model.solve, threads, progress)

    @_keywords.request(compare_options, world_keys)
    def compare(
        self,
        /,
        policies: Mapping[str, Policy | Callable[..., Any]] | None = None,
        *,
        threads: int | None = None,
        progress: Progress = None,
        **keywords: Any,
    ) -> Comparison:
        """Follows the model's rules and `policies` on the same shocks, and each against its own adversary.

        A function takes shares of shape (n, states, *groups), and `step`, `time`, `stocks`, `previous` and
        `last` if it names them. It returns the share of each state that takes each action, with one more axis
        for the actions; or a dict of levers; or both, as a pair. Other keywords change the model.
        """
        if not isinstance(policies, Mapping | None):
            raise TypeError("compare takes a dict of names and policies, such as {'plan': solution.policy}")
        model, request = self._requested(compare_options, keywords)
        named = ((str(name), policy) for name, policy in (policies or {}).items())
        controllers = [(name, _controller(name, policy, model._layout)) for name, policy in named]
        with conditions(threads, progress) as how:
            reply, totals, outcomes, met = model._native.compare(controllers, request, how)
        return Comparison._of(reply, totals=totals, outcome_totals=outcomes, met=met)

    @_keywords.request(simulate_options, world_keys)
    def simulate(
        self,
        /,
        rule: str | None = None,
        *,
        threads: int | None = None,
        progress: Progress = None,
        **keywords: Any,
    ) -> Simulation:
        """Follows one of the model's rules, or its only one, as `Policy.simulate` follows a plan."""
        if callable(rule) or isinstance(rule, Policy):
            hint = "to follow a function or a plan, use `model.compare({'mine': policy})`"
            raise TypeError(f"simulate takes the name of one of the model's rules; {hint}")
        model, request = self._requested(simulate_options, keywords)
        with conditions(threads, progress) as how:
            return Simulation._of(model._native.simulate(rule, request, how), _layout=model._layout)

    def tune(
        self,
        /,
        rule: str | None = None,
        over: Spans | None = None,
        *,
        plan: bool = True,
        effort: float = 1.0,
        paths: int | None = None,
        seed: int = 0,
        executor: Executor | None = None,
        out: FilePath | None = None,
        fresh: bool = False,
        tasks: int | None = None,
        threads: int | None = None,
        progress: Progress = None,
        **changes: Any,
    ) -> Tuning:
        """The best parameters for one of the model's rules, judged on new `paths` beside the `plan`.

        `over` gives each parameter's least and greatest value, and perhaps a step: `{"on": (0.2, 0.9)}`.
        `effort` multiplies the search's work. `executor`, `out`, `fresh` and `tasks` are as in `sweep`, and
        other keywords change the model.
        """
        model, ranges = self._for("", changes), _search.spans(over)
        request = _search.request(
            "tune", paths, seed, rule=rule, over=ranges, effort=float(effort), no_plan=not plan
        )
        tuning = search(Tuning, model, request, out, fresh, threads, progress, executor, tasks)
        best = {f"parameters.{name}": value for name, value in tuning.parameters.items()}
        tuning.model = model._for("", best)
        return tuning

    def frontier(
        self,
        /,
        x: str,
        y: str,
        *,
        maximise: Sequence[str] = (),
        points: int = 9,
        paths: int | None = None,
        seed: int = 0,
        figures: Sequence[str] = ("svg",),
        executor: Executor | None = None,
        out: FilePath | None = None,
        fresh: bool = False,
        tasks: int | None = None,
        threads: int | None = None,
        progress: Progress = None,
        **changes: Any,
    ) -> Frontier:
        """Up to so many plans that trade `x` against `y`: each an outcome, a lever, or "cost" or "reward".

        Less is better, except of a reward and of those named in `maximise`. `executor`, `out`, `fresh` and
        `tasks` are as in `sweep`, and other keywords change the model.
        """
        lists = {"maximise": names(maximise), "figures": names(figures)}
        request = _search.request("frontier", paths, seed, x=x, y=y, points=whole("points", points), **lists)
        return search(
            Frontier, self._for("", changes), request, out, fresh, threads, progress, executor, tasks
        )

    def _requested(self, generated: Any, keywords: dict[str, Any]) -> tuple[Self, str]:
        """The model as some keywords change it, and the request that the others make."""
        options = {word: keywords.pop(word) for word in requested(generated, keywords)}
        model = self._for("", keywords)
        return model, to_request(generated, options, model._layout)

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: states {', '.join(self.states)}; actions {', '.join(self.actions)}>"

    def _repr_html_(self) -> str:
        summary, text = html.escape(repr(self)[1:-1]), html.escape(self._native.text())
        return f"<details><summary>{summary}</summary><pre>{text}</pre></details>"


def _controller(name: str, policy: object, layout: Layout) -> _core.Policy | Decider:
    if isinstance(policy, Policy):
        return policy._native
    if not callable(policy):
        hint = "give a function of the shares, or a plan such as `model.solve().policy`"
        raise ModelError(f"{name}: a {type(policy).__name__} is not a population's policy; {hint}")
    return Decider(name, policy, layout)
