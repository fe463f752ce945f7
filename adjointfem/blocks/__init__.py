"""Finite element operations with their hand-derived derivatives."""
