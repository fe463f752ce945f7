"""Meshes of simple shapes. Their sides have the tags 1 to 6: x low, x high, y low, y high, ...

All take ``name``, and accept Firedrake's ``reorder`` and ``comm``, which have no effect.
"""

from collections.abc import Sequence
from typing import Any

from adjointfem.errors import MeshError
from adjointfem.mesh import box_mesh, interval_mesh, rectangle_mesh, unit_disk_mesh
from adjointfem.model.mesh import Mesh

_PERIODIC = {"both": (True, True), "x": (True, False), "y": (False, True)}


def IntervalMesh(ncells: int, length_or_left: float, right: Any = None, **options: Any) -> Mesh:
    """The interval from 0 to a length, or from left to right."""
    ends = (0.0, length_or_left) if right is None else (length_or_left, right)
    return Mesh(interval_mesh(ncells, *ends), **options)


def UnitIntervalMesh(ncells: int, **options: Any) -> Mesh:
    """The interval from 0 to 1."""
    return IntervalMesh(ncells, 1.0, **options)


def PeriodicIntervalMesh(ncells: int, length: float, **options: Any) -> Mesh:
    """The interval from 0 to ``length`` with its ends joined."""
    return Mesh(interval_mesh(ncells, 0.0, length, periodic=True), **options)


def PeriodicUnitIntervalMesh(ncells: int, **options: Any) -> Mesh:
    """The unit interval with its ends joined."""
    return PeriodicIntervalMesh(ncells, 1.0, **options)


def RectangleMesh(
    nx: int,
    ny: int,
    Lx: float,
    Ly: float,
    originX: float = 0.0,
    originY: float = 0.0,
    quadrilateral: bool = False,
    *,
    diagonal: str | None = None,
    periodic: Sequence[bool] = (False, False),
    **options: Any,
) -> Mesh:
    """The rectangle from (originX, originY) to (Lx, Ly). ``diagonal``: left, right or crossed."""
    cells: dict[str, Any] = {"diagonal": diagonal or "left", "quadrilateral": quadrilateral}
    data = rectangle_mesh(nx, ny, (originX, originY), (Lx, Ly), periodic=periodic, **cells)
    return Mesh(data, **options)


def SquareMesh(nx: int, ny: int, L: float, **options: Any) -> Mesh:
    """The square of side ``L``, with the options of ``RectangleMesh``."""
    return RectangleMesh(nx, ny, L, L, **options)


def UnitSquareMesh(nx: int, ny: int, diagonal: str | None = None, **options: Any) -> Mesh:
    """The unit square, with the options of ``RectangleMesh``."""
    return SquareMesh(nx, ny, 1.0, diagonal=diagonal, **options)


def PeriodicRectangleMesh(
    nx: int, ny: int, Lx: float, Ly: float, direction: str = "both", **options: Any
) -> Mesh:
    """A rectangle whose sides are joined in the direction "x", "y" or "both"."""
    if direction not in _PERIODIC:
        raise MeshError(f"direction must be 'both', 'x' or 'y', not {direction!r}.")
    return RectangleMesh(nx, ny, Lx, Ly, periodic=_PERIODIC[direction], **options)


def PeriodicSquareMesh(nx: int, ny: int, L: float, direction: str = "both", **options: Any) -> Mesh:
    """A periodic square of side ``L``."""
    return PeriodicRectangleMesh(nx, ny, L, L, direction, **options)


def PeriodicUnitSquareMesh(nx: int, ny: int, direction: str = "both", **options: Any) -> Mesh:
    """The periodic unit square."""
    return PeriodicSquareMesh(nx, ny, 1.0, direction, **options)


def UnitDiskMesh(refinement_level: int = 0, **options: Any) -> Mesh:
    """8 * 4**refinement_level triangles in the unit circle, which has the tag 1."""
    return Mesh(unit_disk_mesh(refinement_level), **options)


def BoxMesh(
    nx: int,
    ny: int,
    nz: int,
    Lx: float,
    Ly: float,
    Lz: float,
    hexahedral: bool = False,
    *,
    periodic: Sequence[bool] = (False, False, False),
    **options: Any,
) -> Mesh:
    """The box from the origin to (Lx, Ly, Lz), in tetrahedra or hexahedra."""
    data = box_mesh(nx, ny, nz, (0, 0, 0), (Lx, Ly, Lz), hexahedral=hexahedral, periodic=periodic)
    return Mesh(data, **options)


def CubeMesh(nx: int, ny: int, nz: int, L: float, hexahedral: bool = False, **options: Any) -> Mesh:
    """The cube of side ``L``."""
    return BoxMesh(nx, ny, nz, L, L, L, hexahedral, **options)


def UnitCubeMesh(nx: int, ny: int, nz: int, hexahedral: bool = False, **options: Any) -> Mesh:
    """The unit cube."""
    return CubeMesh(nx, ny, nz, 1.0, hexahedral, **options)


def PeriodicBoxMesh(
    nx: int,
    ny: int,
    nz: int,
    Lx: float,
    Ly: float,
    Lz: float,
    directions: Sequence[bool] = (True, True, True),
    **options: Any,
) -> Mesh:
    """A box whose sides are joined in the chosen directions."""
    return BoxMesh(nx, ny, nz, Lx, Ly, Lz, periodic=directions, **options)


def PeriodicUnitCubeMesh(
    nx: int, ny: int, nz: int, directions: Sequence[bool] = (True, True, True), **options: Any
) -> Mesh:
    """The periodic unit cube."""
    return PeriodicBoxMesh(nx, ny, nz, 1.0, 1.0, 1.0, directions, **options)
