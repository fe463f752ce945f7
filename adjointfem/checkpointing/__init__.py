"""Schedules as streams of actions, and stores for snapshots."""
