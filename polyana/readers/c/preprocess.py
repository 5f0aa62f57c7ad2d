"""Runs pcpp within the limits, and remembers where each line of its output came from."""

from __future__ import annotations

import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any, NoReturn

from pcpp import Action, OutputDirective, Preprocessor

from polyana.budget import check_limit, current_limits, limit_error
from polyana.errors import InvalidArgumentError, Location, PolyanaError, SourceError
from polyana.readers.c import library
from polyana.readers.c.conditions import Number, evaluate

_PRELUDE = "<command line>"
_NUMBER = re.compile(r"\.?\d(?:[eEpP][+-]|[\w.])*")
_MACRO_HEAD = re.compile(r"[^\W\d]\w*(\([\w\s,.]*\))?")
_NOT_LINE_ENDS = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")  # but str.splitlines thinks so
_COMMENT_OR_QUOTE = re.compile(
    r"""//(?:\\[ \t]*\n|[^\n])*+|/\*.*?(?P<end>\*/|\Z)|"(?:\\.|[^"\n])*+"?|'(?:\\.|[^'\n])*+'?""",
    re.DOTALL,
)
_WOULD_JOIN = frozenset({"++", "--", "&&", "||", "<<", ">>", "/*", "//"})
# Charged on top of the size, so that a flood of empty macros or headers meets its limit soon.
_COST_OF_AN_EXPANSION = 8
_COST_OF_AN_INCLUDE = 16 * 1024
_building = Lock()  # PLY builds its tables in module globals


@dataclass(frozen=True)
class Preprocessed:
    text: str
    origins: list[Location]
    """Of each line of `text`."""
    sources: dict[str, str]
    """The text of each file that was read."""
    skipped_headers: list[str]


def preprocess(
    text: str, file: str, include: Sequence[str], define: Mapping[str, object]
) -> Preprocessed:
    with _building:
        cpp = _Preprocessor(file, text, include)
    origins: list[Location] = []
    lines: list[list[str]] = []
    try:
        for origin, word in _words(cpp.run(_prelude(define)), cpp.t_WS):
            if origin is not None:
                origins.append(origin)
                lines.append([])
            lines[-1].append(word)
    except (PolyanaError, RecursionError):
        raise
    except Exception as error:  # pcpp indexes past the end of a directive that lacks a part
        raise cpp.error("a malformed preprocessor directive or macro") from error
    output = "".join("".join(line) + "\n" for line in lines)
    return Preprocessed(output, origins, cpp.sources, cpp.skipped_headers)


def source_line(sources: Mapping[str, str], location: Location) -> str:
    lines = sources.get(location.file, "").split("\n")
    return lines[location.line - 1] if 0 < location.line <= len(lines) else ""


def _prelude(define: Mapping[str, object]) -> str:
    lines = [f"#define {macro}" for macro in library.EXTENSIONS]
    for ctype, names in library.TYPEDEFS.items():
        lines.append(f"typedef {ctype} {', '.join(names.split())};")
    for name, value in define.items():
        body = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
        if not _MACRO_HEAD.fullmatch(str(name)) or "\n" in body:
            raise InvalidArgumentError(f"cannot define the macro {name!r} as {body!r}")
        lines.append(f"#define {name} {body}")
    return "\n".join(lines) + "\n"


def _words(tokens: Iterable[Any], blanks: Sequence[str]) -> Iterator[tuple[Location | None, str]]:
    """The text of each token, with its origin if it starts a line."""
    place, previous, gap = None, None, "\n"
    for token in tokens:
        if token.type in blanks:
            gap += token.value
            continue
        here = token.source, token.lineno
        directive = place is None
        if "\n" in gap or (gap and here != place and not directive):
            # A directive must stay on one line, even if it was continued.
            place = None if token.value == "#" else here
            yield Location(*here), token.value
        else:
            # Neighbours from different macros are still two tokens.
            apart = previous is not None and (
                previous.value[-1:] + token.value[:1] in _WOULD_JOIN
                or previous.type == token.type == "CPP_ID"
            )
            yield None, " " + token.value if gap or apart else token.value
        previous, gap = token, ""


class _Preprocessor(Preprocessor):  # type: ignore[misc]
    def __init__(self, file: str, text: str, include: Sequence[str]) -> None:
        super().__init__()
        self.path = [os.fspath(folder) for folder in include]
        self.rewrite_paths: list[object] = []
        self.file = file
        self.sources = {file: text}
        self.skipped_headers: list[str] = []
        self.place = Location(file, 1)
        self.expansion_depth = self.expanded_tokens = self.included_bytes = 0
        self.copies = 1
        self.evaluator = self._evaluate

    def _evaluate(self, tokens: list[Any], **_: object) -> Number:
        blanks = (*self.t_WS, *self.t_COMMENT)
        return evaluate(token.value for token in tokens if token.type not in blanks)

    def run(self, prelude: str) -> Iterator[Any]:
        yield from self.parsegen(prelude, _PRELUDE, _PRELUDE)
        self.temp_path = [os.path.dirname(self.file)]
        yield from self.parsegen(self.sources[self.file], self.file, self.file)

    def error(self, problem: str, hint: str = "", place: Location | None = None) -> SourceError:
        place = place or self.place
        return SourceError(problem, place, hint, source_line(self.sources, place))

    def group_lines(self, text: str, source: str) -> Iterator[list[Any]]:
        """Lines of tokens, with each number whole: pcpp would expand the `f` of `1.0f`."""
        source = source or self.file
        for line in super().group_lines(self._repaired(text, source), source):
            tokens: list[Any] = []
            for token in line:
                last = tokens[-1] if tokens else None
                is_number = last is not None and last.type == self.t_INTEGER
                start = last and ("0" + last.value[-1] if is_number else last.value)
                if last and (is_number or start == ".") and _NUMBER.fullmatch(start + token.value):
                    last.value += token.value
                    last.type = self.t_INTEGER
                else:
                    tokens.append(token)
            yield tokens

    def _repaired(self, text: str, source: str) -> str:
        """pcpp neither continues a `//` comment after a backslash, nor sees an unclosed `/*`."""

        def repair(match: re.Match[str]) -> str:
            if match["end"] == "":
                place = Location(source, text.count("\n", 0, match.start()) + 1)
                raise self.error("a comment that is never closed", "end it with */", place)
            return "\n" * match[0].count("\n") if match[0].startswith("//") else match[0]

        return _COMMENT_OR_QUOTE.sub(repair, _NOT_LINE_ENDS.sub(" ", text))

    def expand_macros(self, tokens: list[Any], expanding_from: Sequence[str] = ()) -> list[Any]:
        self.expansion_depth += 1
        if self.expansion_depth > current_limits().nesting:
            raise limit_error("nesting", "the nesting of macros", self._expansion_place())
        copies, self.copies = self.copies, 1
        result: list[Any] = super().expand_macros(tokens, list(expanding_from))
        self.copies = copies
        self.expansion_depth -= 1
        if self.expansion_depth:
            self._charge(result)
        return result

    def macro_expand_args(self, macro: Any, arguments: list[list[Any]]) -> Any:
        """An argument is charged for every use of it, before pcpp makes the copies."""
        uses = Counter(number for _, number, _ in macro.patch)
        self.copies = max(uses.values(), default=1)
        self._charge(max(arguments, key=len, default=[]))
        result = super().macro_expand_args(macro, arguments)
        self.copies = 1
        return result

    def _charge(self, tokens: list[Any]) -> None:
        size = sum(1 + len(token.value) // 16 for token in tokens)  # ## makes long ones
        self.expanded_tokens += size * self.copies + _COST_OF_AN_EXPANSION
        if self.expanded_tokens > current_limits().macro_tokens:
            raise limit_error("macro_tokens", "the expansion of macros", self._expansion_place())

    def _expansion_place(self) -> Location:
        return Location(self.source, self.linemacro)

    def on_directive_handle(self, directive: Any, *rest: Any) -> Any:
        self.place = Location(directive.source, directive.lineno)
        return super().on_directive_handle(directive, *rest)

    def on_directive_unknown(self, directive: Any, tokens: list[Any], *rest: Any) -> bool | None:
        if directive.value == "pragma":
            return None  # passes it on
        if directive.value in ("warning", "line", "ident") or directive.value.isdigit():
            return True
        if directive.value == "error":
            raise self.error("#error " + "".join(token.value for token in tokens))
        raise self.error(f"the unknown directive #{directive.value}")

    def on_error(self, file: str, line: int, message: str) -> NoReturn:
        message = message.partition(" due to ")[0].strip()
        place = Location(file, line) if line and file in self.sources else None
        raise self.error(message[:1].lower() + message[1:], place=place)

    def on_file_open(self, is_system_include: bool, path: str) -> io.StringIO:
        if not os.path.isfile(path):  # a device or a pipe might never end
            raise FileNotFoundError(path)
        check_limit("include_depth", self.include_depth, "the depth of #include", self.place)
        self.included_bytes += os.path.getsize(path) + _COST_OF_AN_INCLUDE
        check_limit("file_bytes", self.included_bytes, "the size of all headers", self.place)
        with open(path, encoding="utf-8-sig", errors="replace") as header:
            self.sources[path] = header.read()
        return io.StringIO(self.sources[path])

    def on_include_not_found(
        self, is_malformed: bool, is_system_include: bool, folder: str, name: str
    ) -> NoReturn:
        if is_malformed:
            raise self.error("a malformed #include", 'write #include "file.h"')
        if not is_system_include and name not in library.HEADERS:
            raise self.error(f'the header "{name}" was not found', "give its folder with -I")
        self.skipped_headers.append(name)
        raise OutputDirective(Action.IgnoreAndRemove)
