"""Files and models from Gmsh, against its own measures. Skipped where it is not installed."""

import numpy as np
import pytest
from mesh.measures import area, euler_characteristic, volume

from adjointfem.errors import AdjointFEMWarning, MeshError
from adjointfem.mesh import from_gmsh_model, read_mesh, refine

gmsh = pytest.importorskip("gmsh", exc_type=ImportError)


@pytest.fixture(autouse=True)
def session():
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    gmsh.option.setNumber("General.Terminal", 0)
    yield
    gmsh.finalize()


def configure(**options):
    for name, value in options.items():
        gmsh.option.setNumber(f"Mesh.{name}", value)


def build(shape, order):
    """A quarter of a ring or a tube, with groups that overlap and share numbers and a name."""
    geo = gmsh.model.geo
    boxes = shape in ("quadrilateral", "hexahedron")
    line = geo.addLine(geo.addPoint(1, 0, 0), geo.addPoint(2, 0, 0))
    top = [(1, line)]
    if shape != "interval":
        top = geo.revolve(top, 0, 0, 0, 0, 0, 1, np.pi / 2, [3] * boxes, recombine=boxes)[1:2]
    if shape in ("tetrahedron", "hexahedron"):
        top = geo.extrude(top, 0, 0, 1, [2] * boxes, recombine=boxes)[1:2]
    geo.synchronize()
    dimension, sides = top[0][0], [tag for _, tag in gmsh.model.getBoundary(top, oriented=False)]
    gmsh.model.addPhysicalGroup(dimension, [top[0][1]], 1, "the part")
    gmsh.model.addPhysicalGroup(dimension, [top[0][1]], 5)
    gmsh.model.addPhysicalGroup(dimension - 1, sides[:2], 1, "the part")
    gmsh.model.addPhysicalGroup(dimension - 1, sides[1:-1] or sides[1:], 2)
    configure(MeshSizeMax=0.6, ElementOrder=order, RecombineAll=shape == "mixed")
    configure(RecombinationAlgorithm=0)
    gmsh.model.mesh.generate(dimension)
    return dimension


def gmsh_measure(dimension, tag):
    total = 0.0
    for entity in gmsh.model.getEntitiesForPhysicalGroup(dimension, tag):
        for code in gmsh.model.mesh.getElementTypes(dimension, entity):
            points, weights = gmsh.model.mesh.getIntegrationPoints(code, "Gauss12")
            determinants = gmsh.model.mesh.getJacobians(code, points, entity)[1]
            total += (np.abs(determinants).reshape(-1, len(weights)) @ weights).sum()
    return total


def every_reading(folder, **options):
    yield from_gmsh_model(gmsh.model, **options)
    for version, save_all in ((2.2, 0), (4.1, 0), (4.1, 1)):
        for binary in (0, 1):
            configure(MshFileVersion=version, Binary=binary, SaveAll=save_all)
            gmsh.write(str(folder / "part.msh"))
            yield read_mesh(folder / "part.msh", **options)


def assert_agrees(mesh, dimension, accuracy=1e-7):
    assert mesh.facet_tags.names == mesh.cell_tags.names == {"the part": 1}
    for tag in (1, 5):
        assert volume(mesh, tag) == pytest.approx(gmsh_measure(dimension, tag), rel=accuracy)
    assert volume(mesh) == volume(mesh, 1)
    for tag in (1, 2):
        assert area(mesh, tag) == pytest.approx(gmsh_measure(dimension - 1, tag), rel=accuracy)


SHAPES = ["interval", "triangle", "quadrilateral", "tetrahedron", "hexahedron"]


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_cell_and_format(shape, order, tmp_path):
    dimension = build(shape, order)
    first, *others = every_reading(tmp_path)
    assert (first.topology.cell_type, first.degree) == (shape, order)
    assert_agrees(first, dimension)
    for mesh in others:
        assert volume(mesh, 5) == pytest.approx(volume(first))
        assert [area(mesh, "the part"), area(mesh, 2)] == pytest.approx(
            [area(first, 1), area(first, 2)]
        )


@pytest.mark.parametrize("shape", ["quadrilateral", "hexahedron"])
def test_serendipity_cells(shape, tmp_path):
    configure(SecondOrderIncomplete=1)
    dimension = build(shape, 2)
    for mesh in every_reading(tmp_path):
        assert_agrees(mesh, dimension)
        assert len(np.unique(mesh.points.round(9), axis=0)) == len(mesh.points)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_mixed_cells_are_split(order, tmp_path):
    build("mixed", order)
    with pytest.warns(AdjointFEMWarning, match="split into two triangles"):
        meshes = list(every_reading(tmp_path))
    for mesh in meshes:
        assert_agrees(mesh, 2)


@pytest.mark.parametrize("extension", ["vtk", "inp"])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("shape", SHAPES)
def test_exports(shape, order, extension, tmp_path):
    configure(SecondOrderIncomplete=extension == "inp")
    dimension = build(shape, order)
    gmsh.write(str(tmp_path / f"part.{extension}"))
    mesh = read_mesh(tmp_path / f"part.{extension}")
    assert volume(mesh) == pytest.approx(gmsh_measure(dimension, 1), rel=1e-7)


def periodic_box(dimension, size, order=1, *, tag_all=True):
    occ = gmsh.model.occ
    occ.addRectangle(0, 0, 0, 1, 1) if dimension == 2 else occ.addBox(0, 0, 0, 1, 1, 1)
    occ.synchronize()
    sides = [(2, 4), (3, 1)] if dimension == 2 else [(2, 1), (4, 3), (6, 5)]
    for axis, (copy, original) in enumerate(sides):
        shift = np.eye(4)
        shift[axis, 3] = 1
        gmsh.model.mesh.setPeriodic(dimension - 1, [copy], [original], shift.ravel())
    gmsh.model.addPhysicalGroup(dimension, [1], 1)
    gmsh.model.addPhysicalGroup(dimension - 1, [2], 3)
    gmsh.model.addPhysicalGroup(dimension - 1, np.ravel(sides) if tag_all else sides[0], 4)
    configure(MeshSizeMin=size, MeshSizeMax=size, ElementOrder=order)
    gmsh.model.mesh.generate(dimension)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("dimension", [2, 3])
def test_periodic(dimension, order, tmp_path):
    periodic_box(dimension, 0.2, order)
    for mesh in every_reading(tmp_path, periodic=True):
        assert (euler_characteristic(mesh), area(mesh)) == (0, 0)
        assert (volume(mesh), area(mesh, 3)) == pytest.approx((1, 1))
    fine = refine(mesh, np.arange(0, mesh.topology.num_cells, 3)).mesh
    assert (euler_characteristic(fine), area(fine), volume(fine)) == pytest.approx((0, 0, 1))
    with pytest.warns(AdjointFEMWarning, match="periodic=True"):
        assert area(read_mesh(tmp_path / "part.msh")) == pytest.approx(2 * dimension)


def test_version_2_omits_the_pairs_of_untagged_sides(tmp_path):
    periodic_box(2, 0.2, tag_all=False)
    configure(MshFileVersion=2.2)
    gmsh.write(str(tmp_path / "part.msh"))
    with pytest.warns(AdjointFEMWarning, match="not joined"):
        assert area(read_mesh(tmp_path / "part.msh", periodic=True)) == pytest.approx(2)


@pytest.mark.parametrize("size", [0.5, 1])
def test_periodic_but_too_coarse(size):
    periodic_box(2, size)
    with pytest.raises(MeshError, match="at least 3 cells across"):
        from_gmsh_model(gmsh.model, periodic=True)


def test_model_without_a_mesh_or_with_only_its_boundary():
    gmsh.model.occ.addDisk(0, 0, 0, 1, 1)
    gmsh.model.occ.synchronize()
    with pytest.raises(MeshError, match="generate"):
        from_gmsh_model(gmsh.model)
    gmsh.model.mesh.generate(1)
    with pytest.warns(AdjointFEMWarning, match="Physical Surface"):
        from_gmsh_model(gmsh.model)
