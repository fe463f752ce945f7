"""Geometric quantities that UFL can only work out on straight simplices, as computed fields."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
import ufl
from ufl import classes

from adjointfem.blocks.cell_size import CellSize
from adjointfem.errors import UnsupportedError
from adjointfem.kernels.elements import Field
from adjointfem.mesh.reference import local_entities
from adjointfem.model.interpolation import following
from adjointfem.model.operation import Operation
from adjointfem.model.reading import Reader
from adjointfem.model.space import space_on

if TYPE_CHECKING:
    from adjointfem.model.function import Function
    from adjointfem.model.mesh import Mesh

_FROM_VERTICES = (classes.CellDiameter, classes.MinCellEdgeLength, classes.MaxCellEdgeLength)
_NOT_ON_CURVED_CELLS = (classes.MinFacetEdgeLength, classes.MaxFacetEdgeLength)


def computed_field(mesh: "Mesh", kind: type) -> "Function | None":
    """A function that follows the mesh's coordinates; None where UFL has a formula."""
    geometry = mesh.domain.coordinate_field
    if kind is classes.Circumradius or (kind in _NOT_ON_CURVED_CELLS and geometry.degree > 1):
        raise UnsupportedError(
            f"{kind.__name__} is not defined on this mesh's {geometry.cell} cells of degree "
            f"{geometry.degree}. Use CellDiameter, CellVolume or FacetArea."
        )
    if kind is classes.FacetArea:
        space = space_on(mesh, (Field("facet", geometry.cell, 0),))
        test = ufl.TestFunction(space)
        form = test * ufl.ds + test("+") * ufl.dS
    elif kind is classes.CellVolume:
        space = space_on(mesh, (Field("DG", geometry.cell, 0),))
        form = ufl.TestFunction(space) * ufl.dx
    elif kind in _FROM_VERTICES and geometry.degree > 1:
        space = space_on(mesh, (Field("DG", geometry.cell, 0),))
        return following(space, Operation(_cell_size(mesh, kind), [mesh.coordinates]))
    else:
        return None
    reader = Reader(mesh)
    reader.add_form(form)
    return following(space, Operation(*reader.assembly()))


def _cell_size(mesh: "Mesh", kind: Any) -> CellSize:
    domain, geometry = mesh.domain, mesh.domain.coordinate_field
    pairs = local_entities(geometry.cell, 1)
    if kind is classes.CellDiameter:
        pairs = np.array(list(itertools.combinations(range(domain.topology.cells.shape[1]), 2)))
    reduce = np.min if kind is classes.MinCellEdgeLength else np.max
    return CellSize(
        kind.__name__, domain.nodes(geometry).cell_nodes, pairs, domain.dimension, reduce
    )
