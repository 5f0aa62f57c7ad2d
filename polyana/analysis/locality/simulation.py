"""The exact misses of set-associative LRU caches, from a trace that is never stored."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np

from polyana.analysis.counts.amounts import instance_count
from polyana.analysis.locality.caches import Cache
from polyana.analysis.locality.layout import SizedKernel
from polyana.analysis.locality.misses import CacheMisses
from polyana.analysis.locality.trace import Numbers, Trace, address
from polyana.budget import check_limit, current_limits
from polyana.errors import UnsupportedError

_PATIENCE = 2.0  # seconds before a progress bar appears


def simulated(
    kernel: SizedKernel, caches: Sequence[Cache], data: Mapping[str, Any], progress: bool | None
) -> list[CacheMisses]:
    trace, expected = Trace(kernel, data), _expected(kernel)
    check_limit("simulated_lines", trace.lines, "the number of lines in these arrays")
    sites = len(trace.sites)
    levels = [_level(cache, kernel.line_bytes, trace.lines, sites) for cache in caches]
    records = np.array([[len(level[2]), *map(address, level)] for level in levels], np.int64)
    first_touches, seen = np.zeros(sites, np.int64), np.zeros(trace.lines, np.int8)
    fields = [len(levels), address(first_touches), 0, address(seen), address(records)]
    with _progress(expected, progress) as watch:
        accesses = trace.run(fields, current_limits().simulated_accesses, watch)
    results = []
    for cache, (misses, *_) in zip(caches, levels):
        counts = dict(zip(trace.sites, misses.tolist()))
        found = CacheMisses(cache, kernel, accesses, int(first_touches.sum()), counts)
        results.append(replace(found, exact=not kernel.notes, notes=kernel.notes))
        accesses = int(misses.sum())
    return results


def _expected(kernel: SizedKernel) -> int | None:
    """About how many accesses there are. Where that is sure to be too many, it is refused now."""
    sure = total = 0
    with suppress(UnsupportedError):
        for statement in kernel.model.statements:
            made = [x for x in statement.accesses if x.array in kernel.arrays]
            count = int(instance_count(kernel.model, statement)) if made else 0
            total += count * len(made)
            sure += count * statement.exact * sum(x.is_write or x.exact for x in made)
        check_limit("simulated_accesses", sure, f"a run of {sure:,} accesses")
        return total
    return None


def _level(cache: Cache, line_bytes: int, lines: int, sites: int) -> list[Numbers]:
    """The arrays of a `PaLevel`, with every set a ring of empty slots."""
    ways = cache.ways or cache.size // line_bytes
    sets, ways = cache.size // line_bytes // ways, min(ways, lines)
    sets = min(sets, lines)  # no line reaches the rest
    rings = np.arange(1, sets * ways + 1, dtype=np.int32).reshape(sets, ways)
    slots = np.zeros((sets * ways + 1, 4), np.int32)
    slots[rings, 1], slots[rings, 2] = np.roll(rings, 1, 1), np.roll(rings, -1, 1)
    slots[rings, 3] = np.arange(sets)[:, None]
    return [np.zeros(sites, np.int64), np.zeros(lines, np.int32), rings[:, 0].copy(), slots]


@contextmanager
def _progress(total: int | None, wanted: bool | None) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    bar, start = Progress(console=Console(stderr=True), transient=True), monotonic()
    task = bar.add_task("Simulating", total=total)

    def watch(done: int) -> None:
        if wanted or (wanted is None and monotonic() - start > _PATIENCE):
            bar.update(task, completed=done)
            bar.start()

    try:
        yield watch
    finally:
        if bar.live.is_started:
            bar.stop()
