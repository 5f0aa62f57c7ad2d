"""The custom forms of `linalg`'s structured operations, and of operations on tensors."""

from __future__ import annotations

from polyana.readers.mlir.syntax.common import mixed, results, typed_as
from polyana.readers.mlir.syntax.memref_forms import signature
from polyana.readers.mlir.syntax.named import STRUCTURED
from polyana.readers.mlir.syntax.operations import Form, OperationParser
from polyana.readers.mlir.syntax.tree import INDEX, Operation, Type, Value

_WITHOUT_ARROW = ("linalg.map", "linalg.reduce", "linalg.transpose", "linalg.broadcast")


def _structured(parser: OperationParser, op: Operation) -> list[Type]:
    """`settings ins(...) outs(...) settings region -> types`, of which most is optional."""
    if op.name in ("linalg.map", "linalg.reduce") and parser.token == "{" and "." in parser.peek():
        parser.take()
        op.attributes["payload"] = parser.word(), parser.dictionary()
        parser.expect("}")
    _settings(parser, op)
    inputs, outputs = _operands(parser, op, "ins"), _operands(parser, op, "outs")
    op.attributes["operandSegmentSizes"] = [len(inputs), len(outputs)]
    if op.name == "linalg.generic":
        if parser.accept("attrs"):
            parser.expect("=")
            parser.dictionary()
        parser.region(op)
    else:
        _settings(parser, op)
    if op.name in ("linalg.map", "linalg.reduce") and "payload" not in op.attributes:
        parser.region(op, parser.listed("(", parser.argument))
    if op.name in _WITHOUT_ARROW:
        return [value.type for value in outputs if value.type.kind == "tensor"]
    types = results(parser)
    _settings(parser, op)
    return types


def _settings(parser: OperationParser, op: Operation) -> None:
    op.attributes |= parser.dictionary()
    while parser.token in ("kind", "indexing_maps", "dimensions", "permutation"):
        key = parser.take()
        parser.expect("=")
        op.attributes[key] = parser.attribute()
    op.attributes |= parser.dictionary()


def _operands(parser: OperationParser, op: Operation, keyword: str) -> list[Value]:
    if not parser.accept(keyword):
        return []
    parser.expect("(")
    if values := parser.operands():
        typed_as(parser, op, values)
    elif parser.accept(":") and parser.token != ")":
        raise parser.unexpected("')'")
    parser.expect(")")
    op.operands += values
    return values


def _index(parser: OperationParser, op: Operation) -> list[Type]:
    op.attributes["dim"] = parser.integer()
    return typed_as(parser, op, [], extra=True)


def _insert(parser: OperationParser, op: Operation) -> list[Type]:
    op.operands.append(parser.operand())
    parser.expect("into")
    op.operands += [parser.operand(), *parser.listed("[", parser.operand)]
    return typed_as(parser, op, op.operands[1:2])


def _insert_slice(parser: OperationParser, op: Operation) -> list[Type]:
    op.operands.append(parser.operand())
    parser.expect("into")
    op.operands.append(parser.operand())
    for key in ("static_offsets", "static_sizes", "static_strides"):
        mixed(parser, op, key)
    typed_as(parser, op, op.operands[:1])
    parser.expect("into")
    parser.typed(op, op.operands[1:2], types := [parser.type()])
    return [] if "parallel" in op.name else types


def _pad(parser: OperationParser, op: Operation) -> list[Type]:
    op.operands.append(parser.operand())
    parser.accept("nofold")
    for side in ("low", "high"):
        parser.expect(side)
        mixed(parser, op, f"static_{side}")
    parser.region(op)
    typed_as(parser, op, op.operands[:1])
    parser.expect("to")
    return [parser.type()]


def _made(parser: OperationParser, op: Operation) -> list[Type]:
    """`%values [%sizes] region : type`: a splat, a list of elements, or their generator."""
    op.operands = parser.operands()
    if parser.token == "[":
        op.operands += parser.listed("[", parser.operand)
    if op.name == "tensor.generate":
        parser.typed(op, op.operands, [INDEX] * len(op.operands))
        parser.region(op)
    return typed_as(parser, op, [], extra=True)


def _concat(parser: OperationParser, op: Operation) -> list[Type]:
    parser.expect("dim", "(")
    op.attributes["dim"] = parser.integer()
    parser.expect(")")
    op.operands = parser.operands()
    return signature(parser, op)


FORMS: dict[str, Form] = {
    **dict.fromkeys(STRUCTURED, _structured),
    **dict.fromkeys(["tensor.insert_slice", "tensor.parallel_insert_slice"], _insert_slice),
    **dict.fromkeys(["tensor.splat", "tensor.from_elements", "tensor.generate"], _made),
    "linalg.index": _index,
    "tensor.insert": _insert,
    "tensor.pad": _pad,
    "tensor.concat": _concat,
}
