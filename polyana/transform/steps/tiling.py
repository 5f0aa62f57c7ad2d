"""The steps that cut loops into pieces: tiling and unroll-and-jam."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import count

from polyana.affine.linear import Linear
from polyana.analysis.regions import dim_form
from polyana.budget import check_limit
from polyana.errors import InvalidArgumentError
from polyana.isl.schedule_pairs import is_bounded
from polyana.transform.bounds import without_products
from polyana.transform.forms import dims_in, tile_index
from polyana.transform.plan import Axis, Plan, Row, Span, regrouped
from polyana.transform.steps.indices import check_copies

Size = int | str
"""A number, or the name of a new parameter."""


def strip_mine(plan: Plan, loop: str, size: Size) -> Plan:
    return tile(plan, ((loop, size),))


def tile(plan: Plan, sizes: Sequence[tuple[str, Size | tuple[Size, ...]]]) -> Plan:
    levels: dict[str, tuple[Size, ...]] = {}
    for loop, size in sizes:
        name, wanted = plan.loop(loop).name, size if isinstance(size, tuple) else (size,)
        if levels.setdefault(name, wanted) != wanted:
            raise InvalidArgumentError(f"{loop} has been fused with {name}, so they need one size")
        plan = with_sizes(plan, wanted)
    for level in range(max(map(len, levels.values()))):
        plan = _tile(plan, {name: x[level] for name, x in levels.items() if level < len(x)})
    return plan


def with_sizes(plan: Plan, sizes: Iterable[Size]) -> Plan:
    """The plan with a parameter for each size that is a name."""
    model = plan.model
    for name in (size for size in sizes if isinstance(size, str) and size not in plan.sizes):
        indices = (loop.node.index for loop in model.loops)
        if name in {*model.parameters, *model.arrays, *model.program.arguments, *indices}:
            raise InvalidArgumentError(
                f"the kernel already has a variable {name}; give the tile size a new name"
            )
        plan = plan._replace(sizes=(*plan.sizes, name))
    return plan


def tile_of(plan: Plan, value: Linear, size: Size) -> Linear:
    if isinstance(size, int):
        return value.floordiv(size)
    return tile_index(value, len(plan.model.parameters) + plan.sizes.index(size))


def separate_full_tiles(plan: Plan, loop: str | None) -> Plan:
    rows = plan.rows if loop is None else plan.rows_of(plan.loop(loop))
    tiles = {name: plan.axes[name] for row in rows for name in row.loops if plan.axes[name].tiles}
    if not tiles:
        place = "the schedule" if loop is None else f"the nest of {loop}"
        raise InvalidArgumentError(f"{place} has no tiles to separate; tile it first")
    return plan.with_axes({name: axis._replace(separate=True) for name, axis in tiles.items()})


def outermost(plan: Plan, names: Sequence[str]) -> list[Span]:
    """Those of the loops that are inside none of the others."""
    spans = sorted({plan.loop(name) for name in names}, key=lambda span: (span.start, span.depth))
    return [x for x in spans if not any(other is not x and other.holds(x) for other in spans)]


def numbered(stem: str, taken: Container[str]) -> str:
    return next(x for n in count(1) if (x := f"{stem}{n if n > 1 else ''}") not in taken)


def tile_groups(plan: Plan, root: Span, names: Container[str]) -> dict[str, str]:
    """For each tiled loop under `root`, the first loop with which it shares a tile loop.

    Neighbours share one if they share those around it, and have as many tiled loops inside.
    """
    chains = [[name for name in row.loops if name in names] for row in plan.rows_of(root)]
    heights: dict[str, int] = {}
    for chain in chains:
        for height, name in enumerate(reversed(chain)):
            heights[name] = max(height, heights.get(name, 0))
    leaders: dict[str, str] = {}
    for before, chain in zip([[], *chains], chains):
        shared = True
        for level, name in enumerate(chain):
            other = before[level] if shared and level < len(before) else name
            alike = plan.axes[other].downward == plan.axes[name].downward
            alike = alike and other != name and heights[other] == heights[name]
            leaders.setdefault(name, leaders[other] if alike else name)
            shared = shared and level < len(before) and leaders[name] == leaders[other]
    return leaders


def _tile(plan: Plan, sizes: Mapping[str, Size]) -> Plan:
    for root in outermost(plan, list(sizes)):
        leaders, taken = tile_groups(plan, root, sizes), plan.names_taken()
        tiles: dict[str, str] = {}
        called: dict[str, str] = {}  # the name by which users know the tile loop of each
        axes, aliases = dict(plan.axes), dict(plan.aliases)
        separate = any(axes[name].separate for row in plan.rows_of(root) for name in row.loops)
        for name, leader in leaders.items():
            taken.add(own := numbered(f"{name}_tile", taken))
            tiles[name], called[name] = tiles.get(leader, own), own
            if name == leader:
                index, downward, location, *_ = plan.axes[name]
                index += own.removeprefix(name)
                axes[own] = Axis(index, downward, location, tiles=True, separate=separate)
            else:
                aliases[own] = tiles[name]
        for old, name in plan.aliases.items():
            if name in tiles:
                called[old] = numbered(f"{old}_tile", {*taken, *aliases})
                aliases[called[old]] = tiles[name]
        rows = []
        for row in plan.rows_of(root):
            tiled = [(name, x) for name, x in zip(row.loops, row.values) if name in sizes]
            values = [tile_of(plan, value, sizes[name]) for name, value in tiled]
            if aliases:
                known = [called[plan.known_as(row, name)] for name, _ in tiled]
                row = row._replace(former=(*row.former, *(x for x in known if x in aliases)))
            rows.append(row.with_loops(root.depth, [tiles[name] for name, _ in tiled], values))
        added = [len(new.loops) - len(old.loops) for new, old in zip(rows, plan.rows_of(root))]
        fullest = [i for i, n in enumerate(added, root.start) if n == max(added)]
        check_limit("loop_depth", max(len(row.loops) for row in rows), "the depth of this nest")
        plan = plan.with_rows(root, rows)._replace(axes=axes, aliases=aliases)
        plan = regrouped(plan, root, fullest)
    return plan


def unroll_and_jam(plan: Plan, loop: str, factor: int) -> Plan:
    """The loop steps from group to group, and each run of statements gets a loop over a group."""
    span = plan.loop(loop)
    check_copies(plan, span, factor)
    if factor == 1:
        return plan
    axis, (start, step) = plan.axes[span.name], _start_and_step(plan, span)
    name = numbered(f"{span.name}_jam", plan.names_taken())
    sign = -1 if axis.downward else 1
    rows = []
    for row in plan.rows_of(span):
        value = row.values[span.depth]
        offset = value.minus(start).times(sign).floordiv(step).mod(factor).times(step)
        grouped = row.with_value(span.depth, value.plus(offset, -sign))
        rows.append(grouped.with_loops(_jam_depth(plan, row, span), [name], [offset]))
    jam = Axis(f"{axis.variable}_jam", False, axis.location, None, factor, axis.variable, step)
    return regrouped(plan.with_rows(span, rows).with_axes({name: jam}), span)


def _jam_depth(plan: Plan, row: Row, span: Span) -> int:
    """Copies go innermost. Those of a loop with bounds from data have no common range to share,
    so each gets the whole loop."""
    if not plan.model.statements[row.statement].exact:
        statement = without_products(plan)[0].model.statements[row.statement]
        whole = [dim_form(x.depth - 1) for x in statement.loops if not x.has_affine_bounds]
        for depth in range(span.depth + 1, len(row.loops)):
            if row.values[depth] in whole and not is_bounded(statement.domain):
                return depth
    return len(row.loops)


def _start_and_step(plan: Plan, span: Span) -> tuple[Linear, int]:
    """Those of the kernel's loop, while they hold; otherwise groups start at multiples."""
    rows = plan.rows_of(span)
    first, value = rows[0], rows[0].values[span.depth]
    for level, loop in enumerate(plan.model.statements[first.statement].loops):
        if value != dim_form(level):
            continue
        own = {statement.number for statement in loop.statements}
        outer = first.values[: span.depth]
        if not all(x.statement in own and _agree(x, first, span.depth + 1) for x in rows):
            break
        start, step = loop.scope.form(loop.node.start), loop.node.step
        if start is None or (step < 0) != plan.axes[span.name].downward:
            return Linear(), abs(step)
        fixed = all(dim_form(i) in outer for i in dims_in([start]))
        return start if fixed and level not in dims_in(outer) else Linear(), abs(step)
    return Linear(), 1


def _agree(first: Row, second: Row, depth: int) -> bool:
    return first.values[:depth] == second.values[:depth]
