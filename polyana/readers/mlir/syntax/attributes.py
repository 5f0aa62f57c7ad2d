"""Types and attributes, with their aliases. What is not modelled is passed over."""

from __future__ import annotations

import re

from polyana.affine.expr import AffineExpr, Binary, Constant, combine
from polyana.affine.parser import AffineParser
from polyana.budget import check_limit
from polyana.readers.mlir.syntax.scanner import CLOSING, SPACE, Scanner, Text
from polyana.readers.mlir.syntax.tree import UNDEFINED, Dense, Map, Number, Type

_PLAIN_TYPE = re.compile(r"(?:memref|tensor|vector)<[\w?*]+>")
_EXTENT = re.compile(rf"{SPACE}([0-9]{{1,18}}|[?*]|\[\s*[0-9]+\s*\]){SPACE}x")
_NUMBER_TYPE = re.compile(r"index|[su]?i[0-9]+|(?:b|t)?f[0-9]+(?:E[0-9]\w*)?")
_SHAPED = ("memref", "tensor", "vector")


class MapParser(AffineParser):
    """MLIR accepts any constant as a divisor, so a file that holds one must still load."""

    def divide(self, kind: type[Binary], lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
        undefined = isinstance(rhs, Constant) and rhs.value <= 0
        return UNDEFINED if undefined else combine(kind, lhs, rhs)


class AttributeParser(Scanner):
    """An attribute is a `Number`, `Dense`, `Map`, `Type`, list, dictionary, or else text."""

    def __init__(self, source: Text) -> None:
        super().__init__(source)
        self._aliases: dict[str, object] = {}
        self._types: dict[str, Type] = {}

    def alias(self) -> None:
        """`#name = attribute` or `!name = type`."""
        name = self.take()
        self.expect("=")
        self._aliases[name] = self.type() if name[0] == "!" else self.attribute()

    def type(self) -> Type:
        if known := self._types.get(self.token):
            self.take()
            return known
        plain = _PLAIN_TYPE.match(self.text, self.start)
        if plain and (known := self._types.get(plain[0])):
            self.seek(plain.end())
            return known
        start, token = self.start, self.token
        if token in _SHAPED:
            result = self._shaped()
            if plain:
                self._types[plain[0]] = result
            return result
        if _NUMBER_TYPE.fullmatch(token):
            return self._types.setdefault(self.take(), Type.named(token))
        if token == "(":
            self.function_type()
        elif token in ("complex", "tuple", "none") or token[:1] == "!":
            named = self._named()
            if isinstance(named, Type):
                return named
        else:
            raise self.unexpected("a type")
        name = "".join(self.text[start : self.stop].split())
        return Type("number", name) if token == "complex" else Type("other", name[:200])

    def _named(self) -> object:
        """An alias's meaning, or the text of a name and its `<...>`."""
        start, name = self.start, self.take()
        if self.token == "<":
            self.skip_brackets()
        elif name in self._aliases:
            return self._aliases[name]
        elif name[0] in "#!" and "." not in name:
            raise self.error(f"{name} is not defined", start)
        return self.text[start : self.stop]

    def _shaped(self) -> Type:
        kind = self.take()
        self.expect("<")
        extents: list[str] = []
        offset = self.stop
        while extent := _EXTENT.match(self.text, offset):
            extents.append(extent[1].lstrip("0") or "0")
            offset = extent.end()
        check_limit("nesting", len(extents), "this rank", self.source.location(self.start))
        self.seek(offset)
        self.enter()
        element = self.type()
        rest = self.stop
        strides: tuple[int | None, ...] | None = None
        while self.accept(","):
            layout = self.attribute()
            if isinstance(layout, Map):
                ordered = [f"d{k}" for k in range(layout.dims)] == list(map(str, layout.results))
                strides = None if ordered else (None,) * len(extents)
            elif isinstance(layout, Type):
                strides = layout.strides
        self.leave()
        placement = self.text[rest : self.stop]
        self.expect(">")
        shape = None if "*" in extents else tuple(int(x) if x.isdigit() else None for x in extents)
        name = f"{kind}<{''.join(x + 'x' for x in extents)}{element.name[:200]}>"
        return Type(kind, name, None, None, shape, element, strides, placement)

    def _strided(self) -> Type:
        def entry() -> int | None:
            return None if self.accept("?") else self.integer()

        self.expect("strided", "<")
        strides = self.listed("[", entry)
        if self.accept(","):
            self.expect("offset", ":")
            entry()
        self.expect(">")
        return Type("other", "strided", strides=tuple(strides))

    def function_type(self) -> tuple[list[Type], list[Type]]:
        inputs = self.listed("(", self.type)
        self.expect("->")
        return inputs, self.result_types()

    def result_types(self) -> list[Type]:
        """What follows `->`: one type, or a list in which each may have attributes."""

        def result() -> Type:
            found = self.type()
            self.dictionary()
            return found

        return self.listed("(", result) if self.token == "(" else [self.type()]

    def dictionary(self) -> dict[str, object]:
        """`{name = value, flag}`, if that is next."""

        def entry() -> tuple[str, object]:
            return self.word(), self.attribute() if self.accept("=") else True

        return dict(self.listed("{", entry)) if self.token == "{" else {}

    def skip_location(self) -> None:
        if self.token == "loc" and self.peek() == "(":
            self.take()
            self.skip_brackets()

    def attribute(self) -> object:
        token, start = self.token, self.start
        if token == "[":
            return self.listed("[", self.attribute)
        if token == "{":
            return self.dictionary()
        if token in ("affine_map", "affine_set"):
            return self._affine()
        if token == "strided":
            return self._strided()
        if token == "array":
            self.expect("array", "<")
            self.type()
            items = self.separated(self.attribute) if self.accept(":") else []
            self.expect(">")
            return items
        if token in ("true", "false"):
            return Number(self.take(), start)
        if token == "-" or "0" <= token[:1] <= "9":
            text = self.take() + (self.take() if token == "-" else "")
            return Number(text, start, self._attribute_type())
        if token == "dense" and self.peek() == "<":
            self.take()
            literal = self.start + 1
            self.skip_brackets()
            return Dense(literal, self._attribute_type())
        if token in (*_SHAPED, "(") or token[:1] == "!" or _NUMBER_TYPE.fullmatch(token):
            return self.type()
        if token[:1] == "@":
            return self.symbol()
        return self._other()

    def symbol(self) -> str:
        """`@name` or `@module::@name`, as `name` or `module::name`."""
        if self.token[:1] != "@":
            raise self.unexpected("a symbol such as @name")
        names = [self.word()]
        while self.token == ":" and self.peek() == ":":
            self.expect(":", ":")
            names.append(self.word())
        return "::".join(names)

    def _attribute_type(self) -> Type | None:
        return self.type() if self.accept(":") else None

    def _other(self) -> object:
        token = self.token
        if token[:1] == '"':
            value: object = self.word()
        elif token[:1] == "#" and token != "#":
            # Locations may use an alias before it is defined.
            value = self.take() if token.startswith("#loc") and self._unbound() else self._named()
        elif token[:1].isidentifier():
            value = self.take()
            while self.token in CLOSING and self.start == self.stop:
                self.skip_brackets()
        else:
            raise self.unexpected("an attribute")
        if isinstance(value, str) and self.accept(":"):
            return Number(value, self.start, self.type())
        return value

    def _unbound(self) -> bool:
        return self.token not in self._aliases and self.peek() != "<"

    def _affine(self) -> Map:
        is_set = self.take() == "affine_set"
        self.expect("<")
        found = self.bare_set() if is_set else self.bare_map()
        self.expect(">")
        return found

    def bare_map(self) -> Map:
        parser = MapParser(self.text, self.start, self.source.file)
        dims, symbols, results = parser.map()
        self.seek(parser.offset)
        return Map(dims, symbols, tuple(results))

    def bare_set(self) -> Map:
        parser = MapParser(self.text, self.start, self.source.file)
        dims, symbols, rows = parser.set()
        self.seek(parser.offset)
        return Map(dims, symbols, tuple(x for x, _ in rows), tuple(equal for _, equal in rows))
