"""Tensors as buffers.

A tensor never changes, so an operation that gives a new one needs a new buffer. It takes over
that of its operand instead where nothing reads the operand afterwards. Arguments and constants
are never written.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from polyana.ir.expressions import Expr, Index, Literal, Opaque, Ref, subexpressions
from polyana.ir.intervals import index_range
from polyana.passes.folding import ZERO
from polyana.passes.indexed import Axis, Indexed, lower
from polyana.readers.mlir.arrays import array_of
from polyana.readers.mlir.builder import Builder
from polyana.readers.mlir.handles import Unresolved, View
from polyana.readers.mlir.syntax.named import STRUCTURED
from polyana.readers.mlir.syntax.tree import Operation, Value

Assignment = tuple[Sequence[Ref], Sequence[Expr]]


def for_each(
    b: Builder, op: Operation, sizes: Sequence[Expr], body: Callable[[Sequence[Expr]], Assignment]
) -> None:
    """Emit a nest over a box. `body` may emit what its assignment needs first."""
    outer, depth = b.private, len(b.indices)
    b.private = [] if sizes else outer
    axes = [Axis(b.enter(op, f"i{k}"), ZERO, size) for k, size in enumerate(sizes)]
    for axis in axes:
        b.ranges[Index(axis.index)] = index_range(ZERO, axis.stop, 1, b.ranges)
    with b.nested() as before:
        targets, values = body([Index(axis.index) for axis in axes])
    private = tuple(b.private) if sizes else ()
    b.private, b.indices[depth:] = outer, []
    nest = Indexed(tuple(axes), tuple(targets), tuple(values), location=b.location(op))
    b.body += lower(replace(nest, before=tuple(before), private=private))


def view_of(b: Builder, value: Value) -> View | None:
    """The cells of a tensor or a memref, if each of its elements is known to be one cell."""
    found, shape = b.values.get(value), value.type.shape
    if not isinstance(found, View) or found.width or shape is None:
        return None
    return found if len(shape) == len(found.shape) else None


def element(b: Builder, view: View, subscripts: Sequence[Expr]) -> Expr:
    array = b.arrays[view.array]
    if array.contents and not array.shape:  # a constant whose elements are all equal
        return Literal(array.contents[0], array.dtype)
    return Ref(view.array, view.at(subscripts))


def fresh(b: Builder, value: Value, sizes: Sequence[Expr | None]) -> View:
    """Give a tensor a new buffer, with nothing in it."""
    fixed = tuple(
        size
        if size and not any(isinstance(x, Ref | Opaque) for x in subexpressions(size))
        else None
        for size in sizes
    )
    name = b.declare(array_of(value.name[1:] or "tensor", fixed, value.type, "local"))
    b.private.append(name)
    b.tensors.add(name)
    return own(b, value, View(name, tuple(sizes)))


def own(b: Builder, value: Value, view: View) -> View:
    """Let a tensor stand for a whole buffer, which its last user may overwrite."""
    b.owners.add(value)
    b.values[value] = view
    return view


def copy(b: Builder, op: Operation, source: View, target: View) -> None:
    sizes = [b.extent(source, k) for k in range(len(source.shape))]
    for_each(b, op, sizes, lambda x: ([Ref(target.array, target.at(x))], [element(b, source, x)]))


def successor(b: Builder, op: Operation, old: Value, new: Value, filled: bool = True) -> View:
    """A buffer for the tensor `new` that `op` may write. If `filled`, it holds what `old` does."""
    source = view_of(b, old)
    assert source
    in_this_block = (
        op.block and old.owner and (old.owner.block is op.block or old in op.block.arguments)
    )
    if old in b.owners and in_this_block and _is_last_use(b, op, old, source.array):
        return own(b, new, source)
    target = fresh(b, new, [b.extent(source, k) for k in range(len(source.shape))])
    if filled and not (old.owner and old.owner.name == "tensor.empty"):
        copy(b, op, source, target)
    return target


def unknown_tensor(b: Builder, value: Value) -> tuple[Ref, ...]:
    """Give a buffer to a tensor that is not modelled. Returns its cells, for something to write."""
    shape = value.type.shape
    view = fresh(
        b, value, [None] if shape is None else [x if x is None else Literal(x) for x in shape]
    )
    if shape is None or value.type.placement:
        b.values[value] = Unresolved(view.arrays)
    return b.whole(view.array)


def assign(b: Builder, op: Operation, values: Sequence[Value], targets: Sequence[View]) -> None:
    """Put tensors into buffers, all at once. One that is there already stays."""
    moves = [(x, y) for x, y in zip(values, targets) if b.values.get(x) != y]
    written, sources = {target.array for _, target in moves}, []
    for value, _ in moves:
        source = view_of(b, value)
        sources.append(
            duplicate(b, op, value, source) if source and source.array in written else source
        )
    for (value, target), source in zip(moves, sources):
        if source:
            copy(b, op, source, target)
        else:
            b.emit(op, (), (Opaque(op.name, (b.scalar(value),), (), b.whole(target.array)),))


def duplicate(b: Builder, op: Operation, value: Value, source: View) -> View:
    sizes = [b.extent(source, k) for k in range(len(source.shape))]
    copy(b, op, source, target := fresh(b, Value(value.name, op.offset, value.type), sizes))
    return target


def keeps_its_shape(argument: Value, yielded: Value) -> bool:
    """Whether a tensor that a loop carries has the same sizes in every iteration."""
    while yielded is not argument and None in (argument.type.shape or ()):
        op = yielded.owner
        if op is None or yielded not in op.results:
            return False
        if op.name in ("tensor.insert", "tensor.insert_slice"):
            position = 1
        elif op.name in (*STRUCTURED, "scf.for", "affine.for", "scf.forall"):
            position = op.results.index(yielded) + len(op.operands) - len(op.results)
        else:
            return False
        if not 0 <= position < len(op.operands) or op.operands[position].offset >= op.offset:
            return False
        yielded = op.operands[position]
    return True


def _is_last_use(b: Builder, op: Operation, tensor: Value, array: str) -> bool:
    """Whether all other uses of the tensor, and of its slices, stand between it and `op`."""
    stack, seen = [tensor], {tensor}
    while stack:
        value = stack.pop()
        users = [user for user in value.users if user.name != "tensor.dim"]
        if value is tensor:
            users.remove(op)
        for user in users:
            if not tensor.offset <= user.offset < op.offset:
                return False
            for alias in (*user.results, *(user.parent.results if user.parent else ())):
                found = b.values.get(alias)
                if (
                    alias not in seen
                    and isinstance(found, View | Unresolved)
                    and array in found.arrays
                ):
                    seen.add(alias)
                    stack.append(alias)
    return True
