"""Axes that suit a mesh."""

from typing import Any

import numpy as np

from adjointfem.errors import InputError


def axes_for(axes: Any, dimension: int = 2) -> Any:
    """The user's axes, or those of a new figure."""
    if axes is None:
        from matplotlib import pyplot

        figure = pyplot.figure(layout="constrained")
        return figure.add_subplot(projection="3d" if dimension == 3 else None)
    if not hasattr(axes, "add_collection"):
        raise InputError(f"axes must be one matplotlib Axes, not a {type(axes).__name__}.")
    if (axes.name == "3d") != (dimension == 3):
        call = "projection='3d'" if dimension == 3 else ""
        raise InputError(
            f"This picture needs {max(dimension, 2)}D axes: figure.add_subplot({call})."
        )
    return axes


def frame(axes: Any, points: np.ndarray) -> None:
    """Bring the points into view, with one scale for all directions."""
    corners = np.array([[column.min(), column.max()] for column in points.T])
    if len(corners) == 3:
        axes.auto_scale_xyz(*corners, had_data=len(axes.collections) > 1)
        spans = np.ptp([axes.get_xlim(), axes.get_ylim(), axes.get_zlim()], axis=1)
        axes.set_box_aspect(np.maximum(spans, spans.max() / 100), zoom=0.9)
        axes.locator_params(nbins=4)
        return
    axes.update_datalim(corners.T)
    axes.margins(0.02)
    axes.autoscale_view()
    axes.set_aspect("equal")


def add_collection(axes: Any, collection: Any) -> Any:
    add = axes.add_collection3d if axes.name == "3d" else axes.add_collection
    add(collection, autolim=False)
    return collection


def add_colorbar(artist: Any, label: str) -> None:
    """A bar as tall as the picture, whatever its aspect ratio."""
    axes = artist.axes
    place = [1.12, 0.15, 0.04, 0.7] if axes.name == "3d" else [1.03, 0, 0.04, 1]
    axes.figure.colorbar(artist, cax=axes.inset_axes(place), label=plain(label))


def plain(text: str) -> str:
    """A user's name, which matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")
