"""Guesses at what runs fast: which loop of a band goes innermost, and what tiles pay."""

from __future__ import annotations

from collections.abc import Container, Sequence
from fractions import Fraction

from polyana.affine.expr import Dim
from polyana.affine.linear import Linear
from polyana.analysis.model import AccessModel, LoopModel
from polyana.analysis.regions import dim_form
from polyana.ir.expressions import Op, subexpressions
from polyana.transform.legality.order import DependenceGraph, levels_of
from polyana.transform.legality.questions import inside
from polyana.transform.plan import Plan, Row, Span

# The cost of one iteration, in rough units of a cache hit.
_SCATTERED_READ, _SCATTERED_WRITE, _AWAITED_OPERATION = 1, 2, 3
_TILE, _LONG_TILE, _FLAT_TILE = 32, 256, 2048


def innermost_first(graph: DependenceGraph, plan: Plan, band: Sequence[Span]) -> list[Span]:
    """The best innermost loop walks memory in order, and the compiler can vectorise it."""
    return sorted(band, key=lambda loop: (_cost(graph, plan, band, loop), -loop.depth))


def tile_sizes(graph: DependenceGraph, plan: Plan, band: Sequence[Span]) -> list[int]:
    """Long runs along contiguous memory pay for the start of a vector loop and suit prefetching."""
    best = innermost_first(graph, plan, band)[0]
    flat = len(band) == 2 and all(len(row.loops) <= band[1].depth + 1 for row in plan.rows_of(best))
    length = _TILE if _scatter(plan, best) else _FLAT_TILE if flat else _LONG_TILE
    return [length if loop == best else _TILE for loop in band]


def streaming_loop(plan: Plan, band: Sequence[Span], fixed: Container[LoopModel]) -> Span | None:
    """The loop to run innermost, if the band would move about as much memory in tiles as without.

    That is so when the loop walks memory in order, and each of the main statements meets a new
    cell in every iteration. `fixed` loops are too short to count.
    """
    for row in _main_rows(plan, band[0]):
        statement = plan.model.statements[row.statement]
        size = len(statement.loops)
        given = [dim_form(i) for i, loop in enumerate(statement.loops) if loop in fixed]
        given += row.values[: band[0].depth]
        cells = [case.cell[x.private_depth :] for x in statement.accesses for case in x.cases[:1]]
        subscripts = ([interval[0] for interval in cell if interval] for cell in cells if cell)
        if all(len(_basis(given + forms, size)) < size for forms in subscripts):
            return None
    return next((loop for loop in reversed(band) if not _scatter(plan, loop)), None)


def has_holes(plan: Plan) -> bool:
    """Whether some statement's indices would need divisions, which make slow and obscure code."""
    for row in plan.rows:
        size = len(plan.model.statements[row.statement].loops)
        basis = _basis(row.values, size)
        directions = [_direction(basis, depth, size) or () for depth in range(len(basis))]
        if any(x.denominator > 1 for direction in directions for x in direction):
            return True
    return False


def rank(values: Sequence[Linear], size: int) -> int:
    """How many of a statement's `size` indices the values determine."""
    return len(_basis(values, size))


def _basis(values: Sequence[Linear], size: int) -> list[Linear]:
    """Those of the values that do not follow from earlier ones."""
    basis: list[Linear] = []
    for value in values:
        if _direction([*basis, value], len(basis), size) is not None:
            basis.append(value)
    return basis


def _cost(graph: DependenceGraph, plan: Plan, band: Sequence[Span], loop: Span) -> int:
    return _scatter(plan, loop) + _AWAITED_OPERATION * _chain(graph, plan, band, loop)


def _main_rows(plan: Plan, loop: Span) -> list[Row]:
    """Those of the deepest statements, which run most often."""
    depths = {row: len(plan.model.statements[row.statement].loops) for row in plan.rows_of(loop)}
    deepest = max(depths.values())
    return [row for row, depth in depths.items() if depth == deepest]


def _scatter(plan: Plan, loop: Span) -> int:
    cost = 0
    for row in _main_rows(plan, loop):
        statement = plan.model.statements[row.statement]
        direction = _direction(row.values, loop.depth, len(statement.loops))
        for access in statement.accesses:
            if direction is None or not _is_contiguous(access, direction):
                cost += _SCATTERED_WRITE if access.is_write else _SCATTERED_READ
    return cost


def _chain(graph: DependenceGraph, plan: Plan, band: Sequence[Span], loop: Span) -> int:
    """How many operations each iteration would wait for, if the loop ran innermost."""
    main, longest = _main_rows(plan, loop), 0
    for dependence, source, sink in inside(graph, plan, loop):
        reader = dependence.sink.statement
        one_body = dependence.source.statement.loops == reader.loops
        if dependence.kind == "flow" and one_body and source in main:
            levels = levels_of(plan, source, sink, band[-1].depth + 1)
            own = levels.pop(loop.depth)._replace(positive=True)
            if graph.has_sought(dependence, [*levels, own], False):
                operations = [x for x in subexpressions(*reader.node.values) if isinstance(x, Op)]
                above = sum(dependence.sink.ref in subexpressions(x) for x in operations)
                longest = max(longest, above, 1)
    return longest


def _is_contiguous(access: AccessModel, direction: Sequence[Fraction]) -> bool:
    """Whether a step that way stays within two cells in memory."""
    for case in access.cases[:1]:
        cell = case.cell[access.private_depth :]
        for position, interval in enumerate(reversed(cell)):
            if interval is None or abs(_along(interval[0], direction)) > 2 * (position == 0):
                return False
    return True


def _along(form: Linear, direction: Sequence[Fraction]) -> Fraction:
    steps = (c * direction[x.position] for x, c in form.terms if isinstance(x, Dim))
    return sum(steps, Fraction())


def _direction(values: Sequence[Linear], depth: int, size: int) -> list[Fraction] | None:
    """The step in a statement's indices that adds 1 to one new index, and 0 to the others."""
    rows = [
        [Fraction(dict(value.terms).get(Dim(i), 0)) for i in range(size)]
        + [Fraction(level == depth)]
        for level, value in enumerate(values)
    ]
    pivots: dict[int, list[Fraction]] = {}
    for column in range(size):
        if pivot := next((row for row in rows if row[column]), None):
            rows.remove(pivot)
            pivot = [x / pivot[column] for x in pivot]
            for row in (*rows, *pivots.values()):
                row[:] = [x - row[column] * y for x, y in zip(row, pivot)]
            pivots[column] = pivot
    if any(row[-1] for row in rows):
        return None
    return [pivots[i][-1] if i in pivots else Fraction() for i in range(size)]
