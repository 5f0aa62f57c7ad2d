"""Colours from Okabe and Ito's palette, which colour-blind readers can tell apart.

No meaning rests on colour alone: kinds also differ in dashes, and statements in markers.
"""

BLUE, ORANGE, GREEN, PINK, SKY = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9"
INK, GREY, RED = "#222222", "#606060", "#D11500"

SERIES = (BLUE, ORANGE, GREEN, PINK, SKY, "#D55E00", GREY)
KIND_COLOURS = {"flow": BLUE, "anti": "#B87F00", "output": GREY}

TILES, TILE_EDGE = ("#dcebf7", "#fbeed2", "#dcf1e8", "#f4e1ec"), "#9aa5ad"
BACKDROP, LATTICE = "#e8e8e8", "#b5b5b5"

ON_DARK = {INK: "#f0f0f0", GREY: "#b0b0b0", BLUE: "#2b95e0", RED: "#ff5540"}
"""What takes the place of a colour on a dark background."""
ON_DARK |= {BACKDROP: "#383838", LATTICE: "#707070"}
ON_DARK |= dict(zip(TILES, ("#16293a", "#372c12", "#143025", "#351c2b")))
