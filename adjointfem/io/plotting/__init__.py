"""Pictures of meshes, fields, optimisation runs and Taylor tests. Nothing here is recorded."""

from collections.abc import Mapping
from typing import Any

import ufl

from adjointfem.errors import InputError
from adjointfem.io.plotting import clouds, fields, histories, meshes
from adjointfem.io.plotting.subject import Subject
from adjointfem.model.cloud import Cloud
from adjointfem.model.function import Cofunction
from adjointfem.model.mesh import Mesh
from adjointfem.tape.recording import no_annotations

__all__ = ["plot", "quiver", "tricontour", "tricontourf", "tripcolor", "triplot"]


@no_annotations
def plot(thing: Any, axes: Any = None, **style: Any) -> Any:
    """Draw on matplotlib axes, or in a new figure, and return the artist.

    ``thing`` is a mesh, a function, a UFL expression, a cofunction (drawn as its L2 gradient),
    the result of ``minimize(..., full_output=True)``, of ``adapt`` or of ``taylor_to_dict``.
    ``style`` goes to matplotlib, except ``colorbar=False`` and ``legend=False``.
    """
    colorbar, legend = style.pop("colorbar", True), style.pop("legend", True)
    if isinstance(thing, Cloud):
        return clouds.draw_points(thing, axes, style)
    if isinstance(thing, Mesh):
        return meshes.draw(thing, axes, style, {}, legend=legend)[0]
    if isinstance(thing, ufl.core.expr.Expr | Cofunction):
        return fields.draw(Subject(thing), axes, style, colorbar=colorbar)
    if isinstance(thing, Mapping) and "R0" in thing:
        return histories.draw_taylor_test(thing, axes, style, legend=legend)
    if isinstance(thing, Mapping) and "history" in thing:
        return histories.draw_run(thing["history"], axes, style, legend=legend)
    if hasattr(thing, "history") and hasattr(thing, "mesh"):
        return histories.draw_rounds(thing.history, axes, style)
    raise InputError(
        "plot draws a mesh, a function, a UFL expression, the result of minimize(..., "
        f"full_output=True), of adapt or of taylor_to_dict, not a {type(thing).__name__}."
    )


@no_annotations
def triplot(
    mesh: Mesh,
    axes: Any = None,
    interior_kw: Mapping[str, Any] | None = None,
    boundary_kw: Mapping[str, Any] | None = None,
) -> list[Any]:
    """A mesh's edges, then each group of tagged facets, labelled for ``axes.legend()``."""
    if not isinstance(mesh, Mesh) or isinstance(mesh, Cloud):
        raise InputError(f"triplot draws a mesh of cells, not {mesh!r}. Use plot.")
    return meshes.draw(mesh, axes, interior_kw or {}, boundary_kw or {}, legend=False)


@no_annotations
def tripcolor(function: Any, *, axes: Any = None, **style: Any) -> Any:
    """A field in colour; for a vector, its length."""
    return fields.draw_colours(Subject(function), axes, style)


@no_annotations
def tricontourf(function: Any, *levels: Any, axes: Any = None, **style: Any) -> Any:
    """Filled contours of a field in 2D; for a vector, of its length."""
    return fields.draw_contours(Subject(function), axes, "tricontourf", levels, style)


@no_annotations
def tricontour(function: Any, *levels: Any, axes: Any = None, **style: Any) -> Any:
    """Contour lines of a field in 2D; for a vector, of its length."""
    return fields.draw_contours(Subject(function), axes, "tricontour", levels, style)


@no_annotations
def quiver(function: Any, *, axes: Any = None, **style: Any) -> Any:
    """A vector field in 2D as arrows, about ``arrows=20`` of them across the mesh."""
    return fields.draw_arrows(Subject(function), axes, style)
