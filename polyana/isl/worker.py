"""One question to isl in a process of its own, with isl's objects in the answer."""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from polyana.errors import UnsupportedError
from polyana.forks import CrashError, in_fork
from polyana.isl.library import isl

R = TypeVar("R")


def in_worker(work: Callable[[], R], context: isl.Context) -> R:
    """The result or error of `work`. isl's objects in the result are read into `context`."""
    try:
        message = in_fork(partial(_answer, work))
    except OSError as error:
        raise UnsupportedError(f"cannot run a process for isl: {error.strerror}") from None
    except CrashError:
        raise UnsupportedError("isl crashed on this question, or ran out of memory") from None
    failure, result = _Reader(message, context).load()
    if failure is not None:
        raise failure
    return result  # type: ignore[no-any-return]


def _answer(work: Callable[[], object]) -> bytes:
    try:
        outcome: tuple[Exception | None, object] = None, work()
    except Exception as error:
        outcome = error, None
    _Writer(message := io.BytesIO()).dump(outcome)
    return message.getvalue()


class _Writer(pickle.Pickler):
    def persistent_id(self, x: Any) -> tuple[str, str] | None:
        # islpy's own pickles would bring the object back in the user's context.
        is_value = type(x).__module__.startswith("islpy") and not isinstance(x, Exception)
        return (type(x).__name__, str(x)) if is_value else None


class _Reader(pickle.Unpickler):
    def __init__(self, message: bytes, context: isl.Context) -> None:
        super().__init__(io.BytesIO(message))
        self._context = context

    def persistent_load(self, written: tuple[str, str]) -> Any:
        kind, text = written
        return getattr(isl, kind).read_from_str(self._context, text)
