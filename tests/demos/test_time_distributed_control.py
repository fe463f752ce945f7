import pytest


def test_time_distributed_control(run_demo):
    figures = run_demo("time_distributed_control")
    assert figures["first_J"] == pytest.approx(7.834434e-3, rel=1e-5)
    assert figures["J"] == pytest.approx(1.06474e-3, rel=1e-4)
    assert figures["power_range"] == (0, 60)
    assert figures["iterations"] < 40
