"""The points of a VertexOnlyMesh, and values at them."""

from typing import Any

import numpy as np

from adjointfem.io.plotting.canvas import axes_for, frame, plain
from adjointfem.io.plotting.subject import Subject
from adjointfem.model.mesh import Mesh


def draw_points(cloud: Mesh, axes: Any, style: dict[str, Any]) -> Any:
    points = cloud.coordinates.dat.data_ro
    axes = axes_for(axes, points.shape[1])
    if points.shape[1] == 1:
        return axes.scatter(points[:, 0], np.zeros(len(points)), **{"zorder": 3, **style})
    frame(axes, points)
    return axes.scatter(*points.T, **{"zorder": 3, **style})


def draw_values(subject: Subject, axes: Any, style: dict[str, Any]) -> Any:
    """Coloured dots; on a line, dots at the values' heights."""
    points = subject.mesh.coordinates.dat.data_ro
    values = subject.scalars(subject.function(0).dat.data_ro.reshape(len(points), -1))
    if points.shape[1] == 1:
        return axes_for(axes).scatter(
            points[:, 0], values, **{"label": plain(subject.label)} | style
        )
    colours = {} if "color" in style else {"c": values}
    return draw_points(subject.mesh, axes, colours | style)
