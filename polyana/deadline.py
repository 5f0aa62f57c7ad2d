"""The limit on time: a watcher that raises an error in a thread whose call has run too long.

The error arrives between two bytecodes, as Ctrl-C does. So it reaches our own algorithms, sympy
and the interpreter alike, and code that runs with no limit pays nothing.
"""

from __future__ import annotations

import ctypes
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class _Thread(threading.local):
    watcher: _Watcher | None = None


_thread = _Thread()


@contextmanager
def watched(seconds: float | None, block: FrameType, error: type[Exception]) -> Iterator[None]:
    """Raise `error` in each call from the frame `block` into polyana that takes over `seconds`.

    The clock of a block around this one stops meanwhile, and then starts afresh.
    """
    outer = _thread.watcher
    inner = None if seconds is None else _Watcher(seconds, block, error)
    try:
        _thread.watcher = inner
        if outer:
            outer.paused = True
        if inner:
            threading.Thread(target=inner.watch, daemon=True).start()
        yield
    finally:
        _thread.watcher = outer
        if inner:
            inner.paused = True
            inner.done.set()
        if outer:
            outer.call, outer.paused = None, False


class _Watcher:
    def __init__(self, seconds: float, block: FrameType, error: type[Exception]) -> None:
        self.seconds, self.block, self.error = seconds, block, error
        self.thread, self.done = threading.get_ident(), threading.Event()
        self.call: FrameType | None = None
        self.paused = False

    def watch(self) -> None:
        deadline, thread, error = 0.0, ctypes.c_ulong(self.thread), ctypes.py_object(self.error)
        while not self.done.wait(min(max(self.seconds / 10, 0.001), 0.05)):
            call, importing = _running_call(self.thread, self.block)
            if call is not self.call:
                self.call, deadline = call, time.monotonic() + self.seconds
            # A module that is left half imported stays broken.
            elif call and time.monotonic() >= deadline and not importing and not self.paused:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)
                deadline = time.monotonic() + 0.1  # and again after that, in case it is caught


def _running_call(thread: int, block: FrameType) -> tuple[FrameType | None, bool]:
    """The outermost frame of polyana inside the block, and whether it is importing a module."""
    frame, call, importing = sys._current_frames().get(thread), None, False
    while frame is not None and frame is not block:
        module = str(frame.f_globals.get("__name__"))
        importing |= module.startswith("importlib._bootstrap")
        if module.startswith("polyana."):
            call = frame
        frame = frame.f_back
    return call, importing
