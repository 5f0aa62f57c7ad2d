"""Tokens, and the position and the scopes of a parser that reads them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import count, repeat

from polyana.errors import Location, SourceError
from polyana.readers.c.syntax.preprocess import Preprocessed
from polyana.readers.c.syntax.tree import Symbol, Token

_TOKEN = re.compile(
    r"""(?:u8|[uUL])?(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])++')|\.?\d(?:[eEpP][+-]|'?[\w.])*+"""
    r"|[\w$]++|\.\.\.|<<=?|>>=?|->|\+\+|--|&&|\|\||::|[-+*/%&|^<>=!]=|\S"
)
_SCOP = re.compile(r"""\s*#\s*pragma\s+((?:end)?scop)\s*""")
_PRAGMA_OPERATOR = re.compile(r"""\b_Pragma\s*\(\s*"((?:\\.|[^"\\])*+)"\s*\)""")
_DECORATED = "const inline restrict signed volatile asm typeof alignof attribute complex"
_SYNONYMS = {f"__{word}{end}": word for word in _DECORATED.split() for end in ("", "__")}
_SYNONYMS |= {"__attribute": "__attribute__", "__attribute__": "__attribute__"}
_SYNONYMS |= {"__complex": "_Complex", "__complex__": "_Complex", "_Alignof": "alignof"}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
STATEMENT_WORDS = frozenset(
    {"for", "while", "do", "if", "else", "switch", "case", "default"}
    | {"break", "continue", "goto", "return"}
)
END = "the end of the file"
_new_token = partial(tuple.__new__, Token)  # `Token._make`, with no call to Python


def tokens_of(lines: Iterable[tuple[Location, str]]) -> list[Token]:
    """The two pragmas of a scop are the tokens `#scop` and `#endscop`. Others leave none."""
    tokens: list[Token] = []
    location = Location()
    for location, line in lines:
        for at, part in enumerate(_PRAGMA_OPERATOR.split(line)):
            part = f"#pragma {part}" if at % 2 else part
            if part.startswith("#"):
                words = [f"#{found[1]}"] if (found := _SCOP.fullmatch(part)) else []
            else:
                words = _TOKEN.findall(part)
                if "_" in part:
                    words = [_SYNONYMS.get(x, x) for x in words if x != "__extension__"]
            tokens += map(_new_token, zip(words, repeat(location), count(len(tokens))))
    return [*tokens, Token(END, location, len(tokens))]


@lru_cache(maxsize=4096)
def is_identifier(word: str) -> bool:
    return word.replace("$", "_").isidentifier() and word not in STATEMENT_WORDS


class Cursor:
    """`scopes` holds ordinary names, and tags as `struct name`; the file's scope is first."""

    def __init__(self, tokens: list[Token], source: Preprocessed) -> None:
        self.tokens, self.source, self.at = tokens, source, 0
        self.scopes: list[dict[str, Symbol]] = [{}]

    @property
    def token(self) -> Token:
        return self.tokens[self.at]

    @property
    def word(self) -> str:
        return self.tokens[self.at].text

    def peek(self, ahead: int = 1) -> str:
        at = self.at + ahead
        return self.tokens[at].text if at < len(self.tokens) else END

    def next(self) -> Token:
        token = self.tokens[self.at]
        if token.text == END:
            raise self.unexpected()
        self.at += 1
        return token

    def accept(self, *words: str) -> bool:
        found = self.tokens[self.at].text in words
        self.at += found
        return found

    def expect(self, word: str) -> None:
        if self.tokens[self.at].text != word:
            raise self.missing(word)
        self.at += 1

    def identifier(self) -> Token:
        if not is_identifier(self.word):
            raise self.unexpected()
        return self.next()

    def skip_group(self) -> list[str]:
        """Pass over a pair of brackets, and give the words that it holds."""
        start, opening, depth = self.at, self.word, 0
        if opening not in _CLOSERS:
            raise self.unexpected()
        while depth or self.at == start:
            word = self.next().text
            depth += (word == opening) - (word == _CLOSERS[opening])
        return [token.text for token in self.tokens[start + 1 : self.at - 1]]

    @contextmanager
    def scope(self, symbols: Iterable[Symbol] = ()) -> Iterator[None]:
        self.scopes.append({symbol.name: symbol for symbol in symbols})
        try:
            yield
        finally:
            self.scopes.pop()

    def find(self, name: str) -> Symbol | None:
        for scope in reversed(self.scopes):
            if name in scope:
                return scope[name]
        return self.find_outside(name)

    def find_outside(self, name: str) -> Symbol | None:
        """A name that the file does not declare."""
        raise NotImplementedError

    def error(self, problem: str, hint: str = "", at: int | None = None) -> SourceError:
        """With a caret under the token at that position, or else under the current one."""
        return self._error(problem, hint, self.at if at is None else at, after=False)

    def unexpected(self) -> SourceError:
        shown = END if self.word == END else f"'{self.word.replace('#', '#pragma ')}'"
        return self.error(f"a syntax error before {shown}", self.source.hint(""))

    def missing(self, word: str) -> SourceError:
        """What is missing belongs after the last token, which may be lines above the next."""
        problem = f"{self.unexpected().problem}: a '{word}' is missing"
        return self._error(problem, self.source.hint(""), max(self.at - 1, 0), after=True)

    def refuse_cpp(self, what: str) -> SourceError:
        return self.error(f"{what} is C++ that polyana does not read", "use arrays and functions")

    def _error(self, problem: str, hint: str, at: int, after: bool) -> SourceError:
        text, location, _ = self.tokens[at]
        line, start = self.source.line(location), at
        while start and self.tokens[start - 1].location == location:
            start -= 1
        # Macros move tokens, so the column is that of the same occurrence of the same word.
        earlier = sum(token.text == text for token in self.tokens[start:at])
        code = re.sub(r"/\*.*?(\*/|$)|//.*", lambda found: " " * len(found[0]), line).rstrip()
        spans = [found.span() for found in _TOKEN.finditer(code) if found[0] == text]
        ends_line = after and self.token.location != location
        if ends_line or earlier >= len(spans):
            column = len(code) + 1 if after else 0
        else:
            column = spans[earlier][after] + 1
        return SourceError(problem, location._replace(column=column), hint, line)
