"""The custom forms of operations on buffers and constant tables."""

from __future__ import annotations

from polyana.readers.mlir.syntax.common import element_of, mixed, typed_as
from polyana.readers.mlir.syntax.operations import Form, OperationParser
from polyana.readers.mlir.syntax.tree import INDEX, Dense, Operation, Type, Value


def _cell(parser: OperationParser, op: Operation) -> Value:
    """`%A[%i, %j]`."""
    op.operands += [memref := parser.operand(), *parser.listed("[", parser.operand)]
    return memref


def _value_and_cell(parser: OperationParser, op: Operation) -> tuple[Value, Value]:
    op.operands.append(value := parser.operand())
    parser.expect(",")
    return value, _cell(parser, op)


def _load(parser: OperationParser, op: Operation) -> list[Type]:
    types = typed_as(parser, op, [_cell(parser, op)], extra=op.name == "vector.load")
    return types[1:] or [element_of(parser, op, types[0])]


def _store(parser: OperationParser, op: Operation) -> None:
    value, memref = _value_and_cell(parser, op)
    if op.name == "vector.store":
        typed_as(parser, op, [memref, value])
    else:
        parser.typed(op, [value], [element_of(parser, op, typed_as(parser, op, [memref])[0])])


def _transfer(parser: OperationParser, op: Operation) -> list[Type]:
    reads = op.name.endswith("read")
    stated = [_cell(parser, op)] if reads else _value_and_cell(parser, op)
    while parser.accept(","):  # the padding and the mask
        op.operands.append(parser.operand())
    last = typed_as(parser, op, stated, extra=reads)[-1]
    return [last] if reads or last.kind == "tensor" else []


def _extract(parser: OperationParser, op: Operation) -> list[Type]:
    op.operands.append(parser.operand())
    mixed(parser, op, "static_position")
    types = typed_as(parser, op, [], extra=True)
    parser.expect("from")
    parser.typed(op, op.operands[:1], [parser.type()])
    return types


def _alloc(parser: OperationParser, op: Operation) -> list[Type]:
    op.operands = parser.listed("(", parser.operand)
    if parser.token == "[":
        op.operands += parser.listed("[", parser.operand)
    return typed_as(parser, op, [], extra=True)


def _global(parser: OperationParser, op: Operation) -> None:
    if parser.token[:1] == '"':
        parser.take()
    if parser.accept("constant"):
        op.attributes["constant"] = True
    op.attributes["sym_name"] = parser.symbol()
    parser.expect(":")
    op.attributes["type"] = type = parser.type()
    if parser.accept("="):
        value = parser.attribute()
        op.attributes["initial_value"] = Dense(value[0], type) if isinstance(value, Dense) else None
    parser.dictionary()


def _get_global(parser: OperationParser, op: Operation) -> list[Type]:
    op.attributes["name"] = parser.symbol()
    types = typed_as(parser, op, [], extra=True)
    parser.dictionary()
    return types


def _dim(parser: OperationParser, op: Operation) -> list[Type]:
    parser.dictionary()
    op.operands = parser.separated(parser.operand)
    typed_as(parser, op, op.operands[:1])
    return [INDEX]


def _view(parser: OperationParser, op: Operation) -> list[Type]:
    """`%source ... : type to type`, where each kind of view has its own middle."""
    op.operands.append(parser.operand())
    keys = ("static_offsets", "static_sizes", "static_strides")
    match op.name.partition(".")[2]:
        case "subview" | "extract_slice":
            for key in keys:
                mixed(parser, op, key)
        case "reinterpret_cast":
            for key, before in zip(keys, [("to", "offset"), (",", "sizes"), (",", "strides")]):
                parser.expect(*before, ":")
                mixed(parser, op, key)
        case "expand_shape" | "collapse_shape":
            op.attributes["reassociation"] = parser.attribute()
            if parser.accept("output_shape"):
                mixed(parser, op, "static_output_shape")
        case "view":
            op.operands += parser.listed("[", parser.operand) + parser.listed("[", parser.operand)
        case "transpose":
            op.attributes["permutation"] = parser.bare_map()
        case "assume_alignment":
            parser.expect(",")
            parser.integer()
            return typed_as(parser, op, op.operands)
    typed_as(parser, op, op.operands[:1])
    if not parser.accept("into"):
        parser.expect("to")
    return [parser.type()]


def _reshape(parser: OperationParser, op: Operation) -> list[Type]:
    op.operands = [parser.operand(), *parser.listed("(", parser.operand)]
    return signature(parser, op)


def signature(parser: OperationParser, op: Operation) -> list[Type]:
    """`{attributes} : (types) -> types`."""
    op.attributes |= parser.dictionary()
    parser.expect(":")
    inputs, outputs = parser.function_type()
    parser.typed(op, op.operands, inputs)
    return outputs


_VIEWS = (
    "cast memory_space_cast subview reinterpret_cast expand_shape collapse_shape view transpose"
)
FORMS: dict[str, Form] = {
    **{f"memref.{name}": _view for name in [*_VIEWS.split(), "assume_alignment"]},
    **{f"tensor.{x}": _view for x in ("cast", "extract_slice", "expand_shape", "collapse_shape")},
    **dict.fromkeys(["memref.load", "vector.load", "tensor.extract"], _load),
    **dict.fromkeys(["memref.store", "vector.store"], _store),
    **dict.fromkeys(["vector.transfer_read", "vector.transfer_write"], _transfer),
    **dict.fromkeys(["memref.alloc", "memref.alloca", "tensor.empty"], _alloc),
    **dict.fromkeys(["memref.dim", "tensor.dim"], _dim),
    "vector.extract": _extract,
    "memref.global": _global,
    "memref.get_global": _get_global,
    "memref.reshape": _reshape,
}
