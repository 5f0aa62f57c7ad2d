"""An iteration space with its dependences, alone or before and after a schedule."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from polyana.analysis.dependences import DependenceModel
from polyana.analysis.witness import Witness
from polyana.display.html import more
from polyana.display.plots import canvas
from polyana.display.plots.arrows import Style
from polyana.display.plots.canvas import Canvas
from polyana.display.plots.instances import Instances, Pair, instances_of, parameters_near
from polyana.display.plots.layout import (
    Layout,
    Slice,
    around,
    best_slice,
    clearest_columns,
    layout_of,
)
from polyana.display.plots.panel import Panel, draw_panel, legend_keys, panel_of, ring
from polyana.display.plots.request import KINDS, Request, TooManyPointsError, caption
from polyana.errors import InvalidArgumentError
from polyana.transform.plan import Plan, times_of

_MOST_STEPS = 4
_SCALES = {"order": "execution order", "wavefront": "wavefront: the earliest possible step"}

Arrows = dict[Style, dict[tuple[int, int], None]]


class Change(NamedTuple):
    """A schedule and its verdict. `violated` are the memory-based dependences that it breaks."""

    plan: Plan
    steps: Sequence[str]
    status: str
    witness: Witness | None
    violated: Collection[DependenceModel]


def draw_iterations(
    source: Plan,
    dependences: Sequence[DependenceModel],
    change: Change | None,
    request: Request,
    where: Canvas,
) -> Axes:
    """Draw the space, and with a `change` the space after it too. Returns the last axes.

    If the user gives a single axes, a change is drawn as its result alone.
    """
    model = source.model
    indices = list(dict.fromkeys(loop.node.index for loop in model.loops))
    request.check_names(indices, model.parameters)
    try:
        instances, arrows = _small_example(source, dependences, change, request)
    except TooManyPointsError:
        if not (change and change.witness) or request.values:
            raise
        request = _through(change.witness, request)
        instances, arrows = _small_example(source, dependences, change, request)
    before = layout_of(source, instances)
    witness = _witness_pair(instances, change) if change else None
    choices = _choices(before, request)
    cut = best_slice(before, choices, _pairs(arrows), _faults(arrows), witness)
    members = [i for i, place in enumerate(before.places) if cut.holds(place)]
    slices = {before.label(column): value for column, value in cut.values.items()}
    slices |= {x: n for x, n in request.values.items() if x not in instances.parameters}
    words = [caption(instances.parameters, slices.items(), request)]
    words += ["arrows off the slice are not drawn"] * bool(slices) if members else ["nothing runs"]
    faults = _faults(_among(arrows, members))
    if faults and request.values.keys().isdisjoint(model.parameters):
        near = around(before, members, witness if witness in faults else min(faults))
        words += ["only the part near a violation"] * (near != members)
        members = near
    arrows = _among(arrows, members)

    labels = {s.name: f"{s.name}, line {s.node.location.line}" for s in model.statements}

    def panel(plan: Plan, layout: Layout, shown: Sequence[int]) -> Panel:
        """A further piece of a split statement has a marker of its own."""
        for row in plan.rows:
            line = plan.model.statements[row.statement].node.location.line
            labels.setdefault(plan.name(row), f"{plan.name(row)}, line {line}")
        order = [list(labels).index(plan.name(row)) for row in plan.rows]
        return panel_of(layout, shown, members, [order[layout.rows[i]] for i in members], order)

    name = f"before: {model.program.name}" if change else model.program.name
    views = [(source, panel(source, before, cut.shown), [name, *words])]
    if change:
        after = layout_of(change.plan, instances)
        result = panel(change.plan, after, _columns_after(before, cut, after, members, request))
        lines = [f"after: {change.status}", *change.steps[:_MOST_STEPS]]
        lines.append(more(len(change.steps) - _MOST_STEPS, "step"))
        if change.plan.collision:
            lines.append(change.plan.collision.reason)
        elif change.status.startswith("illegal") and not faults:
            lines.append("no arrow here is violated")
        if len(where.axes) == 1:
            views, lines = [], [*lines, *words]
        views.append((change.plan, result, lines))
    for ax, (plan, view, lines) in zip(where.panels([x.window for _, x, _ in views]), views):
        shades = _shades(plan, source, instances, members, request.color) if members else None
        scale = draw_panel(ax, view, arrows, shades)
        rings = [ring(ax, view, witness)] if witness and set(members) >= set(witness) else []
        canvas.title(ax, *lines)
        if shades is not None:
            canvas.colour_bar(ax, scale, _SCALES[request.color])
    canvas.legend(ax, rings + legend_keys(view, list(labels.values()), arrows, shades is not None))
    return where.finish(ax)


def _witness_pair(instances: Instances, change: Change) -> tuple[int, int] | None:
    """The positions of the witness's two instances, or None if the picture cannot show them.

    The picture may have other sizes than the witness, at which the pair may be no fault.
    """
    if not (witness := change.witness):
        return None
    numbers = {s.name: s.number for s in change.plan.model.statements}
    ends = [(numbers.get(x.statement, -1), x.indices) for x in (witness.source, witness.sink)]
    if not set(instances.points).issuperset(ends):
        return None
    source, sink = map(instances.points.index, ends)
    if instances.parameters.items() <= witness.parameters.items():
        return source, sink
    names = witness.source.statement, witness.sink.statement
    point, symbols = ends[0][1] + ends[1][1], list(instances.parameters.values())
    pairs = [
        Pair(source, sink, x)
        for x in change.violated
        if (x.source.statement.name, x.sink.statement.name) == names
        and x.relation().contains(point, symbols)
    ]
    return (source, sink) if list(_broken(instances._replace(pairs=pairs), change)) else None


def _through(witness: Witness, request: Request) -> Request:
    """Ask for a slice through both instances of the witness.

    Large tiles go wrong only at sizes whose whole space is too large to list.
    """
    source, sink = (dict(zip(x.index_names, x.indices)) for x in (witness.source, witness.sink))
    shared = [x for x in source.items() if x in sink.items() and x[0] not in request.dims]
    return request._replace(values=dict(shared[::-1][: max(0, len(source) - 2)]))


def _small_example(
    source: Plan, dependences: Sequence[DependenceModel], change: Change | None, request: Request
) -> tuple[Instances, Arrows]:
    """The instances and arrows, at the largest default sizes that fit and show the witness."""
    model, witness = source.model, change and change.witness
    depth = max((sum("_tile" not in x for x in row.loops) for row in source.rows), default=0)
    size = 4 if len(request.dims) == 3 or depth > 3 else 7
    least = witness.parameters if witness else dict.fromkeys(model.parameters, 1)
    wishes = [{name: max(x, n) for name, x in least.items()} for n in (size, 3)] + [least]
    tries = {tuple(parameters_near(model, request, wish).items()): None for wish in wishes}

    def example(values: Sequence[tuple[str, int]]) -> tuple[Instances, Arrows]:
        instances = instances_of(model, dependences, dict(values), request)
        return instances, _arrows(instances, change, request)

    *larger, smallest = tries
    for values in larger:
        with suppress(TooManyPointsError):
            instances, arrows = example(values)
            if not (change and change.violated):
                return instances, arrows
            if _faults(arrows) and (request.values or _witness_pair(instances, change)):
                return instances, arrows
    return example(smallest)


def _arrows(instances: Instances, change: Change | None, request: Request) -> Arrows:
    arrows: Arrows = defaultdict(dict)
    broken = set(_broken(instances, change)) if change else set()
    for position, (source, sink, dependence) in enumerate(instances.pairs):
        if dependence.kind in request.kinds:
            arrows[Style(position in broken, dependence.kind, dependence.exact)][source, sink] = (
                None
            )
    return dict(sorted(arrows.items(), key=lambda x: (x[0].violated, KINDS.index(x[0].kind))))


def _broken(instances: Instances, change: Change) -> Iterator[int]:
    """The positions of the pairs that would run backwards, or at once though not allowed to."""
    rows, times = _placed(instances, change.plan)
    marks, storage = _parallel_positions(change.plan), change.plan.storage
    unexcused = {_identity(dependence, change.plan) for dependence in change.violated}
    freed = {*dict(storage.copies).values(), *storage.reassociated}
    for position, (source, sink, dependence) in enumerate(instances.pairs):
        first, second = times[source], times[sink]
        level = next((i for i, (a, b) in enumerate(zip(first, second)) if a != b), None)
        is_listed = _identity(dependence, change.plan) in unexcused
        backwards = first >= second and (is_listed or dependence.source.array not in freed)
        if backwards or (is_listed and level in marks[rows[source]]):
            yield position


def _identity(dependence: DependenceModel, plan: Plan) -> tuple[object, ...]:
    """A key by which to recognise a dependence in the plan.

    A change of storage makes new accesses, so after one the key has only names.
    """
    source, sink, depth, *_ = dependence
    if not plan.storage.copies and not plan.storage.contracted:
        return source, sink, depth
    array = dict(plan.storage.copies).get(source.array, source.array)
    return source.statement.name, sink.statement.name, depth, array


def _placed(instances: Instances, plan: Plan) -> tuple[list[int], list[tuple[int, ...]]]:
    """For each instance, the position of its row in the plan, and its time."""
    rows = instances.rows(plan)
    return rows, instances.evaluate(rows, times_of(plan))


def _parallel_positions(plan: Plan) -> dict[int, set[int]]:
    """For each row, the entries of its time that belong to parallel loops."""
    return {
        n: {2 * i + 1 for i, name in enumerate(row.loops) if plan.axes[name].mark}
        for n, row in enumerate(plan.rows)
    }


def _shades(
    plan: Plan, source: Plan, instances: Instances, members: Sequence[int], color: str
) -> Any:
    """For each member, its step in time. The iterations of a parallel loop share their steps."""
    if color == "wavefront":
        times, depths = _placed(instances, source)[1], [0] * len(instances.points)
        for earlier, later, _ in sorted(instances.pairs, key=lambda pair: times[pair.sink]):
            depths[later] = max(depths[later], depths[earlier] + 1)
        return np.array(depths)[members]
    if color == "order":
        marks = _parallel_positions(plan)
        times = [
            tuple(0 if i in marks[row] else x for i, x in enumerate(time))
            for row, time in zip(*_placed(instances, plan))
        ]
        ranks = {time: rank for rank, time in enumerate(sorted({times[i] for i in members}))}
        return np.array([ranks[times[i]] for i in members])
    return None


def _among(arrows: Arrows, members: Sequence[int]) -> Arrows:
    holds = set(members).issuperset
    kept = {style: dict.fromkeys(filter(holds, pairs)) for style, pairs in arrows.items()}
    return {style: pairs for style, pairs in kept.items() if pairs}


def _pairs(arrows: Arrows) -> set[tuple[int, int]]:
    return {pair for pairs in arrows.values() for pair in pairs}


def _faults(arrows: Arrows) -> set[tuple[int, int]]:
    return _pairs({style: pairs for style, pairs in arrows.items() if style.violated})


def _choices(layout: Layout, request: Request) -> list[tuple[int, ...]]:
    """The columns that could go along the axes."""
    if request.dims:
        named = [layout.column_of(name) for name in request.dims]
        columns = tuple(dict.fromkeys(x for x in named if x is not None))
        if len(columns) < len(named):
            known = ", ".join(map(layout.label, range(len(layout.columns))))
            raise InvalidArgumentError(f"dims must name different axes among {known}")
        return [columns]
    free = [i for i, names in enumerate(layout.columns) if not request.values.keys() >= set(names)]
    return list(combinations(free or [0], min(2, len(free or [0]))))


def _columns_after(
    before: Layout, cut: Slice, after: Layout, members: Sequence[int], request: Request
) -> Sequence[int]:
    """The axes of the picture "after": in the order of the new nest, or as the user named them."""
    shown = clearest_columns(after, members, [before.columns[column] for column in cut.shown])
    named = [x for name in request.dims if (x := after.column_of(name)) is not None]
    return named if sorted(named) == list(shown) else shown
