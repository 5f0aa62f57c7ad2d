"""Convex hulls and polytopes in up to three dimensions. Floats do, as these are only drawn."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np

Array = Any
_TOLERANCE = 1e-7


def hull_2d(points: Iterable[Sequence[float]]) -> Array:
    """The corners, anticlockwise, by Andrew's monotone chain.

    >>> hull_2d([(0, 0), (1, 0), (2, 0), (1, 1), (0, 2)]).tolist()
    [[0.0, 0.0], [2.0, 0.0], [0.0, 2.0]]
    """
    ordered = sorted({(float(x), float(y)) for x, y in points})

    def chain(run: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
        kept: list[tuple[float, float]] = []
        for x, y in run:
            while len(kept) > 1:
                (ax, ay), (bx, by) = kept[-2:]
                if (bx - ax) * (y - ay) - (by - ay) * (x - ax) > _TOLERANCE:
                    break
                kept.pop()
            kept.append((x, y))
        return kept[:-1]

    return np.array(chain(ordered) + chain(reversed(ordered)) or ordered).reshape(-1, 2)


def padded_hull(points: Array, radius: float) -> Array:
    """The hull, grown by a disc."""
    turns = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    disc = radius * np.column_stack([np.cos(turns), np.sin(turns)])
    return hull_2d((hull_2d(points)[:, None] + disc).reshape(-1, 2))


def face(points: Array, normal: Array) -> Array:
    """The corners, in order, of points in space that lie in one plane."""
    flat = np.delete(points, np.argmax(np.abs(normal)), axis=1)
    return points[[np.argmax((flat == corner).all(axis=1)) for corner in hull_2d(flat)]]


def hull_faces(points: Sequence[tuple[int, ...]]) -> list[Array]:
    """The faces of the hull of integer points in space; one segment if they are in a line."""
    present = set(points)
    steps = [step for step in product(range(-2, 3), repeat=3) if step > (0, 0, 0)]

    def is_midpoint(x: int, y: int, z: int) -> bool:
        ends = (((x + a, y + b, z + c), (x - a, y - b, z - c)) for a, b, c in steps)
        return any(ahead in present and behind in present for ahead, behind in ends)

    corners = np.array([point for point in points if not is_midpoint(*point)], float)
    corners = corners[_extreme_in_planes(corners)]
    faces = {}
    for first, second in combinations(range(len(corners)), 2):
        offsets = corners - corners[first]
        normals = np.cross(offsets[second], offsets[second + 1 :])
        heights = normals @ offsets.T
        supports = normals.any(axis=1) & ((heights >= 0).all(axis=1) | (heights <= 0).all(axis=1))
        for normal, on in zip(normals[supports], heights[supports] == 0):
            faces[on.tobytes()] = normal, on
    return [face(corners[on], normal) for normal, on in faces.values()] or [corners]


def _extreme_in_planes(points: Array) -> Array:
    """Which points are corners of every axis-parallel slice through them.

    Only those can be corners of the hull.
    """
    keep = np.ones(len(points), bool)
    for axis in range(3):
        flat = np.delete(points, axis, axis=1)
        for level in np.unique(points[:, axis]):
            inside = points[:, axis] == level
            corners = set(map(tuple, hull_2d(flat[inside])))
            keep[inside] &= [tuple(point) in corners for point in flat[inside]]
    return keep


def vertices(rows: Array) -> Array:
    """The vertices of the bounded polytope where `rows @ (x, 1) >= 0`."""
    size = rows.shape[1] - 1
    rows = rows / np.maximum(np.abs(rows[:, :-1]).max(axis=1, keepdims=True), 1)
    chosen = rows[list(combinations(range(len(rows)), size))].reshape(-1, size, size + 1)
    chosen = chosen[np.abs(np.linalg.det(chosen[..., :-1])) > _TOLERANCE]
    found = np.linalg.solve(chosen[..., :-1], -chosen[..., -1:])[..., 0]
    inside = (found @ rows[:, :-1].T + rows[:, -1] > -_TOLERANCE).all(axis=1)
    return np.unique(found[inside].round(9), axis=0)


def on_plane(points: Array, row: Array) -> Array:
    return points[np.abs(points @ row[:-1] + row[-1]) < 1e-6 * np.abs(row[:-1]).max()]


def box_rows(low: Array, high: Array) -> Array:
    """The inequalities of a box."""
    identity = np.eye(len(low))
    return np.vstack([np.column_stack([identity, -low]), np.column_stack([-identity, high])])
