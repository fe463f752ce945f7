"""Function spaces, dof maps, assembly and interpolation on plain arrays."""
