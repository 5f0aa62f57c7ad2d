"""MLIR's text as a tree of operations. A custom form parses to what its generic form would."""
