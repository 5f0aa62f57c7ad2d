"""Which picture each kind of value has."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from io import BytesIO
from typing import Any, cast

from matplotlib import style
from matplotlib.axes import Axes

from polyana.analysis.counts import footprints
from polyana.analysis.locality.profile import ReuseProfile
from polyana.analysis.locality.roofline import Roofline
from polyana.analysis.model import Model
from polyana.api.accesses import Dependence
from polyana.api.kernel import Kernel
from polyana.api.regions import ArrayRegion
from polyana.api.schedule import Schedule
from polyana.api.sets import as_point_set
from polyana.api.verdict import Verdict
from polyana.api.views import Statement
from polyana.arguments import integer, listed, positive
from polyana.budget import check_limit
from polyana.constraints.union import PointSet
from polyana.display.plots.canvas import Canvas
from polyana.display.plots.cells import Touched, draw_cells
from polyana.display.plots.iterations import Change, draw_iterations
from polyana.display.plots.locality import draw_profiles, draw_rooflines
from polyana.display.plots.request import COLOURINGS, KINDS, Request, settings
from polyana.display.plots.sets import draw_set
from polyana.display.records import assuming
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.transform.plan import Plan, at_sizes

_TILE_SIZE = 4


def request_of(
    values: Mapping[str, int] | None,
    parameters: Mapping[str, int],
    dims: Sequence[str] | None,
    color: str,
    kinds: str | Iterable[str],
    dataflow: bool,
) -> Request:
    if not isinstance(values, Mapping | None):
        raise InvalidArgumentError(f"give parameters by name, as in N=8, not as {values!r}")
    given = {name: integer(x, str(name)) for name, x in {**(values or {}), **parameters}.items()}
    axes, wanted = _names(() if dims is None else dims, "dims"), _names(kinds, "kinds")
    if len(axes) > 3 or len(set(map(str, axes))) < len(axes):
        raise InvalidArgumentError(f"dims must be up to three different names, not {dims!r}")
    if color not in COLOURINGS:
        raise UnknownNameError("colouring", color, COLOURINGS)
    for kind in wanted:
        if kind not in KINDS:
            raise UnknownNameError("kind of dependence", kind, KINDS)
    return Request(given, axes, color, wanted, dataflow)


def _names(given: str | Iterable[str], what: str) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else listed(given, what)


def draw(x: object, request: Request, ax: Axes | Iterable[Axes] | None) -> Axes:
    """Draw `x` on `ax`, or else on a new figure that pyplot shows."""
    if ax is None:
        from matplotlib import pyplot

        return draw_on(x, request, Canvas((), pyplot.figure))
    axes = (ax,) if isinstance(ax, Axes) else listed(ax, "ax")
    most = 2 if isinstance(x, Schedule | Verdict) else 1
    if not (0 < len(axes) <= most and all(isinstance(each, Axes) for each in axes)):
        raise InvalidArgumentError("ax must be one matplotlib Axes, or two for a schedule")
    return draw_on(x, request, Canvas(axes))


def rendered(x: object, request: Request, format: str) -> bytes:
    """The picture as a file's contents. pyplot never sees it, so a notebook does not show it."""
    file = BytesIO()
    with style.context("default"):  # a white ground is readable on a page of any theme
        figure: Any = draw_on(x, request, Canvas()).figure
        figure.savefig(file, format=format)
    return file.getvalue()


def draw_on(x: object, request: Request, where: Canvas) -> Axes:
    match x:
        case Kernel():
            return _iterations(x, None, request, where)
        case Schedule():
            return draw_on(x.check(), request, where)
        case Verdict():
            return _verdict(x, request, where)
        case Dependence():
            assert isinstance(x._kernel, Kernel)
            return draw_iterations(x._kernel._graph.plan, [x._model], None, request, where)
        case ReuseProfile() | Roofline():
            return draw_on([x], request, where)
        case [ReuseProfile(), *_] if all(isinstance(each, ReuseProfile) for each in x):
            return draw_profiles(cast(Any, x), where)
        case [Roofline(), *_] if all(isinstance(each, Roofline) for each in x):
            return draw_rooflines(cast(Any, x), where)
        case ArrayRegion():
            return draw_cells(_touched(x), request, where)
    return draw_set(_points(x), request, where)


def _verdict(verdict: Verdict, request: Request, where: Canvas) -> Axes:
    """A tile size that is a name is drawn at a value: the user's, the witness's or a small one."""
    plan, witness = verdict.schedule._plan, verdict.witness
    known = {**(witness.parameters if witness else {}), **request.values}
    sizes = {name: positive(known.get(name, _TILE_SIZE), name) for name in plan.sizes}
    status = verdict.status + f", {assuming(verdict)}" * bool(verdict and verdict.assumptions)
    status += f" (drawn at {settings(sizes.items())})" * bool(sizes)
    steps = list(map(repr, verdict.schedule.steps))
    violated = [dependence._model for dependence in verdict.violated]
    plan = at_sizes(plan, list(sizes.values())) if sizes else plan
    rest = request._replace(values={x: n for x, n in request.values.items() if x not in sizes})
    change = Change(_over(verdict.schedule.kernel._model, plan), steps, status, witness, violated)
    return _iterations(verdict.schedule.kernel, change, rest, where)


def _over(model: Model, plan: Plan) -> Plan:
    """The plan's order for the kernel's own statements, without those that save copies."""
    own = {statement.name: statement.number for statement in model.statements}
    named = [(plan.model.statements[row.statement].name, row) for row in plan.rows]
    rows = tuple(row._replace(statement=own[name]) for name, row in named if name in own)
    return plan._replace(model=model, rows=rows)


def _iterations(kernel: Kernel, change: Change | None, request: Request, where: Canvas) -> Axes:
    # Finding the arrows is quadratic in the statements, so this comes before the points are listed.
    count = len(kernel.statements)
    check_limit("plot_points", 50 * count, f"a picture of {count:,} statements, at 50 points each,")
    dependences = kernel._dataflow if request.dataflow else kernel._dependences
    return draw_iterations(kernel._graph.plan, dependences, change, request, where)


def _points(x: object) -> PointSet:
    if isinstance(x, Statement):
        return x.domain
    if (points := as_point_set(x)) is not None and (not isinstance(x, list | tuple) or x):
        return points
    hint = "; to_svg draws a graph" * type(x).__module__.startswith("networkx")
    raise InvalidArgumentError(
        "plot takes a set, a kernel, a statement, a dependence, a schedule, a verdict, an "
        f"array region, or reuse profiles or rooflines, not {type(x).__name__}{hint}"
    )


def _touched(region: ArrayRegion) -> Touched:
    """What to draw of a region: by default the second tile of three, to show all of its halo."""
    model = region._kernel._evaluated
    side = max(8, 3 * max(size for _, size in region._sizes))
    wishes = {name: 1 if "_tile" in name else 3 for name in region.cells.symbol_names}
    wishes |= dict.fromkeys(model.parameters, side)
    read, written = (
        replace(region, kind=kind).cells if region.kind in ("all", kind) else None
        for kind in ("read", "write")
    )
    everything = footprints.touched(model, region.array, "all").points
    return Touched(region.array, region.exact, region.cells, read, written, everything, wishes)
