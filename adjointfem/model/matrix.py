"""Assembled bilinear forms."""

from functools import cached_property
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from adjointfem.blocks.indexing import Put, Take
from adjointfem.errors import InputError, UnsupportedError
from adjointfem.fem.matrix import MatrixAssembler
from adjointfem.model.conditions import DirichletBC
from adjointfem.model.function import Cofunction, Function
from adjointfem.model.operation import Derived, Fixed, Operand, Operation
from adjointfem.model.reading import Reader, Reading
from adjointfem.model.space import FunctionSpace
from adjointfem.model.storage import ViewStorage
from adjointfem.tape.recording import note_conversion, record


class Matrix:
    """A bilinear form with the values that its coefficients had when it was assembled.

    ``solve(A, u, b)`` and ``A @ u`` are taped, back to those coefficients.
    """

    def __init__(
        self,
        form: Any,
        degree: int | None,
        reading: Reading,
        spaces: list[FunctionSpace],
        bcs: list[DirichletBC],
    ) -> None:
        self.a = form
        self.degree = degree
        self.bcs = bcs
        self.test_space, self.trial_space = spaces
        self.shape = (self.test_space.dim(), self.trial_space.dim())
        if bcs and not self.test_space.matches(self.trial_space):
            raise InputError(
                f"Conditions need a square matrix, and this one maps between {spaces}."
            )
        self._block, operands = reading
        # Each operand is kept with its version, so that its id stays its own.
        self._snapshot = {id(o): (o, _as_it_is(o)) for o in operands}
        self._versions = [operand.tape_version() for operand in operands]
        _ = self._block.form.runs  # a faulty form is reported here, where it was assembled

    def as_assembled(self, operands: list[Operand]) -> list[Operand]:
        """The form's operands, at the versions that the matrix was assembled from."""
        return [self._snapshot[id(operand)][1] for operand in operands]

    def assign(self, other: "Matrix") -> Self:
        self.__dict__ = dict(other.__dict__)
        return self

    @cached_property
    def _constrained(self) -> np.ndarray:
        return np.unique(np.concatenate([condition.dofs for condition in self.bcs]))

    def to_scipy(self) -> Any:
        """The entries, as a new ``scipy.sparse.csr_array``. What is done with it is not taped."""
        for version in self._versions:
            note_conversion(version, "Matrix.to_scipy()")
        form, dofs = self._block.form, self._constrained if self.bcs else None
        key = ("matrix", form, None if dofs is None else dofs.tobytes())
        assembler = form.domain.keep(key, lambda: MatrixAssembler(form, dofs))
        values = [*(version.value for version in self._versions), *self._block.literals]
        return assembler.to_scipy(assembler.assemble(values)).copy()

    @property
    def M(self) -> Any:
        """``M.values`` is the dense array."""
        return SimpleNamespace(values=self.to_scipy().toarray())

    def __matmul__(self, function: Any) -> Cofunction:
        if not isinstance(function, Function) or not function.space.matches(self.trial_space):
            raise InputError(
                f"The matrix acts on functions in {self.trial_space}, not {function!r}."
            )
        free = function.copy(deepcopy=bool(self.bcs))
        for condition in self.bcs:
            condition.zero(free)
        reader = Reader(self.test_space.mesh())
        reader.solve_for(free, trial=True)
        reader.add_form(self.a, degree=self.degree)
        block, (coordinates, _, *others) = reader.assembly()
        coordinates, *others = self.as_assembled([coordinates, *others])
        product = Operation(block, [coordinates, free, *others]).run()
        if self.bcs:
            dofs, size = self._constrained, self.shape[0]
            kept = record(Take(dofs, (size,), dofs.shape), [function.tape_version()])
            (product,) = record(Put(dofs, size), [product, *kept])
        return Cofunction(self.test_space.dual(), product)

    __mul__ = __matmul__

    def __add__(self, other: Any) -> Any:
        raise UnsupportedError(
            "Assembled matrices have no arithmetic. Combine their forms, as in "
            "assemble(m + dt * k), or take .to_scipy()."
        )

    __sub__ = __rmul__ = __add__

    def __repr__(self) -> str:
        return f"Matrix({self.shape[0]} x {self.shape[1]}, {len(self.bcs)} conditions)"


def _as_it_is(operand: Any) -> Operand:
    """A view stays one of its parent's version, which a later recording may take as a control."""
    storage = getattr(operand, "storage", operand)
    if isinstance(storage, ViewStorage):
        return Derived(Operation(storage.source.operation.block, [_as_it_is(storage.parent)]))
    return Fixed(operand.tape_version())
