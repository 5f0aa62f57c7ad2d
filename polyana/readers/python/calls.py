"""Calls to libraries: those that are modelled, and a conservative reading of all others."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from polyana.ir.expressions import Expr, Literal, Opaque, Ref, Span, subexpressions
from polyana.ir.nodes import WORLD
from polyana.passes.array_types import of_dtype, promoted, sample
from polyana.passes.exit_values import last_value
from polyana.passes.folding import constant, plus
from polyana.passes.sums import ZERO, add
from polyana.readers.python import (
    allocations,
    arranging,
    elementwise,
    joining,
    products,
    ranks,
    reductions,
)
from polyana.readers.python.builder import Builder
from polyana.readers.python.library import NotModelledError, Table
from polyana.readers.python.shapes import length, size
from polyana.readers.python.stores import create, settled, strong_type
from polyana.readers.python.values import (
    Library,
    List,
    Masked,
    Range,
    Tensor,
    Value,
    Zip,
    any_cell,
    bases_of,
    cells_of,
    possible_view,
    variable,
)
from polyana.readers.python.views import array_of, flipped, integer

FUNCTIONS = Table()
for _module in (elementwise, reductions, products, allocations, arranging, joining):
    FUNCTIONS |= _module.FUNCTIONS
METHODS = "all any argmax argmin astype clip cumprod cumsum diagonal dot max mean min prod"
METHODS += " ravel repeat reshape round squeeze std sum swapaxes take trace transpose var"
OWN_METHODS = ("copy", "fill", "flatten", "item")
"""The methods of arrays that are not a function of NumPy's under the same name."""
_NEVER_RETURN = ("sys.exit", "builtins.exit", "builtins.quit")
# NumPy's functions leave their operands alone, but for these and for `out`.
_CHANGING = {"at", "copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}
_CHANGING |= {"nan_to_num", "nditer", "apply_along_axis", "apply_over_axes", "piecewise"}
_OUTSIDE = ("numpy.random.", "numpy.save", "numpy.load", "numpy.from", "numpy.ndarray.")
_VIEWING = """
    array array_split as_strided asanyarray asarray asarray_chkfinite ascontiguousarray
    asfortranarray asmatrix astype atleast_1d atleast_2d atleast_3d broadcast_arrays broadcast_to
    conj conjugate diag diagonal dsplit einsum expand_dims flip fliplr flipud from_dlpack frombuffer
    hsplit imag ix_ matrix matrix_transpose moveaxis permute_dims ravel real real_if_close require
    reshape rollaxis rot90 sliding_window_view split squeeze swapaxes transpose trim_zeros unstack
    view vsplit
"""
"""NumPy's functions that may return a view of an operand."""
_SHAPED_AS = dict.fromkeys(("linalg.inv", "linalg.cholesky", "sort", "argsort", "nan_to_num"), 0)
_SHAPED_AS |= {"linalg.solve": 1, "interp": 0, "searchsorted": 1, "digitize": 0}
"""The functions whose result has the shape of an operand, with the position of that operand."""


@lru_cache(maxsize=1024)
def _accepts(function: Callable[..., Value], count: int, keywords: tuple[str, ...]) -> bool:
    """Whether a model takes so many arguments after the builder, and these keywords."""
    try:
        inspect.signature(function).bind(*range(count + 1), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def call(
    b: Builder, callee: Library, arguments: Sequence[Value], named: Mapping[str, Value]
) -> Value:
    """The result of a library's function or an array's method."""
    name = callee.name
    if name in _NEVER_RETURN:
        raise b.error(f"a call to {name}", "check for errors before the loops")
    if callee.receiver is not None:
        if name in ("numpy.reshape", "numpy.transpose") and len(arguments) > 1:
            arguments = [tuple(arguments)]
        arguments = [callee.receiver, *arguments]
    function: Callable[..., Value] | None = FUNCTIONS.get(name)
    try:
        if function is not None and _accepts(function, len(arguments), tuple(named)):
            return function(b, *arguments, **named)
    except NotModelledError:
        pass
    return unknown(b, name, arguments, named)


def unknown(b: Builder, name: str, arguments: Sequence[Value], named: Mapping[str, Value]) -> Value:
    """It reads the arrays that it is given. Unless it is one of NumPy's computations, it may also
    write them, and the state of the world."""
    spelled = ast.unparse(b.node.func) if isinstance(b.node, ast.Call) else name
    known = name.startswith("numpy.") and not name.startswith(_OUTSIDE)
    # Where a modelled function has arguments that are not, any of them may be its `out`.
    short = name.rpartition(".")[2]
    changes = not known or short in _CHANGING or name in FUNCTIONS or "overwrite_input" in named
    inputs = getattr(getattr(np, short, None), "nin", 2)  # a ufunc's `out` may follow them
    reads: list[Ref] = [] if known else [Ref(WORLD)]
    writes, operands = list(reads), []
    given = [*((None, x) for x in arguments), *named.items()]
    for at, (keyword, value) in enumerate(given):
        for operand in _operands(b, value):
            operands.append(operand)
            touched = operand.reads if isinstance(operand, Opaque) and not operand.name else ()
            reads += touched
            if changes or keyword == "out" or (keyword is None and at >= inputs):
                writes += touched
    b.writing(*(x.array for x in writes if x.array != WORLD))
    opaque = Opaque(
        spelled, tuple(operands), tuple(dict.fromkeys(reads)), tuple(dict.fromkeys(writes))
    )
    is_view = name.startswith("numpy.") and short in _VIEWING.split()
    result = _result(b, name, opaque, arguments, is_view and any(bases_of(x) for _, x in given))
    if not isinstance(result, Tensor):
        return result
    # It may also return its `out`, or wrap an operand as `np.ma` does.
    shares = is_view or name.startswith("numpy.ma.") or "copy" in named
    cells = reads if shares else [] if name.startswith("numpy.random.") else writes
    cells = [x for x in dict.fromkeys(cells) if x.subscripts]
    choice = [b.new_scalar(f"{b.naming}_base")] if cells else []
    outputs = *opaque.writes, _covered(result, cells_of(result)[0]), *choice
    b.assign((), (replace(opaque, writes=outputs),))
    b.choices.update(choice)
    return possible_view(result, cells, choice[0]) if choice else result


def _operands(b: Builder, value: Value) -> Iterator[Expr]:
    """An array is an operation with no name, which reads it."""
    if isinstance(value, Ref) and not value.subscripts:
        for name in b.origin_of(value) & {b.stems[value.array]}:
            b.passed.add(name)
    value = settled(b, value) if isinstance(value, Tensor | Masked) else value
    if isinstance(value, tuple):
        yield from (x for part in value for x in _operands(b, part))
    elif isinstance(value, Masked):
        yield from _operands(b, (value.tensor, value.mask))
    elif isinstance(value, Tensor):
        b.passed |= b.origin_of(value)
        yield Opaque("", reads=tuple(_covered(value, x) for x in cells_of(value)))
    elif isinstance(value, Expr):
        yield value
    elif isinstance(value, str | None):
        yield Opaque(repr(value))


def _covered(view: Tensor, cell: Ref) -> Ref:
    """The cells of a view, with a span for each subscript that varies."""
    axes = dict(zip(any_cell(view.rank), view.shape))

    def span(subscript: Expr) -> Expr:
        return Span() if any(x in axes for x in subexpressions(subscript)) else subscript

    return Ref(cell.array, tuple(map(span, cell.subscripts)))


def _result(
    b: Builder, name: str, opaque: Opaque, arguments: Sequence[Value], is_array: bool
) -> Value:
    """A number, until the source uses it as an array. The call has yet to fill such an array."""
    site = f"<{b.around.location(b.node)} {getattr(b.node, 'col_offset', 0)} {opaque.name}>"
    position = _SHAPED_AS.get(name.removeprefix("numpy."))
    rank = b.findings.ranks.setdefault(site, 1) if is_array else b.findings.ranks.get(site, 0)
    if position is not None and position < len(arguments) and name.startswith("numpy."):
        model = array_of(b, arguments[position])
        counts = "arg" in name or name.endswith(("sorted", "digitize"))
        formula = promoted(strong_type(b, model), sample(float))
        made = create(
            b, b.naming, model.shape, of_dtype("int64") if counts else formula, origin=model
        )
    elif rank:
        array = b.new_array(b.naming, (), of_dtype("float64"), own=True)
        made = variable(array, b.new_extents(array, rank))
        b.arrays[array] = replace(b.arrays[array], shape=made.shape)
        b.origins[array] = frozenset([site])
    else:
        b.sites[opaque] = site
        return opaque
    return made


@FUNCTIONS.add("builtins.len")
def _len(b: Builder, items: Value, /) -> Value:
    if isinstance(items, tuple):
        for array, _ in filter(None, [b.shapes.get(id(items))]):
            ranks.demand(b, array, ranks.FIRM)
        return Literal(len(items))
    if isinstance(items, Masked) and items.flat:
        return FUNCTIONS["builtins.int"](b, FUNCTIONS["numpy.sum"](b, items.mask))
    if isinstance(items, Range):
        items = allocations.elements_of(b, items)
    ranks.need(b, items, 1, "the length of a number")
    array = array_of(b, items)
    ranks.note(b, array, ranks.LIKELY)
    b.measure(array.shape[0])
    return length(b, array.shape[0])


@FUNCTIONS.add("shape")
def shape(b: Builder, a: Value) -> tuple[Expr, ...]:
    array = array_of(b, a)
    extents = tuple([length(b, x) for x in array.shape])
    b.shapes[id(extents)] = array, extents
    return extents


@FUNCTIONS.add("size")
def _size(b: Builder, a: Value) -> Value:
    if isinstance(a, Masked):
        return FUNCTIONS["builtins.int"](b, FUNCTIONS["numpy.sum"](b, a.mask))
    array = array_of(b, a)
    ranks.note(b, array, ranks.LIKELY)
    return size(b, array.shape)


@FUNCTIONS.add("ndim")
def _ndim(b: Builder, a: Value) -> Expr:
    ranks.demand(b, a, ranks.FIRM)
    return Literal(ranks.rank_of(a))


def _sequence(kind: type, b: Builder, items: Value = (), /) -> Value:
    if not isinstance(items, tuple):
        raise b.error("a list of something other than a tuple", "use np.array")
    return kind(items)


FUNCTIONS |= {
    "builtins.tuple": partial(_sequence, tuple),
    "builtins.list": partial(_sequence, List),
}


@FUNCTIONS.add("builtins.slice")
def _slice(b: Builder, first: Value, /, *rest: Value) -> slice:
    return slice(*settled(b, (first, *rest[:2])))


@FUNCTIONS.add("builtins.zip")
def _zip(b: Builder, *parts: Value, strict: Value = None) -> Value:
    return tuple(zip(*parts)) if all(isinstance(x, tuple) for x in parts) else Zip(parts)


@FUNCTIONS.add("builtins.enumerate")
def _enumerate(b: Builder, iterable: Value, start: Value = ZERO) -> Value:
    first = b.steadied(integer(b, start, "the start"), "start")
    if isinstance(iterable, tuple):
        return tuple((add(first, n), x) for n, x in enumerate(iterable))
    return Zip((iterable,), first)


@FUNCTIONS.add("builtins.reversed")
def _reversed(b: Builder, items: Value, /) -> Value:
    if isinstance(items, tuple):
        return items[::-1]
    if isinstance(items, Range) and (step := constant(items.step)):
        last = last_value(items.start, items.stop, step)
        return Range(last, plus(items.start, -1 if step > 0 else 1), Literal(-step))
    return flipped(
        allocations.elements_of(b, items) if isinstance(items, Range) else array_of(b, items), [0]
    )
