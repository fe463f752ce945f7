"""Attributes that scripts for other libraries use, each with an error that names what to write."""

from typing import Any

from adjointfem.errors import UnsupportedError
from adjointfem.model.conditions import DirichletBC
from adjointfem.model.constant import Constant
from adjointfem.model.field import Dat, DiscreteField
from adjointfem.model.matrix import Matrix
from adjointfem.model.mesh import Mesh
from adjointfem.model.nullspace import VectorSpaceBasis
from adjointfem.model.solving import NonlinearVariationalSolver
from adjointfem.model.space import FunctionSpace
from adjointfem.tape import Control, ReducedFunctional, Tape
from adjointfem.tape.protocol import Taped

_REMEDIES: dict[type, dict[str, str]] = {
    Mesh: {
        "cell_sizes hmin hmax": "Interpolate CellDiameter(mesh) into a 'DG', 0 space.",
        "exterior_facets": "Tags are in .facet_tags, and .mark_facets(tag, where) adds one.",
        "init": "Leave the call out: a mesh is ready when it is made.",
    },
    FunctionSpace: {
        "dof_count node_count": "Use .dim(), or .data_shape for the nodes and components.",
        "split subfunctions": "Use .subspaces or .sub(i).",
        "tabulate_dof_coordinates dofmap": "Use .dof_coordinates().",
    },
    DiscreteField: {
        "split": "Use .subfunctions for views of the fields, or split(w) in forms.",
        "vector compute_vertex_values": "Use .dat.data, or .as_array() for taped values.",
    },
    Dat: {"vec vec_ro vec_wo norm": "Use .data or .data_ro, which are NumPy arrays."},
    Constant: {"dat": "Read it with float(c) or .values(), and write it with .assign."},
    Matrix: {"petscmat array": "Use .to_scipy(), or .M.values for a dense array."},
    DirichletBC: {"set": "Use .reconstruct(g=value).apply(u)."},
    VectorSpaceBasis: {"orthogonalize": "Pass the basis to solve as nullspace=."},
    NonlinearVariationalSolver: {
        "snes": "A failure raises SolverError, and 'snes_monitor' reports the iterations.",
        "parameters": "Pass solver_parameters= when the solver is made.",
    },
    Taped: {"block_variable": "Use Control(u).tape_value(), compute_derivative or compute_tlm."},
    Control: {"data": "Use .tape_value()."},
    ReducedFunctional: {"optimize_tape": "Leave the call out: a functional prunes its tape."},
    Tape: {"reset_variables reset_tlm_values": "Leave the call out: sweeps share no state."},
}


class ReplacedAttributeError(UnsupportedError, AttributeError):
    """An attribute that another library has, and that has a replacement here."""


def _refusal(name: str, remedy: str) -> property:
    def refuse(self: Any) -> None:
        raise ReplacedAttributeError(f"{type(self).__name__} has no '{name}'. {remedy}")

    return property(refuse)


def name_replacements() -> None:
    for owner, remedies in _REMEDIES.items():
        for names, remedy in remedies.items():
            for name in names.split():
                setattr(owner, name, _refusal(name, remedy))
