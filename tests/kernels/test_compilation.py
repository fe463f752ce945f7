"""What is compiled, how often, and what is refused."""

import os
import subprocess
import sys

import numpy as np
import pytest
import ufl

from adjointfem import *
from adjointfem.kernels import compiler


@pytest.fixture
def V():
    return FunctionSpace(UnitSquareMesh(3, 3), "CG", 1)


def test_changing_floats_and_tags_compile_nothing_new(V, monkeypatch):
    x = SpatialCoordinate(V.mesh())[0]

    def step(t, tag):
        u, v = Function(V), TestFunction(V)
        solve((u - t * x) * v * dx + 1e-30 * v * ds(tag) == 0, u, DirichletBC(V, t * x, tag))
        return assemble(u * dx)

    step(0.123, 1), step(7.5, 1)
    monkeypatch.setattr(compiler, "compile_template", None)
    for number, t in enumerate(np.linspace(0.31, 9.7, 12)):
        assert step(t, 1 + number % 4) == pytest.approx(t / 2)


SCRIPT = """
import sys
from adjointfem import *
x = SpatialCoordinate(UnitIntervalMesh(4))[0]
print(assemble(3 * x**2 * dx), "ffcx.analysis" in sys.modules)
"""


def test_the_disk_cache_spares_ffcx_and_survives_damage(tmp_path):
    def run(folder):
        environment = os.environ | {"ADJOINTFEM_CACHE_DIR": str(folder)}
        output = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)
        value, compiled = output.split()
        assert float(value) == pytest.approx(1)
        return compiled == "True"

    assert run(tmp_path)
    assert not run(tmp_path)
    (stored,) = tmp_path.glob("*/*")
    stored.write_bytes(stored.read_bytes()[:-100])
    assert run(tmp_path)
    assert run(stored / "a folder that cannot be made")


def test_structural_zeros_stay_out_of_the_pattern(V):
    W = VectorFunctionSpace(V.mesh(), "CG", 1)

    def stored(space):
        return assemble(inner(TrialFunction(space), TestFunction(space)) * dx).to_scipy().nnz

    assert stored(W) == 2 * stored(V)


def test_nan_survives(V):
    f = Function(V)
    f.dat.data[5] = np.nan
    for integrand in (f, max_value(f, 1), min_value(1, f), abs(f), Constant(0) * f):
        assert np.isnan(assemble(integrand * dx))


def test_an_infinite_node_spoils_no_other():
    V = FunctionSpace(UnitSquareMesh(2, 2), "CG", 6)
    x, y = SpatialCoordinate(V.mesh())
    values = Function(V).interpolate(1 / (x + y)).dat.data_ro
    assert np.count_nonzero(~np.isfinite(values)) == 1


def test_each_integral_keeps_its_own_rule(V):
    x = SpatialCoordinate(V.mesh())[0]
    f = Function(V).interpolate(x)
    terms = [f**4 * dx(degree=0), f**4 * dx, f**2 * dx(scheme="vertex")]
    assert assemble(sum(terms)) == pytest.approx(sum(map(assemble, terms)), rel=1e-14)
    assert assemble(terms[1]) == pytest.approx(1 / 5, rel=1e-14)
    assert assemble(terms[2]) == pytest.approx(1 / 3 + 1 / 54, rel=1e-14)


def test_a_long_sum(V):
    x = SpatialCoordinate(V.mesh())[0]
    assert assemble(sum((i + 0.5) * x for i in range(600)) * dx) == pytest.approx(600**2 / 4)


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("bessel_I", lambda f: bessel_I(0, f) * dx),
        ("bessel_K", lambda f: bessel_K(0, f) * dx),
        ("whole order", lambda f: bessel_J(0.5, f) * dx),
        ("cell_avg", lambda f: cell_avg(f) * dx),
        ("complex", lambda f: 1j * f * dx),
        ("vertex", lambda f: f * ufl.dP),
        ("ufl.Constant", lambda f: ufl.Constant(f.ufl_domain()) * dx),
    ],
)
def test_what_is_not_covered_is_named(V, name, build):
    with pytest.raises(UnsupportedError, match=name):
        assemble(build(Function(V)))
