"""The custom forms of functions, `scf` and arithmetic, and the table of all forms."""

from __future__ import annotations

import re

from polyana.readers.mlir.syntax import affine_forms, linalg_forms, memref_forms
from polyana.readers.mlir.syntax.common import binding, carried, mixed, results, typed_as
from polyana.readers.mlir.syntax.operations import Form, OperationParser
from polyana.readers.mlir.syntax.scanner import Text
from polyana.readers.mlir.syntax.skim import skim
from polyana.readers.mlir.syntax.tree import (
    BOOL,
    FUNCTIONS,
    INDEX,
    MODULES,
    UNKNOWN,
    Number,
    Operation,
    Type,
    Value,
)

_STARTS_OPERATION = re.compile(r"%[\w$.-]+\s*(?::\s*[0-9]+\s*)?=")


def parse(source: Text) -> list[Operation]:
    """A module for each chunk of the file."""
    return OperationParser(source, _form_of).chunks()


def _form_of(name: str) -> Form:
    if name in _FORMS:
        return _FORMS[name]
    return _arithmetic if name.startswith(("arith.", "math.", "index.")) else skim


def _module(parser: OperationParser, op: Operation) -> None:
    if parser.token[:1] == "@":
        op.attributes["sym_name"] = parser.symbol()
    while parser.token in ("<", "["):  # a GPU's targets
        parser.skip_brackets()
    if parser.accept("attributes"):
        parser.dictionary()
    parser.region(op)


def _function(parser: OperationParser, op: Operation) -> None:
    def argument() -> Value:
        if parser.token[:1] == "%":
            return parser.argument()
        if parser.token == ".":
            parser.expect(".", ".", ".")
            return Value("%", parser.start)
        value = Value("%", parser.start, parser.type())
        parser.dictionary()
        parser.skip_location()
        return value

    while parser.token.isidentifier():  # visibility and linkage
        parser.take()
    op.attributes["sym_name"] = parser.symbol()
    arguments = parser.listed("(", argument)
    results(parser)
    while parser.token in ("workgroup", "private"):
        parser.take()
        arguments += parser.listed("(", parser.argument)
    parser.accept("kernel")
    if parser.accept("attributes"):
        op.attributes |= parser.dictionary()
    if parser.token == "{":
        parser.region(op, arguments)


def _call(parser: OperationParser, op: Operation) -> list[Type]:
    op.attributes["callee"] = parser.symbol()
    op.operands = parser.listed("(", parser.operand)
    return memref_forms.signature(parser, op)


def _yield(parser: OperationParser, op: Operation) -> None:
    parser.dictionary()
    if parser.token[:1] == "%" and not _STARTS_OPERATION.match(parser.text, parser.start):
        op.operands = parser.operands()
        typed_as(parser, op, op.operands)


def _for(parser: OperationParser, op: Operation) -> list[Type]:
    if parser.accept("unsigned"):
        op.attributes["unsignedCmp"] = True
    index = parser.new_value(INDEX)
    for before in ("=", "to", "step"):
        parser.expect(before)
        op.operands.append(parser.operand())
    arguments = carried(parser, op)
    if parser.accept(":"):
        index.type = parser.type()
    parser.typed(op, op.operands[:3], [index.type] * 3)
    parser.region(op, [index, *arguments])
    parser.dictionary()
    return [value.type for value in arguments]


def _if(parser: OperationParser, op: Operation) -> list[Type]:
    op.operands.append(parser.operand())
    parser.typed(op, op.operands, [BOOL])
    return affine_forms.branches(parser, op)


def _parallel(parser: OperationParser, op: Operation) -> list[Type]:
    indices = parser.listed("(", lambda: parser.new_value(INDEX))
    for before in ("=", "to", "step"):
        parser.expect(before)
        op.operands += parser.listed("(", parser.operand)
    if parser.accept("init"):
        op.operands += parser.listed("(", parser.operand)
    types = results(parser)
    parser.region(op, indices)
    parser.dictionary()
    return types


def _forall(parser: OperationParser, op: Operation) -> list[Type]:
    indices = parser.listed("(", lambda: parser.new_value(INDEX))
    if parser.accept("in"):
        op.attributes |= {"staticLowerBound": [0] * len(indices), "staticStep": [1] * len(indices)}
        mixed(parser, op, "staticUpperBound", "(")
    else:
        for before, key in (("=", "LowerBound"), ("to", "UpperBound"), ("step", "Step")):
            parser.expect(before)
            mixed(parser, op, f"static{key}", "(")
    arguments = carried(parser, op, "shared_outs")
    parser.region(op, [*indices, *arguments])
    parser.dictionary()
    return [value.type for value in arguments]


def _while(parser: OperationParser, op: Operation) -> list[Type]:
    pairs = parser.listed("(", lambda: binding(parser)) if parser.token == "(" else []
    op.operands = [first for _, first in pairs]
    parser.expect(":")
    inputs, outputs = parser.function_type()
    parser.typed(op, op.operands, inputs)
    for (argument, _), type in zip(pairs, inputs):
        argument.type = type
    parser.region(op, [argument for argument, _ in pairs])
    parser.expect("do")
    parser.region(op)
    if parser.accept("attributes"):
        parser.dictionary()
    return outputs


def _condition(parser: OperationParser, op: Operation) -> None:
    tests = parser.listed("(", parser.operand)
    parser.typed(op, tests, [BOOL])
    _yield(parser, op)
    op.operands = tests + op.operands


def _scope(parser: OperationParser, op: Operation) -> list[Type]:
    types = results(parser)
    parser.accept("no_inline")
    parser.region(op)
    parser.dictionary()
    return types


def _reduce(parser: OperationParser, op: Operation) -> None:
    if parser.accept("("):
        op.operands = parser.operands()
        typed_as(parser, op, op.operands)
        parser.expect(")")
        parser.separated(lambda: parser.region(op))
    parser.dictionary()


def _constant(parser: OperationParser, op: Operation) -> list[Type]:
    parser.dictionary()
    if op.name == "llvm.mlir.constant":
        parser.expect("(")
        op.attributes["value"] = parser.attribute()
        parser.expect(")")
        return typed_as(parser, op, [], extra=True)
    op.attributes["value"] = value = parser.attribute()
    if isinstance(value, Number) and value.type is None:
        default = INDEX if op.name == "index.constant" else None
        default = BOOL if value.text in ("true", "false") else default
        return [default or Type.named("f64" if "." in value.text else "i64")]
    return [getattr(value, "type", None) or (parser.type() if parser.accept(":") else UNKNOWN)]


def _arithmetic(parser: OperationParser, op: Operation) -> list[Type] | Type:
    """`predicate, %a, %b flags {attributes} : type to type`, of which most is optional."""
    if op.name == "index.cmp":
        op.attributes["pred"] = parser.word()
        op.operands = parser.listed("(", parser.operand)
        parser.dictionary()
        return [BOOL]
    compares = op.name in ("arith.cmpi", "arith.cmpf")
    if compares:
        op.attributes["predicate"] = parser.word()
        parser.expect(",")
    op.operands = parser.separated(parser.operand)
    if op.name == "math.clampf" and parser.accept("to"):
        op.operands += parser.listed("[", parser.operand)
    if op.name.startswith("index.") and "cast" not in op.name:
        parser.dictionary()
        parser.typed(op, op.operands, [INDEX] * len(op.operands))
        return [INDEX]
    while parser.token.isidentifier():
        flag = parser.take()
        if parser.token == "<":
            parser.skip_brackets()
        elif op.name == "arith.truncf":
            op.attributes["roundingmode"] = flag
    parser.dictionary()
    parser.expect(":")
    types = parser.separated(parser.type)
    if parser.accept("to"):
        parser.typed(op, op.operands, types)
        return [parser.type()]
    if op.name == "arith.select":
        parser.typed(op, op.operands[1:], types[-1:] * 2)
        return types[-1:]
    if op.name != "math.fpowi":
        parser.typed(op, op.operands, types[:1] * len(op.operands))
    if op.name == "arith.addui_extended":
        return types
    if compares or op.name.startswith("math.is"):
        return [_of_booleans(types[0])]
    return types[:1] * (2 if op.name.endswith(("_extended", ".sincos")) else 1)


def _of_booleans(type: Type) -> Type:
    if type.element is None:
        return BOOL
    return type._replace(name=type.name.removesuffix(f"{type.element.name}>") + "i1>", element=BOOL)


_FORMS: dict[str, Form] = {
    **affine_forms.FORMS,
    **memref_forms.FORMS,
    **linalg_forms.FORMS,
    **dict.fromkeys(MODULES, _module),
    **dict.fromkeys(FUNCTIONS, _function),
    **dict.fromkeys(["func.return", "gpu.return", "affine.yield", "scf.yield"], _yield),
    **dict.fromkeys(["memref.alloca_scope.return", "scf.reduce.return"], _yield),
    **dict.fromkeys(["linalg.yield", "tensor.yield"], _yield),
    **dict.fromkeys(["arith.constant", "index.constant", "index.bool.constant"], _constant),
    "llvm.mlir.constant": _constant,
    "index.sizeof": skim,
    "scf.execute_region": _scope,
    "memref.alloca_scope": _scope,
    "scf.reduce": _reduce,
    "func.call": _call,
    "scf.for": _for,
    "scf.if": _if,
    "scf.while": _while,
    "scf.condition": _condition,
    "scf.parallel": _parallel,
    "scf.forall": _forall,
}
