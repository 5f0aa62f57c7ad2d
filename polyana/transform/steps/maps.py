"""A plan as one time for each instance, and back. Times compare lexicographically."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from polyana.affine.expr import FloorDiv
from polyana.affine.linear import Linear, linearize
from polyana.affine.map import AffineMap
from polyana.analysis.model import LoopModel, Model
from polyana.budget import check_limit
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.ir.nodes import NOWHERE
from polyana.transform.plan import Axis, Collision, Plan, Row, copy_name, shared_depth
from polyana.transform.steps.collisions import first_tie
from polyana.transform.steps.tiling import dims_in


def times_of(plan: Plan) -> dict[int, list[Linear]]:
    """Times of one length, in which each loop follows its position among its neighbours."""
    length = 2 * max((len(row.loops) for row in plan.rows), default=0) + 1
    times, places = {}, [-1]
    for before, row in zip((Row(-1, (), ()), *plan.rows), plan.rows):
        depth = shared_depth(before, row)
        places = [*places[:depth], places[depth] + 1] + [0] * (len(row.loops) - depth)
        time = [Linear()] * length
        time[: 2 * len(places) : 2] = [Linear((), place) for place in places]
        time[1 : 2 * len(row.loops) : 2] = plan.times(row)
        times[row.statement] = time
    return times


def as_texts(model: Model, times: dict[int, list[Linear]]) -> tuple[tuple[str, str], ...]:
    """The argument of `reschedule`: an affine map for each statement, in MLIR's syntax."""

    def text(number: int) -> str:
        inputs = len(model.statements[number].loops), len(model.parameters)
        return str(AffineMap(*inputs, [form.to_expr() for form in times[number]]))

    return tuple((model.statements[number].name, text(number)) for number in sorted(times))


def reschedule(plan: Plan, maps: Sequence[tuple[str, str]]) -> Plan:
    """A new plan, with no marks. Short times are padded with zeros."""
    model, texts = plan.model, dict(maps)
    names = {statement.name: statement for statement in model.statements}
    for name in texts.keys() - names.keys():
        raise UnknownNameError("statement", name, names)
    times = {}
    for name, statement in names.items():
        if name not in texts and name in plan.storage.saves:
            continue
        if name not in texts:
            raise InvalidArgumentError(f"every instance must run once, but {name} has no map")
        parsed = AffineMap.parse(texts[name])
        if parsed.num_dims != len(statement.loops) or parsed.num_symbols > len(model.parameters):
            raise InvalidArgumentError(
                f"the map of {name} needs {len(statement.loops)} dims, "
                f"and at most {len(model.parameters)} symbols"
            )
        times[statement.number] = list(map(linearize, parsed.results))
    length = max(map(len, times.values()), default=0)
    for number in sorted({*range(len(names))} - times.keys()):  # it follows what it saves
        before = times[number - 1] + [Linear()] * length
        times[number] = [*before[:length], Linear((), number)]
    return plan_of(plan, times)


def plan_of(plan: Plan, times: dict[int, list[Linear]]) -> Plan:
    model = plan.model
    length = max(map(len, times.values()), default=0)
    check_limit("nesting", length, "the length of a time")
    builder = _Builder(model, {n: x + [Linear()] * (length - len(x)) for n, x in times.items()})
    rows = tuple(builder.rows([Row(number, (), ()) for number in sorted(times)], 0))
    tie = first_tie(plan, builder.together)
    collision = Collision("it is not one-to-one", tie) if tie else None
    return plan._replace(rows=rows, axes=builder.axes, aliases={}, collision=collision)


class _Builder:
    """Entries that are constant for all the statements in a loop order them; others are loops."""

    def __init__(self, model: Model, times: dict[int, list[Linear]]) -> None:
        self.model, self.times = model, times
        self.axes: dict[str, Axis] = {}
        self.together: list[list[Row]] = []
        self.reserved = {loop.node.name for loop in model.loops}

    def rows(self, rows: list[Row], position: int) -> Iterator[Row]:
        if not rows or position == len(self.times[rows[0].statement]):
            self.together.append(rows)
            yield from rows
            return
        forms = {row.statement: self.times[row.statement][position] for row in rows}
        if not any(form.terms for form in forms.values()):
            ordered = sorted(rows, key=lambda row: forms[row.statement].constant)
            for _, group in groupby(ordered, lambda row: forms[row.statement].constant):
                yield from self.rows(list(group), position + 1)
            return
        check_limit("loop_depth", len(rows[0].loops) + 1, "the depth of this schedule")
        downward = all(c < 0 for form in forms.values() for _, c in form.terms)
        values = {n: form.times(-1) if downward else form for n, form in forms.items()}
        name = self.new_loop(rows, values, downward)
        inner = [x.with_loops(len(x.loops), [name], [values[x.statement]]) for x in rows]
        yield from self.rows(inner, position + 1)

    def new_loop(self, rows: list[Row], values: dict[int, Linear], downward: bool) -> str:
        """It is named after the kernel's loop that it adds to those around it."""
        statements = self.model.statements
        deepest = sorted(rows, key=lambda row: -len(statements[row.statement].loops))
        sources = [x for row in deepest for x in self.sources(row, values[row.statement])]
        name, index, location = "time", "time", NOWHERE
        if sources:
            (loop, tiles), *_ = [x for x in sources if x[0].node.name not in self.axes] or sources
            name, index = (x + "_tile" * tiles for x in (loop.node.name, loop.node.index))
            location = loop.node.location
        if name in self.axes:
            name = copy_name(name, {*self.axes, *self.reserved})
        self.axes[name] = Axis(index, downward, location)
        return name

    def sources(self, row: Row, value: Linear) -> list[tuple[LoopModel, bool]]:
        loops, used = self.model.statements[row.statement].loops, dims_in([value])
        plain = [x for x in row.values if not any(isinstance(a, FloorDiv) for a, _ in x.terms)]
        fresh = sorted(used - dims_in(plain)) or sorted(used)
        tiles = any(isinstance(atom, FloorDiv) for atom, _ in value.terms) and len(value.terms) == 1
        return [(loops[level], tiles) for level in fresh[-1:]]
