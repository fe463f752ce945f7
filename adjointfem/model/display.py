"""The tables by which notebooks show meshes, spaces and functions."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np

from adjointfem.tape.recording import no_annotations

_MOST_TAGS = 20


def _table(title: str, rows: Iterable[Sequence[Any]]) -> str:
    """All text is escaped; the classes keep MathJax from reading a name as mathematics."""
    cells = (
        "".join(f'<td style="text-align:left">{escape(str(item))}</td>' for item in row)
        for row in rows
    )
    body = "".join(f"<tr>{row}</tr>" for row in cells)
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f'<tr><th colspan="3" style="text-align:left">{escape(title)}</th></tr>{body}</table>'
    )


def _extent(values: np.ndarray) -> str:
    finite = values[np.isfinite(values)]
    missing = [f"{values.size - finite.size:,} not finite"] if finite.size < values.size else []
    extent = [f"{finite.min():.6g} to {finite.max():.6g}"] if finite.size else []
    return ", ".join(extent + missing)


@no_annotations
def mesh_table(mesh: Any) -> str:
    data = mesh.domain.data
    rows: list[Sequence[Any]] = [("name", mesh.name)]
    rows += zip("xyz", map(_extent, mesh.coordinates.dat.data_ro.T), strict=False)
    rows += [("curved", f"degree {data.degree}")] if data.degree > 1 else []
    rows += [("periodic", "yes")] if data.periodic else []
    for tags in (data.facet_tags, data.cell_tags):
        for number in list(tags.members)[:_MOST_TAGS]:
            names = ", ".join(name for name, own in tags.names.items() if own == number)
            size = f"{len(tags.members[number]):,} {tags.kind}s"
            rows.append((f"{tags.kind} tag {number}", size, names))
        if len(tags.members) > _MOST_TAGS:
            rows.append((f"{len(tags.members) - _MOST_TAGS:,} more {tags.kind} tags",))
    return _table(repr(mesh), rows)


def space_table(space: Any) -> str:
    rows = [(f"sub({i})", part) for i, part in enumerate(space)] if space.is_mixed else []
    return _table(repr(space), [*rows, ("mesh", space.mesh())])


@no_annotations
def field_table(field: Any) -> str:
    rows = [(part.name(), f"dofs: {_extent(part.dat.data_ro)}") for part in field.subfunctions]
    return _table(repr(field), [*rows, ("mesh", field.space.mesh())])
