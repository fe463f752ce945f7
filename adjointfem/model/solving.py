"""``solve``, and solvers that are used many times."""

from typing import Any

import ufl

from adjointfem.errors import FormError, InputError, UnsupportedError
from adjointfem.linalg import SolverOptions
from adjointfem.model.assembly import assemble
from adjointfem.model.function import Cofunction, Function
from adjointfem.model.matrix import Matrix
from adjointfem.model.operation import Operation, taped
from adjointfem.model.problems import (
    AssembledProblem,
    LinearVariationalProblem,
    NonlinearVariationalProblem,
    Problem,
    Settings,
)

_HINTS = frozenset({"options_prefix", "near_nullspace", "appctx", "pre_apply_bcs", "P"})


def settings_from(
    solver_parameters: dict[str, Any] | None = None,
    nullspace: Any = None,
    transpose_nullspace: Any = None,
    **others: Any,
) -> Settings:
    unknown = sorted(name for name in others.keys() - _HINTS if others[name] is not None)
    if unknown:
        raise UnsupportedError(
            f"The solver options {unknown} are not supported. The options are solver_parameters, "
            "nullspace and transpose_nullspace."
        )
    return Settings(SolverOptions.from_petsc(solver_parameters), nullspace, transpose_nullspace)


class NonlinearVariationalSolver:
    """Solves a problem again and again, with the values that its coefficients have each time.

    Takes ``solver_parameters`` (PETSc's keys), ``nullspace`` and ``transpose_nullspace``.
    """

    def __init__(self, problem: Problem, *, ad_block_tag: Any = None, **options: Any) -> None:
        if not isinstance(problem, Problem):
            raise InputError(f"A solver needs a variational problem, not {problem!r}.")
        self.problem = problem
        self._settings = settings_from(**options)
        self._prepare()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.problem!r})"

    def _prepare(self) -> None:
        self._operation: Operation = self.problem.operation(self._settings)
        self._prepared_for = self._mutable_parts()

    def _mutable_parts(self) -> list[Any]:
        return [self.problem.u.space.domain.data, *[bc.condition for bc in self.problem.bcs]]

    @taped
    def solve(self, bounds: None = None) -> None:
        """Write the solution into the problem's function. On an error, nothing is changed."""
        if bounds is not None:
            raise UnsupportedError("Variational inequalities (bounds) are not supported.")
        if list(map(id, self._mutable_parts())) != list(map(id, self._prepared_for)):
            self._prepare()
        self.problem.u.storage.write(self._operation.run())

    def invalidate_jacobian(self) -> None:
        """Nothing to do: a matrix is assembled again whenever what it depends on has changed."""


class LinearVariationalSolver(NonlinearVariationalSolver):
    """The solver of a ``LinearVariationalProblem``; it takes the same options."""


class LinearSolver:
    """Solves with an assembled matrix, for one right-hand side after another."""

    def __init__(self, A: Matrix, **options: Any) -> None:
        if not isinstance(A, Matrix):
            raise InputError(f"LinearSolver needs an assembled matrix, not {A!r}.")
        self.A = A
        self._settings = settings_from(**options)

    @taped
    def solve(self, x: Function, b: Any) -> None:
        if not isinstance(b, ufl.BaseForm):
            raise InputError(
                f"The right-hand side must be a Cofunction, as assemble(L) gives, not {b!r}."
            )
        problem = AssembledProblem(self.A, b if isinstance(b, Cofunction) else assemble(b), x)
        x.storage.write(problem.operation(self._settings).run())


@taped
def solve(
    equation: Any,
    u: Function,
    bcs: Any = None,
    *,
    J: Any = None,
    Jp: Any = None,
    form_compiler_parameters: dict[str, Any] | None = None,
    restrict: bool = False,
    **options: Any,
) -> None:
    """Solve ``a == L``, ``F == 0``, or, as ``solve(A, u, b)``, an assembled system, into ``u``.

    No options are needed. ``solver_parameters`` takes PETSc's keys; ``nullspace`` and
    ``transpose_nullspace`` take a ``VectorSpaceBasis``. On an error, nothing is changed.
    """
    if isinstance(equation, Matrix):
        return LinearSolver(equation, **options).solve(u, bcs)
    if not isinstance(equation, ufl.equation.Equation):
        raise FormError(
            f"solve needs an equation, a == L or F == 0, or an assembled matrix; it got the "
            f"{type(equation).__name__} {equation}."
        )
    left, right, settings = equation.lhs, equation.rhs, settings_from(**options)
    shared = {"u": u, "bcs": bcs, "form_compiler_parameters": form_compiler_parameters}
    is_zero = isinstance(right, int | float) and right == 0
    if is_zero and len(left.arguments()) < 2:
        problem: Problem = NonlinearVariationalProblem(left, **shared)
    else:
        problem = LinearVariationalProblem(left, right, **shared)
    return u.storage.write(problem.operation(settings).run())
