"""Operations, regions and SSA names: the grammar that every dialect shares."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from polyana.readers.mlir.syntax.attributes import AttributeParser
from polyana.readers.mlir.syntax.scanner import Text
from polyana.readers.mlir.syntax.tree import (
    FUNCTIONS,
    MODULES,
    UNKNOWN,
    Block,
    Map,
    Operation,
    Region,
    Type,
    Value,
)

Form = Callable[["OperationParser", Operation], Sequence[Type] | Type | None]
"""Parses a custom form after its name. Gives the results' types, or one type for them all."""

SHORT_NAMES = {
    "module": "builtin.module",
    "unrealized_conversion_cast": "builtin.unrealized_conversion_cast",
    **{name: f"func.{name}" for name in ("func", "return", "call", "call_indirect", "constant")},
}
_SEPARATOR = re.compile(r"^[ \t]*// -----", re.MULTILINE)


class OperationParser(AttributeParser):
    def __init__(self, source: Text, form_of: Callable[[str], Form]) -> None:
        super().__init__(source)
        self.form_of = form_of
        self._values: dict[str, Value] = {}
        self._shadowed: list[tuple[str, Value | None]] = []
        self._early: dict[str, Value] = {}  # used, but not yet defined
        self._function = self._region = self._block = 0  # where each of these began
        self.subscripts: dict[str, tuple[Map, list[str]]] = {}

    def chunks(self) -> list[Operation]:
        """Each part between `// -----` lines, as a module."""
        modules: list[Operation] = []
        while self.token:
            if not modules or _SEPARATOR.search(self.text, self.stop, self.start):
                self._check_defined()
                self._function = self.start
                modules.append(Operation("builtin.module", self.start, None))
                modules[-1].regions = ([Block(modules[-1], "", [])],)
            if self.token == "{-#":  # resources, which end the chunk
                self.skip_brackets()
            elif self.token[0] in "#!":
                self.alias()
            else:
                self.operation(modules[-1].regions[0][0])
                modules[-1].stop = self.stop
        self._check_defined()
        return modules

    def _check_defined(self, since: int = 0) -> None:
        for name, value in self._early.items():
            if value.offset >= since:
                raise self.error(f"{name} is not defined before this use", value.offset)

    def operation(self, block: Block) -> None:
        start = self.start
        results = self._results() if self.token[:1] == "%" else []
        token = self.token
        form: Form = _generic
        if token[:1] == '"' and token[1:]:
            op = Operation(token[1:-1], start, block)
        elif token in SHORT_NAMES or ("." in token and token[0].isidentifier()):
            op = Operation(SHORT_NAMES.get(token, token), start, block)
            form = self.form_of(op.name)
        else:
            raise self.unexpected("an operation")
        self.take()
        outer = self._function
        if op.name in FUNCTIONS or op.name in MODULES:
            self._function = start
        types = form(self, op) or ()
        if self._function != outer:
            self._function = outer
            self._check_defined(start)
        self.skip_location()
        op.stop = self.stop
        if isinstance(types, Type):
            types = [types] * len(results)
        elif not results:
            results = [Value("%", start) for _ in types]
        if len(results) != len(types):
            raise self.error(f"{op.name} gives {len(types)} results, not {len(results)}", start)
        op.results = [self._define(value, op, type) for value, type in zip(results, types)]
        for value in op.operands:
            value.users.append(op)
        block.operations.append(op)

    def _results(self) -> list[Value]:
        values: list[Value] = []
        while True:
            first = self.new_value()
            count = self.integer() if self.accept(":") else 1
            if not 1 <= count <= 10_000:
                raise self.error(f"{count} is not a number of results", first.offset)
            values += [first, *(Value(f"{first.name}#{k}", first.offset) for k in range(1, count))]
            if not self.accept(","):
                break
        self.expect("=")
        return values

    def new_value(self, type: Type = UNKNOWN) -> Value:
        """A name that is about to be defined."""
        if self.token[:1] != "%" or not self.token[1:] or "#" in self.token:
            raise self.unexpected("a name such as %value")
        start = self.start
        return Value(self.take(), start, type)

    def argument(self) -> Value:
        """`%name: type`, with any attributes and location."""
        value = self.new_value()
        self.expect(":")
        value.type = self.type()
        self.dictionary()
        self.skip_location()
        return value

    def _define(self, value: Value, owner: Operation, type: Type) -> Value:
        name, old = value.name, self._values.get(value.name)
        if old and old.offset >= self._function and name != "%":
            line = self.source.location(old.offset).line
            raise self.error(f"{name} is already defined, on line {line}", value.offset)
        early = self._early.get(name)
        # Only an earlier block of this region can use a value before the text defines it.
        if early and self._region <= early.offset < self._block:
            early.offset, value = value.offset, self._early.pop(name)
        value.owner, value.type = owner, type
        self._shadowed.append((name, old))
        self._values[name] = value
        return value

    def known(self, name: str) -> Value | None:
        value = self._values.get(name.removesuffix("#0"))
        return value if value and value.offset >= self._function else None

    def use(self, name: str, offset: int) -> Value:
        name = name.removesuffix("#0")
        return self.known(name) or self._early.setdefault(name, Value(name, offset))

    def operand(self) -> Value:
        if self.token[:1] != "%" or not self.token[1:]:
            raise self.unexpected("a value such as %name")
        start = self.start
        return self.use(self.take(), start)

    def operands(self) -> list[Value]:
        """Any number of values, separated by commas."""
        return self.separated(self.operand) if self.token[:1] == "%" else []

    def typed(self, op: Operation, values: Sequence[Value], types: Sequence[Type]) -> None:
        """Check the types that `op` states for some of its operands."""
        if len(values) != len(types):
            problem = f"{op.name} has {len(values)} operands here, but {len(types)} types"
            raise self.error(problem, op.offset)
        for value, type in zip(values, types):
            if value.type is UNKNOWN:
                value.type = type
            elif value.type.conflicts(type):
                problem = f"{value.name} has the type {value.type.name}, not {type.name}"
                raise self.error(problem, op.offset)

    def region(self, op: Operation, arguments: Sequence[Value] = ()) -> Region:
        """`{...}`, which becomes the next region of `op`. `arguments` are its first block's."""
        opening, mark, outer = self.start, len(self._shadowed), (self._region, self._block)
        self.expect("{")
        self.enter()
        self._region = opening
        blocks: Region = []
        while not self.accept("}"):
            if not self.token:
                raise self.error("this '{' is never closed", opening)
            if self.token[0] == "^" or not blocks:
                blocks.append(self._new_block(op, () if blocks else arguments))
            else:
                self.operation(blocks[-1])
        if not blocks and arguments:
            blocks.append(self._new_block(op, arguments))
        self.leave()
        self._region, self._block = outer
        while len(self._shadowed) > mark:
            name, old = self._shadowed.pop()
            if old:
                self._values[name] = old
            else:
                del self._values[name]
        op.regions += (blocks,)
        return blocks

    def _new_block(self, op: Operation, arguments: Sequence[Value]) -> Block:
        self._block, label = self.start, ""
        if self.token[:1] == "^":
            label = self.take()
            if self.token == "(":
                arguments = [*arguments, *self.listed("(", self.argument)]
            self.expect(":")
        return Block(op, label, [self._define(value, op, value.type) for value in arguments])


def _generic(parser: OperationParser, op: Operation) -> Sequence[Type] | Type | None:
    """`"name"(operands)[successors] <{properties}> (regions) {attributes} : type`."""
    op.operands = parser.listed("(", parser.operand)
    if parser.token == "[":
        op.successors = tuple(parser.listed("[", parser.take))
    if parser.accept("<"):
        properties = parser.attribute()
        op.attributes = properties if isinstance(properties, dict) else {}
        parser.expect(">")
    if parser.accept("("):
        parser.region(op)
        while parser.accept(","):
            parser.region(op)
        parser.expect(")")
    op.attributes |= parser.dictionary()
    parser.expect(":")
    inputs, results = parser.function_type()
    parser.typed(op, op.operands, inputs)
    return results
