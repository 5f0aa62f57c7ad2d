"""The two innermost loops of any other nest: jams, tiles, splits and vectors."""

from __future__ import annotations

from polyana.analysis.formulas import expr_of
from polyana.analysis.model import StatementModel
from polyana.ir.text import show
from polyana.transform.legality.questions import components
from polyana.transform.plan import Span
from polyana.transform.search.draft import Draft
from polyana.transform.search.heuristics import Walk, carried, chain, extent, scatter, walks
from polyana.transform.search.recipes.products import cut_off_rim, rereads
from polyana.transform.steps.catalog import step
from polyana.transform.steps.structure import private_variables

import os
_CHAINS, _SHARERS, _MOST_COPIES, _SQUARE = int(os.environ.get("CH",8)), int(os.environ.get("SH",4)), 96, 32


def improve(draft: Draft, loop: Span) -> bool:
    """For a loop that holds only innermost loops."""
    plan, inner = draft.plan, draft.loops_in(loop)
    if not inner or any(draft.loops_in(x) for x in inner):
        return False
    if any([_split_at_pivot(draft, draft.plan.loop(x.name)) for x in inner]):
        return True
    rows, main = plan.rows_of(loop), draft.main_rows(loop)
    statements = [plan.model.statements[row.statement] for row in rows]
    waiting = [x for x in inner if chain(draft.graph, plan, x)]
    jumps = scatter(plan, main, loop.depth + 1) > scatter(plan, main, loop.depth) // 4
    if jumps and not waiting and len(draft.nest(loop)) == 2:
        return draft.attempt(step("tile", {loop.name: _SQUARE, inner[0].name: _SQUARE}))
    # Copies that differ in their conditions or their windows would make long code.
    if not all(x.exact and len(x.region) == 1 for x in statements) or any(
        name in draft.fixed for row in rows for name in row.loops[loop.depth :]
    ):
        return False
    factor = _CHAINS if waiting else _SHARERS if _shares_rows(draft, loop) else 1
    while factor * len(rows) > _MOST_COPIES or factor > (extent(plan, main[0], loop.depth) or factor):
        factor //= 2
    if factor < 2:
        return False
    for x in waiting:
        _part_chains(draft, draft.plan.loop(x.name))
    return _jam(draft, draft.plan.loop(loop.name), factor, bool(waiting))


def _shares_rows(draft: Draft, loop: Span) -> bool:
    """Whether all iterations walk some one row, which jammed copies would load once."""
    plan, main = draft.plan, draft.main_rows(loop)
    return not any(rereads(plan, row) for row in main) and any(
        walk is Walk.STILL and walks(plan, row, loop.depth + 1)[access] is Walk.ALONG
        for row in main
        for access, walk in walks(plan, row, loop.depth).items()
    )


def _jam(draft: Draft, loop: Span, factor: int, waits: bool) -> bool:
    """Recurrences of several rows overlap in the processor, if need be along a wavefront."""
    jam, inner = step("unroll_and_jam", loop.name, factor), draft.loops_in(loop)
    if draft.attempt(jam):
        return True
    if not waits or len(inner) > 1:
        return False
    if len(draft.nest(loop)) == 2:
        axes = draft.plan.axes
        sign = 1 if axes[loop.name].downward == axes[inner[0].name].downward else -1
        return any(draft.attempt(step("skew", inner[0].name, loop.name, x * sign), jam) for x in (2, 4))
    return False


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
    """If all iterations read a cell that one of them writes, that one is set apart."""
    plan, (row, *others) = draft.plan, draft.plan.rows_of(loop)
    statement, moves = plan.model.statements[row.statement], walks(plan, row, loop.depth)
    pairs = {
        (x.source, x.sink) if x.source.is_write else (x.sink, x.source)
        for x, _ in carried(draft.graph, plan, loop)
    }
    if others or not pairs or any((moves[w], moves[r]) != (Walk.ALONG, Walk.STILL) for w, r in pairs):
        return False
    (write, read), *_ = sorted(pairs, key=lambda pair: statement.accesses.index(pair[1]))
    if not (write.exact and read.exact):
        return False
    moving, pivot = (show(x.ref.subscripts[-1]) for x in (write, read))
    with draft.trial() as kept:
        before = "<" if not plan.axes[loop.name].downward else ">"
        draft.take("split", loop.name, f"{moving} {before} {pivot}")
        rest = draft.plan.rows[loop.start + 1].loops[loop.depth]
        draft.take("split", rest, f"{moving} == {pivot}")
    return bool(kept)


def vectorize(draft: Draft) -> None:
    """Mark each innermost loop that walks memory in order and carries no dependence."""
    for name in draft.plan.loop_names():
        plan, loop = draft.plan, draft.plan.loop(name)
        rows = plan.rows_of(loop)
        inner = (plan.axes[x] for row in rows for x in row.loops[loop.depth + 1 :])
        if name in draft.fixed or not all(axis.jam for axis in inner):
            continue
        if not scatter(plan, rows, loop.depth) and not any(carried(draft.graph, plan, loop)):
            draft.take("vectorize", name, None)
