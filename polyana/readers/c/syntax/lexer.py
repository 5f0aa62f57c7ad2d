"""Splits a file into lines of tokens for pcpp, whose own lexer takes most of a file's reading.

This one also keeps each number whole, where pcpp would expand the `f` of `1.0f`. A line in which
the preprocessor has nothing to do is a single token.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator

from polyana.readers.c.syntax.macros import RESERVED

_NAME = re.compile(r"[A-Za-z_]\w*")
_LEXEME = re.compile(  # the groups have pcpp's names for the kinds of token
    r"""(?P<CPP_WS>[ \t]+|\n)
    |(?P<CPP_CHAR>L?'(?:[^\\\n]|\\.)*?')
    |(?P<CPP_ID>[A-Za-z_]\w*)
    |(?P<CPP_INTEGER>\.?\d(?:[eEpP][+-]|[\w.])*+)
    |(?P<CPP_STRING>"(?:[^\\\n]|\\.)*?")
    |(?P<CPP_COMMENT1>/\*.*?\*/)
    |(?P<CPP_COMMENT2>//[^\n]*)
    |(?P<CPP_LINECONT>\\\n)
    |(?P<CPP_DPOUND>\#\#)
    |(?P<sign><<=?|>>=?|->|--|\+\+|&&|\|\||[-+*/%&|<>=!]=|.)""",
    re.VERBOSE | re.DOTALL,
)
_PLAIN = re.compile(
    r"[ \t]*+(?!\()((?:[-\w \t+*%&|^<>=!()\[\]{};,.?:~]++|/(?![*/]))++)\n", re.ASCII
)
"""A line with no directive, comment or quote, and with no `(` first to follow a macro's name."""
_BRACKETS = {"(": 1, ")": -1}


class Lexeme:
    """A token as pcpp takes it."""

    def __init__(self, kind: str | None, value: str, line: int, source: str) -> None:
        self.type, self.value, self.lineno, self.source = kind, value, line, source

    def __copy__(self) -> Lexeme:
        twin = object.__new__(Lexeme)
        twin.__dict__ = self.__dict__.copy()
        return twin


class Lexer:
    """`macros` must be up to date whenever the next line is asked for."""

    def __init__(self, macros: Container[str]) -> None:
        self._macros = macros
        self._ordinary: set[str] = set()
        """Names that are no macros, as long as no directive comes."""
        self._may_skip = True

    def lines(self, text: str, source: str) -> Iterator[list[Lexeme]]:
        text = "".join([line.rstrip() + "\n" for line in text.splitlines()])
        at, number, depth = 0, 1, 0  # inside `depth` brackets, a line may be a macro's arguments
        while at < len(text):
            plain = _PLAIN.match(text, at) if self._may_skip and not depth else None
            if plain and self._is_ordinary(plain[1]):
                yield [Lexeme("line", plain[1], number, source), _end(number, source)]
                at, number = plain.end(), number + 1
                continue
            tokens, at, number = _line(text, at, number, source)
            opened = sum([_BRACKETS.get(token.value, 0) for token in tokens])
            is_directive = any(token.value == "#" for token in tokens)
            if not is_directive:
                depth = max(0, depth + opened)
            elif opened:  # a macro may open the arguments of another
                self._may_skip = False
            yield tokens
            if is_directive:
                self._ordinary.clear()

    def _is_ordinary(self, line: str) -> bool:
        for name in set(_NAME.findall(line)) - self._ordinary:
            if RESERVED.fullmatch(name) or name in self._macros:
                return False
            self._ordinary.add(name)
        return True


def _line(text: str, at: int, number: int, source: str) -> tuple[list[Lexeme], int, int]:
    """The tokens of the line that starts at `at`, and the position and number of the next."""
    tokens = []
    for match in _LEXEME.finditer(text, at):
        token = Lexeme(match.lastgroup, match[0], number, source)
        tokens.append(token)
        if "\n" in token.value:
            number += token.value.count("\n")
            if token.value == "\n":
                return tokens, match.end(), number
            if token.type in ("CPP_LINECONT", "CPP_STRING"):
                token.value = token.value.replace("\\\n", "")
    return [*tokens, _end(number, source)], len(text), number


def _end(number: int, source: str) -> Lexeme:
    return Lexeme("CPP_WS", "\n", number, source)
