import pytest

PUBLISHED = 5.57953523


def test_cylinder_drag(run_demo):
    result = run_demo("cylinder_drag", uniform_rounds=2)
    assert result["value"] == pytest.approx(PUBLISHED, rel=1e-4)
    first, last = result["history"][0], result["history"][-1]
    assert first.error == pytest.approx(PUBLISHED - first.value, rel=0.2)
    assert last.dofs < max(result["uniform"])
    assert min(result["uniform"].values()) > 5e-4
