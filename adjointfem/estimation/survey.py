"""What an estimate needs to know of a recording as a whole: its mesh, and its mesh sizes."""

import numpy as np

from adjointfem.blocks.assemble import AssembleBlock, InterpolateBlock
from adjointfem.blocks.cell_size import CellSize
from adjointfem.blocks.dirichlet import BoundaryValues
from adjointfem.blocks.solve import SolveBlock
from adjointfem.errors import UnsupportedError
from adjointfem.estimation.recording import Recording
from adjointfem.estimation.spaces import is_uniform
from adjointfem.estimation.twin import blamed_on
from adjointfem.fem.domain import Domain
from adjointfem.fem.form import Form
from adjointfem.tape.block import Block


def form_of(block: Block) -> Form | None:
    """The block's form, unless it only does arithmetic on constants or on values at points."""
    block = block.residual if isinstance(block, SolveBlock) else block
    if not isinstance(block, AssembleBlock) or type(block.form.domain) is not Domain:
        return None
    is_number = isinstance(block, InterpolateBlock) and is_uniform(block.form.template.arguments[0])
    return None if is_number else block.form


def mesh_of(recording: Recording) -> tuple[Domain, np.ndarray]:
    uses = [(entry, form) for entry in recording.entries if (form := form_of(entry.block))]
    if not uses:
        raise UnsupportedError(
            "The goal depends on no recorded solve, assembly or interpolation, so there is no "
            "discretisation error to estimate. Record the whole model."
        )
    first, domain = uses[0][0], uses[0][1].domain
    for entry, form in uses:
        if form.domain is not domain:
            with blamed_on(entry):
                raise UnsupportedError(f"It is on another mesh than {first}; use one mesh.")
    number = recording.original(first.inputs[0])
    values = recording.given.get(number, recording.history.values.get(number))
    return domain, domain.initial_coordinates if values is None else values


def mesh_sizes(recording: Recording) -> dict[int, str]:
    """The versions that hold what UFL calls CellVolume, FacetArea and so on, with those names."""
    sizes, in_slots = {}, set[int]()
    for entry in reversed(recording.entries):
        block, form = entry.block, form_of(entry.block)
        if isinstance(block, CellSize):
            sizes[entry.outputs[0]] = block.name
        elif form and type(block) is AssembleBlock and block.shape and entry.outputs[0] in in_slots:
            is_area = form.template.arguments[0][0].family == "facet"
            sizes[entry.outputs[0]] = "FacetArea" if is_area else "CellVolume"
        elif form or isinstance(block, BoundaryValues):
            load = getattr(block, "load_input", None)
            in_slots.update(number for index, number in enumerate(entry.inputs) if index != load)
    return sizes
