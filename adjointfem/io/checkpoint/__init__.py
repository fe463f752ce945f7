"""Meshes, functions and time series in HDF5, to be read back exactly."""

import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

from adjointfem.errors import CheckpointError, InputError, UnsupportedError
from adjointfem.io.checkpoint.archive import Archive
from adjointfem.io.checkpoint.records import get_attribute, link_name, put_attribute
from adjointfem.io.checkpoint.store import ROOT, Result, Store
from adjointfem.io.paths import checked_path
from adjointfem.model.cloud import Cloud
from adjointfem.model.field import DiscreteField
from adjointfem.model.function import Function
from adjointfem.model.mesh import Mesh
from adjointfem.tape.audit import warn
from adjointfem.tape.recording import no_annotations


class CheckpointFile:
    """A file to read ("r"), to write anew ("w") or to add to ("a"). ``comm`` has no effect.

    Each save is on the disk when it returns, and a crash during one loses no earlier one. In mode
    "w" an existing file stays until the first function is saved, or the new one is closed with
    something in it. Nothing here is recorded: a loaded function is fresh data.
    """

    def __init__(self, filename: Any, mode: str, comm: Any = None) -> None:
        self._store = Store(checked_path(filename, mode, ("r", "w", "a"), "CheckpointFile"), mode)
        self.filename, self._mode = str(self._store.path), mode
        # HDF5 must let go of the file while Python can still answer its calls.
        weakref.finalize(self, self._store.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: Any, *details: Any) -> None:
        self._store.close(publish=error_type is None)

    def close(self) -> None:
        self._store.close()

    def __repr__(self) -> str:
        state = "closed" if self._store.closed else repr(self._mode)
        return f"CheckpointFile({self.filename!r}, {state})"

    @no_annotations
    def save_mesh(
        self, mesh: Mesh, distribution_name: Any = None, permutation_name: Any = None
    ) -> None:
        """Save a mesh under ``mesh.name``. Saving it again updates its coordinates and tags."""
        _checked_mesh(mesh)
        with self._writing() as archive:
            archive.put_mesh(mesh, update=True)

    @no_annotations
    def load_mesh(
        self, name: str | None = None, reorder: Any = None, distribution_parameters: Any = None
    ) -> Mesh:
        """The mesh of this name; by default the only one, or else the one named "mesh"."""
        names = self.mesh_names()
        if name is None or (name == "firedrake_default" and name not in names):
            name = names[0] if len(names) == 1 else "mesh"
        return self._read(Archive.get_mesh, _checked_name(name))

    @no_annotations
    def save_function(
        self,
        f: Any,
        idx: int | None = None,
        name: str | None = None,
        timestepping_info: Mapping[str, Any] | None = None,
    ) -> None:
        """Save a function or a cofunction, and its mesh if that is new to the file.

        ``idx`` numbers the steps of a series, and ``timestepping_info`` holds numbers, such as
        the time, to keep with a step. An entry with the same name and index is replaced.
        """
        if not isinstance(f, DiscreteField):
            raise InputError(f"save_function takes a Function or a Cofunction, not {f!r}.")
        _checked_mesh(f.space.mesh())
        index, info = _checked_index(idx), _checked_info(timestepping_info or {})
        if info and index is None:
            raise InputError("timestepping_info belongs to a step of a series, so it needs idx.")
        with self._writing() as archive:
            archive.put_function(f, f.name() if name is None else name, index, info)
        self._store.publish()

    @no_annotations
    def load_function(self, mesh: Mesh, name: str, idx: int | None = None) -> Any:
        """A saved function, on a mesh from ``load_mesh`` or one equal to it."""
        entry = _checked_mesh(mesh), _checked_name(name), _checked_index(idx)
        function = self._read(Archive.get_function, *entry)
        if self._read(Archive.other_position, *entry) is not None:
            warn(
                f"{name!r} was saved while its mesh had other coordinates. To restore them, call "
                f"mesh.coordinates.assign(file.load_coordinates(mesh, {name!r}, idx={idx}))."
            )
        return function

    @no_annotations
    def load_coordinates(self, mesh: Mesh, name: str, idx: int | None = None) -> Function:
        """The coordinates that a moving mesh had when this function was saved."""
        entry = _checked_mesh(mesh), _checked_name(name), _checked_index(idx)
        points = self._read(Archive.other_position, *entry)
        if points is None:
            return mesh.coordinates.copy(deepcopy=True)  # type: ignore[no-any-return]
        there = Mesh(mesh.data.with_points(points)).coordinates
        return Function(mesh.coordinates.space, there.tape_version(), "coordinates")

    @no_annotations
    def get_timestepping_history(self, mesh: Mesh, name: str) -> dict[str, Any]:
        """Arrays of a series' "index" and of each key of its info, in the order of saving."""
        return self._read(Archive.history, _checked_mesh(mesh), _checked_name(name))

    def mesh_names(self) -> list[str]:
        """The names of the stored meshes."""
        return self._read(Archive.mesh_names)

    @no_annotations
    def function_names(self, mesh: Mesh) -> list[str]:
        """The names of the functions stored on a mesh."""
        return self._read(Archive.function_names, _checked_mesh(mesh))

    @property
    def h5pyfile(self) -> Any:
        """The h5py file, for data of one's own. The next save, or closing, commits changes."""
        self._store.has_content = True
        return self._store.h5()

    def require_group(self, name: str) -> Any:
        """A group of one's own, made if it is missing."""
        if name not in self._store.h5():
            with self._writing():
                self._store.h5().require_group(_own_path(name))
        return self._store.h5()[name]

    create_group = require_group

    def set_attr(self, path: str, key: str, val: Any) -> None:
        """Keep a number, a text or an array with the group at ``path``, such as "/"."""
        _checked_name(key)
        with self._writing():
            h5 = self._store.h5()
            node = h5[path] if _own_path(path) in h5 else h5.create_group(path)
            put_attribute(node, key, val)

    def has_attr(self, path: str, key: str) -> bool:
        if not isinstance(path, str):
            raise InputError(f"Expected the path of a group, such as '/', not {path!r}.")
        _checked_name(key)
        return self._store.read(lambda group: path in group.file and key in group.file[path].attrs)

    def get_attr(self, path: str, key: str) -> Any:
        if not self.has_attr(path, key):
            raise CheckpointError(f"{self.filename} has no attribute {key!r} at {path!r}.")
        return self._store.read(lambda group: get_attribute(group.file[path], key))

    def _read(self, method: Callable[..., Result], *arguments: Any) -> Result:
        """The arguments must have been checked: here any error counts as the file's fault."""
        return self._store.read(lambda group: method(Archive(group, self._store.known), *arguments))

    @contextmanager
    def _writing(self) -> Iterator[Archive]:
        with self._store.writing() as group:
            yield Archive(group, self._store.known)
        self._store.has_content = True


def _checked_mesh(mesh: Any) -> Mesh:
    if not isinstance(mesh, Mesh):
        raise InputError(f"Expected a Mesh, not {mesh!r}.")
    if isinstance(mesh, Cloud):
        raise UnsupportedError(
            f"A CheckpointFile holds no points such as {mesh}. Keep their coordinates' and their "
            "functions' .dat.data_ro with set_attr."
        )
    return mesh


def _checked_name(name: Any) -> str:
    link_name(name)
    return str(name)


def _checked_index(idx: Any) -> int | None:
    if idx is not None and (not isinstance(idx, Integral) or not 0 <= int(idx) < 2**63):
        raise InputError(
            f"idx is a whole number from 0, not {idx!r}. Keep a time in timestepping_info."
        )
    return None if idx is None else int(idx)


def _checked_info(info: Any) -> dict[str, float]:
    try:
        numbers = {key: float(value) for key, value in info.items() if isinstance(key, str)}
    except (AttributeError, TypeError, ValueError):
        numbers = None
    if numbers is None or len(numbers) < len(info) or "index" in numbers:
        raise InputError(
            f"timestepping_info maps names other than 'index' to numbers, unlike {info!r}."
        )
    return numbers


def _own_path(path: Any) -> str:
    if not isinstance(path, str) or path.lstrip("/.").partition("/")[0] == ROOT:
        raise InputError(f"Expected a path outside the library's group '/{ROOT}', not {path!r}.")
    return path
