"""Loops and branches of `affine` and `scf`, and the values that they carry and give."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from math import inf

from polyana.ir.expressions import Expr, Literal, Op, Opaque, Ref, subexpressions
from polyana.ir.intervals import type_range
from polyana.ir.nodes import WORLD, If
from polyana.ir.piecewise import Scope
from polyana.ir.types import is_float
from polyana.passes.folding import constant, extremum
from polyana.readers.mlir.arithmetic import as_unsigned, binary, literal
from polyana.readers.mlir.bufferization import (
    assign,
    fresh,
    keeps_its_shape,
    own,
    successor,
    view_of,
)
from polyana.readers.mlir.buffers import static
from polyana.readers.mlir.builder import Builder, Rule
from polyana.readers.mlir.handles import Handle, Unresolved
from polyana.readers.mlir.indexing import applied, condition, indices, mixed
from polyana.readers.mlir.opaque import opaque
from polyana.readers.mlir.syntax.tree import Block, Map, Operation, Region, Type, Value
from polyana.readers.mlir.views import either

_ENDINGS = (
    *("affine.yield", "scf.yield", "scf.reduce", "scf.reduce.return", "scf.forall.in_parallel"),
    *("memref.alloca_scope.return", "func.return", "gpu.return", "llvm.return"),
    *("linalg.yield", "tensor.yield", "scf.condition"),
)
# In the order that numbers them in the generic form.
_REDUCTIONS = (
    *("addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxs", "maxu"),
    *("minimumf", "minnumf", "mins", "minu", "mulf", "muli", "ori", "xori"),
)
Bounds = tuple[Expr, Expr, Expr]


def lower_block(
    b: Builder, block: Block, results: Sequence[Value] | None
) -> tuple[Operation, list[Value]]:
    """Lower all but the terminator. Gives that, and the values that it has for `results`."""
    operations = block.operations
    ends = bool(operations) and operations[-1].name in _ENDINGS
    last, values = (operations[-1], operations[-1].operands) if ends else (block.owner, [])
    if results is not None:
        check_types(b, last, values, results)
    b.lower(operations[:-1] if ends else operations)
    return last, values


def check_types(b: Builder, op: Operation, given: Sequence[Value], wanted: Sequence[Value]) -> None:
    if len(given) != len(wanted) or any(x.type.conflicts(y.type) for x, y in zip(given, wanted)):
        has, needs = (", ".join(x.type.name for x in values) for values in (given, wanted))
        raise b.error(op, f"{op.name} passes on ({has}) where ({needs}) is needed")


def only_block(b: Builder, op: Operation, region: Region, arguments: int) -> Block:
    block = region[0] if region else Block(op, "", [])
    if len(region) > 1 or len(block.arguments) != arguments:
        raise b.error(op, f"a region of {op.name} must be one block with {arguments} arguments")
    return block


def _open(b: Builder, op: Operation, stack: ExitStack, index: Value, bounds: Bounds) -> None:
    start, stop, step = bounds
    name, size = index.name[1:], constant(step)
    if size is None:
        b.values[index] = stack.enter_context(b.loop(op, name, start, stop, 1, scale=step))
    elif size > 0:
        b.values[index] = stack.enter_context(b.loop(op, name, start, stop, size))
    else:
        raise b.error(op, f"the step of {op.name} must be positive, not {size}")


def assign_cells(b: Builder, op: Operation, cells: Sequence[Ref], values: Sequence[Expr]) -> None:
    """A parallel assignment. It is split into statements unless one reads what another writes."""
    pairs = [(cell, value) for cell, value in zip(cells, values) if cell != value]
    written: set[Expr] = set()
    for cell, value in pairs:
        if written and not written.isdisjoint(subexpressions(value)):
            return b.emit(op, *zip(*pairs))
        written.add(cell)
    for cell, value in pairs:
        b.emit(op, (cell,), (value,))


def _origins(b: Builder, loop: Operation, values: Sequence[Value]) -> list[Handle]:
    """The buffers that the handles `values`, which the loop yields, may stand for."""
    found: list[Handle] = []
    stack, seen = list(values), set(values)
    while stack:
        value = stack.pop()
        op = value.owner
        if op is None or not loop.offset <= value.offset < loop.stop:
            found.append(b.handle(value))
            continue
        inner = [x for x in op.children() if x.name in _ENDINGS]
        sources = [x for y in (op, *inner) for x in y.operands if x.type.may_point]
        follows = op.name.startswith(("affine.", "scf.", "memref.", "arith.select"))
        if not follows or not sources or op.name.endswith(("load", "while", "region")):
            found.append(Unresolved((WORLD,)))
        stack += [x for x in sources if x not in seen]
        seen.update(sources)
    return found


def _sequential(b: Builder, op: Operation, bounds: Bounds, firsts: Sequence[Value]) -> None:
    """A `for`. What it carries lives in cells, which are also its results."""
    check_types(b, op, firsts, op.results)
    block = only_block(b, op, op.regions[0], 1 + len(firsts))
    index, *arguments = block.arguments
    check_types(b, op, firsts, arguments)
    yielded = block.operations[-1].operands if block.operations else []
    tensors = [k for k, x in enumerate(arguments[: len(yielded)]) if x.type.kind == "tensor"]
    if not all(
        view_of(b, firsts[k]) and keeps_its_shape(arguments[k], yielded[k]) for k in tensors
    ):
        return opaque(b, op)
    buffers = [own(b, op.results[k], successor(b, op, firsts[k], arguments[k])) for k in tensors]
    cells = {}
    for k, (argument, first, result) in enumerate(zip(arguments, firsts, op.results)):
        if k in tensors:
            continue
        if argument.type.may_point and yielded[k : k + 1] == [argument]:
            b.values[argument] = b.values[result] = b.handle(first)
            continue
        cells[k] = b.values[argument] = b.values[result] = b.saved(op, argument, b.scalar(first))
        if argument.type.may_point:
            handles = [b.handle(first), *_origins(b, op, yielded[k : k + 1])]
            arrays = tuple(dict.fromkeys(name for handle in handles for name in handle.arrays))
            b.values[argument] = b.values[result] = Unresolved(arrays, (cells[k],))
    with ExitStack() as stack:
        _open(b, op, stack, index, bounds)
        last, values = lower_block(b, block, op.results)
        for k in cells:
            if values[k].type.may_point and WORLD in b.handle(arguments[k]).arrays:
                b.escape(b.handle(values[k]))
        assign(b, last, [values[k] for k in tensors], buffers)
        assign_cells(b, last, list(cells.values()), b.scalars(values[k] for k in cells))


def _bound(b: Builder, op: Operation, key: str, operands: Sequence[Value]) -> Expr:
    results = applied(b, op, key, operands)
    if not results:
        raise b.error(op, f"a bound of {op.name} needs a result")
    return extremum("max" if key.startswith("lower") else "min", *results)


def _inputs(b: Builder, op: Operation, key: str) -> int:
    found = b.file.attribute(op, key, Map)
    return found.dims + found.symbols


def _affine_for(b: Builder, op: Operation) -> None:
    for side in ("lower", "upper"):  # as they were called until MLIR 17
        op.attributes.setdefault(f"{side}BoundMap", op.attributes.get(f"{side}_bound"))
    lower, upper = _inputs(b, op, "lowerBoundMap"), len(op.operands) - len(op.results)
    start = _bound(b, op, "lowerBoundMap", op.operands[:lower])
    stop = _bound(b, op, "upperBoundMap", op.operands[lower:upper])
    _sequential(b, op, (start, stop, Literal(b.file.integer(op, "step"))), op.operands[upper:])


def _scf_for(b: Builder, op: Operation) -> None:
    start, stop, step = b.scalars(op.operands[:3])
    dtype = op.operands[0].type.dtype
    if dtype is None or not dtype.startswith("int"):
        return opaque(b, op)
    # A loop counts in mathematical integers, which is right only while no sign is in doubt.
    if "unsignedCmp" in op.attributes and any(as_unsigned(b, x, dtype) != x for x in (start, stop)):
        return opaque(b, op)
    start, stop = (Literal(x.value) if isinstance(x, Literal) else x for x in (start, stop))
    _sequential(b, op, (start, stop, step), op.operands[3:])


def _identity(kind: str, type: Type) -> Expr:
    if type.dtype is None or kind == "assign":
        return Opaque(kind, dtype=type.dtype)
    if is_float(type.dtype):
        nan = float("nan")
        values = {"mulf": 1.0, "maximumf": -inf, "minimumf": inf, "maxnumf": nan, "minnumf": nan}
        return literal(values.get(kind, 0.0), type)
    low, high = (1, 0) if type.dtype == "bool" else map(int, type_range(type.dtype))
    ones = -1 if type.dtype.startswith("int") else max(low, high)
    integers = {"muli": 1, "andi": ones, "minu": ones, "maxs": low, "mins": high}
    return literal(integers.get(kind, 0), type)


def _reduction(b: Builder, op: Operation, given: object) -> str:
    if not isinstance(given, str):
        given = dict(enumerate(_REDUCTIONS)).get(b.file.integer(op, "reductions", given))
    if given not in _REDUCTIONS:
        raise b.error(op, f"a reduction must be one of {', '.join(_REDUCTIONS)}")
    return str(given)


def _parallel_bounds(b: Builder, op: Operation, side: str, operands: Sequence[Value]) -> list[Expr]:
    results = applied(b, op, f"{side}BoundsMap", operands)
    groups = b.file.integers(op, f"{side}BoundsGroups")
    if sum(groups) != len(results) or min(groups, default=1) < 1:
        raise b.error(op, f"the {side} bounds of {op.name} do not match their groups")
    rest = iter(results)
    return [
        extremum("max" if side == "lower" else "min", *[next(rest) for _ in range(n)])
        for n in groups
    ]


def _open_all(
    b: Builder, op: Operation, stack: ExitStack, columns: Sequence[Sequence[Expr]], more: int = 0
) -> Block:
    """Start a loop for each of the lower bounds, upper bounds and steps.

    The block that they run has `more` arguments after their indices.
    """
    if len(set(map(len, columns))) > 1:
        raise b.error(op, f"{op.name} needs as many lower bounds as upper bounds and steps")
    block = only_block(b, op, op.regions[0], len(columns[0]) + more)
    for index, start, stop, step in zip(block.arguments, *columns):
        _open(b, op, stack, index, (start, stop, step))
    return block


def _affine_parallel(b: Builder, op: Operation) -> None:
    split = _inputs(b, op, "lowerBoundsMap")
    starts = _parallel_bounds(b, op, "lower", op.operands[:split])
    stops = _parallel_bounds(b, op, "upper", op.operands[split:])
    steps = [Literal(step) for step in b.file.integers(op, "steps")]
    kinds = [_reduction(b, op, x) for x in b.file.attribute(op, "reductions", list)]
    if len(kinds) != len(op.results):
        raise b.error(op, f"{op.name} has {len(kinds)} reductions, but {len(op.results)} results")
    cells = [b.saved(op, x, _identity(kind, x.type)) for x, kind in zip(op.results, kinds)]
    b.values.update(zip(op.results, cells))
    with ExitStack() as stack:
        last, values = lower_block(b, _open_all(b, op, stack, (starts, stops, steps)), op.results)
        for cell, kind, value in zip(cells, kinds, values):
            name = kind + "i" if kind[-1] in "su" else kind
            b.emit(last, (cell,), (binary(b, name, cell, b.scalar(value), value.type),))


def _scf_parallel(b: Builder, op: Operation) -> None:
    if any(result.type.may_point or result.type.kind == "tensor" for result in op.results):
        return opaque(b, op)
    count = len(op.operands) - len(op.results)
    bounds, rank = indices(b, op, op.operands[:count]), count // 3
    cells = [b.saved(op, x, b.scalar(first)) for x, first in zip(op.results, op.operands[count:])]
    b.values.update(zip(op.results, cells))
    with ExitStack() as stack:
        columns = bounds[:rank], bounds[rank : 2 * rank], bounds[2 * rank :]
        block = _open_all(b, op, stack, columns)
        last, values = lower_block(b, block, op.results)
        if values and len(last.regions) != len(cells):
            raise b.error(last, "each result needs a region of scf.reduce")
        for cell, value, region in zip(cells, values, last.regions):
            combiner = only_block(b, last, region, 2)
            b.values.update(zip(combiner.arguments, (cell, b.scalar(value))))
            end, combined = lower_block(b, combiner, [value])
            b.emit(end, (cell,), b.scalars(combined))


def _scf_forall(b: Builder, op: Operation) -> None:
    count = len(op.operands) - len(op.results)
    firsts = op.operands[count:]
    check_types(b, op, firsts, op.results)
    if not all(x.type.kind == "tensor" and view_of(b, x) for x in firsts):
        return opaque(b, op)
    columns = mixed(b, op, ["staticLowerBound", "staticUpperBound", "staticStep"], 0, count)
    buffers = [successor(b, op, first, result) for first, result in zip(firsts, op.results)]
    with ExitStack() as stack:
        block = _open_all(b, op, stack, columns, len(buffers))
        for argument, buffer in zip(block.arguments[len(columns[0]) :], buffers):
            own(b, argument, buffer)
        last, _ = lower_block(b, block, ())
        b.lower(() if last is op else last.children())


def _if(b: Builder, op: Operation) -> None:
    """An integer result is a choice between expressions, so it stays affine if they are."""
    tensors = {k: x for k, x in enumerate(op.results) if x.type.kind == "tensor"}
    if any(x.type.shape is None or None in x.type.shape for x in tensors.values()):
        return opaque(b, op)
    buffers = [fresh(b, x, static(x.type.shape or ())) for x in tensors.values()]
    test = condition(b, op) if op.name == "affine.if" else b.scalar(op.operands[0])
    cells = {
        k: b.cell(result.name, result.type.dtype)
        for k, result in enumerate(op.results)
        if k not in tensors and (result.type.dtype is None or is_float(result.type.dtype))
    }
    bodies, yields = [], []
    for region in op.regions:
        with b.nested() as body:
            last, values = lower_block(b, only_block(b, op, region, 0), op.results)
            assign_cells(b, last, list(cells.values()), b.scalars(values[k] for k in cells))
            assign(b, last, [values[k] for k in tensors], buffers)
        bodies.append(tuple(body))
        yields.append(values)
    if any(bodies):
        b.body.append(If(test, bodies[0], bodies[1], b.location(op)))
    for k, (result, first, second) in enumerate(zip(op.results, *yields)):
        if result.type.may_point:
            b.values[result] = either(b, op, [b.handle(first), b.handle(second)], cells[k])
        elif k in cells:
            b.values[result] = cells[k]
        elif k not in tensors:
            b.define(op, result, _choice(test, *b.scalars((first, second))))


def _choice(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    if otherwise == Literal(0, "bool"):
        return Op("and", (test, then))
    if then == Literal(1, "bool"):
        return Op("or", (test, otherwise))
    return Op("select", (test, then, otherwise))


def _assert(b: Builder, op: Operation) -> None:
    """An affine test of parameters, before anything has run, is what the kernel assumes."""
    test = b.scalar(op.operands[0])
    early = not b.top and b.body is b.top
    if not early or not Scope((), b.parameters).region(test)[1]:
        return opaque(b, op)
    b.assumptions.append(test)


def _scope(b: Builder, op: Operation) -> None:
    """A region that runs once, where it stands."""
    if len(op.regions[0]) != 1:
        return opaque(b, op)
    pass_on(b, lower_block(b, op.regions[0][0], op.results)[1], op.results)


def pass_on(b: Builder, values: Sequence[Value], names: Sequence[Value]) -> None:
    """Let `names` stand for `values`."""
    meanings = [b.values.get(value) or b.scalar(value) for value in values]
    b.values.update(zip(names, meanings))


RULES = {
    "affine.for": Rule(_affine_for, regions=1),
    "scf.for": Rule(_scf_for, 3, regions=1),
    "affine.parallel": Rule(_affine_parallel, regions=1),
    "scf.parallel": Rule(_scf_parallel, 3, regions=1),
    "scf.forall": Rule(_scf_forall, regions=1),
    "cf.assert": Rule(_assert, 1, 0),
    "affine.if": Rule(_if, regions=2),
    "scf.if": Rule(_if, 1, regions=2),
    **dict.fromkeys(["scf.execute_region", "memref.alloca_scope"], Rule(_scope, regions=1)),
}
