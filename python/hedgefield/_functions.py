"""The user's own NumPy functions as a model's dynamics."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from ._arrays import Floats, floats
from ._core import ModelError

_PROBES = 8
# How far a computation in float32 may stray: some eighty roundings.
_SINGLE_SLACK = 1e-5


class Functions:
    """Calls `step` and the payoff on a batch, and checks their shapes. The library checks their values."""

    def __init__(self, step: Callable[..., Any], payoff: Callable[..., Any], costs: bool) -> None:
        self.step, self.payoff, self.costs = step, payoff, costs
        self.word = "cost" if costs else "reward"
        self.takes = [_arguments(step), _arguments(payoff)]
        self.probed = False

    def check(self, parameters: Collection[str]) -> None:
        """Refuses a parameter that neither function takes, and an argument with no value."""
        for word, function in [("step", self.step), (self.word, self.payoff)]:
            for argument in _later(function):
                required = argument.default is argument.empty and not str(argument).startswith("*")
                if required and argument.name not in ["shock", *parameters]:
                    hint = "name it `shock`, or give it a value in `parameters`"
                    raise ModelError(f"{word}: its argument `{argument.name}` is unknown; {hint}")
        for name in parameters:
            if not any(name in named or takes_any for named, takes_any in self.takes):
                raise ModelError(
                    f"parameters.{name}: neither function takes it; add an argument, or remove it"
                )

    def outcomes(
        self,
        columns: Floats,
        sizes: list[int],
        shocks: list[list[float]],
        parameters: list[tuple[str, float]],
    ) -> Iterator[Floats]:
        """For each shock value, the column of payoffs and then that of each state's next share."""
        states, actions = sizes
        columns = columns.reshape(states * (1 + actions), -1)
        call = functools.partial(self._call, states, shocks, parameters)
        if not self.probed and columns.shape[1] > 1:
            self._probe(columns, states, call)
            self.probed = True
        return call(columns)

    def _probe(self, columns: Floats, states: int, call: Callable[[Floats], Iterator[Floats]]) -> None:
        """Refuses a function that gives a case one result alone, and another in a batch."""

        def results(batch: Floats) -> Floats:
            found = [column.copy() for column in call(batch)]
            return np.reshape(found, (-1, 1 + states, batch.shape[1]))

        random = np.random.default_rng(0)
        batch = columns.take(random.integers(columns.shape[1], size=_PROBES), axis=1)
        # Neighbouring cases often share a population, which would hide the mixing.
        batch[:states] = 0.9 * batch[:states] + 0.1 * random.dirichlet(np.ones(states), _PROBES).T
        together = results(batch)
        alone = np.concatenate([results(batch[:, [case]]) for case in range(_PROBES)], axis=2)
        for word, part in [(self.word, slice(1)), ("step", slice(1, None))]:
            one, many = alone[:, part], together[:, part]
            rounding = 1e-12 + _SINGLE_SLACK * np.abs(one[np.isfinite(one)]).max(initial=0)
            differs = ~np.isclose(one, many, rtol=0, atol=rounding, equal_nan=True)
            if differs.any():
                raise ModelError(
                    f"{word}: one case gives {one[differs][0]:.7g} alone but {many[differs][0]:.7g} in a "
                    "batch; each row is a whole population, so draw nothing at random, and take no mean, "
                    "sum or maximum across rows (axis 0)"
                )

    def _call(
        self, states: int, shocks: list[list[float]], parameters: list[tuple[str, float]], columns: Floats
    ) -> Iterator[Floats]:
        columns.flags.writeable = False
        cases = columns.shape[1]
        shares, policy = (
            columns[:states].T,
            columns[states:].reshape(states, -1, cases).transpose(2, 0, 1),
        )
        for_step, for_payoff = (
            {name: value for name, value in parameters if takes_any or name in named}
            for named, takes_any in self.takes
        )
        step_shocked, payoff_shocked = ("shock" in named for named, _ in self.takes)
        payoffs = None
        for value in shocks:
            shock = {"shock": value[0] if len(value) == 1 else np.array(value)}
            if payoff_shocked or payoffs is None:
                found = self.payoff(shares, policy, **(shock if payoff_shocked else {}), **for_payoff)
                payoffs = _column(self.word, found, cases).copy()
            yield payoffs
            yield from _next(self.step(shares, policy, **(shock if step_shocked else {}), **for_step), shares)


def _later(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """The arguments after the shares and the policy."""
    return list(inspect.signature(function).parameters.values())[2:]


def _arguments(function: Callable[..., Any]) -> tuple[frozenset[str], bool]:
    """The names that a function takes after its first two, and whether it takes any keyword at all."""
    later = _later(function)
    takes_any = any(argument.kind is argument.VAR_KEYWORD for argument in later)
    return frozenset([*(argument.name for argument in later), *["shock"] * takes_any]), takes_any


def _column(name: str, found: Any, cases: int) -> Floats:
    column = floats(name, found)
    if column.ndim == 0:
        return np.full(cases, column)
    if column.shape != (cases,):
        raise ModelError(
            f"{name}: it returned shape {column.shape}; return one number for each of {cases} cases"
        )
    return np.ascontiguousarray(column)


def _next(found: Any, shares: Floats) -> Iterator[Floats]:
    cases, states = shares.shape
    parts = found if isinstance(found, tuple | list) else [found]
    single = any(getattr(part, "dtype", None) == np.float32 for part in parts)
    if isinstance(found, tuple | list):
        problem = f"{len(found)} columns" if len(found) != states else None
    else:
        found = floats("step", found).T
        problem = f"shape {found.T.shape}" if found.shape != (states, cases) else None
    if problem:
        hint = f"return shape {shares.shape}, like `shares`, or a tuple of {states} columns"
        raise ModelError(f"step: it returned {problem}; {hint}")
    columns = (_column("step", column, cases) for column in found)
    return _rescaled(np.array(list(columns))) if single else columns


def _rescaled(shares: Floats) -> Iterator[Floats]:
    """Undoes the rounding of float32. A case that is further from a population is left to be refused."""
    near = (np.abs(shares.sum(axis=0) - 1) <= _SINGLE_SLACK) & (shares.min(axis=0) >= -_SINGLE_SLACK)
    np.maximum(shares, 0, out=shares, where=near)
    np.divide(shares, shares.sum(axis=0), out=shares, where=near)
    return iter(shares)
