"""One run's results, as the tables of docs/benchmarks.md and as JSON."""

import json
import os
import re
import shlex
import sys
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

from clock import Timing
from features import Feature
from inputs import ROOT

PAGE = ROOT / "docs" / "benchmarks.md"
BEGIN, END = "<!-- begin tables -->", "<!-- end tables -->"
PACKAGES = ("numba", "numpy", "quantecon", "mdpsolver", "polars", "stormpy")
COLUMNS = ("Feature", "Size", "Command", "Python", "Rust", "MB", "Fastest peer", "Ratio")
SCALING = ("Feature", "Model", "Size in", "Time", "Memory", "Threads")


@dataclass
class Row:
    size: int
    fronts: dict[str, Timing]
    one_thread: Timing | None = None
    peer_name: str = ""
    peer: Timing | None = None
    wrong: dict[str, float] = field(default_factory=dict)  # peers whose answers are off, and by how much

    def judged(self) -> Timing:
        return next(iter(self.fronts.values()))

    def megabytes(self) -> float:
        return self.fronts.get("command", self.judged()).megabytes or 0


Results: TypeAlias = list[tuple[Feature, list[Row]]]


def digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 9.95 else f"{number:.1f}" if number >= 0.995 else f"{number:.2g}"


def cells(name: str, size: str, row: Row) -> list[str]:
    times = [row.fronts.get(front) for front in ("command", "python", "rust")]
    peer = "; ".join(f"{name}: off by {error:.0e}" for name, error in row.wrong.items())
    ratio = ""
    if row.peer:
        over = "over " * row.peer.over
        peer = f"{over}{digits(1e3 * row.peer.seconds)} ({row.peer_name})"
        ratio = f"**{over}{digits(row.peer.seconds / row.judged().seconds)}**"
    shown = [digits(1e3 * timing.seconds) if timing else "" for timing in times]
    return [name, size, *shown, digits(row.megabytes()), peer, ratio]


def scaling(feature: Feature, rows: list[Row]) -> list[str]:
    """What ten times the size costs, from the two largest sizes."""
    low, high = rows[-2:]
    assert high.one_thread
    tenfold, seconds = 10 * low.size / high.size, high.judged().seconds
    growth = [tenfold * seconds / low.judged().seconds, tenfold * high.megabytes() / low.megabytes()]
    return [
        feature.name,
        feature.about,
        feature.unit,
        *map(digits, [*growth, high.one_thread.seconds / seconds]),
    ]


def table(title: str, columns: tuple[str, ...], lines: list[list[str]]) -> str:
    rule = ["---" if name in ("Feature", "Model", "Size in") else "--:" for name in columns]
    body = "".join(f"| {' | '.join(line)} |\n" for line in [list(columns), rule, *lines])
    return f"### {title}\n\n{body}\n" if lines else ""


def tables(results: Results) -> str:
    headlines, times, growth = [], [], []
    for feature, rows in results:
        for row in rows:
            first = row is rows[0]
            if feature.headline:
                headlines.append(
                    cells(f"{feature.name}: {feature.about}" * first, f"{row.size:,} {feature.unit}", row)
                )
            else:
                times.append(cells(feature.name * first, f"{row.size:,}", row))
        if not feature.headline:
            growth.append(scaling(feature, rows))
    parts = [("Against the baseline", COLUMNS, headlines), ("Every feature", COLUMNS, times)]
    return "".join(table(*part) for part in [*parts, ("Models and scaling", SCALING, growth)])


def conditions() -> dict[str, str]:
    processor = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", processor)
    vectors = ", AVX-512" if "avx512f" in processor else ", AVX2" if "avx2" in processor else ""
    cores, memory = len(os.sched_getaffinity(0)), os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    model = name[1] if name else os.uname().machine
    return {
        "command": shlex.join(["benches/run", *sys.argv[1:]]),
        "machine": f"{model} ({cores} cores{vectors}, {memory / 2**30:.0f} GiB)",
        "peers": ", ".join(f"{package} {version(package)}" for package in PACKAGES),
    }


def save(path: Path, results: Results) -> None:
    features = {feature.name: [asdict(row) for row in rows] for feature, rows in results}
    path.write_text(json.dumps({**conditions(), "features": features}) + "\n")


def publish(results: Results) -> None:
    text = PAGE.read_text()
    source = "From one `{command}` on {machine},\nwith {peers}.".format(**conditions())
    PAGE.write_text(
        f"{text[: text.index(BEGIN)]}{BEGIN}\n\n{source}\n\n{tables(results)}{text[text.index(END) :]}"
    )
    save(PAGE.with_suffix(".json"), results)
