"""One call in a copy of this process, which can be ended at any moment.

A fork needs no arguments pickled and nothing imported, and unlike `multiprocessing` it is allowed
in a daemon process, such as a Dask worker.
"""

from __future__ import annotations

import ctypes
import math
import os
import signal
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

from polyana.deadline import held

_PR_SET_PDEATHSIG = 1


class CrashError(Exception):
    """The process ended without an answer, by `signal` if that is not 0."""

    def __init__(self, signal: int) -> None:
        self.signal = signal


def in_fork(work: Callable[[], bytes], seconds: float = math.inf) -> bytes:
    """What `work` returns, or else CrashError or TimeoutError. What it started is ended too."""
    (reading, writing), worker, status = os.pipe(), 0, 0
    deadline = time.monotonic() + seconds
    with Connection(reading, writable=False) as answers, Connection(writing, False) as sink:
        try:
            # An error in the handlers that run around a fork would be lost, and leave locks held.
            with held(), warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                worker = os.fork()  # it warns of other threads' locks, which the work does not use
                if not worker:
                    _serve(work, sink)
            sink.close()
            while not answers.poll(0.02):  # the limit on time can only interrupt Python code
                if time.monotonic() >= deadline:
                    raise TimeoutError
            with suppress(EOFError, OSError):
                return answers.recv_bytes()
        finally:
            with held():
                status = _end(worker) if worker else 0
    raise CrashError(os.WTERMSIG(status))


def _end(worker: int) -> int:
    for kill in (os.kill, os.killpg):
        with suppress(ProcessLookupError, PermissionError):  # it may have no group yet, or be gone
            kill(worker, signal.SIGKILL)
    with suppress(ChildProcessError):  # if SIGCHLD is ignored
        return os.waitpid(worker, 0)[1]
    return 0


def _serve(work: Callable[[], bytes], sink: Connection) -> NoReturn:
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller decides what Ctrl-C does
        os.setpgid(0, 0)  # so that a compiler that it starts can be ended with it
        if sys.platform == "linux":  # do not outlive a caller that is killed
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        sink.send_bytes(work())
    finally:
        os._exit(0)
