"""Pictures in matplotlib. They load when one is first asked for."""
