"""The user's own NumPy functions as a model's dynamics."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from ._arrays import Floats, floats
from ._core import ModelError
from ._labelled import in_order
from ._layout import Layout

Function: TypeAlias = Callable[..., Any]

_PROBES = 8
# How far a computation in float32 may stray: some eighty roundings.
_SINGLE_SLACK = 1e-5

# What a function may name besides the parameters. A final payoff has no decision and no shock.
_CALENDAR = "step", "time", "duration"
_OF_STEP = "shock", "levers"
_NAMED = (*_CALENDAR, *_OF_STEP, "stocks", "previous")


class Functions:
    """A model's functions, each under the dotted key of the expression that it stands for."""

    def __init__(self, by_key: dict[str, Function]) -> None:
        self.by_key, self.costs = by_key, "cost" in by_key
        self.word = "cost" if self.costs else "reward"

    @classmethod
    def taken_from(cls, keys: dict[str, Any]) -> Functions | None:
        """Removes the functions from a model's keys."""
        words = "step", "reward", "cost", "final_reward", "final_cost"
        found = {word: keys.pop(word) for word in words if callable(keys.get(word))}
        for section, part in [("stocks", "change"), ("outcomes", "value")]:
            if not isinstance(keys.get(section), Mapping):
                continue
            keys[section] = dict(keys[section])
            for name, entry in keys[section].items():
                entry = {part: entry} if callable(entry) else entry
                if isinstance(entry, Mapping) and callable(entry.get(part)):
                    found[f"{section}.{name}"], keys[section][name] = entry[part], {**entry, part: None}
        if not found:
            return None
        if "step" not in found or ("reward" in found) == ("cost" in found):
            raise ModelError(
                "a model of functions needs `step`, and one of `reward` and `cost`, both as functions"
            )
        own, other = ("cost", "reward") if "cost" in found else ("reward", "cost")
        if f"final_{other}" in found:
            raise ModelError(
                f"final_{other}: the model has a `{own}`; give `final_{own}`, with the opposite sign"
            )
        return cls(found)

    def check(self, keys: Mapping[str, Any]) -> list[str]:
        """Refuses a parameter that nothing uses, and what has no value. It returns any warnings."""
        parameters, warnings = keys.get("parameters", {}), []
        taken = set(re.findall(r"\w+", " ".join(_texts({**keys, "parameters": None, "name": None}))))
        for key, function in self.by_key.items():
            known = [name for name in _NAMED if name not in _OF_STEP or not key.startswith("final_")]
            for argument in _later(key, function):
                name = argument.name
                taken |= parameters.keys() if argument.kind is argument.VAR_KEYWORD else {name}
                if name in parameters or str(argument).startswith("*"):
                    continue
                if argument.default is argument.empty and name not in known:
                    hint = f"name it one of {', '.join(known)}; or give it a value in `parameters`"
                    raise ModelError(f"{key}: its argument `{name}` is unknown; {hint}")
                if argument.default is not argument.empty and name in _CALENDAR and "horizon" in keys:
                    warnings.append(
                        f"{key}: `{name}` keeps its default; remove that, to be given the model's"
                    )
        for section, part in [("stocks", "change"), ("outcomes", "value")]:
            for name, entry in keys.get(section, {}).items():
                if (
                    isinstance(entry, Mapping)
                    and part not in entry
                    and f"{section}.{name}" not in self.by_key
                ):
                    raise ModelError(
                        f"{section}.{name}: `{part}` is missing; give a function or an expression"
                    )
        for name in (name for name in parameters if name not in taken):
            raise ModelError(f"parameters.{name}: neither function takes it; add an argument, or remove it")
        return warnings

    def bind(self, layout: str, shocks: list[list[float]], parameters: dict[str, Any]) -> Calls:
        return Calls(self, Layout(layout), shocks, parameters)


def _texts(value: Any) -> Iterator[str]:
    """The strings within some keys, among which are the expressions."""
    if isinstance(value, Mapping):
        for item in value.values():
            yield from _texts(item)
    elif isinstance(value, str):
        yield value


class Calls:
    """Calls one model's functions on a batch, and checks their shapes. The library checks their values."""

    def __init__(
        self, functions: Functions, layout: Layout, shocks: list[list[float]], parameters: dict[str, Any]
    ) -> None:
        self.layout, self.word, self.probed = layout, functions.word, set[str]()
        self.shocks = [value[0] if len(value) == 1 else np.array(value) for value in shocks]
        for array in [*self.shocks, *parameters.values()]:
            if isinstance(array, np.ndarray):
                array.flags.writeable = False
        self.functions: dict[str, tuple[Function, list[str]]] = {}
        had = {"shock": True, "levers": layout.levers, "stocks": layout.stocks, "previous": layout.previous}
        for key, function in functions.by_key.items():
            later = _later(key, function)
            takes_any = any(own.kind is own.VAR_KEYWORD for own in later)
            names = {own.name for own in later}
            given = {name: value for name, value in parameters.items() if takes_any or name in names}
            # A default stands, unless the model has what the argument is named for.
            asked = [own.name for own in later if own.default is own.empty or had.get(own.name)]
            named = [
                name for name in _NAMED if name in [*asked, *["shock"] * takes_any] and name not in given
            ]
            self.functions[key] = functools.partial(function, **given), named
        self.has_final = f"final_{self.word}" in self.functions
        stepping = (named for key, (_, named) in self.functions.items() if not key.startswith("final_"))
        self.varies = any("step" in named or "time" in named for named in stepping)
        # The key of each column of the results.
        stocks, outcomes = (
            [f"{own}.{name}" for name in getattr(layout, own)] for own in ("stocks", "outcomes")
        )
        self.keys = [self.word, *["step"] * layout.state_count, *stocks, *outcomes]

    def step(self, columns: Floats, cases: int, step: int) -> Iterator[Floats]:
        """For each shock value, the columns of the payoff, the next shares and stocks, and the outcomes."""
        return self._checked(self._step, self.keys, columns.reshape(-1, cases), step)

    def final(self, columns: Floats, cases: int, step: int) -> Floats:
        return next(self._checked(self._final, [f"final_{self.word}"], columns.reshape(-1, cases), step))

    def _checked(
        self, call: Callable[[Floats, int], Iterator[Floats]], keys: list[str], columns: Floats, step: int
    ) -> Iterator[Floats]:
        if keys[0] not in self.probed and columns.shape[1] > 1:
            _probe(lambda batch: call(batch, step), keys, columns, self.layout.state_count)
            self.probed.add(keys[0])
        return call(columns, step)

    def _call(self, key: str, known: Mapping[str, Any], *arrays: Floats) -> Any:
        function, named = self.functions[key]
        return function(*arrays, **{name: known[name] for name in named if name in known})

    def _final(self, columns: Floats, step: int) -> Iterator[Floats]:
        columns.flags.writeable = False
        key, known = f"final_{self.word}", self.layout.circumstances(columns, step)
        yield _column(key, self._call(key, known, self.layout.shares(columns)), columns.shape[1])

    def _step(self, columns: Floats, step: int) -> Iterator[Floats]:
        columns.flags.writeable = False
        layout, cases = self.layout, columns.shape[1]
        situations, decisions = columns[: layout.width], columns[layout.width :]
        shares, policy = layout.shares(situations), layout.policy(decisions)
        known = layout.circumstances(situations, step) | {"levers": layout.set_levers(decisions)}
        found: dict[str, Floats] = {}

        def total(key: str) -> Floats:
            if key not in self.functions:
                # The library fills in what is an expression.
                return np.zeros(cases)
            if key not in found or "shock" in self.functions[key][1]:
                found[key] = _column(key, self._call(key, known, shares, policy), cases).copy()
            return found[key]

        for shock in self.shocks:
            known["shock"] = shock
            yield total(self.word)
            yield from _next(self._call("step", known, shares, policy), shares, layout)
            yield from (now + total(f"stocks.{name}") for name, now in known["stocks"].items())
            yield from (total(f"outcomes.{name}") for name in layout.outcomes)


def _probe(call: Callable[[Floats], Iterator[Floats]], keys: list[str], columns: Floats, states: int) -> None:
    """Refuses a function that gives a case one result alone, and another in a batch."""

    def results(batch: Floats) -> Floats:
        return np.reshape([column.copy() for column in call(batch)], (-1, len(keys), batch.shape[1]))

    random = np.random.default_rng(0)
    batch = columns.take(random.integers(columns.shape[1], size=_PROBES), axis=1)
    # Neighbouring cases often share a population, which would hide the mixing.
    batch[:states] = 0.9 * batch[:states] + 0.1 * random.dirichlet(np.ones(states), _PROBES).T
    together = results(batch)
    alone = np.concatenate([results(batch[:, [case]]) for case in range(_PROBES)], axis=2)
    for key in dict.fromkeys(keys):
        part = np.equal(keys, key)
        one, many = alone[:, part], together[:, part]
        rounding = 1e-12 + _SINGLE_SLACK * np.abs(one[np.isfinite(one)]).max(initial=0)
        differs = ~np.isclose(one, many, rtol=0, atol=rounding, equal_nan=True)
        if differs.any():
            raise ModelError(
                f"{key}: one case gives {one[differs][0]:.7g} alone but {many[differs][0]:.7g} in a "
                "batch; each row is a whole population, so draw nothing at random, and take no mean, "
                "sum or maximum across rows (axis 0)"
            )


def _later(key: str, function: Function) -> list[inspect.Parameter]:
    """The arguments after the shares and the policy. A final payoff has no policy."""
    return list(inspect.signature(function).parameters.values())[1 if key.startswith("final_") else 2 :]


def _column(name: str, found: Any, cases: int) -> Floats:
    column = floats(name, found)
    if column.ndim == 0:
        return np.full(cases, column)
    if column.shape != (cases,):
        raise ModelError(
            f"{name}: it returned shape {column.shape}; return one number for each of {cases} cases"
        )
    return np.ascontiguousarray(column)


def _next(found: Any, shares: Floats, layout: Layout) -> Iterator[Floats]:
    cases, states, *groups = shares.shape
    is_listed = isinstance(found, tuple | list)
    single = any(getattr(part, "dtype", None) == np.float32 for part in (found if is_listed else [found]))
    if is_listed:
        parts = [in_order("step", part, layout.groups) for part in found]
        misshapen = (
            f"a column of shape {own.shape}" for own in parts if own.shape not in [(), (cases, *groups)]
        )
        problem = f"{len(parts)} columns" if len(parts) != states else next(misshapen, None)
    else:
        found = floats("step", found)
        problem = f"shape {found.shape}" if found.shape != shares.shape else None
    if problem:
        hint = f"return shape {shares.shape}, like `shares`, or a tuple of {states} columns"
        raise ModelError(f"step: it returned {problem}; {hint}")
    if not is_listed:
        parts = [found]
    wide = (
        own.reshape(cases, -1) if own.ndim else np.full((cases, *groups), own).reshape(cases, -1)
        for own in parts
    )
    columns = (np.ascontiguousarray(column) for part in wide for column in part.T)
    return _rescaled(np.array(list(columns))) if single else columns


def _rescaled(shares: Floats) -> Iterator[Floats]:
    """Undoes the rounding of float32. A case that is further from a population is left to be refused."""
    near = (np.abs(shares.sum(axis=0) - 1) <= _SINGLE_SLACK) & (shares.min(axis=0) >= -_SINGLE_SLACK)
    np.maximum(shares, 0, out=shares, where=near)
    np.divide(shares, shares.sum(axis=0), out=shares, where=near)
    return iter(shares)
