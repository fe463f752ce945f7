import pytest


def test_stokes_control(run_demo):
    assert run_demo("stokes_control") == pytest.approx(
        {"start": 47.1657, "minimum": 19.9665}, abs=1e-4
    )
