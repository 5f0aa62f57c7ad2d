"""One picture of an iteration space: its instances, their tiles and the arrows between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from polyana.display.palette import GREEN, INK, ORANGE, PINK, RED, SKY, TILE_EDGE, TILES
from polyana.display.plots import canvas, geometry
from polyana.display.plots.arrows import Style, draw_arrows
from polyana.display.plots.canvas import Window
from polyana.display.plots.geometry import Array
from polyana.display.plots.layout import Layout

_LOOKS = list(zip("osD^vPX*" * 5, [INK, GREEN, PINK, SKY, ORANGE] * 8))
_SPREAD = 0.22

Arrows = Mapping[Style, Collection[tuple[int, int]]]


class Panel(NamedTuple):
    """`positions` has a row for each of `members`, which are positions among all instances.

    `spacing` is the distance between neighbours, in cells: less than 1 where statements share one.
    """

    members: Sequence[int]
    statements: Array
    positions: Array
    names: list[str]
    ticks: Window
    tiles: list[tuple[object, ...]]
    spacing: float

    @property
    def window(self) -> Window:
        return Window.around(self.positions)


def panel_of(
    layout: Layout,
    shown: Sequence[int],
    members: Sequence[int],
    statements: Sequence[int],
    order: Sequence[int],
) -> Panel:
    """`statements` has a number for each member, and `order` lists them as in the code."""
    places = [[layout.places[i][column] for column in shown] for i in members]
    positions = np.array(places, float).reshape(-1, len(shown))
    numbers, low, high = np.array(statements), [], []
    ranks = np.array([order.index(number) for number in statements])
    for column in positions.T:
        inside = ~np.isnan(column)
        low.append(min(column[inside], default=0))
        high.append(max(column[inside], default=0))
        # A statement outside the loop stands in the margin, before or after it.
        before = ranks < min(ranks[inside], default=len(order))
        column[~inside] = np.where(before, low[-1] - 1, high[-1] + 1)[~inside]
    present, spacing = sorted(set(statements), key=order.index), 1.0
    if len(np.unique(positions, axis=0)) < len(positions) and len(present) > 1:
        spacing = 2 * _SPREAD * np.sin(np.pi / len(present))
        for rank, number in enumerate(present):
            turn = np.pi * (1.15 - 2 * rank / len(present))
            shift = np.array([np.cos(turn), np.sin(turn), 0])[: len(shown)]
            positions[numbers == number] += _SPREAD * shift
    names, ticks = list(map(layout.label, shown)), Window(np.array(low), np.array(high))
    tiles = [layout.tiles[i] for i in members]
    return Panel(members, numbers, positions, names, ticks, tiles, spacing)


def draw_panel(ax: Any, panel: Panel, arrows: Arrows, shades: Array | None) -> Any:
    """Draw the points and arrows. With `shades`, returns an artist that has their colour scale."""
    cell = canvas.frame(ax, panel.window, panel.names, panel.ticks)
    wanted = min(0.2 * cell, 6) if shades is None else min(0.36 * cell, 11)
    diameter, scale = min(wanted, max(0.5 * panel.spacing * cell, 3)), None
    for number in np.unique(panel.statements):
        chosen, (marker, colour) = panel.statements == number, _LOOKS[number % len(_LOOKS)]
        paint: dict[str, Any] = {"color": canvas.themed(colour)}
        if shades is not None:
            paint = {
                "c": shades[chosen],
                "cmap": "viridis",
                "edgecolors": canvas.themed(INK),  # an end of the scale is like the background
                "linewidths": 0.3,
                "vmin": 0,
                "vmax": max(shades.max(), 1),
            }
        scale = canvas.dots(
            ax, panel.positions[chosen], diameter, marker=marker, gid="points", **paint
        )
    row = {member: position for position, member in enumerate(panel.members)}
    for style, pairs in arrows.items():
        starts, ends = (panel.positions[[row[i] for i in side]] for side in zip(*pairs))
        draw_arrows(ax, starts, ends, style, cell, (diameter / 2 + 1) / cell)
    if has_tiles(panel):
        _shade_tiles(ax, panel)
    return scale


def ring(ax: Any, panel: Panel, pair: tuple[int, int]) -> Any:
    """Circle the two instances of a witness. Returns the entry of the legend."""
    red, places = canvas.themed(RED), panel.positions[[panel.members.index(i) for i in pair]]
    look = {"facecolors": "none", "edgecolors": red, "linewidths": 1.4, "clip_on": False}
    canvas.dots(ax, places, 13, gid="witness", **look)
    return canvas.key("the witness", linestyle="", marker="o", color=red, fillstyle="none", ms=9)


def has_tiles(panel: Panel) -> bool:
    return any(panel.tiles)


def _shade_tiles(ax: Any, panel: Panel) -> None:
    """Each tile takes the first shade that no neighbour has."""
    groups = defaultdict(list)
    for tile, position in zip(panel.tiles, canvas.flat(panel.positions)):
        if tile:
            groups[tile].append(position)
    taken: dict[tuple[int, ...], int] = {}
    outlines, colours = [], []
    for _, positions in sorted(groups.items()):
        cells = set(map(tuple, np.rint(positions).astype(int).tolist()))
        steps = list(product((-1, 0, 1), repeat=len(positions[0])))
        near = {taken.get(tuple(map(sum, zip(cell, step)))) for cell in cells for step in steps}
        shade = min(set(range(len(near) + 1)) - near)
        taken.update(dict.fromkeys(cells, shade))
        if len(positions[0]) == 3:
            faces = geometry.hull_faces(sorted(cells))
        else:
            faces = [geometry.padded_hull(np.array(positions), 0.3)]
        outlines += faces
        colours += [canvas.themed(TILES[shade % len(TILES)])] * len(faces)
    style: dict[str, Any] = {
        "facecolor": colours,
        "edgecolor": TILE_EDGE,
        "linewidth": 0.6,
        "gid": "tiles",
    }
    if ax.name == "3d":
        ax.add_collection(Poly3DCollection(outlines, alpha=0.4, **style), autolim=False)
    else:
        ax.add_collection(PolyCollection(outlines, zorder=1, **style))


def legend_keys(panel: Panel, labels: Sequence[str], arrows: Arrows, shaded: bool) -> list[Any]:
    """`labels` has one for each statement of the kernel."""
    keys: list[Any] = [canvas.key(style.label, **style.line()) for style in arrows]
    if has_tiles(panel):
        keys.append(Patch(facecolor=canvas.themed(TILES[0]), edgecolor=TILE_EDGE, label="tile"))
    for number in np.unique(panel.statements):
        marker, colour = _LOOKS[number % len(_LOOKS)]
        look = {
            "marker": marker,
            "color": canvas.themed(INK if shaded else colour),
            "markersize": 5,
        }
        keys.append(canvas.key(labels[number], linestyle="", **look))
    return keys
