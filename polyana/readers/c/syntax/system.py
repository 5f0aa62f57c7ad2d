"""The system's headers and predefined macros, as its C compiler gives them.

Only `#include <...>` lines and simple macros go to the compiler, never the user's code. It is
asked when a name is first needed, and each answer is kept for the life of the process.
"""

from __future__ import annotations

import re
import subprocess
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache

from polyana.readers.c import library
from polyana.runtime.compiler import compiler

_PLAIN_NAME = re.compile(r"[\w+-]+(?:[/.][\w+-]+)*")
_DIRECTIVE = re.compile(r"^#(?:(define|undef) (\w+))?(.*)", re.MULTILINE)
_PUNCTUATION = re.compile(r"""(\)\s*)?\{|[;}]|"(?:\\.|[^"\\\n])*"|'\\?.'""")
_FOUND = "__polyana_found_"


class Headers:
    """The macros and the declarations that some headers leave behind."""

    def __init__(self, output: str = "") -> None:
        self.macros: dict[str, str] = {}
        """What follows each name in its `#define`."""
        for kind, name, rest in _DIRECTIVE.findall(output):
            if kind == "define":
                self.macros[name] = rest
            elif kind:
                self.macros.pop(name, None)
        self._text = _DIRECTIVE.sub("", output)

    def declarations(self, pattern: str) -> Iterator[str]:
        """Those in which `pattern` starts a word. Few are ever needed, so none is parsed ahead."""
        for found in re.finditer(rf"{pattern}(?!\w)", self._text):
            before = self._text[found.start() - 1]
            if not (before.isalnum() or before == "_"):
                at = bisect_right(self._ends, found.start())
                yield self._text[self._ends[at - 1] : self._ends[at]]

    @cached_property
    def _ends(self) -> list[int]:
        ends, depth, is_function = [0], 0, False
        for found in _PUNCTUATION.finditer(self._text):
            sign = found[0][-1]
            if sign == "{" and not depth:
                is_function = bool(found[1])
            depth += (sign == "{") - (sign == "}")
            if not depth and (sign == ";" or (sign == "}" and is_function)):
                ends.append(found.end())
        return [*ends, len(self._text)]


class System:
    """The system headers that one file has included so far."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._script = ""
        self._settings: dict[str, str] = {}
        self._answer: Headers | None = None
        self.failure = "" if compiler() else "there is no C compiler"
        """Why nothing is known of the headers, if that is so."""

    def include(self, name: str, settings: Mapping[str, str]) -> None:
        """`settings` are macros that the header may test, such as `_GNU_SOURCE`."""
        if name in self._names:
            return
        for macro, value in settings.items():
            if self._settings.get(macro) != value:
                self._script += f"#undef {macro}\n#define {macro} {value}\n"
        self._settings |= settings
        if _PLAIN_NAME.fullmatch(name):
            self._script += f"#if __has_include(<{name}>)\n#include <{name}>\n"
            self._script += f"#define {_FOUND}{len(self._names)}\n#endif\n"
        self._names.append(name)
        self._answer = None

    @property
    def is_used(self) -> bool:
        return bool(self._names)

    @property
    def has_others(self) -> bool:
        """Whether some header is not of the C library, whose functions call no code of ours."""
        return any(x not in library.HEADERS and not x.startswith("sys/") for x in self._names)

    @property
    def headers(self) -> Headers:
        if self._answer is None:
            self._answer = self._ask(self._script)
        return self._answer

    @property
    def unread(self) -> list[str]:
        return [x for n, x in enumerate(self._names) if f"{_FOUND}{n}" not in self.headers.macros]

    def holds(self, condition: str) -> bool:
        """The compiler's own answer to a question such as `__has_builtin(x)`."""
        return _FOUND in self._ask(f"#if {condition}\n#define {_FOUND}\n#endif\n").macros

    def has_header(self, name: str) -> bool:
        return bool(_PLAIN_NAME.fullmatch(name)) and self.holds(f"__has_include(<{name}>)")

    def _ask(self, script: str) -> Headers:
        command = compiler()
        answer = _preprocessed(command, script) if command else Headers()
        if isinstance(answer, str):
            self.failure = answer
            return Headers()
        return answer


@lru_cache(maxsize=64)
def _preprocessed(command: tuple[str, ...], script: str) -> Headers | str:
    """The answer, or else what went wrong."""
    try:
        done = subprocess.run(
            [*command, "-E", "-dD", "-P", "-w", "-x", "c", "-"],
            input=script,
            capture_output=True,
            errors="replace",
            timeout=20,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"the C compiler did not answer: {error}"
    if done.returncode or "__STDC__" not in done.stdout:
        reason = next((line for line in done.stderr.splitlines() if "error" in line), "no output")
        return f"the C compiler could not read the system's headers: {reason}"
    return Headers(done.stdout)
