"""The manual builds, its examples run page by page, and what it quotes is there."""

import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = {
    str(page.relative_to(ROOT)): text
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if re.search(r"^(```python|hedgefield )", text := page.read_text(encoding="utf-8"), re.MULTILINE)
}


def run_commands(code):
    """Follows the lines that are Hedgefield's, or that change folder, and returns what they print."""
    printed = ""
    for line in code.replace("\\\n", "").splitlines():
        match shlex.split(line, comments=True):
            case ["cd", folder]:
                os.chdir(folder)
            case ["hedgefield", *_] as words if "log.csv" not in words:
                done = subprocess.run([sys.executable, "-m", *words], capture_output=True, encoding="utf-8")
                assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
                printed += done.stdout
    return printed


def run_python(code, names):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, names)
    plt.close("all")
    printed = output.getvalue()
    assert set(re.findall(r"# prints (.*)", code)) <= set(printed.splitlines()), printed
    return printed


def wording(text):
    """Each line without its numbers, whose digits may differ between processors."""
    return {" ".join(re.sub(r"[-+]?\d[\d,.]*(e-?\d+)?", "#", line).split()) for line in text.splitlines()}


@pytest.mark.filterwarnings("ignore:.*outside the region that the plan was trained on")
@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(page, tmp_path):
    for folder in ["examples", "models"]:
        shutil.copytree(ROOT / folder, folder)
    names, printed = {"__name__": "__main__"}, ""
    for language, code in BLOCK.findall(PAGES[page]):
        if language == "sh":
            printed = run_commands(code)
        elif language == "python":
            printed = run_python(code, names)
        elif language == "output":
            assert wording(code) - {"", "..."} <= wording(printed), printed
        elif language in ("toml", "csv") and not tmp_path.samefile("."):
            files = Path().glob(f"*.{language}")
            assert any(code in file.read_text(encoding="utf-8") for file in files), code


def test_the_site_builds_with_no_broken_link():
    line = [sys.executable, "-m", "mkdocs", "build", "-f", ROOT / "mkdocs.yml", "-d", Path("site").absolute()]
    done = subprocess.run(line, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    for page, generated in [("api", "load_policy"), ("options", "--adversary"), ("fields", "best_possible")]:
        assert generated in Path(f"site/{page}.html").read_text(encoding="utf-8")
