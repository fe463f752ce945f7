"""Fields as graphs, colours, contours and arrows."""

from typing import Any

import numpy as np

from adjointfem.errors import InputError
from adjointfem.io.plotting.canvas import add_collection, add_colorbar, axes_for, frame, plain
from adjointfem.io.plotting.clouds import draw_values
from adjointfem.io.plotting.pieces import Entities, cell_triangles, divisions, joined
from adjointfem.io.plotting.subject import Subject
from adjointfem.io.sampling import at_nodes, is_continuous, lagrange, sample
from adjointfem.mesh.arrays import compact
from adjointfem.model.cloud import Cloud

Style = dict[str, Any]


def draw(subject: Subject, axes: Any, style: Style, *, colorbar: bool) -> Any:
    """The picture that suits the field."""
    domain = subject.mesh.domain
    style.pop("num_sample_points", None)
    if domain.dimension == 1:
        return (draw_values if isinstance(subject.mesh, Cloud) else draw_graph)(
            subject, axes, style
        )
    is_flow = subject.shape == (2,) and domain.dimension == domain.topology.dimension == 2
    if "levels" in style:
        artist = draw_contours(subject, axes, "tricontourf", (), style)
    else:
        artist = (draw_arrows if is_flow else draw_colours)(subject, axes, style)
    if colorbar and artist.get_array() is not None:
        add_colorbar(artist, subject.label)
    return artist


def draw_graph(subject: Subject, axes: Any, style: Style) -> Any:
    """A line, broken where the field may jump; for a vector, a list with each component's."""
    axes, cells = axes_for(axes), Entities.visible(subject.mesh)
    is_straight = max(subject.degree, subject.mesh.domain.data.degree) <= 1
    n = 1 if is_straight else divisions(len(cells), 1, 4000, 16 * max(subject.degree, 1))
    function, points = subject.function(n), cells.lattice(n)[0]
    lines = np.concatenate([sample(f, points) for f in (subject.mesh.coordinates, function)], 2)
    backwards = lines[:, 0, 0] > lines[:, -1, 0]
    lines[backwards] = lines[backwards, ::-1]
    lines = lines[np.argsort(lines[:, 0, 0])]
    # Cells that meet stay joined, so that dashes run on. A jump or a gap lifts the pen.
    steps = np.abs(lines[1:, 0] - lines[:-1, -1])
    is_break = (steps > 1e-9 * np.ptp(np.nan_to_num(lines), axis=(0, 1))).any(axis=1)
    kept = np.ones((len(lines), n + 2), dtype=bool)
    kept[:, -2], kept[:, -1] = np.append(is_break, True), np.append(is_break, False)
    x, *components = joined(lines)[kept.ravel()].T
    names = [f"{subject.name}[{i}]" for i in range(len(components))]
    artists = [
        axes.plot(x, y, **{"label": plain(name if subject.shape else subject.name), **style})[0]
        for y, name in zip(components, names, strict=True)
    ]
    return artists if subject.shape else artists[0]


def draw_colours(subject: Subject, axes: Any, style: Style) -> Any:
    domain = subject.mesh.domain
    if isinstance(subject.mesh, Cloud):
        return draw_values(subject, axes, style)
    if domain.dimension == 1:
        raise InputError("A field on an interval is drawn as a graph. Use plot.")
    axes = axes_for(axes, domain.dimension)
    if not domain.dimension == domain.topology.dimension == 2:
        return _draw_pieces(subject, axes, style)
    triangulation, values = _triangulated(subject, style)
    artist = axes.tripcolor(triangulation, values, **{"rasterized": True, **style} | _SMOOTH)
    axes.margins(0)
    axes.set_aspect("equal")
    return artist


_SMOOTH = {"shading": "gouraud"}


def draw_contours(subject: Subject, axes: Any, kind: str, levels: Any, style: Style) -> Any:
    _require_plane(subject, kind)
    axes = axes_for(axes)
    axes.set_aspect("equal")
    return getattr(axes, kind)(*_triangulated(subject, style), *levels, **style)


def draw_arrows(subject: Subject, axes: Any, style: Style) -> Any:
    """One arrow in each box of a grid, at a point of the mesh near the box's centre."""
    _require_plane(subject, "quiver")
    if subject.shape != (2,):
        raise InputError(f"Arrows need two components, but the field has shape {subject.shape}.")
    axes, across = axes_for(axes), style.pop("arrows", 20)
    cells = Entities.visible(subject.mesh)
    n = divisions(len(cells), 2, 40 * across**2, 64)
    points, triangles = cells.lattice(n)
    centres = points[triangles].mean(axis=1)
    positions = sample(subject.mesh.coordinates, centres).reshape(-1, 2)
    low, spans = positions.min(axis=0), np.ptp(positions, axis=0)
    width = max(np.sqrt(spans.prod()), spans.max() / 2) / across
    counts = np.maximum(np.round(spans / width), 1)
    boxes, offsets = np.divmod((positions - low) / spans * counts * (1 - 1e-12), 1)
    near = np.flatnonzero((distances := np.hypot(*(offsets - 0.5).T)) < 0.4)
    near = near[np.argsort(distances[near], kind="stable")]
    chosen = near[np.unique(boxes[near] @ [counts[1], 1], return_index=True)[1]]
    cell, local = np.divmod(chosen, len(centres))
    owners, ranks = compact(cell, len(cells))
    vectors = sample(subject.function(max(n, 2)), centres, owners)[ranks[cell], local]
    lengths = np.ma.masked_invalid(np.hypot(*vectors.T))
    longest = lengths.filled(0).max() or 1.0
    defaults: Style = {"pivot": "mid", "angles": "xy", "width": 0.005}
    if "scale" not in style:
        defaults |= {"scale_units": "xy", "scale": longest / (1.2 * width)}
    limits = {"clim": (style.pop("vmin", 0), style.pop("vmax", longest))}
    colours = [] if {"color", "facecolor"} & style.keys() else [lengths]
    defaults |= limits if colours and "norm" not in style else {}
    artist = axes.quiver(*positions[chosen].T, *vectors.T, *colours, **defaults | style)
    frame(axes, subject.mesh.coordinates.dat.data_ro)
    return artist


def _require_plane(subject: Subject, user: str) -> None:
    domain = subject.mesh.domain
    if not domain.dimension == domain.topology.dimension == 2:
        raise InputError(f"{user} draws fields on flat 2D meshes, not on {subject.mesh}. Use plot.")


def _triangulated(subject: Subject, style: Style) -> tuple[Any, np.ndarray]:
    """Straight triangles, and values at their corners, which only a continuous field shares."""
    from matplotlib.tri import Triangulation

    style.pop("num_sample_points", None)  # Firedrake's; the mesh's size decides here.
    mesh, domain = subject.mesh, subject.mesh.domain
    budget = 60_000 if subject.degree <= 1 else 200_000
    n = divisions(mesh.num_cells(), 2, budget, subject.finest(15))
    function = subject.function(n)
    shares = is_continuous(function) and not domain.data.periodic
    target = lagrange(mesh, "P" if shares else "DG", n)
    triangles = domain.nodes(target).cell_nodes[:, cell_triangles(target.cell, n)].reshape(-1, 3)
    values = subject.scalars(at_nodes(function, target))
    x, y = at_nodes(mesh.coordinates, target).T
    triangulation = Triangulation(x, y, triangles)
    if not (finite := np.isfinite(values)).all():
        if not (shown := finite[triangles].all(axis=1)).any():
            raise InputError(f"{subject.expression} is NaN or infinite in every cell.")
        triangulation.set_mask(~shown)
        values = np.where(finite, values, values[finite][0])
    return triangulation, _without_rounding(values)


def _without_rounding(values: np.ndarray) -> np.ndarray:
    """A constant field gets one colour, not a picture of its rounding errors."""
    low, high = values.min(), values.max()
    return np.full_like(values, high) if high - low < 1e-12 * abs(high) else values


def _draw_pieces(subject: Subject, axes: Any, style: Style) -> Any:
    """A solid's outside, a surface or a curve, as small pieces of one colour each."""
    from matplotlib.collections import LineCollection
    from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection

    entities = Entities.visible(subject.mesh)
    n = divisions(len(entities), entities.dimension, 15_000, subject.finest(24))
    corners = entities.pieces(subject.mesh.coordinates, n)
    values = subject.scalars(entities.pieces(subject.function(n), n))
    limits = style.pop("vmin", None), style.pop("vmax", None)
    if entities.dimension == 2:
        artist = Poly3DCollection(corners, **{"antialiased": False, "rasterized": True, **style})
    else:
        kind: Any = Line3DCollection if axes.name == "3d" else LineCollection
        artist = kind(corners, **{"linewidths": 3, **style})
    artist.set_array(_without_rounding(values.mean(axis=1)))
    artist.set_clim(*limits)
    frame(add_collection(axes, artist).axes, subject.mesh.coordinates.dat.data_ro)
    return artist
