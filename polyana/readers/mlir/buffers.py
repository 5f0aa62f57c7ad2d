"""Where buffers come from: arguments, allocations, globals and constant tables."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from polyana.budget import check_limit, current_limits
from polyana.ir.dense import DenseElements
from polyana.ir.expressions import Expr, Literal, Opaque, Ref, subexpressions
from polyana.ir.nodes import WORLD
from polyana.passes.folding import constant
from polyana.readers.mlir.arrays import array_of
from polyana.readers.mlir.builder import Builder, Rule
from polyana.readers.mlir.handles import Handle, Unresolved, View
from polyana.readers.mlir.indexing import indices
from polyana.readers.mlir.syntax.tree import Operation, Type, Value
from polyana.readers.mlir.views import filled

_PASS_THROUGH = ("affine.if", "scf.if", "scf.execute_region", "memref.alloca_scope")


def static(shape: Sequence[int | None]) -> tuple[Expr | None, ...]:
    return tuple(None if n is None else Literal(n) for n in shape)


def _whole_buffer(b: Builder, name: str, type: Type, shape: tuple[Expr | None, ...]) -> Handle:
    if type.strides is not None:
        b.strided.add(name)
    return Unresolved((name,)) if _may_overlap(type) else View(name, shape)


def _may_overlap(type: Type) -> bool:
    """Whether constant strides may put two elements in one place, as a broadcast does."""
    pairs = zip(type.strides or (), type.shape or ())
    reach = 1
    for stride, extent in sorted((abs(s), n or 2) for s, n in pairs if s is not None and n != 1):
        if stride < reach:
            return True
        reach += stride * (extent - 1)
    return False


def argument(b: Builder, value: Value) -> Handle:
    """A memref or a tensor that the caller passes. One with no rank takes that of its casts."""
    type = value.type
    cast = f"{type.kind}.cast"
    casts = {op.results[0].type for op in value.users if op.name == cast and op.results}
    if type.shape is None and len(casts) == 1:
        type = casts.pop()
    shape = static((None,) if type.shape is None else type.shape)
    name = b.declare(array_of(value.name[1:], shape, type, "argument"))
    if type.shape is None or (type.kind == "tensor" and type.placement):  # such as a sparse one
        return Unresolved((name,))
    return _whole_buffer(b, name, type, shape)


def _outlives_iteration(buffer: Value) -> bool:
    """Whether a handle on `buffer` may be yielded by a loop, returned or stored."""
    stack, seen = [buffer], {buffer}
    while stack:
        value = stack.pop()
        for op in value.users:
            aliases = op.results
            if op.name.endswith("yield") and op.parent and op.parent.name in _PASS_THROUGH:
                aliases = op.parent.results
            elif op.name.endswith(("yield", "return", "condition")) or (
                op.name.endswith("store") and op.operands[0] is value
            ):
                return True
            stack += [x for x in aliases if x.type.may_point and x not in seen]
            seen.update(aliases)
    return False


def _allocate(b: Builder, op: Operation) -> None:
    result, type = op.results[0], op.results[0].type
    if type.kind != "memref" or type.shape is None:
        raise b.error(op, f"{op.name} must give a memref with a rank")
    # With a layout, any further operands are its symbols.
    given = op.operands if type.strides is None else op.operands[: type.shape.count(None)]
    sizes = filled(b, op, type.shape, indices(b, op, given))
    if b.indices and _outlives_iteration(result):
        b.values[result] = Unresolved((WORLD,), tuple(sizes))
        return
    fixed = [
        None if any(isinstance(x, Ref | Opaque) for x in subexpressions(size)) else size
        for size in sizes
    ]
    name = b.declare(array_of(result.name[1:] or "buffer", tuple(fixed), type, "local"))
    b.private.append(name)
    b.values[result] = _whole_buffer(b, name, type, tuple(sizes))


def table(b: Builder, owner: Operation, stem: str, type: Type, dense: DenseElements) -> View:
    """The array with the contents of the constant that `owner` defines."""
    shape = static(dense.shape)
    if owner not in b.globals:
        location = b.file.source.location(owner.offset)
        check_limit("dense_elements", prod(dense.shape), "the size of this constant", location)
        contents = dense.values()
        b.globals[owner] = name = b.declare(array_of(stem, shape, type, "local", contents))
        if 0 < len(contents) <= current_limits().table_entries and isinstance(contents[0], int):
            b.ranges[Ref(name)] = min(contents), max(contents)
    return View(b.globals[owner], shape)


def _get_global(b: Builder, op: Operation) -> None:
    name = b.file.attribute(op, "name", str)
    owner = b.file.lookup(op, name)
    if owner is None or owner.name != "memref.global":
        raise b.error(op, f"there is no memref.global named @{name}")
    type = b.file.attribute(owner, "type", Type)
    if type.name != op.results[0].type.name or type.shape is None:
        raise b.error(op, f"@{name} has the type {type.name}, not {op.results[0].type.name}")
    dense = b.file.dense(owner.attributes.get("initial_value"))
    if dense and dense.shape == type.shape and "constant" in owner.attributes:
        b.values[op.results[0]] = table(b, owner, name, type, dense)
        return
    shape = static(type.shape)
    if owner not in b.globals:
        b.globals[owner] = b.declare(array_of(name, shape, type, "outer"))
        if "constant" not in owner.attributes:
            b.escaped[b.globals[owner]] = 0
    b.values[op.results[0]] = _whole_buffer(b, b.globals[owner], type, shape)


def _dim(b: Builder, op: Operation) -> None:
    source, result = op.operands[0], op.results[0]
    handle, position = b.values.get(source), constant(b.scalar(op.operands[1]))
    shape = source.type.shape or ()
    if position is not None and 0 <= position < len(shape) and shape[position] is not None:
        b.values[result] = Literal(shape[position] or 0)
    elif isinstance(handle, View) and position is not None and 0 <= position < len(handle.shape):
        b.values[result] = b.extent(handle, position, result.name[1:])
    else:
        b.define(op, result, Opaque(op.name, b.scalars(op.operands), dtype="int64"))


RULES = {
    **dict.fromkeys(["memref.alloc", "memref.alloca"], Rule(_allocate, 0, 1)),
    **dict.fromkeys(["memref.dim", "tensor.dim"], Rule(_dim, 2, 1)),
    "memref.get_global": Rule(_get_global, 0, 1),
}
