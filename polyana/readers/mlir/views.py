"""Views of buffers: each is its source's subscripts in terms of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from polyana.affine.expr import Dim
from polyana.ir.expressions import Expr, Literal, Opaque
from polyana.passes.folding import ONE, ZERO, constant, larger_than, on_integers
from polyana.readers.mlir.builder import Builder, Rule
from polyana.readers.mlir.handles import Handle, Unresolved, View, axes
from polyana.readers.mlir.indexing import indices, mixed
from polyana.readers.mlir.integers import collected, delinearized, linearized
from polyana.readers.mlir.syntax.tree import Map, Operation

Shape = Sequence[int | None]
_LARGEST_VIEW = 150
_LAYOUT = ("static_offsets", "static_sizes", "static_strides")


def either(b: Builder, op: Operation, handles: Sequence[Handle], *inputs: Expr) -> Unresolved:
    """Some part of one of `handles`, as chosen by `inputs`."""
    arrays = dict.fromkeys(name for handle in handles for name in handle.arrays)
    inputs = tuple(dict.fromkeys((*inputs, *(x for handle in handles for x in handle.inputs))))
    if larger_than(16, *inputs):
        inputs = (b.saved(op, op.results[0], Opaque(op.name, inputs)),)
    return Unresolved(tuple(arrays), inputs)


def choose(b: Builder, op: Operation) -> None:
    """`arith.select` of two buffers."""
    first, second = map(b.handle, op.operands[1:])
    chosen = first if first == second else either(b, op, [first, second], b.scalar(op.operands[0]))
    b.values[op.results[0]] = chosen


def extents(b: Builder, view: View, positions: Sequence[int] | None = None) -> list[Expr]:
    return [b.extent(view, k) for k in (range(len(view.shape)) if positions is None else positions)]


def _derived(source: View, shape: Sequence[Expr], subscripts: Sequence[Expr]) -> View:
    return source._replace(shape=tuple(shape), subscripts=source.at(subscripts))


def filled(b: Builder, op: Operation, shape: Shape, sizes: Sequence[Expr]) -> list[Expr]:
    """`shape`, with `sizes` for its dynamic extents."""
    if len(sizes) != shape.count(None):
        raise b.error(op, f"the type has {shape.count(None)} dynamic sizes, not {len(sizes)}")
    rest = iter(sizes)
    return [next(rest) if n is None else Literal(n) for n in shape]


def _cast(b: Builder, op: Operation, source: View, shape: Shape) -> View | None:
    if len(shape) != len(source.shape):
        return None
    return source._replace(
        shape=tuple(old if n is None else Literal(n) for old, n in zip(source.shape, shape))
    )


def sliced(b: Builder, op: Operation, source: View, shape: Shape, skip: int = 1) -> View:
    """The part of `source` that `op` states after its first `skip` operands."""
    offsets, sizes, strides = mixed(b, op, _LAYOUT, skip)
    if not len(offsets) == len(sizes) == len(strides) == len(source.shape):
        raise b.error(op, f"{op.name} needs {len(source.shape)} offsets, sizes and strides")
    kept: list[Expr] = []
    own, subscripts = axes(len(shape)), []
    for offset, size, stride, static in zip(
        offsets, sizes, strides, b.file.integers(op, "static_sizes")
    ):
        # The only index of a unit dimension is 0, so it matters not which ones are dropped.
        if len(kept) < len(shape) and (static != 1 or shape[len(kept)] == 1):
            offset = on_integers("+", offset, on_integers("*", own[len(kept)], stride))
            kept.append(size)
        elif static != 1:
            break
        subscripts.append(offset)
    if len(kept) != len(shape) or len(subscripts) != len(offsets):
        raise b.error(op, f"the sizes of {op.name} do not match its type")
    return _derived(source, kept, subscripts)


def _groups(b: Builder, op: Operation, count: int, rank: int) -> list[list[int]]:
    """The `count` runs of dimensions that the `rank` ones of the larger type fall into."""
    groups = [
        b.file.integers(op, "reassociation", group)
        for group in b.file.attribute(op, "reassociation", list)
    ]
    covered = [k for group in groups for k in group] == list(range(rank))
    if len(groups) != count or (groups and not (covered and all(groups))):
        raise b.error(op, f"the groups of {op.name} do not match its types")
    return groups


def _product(factors: Sequence[Expr]) -> Expr:
    return reduce(lambda a, b: on_integers("*", a, b), factors, ONE)


def _expand(b: Builder, op: Operation, source: View, shape: Shape) -> View | None:
    groups, own = _groups(b, op, len(source.shape), len(shape)), axes(len(shape))
    if "static_output_shape" in op.attributes:
        (sizes,) = mixed(b, op, ["static_output_shape"], 1)
    elif None not in shape:
        sizes = filled(b, op, shape, [])
    else:
        return None
    if len(sizes) != len(shape):
        raise b.error(op, f"the sizes of {op.name} do not match its type")
    subscripts = [linearized([own[k] for k in ks], [sizes[k] for k in ks[1:]]) for ks in groups]
    return _derived(source, sizes, subscripts)


def _collapse(b: Builder, op: Operation, source: View, shape: Shape) -> View | None:
    groups = _groups(b, op, len(shape), len(source.shape))
    subscripts = [
        part
        for index, group in zip(axes(len(shape)), groups)
        for part in delinearized(index, extents(b, source, group[1:]))
    ]
    sizes = [_product(extents(b, source, group)) for group in groups]
    return _derived(source, sizes, subscripts or [ZERO] * len(source.shape))


def _at_position(b: Builder, source: View, sizes: Sequence[Expr], position: Expr) -> View:
    """A view whose elements are at a row-major `position` in `source`."""
    inner = extents(b, source, range(1, len(source.shape)))
    return _derived(source, sizes, delinearized(position, inner) if source.shape else [])


def _reshape(b: Builder, op: Operation, source: View, shape: Shape) -> View | None:
    if shape.count(None) > 1 or 0 in shape:
        return None
    known = _product([Literal(n) for n in shape if n is not None])
    rest = [
        on_integers("floordiv", _product(extents(b, source)), known) for n in shape if n is None
    ]
    sizes = filled(b, op, shape, rest)
    return _at_position(b, source, sizes, linearized(axes(len(shape)), sizes[1:]))


def _reinterpret(b: Builder, op: Operation, source: View, shape: Shape) -> View | None:
    """The new layout counts from the start of the buffer, whatever part `source` is."""
    offsets, sizes, strides = mixed(b, op, _LAYOUT, 1)
    if len(offsets) != 1 or not len(sizes) == len(strides) == len(shape):
        raise b.error(op, f"{op.name} needs one offset, and {len(shape)} sizes and strides")
    if source.width or source.array in b.strided:
        return None
    buffer = View(source.array, b.arrays[source.array].shape)
    own, inner = axes(len(shape)), extents(b, buffer, range(1, len(buffer.shape)))
    natural = [_product(inner[k:]) for k in range(len(buffer.shape))]
    if constant(offsets[0]) == 0 and strides == natural and sizes[1:] == inner:
        return _derived(buffer, sizes, own)
    terms = [on_integers("*", index, stride) for index, stride in zip(own, strides)]
    return _at_position(
        b, buffer, sizes, reduce(lambda a, b: on_integers("+", a, b), terms, offsets[0])
    )


def _of_bytes(b: Builder, op: Operation, source: View, shape: Shape) -> View | None:
    shift, *dynamic = indices(b, op, op.operands[1:])
    sizes, element = filled(b, op, shape, dynamic), op.results[0].type.element
    number = element.number if element else None
    contiguous = source.subscripts is None and len(source.shape) == 1
    if not contiguous or number is None or number.size not in (1, 2, 4, 8):
        return None
    position = on_integers("*", linearized(axes(len(shape)), sizes[1:]), Literal(number.size))
    return _derived(source, sizes, [on_integers("+", shift, position)])._replace(width=number.size)


def _transpose(b: Builder, op: Operation, source: View, shape: Shape) -> View | None:
    results = b.file.attribute(op, "permutation", Map).results
    order = [x.position if isinstance(x, Dim) else -1 for x in results]
    if sorted(order) != list(range(len(source.shape))) or len(order) != len(shape):
        raise b.error(op, f"{op.name} needs a permutation of the dimensions")
    own = axes(len(shape))
    subscripts = [own[order.index(k)] for k in range(len(order))]
    return _derived(source, extents(b, source, order), subscripts)


def _rule(derive: Callable[[Builder, Operation, View, Shape], View | None], least: int = 1) -> Rule:
    def lower(b: Builder, op: Operation) -> None:
        source, result = b.handle(op.operands[0]), op.results[0]
        if result.type.kind != (kind := op.name.partition(".")[0]):
            raise b.error(op, f"{op.name} must give a {kind}, not {result.type.name}")
        view = None
        if isinstance(source, View):
            if result.type.shape is not None:
                view = derive(b, op, source, result.type.shape)
            elif derive is _cast:
                view = source
        if view and view.subscripts:
            subscripts = [
                collected(x, "int64") if larger_than(16, x) else x for x in view.subscripts
            ]
            view = view._replace(subscripts=tuple(subscripts))
        if view and larger_than(_LARGEST_VIEW, *(view.subscripts or ()), *filter(None, view.shape)):
            view = None
        b.values[result] = view or either(b, op, [source], *b.scalars(op.operands[1:]))

    return Rule(lower, least, 1)


def _assume_alignment(b: Builder, op: Operation) -> None:
    """It gave no result before MLIR 21."""
    for result in op.results:
        b.values[result] = b.handle(op.operands[0])


RULES = {
    **dict.fromkeys(["memref.cast", "memref.memory_space_cast", "tensor.cast"], _rule(_cast)),
    **dict.fromkeys(["memref.subview", "tensor.extract_slice"], _rule(sliced)),
    **dict.fromkeys(["memref.expand_shape", "tensor.expand_shape"], _rule(_expand)),
    **dict.fromkeys(["memref.collapse_shape", "tensor.collapse_shape"], _rule(_collapse)),
    "memref.reshape": _rule(_reshape, 2),
    "memref.reinterpret_cast": _rule(_reinterpret),
    "memref.view": _rule(_of_bytes, 2),
    "memref.transpose": _rule(_transpose),
    "memref.assume_alignment": Rule(_assume_alignment, 1),
}
