import pytest

EXACT = 0.06884777


def test_point_discharge(run_demo):
    result = run_demo("point_discharge", uniform_rounds=4)
    history = result["history"]
    assert result["value"] == pytest.approx(EXACT, rel=1e-3)
    for item in history[-3:]:
        assert item.error == pytest.approx(EXACT - item.value, rel=0.2)
    # Uniform refinement is still short of the tolerance, and its next mesh has four times the dofs.
    assert min(result["uniform"].values()) > 1e-3
    assert 10 * history[-1].dofs < 3.9 * max(result["uniform"])
