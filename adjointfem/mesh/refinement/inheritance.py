"""Tags passed from cells and facets to their pieces."""

from dataclasses import replace

import numpy as np

from adjointfem.mesh.arrays import Preimages
from adjointfem.mesh.data import MeshData
from adjointfem.mesh.reference import local_entities, reference_vertices
from adjointfem.mesh.tags import Tags
from adjointfem.mesh.topology import Topology


def with_inherited_tags(
    coarse: MeshData, fine: MeshData, parents: np.ndarray, coordinates: np.ndarray
) -> MeshData:
    """The fine mesh, each of whose cells and facets has the tags of the one that it lies in."""
    children = Preimages(parents)
    cells = {tag: children.of(members) for tag, members in coarse.cell_tags.members.items()}
    facets: Tags = coarse.facet_tags
    if facets.members:
        tagged = np.unique(np.concatenate(list(facets.members.values())))
        pieces, origins = _facet_pieces(
            coarse.topology, fine.topology, tagged, children, parents, coordinates
        )
        by_origin = Preimages(origins)
        members = {tag: np.sort(pieces[by_origin.of(own)]) for tag, own in facets.members.items()}
        facets = replace(facets, members=members)
    return fine.with_tags(facets=facets, cells=replace(coarse.cell_tags, members=cells))


def _facet_pieces(
    coarse: Topology,
    fine: Topology,
    facets: np.ndarray,
    children: Preimages,
    parents: np.ndarray,
    coordinates: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The fine facets that lie in some coarse `facets`, and the coarse facet of each."""
    dimension = coarse.dimension - 1
    local_facets = local_entities(coarse.cell_type, dimension)
    corners = reference_vertices(coarse.cell_type)
    cells, sides = coarse.first_sides(facets)
    pieces, origins = [], []
    for side, own in enumerate(local_facets):
        # This affine function of the reference coordinates is 0 on the side and 1 off it.
        off_side = ~np.isin(np.arange(len(corners)), own)
        plane = np.rint(np.linalg.lstsq(np.c_[corners, np.ones(len(corners))], off_side * 1.0)[0])
        candidates = children.of(cells[sides == side])
        on_side = coordinates[candidates] @ plane[:-1] + plane[-1] == 0
        rows, local = np.nonzero(on_side[:, local_facets].all(axis=2))
        pieces.append(fine.cell_entities(dimension)[candidates[rows], local])
        origins.append(coarse.cell_entities(dimension)[parents[candidates[rows]], side])
    return np.concatenate(pieces), np.concatenate(origins)
