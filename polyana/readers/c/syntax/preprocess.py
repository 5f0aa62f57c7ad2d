"""Runs pcpp within the limits, and remembers where each line of its output came from."""

from __future__ import annotations

import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, NoReturn

from pcpp import Action, OutputDirective, Preprocessor

from polyana.budget import check_limit, current_limits, limit_error
from polyana.errors import InvalidArgumentError, Location, PolyanaError, SourceError
from polyana.readers.c import library
from polyana.readers.c.syntax.conditions import Number, evaluate
from polyana.readers.c.syntax.lexer import Lexer
from polyana.readers.c.syntax.macros import RESERVED, Macros
from polyana.readers.c.syntax.system import System

_PRELUDE = "<command line>"
_MACRO_HEAD = re.compile(r"[^\W\d]\w*(\([\w\s,.]*\))?")
_NOT_LINE_ENDS = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")  # but str.splitlines thinks so
_COMMENT_OR_QUOTE = re.compile(
    r"""//(?:\\[ \t]*\n|[^\n])*+|/\*.*?(?P<end>\*/|\Z)|"(?:\\.|[^"\n])*+"?|'(?:\\.|[^'\n])*+'?""",
    re.DOTALL,
)
_ELIFDEF = re.compile(r"^([ \t]*#[ \t]*elif)(n?)def\b", re.MULTILINE)
_STACK_PRAGMA = re.compile(r'(push|pop)_macro\s*\(\s*"(\w+)"')
_HAS_INCLUDE = re.compile(r'__has_include\s*\(\s*([<"])([^>"]*)[>"]\s*\)')
_QUESTION = re.compile(r"__has_\w+ \( [\w: ]+ \)")
_SYSTEMS = ("linux", "unix")  # predefined, yet ordinary names in standard C
_OF_CPP = {"__cplusplus": "201703L", "_GNU_SOURCE": "1"}
_WOULD_JOIN = frozenset({"++", "--", "&&", "||", "<<", ">>", "/*", "//"})
# Charged on top of the size, so that a flood of empty macros or headers meets its limit soon.
_COST_OF_AN_EXPANSION = 8
_COST_OF_AN_INCLUDE = 16 * 1024
_building = Lock()  # PLY builds its tables in module globals


@dataclass
class Preprocessed:
    file: str
    is_cpp: bool
    sources: dict[str, str]
    """The text of each file that was read."""
    system: System = field(default_factory=System)
    lines: list[tuple[Location, str]] = field(default_factory=list)
    generic_math: bool = False
    guesses: dict[str, Location] = field(default_factory=dict)
    """The macros taken as undefined, though a header that was not read may define them."""

    @property
    def unread(self) -> list[str]:
        return self.system.unread if self.system.is_used else []

    @property
    def why_unread(self) -> str:
        names = ", ".join(f"<{name}>" for name in self.unread)
        if self.system.failure:
            return f"{names or 'the system'} could not be read, as {self.system.failure}"
        return f"{names} was not found"

    def hint(self, otherwise: str) -> str:
        """A header that was not read is the likely cause of an unknown name."""
        if not self.unread:
            return otherwise
        if self.system.failure:
            return f"{self.why_unread}: name one in the variable CC"
        return f"{self.why_unread}: give its folder with -I"

    def line(self, location: Location) -> str:
        lines = self.sources.get(location.file, "").split("\n")
        return lines[location.line - 1] if 0 < location.line <= len(lines) else ""


def preprocess(
    text: str, file: str, include: Sequence[str], define: Mapping[str, object], is_cpp: bool
) -> Preprocessed:
    result = Preprocessed(file, is_cpp, {file: text})
    with _building:
        cpp = _Preprocessor(result, include)
    lines: list[tuple[Location, list[str]]] = []
    try:
        for origin, word in _words(
            cpp.run(_prelude({**_OF_CPP, **define} if is_cpp else define)), cpp.t_WS
        ):
            if origin is not None:
                lines.append((origin, []))
            lines[-1][1].append(word)
    except (PolyanaError, RecursionError):
        raise
    except Exception as error:  # pcpp indexes past the end of a directive that lacks a part
        raise cpp.error("a malformed preprocessor directive or macro") from error
    result.lines = [(origin, "".join(words)) for origin, words in lines]
    return result


def _prelude(define: Mapping[str, object]) -> str:
    lines = []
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
    def __init__(self, result: Preprocessed, include: Sequence[str]) -> None:
        super().__init__()
        self.path = [os.fspath(folder) for folder in include]
        self.rewrite_paths: list[object] = []
        self.result, self.file, self.sources = result, result.file, result.sources
        self.place = Location(self.file, 1)
        self.expansion_depth = self.expanded_tokens = self.included_bytes = 0
        self.copies = 1
        self.evaluator = self._evaluate
        self.macros = Macros(result.system, self.define)
        self._lexer = Lexer(self.macros)
        self.define('__DATE__ ""')
        self.define('__TIME__ ""')
        self._stack_pragma: tuple[Any, str, str] | None = None
        self._unknown: SourceError | None = None

    def run(self, prelude: str) -> Iterator[Any]:
        yield from self.parsegen(prelude, _PRELUDE, _PRELUDE)
        self.temp_path = [os.path.dirname(self.file)]
        for token in self.parsegen(self.sources[self.file], self.file, self.file):
            # Only when the pragma comes out has pcpp expanded the lines before it.
            if self._stack_pragma and token is self._stack_pragma[0]:
                _, action, name = self._stack_pragma
                (self.macros.save if action == "push" else self.macros.restore)(name)
            yield token

    def error(self, problem: str, hint: str = "", place: Location | None = None) -> SourceError:
        place = place or self.place
        return SourceError(problem, place, hint, self.result.line(place))

    def evalexpr(self, tokens: list[Any]) -> Any:
        """The name of a header is no macro, so `__has_include` is answered before expansion."""
        text = "".join(token.value for token in tokens)
        if _HAS_INCLUDE.search(text):
            tokens = self.tokenize(_HAS_INCLUDE.sub(self._has_include, text))
            for token in tokens:
                token.source, token.lineno = self.place[:2]
        return super().evalexpr(tokens)

    def _has_include(self, match: re.Match[str]) -> str:
        folders = self.path + (self.temp_path if match[1] == '"' else [])
        if any(os.path.isfile(os.path.join(folder, match[2])) for folder in folders):
            return "1"
        found = self.result.system.has_header(match[2])
        if self.result.system.failure:
            raise self._undecided(match[0])
        return str(int(found))

    def _evaluate(self, tokens: list[Any], **_: object) -> Number:
        blanks = (*self.t_WS, *self.t_COMMENT)
        words = " ".join(token.value for token in tokens if token.type not in blanks)
        if not self.result.system.failure:
            words = _QUESTION.sub(lambda x: str(int(self.result.system.holds(x[0]))), words)
        names = re.findall(r"(?<![\w'])[^\W\d]\w*(?![\w'])", words)
        unknown = [name for name in names if self._may_be_defined(name)]
        if unknown:
            self._unknown = self._undecided(unknown[0])
            raise self._unknown
        known = {"true": "1"} if self.result.is_cpp else {}
        known |= {name: "1" for name in names if name in _SYSTEMS and self.macros.borrow(name)}
        return evaluate(known.get(word, word) for word in re.findall(r"'.+?'|\S+", words))

    def _may_be_defined(self, name: str) -> bool:
        """Whether something that was not read could have given the name a meaning."""
        is_predefined = RESERVED.fullmatch(name) or name in _SYSTEMS
        return bool(self.result.unread or (is_predefined and self.result.system.failure))

    def _undecided(self, name: str) -> SourceError:
        problem = f"this condition needs {name}, but {self.result.why_unread}"
        cure = "name a compiler in CC" if self.result.system.failure else "give its folder with -I"
        return self.error(problem, f"{cure}, or define the macro with -D")

    def on_unknown_macro_in_defined_expr(self, token: Any) -> bool:
        name, system = token.value, self.result.system
        if name in _SYSTEMS and self.macros.borrow(name):
            return True
        if name.startswith("__has_") and system.holds(f"defined {name}"):
            return True
        if name != "__cplusplus" and self._may_be_defined(name):
            is_guard = re.search(r"_H(PP)?_*$", name)
            if system.failure and not is_guard and (name[0] == "_" or library.stand_in(name)):
                raise self._undecided(name)
            if not is_guard:
                self.result.guesses.setdefault(name, self.place)
        return False

    def group_lines(self, text: str, source: str) -> Iterator[list[Any]]:
        source = source or self.file
        return self._lexer.lines(self._repaired(text, source), source)

    def _repaired(self, text: str, source: str) -> str:
        """pcpp knows no `#elifdef`, no `//` comment that a backslash continues, no open `/*`."""

        def repair(match: re.Match[str]) -> str:
            if match["end"] == "":
                place = Location(source, text.count("\n", 0, match.start()) + 1)
                raise self.error("a comment that is never closed", "end it with */", place)
            return "\n" * match[0].count("\n") if match[0].startswith("//") else match[0]

        text = _ELIFDEF.sub(lambda x: f"{x[1]} {'!' * len(x[2])}defined", text)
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
            if found := _STACK_PRAGMA.match("".join(token.value for token in tokens)):
                self._stack_pragma = directive, found[1], found[2]
            return None  # passes it on
        if directive.value in ("warning", "line", "ident") or directive.value.isdigit():
            return True
        if directive.value == "error":
            raise self.error("#error " + "".join(token.value for token in tokens))
        raise self.error(f"the unknown directive #{directive.value}")

    def on_error(self, file: str, line: int, message: str) -> NoReturn:
        if self._unknown:  # pcpp has caught it
            raise self._unknown from None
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
        system = self.result.system
        if "." not in name and is_system_include:  # C++'s own headers declare only what is refused
            self.result.is_cpp = True
            name = f"{name[1:]}.h" if f"{name[1:]}.h" in library.HEADERS else ""
        is_standard = name in library.HEADERS
        if not (is_system_include or is_standard or system.has_header(name)):
            raise self.error(f'the header "{name}" was not found', "give its folder with -I")
        if name:
            system.include(name, self.macros.settings(is_standard))
        self.result.generic_math |= name == "tgmath.h"
        raise OutputDirective(Action.IgnoreAndRemove)
