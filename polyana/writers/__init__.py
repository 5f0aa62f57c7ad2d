"""Python, C and MLIR out."""
