"""One root error; subclasses carry data."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple


class Location(NamedTuple):
    """A place in source text. Lines and columns count from 1; 0 means not known."""

    file: str = ""
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part)


class PolyanaError(Exception):
    """The root of every error that polyana raises on bad input."""

    function: str | None = None
    """The function of a file that could not be read, if the error is about one."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses have constructors of their own, and errors must cross process pools.
        return Exception.__new__, (type(self), *self.args), {**vars(self), "args": self.args}


class InvalidArgumentError(PolyanaError, ValueError):
    """An argument that the function cannot accept."""


class UnknownNameError(InvalidArgumentError):
    """A loop, parameter, array or function that does not exist, with the ones that do."""

    def __init__(self, kind: str, name: object, known: Iterable[str]) -> None:
        self.kind, self.name, self.known = kind, name, tuple(known)
        choices = f"choose from {', '.join(self.known)}" if self.known else "there are none"
        super().__init__(f"no {kind} is named {name!r}; {choices}")


class SourceError(PolyanaError):
    """Source text that is malformed or outside what polyana models.

    `problem` names the construct and `hint` says what to write instead. Given the `text` of
    the line, the message quotes it, with a caret when the column is known.
    """

    def __init__(self, problem: str, location: Location, hint: str = "", text: str = "") -> None:
        self.problem, self.hint = problem, hint
        self.file, self.line, self.column = location
        lines = [f"{location}: {problem}" if any(location) else problem]
        if hint:
            lines[0] += f"; {hint}"
        if text.strip():
            start = max(0, self.column - 80)  # generated files have very long lines
            lines.append("  " + text[start : start + 160].rstrip().replace("\t", " "))
            if self.column:
                lines.append("  " + " " * (self.column - 1 - start) + "^")
        super().__init__("\n".join(lines))

    def _render_traceback_(self) -> list[str]:
        """What IPython shows. The fault is in the user's source, and in none of the frames."""
        place = str(Location(self.file, self.line, self.column))
        spelled = f"{self.file}, line {self.line}" if self.file and self.line else place
        return [f"SourceError: {str(self).replace(place, spelled, 1)}"]

    @classmethod
    def at(cls, problem: str, text: str, offset: int, file: str, hint: str = "") -> SourceError:
        """The error at a character offset into `text`."""
        start = text.rfind("\n", 0, offset) + 1
        location = Location(file, text.count("\n", 0, offset) + 1, offset - start + 1)
        return cls(problem, location, hint, text[start:].partition("\n")[0])


class UnsupportedError(PolyanaError):
    """A question that polyana refuses, because it cannot answer it exactly."""


class LimitError(PolyanaError):
    """Input past a stated limit, or work past the budget. Never a partial answer."""
