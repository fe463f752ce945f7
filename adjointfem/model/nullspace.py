"""Null spaces of singular problems."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.model.function import Function
from adjointfem.model.space import FunctionSpace, require_space
from adjointfem.tape.recording import note_conversion


class VectorSpaceBasis:
    """The span of some functions, or with ``constant=True`` that of the vector of ones.

    The solution is the one whose dofs are orthogonal to it.
    """

    def __init__(
        self, vecs: Sequence[Function] | None = None, constant: bool = False, comm: Any = None
    ) -> None:
        self.vecs = list(vecs or ())
        self.constant = constant
        if not self.vecs and not constant:
            raise InputError("A VectorSpaceBasis needs a list of functions, or constant=True.")

    def orthonormalize(self) -> None:
        """Nothing to do: the solvers take any basis."""

    def rows(self, space: FunctionSpace) -> np.ndarray:
        for vector in self.vecs:
            if not isinstance(vector, Function) or not vector.space.matches(space):
                raise InputError(f"A null vector must be a Function in {space}, not {vector!r}.")
            note_conversion(vector.tape_version(), "its use as a null vector")
        ones = [np.ones(space.dim())] if self.constant else []
        return np.array([*ones, *(vector.storage.readable() for vector in self.vecs)])


class MixedVectorSpaceBasis:
    """A null space field by field: for each, a VectorSpaceBasis, or ``W.sub(i)`` for none."""

    def __init__(self, function_space: FunctionSpace, bases: Sequence[Any]) -> None:
        self.space = require_space(function_space, "MixedVectorSpaceBasis")
        self.bases = list(bases)
        if len(self.bases) != len(self.space):
            raise InputError(
                f"{self.space} has {len(self.space)} fields, but there are {len(self.bases)} bases."
            )

    def rows(self, space: FunctionSpace) -> np.ndarray:
        if not space.matches(self.space):
            raise InputError(f"The null space is for {self.space}, but the unknown is in {space}.")
        blocks = [np.empty((0, space.dim()))]
        for number, (part, basis) in enumerate(zip(space, self.bases, strict=True)):
            if isinstance(basis, VectorSpaceBasis):
                start, stop = space.offsets[number : number + 2]
                blocks.append(np.pad(basis.rows(part), ((0, 0), (start, space.dim() - stop))))
        return np.concatenate(blocks)


def null_rows(basis: Any, space: FunctionSpace) -> np.ndarray | None:
    if basis is None:
        return None
    if not isinstance(basis, VectorSpaceBasis | MixedVectorSpaceBasis):
        raise InputError(f"A null space is a VectorSpaceBasis, not {basis!r}.")
    rows = basis.rows(space)
    return rows if len(rows) else None
