"""From UFL to machine code."""
