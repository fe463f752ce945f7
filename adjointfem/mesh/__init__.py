"""Topology, geometry, tags, readers and refinement."""
