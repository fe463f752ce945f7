import gzip
import warnings

import h5py
import meshio
import numpy as np
import pytest
from mesh.measures import area, euler_characteristic, volume
from mesh.samples import shuffled_arrays

from adjointfem.errors import AdjointFEMWarning, MeshError
from adjointfem.mesh import read_mesh

pytestmark = pytest.mark.filterwarnings("error::adjointfem.errors.AdjointFEMWarning")

# Each text is the rectangle (0, 2) x (0, 1) as two triangles, with its bottom as facet group 1.
GMSH_2 = """$MeshFormat
2.2 0 8
$EndMeshFormat
$PhysicalNames
3
1 1 "côté bas"
1 2 "cut"
2 1 "plate"
$EndPhysicalNames
$Nodes
5
10 0 0 0
40 0 1 0
20 2 0 0
30 2 1 0
99 7 7 7
$EndNodes
$Elements
7
1 15 2 9 1 10
2 1 2 1 1 10 20
3 1 2 2 5 30 10
4 1 2 3 1 10 20
5 2 2 1 1 10 20 30
6 2 2 4 1 10 20 30
7 2 4 1 2 1 1 10 40 30
$EndElements
"""
GMSH_4 = """$MeshFormat
4.1 0 8
$EndMeshFormat
$Entities
0 2 1 0
1 0 0 0 2 0 0 2 1 -3 0
2 2 0 0 2 1 0 0 0
1 0 0 0 2 1 0 1 1 0
$EndEntities
$Nodes
1 4 1 8
2 1 0 4
1 2 8 4
0 0 0 2 0 0 2 1 0 0 1 0
$EndNodes
$Elements
3 4 1 4
1 1 1 1
1 1 2
1 2 1 1
2 2 8
2 1 2 2
3 1 2 8
4 1 4 8
$EndElements
"""
MEDIT = """# a comment
MeshVersionFormatted
1
Dimension 2
Vertices 4
0 0 0
2 0 0
2 1 0
0 1 0

RequiredEdges
1
1
 Edges
1
1 2 1
Triangles
2
1 2 3 1
1 4 3 1
End
"""
DOLFIN = """<?xml version="1.0"?>
<dolfin><mesh celltype="triangle" dim="2">
<vertices size="4"><vertex index="0" x="0" y="0"/><vertex index="1" x="2" y="0"/>
<vertex index="3" x="0" y="1"/><vertex index="2" x="2" y="1"/></vertices>
<cells size="2"><triangle index="0" v0="0" v1="1" v2="2"/><triangle index="1" v0="0" v1="2" v2="3"/>
</cells><domains>
<mesh_value_collection type="uint" dim="1" size="2">
<value cell_index="0" local_entity="2" value="1"/>
<value cell_index="1" local_entity="0" value="18446744073709551615"/></mesh_value_collection>
<mesh_value_collection type="uint" dim="2" size="1">
<value cell_index="1" local_entity="0" value="6"/>
</mesh_value_collection></domains></mesh></dolfin>
"""
VTK = """# vtk DataFile Version 2.0
plate
ASCII
DATASET UNSTRUCTURED_GRID
POINTS 4 float
0 0 0 2 0 0 2 1 0 0 1 0
CELLS 3 11
2 0 1
3 0 1 2
3 0 3 2
CELL_TYPES 3
3
5
5
CELL_DATA 3
SCALARS CellEntityIds int 1
LOOKUP_TABLE default
1 -1 4
"""
# As DOLFINx writes it: a grid for each set of tags, which borrows the mesh's points.
XDMF = """<Xdmf Version="3.0" xmlns:xi="https://www.w3.org/2001/XInclude"><Domain>
<Grid Name="mesh"><Topology TopologyType="triangle">
<DataItem Dimensions="2 3" NumberType="Int">0 1 2 0 3 2</DataItem></Topology>
<Geometry GeometryType="XY"><DataItem Dimensions="4 2">0 0 2 0 2 1 0 1</DataItem></Geometry></Grid>
<Grid Name="cells"><xi:include xpointer="xpointer(/Xdmf/Domain/Grid/Geometry)"/>
<Topology TopologyType="Triangle"><DataItem Dimensions="1 3" NumberType="Int">2 3 0</DataItem>
</Topology>
<Attribute Name="f" Center="Cell"><DataItem Dimensions="1 1" NumberType="Int">6</DataItem>
</Attribute></Grid>
<Grid Name="facets"><xi:include xpointer="xpointer(/Xdmf/Domain/Grid/Geometry)"/>
<Topology TopologyType="PolyLine"><DataItem Dimensions="1 2" NumberType="Int">1 0</DataItem>
</Topology>
<Attribute Name="f" Center="Cell"><DataItem Dimensions="1 1" NumberType="Int">1</DataItem>
</Attribute></Grid></Domain></Xdmf>
"""
TEXTS = {
    "v2.msh": GMSH_2,
    "v4.msh": GMSH_4,
    "a.mesh": MEDIT,
    "a.xml": DOLFIN,
    "a.vtk": VTK,
    "a.xdmf": XDMF,
}


@pytest.fixture
def read_text(tmp_path):
    def read(name, text, **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_mesh(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", TEXTS)
def test_rectangle(name, newline, read_text, capfd):
    mesh = read_text(f"pièce 1 {name.upper()}", TEXTS[name].replace("\n", newline))
    assert mesh.points.shape == (4, 2)
    assert (volume(mesh), area(mesh), area(mesh, 1)) == pytest.approx((2, 6, 2))
    assert capfd.readouterr() == ("", "")


def test_groups_that_overlap_or_lie_inside(read_text):
    mesh = read_text("a.msh", GMSH_2)
    assert mesh.facet_tags.names == {"côté bas": 1, "cut": 2}
    assert (area(mesh, 3), volume(mesh, "plate"), volume(mesh, 4)) == pytest.approx((2, 2, 1))
    np.testing.assert_array_equal(mesh.facet_tags.lookup("cut"), mesh.topology.interior_facets)
    assert mesh.input_cell_indices[mesh.cell_tags.lookup(4)].tolist() == [0]
    assert list(read_text("a.msh", GMSH_4).facet_tags.members) == [1, 3]


@pytest.mark.parametrize(("name", "tag"), [("a.xml", 6), ("a.xdmf", 6), ("a.vtk", 4)])
def test_cell_markers(name, tag, read_text):
    mesh = read_text(name, TEXTS[name])
    assert list(mesh.cell_tags.members) == [tag]
    assert mesh.input_cell_indices[mesh.cell_tags.lookup(tag)].tolist() == [1]


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_cut_anywhere_is_refused_or_harmless(name, read_text):
    text = TEXTS[name]
    for length in range(0, len(text) - 1, 3):
        with warnings.catch_warnings(record=True) as notices:
            warnings.simplefilter("always")
            try:
                mesh = read_text(name, text[:length])
            except MeshError as error:
                assert name in str(error)
            else:
                assert notices or volume(mesh) == pytest.approx(2)


FORMATS = [
    ("a.msh", {"file_format": "gmsh22", "binary": True}, "gmsh:physical"),
    ("a.vtu", {}, "material"),
    ("a.vtu", {"binary": False}, "anything"),
    ("a.vtk", {}, "material"),
    ("a.vtk", {"file_format": "vtk42", "binary": False}, "material"),
    ("a.xdmf", {}, "name_to_read"),
    ("a.mesh", {}, "medit:ref"),
    ("a.meshb", {}, "medit:ref"),
]
MESHIO_NAMES = {
    "triangle": "triangle",
    "quadrilateral": "quad",
    "tetrahedron": "tetra",
    "hexahedron": "hexahedron",
}


@pytest.mark.parametrize("cell_type", MESHIO_NAMES)
@pytest.mark.parametrize(("name", "options", "array"), FORMATS)
def test_files_from_meshio(cell_type, name, options, array, tmp_path, read_text):
    points, cells = shuffled_arrays(cell_type)
    tags = np.arange(len(cells), dtype=np.int32) % 3 + 1
    data = {array: [tags], "gmsh:geometrical": [tags * 0 + 1]}
    meshio.Mesh(points, [(MESHIO_NAMES[cell_type], cells)], cell_data=data).write(
        tmp_path / name, **options
    )
    mesh = read_mesh(tmp_path / name)
    assert volume(mesh) == pytest.approx(1)
    for tag in (1, 2, 3):
        inputs = np.sort(mesh.input_cell_indices[mesh.cell_tags.lookup(tag)])
        np.testing.assert_array_equal(inputs, np.flatnonzero(tags == tag))
    content = (tmp_path / name).read_bytes()
    with pytest.raises(MeshError, match=name):
        read_text(name, content[: len(content) // 2])


def test_xdmf_facets_in_a_second_file(tmp_path):
    points = np.array([[0.0, 0], [2, 0], [2, 1], [0, 1]])
    meshio.Mesh(points, [("triangle", [[0, 1, 2], [0, 2, 3]])]).write(tmp_path / "mesh.xdmf")

    def read(facet_points):
        facets = meshio.Mesh(facet_points, [("line", [[0, 1], [1, 2]])], cell_data={"f": [[7, 8]]})
        facets.write(tmp_path / "facets.xdmf")
        return read_mesh(tmp_path / "mesh.xdmf", facet_tags=tmp_path / "facets.xdmf")

    mesh = read(points)
    assert (area(mesh, 7), area(mesh, 8)) == pytest.approx((2, 1))
    mesh = read(points[1:])
    assert (area(mesh, 7), area(mesh, 8)) == pytest.approx((1, 2))
    with pytest.raises(MeshError, match="another mesh"):
        read(points + 0.5)
    with pytest.raises(MeshError, match="no elements of dimension 1"):
        read_mesh(tmp_path / "mesh.xdmf", facet_tags=tmp_path / "mesh.xdmf")
    # This would fail if the reader had left the file open.
    h5py.File(tmp_path / "mesh.h5", "w").close()
    (tmp_path / "mesh.h5").unlink()
    with pytest.raises(MeshError, match=r"mesh\.h5"):
        read_mesh(tmp_path / "mesh.xdmf")


def test_dolfin_side_files(tmp_path, read_text):
    def side_file(name, dimension):
        function = f'<mesh_function dim="{dimension}" size="1"><entity index="0" value="9"/>'
        (tmp_path / name).write_text(f"<dolfin>{function}</mesh_function></dolfin>")

    assert area(read_text("a.xml.gz", gzip.compress(DOLFIN.encode())), 1) == pytest.approx(2)
    side_file("a_physical_region.xml", 2)
    assert volume(read_text("a.xml", DOLFIN), 9) == pytest.approx(1)
    side_file("facets.xml", 1)
    with pytest.raises(MeshError, match="MeshValueCollection"):
        read_text("a.xml", DOLFIN, facet_tags=tmp_path / "facets.xml")


def gmsh_text(points, elements, extra=""):
    nodes = "".join(f"{n + 1} {x} {y} {z}\n" for n, (x, y, z) in enumerate(points))
    rows = "".join(f"{n + 1} {row}\n" for n, row in enumerate(elements))
    return (
        f"$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n{len(points)}\n{nodes}$EndNodes\n"
        f"$Elements\n{len(elements)}\n{rows}$EndElements\n{extra}"
    )


def test_a_dart_is_split_along_its_inner_diagonal(read_text):
    points = [(0, 0, 0), (9, -1, 0), (8, 0, 0), (9, 1, 0), (0, 2, 0)]
    with pytest.warns(AdjointFEMWarning, match="1 quadrilateral cells and 1 triangle cells"):
        mesh = read_text("a.msh", gmsh_text(points, ["3 1 5 1 2 3 4", "2 1 6 1 4 5"]))
    assert (volume(mesh, 5), volume(mesh, 6)) == pytest.approx((8, 9))


def test_curved_triangle(read_text):
    points = [(0, 0, 0), (0, 1, 0), (1, 0, 0), (0, 0.5, 0), (0.5, 0.5, 0), (0.5, -0.3, 0)]
    mesh = read_text("a.msh", gmsh_text(points, ["9 0 1 2 3 4 5 6"]))
    assert volume(mesh) == pytest.approx(0.5 + 2 / 3 * 0.3)


@pytest.mark.parametrize("across", [1, 2, 3])
def test_periodic_strip(across, read_text):
    points = [(x, y, 0) for x in range(across + 1) for y in (0, 1)]
    cells = [f"3 0 {n + 1} {n + 3} {n + 4} {n + 2}" for n in range(0, 2 * across, 2)]
    pairs = f"$Periodic\n1\n1 2 1\n2\n{2 * across + 1} 1\n{2 * across + 2} 2\n$EndPeriodic\n"
    text = gmsh_text(points, cells, pairs)
    with pytest.warns(AdjointFEMWarning, match="periodic=True"):
        assert euler_characteristic(read_text("a.msh", text)) == 1
    if across < 3:
        with pytest.raises(MeshError, match="at least 3 cells"):
            read_text("a.msh", text, periodic=True)
    else:
        mesh = read_text("a.msh", text, periodic=True)
        assert (euler_characteristic(mesh), volume(mesh), area(mesh)) == pytest.approx((0, 3, 6))


def test_triangles_only_two_across_get_halved_edges(read_text):
    points = [(x, y, 0) for x in range(3) for y in (0, 1)]
    elements = ["1 1 7 1 3", "1 1 7 3 5", "1 1 8 1 2", "1 1 8 5 6", "1 1 9 2 4", "1 1 9 4 6"]
    elements += ["2 1 1 1 3 4", "2 1 1 1 4 2", "2 1 2 3 5 4", "2 1 2 5 6 4"]
    text = gmsh_text(points, elements, "$Periodic\n1\n1 2 1\n2\n5 1\n6 2\n$EndPeriodic\n")
    with pytest.warns(AdjointFEMWarning, match="edges are halved"):
        mesh = read_text("a.msh", text, periodic=True)
    assert (euler_characteristic(mesh), area(mesh), volume(mesh, 2)) == pytest.approx((0, 4, 1))
    assert (area(mesh, 7), area(mesh, 8)) == pytest.approx((2, 1))
    assert set(mesh.input_cell_indices[mesh.cell_tags.lookup(2)]) == {2, 3}
    stored, found = np.array(points)[mesh.input_vertex_indices], mesh.points[mesh.vertex_nodes]
    is_old = (found % 1 == 0).all(axis=1)
    np.testing.assert_array_equal(found[is_old] % 2, stored[is_old, :2] % 2)


def test_a_tagged_line_that_is_no_facet(read_text):
    with pytest.warns(AdjointFEMWarning, match="1 of the 1 elements in facet group 2"):
        mesh = read_text("a.msh", GMSH_2.replace("5 30 10", "5 20 40"))
    assert list(mesh.facet_tags.members) == [1, 3]


CORNERS = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (0, 1, 1), (0, 0, 2)]


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("a.msh", "", {}, "empty"),
        ("a.stl", "solid", {}, "extension"),
        ("a.msh", "(0 fluent)", {}, "not a Gmsh"),
        ("a.msh", GMSH_4.replace("4.1", "4"), {}, "4.1 or 2.2"),
        ("a.msh", GMSH_4.replace("2 1 2 2", "2 1 2 1"), {}, "announces 4"),
        ("a.msh", GMSH_2[:-40], {}, r"cut off.*\$Elements"),
        ("a.msh", GMSH_2.replace("\n7\n", "\n8\n"), {}, "announces 8"),
        ("a.msh", GMSH_2.replace("10 40 30", "10 41 30"), {}, "node 41"),
        ("a.msh", GMSH_2.replace("99 7", "30 7"), {}, "node 30 twice"),
        ("a.msh", GMSH_2.replace("40 0 1", "40 4 2"), {}, "Cell 1 .* degenerate"),
        ("a.msh", GMSH_2, {"periodic": True}, r"\$Periodic"),
        ("a.msh", GMSH_2, {"facet_tags": __file__}, "own facet tags"),
        ("a.msh", gmsh_text(CORNERS, ["15 0 1"]), {}, "no cells"),
        ("a.msh", gmsh_text(CORNERS, ["6 0 1 2 3 4 5 6", "4 0 4 5 6 7"]), {}, "1 wedge.*Mixed"),
        ("a.mesh", "MFEM mesh v1.0\n", {}, "not a Medit"),
        ("a.mesh", MEDIT.replace("1 4 3 1", "1 5 3 1"), {}, "point 4"),
        ("a.vtu", "hello", {}, "damaged"),
        ("a.xml", "<html/>", {}, "not a DOLFIN"),
    ],
)
def test_refusals_name_the_file_and_the_cause(name, text, options, message, read_text):
    with pytest.raises(MeshError, match=message) as caught:
        read_text(name, text, **options)
    assert name in str(caught.value)


def test_missing_file(tmp_path):
    with pytest.raises(MeshError, match=r"no file .*gone\.msh"):
        read_mesh(tmp_path / "gone.msh")
    with pytest.raises(MeshError, match="folder"):
        read_mesh(tmp_path)
