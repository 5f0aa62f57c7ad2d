"""How much a kernel computes and touches, as formulas in its parameters."""
