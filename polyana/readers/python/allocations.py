"""The functions that make arrays from shapes and numbers, and those that copy them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from polyana.ir.expressions import Expr, Literal, op
from polyana.passes.array_types import known_dtype, of_dtype, promoted, sample
from polyana.passes.folding import constant
from polyana.passes.sums import ONE, ZERO, add, collected, multiply, subtract
from polyana.readers.python import ranks
from polyana.readers.python.builder import Builder
from polyana.readers.python.elementwise import converted, data_type
from polyana.readers.python.library import NotModelledError, Table
from polyana.readers.python.stores import (
    copied,
    create,
    is_turned,
    of_rows,
    scalar,
    store,
    strong_type,
    tensor,
    update,
)
from polyana.readers.python.values import (
    Cell,
    Range,
    Shape,
    Tensor,
    Value,
    bases_of,
    constant_tensor,
)
from polyana.readers.python.views import (
    array_of,
    integer,
    is_contiguous,
    is_set,
    shape_of,
    view_or_copy,
)

FUNCTIONS = Table()
_DOUBLE = of_dtype("float64")


def _made(b: Builder, shape: Shape, fill: Value, formula: Expr, model: Value = None) -> Tensor:
    if not shape:
        raise b.error("an array with no dimensions", "use a number")
    is_plain = not (b.origin_of(model) or is_turned(b, model))
    if isinstance(fill, Expr) and known_dtype(formula) and is_plain:
        return converted(b, constant_tensor(b.kept(fill), shape), formula)
    made = create(b, b.naming, shape, formula, origin=model)
    if fill is not None:
        ranks.note(b, fill, ranks.LIKELY)
        store(b, made, fill)
    return made


def _new(fill: Value, b: Builder, shape: Value, dtype: Value = None, order: Value = "C") -> Tensor:
    if not isinstance(order, str):
        raise NotModelledError  # it is the `buffer` of `np.ndarray`
    formula = _DOUBLE if dtype is None else data_type(b, dtype)
    made = _made(b, shape_of(b, shape), fill, formula, b.shapes.get(id(shape), (None,))[0])
    b.turned -= bases_of(made)  # only its rank is that of the model
    return made if order == "C" else _laid_out(b, made, order)


def _laid_out(b: Builder, new: Tensor, order: Value) -> Tensor:
    """A new array, under NumPy's argument `order`."""
    if new.rank < 2 or order in (None, "K") or (order == "C" and not is_turned(b, new)):
        return new
    new = new if new.view else copied(b, new, b.naming)
    (name,) = bases_of(new)
    if order == "C":
        b.turned.discard(name)
    else:
        b.turned.add(name)
        b.arrays[name] = replace(b.arrays[name], is_row_major=False)
    return new


def _like(
    fill: Value, b: Builder, a: Value, /, dtype: Value = None, *, shape: Value = None
) -> Tensor:
    model = array_of(b, a)
    formula = strong_type(b, model) if dtype is None else data_type(b, dtype)
    if shape is not None:
        return _made(b, shape_of(b, shape), fill, formula)
    return _made(b, model.shape, fill, formula, model)


for _name, _fill in {"zeros": ZERO, "ones": ONE, "empty": None}.items():
    FUNCTIONS[f"numpy.{_name}"] = partial(_new, _fill)
    FUNCTIONS[f"numpy.{_name}_like"] = partial(_like, _fill)
FUNCTIONS["numpy.ndarray"] = FUNCTIONS["numpy.empty"]


@FUNCTIONS.add("full")
def _full(b: Builder, shape: Value, fill_value: Value, dtype: Value = None) -> Tensor:
    formula = strong_type(b, tensor(b, fill_value)) if dtype is None else data_type(b, dtype)
    return _made(b, shape_of(b, shape), fill_value, formula, b.shapes.get(id(shape), (None,))[0])


@FUNCTIONS.add("full_like")
def _full_like(b: Builder, a: Value, fill_value: Value, dtype: Value = None) -> Tensor:
    return _like(fill_value, b, a, dtype)


def _typed(b: Builder, array: Tensor, dtype: Value, default: Expr) -> Tensor:
    return converted(b, array, default if dtype is None else data_type(b, dtype))


def _banded(
    sign: str, b: Builder, N: Value, M: Value = None, k: Value = ZERO, dtype: Value = None
) -> Tensor:
    shape, offset = shape_of(b, (N, N if M is None else M)), b.steadied(integer(b, k, "k"), "k")
    ones = Tensor(shape, lambda cell: op(sign, cell[1], add(cell[0], offset)))
    return _typed(b, ones, dtype, _DOUBLE)


FUNCTIONS |= {"numpy.eye": partial(_banded, "=="), "numpy.tri": partial(_banded, "<=")}


@FUNCTIONS.add("identity")
def _identity(b: Builder, n: Value, dtype: Value = None) -> Tensor:
    return _banded("==", b, n, dtype=dtype)


def range_of(b: Builder, *bounds: Value) -> Range:
    if not 1 <= len(bounds) <= 3:
        raise b.error("a range takes one to three arguments")
    given = [integer(b, x, "an argument of range") for x in bounds]
    start, stop = given[:2] if given[1:] else (ZERO, given[0])
    step = given[2] if given[2:] else ONE
    if constant(step) == 0:
        raise b.error("a range whose step is zero")
    b.note_sizes(start, stop)
    return Range(start, stop, step)


FUNCTIONS.add("builtins.range", "numba.prange")(range_of)


def elements_of(b: Builder, values: Range) -> Tensor:
    """A range as an array of Python's integers."""
    start, stop, step = (b.steadied(x, "bound") for x in (values.start, values.stop, values.step))
    stride, span = constant(step), subtract(stop, start)
    if stride is None:
        count = op("neg", op("floordiv", multiply(span, -1), step))
    else:
        span = span if stride > 0 else multiply(span, -1)
        count = op("floordiv", add(span, abs(stride) - 1), abs(stride))
    return Tensor((collected(count),), lambda cell: add(start, multiply(step, cell[0])))


@FUNCTIONS.add("arange")
def _arange(b: Builder, *bounds: Value, dtype: Value = None) -> Tensor:
    numbers = [scalar(b, x) for x in bounds]
    if not any("float" in (known_dtype(b.type_of(x)) or "") for x in numbers):
        return _typed(b, elements_of(b, range_of(b, *numbers)), dtype, of_dtype("int64"))
    values = [x.value for x in numbers if isinstance(x, Literal)]
    if len(values) < len(numbers) or not 1 <= len(values) <= 3 or values[2:] == [0]:
        raise b.error("np.arange of fractions that are not constants", "use np.linspace")
    if dtype is not None and "float" not in (known_dtype(data_type(b, dtype)) or ""):
        raise NotModelledError  # NumPy would round the step
    start, stop, step = (*([0] if len(values) == 1 else []), *values, 1)[:3]
    count = Literal(int(-((start - stop) / step // 1)))
    gap = Literal(float(start + step) - start)  # as NumPy steps
    steps = Tensor((count,), lambda cell: op("+", Literal(float(start)), op("*", cell[0], gap)))
    return _typed(b, steps, dtype, _DOUBLE)


@FUNCTIONS.add("linspace")
def _linspace(
    b: Builder,
    start: Value,
    stop: Value,
    num: Value = None,
    endpoint: Value = ONE,
    *,
    dtype: Value = None,
) -> Tensor:
    ranks.note(b, start)
    ranks.note(b, stop)
    first, last = (b.kept(scalar(b, x)) for x in (start, stop))
    (count,), closed = shape_of(b, Literal(50) if num is None else num), is_set(b, endpoint)
    formula = promoted(b.type_of(first), b.type_of(last), sample(float))
    step = op(
        "/", op("-", last, first), b.facts.simplified(op("max", subtract(count, int(closed)), 1))
    )

    def at(cell: Cell) -> Expr:
        value = op("+", op("*", cell[0], step), first)
        is_last = op("and", op("==", cell[0], subtract(count, 1)), op(">", cell[0], 0))
        return op("select", is_last, op("*", last, Literal(1.0)), value) if closed else value

    points, name = Tensor((count,), at), known_dtype(formula)
    if dtype is not None and "float" not in (known_dtype(data_type(b, dtype)) or "float"):
        points = points.computed(partial(op, "floor"))
    return _typed(b, points, dtype, of_dtype(name) if name else formula)


def grids(b: Builder, index: Value, dense: bool) -> Value:
    """`np.mgrid[index]` and `np.ogrid[index]`."""
    parts = index if isinstance(index, tuple) else (index,)
    if not all(isinstance(x, slice) and x.stop is not None for x in parts):
        raise b.error("a grid that is not given by slices")
    axes = [_arange(b, x.start or ZERO, x.stop, x.step or ONE) for x in parts]
    found = _meshgrid(b, *axes, indexing="ij", sparse=Literal(int(not dense)))
    return found if isinstance(index, tuple) else found[0]


@FUNCTIONS.add("meshgrid")
def _meshgrid(
    b: Builder, *xi: Value, indexing: Value = "xy", sparse: Value = None
) -> tuple[Tensor, ...]:
    axes, order = [array_of(b, x) for x in xi], list(range(len(xi)))
    if any(x.rank != 1 for x in axes):
        raise NotModelledError
    order[:2] = order[:2] if indexing == "ij" else order[1::-1]

    def spread(n: int) -> Tensor:
        ranks.note(b, axes[n])
        shape = [ONE if is_set(b, sparse) and m != n else axes[m].shape[0] for m in order]
        return axes[n].mapped(tuple(shape), lambda cell: (cell[order.index(n)],)).computed()

    return tuple(map(spread, range(len(axes))))


@FUNCTIONS.add("indices")
def _indices(b: Builder, dimensions: Value) -> Value:
    return grids(b, tuple(map(slice, shape_of(b, dimensions))), True)


@FUNCTIONS.add("array")
def _array(b: Builder, object: Value, dtype: Value = None, *, order: Value = None) -> Tensor:
    if isinstance(object, tuple) and object:
        array = of_rows(b, object, None if dtype is None else known_dtype(data_type(b, dtype)))
        if dtype is None or data_type(b, dtype) == strong_type(b, array):
            return _laid_out(b, array, order)
    else:
        array = elements_of(b, object) if isinstance(object, Range) else array_of(b, object)
    return _laid_out(b, _typed(b, array, dtype, strong_type(b, array)), order)


@FUNCTIONS.add("copy")
def _copy(b: Builder, a: Value, order: Value = None) -> Tensor:
    return _laid_out(b, array_of(b, a).computed(), order)


@FUNCTIONS.add("numpy.ndarray.copy")
def _copy_by_rows(b: Builder, a: Value, order: Value = "C") -> Tensor:
    return _copy(b, a, order)


@FUNCTIONS.add("asarray", "asanyarray")
def _asarray(b: Builder, a: Value, dtype: Value = None) -> Tensor:
    if isinstance(a, tuple | Range):
        return _array(b, a, dtype)
    array = array_of(b, a)
    b.conversions += dtype is not None
    if dtype is None or data_type(b, dtype) == strong_type(b, array):
        return array
    result = _array(b, array, dtype)
    if known_dtype(strong_type(b, array)) or not array.view:
        return result
    # It is the array itself or a copy, as its type decides. Only a write can tell which.
    result = copied(b, result, b.naming)
    b.freeze(
        bases_of((array, result)),
        "a write to an array that np.asarray may have copied",
        "give its type with like=",
    )
    return result


@FUNCTIONS.add("ascontiguousarray")
def _contiguous(b: Builder, a: Value, dtype: Value = None) -> Tensor:
    array = _asarray(b, a, dtype)
    return array if is_contiguous(b, array) else view_or_copy(array)


@FUNCTIONS.add("copyto")
def _copyto(b: Builder, dst: Value, src: Value, *, where: Value = None) -> None:
    update(b, array_of(b, dst), src, where)


@FUNCTIONS.add("numpy.ndarray.fill")
def _fill_with(b: Builder, a: Value, value: Value) -> None:
    ranks.note(b, value)
    update(b, array_of(b, a), b.kept(scalar(b, value)))
