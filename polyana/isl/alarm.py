"""An alarm that aborts isl's work in one context.

isl holds the GIL, so no Python code can run to stop it. But a POSIX timer can call a C function
with one pointer, from a thread of the C library, and `isl_ctx_abort` is such a function.
"""

from __future__ import annotations

import ctypes
import os
import sys
import time
from collections.abc import Callable
from ctypes import byref, c_int, c_long, c_void_p
from math import ceil

from polyana.isl.library import isl

_SIGEV_THREAD = 2
_Times = c_long * 4  # struct itimerspec: an interval, then a delay, each in seconds and nanoseconds


class _Event(ctypes.Structure):
    """Linux's struct sigevent, with room for the members that stay zero."""

    _fields_ = (
        ("argument", c_void_p),
        ("signal", c_int),
        ("kind", c_int),
        ("function", c_void_p),
        ("rest", c_int * 12),
    )


class Alarm:
    """Raises OSError where it cannot be had, as on macOS, which has no POSIX timers."""

    _process = 0

    def __init__(self, context: isl.Context) -> None:
        # islpy does not give out the `isl_ctx *`. It is all that the object holds after its header.
        offset = object.__basicsize__ + 8
        if sys.platform != "linux" or type(context).__basicsize__ != offset + 8:
            raise OSError("no timer can reach isl here")
        pointer = c_void_p.from_address(id(context) + offset).value
        abort = getattr(ctypes.PyDLL(sys.modules["islpy._isl"].__file__), "isl_ctx_abort", None)
        if abort is None:
            raise OSError("islpy does not export isl_ctx_abort")
        event = _Event(pointer, 0, _SIGEV_THREAD, ctypes.cast(abort, c_void_p))
        self._context, self._timer, self._times = context, c_void_p(), _Times()
        self._library = ctypes.PyDLL("librt.so.1")
        if self._library.timer_create(time.CLOCK_MONOTONIC, byref(event), byref(self._timer)):
            raise OSError("no timer is left")
        self._process = os.getpid()

    def set(self, seconds: float) -> None:
        """Abort after this long, which is less than a second; or with 0, never."""
        self._times[3] = ceil(seconds * 1e9)
        self._library.timer_settime(self._timer, 0, self._times, None)

    def __del__(self, process: Callable[[], int] = os.getpid) -> None:
        if self._process == process():  # a fork does not inherit timers
            self._library.timer_delete(self._timer)
