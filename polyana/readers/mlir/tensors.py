"""Operations that make tensors, or put one into another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from math import prod

from polyana.ir.dense import first_of
from polyana.ir.expressions import Expr, Literal, Opaque, Ref
from polyana.ir.nodes import Array
from polyana.passes.folding import ZERO, on_integers
from polyana.readers.mlir import arithmetic, views
from polyana.readers.mlir.bufferization import (
    Assignment,
    copy,
    duplicate,
    for_each,
    fresh,
    successor,
    view_of,
)
from polyana.readers.mlir.buffers import static, table
from polyana.readers.mlir.builder import Builder, Rule
from polyana.readers.mlir.control import lower_block, only_block
from polyana.readers.mlir.handles import View, axes
from polyana.readers.mlir.indexing import indices, mixed
from polyana.readers.mlir.opaque import opaque
from polyana.readers.mlir.syntax.tree import Operation, Value


def _constant(b: Builder, op: Operation) -> None:
    """One whose elements are not in the text, such as a resource, is an input of the kernel."""
    result, type = op.results[0], op.results[0].type
    if type.kind != "tensor" or type.shape is None or type.element is None:
        return arithmetic.RULES[op.name].lower(b, op)
    dense, stem, shape = (
        b.file.dense(op.attributes.get("value")),
        result.name[1:],
        static(type.shape),
    )
    if dense and dense.shape == type.shape and dense.is_splat:
        name = b.declare(Array(stem, (), type.element.dtype, "local", (first_of(dense),)))
        view = View(name, shape, ())
    elif dense and dense.shape == type.shape:
        view = table(b, op, stem, type, dense)
    else:
        if op not in b.globals:
            b.globals[op] = b.declare(Array(stem, shape, type.element.dtype, "outer"))
        view = View(b.globals[op], shape)
    b.tensors.add(view.array)
    b.values[result] = view


def _allocated(b: Builder, op: Operation, sizes: Sequence[Value]) -> View:
    result = op.results[0]
    return fresh(b, result, views.filled(b, op, result.type.shape or (), indices(b, op, sizes)))


def _empty(b: Builder, op: Operation) -> None:
    _allocated(b, op, op.operands)


def _splat(b: Builder, op: Operation) -> None:
    target, value = _allocated(b, op, op.operands[1:]), b.scalar(op.operands[0])
    for_each(b, op, views.extents(b, target), lambda x: ([Ref(target.array, tuple(x))], [value]))


def _from_elements(b: Builder, op: Operation) -> None:
    target, shape = _allocated(b, op, ()), [n or 0 for n in op.results[0].type.shape or ()]
    if prod(shape) != len(op.operands):
        raise b.error(op, f"{op.name} needs {prod(shape)} elements, not {len(op.operands)}")
    for value, cell in zip(op.operands, product(*map(range, shape if op.operands else ()))):
        b.emit(op, [Ref(target.array, tuple(map(Literal, cell)))], [b.scalar(value)])


def _fill_from_region(b: Builder, op: Operation, target: View) -> None:
    block = only_block(b, op, op.regions[0], len(target.shape))
    wanted = Value("%", op.offset, op.results[0].type.element or op.results[0].type)

    def body(cell: Sequence[Expr]) -> Assignment:
        b.values.update(zip(block.arguments, cell))
        return [Ref(target.array, tuple(cell))], b.scalars(lower_block(b, block, [wanted])[1])

    for_each(b, op, views.extents(b, target), body)


def _generate(b: Builder, op: Operation) -> None:
    _fill_from_region(b, op, _allocated(b, op, op.operands))


def _shifted(target: View, offsets: Sequence[Expr]) -> View:
    own = axes(len(offsets))
    return target._replace(subscripts=tuple(on_integers("+", x, y) for x, y in zip(own, offsets)))


def _pad(b: Builder, op: Operation, source: View) -> None:
    """As MLIR bufferizes it: padding everywhere, and then the source over it."""
    lows, highs = mixed(b, op, ["static_low", "static_high"], 1)
    if not len(lows) == len(highs) == len(source.shape) == len(op.results[0].type.shape or ()):
        raise b.error(op, f"{op.name} needs a low and a high padding for each dimension")
    inner = views.extents(b, source)
    sizes = [
        on_integers("+", on_integers("+", n, low), high) for n, low, high in zip(inner, lows, highs)
    ]
    target = fresh(b, op.results[0], sizes)
    _fill_from_region(b, op, target)
    copy(b, op, source, _shifted(target, lows))


def _concat(b: Builder, op: Operation, *sources: View) -> None:
    along, sizes = b.file.integer(op, "dim"), views.extents(b, sources[0])
    ranks = {len(op.results[0].type.shape or ()), *(len(x.shape) for x in sources)}
    if len(ranks) > 1 or not 0 <= along < len(sizes):
        raise b.error(op, f"{op.name} needs tensors of one rank, which is above {along}")
    ends = [ZERO]
    for source in sources:
        ends.append(on_integers("+", ends[-1], b.extent(source, along)))
    target = fresh(b, op.results[0], [*sizes[:along], ends[-1], *sizes[along + 1 :]])
    for source, start in zip(sources, ends):
        offsets = [start if k == along else ZERO for k in range(len(sizes))]
        copy(b, op, source, _shifted(target, offsets))


def _insert(b: Builder, op: Operation, old: View) -> None:
    subscripts = indices(b, op, op.operands[2:])
    if len(subscripts) != len(old.shape) or op.operands[1].type.kind != "tensor":
        raise b.error(op, f"{op.name} needs a tensor, and a subscript for each dimension")
    target = successor(b, op, op.operands[1], op.results[0])
    b.emit(op, [Ref(target.array, subscripts)], [b.scalar(op.operands[0])])


def _insert_slice(b: Builder, op: Operation, source: View, old: View) -> None:
    target = successor(b, op, op.operands[1], op.results[0]) if op.results else old
    if source.array == target.array:  # it may overlap its new place
        source = duplicate(b, op, op.operands[0], source)
    copy(b, op, source, views.sliced(b, op, target, op.operands[0].type.shape or (), 2))


def _rule(lower: Callable[..., None], least: int, tensors: slice, regions: int = 0) -> Rule:
    """`lower` also gets a view of each of the operands that are `tensors`."""

    def checked(b: Builder, op: Operation) -> None:
        found, type = [view_of(b, x) for x in op.operands[tensors]], op.results[0].type
        if None in found or type.kind != "tensor" or type.shape is None or type.placement:
            return opaque(b, op)
        lower(b, op, *found)

    return Rule(checked, least, 1, regions)


def _parallel_insert_slice(b: Builder, op: Operation) -> None:
    source, target = (view_of(b, x) for x in op.operands[:2])
    if target is None or op.operands[1] not in b.owners:
        return opaque(b, op)
    if source is None:
        cells = b.whole(target.array)
        return b.emit(op, (), (Opaque(op.name, b.scalars(op.operands), (), cells),))
    _insert_slice(b, op, source, target)


RULES = {
    "arith.constant": Rule(_constant, 0, 1),
    "tensor.empty": _rule(_empty, 0, slice(0)),
    "tensor.splat": _rule(_splat, 1, slice(0)),
    "tensor.from_elements": _rule(_from_elements, 0, slice(0)),
    "tensor.generate": _rule(_generate, 0, slice(0), regions=1),
    "tensor.pad": _rule(_pad, 1, slice(1), regions=1),
    "tensor.concat": _rule(_concat, 1, slice(None)),
    "tensor.insert": _rule(_insert, 2, slice(1, 2)),
    "tensor.insert_slice": _rule(_insert_slice, 2, slice(2)),
    "tensor.parallel_insert_slice": Rule(_parallel_insert_slice, 2, 0),
}
