"""The least storage that a plan's order needs for a temporary.

The variable becomes private to the innermost loop whose iterations pass none of its values on.
Within an iteration, each dimension wraps around as soon as no two cells in use would meet.
"""

from __future__ import annotations

from polyana.affine.expr import FloorDiv
from polyana.affine.linear import Linear, as_sum, padded
from polyana.analysis.model import AccessModel
from polyana.isl.schedule_pairs import Timed
from polyana.isl.storage import Use, moduli, stays_within
from polyana.transform.forms import has_named_size
from polyana.transform.plan import Plan, Row, shared_depth
from polyana.transform.steps.lifetimes import flows

_UNKNOWN = Linear((), 2**62)  # stands for a sum of named tiles, and equals no loop's index


def home_depth(plan: Plan, array: str, deepest: int) -> int:
    """How many loops, up to `deepest`, keep each value of the variable within one iteration."""
    users = {x.statement.number for x in plan.model.accesses[array]}
    rows = [row for row in plan.rows if row.statement in users]
    depth = min(deepest, *(shared_depth(rows[0], row) for row in rows))
    times = {row: list(map(_within_tile, row.values[:depth])) for row in rows}
    pairs = [
        (d.relation(), _use(plan, d.source, times), _use(plan, d.sink, times))
        for d in flows(plan.model, array)
    ]
    depth = stays_within(pairs, depth)
    # A tile of a named size is known to be one tile only through the index inside it.
    for level in reversed(range(depth)):
        if any(times[row][level] not in row.values[:depth] for row in rows):
            depth = level
    return depth


def folds(plan: Plan, array: str, depth: int) -> list[int | None]:
    """For each subscript, the modulus at which it can wrap around, or None.

    Each iteration of the outer `depth` loops has its own copy of the variable.
    """
    accesses = plan.model.accesses[array]
    writes = [x for x in accesses if x.is_write]
    if not writes:  # its reads never run
        return [None] * (accesses[0].rank - accesses[0].private_depth)
    read, written = (_times(plan, depth, moment) for moment in (0, 1))
    pairs = [
        (d.relation(), _use(plan, d.source, written), _use(plan, d.sink, read))
        for d in flows(plan.model, array)
    ]
    return moduli(pairs, [_use(plan, x, written) for x in writes])[accesses[0].private_depth :]


def _within_tile(form: Linear) -> Linear:
    """The index that a tile of a named size is cut from. Other forms stay as they are."""
    if not has_named_size(form):
        return form
    atom = form.terms[0][0]
    if len(form.terms) == 1 and isinstance(atom, FloorDiv):
        return _within_tile(as_sum(atom.lhs))
    return _UNKNOWN


def _use(plan: Plan, access: AccessModel, times: dict[Row, list[Linear]]) -> Use:
    rows = [row for row in times if row.statement == access.statement.number]
    return Use(access.relation(), [Timed(plan.domain(row), times[row]) for row in rows])


def _times(plan: Plan, depth: int, moment: int) -> dict[Row, list[Linear]]:
    """When each row reads (moment 0) or writes (1).

    All that runs in a parallel loop gets one time, as it does in tiles of an unknown size.
    """
    length, times = 2 * max(len(row.loops) for row in plan.rows) + 2, {}
    for position, row in enumerate(plan.rows):
        time: list[Linear] = []
        for level, (name, form) in enumerate(zip(row.loops, plan.times(row))):
            first = next(i for i, other in enumerate(plan.rows) if name in other.loops)
            time.append(Linear((), first))
            if level >= depth and (plan.axes[name].mark or has_named_size(form)):
                break
            time.append(_within_tile(form))
        else:
            time += [Linear((), position), Linear((), moment)]
        times[row] = padded(time, length)
    return times
