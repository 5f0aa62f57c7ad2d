"""Axes, grids, titles and legends that all pictures share. No text is read as mathematics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from textwrap import fill, shorten
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from polyana.display.html import more
from polyana.display.plots.geometry import Array
from polyana.errors import InvalidArgumentError

_MOST_ENTRIES = 14
_CELL, _WIDEST, _TALLEST = 0.5, 7.5, 4.4  # inches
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
        if solid:
            figure = self.new_figure(figsize=(4.6 * len(windows) + 2, 4.4), layout="constrained")
            options = {"projection": "3d", "computed_zorder": False}
            return list(figure.subplots(1, len(windows), squeeze=False, subplot_kw=options)[0])
        widths, heights = np.array([window.extents for window in windows]).T
        cell = min(_CELL, _WIDEST / widths.sum(), _TALLEST / heights.max())
        inches = np.maximum(widths * cell, 2.2)
        size = inches.sum() + 0.6 * len(windows) + 1.7, max(heights.max() * cell, 1.2) + 1.2
        figure = self.new_figure(figsize=size, layout="constrained")
        return list(figure.subplots(1, len(windows), squeeze=False, width_ratios=inches)[0])


def frame(ax: Any, window: Window, names: Sequence[str], ticks: Window | None = None) -> float:
    """Set the limits, integer ticks and labels. Returns the side of a cell, in points."""
    ticks = ticks or window
    for letter, name, low, high, first, last in zip("xyz", names, *window, *ticks):
        axis = getattr(ax, f"{letter}axis")
        locator = MaxNLocator(10 if len(names) < 3 else 6, integer=True, min_n_ticks=1)
        marks = [int(x) for x in locator.tick_values(first, max(last, first + 1))]
        axis.set_ticks(marks := [x for x in marks if first <= x <= last], list(map(str, marks)))
        axis.set_label_text(shorten(name, 40, placeholder="..."), parse_math=False)
        getattr(ax, f"set_{letter}lim")(low - _MARGIN, high + _MARGIN)
    ax.tick_params(labelsize=8, length=2)
    if len(names) == 3:
        ax.set_box_aspect(None, zoom=0.88)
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
    """Points on a line get a second coordinate."""
    return np.column_stack([points, np.zeros(len(points))]) if points.shape[1] == 1 else points


def dots(ax: Any, points: Array, diameter: float, **style: Any) -> Any:
    solid = {"depthshade": False} if points.shape[1] == 3 else {}
    style = {"linewidths": 0, "zorder": 5, **solid, **style}
    return ax.scatter(*flat(points).T, s=max(diameter, 1) ** 2, **style)


def title(ax: Any, *lines: str) -> None:
    width = max(30, int(_size(ax)[0] / 5.4))
    texts = [fill(shorten(line, 3 * width, placeholder=" ..."), width) for line in lines if line]
    ax.set_title("\n".join(texts), fontsize=9, x=0, ha="left", parse_math=False)


def key(label: str, **style: Any) -> Line2D:
    """An entry of a legend."""
    return Line2D([], [], label=shorten(label, 44, placeholder=" ..."), **style)


def legend(ax: Any, keys: Sequence[Any]) -> None:
    """Beside the axes, where it can cover nothing."""
    rest = more(len(keys) - _MOST_ENTRIES, "item")
    shown = [*keys[:_MOST_ENTRIES], *[key(rest, linestyle="")] * bool(rest)]
    if shown:
        place = {"loc": "upper left", "bbox_to_anchor": (1.08 if ax.name == "3d" else 1.0, 1.0)}
        labels = [entry.get_label() for entry in shown]
        for text in ax.legend(shown, labels, fontsize=8, frameon=False, **place).get_texts():
            text.set_parse_math(False)
