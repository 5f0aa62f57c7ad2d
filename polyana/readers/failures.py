"""How reading fails: one function at a time, and never with a raw error of the stack."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from polyana.errors import LimitError, PolyanaError, SourceError

_Tree = TypeVar("_Tree")
_failures: ContextVar[list[PolyanaError] | None] = ContextVar("failures", default=None)


@contextmanager
def collecting(errors: list[PolyanaError] | None) -> Iterator[None]:
    """Within this block, the error of one function goes to `errors`. With None it is raised."""
    token = _failures.set(errors)
    try:
        yield
    finally:
        _failures.reset(token)


@contextmanager
def one_of(name: str, kernels: Collection[str]) -> Iterator[None]:
    """Around the reading of one kernel. Its error may be about a `main` that nobody wants."""
    try:
        yield
    except PolyanaError as error:
        error.function = name
        if (errors := _failures.get()) is not None:
            errors.append(error)
            return
        if other := next((x for x in kernels if x != name), None):
            advice = f"this is in {name}; to read another kernel alone, use --function {other}"
            error.args = (f"{error}\n{advice} or function={other!r}",)
        raise


def parsed_around_faults(
    parse: Callable[[str], _Tree], text: str, head: str, stub: str, wanted: str | None
) -> _Tree:
    """Parse the text, with `stub` in place of each function that has a syntax error.

    A function starts on a line that matches `head`, which captures its `name`. It lasts while
    lines are indented further, or close a bracket.
    """
    lines, pattern = text.split("\n"), re.compile(rf"(?P<indent>[ \t]*){head}")
    replaced: set[int] = set()
    while True:
        try:
            return parse("\n".join(lines))
        except SourceError as error:
            heads = {n: found for n, line in enumerate(lines) if (found := pattern.match(line))}
            start = max((n for n in heads if n < error.line), default=None)
            if start is None or start in replaced or len(heads) < 2:
                raise
            indent, name = heads[start]["indent"], heads[start]["name"]
            inside = re.compile(rf"{indent}(?:\s|[)}}])|\s*(?:$|#|//|\^)")
            end = next(
                (n for n in range(start + 1, len(lines)) if not inside.match(lines[n])), len(lines)
            )
            if error.line > end + 1 or wanted == name:
                raise
            if wanted is None:
                with one_of(name, [found["name"] for found in heads.values()]):
                    raise
            replaced.add(start)
            lines[start:end] = [indent + stub.format(name), *[""] * (end - start - 1)]


@contextmanager
def within_the_stack(file: str) -> Iterator[None]:
    """Parsers recurse, and may run out of stack before the nesting limit is reached."""
    try:
        yield
    except RecursionError:
        raise LimitError(
            f"{file}: the nesting of this source is too deep for Python's stack; "
            "split the deepest expression, or raise sys.setrecursionlimit"
        ) from None
