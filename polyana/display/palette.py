"""Colours from Okabe and Ito's palette, which colour-blind readers can tell apart.

No meaning rests on colour alone: kinds also differ in dashes, and statements in markers.
"""

BLUE, ORANGE, GREEN, PINK, SKY = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9"
INK, GREY, RED = "#222222", "#606060", "#D11500"

SERIES = (BLUE, ORANGE, GREEN, PINK, SKY, "#D55E00", GREY)
KIND_COLOURS = {"flow": BLUE, "anti": "#B87F00", "output": GREY}
