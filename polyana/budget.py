"""The limits on input and on work, which users can raise."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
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
    locality_steps: int = 3_000_000_000
    simulated_accesses: int = 100_000_000_000
    simulated_lines: int = 2**28
    seconds: float | None = None
    inlined_tokens: int = 5_000


_DEFAULTS = Limits()
_current: ContextVar[Limits] = ContextVar("limits", default=_DEFAULTS)
current_limits = _current.get


@contextmanager
def limits(**changes: float | None) -> Iterator[Limits]:
    """Change limits for a block of code, in this thread. Work past a limit raises `LimitError`.

    Args:
        **changes: A positive integer for each limit. `seconds` is the time that each call into
            polyana may take; it may have a fraction, or be None, the default, for any time.

    Raises:
        UnknownNameError: There is no such limit.
        InvalidArgumentError: A value does not fit.

    Examples:
        >>> import polyana as pa
        >>> with pa.limits(loop_depth=64, seconds=2.5) as active:
        ...     active.loop_depth, active.seconds
        (64, 2.5)
    """
    for name, value in changes.items():
        if name not in Limits._fields:
            raise UnknownNameError("limit", name, Limits._fields)
        if name == "seconds":
            if value is not None and not (isinstance(value, int | float) and 0 < value < math.inf):
                raise InvalidArgumentError(f"the limit seconds must be above 0, or None: {value!r}")
        elif not isinstance(value, int) or value < 1:
            raise InvalidArgumentError(f"the limit {name} must be a positive integer: {value!r}")
    active = _current.get()._replace(**changes)  # type: ignore[arg-type]
    clock: AbstractContextManager[None] = nullcontext()
    if "seconds" in changes:
        from polyana.deadline import watched

        clock = watched(active.seconds, sys._getframe(2), _OutOfTimeError)
    token = _current.set(active)
    try:
        with clock:
            yield active
    except _OutOfTimeError as error:
        raise LimitError(*error.args).with_traceback(error.__traceback__) from None
    finally:
        _current.reset(token)


class _OutOfTimeError(LimitError):
    """Another thread raises this, and can give it no arguments."""

    def __init__(self, *_: object) -> None:
        super().__init__(
            f"no answer within the limit of {_current.get().seconds} s; "
            "raise it with polyana.limits(seconds=...) or --limit seconds=..."
        )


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
