"""One step of the theta method."""

from typing import NamedTuple

from adjointfem.blocks.assemble import AssembleBlock
from adjointfem.blocks.solve import SolveBlock


class Stage(NamedTuple):
    """The residual of an implicit Euler step of any size, for the equation of a theta step.

    The integers are inputs of the theta step. ``operands`` fill the residual's slots other than the
    unknown, with None for the size of the Euler step. ``times`` hold the new time.
    """

    residual: AssembleBlock
    operands: tuple[int | None, ...]
    old: int
    size: int
    times: tuple[int, ...]
    theta: float


class ThetaStep(SolveBlock):
    """A solve whose ``stage`` lets an error estimate integrate the same step more accurately.

    The inputs from ``first_extra`` on serve only that stage, and have no derivative.
    """

    stage: Stage
    first_extra: int

    def is_differentiable(self, index: int) -> bool:
        return index < self.first_extra and super().is_differentiable(index)
