"""Curved cells written by VTK itself. Skipped where it is not installed."""

import re

import numpy as np
import pytest
from mesh.measures import push_forward

from adjointfem.errors import MeshError
from adjointfem.mesh import locate_points, read_mesh

model = pytest.importorskip("vtkmodules.vtkCommonDataModel")
sources = pytest.importorskip("vtkmodules.vtkFiltersSources")
xml = pytest.importorskip("vtkmodules.vtkIOXML")
legacy = pytest.importorskip("vtkmodules.vtkIOLegacy")

LAGRANGE = ["CURVE", "TRIANGLE", "QUADRILATERAL", "TETRAHEDRON", "HEXAHEDRON"]
QUADRATIC = ["EDGE", "TRIANGLE", "QUAD", "TETRA", "HEXAHEDRON"]


def write(name, order, path):
    source = sources.vtkCellTypeSource()
    source.SetCellType(getattr(model, f"VTK_{name}"))
    source.SetCellOrder(order)
    source.SetBlocksDimensions(2, 1, 1)
    source.SetOutputPrecision(1)
    is_xml = path.suffix == ".vtu"
    writer = xml.vtkXMLUnstructuredGridWriter() if is_xml else legacy.vtkUnstructuredGridWriter()
    writer.SetInputConnection(source.GetOutputPort())
    writer.SetFileName(str(path))
    writer.Write()


@pytest.mark.parametrize(
    ("name", "order", "extension"),
    [(f"LAGRANGE_{shape}", order, "vtu") for shape in LAGRANGE for order in (1, 2, 3, 4)]
    + [(f"QUADRATIC_{shape}", 2, extension) for shape in QUADRATIC for extension in ("vtu", "vtk")]
    + [("TRIQUADRATIC_HEXAHEDRON", 2, "vtu"), ("BIQUADRATIC_QUAD", 2, "vtk")],
)
def test_straight_cells_of_high_order_have_affine_maps(name, order, extension, tmp_path):
    write(name, order, tmp_path / f"cells.{extension}")
    mesh = read_mesh(tmp_path / f"cells.{extension}")
    assert mesh.degree == order
    dimension = mesh.topology.dimension
    place = np.array([[0.11, 0.23, 0.37][:dimension]])
    corners = mesh.points[
        mesh.cell_nodes[0, [0, 1, 2, 3 if mesh.topology.is_simplex else 4][: dimension + 1]]
    ]
    expected = corners[0] + place @ (corners[1:] - corners[0])
    np.testing.assert_allclose(push_forward(mesh, [0], place), expected, atol=1e-6)
    assert locate_points(mesh, expected)[0] == [0]


def test_old_files_order_hexahedra_as_vtk_reads_them(tmp_path):
    path = tmp_path / "cells.vtu"
    write("LAGRANGE_HEXAHEDRON", 3, path)
    path.write_bytes(re.sub(rb'version="2\.\d"', b'version="1.0"', path.read_bytes()))
    reader = xml.vtkXMLUnstructuredGridReader()
    reader.SetFileName(str(path))
    reader.Update()
    # Under the old label, VTK swaps two edges of each cell and so tangles it. So must we.
    edge = [reader.GetOutput().GetCell(0).GetPoints().GetPoint(node)[:2] for node in (2, 28)]
    assert edge[0] != edge[1]
    with pytest.raises(MeshError, match="twisted"):
        read_mesh(path)
