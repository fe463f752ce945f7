"""Files from other projects against their recorded facts. Skipped without the shared folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from mesh.measures import area, euler_characteristic, volume

from adjointfem.errors import AdjointFEMWarning
from adjointfem.mesh import read_mesh

FOLDER = Path(__file__).parents[3] / "shared" / "meshes"
FACTS = json.loads((FOLDER / "facts.json").read_text()) if FOLDER.is_dir() else {}


@pytest.mark.filterwarnings("ignore:.*(periodic sides|is split)")
@pytest.mark.parametrize("disguised", [False, True])
@pytest.mark.parametrize("name", FACTS)
def test_measures_and_tags(name, disguised, tmp_path):
    facts, path = FACTS[name], FOLDER / name
    if disguised:
        folder = tmp_path / "mes données (1)"
        folder.mkdir()
        for companion in path.parent.iterdir() if "/" in name else []:
            shutil.copyfile(companion, folder / companion.name)
        content = path.read_bytes()
        path = folder / ("Copy" + path.suffix.upper())
        path.write_bytes(
            content if "binary" in facts["format"] else content.replace(b"\n", b"\r\n")
        )
    mesh = read_mesh(path, facet_tags=path.with_name("mf.xdmf") if "/" in name else None)

    assert mesh.points.shape[1] == mesh.topology.dimension == facts["dimension"]
    assert (mesh.degree > 1) == facts["curved"]
    assert len(np.unique(mesh.input_cell_indices)) == facts["cells"]
    assert volume(mesh) == pytest.approx(facts["measure"], rel=1e-9)
    assert len(mesh.facet_tags.members) == len(facts["facet_tags"])
    for measure, tags, key in (
        (area, mesh.facet_tags, "facet_tags"),
        (volume, mesh.cell_tags, "cell_tags"),
    ):
        for group in facts[key]:
            assert measure(mesh, group["name"] or group["tag"]) == pytest.approx(
                group["measure"], rel=1e-9
            )
            if group["name"] and group["tag"] != "elset":
                assert tags.names[group["name"]] == group["tag"]
    for group in facts["facet_tags"]:
        facets = mesh.facet_tags.lookup(group["tag"])
        assert len(facets) == group["count"]
        assert np.isin(facets, mesh.topology.interior_facets).sum() == group["interior"]


@pytest.mark.skipif(not FACTS, reason="needs the shared folder")
def test_a_periodic_cube_whose_centre_reaches_both_sides():
    with pytest.warns(AdjointFEMWarning, match="edges are halved"):
        mesh = read_mesh(FOLDER / "petsc_gmsh-3d-binary-64.msh", periodic=True)
    assert euler_characteristic(mesh) == 0
    assert (volume(mesh, "domain"), area(mesh), area(mesh, "boundary")) == pytest.approx((1, 4, 4))
