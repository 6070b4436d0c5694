"""The user's own NumPy functions as a model's dynamics."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from ._arrays import Floats, floats
from ._core import ModelError

_PROBES = 8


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
                    mend = "name it `shock`, or give it a value in `parameters`"
                    raise ModelError(f"{word}: its argument `{argument.name}` is unknown; {mend}")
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
        if not self.probed and columns.shape[1] > 1:
            self._probe(columns, sizes, shocks, parameters)
            self.probed = True
        return self._call(columns, sizes, shocks, parameters)

    def _probe(
        self,
        columns: Floats,
        sizes: list[int],
        shocks: list[list[float]],
        parameters: list[tuple[str, float]],
    ) -> None:
        """Refuses a function that gives a case one result alone, and another in a batch."""

        def results(batch: Floats) -> Floats:
            found = [column.copy() for column in self._call(batch, sizes, shocks, parameters)]
            return np.reshape(found, (len(shocks), 1 + states, -1))

        random, states = np.random.default_rng(0), sizes[0]
        batch = columns.take(random.integers(columns.shape[1], size=_PROBES), axis=1)
        # Neighbouring cases often share a population, which would hide the mixing.
        batch[:states] = 0.9 * batch[:states] + 0.1 * random.dirichlet(np.ones(states), _PROBES).T
        together = results(batch)
        alone = np.concatenate([results(batch[:, [case]]) for case in range(_PROBES)], axis=2)
        for word, part in [(self.word, slice(1)), ("step", slice(1, None))]:
            one, many = alone[:, part], together[:, part]
            rounding = 1e-12 + 1e-6 * np.abs(one[np.isfinite(one)]).max(initial=0)
            differs = ~np.isclose(one, many, rtol=0, atol=rounding, equal_nan=True)
            if differs.any():
                raise ModelError(
                    f"{word}: one case gives {one[differs][0]:.7g} alone but {many[differs][0]:.7g} in a "
                    "batch; each row is a whole population, so draw nothing at random, and take no mean, "
                    "sum or maximum across rows (axis 0)"
                )

    def _call(
        self,
        columns: Floats,
        sizes: list[int],
        shocks: list[list[float]],
        parameters: list[tuple[str, float]],
    ) -> Iterator[Floats]:
        states, actions = sizes
        columns.flags.writeable = False
        cases = columns.shape[1]
        shares, policy = (
            columns[:states].T,
            columns[states:].reshape(states, actions, cases).transpose(2, 0, 1),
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
    if isinstance(found, tuple | list):
        problem = f"{len(found)} columns" if len(found) != states else None
    else:
        found = floats("step", found).T
        problem = f"shape {found.T.shape}" if found.shape != (states, cases) else None
    if problem:
        mend = f"return shape {shares.shape}, like `shares`, or a tuple of {states} columns"
        raise ModelError(f"step: it returned {problem}; {mend}")
    return (_column("step", column, cases) for column in found)
