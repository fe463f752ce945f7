"""``Function.at``."""

from typing import Any

import numpy as np

from adjointfem.blocks.indexing import Take
from adjointfem.model.cloud import TOLERANCE, Cloud, read_points, recent, some_points
from adjointfem.model.function import Function
from adjointfem.model.mesh import Mesh
from adjointfem.model.sampling import point_values
from adjointfem.tape.numbers import wrap
from adjointfem.tape.protocol import Taped
from adjointfem.tape.recording import annotate_tape, record
from adjointfem.tape.version import Version

_REMEDY = (
    "With dont_raise=True such a point gives None; a larger tolerance, in cell sizes, allows for "
    "a curved boundary."
)


def values_at(function: Function, given: Any, dont_raise: bool, tolerance: float | None) -> Any:
    mesh = function.space.mesh()
    points, is_single = read_points(given, mesh)
    options = mesh.domain.dimension, TOLERANCE if tolerance is None else tolerance, _REMEDY
    cloud = _cloud(mesh, points, options, is_taped=_is_taped(given))
    inside = cloud.inside(mesh) if dont_raise else np.ones(cloud.num_cells(), dtype=bool)
    if not inside.any():
        return None if is_single else [None] * len(inside)
    if not inside.all():
        cloud = Cloud(some_points(points, np.flatnonzero(inside), options[0]), *options)
    fields = [_values(field, cloud, is_single) for field in function.subfunctions]
    if is_single:
        return tuple(fields) if function.space.is_mixed else fields[0]
    if inside.all() and not function.space.is_mixed:
        return fields[0]
    rows = zip(*fields, strict=True) if function.space.is_mixed else iter(fields[0])
    return [next(rows) if is_inside else None for is_inside in inside]


def _is_taped(given: Any) -> bool:
    if isinstance(given, np.ndarray):
        return given.dtype == object
    return (
        any(map(_is_taped, given)) if isinstance(given, list | tuple) else isinstance(given, Taped)
    )


def _cloud(mesh: Mesh, points: Version, options: Any, *, is_taped: bool) -> Cloud:
    if is_taped:
        return Cloud(points, *options)
    key = points.value.tobytes(), options
    return recent(mesh, key, lambda: Cloud(Version(points.value), *options))


def _values(function: Function, cloud: Cloud, is_single: bool) -> Any:
    flat = point_values(function, cloud.space(function.ufl_shape)).run()
    shape = function.ufl_shape if is_single else (cloud.num_cells(), *function.ufl_shape)
    (version,) = record(Take(slice(None), flat.value.shape, shape), [flat])
    if annotate_tape():
        return wrap(version)
    return np.array(version.value) if shape else float(version.value)
