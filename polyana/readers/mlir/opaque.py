"""Operations that are not modelled. Each may touch all that it can reach.

That is the tensors that it takes and gives, the buffers among its operands and, unless its
dialect is known to keep to those, `WORLD`: state outside the kernel, every global, and every
buffer that has escaped to it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from polyana.ir.expressions import Opaque, Ref
from polyana.ir.nodes import WORLD, If
from polyana.passes.folding import ZERO
from polyana.readers.mlir.bufferization import unknown_tensor
from polyana.readers.mlir.builder import Builder
from polyana.readers.mlir.handles import Handle, Unresolved, View
from polyana.readers.mlir.syntax.tree import Block, Operation, Region, Value, descendants

_KEEP_TO_OPERANDS = (
    *("affine.", "arith.", "complex.", "index.", "linalg.", "math.", "memref.", "tensor."),
    *("tosa.", "ub.", "vector.", "llvm.mlir.", "gpu.thread_id", "gpu.block_", "gpu.grid_dim"),
    *("llvm.fadd", "llvm.fsub", "llvm.fmul", "llvm.fdiv", "llvm.fneg", "llvm.intr.fmuladd"),
    "builtin.unrealized_conversion_cast",
)
_REACH_FURTHER = ("vector.print", "memref.extract_aligned_pointer_as_index", "llvm.mlir.addressof")
_CONTROL = ("scf.", "cf.br", "cf.cond_br", "cf.switch", "llvm.br", "llvm.cond_br")
_TERMINATORS = ("yield", "return", "terminator")
_RUN_ONCE = ("scf.index_switch", "scf.execute_region", "memref.alloca_scope", "scf.if")


def opaque(b: Builder, op: Operation) -> None:
    inner = list(descendants(op.children()))
    # Regions that only compute values, as in `linalg.generic`, are part of their operation.
    enters = not all(_is_pure(b, x) or _only_jumps(x) for x in inner)
    operands = [*op.operands, *(() if enters else _captured(op, inner))]
    handles = _handles(b, operands)
    tensors = {x: b.handle(x) for x in operands if x.type.kind == "tensor" and x in b.values}
    inputs = (
        Opaque(x.name, tensors[x].inputs) if x in tensors else b.scalar(x)
        for x in dict.fromkeys(operands)
    )
    effect = Opaque(op.name, tuple(inputs))
    if not (enters or handles or tensors) and _is_pure(b, op):
        for result in op.results:
            b.define(op, result, replace(effect, dtype=result.type.dtype))
        return
    arrays = [name for handle in handles for name in handle.arrays]
    points = any(result.type.may_point for result in op.results)
    if op.name.startswith(_CONTROL):
        arrays = []
    elif points or not _keeps_to_operands(op):
        arrays.append(WORLD)
    if WORLD in arrays or op.name.startswith(_CONTROL) or enters:
        for handle in handles:
            b.escape(handle)
    reads = b.whole(*arrays, *(name for handle in tensors.values() for name in handle.arrays))
    effect = replace(effect, reads=reads, writes=writable(b, b.whole(*arrays)))
    if not enters and all(result.type.kind == "tensor" for result in op.results):
        made = tuple(ref for result in op.results for ref in unknown_tensor(b, result))
        return b.emit(op, (), (replace(effect, writes=effect.writes + made),))
    state = b.cell(op.results[0].name if op.results else f"%{op.name}", _dtype(op))
    b.emit(op, (state,), (effect,))
    if enters:
        blocks = [block for region in op.regions for block in _ordered(region)]
        repeats = op.name not in _RUN_ONCE or any(map(_jumps_back, op.regions))
        # Between its regions, the operation may do again whatever it can do.
        again = replace(effect, operands=(state, *effect.operands))
        _in_any_order(b, op, blocks, state, again if repeats else None)
    unknown(b, op.results, state)


def unstructured(b: Builder, op: Operation, region: Region) -> Ref:
    """Lower a function's body of several blocks. Gives the cell that its jumps write."""
    state = b.cell("%branch", None)
    _block(b, region[0], state)
    again = Opaque("branch", (state,)) if _jumps_back(region) else None
    _in_any_order(b, op, _ordered(region)[1:], state, again)
    return state


def unknown(b: Builder, values: Iterable[Value], state: Ref) -> None:
    """Values of which nothing is known but that they follow from `state`."""
    for value in values:
        if value.type.may_point:
            b.values[value] = Unresolved((WORLD,), (state,))
        elif value.type.kind == "tensor" and value.owner:
            b.emit(value.owner, (), (Opaque(value.name, (state,), (), unknown_tensor(b, value)),))
        elif value.type.dtype == b.arrays[state.array].dtype:
            b.values[value] = state
        else:
            b.values[value] = Opaque(value.name, (state,), dtype=value.type.dtype)


def writable(b: Builder, refs: Iterable[Ref]) -> tuple[Ref, ...]:
    return tuple(ref for ref in refs if b.arrays[ref.array].contents is None)


def _dtype(op: Operation) -> str | None:
    return op.results[0].type.dtype if len(op.results) == 1 else None


def _handles(b: Builder, values: Iterable[Value]) -> list[Handle]:
    return [
        b.handle(value)
        for value in values
        if value.type.kind == "memref"
        or (value.type.may_point and isinstance(b.values.get(value), View | Unresolved))
    ]


def _keeps_to_operands(op: Operation) -> bool:
    return op.name.startswith(_KEEP_TO_OPERANDS) and op.name not in _REACH_FURTHER


def _is_pure(b: Builder, op: Operation) -> bool:
    return (
        _keeps_to_operands(op)
        and not op.name.startswith(("affine.for", "affine.parallel"))
        and not _handles(b, op.operands)
        and not any(value.type.kind in ("memref", "tensor") for value in op.results)
    )


def _only_jumps(op: Operation) -> bool:
    if op.results or op.regions or any(value.type.kind == "memref" for value in op.operands):
        return False
    return op.name.endswith(_TERMINATORS)


def _captured(op: Operation, inner: Sequence[Operation]) -> list[Value]:
    return [v for x in inner for v in x.operands if not op.offset <= v.offset < op.stop]


def _successors(block: Block) -> tuple[str, ...]:
    return block.operations[-1].successors if block.operations else ()


def _ordered(region: Region) -> Region:
    """The blocks in reverse postorder: each comes after those it needs values of."""
    waiting = {block.label: block for block in region[1:]}
    stack, done = [(block, iter(_successors(block))) for block in region[:1]], []
    while stack:
        labels = stack[-1][1]
        if following := next((waiting.pop(x) for x in labels if x in waiting), None):
            stack.append((following, iter(_successors(following))))
        else:
            done.append(stack.pop()[0])
    # An operation that is not modelled may enter its region at any block.
    return [*reversed(done), *waiting.values()]


def _jumps_back(region: Region) -> bool:
    seen = set()
    for block in _ordered(region):
        seen.add(block.label)
        if not seen.isdisjoint(_successors(block)):
            return True
    return False


def _in_any_order(
    b: Builder, op: Operation, blocks: Sequence[Block], state: Ref, again: Opaque | None
) -> None:
    """Each block may or may not run. With `again`, that happens any number of times."""

    def guarded() -> None:
        for block in blocks:
            with b.nested() as body:
                unknown(b, block.arguments, state)
                _block(b, block, state)
            test = Opaque(block.label or op.name, (state,), dtype="bool")
            b.body.append(If(test, tuple(body), (), b.location(op)))

    if again is None:
        return guarded()
    with b.loop(op, "repeat", ZERO, Opaque(op.name, dtype="int64"), 1, repeats=True):
        guarded()
        b.emit(op, (state,), (again,))


def _block(b: Builder, block: Block, state: Ref) -> None:
    if not block.operations:
        return
    *rest, last = block.operations
    b.lower(rest)
    jumps = last.name.endswith(_TERMINATORS) or last.name.startswith((*_CONTROL[1:], "scf.cond"))
    if last.regions or last.results or not jumps:
        b.lower([last])
    for handle in _handles(b, last.operands) if jumps or last.successors else ():
        b.escape(handle)
    b.emit(last, (state,), (Opaque(last.name, b.scalars(last.operands)),))
