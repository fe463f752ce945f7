"""How the tape reads and makes functions, and measures them."""

from functools import cached_property
from typing import Any

import numpy as np
import ufl

from adjointfem.errors import FormError, InputError
from adjointfem.fem.operator import operator_of
from adjointfem.linalg import SolverOptions
from adjointfem.model.field import DiscreteField
from adjointfem.model.function import Cofunction, Function
from adjointfem.model.reading import Reader
from adjointfem.model.space import FunctionSpace
from adjointfem.tape.block import Batch, Value
from adjointfem.tape.numbers import ArraySpace, as_version
from adjointfem.tape.protocol import InnerProduct, ValueSpace
from adjointfem.tape.recording import no_annotations
from adjointfem.tape.version import Version


def value_space(field: DiscreteField) -> "FieldValues":
    return FieldValues(field.space, holds_cofunctions=isinstance(field, Cofunction))


class FieldValues(ValueSpace):
    def __init__(self, space: FunctionSpace, *, holds_cofunctions: bool = False) -> None:
        self.space = space
        self.shape = (space.dim(),)
        self._holds_cofunctions = holds_cofunctions

    def unwrap(self, given: Any) -> Value:
        return self._unwrap(given, self._holds_cofunctions)

    def unwrap_dual(self, given: Any) -> Value:
        return self._unwrap(given, not self._holds_cofunctions)

    def primal(self, value: Value) -> Any:
        return self._wrap(value, self._holds_cofunctions)

    def dual(self, value: Value) -> Any:
        return self._wrap(value, not self._holds_cofunctions)

    def _wrap(self, value: Value, cofunction: bool) -> Any:
        space = self.space.dual() if cofunction else self.space
        return Function(space, Version(np.array(value, dtype=np.float64).reshape(self.shape)))

    @no_annotations
    def _unwrap(self, given: Any, cofunction: bool) -> Value:
        expected = Cofunction if cofunction else Function
        if isinstance(given, DiscreteField):
            if not isinstance(given, expected) or not given.space.matches(self.space):
                is_other_kind = given.space.matches(self.space)
                remedy = "Use .riesz_representation()." if is_other_kind else "Interpolate it."
                raise InputError(
                    f"Expected a {expected.__name__} on {self.space}, but got {given!r}. {remedy}"
                )
            return given.tape_version().value
        if not isinstance(given, ufl.core.expr.Expr):
            given = as_version(given).value
        return Function(self.space, given).tape_version().value

    def inner_product(self, riesz_map: Any) -> InnerProduct:
        if isinstance(riesz_map, str) and riesz_map == "l2":
            return ArraySpace(self.shape).inner_product("l2")
        product = FormProduct(self.space, inner_product_form(self.space, riesz_map))
        return DualProduct(product) if self._holds_cofunctions else product


def inner_product_form(space: FunctionSpace, riesz_map: Any) -> Any:
    if isinstance(riesz_map, ufl.Form):
        spaces = [argument.ufl_function_space() for argument in riesz_map.arguments()]
        if len(spaces) != 2 or not all(space.matches(other) for other in spaces):
            raise FormError(
                f"A Riesz map must be a bilinear form on {space}, but it is on {spaces}."
            )
        return riesz_map
    if not isinstance(riesz_map, str) or riesz_map not in ("L2", "H1"):
        raise InputError(f"A Riesz map is 'L2', 'l2', 'H1' or a bilinear form, not {riesz_map!r}.")
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    integrand = ufl.inner(u, v)
    if riesz_map == "H1":
        integrand += ufl.inner(ufl.grad(u), ufl.grad(v))
    return integrand * ufl.dx


class FormProduct(InnerProduct):
    """The matrix of a bilinear form, with the values that its coefficients have now."""

    @no_annotations
    def __init__(self, space: FunctionSpace, form: Any) -> None:
        reader = Reader(space.mesh())
        reader.add_form(form)
        block, operands = reader.assembly()
        self._values = [operand.tape_version().value for operand in operands] + [*block.literals]
        self._operator = operator_of(block.form, np.empty(0, dtype=np.intp), SolverOptions())

    @cached_property
    def _matrix(self) -> Any:
        assembler = self._operator.assembler
        return assembler.to_scipy(assembler.assemble(self._values))

    def apply(self, primal: Batch) -> Batch:
        return np.ascontiguousarray((self._matrix @ primal.T).T)

    def solve(self, dual: Batch) -> Batch:
        return self._operator.system(self._values).solve(np.ascontiguousarray(dual))

    def diagonal(self) -> Value:
        return self._matrix.diagonal()


class DualProduct(InnerProduct):
    """M⁻¹, which measures cofunctions. Its diagonal is estimated from that of M."""

    def __init__(self, product: InnerProduct) -> None:
        self._product = product

    def apply(self, primal: Batch) -> Batch:
        return self._product.solve(primal)

    def solve(self, dual: Batch) -> Batch:
        return self._product.apply(dual)

    def diagonal(self) -> Value:
        return 1 / self._product.diagonal()
