"""A balanced tree of bounding boxes over the cells."""

from dataclasses import dataclass
from functools import cache

import basix
import numpy as np

from adjointfem.mesh.arrays import chunks
from adjointfem.mesh.reference import (
    DIMENSIONS,
    reference_nodes,
    reference_vertices,
    shape_functions,
)

_LEAF_SIZE = 8
_ROUNDING = 16 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class BoxTree:
    """A complete binary tree. Node 1 is the root, and node k has the children 2k and 2k + 1.

    `leaves` lists each leaf's cells. A box is three rows: its lower corner, its upper corner, and
    the largest extent of a cell inside it, which scales a search's tolerance. A cell's own box has
    one more column, for its `thin_directions`: slanted thin cells have boxes that overlap widely.
    """

    leaves: np.ndarray
    boxes: np.ndarray
    cell_boxes: np.ndarray
    thin_directions: np.ndarray


def build_tree(cell_type: str, degree: int, points: np.ndarray, cell_nodes: np.ndarray) -> BoxTree:
    """Split at medians, so that the depth does not depend on how the mesh is graded."""
    cell_boxes, thin_directions = _cell_boxes(cell_type, degree, points, cell_nodes)
    depth = ((len(cell_nodes) - 1) // _LEAF_SIZE).bit_length()
    # A few cells are listed twice, to fill every leaf.
    slots = -(-len(cell_nodes) // 2**depth) * 2**depth
    order = np.arange(slots) * len(cell_nodes) // slots
    centres = (cell_boxes[:, 0, :-1] + cell_boxes[:, 1, :-1]).T.take(order, axis=1)
    for level in range(depth):
        nodes = np.arange(2**level)
        groups = centres.reshape(len(centres), len(nodes), -1)
        keys = groups[np.ptp(groups, axis=2).argmax(axis=0), nodes]
        halves = np.argpartition(keys, keys.shape[1] // 2, axis=1)
        moves = (halves + nodes[:, None] * keys.shape[1]).ravel()
        order, centres = order.take(moves), centres.take(moves, axis=1)

    leaves = order.reshape(2**depth, -1)
    boxes = np.zeros((2 * len(leaves), *cell_boxes.shape[1:]))
    boxes[len(leaves) :] = cell_boxes.take(leaves[:, 0], 0)
    for column in leaves.T[1:]:
        boxes[len(leaves) :] = _union(boxes[len(leaves) :], cell_boxes.take(column, 0))
    for level in reversed(range(depth)):
        children = boxes[2 ** (level + 1) : 2 ** (level + 2)]
        boxes[2**level : 2 ** (level + 1)] = _union(children[::2], children[1::2])
    return BoxTree(leaves.astype(np.int32), boxes, cell_boxes, thin_directions)


def _union(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    union = np.maximum(first, second)
    union[:, 0] = np.minimum(first[:, 0], second[:, 0])
    return union


def _cell_boxes(
    cell_type: str, degree: int, points: np.ndarray, cell_nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A straight cell lies in its corners' box; a curved one strays from it by a bounded amount."""
    num_corners, gdim = len(reference_vertices(cell_type)), points.shape[1]
    straight = shape_functions(cell_type, 1, reference_nodes(cell_type, degree))[0]
    boxes, directions = np.empty((len(cell_nodes), 3, gdim + 1)), np.empty((len(cell_nodes), gdim))
    coordinates = np.ascontiguousarray(points.T)
    for part in chunks(len(cell_nodes), 4096):
        # Axes: coordinate, node, cell.
        nodes = coordinates.take(cell_nodes[part].T, axis=1)
        thin = _thin_directions(cell_type, nodes)
        sizes = np.abs(nodes).max(axis=1)
        rounding = _ROUNDING * np.vstack([sizes, sizes.sum(axis=0)])
        nodes = np.concatenate([nodes, (thin[:, None] * nodes).sum(axis=0, keepdims=True)])
        corners = nodes[:, :num_corners]
        lower, upper = corners.min(axis=1), corners.max(axis=1)
        if degree > 1:
            bulge = np.abs(nodes - straight @ corners).max(axis=1)
            margin = _lebesgue_bound(cell_type, degree) * bulge
            lower, upper = lower - margin, upper + margin
        extent = upper - lower
        if DIMENSIONS[cell_type] < gdim:
            extent[:] = np.linalg.norm(extent, axis=0)
        boxes[part] = np.stack([lower - rounding, upper + rounding, extent]).transpose(2, 0, 1)
        directions[part] = thin.T
    return boxes, directions


def _thin_directions(cell_type: str, nodes: np.ndarray) -> np.ndarray:
    """The unit normal of the largest side at each cell's first corner, or zero if it has none."""
    gdim = len(nodes)
    neighbours = np.flatnonzero(reference_vertices(cell_type).sum(axis=1) == 1)
    edges = nodes[:, neighbours] - nodes[:, :1]
    if gdim == 3:
        normals = np.cross(edges, np.roll(edges, 1, axis=1), axis=0)
    else:
        normals = edges[::-1] * np.array([1, -1])[:gdim, None, None]
    lengths = np.sqrt((normals**2).sum(axis=0))
    largest = np.take_along_axis(normals, lengths.argmax(axis=0)[None, None], axis=1)[:, 0]
    return largest / np.maximum(lengths.max(axis=0), np.finfo(np.float64).tiny)


@cache
def _lebesgue_bound(cell_type: str, degree: int) -> float:
    """How far an interpolant can exceed its largest nodal value, sampled, with a margin."""
    samples = basix.create_lattice(
        basix.CellType[cell_type], 5 * degree, basix.LatticeType.equispaced, True
    )
    return 1.1 * np.abs(shape_functions(cell_type, degree, samples)[0]).sum(axis=1).max()
