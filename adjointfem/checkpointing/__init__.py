"""Checkpoint schedules as pure streams of actions, and stores for their snapshots."""

from adjointfem.checkpointing.schedules import MemoryBudget, Revolve

__all__ = ["MemoryBudget", "Revolve"]
