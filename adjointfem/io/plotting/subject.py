"""The field that a picture shows."""

import re
from typing import Any

import numpy as np
import ufl

from adjointfem.errors import InputError
from adjointfem.io.sampling import as_nodal, degree_of, mesh_of
from adjointfem.model.function import Cofunction, Function

_HIGHEST_INTERPOLANT = 6


class Subject:
    """A function, a UFL expression, or a cofunction's L2 gradient."""

    def __init__(self, thing: Any) -> None:
        self.name = ""
        if isinstance(thing, Function | Cofunction):
            if thing.space.is_mixed:
                raise InputError(
                    f"{thing.name()} has {len(thing.space)} fields. Draw one of them, such as "
                    f"{thing.name()}.sub(0)."
                )
            if not re.match(r"(co)?function_\d+", thing.name()):
                self.name = thing.name()
        if isinstance(thing, Cofunction):
            thing = thing.riesz_representation()
        if not isinstance(thing, ufl.core.expr.Expr):
            raise InputError(f"Expected a function or a UFL expression to draw, not {thing!r}.")
        self.expression = thing
        self.shape: tuple[int, ...] = thing.ufl_shape
        self.mesh = thing.space.mesh() if isinstance(thing, Function) else mesh_of(thing)
        self.degree = degree_of(thing, self.mesh)

    @property
    def label(self) -> str:
        return f"|{self.name}|" if self.name and self.shape else self.name

    def function(self, divisions: int) -> Function:
        """A nodal function that is good enough for cells cut this often along each side."""
        return as_nodal(
            self.expression, self.mesh, min(self.degree, divisions, _HIGHEST_INTERPOLANT)
        )

    def finest(self, most: int) -> int:
        """How often it is worth cutting a cell's side. Colours blend well only over small steps."""
        return 1 if self.degree == 0 and self.mesh.domain.data.degree == 1 else most

    def scalars(self, values: np.ndarray) -> np.ndarray:
        """Values without their last axis: lengths, for a vector or a tensor."""
        return np.linalg.norm(values, axis=-1) if self.shape else values[..., 0]
