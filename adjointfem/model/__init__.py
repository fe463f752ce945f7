"""What a script touches: meshes, spaces, functions, conditions and operations."""
