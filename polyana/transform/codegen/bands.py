"""The schedule that isl's generator is given, with the choices that make its code fast."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby, product

from polyana.affine.linear import Linear
from polyana.isl.ast import Band, Tree, Versions
from polyana.transform.plan import Axis, Plan, Row

_MOST_SEPARATED = 4  # more overlapping ranges than this make too many pieces to read


def plain_tree(plan: Plan, rows: Mapping[int, Row], depth: int = 0) -> tuple[Tree, ...]:
    """A band for each loop, and nothing more."""
    return tuple(
        Band(_times(plan, group, depth), plain_tree(plan, group, depth + 1), "default")
        if name
        else next(iter(group))
        for name, group in children(rows, depth)
    )


def children(rows: Mapping[int, Row], depth: int) -> list[tuple[str, dict[int, Row]]]:
    """The rows grouped by their loop at `depth`. A row with no such loop is a nameless group."""

    def owner(unit: int) -> str | int:
        return rows[unit].loops[depth] if depth < len(rows[unit].loops) else unit

    return [
        (name if isinstance(name, str) else "", {unit: rows[unit] for unit in units})
        for name, units in groupby(rows, owner)
    ]


def _times(plan: Plan, rows: Mapping[int, Row], depth: int) -> dict[int, Linear]:
    return {unit: plan.time(row, depth) for unit, row in rows.items()}


def tuned_tree(
    plan: Plan, rows: Mapping[int, Row], depth: int = 0, tiles: bool = True, jams: bool = True
) -> tuple[Tree, ...]:
    """The same order, with code of their own for full `tiles` and for whole groups of `jams`.

    Only that code is worth its length, so the rest has no versions of the same kind inside it.
    """
    nodes: list[Tree] = []
    for name, group in children(rows, depth):
        if not name:
            nodes += group
            continue
        node: Tree = _band(plan, group, depth, tiles, jams)
        around = next(iter(group.values())).loops[:depth]
        if tiles and around and plan.axes[around[-1]].separate and not plan.axes[name].tiles:
            inner = {unit: _points(plan, row, depth) for unit, row in _deepest(group).items()}
            node = Versions(dict(inner), (node,), (_band(plan, group, depth, False, jams),))
        nodes.append(node)
    return tuple(nodes)


def _points(plan: Plan, row: Row, depth: int) -> list[Linear]:
    """The indices of the loops inside a tile, and the offsets of copies that are jammed in it."""
    inner = [(plan.axes[name], value) for name, value in zip(row.loops, row.values)][depth:]
    return [value for axis, value in inner if not axis.tiles]


def _deepest(rows: Mapping[int, Row]) -> dict[int, Row]:
    """The rows with the most loops, which run most often."""
    most = max(len(row.loops) for row in rows.values())
    return {unit: row for unit, row in rows.items() if len(row.loops) == most}


def _band(plan: Plan, rows: Mapping[int, Row], depth: int, tiles: bool, jams: bool) -> Band:
    axis = plan.axes[next(iter(rows.values())).loops[depth]]
    times, body = _times(plan, rows, depth), tuned_tree(plan, rows, depth + 1, tiles, jams)
    inner = [plan.axes[name] for row in rows.values() for name in row.loops[depth + 1 :]]
    innermost = not axis.jam and all(x.jam for x in inner)
    if jams and not axis.jam and any(x.jam == axis.variable or innermost for x in inner):
        # Copies may differ in the range of the innermost loop, as they do in a triangle.
        copies = {
            unit: [
                (plan.axes[name], value)
                for name, value in list(zip(row.loops, row.values))[depth + 1 :]
                if innermost or plan.axes[name].jam == axis.variable
            ]
            for unit, row in _deepest(rows).items()
        }
        rest = tuned_tree(plan, rows, depth + 1, False, False)
        split = innermost and not (axis.mark and axis.mark.threads)
        return Band(times, (_whole_groups(copies, body, rest, split),))
    # Statements that were brought together differ in range, and so do the convex parts of a piece.
    # One loop over them all would test each iteration, and could not run in vectors.
    origins = {
        (plan.model.statements[row.statement].loops[-1:], part, times[unit])
        for unit, row in rows.items()
        for part in row.where
    }
    return Band(
        times, body, "separate" if not inner and 1 < len(origins) <= _MOST_SEPARATED else "atomic"
    )


def _whole_groups(
    copies: Mapping[int, Sequence[tuple[Axis, Linear]]],
    full: tuple[Tree, ...],
    rest: tuple[Tree, ...],
    split: bool,
) -> Versions:
    """Code of their own for the groups of a jam that have both their first and last copy."""
    ends = {n: [(0, (x.unroll - 1) * x.step) for x, _ in own] for n, own in copies.items()}
    most = max(ends.values(), key=len)
    offsets: dict[int, Sequence[Linear]] = {
        unit: [offset for _, offset in own] for unit, own in copies.items() if ends[unit] == most
    }
    return Versions(offsets, full, rest, tuple(product(*most)), split)
