"""Products of arrays. Each is an `einsum`."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from functools import partial, reduce

from polyana.ir.expressions import Expr, Literal, op
from polyana.passes.sums import ONE, ZERO, subtract
from polyana.readers.python import ranks
from polyana.readers.python.builder import Builder
from polyana.readers.python.elementwise import finished
from polyana.readers.python.library import NotModelledError, Table
from polyana.readers.python.reductions import FUNCTIONS as REDUCTIONS
from polyana.readers.python.reductions import reduced
from polyana.readers.python.shapes import agree, broadcast, is_unit, length
from polyana.readers.python.stores import cheap, copied, elementwise, strong, strong_type, tensor
from polyana.readers.python.values import Cell, Library, Tensor, Value
from polyana.readers.python.views import array_of, axis_of, reshaped, small_integer, transposed

FUNCTIONS = Table()


def contracted(
    b: Builder, operands: Sequence[tuple[Tensor, Sequence[Hashable]]], output: Sequence[Hashable]
) -> Tensor:
    """The sum of products over the labels that the output lacks. A number labels an axis that
    may broadcast."""
    arrays = [cheap(b, array) for array, _ in operands]
    extents: dict[Hashable, Expr] = {}
    for array, labels in operands:
        for label, extent in zip(labels, array.shape):
            known = extents.setdefault(label, extent)
            loose = isinstance(label, int)
            extents[label] = (
                broadcast(b, [(known,), (extent,)])[0] if loose else agree(b, known, extent)
            )
    order = [*output, *(x for x in extents if x not in output)]
    places = [
        [
            None if x != extents[y] and isinstance(y, int) and is_unit(b, x) else order.index(y)
            for y, x in zip(labels, array.shape)
        ]
        for array, labels in operands
    ]

    def term(cell: Cell) -> Expr:
        cells = [tuple(ZERO if n is None else cell[n] for n in place) for place in places]
        return reduce(partial(op, "*"), [x.at(y) for x, y in zip(arrays, cells)])

    terms = Tensor(tuple(extents[x] for x in order), term)
    if len(order) == len(output):
        return terms

    def step(totals: Cell, cell: Cell) -> tuple[Cell, Cell]:
        return (ZERO,), (op("+", *totals, term(cell)),)

    return reduced(b, terms, range(len(output), len(order)), False, [strong_type(b, terms)], step)


def _factor(b: Builder, value: Value) -> Tensor:
    """An operand whose rank decides what the product means."""
    if isinstance(value, Expr) and b.origin_of(value):
        ranks.need(b, value, 1, "a product of arrays, of which one is a number")
    array = tensor(b, value)
    if not array.rank:
        raise b.error("a product of arrays, of which one is a number", "multiply with *")
    ranks.demand(b, array, ranks.FIRM)
    return array


def _named(stem: str, count: int) -> list[Hashable]:
    return [f"{stem}{n}" for n in range(count)]


@FUNCTIONS.add("matmul")
def matmul(b: Builder, x: Value, y: Value, /, out: Value = None) -> Value:
    first, second = _factor(b, x), _factor(b, y)
    rows, columns = _named("row", first.rank > 1), _named("column", second.rank > 1)
    left, right = ([*range(2 - z.rank, 0)] for z in (first, second))
    operands = (first, [*left, *rows, "k"]), (second, [*right, "k", *columns])
    return finished(b, contracted(b, operands, [*max(left, right, key=len), *rows, *columns]), out)


def _over(b: Builder, first: Tensor, second: Tensor, left: list[int], right: list[int]) -> Tensor:
    """The product that sums over pairs of axes, and keeps the others in order."""
    own, other = _named("a", first.rank), _named("b", second.rank)
    output = [x for n, x in enumerate(own) if n not in left]
    output += [x for n, x in enumerate(other) if n not in right]
    for mine, theirs in zip(left, right):
        other[theirs] = own[mine]
    return contracted(b, [(first, own), (second, other)], output)


def _dot(inner: bool, b: Builder, x: Value, y: Value, /, out: Value = None) -> Value:
    if any(not ranks.rank_of(z) and not b.origin_of(z) and isinstance(z, Expr) for z in (x, y)):
        return finished(b, elementwise(b, partial(op, "*"), strong(b, x), strong(b, y)), out)
    first, second = _factor(b, x), _factor(b, y)
    axis = max(0, second.rank - (1 if inner else 2))
    return finished(b, _over(b, first, second, [first.rank - 1], [axis]), out)


FUNCTIONS |= {"numpy.dot": partial(_dot, False), "numpy.inner": partial(_dot, True)}


def _flat(b: Builder, value: Value) -> Tensor:
    return reshaped(b, array_of(b, value), (Literal(-1),))


@FUNCTIONS.add("vdot")
def _vdot(b: Builder, x: Value, y: Value, /) -> Tensor:
    return _over(b, _flat(b, x), _flat(b, y), [0], [0])


@FUNCTIONS.add("outer")
def _outer(b: Builder, x: Value, y: Value, /, out: Value = None) -> Value:
    for operand in (x, y):
        ranks.note(b, array_of(b, operand), ranks.FIRM)
    return finished(b, _over(b, _flat(b, x), _flat(b, y), [], []), out)


@FUNCTIONS.add("tensordot")
def _tensordot(b: Builder, x: Value, y: Value, /, axes: Value = None) -> Tensor:
    first, second = _factor(b, x), _factor(b, y)
    if not isinstance(axes, tuple):
        count = 2 if axes is None else small_integer(b, axes, "the number of axes")
        axes = [tuple(map(Literal, range(z, z + count))) for z in (-count, 0)]
    if len(axes) != 2:
        raise NotModelledError
    left, right = (
        [axis_of(b, array, z) for z in (given if isinstance(given, tuple) else (given,))]
        for array, given in zip((first, second), axes)
    )
    return _over(b, first, second, left, right)


@FUNCTIONS.add("einsum")
def _einsum(
    b: Builder, text: Value, /, *values: Value, out: Value = None, optimize: Value = None
) -> Value:
    if not isinstance(text, str):
        raise NotModelledError
    inputs, arrow, wanted = text.replace(" ", "").replace("...", ".").partition("->")
    terms = inputs.split(",")
    valid = all(re.fullmatch(r"[a-zA-Z]*\.?[a-zA-Z]*", x) for x in (*terms, wanted))
    if not valid or len(terms) != len(values) or not set(wanted) - {"."} <= set(inputs):
        raise b.error(f"the subscripts {text!r} do not fit the operands of einsum")
    operands, spare = [], 0
    for term, value in zip(terms, values):
        letters = len(term.replace(".", ""))
        ranks.need(b, value, letters, f"{term!r} has more subscripts than its array has axes")
        array = tensor(b, value)
        (ranks.demand if "." in term else ranks.note)(b, array, ranks.FIRM)
        if "." not in term and array.rank != letters:
            raise b.error(f"{term!r} has fewer subscripts than its array has axes")
        operands.append((array, _labels(term, array.rank - letters)))
        spare = max(spare, array.rank - letters)
    if not arrow:
        wanted = "." + "".join(sorted(x for x in inputs if x.isalpha() and inputs.count(x) == 1))
    output = _labels(wanted, spare)
    result = contracted(b, operands, output)
    if len(values) == 1 and not result.costly:  # NumPy gives a view
        result = Tensor(result.shape, result.at, operands[0][0].view)
    return finished(b, result, out)


def _labels(term: str, spare: int) -> list[Hashable]:
    return [y for x in term for y in (range(-spare, 0) if x == "." else [x])]


@FUNCTIONS.add("cov")
def _cov(b: Builder, m: Value, *, rowvar: Value = ONE) -> Value:
    array = _factor(b, m)
    if array.rank != 2:
        raise NotModelledError
    array = array if small_integer(b, rowvar, "rowvar") else transposed(array, (1, 0))
    array = cheap(b, array)
    mean = REDUCTIONS["numpy.mean"](b, array, ONE, Library("numpy.float64"), keepdims=ONE)
    centred = copied(b, elementwise(b, partial(op, "-"), array, mean))
    total = _over(b, centred, centred, [1], [1])
    return elementwise(b, partial(op, "/"), total, subtract(length(b, array.shape[1]), 1))
