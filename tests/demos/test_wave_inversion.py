import pytest


def test_wave_inversion(run_demo):
    result = run_demo("wave_inversion", cells=60, steps=400)
    assert result["start"] == pytest.approx(0.0123813, rel=1e-5)
    assert result["error"] < 0.02
