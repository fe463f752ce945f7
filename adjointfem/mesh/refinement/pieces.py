"""The result of cutting cells, before it is given geometry and tags."""

from dataclasses import dataclass

import numpy as np

# The memory that refinement needs at its peak, for each edge of each fine cell.
REFINEMENT_BYTES = 64


@dataclass
class Pieces:
    """Fine cells, grouped by ascending parent, with vertices in any order and numbering.

    `coordinates` (cells, vertices, tdim) places the vertices in the parent's reference cell.
    `states` is set by bisection, whose order of vertices then matters.
    """

    cells: np.ndarray
    parents: np.ndarray
    coordinates: np.ndarray
    states: np.ndarray | None = None
