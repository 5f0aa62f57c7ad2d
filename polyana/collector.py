"""Keeps Python's garbage collector out of the way while much is being built."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_SELDOM = 1_000_000


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Nearly all that is built stays alive, so frequent scans only cost: a third of the time.

    The threshold belongs to the process. Of several threads, the one that raised it lowers it.
    """
    threshold = gc.get_threshold()[0]
    is_raised = 0 < threshold < _SELDOM
    try:
        if is_raised:
            gc.set_threshold(_SELDOM)
        yield
    finally:
        if is_raised:
            gc.set_threshold(threshold)
