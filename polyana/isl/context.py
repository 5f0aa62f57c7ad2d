"""isl's context and the budget that all of our isl work runs under."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import islpy as isl

from polyana.budget import current_limits, limit_error
from polyana.errors import UnsupportedError


class _Thread(threading.local):
    """A context is for one thread at a time, and its budget must not touch the user's."""

    def __init__(self) -> None:
        self.context = isl.Context()
        self.budgeted = False


_thread = _Thread()


def context() -> isl.Context:
    """This thread's context. Its objects never reach users or other threads."""
    return _thread.context


@contextmanager
def budgeted() -> Iterator[None]:
    """Run a block, or a decorated function, under the budget. Nested blocks share the outer's."""
    if _thread.budgeted:
        yield
        return
    ctx = context()
    ctx.reset_operations()
    ctx.set_max_operations(min(current_limits().isl_operations, 2**63 - 1))
    _thread.budgeted = True
    try:
        yield
    except isl.Error as error:
        _refuse_if_spent(ctx)
        raise UnsupportedError(f"isl cannot answer this: {error}") from error
    except Exception:
        _refuse_if_spent(ctx)  # some calls return None, which then fails in Python
        raise
    else:
        _refuse_if_spent(ctx)  # some calls return a partial result instead of raising
    finally:
        _thread.budgeted = False
        ctx.set_max_operations(0)


def _refuse_if_spent(ctx: isl.Context) -> None:
    try:
        isl.Val.zero(ctx)
    except isl.Error:
        raise limit_error("isl_operations", "the work that isl needs") from None
