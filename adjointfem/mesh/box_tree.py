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


@dataclass(frozen=True)
class BoxTree:
    """A complete binary tree. Node 1 is the root, and node k has the children 2k and 2k + 1.

    `leaves` lists each leaf's cells. A box is three rows: its lower corner, its upper corner, and
    the largest extent of a cell inside it, which scales a search's tolerance.
    """

    leaves: np.ndarray
    boxes: np.ndarray
    cell_boxes: np.ndarray


def build_tree(cell_type: str, degree: int, points: np.ndarray, cell_nodes: np.ndarray) -> BoxTree:
    """Split at medians, so that the depth does not depend on how the mesh is graded."""
    cell_boxes = _cell_boxes(cell_type, degree, points, cell_nodes)
    depth = ((len(cell_nodes) - 1) // _LEAF_SIZE).bit_length()
    # A few cells are listed twice, to fill every leaf.
    slots = -(-len(cell_nodes) // 2**depth) * 2**depth
    order = np.arange(slots) * len(cell_nodes) // slots
    centres = (cell_boxes[:, 0] + cell_boxes[:, 1]).T.take(order, axis=1)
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
    return BoxTree(leaves.astype(np.int32), boxes, cell_boxes)


def _union(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    union = np.maximum(first, second)
    union[:, 0] = np.minimum(first[:, 0], second[:, 0])
    return union


def _cell_boxes(
    cell_type: str, degree: int, points: np.ndarray, cell_nodes: np.ndarray
) -> np.ndarray:
    """A straight cell lies in its corners' box; a curved one strays from it by a bounded amount."""
    num_corners = len(reference_vertices(cell_type))
    straight = shape_functions(cell_type, 1, reference_nodes(cell_type, degree))[0]
    boxes = np.empty((len(cell_nodes), 3, points.shape[1]))
    for part in chunks(len(cell_nodes)):
        nodes = points.take(cell_nodes[part].T, 0)
        corners = nodes[:num_corners]
        lower, upper = corners.min(axis=0), corners.max(axis=0)
        if degree > 1:
            bulge = np.abs(nodes - np.tensordot(straight, corners, 1)).max(axis=0)
            margin = _lebesgue_bound(cell_type, degree) * bulge
            lower, upper = lower - margin, upper + margin
        extent = upper - lower
        if DIMENSIONS[cell_type] < points.shape[1]:
            extent[:] = np.linalg.norm(extent, axis=1, keepdims=True)
        rounding = 16 * np.finfo(np.float64).eps * np.maximum(np.abs(lower), np.abs(upper))
        boxes[part] = np.stack([lower - rounding, upper + rounding, extent], axis=1)
    return boxes


@cache
def _lebesgue_bound(cell_type: str, degree: int) -> float:
    """How far an interpolant can exceed its largest nodal value, sampled, with a margin."""
    samples = basix.create_lattice(
        basix.CellType[cell_type], 5 * degree, basix.LatticeType.equispaced, True
    )
    return 1.1 * np.abs(shape_functions(cell_type, degree, samples)[0]).sum(axis=1).max()
