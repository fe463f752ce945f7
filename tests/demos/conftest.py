import runpy
from pathlib import Path

import pytest

DEMOS = Path(__file__).parents[2] / "demos"


@pytest.fixture
def run_demo(tmp_path, monkeypatch):
    """Runs a demo's main() in an empty folder, checks that it drew its picture, and returns."""
    monkeypatch.chdir(tmp_path)

    def run(name, **options):
        result = runpy.run_path(str(DEMOS / f"{name}.py"))["main"](**options)
        assert (tmp_path / f"{name}.png").stat().st_size > 10_000
        return result

    return run
