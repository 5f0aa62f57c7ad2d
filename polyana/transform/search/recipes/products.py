"""Blocks, packed operands and register tiles for statements that have the form of a matrix product.

Such a statement updates `C[i][j]` along a loop `k`, from an operand that does not move with `i`
and one that does not move with `j`. Each cell keeps the order of its updates, so rounding stays.

    for k_tile: for i_tile: for j_tile:     a block of the first operand is packed, for level 2
      for i by 4: for k by 4:               sixteen updates share four loads and stores of C
        for j:                              in vectors, over rows that stay in level 1
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from polyana.analysis.counts.footprints import cell_bytes
from polyana.analysis.model import AccessModel
from polyana.constraints.region import has_points, intersect, where
from polyana.transform.plan import Plan, Row, Span
from polyana.transform.search.draft import Draft, row_named
from polyana.transform.search.heuristics import (
    Walk,
    cache_bytes,
    extent,
    joint_accesses,
    moving_dimensions,
    scatter,
    walks,
)
from polyana.transform.steps.catalog import step

_JAM, _ROWS, _SHORT = 4, 256, 16


class Product(NamedTuple):
    """The depths of the three loops."""

    k: int
    i: int
    j: int


def _target(plan: Plan, row: Row) -> AccessModel | None:
    """The one cell that the statement updates."""
    accesses = joint_accesses(plan.model.statements[row.statement])
    writes = [x for x in accesses if x.is_write]
    updates = len(writes) == 1 and sum(x.ref == writes[0].ref for x in accesses) == 2
    return writes[0] if updates and all(x.exact for x in accesses) else None


def is_sum(plan: Plan, row: Row, depth: int) -> bool:
    """Whether the row updates one cell throughout its loop at `depth`."""
    target = _target(plan, row)
    return target is not None and walks(plan, row, depth)[target] is Walk.STILL


def accumulates(plan: Plan, row: Row, depth: int) -> bool:
    """Whether the row, or one that its temporaries link it to, is a sum in that loop."""
    accesses = joint_accesses(plan.model.statements[row.statement])
    moves, reads = walks(plan, row, depth), {x.ref for x in accesses if not x.is_write}
    return any(x.is_write and x.ref in reads and moves[x] is Walk.STILL for x in accesses)


def sum_depth(draft: Draft, row: Row, start: int) -> int | None:
    """The depth of the innermost loop, from `start` on, in which the row is a sum."""
    return max((x for x in draft.depths(row, start) if is_sum(draft.plan, row, x)), default=None)


def product_at(draft: Draft, row: Row, start: int) -> Product | None:
    """The row as a product of which the loop at `start` is the outermost."""
    plan, depths = draft.plan, draft.depths(row, start)
    target, k = _target(plan, row), sum_depth(draft, row, start)
    if target is None or k is None or len(depths) < 3:
        return None
    if any(abs(x.node.step) > 1 for x in plan.model.statements[row.statement].loops[-3:]):
        return None  # it is unrolled by hand, and packed copies would test each cell

    def moving(depth: int) -> set[AccessModel]:
        return {x for x, walk in walks(plan, row, depth).items() if walk is not Walk.STILL}

    free = [x for x in reversed(depths) if target in moving(x)]
    along = [x for x in free if walks(plan, row, x)[target] is Walk.ALONG]
    for j in sorted(along, key=lambda depth: scatter(plan, [row], depth)):
        for i in free:
            shared = (moving(k) & moving(a) - moving(b) for a, b in ((i, j), (j, i)))
            if all(shared) and all((extent(plan, row, x) or _SHORT) >= _SHORT for x in (i, j, k)):
                is_band = any(_stays_near(plan, row, x, k) for x in (i, j))
                return Product(k, i, j) if min(k, i, j) == start and not is_band else None
    return None


def _stays_near(plan: Plan, row: Row, depth: int, other: int) -> bool:
    """Whether one loop bounds the other on both sides. Such a band stays in a cache by itself."""
    mine, theirs = (dict(row.values[x].terms).keys() for x in (depth, other))
    forms = [dict(form.terms) for forms in plan.region(row) for form in forms]
    sides = {form[x] > 0 for form in forms if theirs & form.keys() for x in mine & form.keys()}
    return len(sides) == 2


def block(draft: Draft, loop: Span) -> bool:
    """Block the products that sum over this loop. Returns whether that was done.

    In a solver, only the updates beyond the current block are a product.
    """
    plan, depth = draft.plan, loop.depth
    rows = [
        x
        for x in draft.main_rows(loop)
        if product_at(draft, x, depth) == (depth, depth + 1, depth + 2)
    ]
    if not rows:
        return False
    target = _target(plan, rows[0])
    assert target is not None
    cell = cell_bytes(plan.model, target.array)
    # Level 1 holds the rows of a register tile twice over, and level 2 a block four times.
    width = max(8, cache_bytes(1) // (4 * _JAM * cell) // 8 * 8)
    height = min(max(8, cache_bytes(2) // (4 * width * cell) // 8 * 8), 128)
    # Statements that temporaries link have one target, and move as one.
    alone = all(_target(plan, row) is target for row in plan.rows_of(loop))
    whole = alone and not rereads(plan, rows[0])
    if whole:
        rows = rows[:1]
    elif len({_target(plan, row) for row in rows}) < len(rows):
        return False
    size = _balanced(height, extent(plan, rows[0], depth)) if whole else height
    size = draft.choose(f"block {loop.name}", size)
    names = [plan.name(row) for row in rows]
    for bulk_first in (False,) if whole else (False, True):
        with draft.trial() as kept:
            draft.take("strip_mine", loop.name, size)
            if not whole:
                cut_off_rim(draft, loop.name, names, size, bulk_first)
            for name in names:
                _register_tiles(draft, name, depth + 1, width)
        if kept:
            for name, row in zip(names, rows):
                at = row_named(draft.plan, name).loops[depth + 2]
                for array, (order, updated) in _packs(plan, row, depth + 2).items():
                    if draft.choose(f"pack {array} for {name}", True):
                        draft.attempt(step("pack", array, at, order, None, updated))
            return True
    return False


def rereads(plan: Plan, row: Row) -> bool:
    """Whether an operand is a part of the array that is updated."""
    accesses = joint_accesses(plan.model.statements[row.statement])
    return any(
        x.is_write and x.array == y.array and x.ref != y.ref for x in accesses for y in accesses
    )


def _balanced(size: int, whole: int | None) -> int:
    """A size up to `size` that cuts a known length into nearly equal parts."""
    return size if whole is None else -(-whole // (8 * -(-whole // size))) * 8


def cut_off_rim(draft: Draft, loop: str, names: Sequence[str], size: int, bulk_first: bool) -> None:
    """In a strip of the loop, give a nest of its own to each statement's bulk.

    The bulk is where every inner index that stays on one side of the loop's is outside the strip.
    """
    span = draft.plan.loop(loop)
    strip, bulk = draft.plan.around(span)[-1], []
    for name in names:
        row, tests = row_named(draft.plan, name), []
        for depth in draft.depths(row, span.depth + 1):
            gap, index = row.values[depth].minus(row.values[span.depth]), _index(draft, row, depth)
            start = f"{size} * {draft.plan.axes[strip].variable}"
            for sign, test in ((1, f"{index} >= {start} + {size}"), (-1, f"{index} < {start}")):
                if not has_points(
                    intersect(draft.plan.region(row), where(gap.times(sign).negated()))
                ):
                    tests.append(test)
        if tests:
            draft.take("split", name, " and ".join(tests))
        bulk.append([name])
    every = list(map(draft.plan.name, draft.plan.rows_of(draft.plan.loop(loop))))
    if bulk_first:
        bulk[0][:0] = every[: every.index(names[0])]  # what gives its cells their first value
    rim = [[name for name in every if not any(name in group for group in bulk)]]
    if len(groups := [*filter(None, bulk + rim if bulk_first else rim + bulk)]) > 1:
        draft.take("distribute", loop, groups)


def _index(draft: Draft, row: Row, depth: int) -> str:
    return draft.plan.axes[row.loops[depth]].variable


def _register_tiles(draft: Draft, name: str, depth: int, width: int) -> None:
    row = row_named(draft.plan, name)
    k, i, j = row.loops[depth : depth + 3]
    rows, columns = (extent(draft.plan, row, depth + x) for x in (1, 2))
    draft.take("permute", [i, k, j])
    sizes = {i: _balanced(_ROWS, rows), j: _balanced(width, columns)}
    draft.take("tile", {x: draft.choose(f"tile {x}", size) for x, size in sizes.items()})
    for loop in (i, k):
        draft.take("unroll_and_jam", loop, draft.choose(f"jam {loop}", _JAM))
    draft.take("vectorize", j, None)


def _packs(plan: Plan, row: Row, j: int) -> dict[str, tuple[list[int] | None, bool]]:
    """The operands to pack: those that move with the loop `j`, laid out to be walked in order.

    Each array comes with the order of its dimensions, and whether its other cells are updated.
    """
    accesses, found = joint_accesses(plan.model.statements[row.statement]), {}
    written = {x.array: x.ref for x in accesses if x.is_write}
    for access in (x for x in accesses if x.ref != written.get(x.array) and not x.private_depth):
        if moves := moving_dimensions(access, row, j):
            order = [*(x for x in range(access.rank) if x not in moves), *moves]
            found[access.array] = None if order == sorted(order) else order, access.array in written
    return found
