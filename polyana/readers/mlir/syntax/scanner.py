"""The tokens of MLIR's text, one at a time."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable
from typing import TypeVar

from polyana.budget import check_limit
from polyana.errors import Location, SourceError

T = TypeVar("T")

SPACE = r"\s*+(?://[^\n]*+\s*+)*+"
STRING = r'"(?:[^"\\\n]++|\\.)*+"'
VALUE = r"%(?:[0-9]+|[\w$.-]+)"
_TOKEN = re.compile(
    rf"{SPACE}({VALUE}(?:#[0-9]+)?|[^\W\d][\w$.]*|[#!^][\w$.-]+|@(?:[\w$.-]+|{STRING})|{STRING}"
    r"|0x[0-9a-fA-F]+|[0-9]+(?:\.[0-9]*(?:[eE][-+]?[0-9]+)?)?|->|\{-#|\S|\Z)"
)
_BRACKET = re.compile(rf"{STRING}|//[^\n]*|->|[<>]=|[][<>(){{}}]")
CLOSING = {"(": ")", "[": "]", "{": "}", "<": ">"}


class Text:
    """A file's text, which turns offsets into places."""

    def __init__(self, text: str, file: str) -> None:
        self.text, self.file = text, file
        self._lines = [0] + [match.end() for match in re.finditer("\n", text)]

    def location(self, offset: int) -> Location:
        line = bisect_right(self._lines, offset)
        return Location(self.file, line, offset - self._lines[line - 1] + 1)

    def error(self, problem: str, offset: int, hint: str = "") -> SourceError:
        return SourceError.at(problem, self.text, offset, self.file, hint)


class Scanner:
    """`token` is the next one, and stands at `start`; the one before it ended at `stop`."""

    def __init__(self, source: Text) -> None:
        self.source, self.text = source, source.text
        self._depth = 0
        self.seek(0)

    def seek(self, offset: int) -> None:
        self.token, self._end = "", offset
        self.take()

    def take(self) -> str:
        token, self.stop = self.token, self._end
        match = _TOKEN.match(self.text, self._end)
        assert match  # the pattern accepts any character, and the end
        self.token = match[1]
        self.start, self._end = match.span(1)
        return token

    def peek(self) -> str:
        """The token after `token`."""
        match = _TOKEN.match(self.text, self._end)
        return match[1] if match else ""

    def error(self, problem: str, offset: int | None = None) -> SourceError:
        return self.source.error(problem, self.start if offset is None else offset)

    def unexpected(self, wanted: str) -> SourceError:
        found = repr(self.token[:40]) if self.token else "the end of the file"
        return self.error(f"expected {wanted}, found {found}")

    def accept(self, token: str) -> bool:
        found = self.token == token
        if found:
            self.take()
        return found

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if self.token != token:
                raise self.unexpected(repr(token))
            self.take()

    def integer(self) -> int:
        sign = -1 if self.accept("-") else 1
        if not re.fullmatch("[0-9]{1,20}|0x[0-9a-fA-F]{1,16}", self.token):
            raise self.unexpected("an integer of at most 64 bits")
        token = self.take()
        return sign * int(token, 16 if "x" in token else 10)

    def word(self) -> str:
        """A keyword, a string or a symbol, without its quotes or `@`."""
        if not (self.token[:1].isidentifier() or (self.token[1:] and self.token[0] in '"@')):
            raise self.unexpected("a name")
        return self.take().removeprefix("@").strip('"')

    def separated(self, item: Callable[[], T]) -> list[T]:
        """One item or more, separated by commas."""
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def listed(self, opening: str, item: Callable[[], T]) -> list[T]:
        """Items between brackets, separated by commas."""
        self.expect(opening)
        closing = CLOSING[opening]
        self.enter()
        items = [] if self.token == closing else self.separated(item)
        self.leave()
        if not self.accept(closing):
            raise self.unexpected(f"',' or {closing!r}")
        return items

    def enter(self) -> None:
        self._depth += 1
        if self._depth > 8:  # finding the place takes time, and no useful limit is lower
            check_limit("nesting", self._depth, "this nesting", self.source.location(self.start))

    def leave(self) -> None:
        self._depth -= 1

    def skip_brackets(self) -> None:
        """Pass the opening bracket that is next, and everything up to its partner."""
        waiting = [CLOSING[self.token[0]]]
        for match in _BRACKET.finditer(self.text, self.start + 1):
            mark = match[0]
            if mark in CLOSING:
                waiting.append(CLOSING[mark])
            elif mark == waiting[-1]:
                waiting.pop()
                if not waiting:
                    return self.seek(match.end())
            elif mark in (")", "]", "}"):
                raise self.error(f"expected {waiting[-1]!r}, found {mark!r}", match.start())
        raise self.error(f"this {self.token!r} is never closed")
