import pytest


def test_topology_optimisation(run_demo):
    figures = run_demo("topology_optimisation")
    assert figures["first_compliance"] == pytest.approx(1007.0221, abs=1e-4)
    assert figures["converged"] and 0.98 * 233.7 <= figures["compliance"] <= 1.02 * 233.7
    assert figures["volume_fraction"] == pytest.approx(0.5, abs=1e-6)
