"""One run's results, as the tables of docs/benchmarks.md and as JSON."""

import json
import os
import re
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

from clock import Timing
from features import FEATURES, GROUPS, Feature
from inputs import ROOT

PAGE = ROOT / "docs" / "benchmarks.md"
BEGIN, END = "<!-- begin tables -->", "<!-- end tables -->"
PACKAGES = ("numba", "jax", "casadi", "scipy", "quantecon", "mdpsolver", "stormpy", "polars")
HEADLINES = ("Row", "Problem", "Size", "Command", "MB", "Peer", "Ratio")
COLUMNS = ("Row", "Problem", "Usual size", "Command", "Python", "Rust", "Fastest peer", "Ratios", "Growth")


@dataclass
class Row:
    size: int
    fronts: dict[str, Timing]
    one_thread: Timing | None = None
    peer_name: str = ""
    peer: Timing | None = None
    gap: float = 0  # how much higher that peer's answer is, relatively
    floor: Timing | None = None  # the least that the machine would need
    wrong: dict[str, float] = field(default_factory=dict)  # peers whose answers are off, and by how much

    def judged(self) -> Timing:
        return next(iter(self.fronts.values()))

    def megabytes(self) -> float:
        return self.fronts.get("command", self.judged()).megabytes or 0


Results: TypeAlias = list[tuple[Feature, list[Row]]]


def digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 9.95 else f"{number:.1f}" if number >= 0.995 else f"{number:.2g}"


def milliseconds(timing: Timing | None) -> str:
    return "over " * timing.over + digits(1e3 * timing.seconds) if timing else ""


def peer(row: Row) -> str:
    wrong = "; ".join(f"{name} is off by {error:.0e}" for name, error in row.wrong.items())
    return f"{milliseconds(row.peer)} ({row.peer_name})" if row.peer else wrong


def ratio(feature: Feature, row: Row) -> str:
    if not row.peer:
        return "-"
    cost = f" (cost {row.gap:+.1%})" if feature.searches and not row.peer.over else ""
    return f"**{'over ' * row.peer.over}{digits(row.peer.seconds / row.judged().seconds)}**{cost}"


def headline(feature: Feature, row: Row, first: bool) -> list[str]:
    names = [feature.name, feature.about] if first else ["", ""]
    own = [f"{row.size:,} {feature.unit}", milliseconds(row.judged()), digits(row.megabytes())]
    return [*names, *own, peer(row), ratio(feature, row)]


def summary(feature: Feature, rows: list[Row]) -> list[str]:
    """A feature's times at its usual size, its ratios at each size, and what ten times that size costs."""
    usual, large = rows[1], rows[-1]
    times = [milliseconds(usual.fronts.get(front)) for front in ("command", "python", "rust")]
    ratios = ", ".join(ratio(feature, row) for row in rows) if feature.peers else ""
    tenfold = 10 * usual.size / large.size * large.judged().seconds / usual.judged().seconds
    growth = "" if large is usual else digits(tenfold)
    return [
        feature.name,
        feature.about,
        f"{usual.size:,} {feature.unit}",
        *times,
        peer(usual),
        ratios,
        growth,
    ]


def table(title: str, columns: tuple[str, ...], lines: list[list[str]]) -> str:
    rule = ["---" if name in ("Row", "Problem") else "--:" for name in columns]
    body = "".join(f"| {' | '.join(line)} |\n" for line in [list(columns), rule, *lines])
    return f"### {title}\n\n{body}\n" if lines else ""


def tables(results: Results) -> str:
    lines = [headline(own, row, row is rows[0]) for own, rows in results if own.headline for row in rows]
    text = table("Headlines", HEADLINES, lines)
    for title, group in GROUPS.items():
        names = [feature.name for feature in group]
        text += table(title, COLUMNS, [summary(own, rows) for own, rows in results if own.name in names])
        for feature, rows in results:
            shares = [f"{row.floor.seconds / row.judged().seconds:.1%}" for row in rows if row.floor]
            if shares and feature.name in names:
                text += (
                    f"At its sizes, `{feature.name}` reaches {', '.join(shares)} of the machine's limit.\n\n"
                )
    return text


def conditions() -> dict[str, str]:
    processor = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", processor)
    vectors = ", AVX-512" if "avx512f" in processor else ", AVX2" if "avx2" in processor else ""
    cores, memory = len(os.sched_getaffinity(0)), os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    model = name[1] if name else os.uname().machine
    return {
        "machine": f"{model} ({cores} cores{vectors}, {memory / 2**30:.0f} GiB)",
        "peers": ", ".join(f"{package} {version(package)}" for package in PACKAGES),
    }


def save(path: Path, results: Results) -> None:
    features = {feature.name: [asdict(row) for row in rows] for feature, rows in results}
    path.write_text(json.dumps({**conditions(), "features": features}) + "\n")


def restored(row: dict[str, Any]) -> Row:
    timings = {key: Timing(**row[key]) for key in ("one_thread", "peer", "floor") if row[key]}
    return Row(**row | timings | {"fronts": {front: Timing(**own) for front, own in row["fronts"].items()}})


def publish(results: Results) -> None:
    """A feature that was not run keeps its rows, if they are from a machine and peers like these."""
    text, earlier = PAGE.read_text(), json.loads(PAGE.with_suffix(".json").read_text())
    kept = earlier["features"] if conditions().items() <= earlier.items() else {}
    found = {name: [*map(restored, rows)] for name, rows in kept.items()}
    found |= {feature.name: rows for feature, rows in results}
    results = [(feature, found[feature.name]) for feature in FEATURES if feature.name in found]
    source = "The figures come from `benches/run` on {machine},\nwith {peers}.".format(**conditions())
    PAGE.write_text(
        f"{text[: text.index(BEGIN)]}{BEGIN}\n\n{source}\n\n{tables(results)}{text[text.index(END) :]}"
    )
    save(PAGE.with_suffix(".json"), results)
