"""Axes, grids, titles and legends that all pictures share. No text is read as mathematics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from textwrap import fill, shorten
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from polyana.display.html import more
from polyana.display.palette import ON_DARK
from polyana.display.plots.geometry import Array
from polyana.errors import InvalidArgumentError

_MOST_ENTRIES = 14
_CELL, _WIDEST, _TALLEST, _TITLE = 0.45, 7.0, 3.8, 2.6  # inches
_MARGIN = 0.7


class Window(NamedTuple):
    """The least and greatest coordinate on each axis."""

    low: Array
    high: Array

    @staticmethod
    def around(points: Array) -> Window:
        if not len(points):
            return Window(np.zeros(points.shape[1]), np.ones(points.shape[1]))
        return Window(points.min(axis=0), points.max(axis=0))

    @property
    def extents(self) -> Array:
        """The width and height of a flat picture, in cells."""
        return np.append(self.high - self.low + 2 * _MARGIN, 2.4)[:2]


class Canvas(NamedTuple):
    """Where to draw: on the user's axes, or on a new figure."""

    axes: Sequence[Axes] = ()
    new_figure: Callable[..., Figure] = Figure

    def panels(self, windows: Sequence[Window]) -> list[Any]:
        """Axes for each window, side by side and to one scale."""
        solid = len(windows[0].low) == 3
        if self.axes:
            if any((ax.name == "3d") != solid for ax in self.axes):
                need = 'with projection="3d", or two names in dims' if solid else "that are flat"
                raise InvalidArgumentError(f"this picture needs axes {need}")
            return list(self.axes)
        extents = np.array([window.extents for window in windows])
        cell = min(_CELL, _WIDEST / extents[:, 0].sum(), _TALLEST / extents[:, 1].max())
        sizes = np.full_like(extents, 3.8) if solid else np.maximum(extents * cell, 0.6)
        figure = self.new_figure(figsize=(1, 1), layout="none")  # so fractions are inches
        options: dict[str, Any] = {"projection": "3d", "computed_zorder": False} if solid else {}
        left, panels = 0.0, []
        for width, height in sizes:
            panels.append(figure.add_axes((left, -height, width, height), **options))
            left += max(width, _TITLE) + 0.7
        return panels

    def chart(self) -> Any:
        """Axes for curves, whose two scales are not tied."""
        if self.axes:
            return self.axes[0]
        return self.new_figure(figsize=(1, 1), layout="none").add_axes((0, 0, 4.8, 2.9))

    def finish(self, ax: Axes) -> Axes:
        """Fit a new figure around its contents. Layout engines clip text beside square axes."""
        if not self.axes:
            figure: Any = ax.figure
            box = figure.get_tightbbox().padded(0.08)
            for panel in figure.axes:
                corners = panel.get_position(original=True).get_points()
                panel.set_position(Bbox((corners - box.p0) / box.size))
            figure.set_size_inches(box.size)
        return ax


def themed(colour: str) -> str:
    """A colour of the palette, as it must be on the background of matplotlib's present style."""
    layers = [to_rgba(rcParams[name]) for name in ("axes.facecolor", "figure.facecolor")]
    is_dark = next((sum(rgb) < 1.5 for *rgb, opacity in layers if opacity), False)
    return ON_DARK.get(colour, colour) if is_dark else colour


def frame(ax: Any, window: Window, names: Sequence[str], ticks: Window | None = None) -> float:
    """Set the limits, integer ticks and labels. Returns the side of a cell, in points."""
    ticks = ticks or window
    room = np.append(np.clip(_size(ax) // 22, 2, 14), 6)
    for letter, name, most, low, high, first, last in zip("xyz", names, room, *window, *ticks):
        axis = getattr(ax, f"{letter}axis")
        locator = MaxNLocator(int(most) if len(names) < 3 else 6, integer=True, min_n_ticks=1)
        marks = [int(x) for x in locator.tick_values(first, max(last, first + 1))]
        axis.set_ticks(marks := [x for x in marks if first <= x <= last], list(map(str, marks)))
        axis.set_label_text(shorten(name, 40, placeholder="..."), parse_math=False)
        getattr(ax, f"set_{letter}lim")(low - _MARGIN, high + _MARGIN)
    ax.tick_params(labelsize=8, length=2)
    if len(names) == 3:
        ax.set_box_aspect(None, zoom=0.95)
        ax.view_init(elev=20, azim=-68)
        ax.grid(False)
        return 170 / float((window.high - window.low).max() + 2)
    ax.spines[["top", "right"]].set_visible(False)
    if len(names) == 1:
        ax.set(ylim=(-1.2, 1.2), yticks=[])
        ax.spines["left"].set_visible(False)
    ax.set_aspect("equal")
    ax.set_anchor("NW")
    return float((_size(ax) / window.extents).min())


def _size(ax: Any) -> Array:
    """The room that the axes have, in points."""
    return ax.get_position(original=True).size * ax.figure.bbox.size * 72 / ax.figure.dpi


def flat(points: Array) -> Array:
    """The points with two coordinates each: those on a line get a second one."""
    return np.column_stack([points, np.zeros(len(points))]) if points.shape[1] == 1 else points


def dots(ax: Any, points: Array, diameter: float, **style: Any) -> Any:
    solid = {"depthshade": False} if points.shape[1] == 3 else {}
    style = {"linewidths": 0, "zorder": 5, **solid, **style}
    return ax.scatter(*flat(points).T, s=max(diameter, 1) ** 2, **style)


def title(ax: Any, *lines: str) -> None:
    width = int(max(_size(ax)[0], 72 * _TITLE) / 5)
    texts = [fill(shorten(line, 3 * width, placeholder=" ..."), width) for line in lines if line]
    ax.set_title("\n".join(texts), fontsize=9, x=0, y=1, ha="left", parse_math=False)


def colour_bar(ax: Any, scale: Any, label: str) -> None:
    width, height = _size(ax)
    under = ax.inset_axes((0, -46 / height, 150 / max(width, 150), 6 / height))
    ticks = MaxNLocator(5, integer=True)
    ax.figure.colorbar(scale, cax=under, orientation="horizontal", ticks=ticks)
    under.tick_params(labelsize=8)
    under.set_xlabel(label, fontsize=8)


def key(label: str, **style: Any) -> Line2D:
    """An entry of a legend."""
    return Line2D([], [], label=shorten(label, 44, placeholder=" ..."), **style)


def legend(ax: Any, keys: Sequence[Any]) -> None:
    """Put the legend beside the axes, where it can cover nothing."""
    rest = more(len(keys) - _MOST_ENTRIES, "item")
    shown = [*keys[:_MOST_ENTRIES], *[key(rest, linestyle="")] * bool(rest)]
    if shown:
        place = {"loc": "upper left", "bbox_to_anchor": (1.12 if ax.name == "3d" else 1.0, 1.0)}
        labels = [entry.get_label() for entry in shown]
        for text in ax.legend(shown, labels, fontsize=8, frameon=False, **place).get_texts():
            text.set_parse_math(False)
