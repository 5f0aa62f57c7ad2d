"""Integer points as formulas."""
