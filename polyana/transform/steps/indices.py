"""The steps that give loops new indices, a new order or a mark."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from polyana.affine.linear import Linear
from polyana.budget import check_limit
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.transform.plan import Collision, Mark, OptIn, Plan, Span, band, nested, regrouped
from polyana.transform.steps.arguments import read_amount
from polyana.transform.steps.collisions import first_tie


def reverse(plan: Plan, loop: str) -> Plan:
    name = plan.loop(loop).name
    axis = plan.axes[name]
    return plan.with_axes({name: axis._replace(downward=not axis.downward)})


def skew(plan: Plan, loop: str, by: str, factor: int) -> Plan:
    nested(plan, [loop, by])
    span, other = plan.loop(loop), plan.loop(by)
    if other.start > span.start or other.stop < span.stop:
        raise InvalidArgumentError(
            f"{span.name} cannot be skewed by {other.name}, which is not around all that it holds"
        )
    rows = [
        row.with_value(span.depth, row.values[span.depth].plus(row.values[other.depth], factor))
        for row in plan.rows_of(span)
    ]
    return plan.with_rows(span, rows)


def shift(plan: Plan, loop: str, amount: int | str, statement: str | None) -> Plan:
    span = moved = plan.loop(loop)
    if statement is not None and not span.holds(moved := plan.part(statement)):
        raise InvalidArgumentError(f"{statement} is not inside {span.name}")
    form = read_amount(amount, plan.model.program)
    rows = [x.with_value(span.depth, x.values[span.depth].plus(form)) for x in plan.rows_of(moved)]
    return plan.with_rows(moved, rows)


def interchange(plan: Plan, first: str, second: str) -> Plan:
    return permute(plan, [span.name for span in reversed(nested(plan, [first, second]))])


def permute(plan: Plan, loops: Sequence[str]) -> Plan:
    """Put loops in this order. A statement that is in only some of them has those reordered."""
    spans = nested(plan, loops)
    order = [plan.loop(name).depth for name in loops]
    outer, inner = spans[0], spans[-1]
    rows = []
    for position, row in enumerate(plan.rows_of(outer), outer.start):
        places = [span.depth for span in spans if span.start <= position < span.stop]
        sources = list(range(len(row.loops)))
        for place, source in zip(places, [depth for depth in order if depth in places]):
            sources[place] = source
        names, values = [row.loops[i] for i in sources], [row.values[i] for i in sources]
        rows.append(row.in_loops(tuple(names), tuple(values)))
    plan = plan.with_rows(outer, rows)
    perfect = outer[2:] == inner[2:]
    return plan if perfect else regrouped(plan, outer, range(inner.start, inner.stop))


def transform(plan: Plan, loops: Sequence[str], matrix: Sequence[Sequence[int]]) -> Plan:
    spans = band(plan, loops)
    size, outer = len(spans), spans[0]
    if len(matrix) != size or any(len(line) != size for line in matrix):
        raise InvalidArgumentError(f"{size} loops need a matrix of {size} by {size}")
    rows = []
    for row in plan.rows_of(outer):
        old = row.values[outer.depth : outer.depth + size]
        for depth, line in enumerate(matrix, outer.depth):
            value = Linear()
            for form, factor in zip(old, line):
                value = value.plus(form, factor) if factor else value
            row = row.with_value(depth, value)
        rows.append(row)
    upward = {span.name: plan.axes[span.name]._replace(downward=False) for span in spans}
    plan = plan.with_rows(outer, rows).with_axes(upward)
    if plan.collision is None and is_singular(matrix):
        tie = first_tie(plan, [[row] for row in rows])
        return plan._replace(collision=Collision("the matrix is singular", tie))
    return plan


def is_singular(matrix: Sequence[Sequence[int]]) -> bool:
    """Whether the determinant is 0, by Bareiss's elimination, whose divisions are all exact."""
    rows, previous = [list(line) for line in matrix], 1
    while rows:
        pivot = next((row for row in rows if row[0]), None)
        if pivot is None:
            return True
        rows.remove(pivot)
        rows = [
            [(x * pivot[0] - y * row[0]) // previous for x, y in zip(row[1:], pivot[1:])]
            for row in rows
        ]
        previous = pivot[0]
    return False


def wavefront(plan: Plan, loops: Sequence[str], parallel: bool) -> Plan:
    outer, *inner = band(plan, loops)
    if not inner:
        raise InvalidArgumentError("a wavefront needs at least two loops")
    for span in inner:
        alike = plan.axes[span.name].downward == plan.axes[outer.name].downward
        plan = skew(plan, outer.name, span.name, 1 if alike else -1)
    return parallelize(plan, inner[0].name, False, False) if parallel else plan


def parallelize(plan: Plan, loop: str, reductions: OptIn, private: OptIn) -> Plan:
    for opt_in in (reductions, private):
        for array in () if isinstance(opt_in, bool) else opt_in:
            if array not in plan.model.arrays:
                raise UnknownNameError("variable", array, plan.model.arrays)
    name = plan.loop(loop).name
    mark = (plan.axes[name].mark or Mark())._replace(
        reductions=reductions, private=private, threads=True
    )
    return plan.with_axes({name: plan.axes[name]._replace(mark=mark)})


def vectorize(plan: Plan, loop: str, width: int | None) -> Plan:
    if width == 1:
        raise InvalidArgumentError("a vector needs a width of 2 or more; leave it out to allow any")
    name = plan.loop(loop).name
    mark = (plan.axes[name].mark or Mark(threads=False))._replace(vector=True, width=width or 0)
    return plan.with_axes({name: plan.axes[name]._replace(mark=mark)})


def serialize(plan: Plan, loop: str) -> Plan:
    name = plan.loop(loop).name
    return plan.with_axes({name: plan.axes[name]._replace(mark=None)})


def unroll(plan: Plan, loop: str, factor: int) -> Plan:
    span = plan.loop(loop)
    axis = plan.axes[span.name]
    check_copies(plan, span, factor)
    return plan.with_axes({span.name: axis._replace(unroll=axis.unroll * factor)})


def check_copies(plan: Plan, span: Span, factor: int = 1) -> None:
    """Apply the limit on unrolling to the product of the factors of nested loops."""
    for row in plan.rows_of(span):
        copies = factor * prod(plan.axes[name].unroll for name in row.loops)
        check_limit("unroll_factor", copies, f"unrolling a statement {copies:,} times")
