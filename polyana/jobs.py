"""Many independent jobs, here or on any `concurrent.futures.Executor`, with a progress bar."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from polyana.budget import Limits, current_limits, limits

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

    Workers run under the caller's limits. For processes, `work` and the items must pickle.
    """
    if executor is None:
        yield from map(work, with_progress(items, len(items), progress))
        return
    futures = [executor.submit(within, current_limits(), work, item) for item in items]
    try:
        for future in with_progress(futures, len(futures), progress):
            yield future.result()
    finally:
        for future in futures:
            future.cancel()


def within(active: Limits, work: Callable[[T], R], item: T) -> R:
    with limits(**active._asdict()):
        return work(item)


def with_progress(items: Iterable[T], total: int, label: str | None) -> Iterable[T]:
    if label is None:
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, label, total, console=Console(stderr=True))
