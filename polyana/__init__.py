"""Exact polyhedral analysis of loops in Python, C and MLIR."""
