"""Distribution and interchange, so that each statement has its loops in the order that it needs.

A product needs its sum outermost, where `products` cuts it into blocks. Any other statement needs
a loop innermost that walks memory in order. Nests that need neither stay as they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from polyana.affine.linear import Linear
from polyana.analysis.model import StatementModel
from polyana.analysis.reductions import update_of
from polyana.analysis.regions import dim_form
from polyana.transform.legality.questions import components
from polyana.transform.plan import Plan, Row, Span, times_of
from polyana.transform.search.draft import Draft, row_named
from polyana.transform.search.heuristics import independent, is_integer, scatter, temporaries
from polyana.transform.search.recipes.products import accumulates, product_at, sum_depth
from polyana.transform.steps.catalog import Step, step
from polyana.transform.steps.maps import as_texts
from polyana.transform.steps.structure import private_variables


def order(draft: Draft, private: bool) -> None:
    """Distribute and interchange loops, level by level from the outside.

    Steps rename loops, so each is found again through one of its statements.
    """
    for depth in range(max((len(row.loops) for row in draft.plan.rows), default=0)):
        for attempt in (_distribute, _interchange):
            done: set[str] = set()
            for name in [draft.plan.name(row) for row in draft.plan.rows]:
                row = row_named(draft.plan, name)
                if name not in done and _wish(draft, row, depth):
                    loop = draft.plan.loop(row.loops[depth])
                    done.update(map(draft.plan.name, draft.plan.rows_of(loop)))
                    attempt(draft, loop, private)


def _wish(draft: Draft, row: Row, depth: int) -> list[int] | None:
    """The best order for the row's loops from `depth` inward, or None if it needs none."""
    depths = draft.depths(row, depth)
    if depths[:1] != [depth] or len(depths) < 2:
        return None
    if product := product_at(draft, row, depth):
        return [*(x for x in depths if x not in product), *product]
    if any(product_at(draft, row, x) for x in depths):
        return None
    # Of two loops that walk memory in order, one that is no sum can run in vectors.
    plan = draft.plan
    best = min(reversed(depths), key=lambda x: (scatter(plan, [row], x), accumulates(plan, row, x)))
    return [*depths[1:], depth] if best == depth and not scatter(plan, [row], depth) else None


def _distribute(draft: Draft, loop: Span, private: bool) -> None:
    """Give each statement that needs an order a loop of its own. The others stay together."""
    plan = draft.plan
    rows = plan.rows_of(loop)
    wishes = {plan.name(row): _wish(draft, row, loop.depth) for row in rows}
    alone = {row.statement for row in rows if product_at(draft, row, loop.depth)}
    runs = groupby(rows, lambda row: (row.loops, row.statement in alone and row.statement + 1))
    run_of = {row.statement: n for n, (_, run) in enumerate(runs) for row in run}

    def ties(statement: StatementModel) -> list[object]:
        """What keeps statements in one loop.

        Parting the uses of a private variable expands it, which for an array pays only in a
        product.
        """
        fixed = [x for x in statement.loops if x.node.name in draft.fixed]
        kept = [
            name
            for name in private_variables(statement)
            if not private or (plan.model.arrays[name].shape and not alone)
        ]
        return [run_of[statement.number], *fixed, *kept, *temporaries(statement)]

    def own(group: list[str]) -> object:
        return any(wishes[name] for name in group) and group

    parts = groupby(components(draft.graph, plan, loop, ties), own)
    groups = [[name for group in part for name in group] for _, part in parts]
    if len(groups) > 1:
        draft.attempt(step("distribute", loop.name, groups))


def _interchange(draft: Draft, loop: Span, private: bool) -> None:
    plan, main = draft.plan, draft.main_rows(loop)
    wishes = [(row, wish) for row in main if (wish := _wish(draft, row, loop.depth))]
    if not wishes:
        return
    row, wish = wishes[0]
    if wish == sorted(wish):
        return
    if len(draft.nest(loop)) == len(wish):
        after, before = (scatter(plan, main, depth) for depth in (wish[-1], max(wish)))
        if after < max(before, 1) or product_at(draft, row, loop.depth):
            draft.attempt(step("permute", [row.loops[depth] for depth in wish]))
    elif sum_depth(draft, row, loop.depth) == wish[0]:
        _sum_first(draft, loop)


def _sum_first(draft: Draft, loop: Span) -> None:
    """Turn a solver round: as soon as a cell is final, it updates all the cells that need it.

    The loop of each sum goes outermost, and a statement beside such a loop runs at its end.
    """
    plan, depth, rows = draft.plan, loop.depth, draft.plan.rows_of(loop)
    whens = {row: when for row in rows if (when := _sum_time(draft, loop, row)) is not None}
    if len(whens) < len(rows) or any(len(draft.depths(x)) < len(x.loops) for x in plan.rows):
        return

    def turned(order: Sequence[Row]) -> Step:
        times = dict(zip((row.statement for row in plan.rows), times_of(plan)))
        ranked = sorted(order, key=lambda row: sum_depth(draft, row, depth) is not None)
        for place, row in enumerate(ranked):
            known = independent([*plan.times(row, depth), whens[row]], len(row.loops))
            wished = [plan.time(row, x) for x in product_at(draft, row, depth) or ()]
            rest = independent([*known, *wished, *plan.times(row)], len(row.loops))[len(known) :]
            times[row.statement][2 * depth + 1 :] = [whens[row], Linear((), place), *rest]
        return step("reschedule", dict(as_texts(plan.model, times)))

    exact = [step("reassociate", array) for array in _exact_reductions(plan, rows)]
    for steps in ([turned(rows)], [turned(rows[::-1])], [*exact, turned(rows)]):
        if draft.attempt(*steps):
            return


def _sum_time(draft: Draft, loop: Span, row: Row) -> Linear | None:
    plan = draft.plan
    if (depth := sum_depth(draft, row, loop.depth)) is not None:
        return plan.time(row, depth)
    own = plan.model.statements[row.statement].loops
    for other in plan.rows_of(loop):
        if (depth := sum_depth(draft, other, loop.depth)) is None:
            continue
        if other.loops[depth] in row.loops:
            return plan.time(row, depth)
        beside = plan.model.statements[other.statement].loops
        if beside[:-1] == own:
            end = beside[-1].scope.form(beside[-1].node.stop)
            if end is not None and other.values[depth] == dim_form(len(own)):
                return end.times(-1) if beside[-1].node.step < 0 else end
    return None


def _exact_reductions(plan: Plan, rows: Sequence[Row]) -> list[str]:
    """The integer arrays that are updated only by min or max, whose order does not matter."""
    model = plan.model
    stores = [x for row in rows for x in model.statements[row.statement].accesses if x.is_write]
    inexact = {
        x.array
        for store in stores
        for x in model.accesses[store.array]
        if x.is_write and (update := update_of(model, x)) and update.operator not in ("min", "max")
    }
    return sorted({x.array for x in stores if is_integer(model, x.array)} - inexact)
