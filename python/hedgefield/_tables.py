"""Other libraries' layouts of an MDP, as compressed rows. The library checks the numbers themselves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Floats, floats, optional
from ._core import ModelError

_ACTION_FIRST = {"ass": True, "pymdptoolbox": True, "sas": False, "quantecon": False}


class Rows(NamedTuple):
    """One row for each state-action pair, state by state, and each state's actions rising."""

    states: Any  # Labels: rising numbers, or a list of names.
    actions: Any
    owners: NDArray[np.uint32]  # Each row's state.
    choices: NDArray[np.uint32]  # Each row's action.
    ends: NDArray[np.int64]  # Where each row's entries begin, and where the last row's end.
    successors: NDArray[np.uint32]
    probabilities: Floats
    payoffs: Floats  # For each row, or for each entry if `by_transition`.
    by_transition: bool
    costs: bool = False
    endings: Sequence[int] = ()  # The entries that end an episode, rising.
    first: Sequence[float] | None = None  # Each state's chance of beginning an episode.
    evidence: Any = None  # The counts behind a log's frequencies.
    radii: Floats = np.empty(0)  # Each row's own radius, if they have them.
    intervals: Floats = np.empty(0)  # Each entry's least and greatest chance, end to end, if they have them.

    @classmethod
    def of(cls, table: _core.Table) -> Rows:
        transitions, episodes = table.rows()
        return cls(*transitions, *episodes)

    def table(self) -> _core.Table:
        """The extension reads arrays in place, but those of a pickle or a mapped file may be unaligned."""
        arrays = {
            name: field
            for name, field in zip(self._fields, self, strict=True)
            if isinstance(field, np.ndarray)
        }
        aligned: dict[str, Any] = {
            name: np.require(array, None, ["A", "C"]) for name, array in arrays.items()
        }
        return _core.Table(self._replace(**aligned))


def from_arrays(transitions: Any, payoffs: Any, layout: str | None) -> Rows:
    """An MDP in which every state has a row for every action."""
    if layout is not None and str(layout).lower() not in _ACTION_FIRST:
        raise ModelError(f'layout: there is no {layout!r}; use "ASS" (pymdptoolbox) or "SAS" (QuantEcon)')
    given = (
        transitions
        if _is_sparse(transitions) or _is_stack(transitions)
        else floats("transitions", transitions)
    )
    shape = _shape(given)
    action_first = len(shape) == 3 and _is_action_first(shape, layout, _is_stack(given))
    matrix = _by_pair(given, action_first)
    if len(matrix.shape) != 2 or 0 in matrix.shape or matrix.shape[0] % matrix.shape[1]:
        raise ModelError(f"transitions: shape {shape} is none of (S * A, S), (A, S, S) and (S, A, S)")
    pairs, states = matrix.shape
    actions = pairs // states

    if payoffs is None:
        payoffs = np.zeros(pairs)
    elif not (_is_sparse(payoffs) or _is_stack(payoffs)):
        payoffs = floats("rewards", payoffs)
    if _shape(payoffs) == shape:
        payoffs = _by_pair(payoffs, action_first)
    elif _shape(payoffs) in [(states, actions), (pairs,), (states,)]:
        payoffs = floats("rewards", payoffs.toarray() if _is_sparse(payoffs) else payoffs).ravel()
        payoffs = payoffs if len(payoffs) == pairs else payoffs.repeat(actions)
    else:
        fits = f"({states}, {actions}) by state and action, ({states},) by state, or {shape} by transition"
        raise ModelError(f"rewards: shape {_shape(payoffs)} does not fit the transitions; use {fits}")
    return _rows(matrix, payoffs, _count(states).repeat(actions), np.tile(_count(actions), states))


def from_intervals(low: Any, high: Any, payoffs: Any, layout: str | None) -> Rows:
    """An MDP whose transitions are those where either end of the interval is not 0."""
    low, high = (
        end if _is_sparse(end) or _is_stack(end) else floats(name, end)
        for name, end in [("low", low), ("high", high)]
    )
    if _shape(low) != _shape(high):
        raise ModelError(f"`low` has shape {_shape(low)} and `high` {_shape(high)}; make them alike")
    parts = zip(low, high, strict=True) if _is_stack(low) or _is_stack(high) else None
    listed = [abs(a) + abs(b) for a, b in parts] if parts else abs(low) + abs(high)
    listed = listed if _is_sparse(listed) or _is_stack(listed) else np.asarray(listed)
    rows = from_arrays(listed, payoffs, layout)
    ends = [from_arrays(listed, end, layout).payoffs for end in (low, high)]
    return rows._replace(probabilities=np.full(len(ends[0]), np.nan), intervals=np.column_stack(ends).ravel())


def with_radii(rows: Rows, radii: Any) -> Rows:
    """`radii` has one for each row, or has shape (S, A)."""
    radii, count = floats("radius", radii), len(rows.owners)
    if radii.shape == (len(rows.states), len(rows.actions)):
        radii = radii[rows.owners, rows.choices]
    if radii.shape != (count,):
        fits = f"({len(rows.states)}, {len(rows.actions)}) or ({count},)"
        raise ModelError(f"radius: shape {radii.shape} does not fit the pairs; use one number, {fits}")
    return rows._replace(radii=radii)


def from_pairs(transitions: Any, payoffs: Any, states: Any, actions: Any) -> Rows:
    """An MDP with a row for each allowed pair, in any order."""
    matrix = transitions.tocsr() if _is_sparse(transitions) else floats("transitions", transitions)
    payoffs, owners, choices = (
        np.zeros(matrix.shape[:1]) if payoffs is None else floats("rewards", payoffs),
        _indices("states", states),
        _indices("actions", actions),
    )
    if len(matrix.shape) != 2 or not payoffs.shape == owners.shape == choices.shape == matrix.shape[:1] != (
        0,
    ):
        shapes = ", ".join(str(array.shape) for array in (matrix, payoffs, owners, choices))
        raise ModelError(
            f"the shapes {shapes} do not fit; use (pairs, S) transitions, and (pairs,) for the rest"
        )
    if owners.max() >= matrix.shape[1]:
        raise ModelError(f"states: there is no state {owners.max()}; number the {matrix.shape[1]} from 0")
    order = np.lexsort((choices, owners))
    return _rows(matrix[order], payoffs[order], owners[order], choices[order])


def from_outcomes(table: Mapping[int, Any], first: Sequence[float] | None) -> Rows:
    """Gymnasium's `P[state][action] = [(probability, next state, reward, terminated), ...]`."""
    count = len(table)
    if set(table) != set(range(count)):
        raise ModelError(f"transitions: the table's {count} states are not numbered from 0")
    if first is not None and len(first) != count:
        raise ModelError(f"initial_state_distrib: it has {len(first)} chances, and the table {count} states")
    pairs = [(state, action) for state in range(count) for action in sorted(table[state])]
    rows = [table[state][action] for state, action in pairs]
    moves = floats("transitions", [move for row in rows for move in row])
    if moves.shape[1:] != (4,):
        raise ModelError("transitions: list each outcome as (probability, next state, reward, terminated)")
    chances, successors, rewards, terminated = moves.T
    owners, choices = _indices("actions", pairs).reshape(-1, 2).T.copy()
    ends, labels = np.cumsum([0, *map(len, rows)], dtype=np.int64), (_count(count), _count(choices.max() + 1))
    listed = Rows(*labels, owners, choices, ends, _indices("next states", successors), chances, rewards, True)
    return listed._replace(endings=np.flatnonzero(terminated).tolist(), first=first)


def _rows(matrix: Any, payoffs: Any, owners: NDArray[np.uint32], choices: NDArray[np.uint32]) -> Rows:
    """`matrix` has a row for each pair; `payoffs` is a number for each, or a matrix too."""
    if _is_sparse(matrix):
        ends, successors, chances = matrix.indptr, matrix.indices, floats("transitions", matrix.data)
    else:
        possible = matrix != 0
        ends = np.concatenate([[0], possible.sum(axis=1).cumsum()])
        successors, chances = (
            np.broadcast_to(_count(matrix.shape[1]), matrix.shape)[possible],
            matrix[possible],
        )
    by_transition = len(payoffs.shape) == 2
    if by_transition:
        payoffs = floats("rewards", payoffs[np.arange(len(owners)).repeat(np.diff(ends)), successors])
    successors = successors.view(np.uint32) if successors.dtype == np.int32 else successors.astype(np.uint32)
    labels = _count(matrix.shape[1]), _count(int(choices.max()) + 1)
    return Rows(
        *labels,
        owners,
        choices,
        ends.astype(np.int64, copy=False),
        successors,
        chances,
        payoffs.ravel(),
        by_transition,
    )


def _is_action_first(shape: tuple[int, ...], layout: str | None, is_stack: bool) -> bool:
    fits = {True: shape[1] == shape[2], False: shape[0] == shape[2] and not is_stack}
    if layout is not None:
        action_first = _ACTION_FIRST[layout.lower()]
        if not fits[action_first]:
            raise ModelError(f"transitions: shape {shape} does not fit the layout {layout!r}")
        return action_first
    if all(fits.values()) and shape[0] > 1:
        hint = 'add layout="ASS" (pymdptoolbox) or layout="SAS" (QuantEcon)'
        raise ModelError(f"transitions: shape {shape} could be (A, S, S) or (S, A, S); {hint}")
    if not any(fits.values()):
        raise ModelError(f"transitions: shape {shape} is neither (A, S, S) nor (S, A, S)")
    return fits[True]


def _by_pair(given: Any, action_first: bool) -> Any:
    """The matrix whose row `s * A + a` is that pair's."""
    if _is_stack(given):
        order = np.arange(len(given) * given[0].shape[0]).reshape(len(given), -1).T.ravel()
        return optional("scipy.sparse").vstack(list(given), format="csr")[order]
    if given.ndim == 3:
        given = given.transpose((1, 0, 2)) if action_first else given
        given = given.reshape((given.shape[0] * given.shape[1], given.shape[2]))
    return given.tocsr() if _is_sparse(given) else given


def _is_sparse(given: Any) -> bool:
    return hasattr(given, "tocsr")


def _is_stack(given: Any) -> bool:
    """Whether it is pymdptoolbox's list with a sparse matrix for each action."""
    listed = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim == 1)
    return listed and len(given) > 0 and all(map(_is_sparse, given))


def _shape(given: Any) -> tuple[int, ...]:
    if not _is_stack(given):
        return tuple(given.shape)
    if len({matrix.shape for matrix in given}) > 1:
        raise ModelError("the actions' matrices differ in shape; make each (S, S)")
    return (len(given), *given[0].shape)


def _count(count: int) -> NDArray[np.uint32]:
    return np.arange(count, dtype=np.uint32)


def _indices(name: str, given: Any) -> NDArray[np.uint32]:
    numbers = floats(name, given)
    if not ((numbers >= 0) & (numbers < 2**31) & (numbers == np.floor(numbers))).all():
        raise ModelError(f"{name}: some are not whole numbers, 0 or more")
    return numbers.astype(np.uint32)
