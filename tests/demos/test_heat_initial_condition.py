import pytest


def test_heat_initial_condition(run_demo):
    result = run_demo("heat_initial_condition")
    assert result == pytest.approx({"blur": 0.416, "error": 0.110}, abs=1e-3)
