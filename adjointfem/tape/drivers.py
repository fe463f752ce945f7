"""Derivatives in one call, and the adjoints of a whole recording."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from adjointfem.tape.abstract_functional import unwrap_seed
from adjointfem.tape.arguments import frozen, locate
from adjointfem.tape.audit import unrecorded_error
from adjointfem.tape.block import Batches, Block, State, Value
from adjointfem.tape.functional import ReducedFunctional
from adjointfem.tape.graph import Variation
from adjointfem.tape.history import Entry
from adjointfem.tape.program import Program
from adjointfem.tape.replay import AdjointVisitor, Replay
from adjointfem.tape.tape import Tape


def compute_derivative(
    J: Any, m: Any, tape: Tape | None = None, adj_value: Any = 1.0, apply_riesz: bool = False
) -> Any:
    """The derivative (a dual) of J with respect to the controls m, at their initial values."""
    return ReducedFunctional(J, m, tape=tape).derivative(adj_value, apply_riesz)


def compute_gradient(
    J: Any, m: Any, tape: Tape | None = None, adj_value: Any = 1.0, apply_riesz: bool = True
) -> Any:
    """The gradient (a primal) of J with respect to the controls m, at their initial values."""
    return compute_derivative(J, m, tape, adj_value, apply_riesz)


def compute_tlm(J: Any, m: Any, m_dot: Any, tape: Tape | None = None) -> Any:
    """The derivative of J in the direction ``m_dot`` of the controls m."""
    return ReducedFunctional(J, m, tape=tape).tlm(m_dot)


def compute_hessian(
    J: Any,
    m: Any,
    m_dot: Any,
    hessian_input: Any = None,
    tape: Tape | None = None,
    evaluate_tlm: bool = True,
    apply_riesz: bool = False,
) -> Any:
    """The action of the Hessian of J on the direction ``m_dot`` of the controls m."""
    rf = ReducedFunctional(J, m, tape=tape)
    return rf.hessian(m_dot, hessian_input, evaluate_tlm, apply_riesz)


def visit_adjoints(
    J: Any,
    visitor: AdjointVisitor,
    *,
    tape: Tape | None = None,
    adj_value: Any = 1.0,
    select: Callable[[Block], bool] = lambda block: True,
    blocks: Mapping[Entry, Block] | None = None,
    leaves: Mapping[int, Value] | None = None,
) -> Value:
    """Run a reverse sweep from J at the recorded point, under the tape's schedule, and return J.

    ``visitor(entry, step, state, output_adjoints)`` is called, last entry first, after the adjoint
    of each block that feeds J and passes ``select``; copies are skipped. The state is complete, and
    ``step`` is None outside the time loop. Only inputs that lead back to a selected block are
    wanted. ``blocks`` and ``leaves`` replace the blocks of entries and the values of leaves (by
    version number), and then the whole recording is run again first.
    """
    replay = substituted(J, tape=tape, select=select, blocks=blocks, leaves=leaves)
    space = J.tape_space()
    seed = frozen([unwrap_seed(space, adj_value)], (1, *space.shape), "The seed")
    replay.visit_adjoints(visitor, seed)
    return replay.output()


def substituted(
    J: Any,
    *,
    tape: Tape | None = None,
    select: Callable[[Block], bool] | None = None,
    blocks: Mapping[Entry, Block] | None = None,
    leaves: Mapping[int, Value] | None = None,
) -> Replay:
    """The recording of J with some blocks and leaves replaced. ``.output()`` runs it."""
    output, tape = locate(J, tape)
    if output.version.number not in tape.history.producers:
        raise unrecorded_error(len(tape.entries))
    own_leaves = {
        number: np.array(value, np.float64)[()] for number, value in (leaves or {}).items()
    }
    variation = Variation(select, blocks or {}, own_leaves)
    end = tape.history.producers[output.version.number] + 1
    program = Program(tape.history, output, end=end, variation=variation)
    return Replay(tape, program, leaves_trail=select is not None)


def adjoint_solutions(J: Any, *, tape: Tape | None = None, adj_value: Any = 1.0) -> list[Any]:
    """The adjoint field of every solve or time step that J depends on, in forward order."""
    solutions = []

    def collect(entry: Entry, step: int | None, state: State, adjoints: Batches) -> None:
        solutions.append(entry.block.adjoint_solution(state, adjoints))  # type: ignore[attr-defined]

    def is_solve(block: Block) -> bool:
        return hasattr(block, "adjoint_solution")

    visit_adjoints(J, collect, tape=tape, adj_value=adj_value, select=is_solve)
    return solutions[::-1]
