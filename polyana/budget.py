"""The limits on input and on work, which users can raise."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from polyana.errors import InvalidArgumentError, LimitError, Location, UnknownNameError


class Limits(NamedTuple):
    """Each default is well above real use; docs/limits.md says what each one counts."""

    file_bytes: int = 64 * 2**20
    loop_depth: int = 32
    nesting: int = 200
    macro_tokens: int = 1_000_000
    include_depth: int = 64
    unroll_factor: int = 1024
    dense_elements: int = 2**24
    table_entries: int = 256
    cases: int = 1024
    divisions: int = 48
    solver_steps: int = 2_000_000
    expression_nodes: int = 1_000_000
    trace_steps: int = 2_000_000
    verify_cells: int = 2**28
    plot_points: int = 5_000
    counting_steps: int = 50_000
    isl_operations: int = 20_000_000


_DEFAULTS = Limits()
_current: ContextVar[Limits] = ContextVar("limits", default=_DEFAULTS)
current_limits = _current.get


@contextmanager
def limits(**changes: int) -> Iterator[Limits]:
    """Change limits for a block of code, in this thread.

    >>> with limits(loop_depth=64) as active:
    ...     active.loop_depth
    64
    """
    for name, value in changes.items():
        if name not in Limits._fields:
            raise UnknownNameError("limit", name, Limits._fields)
        if not isinstance(value, int) or value < 1:
            raise InvalidArgumentError(f"the limit {name} must be a positive integer: {value!r}")
    token = _current.set(_current.get()._replace(**changes))
    try:
        yield _current.get()
    finally:
        _current.reset(token)


def limit_error(name: str, what: str, location: Location | None = None) -> LimitError:
    """The error for `what` going past the limit `name`."""
    place = f"{location}: " if location and any(location) else ""
    return LimitError(
        f"{place}{what} is past the limit of {getattr(_current.get(), name):,}; "
        f"raise it with polyana.limits({name}=...) or --limit {name}=..."
    )


def check_limit(name: str, amount: int, what: str, location: Location | None = None) -> None:
    """Refuse an `amount` of `what` that is past the limit `name`."""
    if amount > getattr(_current.get(), name):
        raise limit_error(name, what, location)
