"""Runs the Python examples of each page of the manual, in order, as one program."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if EXAMPLE.search(page.read_text())
]
ONE_RANK = {"RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page):
    program = "\n".join(EXAMPLE.findall(page.read_text()))
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | ONE_RANK, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
