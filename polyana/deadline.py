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


@contextmanager
def held() -> Iterator[None]:
    """Put off the error until after a short block. The clock keeps running."""
    watcher = _thread.watcher
    try:
        if watcher:
            watcher.paused = True
        yield
    finally:
        if watcher:
            watcher.paused = False


class _Watcher:
    def __init__(self, seconds: float, block: FrameType, error: type[Exception]) -> None:
        self.seconds, self.block, self.error = seconds, block, error
        self.thread, self.done = threading.get_ident(), threading.Event()
        self.call: FrameType | None = None
        self.paused = False

    def watch(self) -> None:
        thread, error = ctypes.c_ulong(self.thread), ctypes.py_object(self.error)
        pause = usual = min(max(self.seconds / 10, 0.001), 0.05)
        deadline, raised, earlier = 0.0, False, None
        while not self.done.wait(pause):
            (call, importing), pause = _running_call(self.thread, self.block), usual
            if call is not self.call:
                self.call, deadline, raised = call, time.monotonic() + self.seconds, False
                earlier = self.handled()  # the call may stand in the user's own `except`
            elif call and time.monotonic() >= deadline and not importing and not self.paused:
                # A call may catch the error, to answer "unknown" or to try another way. It gets
                # a moment to return, and is then interrupted until it does, unless it cleans up.
                pause, raised = 0.002 if raised else 0.1, True
                if self.handled() in (None, earlier):
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)

    def handled(self) -> object:
        """The error of ours that the thread is handling, if any."""
        found: object = sys._current_exceptions().get(self.thread)
        found = found[1] if isinstance(found, tuple) else found  # a tuple before Python 3.12
        return found if isinstance(found, self.error) else None


def _running_call(thread: int, block: FrameType) -> tuple[FrameType | None, bool]:
    """The outermost frame of polyana inside the block, and whether it is importing a module.

    An import must not be interrupted, since a module that is left half imported stays broken.
    """
    frame, call, importing = sys._current_frames().get(thread), None, False
    while frame is not None and frame is not block:
        module = str(frame.f_globals.get("__name__"))
        importing |= module.startswith("importlib._bootstrap")
        if module.startswith("polyana."):
            call = frame
        frame = frame.f_back
    return call, importing
