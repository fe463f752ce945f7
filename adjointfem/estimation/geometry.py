"""The error of a mesh whose boundary only approximates a curved one.

The cells get a geometry of one degree more, whose boundary nodes lie on the curve. Each block is
evaluated on them at the richer model's values, and its change is weighted by the adjoint.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adjointfem.blocks.assemble import AssembleBlock, InterpolateBlock
from adjointfem.blocks.dirichlet import BoundaryValues
from adjointfem.blocks.points import PointLoad, PointValues
from adjointfem.blocks.solve import SolveBlock
from adjointfem.estimation.enrichment import Enrichment
from adjointfem.estimation.forms import with_sizes_from_field
from adjointfem.estimation.indicators import Shares, boundary_fluxes, cell_values
from adjointfem.estimation.spaces import interpolation, on_cells, primal
from adjointfem.estimation.survey import form_of
from adjointfem.estimation.twin import Twin
from adjointfem.fem.form import Form, bind
from adjointfem.fem.points import PointBasis, cells_of
from adjointfem.kernels.elements import Field
from adjointfem.kernels.template import template_of
from adjointfem.mesh.reference import facet_nodes
from adjointfem.mesh.refinement.projection import moved_points, projection_jobs
from adjointfem.tape.block import Batches, Block, State, Value


class BoundaryError:
    def __init__(self, enrichment: Enrichment, project: Any) -> None:
        domain = self._domain = enrichment.domain
        own, topology = domain.coordinate_field, domain.topology
        field = self._field = own._replace(degree=own.degree + 1)
        self.straight = interpolation(domain, (own,), (field,))(enrichment.coordinates)
        points = self.straight.reshape(-1, domain.dimension).copy()
        for facets, function in projection_jobs(domain.data, project):
            cells, local = topology.first_sides(facets)
            places = facet_nodes(field.cell, field.degree)[local]
            nodes = np.unique(domain.nodes(field).cell_nodes[cells[:, None], places])
            points[nodes] = moved_points(function, points[nodes].T.copy()).T
        self.curved = points.ravel()
        corners = points[domain.nodes(field).cell_nodes[:, : topology.cells.shape[1]]]
        widths = np.linalg.norm(np.ptp(corners, axis=1), axis=1).repeat(corners.shape[1])
        vertices = topology.cells.ravel()
        self._widths = np.bincount(vertices, widths) / np.bincount(vertices)

    def of_block(self, twin: Twin, state: State, adjoints: Batches) -> Shares:
        """The response of one block, by cell."""
        assert twin.improvement is not None
        block, at, seed = twin.improvement.block, state.memo["improved"], np.asarray(adjoints[0])[0]
        if isinstance(block, PointValues | PointLoad):
            yield self._points(block, at, adjoints)
        if not (form := form_of(block)):
            return
        if isinstance(block, SolveBlock):
            values = block.with_unknown(at.inputs, at.outputs[0])
            yield self._integrals(block.residual, values, at.memo["multiplier"][0])
            changes = [c._replace(block=_Change(self, c.block)) for c in block.boundary.conditions]
            (change,) = BoundaryValues(changes).evaluate(at.inputs[block.boundary_inputs])
            if change.any():
                by_dof = boundary_fluxes(block, at, seed)
                by_dof[block.boundary.dofs] *= change
                yield on_cells(self._domain, form.template.arguments[0], by_dof)
        elif isinstance(block, InterpolateBlock):
            (change,) = _Change(self, block).evaluate(at.inputs)
            yield on_cells(self._domain, primal(form.template.arguments[0]), seed * change)
        else:
            assert isinstance(block, AssembleBlock)
            yield self._integrals(block, at.inputs, seed)

    def on_curved_cells(
        self, block: AssembleBlock, inputs: Sequence[Value]
    ) -> tuple[Form, list[Value]]:
        """The block's form, and its values after the coordinates."""
        structure, dimension = block.form.template.structure, self._domain.topology.dimension
        widths = Field("P", self._field.cell, 1, (), "equispaced")
        curved = structure._replace(slots=((self._field,), *structure.slots[1:]))
        curved = with_sizes_from_field(curved, dimension, widths)
        values = [*inputs[1:], *block.literals, self._widths][: len(curved.slots) - 1]
        return bind(template_of(curved), self._domain, block.form.regions), values

    def _integrals(self, block: AssembleBlock, inputs: Sequence[Value], weight: Value) -> Value:
        form, values = self.on_curved_cells(block, inputs)
        new, old = (cell_values(form, [x, *values, weight]) for x in (self.curved, self.straight))
        return new - old

    def _points(self, block: PointValues | PointLoad, at: State, adjoints: Batches) -> np.ndarray:
        """The points stay where they are, so they move backwards through their cells."""
        domain, location = self._domain, at.inputs[1]
        basis = PointBasis(domain, (self._field,))
        inverse = np.linalg.pinv(basis.slopes(location, 0, self.straight[None])[0])
        motion = (
            inverse @ basis.apply(location, 0, (self.curved - self.straight)[None])[0, ..., None]
        )
        slopes = np.asarray(block.adjoint(at, adjoints, [False, True])[1])[0, :, :-1]
        changes = -np.vecdot(slopes, motion[:, :, 0])
        return np.bincount(cells_of(location), changes, domain.topology.num_cells)


class _Change(Block):
    """How much an interpolant, or a condition's value, differs on the curved cells."""

    def __init__(self, boundary: BoundaryError, block: Block) -> None:
        self._boundary, self._block = boundary, block

    def evaluate(self, inputs: Sequence[Value]) -> Sequence[Value]:
        boundary, block = self._boundary, self._block
        if not isinstance(block, InterpolateBlock):
            return [0 * block.evaluate(inputs)[0]]
        form, values = boundary.on_curved_cells(block, inputs)
        new, old = (form.assemble([x, *values]) for x in (boundary.curved, boundary.straight))
        return [new - old]
