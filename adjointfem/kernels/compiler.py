"""Compiles a template's kernels to one object file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import llvmlite.binding as llvm

from adjointfem.kernels.cell_driver import CellDriver
from adjointfem.kernels.frontend import loop_tree
from adjointfem.kernels.jit import LANES, Kernel, target_machine
from adjointfem.kernels.rebuild import form_errors
from adjointfem.kernels.row_driver import RowDriver
from adjointfem.kernels.template import Template

_RECURSION_LIMIT = 20_000


def compile_template(template: Template) -> tuple[list[Kernel], bytes]:
    kernels: list[Kernel] = []
    functions: list[str] = []
    declarations: set[str] = set()
    with form_errors(), _deep_recursion():
        form = template.symbolic
        for part in form.parts:
            tree = loop_tree(form, part, template.structure.arguments)
            if tree is None:
                continue
            name = f"kernel_{template.key}_{len(kernels)}"
            shape = name, tree, part, template.slots, template.arguments
            driver = (
                CellDriver(*shape) if template.rows is None else RowDriver(*shape, template.rows)
            )
            if not driver.vanishes:
                text, kernel = driver.write()
                functions.append(text)
                kernels.append(kernel)
                declarations |= driver.code.declarations
    return kernels, _object_code([*sorted(declarations), *functions]) if kernels else b""


def _object_code(definitions: list[str]) -> bytes:
    bits = 64 * LANES
    widths = f'"min-legal-vector-width"="{bits}" "prefer-vector-width"="{bits}"'
    attributes = f'attributes #0 = {{ nounwind "probe-stack"="inline-asm" {widths} }}'
    module = llvm.parse_assembly("\n".join([*definitions, attributes]))
    machine = target_machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    return bytes(machine.emit_object(module))


@contextmanager
def _deep_recursion() -> Iterator[None]:
    """UFL recurses over expressions, and a sum of a few hundred terms is an ordinary one."""
    previous = sys.getrecursionlimit()
    sys.setrecursionlimit(max(previous, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(previous)
