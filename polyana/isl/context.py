"""isl's context, and the one way in which all of our isl work runs.

isl hears neither Ctrl-C nor a clock. So a question gets a short try in this process. If that is
not enough, it starts again in a worker process, which ends as soon as its caller is interrupted.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import ParamSpec, TypeVar

from polyana.budget import current_limits, limit_error
from polyana.errors import UnsupportedError
from polyana.isl.library import isl

P = ParamSpec("P")
R = TypeVar("R")

_TRY_SECONDS = 0.8
_TRY_OPERATIONS = 50_000  # the length of the try where there is no alarm


class _Session:
    """A context is for one thread at a time, and its budget must not touch the user's."""

    def __init__(self) -> None:
        self.context = isl.Context()
        self.budgeted = False
        self.renew_alarm()

    def renew_alarm(self) -> None:
        from polyana.isl.alarm import Alarm

        try:
            self.alarm: Alarm | None = Alarm(self.context)
        except OSError:
            self.alarm = None

    def answer(self, question: Callable[[], R]) -> R:
        limits = current_limits()
        budget = min(limits.isl_operations, 2**63 - 1)
        share = budget if self.alarm else min(budget, _TRY_OPERATIONS)
        try:
            return self.within(share, question, min(_TRY_SECONDS, (limits.seconds or 60) / 4))
        except _StoppedError:
            cut_short = share < budget or self.context.aborted()
        if cut_short:
            from polyana.isl.worker import in_worker

            with suppress(_StoppedError):
                self.context.resume()
                return in_worker(partial(self.within, budget, question), self.context)
        raise limit_error("isl_operations", "the work that isl needs")

    def within(self, operations: int, question: Callable[[], R], seconds: float = 0) -> R:
        ctx, alarm = self.context, self.alarm
        ctx.resume()
        ctx.reset_operations()
        try:
            self.budgeted = True
            ctx.set_max_operations(operations)
            if alarm:
                alarm.set(seconds)
            return self.checked(question)
        except isl.Error as error:
            raise UnsupportedError(f"isl cannot answer this: {error}") from error
        finally:
            self.budgeted = False
            if alarm:
                alarm.set(0)
            ctx.set_max_operations(0)

    def checked(self, question: Callable[[], R]) -> R:
        """Once isl is stopped, a call may raise, return None, or return a partial result."""
        try:
            result = question()
        except Exception:
            self.refuse_if_stopped()
            raise
        self.refuse_if_stopped()
        return result

    def refuse_if_stopped(self) -> None:
        try:
            isl.Val.zero(self.context)
        except isl.Error:
            raise _StoppedError from None


class _StoppedError(Exception):
    """isl's budget is spent, or the alarm has rung."""


class _Thread(threading.local):
    session: _Session | None = None


_thread = _Thread()


def _session() -> _Session:
    if _thread.session is None:
        _thread.session = _Session()
    return _thread.session


def _after_fork() -> None:
    if _thread.session:
        _thread.session.renew_alarm()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def context() -> isl.Context:
    """This thread's context. Its objects never reach users or other threads."""
    return _session().context


def budgeted() -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a function's isl work limited and interruptible. Nested calls share the outer's budget.

    The function may run twice, the second time in another process. So it must leave its arguments
    as they are, which rules out iterators, and its result must pickle or be a set, map or function.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def run(*arguments: P.args, **keywords: P.kwargs) -> R:
            session, question = _session(), partial(function, *arguments, **keywords)
            return session.checked(question) if session.budgeted else session.answer(question)

        return run

    return decorate
