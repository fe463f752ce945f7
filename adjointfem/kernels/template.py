"""Forms with numbered slots, and the forms derived from them."""

import hashlib
from collections.abc import Callable
from functools import cache, cached_property
from typing import TYPE_CHECKING

from adjointfem.kernels.elements import Element, Field, uniform
from adjointfem.kernels.jit import Kernel, Rows, load_kernels
from adjointfem.kernels.structure import UNKNOWN, Structure

if TYPE_CHECKING:
    from adjointfem.kernels.symbolic import SymbolicForm

_CONDITIONS = frozenset({"EQ", "NE", "LT", "LE", "GT", "GE"})


class Template:
    """A form whose coefficients are slots. It belongs to no mesh and holds no values.

    Its key names it across processes, so UFL runs only when its kernels are not on disk.
    """

    rows: Rows | None = None

    def __init__(
        self,
        description: str,
        structure: Structure,
        slots: tuple[Element, ...],
        arguments: tuple[Element, ...],
        build: Callable[[], "SymbolicForm"],
    ) -> None:
        self.key = hashlib.sha256(description.encode()).hexdigest()[:32]
        self.structure = structure
        self.slots = slots
        self.arguments = arguments
        self._build = build

    @cached_property
    def symbolic(self) -> "SymbolicForm":
        return self._build()

    @cached_property
    def kernels(self) -> list[Kernel]:
        """One kernel for each integrand and quadrature rule. Empty if the form is zero."""
        return load_kernels(self)

    @cached_property
    def slots_read(self) -> tuple[int, ...]:
        """The slots on which the form's value really depends."""
        return tuple(sorted({slot for kernel in self.kernels for slot in kernel.slots}))

    @cached_property
    def is_affine(self) -> bool:
        """Whether this residual is affine in its unknown, so that one linear solve settles it."""
        if UNKNOWN in gradient(self, UNKNOWN).slots_read:
            return False
        # A switch on the unknown leaves no trace in the Jacobian.
        follows_unknown: list[bool] = []
        for name, *data in self.structure.nodes:
            if name[0].isupper():
                follows_unknown.append(any(follows_unknown[operand] for operand in data))
            else:
                follows_unknown.append((name, data) == ("slot", [UNKNOWN]))
            if name in _CONDITIONS and follows_unknown[-1]:
                return False
        return True

    def _derive(
        self,
        step: str,
        new_slots: tuple[Element, ...],
        arguments: tuple[Element, ...],
        build: Callable[[], "SymbolicForm"],
    ) -> "Template":
        return Template(self.key + step, self.structure, self.slots + new_slots, arguments, build)


@cache
def template_of(structure: Structure) -> Template:
    def build() -> "SymbolicForm":
        from adjointfem.kernels.rebuild import rebuild

        return rebuild(structure)

    return Template(repr(structure), structure, structure.slots, structure.arguments, build)


@cache
def acting(form: Template) -> Template:
    """A linear form's value on a test function, or a functional times a number, in a new slot."""
    weight = form.arguments or (uniform(form.slots[0][0].cell),)
    return form._derive("acting", weight, (), lambda: form.symbolic.acting())


@cache
def by_cell(functional: Template) -> Template:
    """Each cell's share of a functional. Two cells share the facet between them equally."""
    cells = (Field("DG", functional.slots[0][0].cell, 0),)
    return functional._derive("by cell", (), (cells,), lambda: functional.symbolic.by_cell(cells))


@cache
def directional(form: Template, slots: tuple[int, ...]) -> Template:
    """The derivative along a direction for each of ``slots``; the directions fill new slots."""
    directions = tuple(form.slots[slot] for slot in slots)
    return form._derive(
        f"along{slots}", directions, form.arguments, lambda: form.symbolic.directional(slots)
    )


@cache
def gradient(form: Template, slot: int) -> Template:
    """The derivative with respect to one slot, as a form with one more argument."""
    arguments = (*form.arguments, form.slots[slot])
    return form._derive(f"gradient{slot}", (), arguments, lambda: form.symbolic.gradient(slot))


@cache
def for_rows(form: Template, rows: Rows) -> Template:
    """The same form, compiled for many values of some slots at once."""
    variant = form._derive(repr(rows), (), form.arguments, lambda: form.symbolic)
    variant.rows = rows
    return variant
