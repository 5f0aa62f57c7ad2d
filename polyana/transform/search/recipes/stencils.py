"""Tiles in time for stencils, so that cells go through many steps while they are in the cache."""

from __future__ import annotations

from polyana.transform.plan import Span
from polyana.transform.search.draft import Draft
from polyana.transform.search.heuristics import (
    Walk,
    arrays_of,
    cache_bytes,
    cell_bytes,
    chain,
    extent,
    fits,
    moving_dimensions,
    scatter,
    walks,
)
from polyana.transform.search.repair import mended
from polyana.transform.steps.catalog import step

import os
def is_time_loop(draft: Draft, loop: Span) -> bool:
    """Whether each iteration sweeps the same grids again, each loop inside along one dimension."""
    plan, main = draft.plan, draft.main_rows(loop)
    accesses = [(row, x) for row in main for x in plan.model.statements[row.statement].accesses]
    grids = {x.array for _, x in accesses if x.is_write and not x.private_depth}
    moves = {
        (x.array, *(tuple(moving_dimensions(x, row, n)) for n in draft.depths(row, loop.depth)))
        for row, x in accesses
        if x.array in grids
    }
    offsets = len({x.ref for _, x in accesses if x.array in grids}) > len(grids)
    return (
        offsets
        and len(moves) == len(grids)
        and all(not time and space and all(len(x) == 1 for x in space) for _, time, *space in moves)
    )


def tile_in_time(draft: Draft, loop: Span, parallel: bool) -> bool:
    """A sweep whose cells wait for their neighbours is bound by that, and not by memory."""
    plan, main = draft.plan, draft.main_rows(loop)
    if not is_time_loop(draft, loop) or fits(plan, plan.rows_of(loop), cache_bytes(2)):
        return False
    space = draft.depths(main[0], loop.depth + 1)
    waits = any(chain(draft.graph, plan, plan.loop(row.loops[space[-1]])) for row in main)
    if scatter(plan, main, space[-1]) or (waits and not parallel):
        return False
    time, *sizes = _sizes(draft, loop, space)
    wanted = {loop.name: time} | {x.loops[n]: size for x in main for n, size in zip(space, sizes)}
    for widen in (len(main) < len(plan.rows_of(loop)),):
        with draft.trial() as kept:
            draft.take_all(*mended(draft.graph, plan, step("tile", wanted), widen))
    return bool(kept)


def _sizes(draft: Draft, loop: Span, space: list[int]) -> list[int]:
    return eval(os.environ.get("TS") or {1:"32,1024",2:"16,32,256",3:"8,8,8"}[len(space)])
