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
ANALYSIS_PER_ENTRY = 25  # of the matrix, once for a pattern
FACTOR_CALL = 150_000
FACTOR_PER_UNKNOWN = 40
FACTOR_PER_MATRIX_ENTRY = 4.0  # Scaling and the test of symmetry included.
FACTOR_PER_STORED_ENTRY = 1.5
FACTOR_PER_PASSED_ENTRY = 0.5
FACTOR_PER_PRODUCT = 0.025
SOLVE_CALL = 15_000
SOLVE_PER_UNKNOWN = 4
SOLVE_PER_STORED_ENTRY = 0.3
CACHED_ENTRIES = 3e6  # Those beyond come from main memory, at twice the cost.
BATCH_SHARE = 0.3  # of a single solve, for each right-hand side after the first

# Iterations.
CSR_PER_ENTRY = 0.45  # a product by SciPy
PRODUCT_PER_NODE = 1.0  # a compiled product
PRODUCT_PER_BLOCK = 0.25
PRODUCT_PER_ENTRY = 0.12
ITERATION_CALL = 12_000
ITERATION_PER_UNKNOWN = 0.7
MULTIGRID_VECTOR_WORK = 1.0  # in products
OLD_FACTORS_RATE = 0.6  # iterations per digit
LANES = 8  # right-hand sides that iterate together
LANES_COST = 2.7  # of one
SMALLEST_BATCH = 3

# Policy.
ALWAYS_FACTORIZE = 3e5  # Up to this cost, every matrix is factorised.
ALWAYS_FACTORIZE_LINEAR = 5e6  # The same where there is no Newton iteration.
MODEST_FACTORIZATION = 2e8  # Up to this cost, a family's first matrix is.
FIRST_EXPECTED_SOLVES = 6  # with one matrix
SECOND_ORDER_SOLVES = 10  # with a matrix that serves Hessian actions
FIRST_HORIZON = 20  # solves that share the cost of a first preconditioner
CHEAP_RENT = 2.0  # An iteration within this factor of a triangular solve is never replaced.
COMPILER_TOLL = 3e7  # Factorisations must have cost this much before the iterations are compiled.
LARGEST_FACTOR_SHARE = 0.7  # of the memory budget, while an iteration works
HOARDED_BYTES, HOARDED_FACTORS = 32e6, 2
HOARDING_PENALTY = 6.0  # on the cost of factors, once those of a pattern exceed both
# An iteration is stopped at a multiple of its expected cost: the larger if factors are dear.
ALLOWANCE, LARGEST_ALLOWANCE = 4.0, 15.0
OVERSIZE_PENALTY = 5.0  # on the cost of factors above that share
FREE_ITERATIONS = 5
MOST_ITERATIONS = 5000
MOST_TRIALS = 6


class Method(NamedTuple):
    """A compiled preconditioner, before anything has been measured.

    It needs ``rate + growth * sqrt(condition number)`` iterations for each digit.
    """

    rate: float
    growth: float
    vector_factor: float  # on the rate, for a field of several components
    products: float  # the cost of applying it
    setup_per_entry: float
    setup_per_unknown: float


ILU = Method(
    rate=0.3, growth=0.2, vector_factor=2.4, products=1.5, setup_per_entry=8, setup_per_unknown=30
)
MULTIGRID = Method(
    rate=1.2, growth=0, vector_factor=1.4, products=5.5, setup_per_entry=100, setup_per_unknown=500
)
RATE_PER_DEGREE = 0.4


class Direct(NamedTuple):
    """The cost of factorising a matrix and of one solve, and the size of its factors."""

    factor: float
    solve: float
    nbytes: float


def band_is_best(size: int, width: int) -> bool:
    """Whether LAPACK's banded LU beats a sparse factorisation."""
    return width <= ALWAYS_BANDED_WIDTH or size * width**2 <= BANDED_WORK_LIMIT


def direct(
    size: int, entries: int, stored: float, passed: float, products: float, sides: int
) -> Direct:
    """The costs of a tree of fronts with these counts on each side; see ``Tree.counts``."""
    per_side = (
        FACTOR_PER_STORED_ENTRY * stored
        + FACTOR_PER_PASSED_ENTRY * passed
        + FACTOR_PER_PRODUCT * products
    )
    once = FACTOR_CALL + FACTOR_PER_UNKNOWN * size + FACTOR_PER_MATRIX_ENTRY * entries
    solve = (
        SOLVE_CALL
        + SOLVE_PER_UNKNOWN * size
        + SOLVE_PER_STORED_ENTRY * (stored + max(stored - CACHED_ENTRIES, 0))
    )
    return Direct(once + sides * per_side, solve, 8 * sides * stored + 60 * size)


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
    stored = max(fill, entries / 2) + 10 * size
    cost = direct(size, entries, stored, 2 * stored, flops / 2, 1)
    return cost._replace(factor=cost.factor + ANALYSIS_PER_ENTRY * entries)


def block_product(size: int, blocks: float, block_size: int) -> float:
    """The cost of a compiled product with a block matrix."""
    per_block = PRODUCT_PER_BLOCK + PRODUCT_PER_ENTRY * block_size**2
    return PRODUCT_PER_NODE * size / block_size + per_block * blocks


def iteration(size: int, product: float, preconditioner_products: float) -> float:
    """The cost of one Krylov iteration."""
    return ITERATION_CALL + ITERATION_PER_UNKNOWN * size + product * (1 + preconditioner_products)


def setup(method: Method, size: int, entries: int) -> float:
    """The cost of building a preconditioner."""
    return FACTOR_CALL + method.setup_per_entry * entries + method.setup_per_unknown * size


def rate(method: Method, condition: float, block_size: int, degree: int) -> float:
    """The iterations for each digit that a method is first expected to need."""
    elliptic = method.growth * condition**0.5 if method.growth else method.rate
    factor = (method.vector_factor if block_size > 1 else 1) * (1 + RATE_PER_DEGREE * (degree - 1))
    return method.rate + method.growth * condition**0.5 + elliptic * (factor - 1)


def lane_groups(columns: int) -> float:
    """The cost of iterating on a batch, as a multiple of that of one right-hand side."""
    return columns if columns < SMALLEST_BATCH else LANES_COST * -(-columns // LANES)


def allowance(expected: float, direct: float) -> float:
    """What an iteration may spend, given what it and a direct solve are expected to cost."""
    patient = min(LARGEST_ALLOWANCE * expected, direct)
    return min(max(ALLOWANCE * expected, patient), 1.5 * direct)
