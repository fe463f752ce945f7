"""Time stepping by the theta method."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import ufl

from adjointfem.blocks.clock import Clock
from adjointfem.blocks.theta import Stage, ThetaStep
from adjointfem.errors import FormError, InputError
from adjointfem.model.constant import Constant, as_expression
from adjointfem.model.function import Function
from adjointfem.model.interpolation import uniform_value
from adjointfem.model.measures import dx
from adjointfem.model.operation import Derived, Operand, Operation, taped
from adjointfem.model.point_source import PointSource
from adjointfem.model.problems import (
    NonlinearVariationalProblem,
    Settings,
    require_no_follower,
    with_views_split,
)
from adjointfem.model.reading import Reader, split_form
from adjointfem.model.solving import NonlinearVariationalSolver
from adjointfem.tape.recording import get_working_tape, record, stop_annotating


class ThetaMethod:
    """Steps mass(u′, v) + F(u, t; v) = 0 by

        mass(u_new − u_old) / dt + θ F(u_new, t + dt) + (1 − θ) F(u_old, t) = 0.

    ``mass`` is a bilinear form, by default the L2 product. Unknowns absent from it, such as a
    pressure, and the equations that they test, are taken at the new time, as are ``bcs``. ``time``
    is the Constant that stands for t in F and in the conditions. ``dt`` and ``theta`` may be
    Constants, and controls. Further options are those of ``solve``.
    """

    def __init__(
        self,
        F: Any,
        u: Function,
        dt: Any,
        theta: Any = 0.5,
        time: Constant | None = None,
        bcs: Any = None,
        mass: Any = None,
        form_compiler_parameters: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(u, Function):
            raise InputError(f"ThetaMethod advances a Function, not {u!r}.")
        if time is not None and not (isinstance(time, Constant) and not time.ufl_shape):
            raise InputError(f"time must be a scalar Constant, as in Constant(0.0), not {time!r}.")
        self.u, self.time = u, time
        self._dt = Constant(dt) if isinstance(dt, int | float) else as_expression(dt)
        self.theta = as_expression(theta)
        self._dt_operand = _scalar_operand(self._dt, "dt")
        with stop_annotating():
            weight = _scalar_operand(self.theta, "theta").tape_version().value
        if not 0 <= weight <= 1:
            raise InputError(f"theta must lie between 0 and 1, not {weight}.")
        self._old_time = Constant(0.0)
        # A second name for u, which is read before the solve writes to it.
        self._old, euler_size = u.copy(), Constant(1.0)
        residual, euler = self._residuals(F, mass, [(self.theta, self._dt), (1, euler_size)])
        problem = _StepProblem(residual, u, bcs, form_compiler_parameters=form_compiler_parameters)
        problem.euler = _Euler(euler, euler_size, self._old, self._dt_operand, time, float(weight))
        self._solver = NonlinearVariationalSolver(problem, **options)

    def __repr__(self) -> str:
        return f"ThetaMethod({self.u!r}, dt={self._dt}, theta={self.theta})"

    @property
    def dt(self) -> Any:
        """The step size. Assign to it, or to the Constant that was given, to vary it."""
        return self._dt

    @dt.setter
    def dt(self, value: Any) -> None:
        if not hasattr(self._dt, "assign"):
            raise InputError(f"dt is the expression {self._dt}; assign to its constants instead.")
        self._dt.assign(value)

    @taped
    def step(self) -> None:
        """Advance u and the time by one step. On an error, neither is changed."""
        size = self._dt_operand.tape_version()
        if not (math.isfinite(size.value) and size.value > 0):
            raise InputError(f"dt must be positive and finite, not {size.value}.")
        if self.time is None:
            return self._solver.solve()
        if self.time in ufl.corealg.traversal.traverse_unique_terminals(self._dt):
            raise InputError(
                "dt must not be an expression in the time; assign it before each step."
            )
        start = self._old_time.version = self.time.version
        (self.time.version,) = record(Clock(), [start, size])
        try:
            return self._solver.solve()
        except BaseException:
            self.time.version = start
            raise

    def steps(self, count: int) -> Iterator[int]:
        """Take ``count`` steps. The loop's body runs after each step, and belongs to it."""
        if not isinstance(count, int | np.integer) or count < 0:
            raise InputError(
                f"The number of steps must be a whole number from 0 up, not {count!r}."
            )
        for number in get_working_tape().timestepper(range(count)):
            self.step()
            yield number

    def _residuals(self, F: Any, mass: Any, schemes: list[tuple[Any, Any]]) -> list[Any]:
        """The residual of a step, for each pair of a weight θ and a size."""
        u, space = self.u, self.u.space
        trial, test = ufl.TrialFunction(space), ufl.TestFunction(space)
        mass = ufl.inner(trial, test) * dx if mass is None else mass
        F, loads = split_form(F)
        F = with_views_split(ufl.replace(F, {trial: u}), u)
        if not F.empty() and F.arguments() != (test,):
            raise FormError(f"F must be a linear form with a test function in {space}.")
        if not isinstance(mass, ufl.Form) or mass.arguments() != (test, trial):
            raise FormError(f"mass must be a bilinear form on {space}, not {mass}.")
        mass = with_views_split(mass, u)
        tested, evolving = _components_in(mass, u)
        old = self._old
        before = {u: _choose(evolving, old, u)}
        if self.time is not None:
            fixed = [load for _, load in loads if not isinstance(load, PointSource)]
            followers = [*F.coefficients(), *fixed]
            require_no_follower(followers, self.time, "the time")
            before[self.time] = self._old_time

        def residual(theta: Any, dt: Any) -> Any:
            between = {u: theta * u + (1 - theta) * old}
            if self.time is not None:
                between[self.time] = theta * self.time + (1 - theta) * self._old_time
            result = ufl.replace(mass, between | {trial: (u - old) / dt})
            result += ufl.replace(F, {test: _choose(tested, theta * test, test)})
            explicit = _choose(tested, (1 - theta) * test, 0 * test)
            result += ufl.replace(F, before | {test: explicit})
            for weight, load in loads:
                weight = ufl.as_ufl(weight)
                earlier = load.replaced(before) if isinstance(load, PointSource) else load
                result += theta * weight * load
                result += (1 - theta) * ufl.replace(weight, before) * earlier
            return result

        return [residual(*scheme) for scheme in schemes]


class _Euler(NamedTuple):
    """An implicit Euler step's residual with its own size, and the theta step's operands."""

    residual: Any
    size: Constant
    old: Function
    dt: Operand
    time: Constant | None
    theta: float


class _StepProblem(NonlinearVariationalProblem):
    label = "ThetaStep"
    block_type = ThetaStep
    euler: _Euler

    def operation(self, settings: Settings) -> Operation:
        (block, own), euler = super().operation(settings), self.euler
        assert isinstance(block, ThetaStep)
        operands = list(own)

        def position(operand: Operand) -> int:
            if not any(operand is known for known in operands):
                operands.append(operand)
            return [id(known) for known in operands].index(id(operand))

        residual, (coordinates, _, *others) = self._read(split_form(euler.residual)[0]).assembly()
        slots = tuple(None if o is euler.size else position(o) for o in (coordinates, *others))
        old, size = position(euler.old), position(euler.dt)
        times = tuple(n for n, operand in enumerate(operands) if operand is euler.time)
        block.stage = Stage(residual, slots, old, size, times, euler.theta)
        block.first_extra = len(own)
        return Operation(block, operands)


def _scalar_operand(expression: Any, name: str) -> Operand:
    if expression.ufl_shape:
        raise InputError(f"{name} must be one number, but it has shape {expression.ufl_shape}.")
    return expression if isinstance(expression, Constant) else Derived(uniform_value(expression))


def _components_in(mass: Any, u: Function) -> tuple[np.ndarray, np.ndarray]:
    """Which components of the test function, and of the trial function, a bilinear form has."""
    space = u.space
    spans, start = [], 0
    for field, part in zip(space.element, space, strict=True):
        components = np.arange(start, start + part.value_size)
        per_dof = components[:, None] if field.is_nodal else components[None, :]
        spans += list(per_dof) * field.nodes_per_cell
        start += part.value_size
    reader = Reader(space.mesh())
    reader.add_form(mass)
    form = reader.assembly().block.form
    present = np.zeros((2, start), dtype=bool)
    for kernel, region, *_ in form.runs:
        rows_and_columns = np.divmod(kernel.entries, len(spans) * region.cells.shape[2])
        for which, dofs in enumerate(rows_and_columns):
            present[which, np.concatenate([spans[dof] for dof in set(dofs % len(spans))])] = True
    return present[0], present[1]


def _choose(mask: np.ndarray, chosen: Any, other: Any) -> Any:
    """Component by component, ``chosen`` where the mask is true."""
    if mask.all():
        return chosen
    shape = chosen.ufl_shape
    picks = zip(mask, np.ndindex(shape), strict=True)
    components = [(chosen if pick else other)[index] for pick, index in picks]
    array = np.empty(len(components), dtype=object)
    for position, component in enumerate(components):
        array[position] = component
    return ufl.as_tensor(array.reshape(shape).tolist())
