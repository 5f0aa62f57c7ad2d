"""The legality test for many matrices at once.

A matrix that is not singular is legal when it takes every distance that the band carries to a
lexicographically positive vector. Those vectors are a convex cone, so it is enough to look at
the vertices and rays of a polyhedron around the distances, which NumPy does for all matrices
together. isl decides what a polyhedron with fractional vertices leaves open.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import factorial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polyana.affine.expr import Dim
from polyana.affine.linear import Linear
from polyana.analysis.dependences import DependenceModel
from polyana.analysis.regions import dim_form
from polyana.errors import InvalidArgumentError
from polyana.isl.schedule_pairs import Generator, Hull
from polyana.transform.legality.order import DependenceGraph, Level, gaps
from polyana.transform.legality.questions import is_legal
from polyana.transform.plan import band
from polyana.transform.steps.indices import transform

Integers = NDArray[Any]
Flags = NDArray[np.bool_]


def legal_matrices(graph: DependenceGraph, loops: Sequence[str], given: object) -> Flags:
    plan, spans = graph.plan, band(graph.plan, loops)
    matrices, depths = _matrices(given, len(spans)), range(spans[0].depth, spans[-1].depth + 1)

    def one_by_one(matrix: Integers) -> bool:
        return is_legal(graph, transform(plan, loops, matrix.tolist()))

    legal = _is_regular(matrices)
    marked = {name for name, axis in plan.axes.items() if axis.mark}
    if marked and (not marked.isdisjoint(loops) or not is_legal(graph, plan)):
        return np.array([ok and one_by_one(x) for ok, x in zip(legal, matrices)], dtype=bool)

    statements = [row.statement for row in plan.rows_of(spans[0])]
    carried = [d for d in graph.among(statements) if d.depth and d.depth - 1 in depths]
    doubtful = np.zeros_like(legal)
    for hull in {hull for d in carried for hull in _hulls(graph, d, depths)}:
        alive = np.flatnonzero(legal)
        fails = alive[~_keeps_positive(matrices[alive], hull.generators)]
        if hull.exact:
            legal[fails] = False
        else:
            doubtful[fails] = True
    for position in np.flatnonzero(doubtful):
        if legal[position] and not one_by_one(matrices[position]):
            # The distance that refutes one matrix refutes many.
            distance = _broken_distance(graph, carried, depths, matrices[position].tolist())
            legal &= _keeps_positive(matrices, [Generator(1, distance)])
    return legal


def _matrices(given: object, size: int) -> Integers:
    problem = f"{size} loops need integer matrices of the shape (K, {size}, {size})"
    try:
        matrices = given if isinstance(given, np.ndarray) else np.array(given, dtype=object)
    except ValueError:
        raise InvalidArgumentError(problem) from None
    if matrices.shape == (0,):
        return np.zeros((0, size, size), np.int64)
    if matrices.shape[1:] != (size, size):
        raise InvalidArgumentError(f"{problem}, not {matrices.shape}")
    if matrices.dtype.kind == "O" and all(isinstance(x, int | np.integer) for x in matrices.flat):
        return np.asarray(np.frompyfunc(int, 1, 1)(matrices))
    if matrices.dtype.kind not in "iub":
        raise InvalidArgumentError(f"{problem}; these hold other values")
    return np.asarray(matrices)


def _largest(matrices: Integers) -> int:
    return max(int(matrices.max(initial=0)), -int(matrices.min(initial=0)))


def _exactly(values: Any, bound: int) -> Integers:
    """The values in a type in which no result up to `bound` overflows."""
    return np.asarray(values, dtype=np.int64 if bound < 2**63 else object)


def _is_regular(matrices: Integers) -> Flags:
    """Bareiss's elimination on all at once. Each entry that it makes is a minor."""
    size, every = matrices.shape[1], np.arange(len(matrices))
    rest = _exactly(matrices, 2 * (factorial(size) * _largest(matrices) ** size) ** 2).copy()
    regular, previous = np.ones(len(rest), bool), np.ones((len(rest), 1, 1), rest.dtype)
    for _ in range(size):
        usable = rest[:, :, 0] != 0
        regular &= usable.any(axis=1)
        chosen = usable.argmax(axis=1)
        pivots = rest[every, chosen][:, None, :]
        rest[every, chosen] = rest[:, 0]
        rest = (rest[:, 1:, 1:] * pivots[:, :, :1] - rest[:, 1:, :1] * pivots[:, :, 1:]) // previous
        previous = np.where(pivots[:, :, :1] == 0, 1, pivots[:, :, :1])
    return regular


def _hulls(graph: DependenceGraph, dependence: DependenceModel, depths: range) -> list[Hull]:
    """If one distance at most varies, its range is the hull, and isl is not needed."""
    ranges = dependence.distance[depths.start : depths.stop]
    if sum(low is None or low != high for low, high in ranges) > 1:
        levels = [Level(dim_form(depth), dim_form(depth)) for depth in depths]
        return graph.pairs(dependence).hulls((), [gap.form for gap in gaps(dependence, levels)])
    generators = set()
    for side, sign in ((0, -1), (1, 1)):
        ray = tuple(sign * (ends[side] is None) for ends in ranges)
        corner = tuple(ends[1 - side if ends[side] is None else side] or 0 for ends in ranges)
        generators |= {Generator(1, corner), Generator(0, ray)}
    return [Hull(tuple(sorted(x for x in generators if x.denominator or any(x.vector))), True)]


def _keeps_positive(matrices: Integers, generators: Sequence[Generator]) -> Flags:
    """Row by row, the face on which all earlier rows are zero must not go negative."""
    size = matrices.shape[1]
    longest = max(abs(x) for generator in generators for x in generator.vector)
    bound = size * max(1, _largest(matrices)) * max(1, longest)
    vectors = _exactly([generator.vector for generator in generators], bound)
    vertices = np.array([generator.denominator > 0 for generator in generators])
    matrices = _exactly(matrices, bound)
    fine, face = np.ones(len(matrices), bool), np.ones((len(generators), len(matrices)), bool)
    for row in range(size):
        values = vectors @ matrices[:, row].T
        fine &= ~(face & (values < 0)).any(axis=0)
        face &= values == 0
        face &= face[vertices].any(axis=0)
    return fine & ~face.any(axis=0)


def _broken_distance(
    graph: DependenceGraph,
    carried: Sequence[DependenceModel],
    depths: range,
    matrix: list[list[int]],
) -> tuple[int, ...]:
    forms = [Linear.of(dict(zip(map(Dim, depths), line))) for line in matrix]
    levels = [Level(form, form, True) for form in forms]
    points = ((d, graph.pairs(d).smallest_sought(gaps(d, levels), False)) for d in carried)
    offset, pair = next((len(d.source.statement.loops), x[0]) for d, x in points if x)
    return tuple(pair[offset + depth] - pair[depth] for depth in depths)
