from xml.etree import ElementTree

import numpy as np

from adjointfem import *

NAME = '<script>"é" & co</script>'


def text_of(thing):
    table = ElementTree.fromstring(thing._repr_html_())
    assert {element.tag for element in table.iter()} <= {"table", "tr", "th", "td"}
    return list(table.itertext())


def test_notebooks_show_tables_in_which_names_stay_text(recording):
    mesh = RectangleMesh(2, 2, 3, 1)
    mesh.mark_cells(NAME, lambda x: x[0] < 1.5)
    assert {NAME, "4 cells", "0 to 3"} <= set(text_of(mesh))
    V = FunctionSpace(mesh, "CG", 1)
    w = Function(V * V, name=NAME)
    w.dat.data[1][:2] = np.nan, 7
    assert {f"{NAME}[1]", "dofs: 0 to 7, 1 not finite"} <= set(text_of(w))
    assert "sub(1)" in text_of(V * V)
    assert "dofs: 0 to 0" in text_of(Cofunction(V.dual()))
    assert "1 to 1" in text_of(VertexOnlyMesh(mesh, [[1, 0.5]]))
    blocks = len(recording.get_blocks())
    text_of(w)
    assert len(recording.get_blocks()) == blocks


def test_terminals_show_what_an_object_is():
    V = FunctionSpace(UnitSquareMesh(1, 1), "CG", 1)
    u = Function(V, name="heat")
    F = u * TestFunction(V) * dx
    solver = NonlinearVariationalSolver(NonlinearVariationalProblem(F, u, DirichletBC(V, 0, 1)))
    assert "'heat'), 1 conditions" in repr(solver)
    assert "dt=0.25, theta=0.5" in repr(ThetaMethod(F, u, 0.25))
    assert "VectorElement(FiniteElement(family='CG'" in repr(
        MixedElement(VectorElement("CG", None, 1))
    )
