"""The steps that move statements: fusion, distribution, reordering and sinking."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from polyana.affine.linear import Linear
from polyana.analysis.model import Model, StatementModel
from polyana.errors import InvalidArgumentError
from polyana.transform.plan import Mark, OptIn, Plan, Span, regrouped, shared_depth


def fuse(plan: Plan, first: str, second: str) -> Plan:
    a, b = plan.loop(first), plan.loop(second)
    if a == b:
        raise InvalidArgumentError(f"{first} and {second} are one loop already")
    if a.depth != b.depth:
        raise InvalidArgumentError(
            f"{first} is at depth {a.depth + 1} and {second} at depth {b.depth + 1}, "
            "so they cannot be fused"
        )
    for keeper, other in zip((*plan.around(a), a.name), (*plan.around(b), b.name)):
        if keeper != other:
            plan = _fuse_siblings(plan, plan.loop(keeper), plan.loop(other))
    return plan


def _fuse_siblings(plan: Plan, keeper: Span, other: Span) -> Plan:
    """The later loop moves up to the earlier, past whatever is between them."""
    early, late = sorted((keeper, other), key=lambda span: span.start)
    fused = []
    for row in plan.rows_of(early) + plan.rows_of(late):
        if other.name in row.loops and plan.known_as(row, other.name) == other.name:
            row = row._replace(former=(*row.former, other.name))
        loops = tuple(keeper.name if x == other.name else x for x in row.loops)
        fused.append(row.in_loops(loops, row.values))
    axes = dict(plan.axes)
    kept, lost = axes[keeper.name], axes.pop(other.name)
    mark = kept.mark or lost.mark
    if kept.mark and lost.mark:
        mark = _both(kept.mark, lost.mark)
    packs = tuple({x.array: x for x in lost.packs + kept.packs}.values())
    axes[keeper.name] = kept._replace(mark=mark, unroll=max(kept.unroll, lost.unroll), packs=packs)
    aliases = {old: keeper.name if x == other.name else x for old, x in plan.aliases.items()}
    rows = [*fused, *plan.rows[early.stop : late.start]]
    plan = plan.with_rows(early._replace(stop=late.stop), rows)
    return plan._replace(axes=axes, aliases=aliases | {other.name: keeper.name})


def _both(first: Mark, second: Mark) -> Mark:
    return Mark(
        _either(first.reductions, second.reductions),
        _either(first.private, second.private),
        first.threads or second.threads,
        first.vector or second.vector,
        min(filter(None, (first.width, second.width)), default=0),
    )


def _either(first: OptIn, second: OptIn) -> OptIn:
    if isinstance(first, bool) or isinstance(second, bool):
        return True if first is True or second is True else first or second
    return tuple(dict.fromkeys(first + second))


def distribute(plan: Plan, loop: str, groups: Sequence[Sequence[str]] | None) -> Plan:
    span = plan.loop(loop)
    if groups is None:
        return _cut(plan, span, {part.start for part in pieces_of(plan, span)})
    positions = [
        sorted(i for name in group for i in range(*plan.part(name)[2:])) for group in groups
    ]
    if sorted(i for group in positions for i in group) != list(range(span.start, span.stop)):
        names = ", ".join(map(plan.name, plan.rows_of(span)))
        raise InvalidArgumentError(f"the groups must hold each statement of {loop} once: {names}")
    plan = plan.with_rows(span, [plan.rows[i] for group in positions for i in group])
    return _cut(plan, span, set(accumulate(map(len, positions), initial=span.start)))


def _cut(plan: Plan, span: Span, cuts: set[int]) -> Plan:
    """Names stay with the deepest statement, which further steps are most likely to be about."""
    depths = [len(plan.model.statements[row.statement].loops) for row in plan.rows_of(span)]
    return regrouped(plan, span, [span.start + depths.index(max(depths))], cuts)


def pieces_of(plan: Plan, span: Span) -> list[Span]:
    """The loop's children. Those that an SSA value passes between count as one."""
    children, model = list(plan.children(span)), plan.model
    uses = [
        {
            name
            for row in plan.rows_of(x)
            for name in values_of(model, model.statements[row.statement])
        }
        for x in children
    ]
    return [children[run[0]]._replace(stop=children[run[-1]].stop) for run in connected_runs(uses)]


def private_variables(statement: StatementModel) -> list[str]:
    return [access.array for access in statement.accesses if access.private_depth]


def values_of(model: Model, statement: StatementModel) -> list[str]:
    """The SSA values that a statement defines or uses."""
    return [name for name in private_variables(statement) if model.arrays[name].is_value]


def connected_runs(uses: Sequence[set[str]]) -> list[range]:
    """The shortest runs of positions such that no name is used in two of them."""
    last = {name: position for position, names in enumerate(uses) for name in names}
    runs: list[range] = []
    start = reach = 0
    for position, names in enumerate(uses):
        reach = max([reach, position, *(last[name] for name in names)])
        if reach == position:
            runs.append(range(start, start := position + 1))
    return runs


def reorder(plan: Plan, parts: Sequence[str]) -> Plan:
    """Each name stands for the child that holds it, in the innermost loop around them all."""
    spans = [plan.part(name) for name in parts]
    if len(spans) < 2:
        raise InvalidArgumentError("name at least two statements or loops to reorder")
    first = plan.rows[spans[0].start]
    depth = min(min(span.depth, shared_depth(first, plan.rows[span.start])) for span in spans)
    children = list(plan.children(plan.loop(first.loops[depth - 1]) if depth else None))
    chosen = [next(child for child in children if child.holds(span)) for span in spans]
    for position, child in enumerate(chosen):
        if child in chosen[:position]:
            raise InvalidArgumentError(
                f"{parts[chosen.index(child)]} and {parts[position]} would move together, as "
                f"{child.name}; distribute it first"
            )
    waiting = iter(chosen)
    rows = [row for x in children for row in plan.rows_of(next(waiting) if x in chosen else x)]
    return plan.with_rows(children[0]._replace(stop=children[-1].stop), rows)


def sink(plan: Plan, part: str, into: str, at: int) -> Plan:
    span, loop = plan.part(part), plan.loop(into)
    if span == loop or plan.around(span) != plan.around(loop):
        raise InvalidArgumentError(f"{part} does not stand beside {into}")
    moved = [
        row.with_loops(loop.depth, [loop.name], [Linear((), at)]) for row in plan.rows_of(span)
    ]
    if span.start < loop.start:
        passed = plan.rows[span.stop : loop.start]
        return plan.with_rows(span._replace(stop=loop.start), [*passed, *moved])
    passed = plan.rows[loop.stop : span.start]
    return plan.with_rows(span._replace(start=loop.stop), [*moved, *passed])
