"""The functions that give other views of an array, or pick some of its elements."""

from __future__ import annotations

from functools import partial

from polyana.ir.expressions import Cast, Expr, Literal, op
from polyana.passes.array_types import known_dtype
from polyana.passes.sums import ONE, ZERO, add, subtract
from polyana.readers.python import ranks
from polyana.readers.python.builder import Builder
from polyana.readers.python.library import NotModelledError, Table
from polyana.readers.python.reductions import FUNCTIONS as REDUCTIONS
from polyana.readers.python.shapes import agree, broadcast, is_unit, length, require
from polyana.readers.python.stores import (
    cheap,
    elementwise,
    scalar,
    stretched,
    strong,
    strong_type,
    tensor,
    update,
)
from polyana.readers.python.values import Tensor, Value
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
    view_or_copy,
)

FUNCTIONS = Table()
_LAST = Literal(-1)


def several(value: Value) -> tuple[Value, ...]:
    return value if isinstance(value, tuple) else (value,)


@FUNCTIONS.add("transpose", "permute_dims")
def transpose(b: Builder, a: Value, axes: Value = None) -> Tensor:
    array = array_of(b, a)
    if axes is None:
        if array.rank == 1 and ranks.is_open(b, array):  # which nobody would transpose
            ranks.need(b, array, 2, "")
        return transposed(array, range(array.rank)[::-1])
    order = [axis_of(b, array, x) for x in several(axes)]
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
    moved, places = ([axis_of(b, array, x) for x in several(y)] for y in (source, destination))
    order = [n for n in range(array.rank) if n not in moved]
    for place, axis in sorted(zip(places, moved)):
        order.insert(place, axis)
    return transposed(array, order)


@FUNCTIONS.add("flip")
def _flip(b: Builder, m: Value, axis: Value = None) -> Tensor:
    array = array_of(b, m)
    axes = range(array.rank) if axis is None else [axis_of(b, array, x) for x in several(axis)]
    return flipped(array, axes)


FUNCTIONS |= {"numpy.flipud": partial(_flip, axis=ZERO), "numpy.fliplr": partial(_flip, axis=ONE)}


@FUNCTIONS.add("reshape")
def _reshape(b: Builder, a: Value, /, shape: Value) -> Tensor:
    return reshaped(b, array_of(b, a), shape_of(b, shape))


@FUNCTIONS.add("ravel")
def ravel(b: Builder, a: Value) -> Tensor:
    array = array_of(b, a)
    flat = reshaped(b, array, (_LAST,))
    return flat if is_contiguous(b, array) else view_or_copy(flat)


@FUNCTIONS.add("numpy.ndarray.flatten")
def _flatten(b: Builder, a: Value) -> Tensor:
    return ravel(b, a).computed()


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
def expand_dims(b: Builder, a: Value, axis: Value) -> Tensor:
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
        gone = [axis_of(b, array, x) for x in several(axis)]
        for n in gone:
            agree(b, array.shape[n], ONE)
    index = tuple(ZERO if n in gone else slice(None) for n in range(array.rank))
    return tensor(b, subscripted(b, array, index, firm=False))


@FUNCTIONS.add("broadcast_to")
def _broadcast_to(b: Builder, array: Value, shape: Value) -> Tensor:
    source = tensor(b, strong(b, array))
    return stretched(b, source, broadcast(b, [shape_of(b, shape), source.shape]))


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
    array = ravel(b, a) if axis is None else array_of(b, a)
    before = (slice(None),) * (0 if axis is None else axis_of(b, array, axis))
    return tensor(b, subscripted(b, array, (*before, indices))).computed()
