"""What automatic schedules do to variables: private copies, reassociation and contraction."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce

from polyana.analysis.model import LoopModel, Model
from polyana.errors import InvalidArgumentError, UnsupportedError
from polyana.ir.expressions import Index, Ref, subexpressions
from polyana.ir.nodes import WORLD
from polyana.transform.legality.questions import is_legal
from polyana.transform.plan import Plan, shared_depth
from polyana.transform.search.draft import Draft
from polyana.transform.steps.catalog import Step, after, step
from polyana.transform.steps.lifetimes import is_visible, starts_afresh


def privatize(draft: Draft) -> None:
    """Each variable that iterations only reuse gets copies, which frees the loops to move."""
    model = draft.plan.model
    for array in (name for name in model.accesses if name != WORLD):
        for loop in _fresh_loops(model, array):
            with suppress(InvalidArgumentError, UnsupportedError):
                item = step("privatize", array, loop.node.name)
                if loop.node.name not in draft.fixed and not after(draft.plan, item).storage.losses:
                    draft.take_all(item)


def _fresh_loops(model: Model, array: str) -> Iterator[LoopModel]:
    """The innermost loops whose iterations write the same cells, each before it reads them."""
    accesses, taken = model.accesses[array], set[LoopModel]()
    for loop in sorted(model.loops, key=lambda loop: -loop.depth):
        own = [x for x in accesses if loop in x.statement.loops]
        reused = any(x.is_write for x in own) and any(not x.is_write for x in own)
        if loop in taken or not reused or own[0].private_depth >= loop.depth:
            continue
        # An array that the loop fills is a result. A scratch one is reused by a loop further out.
        moves = any(loop.node.index in _indices(x.ref) for x in own)
        if not moves and len(own[0].ref.subscripts) < 2 and starts_afresh(model, array, loop):
            taken.update(loop.outer)
            yield loop


def _indices(ref: Ref) -> set[str]:
    return {x.name for x in subexpressions(ref) if isinstance(x, Index)}


def reassociate(draft: Draft) -> None:
    for array in draft.graph.model.accesses:
        with suppress(InvalidArgumentError):  # it is no reduction
            draft.take("reassociate", array)


def contract(draft: Draft) -> None:
    """A temporary shrinks if fusion has brought all its uses into one loop."""

    def shared(plan: Plan, array: str) -> int:
        users = {x.statement.name for x in plan.model.accesses.get(array, ())}
        rows = [x for x in plan.rows if plan.model.statements[x.statement].name in users]
        return min((shared_depth(rows[0], row) for row in rows), default=0)

    source = draft.graph.plan
    fused = any(item.name == "fuse" for item in draft.steps)
    for array, variable in source.model.arrays.items() if fused else ():
        local = variable.shape and not is_visible(source.model, array)
        if local and shared(draft.plan, array) > shared(source, array):
            draft.attempt(step("contract", array))


def without_idle_copies(draft: Draft) -> list[Step]:
    """The steps, less the copies in nests that nothing else has changed."""
    plan, source = draft.plan, draft.graph.plan
    threaded = {name for name, axis in plan.axes.items() if axis.mark and axis.mark.threads}

    def is_idle(item: Step) -> bool:
        if item.name != "privatize":
            return False
        before = source.rows_of(source.loop(item.arguments["at"]))
        now = {plan.name(row): row[1:3] for row in plan.rows}
        marked = any(x in threaded for row in before for x in row.loops)
        return not marked and all(now.get(source.name(row)) == row[1:3] for row in before)

    steps = [item for item in draft.steps if not is_idle(item)]
    with suppress(InvalidArgumentError):  # a later step may name a statement that saves a copy
        if steps == draft.steps or is_legal(draft.graph, reduce(after, steps, source)):
            return steps
    return draft.steps
