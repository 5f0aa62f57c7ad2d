"""How a loop walks memory and what its iterations wait for, from which speed is guessed."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from fractions import Fraction
from functools import lru_cache
from math import prod

from polyana.affine.expr import Dim, FloorDiv
from polyana.affine.linear import Linear, division_of
from polyana.analysis.counts.footprints import cell_bytes
from polyana.analysis.locality.caches import machine_caches
from polyana.analysis.model import AccessModel, Model, StatementModel
from polyana.analysis.regions import dim_form
from polyana.analysis.trip_counts import trip_facts
from polyana.ir.expressions import Cast, Expr, Literal, Op, subexpressions
from polyana.transform.legality.order import DependenceGraph
from polyana.transform.legality.questions import carried
from polyana.transform.plan import Plan, Row, Span

# The cost of one iteration, in rough units of a cache hit.
_SCATTERED_READ, _SCATTERED_WRITE, _AWAITED_OPERATION = 1, 2, 3
_SHORT_CYCLE, _FEW_FIELDS, _WORK_IN_A_WAIT = 4, 4, 8
_REORDERED = {"+", "-"}  # on integers, by the compiler, so that nothing waits
_USUAL_CACHES = 32 * 2**10, 512 * 2**10
_PAGE = 4096


class Walk(Enum):
    """Where one iteration of a loop takes an access."""

    STILL = "to the same cell"
    ALONG = "at most two cells further"
    ACROSS = "anywhere else"


def walks(plan: Plan, row: Row, depth: int) -> dict[AccessModel, Walk]:
    """For each access of the row, in its loop at `depth`."""
    return _walks(plan.model.statements[row.statement], row.values, depth)


@lru_cache(maxsize=1024)
def _walks(
    statement: StatementModel, values: tuple[Linear, ...], depth: int
) -> dict[AccessModel, Walk]:
    def walk(access: AccessModel) -> Walk:
        if (steps := _steps(access, values, depth)) is None:
            return Walk.ACROSS
        if len(steps) > 1 and not steps[-1] and _is_record(statement.model, access.array):
            steps = steps[:-1]
        # The copies of a private scalar are laid out to suit the loops.
        if access.ref.subscripts and steps and (any(steps[:-1]) or abs(steps[-1]) > 2):
            return Walk.ACROSS
        return Walk.ALONG if any(steps) else Walk.STILL

    return {access: walk(access) for access in (*statement.accesses, *joint_accesses(statement))}


def temporaries(statement: StatementModel) -> set[str]:
    """The scalars that it uses which live within one run of its loop's body, as MLIR's do."""
    every = statement.model.accesses
    scalars = (x for x in statement.accesses if x.private_depth and not x.ref.subscripts)
    return {
        x.array
        for x in scalars
        if all(len(use.statement.loops) == x.private_depth for use in every[x.array])
    }


@lru_cache(maxsize=1024)
def joint_accesses(statement: StatementModel) -> list[AccessModel]:
    """What it would access as one statement with those that its temporaries link it to."""
    linked, found = [statement], []
    for member in linked:
        own = temporaries(member)
        found += [x for x in member.accesses if x.array not in own]
        users = (x.statement for name in sorted(own) for x in statement.model.accesses[name])
        linked += [x for x in dict.fromkeys(users) if x not in linked]
    return found


def _steps(access: AccessModel, values: tuple[Linear, ...], depth: int) -> list[Fraction] | None:
    """How far each dimension of the cell moves. None if that is not known."""
    direction = _direction(values, depth, len(access.statement.loops))
    cell = access.cases[0].cell if access.cases else ()
    if direction is None or None in cell:
        return None
    return [_along(interval[0], direction) for interval in cell if interval]


def moving_dimensions(access: AccessModel, row: Row, depth: int) -> list[int]:
    return [n for n, moves in enumerate(_steps(access, row.values, depth) or ()) if moves]


def scatter(plan: Plan, rows: Sequence[Row], depth: int) -> int:
    """What the jumps through memory would cost, if the loop at `depth` ran innermost."""
    return sum(
        _SCATTERED_WRITE if access.is_write else _SCATTERED_READ
        for row in rows
        for access, walk in walks(plan, row, depth).items()
        if walk is Walk.ACROSS
    )


def extent(plan: Plan, row: Row, depth: int) -> int | None:
    """The most iterations that its bounds or the declared shapes allow a loop. None is many."""
    statement = plan.model.statements[row.statement]
    own = [x for x in statement.loops if row.values[depth] == dim_form(x.depth - 1)]
    found = [count for loop in own if (count := trip_facts(plan.model, loop).constant)]
    for access in statement.accesses:
        steps = (_steps(access, row.values, depth) or [])[access.private_depth :]
        for size, moves in zip(() if access.strides else _shape(plan.model, access.array), steps):
            found += [size] if size and moves else []
    return min(found, default=None)


def _shape(model: Model, array: str) -> list[int | None]:
    return [int(x.value) if isinstance(x, Literal) else None for x in model.arrays[array].shape]


def _is_record(model: Model, array: str) -> bool:
    """Whether its last dimension is as short as that of a pixel's colours or a point's axes."""
    return any(size and size <= _FEW_FIELDS for size in _shape(model, array)[-1:])


def rows_may_conflict(model: Model, array: str) -> bool:
    """Whether its rows may lie whole pages apart, as they do at the popular powers of two."""
    shape = _shape(model, array)
    length = shape[-1] if shape else None
    return length is None or length * cell_bytes(model, array) % _PAGE == 0


def is_integer(model: Model, array: str) -> bool:
    return "int" in (model.arrays[array].dtype or "")


def arrays_of(plan: Plan, rows: Sequence[Row]) -> list[str]:
    """Those that the rows use, without the scalars."""
    accesses = (x for row in rows for x in plan.model.statements[row.statement].accesses)
    return list(dict.fromkeys(x.array for x in accesses if x.ref.subscripts))


def fits(plan: Plan, rows: Sequence[Row], room: int) -> bool:
    """Whether the rows' arrays are declared with sizes that take no more bytes than this."""
    shapes = {name: _shape(plan.model, name) for name in arrays_of(plan, rows)}
    sizes = [
        prod(x or room for x in shapes[name]) * cell_bytes(plan.model, name) for name in shapes
    ]
    return sum(sizes) < room


def cache_bytes(level: int) -> int:
    """The size of this machine's first or second cache, or a usual one."""
    sizes = [x.size for x in machine_caches()]
    return (sizes if len(sizes) >= level else _USUAL_CACHES)[level - 1]


def chain(graph: DependenceGraph, plan: Plan, loop: Span, depth: int = 0) -> int:
    """How many operations each iteration would wait for, in the same place."""
    main, longest = _main_rows(plan, loop), 0
    for dependence, source in carried(graph, plan, loop, depth):
        reader = dependence.sink.statement
        one_body = dependence.source.statement.loops == reader.loops
        if dependence.kind == "flow" and one_body and source in main:
            operations = [x for x in subexpressions(*reader.node.values) if isinstance(x, Op)]
            above = [x.name for x in operations if dependence.sink.ref in subexpressions(x)]
            if not (is_integer(plan.model, dependence.sink.array) and {*above} <= _REORDERED):
                longest = max(longest, len(above), 1)
    return longest


def is_held_up(graph: DependenceGraph, plan: Plan, loop: Span) -> bool:
    """Whether an iteration has too little other work to do while it waits for the one before."""
    values = (x for row in plan.rows_of(loop) for x in plan.model.statements[row[0]].node.values)
    return sum(map(_operations, values)) <= _WORK_IN_A_WAIT * chain(graph, plan, loop)


def _operations(expr: Expr) -> int:
    """Those of subscripts are left out, since the compiler steps pointers instead."""
    if isinstance(expr, Cast):
        return _operations(expr.operand)
    return 1 + sum(map(_operations, expr.operands)) if isinstance(expr, Op) else 0


def innermost_first(graph: DependenceGraph, plan: Plan, band: Sequence[Span]) -> list[Span]:
    """The best innermost loop walks memory in order, and the compiler can vectorise it."""

    def cost(loop: Span) -> int:
        waiting = _AWAITED_OPERATION * chain(graph, plan, loop, band[-1].depth + 1)
        return scatter(plan, _main_rows(plan, loop), loop.depth) + waiting

    return sorted(band, key=lambda loop: (cost(loop), -loop.depth))


def has_holes(plan: Plan) -> bool:
    """Whether some statement's indices would need divisions, which make slow and obscure code."""
    for row in plan.rows:
        size = len(plan.model.statements[row.statement].loops)
        basis = tuple(independent(row.values, size))
        directions = [_direction(basis, depth, size) or () for depth in range(len(basis))]
        if any(x.denominator > 1 for direction in directions for x in direction):
            return True
    return False


def rank(values: Sequence[Linear], size: int) -> int:
    """How many of a statement's `size` indices the values determine."""
    return len(independent(values, size))


def independent(values: Sequence[Linear], size: int) -> list[Linear]:
    """Those of the values, over `size` indices, that do not follow from earlier ones."""
    basis: list[Linear] = []
    for value in values:
        if _direction((*basis, value), len(basis), size) is not None:
            basis.append(value)
    return basis


def _main_rows(plan: Plan, loop: Span) -> list[Row]:
    """Those of the deepest statements, which run most often."""
    depths = {row: len(plan.model.statements[row.statement].loops) for row in plan.rows_of(loop)}
    deepest = max(depths.values())
    return [row for row, depth in depths.items() if depth == deepest]


def _along(form: Linear, direction: Sequence[Fraction]) -> Fraction:
    """The mean step. Over a short cycle, as of the buffers in `A[t % 2]`, that is 0."""
    total = Fraction()
    for atom, coefficient in form.terms:
        if isinstance(atom, Dim):
            total += coefficient * direction[atom.position]
        elif isinstance(atom, FloorDiv) and (parts := division_of(atom))[1] <= _SHORT_CYCLE:
            total += coefficient * _along(parts[0], direction) / parts[1]
    return total


@lru_cache(maxsize=4096)
def _direction(values: tuple[Linear, ...], depth: int, size: int) -> list[Fraction] | None:
    """The step in a statement's indices that adds 1 to one new index, and 0 to the others."""
    rows = [
        [Fraction(dict(value.terms).get(Dim(i), 0)) for i in range(size)]
        + [Fraction(level == depth)]
        for level, value in enumerate(values)
    ]
    pivots: dict[int, list[Fraction]] = {}
    for column in range(size):
        if pivot := next((row for row in rows if row[column]), None):
            rows.remove(pivot)
            pivot = [x / pivot[column] for x in pivot]
            for row in (x for x in (*rows, *pivots.values()) if x[column]):
                row[:] = [x - row[column] * y for x, y in zip(row, pivot)]
            pivots[column] = pivot
    if any(row[-1] for row in rows):
        return None
    return [pivots[i][-1] if i in pivots else Fraction() for i in range(size)]
