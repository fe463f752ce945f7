"""The cost model. Every choice of solver follows from these constants and from operation counts.

The unit of cost is about a nanosecond of one core. Only the ratios matter.
"""

from math import log2
from typing import NamedTuple

# Banded and block-diagonal matrices.
LARGEST_BANDED_MESH = 5_000
ALWAYS_BANDED_WIDTH = 16
BANDED_WORK_LIMIT = 1e6  # unknowns * width**2
LARGEST_DIAGONAL_BLOCK = 256

# Sparse factorisation.
FACTOR_CALL = 60_000
FACTOR_PER_UNKNOWN = 250
FACTOR_PER_ENTRY = 11.0
FACTOR_PER_FLOP = 0.012
SOLVE_CALL = 25_000
SOLVE_PER_UNKNOWN = 20
SOLVE_PER_ENTRY = 0.45  # for each triangle
BATCH_SHARE = 0.3  # of a single solve, for each right-hand side after the first
LARGEST_ORDERING_RACE = 15_000
LARGEST_FACTOR_BYTES = 64e9


class Direct(NamedTuple):
    """The cost of factorising a matrix and of one solve, and the size of its factors."""

    factor: float
    solve: float
    nbytes: float


def band_is_best(size: int, width: int) -> bool:
    """Whether LAPACK's banded LU beats a sparse factorisation."""
    return width <= ALWAYS_BANDED_WIDTH or size * width**2 <= BANDED_WORK_LIMIT


def direct(size: int, fill: float, flops: float, symmetric: bool) -> Direct:
    """The costs for factors of ``fill`` entries."""
    return Direct(
        FACTOR_CALL + FACTOR_PER_UNKNOWN * size + FACTOR_PER_ENTRY * fill + FACTOR_PER_FLOP * flops,
        SOLVE_CALL + SOLVE_PER_UNKNOWN * size + SOLVE_PER_ENTRY * fill * (2 if symmetric else 1),
        9 * fill,
    )


def guess_direct(size: int, entries: int, dimension: int) -> Direct:
    """The costs before any analysis, from nested dissection of a square or a cube."""
    if dimension == 3:
        coupling = entries / size / 14
        fill = 8 * size ** (4 / 3) * coupling ** (1 / 2)
        flops = 10 * size**2 * coupling ** (2 / 3)
    else:
        coupling = (entries / size / 7) ** (1 / 2)
        fill = 2.2 * size * log2(size + 1) * coupling
        flops = 28 * size**1.5 * coupling
    return direct(size, max(fill, entries / 2), flops, True)
