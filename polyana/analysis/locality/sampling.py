"""The stack distances of a kernel's accesses: of a seeded sample, or of all if they are few."""

from __future__ import annotations

import ctypes
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from polyana.analysis.locality.layout import SizedKernel
from polyana.analysis.locality.references import Touched, touched_arrays
from polyana.analysis.locality.tables import Source, packed
from polyana.analysis.locality.trace import recorded
from polyana.budget import current_limits, limit_error
from polyana.constraints.algebra import UnboundedError
from polyana.constraints.flat import FlatAffineConstraints
from polyana.counting.points import count_points
from polyana.errors import LimitError, UnsupportedError
from polyana.runtime.compiler import build

Numbers = np.ndarray[Any, Any]

FEW_ACCESSES = 1_000_000
"""A trace this short is walked whole, which is quicker than sampling it."""
_TRACEABLE, _TRACE_WORK = 5_000_000, 200_000_000  # a longer one is too, if sampling takes this
_ROUNDS = 16
_GROUPS, _PILOT = 6144, 256  # drawn in a round, over all references
_USUAL_WORK = 1300  # for one group; where it is more, fewer are drawn
_FOOTPRINT_WORK = 500_000  # once counting an array's lines costs this, it is refined no further


class Distances(NamedTuple):
    """A row for each sample. The weights of one round add up to the number of accesses.

    `site` is a position in `sites`, the pairs of an array and a statement. A first touch has an
    infinite distance. `rough` marks a distance for which some rows of an array were sampled.
    """

    sites: list[tuple[str, str]]
    site: Numbers
    distance: Numbers
    weight: Numbers
    round: Numbers
    rough: Numbers
    accesses: int
    first_touches: dict[str, int]
    sampled: bool
    certain: bool


@cache
def _library() -> ctypes.CDLL:
    library = build(files(__package__).joinpath("distances.c").read_text(), ("-O2",))
    library.sample.restype = library.footprint.restype = ctypes.c_long
    return library


def _call(name: str, *arguments: Numbers | int) -> int:
    passed = [
        ctypes.c_void_p(x.ctypes.data) if isinstance(x, np.ndarray) else ctypes.c_long(x)
        for x in arguments
    ]
    result: int = getattr(_library(), name)(*passed)
    if result < 0 and name != "traced":
        raise limit_error("locality_steps", "the search for reuse distances")
    return result


def distances_of(kernel: SizedKernel, few: int = FEW_ACCESSES, groups: int = _GROUPS) -> Distances:
    """A trace of up to `few` accesses is walked whole. A search may make do with fewer `groups`."""
    return _distances(kernel, few, groups, current_limits().locality_steps)


@lru_cache(maxsize=8)
def _distances(kernel: SizedKernel, few: int, groups: int, most_work: int) -> Distances:
    arrays = touched_arrays(kernel)
    certain = all(x.exact for array in arrays for x in array.references)
    table, sources = packed(arrays) if arrays else (np.zeros(0), [])
    if not any(counts := [_count(source) for source in sources]):
        none = np.zeros(0, int)
        return Distances([], none, none, none, none, none, 0, {}, False, True)
    if certain and sum(counts) <= few:
        return _traced(kernel, sum(counts))
    if certain and few and sum(counts) <= _TRACEABLE and most_work > _TRACE_WORK:
        try:
            return _estimated(arrays, table, sources, counts, _TRACE_WORK, groups)
        except LimitError:  # as for a diagonal of a linearised array, whose cells lie far apart
            return _traced(kernel, sum(counts))
    return _estimated(arrays, table, sources, counts, most_work, groups)._replace(certain=certain)


def _estimated(
    arrays: list[Touched],
    table: Numbers,
    sources: list[Source],
    counts: list[int],
    most_work: int,
    groups: int,
) -> Distances:
    work = np.array([min(most_work, 2**62)])
    first_touches = {x.name: _footprint(table, work, n) for n, x in enumerate(arrays)}
    sites = list(dict.fromkeys(source[:2] for source in sources))
    reference, distance, weight, rough, rounds = _sampled(table, sources, counts, work, groups)
    site = np.array([sites.index(source[:2]) for source in sources])[reference.astype(int)]
    columns = site, _with_infinity(distance), weight, rounds.astype(int), rough > 0
    return Distances(sites, *columns, sum(counts), first_touches, True, True)


def _footprint(table: Numbers, work: Numbers, array: int) -> int:
    """The lines of an array that are touched. More and more rows are looked at, up to all."""
    rows, sampled = 16, np.zeros(1, np.int64)
    while True:
        rows, before = 2 * rows, work[0]
        lines = _call("footprint", table, work, array, rows, sampled)
        if not sampled[0] or before - work[0] > _FOOTPRINT_WORK:
            return lines


def _count(source: Source) -> int:
    width, equalities, inequalities = source.free
    try:
        return _points(FlatAffineConstraints(width, 0, 0, equalities, inequalities))
    except UnboundedError:
        raise UnsupportedError(
            f"the number of times that {source.statement} runs depends on data, so misses cannot "
            "be predicted; simulate_cache finds them, given the data"
        ) from None


@lru_cache(maxsize=256)
def _points(points: FlatAffineConstraints) -> int:
    return int(count_points(points))


def _sampled(
    table: Numbers, sources: list[Source], counts: list[int], work: Numbers, groups: int
) -> Numbers:
    """Independent rounds, whose spread gives the error.

    A pilot sets their size. It measures work and not time, so every call gives the same answer.
    """
    random, total = np.random.default_rng(0), sum(counts)

    def one_round(number: int, size: int) -> Iterator[Numbers]:
        for position, (source, count) in enumerate(zip(sources, counts)):
            if count:
                own = max(2, round(size * count / total))
                found = _drawn(table, work, position, source.free.num_columns, own, random)
                found[:, 1] *= count / found[:, 1].sum()
                yield np.insert(found, (0, 3), (position, number), axis=1)

    before = int(work[0])
    list(one_round(0, _PILOT))
    dearness = (before - int(work[0])) / _PILOT / _USUAL_WORK
    size = max(_PILOT, round(groups / max(1, dearness)))
    return np.concatenate([part for n in range(_ROUNDS) for part in one_round(n, size)]).T


def _drawn(
    table: Numbers, work: Numbers, reference: int, free: int, groups: int, random: Any
) -> Numbers:
    """Points of a randomly shifted lattice, which cover a space more evenly than random ones."""
    while True:
        steps = np.array([1 / groups, *_irrationals(free)])
        points = (np.arange(groups)[:, None] * steps + random.random(free + 1)) % 1
        out = np.empty((2 * groups, 3))
        if found := _call("sample", table, work, reference, points, groups, out):
            return out[:found]
        groups = min(2 * groups, 2**16)  # the space is sparse within its shadow


@cache
def _irrationals(count: int) -> Numbers:
    primes = [n for n in range(2, 600) if all(n % d for d in range(2, n))]
    return np.sqrt(primes[:count])


def _traced(kernel: SizedKernel, accesses: int) -> Distances:
    sites, site, lines = recorded(kernel, accesses)
    numbered, distance = np.unique(lines, return_inverse=True)[1], np.empty(accesses)
    scratch = np.zeros(accesses + 1, np.int64), np.zeros(accesses + 1, np.int32)
    _call("traced", accesses, numbered.astype(np.int64), *scratch, distance)
    keys, weight = np.unique(distance.astype(np.int64) * len(sites) + site, return_counts=True)
    distance, site = np.divmod(keys, len(sites))
    first_touches: Counter[str] = Counter()
    for position, count in zip(site[distance < 0], weight[distance < 0]):
        first_touches[sites[position][0]] += int(count)
    columns = site, _with_infinity(distance), weight, np.zeros_like(site), np.zeros(len(site), bool)
    return Distances(sites, *columns, accesses, dict(first_touches), False, True)


def _with_infinity(distance: Numbers) -> Numbers:
    return np.where(distance < 0, np.inf, np.round(distance))
