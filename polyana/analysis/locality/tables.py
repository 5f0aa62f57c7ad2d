"""A kernel's references and their scans, packed as the one table that `distances.c` reads."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from math import lcm
from typing import Any, NamedTuple

import numpy as np

from polyana.affine.linear import Linear
from polyana.analysis.locality.references import Touched
from polyana.analysis.locality.scans import (
    Scan,
    Space,
    instances_of,
    previous_scan,
    scan_of,
    space_of,
    window_scan,
)
from polyana.constraints.rows import Row, System
from polyana.errors import UnsupportedError

_MOST_DIMENSIONS = 96
_LARGEST_FACTOR, _LARGEST_CONSTANT = 2**20, 2**35  # so that no row overflows 64 bits
_LONGEST_PERIOD = 1024


class Source(NamedTuple):
    """What the sampler needs to know of a reference. `free` has a point for each instance."""

    array: str
    statement: str
    free: System


def packed(arrays: Sequence[Touched]) -> tuple[Any, list[Source]]:
    table = _Table()
    heads: list[int] = []
    records: list[int] = []
    sources: list[Source] = []
    slabs = 1
    for number, array in enumerate(arrays):
        first, period = len(sources), 1
        for reference in array.references:
            # References that differ by constants, as a stencil's do, share their scans.
            cell = tuple(Linear(form.terms) for form in reference.cell)
            space = space_of(reference.where, reference.times, cell)
            free, offsets, strides = table.scans(space, array.radices)
            shift = table.add(form.constant for form in reference.cell)
            records += [number, len(reference.times), table.add(reference.places), shift, *offsets]
            sources.append(Source(array.name, reference.statement, free))
            period = min(lcm(period, strides), _LONGEST_PERIOD)
            slabs += 2 * len(reference.places)
        rank, radices = len(array.radices), table.add(array.radices)
        heads += [rank, array.per_line, period, radices, first, len(sources)]
    runs = slabs * (3 * max(len(array.radices) for array in arrays) + 2)
    table.entries[:5] = len(arrays), slabs, runs, table.add(heads), table.add(records)
    return np.array(table.entries, np.int64), sources


class _Table:
    def __init__(self) -> None:
        self.entries = [0] * 5
        self.scans = cache(self._scans)

    def add(self, entries: Iterable[int]) -> int:
        """The offset at which they now stand."""
        offset = len(self.entries)
        self.entries += entries
        return offset

    def _scans(self, space: Space, radices: tuple[int, ...]) -> tuple[System, list[int], int]:
        """The free system, the last fields of a `Reference`, and the period of its holes."""
        drawn = instances_of(space, radices)
        windows = [window_scan(space, depth) for depth in range(len(space.times) + 1)]
        outputs = [x for row in drawn.space.times + drawn.space.cell for x in _sparse(row, 0)]
        fields = [
            self.add(_flat(scan_of(drawn.space.system))),
            drawn.free.num_columns,
            drawn.stride,
        ]
        fields += [self.add(outputs), self.add(_flat(previous_scan(space)))]
        fields.append(self.add([self.add(_flat(scan)) for scan in windows]))
        holes = [
            row[column]
            for scan in windows
            for column in range(scan.given + len(radices), len(scan.bounds))
            for row in scan.bounds[column]
        ]
        return drawn.free, fields, lcm(*holes)


def _flat(scan: Scan) -> list[int]:
    """A `Scan`. Bit k of `steady` says that nothing after the k-th output depends on it."""
    size = len(scan.bounds)
    if size >= _MOST_DIMENSIONS:
        raise UnsupportedError("these loops have too many indices to predict their misses")
    steady, starts, rows = 0, [], list[int]()
    for k, (bounds, strides) in enumerate(zip(scan.bounds, scan.strides)):
        starts.append(len(rows))
        rows += [
            x for row in bounds for x in _sparse((*row[:k], *[0] * (size - k), row[-1]), row[k])
        ]
        starts.append(len(rows))
        rows += [x for row, modulus, width in strides for x in (width, *_sparse(row, modulus))]
        if scan.given <= k < scan.given + 62:
            moves = any(row[k] for later in scan.bounds[k + 1 :] for row in later)
            steady |= (not moves) << (k - scan.given)
    header = 3 + len(starts) + 1
    return [scan.given, size, steady, *[header + x for x in (*starts, len(rows))], *rows]


def _sparse(row: Row, leading: int) -> list[int]:
    terms = [(column, factor) for column, factor in enumerate(row[:-1]) if factor]
    if abs(row[-1]) > _LARGEST_CONSTANT or any(abs(c) > _LARGEST_FACTOR for _, c in terms):
        raise UnsupportedError("these sizes are too large to predict misses in 64 bits")
    return [len(terms), leading, row[-1], *[x for term in terms for x in term]]
