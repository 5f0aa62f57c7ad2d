"""Affine expressions, maps and integer sets, with their text and their simplification."""
