"""The vector versions of exp, log, sin, cos and powers, against NumPy's."""

import numpy as np
import pytest

from adjointfem import *

RNG = np.random.default_rng(0)
WIDE = np.concatenate([RNG.uniform(-scale, scale, 4000) for scale in (1e-9, 1, 30, 690, 9e5)])
POSITIVE = np.concatenate([10 ** RNG.uniform(-290, 290, 4000), RNG.uniform(0.5, 2, 4000)])
AWKWARD = [0.0, -0.0, 1.0, -1.0, 709.5, -745.0, 800.0, 1e22, 5e-324, np.inf, -np.inf, np.nan]


def pointwise(function, arguments):
    V = FunctionSpace(UnitIntervalMesh(len(arguments)), "DG", 0)
    return Function(V).interpolate(function(Function(V, arguments))).dat.data_ro


@pytest.mark.parametrize(
    ("ours", "theirs", "arguments", "error"),
    [
        (exp, np.exp, WIDE, 3e-16),
        (ln, np.log, POSITIVE, 5e-16),
        (sin, np.sin, np.concatenate([WIDE, np.pi * np.arange(400) / 2]), 4e-16),
        (cos, np.cos, np.concatenate([WIDE, np.pi * np.arange(400) / 2]), 4e-16),
        (lambda x: x**1.7, lambda x: x**1.7, np.concatenate([POSITIVE, WIDE]), 1e-14),
        (lambda x: x ** Constant(3), lambda x: x**3, WIDE, 1e-14),
    ],
)
def test_accuracy(ours, theirs, arguments, error):
    arguments = np.concatenate([arguments, np.repeat(AWKWARD, 8), AWKWARD])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(pointwise(ours, arguments), theirs(arguments), rtol=error)
