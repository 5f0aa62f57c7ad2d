"""Many independent jobs, here or on any `concurrent.futures.Executor`, with a progress bar."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from polyana.budget import Limits, current_limits, limits
from polyana.errors import InvalidArgumentError

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")
R = TypeVar("R")


def run_jobs(
    work: Callable[[T], R],
    items: Sequence[T],
    executor: Executor | None = None,
    progress: str | None = None,
) -> Iterator[R]:
    """`work` on each item, in order. `progress` labels a bar on standard error.

    Each job runs under the caller's limits, with the time limit to itself. For processes, `work`
    and the items must pickle.
    """
    active = current_limits()
    if executor is None:
        for item in with_progress(items, len(items), progress):
            yield within(active, work, item)
        return
    if not hasattr(executor, "submit"):
        raise InvalidArgumentError(f"expected a concurrent.futures.Executor, not {executor!r}")
    # Dask runs calls with equal arguments once, but two timings of one thing are two jobs.
    futures = [executor.submit(within, active, work, item, os.urandom(16)) for item in items]
    try:
        for future in with_progress(futures, len(futures), progress):
            with limits(seconds=None):
                result = future.result()
            yield result
    finally:
        for future in futures:
            future.cancel()


def within(active: Limits, work: Callable[[T], R], item: T, _ticket: bytes = b"") -> R:
    with limits(**active._asdict()):
        return work(item)


def with_progress(items: Iterable[T], total: int, label: str | None) -> Iterable[T]:
    if label is None:
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, label, total, console=Console(stderr=True))
