"""Time series for ParaView and other viewers of VTK files."""

import math
import re
from typing import Any

import ufl

from adjointfem.errors import InputError
from adjointfem.io.paths import checked_path
from adjointfem.io.vtk import markup
from adjointfem.io.vtk.grids import cloud_grid, function_grid, tag_grid
from adjointfem.mesh.arrays import as_count
from adjointfem.model.cloud import Cloud
from adjointfem.model.elements import MAX_DEGREE
from adjointfem.model.function import Cofunction, Function
from adjointfem.model.mesh import Mesh
from adjointfem.tape.recording import no_annotations

_CONTINUITIES = {"None": None, str(ufl.H1): True, str(ufl.L2): False}


class VTKFile:
    """``name.pvd``, which lists the file ``name/name_<i>.vtu`` of each ``write``.

    Mode "a" continues an existing series. Functions are written in a Lagrange space that holds
    them, unless ``target_degree`` or ``target_continuity`` ("H1" or "L2") names another; they
    get there by interpolation, or with ``project_output`` by projection. The mesh may change
    between writes, so ``adaptive`` has no effect; nor has ``comm``.
    """

    def __init__(
        self,
        filename: Any,
        project_output: bool = False,
        comm: Any = None,
        mode: str = "w",
        target_degree: int | None = None,
        target_continuity: Any = None,
        adaptive: bool = False,
    ) -> None:
        self.path = checked_path(filename, mode, ("w", "a"), "VTKFile")
        if self.path.suffix.lower() != ".pvd":
            raise InputError(f"The name of a VTKFile ends in .pvd, unlike {str(filename)!r}.")
        markup.quoted(self.path.name)
        if target_degree is not None:
            target_degree = as_count(target_degree, "target_degree", least=1)
            if target_degree > MAX_DEGREE:
                raise InputError(f"target_degree is {target_degree}; the limit is {MAX_DEGREE}.")
        if str(target_continuity) not in _CONTINUITIES:
            raise InputError(f"target_continuity is 'H1' or 'L2', not {target_continuity!r}.")
        self._degree, self._continuous = target_degree, _CONTINUITIES[str(target_continuity)]
        self._project = project_output
        self._earlier = markup.read_series(self.path) if mode == "a" and self.path.exists() else []
        used = (re.search(r"_(\d+)\.p?vtu$", entry.get("file", "")) for entry in self._earlier)
        self._count = max([len(self._earlier), *(int(match[1]) + 1 for match in used if match)])
        self._names: set[str] | None = None

    def __repr__(self) -> str:
        return f"VTKFile({str(self.path)!r}, {self._count} steps)"

    @no_annotations
    def write(self, *functions: Any, time: Any = None) -> None:
        """Add functions on one mesh, or a mesh with its tags. ``time`` counts up by default."""
        moment = _checked_time(self._count if time is None else time)
        is_mesh = len(functions) == 1 and isinstance(functions[0], Mesh)
        fields = {} if is_mesh else _named_fields(functions)
        if self._names not in (None, set(fields)):
            raise InputError(
                f"{self.path.name} holds the functions {sorted(self._names or ())}, but this write "
                f"has {sorted(fields)}. A viewer follows a function by its name, so give it the "
                "same one at each step, with name=... or rename."
            )
        grid = self._grid(functions[0] if is_mesh else _common_mesh(fields), fields)
        stem = self.path.stem
        entry = {"timestep": repr(moment), "file": f"{stem}/{stem}_{self._count}.vtu"}
        (self.path.parent / stem).mkdir(parents=True, exist_ok=True)
        markup.write_grid(self.path.parent / entry["file"], grid)
        if self._names is None:
            markup.write_series(self.path, [*self._earlier, entry])
        else:
            markup.extend_series(self.path, entry)
        self._names, self._count = set(fields), self._count + 1

    def _grid(self, mesh: Mesh, fields: dict[str, Function]) -> markup.Grid:
        if isinstance(mesh, Cloud):
            return cloud_grid(mesh, fields)
        if not fields:
            return tag_grid(mesh)
        return function_grid(
            mesh, fields, degree=self._degree, continuous=self._continuous, project=self._project
        )


def _common_mesh(fields: dict[str, Function]) -> Mesh:
    mesh, *others = {function.space.mesh() for function in fields.values()}
    if others:
        raise InputError(
            f"The functions {list(fields)} are on different meshes. Use a VTKFile for each."
        )
    return mesh


def _checked_time(time: Any) -> float:
    try:
        moment = float(time)
    except (TypeError, ValueError):
        moment = math.nan
    if not math.isfinite(moment):
        raise InputError(f"time must be one finite number, not {time!r}.")
    return moment


def _named_fields(functions: tuple[Any, ...]) -> dict[str, Function]:
    if not functions:
        raise InputError("write needs at least one Function, or a Mesh.")
    for function in functions:
        if not isinstance(function, Function):
            remedy = "Interpolate an expression first, and give the time as time=..."
            if isinstance(function, Cofunction):
                remedy = "Write its .riesz_representation()."
            raise InputError(
                f"write takes Functions, or one Mesh, not a {type(function).__name__}. {remedy}"
            )
    fields = [field for function in functions for field in function.subfunctions]
    names = [field.name() for field in fields]
    if len(set(names)) < len(names):
        raise InputError(f"The functions' names {names} must differ. Change one with rename.")
    return dict(zip(names, fields, strict=True))
