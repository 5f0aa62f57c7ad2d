"""The cross-check of every answer against isl and enumeration."""
