"""Schedules that polyana chooses itself: automatic ones, and repairs."""
