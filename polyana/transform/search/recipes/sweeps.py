"""The two innermost loops of any other nest: jams, tiles, splits and vectors."""

from __future__ import annotations

from polyana.analysis.counts.footprints import cell_bytes
from polyana.analysis.model import StatementModel
from polyana.ir.expressions import show
from polyana.transform.legality.questions import carried, components
from polyana.transform.plan import Span
from polyana.transform.search.draft import Draft, row_named
from polyana.transform.search.heuristics import (
    Walk,
    cache_bytes,
    chain,
    extent,
    is_held_up,
    rows_may_conflict,
    scatter,
    walks,
)
from polyana.transform.search.recipes.products import cut_off_rim, is_sum, rereads
from polyana.transform.steps.catalog import step
from polyana.transform.steps.structure import private_variables

_CHAINS, _SHARERS = 8, 4  # the rows that are jammed, to overlap recurrences or to share loads
_MOST_COPIES, _SQUARE = 96, 32


def improve(draft: Draft, loop: Span) -> bool:
    """Split, tile or jam a loop that holds only innermost loops. Returns whether it did."""
    plan, inner = draft.plan, draft.loops_in(loop)
    if not inner or any(draft.loops_in(x) for x in inner):
        return False
    if [x for x in inner if _split_at_pivot(draft, draft.plan.loop(x.name))]:
        return True
    rows, main = plan.rows_of(loop), draft.main_rows(loop)
    statements = [plan.model.statements[row.statement] for row in rows]
    waiting = [x for x in inner if chain(draft.graph, plan, x)]
    if waiting and not any(is_held_up(draft.graph, plan, x) for x in waiting):
        return False
    jumps = _some_access(draft, loop, Walk.ALONG, Walk.ACROSS)
    if jumps and not waiting and len(draft.nest(loop)) == 2:
        sizes = {x.name: draft.choose(f"tile {x.name}", _SQUARE) for x in (loop, *inner)}
        return draft.attempt(step("tile", sizes))
    # Copies that differ in their conditions or their windows would make long code.
    if not all(x.exact and len(x.region) == 1 for x in statements) or any(
        name in draft.fixed for row in rows for name in row.loops[loop.depth :]
    ):
        return False
    factor = _chains(draft, loop) if waiting else _SHARERS if _shares_rows(draft, loop) else 1
    while factor * len(rows) > _MOST_COPIES or factor > (
        extent(plan, main[0], loop.depth) or factor
    ):
        factor //= 2
    if factor < 2 or (factor := draft.choose(f"jam {loop.name}", factor)) < 2:
        return False
    for x in waiting:
        _part_chains(draft, draft.plan.loop(x.name))
    return _jam(draft, draft.plan.loop(loop.name), factor, bool(waiting))


def _chains(draft: Draft, loop: Span) -> int:
    """Fewer rows are jammed if those of several arrays may all fall into one set of the cache."""
    plan = draft.plan
    moves = (x for row in plan.rows_of(loop) for x in walks(plan, row, loop.depth).items())
    arrays = {access.array for access, walk in moves if walk is Walk.ACROSS}
    return _CHAINS // 2 if sum(rows_may_conflict(plan.model, x) for x in arrays) > 1 else _CHAINS


def _shares_rows(draft: Draft, loop: Span) -> bool:
    """Whether all iterations walk some one row, which jammed copies would load once."""
    updated = any(rereads(draft.plan, row) for row in draft.main_rows(loop))
    return not updated and _some_access(draft, loop, Walk.STILL, Walk.ALONG)


def _some_access(draft: Draft, loop: Span, outer: Walk, inner: Walk) -> bool:
    """Whether some access moves as `outer` in the loop, and as `inner` in the next."""
    return any(
        walk is outer and walks(draft.plan, row, loop.depth + 1)[access] is inner
        for row in draft.main_rows(loop)
        for access, walk in walks(draft.plan, row, loop.depth).items()
    )


def _jam(draft: Draft, loop: Span, factor: int, waits: bool) -> bool:
    """Jam rows, so that their recurrences overlap in the processor.

    If a row needs the one before, it stays some cells behind it. If it needs all those before, as
    in a triangular solver, the part that needs only earlier groups is jammed.
    """
    plan, (inner, *others) = draft.plan, draft.loops_in(loop)
    jam = step("unroll_and_jam", loop.name, factor)
    if waits and len(draft.nest(loop)) == 2 and _follows(draft, loop):
        sign = 1 if plan.axes[loop.name].downward == plan.axes[inner.name].downward else -1
        if any(draft.attempt(step("skew", inner.name, loop.name, n * sign), jam) for n in (2, 4)):
            return True
    if draft.attempt(jam):
        return True
    if not waits or others or inner.stop - inner.start > 1:
        return False
    name = plan.name(plan.rows[inner.start])
    with draft.trial() as kept:
        draft.take("strip_mine", loop.name, factor)
        cut_off_rim(draft, loop.name, [name], factor, bulk_first=True)
        draft.take("unroll_and_jam", row_named(draft.plan, name).loops[loop.depth + 1], factor)
    return bool(kept)


def _follows(draft: Draft, loop: Span) -> bool:
    """Whether a recurrence along a row also needs the row before."""
    along, down = (
        {x.source for x, _ in carried(draft.graph, draft.plan, span) if x.kind == "flow"}
        for span in draft.nest(loop)
    )
    return bool(along & down)


def strip_windows(draft: Draft, loop: Span) -> None:
    """Cut a sum over a sliding window into strips, whose cells stay in the first cache."""
    plan, nest = draft.plan, draft.nest(loop)
    row, inner = plan.rows[loop.start], nest[-1]
    sums = [x for x in nest[:-1] if is_sum(plan, row, x.depth)]
    if any(plan.axes[name].tiles for name in row.loops):
        return
    if sums != nest[:-1] or not sums or draft.loops_in(inner) or rereads(plan, row):
        return
    moves = [walks(plan, row, x.depth) for x in nest[-2:]]
    if window := [x for x in moves[0] if moves[0][x] is moves[1][x] is Walk.ALONG]:
        size = cache_bytes(1) // (8 * cell_bytes(plan.model, window[0].array))
        if (extent(plan, row, inner.depth) or size + 1) > size:
            with draft.trial():
                draft.take("tile", {inner.name: size})
                strip = draft.plan.around(draft.plan.loop(inner.name))[-1]
                draft.take("permute", [strip, *(x.name for x in sums)])


def _part_chains(draft: Draft, loop: Span) -> None:
    """Statements that do not wait get a loop of their own, which can run in vectors."""
    plan = draft.plan

    def ties(statement: StatementModel) -> list[object]:
        return [statement.number in waiting, *private_variables(statement)]

    found = [dependence for dependence, _ in carried(draft.graph, plan, loop)]
    waiting = {end.statement.number for x in found for end in (x.source, x.sink)}
    if len(groups := components(draft.graph, plan, loop, ties)) > 1:
        draft.attempt(step("distribute", loop.name, groups))


def _split_at_pivot(draft: Draft, loop: Span) -> bool:
    """If all iterations read a cell that one of them writes, split that iteration off."""
    plan, (row, *others) = draft.plan, draft.plan.rows_of(loop)
    statement, moves = plan.model.statements[row.statement], walks(plan, row, loop.depth)
    pairs = {
        (x.source, x.sink) if x.source.is_write else (x.sink, x.source)
        for x, _ in carried(draft.graph, plan, loop)
    }
    if (
        others
        or not pairs
        or any((moves[w], moves[r]) != (Walk.ALONG, Walk.STILL) for w, r in pairs)
    ):
        return False
    (write, read), *_ = sorted(pairs, key=lambda pair: statement.accesses.index(pair[1]))
    if not (write.exact and read.exact):
        return False
    moving, pivot = (show(x.ref.subscripts[-1]) for x in (write, read))
    with draft.trial() as kept:
        before = "<" if not plan.axes[loop.name].downward else ">"
        draft.take("split", loop.name, f"{moving} {before} {pivot}")
        # Where the pivot comes first, nothing is split off before it.
        rest = draft.plan.rows[loop.start + len(draft.plan.rows) - len(plan.rows)].loops[loop.depth]
        draft.take("split", rest, f"{moving} == {pivot}")
    return bool(kept)


def vectorize(draft: Draft) -> None:
    """Mark each innermost loop that walks memory in order and carries no dependence."""
    for name in draft.plan.loop_names():
        plan, loop = draft.plan, draft.plan.loop(name)
        rows = plan.rows_of(loop)
        inner = (plan.axes[x] for row in rows for x in row.loops[loop.depth + 1 :])
        if name in draft.fixed or plan.axes[name].mark or not all(axis.jam for axis in inner):
            continue
        if not scatter(plan, rows, loop.depth) and not any(carried(draft.graph, plan, loop)):
            draft.take("vectorize", name, None)
