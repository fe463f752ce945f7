"""Recording, and the sweeps that differentiate a recording."""

from adjointfem.tape.abstract_functional import AbstractReducedFunctional
from adjointfem.tape.block import Block, LinearBlock, State
from adjointfem.tape.control import Control, ControlList
from adjointfem.tape.drivers import (
    adjoint_solutions,
    compute_derivative,
    compute_gradient,
    compute_hessian,
    compute_tlm,
    substituted,
    visit_adjoints,
)
from adjointfem.tape.finite import NonFiniteError
from adjointfem.tape.functional import ReducedFunctional
from adjointfem.tape.recording import (
    annotate_tape,
    continue_annotation,
    get_working_tape,
    no_annotations,
    pause_annotation,
    set_working_tape,
    stop_annotating,
)
from adjointfem.tape.tape import Tape

__all__ = [
    "AbstractReducedFunctional",
    "Block",
    "Control",
    "ControlList",
    "LinearBlock",
    "NonFiniteError",
    "ReducedFunctional",
    "State",
    "Tape",
    "adjoint_solutions",
    "annotate_tape",
    "compute_derivative",
    "compute_gradient",
    "compute_hessian",
    "compute_tlm",
    "continue_annotation",
    "get_working_tape",
    "no_annotations",
    "pause_annotation",
    "set_working_tape",
    "stop_annotating",
    "substituted",
    "visit_adjoints",
]
