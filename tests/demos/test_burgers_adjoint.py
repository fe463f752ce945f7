import pytest


def test_burgers_adjoint(run_demo):
    result = run_demo("burgers_adjoint")
    assert (result["J"], result["sensitivity"]) == pytest.approx((0.021271, 0.799257), abs=1e-6)
    assert result["rate"] > 1.9
