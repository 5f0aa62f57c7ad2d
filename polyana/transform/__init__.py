"""Schedules, their legality, repair and search."""
