"""Meshes, with their tagged facets in colour."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from adjointfem.io.plotting.canvas import add_collection, axes_for, frame, plain
from adjointfem.io.plotting.pieces import Entities, divisions, joined
from adjointfem.mesh import Tags
from adjointfem.mesh.arrays import chunks, first_uses
from adjointfem.model.mesh import Mesh

_LONGEST_LEGEND = 20


def draw(
    mesh: Mesh, axes: Any, style: Mapping[str, Any], tag_style: Mapping[str, Any], *, legend: bool
) -> list[Any]:
    """The artist of the edges, then one for each facet tag."""
    domain = mesh.domain
    axes = axes_for(axes, domain.dimension)
    tags, tag_style = domain.data.facet_tags, dict(tag_style)
    given = tag_style.pop("colors", None) or [f"C{i}" for i in range(10)]
    cycle = [given] if isinstance(given, str) else given
    groups = [
        (members, {"color": cycle[i % len(cycle)], "label": _label(tags, number)})
        for i, (number, members) in enumerate(tags.members.items())
    ]
    painter = _draw_solid if domain.topology.dimension == 3 else _draw_wires
    artists = painter(mesh, axes, groups, dict(style), tag_style)
    if domain.dimension == 1:
        axes.set_yticks([])
    else:
        frame(axes, mesh.coordinates.dat.data_ro)
    if legend and groups:
        place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False}
        shown = artists[1 : _LONGEST_LEGEND + 1]
        axes.legend(handles=shown, title="facet tags", **place)
    return artists


def _label(tags: Tags, number: int) -> str:
    names = [name for name, own in tags.names.items() if own == number]
    return plain(f"{number}: {', '.join(names)}" if names else str(number))


def _divisions(entities: Entities) -> int:
    degree = entities.mesh.domain.data.degree
    return divisions(len(entities), 1, 300_000, 1 if degree == 1 else 4 * degree)


def _draw_wires(mesh: Mesh, axes: Any, groups: Any, style: Any, tag_style: Any) -> list[Any]:
    topology = mesh.domain.topology
    uses = topology.cell_entities(1)
    # Both sides of a periodic seam are one edge, seen in two places.
    chosen = np.arange(uses.size) if mesh.domain.data.periodic else first_uses(uses)
    edges = Entities(mesh, 1, *np.divmod(chosen, uses.shape[1]))
    width = float(np.clip(40 / np.sqrt(len(edges)), 0.1, 0.8))
    artists = [_lines(axes, edges, {"color": "0.3", "linewidth": width}, style)]
    if topology.dimension == 1:
        points = _padded(mesh.data.points[mesh.data.vertex_nodes])
        axes.plot(*points.T, "|" if mesh.domain.dimension == 1 else ".", color="0.3")
        marks = [axes.plot(*points[facets].T, "o", **own | tag_style) for facets, own in groups]
        return artists + [line for (line,) in marks]
    for members, own in groups:
        facets = Entities.facets(mesh, members)
        artists.append(_lines(axes, facets, {"linewidth": 2.0, **own}, tag_style))
    return artists


def _padded(points: np.ndarray) -> np.ndarray:
    return np.concatenate([points, 0 * points], axis=-1) if points.shape[-1] == 1 else points


def _lines(axes: Any, edges: Entities, defaults: dict[str, Any], style: Any) -> Any:
    from matplotlib.collections import LineCollection
    from mpl_toolkits.mplot3d.art3d import Line3DCollection

    lines = _padded(edges.sample(edges.mesh.coordinates, edges.lattice(_divisions(edges))[0]))
    # A path for each edge is slow to make, and one for all of them overflows the renderer.
    paths = [joined(lines[part]) for part in chunks(len(lines), 2000)]
    artist = Line3DCollection(lines) if axes.name == "3d" else LineCollection(paths)
    artist.set(**defaults, rasterized=len(lines) > 50_000, capstyle="round")
    artist.set(**style)
    return add_collection(axes, artist)


def _draw_solid(mesh: Mesh, axes: Any, groups: Any, style: Any, tag_style: Any) -> list[Any]:
    """One collection holds all the faces, since matplotlib sorts by depth only within one."""
    from matplotlib.colors import to_rgba
    from matplotlib.patches import Patch
    from mpl_toolkits.mplot3d.art3d import Poly3DCollection

    outside = Entities.outside(mesh)
    facets = mesh.domain.topology.cell_entities(2)[outside.cells, outside.local]
    colours = np.tile(to_rgba("0.85"), (len(outside), 1))
    for members, own in groups:
        colours[np.isin(facets, members)] = to_rgba(own["color"])
    artist = Poly3DCollection(outside.outlines(_divisions(outside)), facecolors=colours)
    width = float(np.clip(15 / np.sqrt(len(outside)), 0.05, 0.6))
    artist.set(edgecolor="0.2", linewidth=width, rasterized=len(outside) > 50_000)
    artist.set(**tag_style | style)
    # Empty patches carry the tags' colours into a legend.
    keys = [Patch(**own) for _, own in groups]
    return [add_collection(axes, artist), *keys]
