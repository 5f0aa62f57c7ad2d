"""The fast dependence test, for systems in which every constraint is `x - y <= c`.

Rectangular and triangular loops with subscripts such as `A[i - 1][j]` give such systems. They
are graphs, and the greatest `x - y` is the shortest path from `y` to `x`. That bound is attained
at an integer point, and a distance is itself a difference, so the answers are exact.
"""

from __future__ import annotations

from math import inf
from typing import Any

from polyana.affine.expr import AffineExpr, Dim, Symbol
from polyana.affine.linear import Linear
from polyana.analysis.model import AccessPiece
from polyana.constraints.region import Conjunction
from polyana.isl.dependence import Distance, Meetings

# paths[u][v] is the greatest v - u: an int, or infinity. Rows are replaced, never changed.
Paths = list[list[Any]]
Nodes = dict[AffineExpr, int]
Graph = tuple[Paths | None, Nodes, Nodes]

LARGEST = 2**256  # beyond a float's range, an int cannot be added to infinity


class _NotDifferenceError(Exception):
    pass


class DifferenceSolver:
    """Answers as `polyana.isl.dependence.meetings` does. It keeps the graphs of domains."""

    def __init__(self) -> None:
        self._graphs: dict[tuple[Conjunction, Conjunction, int], Graph] = {}

    def meetings(
        self, source: tuple[AccessPiece, ...], target: tuple[AccessPiece, ...], common: int
    ) -> Meetings | None:
        """None when some constraint is not a difference."""
        found: Meetings = {}
        try:
            for first in source:
                for second in target:
                    self._meet(first, second, common, found)
        except _NotDifferenceError:
            return None
        return found

    def _meet(self, first: AccessPiece, second: AccessPiece, common: int, found: Meetings) -> None:
        key = first.where, second.where, common
        graph = self._graphs.get(key)
        if graph is None:
            graph = self._graphs[key] = _graph(*key)
        closed, source_nodes, target_nodes = graph
        if closed is None:
            return
        paths = list(closed)
        for a, b in zip(first.cell, second.cell):
            if a is None or b is None:
                continue
            if a[0] is not a[1] or b[0] is not b[1]:
                raise _NotDifferenceError
            (u, c), (v, d) = _offset(a[0], source_nodes), _offset(b[0], target_nodes)
            if not (_tighten(paths, u, v, c - d) and _tighten(paths, v, u, d - c)):
                return
        for level in range(common):
            u, v = 2 * level + 1, 2 * level + 2
            if paths[u][v] > 0:
                _record(found, (level, 1), _distance(paths, level, common, v, u))
            if paths[v][u] > 0:
                _record(found, (level, -1), _distance(paths, level, common, u, v))
            if paths[u][v] < 0 or paths[v][u] < 0:
                return
            if level + 1 < common:
                _tighten(paths, u, v, 0)
                _tighten(paths, v, u, 0)
        found[common, 0] = ((0, 0),) * common


def _graph(source: Conjunction, target: Conjunction, common: int) -> Graph:
    """Node 0 is zero; then come each common loop's source and target index; then the rest."""
    source_nodes: Nodes = {Dim(level): 2 * level + 1 for level in range(common)}
    target_nodes: Nodes = {Dim(level): 2 * level + 2 for level in range(common)}
    size = 2 * common + 1
    edges = []
    for forms, nodes in ((source, source_nodes), (target, target_nodes)):
        for terms, constant in forms:
            ends = {1: 0, -1: 0}
            for atom, coefficient in terms:
                if ends.get(coefficient) != 0 or not isinstance(atom, Dim | Symbol):
                    raise _NotDifferenceError
                if atom not in nodes:
                    nodes[atom] = size
                    if isinstance(atom, Symbol):
                        source_nodes[atom] = target_nodes[atom] = size
                    size += 1
                ends[coefficient] = nodes[atom]
            if abs(constant) > LARGEST:
                raise _NotDifferenceError
            edges.append((ends[1], ends[-1], constant))
    paths: Paths = [[inf] * u + [0] + [inf] * (size - u - 1) for u in range(size)]
    feasible = all(_tighten(paths, *edge) for edge in edges)
    return paths if feasible else None, source_nodes, target_nodes


def _offset(form: Linear, nodes: Nodes) -> tuple[int, int]:
    """A subscript as a node plus a constant."""
    terms, constant = form
    if len(terms) > 1 or abs(constant) > LARGEST:
        raise _NotDifferenceError
    if not terms:
        return 0, constant
    atom, coefficient = terms[0]
    if coefficient != 1 or atom not in nodes:
        raise _NotDifferenceError
    return nodes[atom], constant


def _tighten(paths: Paths, u: int, v: int, bound: int) -> bool:
    """Add `v - u <= bound`, keeping all paths shortest. False if no point is left."""
    if paths[u][v] <= bound:
        return True
    onward = paths[v]
    if onward[u] + bound < 0:
        return False
    ends = [(end, bound + length) for end, length in enumerate(onward) if length != inf]
    for start, row in enumerate(paths):
        lead = row[u]
        if lead + bound < row[v]:
            row = paths[start] = row.copy()
            for end, length in ends:
                if lead + length < row[end]:
                    row[end] = lead + length
    return True


def _distance(paths: Paths, level: int, common: int, later: int, earlier: int) -> Distance:
    """The distances once `earlier < later` is added: a shortest path uses that edge once."""
    ranges: list[tuple[int | None, int | None]] = [(0, 0)] * level
    onward = paths[earlier]
    for u in range(2 * level + 1, 2 * common, 2):
        source, target = paths[u], paths[u + 1]
        greatest = min(source[u + 1], source[later] - 1 + onward[u + 1])
        least = -min(target[u], target[later] - 1 + onward[u])
        ranges.append((None if least == -inf else least, None if greatest == inf else greatest))
    return tuple(ranges)


def _record(found: Meetings, key: tuple[int, int], distance: Distance) -> None:
    if key in found:
        distance = tuple(
            (
                None if a is None or c is None else min(a, c),
                None if b is None or d is None else max(b, d),
            )
            for (a, b), (c, d) in zip(distance, found[key])
        )
    found[key] = distance
