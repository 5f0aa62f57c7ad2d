"""Computes tensors: into a part of an array, into a new array, or into a number."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from polyana.budget import check_limit
from polyana.ir.expressions import (
    Cast,
    Expr,
    Literal,
    Ref,
    subexpressions,
)
from polyana.ir.nodes import Array
from polyana.ir.uses import arrays_in
from polyana.passes.array_types import known_dtype, of_dtype, promoted
from polyana.passes.folding import has_call
from polyana.passes.sums import ZERO
from polyana.readers.python import ranks
from polyana.readers.python.builder import Builder
from polyana.readers.python.nests import Nest, emit_nest
from polyana.readers.python.shapes import agree, allocated, broadcast, is_unit
from polyana.readers.python.values import (
    Masked,
    Shape,
    Tensor,
    Value,
    any_cell,
    bases_of,
    cells_of,
    constant_tensor,
    variable,
)


def tensor(b: Builder, value: Value) -> Tensor:
    """A value as an array, as `np.asarray` takes it."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, Expr):
        return constant_tensor(b.kept(value) if has_call(value) else value)
    if isinstance(value, tuple) and value:
        return of_rows(b, value)
    if isinstance(value, Masked):
        hint = "reduce it, assign it under the same mask, or use np.where"
        raise b.error("an array whose length a mask decides", hint)
    raise b.error("something other than a number or an array, where one is needed")


def of_rows(b: Builder, rows: tuple[Value, ...], dtype: str | None = None) -> Tensor:
    """A nested list as an array. `dtype` is used if it is a table of constants."""
    shape: list[Expr] = []
    level: list[Value] = [rows]
    while level and all(isinstance(x, tuple) for x in level):
        if len({len(row) for row in level}) > 1:
            raise b.error("the rows of this list differ in length")
        shape.append(Literal(len(level[0])))
        level = [item for row in level for item in row]
    numbers = [x for x in level if isinstance(x, Literal)]
    if level and len(numbers) == len(level) and b.naming not in b.findings.modified:
        return table(b, tuple(shape), numbers, dtype)
    parts = [tensor(b, row) for row in rows]
    inner = broadcast(b, [x.shape for x in parts])
    formula = promoted(*(strong_type(b, x) for x in parts))
    made = create(b, b.naming, (Literal(len(parts)), *inner), formula)
    for at, part in enumerate(parts):
        store(b, made.mapped(inner, lambda x, at=at: (Literal(at), *x)), part)  # type: ignore[misc]
    return made


def table(b: Builder, shape: Shape, numbers: Sequence[Literal], dtype: str | None) -> Tensor:
    """An array of constants, of the type that NumPy gives them."""
    dtype = dtype or known_dtype(promoted(*map(b.type_of, numbers))) or "float64"
    contents = tuple(float(x.value) if "float" in dtype else int(x.value) for x in numbers)
    name = b.fresh(b.naming, own=True)
    b.declare(Array(name, shape, dtype, "local", contents), b.naming)
    b.types[name] = of_dtype(dtype)
    return variable(name, shape)


def strong_type(b: Builder, value: Tensor) -> Expr:
    """The type of an array with these elements."""
    formula = b.type_of(value.element)
    dtype = known_dtype(formula)
    return of_dtype(dtype) if dtype else formula


def strong(b: Builder, value: Value) -> Value:
    """A number as NumPy's functions take it: `np.dot(A, 2.0)` may be wider than `A * 2.0`."""
    if not isinstance(value, Expr) or arrays_in(value):  # a variable may change its type
        return value
    dtype = known_dtype(formula := b.type_of(value))
    return Cast(dtype, value, True) if dtype and formula != of_dtype(dtype) else value


def scalar(b: Builder, value: Value) -> Expr:
    """A value that must be one number."""
    if isinstance(value, Tensor) and not value.rank:
        if not value.costly:
            return value.element
        number = b.new_scalar("tmp")
        store(b, variable(number.array, ()), value)
        return number
    if isinstance(value, Expr):
        return value
    if isinstance(value, Tensor | Masked):
        raise b.error("an array where a number is needed", "subscript it, or reduce it")
    raise b.error("something other than a number, where one is needed")


def create(
    b: Builder,
    stem: str,
    shape: Shape,
    formula: Expr,
    depth: int | None = None,
    origin: Value = None,
) -> Tensor:
    """A new array, with nothing in it. It has its rank from `origin`."""
    check_limit("loop_depth", len(shape), "the rank of this array", b.location)
    own = stem != "tmp"
    if not shape:
        return variable(b.new_scalar(stem, depth, own).array, ())
    name = b.new_array(stem, allocated(b, shape, stem), formula, depth, own)
    b.origins[name] = b.origin_of(origin)
    if is_turned(b, origin):
        b.turned.add(name)
    return variable(name, shape)


def is_turned(b: Builder, value: Value) -> bool:
    """Whether NumPy may lay out a new array that is made from this otherwise than by rows."""
    if not isinstance(value, Tensor) or value.rank < 2:
        return False
    axes = any_cell(value.rank)
    for ref in (x for x in subexpressions(value.element) if isinstance(x, Ref)):
        order = [axes.index(x) for x in subexpressions(*ref.subscripts) if x in axes]
        gathers = len(set(order)) > 1 and arrays_in(*ref.subscripts[1:])  # as `A[:, indices]` does
        if ref.array in b.turned or order != sorted(order) or gathers:
            return True
    return False


def copied(b: Builder, value: Tensor, stem: str = "tmp", formula: Expr | None = None) -> Tensor:
    """A new array with these elements."""
    made = create(b, stem, value.shape, formula or strong_type(b, value), origin=value)
    store(b, made, value)
    return made


def settled(b: Builder, value: Value, stem: str = "tmp") -> Value:
    """A value that later statements leave as it is, unless they write what it is a view of."""
    if isinstance(value, tuple):
        return type(value)(settled(b, part, stem) for part in value)
    if isinstance(value, Masked):
        values = create(b, stem, value.tensor.shape, strong_type(b, value.tensor))
        store(b, values, value.tensor, value.mask)
        return replace(value, tensor=values, mask=copied(b, value.mask, f"{stem}_mask"))
    if isinstance(value, Tensor) and not value.rank:
        value = scalar(b, value)
    if isinstance(value, Tensor) and not value.view:
        copy = copied(b, value, stem)
        if value.may_share:
            problem = f"a write that would show whether NumPy makes '{stem}' a view or a copy"
            b.freeze(value.may_share | bases_of(copy), problem, f"add .copy() where {stem} is made")
        return copy
    return b.kept(value, stem) if isinstance(value, Expr) else value


def cheap(b: Builder, value: Tensor) -> Tensor:
    """A tensor whose elements may be evaluated many times."""
    return copied(b, value) if value.costly else value


def stretched(b: Builder, value: Tensor, shape: Shape) -> Tensor:
    """A tensor broadcast to a shape that it has been made to agree with."""
    skipped = len(shape) - value.rank
    units = [x != y and is_unit(b, x) for x, y in zip(value.shape, shape[skipped:])]
    if not skipped and not any(units):
        return replace(value, shape=shape)
    return cheap(b, value).mapped(
        shape, lambda cell: tuple(ZERO if unit else x for x, unit in zip(cell[skipped:], units))
    )


def elementwise(b: Builder, combine: Callable[..., Expr], *values: Value) -> Value:
    """`combine` of numbers, or of the elements of arrays that broadcast."""
    if all(isinstance(x, Expr) for x in values):
        return combine(*values)
    if first := next((x for x in values if isinstance(x, Masked)), None):
        operands = [under(b, first.mask, x) for x in values]
        return replace(first, tensor=elementwise(b, combine, *operands))
    parts = [tensor(b, x) for x in values]
    shape = broadcast(b, [x.shape for x in parts])
    for part in parts:
        _taken_as_number(b, part, shape)
    parts = [stretched(b, x, shape) for x in parts]
    costly = any(x.costly for x in parts)
    return Tensor(shape, lambda cell: combine(*(x.at(cell) for x in parts)), costly=costly)


def _taken_as_number(b: Builder, part: Tensor, shape: Shape) -> None:
    """In `w * A[1:-1]`, `w` will be a number. In `w * A` it may as well be an array."""
    if not part.rank:
        whole = shape and all(x in b.extents for x in shape) and len(b.levels) == 1
        (ranks.demand if whole else ranks.note)(b, part, ranks.LIKELY)
    else:
        ranks.demand(b, part, ranks.LIKELY)


def under(b: Builder, mask: Tensor, value: Value) -> Value:
    """The operand of an operation on the elements that a mask selects."""
    if isinstance(value, Masked) and value.mask.element == mask.element:
        return value.tensor
    if isinstance(value, Masked) or ranks.rank_of(value):
        hint = "use one mask throughout, or np.where"
        raise b.error("an operation on selected elements and another array", hint)
    return value


def update(b: Builder, target: Value, value: Value, where: Value = None) -> None:
    """An assignment of the source's own, to an array that is there already."""
    mask = None
    if isinstance(target, Masked):
        target, mask, value = target.tensor, target.mask, under(b, target.mask, value)
    if not isinstance(target, Tensor) or not (target.view or target.scatters):
        raise b.error("an assignment to something that is not part of an array", "name it first")
    if where is not None:
        mask = tensor(b, where)
        mask = stretched(b, mask, broadcast(b, [target.shape, mask.shape]))
    b.writing(*(x.array for x in cells_of(target)))
    store(b, target, value, mask)


def store(
    b: Builder, target: Tensor, value: Value, mask: Tensor | None = None, in_order: bool = False
) -> None:
    """`target[...] = value`, where the mask is true.

    With `in_order`, an element of the value sees those of the target that were written before it.
    """
    source = tensor(b, value)
    while source.rank > target.rank and is_unit(b, source.shape[0]):
        source = source.mapped(source.shape[1:], lambda cell: (ZERO, *cell))
    ranks.need(b, target, source.rank, "this array has more dimensions than its target")
    if source.rank == target.rank and not ranks.is_open(b, target):
        ranks.note(b, source, ranks.LIKELY)
    _taken_as_number(b, source, target.shape)
    shape = list(target.shape)
    for axis, extent in enumerate(source.shape, target.rank - source.rank):
        if extent != shape[axis] and not is_unit(b, extent):
            b.broadcasts += [extent] if extent in b.extents else []
            shape[axis] = agree(b, shape[axis], extent)
    source = stretched(b, source, tuple(shape))
    cell = any_cell(len(shape))
    place, element = target.at(cell), source.at(cell)
    if in_order and isinstance(place, Ref):
        Nest(b, place).run(tuple(shape), element, None, in_order)
    else:
        emit_nest(b, tuple(shape), place, element, cheap(b, mask).at(cell) if mask else None)
