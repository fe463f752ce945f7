"""Residuals that are linear piece by piece, whose kinks Newton's method must not take for noise."""

import pytest

import adjointfem as af


@pytest.mark.parametrize(
    ("law", "root"),
    [
        (lambda u: af.conditional(u > 0.5, 3 * u - 1, u), 1.9 / 3),
        (lambda u: u + 1e3 * af.max_value(u - 0.05, 0), 50.9 / 1001),
        (lambda u: u + 5 * af.max_value(af.min_value(u - 0.5, 1), 0), 3.4 / 6),
    ],
)
def test_newton_goes_on_past_a_kink(law, root):
    V = af.FunctionSpace(af.UnitIntervalMesh(3), "CG", 1)
    u = af.Function(V)
    af.solve((law(u) - 0.9) * af.TestFunction(V) * af.dx == 0, u)
    assert u.dat.data_ro == pytest.approx(root, rel=1e-10)


def test_a_jump_over_zero_is_no_root():
    V = af.FunctionSpace(af.UnitIntervalMesh(3), "CG", 1)
    u = af.Function(V)
    with pytest.raises(af.ConvergenceError):
        af.solve((u + af.conditional(u > 0.2, 1e4, 0) - 0.9) * af.TestFunction(V) * af.dx == 0, u)
