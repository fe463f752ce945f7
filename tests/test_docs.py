"""The Python blocks of the README and of each page of the manual run, in order, as one script."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python(?P<title>[^\n]*)\n(?P<code>.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    p
    for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in p.read_text("utf-8")
]


def is_runnable(title):
    """A block titled "needs torch" runs only where that package is installed."""
    needed = re.search(r"needs (\w+)", title)
    return needed is None or importlib.util.find_spec(needed[1]) is not None


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_runs(page, tmp_path, monkeypatch):
    blocks = [m["code"] for m in BLOCK.finditer(page.read_text("utf-8")) if is_runnable(m["title"])]
    (tmp_path / "page.py").write_text("\n".join(blocks), "utf-8")
    monkeypatch.setenv("MPLBACKEND", "Agg")
    run = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_every_demo_is_in_the_gallery_and_has_a_test():
    gallery = (ROOT / "docs" / "gallery.md").read_text("utf-8")
    for demo in ROOT.glob("demos/*.py"):
        assert f"images/{demo.stem}.png" in gallery
        assert (ROOT / "tests" / "demos" / f"test_{demo.name}").exists()
