"""The manual's code runs, page by page, and prints what its comments say."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import hedgefield

ROOT = Path(__file__).parents[2]
PAGES = [
    "README.md",
    "docs/learning.md",
    "docs/mdp.md",
    "docs/python.md",
    "docs/robust-mdp.md",
    "docs/simulators.md",
    "docs/studies.md",
    "docs/tune.md",
    "docs/tutorial.md",
]


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_code_runs(page, capsys):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL))
    exec(compile(code, page, "exec"), {"__name__": "__main__"})
    plt.close("all")
    printed, promised = capsys.readouterr().out.splitlines(), re.findall(r"# prints (.*)", code)
    assert promised
    assert [line for line in promised if line not in printed] == [], printed


def test_the_api_page_names_everything_public():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert [name for name in hedgefield.__all__ if name not in page and name != "__version__"] == []
