"""Arrows between instances. Those of one style are two collections, so thousands draw quickly."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection

from polyana.display.palette import KIND_COLOURS, RED
from polyana.display.plots import canvas
from polyana.display.plots.geometry import Array

# Dashes, and how far an arrow bows out: kinds that join the same two points must not overlap.
_SHAPES = {
    "flow": ("solid", 0.0),
    "anti": ((0, (3.5, 1.5)), 0.15),
    "output": ((0, (1.4, 1.2)), -0.15),
}


class Style(NamedTuple):
    violated: bool
    kind: str
    exact: bool

    @property
    def label(self) -> str:
        if self.violated:
            return f"{self.kind}, {'violated' if self.exact else 'may be violated'}"
        return self.kind if self.exact else f"possible {self.kind}"

    def line(self, scale: float = 1) -> dict[str, Any]:
        return {
            "color": canvas.themed(RED if self.violated else KIND_COLOURS[self.kind]),
            "linestyle": _SHAPES[self.kind][0],
            "linewidth": (1.8 if self.violated else 0.9) * scale,
            "alpha": 1 if self.exact else 0.45,
        }


def draw_arrows(ax: Any, starts: Array, ends: Array, style: Style, cell: float, gap: float) -> None:
    """`cell` is the side of a cell in points. Arrows stop `gap` cells short of their ends."""
    apart = (starts != ends).any(axis=1)
    starts, ends = canvas.flat(starts[apart]), canvas.flat(ends[apart])
    line = {**style.line(min(1, max(0.4, cell / 24))), "zorder": 4 if style.violated else 3}
    if starts.shape[1] == 3:
        steps = 0.86 * (ends - starts)
        ax.quiver(
            *(starts + 0.07 * steps).T, *steps.T, arrow_length_ratio=0.2, gid=style.label, **line
        )
        return
    steps = ends - starts
    lengths = np.hypot(*steps.T)[:, None]
    sideways = steps[:, ::-1] * (-1, 1) / lengths
    bow = np.full_like(lengths, _SHAPES[style.kind][1]) * np.minimum(1, lengths)
    # A long arrow along a row of points would seem to end at each one, so it goes around them.
    whole = np.rint(steps).astype(int)
    passes = np.gcd(whole[:, :1], whole[:, 1:]) > 1
    bow += passes * np.copysign(np.minimum(0.2 + 0.05 * lengths, 0.8), bow)
    control = (starts + ends) / 2 + 2 * bow * sideways

    def along(t: Array) -> Array:
        return (1 - t) ** 2 * starts + 2 * t * (1 - t) * control + t**2 * ends

    margin = np.minimum(gap / lengths, 0.3)
    head = np.minimum(min(0.3, (7.5 if style.violated else 5.5) / cell) / lengths, 0.3)
    tips, necks = along(1 - margin), along(1 - margin - head)
    fractions = np.linspace(0, 1, 7 if bow.any() else 2)
    shafts = [along(margin + x * (1 - 2 * margin - 0.8 * head)) for x in fractions]
    ax.add_collection(
        LineCollection(list(np.stack(shafts, axis=1)), gid=style.label, clip_on=False, **line)
    )
    wings = 0.4 * (tips - necks)[:, ::-1] * (-1, 1)
    heads = np.stack([tips, necks + wings, necks - wings], axis=1)
    filled = {"facecolor": line["color"], "alpha": line["alpha"], "zorder": line["zorder"]}
    ax.add_collection(PolyCollection(list(heads), linewidth=0, clip_on=False, **filled))
