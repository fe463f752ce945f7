"""Variational problems, and the solve block that each one comes to."""

from typing import Any, NamedTuple

import ufl

from adjointfem.blocks.dirichlet import BoundaryValues
from adjointfem.blocks.solve import SolveBlock
from adjointfem.errors import FormError, InputError, UnsupportedError
from adjointfem.fem.operator import operator_of
from adjointfem.kernels.rebuild import components
from adjointfem.kernels.structure import UNKNOWN, terminals
from adjointfem.linalg import SolverOptions
from adjointfem.model.assembly import load_sum
from adjointfem.model.conditions import boundary_values, listed_conditions
from adjointfem.model.function import Function
from adjointfem.model.matrix import Matrix
from adjointfem.model.nullspace import null_rows
from adjointfem.model.operation import Derived, Operand, Operation
from adjointfem.model.reading import Reader, chosen_degree, split_form
from adjointfem.model.storage import ViewStorage


class Settings(NamedTuple):
    """How a problem is to be solved."""

    options: SolverOptions
    nullspace: Any = None
    transpose_nullspace: Any = None


class Residual(NamedTuple):
    """F(u) − Σ weight · load. Whether F is linear in u is found out where it is None."""

    reader: Reader
    loads: list[tuple[Any, Any]]
    is_linear: bool | None


class Problem:
    label = "Solve"
    block_type = SolveBlock

    def __init__(self, u: Any, bcs: Any, form_compiler_parameters: dict[str, Any] | None) -> None:
        if not isinstance(u, Function):
            raise InputError(f"The solution must go into a Function, not into {u!r}.")
        self.u = u
        self.bcs = listed_conditions(bcs, u.space)
        self.degree = chosen_degree(form_compiler_parameters)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.u!r}, {len(self.bcs)} conditions)"

    def _residual(self) -> Residual:
        raise NotImplementedError

    def _form_operands(self, operands: list[Operand]) -> list[Operand]:
        return operands

    def operation(self, settings: Settings) -> Operation:
        space = self.u.space
        reader, loads, is_linear = self._residual()
        residual, (coordinates, _, *coefficients) = reader.assembly()
        if is_linear is None:
            is_linear = residual.form.template.is_affine
        jacobian = residual.form.gradient(UNKNOWN)
        if not jacobian.template.kernels:
            raise FormError(
                f"The equation does not depend on its unknown, {self.u}. Write it in terms of "
                "that function, or of split(u) for a mixed one."
            )
        boundary, boundary_operands = boundary_values(self.bcs)
        assert isinstance(boundary, BoundaryValues)
        bases = [null_rows(b, space) for b in (settings.nullspace, settings.transpose_nullspace)]
        block = self.block_type(
            residual,
            boundary,
            operator_of(jacobian, boundary.dofs, settings.options, *bases),
            has_load=bool(loads),
            is_linear=is_linear,
            space=self.u.tape_space(),
            label=self.label,
        )
        operands = [*self._form_operands([coordinates, *coefficients]), *boundary_operands]
        if loads:
            total = load_sum(loads, space)
            is_single = len(loads) == 1 and isinstance(loads[0][0], int) and loads[0][0] == 1
            operands.append(loads[0][1] if is_single else Derived(total))
        return Operation(block, operands if is_linear else [*operands, self.u])

    def _require_arguments(self, reader: Reader, count: int, what: str, remedy: str) -> None:
        spaces = reader.argument_spaces
        if sorted(spaces) != list(range(count)):
            names = [
                ("a test", "a trial")[min(number, 1)] + " function" for number in sorted(spaces)
            ]
            raise FormError(f"{what} has {' and '.join(names) or 'no test function'}. {remedy}")
        for space in spaces.values():
            if not space.matches(self.u.space):
                raise FormError(
                    f"{what} has a test or trial function in {space}, but the solution {self.u} "
                    f"is in {self.u.space}. They must be in the same space."
                )


class LinearVariationalProblem(Problem):
    """a(u, v) = L(v) for all v. ``constant_jacobian`` is not needed: equal matrices are found."""

    def __init__(
        self,
        a: Any,
        L: Any,
        u: Function,
        bcs: Any = None,
        aP: Any = None,
        form_compiler_parameters: dict[str, Any] | None = None,
        constant_jacobian: bool = False,
        restrict: bool = False,
    ) -> None:
        super().__init__(u, bcs, form_compiler_parameters)
        self.a, self.L = a, L

    def _residual(self) -> Residual:
        (a, stray), (L, loads) = split_form(self.a), split_form(self.L)
        reader = Reader(self.u.space.mesh())
        reader.solve_for(self.u, trial=True)
        reader.add_form(a, degree=self.degree)
        remedy = "It must be a bilinear form; write a nonlinear equation as F == 0."
        self._require_arguments(reader, 2, "The left-hand side", remedy)
        if stray:
            raise FormError(f"The left-hand side holds a cofunction. {remedy}")
        if not L.empty():
            reader.argument_spaces.clear()
            reader.add_form(L, sign=-1, degree=self.degree)
            remedy = "It must be a linear form; lhs(F) == rhs(F) splits an equation."
            self._require_arguments(reader, 1, "The right-hand side", remedy)
        return Residual(reader, loads, True)


class AssembledProblem(LinearVariationalProblem):
    """A x = b, with the coefficients that A was assembled from."""

    def __init__(self, matrix: Matrix, load: Any, u: Function) -> None:
        super().__init__(matrix.a, load, u, matrix.bcs)
        self.degree = matrix.degree
        self._matrix = matrix

    def _form_operands(self, operands: list[Operand]) -> list[Operand]:
        return self._matrix.as_assembled(operands)


class NonlinearVariationalProblem(Problem):
    """F(u; v) = 0 for all v. The exact Jacobian is always used, so ``J`` has no effect."""

    def __init__(
        self,
        F: Any,
        u: Function,
        bcs: Any = None,
        J: Any = None,
        Jp: Any = None,
        form_compiler_parameters: dict[str, Any] | None = None,
        is_linear: bool = False,
        restrict: bool = False,
    ) -> None:
        super().__init__(u, bcs, form_compiler_parameters)
        self.F = F

    def _residual(self) -> Residual:
        F, loads = split_form(self.F)
        reader = self._read(F)
        if any(is_view_of(o, self.u) or is_view_of(self.u, o) for o in reader.operands):
            reader = self._read(with_views_split(F, self.u))
        remedy = "F == 0 needs a linear form in the solution; with a trial function, write a == L."
        self._require_arguments(reader, 1, "The residual", remedy)
        require_no_follower(reader.operands, self.u, "the unknown")
        for weight, load in loads:
            factors = [load, *terminals(ufl.as_ufl(weight))]
            if any(factor is self.u or follows(factor, self.u) for factor in factors):
                raise UnsupportedError(
                    f"The strength of the load {load} depends on the unknown, {self.u}. Write that "
                    "term as an integral, or use a copy of the unknown to hold it fixed."
                )
        return Residual(reader, [(-weight, load) for weight, load in loads], None)

    def _read(self, form: Any) -> Reader:
        reader = Reader(self.u.space.mesh())
        reader.solve_for(self.u, trial=False)
        reader.add_form(form, degree=self.degree)
        return reader


def is_view_of(operand: Any, function: Function) -> bool:
    storage = getattr(operand, "storage", None)
    while isinstance(storage, ViewStorage):
        storage = storage.parent
        if storage is getattr(function, "storage", None):
            return True
    return False


def with_views_split(form: Any, function: Function) -> Any:
    """The form with ``u.sub(i)`` written as ``split(u)[i]``, which can be solved for.

    If u is itself a field or component of w, then w is written in terms of its parts.
    """

    def flattened(whole: Any) -> list[Any]:
        if not is_view_of(function, whole):
            return components(whole)
        count = len(whole.space) if whole.space.is_mixed else whole.space.value_size
        return [entry for index in range(count) for entry in flattened(whole.sub(index))]

    def from_parts(whole: Any) -> Any:
        entries = flattened(whole)
        for size in whole.ufl_shape[::-1]:
            entries = [ufl.as_tensor(entries[n : n + size]) for n in range(0, len(entries), size)]
        return entries[0]

    def piece(space: Any) -> Any:
        if space.matches(function.space):
            return function
        whole = piece(space.parent)
        if space.parent.is_mixed:
            return ufl.split(whole)[space.index]
        return whole[ufl.permutation.compute_indices(whole.ufl_shape)[space.index]]

    mapping = {c: piece(c.space) for c in form.coefficients() if is_view_of(c, function)}
    mapping |= {c: from_parts(c) for c in form.coefficients() if is_view_of(function, c)}
    return ufl.replace(form, mapping) if mapping else form


def follows(operand: Any, leader: Any) -> bool:
    """Whether an operand is computed from ``leader`` afresh at each use."""
    storage = getattr(operand, "storage", operand)
    source = storage if isinstance(storage, Derived) else getattr(storage, "source", None)
    return source is not None and any(
        inner is leader or inner is getattr(leader, "storage", leader) or follows(inner, leader)
        for inner in source.operation.operands
    )


def require_no_follower(operands: list[Any], leader: Any, role: str) -> None:
    """Refuse a symbolic interpolant of ``leader``, whose dependence an equation would not see."""
    for operand in operands:
        if operand is not leader and follows(operand, leader):
            raise UnsupportedError(
                f"The form holds interpolate(...) of {role}, {leader}. Write the expression "
                "itself into the form, or assemble the interpolant first to hold it fixed."
            )
