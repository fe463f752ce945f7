"""``assemble``."""

from typing import Any

import numpy as np
import ufl

from adjointfem.errors import FormError, InputError
from adjointfem.model.assignment import combination
from adjointfem.model.conditions import listed_conditions
from adjointfem.model.constant import Constant
from adjointfem.model.function import Cofunction, Function
from adjointfem.model.matrix import Matrix
from adjointfem.model.operation import Operation, taped
from adjointfem.model.reading import Reader, chosen_degree, split_form
from adjointfem.model.space import FunctionSpace
from adjointfem.tape.numbers import AdjFloat
from adjointfem.tape.recording import annotate_tape
from adjointfem.tape.version import Version


@taped
def assemble(
    expr: Any,
    tensor: Any = None,
    bcs: Any = None,
    *,
    form_compiler_parameters: dict[str, Any] | None = None,
    zero_bc_nodes: bool = True,
    diagonal: bool = False,
    mat_type: str | None = None,
    sub_mat_type: str | None = None,
) -> Any:
    """A functional's value, a linear form's Cofunction, or a bilinear form's Matrix.

    The value is an ``AdjFloat`` while recording, and a float otherwise. ``bcs`` zero a
    cofunction's constrained entries, or give a matrix identity rows and columns there. The result
    also goes into ``tensor``. With ``diagonal``, it is a matrix's diagonal, which is not taped.
    """
    degree = chosen_degree(form_compiler_parameters)
    if isinstance(expr, Function):
        result: Any = expr.copy(deepcopy=True)
    elif isinstance(expr, ufl.Action):
        return _pairing(*expr.ufl_operands)
    elif isinstance(expr, ufl.FormSum) and not expr.arguments():
        weights = (Constant(weight).tape_version() for weight in expr.weights())
        terms = zip(map(_number, weights), expr.components(), strict=True)
        options: Any = {"form_compiler_parameters": form_compiler_parameters}
        return sum(weight * assemble(term, **options) for weight, term in terms)
    elif isinstance(expr, ufl.Form) and not expr.empty():
        result = _assemble_integrals(expr, degree, bcs)
    elif isinstance(expr, Matrix):
        result = expr
    else:
        integrals, loads = split_form(expr)
        arguments: Any = expr.arguments() if loads or isinstance(expr, ufl.ZeroBaseForm) else ()
        if integrals.empty() and not arguments:
            return _number(Version(np.float64(0.0)))
        space = arguments[0].ufl_function_space()
        result = Cofunction(space.dual(), assemble_vector(expr, space, degree))
    if isinstance(result, Cofunction):
        for condition in listed_conditions(bcs, result.space):
            (condition.zero if zero_bc_nodes else condition.apply)(result)
    if diagonal:
        if not isinstance(result, Matrix) or not result.test_space.matches(result.trial_space):
            raise FormError(f"Only a square matrix has a diagonal, and the form gives {result!r}.")
        result = Cofunction(result.test_space.dual(), Version(result.to_scipy().diagonal()))
    if tensor is None:
        return result
    if type(tensor) is not type(result):
        raise InputError(f"The result is a {type(result).__name__}, which does not fit {tensor!r}.")
    return tensor.assign(result)


def _assemble_integrals(form: Any, degree: int | None, bcs: Any) -> Any:
    reader = Reader(form.integrals()[0].ufl_domain())
    reader.add_form(form, degree=degree)
    spaces = [reader.argument_spaces[number] for number in sorted(reader.argument_spaces)]
    if len(spaces) > 2:
        raise FormError(f"The form has {len(spaces)} arguments; assemble takes at most two.")
    reading = reader.assembly()
    if len(spaces) == 2:
        return Matrix(form, degree, reading, spaces, listed_conditions(bcs, spaces[0]))
    version = Operation(*reading).run()
    return Cofunction(spaces[0].dual(), version) if spaces else _number(version)


def assemble_vector(form: Any, space: FunctionSpace, degree: int | None = None) -> Version:
    """A sum of linear forms and cofunctions on ``space``."""
    integrals, loads = split_form(form)
    if not integrals.empty():
        loads.append((1, _assemble_integrals(integrals, degree, None)))
    return load_sum(loads, space).run()


def load_sum(loads: list[tuple[Any, Any]], space: FunctionSpace) -> Operation:
    for _, load in loads:
        if not isinstance(load, Cofunction) or not load.space.matches(space):
            raise FormError(f"Expected a linear form on {space}, but one term gives {load!r}.")
    return combination(loads, space)


def _pairing(form: Any, function: Any) -> Any:
    if not isinstance(function, Function):
        raise FormError(f"A linear form acts on a Function, not on {function}.")
    cofunction = Cofunction(function.space.dual(), assemble_vector(form, function.space))
    return _number(np.sum(cofunction.as_array() * function.as_array()).tape_version())


def _number(version: Version) -> Any:
    return AdjFloat.of(version) if annotate_tape() else float(version.value)
