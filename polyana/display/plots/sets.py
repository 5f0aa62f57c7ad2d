"""A set's integer points, their hull, and the constraints around them."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from itertools import cycle, product
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Polygon
from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection

from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.union import PointSet
from polyana.display.constraints import comparison
from polyana.display.palette import INK, LATTICE, SERIES, SKY
from polyana.display.plots import canvas, geometry
from polyana.display.plots.canvas import Canvas, Window
from polyana.display.plots.geometry import Array
from polyana.display.plots.request import Request, TooManyPointsError
from polyana.display.plots.sections import Section, section_of

_MOST_ROWS = 24
_MOST_LATTICE = 900
_FAR, _LARGEST = 1e6, 2**60
_DASHES = ("solid", "dashed", "dashdot")
_MARKERS = "osD^vP"


class _Piece(NamedTuple):
    """`rows` are over the dims that are shown, each under its label.

    `bounds` are all `>= 0`. Unless they are `complete`, some constraints are not among them.
    """

    points: list[tuple[int, ...]]
    rows: dict[str, Array]
    bounds: Array
    complete: bool


def draw_set(points: PointSet, request: Request, where: Canvas) -> Axes:
    section, pieces = _small_enough(points, request)
    size, every = len(section.shown), sorted({x for piece in pieces for x in piece.points})
    window = _window(pieces, np.array(every, float).reshape(-1, size))
    (ax,) = where.panels([window])
    cell = canvas.frame(ax, window, section.names)
    if size < 3 and window.extents.max() > 8 * window.extents.min():
        ax.set_aspect("auto")
    keys, ink = [], canvas.themed(INK)
    for number, (piece, colour) in enumerate(zip(pieces, cycle(SERIES))):
        style = {
            "color": canvas.themed(colour) if len(pieces) > 1 else ink,
            "marker": _MARKERS[number % 6],
        }
        if piece.points:
            canvas.dots(
                ax, np.array(piece.points, float), min(0.25 * cell, 7), gid="points", **style
            )
            if not section.cuts:
                _hull(ax, piece.points, style["color"])
            label = f"piece {number}" if len(pieces) > 1 else "integer points"
            keys.append(canvas.key(label, linestyle="", markersize=5, **style))
    keys += [canvas.key("hull", color=ink, linewidth=0.9)] * bool(every and not section.cuts)
    if size < 3:
        _lattice(ax, window, cell)
    if len(pieces) == 1 or (size < 3 and sum(len(x.rows) for x in pieces) <= 8):
        keys += _constraints(ax, pieces, window)
    total = (
        f"{len(every):,} integer point{'s' * (len(every) != 1)}" if every else "no integer point"
    )
    canvas.title(ax, total + " here; the set is unbounded" * bool(section.cuts), section.caption)
    canvas.legend(ax, keys)
    return where.finish(ax)


def _small_enough(points: PointSet, request: Request) -> tuple[Section, list[_Piece]]:
    def at(size: int) -> tuple[Section, list[_Piece]]:
        section = section_of(points, request, dict.fromkeys(points.symbol_names, size), 3)
        section.points_of(points)  # the limit is on all pieces together
        return section, [_piece(piece, section) for piece in points.pieces]

    try:
        return at(8 if points.num_dims < 3 else 5)
    except TooManyPointsError:
        return at(1)


def _piece(piece: FlatAffineConstraints, section: Section) -> _Piece:
    names, every = section.whole._names, piece.equalities + piece.inequalities
    hidden = [(i, value) for i, value in section.values.items() if i not in section.shown]
    # A row with a local is no half-space of the picture; its effect shows in the points.
    plain = [(n, row) for n, row in enumerate(every) if not any(row[len(names) : -1])][:_MOST_ROWS]
    rows, bounds = {}, []
    for number, row in plain:
        here = [*(row[i] for i in section.shown), row[-1] + sum(row[i] * x for i, x in hidden)]
        is_equality, slope = number < len(piece.equalities), max(map(abs, here[:-1]))
        line = np.array(
            [max(-_LARGEST, min(Fraction(x, slope or 1), _LARGEST)) for x in here], float
        )
        bounds += [line, -line] if is_equality else [line]
        if slope:
            rows[comparison((*row[: len(names)], row[-1]), names, is_equality)] = line
    matrix = np.reshape(bounds, (-1, len(section.shown) + 1))
    return _Piece(section.points_of(piece), rows, matrix, len(plain) == len(every))


def _window(pieces: Sequence[_Piece], points: Array) -> Window:
    """The range to draw: around the points, and the rational corners that are near them."""
    size = points.shape[1]
    far = geometry.box_rows(np.full(size, -_FAR), np.full(size, _FAR))
    found = [geometry.vertices(np.vstack([piece.bounds, far])) for piece in pieces]
    corners = np.vstack([np.empty((0, size)), *found])
    corners = corners[(np.abs(corners) < _FAR).all(axis=1)]
    if len(points):
        low, high = Window.around(points)
        reach = (high - low).max() + 2
        corners = corners[((corners > low - reach) & (corners < high + reach)).all(axis=1)]
    low, high = Window.around(np.vstack([points, corners]))
    room = 0 if len(points) else 1
    return Window(np.floor(low) - room, np.ceil(high) + room)


def _lattice(ax: Any, window: Window, cell: float) -> None:
    if np.prod(window.high - window.low + 1) <= _MOST_LATTICE:
        every = np.array(list(product(*map(np.arange, window.low, window.high + 1))))
        canvas.dots(
            ax, every, min(0.11 * cell, 3), color=canvas.themed(LATTICE), zorder=4, gid="lattice"
        )


def _hull(ax: Any, points: Sequence[tuple[int, ...]], colour: str) -> None:
    style: dict[str, Any] = {"color": colour, "linewidth": 0.9, "zorder": 3, "gid": "hull"}
    if len(points[0]) == 3:
        outlines = [np.vstack([face, face[:1]]) for face in geometry.hull_faces(points)]
        ax.add_collection(Line3DCollection(outlines, **style), autolim=False)
    else:
        corners = geometry.hull_2d(canvas.flat(np.array(points, float)))
        ax.add_patch(Polygon(corners, fill=False, **style))


def _constraints(ax: Any, pieces: Sequence[_Piece], window: Window) -> list[Any]:
    """Each constraint in a style of its own, and the rational points that satisfy them all."""
    size, keys = len(window.low), list[Any]()
    box = geometry.box_rows(window.low - 0.7, window.high + 0.7)
    regions = [geometry.vertices(np.vstack([piece.bounds, box])) for piece in pieces]
    if size < 3 and any(map(len, regions)) and all(piece.complete for piece in pieces):
        shade: dict[str, Any] = {"facecolor": SKY, "alpha": 0.2, "linewidth": 0}
        for corners in filter(len, regions):
            band = [(x, y) for (x,) in corners for y in (-0.3, 0.3)] if size == 1 else corners
            ax.add_patch(Polygon(geometry.hull_2d(band), gid="rational", **shade))
        keys.append(Patch(label="rational points", **shade))
    rows = {label: row for piece in pieces for label, row in piece.rows.items()}
    for (label, row), (dashes, colour) in zip(
        rows.items(), product(_DASHES, map(canvas.themed, SERIES))
    ):
        if size < 3:
            style = {"color": colour, "linestyle": dashes, "linewidth": 2.6, "alpha": 0.7}
            ends = geometry.vertices(np.vstack([row, -row, box]))
            ends = np.array([(x, y) for (x,) in ends for y in (-0.8, 0.8)]) if size == 1 else ends
            ax.plot(*ends.reshape(-1, 2).T, label=label, gid="constraint", zorder=2, **style)
            keys.append(canvas.key(label, **style))
        elif len(corners := geometry.on_plane(regions[0], row)) > 2:
            wall: dict[str, Any] = {"facecolor": colour, "alpha": 0.16, "label": label}
            faces = Poly3DCollection([geometry.face(corners, row[:-1])], gid="constraint", **wall)
            ax.add_collection(faces, autolim=False)
            keys.append(Patch(**{**wall, "alpha": 0.4}))
        else:
            keys.append(canvas.key(f"{label} (no face)", linestyle=""))
    return keys
