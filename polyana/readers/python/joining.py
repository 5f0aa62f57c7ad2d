"""The functions that make an array from the elements of others: joins, shifts, pads and repeats."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from polyana.ir.expressions import Expr, Literal, op
from polyana.ir.traversal import substituted
from polyana.passes.array_types import promoted
from polyana.passes.folding import constant
from polyana.passes.sums import ONE, ZERO, add, collected, multiply, subtract
from polyana.readers.python import ranks
from polyana.readers.python.arranging import expand_dims, ravel, several
from polyana.readers.python.builder import Builder
from polyana.readers.python.elementwise import converted
from polyana.readers.python.library import NotModelledError, Table
from polyana.readers.python.shapes import agree, length, require
from polyana.readers.python.stores import (
    cheap,
    scalar,
    strong_type,
    tensor,
)
from polyana.readers.python.values import Cell, Tensor, Value, any_cell
from polyana.readers.python.views import (
    array_of,
    axis_of,
    integer,
    reshaped,
    shape_of,
)

FUNCTIONS = Table()
_LAST = Literal(-1)


def _with(items: Sequence[Expr], axis: int, item: Expr) -> tuple[Expr, ...]:
    return *items[:axis], item, *items[axis + 1 :]


@FUNCTIONS.add("concatenate", "concat")
def _concatenate(b: Builder, arrays: Value, /, axis: Value = ZERO) -> Tensor:
    if not isinstance(arrays, tuple) or not arrays:
        raise NotModelledError
    parts = [ravel(b, x) if axis is None else array_of(b, x) for x in arrays]
    for part in parts:
        ranks.need(b, part, max(x.rank for x in parts), "these arrays differ in their dimensions")
    at = 0 if axis is None or axis == ZERO else axis_of(b, parts[0], axis)
    formula = promoted(*(strong_type(b, x) for x in parts))
    parts = [cheap(b, converted(b, x, formula)) for x in parts]

    def joined(first: Tensor, second: Tensor) -> Tensor:
        pairs, edge = enumerate(zip(first.shape, second.shape)), length(b, first.shape[at])
        shape = [add(edge, length(b, y)) if n == at else agree(b, x, y) for n, (x, y) in pairs]

        def element(cell: Cell) -> Expr:
            beyond = second.at(_with(cell, at, subtract(cell[at], edge)))
            return op("select", op("<", cell[at], edge), first.at(cell), beyond)

        return Tensor(tuple(shape), element)

    return reduce(joined, parts)


def _at_least(b: Builder, value: Value, rank: int, front: bool = True) -> Tensor:
    array = tensor(b, value)
    ranks.demand(b, array, ranks.LIKELY)
    while array.rank < rank:
        array = expand_dims(b, array, ZERO if front else _LAST)
    return array


def _stacked(rank: int, front: bool, axis: int, b: Builder, tup: Value) -> Tensor:
    if not isinstance(tup, tuple) or not tup:
        raise NotModelledError
    parts = tuple(_at_least(b, x, rank, front) for x in tup)
    return _concatenate(b, parts, Literal(min(axis, parts[0].rank - 1)))


FUNCTIONS["numpy.hstack"] = partial(_stacked, 1, True, 1)
FUNCTIONS["numpy.vstack"] = partial(_stacked, 2, True, 0)
FUNCTIONS["numpy.column_stack"] = partial(_stacked, 2, False, 1)


@FUNCTIONS.add("stack")
def _stack(b: Builder, arrays: Value, axis: Value = ZERO) -> Tensor:
    if not isinstance(arrays, tuple):
        raise NotModelledError
    return _concatenate(b, tuple(expand_dims(b, x, axis) for x in arrays), axis)


@FUNCTIONS.add("append")
def _append(b: Builder, arr: Value, values: Value, axis: Value = None) -> Tensor:
    return _concatenate(b, (arr, _at_least(b, values, 1)), axis)


def _around(b: Builder, position: Expr, extent: Expr, reach: Expr) -> Expr:
    """`position % extent`, for a position at most `reach` outside the axis."""
    distance = constant(reach)
    if distance is None or not b.facts.allows(op(">=", extent, distance)):
        return op("mod", position, extent)
    if distance > 1:
        require(b, op(">=", extent, distance), "a shift that may be longer than its axis")
    beyond = op("select", op(">=", position, extent), subtract(position, extent), position)
    return op("select", op("<", position, 0), add(position, extent), beyond)


@FUNCTIONS.add("roll")
def _roll(b: Builder, a: Value, shift: Value, axis: Value = None) -> Tensor:
    array = cheap(b, array_of(b, a))
    if axis is None and array.rank > 1:
        return reshaped(b, _roll(b, ravel(b, array), shift), array.shape)
    shifts, axes = several(shift), several(ZERO if axis is None else axis)
    totals: dict[int, Expr] = {}
    for n in range(max(len(shifts), len(axes))):
        at = 0 if axis is None else axis_of(b, array, axes[n % len(axes)])
        amount = b.steadied(integer(b, shifts[n % len(shifts)], "a shift"), "shift")
        totals[at] = add(totals.get(at, ZERO), amount)
    for at, amount in totals.items():
        reach = b.facts.simplified(op("abs", amount))
        own = any_cell(array.rank)[at]
        source = _around(b, subtract(own, amount), array.shape[at], reach)
        array = _moved(array, at, array.shape[at], own, source)
    return array.computed()


def _moved(array: Tensor, axis: int, extent: Expr, own: Expr, source: Expr) -> Tensor:
    """Position `own` of an axis takes the element at `source`, an expression of it."""
    return array.mapped(
        _with(array.shape, axis, extent),
        lambda cell: _with(cell, axis, substituted(source, {own: cell[axis]})),
    )


@FUNCTIONS.add("pad")
def _pad(
    b: Builder,
    array: Value,
    pad_width: Value,
    mode: Value = "constant",
    *,
    constant_values: Value = ZERO,
) -> Tensor:
    widths = several(pad_width)
    if isinstance(widths[0], tuple) and len(widths) > 1:
        ranks.need(b, array, len(widths), "there are more widths than axes")
        ranks.note(b, array)
    result = cheap(b, array_of(b, array))
    pairs = widths if isinstance(widths[0], tuple) else (widths,)
    modes = "constant", "edge", "wrap", "reflect", "symmetric"
    if (
        mode not in modes
        or len(pairs) not in (1, result.rank)
        or isinstance(constant_values, tuple)
    ):
        raise NotModelledError
    fill = (
        scalar(b, converted(b, tensor(b, constant_values), strong_type(b, result)))
        if mode == "constant"
        else ZERO
    )
    for axis in range(result.rank):
        pair = [b.steadied(integer(b, x, "a width"), "width") for x in pairs[axis % len(pairs)]]
        result = _padded(b, result, axis, pair[0], pair[-1], mode, fill)
    return result.computed()


def _padded(
    b: Builder, array: Tensor, axis: int, before: Expr, after: Expr, mode: str, fill: Expr
) -> Tensor:
    for width in (before, after):
        require(b, op(">=", width, 0), "a negative width")
    extent, own = length(b, array.shape[axis]), any_cell(array.rank)[axis]
    total, at, last = add(add(extent, before), after), subtract(own, before), subtract(extent, 1)
    reach = b.facts.simplified(op("max", before, after))
    source = at
    if mode == "edge":
        source = op("min", op("max", at, 0), last)
    elif mode == "wrap":
        source = _around(b, at, extent, reach)
    elif mode != "constant":
        repeated = int(mode == "symmetric")
        require(b, op(">=", extent, add(reach, 1 - repeated)), "a pad that is wider than its axis")
        high = op("select", op(">", at, last), subtract(add(multiply(last, 2), repeated), at), at)
        source = op("select", op("<", at, 0), subtract(Literal(-repeated), at), high)
    moved = _moved(array, axis, total, own, source)
    if mode != "constant" or total == extent:
        return moved

    def element(cell: Cell) -> Expr:
        inside = op("and", op(">=", cell[axis], before), op("<", cell[axis], add(extent, before)))
        return op("select", inside, moved.at(cell), fill)

    return Tensor(moved.shape, element)


@FUNCTIONS.add("repeat")
def _repeat(b: Builder, a: Value, repeats: Value, axis: Value = None) -> Tensor:
    if not isinstance(repeats, Expr):
        raise NotModelledError
    array = cheap(b, ravel(b, _at_least(b, a, 1)) if axis is None else array_of(b, a))
    at, (times,) = 0 if axis is None else axis_of(b, array, axis), shape_of(b, repeats)
    own, extent = any_cell(array.rank)[at], length(b, array.shape[at])
    source = ZERO if extent == ONE else collected(op("floordiv", own, times))
    return _moved(array, at, multiply(extent, times), own, source).computed()


@FUNCTIONS.add("tile")
def _tile(b: Builder, A: Value, reps: Value) -> Tensor:
    counts = shape_of(b, reps)
    array = cheap(b, _at_least(b, A, len(counts)))
    for axis, times in enumerate(counts, array.rank - len(counts)):
        own, extent = any_cell(array.rank)[axis], length(b, array.shape[axis])
        source = own if times == ONE else ZERO if extent == ONE else op("mod", own, extent)
        array = _moved(array, axis, multiply(extent, times), own, source)
    return array.computed()
