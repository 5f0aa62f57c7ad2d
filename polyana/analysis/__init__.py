"""Domains, trip counts, dependences and footprints."""
