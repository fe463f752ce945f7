import pytest

# The corrected cost on a mesh with forty times the dofs.
LEAST = 0.285064


def test_adaptive_control(run_demo):
    result = run_demo("adaptive_control", tolerance=4e-3, uniform_rounds=2)
    last = result["history"][-1]
    assert 0 < result["value"] - LEAST < 4e-3
    assert last.error == pytest.approx(LEAST - last.value, rel=0.05)
    assert last.dofs < 1.2 * max(result["uniform"])
    assert result["value"] - LEAST < 0.6 * (min(result["uniform"].values()) - LEAST)
