"""MLIR's text for expressions, maps and integer sets."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TypeVar

from polyana.affine.expr import (
    AffineExpr,
    Binary,
    CeilDiv,
    Constant,
    Dim,
    FloorDiv,
    Mod,
    Symbol,
    combine,
)
from polyana.errors import InvalidArgumentError, SourceError

T = TypeVar("T")
Resolver = Callable[[str], AffineExpr | None]

_TOKEN = re.compile(
    r"(?:\s|//[^\n]*)*+"
    r"(symbol\s*\(\s*%[\w$.#-]+\s*\)|%(?:\d+|[\w$.-]+)(?:#\d+)?|0x[0-9a-fA-F]+|[0-9]+"
    r"|[^\W\d][\w$.]*|->|[<>=]=|\S|\Z)"
)
_NEGATE = "unary -"
_PRECEDENCE = {"(": 0, "+": 1, "-": 1, "*": 2, "floordiv": 2, "ceildiv": 2, "mod": 2, _NEGATE: 3}
_DIVISIONS: dict[str, type[Binary]] = {"floordiv": FloorDiv, "ceildiv": CeilDiv, "mod": Mod}


class AffineParser:
    """Parses affine syntax at an offset into a larger text; `offset` follows what was read."""

    def __init__(self, text: str, offset: int = 0, file: str = "") -> None:
        if not isinstance(text, str):
            raise InvalidArgumentError(f"expected text to parse, not {text!r}")
        self.text, self.file = text, file
        self._end, self._standalone = offset, False
        self._advance()

    def _advance(self) -> None:
        self.offset = self._end
        match = _TOKEN.match(self.text, self._end)
        assert match  # the pattern accepts any character, and the end
        self.token, self._start, self._end = match[1], match.start(1), match.end()

    def error(self, problem: str, offset: int | None = None) -> SourceError:
        return SourceError.at(
            problem, self.text, self._start if offset is None else offset, self.file
        )

    def _unexpected(self, wanted: str) -> SourceError:
        return self.error(
            f"expected {wanted}, found {repr(self.token) if self.token else 'the end'}"
        )

    def accept(self, token: str) -> bool:
        found = self.token == token
        if found:
            self._advance()
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self._unexpected(repr(token) if token else "the end")

    def listed(self, opening: str, item: Callable[[], T], closing: str) -> list[T]:
        """Items between brackets, separated by commas."""
        self.expect(opening)
        items: list[T] = []
        while not self.accept(closing):
            if items and not self.accept(","):
                raise self._unexpected(f"',' or {closing!r}")
            items.append(item())
        return items

    def whole(self, wrapper: str, item: Callable[[], T]) -> T:
        """All of the text as one item, with or without `#name = wrapper<...>` around it."""
        self._standalone = True
        if self.accept("#"):
            self._advance()
            self.expect("=")
        wrapped = self.accept(wrapper)
        if wrapped:
            self.expect("<")
        result = item()
        if wrapped:
            self.expect(">")
        self.expect("")
        return result

    def expression(self, resolve: Resolver) -> AffineExpr:
        """One expression. `resolve` gives the meaning of a name, `%value` or `symbol(%value)`.

        Operators wait on a stack of their own, so that depth is not bound by Python's.
        """
        values: list[AffineExpr] = []
        waiting: list[tuple[str, int]] = []
        open_groups = 0

        def reduce(precedence: int) -> None:
            while waiting and _PRECEDENCE[waiting[-1][0]] >= precedence:
                name, offset = waiting.pop()
                try:
                    self._apply(name, values)
                except InvalidArgumentError as error:
                    raise self.error(str(error), offset) from None

        while True:
            while self.token in ("(", "-"):
                open_groups += self.token == "("
                waiting.append(("(" if self.token == "(" else _NEGATE, self._start))
                self._advance()
            values.append(self._operand(resolve))
            while open_groups and self.accept(")"):
                reduce(1)
                waiting.pop()
                open_groups -= 1
            self._refuse_slashes()
            if not _PRECEDENCE.get(self.token):
                break
            reduce(_PRECEDENCE[self.token])
            waiting.append((self.token, self._start))
            self._advance()
        if open_groups:
            raise self._unexpected("')'")
        reduce(1)
        return values[0]

    def _refuse_slashes(self) -> None:
        """Outside a file, `d0 // 2` is meant to divide, and as a comment it would read as `d0`."""
        if self._standalone and (at := self.text.find("//", self.offset, self._start)) >= 0:
            raise self.error("// starts a comment in MLIR's syntax; to divide, write floordiv", at)

    def _apply(self, name: str, values: list[AffineExpr]) -> None:
        rhs = values.pop()
        if name == _NEGATE:
            values.append(-rhs)
        elif name in _DIVISIONS:
            values[-1] = self.divide(_DIVISIONS[name], values[-1], rhs)
        elif name == "*":
            values[-1] *= rhs
        else:
            values[-1] += rhs if name == "+" else -rhs

    def divide(self, kind: type[Binary], lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
        """A division. A reader of whole files overrides this to allow any constant divisor."""
        return combine(kind, lhs, rhs)

    def _operand(self, resolve: Resolver) -> AffineExpr:
        token = self.token
        if "0" <= token[:1] <= "9":
            try:
                value: AffineExpr | None = Constant(int(token, 16 if "x" in token else 10))
            except ValueError:
                raise self.error("this integer has too many digits") from None
        elif token[:1].isidentifier() or (token[:1] == "%" and token != "%"):
            value = resolve(token)
        else:
            raise self._unexpected("an expression")
        if value is None:
            raise self.error(f"{token!r} is not declared")
        self._advance()
        return value

    def header(self) -> tuple[list[str], list[str], Resolver]:
        """`(i, j)[N]`: the names of the dims and of the symbols, and their resolver."""
        meanings: dict[str, AffineExpr] = {}

        def declare(kind: Callable[[int], AffineExpr], first: int) -> str:
            name = self.token
            if not name[:1].isidentifier():
                raise self._unexpected("a name")
            if name in meanings:
                raise self.error(f"{name!r} is declared twice")
            meanings[name] = kind(len(meanings) - first)
            self._advance()
            return name

        dims = self.listed("(", lambda: declare(Dim, 0), ")")
        bracket = self.token == "["
        symbols = self.listed("[", lambda: declare(Symbol, len(dims)), "]") if bracket else []
        return dims, symbols, meanings.get

    def map(self) -> tuple[int, int, list[AffineExpr]]:
        """`(d0)[s0] -> (...)`: the numbers of dims and symbols, and the results."""
        dims, symbols, resolve = self.header()
        self.expect("->")
        return len(dims), len(symbols), self.listed("(", lambda: self.expression(resolve), ")")

    def set(self) -> tuple[int, int, list[tuple[AffineExpr, bool]]]:
        """`(d0)[s0] : (...)`: the numbers of dims and symbols, and the constraints."""
        dims, symbols, resolve = self.header()
        self.expect(":")
        return len(dims), len(symbols), self.listed("(", lambda: self.constraint(resolve), ")")

    def constraint(self, resolve: Resolver) -> tuple[AffineExpr, bool]:
        """A comparison, as an expression and whether it is `== 0` rather than `>= 0`."""
        lhs = self.expression(resolve)
        relation = self.token
        if relation not in (">=", "<=", "==", ">", "<", "="):
            raise self._unexpected("'>=', '<=' or '=='")
        self._advance()
        if len(relation) == 1:
            self.expect("=")  # MLIR's lexer lets the two characters stand apart
        rhs = self.expression(resolve)
        if relation[0] == "<":
            lhs, rhs = rhs, lhs
        return lhs if rhs is Constant(0) else lhs - rhs, relation[0] == "="


def positional(name: str) -> AffineExpr | None:
    """The meaning of a name such as `d0` or `s1`."""
    match = re.fullmatch(r"([ds])([0-9]{1,9})", name)
    return (Dim if match[1] == "d" else Symbol)(int(match[2])) if match else None


def parse_expr(text: str) -> AffineExpr:
    """Read an affine expression.

    Args:
        text: An expression over `d0`, `d1`, ... and `s0`, `s1`, ..., in MLIR's syntax.

    Raises:
        SourceError: The text is malformed. The error gives the column.

    Examples:
        >>> import polyana as pa
        >>> pa.parse_expr("(4 * d0 + s0) mod (2 + 2)")
        (d0 * 4 + s0) mod 4
    """
    parser = AffineParser(text)
    return parser.whole("affine_expr", lambda: parser.expression(positional))
