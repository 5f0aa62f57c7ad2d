"""The cells of an array that one tile or one iteration touches."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch, Rectangle

from polyana.constraints.union import PointSet
from polyana.display.palette import BACKDROP, BLUE, ORANGE, SKY
from polyana.display.plots import canvas
from polyana.display.plots.canvas import Canvas, Window
from polyana.display.plots.request import Request, fixed
from polyana.display.plots.sections import Section, section_of

_SQUARE = 0.46 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_MOST_SQUARES = 2_500  # past this they are too small to tell apart, and join into rectangles
_CHEAPER = 20  # so this many times as many cells as points may be drawn
_FARTHEST = 6  # the most tiles' worth of array that is shown on each side
_COLOURS = {"read": SKY, "written": ORANGE, "read and written": BLUE}


class Touched(NamedTuple):
    """`everything` is what the whole kernel touches; its symbols are only the parameters."""

    array: str
    exact: bool
    cells: PointSet
    read: PointSet | None
    written: PointSet | None
    everything: PointSet
    wishes: Mapping[str, int]


def draw_cells(touched: Touched, request: Request, where: Canvas) -> Axes:
    section = section_of(touched.cells, request, touched.wishes, 2)
    read, written = (
        set() if x is None else set(section.points_of(x, _CHEAPER))
        for x in (touched.read, touched.written)
    )
    groups = dict(zip(_COLOURS, (read - written, written - read, read & written)))
    size = len(section.shown)

    def placed(cells: Any) -> Any:
        """Where to draw a cell. As in a written matrix, rows go down and columns across."""
        return np.array(list(cells), float).reshape(-1, size)[:, ::-1]

    window = Window.around(placed(read | written))
    if extent := _extent(touched.everything, section):
        low, high = placed(extent)
        reach = _FARTHEST * (window.high - window.low).max() + _FARTHEST
        window = Window(np.maximum(low, window.low - reach), np.minimum(high, window.high + reach))
    (ax,) = where.panels([window])
    names = [f"{touched.array}, subscript {dim}" for dim in reversed(section.shown)]
    canvas.frame(ax, window, names)
    keys: list[Any] = []
    for label, cells in groups.items():
        if cells:
            middles = canvas.flat(placed(sorted(cells)))
            shapes = (
                _joined(middles)
                if len(read | written) > _MOST_SQUARES
                else middles[:, None] + _SQUARE
            )
            ax.add_collection(PolyCollection(shapes, facecolor=_COLOURS[label], gid=label))
            keys.append(Patch(facecolor=_COLOURS[label], label=f"{label}: {len(cells):,}"))
    if extent:
        backdrop = canvas.themed(BACKDROP)
        first, last = canvas.flat(placed(extent))
        ax.add_patch(Rectangle(first - 0.5, *(last - first + 1), facecolor=backdrop, zorder=0))
        keys.append(Patch(facecolor=backdrop, label="the kernel's bounding box"))
    if size == 2:
        ax.invert_yaxis()
    total = f"{'' if touched.exact else 'at most '}{len(read | written):,} cells of {touched.array}"
    canvas.title(ax, total + " here, and more" * bool(section.cuts), section.caption)
    canvas.legend(ax, keys)
    return where.finish(ax)


def _joined(middles: Any) -> list[Any]:
    """The corners of rectangles that cover just these cells, which come row by row."""
    breaks = np.flatnonzero((np.diff(middles, axis=0) != (1, 0)).any(axis=1)) + 1
    tops: dict[tuple[float, float, float], float] = {}  # by left, right and bottom
    for run in np.split(middles, breaks):
        (left, top), (right, bottom) = run[0] - 0.5, run[-1] + 0.5
        tops[left, right, bottom] = tops.pop((left, right, top), top)
    return [[(a, top), (b, top), (b, end), (a, end)] for (a, b, end), top in tops.items()]


def _extent(everything: PointSet, section: Section) -> list[tuple[Any, ...]]:
    """The first and the last corner of a box around all that the kernel touches, if it has one."""
    width = everything.num_dims + everything.num_symbols
    rest = fixed(everything, {i: x for i, x in section.values.items() if i < width})
    bounds = [] if rest.is_empty() else [rest.constant_bounds(dim) for dim in section.shown]
    return [] if any(None in pair for pair in bounds) else list(zip(*bounds))
