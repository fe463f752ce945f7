"""The error of a mesh whose boundary only approximates a curved one.

The boundary nodes are displaced by the mean gap between their facets and the curve, so that each
patch gains the volume that it lacks. The goal's response, to first order, is the error.
"""

from typing import Any

import basix
import numpy as np

from adjointfem.blocks.assemble import AssembleBlock, InterpolateBlock
from adjointfem.blocks.points import PointLoad, PointValues
from adjointfem.blocks.solve import SolveBlock
from adjointfem.estimation.enrichment import Enrichment, form_of
from adjointfem.estimation.indicators import Shares, boundary_fluxes, cell_values
from adjointfem.estimation.spaces import on_cells, primal
from adjointfem.estimation.twin import Twin
from adjointfem.fem.domain import Domain
from adjointfem.fem.points import PointBasis, cells_of
from adjointfem.mesh.reference import (
    facet_nodes,
    local_entities,
    reference_vertices,
    shape_functions,
)
from adjointfem.mesh.refinement.projection import moved_points, projection_jobs
from adjointfem.tape.block import Batches, State, Value

# A difference quotient needs no shape derivative, which CellDiameter and its kin lack.
_STEP = 1e-2


def displacement(domain: Domain, coordinates: np.ndarray, project: Any) -> np.ndarray:
    topology, geometry = domain.topology, domain.coordinate_field
    points, cell_type = coordinates.reshape(-1, domain.dimension), topology.cell_type
    corners = local_entities(cell_type, topology.dimension - 1)
    facet_type = basix.cell.subentity_types(basix.CellType[cell_type])[-2][0]
    places, weights = basix.make_quadrature(facet_type, 2 * geometry.degree + 1)
    spans = reference_vertices(cell_type)[corners[:, : topology.dimension]]
    in_cell = spans[:, :1] + places @ (spans[:, 1:] - spans[:, :1])
    tables = np.array([shape_functions(cell_type, geometry.degree, x)[0] for x in in_cell])
    gaps, areas = np.zeros(points.shape), np.zeros(len(points))
    for facets, function in projection_jobs(domain.data, project):
        cells, local = topology.first_sides(facets)
        nodes = domain.nodes(geometry).cell_nodes[cells]
        x = (tables[local] @ points[nodes]).reshape(-1, domain.dimension)
        gap = (moved_points(function, x.T.copy()).T - x).reshape(len(cells), len(weights), -1)
        ends = points[np.take_along_axis(nodes, corners[local, : topology.dimension], 1)]
        edges = ends[:, 1:] - ends[:, :1]
        area = np.sqrt(np.linalg.det(edges @ edges.swapaxes(1, 2)))[:, None]
        own = np.take_along_axis(nodes, facet_nodes(cell_type, geometry.degree)[local], 1)
        np.add.at(gaps, own, (area * (weights @ gap) / weights.sum())[:, None])
        np.add.at(areas, own, area)
    return (gaps / np.where(areas > 0, areas, 1.0)[:, None]).ravel()


class BoundaryError:
    def __init__(self, enrichment: Enrichment, project: Any) -> None:
        self._domain = enrichment.domain
        self._displacement = displacement(self._domain, enrichment.coordinates, project)
        self._moved = enrichment.coordinates + _STEP * self._displacement

    def of_block(self, twin: Twin, state: State, adjoints: Batches) -> Shares:
        """The response of one block, by cell, at the improved model's values."""
        assert twin.improvement is not None
        block, at, seed = twin.improvement.block, state.memo["improved"], np.asarray(adjoints[0])[0]
        if isinstance(block, PointValues | PointLoad):
            yield self._points(block, at, adjoints)
        if not (form := form_of(block)):
            return
        if isinstance(block, SolveBlock):
            values = block.with_unknown(at.inputs, at.outputs[0])
            yield self._form(block.residual, values, at.memo["multiplier"][0])
            inputs, dofs = at.inputs[block.boundary_inputs], block.boundary.dofs
            moved = [self._moved if value is at.inputs[0] else value for value in inputs]
            change = block.boundary.evaluate(moved)[0] - block.boundary.evaluate(inputs)[0]
            if change.any():
                by_dof = boundary_fluxes(block, at, seed)
                by_dof[dofs] *= change / _STEP
                yield on_cells(self._domain, form.template.arguments[0], by_dof)
        elif isinstance(block, InterpolateBlock):
            change = block.evaluate([self._moved, *at.inputs[1:]])[0] - at.outputs[0]
            yield on_cells(self._domain, primal(form.template.arguments[0]), seed * change / _STEP)
        else:
            assert isinstance(block, AssembleBlock)
            yield self._form(block, at.inputs, seed)

    def _points(self, block: PointValues | PointLoad, at: State, adjoints: Batches) -> np.ndarray:
        """The points stay where they are, so they move backwards through their cells."""
        domain, location = self._domain, at.inputs[1]
        basis = PointBasis(domain, (domain.coordinate_field,))
        inverse = np.linalg.pinv(basis.slopes(location, 0, self._moved[None])[0])
        motion = inverse @ basis.apply(location, 0, self._displacement[None])[0, :, :, None]
        slopes = np.asarray(block.adjoint(at, adjoints, [False, True])[1])[0, :, :-1]
        changes = -np.vecdot(slopes, motion[:, :, 0])
        return np.bincount(cells_of(location), changes, domain.topology.num_cells)

    def _form(self, block: AssembleBlock, inputs: list[Value], weight: Value) -> np.ndarray:
        others = [*inputs[1:], *block.literals, weight]
        moved, still = (cell_values(block.form, [x, *others]) for x in (self._moved, inputs[0]))
        return (moved - still) / _STEP
