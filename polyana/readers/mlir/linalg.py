"""Structured operations: a box of iterations, a map from it to each operand, and a body."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from polyana.affine.expr import AffineExpr, Dim
from polyana.ir.expressions import Expr, Literal, Parameter, Ref
from polyana.readers.mlir import arithmetic
from polyana.readers.mlir.bufferization import (
    Assignment,
    element,
    for_each,
    fresh,
    successor,
    view_of,
)
from polyana.readers.mlir.builder import Builder, Rule
from polyana.readers.mlir.control import lower_block
from polyana.readers.mlir.handles import View
from polyana.readers.mlir.indexing import results_of
from polyana.readers.mlir.opaque import opaque
from polyana.readers.mlir.payloads import payload_of
from polyana.readers.mlir.syntax.named import LAYOUTS, STRUCTURED, Layout
from polyana.readers.mlir.syntax.tree import Block, Map, Operation, Value, descendants

_SHAPED = ("tensor", "memref")
_STRAIGHT = ("arith.", "math.", "index.", "linalg.index", "linalg.yield", "affine.apply")
_MAY_SKIP_AN_OPERAND = ("arith.select", "arith.andi", "arith.ori")


def _rank(value: Value) -> int:
    return len(value.type.shape or ()) if value.type.kind in _SHAPED else 0


def _outputs(b: Builder, op: Operation) -> int:
    if "operandSegmentSizes" in op.attributes:
        count = [0, *b.file.integers(op, "operandSegmentSizes")][-1]
    else:
        count = len(op.operands) // 2 if op.name == "linalg.reduce" else 1
    if not 0 <= count <= len(op.operands) or (count != 1 and not op.regions):
        raise b.error(op, f"{op.name} cannot have {count} outputs")
    return count


def _maps(b: Builder, op: Operation, operands: Sequence[Value], outputs: int) -> list[Map]:
    name = op.name.removeprefix("linalg.")
    if "indexing_maps" in op.attributes or name in ("generic", "contract"):
        return b.file.attribute(op, "indexing_maps", list)
    if name in LAYOUTS:
        return _laid_out(b, op, LAYOUTS[name])
    rank = max(map(_rank, operands), default=0)

    def over(dims: Sequence[int]) -> Map:
        return Map(rank, 0, tuple(map(Dim, dims)))

    every, inputs = over(range(rank)), len(operands) - outputs
    if name == "transpose":
        order = b.file.integers(op, "permutation")
        if sorted(order) != list(range(rank)):
            raise b.error(op, f"{op.name} needs a permutation of the dimensions")
        return [over([order.index(k) for k in range(rank)]), every]
    if name in ("reduce", "broadcast"):
        rest = over([k for k in range(rank) if k not in b.file.integers(op, "dimensions")])
        return [every] * inputs + [rest] * outputs if name == "reduce" else [rest, every]
    return [every if _rank(x) else over(()) for x in operands]


def _laid_out(b: Builder, op: Operation, layout: Layout) -> list[Map]:
    dims = {letter: Dim(k) for k, letter in enumerate(layout.loops)}
    image: dict[str, AffineExpr] = dict(dims)
    sliding = [x for x in layout.operands[0] if x in "dhw"] if layout.slides else []
    strides, dilations = (
        b.file.integers(op, key) if key in op.attributes else [1] * len(sliding)
        for key in ("strides", "dilations")
    )
    if not len(strides) == len(dilations) == len(sliding):
        raise b.error(op, f"{op.name} needs {len(sliding)} strides and dilations")
    for x, stride, dilation in zip(sliding, strides, dilations):
        image[x] = dims[x] * stride + dims[x.upper()] * dilation
    return [
        Map(len(dims), 0, tuple((dims if k else image)[x] for x in letters))
        for k, letters in enumerate(layout.operands)
    ]


def _check(b: Builder, op: Operation, operands: Sequence[Value], maps: Sequence[object]) -> None:
    if len(maps) != len(operands) or not maps:
        raise b.error(op, f"{op.name} has {len(operands)} operands, but {len(maps)} indexing maps")
    for value, found in zip(operands, maps):
        if not isinstance(found, Map) or found.symbols or found.equalities is not None:
            raise b.error(op, f"the indexing maps of {op.name} must be maps with no symbols")
        if isinstance(maps[0], Map) and found.dims != maps[0].dims:
            raise b.error(op, f"the indexing maps of {op.name} differ in their dims")
        if len(found.results) != _rank(value):
            problem = f"{value.name} has rank {_rank(value)}, where {op.name} needs"
            raise b.error(op, f"{problem} rank {len(found.results)}")


def _sizes(
    b: Builder, op: Operation, views: Sequence[View | None], maps: Sequence[Map]
) -> list[Expr]:
    """A loop is as long as each dimension that it alone indexes, so their sizes are one."""
    sizes = []
    for dim in map(Dim, range(maps[0].dims)):
        along = [
            (view, k)
            for view, found in zip(views, maps)
            for k, result in enumerate(found.results)
            if view and result == dim
        ]
        if not along:
            raise b.error(op, f"no operand of {op.name} gives the size of the loop {dim}")
        known = [x for view, k in along if (x := view.shape[k] or b.arrays[view.array].shape[k])]
        constants = list(dict.fromkeys(x.value for x in known if isinstance(x, Literal)))
        if constants[1:]:
            raise b.error(op, f"the operands of {op.name} give {dim} the sizes {constants}")
        sizes.append(
            size := Literal(constants[0]) if constants else [*known, None][0] or b.extent(*along[0])
        )
        for view, k in along if b.body is b.top and isinstance(size, Parameter) else ():
            array = b.arrays[view.array]
            if not (view.shape[k] or array.shape[k]) and array.storage == "argument":
                shape = (*array.shape[:k], size, *array.shape[k + 1 :])
                b.arrays[array.name] = replace(array, shape=shape)
    return sizes


def _structured(b: Builder, op: Operation) -> None:
    operands, count = op.operands, _outputs(b, op)
    if any(
        (x.type.kind in _SHAPED and not view_of(b, x)) or x.type.kind == "other" for x in operands
    ):
        return opaque(b, op)
    if not op.regions and not all((x.type.element or x.type).number for x in operands):
        return opaque(b, op)
    outputs = operands[len(operands) - count :]
    if [x.type.name for x in op.results] != [
        x.type.name for x in outputs if x.type.kind != "memref"
    ]:
        raise b.error(op, f"{op.name} must give one result for each output that is a tensor")
    if any(x.type.kind not in _SHAPED for x in outputs):
        raise b.error(op, f"the outputs of {op.name} must be tensors or memrefs")
    maps = _maps(b, op, operands, count)
    _check(b, op, operands, maps)
    block = _body(b, op)
    views = [view_of(b, x) for x in operands]
    sizes, results, targets = _sizes(b, op, views, maps), iter(op.results), []
    for k, output in enumerate(outputs, len(operands) - count):
        view = views[k]
        assert view
        if output.type.kind == "tensor":
            is_read = k < len(block.arguments) and bool(block.arguments[k].users)
            is_covered = sorted(map(str, maps[k].results)) == sorted(
                f"d{n}" for n in range(len(sizes))
            )
            view = views[k] = successor(b, op, output, next(results), is_read or not is_covered)
        elif b.arrays[view.array].contents is not None:
            raise b.error(op, f"{output.name} is a constant, which cannot be written")
        targets.append((view, maps[k]))
    _nest(b, op, block, sizes, list(zip(operands, views, maps)), targets)


def _body(b: Builder, op: Operation) -> Block:
    if not op.regions:
        return payload_of(b, op, op.operands)
    # The region of `linalg.map` took no argument for the output before MLIR 22.
    counts = len(op.operands), len(op.operands) - (op.name == "linalg.map")
    if (
        len(op.regions) > 1
        or len(op.regions[0]) != 1
        or len(op.regions[0][0].arguments) not in counts
    ):
        raise b.error(op, f"the region of {op.name} must be one block with {counts[0]} arguments")
    return op.regions[0][0]


def _nest(
    b: Builder,
    op: Operation,
    block: Block,
    sizes: Sequence[Expr],
    sources: Sequence[tuple[Value, View | None, Map]],
    targets: Sequence[tuple[View, Map]],
) -> None:
    # Elements are loaded before the body runs. In plain arithmetic nothing can tell.
    is_plain = all(
        x.name.startswith(_STRAIGHT) and x.name not in _MAY_SKIP_AN_OPERAND
        for x in descendants(block.operations)
    )

    def body(indices: Sequence[Expr]) -> Assignment:
        b.iterators[op] = indices
        for argument, (operand, view, found) in zip(block.arguments, sources):
            if argument.type.conflicts(
                operand.type.element if view and operand.type.element else operand.type
            ):
                raise b.error(op, f"{argument.name} is no element of {operand.name}")
            value = (
                element(b, view, results_of(b, op, found, indices)) if view else b.scalar(operand)
            )
            loads = view and argument.users and not is_plain and isinstance(value, Ref)
            b.values[argument] = b.saved(op, argument, value) if loads else value
        elements = [Value("%", op.offset, x.type.element or x.type) for x, _, _ in sources]
        _, yielded = lower_block(b, block, elements[len(elements) - len(targets) :])
        cells = [Ref(view.array, view.at(results_of(b, op, x, indices))) for view, x in targets]
        return cells, b.scalars(yielded)

    for_each(b, op, sizes, body)


def _index(b: Builder, op: Operation) -> None:
    owner = op.parent
    while owner and not owner.name.startswith("linalg."):
        owner = owner.parent
    if owner not in b.iterators:  # that operation is not modelled
        return opaque(b, op)
    indices, position = b.iterators[owner], b.file.integer(op, "dim")
    if not 0 <= position < len(indices):
        raise b.error(op, f"{owner.name} has no loop {position}")
    b.values[op.results[0]] = indices[position]


def _on_elements(rule: Rule) -> Rule:
    """Arithmetic on tensors works on each element."""

    def lower(b: Builder, op: Operation) -> None:
        result = op.results[0]
        if result.type.kind != "tensor":
            return rule.lower(b, op)
        operands, views = [*op.operands, result], [view_of(b, x) for x in op.operands]
        if not any(views) or any(
            x.type.kind != "number" and not y for x, y in zip(operands, views)
        ):
            return opaque(b, op)
        maps = _maps(b, op, operands, 1)
        _check(b, op, operands, maps)
        sizes = _sizes(b, op, views, maps)
        target = fresh(b, result, sizes)
        sources = list(zip(operands, [*views, target], maps))
        _nest(b, op, payload_of(b, op, operands), sizes, sources, [(target, maps[-1])])

    return rule._replace(lower=lower)


RULES = {
    **dict.fromkeys(STRUCTURED, Rule(_structured, regions=None)),
    **{name: _on_elements(rule) for name, rule in arithmetic.RULES.items() if rule.least_operands},
    "linalg.index": Rule(_index, 0, 1),
}
