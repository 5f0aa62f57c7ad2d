"""The functions that move elements without computing any: transposes, joins, shifts and pads."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from polyana.ir.expressions import Cast, Expr, Literal, op
from polyana.passes.array_types import known_dtype, promoted
from polyana.passes.folding import constant
from polyana.passes.indexed import substituted
from polyana.passes.sums import ONE, ZERO, add, collected, multiply, subtract
from polyana.readers.python import ranks
from polyana.readers.python.builder import Builder
from polyana.readers.python.elementwise import converted
from polyana.readers.python.library import NotModelledError, Table
from polyana.readers.python.reductions import FUNCTIONS as REDUCTIONS
from polyana.readers.python.shapes import agree, broadcast, is_unit, length, require
from polyana.readers.python.stores import (
    cheap,
    elementwise,
    scalar,
    stretched,
    strong_type,
    tensor,
    update,
)
from polyana.readers.python.values import Cell, Tensor, Value, any_cell
from polyana.readers.python.views import (
    array_of,
    axis_of,
    flipped,
    integer,
    is_contiguous,
    reshaped,
    shape_of,
    small_integer,
    subscripted,
    transposed,
)

FUNCTIONS = Table()
_LAST = Literal(-1)


def _several(value: Value) -> tuple[Value, ...]:
    return value if isinstance(value, tuple) else (value,)


def _with(items: Sequence[Expr], axis: int, item: Expr) -> tuple[Expr, ...]:
    return *items[:axis], item, *items[axis + 1 :]


@FUNCTIONS.add("transpose", "permute_dims")
def transpose(b: Builder, a: Value, axes: Value = None) -> Tensor:
    array = array_of(b, a)
    if axes is None:
        if array.rank == 1 and ranks.is_open(b, array):  # which nobody would transpose
            ranks.need(b, array, 2, "")
        return transposed(array, range(array.rank)[::-1])
    order = [axis_of(b, array, x) for x in _several(axes)]
    if sorted(order) != list(range(array.rank)):
        raise b.error("these axes are not a permutation of the array's")
    ranks.note(b, array)
    return transposed(array, order)


@FUNCTIONS.add("swapaxes")
def _swapaxes(b: Builder, a: Value, axis1: Value, axis2: Value) -> Tensor:
    array = array_of(b, a)
    first, second = axis_of(b, array, axis1), axis_of(b, array, axis2)
    return transposed(array, [{first: second, second: first}.get(n, n) for n in range(array.rank)])


@FUNCTIONS.add("moveaxis")
def _moveaxis(b: Builder, a: Value, source: Value, destination: Value) -> Tensor:
    array = array_of(b, a)
    moved, places = ([axis_of(b, array, x) for x in _several(y)] for y in (source, destination))
    order = [n for n in range(array.rank) if n not in moved]
    for place, axis in sorted(zip(places, moved)):
        order.insert(place, axis)
    return transposed(array, order)


@FUNCTIONS.add("flip")
def _flip(b: Builder, m: Value, axis: Value = None) -> Tensor:
    array = array_of(b, m)
    axes = range(array.rank) if axis is None else [axis_of(b, array, x) for x in _several(axis)]
    return flipped(array, axes)


FUNCTIONS |= {"numpy.flipud": partial(_flip, axis=ZERO), "numpy.fliplr": partial(_flip, axis=ONE)}


@FUNCTIONS.add("reshape")
def _reshape(b: Builder, a: Value, /, shape: Value) -> Tensor:
    return reshaped(b, array_of(b, a), shape_of(b, shape))


@FUNCTIONS.add("ravel")
def _ravel(b: Builder, a: Value) -> Tensor:
    array = array_of(b, a)
    flat = reshaped(b, array, (_LAST,))
    return flat if is_contiguous(b, array) else flat.computed()


@FUNCTIONS.add("numpy.ndarray.flatten")
def _flatten(b: Builder, a: Value) -> Tensor:
    return _ravel(b, a).computed()


@FUNCTIONS.add("numpy.ndarray.item")
def _item(b: Builder, a: Value) -> Expr:
    array = tensor(b, a)
    for extent in array.shape:
        agree(b, extent, ONE)
    dtype = known_dtype(strong_type(b, array))
    if dtype is None:
        raise NotModelledError
    kind = "float64" if "float" in dtype else "int64" if "int" in dtype else "bool"
    return Cast(kind, scalar(b, array.mapped((), lambda _: (ZERO,) * array.rank)))


@FUNCTIONS.add("expand_dims")
def _expand_dims(b: Builder, a: Value, axis: Value) -> Tensor:
    array = tensor(b, a)
    at = axis_of(b, array, axis, extra=1)
    shape = *array.shape[:at], ONE, *array.shape[at:]
    return array.mapped(shape, lambda cell: cell[:at] + cell[at + 1 :])


@FUNCTIONS.add("squeeze")
def _squeeze(b: Builder, a: Value, axis: Value = None) -> Tensor:
    array = array_of(b, a)
    if axis is None:
        gone = [n for n, x in enumerate(array.shape) if is_unit(b, x)]
        for extent in (x for n, x in enumerate(array.shape) if n not in gone):
            require(b, op(">", extent, 1), "an axis that squeeze may or may not remove")
    else:
        gone = [axis_of(b, array, x) for x in _several(axis)]
        for n in gone:
            agree(b, array.shape[n], ONE)
    index = tuple(ZERO if n in gone else slice(None) for n in range(array.rank))
    return tensor(b, subscripted(b, array, index, firm=False))


@FUNCTIONS.add("broadcast_to")
def _broadcast_to(b: Builder, array: Value, shape: Value) -> Tensor:
    source = tensor(b, array)
    return stretched(b, source, broadcast(b, [shape_of(b, shape), source.shape]))


@FUNCTIONS.add("concatenate", "concat")
def _concatenate(b: Builder, arrays: Value, /, axis: Value = ZERO) -> Tensor:
    if not isinstance(arrays, tuple) or not arrays:
        raise NotModelledError
    parts = [_ravel(b, x) if axis is None else array_of(b, x) for x in arrays]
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
        array = _expand_dims(b, array, ZERO if front else _LAST)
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
    return _concatenate(b, tuple(_expand_dims(b, x, axis) for x in arrays), axis)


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
        return reshaped(b, _roll(b, _ravel(b, array), shift), array.shape)
    shifts, axes = _several(shift), _several(ZERO if axis is None else axis)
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
    widths = _several(pad_width)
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
    array = cheap(b, _ravel(b, _at_least(b, a, 1)) if axis is None else array_of(b, a))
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


def _triangle(sign: str, b: Builder, m: Value, k: Value = ZERO) -> Tensor:
    ranks.need(b, m, 2, "the triangle of an array with fewer than two dimensions")
    array, offset = cheap(b, tensor(b, m)), b.steadied(integer(b, k, "k"), "k")
    ranks.note(b, array)
    dtype = known_dtype(strong_type(b, array))
    zero = Cast(dtype, ZERO, True) if dtype else Literal(0, "bool")
    return Tensor(
        array.shape, lambda x: op("select", op(sign, x[-1], add(x[-2], offset)), array.at(x), zero)
    )


FUNCTIONS |= {"numpy.triu": partial(_triangle, ">="), "numpy.tril": partial(_triangle, "<=")}


@FUNCTIONS.add("diagonal")
def _diagonal(b: Builder, a: Value, offset: Value = ZERO) -> Tensor:
    ranks.need(b, a, 2, "the diagonal of an array with fewer than two dimensions")
    array, k = tensor(b, a), small_integer(b, offset, "the offset")
    ranks.note(b, array)
    row, column = max(0, -k), max(0, k)
    count = op("min", subtract(array.shape[0], row), subtract(array.shape[1], column))
    shape = *array.shape[2:], b.facts.simplified(count)
    return array.mapped(shape, lambda x: (add(x[-1], row), add(x[-1], column), *x[:-1]))


@FUNCTIONS.add("diag")
def _diag(b: Builder, v: Value, k: Value = ZERO) -> Tensor:
    array, offset = cheap(b, array_of(b, v)), small_integer(b, k, "k")
    ranks.demand(b, array, ranks.FIRM)
    if array.rank > 1:
        return _diagonal(b, array, k)
    side = add(length(b, array.shape[0]), abs(offset))
    return _triangle("==", b, array.mapped((side, side), lambda x: (x[offset < 0],)), k)


@FUNCTIONS.add("trace")
def _trace(b: Builder, a: Value, offset: Value = ZERO) -> Value:
    return REDUCTIONS["numpy.sum"](b, _diagonal(b, a, offset), _LAST)


@FUNCTIONS.add("fill_diagonal")
def _fill_diagonal(b: Builder, a: Value, val: Value) -> None:
    if ranks.rank_of(a) > 2:
        raise NotModelledError
    update(b, _diagonal(b, a), val)


@FUNCTIONS.add("diff")
def _diff(b: Builder, a: Value, n: Value = ONE, axis: Value = _LAST) -> Tensor:
    array = cheap(b, array_of(b, a))
    before = (slice(None),) * axis_of(b, array, axis)
    sign, times = (
        "!=" if known_dtype(strong_type(b, array)) == "bool" else "-",
        small_integer(b, n, "n"),
    )
    if not 0 <= times <= 4:  # each doubles the expression
        raise NotModelledError
    for _ in range(times):
        ends = [
            subscripted(b, array, (*before, x), firm=False)
            for x in (slice(ONE, None), slice(_LAST))
        ]
        array = elementwise(b, partial(op, sign), *ends)
    return array


@FUNCTIONS.add("take")
def _take(b: Builder, a: Value, indices: Value, axis: Value = None) -> Value:
    array = _ravel(b, a) if axis is None else array_of(b, a)
    before = (slice(None),) * (0 if axis is None else axis_of(b, array, axis))
    return tensor(b, subscripted(b, array, (*before, indices))).computed()
