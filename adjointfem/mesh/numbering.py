"""The compiled loop that numbers edges and faces."""

import numba
import numpy as np
from numba.core.registry import cpu_target

# Every script builds a mesh, so Numba starts up with the import and not inside the first model.
cpu_target.target_context.refresh()


def number_entities(
    cells: np.ndarray, local: np.ndarray, num_vertices: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Number the entities that the rows of `local` pick from each cell, by lowest vertex.

    A use of an entity is `cell * len(local) + local number`. Returns the entity of every use, the
    first two uses of every entity (-1 for none), and some entity with a third use (or -1).
    """
    uses = len(cells) * len(local)
    numbers = np.empty(uses, dtype=np.int32)
    # Sized for the worst case; pages that are never written take no memory.
    sides = np.empty((uses, 2), dtype=np.int32)
    scratch = np.empty((3, uses), dtype=np.int32)
    ends = np.zeros(num_vertices + 1, dtype=np.int32)
    newest = np.full(num_vertices + 1, -1, dtype=np.int32)
    count, crowded = _number(cells, local, numbers, sides, scratch, ends, newest)
    del scratch
    return numbers.reshape(len(cells), len(local)), sides[:count].copy(), crowded


@numba.njit(cache=True)
def _number(
    cells: np.ndarray,
    local: np.ndarray,
    numbers: np.ndarray,
    sides: np.ndarray,
    scratch: np.ndarray,
    ends: np.ndarray,
    newest: np.ndarray,
) -> tuple[int, int]:
    """Bucket the uses by lowest vertex; within a bucket, chain entities by second lowest.

    The three lowest vertices identify an entity, so the cost is linear and nothing is sorted.
    """
    bucket, older, third_of = scratch[0], scratch[1], scratch[2]
    per_cell, width = local.shape
    absent = len(ends) - 1
    for cell in range(len(cells)):
        for entity in range(per_cell):
            lowest = absent
            for corner in range(width):
                lowest = min(lowest, cells[cell, local[entity, corner]])
            numbers[cell * per_cell + entity] = lowest
            ends[lowest + 1] += 1
    for vertex in range(absent):
        ends[vertex + 1] += ends[vertex]
    for use in range(len(numbers)):
        bucket[ends[numbers[use]]] = use
        ends[numbers[use]] += 1

    count, crowded, start = 0, -1, 0
    for lowest in range(absent):
        base = count
        for position in range(start, ends[lowest]):
            use = bucket[position]
            cell = use // per_cell
            entity = use - cell * per_cell
            second, third = absent, absent
            for corner in range(width):
                vertex = cells[cell, local[entity, corner]]
                if vertex != lowest:
                    third = min(third, max(second, vertex))
                    second = min(second, vertex)
            found = newest[second]
            while found >= base and third_of[found - base] != third:
                found = older[found - base]
            if found < base:
                found = count
                count += 1
                older[found - base], third_of[found - base] = newest[second], third
                newest[second] = found
                sides[found, 0], sides[found, 1] = use, -1
            elif sides[found, 1] < 0:
                sides[found, 1] = use
            else:
                crowded = found
            numbers[use] = found
        start = ends[lowest]
    return count, crowded
