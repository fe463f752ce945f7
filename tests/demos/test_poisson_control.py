import numpy as np
import pytest


def test_poisson_control(run_demo):
    figures = run_demo("poisson_control")
    assert figures["order"] == pytest.approx(1, abs=0.05)
    assert figures["errors"][-1] == pytest.approx(4.10e-3, rel=1e-2)
    assert figures["J"] == pytest.approx(1e-6 / (8 * (1 + 4e-6 * np.pi**4)), rel=1e-3)
    assert figures["iterations"] == pytest.approx([43, 57, 56, 55, 58], rel=0.2)
