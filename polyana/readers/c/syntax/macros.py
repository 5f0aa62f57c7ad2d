"""pcpp's table of macros, with the system's own standing behind it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from polyana.readers.c import library
from polyana.readers.c.syntax.system import System

RESERVED = re.compile(r"__\w+|_LP64|_STDC\w+")
"""The names that a compiler may define before it has read any header."""
_OWN_WORDS = re.compile(r"__(attribute|builtin|restrict|inline|func|asm|typeof|extension|FILE)\w*")


class Macros(dict[str, Any]):
    """A system macro is entered when it is first looked up: there are thousands."""

    def __init__(self, system: System, define: Callable[[str], None]) -> None:
        self._system, self._define = system, define
        self._removed: set[str] = set()
        self._borrowed: set[str] = set()
        self._saved: dict[str, list[Any]] = {}

    def __contains__(self, name: object) -> bool:
        if super().__contains__(name):
            return True
        name = str(name)
        worth_asking = self._system.is_used or RESERVED.fullmatch(name)
        return bool(worth_asking and not _OWN_WORDS.fullmatch(name)) and self.borrow(name)

    def borrow(self, name: str) -> bool:
        """Enter the system's definition, if it has one."""
        definition = None if name in self._removed else self._system.headers.macros.get(name)
        if definition is not None:
            # The C standard lets a program call the function behind a macro such as `isnan`.
            self._define(f"{name} {name}" if library.is_function(name) else name + definition)
            self._borrowed.add(name)
        return definition is not None

    def __delitem__(self, name: str) -> None:
        if name in self:
            self._removed.add(name)
        self.pop(name, None)

    def save(self, name: str) -> None:
        is_defined = name in self  # which enters a system macro
        self._saved.setdefault(name, []).append(self[name] if is_defined else None)

    def restore(self, name: str) -> None:
        if self._saved.get(name):
            if (macro := self._saved[name].pop()) is None:
                del self[name]
            else:
                self[name] = macro

    def settings(self, is_standard: bool) -> dict[str, str]:
        """The file's own plain macros that a header may test. The C library tests few."""
        found = {}
        for name, macro in self.items():
            tested = not is_standard or re.fullmatch(r"NDEBUG|_\w+_(SOURCE|BITS)|__STDC_W\w+", name)
            if tested and macro.arglist is None and name not in {*self._borrowed, "__cplusplus"}:
                value = "".join(token.value for token in macro.value)
                if re.fullmatch(r"(\d\w*)?", value):
                    found[name] = value
        return found
