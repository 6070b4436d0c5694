import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

os.environ["MPLBACKEND"] = "Agg"
ROOT = Path(__file__).parents[2]

# A shell makes its background jobs ignore Ctrl-C, and the tests that send it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def models():
    return ROOT / "models"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command():
    """Runs the command line, and returns its JSON."""

    def run(*words):
        line = [sys.executable, "-m", "hedgefield", *map(str, words), "--json"]
        return json.loads(subprocess.run(line, capture_output=True, check=True).stdout)

    return run
