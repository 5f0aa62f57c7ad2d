"""One call in a copy of this process, which can be ended at any moment.

A fork needs no arguments pickled and nothing imported, and unlike `multiprocessing` it is allowed
in a daemon process, such as a Dask worker.
"""

from __future__ import annotations

import ctypes
import io
import os
import pickle
import selectors
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, TypeVar

from polyana.deadline import held
from polyana.errors import UnsupportedError
from polyana.isl.library import isl

R = TypeVar("R")
_PR_SET_PDEATHSIG = 1


def in_worker(work: Callable[[], R], context: isl.Context) -> R:
    """The result or error of `work`. isl's objects in the result are read into `context`."""
    (reading, writing), worker = os.pipe(), 0
    with open(reading, "rb", buffering=0) as answers, open(writing, "wb") as sink:
        try:
            # An error in the handlers that run around a fork would be lost, and leave locks held.
            with held(), warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                worker = os.fork()  # it warns of other threads' locks, which isl does not use
                if not worker:
                    _serve(work, sink)
            sink.close()
            message = _read(answers)
        except OSError as error:
            raise UnsupportedError(f"cannot run a process for isl: {error.strerror}") from None
        finally:
            with held(), suppress(ProcessLookupError, ChildProcessError):  # if SIGCHLD is ignored
                if worker:
                    os.kill(worker, signal.SIGKILL)
                    os.waitpid(worker, 0)
    try:
        failure, result = _Reader(message, context).load()
    except (EOFError, pickle.UnpicklingError):
        raise UnsupportedError("isl crashed on this question, or ran out of memory") from None
    if failure is not None:
        raise failure
    return result  # type: ignore[no-any-return]


def _serve(work: Callable[[], object], sink: io.BufferedWriter) -> NoReturn:
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller decides what Ctrl-C does
        if sys.platform == "linux":  # do not outlive a caller that is killed
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        try:
            outcome: tuple[Exception | None, object] = None, work()
        except Exception as error:
            outcome = error, None
        _Writer(sink).dump(outcome)
        sink.flush()
    finally:
        os._exit(0)


def _read(answers: io.FileIO) -> bytes:
    """Wait in short spells, since the limit on time can only interrupt Python code."""
    parts: list[bytes] = []
    with selectors.DefaultSelector() as waiting:
        waiting.register(answers, selectors.EVENT_READ)
        while not parts or parts[-1]:
            if waiting.select(0.02):
                parts.append(answers.read(2**16))
    return b"".join(parts)


class _Writer(pickle.Pickler):
    def persistent_id(self, x: Any) -> tuple[str, str] | None:
        # islpy's own pickles would bring the object back in the user's context.
        return (type(x).__name__, str(x)) if type(x).__module__.startswith("islpy") else None


class _Reader(pickle.Unpickler):
    def __init__(self, message: bytes, context: isl.Context) -> None:
        super().__init__(io.BytesIO(message))
        self._context = context

    def persistent_load(self, written: tuple[str, str]) -> Any:
        kind, text = written
        return getattr(isl, kind).read_from_str(self._context, text)
