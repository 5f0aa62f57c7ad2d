"""Functions as kernels."""

from __future__ import annotations

from dataclasses import replace

from polyana.budget import limit_error
from polyana.errors import Location, UnknownNameError
from polyana.ir.expressions import Expr, Literal, Op, Ref
from polyana.ir.nodes import Array, Program, Source
from polyana.ir.normalize import normalize
from polyana.readers.mlir import accesses, arithmetic, buffers, calls, control, indexing, views
from polyana.readers.mlir.builder import Builder, Rule
from polyana.readers.mlir.integers import ZERO, type_range
from polyana.readers.mlir.opaque import opaque, unstructured
from polyana.readers.mlir.reach import with_reach
from polyana.readers.mlir.symbols import File
from polyana.readers.mlir.syntax.forms import parse
from polyana.readers.mlir.syntax.scanner import Text
from polyana.readers.mlir.syntax.tree import FUNCTIONS, MODULES, Operation, Value, descendants

_RULES = {
    name: rule
    for group in (accesses, arithmetic, buffers, calls, control, indexing, views)
    for name, rule in group.RULES.items()
}


def read_mlir(text: str, file: str = "", function: str | None = None) -> list[Program]:
    """A kernel for each function with a body, or for those that are named `function`.

    Loops and accesses that stand in a module outside any function are a kernel too.
    """
    source = Text(text, file)
    try:
        parsed = File(source, parse(source))
        units = parsed.functions + [op for op in parsed.modules if _has_loose_code(op)]
        units.sort(key=lambda op: op.offset)
        chosen = [op for op in units if function in (None, _name(op))]
        if function is not None and not chosen:
            raise UnknownNameError("function", function, dict.fromkeys(map(_name, units)))
        return [_kernel(parsed, op) for op in chosen]
    except RecursionError:
        raise limit_error("nesting", "the nesting of this file", Location(file)) from None


def _name(op: Operation) -> str:
    return str(op.attributes.get("sym_name", "module"))


def _loose(module: Operation) -> list[Operation]:
    return [x for x in module.children() if x.name not in (*FUNCTIONS, *MODULES, "memref.global")]


def _has_loose_code(module: Operation) -> bool:
    return any(
        op.name.startswith(("affine.", "scf.", "memref.")) for op in descendants(_loose(module))
    )


def _argument(b: Builder, value: Value) -> str:
    type, stem = value.type, value.name[1:]
    if type.kind == "memref":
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


def _kernel(file: File, op: Operation) -> Program:
    b, region = Builder(file, _RULES, Rule(opaque)), op.regions[0]
    arguments = tuple(_argument(b, value) for value in region[0].arguments)
    returns: list[Expr] = []
    if op.name in MODULES:
        b.lower(_loose(op))
    elif len(region) > 1:
        unstructured(b, op, region)
    else:
        for value in control.lower_block(b, region[0], None)[1]:
            if value.type.kind == "memref":
                b.escape(b.handle(value))
            else:
                returns.append(b.scalar(value))
    body = with_reach(b)
    for name in set(b.private) & set(b.escaped):  # it is seen after the kernel
        b.arrays[name] = replace(b.arrays[name], storage="outer")
    first, last = (file.source.location(offset).line for offset in (op.offset, op.stop - 1))
    program = Program(
        _name(op),
        tuple(b.parameters),
        tuple(b.arrays.values()),
        body,
        arguments,
        tuple(b.assumptions),
        tuple(returns),
        source=Source("mlir", file.source.file, file.source.text, first, last),
    )
    return normalize(program)
