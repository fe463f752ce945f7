import numpy as np

from adjointfem import *
from adjointfem.fem import form


def test_threads_give_the_same_result_every_time(monkeypatch):
    V = FunctionSpace(UnitSquareMesh(9, 7), "CG", 2)
    f, v = RandomGenerator(PCG64(0)).uniform(V), TestFunction(V)

    def results():
        matrix = assemble(f * TrialFunction(V) * v * (dx + ds(1))).to_scipy().data
        return np.hstack([assemble(f**2 * dx), assemble(f * v * dx).dat.data_ro, matrix])

    alone = results()
    monkeypatch.setattr(form, "thread_count", lambda: 3)
    monkeypatch.setattr(form, "_SHARED_WORK", -np.inf)
    shared = results()
    np.testing.assert_allclose(shared, alone, rtol=1e-13, atol=1e-17)
    assert (shared != alone).any() and (shared == results()).all()
