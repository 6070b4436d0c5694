"""What is timed: a call on a generated model. Large files are made once, and kept in target/bench."""

import hashlib
import json
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from math import comb
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

ROOT = Path(__file__).parent.parent
WORK = ROOT / "target" / "bench"
COMMAND = ROOT / "target" / "release" / "hedgefield"
AGENTS = 1_000_000  # as in `time_call`


def kept(recipe: object, suffix: str, write: Callable[[Path], object]) -> Path:
    """A file named after its recipe, which is written only if it is missing."""
    path = WORK / (hashlib.sha256(repr(recipe).encode()).hexdigest()[:16] + suffix)
    if not path.exists():
        draft = path.with_stem("draft")
        write(draft)
        draft.replace(path)
    return path


class Input(Protocol):
    """A model or its data."""

    def path(self) -> Path: ...


@dataclass(frozen=True)
class Ladder:
    """Agents slip up a ladder of states, the faster the more have left its foot, unless they guard."""

    states: int
    resolution: int | None
    shocks: int = 3
    choosers: int = 1  # how many states, from the foot, may guard
    levels: int = 10  # the action resolution

    def points(self) -> int:
        assert self.resolution is not None
        return comb(self.resolution + self.states - 1, self.states - 1)

    def shock(self) -> tuple[Floats, Floats]:
        """The values and their law, which for three values is the one that the baseline has built in."""
        values = np.linspace(0.5, 1.5, self.shocks)
        weights = np.array([1.0, 8, 1]) if self.shocks == 3 else 2 - values
        return values, weights / weights.sum()

    def path(self) -> Path:
        names, (values, law) = [f"s{state}" for state in range(self.states)], self.shock()
        height = " + ".join(f"{state / (self.states - 1)} * {name}" for state, name in enumerate(names))
        slip = "(1 - 0.83 * is(guard)) * shock * (0.0537 + 0.311 * (1 - s0))"
        lines = [
            f'name = "Ladder"\nstates = {json.dumps(names)}\nactions = ["rest", "guard"]',
            f'reward = "-2 * ({height})^2 - 0.3 * guard^2 - 0.1 * guard"',
            f"[shock]\nvalues = {values.tolist()}\nlaw = {law.tolist()}",
            f"[grid]\naction_resolution = {self.levels}",
            f"resolution = {self.resolution}" if self.resolution else "",
            "[policy]",
            *(f'{name} = ["rest"]' for name in names[self.choosers :]),
        ]
        for low, high in pairwise(names):
            lines.append(f'[[transition]]\nfrom = "{low}"\nto = "{high}"\nprobability = "{slip}"')
            lines.append(f'[[transition]]\nfrom = "{high}"\nto = "{low}"\nprobability = 0.213')
        text = "\n".join(lines)
        return kept(text, ".toml", lambda path: path.write_text(text))


@dataclass(frozen=True)
class Template:
    """An MDP from `hedgefield new`."""

    arguments: str

    def path(self) -> Path:
        command = [str(COMMAND), "new", *self.arguments.split(), "--force", "--out"]
        return kept(self, ".csv", lambda path: subprocess.check_output([*command, path]))


@dataclass(frozen=True)
class Dense:
    """The MDP of `baseline.average`."""

    def path(self) -> Path:
        random = np.random.default_rng(0)
        cost, rows = random.random((20, 5)), random.random((20, 5, 20))
        rows /= rows.sum(axis=2, keepdims=True)
        lines = [f"{s},{a},{to},{chance},{cost[s, a]}\n" for (s, a, to), chance in np.ndenumerate(rows)]
        text = "idstatefrom,idaction,idstateto,probability,cost\n" + "".join(lines)
        return kept(text, ".csv", lambda path: path.write_text(text))


@dataclass(frozen=True)
class GridWorld:
    """A move slips to each side with a chance of 0.1. The last cell is the goal, and a step costs 1."""

    side: int
    holes: float = 0  # the share of cells that nothing leaves
    width: float = 0  # each chance may be off by this much

    def columns(self) -> dict[str, Any]:
        cells, turns = np.arange(self.side**2), (np.arange(4)[:, None] + [0, 1, 3]) % 4
        row, column = (
            np.clip(place[:, None, None] + np.array(steps)[turns], 0, self.side - 1)
            for place, steps in zip(np.divmod(cells, self.side), [(0, 1, 0, -1), (1, 0, -1, 0)], strict=True)
        )
        rests = np.random.default_rng(0).random(len(cells)) < self.holes
        rests[[0, -1]] = False, True
        state, action, slip = (index.ravel() for index in np.indices(row.shape))
        chance, to = (
            np.where(slip, 0.1, 0.8),
            np.where(rests[state], state, (row * self.side + column).ravel()),
        )
        bounds = {"low": (chance - self.width).round(9), "high": (chance + self.width).round(9)}
        chances = bounds if self.width else {"probability": chance}
        return {"state": state, "action": action, "next_state": to, **chances, "cost": 1 - rests[state]}

    def path(self) -> Path:
        def write(path: Path) -> None:
            columns = self.columns()
            np.savetxt(
                path, np.column_stack([*columns.values()]), "%.9g", ",", header=",".join(columns), comments=""
            )

        return kept(self, ".csv", write)


@dataclass(frozen=True)
class Log:
    """Random transitions among 100 states with 5 actions."""

    rows: int

    def path(self) -> Path:
        def write(path: Path) -> None:
            rows = np.random.default_rng(0).integers([100, 5, 100, 10], size=(self.rows, 4))
            np.savetxt(path, rows, "%d", ",", header="state,action,next_state,reward", comments="")

        return kept(self, ".csv", write)


@dataclass(frozen=True)
class Series:
    """A history in which each observation is correlated with the last."""

    rows: int

    def path(self) -> Path:
        def write(path: Path) -> None:
            noise = np.random.default_rng(0).normal(size=self.rows)
            history = np.convolve(noise, 0.7 ** np.arange(40), "same")
            np.savetxt(path, history, "%.5f", header="level", comments="")

        return kept(self, ".csv", write)


@dataclass(frozen=True)
class Shipped:
    """A file in models/."""

    name: str

    def path(self) -> Path:
        return ROOT / "models" / f"{self.name}.toml"


# These calls start from the model's saved policy.
POLICY_CALLS = ("act", "simulate", "agents", "open", "save", "table")


@dataclass(frozen=True)
class Task:
    """One call. `keys` change the model, and `count` is the number of populations or paths."""

    call: str
    model: Input
    keys: Mapping[str, Any] = field(default_factory=dict)
    count: int = 0

    def edits(self) -> list[str]:
        return [f"{key}={json.dumps(value)}" for key, value in self.keys.items()]

    def flags(self) -> list[str]:
        return [word for edit in self.edits() for word in ("--set", edit)]

    def path(self) -> Path:
        """The file that the call reads."""
        model = self.model.path()
        if self.call not in POLICY_CALLS:
            return model
        command = [str(COMMAND), "solve", str(model), *self.flags(), "--out"]
        return kept(command, ".npz", lambda path: subprocess.check_output([*command, path]))


def populations(count: int, states: int) -> Floats:
    """Scattered populations, the same as those of `time_call`."""
    weights: Floats = 1.0 + np.outer(np.arange(count), 7919 * np.arange(1, states + 1) ** 3) % 10_007
    return weights / weights.sum(axis=1, keepdims=True)
