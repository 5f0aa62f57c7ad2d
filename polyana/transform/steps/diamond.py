"""Diamond tiling of a stencil, in which all tiles along space can start at once.

Tiles lie between the lines `time + space` and `time - space`, which no dependence of a stencil
crosses backwards. The outer tile loop runs over the sum of a tile's two indices. That grows with
time alone, so the inner tile loop carries no dependence.
"""

from __future__ import annotations

from polyana.affine.linear import Linear
from polyana.budget import check_limit
from polyana.errors import InvalidArgumentError
from polyana.transform.plan import Axis, Plan, Span
from polyana.transform.steps.tiling import Size, numbered, tile_of, with_sizes


def diamond(
    plan: Plan, time: str, space: str, size: Size, slope: int, inner: tuple[Size, ...]
) -> Plan:
    steps = plan.loop(time)
    cut = _space_loop(plan, steps, space)
    plan = with_sizes(plan, (size, *inner))
    model_row = max(plan.rows_of(cut), key=lambda row: len(row.loops))
    names = [x for x in model_row.loops[cut.depth :] if not plan.axes[x].jam][: len(inner) + 1]
    if len(names) <= len(inner):
        raise InvalidArgumentError(
            f"inner has {len(inner)} sizes, but {cut.name} has {len(names) - 1} loops inside it"
        )
    taken, axes = plan.names_taken(), {}
    for name in (steps.name, *names):
        taken.add(own := numbered(f"{name}_tile", taken))
        axis = plan.axes[name]
        axes[own] = Axis(axis.variable + own.removeprefix(name), False, axis.location, tiles=True)
    # Each sweep over space within a step of time counts as a step of its own.
    children = list(plan.children(steps))
    sweeps = [child.start for child in children if plan.is_loop(child)]
    rows = []
    for position, row in enumerate(plan.rows_of(steps), steps.start):
        sweep = max(0, sum(start <= position for start in sweeps) - 1)
        clock = plan.time(row, steps.depth).times(len(sweeps)).shifted(sweep).times(slope)
        place, *others = row.values[cut.depth :] + (Linear(),) * len(names)
        rising, falling = (tile_of(plan, clock.plus(place, sign), size) for sign in (1, -1))
        further = [tile_of(plan, clock.plus(x), length) for x, length in zip(others, inner)]
        rows.append(
            row.with_loops(steps.depth, list(axes), [rising.plus(falling), rising, *further])
        )
    check_limit("loop_depth", max(len(row.loops) for row in rows), "the depth of this nest")
    return plan.with_rows(steps, rows).with_axes(axes)


def _space_loop(plan: Plan, steps: Span, space: str) -> Span:
    """The loop that `space` names. An index that several sweeps share names the first."""
    alike = [
        x for x in plan.children(steps) if plan.is_loop(x) and plan.axes[x.name].variable == space
    ]
    span = alike[0] if alike and space not in plan.names_taken() else plan.loop(space)
    if span == steps or not steps.holds(span):
        raise InvalidArgumentError(
            f"{span.name} is not inside {steps.name}; name the time loop, and then a loop in it"
        )
    return span
