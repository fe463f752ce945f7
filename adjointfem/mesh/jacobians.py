"""Which way each cell faces, and whether it is flat or folded."""

import numpy as np

from adjointfem.mesh.arrays import chunks
from adjointfem.mesh.reference import DIMENSIONS, SIMPLICES, reference_nodes, shape_functions

FLAT, FOLDED = 0, 2
_ROUNDING = 16 * np.finfo(np.float64).eps


def cell_orientations(
    cell_type: str, degree: int, points: np.ndarray, cell_nodes: np.ndarray
) -> np.ndarray:
    """For each cell: the sign of its Jacobian determinant, `FLAT` or `FOLDED`.

    A cell is flat if rounding its coordinates could account for its volume, and folded if the
    determinant takes both signs at its nodes and its centre. Sound cells of a surface or a curve
    in a larger space count as positive.
    """
    dimension = DIMENSIONS[cell_type]
    nodes = reference_nodes(cell_type, degree)
    samples = nodes.mean(axis=0, keepdims=True)
    if degree > 1 or cell_type not in SIMPLICES:
        samples = np.concatenate([samples, nodes])
    gradients = shape_functions(cell_type, degree, samples)[1:].reshape(-1, len(nodes))
    coordinates = np.ascontiguousarray(points.T)
    orientations = np.empty(len(cell_nodes), dtype=np.int8)
    for part in chunks(len(cell_nodes), 1 + 8192 // len(samples)):
        positions = coordinates.take(cell_nodes[part].T, axis=1)
        # Axes: reference direction, coordinate, sample, cell.
        tangents = gradients @ (positions - positions[:, :1])
        tangents = tangents.reshape(len(positions), dimension, len(samples), -1).swapaxes(0, 1)
        volumes = _signed_volumes(tangents)
        lengths = np.abs(tangents).max(axis=(1, 2))
        largest_face = np.sort(lengths, axis=0)[1:].prod(axis=0)
        noise = _ROUNDING * degree**2 * np.abs(positions).max(axis=(0, 1)) * largest_face
        folded = (volumes > noise).any(axis=0) & (volumes < -noise).any(axis=0)
        signs = np.where(np.abs(volumes[0]) > noise, np.sign(volumes[0]), FLAT)
        orientations[part] = np.where(folded, FOLDED, signs)
    return orientations


def _signed_volumes(tangents: np.ndarray) -> np.ndarray:
    """Jacobian determinants; in a larger space, the volume as seen from the first sample."""
    dimension, gdim = tangents.shape[:2]
    if dimension == gdim == 1:
        return tangents[0, 0]
    if dimension == gdim == 2:
        return tangents[0, 0] * tangents[1, 1] - tangents[0, 1] * tangents[1, 0]
    vectors = tangents[0] if dimension == 1 else np.cross(tangents[0], tangents[1], axis=0)
    if dimension == 3:
        return (vectors * tangents[2]).sum(axis=0)
    size = np.linalg.norm(vectors[:, :1], axis=0)
    return (vectors * (vectors[:, :1] / np.where(size > 0, size, 1))).sum(axis=0)
