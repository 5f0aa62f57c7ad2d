"""Parses preprocessed C, and turns pycparser's nodes back into places in the source."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from pycparser import c_ast
from pycparser.c_lexer import CLexer
from pycparser.c_parser import CParser, ParseError

from polyana.budget import check_limit, current_limits
from polyana.errors import Location, SourceError
from polyana.readers.c import library
from polyana.readers.c.preprocess import Preprocessed, source_line

Syntax = Any
"""A node of pycparser's, which has no type information."""

# pycparser takes `$` in identifiers, but no letter beyond ASCII.
_FOREIGN_LETTER = re.compile(r"(?![\x00-\x7f])\w")
_ESCAPED_LETTER = re.compile(r"\$([0-9a-f]{5})\$")
_PARSE_ERROR = re.compile(r"(?::(\d+)(?::\d+)?)?[^:]*: (.*)", re.DOTALL)


def spelled(name: str) -> str:
    """An identifier as the source spells it."""
    return _ESCAPED_LETTER.sub(lambda match: chr(int(match[1], 16) % 0x110000), name)


def descendants(*nodes: Syntax) -> Iterator[Syntax]:
    """Every node under `nodes`, in source order."""
    stack = [node for node in reversed(nodes) if node is not None]
    while stack:
        node = stack.pop()
        yield node
        stack += reversed(list(node))


def sequence(node: Syntax) -> list[Syntax]:
    """The parts of a block, a declaration list or a comma expression; or else the node alone."""
    if isinstance(node, c_ast.Compound | c_ast.DeclList | c_ast.ExprList):
        return list(node)
    return [] if node is None else [node]


def is_name(node: Syntax, name: str) -> bool:
    return isinstance(node, c_ast.ID) and node.name == name


def mentions(name: str, *nodes: Syntax) -> bool:
    return any(is_name(node, name) for node in descendants(*nodes))


def position(node: Syntax) -> tuple[int, int]:
    """Orders nodes as the preprocessed text does."""
    coord = next((part.coord for part in descendants(node) if part.coord), None)
    return (coord.line, coord.column or 0) if coord else (1, 0)


class _Lexer(CLexer):  # type: ignore[misc]
    """Notes what the parser does not: how far it got, and where each block ends."""

    def input(self, *arguments: str) -> None:
        super().input(*arguments)
        self.line = 1
        self.open_blocks: list[tuple[int, int]] = []
        self.block_ends: dict[tuple[int, int], int] = {}

    def token(self) -> Any:
        token = super().token()
        if token is not None:
            self.line = token.lineno
            if token.type == "LBRACE":
                self.open_blocks.append((token.lineno, token.column))
            elif token.type == "RBRACE":
                if not self.open_blocks:
                    raise ParseError(f":{token.lineno}: before: }}")
                self.block_ends[self.open_blocks.pop()] = token.lineno
        return token


class Unit:
    """A parsed file with its headers."""

    def __init__(self, source: Preprocessed) -> None:
        self._source = source
        self.generic_math = "tgmath.h" in source.skipped_headers
        parser = CParser(lexer=_Lexer)
        text = _FOREIGN_LETTER.sub(lambda match: f"${ord(match[0]):05x}$", source.text)
        try:
            self.items: list[Syntax] = parser.parse(text).ext
        except RecursionError:
            raise
        except Exception as error:  # some malformed declarations trip pycparser's own checks
            raise self._syntax_error(error, parser.clex.line) from None
        self._block_ends: dict[tuple[int, int], int] = parser.clex.block_ends
        heads = [getattr(item, "decl", item) for item in self.items]
        self.results = {
            head.name: head.type.type
            for head in heads
            if isinstance(head, c_ast.Decl) and isinstance(head.type, c_ast.FuncDecl)
        }
        """The result type of each function that is declared."""

    def location(self, node: Syntax) -> Location:
        return self._source.origins[position(node)[0] - 1]

    def last_line(self, block: Syntax) -> int:
        return self._source.origins[self._block_ends[position(block)] - 1].line

    def error(self, problem: str, node: Syntax, hint: str = "") -> SourceError:
        return self.error_at(problem, self.location(node), hint)

    def error_at(self, problem: str, location: Location, hint: str = "") -> SourceError:
        text = source_line(self._source.sources, location)
        return SourceError(spelled(problem), location, spelled(hint), text)

    def header_hint(self, otherwise: str) -> str:
        """A header that was skipped is the likely cause of an unknown name."""
        unusual = [f"<{x}>" for x in self._source.skipped_headers if x not in library.HEADERS]
        if not unusual:
            return otherwise
        return f"{', '.join(dict.fromkeys(unusual))} was not found: give its folder with -I"

    def check_nesting(self, *nodes: Syntax) -> None:
        limit = current_limits().nesting
        stack = [(node, 1) for node in nodes]
        while stack:
            node, depth = stack.pop()
            if depth > limit:
                check_limit("nesting", depth, "the nesting of this code", self.location(node))
            stack += [(child, depth + 1) for child in node]

    def _syntax_error(self, error: Exception, reached: int) -> SourceError:
        match = _PARSE_ERROR.match(str(error)) if isinstance(error, ParseError) else None
        line, detail = (int(match[1] or reached), match[2]) if match else (reached, "")
        if detail.startswith("before: "):
            problem = f"a syntax error before '{detail.removeprefix('before: ')}'"
        else:
            problem = f"a syntax error: {detail[:1].lower()}{detail[1:]}".removesuffix(": ")
        origins = self._source.origins
        hint = self.header_hint("look for a missing ; or bracket, or a type that is not declared")
        return self.error_at(problem, origins[min(line, len(origins)) - 1], hint)
