"""Tiles in time for stencils, so that cells go through many steps while they are in the cache."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import log2

from polyana.analysis.counts.footprints import cell_bytes
from polyana.analysis.trip_counts import trip_facts
from polyana.transform.plan import Row, Span
from polyana.transform.search.draft import Draft
from polyana.transform.search.heuristics import (
    cache_bytes,
    chain,
    extent,
    fits,
    moving_dimensions,
    scatter,
)
from polyana.transform.search.recipes import sweeps
from polyana.transform.search.repair import mended, sinkings
from polyana.transform.steps.catalog import Step, step

_FEW_STEPS, _STEPS, _FEW_ROWS = 4, 16, 8


def space_of(draft: Draft, loop: Span) -> list[int]:
    """The depths of the loops over a grid, if each iteration sweeps the same grids again.

    In a stencil, the references to a grid differ by constants, and each loop is one dimension.
    """
    plan, main = draft.plan, draft.main_rows(loop)
    accesses = [(row, x) for row in main for x in plan.model.statements[row.statement].accesses]
    grids = {x.array for _, x in accesses if x.is_write and not x.private_depth}
    depths = draft.depths(main[0], loop.depth)
    moves = {
        (x.array, tuple(tuple(moving_dimensions(x, row, n)) for n in draft.depths(row, loop.depth)))
        for row, x in accesses
        if x.array in grids
    }
    counts = {tuple(map(len, dimensions)) for _, dimensions in moves}
    written = {x.ref for _, x in accesses if x.is_write}
    neighbours = any(x.array in grids and x.ref not in written for _, x in accesses)
    if not neighbours or len(moves) != len(grids) or len(counts) != 1:
        return []
    (count,) = counts
    is_stencil = count[0] == 0 and count[-1] == 1 and list(count) == sorted(count)
    return [depth for depth, n in zip(depths, count) if n] if is_stencil else []


def tile_in_time(draft: Draft, loop: Span, parallel: bool) -> bool:
    """Tile a stencil in time and space. Returns whether that was done.

    A serial sweep whose cells wait for their neighbours is left alone, since memory is not what
    holds it up.
    """
    plan, main, space = draft.plan, draft.main_rows(loop), space_of(draft, loop)
    if not space or fits(plan, plan.rows_of(loop), cache_bytes(2)):
        return False
    own = plan.model.statements[main[0].statement].loops[loop.depth]
    if (trip_facts(plan.model, own).constant or _FEW_STEPS) < _FEW_STEPS:
        return False
    waits = any(chain(draft.graph, plan, plan.loop(row.loops[space[-1]])) for row in main)
    if scatter(plan, main, space[-1]) or (waits and not parallel):
        return False
    if not draft.choose(f"tile in time {loop.name}", True):
        return False
    names = [loop.name, *(main[0].loops[depth] for depth in space)]
    jammed = waits and len(space) > 1  # its tiles are for threads alone, and have whole rows
    usual = zip(names, [_STEPS] * len(space) if jammed else _sizes(draft, main, space))
    time, *sizes = (draft.choose(f"tile {name}", size) for name, size in usual)
    sizes = [time] * (space[0] - loop.depth) + sizes
    wanted = {name: size for row in main for name, size in zip(row.loops[loop.depth :], sizes)}
    with draft.trial() as kept:
        # A loop over one edge of the grid must line up with the rows, even where those stay whole.
        while move := next(sinkings(draft.plan, draft.plan.loop(loop.name), space[-1] + 1), None):
            draft.take_all(move)
        edges = len(main) < loop.stop - loop.start
        steps = mended(draft.graph, draft.plan, step("tile", wanted), edges)
        draft.take_all(*steps)
    if kept and jammed:
        for name in dict.fromkeys(row.loops[space[-2]] for row in main):
            sweeps.improve(draft, draft.plan.loop(name))
    elif kept:
        draft.attempt(*_undoing(steps))
    return bool(kept)


def _undoing(steps: Sequence[Step]) -> Iterator[Step]:
    """Steps that undo the skews and shifts inside the tiles.

    Only the tiles need to lean, and plain indices leave the compiler more registers.
    """
    for item in reversed(steps):
        given = item.arguments
        if item.name == "skew":
            yield step("skew", given["loop"], given["by"], -given["factor"])
        elif item.name == "shift" and given["statement"] is None:
            yield step("shift", given["loop"], -given["amount"], None)


def _sizes(draft: Draft, main: Sequence[Row], space: Sequence[int]) -> list[int]:
    """Tile sizes for time and then space. A tile has long rows, and fills half of level 2."""
    plan = draft.plan
    refs = (x.ref for row in main for x in plan.model.statements[row.statement].accesses)
    grids = {(x.array, x.subscripts[: -len(space)]) for x in refs if x.subscripts}
    point = sum(cell_bytes(plan.model, array) for array, _ in grids)
    if len(space) == 1:
        return [64, max(2 ** int(log2(cache_bytes(1) / (2 * point))), 256)]
    cells, length = cache_bytes(2) // (2 * point), extent(plan, main[0], space[-1])
    # Whole rows need no bounds of their own, so they are kept if a tile can hold enough of them.
    longest = max(cells // _FEW_ROWS ** (len(space) - 1), 512)
    row = length if length and length <= longest else 512 if len(space) == 2 else 256
    # Sizes that divide one another give simple bounds.
    side = max(4, 2 ** int(log2(cells / row) / (len(space) - 1)))
    return [_STEPS, *[side] * (len(space) - 1), *[row] * (row != length)]
