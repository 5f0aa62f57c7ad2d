"""The custom form of an operation whose grammar is not known.

Only its values, successors and regions matter, and a closing `-> tensor<...>`, which is the type
of its result. It ends at the `}` of the region around it, or where the next operation plainly
starts.
"""

from __future__ import annotations

import re

from polyana.readers.mlir.syntax.operations import SHORT_NAMES, OperationParser
from polyana.readers.mlir.syntax.scanner import CLOSING, SPACE, STRING, VALUE
from polyana.readers.mlir.syntax.tree import UNKNOWN, Operation, Type, Value

_WORD = rf"(?:[^\W\d]\w*\.[\w$.]++|(?:{'|'.join(SHORT_NAMES)})\b)(?!\s*=)"
_NAME = rf"(?:{STRING}{SPACE}\(|{_WORD})"
_RESULT = rf"{VALUE}(?:\s*:\s*[0-9]+)?{SPACE}"
_ASSIGNMENT = re.compile(rf"{_RESULT}(?:,{SPACE}{_RESULT})*+={SPACE}{_NAME}")
_ON_ITS_OWN_LINE = re.compile(rf"{_NAME}|[#!][\w$.-]+\s*=|\^|\{{-#")
# Not a dictionary, nor the `{ arith.addf {fastmath = ...} }` of `linalg.map`.
_REGION = re.compile(
    rf"\{{{SPACE}(?:[%^]|{STRING}{SPACE}\(|[\w$.]++(?!{SPACE}(?:[=,}}]|\{{[^%{{}}]*\}}\s*\}})))"
)
_WITH_VALUES = re.compile(r"<[^>%]*+%")
_UNFINISHED = (",", ":", "->", "=")


def skim(parser: OperationParser, op: Operation) -> Type:
    op.skimmed = True
    waiting: list[str] = []
    unbound: dict[str, Value] = {}  # arguments of a region that follows, or else undefined
    last, result = "", UNKNOWN
    while waiting or not _ends(parser, last):
        if last == "->" and parser.token == "tensor" and not waiting:
            last, result = "", parser.type()
            continue
        last = token = parser.token
        result = result if token == "loc" else UNKNOWN
        if not token:
            raise parser.unexpected(repr(waiting[-1]))
        if token[0] == "%" and token[1:]:
            if value := parser.known(token):
                op.operands.append(value)
            else:
                unbound.setdefault(token, Value(token, parser.start))
        elif token[0] == "^":
            op.successors += (token,)
        elif token == "{" and _REGION.match(parser.text, parser.start):
            parser.region(op, list(unbound.values()))
            unbound.clear()
            continue
        elif token == "loc":
            parser.skip_location()
            if parser.token != "loc":
                continue
        elif token == "{" and parser.peek() == "}":
            unbound.clear()
            waiting.append("}")
        elif token in CLOSING and token != "<":
            waiting.append(CLOSING[token])
        elif (
            token == "<"
            and parser.start == parser.stop
            and not _WITH_VALUES.match(parser.text, parser.start)
        ):
            parser.skip_brackets()
            continue
        elif token in (")", "]", "}") and (not waiting or token != waiting.pop()):
            raise parser.error(f"this {token!r} closes nothing")
        parser.take()
    op.operands += [parser.use(name, value.offset) for name, value in unbound.items()]
    return result


def _ends(parser: OperationParser, last: str) -> bool:
    token = parser.token
    if token in ("", "}"):
        return True
    if last in _UNFINISHED:
        return False
    if parser.text.find("\n", parser.stop, parser.start) >= 0:
        if _ON_ITS_OWN_LINE.match(parser.text, parser.start):
            return True
    elif parser.form_of(SHORT_NAMES.get(token, token)) is not skim:
        return True
    return _ASSIGNMENT.match(parser.text, parser.start) is not None
