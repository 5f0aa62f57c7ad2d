"""Python, C and MLIR in."""
