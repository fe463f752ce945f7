"""Turns a structure back into UFL on placeholders, and fixes its quadrature rules."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ufl
from ufl import classes
from ufl.algorithms import estimate_total_polynomial_degree
from ufl.algorithms.apply_algebra_lowering import apply_algebra_lowering
from ufl.algorithms.apply_derivatives import apply_derivatives
from ufl.algorithms.apply_integral_scaling import compute_integrand_scaling_factor
from ufl.algorithms.check_arities import ArityMismatch, check_integrand_arity
from ufl.algorithms.remove_complex_nodes import remove_complex_nodes

from adjointfem.errors import AdjointFEMError, FormError, UnsupportedError
from adjointfem.kernels.elements import coordinate_element, ufl_element
from adjointfem.kernels.motions import peel_shape_derivatives
from adjointfem.kernels.structure import UNKNOWN, Integral, Structure
from adjointfem.kernels.symbolic import (
    Part,
    Rule,
    SymbolicForm,
    Term,
    space_of,
)

MAX_QUADRATURE_DEGREE = 100
_SAME_ON_BOTH_SIDES = (
    classes.SpatialCoordinate,
    classes.FacetArea,
    classes.MinFacetEdgeLength,
    classes.MaxFacetEdgeLength,
)


@contextmanager
def form_errors() -> Iterator[None]:
    """Report what UFL and FFCx reject as errors of ours."""
    try:
        yield
    except AdjointFEMError:
        raise
    except ArityMismatch as error:
        raise FormError(
            "Every term of a form must be linear in the same test and trial functions. Split a "
            "linear equation with lhs(F) == rhs(F); write a nonlinear one with a Function in "
            f"place of the trial function. UFL says: {error}"
        ) from None
    except ValueError as error:
        hint = " In dS, write f('+'), avg(f) or jump(f)." if "restrict" in str(error) else ""
        raise FormError(f"The form cannot be compiled: {error}{hint}") from error
    except (NotImplementedError, RuntimeError) as error:
        raise UnsupportedError(f"The form holds something unsupported: {error}") from error


def rebuild(structure: Structure) -> SymbolicForm:
    mesh = ufl.Mesh(coordinate_element(structure.slots[0][0]))
    spaces = [space_of(mesh, element) for element in structure.slots]
    spaces[0] = ufl.FunctionSpace(mesh, mesh.ufl_coordinate_element())
    coefficients = tuple(map(ufl.Coefficient, spaces))
    arguments = [ufl.Argument(space_of(mesh, e), n) for n, e in enumerate(structure.arguments)]
    has_trial = ("trial",) in structure.nodes
    if has_trial:
        arguments.append(ufl.Argument(spaces[UNKNOWN], 1))
    expressions = _expressions(structure, mesh, coefficients, arguments)
    if structure.integrals and structure.integrals[0].kind == "interpolation":
        expression = expand(expressions[structure.integrals[0].root])
        parts = _interpolation_parts(structure, mesh, expression, arguments[0])
    else:
        parts = _integral_parts(structure, mesh, expressions, coefficients, arguments)
    form = SymbolicForm(mesh, coefficients, tuple(arguments), parts)
    return form.substituted(arguments[1], coefficients[UNKNOWN]) if has_trial else form


def _expressions(
    structure: Structure, mesh: Any, coefficients: tuple[Any, ...], arguments: list[Any]
) -> list[Any]:
    first_literal = len(coefficients) - sum(node[0] == "literal" for node in structure.nodes)
    free: dict[int, Any] = defaultdict(classes.Index)

    def zero(shape: tuple[int, ...], indices: tuple[int, ...], sizes: tuple[int, ...]) -> Any:
        pairs = sorted(zip((free[i].count() for i in indices), sizes, strict=True))
        return classes.Zero(shape, tuple(i for i, _ in pairs), tuple(n for _, n in pairs))

    makers: dict[str, Any] = {
        "slot": coefficients.__getitem__,
        "literal": lambda number: coefficients[first_literal + number],
        "number": ufl.as_ufl,
        "argument": lambda number: arguments[min(number, len(arguments) - 1)],
        "trial": lambda: arguments[1],
        "geometry": lambda name: getattr(classes, name)(mesh),
        "tensor": lambda name, size: getattr(classes, name)(size),
        "label": lambda _: classes.Label(),
        "zero": zero,
        "indices": lambda *indices: classes.MultiIndex(
            tuple(classes.FixedIndex(i) if i >= 0 else free[i] for i in indices)
        ),
    }
    built: list[Any] = []
    for name, *data in structure.nodes:
        if name in makers:
            built.append(makers[name](*data))
        else:
            built.append(getattr(classes, name)(*(built[operand] for operand in data)))
    return built


def expand(expression: Any) -> Any:
    return apply_derivatives(remove_complex_nodes(apply_algebra_lowering(expression)))


def _interpolation_parts(
    structure: Structure, mesh: Any, expression: Any, test: Any
) -> tuple[Part, ...]:
    """Pair each field's components, pulled back to the reference cell, with its dofs."""
    values, tests = components(expression), components(test)
    parts = []
    for number, field in enumerate(structure.arguments[0]):
        size = math.prod(ufl_element((field,)).reference_value_shape)
        physical = size if field.is_nodal else mesh.geometric_dimension
        value, values = ufl.as_vector(values[:physical]), values[physical:]
        dofs, tests = ufl.as_vector(tests[:size]), tests[size:]
        if field.family == "N1curl":
            value = ufl.Jacobian(mesh).T * value
        elif not field.is_nodal:
            value = ufl.JacobianDeterminant(mesh) * ufl.JacobianInverse(mesh) * value
        integrand = expand(sum(value[i] * dofs[i] for i in range(size)))
        if not isinstance(integrand, classes.Zero):
            rule = Rule("interpolation", number, "default")
            parts.append(Part(rule, (number,), (Term(integrand),)))
    return tuple(parts)


def components(tensor: Any) -> list[Any]:
    shape = tensor.ufl_shape
    return (
        [tensor[index] for index in ufl.permutation.compute_indices(shape)] if shape else [tensor]
    )


def _integral_parts(
    structure: Structure,
    mesh: Any,
    expressions: list[Any],
    coefficients: tuple[Any, ...],
    arguments: list[Any],
) -> tuple[Part, ...]:
    two_sided = {
        coefficient
        for coefficient, element in zip(coefficients, structure.slots, strict=True)
        if all(field.family in ("P", "R", "facet") for field in element)
    }
    groups: dict[Integral, list[Term]] = defaultdict(list)
    for integral in structure.integrals:
        integrand, motions = peel_shape_derivatives(expressions[integral.root])
        integrand = integral.sign * expand(integrand)
        if isinstance(integrand, classes.Zero):
            continue
        # The right-hand side of a == L is the one group without the trial function.
        expected = arguments[:1] if integral.sign < 0 else arguments
        check_integrand_arity(integrand, [a for a in expected if all(a is not m for m in motions)])
        if integral.kind == "interior_facet":
            integrand = _restrict_by_default(integrand, two_sided, {})
        groups[integral._replace(root=0, sign=1)].append(Term(integrand, motions))

    by_rule: dict[tuple[Rule, int], list[Term]] = defaultdict(list)
    for group, terms in groups.items():
        degree = _estimate_degree(terms, group.kind, mesh) if group.degree is None else group.degree
        if degree > MAX_QUADRATURE_DEGREE:
            raise FormError(
                f"The form needs quadrature of degree {degree}, and the limit is "
                f"{MAX_QUADRATURE_DEGREE}. Choose a degree, as in dx(degree=6)."
            )
        degree = min(degree + group.margin, MAX_QUADRATURE_DEGREE)
        by_rule[Rule(group.kind, degree, group.scheme), group.region] += terms
    regions: dict[tuple[Rule, tuple[Term, ...]], list[int]] = defaultdict(list)
    for (rule, region), terms in by_rule.items():
        regions[rule, tuple(terms)].append(region)
    return tuple(Part(rule, tuple(found), terms) for (rule, terms), found in regions.items())


def _estimate_degree(terms: list[Term], kind: str, mesh: Any) -> int:
    integral = ufl.Integral(terms[0].integrand, kind, mesh, "everywhere", {}, None)
    _, scaling_degree = compute_integrand_scaling_factor(integral)
    return int(scaling_degree) + max(
        estimate_total_polynomial_degree(term.integrand)
        + sum(motion.ufl_element().embedded_superdegree for motion in term.motions)
        for term in terms
    )


def _restrict_by_default(expression: Any, two_sided: set[Any], done: dict[int, Any]) -> Any:
    """Give a side to what needs none, because the directions that will replace it do need one."""
    if id(expression) not in done:
        result = expression
        if expression._ufl_is_terminal_:
            if expression in two_sided or isinstance(expression, _SAME_ON_BOTH_SIDES):
                result = expression("+")
        elif not isinstance(expression, classes.Restricted | classes.Grad):
            operands = (_restrict_by_default(o, two_sided, done) for o in expression.ufl_operands)
            result = expression._ufl_expr_reconstruct_(*operands)
        done[id(expression)] = result
    return done[id(expression)]
