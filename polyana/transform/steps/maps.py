"""A plan from a time for each instance. Times compare lexicographically."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from itertools import chain, combinations, groupby

from polyana.affine.expr import FloorDiv, Symbol
from polyana.affine.linear import Linear, linearize, padded
from polyana.affine.map import AffineMap
from polyana.analysis.model import LoopModel, Model, StatementModel
from polyana.analysis.regions import dim_form, points_of
from polyana.budget import check_limit
from polyana.constraints.region import EVERYWHERE, intersect, subtract
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.ir.expressions import show
from polyana.ir.nodes import NOWHERE
from polyana.ir.piecewise import Scope
from polyana.isl.schedule_maps import Cases, not_once
from polyana.isl.values import smallest_point
from polyana.transform.forms import condition_of, dims_in
from polyana.transform.plan import Axis, Collision, Plan, Row, copy_name
from polyana.transform.steps.arguments import own_indices, read_region
from polyana.transform.steps.collisions import first_tie

MapText = str | tuple[tuple[str, str], ...]
"""An affine map in MLIR's syntax, or several, each after the condition under which it holds."""


def as_texts(model: Model, times: dict[int, list[Linear]]) -> tuple[tuple[str, MapText], ...]:
    """The argument of `reschedule`, from a time for each statement."""
    statements = (model.statements[number] for number in sorted(times))
    return tuple((x.name, as_text(x, [(EVERYWHERE, times[x.number])])) for x in statements)


def as_text(statement: StatementModel, cases: Cases) -> MapText:
    inputs = len(statement.loops), len(statement.scope.parameters)
    maps = [str(AffineMap(*inputs, [form.to_expr() for form in time])) for _, time in cases]
    if len(cases) == 1:
        return maps[0]
    scope = Scope([f"d{i}" for i in range(inputs[0])], [f"s{i}" for i in range(inputs[1])])
    return tuple(
        (show(condition_of(region, scope)), text) for (region, _), text in zip(cases, maps)
    )


def reschedule(plan: Plan, maps: Sequence[tuple[str, MapText]]) -> Plan:
    """A new plan, with no marks. Short times are padded with zeros."""
    model, texts, saves = plan.model, dict(maps), dict(plan.storage.saves)
    taken = {*map(plan.name, plan.rows), *(statement.name for statement in model.statements)}
    for name in texts.keys() - taken:
        raise UnknownNameError("statement", name, taken)
    times: dict[Row, list[Linear]] = {}
    for statement in model.statements:
        for row in _pieces(plan, statement, texts):
            name = plan.name(row)
            if name not in texts and name in saves:
                continue
            if name not in texts:
                raise InvalidArgumentError(f"every instance must run once, but {name} has no map")
            for number, (region, time) in enumerate(_cases(plan, row, texts[name])):
                piece = row._replace(where=intersect(row.where, region))
                if number:
                    piece = piece._replace(piece=copy_name(name, taken))
                    taken.add(piece.piece)
                times[piece] = list(time)
    length = max(map(len, times.values()), default=0)
    numbers, placed = {s.name: s.number for s in model.statements}, {x.statement for x in times}
    for save in (name for name in saves if numbers[name] not in placed):
        number, origin = numbers[save], numbers[saves[save]]
        for row in [row for row in times if row.statement == origin]:
            name = row.piece and copy_name(save, taken)
            taken.add(name)
            *before, last = padded(times[row], length + 1)
            times[row._replace(statement=number, piece=name)] = [
                *before,
                last.shifted(number - origin),
            ]
    return plan_of(plan, times)


def _pieces(plan: Plan, statement: StatementModel, named: Container[str]) -> list[Row]:
    """The rows that need a map: the statement, then each piece of it that is `named` apart."""
    rows = [
        Row(x.statement, (), (), x.where, x.piece)
        for x in plan.rows
        if x.statement == statement.number
    ]
    own = [row for row in rows if row.piece and row.piece in named]
    rest = tuple(part for row in rows if row not in own for part in row.where)
    return [Row(statement.number, (), (), rest if own else EVERYWHERE), *own]


def _cases(plan: Plan, row: Row, text: MapText) -> Cases:
    statement, name = plan.model.statements[row.statement], plan.name(row)
    depth, count = len(statement.loops), len(plan.model.parameters)

    def time(text: str) -> list[Linear]:
        parsed = AffineMap.parse(text)
        if parsed.num_dims != depth or parsed.num_symbols > count:
            raise InvalidArgumentError(
                f"the map of {name} needs {depth} dims, and at most {count} symbols"
            )
        return list(map(linearize, parsed.results))

    if isinstance(text, str):
        return [(EVERYWHERE, time(text))]
    names = own_indices(statement) | {f"d{i}": dim_form(i) for i in range(depth)}
    names |= {f"s{i}": Linear.atom(Symbol(i)) for i in range(count)}
    cases = [
        (read_region(test, names, plan.model.program, f"split {name} at"), time(x))
        for test, x in text
    ]
    instances, regions = plan.region(row), [region for region, _ in cases]
    faults = {"no time": subtract(instances, tuple(chain(*regions)))}
    overlaps = (intersect(instances, intersect(a, b)) for a, b in combinations(regions, 2))
    for fault, region in (faults | {"several times": tuple(chain(*overlaps))}).items():
        points = points_of(region, statement.scope.indices, plan.model.parameters)
        if point := smallest_point(points):
            raise not_once(name, fault, points, point)
    return cases


def plan_of(plan: Plan, times: dict[Row, list[Linear]]) -> Plan:
    """The plan in which rows that have no loops yet run at these times."""
    length = max(map(len, times.values()), default=0)
    check_limit("nesting", length, "the length of a time")
    builder = _Builder(plan.model, {_key(row): padded(x, length) for row, x in times.items()})
    rows = tuple(builder.rows(list(times), 0))
    plan = plan._replace(rows=rows, axes=builder.axes, aliases={}, sizes=())
    tie = first_tie(plan, builder.together)
    return plan._replace(collision=Collision("it is not one-to-one", tie) if tie else None)


_Key = tuple[int, str]


def _key(row: Row) -> _Key:
    return row.statement, row.piece


class _Builder:
    """Turns times into loops.

    An entry of the times that is constant for all statements of a loop only orders them. Any other
    entry becomes a loop.
    """

    def __init__(self, model: Model, times: dict[_Key, list[Linear]]) -> None:
        self.model, self.times = model, times
        self.axes: dict[str, Axis] = {}
        self.together: list[list[Row]] = []
        self.reserved = {loop.node.name for loop in model.loops}

    def rows(self, rows: list[Row], position: int) -> Iterator[Row]:
        if not rows or position == len(self.times[_key(rows[0])]):
            self.together.append(rows)
            yield from rows
            return
        forms = {_key(row): self.times[_key(row)][position] for row in rows}
        if not any(form.terms for form in forms.values()):
            ordered = sorted(rows, key=lambda row: forms[_key(row)].constant)
            for _, group in groupby(ordered, lambda row: forms[_key(row)].constant):
                yield from self.rows(list(group), position + 1)
            return
        check_limit("loop_depth", len(rows[0].loops) + 1, "the depth of this schedule")
        downward = all(c < 0 for form in forms.values() for _, c in form.terms)
        values = {n: form.times(-1) if downward else form for n, form in forms.items()}
        name = self.new_loop(rows, values, downward)
        inner = [x.with_loops(len(x.loops), [name], [values[_key(x)]]) for x in rows]
        yield from self.rows(inner, position + 1)

    def new_loop(self, rows: list[Row], values: dict[_Key, Linear], downward: bool) -> str:
        """Add a loop, named after the kernel's loop whose index is new in these values."""
        statements = self.model.statements
        deepest = sorted(rows, key=lambda row: -len(statements[row.statement].loops))
        sources = [x for row in deepest for x in self.sources(row, values[_key(row)])]
        name, index, location, tiles = "time", "time", NOWHERE, False
        if sources:
            (loop, tiles), *_ = [x for x in sources if x[0].node.name not in self.axes] or sources
            name, index = (x + "_tile" * tiles for x in (loop.node.name, loop.node.index))
            location = loop.node.location
        if name in self.axes:
            name = copy_name(name, {*self.axes, *self.reserved})
        self.axes[name] = Axis(index, downward, location, tiles=tiles)
        return name

    def sources(self, row: Row, value: Linear) -> list[tuple[LoopModel, bool]]:
        loops, used = self.model.statements[row.statement].loops, dims_in([value])
        plain = [x for x in row.values if not any(isinstance(a, FloorDiv) for a, _ in x.terms)]
        fresh = sorted(used - dims_in(plain)) or sorted(used)
        tiles = any(isinstance(atom, FloorDiv) for atom, _ in value.terms) and len(value.terms) == 1
        return [(loops[level], tiles) for level in fresh[-1:]]
