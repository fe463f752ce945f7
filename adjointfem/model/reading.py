"""From a user's forms and expressions to a block and its operands."""

from typing import TYPE_CHECKING, Any, NamedTuple

import ufl

from adjointfem.blocks.assemble import AssembleBlock, InterpolateBlock
from adjointfem.errors import FormError, UnsupportedError
from adjointfem.fem.form import bind
from adjointfem.fem.region import Region
from adjointfem.kernels.elements import Element
from adjointfem.kernels.structure import Extraction
from adjointfem.kernels.template import template_of
from adjointfem.model.measures import tag_of
from adjointfem.model.operation import Operand
from adjointfem.tape.protocol import Taped

if TYPE_CHECKING:
    from adjointfem.model.mesh import Mesh


class Reading(NamedTuple):
    block: AssembleBlock
    operands: list[Operand]


class Reader(Extraction):
    def __init__(self, mesh: "Mesh") -> None:
        if not hasattr(mesh, "domain"):
            raise FormError(f"The form is on {mesh!r}, which is not an adjointfem Mesh.")
        super().__init__(mesh.domain.coordinate_field, mesh.stand_in)
        self.mesh = mesh

    def assembly(self) -> Reading:
        operands, domain = self._checked_operands(), self.mesh.domain
        regions = tuple([domain.region(kind, tag_of(tag)) for kind, tag in self.regions])
        form = bind(template_of(self.structure()), domain, regions)
        shape = (form.size,) if form.template.arguments else ()
        return Reading(AssembleBlock(form, self.literals, shape), operands)

    def interpolation(
        self, target: Element, regions: tuple[Region, ...], shape: tuple[int, ...]
    ) -> Reading:
        if self.argument_spaces:
            raise FormError("An expression with a test or trial function has no values to take.")
        operands = self._checked_operands()
        form = bind(template_of(self.structure(target)), self.mesh.domain, regions)
        return Reading(InterpolateBlock(form, self.literals, shape), operands)

    def _checked_operands(self) -> list[Operand]:
        if self.meshes - {self.mesh}:
            meshes = " and ".join(sorted(map(str, self.meshes | {self.mesh})))
            raise FormError(
                f"Fields from different meshes meet here: {meshes}. Interpolate them onto one."
            )
        for operand in self.operands:
            if not isinstance(operand, Taped):
                raise FormError(f"{operand} is a plain UFL coefficient. Use Function instead.")
        return [self.mesh.geometry, *self.operands]


def chosen_degree(form_compiler_parameters: dict[str, Any] | None) -> int | None:
    """The quadrature degree among a user's options. The other common ones only steer a compiler."""
    options = form_compiler_parameters or {}
    if "quadrature_rule" in options:
        raise UnsupportedError("Choose a quadrature rule on the measure, as in dx(scheme=...).")
    return options.get("quadrature_degree")


def split_form(form: Any) -> tuple[Any, list[tuple[Any, Any]]]:
    """The integrals of a form or a sum of forms, and its (weight, cofunction) pairs."""
    if isinstance(form, ufl.Form):
        return form, []
    if isinstance(form, ufl.Cofunction):
        return ufl.Form([]), [(1, form)]
    if isinstance(form, ufl.ZeroBaseForm | ufl.classes.Zero) or (
        isinstance(form, int | float) and form == 0
    ):
        return ufl.Form([]), []
    if not isinstance(form, ufl.FormSum):
        hint = " Multiply it by dx." if isinstance(form, ufl.core.expr.Expr) else ""
        raise FormError(f"Expected a form, but got the {type(form).__name__} {form}.{hint}")
    integrals, loads = ufl.Form([]), []
    for weight, component in zip(form.weights(), form.components(), strict=True):
        own_integrals, own_loads = split_form(component)
        integrals += weight * own_integrals
        loads += [(weight * own_weight, load) for own_weight, load in own_loads]
    return integrals, loads
