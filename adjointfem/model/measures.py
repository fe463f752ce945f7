"""UFL's measures, taking the names of tags as well as their numbers."""

import zlib
from typing import Any

import ufl

from adjointfem.errors import FormError, MeshError, UnsupportedError


class NamedTag(int):
    """UFL wants tags to be integers, so a name travels as one that no mesh file uses."""

    name: str

    def __new__(cls, name: str) -> "NamedTag":
        tag = super().__new__(cls, 2**40 + zlib.crc32(name.encode()))
        tag.name = name
        return tag

    def __reduce__(self) -> Any:
        return NamedTag, (self.name,)


def tag_of(subdomain_id: Any) -> int | str | None:
    """The number or name that a UFL integral's subdomain stands for; None for everywhere."""
    if isinstance(subdomain_id, NamedTag):
        return subdomain_id.name
    return None if isinstance(subdomain_id, str) else int(subdomain_id)


def _subdomain_id(tag: Any) -> Any:
    if isinstance(tag, list | tuple):
        return tuple(map(_subdomain_id, tag))
    if isinstance(tag, str):
        return "everywhere" if tag in ("everywhere", "on_boundary") else NamedTag(tag)
    if isinstance(tag, float):
        raise MeshError(f"A tag is an integer or a name, not {tag!r}.")
    return tag


class Measure(ufl.Measure):
    """``dx``, ``ds`` and ``dS``. Call one with tags, ``domain=mesh`` or ``degree=n``."""

    __slots__ = ()

    def __init__(
        self,
        integral_type: str,
        domain: Any = None,
        subdomain_id: Any = "everywhere",
        metadata: dict[str, Any] | None = None,
        subdomain_data: None = None,
    ) -> None:
        if subdomain_data is not None:
            raise UnsupportedError(
                "subdomain_data is not supported: tags live on the mesh. Read them with it, or "
                "set them with mesh.mark_facets and mesh.mark_cells."
            )
        super().__init__(integral_type, domain, _subdomain_id(subdomain_id), metadata)

    def reconstruct(self, **changes: Any) -> "Measure":
        given = {name: value for name, value in changes.items() if value is not None}
        own = {
            "integral_type": self.integral_type(),
            "domain": self.ufl_domain(),
            "subdomain_id": self.subdomain_id(),
            "metadata": self.metadata(),
        }
        return Measure(**(own | given))

    def __rmul__(self, integrand: Any) -> Any:
        if isinstance(integrand, ufl.classes.Zero) and self.ufl_domain() is None:
            return ufl.Form([])  # a term whose Python factor happens to be 0
        try:
            return super().__rmul__(integrand)
        except ValueError as error:
            raise FormError(f"{error}{_remedy(str(error))}") from None


def _remedy(complaint: str) -> str:
    if "missing" in complaint:
        return " Name the mesh, as in dx(domain=mesh)."
    if "Multiple" in complaint:
        return " The integrand has fields from different meshes; interpolate them onto one."
    return " Use inner or dot to make a scalar."


dx, ds, dS = Measure("dx"), Measure("ds"), Measure("dS")
