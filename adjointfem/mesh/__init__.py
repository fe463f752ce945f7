"""Meshes as plain arrays: topology, geometry, tags, readers, point location and refinement."""

from adjointfem.mesh.builtin import box_mesh, interval_mesh, rectangle_mesh, unit_disk_mesh
from adjointfem.mesh.data import MeshData
from adjointfem.mesh.limits import require_size
from adjointfem.mesh.locate import locate_points
from adjointfem.mesh.readers import from_gmsh_model, read_mesh
from adjointfem.mesh.refinement import Refinement, refine
from adjointfem.mesh.tags import Tags
from adjointfem.mesh.topology import Topology
from adjointfem.mesh.user_arrays import from_arrays

__all__ = [
    "MeshData",
    "Refinement",
    "Tags",
    "Topology",
    "box_mesh",
    "from_arrays",
    "from_gmsh_model",
    "interval_mesh",
    "locate_points",
    "read_mesh",
    "rectangle_mesh",
    "refine",
    "require_size",
    "unit_disk_mesh",
]
