"""Meshes from files and from Gmsh models. Each format's reader is imported on first use."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from adjointfem.errors import AdjointFEMWarning, MeshError
from adjointfem.mesh.data import MeshData
from adjointfem.mesh.limits import require_size
from adjointfem.mesh.readers import gmsh_model
from adjointfem.mesh.readers.conversion import to_mesh
from adjointfem.mesh.readers.raw import RawMesh

_READERS = {
    ".msh": "gmsh_file:read",
    ".msh2": "gmsh_file:read",
    ".msh4": "gmsh_file:read",
    ".xdmf": "xdmf:read",
    ".xmf": "xdmf:read",
    ".vtu": "meshio_formats:read_vtu",
    ".vtk": "meshio_formats:read_vtk",
    ".mesh": "meshio_formats:read_medit",
    ".meshb": "meshio_formats:read_medit_binary",
    ".inp": "abaqus:read",
    ".xml": "dolfin_xml:read",
    ".xml.gz": "dolfin_xml:read",
}
_WITH_FACET_FILES = ("xdmf:read", "dolfin_xml:read")


def read_mesh(
    path: str | os.PathLike, *, periodic: bool = False, facet_tags: str | os.PathLike | None = None
) -> MeshData:
    """Read a Gmsh, XDMF, VTU, VTK, Medit, Abaqus or DOLFIN XML file, known by its extension.

    `periodic` joins the sides that a Gmsh file pairs. `facet_tags` is a second XDMF or DOLFIN XML
    file with tagged facets. Whatever is changed or left out is told in an `AdjointFEMWarning`.
    """
    paths = [_readable(path)] if facet_tags is None else [_readable(path), _readable(facet_tags)]
    source = f"the mesh file '{path}'"
    name = paths[0].name.lower()
    reader = next((reader for end, reader in _READERS.items() if name.endswith(end)), None)
    if reader is None:
        raise MeshError(
            f"Cannot read {source}. Its extension is none of {', '.join(_READERS)}. "
            "Rename it, or convert it with `meshio convert`."
        )
    if facet_tags is not None and reader not in _WITH_FACET_FILES:
        raise MeshError(
            f"facet_tags= is for XDMF and DOLFIN XML meshes; {source} holds its own facet tags."
        )
    read = resolve_name(f"{__name__}.{reader}")
    return _converted(lambda: read(*paths), source, periodic)


def from_gmsh_model(model: Any, *, periodic: bool = False) -> MeshData:
    """Convert `gmsh.model` once its mesh has been generated."""
    if not hasattr(model, "getPhysicalGroups"):
        raise MeshError(f"A mesh comes from a path or from gmsh.model, not from {model!r}.")
    return _converted(lambda: gmsh_model.read(model), "the Gmsh model", periodic)


def _readable(name: str | os.PathLike) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise MeshError(f"The path of a mesh file must be a string or a Path, not {name!r}.")
    path = Path(name)
    if not os.path.isfile(path):
        cause = "It is a folder" if os.path.isdir(path) else f"There is no file '{path.absolute()}'"
        raise MeshError(f"Cannot read the mesh file '{name}'. {cause}.")
    size = path.stat().st_size
    if not size:
        raise MeshError(f"Cannot read the mesh file '{name}'. It is empty.")
    require_size(f"The mesh file '{name}'", 0, 3 * size)
    return path


def _converted(read: Callable[[], RawMesh], source: str, periodic: bool) -> MeshData:
    try:
        raw = _parsed(read)
        mesh = to_mesh(raw, periodic=periodic)
    except MeshError as error:
        raise MeshError(f"Cannot read {source}. {error}") from error.__cause__
    for notice in raw.notices:
        warnings.warn(f"About {source}: {notice}", AdjointFEMWarning, stacklevel=4)
    return mesh


def _parsed(read: Callable[[], RawMesh]) -> RawMesh:
    try:
        return read()
    except MeshError:
        raise
    except OSError as error:
        raise MeshError(f"It, or a file that it refers to, cannot be opened: {error}") from error
    # Parsers meet damaged input with exceptions of every type.
    except Exception as error:
        detail = f"{type(error).__name__}: {error}".removesuffix(": ")
        raise MeshError(
            f"It is cut off, damaged, or in an unsupported variant of its format ({detail})."
        ) from error
