"""A schedule as a table: statements in order, each with its loops and its index in each.

Neighbouring rows that start with the same loops share them, so the table is also a tree. An
index is a form over the statement's own indices in the kernel. Every step is a function from one
plan to the next, and keeps each statement's indices one-to-one unless it sets `collision`.
A statement that has been split has a row for each piece, and each instance is in one of them.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import count, groupby, pairwise
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.analysis.model import Model
from polyana.analysis.regions import dim_form, points_of
from polyana.analysis.witness import Witness
from polyana.constraints.region import EVERYWHERE, Region, intersect
from polyana.constraints.union import PointSet
from polyana.errors import InvalidArgumentError, Location, UnknownNameError
from polyana.ir.nodes import NOWHERE, Loop
from polyana.transform.forms import substituted
from polyana.transform.storage import Pack, Storage

OptIn = bool | tuple[str, ...]
"""The variables that an opt-in covers: all, none, or those named."""


class Mark(NamedTuple):
    """That a loop's iterations run at once, and what it may reduce into or have privately.

    They run on `threads`, in the lanes of a `vector`, or both. With a `width`, only iterations
    that are fewer than so many apart share a vector.
    """

    reductions: OptIn = False
    private: OptIn = False
    threads: bool = True
    vector: bool = False
    width: int = 0


class Axis(NamedTuple):
    """A loop of the schedule. `variable` is the name that its index would like.

    A loop with `jam` holds the copies that unroll-and-jam makes of the loop with that variable. It
    runs `unroll` times at most, in steps of `step`, and users cannot name it. A loop over `tiles`
    may `separate` the full ones from the rest.
    """

    variable: str
    downward: bool = False
    location: Location = NOWHERE
    mark: Mark | None = None
    unroll: int = 1
    jam: str = ""
    step: int = 1
    packs: tuple[Pack, ...] = ()
    tiles: bool = False
    separate: bool = False


class Row(NamedTuple):
    """The instances of a statement `where` some forms over its indices are not negative.

    A `piece` has that name, or else the statement's. `former` has the names of the loops that
    held the row and have been absorbed by others.
    """

    statement: int
    loops: tuple[str, ...]
    values: tuple[Linear, ...]
    where: Region = EVERYWHERE
    piece: str = ""
    former: tuple[str, ...] = ()

    def with_value(self, depth: int, value: Linear) -> Row:
        return self.in_loops(self.loops, (*self.values[:depth], value, *self.values[depth + 1 :]))

    def in_loops(self, loops: tuple[str, ...], values: tuple[Linear, ...]) -> Row:
        """As `_replace` would give it, but quicker: searches take steps by the million."""
        return Row(self.statement, loops, values, self.where, self.piece, self.former)

    def with_loops(self, depth: int, loops: Sequence[str], values: Sequence[Linear]) -> Row:
        """The row with further loops before the one at `depth`."""
        return self.in_loops(
            (*self.loops[:depth], *loops, *self.loops[depth:]),
            (*self.values[:depth], *values, *self.values[depth:]),
        )


class Span(NamedTuple):
    """A loop or a statement: the rows that it covers, and how many loops are around it."""

    name: str
    depth: int
    start: int
    stop: int

    def holds(self, other: Span) -> bool:
        return self.depth <= other.depth and self.start <= other.start < self.stop


class Collision(NamedTuple):
    """Why a plan is not one-to-one, with two instances that get one time if there are any."""

    reason: str
    witness: Witness | None


class Plan(NamedTuple):
    """`aliases` gives the loop that has absorbed another. The dicts are never changed.

    `sizes` names the tile sizes that are not numbers. As symbols, they follow the parameters.
    """

    model: Model
    rows: tuple[Row, ...]
    axes: Mapping[str, Axis]
    aliases: Mapping[str, str]
    collision: Collision | None = None
    storage: Storage = Storage()
    sizes: tuple[str, ...] = ()

    def loop(self, name: str) -> Span:
        name = self.aliases.get(name, name)
        inside = [i for i, row in enumerate(self.rows) if name in row.loops]
        if inside and not self.axes[name].jam:
            return Span(name, self.rows[inside[0]].loops.index(name), inside[0], inside[-1] + 1)
        if name in self.axes and not inside:
            raise InvalidArgumentError(f"the loop {name} holds no statement")
        if alike := [x for x in self.loop_names() if self.axes[x].variable == name]:
            raise InvalidArgumentError(
                f"the loop name {name!r} is ambiguous; choose from {', '.join(alike)}"
            )
        raise UnknownNameError("loop", name, self.loop_names())

    def statement(self, name: str) -> Span:
        names = list(map(self.name, self.rows))
        if name not in names:
            raise UnknownNameError("statement", name, names)
        position = names.index(name)
        return Span(name, len(self.rows[position].loops), position, position + 1)

    def part(self, name: str) -> Span:
        """The statement with this name, or else the loop."""
        return self.statement(name) if name in map(self.name, self.rows) else self.loop(name)

    def name(self, row: Row) -> str:
        return row.piece or self.model.statements[row.statement].name

    def region(self, row: Row) -> Region:
        """The instances of a row."""
        return intersect(self.model.statements[row.statement].region, row.where)

    def domain(self, row: Row) -> PointSet:
        statement = self.model.statements[row.statement]
        if row.where == EVERYWHERE:
            return statement.domain
        return points_of(self.region(row), statement.scope.indices, self.model.parameters)

    def loop_names(self) -> list[str]:
        names = dict.fromkeys(name for row in self.rows for name in row.loops)
        return [name for name in names if not self.axes[name].jam]

    def rows_of(self, span: Span) -> tuple[Row, ...]:
        return self.rows[span.start : span.stop]

    def around(self, span: Span) -> tuple[str, ...]:
        return self.rows[span.start].loops[: span.depth]

    def children(self, span: Span | None = None) -> Iterator[Span]:
        """What a loop holds directly, or what stands outside all loops."""
        depth, start, stop = (span.depth + 1, *span[2:]) if span else (0, 0, len(self.rows))

        def owner(row: Row) -> tuple[bool, str]:
            return (True, row.loops[depth]) if depth < len(row.loops) else (False, self.name(row))

        for (_, name), rows in groupby(self.rows[start:stop], owner):
            yield Span(name, depth, start, start := start + len(list(rows)))

    def is_loop(self, span: Span) -> bool:
        return span.depth < len(self.rows[span.start].loops)

    def time(self, row: Row, depth: int) -> Linear:
        """A form that grows as the row's loop at `depth` runs."""
        value = row.values[depth]
        return value.times(-1) if self.axes[row.loops[depth]].downward else value

    def times(self, row: Row, depth: int | None = None) -> list[Linear]:
        return [self.time(row, level) for level in range(len(row.loops[:depth]))]

    def with_rows(self, span: Span, rows: Sequence[Row]) -> Plan:
        changed = (*self.rows[: span.start], *rows, *self.rows[span.stop :])
        return Plan(self.model, changed, *self[2:])

    def with_axes(self, axes: Mapping[str, Axis]) -> Plan:
        return Plan(self.model, self.rows, {**self.axes, **axes}, *self[3:])

    def mark(self, loop: str) -> Mark | None:
        """The loop's mark, opted in to what is reassociated and to copies of what it names."""
        mark, storage = self.axes[loop].mark, self.storage
        if mark is None or not (storage.reassociated or storage.copies):
            return mark

        def widened(opt_in: OptIn, *more: str) -> OptIn:
            return opt_in is True or storage.family(*(opt_in or ()), *more) or False

        reductions = widened(mark.reductions, *storage.reassociated)
        return mark._replace(reductions=reductions, private=widened(mark.private))

    def names_taken(self) -> set[str]:
        return {*self.axes, *self.aliases}

    def known_as(self, row: Row, loop: str) -> str:
        """The name that the loop had around this row before it was fused."""
        return next((name for name in row.former if self.aliases.get(name) == loop), loop)


def source_plan(model: Model) -> Plan:
    """The order in which the kernel runs, with the parallel marks that it already has."""
    axes = {
        node.name: Axis(node.index, node.step < 0, node.location, _mark_of(node))
        for node in (loop.node for loop in model.loops)
    }
    dims = [dim_form(depth) for depth in range(max((x.depth for x in model.loops), default=0))]
    rows = [
        Row(s.number, tuple([loop.node.name for loop in s.loops]), tuple(dims[: len(s.loops)]))
        for s in model.statements
    ]
    return Plan(model, tuple(rows), axes, {})


def _mark_of(loop: Loop) -> Mark | None:
    if (clauses := loop.parallel or loop.vector) is None:
        return None
    reduced = tuple(array for _, array in clauses.reductions)
    private = clauses.private + clauses.last_private
    width = loop.vector.lanes * abs(loop.step) if loop.vector else 0
    return Mark(reduced or False, private or False, bool(loop.parallel), bool(loop.vector), width)


def shared_depth(first: Row, second: Row) -> int:
    """How many loops are around both."""
    depth = 0
    for mine, theirs in zip(first.loops, second.loops):
        if mine != theirs:
            break
        depth += 1
    return depth


def times_of(plan: Plan) -> list[list[Linear]]:
    """A time of one length for each row, in which a loop follows its place among its neighbours."""
    length = 2 * max((len(row.loops) for row in plan.rows), default=0) + 1
    times, places = [], [-1]
    for before, row in zip((Row(-1, (), ()), *plan.rows), plan.rows):
        depth = shared_depth(before, row)
        places = [*places[:depth], places[depth] + 1] + [0] * (len(row.loops) - depth)
        time = [Linear()] * length
        time[: 2 * len(places) : 2] = [Linear((), place) for place in places]
        time[1 : 2 * len(row.loops) : 2] = plan.times(row)
        times.append(time)
    return times


def at_sizes(plan: Plan, sizes: Sequence[int]) -> Plan:
    """The plan with numbers for its named tile sizes."""

    def tile(value: Linear, size: int) -> Linear:
        return value.floordiv(sizes[size - len(plan.model.parameters)])

    rows = [
        x._replace(values=tuple(substituted(v, None, tile) for v in x.values)) for x in plan.rows
    ]
    return plan._replace(rows=tuple(rows), sizes=())


def copy_name(name: str, taken: Container[str]) -> str:
    """The name for another copy of a loop or a statement: `i.1`, `i.2`, ..."""
    stem, _, number = name.rpartition(".")
    stem = stem if stem and number.isdecimal() else name
    return next(x for n in count(1) if (x := f"{stem}.{n}") not in taken)


def regrouped(
    plan: Plan, span: Span, favoured: Container[int] = (), cuts: Container[int] = ()
) -> Plan:
    """Give each piece of a loop that has come apart within `span` a name of its own.

    No loop from the span's depth inward continues into a row at one of the `cuts`. A loop's name
    stays with its first piece that has a `favoured` row, or else with its first. Where loops were
    fused, each of their names goes with the rows that were in that loop.
    """
    pieces: dict[str, list[list[int]]] = {}
    for position in range(span.start, span.stop):
        row, shared = plan.rows[position], span.depth
        if position > span.start and position not in cuts:
            shared = shared_depth(plan.rows[position - 1], row)
        for depth in range(span.depth, len(row.loops)):
            found = pieces.setdefault(row.loops[depth], [])
            if depth >= shared:
                found.append([])
            found[-1].append(position)
    if all(len(found) == 1 for found in pieces.values()):
        return plan
    rows, axes, taken = list(plan.rows), dict(plan.axes), plan.names_taken()
    aliases = dict(plan.aliases)

    def heir(name: str, loop: str) -> list[int]:
        found = pieces[loop]
        own = [
            x
            for x in found
            if aliases and any(plan.known_as(plan.rows[i], loop) == name for i in x)
        ]
        return max(own or found, key=lambda piece: any(i in favoured for i in piece))

    for name, found in pieces.items():
        keeper = heir(name, name) if len(found) > 1 else found[0]
        for piece in found:
            if piece is not keeper:
                taken.add(copy := copy_name(name, taken))
                axes[copy] = axes[name]
                absorbed = [old for old, loop in plan.aliases.items() if loop == name]
                aliases |= {old: copy for old in absorbed if heir(old, name) is piece}
                for i in piece:
                    loops = tuple(copy if x == name else x for x in rows[i].loops)
                    rows[i] = rows[i].in_loops(loops, rows[i].values)
    return plan._replace(rows=tuple(rows), axes=axes, aliases=aliases)


def nested(plan: Plan, names: Sequence[str]) -> list[Span]:
    """Different loops, of which each is inside the one before, in that order."""
    spans = sorted(map(plan.loop, names), key=lambda span: span.depth)
    if not spans:
        raise InvalidArgumentError("name at least one loop")
    for outer, inner in pairwise(spans):
        if outer == inner:
            raise InvalidArgumentError(f"the loop {outer.name} is named twice")
        if not outer.holds(inner):
            raise InvalidArgumentError(f"{inner.name} is not inside {outer.name}")
    return spans


def band(plan: Plan, names: Sequence[str]) -> list[Span]:
    """Loops that are perfectly nested, and are listed from the outermost."""
    spans = nested(plan, names)
    if spans != [plan.loop(name) for name in names]:
        order = ", ".join(span.name for span in spans)
        raise InvalidArgumentError(f"list the loops from the outermost: {order}")
    for outer, inner in pairwise(spans):
        if inner != (inner.name, outer.depth + 1, outer.start, outer.stop):
            raise InvalidArgumentError(
                f"{outer.name} and {inner.name} are not perfectly nested: {outer.name} holds "
                + ", ".join(child.name for child in plan.children(outer))
            )
    return spans
