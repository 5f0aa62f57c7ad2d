"""Interpreting, compiling and running kernels."""
