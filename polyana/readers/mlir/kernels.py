"""Functions as kernels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from polyana.budget import limit_error
from polyana.errors import Location, UnknownNameError
from polyana.ir.expressions import Expr, Literal, Op, Ref
from polyana.ir.intervals import type_range
from polyana.ir.mlir_source import Declared, MlirSource
from polyana.ir.nodes import (
    Array,
    Body,
    Loop,
    Node,
    Program,
    Statement,
    While,
    nodes_in,
    written_arrays,
)
from polyana.ir.traversal import rewrite_nodes
from polyana.ir.uses import arrays_in, expressions_in, positions, sources_of
from polyana.passes.finishing import finish, resolve_scalars
from polyana.passes.folding import ZERO
from polyana.passes.normalize import normalize
from polyana.passes.steps import with_settled_steps
from polyana.passes.temporaries import integer_scalars
from polyana.readers.failures import one_of, parsed_around_faults
from polyana.readers.mlir import (
    accesses,
    arithmetic,
    buffers,
    calls,
    control,
    indexing,
    linalg,
    tensors,
    views,
    whiles,
)
from polyana.readers.mlir.bufferization import duplicate, view_of
from polyana.readers.mlir.builder import Builder, Rule
from polyana.readers.mlir.handles import View
from polyana.readers.mlir.opaque import opaque, unstructured
from polyana.readers.mlir.reach import with_reach
from polyana.readers.mlir.symbols import File
from polyana.readers.mlir.syntax.forms import parse
from polyana.readers.mlir.syntax.scanner import Text
from polyana.readers.mlir.syntax.tree import (
    FUNCTIONS,
    MODULES,
    Operation,
    Type,
    Value,
    descendants,
    take_apart,
)

_RULES = {
    name: rule
    for group in (
        accesses,
        arithmetic,
        buffers,
        calls,
        control,
        indexing,
        views,
        linalg,
        tensors,
        whiles,
    )
    for name, rule in group.RULES.items()
}
_HEAD = r"func\.func\s+(?:\w+\s+)?@(?P<name>[\w$.]+)"


def read_mlir(text: str, file: str = "", function: str | None = None) -> list[Program]:
    """A kernel for each function with a body, or for those that are named `function`.

    Loops and accesses that stand in a module outside any function are a kernel too.
    """
    try:
        parsed = parsed_around_faults(partial(_file, file), text, _HEAD, "", function)
        units = parsed.functions + [op for op in parsed.modules if _has_loose_code(op)]
        units.sort(key=lambda op: op.offset)
        chosen = [op for op in units if function in (None, _name(op))]
        if function is not None and not chosen:
            raise UnknownNameError("function", function, dict.fromkeys(map(_name, units)))
        programs, names = [], [_name(op) for op in chosen]
        for name, op in zip(names, chosen):
            with one_of(name, names):
                programs.append(_kernel(parsed, op))
        take_apart(parsed.modules)
        return programs
    except RecursionError:
        raise limit_error("nesting", "the nesting of this file", Location(file)) from None


def _file(file: str, text: str) -> File:
    source = Text(text, file)
    return File(source, parse(source))


def _name(op: Operation) -> str:
    return str(op.attributes.get("sym_name", "module"))


def _loose(module: Operation) -> list[Operation]:
    return [x for x in module.children() if x.name not in (*FUNCTIONS, *MODULES, "memref.global")]


def _has_loose_code(module: Operation) -> bool:
    return any(
        op.name.startswith(("affine.", "scf.", "memref.", "linalg."))
        for op in descendants(_loose(module))
    )


def _argument(b: Builder, value: Value) -> str:
    type, stem = value.type, value.name[1:]
    if type.kind in ("memref", "tensor"):
        b.values[value] = handle = buffers.argument(b, value)
        return handle.arrays[0]
    if type.dtype is None or type.dtype.startswith("float"):
        b.values[value] = scalar = Ref(b.declare(Array(stem, (), type.dtype)))
        return scalar.array
    b.values[value] = parameter = b.parameter(stem)
    if type.dtype == "bool":
        b.values[value] = Op("!=", (parameter, ZERO))
    elif type.number and type.number.width < 32:
        low, high = b.ranges[parameter] = type_range(type.dtype)
        b.assumptions += [Op(">=", (parameter, Literal(low))), Op("<=", (parameter, Literal(high)))]
    return parameter.name


def _declared(type: Type) -> Declared | None:
    element = type.element if type.kind == "memref" and type.shape is not None else type
    if not (element and element.dtype and element.name[0] in "if") or "#" in type.placement:
        return None
    dtype = "index" if element.name == "index" else element.dtype
    return Declared(dtype, "" if element is type else f"{type.name[:-1]}{type.placement}>")


def _results(
    b: Builder, end: Operation, values: list[Value]
) -> Iterator[tuple[Expr, Declared | None]]:
    """What the kernel returns. Part of a buffer is no result, but the caller sees that buffer."""
    for value in values:
        handle = b.handle(value)
        if value.type.kind == "tensor" and (view := view_of(b, value)):
            # An argument is copied too, as the caller may write the result.
            whole = view.subscripts is None and view.array in b.tensors
            whole = whole and b.arrays[view.array].contents is None
            yield Ref((view if whole else duplicate(b, end, value, view)).array), None
        elif value.type.kind != "memref":
            yield b.scalar(value), _declared(value.type)
        elif isinstance(handle, View) and handle.shape and handle.subscripts is None:
            yield Ref(handle.array), None
        else:
            b.escape(handle)


def _without_unused_tensors(b: Builder, body: Body, results: list[Expr]) -> Body:
    """Drop the buffers that nothing uses, as that of a `tensor.empty` which only gave a shape."""
    if not b.tensors:
        return body
    everything = (*body, Statement((), tuple(results)))
    unused = b.tensors - written_arrays(everything) - arrays_in(*expressions_in(everything))
    b.arrays = {name: array for name, array in b.arrays.items() if name not in unused}

    def visit(node: Node) -> Node:
        if isinstance(node, Loop | While):
            return replace(node, private=tuple(x for x in node.private if x not in unused))
        return node

    return rewrite_nodes(body, visit)


def _may_gain_by_raising(program: Program) -> bool:
    """Whether it has a `while`, or a bound or a subscript that reads a counter or an early load."""
    if any(isinstance(node, While) for node in nodes_in(program.body)):
        return True
    loops = tuple(node for node in nodes_in(program.body) if isinstance(node, Loop))
    lasting = integer_scalars(program).difference(*(loop.private for loop in loops))
    if not lasting:
        return False
    steering = arrays_in(*positions(replace(program, body=loops, returns=())))
    return not lasting.isdisjoint(sources_of(steering, program.body))


def _kernel(file: File, op: Operation) -> Program:
    b, region = Builder(file, _RULES, Rule(opaque)), op.regions[0]
    arguments = {_argument(b, value): _declared(value.type) for value in region[0].arguments}
    results = []
    if op.name in MODULES:
        b.lower(_loose(op))
    elif len(region) > 1:
        unstructured(b, op, region)
    else:
        results = list(_results(b, *control.lower_block(b, region[0], None)))
    body = _without_unused_tensors(b, with_reach(b), [result for result, _ in results])
    for name in set(b.private) & set(b.escaped):  # it is seen after the kernel
        b.arrays[name] = replace(b.arrays[name], storage="outer")
    text = file.source
    first, last = (text.location(offset).line for offset in (op.offset, op.stop - 1))
    signature = tuple(arguments.items()), tuple(declared for _, declared in results)
    program = Program(
        _name(op),
        tuple(b.parameters),
        tuple(b.arrays.values()),
        body,
        tuple(arguments),
        tuple(b.assumptions),
        tuple(result for result, _ in results),
        source=MlirSource("mlir", text.file, text.text, first, last, *signature),
    )
    if _may_gain_by_raising(program):
        return finish(resolve_scalars(program))
    return normalize(with_settled_steps(program))
