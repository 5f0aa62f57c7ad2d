"""What C's declarations declare, and which of them a name means."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal as OneOf

from pycparser import c_ast

from polyana.ir.expressions import Expr
from polyana.readers.c.syntax import Syntax
from polyana.readers.c.values import Value


@dataclass(frozen=True)
class CType:
    """`dtype` is None where polyana has no such type, and `spelling` then names it."""

    dtype: str | None
    spelling: str = ""
    extents: tuple[tuple[Syntax | None, Names], ...] = ()
    """Per dimension, its size if one is written, and the names that the size can see."""
    is_pointer: bool = False
    is_const: bool = False
    has_row_pointers: bool = False


@dataclass(eq=False)
class Variable:
    declaration: Syntax
    ctype: CType
    origin: OneOf["global", "argument", "function", "kernel"]
    names: Names
    """What its initialiser can see."""
    view: tuple[Variable, tuple[Expr, ...], Expr | None] | None = None
    """For a pointer into an array: the array, the leading subscripts and an offset on the next."""
    index: str | None = None
    """The name of the loop that it is the index of just now."""

    @property
    def name(self) -> str:
        return str(self.declaration.name)

    @property
    def rank(self) -> int:
        return len(self.ctype.extents)

    @property
    def is_changed_by_calls(self) -> bool:
        """What a pointer to `const` points at may still change by another name."""
        return self.origin == "global" and (self.ctype.is_pointer or not self.ctype.is_const)

    @property
    def is_static(self) -> bool:
        """Whether it outlives the function."""
        return self.origin == "global" or bool({"static", "extern"} & {*self.declaration.storage})


@dataclass(frozen=True)
class Enumerator:
    """`offset` more than the value of `base`, or than 0 if there is none."""

    base: Syntax | None
    offset: int
    names: Names


Meaning = Variable | CType | Enumerator | Value


@dataclass(eq=False)
class Names:
    """One scope. Each entry has a serial number, so that a snapshot can ignore later ones."""

    parent: Names | None = None
    entries: dict[str, tuple[int, Meaning]] = field(default_factory=dict)
    visible: int | None = None

    def find(self, name: str) -> Meaning | None:
        scope: Names | None = self
        while scope is not None:
            serial, meaning = scope.entries.get(name, (0, None))
            if meaning is not None and (scope.visible is None or serial < scope.visible):
                return meaning
            scope = scope.parent
        return None

    def snapshot(self) -> Names:
        visible = len(self.entries) if self.visible is None else self.visible
        return Names(self.parent, self.entries, visible)

    def inner(self) -> Names:
        return Names(self.snapshot())

    def bind(self, name: str, meaning: Meaning) -> None:
        serial = self.entries[name][0] if name in self.entries else len(self.entries)
        self.entries[name] = serial, meaning

    def declare(
        self, node: Syntax, origin: OneOf["global", "argument", "function", "kernel"]
    ) -> Variable | None:
        """Enter a declaration or a typedef, and return the variable if it declares one."""
        self._declare_enumerators(node.type)
        if node.name is None or isinstance(node.type, c_ast.FuncDecl):
            return None
        ctype = self.type_of(node.type)
        if isinstance(node, c_ast.Typedef):
            self.bind(node.name, ctype)
            return None
        if "extern" in node.storage and node.init is None:
            file_scope, origin = self, "global"
            while file_scope.parent:
                file_scope = file_scope.parent
            # However often and wherever it is declared, it is one variable.
            first = Variable(node, ctype, origin, self.snapshot())
            entry = file_scope.entries.setdefault(node.name, (len(file_scope.entries), first))
            self.bind(node.name, entry[1])
            return None
        variable = Variable(node, ctype, origin, self.snapshot())
        self.bind(node.name, variable)
        return variable

    def type_of(self, node: Syntax) -> CType:
        match node:
            case c_ast.Typename():
                return self.type_of(node.type)
            case c_ast.ArrayDecl() | c_ast.PtrDecl():
                inner, is_pointer = self.type_of(node.type), isinstance(node, c_ast.PtrDecl)
                extents = ((None if is_pointer else node.dim, self.snapshot()), *inner.extents)
                rows = inner.is_pointer or inner.has_row_pointers
                return CType(inner.dtype, inner.spelling, extents, is_pointer, inner.is_const, rows)
            case c_ast.TypeDecl(type=c_ast.IdentifierType(names=words)):
                named = self.find(words[0])
                base = named if isinstance(named, CType) else CType(_dtype(words), " ".join(words))
                if "const" in node.quals and "volatile" not in node.quals:
                    return replace(base, is_const=True)
                return base
            case c_ast.TypeDecl(type=c_ast.Enum()):
                return CType("int32", "enum")
            case c_ast.TypeDecl(type=c_ast.Struct() | c_ast.Union()):
                is_file = node.declname == "FILE"
                return CType(None, "FILE" if is_file else type(node.type).__name__.lower())
        return CType(None, "function" if isinstance(node, c_ast.FuncDecl) else "special")

    def _declare_enumerators(self, node: Syntax) -> None:
        while isinstance(node, c_ast.TypeDecl | c_ast.ArrayDecl | c_ast.PtrDecl):
            node = node.type
        if isinstance(node, c_ast.Enum) and node.values:
            last = Enumerator(None, -1, self)
            for item in node.values:
                if isinstance(item, c_ast.Enumerator):
                    following = replace(last, offset=last.offset + 1)
                    last = Enumerator(item.value, 0, self.snapshot()) if item.value else following
                    self.bind(item.name, last)


def _dtype(words: list[str]) -> str | None:
    kinds = set(words) - {"signed", "unsigned", "int"}
    simple = {"float": "float32", "double": "float64", "_Bool": "bool"}
    if len(kinds) == 1 and words[0] in simple:
        return simple[words[0]]
    bits = {"": 32, "char": 8, "short": 16, "long": 64}.get("".join(kinds))
    return f"{'u' * ('unsigned' in words)}int{bits}" if bits else None
