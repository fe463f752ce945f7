"""L2 projection, and the Riesz maps between functions and cofunctions."""

from typing import Any

import ufl

from adjointfem.model.assembly import assemble
from adjointfem.model.conditions import homogenize, listed_conditions
from adjointfem.model.constant import as_expression
from adjointfem.model.foreign_load import projection_load
from adjointfem.model.function import Cofunction, Function
from adjointfem.model.interpolation import require_shape
from adjointfem.model.measures import dx
from adjointfem.model.operation import taped
from adjointfem.model.problems import LinearVariationalProblem
from adjointfem.model.sampling import meshes_of
from adjointfem.model.solving import settings_from, solve
from adjointfem.model.space import require_space
from adjointfem.model.values import inner_product_form


@taped
def project(
    v: Any,
    V: Any = None,
    bcs: Any = None,
    solver_parameters: dict[str, Any] | None = None,
    form_compiler_parameters: dict[str, Any] | None = None,
    use_slate_for_inverse: bool = True,
    quadrature_degree: int | None = None,
    name: str | None = None,
) -> Function:
    """The L2 projection of the expression ``v`` onto the space, or into the function, ``V``."""
    result = V if isinstance(V, Function) else Function(require_space(V, "project"), name=name)
    space, expression = result.space, as_expression(v)
    require_shape(expression, space, "The projected expression")
    if meshes_of(expression) - {space.mesh()}:
        load = projection_load(expression, space, quadrature_degree)
    else:
        measure = dx(domain=space.mesh(), degree=quadrature_degree)
        load = ufl.inner(expression, ufl.TestFunction(space)) * measure
    problem = LinearVariationalProblem(
        inner_product_form(space, "L2"),
        0 if isinstance(expression, ufl.classes.Zero) else load,
        result,
        bcs,
        form_compiler_parameters=form_compiler_parameters,
    )
    problem.label = "Project"
    result.storage.write(problem.operation(settings_from(solver_parameters)).run())
    return result


def _is_euclidean(riesz_map: Any) -> bool:
    return isinstance(riesz_map, str) and riesz_map == "l2"


def lift(cofunction: Cofunction, riesz_map: Any, bcs: Any) -> Function:
    space = cofunction.space
    result, conditions = Function(space), homogenize(listed_conditions(bcs, space))
    if _is_euclidean(riesz_map):
        result.assign(cofunction.as_array())
        for condition in conditions:
            condition.zero(result)
    else:
        solve(inner_product_form(space, riesz_map) == cofunction, result, conditions)
    return result


def lower(function: Function, riesz_map: Any) -> Cofunction:
    if _is_euclidean(riesz_map):
        return Cofunction(function.space.dual(), function.as_array())
    return assemble(inner_product_form(function.space, riesz_map)) @ function  # type: ignore[no-any-return]
