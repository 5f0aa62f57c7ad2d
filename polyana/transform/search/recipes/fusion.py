"""Fusion of neighbouring nests that walk an array alike, so that it comes from memory once."""

from __future__ import annotations

from functools import reduce

from polyana.transform.legality.questions import carried
from polyana.transform.plan import Plan, Span
from polyana.transform.search.draft import Draft
from polyana.transform.search.heuristics import cache_bytes, fits, moving_dimensions
from polyana.transform.search.recipes.products import product_at
from polyana.transform.search.recipes.stencils import space_of
from polyana.transform.steps.catalog import after, step

_MOST_STATEMENTS, _MOST_LAG = 24, 2


def fuse(draft: Draft, around: Span | None, parallel: bool) -> None:
    """An innermost loop must stay fit for vectors, and an outermost one for threads."""
    if around and space_of(draft, around):
        return
    position = 0
    while position + 1 < len(loops := draft.loops_in(around)):
        first, second = loops[position : position + 2]
        if not (_share(draft, first, second) and _fused(draft, first, second, parallel)):
            position += 1
    for loop in draft.loops_in(around):
        if not any(product_at(draft, row, loop.depth) for row in draft.main_rows(loop)):
            fuse(draft, loop, False)


def _streams(plan: Plan, loop: Span) -> set[tuple[str, int]]:
    """Each array that the loop streams through, with the dimension in which it moves."""
    return {
        (access.array, dimension)
        for row in plan.rows_of(loop)
        for access in plan.model.statements[row.statement].accesses
        if access.rank - access.private_depth >= len(row.loops) - loop.depth
        for dimension in moving_dimensions(access, row, loop.depth)
        if dimension >= access.private_depth
    }


def _share(draft: Draft, first: Span, second: Span) -> bool:
    plan = draft.plan
    rows = plan.rows_of(first) + plan.rows_of(second)
    if len(rows) > _MOST_STATEMENTS or fits(plan, rows, cache_bytes(2)):
        return False
    if any(product_at(draft, row, x) for row in rows for x in draft.depths(row, first.depth)):
        return False
    if any(space_of(draft, loop) for loop in (first, second)):
        return False
    alike = len({len(draft.depths(draft.main_rows(x)[0])) for x in (first, second)}) == 1
    alike = alike and plan.axes[first.name].downward == plan.axes[second.name].downward
    return alike and bool(_streams(plan, first) & _streams(plan, second))


def _fused(draft: Draft, first: Span, second: Span, parallel: bool) -> bool:
    """The second loop may run a few rows behind, if it needs the first one's neighbours."""
    free = parallel or not draft.loops_in(first)
    behind = -1 if draft.plan.axes[first.name].downward else 1
    if not draft.choose(f"fuse {first.name} {second.name}", True):
        return False
    for lag in range(1 if free else _MOST_LAG + 1):
        steps = [step("shift", second.name, lag * behind, None)] * bool(lag)
        steps.append(step("fuse", first.name, second.name))
        plan = reduce(after, steps, draft.plan)
        serial = free and any(carried(draft.graph, plan, plan.loop(first.name)))
        if not serial and draft.attempt(*steps):
            return True
    return False
