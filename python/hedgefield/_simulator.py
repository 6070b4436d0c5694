"""A noisy black box as a model's dynamics."""

from __future__ import annotations

import concurrent.futures
import functools
import inspect
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats
from ._core import ModelError
from ._functions import Function, Functions, _column, _next
from ._layout import Layout

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

# What a simulator may name after its first four arguments, besides the parameters.
_NAMED = "step", "time", "duration", "levers", "previous"


class Simulator(Functions):
    """The user's `f(shares, policy, shock, rng)`. Reading a model with it leaves a `caller`."""

    def __init__(self, function: Function, costs: bool) -> None:
        super().__init__({"cost" if costs else "reward": function})
        self.function = function
        self.caller: Caller | None = None

    @classmethod
    def taken_from(cls, keys: dict[str, Any]) -> Simulator | None:
        """Removes the simulator and its sense from a model's keys."""
        if keys.get("simulator") is None:
            return None
        function, sense = keys.pop("simulator"), keys.pop("sense", None)
        if not callable(function):
            raise ModelError("simulator: give a function of (shares, policy, shock, rng)")
        if sense not in ("cost", "reward"):
            raise ModelError('sense: say whether the payoff is a "cost" or a "reward"')
        for word in ("step", "cost", "reward", "stocks", "outcomes"):
            if keys.get(word) is not None:
                raise ModelError(
                    f"{word}: a simulator gives just the next shares and the payoff; remove this"
                )
        for word in ("final_cost", "final_reward"):
            if callable(keys.get(word)):
                raise ModelError(f"{word}: it is saved with a simulator's policy; give it as an expression")
        return cls(function, sense == "cost")

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "caller": None}

    def _later(self) -> list[inspect.Parameter]:
        try:
            signature = inspect.signature(self.function)
            signature.bind_partial(*range(4))
        except ValueError:  # Compiled code may have no signature.
            return []
        except TypeError:
            raise ModelError("simulator: it must take (shares, policy, shock, rng)") from None
        return [own for own in list(signature.parameters.values())[4:] if not str(own).startswith("*")]

    def check(self, keys: Mapping[str, Any]) -> list[str]:
        for own in self._later():
            if own.default is own.empty and own.name not in (*_NAMED, *keys.get("parameters", {})):
                hint = f"name it one of {', '.join(_NAMED)}; or give it a value in `parameters`"
                raise ModelError(f"simulator: its argument `{own.name}` is unknown; {hint}")
        return []

    def bind(self, layout: str, shocks: list[list[float]], parameters: dict[str, Any]) -> Any:
        later = self._later()
        given = {own.name: parameters[own.name] for own in later if own.name in parameters}
        named = [own.name for own in later if own.default is own.empty and own.name not in given]
        self.caller = Caller(functools.partial(self.function, **given), named, Layout(layout), shocks)
        return self.caller


class Caller:
    """Puts a batch to the simulator, in parts that each have one shock value and their own random numbers."""

    has_final = False

    def __init__(
        self, function: Function, named: list[str], layout: Layout, shocks: list[list[float]]
    ) -> None:
        self.part = functools.partial(_call, function, named, layout)
        self.varies, self.states = "step" in named or "time" in named, layout.state_count
        self.shocks = [value[0] if len(value) == 1 else np.array(value) for value in shocks]
        self.executor: Executor | None = None
        self.batch = 1
        # The first exception. The rows of its part are NaN, and learning goes on.
        self.error: Exception | None = None
        self.answered = False

    def step(self, *_: object) -> NoReturn:
        raise ModelError(
            "simulator: this needs the model's equations, and it has only a simulator; `learn` finds a"
            " policy, and that policy's `simulate` sets it beside the best constant one, on the dynamics"
            " that it fitted"
        )

    def run_on(self, executor: Executor | None, batch: int) -> None:
        """Says where the parts run, and their most rows."""
        self.executor, self.batch = executor, batch
        if isinstance(executor, concurrent.futures.ProcessPoolExecutor):
            try:
                pickle.dumps(self.part)
            except (pickle.PicklingError, AttributeError, TypeError) as error:
                hint = "define it with `def` at the top of a module, or use a ThreadPoolExecutor"
                raise ModelError(f"simulator: it cannot be sent to a process ({error}); {hint}") from None

    def __call__(self, columns: Floats, shocks: NDArray[Any], step: int, seed: int) -> Floats:
        """A row for the payoff and one for each next share, with a column for each case."""
        columns, found = columns.reshape(-1, len(shocks)), np.full((1 + self.states, len(shocks)), np.nan)
        parts, calls = [], list[Callable[[], Floats]]()
        for place, shock in enumerate(self.shocks):
            cases = np.flatnonzero(shocks == place)
            for first in range(0, len(cases), self.batch):
                parts.append(cases[first : first + self.batch])
                calls.append(
                    functools.partial(self.part, columns[:, parts[-1]], shock, step, [seed, len(parts)])
                )
        futures: list[Future[Floats]] = []
        if self.executor:
            # A pool whose worker has died takes no more work.
            with self._noting_errors():
                for call in calls:
                    futures.append(self.executor.submit(call))
            calls = [own.result for own in futures]
        try:
            for part, result in zip(parts, calls, strict=False):
                with self._noting_errors():
                    found[:, part], self.answered = result(), True
        finally:
            for future in futures:
                future.cancel()
        return found

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.error = self.error or error


def _call(
    function: Function,
    named: list[str],
    layout: Layout,
    columns: Floats,
    shock: Any,
    step: int,
    seed: list[int],
) -> Floats:
    situations, decisions = columns[: layout.width], columns[layout.width :]
    shares, policy = (
        np.ascontiguousarray(own) for own in (layout.shares(situations), layout.policy(decisions))
    )
    known = layout.circumstances(situations, step) | {"levers": layout.set_levers(decisions)}
    found = function(
        shares, policy, shock, np.random.default_rng(seed), **{name: known[name] for name in named}
    )
    if not isinstance(found, tuple | list) or len(found) != 2:
        raise ModelError("simulator: return a pair, of the next shares and the payoff")
    arrays = [own for own in found if isinstance(own, np.ndarray)]
    if [own.shape for own in arrays] == [(len(shares),), shares.shape]:
        raise ModelError(
            "simulator: it returned the payoff first; return the next shares, and then the payoff"
        )
    try:
        return np.array([_column("simulator", found[1], len(shares)), *_next(found[0], shares, layout)])
    except ModelError as error:
        raise ModelError(str(error).replace("step: ", "simulator: ", 1)) from None
