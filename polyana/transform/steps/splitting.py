"""The steps that cut statements into pieces: index-set splitting and peeling."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from polyana.budget import check_limit
from polyana.constraints.region import Region, complement, has_points, intersect
from polyana.errors import InvalidArgumentError, UnsupportedError
from polyana.isl.iterations import ends_of_runs
from polyana.isl.schedule_pairs import Timed
from polyana.transform.forms import at_dims, dims_in, has_named_size
from polyana.transform.plan import Plan, Row, Span, copy_name, regrouped
from polyana.transform.steps.arguments import own_indices, read_region


def split(plan: Plan, part: str, condition: str) -> Plan:
    span = plan.part(part)
    holds = [_where(plan, row, condition) for row in plan.rows_of(span)]
    return _in_parts(plan, span, [holds, list(map(complement, holds))], 0)


def _where(plan: Plan, row: Row, condition: str) -> Region:
    """Where a condition holds in a row. Its names mean the plan's loops, or else the kernel's."""
    indices = own_indices(plan.model.statements[row.statement])
    loops = [(x, value) for x, value in zip(row.loops, row.values) if not plan.axes[x].jam]
    indices |= {plan.axes[name].variable: value for name, value in loops}
    indices |= {old: value for old, x in plan.aliases.items() for name, value in loops if x == name}
    region = read_region(
        condition, indices | dict(loops), plan.model.program, f"split {plan.name(row)} at"
    )
    if any(has_named_size(*forms) for forms in region):
        raise InvalidArgumentError(
            f"{condition!r} uses a tile loop whose size is a name, which is not affine; "
            "state it in the loops inside the tile"
        )
    return region


def peel(plan: Plan, loop: str, first: int, last: int) -> Plan:
    if not first and not last:
        raise InvalidArgumentError("peel at least one iteration, as with first=1 or last=1")
    span = plan.loop(loop)
    rows = plan.rows_of(span)
    # Tiles of a named size have no affine ends, so the loop is peeled across all of them.
    levels = [
        level
        for level in range(span.depth + 1)
        if not any(has_named_size(row.values[level]) for row in rows)
    ]
    if span.depth not in levels:
        raise InvalidArgumentError(
            f"the tiles of {span.name} have a size that is a name; peel the loop inside them"
        )
    for row in rows:
        loops = plan.model.statements[row.statement].loops
        for level in dims_in([row.values[span.depth]]):
            if not loops[level].has_affine_bounds:
                raise UnsupportedError(
                    f"the bounds of the loop {loops[level].node.name} are not affine, so its ends "
                    "are not known; split it at an affine condition instead"
                )
    times = [[plan.time(row, level) for level in levels] for row in rows]
    regions = ends_of_runs([Timed(plan.domain(x), t) for x, t in zip(rows, times)], first, last)
    return _in_parts(plan, span, [[at_dims(x, time) for time in times] for x in regions], 1)


def _in_parts(plan: Plan, span: Span, parts: Sequence[Sequence[Region]], main: int) -> Plan:
    """The plan with a span cut into parts, each of which gives a region for every row.

    Loops and statements keep their names in the `main` part, if it has any of their instances.
    """
    pieces: list[dict[int, Row]] = [{} for _ in parts]
    taken = {*map(plan.name, plan.rows), *(x.name for x in plan.model.statements)}
    for position, row in enumerate(plan.rows_of(span)):
        instances = plan.region(row)
        present = [i for i, x in enumerate(parts) if has_points(intersect(instances, x[position]))]
        keeper = main if main in present or not present else present[0]
        for number in present or [keeper]:
            piece = row._replace(where=intersect(row.where, parts[number][position]))
            if number != keeper:
                taken.add(name := copy_name(plan.name(row), taken))
                piece = piece._replace(piece=name)
            pieces[number][position] = piece if len(present) > 1 else row
    starts = list(accumulate(map(len, pieces), initial=span.start))
    plan = plan.with_rows(span, [row for part in pieces for row in part.values()])
    check_limit("cases", starts[-1] - span.start, "the number of pieces of statements")
    favoured = range(starts[main], starts[main + 1])
    return regrouped(plan, span._replace(stop=starts[-1]), favoured, starts)
