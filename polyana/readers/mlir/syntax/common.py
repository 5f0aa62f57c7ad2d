"""Phrases that many custom forms share."""

from __future__ import annotations

from collections.abc import Sequence

from polyana.readers.mlir.syntax.operations import OperationParser
from polyana.readers.mlir.syntax.tree import DYNAMIC, Operation, Type, Value


def typed_as(
    parser: OperationParser, op: Operation, values: Sequence[Value], extra: bool = False
) -> list[Type]:
    """`{attributes} : type, ...`: a type for each of `values`, and perhaps one `extra`."""
    if parser.token == "{":
        op.attributes |= parser.dictionary()
    parser.expect(":")
    types = parser.separated(parser.type)
    parser.typed(op, values, types[:-1] if extra else types)
    return types


def element_of(parser: OperationParser, op: Operation, type: Type) -> Type:
    if type.element is None:
        raise parser.error(f"{op.name} needs a memref, not {type.name}", op.offset)
    return type.element


def results(parser: OperationParser) -> list[Type]:
    """`-> (type, ...)`, if that is next."""
    return parser.result_types() if parser.accept("->") else []


def binding(parser: OperationParser) -> tuple[Value, Value]:
    """`%argument = %first`."""
    argument = parser.new_value()
    parser.expect("=")
    return argument, parser.operand()


def carried(parser: OperationParser, op: Operation, keyword: str = "iter_args") -> list[Value]:
    """`iter_args(%a = %first) -> (type)`, if that is next. Gives the block's arguments."""
    if not parser.accept(keyword):
        return []
    pairs, types = parser.listed("(", lambda: binding(parser)), results(parser)
    parser.typed(op, [first for _, first in pairs], types)
    for (argument, first), type in zip(pairs, types):
        argument.type = type
        op.operands.append(first)
    return [argument for argument, _ in pairs]


def mixed(parser: OperationParser, op: Operation, key: str, opening: str = "[") -> int:
    """A list of integers and values, kept as MLIR keeps it. Counts the values."""

    def entry() -> int:
        if parser.token[:1] != "%":
            return parser.integer()
        op.operands.append(parser.operand())
        return DYNAMIC

    op.attributes[key] = entries = parser.listed(opening, entry)
    return entries.count(DYNAMIC)
