"""The points that a user observes at."""

import math
import warnings
from typing import Any

import numpy as np

from adjointfem.errors import (
    AdjointFEMWarning,
    InputError,
    PointNotInDomainError,
)
from adjointfem.mesh.arrays import format_point
from adjointfem.model.cloud import TOLERANCE, Cloud, dofs_of, read_points, some_points
from adjointfem.model.mesh import Mesh


class VertexOnlyMesh(Cloud):
    """Points in a mesh, in the order given. Its DG0 spaces hold a value for each, and dx sums them.

    A point more than ``tolerance`` cell sizes outside the mesh is an "error", or is left out with
    "warn" or "ignore". ``input_ordering`` has all the points given, and ``input_vertex_indices``
    says which were kept. The points stay where they are when the mesh moves.
    """

    def __init__(
        self,
        mesh: Mesh,
        vertexcoords: Any,
        reorder: bool | None = None,
        missing_points_behaviour: str | None = "error",
        tolerance: float | None = None,
        redundant: bool = True,
        name: str | None = None,
    ) -> None:
        if not isinstance(mesh, Mesh):
            raise InputError(f"VertexOnlyMesh needs a Mesh and then the points, not {mesh!r}.")
        if missing_points_behaviour not in ("error", "warn", "ignore", None):
            raise InputError(
                "missing_points_behaviour is 'error', 'warn' or 'ignore', not "
                f"{missing_points_behaviour!r}."
            )
        remedy = (
            "Leave such points out with missing_points_behaviour='ignore', or allow for a curved "
            "boundary with a larger tolerance, in cell sizes."
        )
        dimension, (points, _) = mesh.domain.dimension, read_points(vertexcoords, mesh)
        options = dimension, TOLERANCE if tolerance is None else tolerance, remedy
        super().__init__(points, *options)
        self.parent_mesh = mesh
        self._kept = np.flatnonzero(self.inside(mesh))
        self._all_points: InputOrdering | None = None
        if len(self._kept) < self.num_cells():
            self._report_missing(missing_points_behaviour)
            self._all_points = InputOrdering(points, *options)
            self._all_points.found = self
            super().__init__(some_points(points, self._kept, dimension), *options)
        self.name = self.name if name is None else str(name)

    def _report_missing(self, behaviour: str | None) -> None:
        points = self.coordinates.dat.data_ro
        missing = np.flatnonzero(~self.inside(self.parent_mesh))
        if behaviour == "error":
            self.location(self.parent_mesh).tape_version()
        if not len(self._kept):
            raise PointNotInDomainError(
                f"None of the {len(points)} points is in the mesh; the first is "
                f"{format_point(points[0])}. Check their units and the order of their coordinates."
            )
        if behaviour == "warn":
            message = (
                f"{len(missing)} of the {len(points)} points are outside the mesh and are left "
                f"out; the first is point {missing[0]} at {format_point(points[missing[0]])}."
            )
            warnings.warn(message, AdjointFEMWarning, stacklevel=3)

    @property
    def input_ordering(self) -> Cloud:
        """All the points given. Interpolation carries values between the two meshes."""
        return self if self._all_points is None else self._all_points

    @property
    def input_vertex_indices(self) -> np.ndarray:
        return self._kept.copy()

    input_cell_indices = input_vertex_indices

    def kept_dofs(self, shape: tuple[int, ...]) -> np.ndarray:
        """Where the dofs of a space stand among those of the same space on ``input_ordering``."""
        return dofs_of(self._kept, math.prod(shape))


class InputOrdering(Cloud):
    """All the points given for the mesh ``found``, which has left some out."""

    found: VertexOnlyMesh
