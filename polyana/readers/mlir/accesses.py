"""Loads, stores and transfers. Each is a statement of its own."""

from __future__ import annotations

from collections.abc import Sequence

from polyana.affine.expr import Constant, Dim
from polyana.ir.dense import first_of
from polyana.ir.expressions import Expr, Literal, Opaque, Ref
from polyana.passes.folding import ZERO
from polyana.readers.mlir.arithmetic import literal
from polyana.readers.mlir.bufferization import element, view_of
from polyana.readers.mlir.buffers import table
from polyana.readers.mlir.builder import Builder, Rule
from polyana.readers.mlir.handles import View
from polyana.readers.mlir.indexing import applied, indices, mixed
from polyana.readers.mlir.opaque import opaque, writable
from polyana.readers.mlir.syntax.tree import Map, Number, Operation, Type, Value
from polyana.readers.mlir.views import extents


def _rank(b: Builder, op: Operation, memref: Value) -> int:
    if memref.type.kind != "memref" or memref.type.shape is None:
        raise b.error(op, f"{op.name} needs a memref with a rank, but {memref.name} is not one")
    return len(memref.type.shape)


def _subscripts(
    b: Builder, op: Operation, operands: Sequence[Value], key: str = "map"
) -> list[Expr]:
    """Those of the memref that `operands` start with."""
    memref, *rest = operands
    found = applied(b, op, key, rest) if op.name[0] == "a" else list(indices(b, op, rest))
    if len(found) != (rank := _rank(b, op, memref)):
        raise b.error(op, f"{memref.name} has rank {rank}, but {len(found)} subscripts")
    return found


def _cells(
    b: Builder, memref: Value, starts: Sequence[Expr], lengths: Sequence[Expr] | None
) -> tuple[tuple[Ref, ...], bool]:
    """The cells of a block of `memref`, and whether it is exactly those."""
    handle = b.handle(memref)
    if isinstance(handle, View) and lengths is not None and (box := handle.box(starts, lengths)):
        return box, True
    return b.whole(*handle.arrays), False


def _lengths(memref: Value, vector: Type, rank: int) -> list[Expr] | None:
    """A vector lies along the last dimensions. None for one of scalable size."""
    shape = (
        ()
        if memref.type.element and vector.name == memref.type.element.name
        else vector.shape or ()
    )
    if None in shape or len(shape) > rank:
        return None
    return [Literal(n or 0) for n in (1,) * (rank - len(shape)) + shape]


def _block(
    b: Builder,
    op: Operation,
    memref: Value,
    starts: Sequence[Expr],
    lengths: Sequence[Expr] | None,
    full: bool = True,
) -> None:
    """Emit a read or a write of a block. Unless it is `full`, some cells may be left out."""
    cells, exact = _cells(b, memref, starts, lengths)
    # Subscripts that the cells leave out must still be computed first.
    others = [x for x in op.operands if not exact or x.type.name != "index"]
    inputs = b.scalars(x for x in others if x is not memref) + b.handle(memref).inputs
    if op.results:
        result = op.results[0]
        read = Opaque(op.name, inputs, cells, (), result.type.dtype, exact and full)
        b.values[result] = b.saved(op, result, read)
    else:
        b.emit(op, (), (Opaque(op.name, inputs, (), writable(b, cells), None, exact and full),))


def _is_plain(memref: Value, value: Value) -> bool:
    """Whether `value` is one element of `memref`."""
    return memref.type.element is not None and value.type.name == memref.type.element.name


def _load(b: Builder, op: Operation) -> None:
    memref, result = op.operands[0], op.results[0]
    subscripts, handle = _subscripts(b, op, op.operands), b.handle(memref)
    if isinstance(handle, View) and not handle.width and _is_plain(memref, result):
        cell = Ref(handle.array, handle.at(subscripts))
        loaded = b.saved(op, result, cell)
        # An entry of a small table stays in sight of the subscripts that use it.
        known = Ref(handle.array) in b.ranges
        b.values[result] = b.bounded(op, result, cell) if known else loaded
    else:
        _block(b, op, memref, subscripts, _lengths(memref, result.type, len(subscripts)))


def _store(b: Builder, op: Operation) -> None:
    value, memref = op.operands[:2]
    subscripts, handle = _subscripts(b, op, op.operands[1:]), b.handle(memref)
    if isinstance(handle, View) and b.arrays[handle.array].contents is not None:
        raise b.error(op, f"{memref.name} is a constant, which cannot be written")
    if value.type.may_point:
        b.escape(b.handle(value))
    if isinstance(handle, View) and not handle.width and _is_plain(memref, value):
        b.emit(op, (Ref(handle.array, handle.at(subscripts)),), (b.scalar(value),))
    else:
        _block(b, op, memref, subscripts, _lengths(memref, value.type, len(subscripts)))


def _transfer(b: Builder, op: Operation) -> None:
    reads = op.name.endswith("read")
    memref, *rest = op.operands[not reads :]
    if memref.type.kind != "memref" or len(op.results) != reads:
        return opaque(b, op)
    vector, rank = (op.results if reads else op.operands)[0].type, _rank(b, op, memref)
    starts = _subscripts(b, op, [memref, *rest[:rank]])
    lengths, order = _lengths(memref, vector, rank), op.attributes.get("permutation_map")
    if memref.type.element is None or memref.type.element.kind == "vector":
        lengths = None
    elif isinstance(order, Map) and vector.shape and None not in vector.shape:
        along = dict(zip(order.results, vector.shape))
        lengths = [Literal(along.get(Dim(k)) or 1) for k in range(rank)]
        lengths = lengths if all(isinstance(x, Dim | Constant) for x in along) else None
    flags = op.attributes.get("in_bounds")
    inside = isinstance(flags, list) and all(
        isinstance(x, Number) and x.text == "true" for x in flags
    )
    _block(b, op, memref, starts, lengths, full=inside and len(rest) == rank + reads)


def _extract_from_tensor(b: Builder, op: Operation) -> None:
    view, result = view_of(b, op.operands[0]), op.results[0]
    if view is None:
        return opaque(b, op)
    subscripts = indices(b, op, op.operands[1:])
    if len(subscripts) != len(view.shape):
        raise b.error(
            op, f"{op.operands[0].name} has rank {len(view.shape)}, not {len(subscripts)}"
        )
    if b.arrays[view.array].contents is None:
        b.values[result] = b.saved(op, result, element(b, view, subscripts))
    else:
        b.define(op, result, element(b, view, subscripts))


def _extract_from_vector(b: Builder, op: Operation) -> None:
    """Only the entries of a constant are known."""
    source, result = op.operands[0], op.results[0]
    owner = source.owner
    dense = b.file.dense(owner.attributes.get("value")) if owner else None
    if not (owner and dense and owner.name == "arith.constant" and result.type.dtype):
        return opaque(b, op)
    subscripts = tuple(mixed(b, op, ["static_position"], 1)[0])
    if len(subscripts) != len(dense.shape):
        raise b.error(op, f"{source.name} has rank {len(dense.shape)}, not {len(subscripts)}")
    if dense.is_splat:
        b.values[result] = literal(first_of(dense), result.type)
    else:
        view = table(b, owner, source.name[1:], source.type, dense)
        b.define(op, result, Ref(view.array, subscripts))


def _all_of(b: Builder, memref: Value) -> tuple[Ref, ...]:
    view = b.handle(memref)
    sizes = extents(b, view) if isinstance(view, View) and view.subscripts is not None else None
    return _cells(b, memref, [ZERO] * len(sizes or ()), sizes)[0]


def _copy(b: Builder, op: Operation) -> None:
    source, target = (_all_of(b, memref) for memref in op.operands[:2])
    b.emit(op, (), (Opaque(op.name, b.scalars(op.operands), source, writable(b, target)),))


def _dma(b: Builder, op: Operation) -> None:
    """A transfer may move its data at any time from its start until the wait on its tag."""
    keys = ["src_map", "dst_map", "tag_map"] if op.name.endswith("start") else ["tag_map"]
    memrefs = [x for x in op.operands if x.type.kind == "memref"]
    if len(memrefs) < len(keys):  # an operation that is not modelled gave one, of no stated type
        memrefs = [x for x in op.operands if x.type.may_point]
    if len(memrefs) != len(keys):
        raise b.error(op, f"{op.name} takes {len(keys)} memrefs")
    rest = op.operands
    for key in keys if op.name[0] == "a" else ():
        found = b.file.attribute(op, key, Map)
        count = 1 + found.dims + found.symbols
        if len(rest) <= count:
            raise b.error(op, f"{op.name} has too few operands")
        _subscripts(b, op, rest[:count], key)
        rest = rest[count:]
    *data, tags = (b.handle(memref).arrays for memref in memrefs)
    sources, targets = data or ((), ())
    for tag in tags:
        reads, writes = b.transfers.setdefault(tag, ([], []))
        reads += [name for name in sources if name not in reads]
        writes += [name for name in targets if name not in writes]
    touched = b.whole(*sources, *tags), writable(b, b.whole(*targets, *tags))
    b.emit(op, (), (Opaque(op.name, b.scalars(op.operands), *touched),))


def _prefetch(b: Builder, op: Operation) -> None:
    """It changes no value, so it is only checked."""
    _subscripts(b, op, op.operands)


def _nothing(b: Builder, op: Operation) -> None:
    pass


RULES = {
    **dict.fromkeys(
        ["affine.load", "memref.load", "affine.vector_load", "vector.load"], Rule(_load, 1, 1)
    ),
    **dict.fromkeys(
        ["affine.store", "memref.store", "affine.vector_store", "vector.store"], Rule(_store, 2, 0)
    ),
    **dict.fromkeys(["vector.transfer_read", "vector.transfer_write"], Rule(_transfer, 2)),
    "tensor.extract": Rule(_extract_from_tensor, 1, 1),
    "vector.extract": Rule(_extract_from_vector, 1, 1),
    **{f"{x}.dma_{y}": Rule(_dma, 2, 0) for x in ("affine", "memref") for y in ("start", "wait")},
    **dict.fromkeys(["memref.dealloc", "memref.prefetch"], Rule(_nothing, 1, 0)),
    "affine.prefetch": Rule(_prefetch, 1, 0),
    "memref.copy": Rule(_copy, 2, 0),
}
