"""Where meshes and functions stand in a checkpoint file."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from adjointfem.errors import CheckpointError
from adjointfem.io.checkpoint import meshes
from adjointfem.io.checkpoint.fields import get_layout, put_field
from adjointfem.io.checkpoint.records import (
    child,
    describe,
    description,
    get_reals,
    link_name,
    names_in,
    put_array,
)
from adjointfem.model.elements import MixedElement
from adjointfem.model.function import Cofunction, Function
from adjointfem.model.mesh import Mesh
from adjointfem.model.space import FunctionSpace
from adjointfem.tape.version import Version

_NO_INDEX = "values"


class Archive:
    """The group of meshes. ``known`` spares a time series from comparing its mesh at each step."""

    def __init__(self, group: Any, known: WeakKeyDictionary[Any, dict[Any, Any]]) -> None:
        self._group, self._known = group, known

    def mesh_names(self) -> list[str]:
        return names_in(self._group)

    def function_names(self, mesh: Mesh) -> list[str]:
        groups = [child(group, "functions") for group in self._groups_of(mesh)]
        return list(dict.fromkeys(name for group in groups for name in names_in(group)))

    def put_mesh(self, mesh: Mesh, *, update: bool) -> Any:
        link = link_name(mesh.name)
        if link not in self._group:
            group, update = self._group.create_group(link), True
            meshes.put_cells(group, mesh.domain.data)
        elif not self._holds(group := child(self._group, link), mesh):
            raise CheckpointError(
                f"The file holds another mesh named {mesh.name!r}. Give this one a name of its "
                "own first, as in mesh.name = 'fine'."
            )
        if update:
            mesh.domain.require_sound(mesh.coordinates.storage.readable())
            meshes.put_state(group, mesh.data)
            meshes.put_position(group, mesh.domain.data)  # by which it is known after it moves
        return group

    def get_mesh(self, name: str) -> Mesh:
        if link_name(name) not in self._group:
            raise CheckpointError(f"The file has no mesh {name!r}, only {self.mesh_names()}.")
        return Mesh(meshes.get_mesh(child(self._group, link_name(name))), name=name)

    def put_function(self, function: Any, name: str, index: int | None, info: Any) -> None:
        mesh, domain = function.space.mesh(), function.space.domain
        group = self.put_mesh(mesh, update=False)
        functions, link = child(group, "functions"), link_name(name)
        if link not in functions:
            functions.create_group(link, track_order=True)
        series = child(functions, link)
        if len(series) and (_NO_INDEX in series) != (index is None):
            raise CheckpointError(
                f"{name!r} was saved {'with' if index is None else 'without'} idx before. Save it "
                "in the same way, or under another name."
            )
        fields = [
            self._once(domain, ("put", group.name, f), partial(put_field, group, domain, f))
            for f in function.space.element
        ]
        position = None
        if function is not mesh.coordinates:
            data = mesh.data
            position = self._once(data, group.name, lambda: meshes.put_position(group, data))
        entry = put_array(series, _entry_name(index), function.storage.readable())
        is_dual = isinstance(function, Cofunction)
        describe(entry, {"fields": fields, "dual": is_dual, "position": position, "info": info})

    def get_function(self, mesh: Mesh, name: str, index: int | None) -> Any:
        group, series, content = self._entry(mesh, name, index)
        domain, shapes = mesh.domain, [field["shape"] for field in content["fields"]]
        layouts = [
            self._once(domain, ("get", group.name, k), partial(get_layout, group, k, domain))
            for k in (field["field"] for field in content["fields"])
        ]
        elements = [layout.with_shape(s) for layout, s in zip(layouts, shapes, strict=True)]
        sizes = [
            layout.stored_count * math.prod(s) for layout, s in zip(layouts, shapes, strict=True)
        ]
        stored = get_reals(series, _entry_name(index), (sum(sizes),))
        space = FunctionSpace(mesh, MixedElement(elements))
        pieces = zip(layouts, space.element, np.split(stored, np.cumsum(sizes)[:-1]), strict=True)
        values = [
            layout.convert(piece.reshape(-1, field.block_size), domain, field, content["dual"])
            for layout, field, piece in pieces
        ]
        version = Version(np.concatenate([rows.ravel() for rows in values]))
        return Function(space.dual() if content["dual"] else space, version, name)

    def other_position(self, mesh: Mesh, name: str, index: int | None) -> np.ndarray | None:
        """The mesh's points when the function was saved, if they are not its present ones."""
        group, _, content = self._entry(mesh, name, index)
        points = mesh.data.points
        present = self._once(mesh.data, "position", lambda: meshes.position_key(points))
        if content["position"] in (None, present):
            return None
        stored = meshes.get_position(group, content["position"], points.shape)
        return None if meshes.are_close(stored, points) else stored

    def history(self, mesh: Mesh, name: str) -> dict[str, Any]:
        series = self._series(mesh, name)[1]
        if _NO_INDEX in series:
            return {}
        infos = [dict(description(child(series, link))["info"]) for link in series]
        keys = dict.fromkeys(key for info in infos for key in info)
        columns = {key: np.array([float(i.get(key, math.nan)) for i in infos]) for key in keys}
        return {"index": np.array(list(map(int, series))), **columns}

    def _entry(self, mesh: Mesh, name: str, index: int | None) -> tuple[Any, Any, dict[str, Any]]:
        group, series = self._series(mesh, name)
        if _entry_name(index) not in series:
            links = list(series)
            shown = ", ".join(links if len(links) <= 8 else [*links[:4], "...", *links[-2:]])
            saved = "without idx" if _NO_INDEX in series else f"with idx {shown}"
            raise CheckpointError(f"{name!r} was saved {saved}, so there is no idx={index}.")
        return group, series, description(child(series, _entry_name(index)))

    def _series(self, mesh: Mesh, name: str) -> tuple[Any, Any]:
        for group in self._groups_of(mesh):
            if link_name(name) in (functions := child(group, "functions")):
                return group, child(functions, link_name(name))
        raise CheckpointError(
            f"The file has no function {name!r} on this mesh, only {self.function_names(mesh)}."
        )

    def _groups_of(self, mesh: Mesh) -> Any:
        """The stored meshes that this one is; that of its own name first."""
        own = [link for link in [link_name(mesh.name)] if link in self._group]
        found = False
        for links in (own, self._group):
            for group in (child(self._group, link) for link in links):
                if self._holds(group, mesh):
                    found = True
                    yield group
        if not found:
            raise CheckpointError(
                f"{mesh} is none of the file's meshes {self.mesh_names()}. Load the function onto "
                "the result of load_mesh, and interpolate it from there."
            )

    def _holds(self, group: Any, mesh: Mesh) -> bool:
        known = self._known.setdefault(mesh.domain, {})
        if not known.get(group.name):
            known[group.name] = meshes.is_stored_as(group, mesh.domain.data, mesh.data)
        return bool(known[group.name])

    def _once(self, owner: Any, key: Any, make: Callable[[], Any]) -> Any:
        known = self._known.setdefault(owner, {})
        if key not in known:
            known[key] = make()
        return known[key]


def _entry_name(index: int | None) -> str:
    return _NO_INDEX if index is None else str(index)
