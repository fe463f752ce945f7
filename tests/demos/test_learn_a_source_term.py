import pytest


def test_the_network_learns_the_source_term(run_demo):
    figures = run_demo("learn_a_source_term")
    assert figures["first"] == pytest.approx(0.17721036, rel=1e-6)
    # Noise of deviation σ at the nodes leaves σ²/2 in each of the three experiments: about 6e-6.
    assert figures["misfit"] == pytest.approx(5.81e-6, rel=0.02)
    assert figures["error"] < 0.015
