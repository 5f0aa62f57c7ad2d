"""Indexed operations become loops.

A NumPy assignment, an `einsum` and a `linalg.generic` are one thing: an iteration space, a map
from it to the cells of each operand, and a body. Here the maps are the subscripts of the
references in the body, which are expressions of the axes' indices.

Such an operation reads all of its operands before it writes. Its loops do not, so they go
through a temporary if one iteration may write a cell that a later one reads.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from polyana.errors import Location
from polyana.ir.expressions import Cast, Expr, Index, Literal, Op, Ref, Span, op, subexpressions
from polyana.ir.nodes import NOWHERE, Body, If, Loop, Statement
from polyana.ir.traversal import substituted
from polyana.passes.facts import Facts
from polyana.passes.sums import ZERO, subtract


@dataclass(frozen=True, slots=True)
class Axis:
    """An index that runs over `range(start, stop)`."""

    index: str
    start: Expr
    stop: Expr


@dataclass(frozen=True, slots=True)
class Reduction:
    """At each point of `axes` where `guard` holds, the accumulators receive the `updates`.

    They start from `initial`, or with none from what they hold. An accumulator is a cell of a
    result, or a scalar that the operation has to itself. With `typed_as_target`, that scalar
    has the type of the operation's one target, which may therefore take its place.
    """

    axes: tuple[Axis, ...]
    accumulators: tuple[Ref, ...]
    updates: tuple[Expr, ...]
    initial: tuple[Expr, ...] = ()
    guard: Expr | None = None
    typed_as_target: bool = False


@dataclass(frozen=True, slots=True)
class Indexed:
    """At each point of `axes`: run the reductions, then assign `values` if `guard` holds.

    An operation that needs no temporary may run statements `before` all that, at each point.
    `private` names the variables that they have afresh.
    """

    axes: tuple[Axis, ...]
    targets: tuple[Ref, ...] = ()
    values: tuple[Expr, ...] = ()
    reductions: tuple[Reduction, ...] = ()
    guard: Expr | None = None
    location: Location = NOWHERE
    before: Body = ()
    private: tuple[str, ...] = ()


Declare = Callable[[str, str | None, tuple[Expr, ...]], str]
"""Makes a local array for the sake of a target, and gives its name. It is told the target's
array, a dtype (None for that of the target) and the least shape that will do."""


def lower(operation: Indexed, facts: Facts | None = None, declare: Declare | None = None) -> Body:
    """The loops of an operation. `facts` is what holds around it.

    Without `declare` no temporary is made, so the caller vouches that none is needed.

    >>> from polyana.ir.expressions import Parameter
    >>> i = Index("i")
    >>> axes, cell = (Axis("i", Literal(1), Parameter("n")),), Ref("A", (i,))
    >>> def nests(offset):
    ...     shift = Indexed(axes, (cell,), (Ref("A", (op("+", i, offset),)),))
    ...     return len(lower(shift, Facts(), lambda *_: "T"))
    >>> nests(1), nests(-1)
    (1, 2)
    """
    overlap = _Overlap(operation, facts or Facts())
    if declare is None:
        return _loops(operation)
    saves, operation = _with_cells_saved(operation, overlap, declare)
    subscripts = [x for target in operation.targets for x in target.subscripts]
    evaluated = Op("+", (*operation.values, *subscripts, operation.guard or ZERO))
    if overlap.spoils(evaluated) or any(map(overlap.spoils_reduction, operation.reductions)):
        parts = _staged(operation, overlap, declare)
    else:
        parts = [_accumulating_in_place(operation, overlap)]
    return *saves, *(node for part in parts for node in _loops(part))


def within(axes: Sequence[Axis]) -> list[Op]:
    """The conditions that each index is one of its values."""
    return [op(">=", Index(x.index), x.start) for x in axes] + [
        op("<", Index(x.index), x.stop) for x in axes
    ]


def _loops(operation: Indexed) -> Body:
    def nest(axes: Sequence[Axis], body: Body, private: tuple[str, ...] = ()) -> Body:
        for axis in reversed(axes):
            body, private = (Loop(axis.index, axis.start, axis.stop, 1, body, at, private),), ()
        return body

    def assign(targets: tuple[Ref, ...], values: tuple[Expr, ...], guard: Expr | None) -> Body:
        body: Body = (Statement(targets, values, at),) if values else ()
        return body if guard is None else (If(guard, body, (), at),)

    at = operation.location
    body = operation.before
    for part in operation.reductions:
        body += assign(part.accumulators, part.initial, None)
        body += nest(part.axes, assign(part.accumulators, part.updates, part.guard))
    body += assign(operation.targets, operation.values, operation.guard)
    # With no assignment to follow, the accumulators are themselves the results.
    own = [x for part in operation.reductions if operation.values for x in part.accumulators]
    scalars = tuple(x.array for x in own if not x.subscripts)
    return nest(operation.axes, body, operation.private + scalars)


class _Overlap:
    """Compares the writes of one iteration with the reads of another."""

    def __init__(self, operation: Indexed, facts: Facts) -> None:
        axes, parts = operation.axes, operation.reductions
        self.targets, self.facts = operation.targets, facts
        self.indices = [Index(x.index) for x in axes]
        # The iteration that writes has indices and accumulators of its own.
        own: list[Expr] = [*self.indices, *(x for part in parts for x in part.accumulators)]
        self.writer: dict[Expr, Expr] = {x: Index(f"<writer {n}>") for n, x in enumerate(own)}
        self.space = [*within(axes), *(substituted(x, self.writer) for x in within(axes))]

    def spoils(self, expr: Expr, inner: Sequence[Axis] = (), at_once: bool = False) -> bool:
        """Whether `expr` may read what an earlier iteration wrote, or with `at_once` this one."""
        return any(
            self._meet(target, read, inner, at_once)
            for read in dict.fromkeys(x for x in subexpressions(expr) if isinstance(x, Ref))
            for target in self.targets
            if target.array == read.array
        )

    def spoils_reduction(self, part: Reduction, at_once: bool = False) -> bool:
        repeated = Op("+", (*part.updates, part.guard or ZERO))
        first = Op("+", part.initial)
        return self.spoils(repeated, part.axes, at_once) or self.spoils(first, (), at_once)

    def _meet(self, target: Ref, read: Ref, inner: Sequence[Axis], at_once: bool) -> bool:
        earlier: Expr = Literal(int(at_once))
        for index in reversed(self.indices):
            other = self.writer[index]
            earlier = op("or", op("<", other, index), op("and", op("==", other, index), earlier))
        same = [
            _may_coincide(substituted(written, self.writer), subscript)
            for written, subscript in zip(target.subscripts, read.subscripts)
            if not isinstance(subscript, Span)
        ]
        return self.facts.allows_all(*self.space, *within(inner), *same, earlier)


def _may_coincide(first: Expr, second: Expr) -> Expr:
    """A negative subscript may yet be made to count from the end."""
    pairs = (first, second), (second, first)
    apart = [op("and", op("<", x, 0), op(">=", y, 0)) for x, y in pairs]
    return op("or", op("==", first, second), op("or", *apart))


def _with_cells_saved(
    operation: Indexed, overlap: _Overlap, declare: Declare
) -> tuple[Body, Indexed]:
    """`A[i] /= A[i, i]` needs no more than a scalar, which is set before the loops."""
    parts = list(subexpressions(*operation.values))
    if any(isinstance(x, Op) and x.name in ("select", "and", "or") for x in parts):
        return (), operation  # the cell may not exist where it is not read
    own = {*overlap.writer}
    cells = [x for x in parts if isinstance(x, Ref) and own.isdisjoint(subexpressions(x))]
    saved: dict[Expr, Expr] = {}
    saves: Body = ()
    for cell in filter(overlap.spoils, dict.fromkeys(cells)):
        saved[cell] = copy = Ref(declare(cell.array, None, ()))
        saves += (Statement((copy,), (cell,), operation.location),)
    values = tuple(substituted(x, saved) for x in operation.values) if saved else operation.values
    return saves, replace(operation, values=values)


def _staged(operation: Indexed, overlap: _Overlap, declare: Declare) -> list[Indexed]:
    """Operations that fill temporaries, and a last one that writes the targets from them."""
    axes, facts = operation.axes, overlap.facts.given(*within(operation.axes))
    origins = [ZERO if facts.implies(op(">=", Index(x.index), 0)) else x.start for x in axes]
    cell = tuple(subtract(Index(x.index), origin) for x, origin in zip(axes, origins))
    shape = tuple(subtract(x.stop, origin) for x, origin in zip(axes, origins))
    stages: list[Indexed] = []

    def saved(expr: Expr, dtype: str) -> Expr:
        if not overlap.spoils(expr) and not operation.reductions:
            return expr
        if not any(isinstance(x, Ref) for x in subexpressions(expr)):
            return expr
        copy = Ref(declare(operation.targets[0].array, dtype, shape), cell)
        stages.append(replace(operation, targets=(copy,), values=(expr,), guard=None))
        return copy

    guard = operation.guard and saved(operation.guard, "bool")
    targets = tuple(
        Ref(x.array, tuple(saved(y, "int64") for y in x.subscripts)) for x in operation.targets
    )
    copies = tuple(Ref(declare(x.array, None, shape), cell) for x in targets)
    fill = replace(operation, targets=copies, guard=guard)
    stages.append(_accumulating_in_place(fill, _Overlap(fill, overlap.facts)))
    return [*stages, Indexed(axes, targets, copies, (), guard, operation.location)]


def _accumulating_in_place(operation: Indexed, overlap: _Overlap) -> Indexed:
    """`C = A @ B` and `C += A @ B` need no accumulator but the cell of `C`."""
    match operation:
        case Indexed(
            _,
            (target,),
            (value,),
            (Reduction(_, (scalar,), (update,), (initial,), typed_as_target=True) as part,),
            None,
        ) if not overlap.spoils_reduction(part, at_once=True):
            part = replace(part, accumulators=(target,))
        case _:
            return operation
    if any(isinstance(x, Ref) for x in subexpressions(*target.subscripts)):
        return operation
    if target.subscripts and isinstance(initial, Cast) and isinstance(initial.operand, Literal):
        initial = initial.operand  # a store into the target converts it
    match value, update:
        case _ if value == scalar:
            updates = (substituted(update, {scalar: target}),)
            part = replace(part, updates=updates, initial=(initial,))
        case Op("+" | "-" as sign, operands), Op("+", (first, term)) if (
            operands == (target, scalar)
            and first == scalar
            and initial == ZERO
            and target.subscripts
        ):
            part = replace(part, updates=(op(sign, target, term),), initial=())
        case _:
            return operation
    return replace(operation, targets=(), values=(), reductions=(part,))
