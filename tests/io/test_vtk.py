"""VTK's own reader, probing inside cells, is the judge."""

from xml.etree import ElementTree

import numpy as np
import pytest
from fem_support import CELLS, shuffled_mesh
from mesh.samples import curved, unit_mesh
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import reference, vtkPoints
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkProbeFilter
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

from adjointfem import *


def steps(path):
    entries = ElementTree.parse(path).iter("DataSet")
    return [(float(entry.get("timestep")), path.parent / entry.get("file")) for entry in entries]


def read(path, step=-1):
    reader = vtkXMLUnstructuredGridReader()
    reader.SetFileName(str(steps(path)[step][1]))
    reader.Update()
    assert reader.GetOutput().GetNumberOfCells()
    return reader.GetOutput()


@pytest.fixture
def written(tmp_path):
    def write(*functions, **options):
        VTKFile(tmp_path / "u.pvd", **options).write(*functions)
        return read(tmp_path / "u.pvd")

    return write


def probe(grid, name, points):
    cloud, source, prober = vtkPoints(), vtkPolyData(), vtkProbeFilter()
    cloud.SetData(numpy_to_vtk(np.pad(points, ((0, 0), (0, 3 - points.shape[1]))), deep=True))
    source.SetPoints(cloud)
    prober.SetInputData(source)
    prober.SetSourceData(grid)
    prober.SetComputeTolerance(False)
    prober.SetTolerance(1e-12)
    prober.Update()
    found = prober.GetOutput().GetPointData()
    assert vtk_to_numpy(found.GetArray("vtkValidPointMask")).all()
    return vtk_to_numpy(found.GetArray(name)).copy()


def inside_cells(grid, name, place=(0.21, 0.32, 0.13)):
    """Positions and values at one reference point of each cell, by VTK's shape functions."""
    array, positions, values = vtk_to_numpy(grid.GetPointData().GetArray(name)), [], []
    for number in range(grid.GetNumberOfCells()):
        cell, position = grid.GetCell(number), [0.0] * 3
        weights = [0.0] * cell.GetNumberOfPoints()
        cell.EvaluateLocation(reference(0), place, position, weights)
        positions.append(position)
        values.append(weights @ array[[cell.GetPointId(i) for i in range(len(weights))]])
    return np.array(positions), np.array(values)


def sizes(grid, kind):
    measure = vtkCellSizeFilter()
    measure.SetInputData(grid)
    measure.Update()
    return vtk_to_numpy(measure.GetOutput().GetCellData().GetArray(kind)).copy()


def nodal(space, formula, name="u"):
    return Function(space, formula(space.dof_coordinates()), name=name)


def random_points(dimension):
    return np.random.default_rng(0).uniform(0.02, 0.98, (40, dimension))


@pytest.mark.parametrize("degree", [1, 2, 3, 4, 5, 8])
@pytest.mark.parametrize("cell", CELLS)
def test_probing_finds_a_polynomial_of_any_degree(cell, degree, written):
    mesh = shuffled_mesh(cell, 2)
    points = random_points(mesh.geometric_dimension)

    def formula(x):
        return (0.2 + x @ [0.9, -0.7, 0.4][: x.shape[1]]) ** degree

    grid = written(nodal(FunctionSpace(mesh, "CG", degree), formula))
    assert grid.GetNumberOfPoints() == (2 * degree + 1) ** points.shape[1]
    np.testing.assert_allclose(probe(grid, "u", points), formula(points), atol=1e-9)


@pytest.mark.parametrize("cell", CELLS[1:])
def test_every_cell_has_a_positive_size(cell, written):
    grid = written(Function(FunctionSpace(shuffled_mesh(cell, 2), "CG", 1)))
    if cell.endswith("hedron"):
        assert sizes(grid, "Volume").min() > 0
        assert sizes(grid, "Volume").sum() == pytest.approx(1)
    else:
        cells = vtk_to_numpy(grid.GetCells().GetConnectivityArray())
        corners = vtk_to_numpy(grid.GetPoints().GetData())[
            cells.reshape(grid.GetNumberOfCells(), -1)
        ]
        assert (
            np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 2].min() > 0
        )


@pytest.mark.parametrize(
    ("cell", "family", "degree"),
    [(cell, "DG", degree) for cell in CELLS for degree in (0, 2)]
    + [("triangle", "RT", 2), ("triangle", "BDM", 1), ("triangle", "CR", 1)]
    + [("tetrahedron", "N1curl", 1)],
)
def test_random_fields_with_jumps(cell, family, degree, written):
    mesh = shuffled_mesh(cell, 2)
    space = FunctionSpace(mesh, family, degree)
    u = Function(space, np.random.default_rng(1).normal(size=space.dim()), name="u")
    smooth = nodal(FunctionSpace(mesh, "CG", 1), lambda x: x[:, 0], "x")
    grid, points = written(u, smooth), random_points(mesh.geometric_dimension)
    found = probe(grid, "u", points)
    found = found[:, : points.shape[1]] if u.ufl_shape else found
    np.testing.assert_allclose(found, u.at(points), atol=1e-8)
    np.testing.assert_allclose(probe(grid, "x", points), points[:, 0], atol=1e-9)


def test_vectors_tensors_and_mixed_fields(written):
    mesh = UnitSquareMesh(2, 2)
    V, Q = VectorFunctionSpace(mesh, "CG", 2), FunctionSpace(mesh, "CG", 1)
    w = Function(V * Q * FunctionSpace(mesh, "R", 0), name="w")
    w.sub(0).assign(V.dof_coordinates() ** 2).rename("velocity")
    w.sub(1).assign(Q.dof_coordinates()[:, 1])
    w.sub(2).assign(7)
    tensor = Function(TensorFunctionSpace(mesh, "CG", 1), Constant([[1, 2], [3, 4]]), name="S")
    long = Function(VectorFunctionSpace(mesh, "DG", 0, dim=5), Constant(np.arange(5)), name="five")
    grid, points = written(w, tensor, long), random_points(2)
    expected = {
        "velocity": np.pad(points**2, ((0, 0), (0, 1))),
        "w[1]": points[:, 1],
        "w[2]": 7,
        "S": [1, 2, 0, 3, 4, 0, 0, 0, 0],
        "five": np.arange(5),
    }
    for name, values in expected.items():
        assert np.abs(probe(grid, name, points) - values).max() < 1e-9, name


@pytest.mark.parametrize("cell", CELLS)
def test_periodic_cells_do_not_stretch_across_the_seam(cell, written):
    mesh = Mesh(unit_mesh(cell, 4, periodic=True))
    u = nodal(FunctionSpace(mesh, "CG", 2), lambda x: (x[:, 0] - 0.5) ** 2)
    points = random_points(mesh.geometric_dimension)
    np.testing.assert_allclose(probe(written(u), "u", points), (points[:, 0] - 0.5) ** 2, atol=1e-9)


@pytest.mark.parametrize("cell", CELLS[1:])
def test_curved_cells_keep_their_shape_under_a_linear_field(cell, written):
    straight = unit_mesh(cell, 2)
    mesh = Mesh(curved(straight, 3, lambda x: x + 0.3 * np.eye(x.shape[1])[1] * x[:, :1] ** 3))
    # The height before bending is linear in each reference cell.
    u = nodal(FunctionSpace(mesh, "CG", 1), lambda x: x[:, 1] - 0.3 * x[:, 0] ** 3)
    x, values = inside_cells(written(u), "u")
    np.testing.assert_allclose(values, x[:, 1] - 0.3 * x[:, 0] ** 3, atol=1e-12)


def test_a_series_on_a_moving_mesh_is_valid_after_each_write_and_can_be_continued(tmp_path):
    path, mesh = tmp_path / "out put" / "é.pvd", UnitSquareMesh(2, 2)
    u, file = Function(FunctionSpace(mesh, "CG", 1), name="u"), VTKFile(path)
    for step in range(3):
        mesh.coordinates.assign(2 * mesh.coordinates)
        file.write(u.assign(step), time=Constant(step / 3))
        assert [time for time, _ in steps(path)] == [i / 3 for i in range(step + 1)]
    VTKFile(path, mode="a").write(u.assign(3))
    assert [time for time, _ in steps(path)] == [0, 1 / 3, 2 / 3, 3]
    for step, width in enumerate([2, 4, 8, 8]):
        assert read(path, step).GetBounds()[1] == width
        assert read(path, step).GetPointData().GetArray("u").GetRange() == (step, step)
    anew = VTKFile(path)
    assert len(steps(path)) == 4
    anew.write(u)
    assert len(steps(path)) == 1


@pytest.mark.parametrize(
    "name", ['a<b & "c">', "é/θ.1 '流'", "</DataArray>", "two\nlines", "&amp;"]
)
def test_names_stay_text(name, written, tmp_path):
    grid = written(Function(FunctionSpace(UnitIntervalMesh(2), "CG", 1), 5, name=name))
    assert grid.GetPointData().GetScalars().GetName() == name
    assert grid.GetPointData().GetArray(name).GetRange() == (5, 5)
    assert (
        ElementTree.parse(steps(tmp_path / "u.pvd")[0][1]).find(".//PointData/*").get("Name")
        == name
    )


@pytest.mark.parametrize("cell", CELLS)
def test_a_bare_mesh_has_its_tags(cell, written):
    mesh = Mesh(unit_mesh(cell, 2))
    mesh.mark_cells("left <half>", lambda x: x[0] < 0.5)
    mesh.mark_facets("middle", lambda x: np.isclose(x[0], 0.5))
    grid, dimension = written(mesh), mesh.topological_dimension
    tags, dimensions = (vtk_to_numpy(grid.GetCellData().GetArray(n)) for n in ("tags", "dimension"))
    kinds = ["VertexCount", "Length", "Area", "Volume"]
    for name, own, size in (("left <half>", dimension, 0.5), ("middle", dimension - 1, 1)):
        number, stated = vtk_to_numpy(grid.GetFieldData().GetArray(name))
        chosen = (tags == number) & (dimensions == stated)
        assert sizes(grid, kinds[own])[chosen].sum() == pytest.approx(size)
    high = np.flatnonzero((tags == 2) & (dimensions < dimension))
    assert {grid.GetCell(i).GetBounds()[:2] for i in high} == {(1, 1)}


def test_overlapping_groups_of_cells_are_both_kept(written):
    mesh = UnitIntervalMesh(4)
    mesh.mark_cells(1, lambda x: x[0] < 0.75)
    mesh.mark_cells(2, lambda x: x[0] > 0.5)
    arrays = written(mesh).GetCellData()
    assert vtk_to_numpy(arrays.GetArray("in cell group 1")).sum() == 3
    assert (vtk_to_numpy(arrays.GetArray("tags"))[:4] == 2).sum() == 2


def test_point_clouds(written):
    points = random_points(2)
    cloud = VertexOnlyMesh(UnitSquareMesh(2, 2), points)
    grid = written(Function(VectorFunctionSpace(cloud, "DG", 0), 2 * points, name="v"))
    np.testing.assert_array_equal(vtk_to_numpy(grid.GetPoints().GetData())[:, :2], points)
    np.testing.assert_array_equal(
        vtk_to_numpy(grid.GetPointData().GetArray("v"))[:, :2], 2 * points
    )
    assert written(cloud).GetNumberOfCells() == len(points)


def test_a_lower_target_space(written):
    u = nodal(FunctionSpace(UnitIntervalMesh(1), "CG", 2), lambda x: x[:, 0] ** 2)
    middle = np.array([[0.5]])
    assert probe(written(u, target_degree=1), "u", middle) == pytest.approx(1 / 2)
    projected = written(u, target_degree=1, project_output=True, target_continuity="L2")
    assert probe(projected, "u", middle) == pytest.approx(1 / 3)


def test_writing_records_nothing(recording, written):
    u = Function(FunctionSpace(UnitSquareMesh(1, 1), "BDM", 1))
    written(u)
    assert not recording.get_blocks()


def test_bad_input_is_refused_and_leaves_the_series_whole(tmp_path):
    V = FunctionSpace(UnitIntervalMesh(2), "CG", 1)
    u, path = Function(V, name="u"), tmp_path / "u.pvd"
    elsewhere = Function(FunctionSpace(UnitIntervalMesh(2), "CG", 1))
    file = VTKFile(path)
    file.write(u)
    for complaint, call in {
        "ends in .pvd": lambda: VTKFile(tmp_path / "u.vtu"),
        "modes": lambda: VTKFile(path, mode="r"),
        "at least one": lambda: file.write(),
        "Interpolate": lambda: file.write(2 * u),
        "riesz": lambda: file.write(Cofunction(V.dual())),
        "must differ": lambda: file.write(u, u),
        "by its name": lambda: file.write(Function(V)),
        "finite": lambda: file.write(u, time=np.nan),
        "different meshes": lambda: VTKFile(path).write(u, elsewhere),
        "control character": lambda: VTKFile(path).write(Function(V, name="a\0")),
    }.items():
        with pytest.raises(InputError, match=complaint):
            call()
    assert len(steps(path)) == 1
    assert read(path).GetPointData().GetArray("u")
    path.write_text("<VTKFile")
    with pytest.raises(InputError, match="nothing can be appended"):
        VTKFile(path, mode="a")
