"""Models and policies from files, and the shipped examples."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _core, _keywords
from ._arrays import FilePath, to_json, whole
from ._frames import table_data
from ._generated import model_keys
from ._mdp import Mdp, mdp_changes
from ._mdp_policy import MdpPolicy
from ._model import Model
from ._policy import Policy
from ._running import ConvergenceWarning, warn

if TYPE_CHECKING:
    import pandas as pd

_CRITERIA = {"discount", "horizon", "average", "reach", "avoid"}

# The file decides which kind is returned. `| Any` spares callers from narrowing the union.


@_keywords.function(model_keys)
def load(source: FilePath | Mapping[str, Any] | pd.DataFrame, /, **changes: Any) -> Model | Any:
    """A `Model` from a model file or a dict of its keys, or an `Mdp` from a CSV file or a data frame.

    The keywords change its keys, as in `Model.replace`. An MDP needs its criterion: `discount=0.95`.
    """
    if isinstance(source, Mapping):
        return Model(source, **changes)
    if not isinstance(source, str | os.PathLike) or _core.is_mdp_file(source):
        return Mdp._read(table_data(source), changes)
    return Model._parse(os.fspath(source), _core.Model.read_text(source), changes)


@_keywords.function(model_keys)
def load_log(log: Any, /, **changes: Any) -> Mdp:
    """The `Mdp` of a log of transitions, for `learn` to find its long-run average with no model.

    `log` is a path or a data frame, with the columns state, action, next_state, and reward or cost.
    With a `confidence`, a `reward_range` and any criterion, `solve` gives a bound on the true value.
    """
    usual: dict[str, Any] = {} if changes.keys() & _CRITERIA else {"average": True}
    usual |= {} if changes.keys() & {"confidence", "ambiguity.confidence"} else {"schedule": "log"}
    return Mdp._read(table_data(log), {**usual, **changes})


def load_policy(path: FilePath, model: Model | None = None) -> Policy | Any:
    """A saved `Policy` or `MdpPolicy`.

    A file cannot hold functions, so their `model` must be given. One that has changed since is refused.
    """
    native = _core.Policy.open(path, model._native if model else None)
    policy = Policy(native, model) if native.table() is None else MdpPolicy(native)
    if not policy.converged:
        warn(
            f"the planner had not converged; its error bound is {policy.error_bound:.2g}", ConvergenceWarning
        )
    return policy


def templates() -> dict[str, str]:
    """The name of each shipped example, and what it is about."""
    return dict(_core.examples())


@_keywords.function(model_keys)
def template(name: str, /, *, sizes: Mapping[str, int] | None = None, **changes: Any) -> Model | Any:
    """A shipped `Model` or `Mdp`. `sizes` are the options of a generated MDP, such as `{"states": 100}`."""
    made = _core.example(
        name.lower(), to_json({key: whole(key, size) for key, size in (sizes or {}).items()})
    )
    if isinstance(made, str):
        return Model._parse(f"{name}.toml", made, changes)
    key, _, value = made[1].partition("=")
    usual = [] if changes.keys() & _CRITERIA else [(key, value)]
    return Mdp._of(name, made[0], [*usual, *mdp_changes(changes, {})])
