"""A file's functions and globals, and the checked reading of attributes."""

from __future__ import annotations

from typing import TypeVar

from polyana.errors import InvalidArgumentError, SourceError
from polyana.ir.dense import DenseElements, read_literal
from polyana.ir.elements import ElementType
from polyana.readers.mlir.syntax.scanner import Text
from polyana.readers.mlir.syntax.tree import FUNCTIONS, MODULES, Dense, Number, Operation

T = TypeVar("T")
_INT64 = ElementType("i64", 64)


class File:
    def __init__(self, source: Text, chunks: list[Operation]) -> None:
        self.source = source
        self.modules: list[Operation] = []
        self.functions: list[Operation] = []
        self.call_sizes: dict[Operation, int] = {}
        self._tables: dict[Operation | None, dict[str, Operation]] = {None: {}}
        self._constants: dict[Dense, DenseElements | None] = {}
        stack = chunks[::-1]
        while stack:
            op = stack.pop()
            if op.name in MODULES:
                self.modules.append(op)
                stack += op.children()[::-1]
            elif op.name in FUNCTIONS and op.regions and op.regions[0]:
                self.functions.append(op)
            elif op.name == "memref.global":
                self.dense(op.attributes.get("initial_value"))
            if op.name in (*FUNCTIONS, "memref.global") or "sym_name" in op.attributes:
                self._declare(op, self.attribute(op, "sym_name", str))

    def _declare(self, op: Operation, name: str) -> None:
        table = self._tables.setdefault(op.parent, {})
        if name in table:
            line = self.source.location(table[name].offset).line
            raise self.error(op, f"@{name} is already defined, on line {line}")
        table[name] = op
        # A file may have `// -----` lines and yet be meant as one module.
        if op.parent and op.parent.parent is None:
            self._tables[None][name] = op

    def lookup(self, user: Operation, path: str) -> Operation | None:
        """The function or global that `user` means by `name` or `module::name`."""
        first, *rest = path.split("::")
        scope = user.parent
        while scope and first not in self._tables.get(scope, ()):
            scope = scope.parent
        found = self._tables[scope].get(first)
        for name in rest:
            found = found and self._tables.get(found, {}).get(name)
        return found

    def error(self, op: Operation, problem: str) -> SourceError:
        return self.source.error(problem, op.offset)

    def attribute(self, op: Operation, key: str, kind: type[T]) -> T:
        value = op.attributes.get(key)
        if not isinstance(value, kind):
            raise self.error(op, f"{op.name} lacks a valid attribute {key!r}")
        return value

    def number(self, number: Number, type: ElementType) -> int | float:
        try:
            return type.decode(type.parse(number.text))
        except InvalidArgumentError as error:
            raise self.source.error(str(error), number.offset) from None

    def integer(self, op: Operation, key: str, value: object = None) -> int:
        """The attribute `key`, or a `value` from within it."""
        value = op.attributes.get(key) if value is None else value
        if isinstance(value, Number):
            return int(self.number(value, _INT64))
        if not isinstance(value, int):
            raise self.error(op, f"{op.name} lacks a valid attribute {key!r}")
        return value

    def integers(self, op: Operation, key: str, value: object = None) -> list[int]:
        value = op.attributes.get(key) if value is None else value
        if dense := self.dense(value):
            value = list(dense.values())
        if not isinstance(value, list):
            raise self.error(op, f"{op.name} lacks a valid attribute {key!r}")
        return [self.integer(op, key, item) for item in value]

    def dense(self, value: object) -> DenseElements | None:
        """An attribute's elements, if it is a dense constant of integers or common floats."""
        if not isinstance(value, Dense):
            return None
        if value not in self._constants:
            type = value.type
            if type is None or type.element is None or type.shape is None:
                raise self.source.error("this constant needs a type with a shape", value.offset)
            shape, element = [n for n in type.shape if n is not None], type.element.number
            self._constants[value] = None
            if element and len(shape) == len(type.shape):
                text, file = self.source.text, self.source.file
                self._constants[value] = read_literal(
                    text, value.offset, file, shape, element, "tensor"
                )
        return self._constants[value]
