"""Redraws the guide's pictures from its examples. It needs Chromium, and the package on PYTHONPATH."""

import re
import shutil
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from playwright.sync_api import sync_playwright

import hedgefield

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"


def draw(model: str, folder: Path, pictures: dict[str, str]) -> None:
    hedgefield.load(EXAMPLES / model).run(folder, figures=["svg"])
    for figure, name in pictures.items():
        shutil.copy(folder / f"{figure}.svg", HERE / f"{name}.svg")


def photograph(report: Path, name: str) -> None:
    """The report's first screen."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 800})
        page.goto(report.as_uri())
        title, lead = page.locator("h1").bounding_box(), page.locator(".lead").bounding_box()
        top, bottom = title["y"] - 8, lead["y"] + lead["height"] + 8
        clip = {"x": lead["x"] - 8, "y": top, "width": lead["width"] + 16, "height": bottom - top}
        page.screenshot(path=HERE / name, clip=clip)


def draw_simulator() -> None:
    """Runs the page's code as far as its plot."""
    blocks = re.findall(
        r"```python\n(.*?)```", (HERE / "simulator.md").read_text(encoding="utf-8"), re.DOTALL
    )
    exec("".join(blocks).partition("policy.save")[0], {})
    plt.savefig(HERE / "simulator-paths.svg", bbox_inches="tight", metadata={"Date": None})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        epidemic, banks = Path(scratch, "epidemic"), Path(scratch, "banks")
        draw("epidemic/season.toml", epidemic, {"heat-1": "epidemic-doses", "state-4": "epidemic-beds"})
        photograph(epidemic / "report.html", "epidemic-report.png")
        draw("banks/banks.toml", banks, {"tradeoff": "banks-tradeoff", "shocks": "banks-laws"})
    draw_simulator()
