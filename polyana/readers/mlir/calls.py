"""Calls. A function of the same file is inlined, so its effects are known exactly."""

from __future__ import annotations

from polyana.readers.mlir.builder import Builder, Rule
from polyana.readers.mlir.control import check_types, lower_block, pass_on
from polyana.readers.mlir.opaque import opaque, unknown, unstructured
from polyana.readers.mlir.symbols import File
from polyana.readers.mlir.syntax.tree import FUNCTIONS, Operation, descendants

# In operations, and in calls within calls. Past any of these a call is opaque, which is safe.
_LARGEST_CALLEE = 2_000
_MOST_INLINED = 100_000
_DEEPEST = 16


def _callee(file: File, call: Operation) -> Operation | None:
    found = file.lookup(call, file.attribute(call, "callee", str))
    return found if found and found.name in FUNCTIONS and any(found.regions[:1]) else None


def _size(file: File, function: Operation, depth: int = 0) -> int:
    """The operations of a function with all its calls inlined; too many, if it is recursive."""
    if function not in file.call_sizes:
        if depth > _DEEPEST:
            return _LARGEST_CALLEE + 1
        file.call_sizes[function] = _LARGEST_CALLEE + 1
        total = 0
        for op in descendants(function.children()):
            callee = _callee(file, op) if op.name == "func.call" else None
            total += 1 + (_size(file, callee, depth + 1) if callee else 0)
        file.call_sizes[function] = min(total, _LARGEST_CALLEE + 1)
    return file.call_sizes[function]


def _call(b: Builder, op: Operation) -> None:
    callee = _callee(b.file, op)
    if callee is None:
        return opaque(b, op)
    region = callee.regions[0]
    arguments = region[0].arguments
    check_types(b, op, op.operands, arguments)
    size = _size(b.file, callee)
    if size > _LARGEST_CALLEE or b.inlined + size > _MOST_INLINED or len(b.calls) >= _DEEPEST:
        return opaque(b, op)
    b.inlined += 0 if b.calls else size
    pass_on(b, op.operands, arguments)
    b.calls.append(op)
    if len(region) > 1:
        unknown(b, op.results, unstructured(b, callee, region))
    else:
        pass_on(b, lower_block(b, region[0], op.results)[1], op.results)
    b.calls.pop()


RULES = {"func.call": Rule(_call)}
