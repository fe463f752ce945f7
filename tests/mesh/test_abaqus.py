import numpy as np
import pytest
from mesh.measures import area, volume

from adjointfem.errors import AdjointFEMWarning, MeshError
from adjointfem.mesh import read_mesh

ASSEMBLY = """*Heading
** Job name: block, Model name: Model-1
*Preprint, echo=NO, model=NO
*Part, name=Block
*Node
      1, 0., 0., 0.
      2, 1., 0., 0.
      3, 1., 2., 0.
      4, 0., 2.
** a comment between nodes
     15, 0., 0., 3.
     16, 1., 0., 3.D0
     17, 1., 2., 3.
     18, 0., 2., 3.
*Element, type=C3D8R
7, 1, 2, 3, 4, 15, 16,
   17, 18
*Elset, elset=Steel, generate
 7, 7, 1
*Elset, elset=_Top_S2, internal
 7,
*Surface, type=ELEMENT, name=Top
_Top_S2, S2
*Solid Section, elset=Steel, material=Steel
,
*End Part
*Assembly, name=Assembly
*Instance, name=Block-1, part=Block
 10., 0., 0.
 10., 0., 0., 10., 0., 1., 90.
*End Instance
*Node
 1, 5., 5., 5.
*Elset, elset=_Sides, internal, instance=Block-1
 7
*Elset, elset="All of it"
 Block-1.STEEL
*Surface, type=ELEMENT,
 name="Two sides"
_Sides, S3
Block-1.7, S4
*End Assembly
*Step, name=Load
*Node Output
U, RF
*End Step
"""
FLAT = """*NODE, NSET=all
1, 0, 0
2, 2, 0
*INCLUDE, INPUT=more nodes.inp
*ELEMENT, TYPE=CPE3, ELSET=lower
1, 1, 2, 3
*element, type=dc2d3, elset=upper
2, 1, 3, 4
*ELSET, ELSET=both
lower, upper
*SURFACE, NAME=bottom
lower, S1
"""


def read(folder, text):
    (folder / "more nodes.inp").write_text("3, 2, 1\n*NODE\n4, 0, 1\n")
    (folder / "deck.inp").write_text(text)
    return read_mesh(folder / "deck.inp")


def test_parts_instances_and_surfaces(tmp_path):
    mesh = read(tmp_path, ASSEMBLY)
    assert set(mesh.cell_tags.names) == {"Steel", "All of it"}
    assert (volume(mesh, "Steel"), volume(mesh, "All of it")) == pytest.approx((6, 6))
    assert (area(mesh, "Top"), area(mesh, "Two sides")) == pytest.approx((2, 3 + 6))
    np.testing.assert_allclose(mesh.cell_midpoints(), [[9, 0.5, 1.5]])
    assert mesh.facet_midpoints()[mesh.facet_tags.lookup("Top"), 2] == pytest.approx([3])


def test_trailing_spaces(tmp_path):
    assert area(read(tmp_path, ASSEMBLY.replace("\n", " \n")), "Two sides") == pytest.approx(9)


def test_two_instances(tmp_path):
    second = "*End Instance\n*Instance, name=Block-2, part=Block\n*End Instance"
    with pytest.warns(AdjointFEMWarning, match="share no nodes"):
        mesh = read(tmp_path, ASSEMBLY.replace("*End Instance", second))
    assert (volume(mesh, "Steel"), volume(mesh, "All of it")) == pytest.approx((12, 6))


def test_flat_deck_with_an_include(tmp_path):
    mesh = read(tmp_path, FLAT)
    found = volume(mesh, "upper"), volume(mesh, "both"), area(mesh, "bottom")
    assert found == pytest.approx((1, 2, 2))


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        (FLAT + "*ELEMENT, TYPE=MASS, ELSET=weights\n9, 1\n", "type MASS"),
        (FLAT.replace(", S1", ""), "names no faces"),
        (FLAT[: FLAT.index("*element")], "may be cut off"),
    ],
)
def test_notices(text, notice, tmp_path):
    with pytest.warns(AdjointFEMWarning, match=notice):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ASSEMBLY[: ASSEMBLY.index("*End Part")], "cut off"),
        (FLAT[: FLAT.index(", 3\n")], "cut off"),
        (FLAT[:20], "cut off"),
        (FLAT.replace("more nodes", "deck"), "includes itself"),
        (FLAT.replace("more nodes", "gone"), "missing"),
        (FLAT.replace("lower, upper", "middle"), "'middle'"),
        (FLAT.replace("S1", "S4"), "S4 of a triangle"),
        (FLAT + "*NGEN\n1, 9\n", "NGEN"),
    ],
)
def test_refusals(text, message, tmp_path):
    with pytest.raises(MeshError, match=message):
        read(tmp_path, text)
