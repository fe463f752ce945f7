"""The one module that calls FFCx: from a part of a form to its loop tree."""

from typing import Any, NamedTuple

import numpy as np
import ufl
from ffcx.analysis import UFLData
from ffcx.codegeneration.backend import FFCXBackend
from ffcx.codegeneration.integral_generator import IntegralGenerator
from ffcx.ir.representation import compute_ir
from ffcx.options import FFCX_DEFAULT_OPTIONS
from ufl import classes

from adjointfem.kernels.elements import Element, basix_element
from adjointfem.kernels.symbolic import Part, SymbolicForm

# FFCx's default would round table entries within 1e-6 of one, and read options from stray files.
_OPTIONS = {name: option[1] for name, option in FFCX_DEFAULT_OPTIONS.items()} | {
    "table_rtol": 1e-14,
    "table_atol": 1e-14,
}


class LoopTree(NamedTuple):
    """Statements that add to ``A``, reading ``coordinate_dofs`` and the slots' dofs in ``w``."""

    body: Any
    slot_offsets: dict[int, int]


def loop_tree(form: SymbolicForm, part: Part, arguments: tuple[Element, ...]) -> LoopTree | None:
    """None if the part vanishes.

    A kernel has one quadrature rule: given two, FFCx may reuse a one-point rule's values in both.
    """
    interpolates = part.rule.kind == "interpolation"
    kind = "cell" if interpolates else part.rule.kind
    position = classes.ExprList(ufl.SpatialCoordinate(form.mesh))
    integrals = []
    for integrand, motions in part.terms:
        for motion in motions:
            integrand = classes.CoordinateDerivative(
                integrand, position, classes.ExprList(motion), classes.ExprMapping()
            )
        integrals.append(ufl.Integral(integrand, kind, form.mesh, "everywhere", {}, None))
    data = ufl.algorithms.compute_form_data(
        ufl.Form(integrals),
        do_apply_function_pullbacks=True,
        do_apply_integral_scaling=not interpolates,
        do_apply_geometry_lowering=True,
        preserve_geometry_types=(classes.Jacobian,),
        do_estimate_degrees=False,
        do_append_everywhere_integrals=False,
    )
    if not data.integral_data:
        return None
    metadata = _rule_metadata(part, arguments)
    (group,) = data.integral_data
    group.integrals[:] = [integral.reconstruct(metadata=metadata) for integral in group.integrals]

    elements = set(ufl.algorithms.analysis.extract_sub_elements(data.unique_sub_elements))
    numbers = {element: n for n, element in enumerate(ufl.algorithms.sort_elements(elements))}
    analysis = UFLData((data,), list(numbers), numbers, list(data.coordinate_elements), [])
    (ir,) = compute_ir(analysis, {}, "kernel", _OPTIONS, False).integrals
    ((cell_type, _),) = ir.expression.integrand
    body = IntegralGenerator(ir, FFCXBackend(ir, _OPTIONS)).generate(cell_type)
    slot_of = {coefficient.count(): slot for slot, coefficient in enumerate(form.coefficients)}
    offsets = ir.expression.coefficient_offsets
    return LoopTree(body, {slot_of[c.count()]: offset for c, offset in offsets.items()})


def _rule_metadata(part: Part, target: tuple[Element, ...]) -> dict[str, Any]:
    kind, degree, scheme = part.rule
    if kind == "interpolation":
        points = basix_element(target[0][degree]).points
        return {
            "quadrature_rule": "custom",
            "quadrature_points": points,
            "quadrature_weights": np.ones(len(points)),
        }
    if scheme == "vertex":
        degree = 1
    name = "Gauss-Jacobi" if scheme == "canonical" else scheme
    return {"quadrature_rule": name, "quadrature_degree": degree}
