"""Reductions along axes: sums, extremes, means and running totals."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

from polyana.ir.expressions import Cast, Expr, Index, Literal, Ref, op
from polyana.passes.array_types import known_dtype, of_dtype, promoted, sample, widened
from polyana.passes.folding import folded
from polyana.passes.indexed import Axis, Reduction
from polyana.passes.sums import ONE, ZERO
from polyana.readers.python import ranks
from polyana.readers.python.builder import Builder, varies
from polyana.readers.python.elementwise import UFUNCS, converted, data_type, finished
from polyana.readers.python.library import NotModelledError, Table
from polyana.readers.python.shapes import require, size
from polyana.readers.python.stores import (
    cheap,
    create,
    elementwise,
    scalar,
    store,
    strong_type,
    tensor,
)
from polyana.readers.python.values import Cell, Masked, Tensor, Value
from polyana.readers.python.views import (
    array_of,
    axis_of,
    is_set,
    reshaped,
    subscripted,
)

FUNCTIONS = Table()
_IDENTITIES: dict[str, Expr] = {
    "+": ZERO,
    "*": ONE,
    "logical_or": Literal(0, "bool"),
    "logical_and": Literal(1, "bool"),
}
_REDUCERS = {"sum": "+", "prod": "*", "any": "logical_or", "all": "logical_and"}
_REDUCERS |= {"min": "minimum", "amin": "minimum", "max": "maximum", "amax": "maximum"}
_OF_UFUNCS = {"add": "+", "multiply": "*"} | {x: x for x in _REDUCERS.values() if x.isidentifier()}

Step = Callable[[Cell, Cell], tuple[Cell, Cell]]
"""From the accumulators and a cell of the operand: their first values, and their next ones."""


def reduced(
    b: Builder,
    array: Tensor,
    axes: Sequence[int],
    keepdims: bool,
    types: Sequence[Expr],
    step: Step,
    mask: Tensor | None = None,
) -> Tensor:
    """The last accumulator, for each position along the other axes."""
    kept = [n for n in range(array.rank) if keepdims or n not in axes]
    origin = b.origin_of(array) if kept else frozenset()

    def at(cell: Cell) -> Expr:
        number = next(b.numbers)
        own = {n: Index(f"<k {number} {n}>") for n in axes}
        whole = tuple(own.get(n) or cell[kept.index(n)] for n in range(array.rank))
        totals = tuple(Ref(f"<total {number} {n}>") for n in range(len(types)))
        initial, updates = step(totals, whole)
        loops = tuple(Axis(own[n].name, ZERO, array.shape[n]) for n in axes)
        reduction = Reduction(loops, totals, updates, initial, mask.at(whole) if mask else None)
        for total, formula in zip(totals, types):
            b.reductions[total.array], b.types[total.array] = reduction, formula
            b.origins[total.array] = origin
        return totals[-1]

    return Tensor(tuple(ONE if n in axes else array.shape[n] for n in kept), at, costly=True)


def _operand(b: Builder, a: Value, axis: Value) -> tuple[Tensor, list[int], Tensor | None]:
    """What is reduced, along which axes, and under what mask."""
    if isinstance(a, Masked) and axis is None:
        return cheap(b, a.tensor), list(range(a.tensor.rank)), a.mask
    if isinstance(a, Masked) and a.axis is not None and axis == Literal(a.axis):
        ranks.demand(b, a.tensor, ranks.FIRM)
        return cheap(b, a.tensor), [a.axis], a.mask
    array = cheap(b, array_of(b, a))
    if axis is None:
        return array, list(range(array.rank)), None
    given = axis if isinstance(axis, tuple) else (axis,)
    return array, sorted({axis_of(b, array, x) for x in given}), None


def _start(array: Tensor, axes: Sequence[int], cell: Cell) -> Expr:
    return array.at(tuple(ZERO if n in axes else x for n, x in enumerate(cell)))


def _not_empty(b: Builder, array: Tensor, axes: Sequence[int]) -> None:
    for extent in (array.shape[n] for n in axes if not varies(array.shape[n])):
        require(b, op(">=", extent, 1), "the minimum or maximum of no elements")


def _fold(
    name: str,
    b: Builder,
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    out: Value = None,
    keepdims: Value = None,
    initial: Value = None,
) -> Value:
    array, axes, mask = _operand(b, a, axis)
    formula, start = strong_type(b, array), _IDENTITIES.get(name)
    if dtype is not None:
        array = converted(b, array, formula := data_type(b, dtype))
    elif start is not None:
        formula = widened("cumsum", formula) if name in "+*" else of_dtype("bool")
    if initial is not None:
        start = scalar(b, converted(b, tensor(b, initial), formula))
    if start is None and mask:
        if "float" not in (known_dtype(formula) or ""):
            raise b.error("the minimum or maximum of selected elements", "give it initial=")
        start = Literal(math.inf if name == "minimum" else -math.inf)
    if start is None:
        _not_empty(b, array, axes)

    def step(totals: Cell, cell: Cell) -> tuple[Cell, Cell]:
        return (start or _start(array, axes, cell),), (op(name, *totals, array.at(cell)),)

    return finished(b, reduced(b, array, axes, is_set(b, keepdims), [formula], step, mask), out)


def _without_dtype(
    name: str,
    b: Builder,
    a: Value,
    axis: Value = None,
    out: Value = None,
    keepdims: Value = None,
    initial: Value = None,
) -> Value:
    return _fold(name, b, a, axis, None, out, keepdims, initial)


def _along_first(name: str, b: Builder, array: Value, axis: Value = ZERO, **more: Value) -> Value:
    if not more.keys() <= {"dtype", "out", "keepdims", "initial"}:
        raise NotModelledError
    return _fold(name, b, array, axis, **more)


def _count(b: Builder, a: Value, axis: Value) -> Value:
    if isinstance(a, Masked):
        along = [slice(None) if axis is None or n == a.axis else ZERO for n in range(a.mask.rank)]
        return _fold("+", b, subscripted(b, a.mask, tuple(along), firm=False))
    array = array_of(b, a)
    given = range(array.rank) if axis is None else _operand(b, array, axis)[1]
    return size(b, tuple(array.shape[n] for n in given))


def _divided(b: Builder, total: Value, count: Value) -> Value:
    """A count is one of Python's integers, so that it leaves the type of a mean alone."""
    if isinstance(count, Tensor):
        count = Cast("int64", scalar(b, count))
    return elementwise(b, partial(op, "/"), total, count)


@FUNCTIONS.add("mean")
def _mean(
    b: Builder,
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    out: Value = None,
    keepdims: Value = None,
) -> Value:
    array, axes, mask = _operand(b, a, axis)
    formula = promoted(strong_type(b, array), sample(float))
    if dtype is not None:
        array = converted(b, array, formula := data_type(b, dtype))

    def step(totals: Cell, cell: Cell) -> tuple[Cell, Cell]:
        return (ZERO,), (op("+", *totals, array.at(cell)),)

    total = reduced(b, array, axes, is_set(b, keepdims), [formula], step, mask)
    return finished(b, _divided(b, total, _count(b, a if mask else array, axis)), out)


def _spread(
    root: bool,
    b: Builder,
    a: Value,
    axis: Value = None,
    dtype: None = None,
    out: Value = None,
    ddof: Value = ZERO,
    keepdims: Value = None,
) -> Value:
    if dtype is not None:
        raise NotModelledError
    a = a if isinstance(a, Masked) else cheap(b, array_of(b, a))
    mean = _mean(b, a, axis, keepdims=None if axis is None else ONE)
    squares = elementwise(b, lambda x, y: op("square", op("-", x, y)), a, mean)
    count = scalar(b, _count(b, a, axis))
    count = Cast("int64", count) if isinstance(a, Masked) else count
    count = count if ddof == ZERO else op("max", op("-", count, scalar(b, ddof)), 0)
    variance = _divided(b, _fold("+", b, squares, axis, keepdims=keepdims), count)
    return finished(b, elementwise(b, partial(op, "sqrt"), variance) if root else variance, out)


def _position(
    sign: str, b: Builder, a: Value, axis: Value = None, *, keepdims: Value = None
) -> Value:
    array, axes, mask = _operand(b, a, axis)
    if mask or len(axes) > 1:
        array, axes = reshaped(b, tensor(b, a), (Literal(-1),)), [0]
    _not_empty(b, array, axes)

    def step(totals: Cell, cell: Cell) -> tuple[Cell, Cell]:
        (best, at), new = totals, array.at(cell)
        first_nan = op("and", op("!=", new, new), op("==", best, best))
        wins = op("or", op(sign, new, best), first_nan)
        updates = (
            op("select", wins, new, best),
            op("select", wins, Cast("int64", cell[axes[0]], True), at),
        )
        return (_start(array, axes, cell), ZERO), updates

    types = [strong_type(b, array), of_dtype("int64")]
    return reduced(b, array, axes, is_set(b, keepdims), types, step)


def _running(
    name: str, b: Builder, a: Value, axis: Value = None, dtype: Value = None, out: Value = None
) -> Value:
    array = array_of(b, a)
    array = reshaped(b, array, (Literal(-1),)) if axis is None else array
    at, formula = 0 if axis is None else axis_of(b, array, axis), strong_type(b, array)
    formula = widened("cumsum", formula) if name in "+*" else formula
    if dtype is not None:
        array = converted(b, array, formula := data_type(b, dtype))
    array, made = cheap(b, array), create(b, b.naming, array.shape, formula, origin=array)

    def part(whole: Tensor, *bounds: Value) -> Tensor:
        return tensor(b, subscripted(b, whole, (*[slice(None)] * at, slice(*bounds)), firm=False))

    store(b, part(made, ONE), part(array, ONE))
    later = elementwise(b, partial(op, name), part(made, Literal(-1)), part(array, ONE, None))
    store(b, part(made, ONE, None), later, in_order=True)
    return finished(b, made, out)


def _accumulate(name: str, b: Builder, array: Value, axis: Value = ZERO) -> Value:
    return _running(name, b, array, axis)


def _outer(name: str, b: Builder, x: Value, y: Value, /) -> Value:
    first, second = tensor(b, x), tensor(b, y)
    spread = first.mapped(first.shape + (ONE,) * second.rank, lambda cell: cell[: first.rank])
    return elementwise(b, UFUNCS[name][1], spread, second)


for _name, _op in _REDUCERS.items():
    FUNCTIONS[f"numpy.{_name}"] = partial(_fold if _op in "+*" else _without_dtype, _op)
for _name, _op in _OF_UFUNCS.items():
    FUNCTIONS[f"numpy.{_name}.reduce"] = partial(_along_first, _op)
    FUNCTIONS[f"numpy.{_name}.accumulate"] = partial(_accumulate, _op)
FUNCTIONS |= {f"numpy.{x}.outer": partial(_outer, x) for x, y in UFUNCS.items() if y[0] == 2}
FUNCTIONS |= {"numpy.var": partial(_spread, False), "numpy.std": partial(_spread, True)}
FUNCTIONS |= {"numpy.argmin": partial(_position, "<"), "numpy.argmax": partial(_position, ">")}
FUNCTIONS |= {"numpy.cumsum": partial(_running, "+"), "numpy.cumprod": partial(_running, "*")}


@FUNCTIONS.add("count_nonzero")
def _count_nonzero(b: Builder, a: Value, axis: Value = None, *, keepdims: Value = None) -> Value:
    tests = elementwise(b, lambda x: op("!=", x, 0), array_of(b, a))
    return _fold("+", b, tests, axis, keepdims=keepdims)


@FUNCTIONS.add("numpy.linalg.norm")
def _norm(
    b: Builder, x: Value, ord: Value = None, axis: Value = None, keepdims: Value = None
) -> Value:
    array, axes, _ = _operand(b, tensor(b, x), axis)
    if ord is not None:
        ranks.demand(b, array, ranks.FIRM)
    array = converted(b, array, promoted(strong_type(b, array), sample(float)))
    order = ord.value if isinstance(ord, Literal) else ord
    if order is None or (order, len(axes)) in ((2, 1), ("fro", 2)):
        total = _fold("+", b, array.computed(partial(op, "square")), axis, keepdims=keepdims)
        return elementwise(b, partial(op, "sqrt"), total)
    names = {1: "+", math.inf: "maximum", -math.inf: "minimum"}
    if len(axes) != 1 or order not in names:
        raise NotModelledError
    return _fold(names[order], b, array.computed(partial(op, "absolute")), axis, keepdims=keepdims)


def _of_python(name: str, b: Builder, *values: Value) -> Value:
    """`min`, `max`, `sum`, `any` and `all`, of numbers or along the first axis of an array."""
    if name in ("min", "max") and len(values) > 1:
        values = (values,)
    if not 1 <= len(values) <= 1 + (name == "+"):
        raise NotModelledError
    items, start = values[0], values[1] if values[1:] else _IDENTITIES.get(name)
    if isinstance(items, tuple) and name == "+":
        return reduce(partial(elementwise, b, partial(folded, "+")), items, start)
    if isinstance(items, tuple) and items:
        numbers = [scalar(b, x) for x in items]
        numbers = [*filter(None, [start]), *numbers]
        return (
            reduce(partial(op, name), numbers)
            if start
            else folded(name, *numbers)
            if numbers[1:]
            else numbers[0]
        )
    array, axes, mask = _operand(b, items, None if isinstance(items, Masked) else ZERO)
    if start is None:
        if mask or array.rank > 1:
            raise NotModelledError
        _not_empty(b, array, axes)
    first = None if start is None else b.kept(scalar(b, start))
    formula = promoted(*(b.type_of(x) for x in (first, array.element) if x))

    def step(totals: Cell, cell: Cell) -> tuple[Cell, Cell]:
        return (first or _start(array, axes, cell),), (op(name, *totals, array.at(cell)),)

    formula = of_dtype("bool") if name.startswith("logical") else formula
    return reduced(b, array, axes, False, [formula], step, mask)


for _name, _op in (_REDUCERS | {"min": "min", "max": "max"}).items():
    if _name in ("min", "max", "sum", "any", "all"):
        FUNCTIONS[f"builtins.{_name}"] = partial(_of_python, _op)
