"""What `auto_schedule(tile=True)` does to each kind of nest."""
