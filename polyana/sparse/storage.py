"""Tensors laid out level by level, to and from NumPy's and SciPy's arrays."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from polyana.errors import UnsupportedError
from polyana.runtime.routine import in_c_layout
from polyana.sparse.arrays import Entries, Vector, compressed_parts, entries_of, is_scipy
from polyana.sparse.formats import COMPRESSED, DENSE, Format, groups

_SCIPY = {Format([DENSE, COMPRESSED]): "csr", Format([DENSE, COMPRESSED], (1, 0)): "csc"}


@dataclass
class Storage:
    """`sizes` has one extent for each level. `pos` and `crd` are for the levels that have them."""

    layout: Format
    sizes: tuple[int, ...]
    values: Vector
    pos: dict[int, Vector] = field(default_factory=dict)
    crd: dict[int, Vector] = field(default_factory=dict)
    is_borrowed: bool = False
    """Whether it is SciPy's own CSR or CSC, whose coordinates may be out of order or repeat."""

    @property
    def index_type(self) -> str:
        return "int64" if any(x.itemsize == 8 for x in self.pos.values()) else "int32"

    def part(self, role: str, level: int) -> Any:
        if role == "size":
            return self.sizes[level]
        return self.values if role == "values" else (self.pos if role == "pos" else self.crd)[level]

    def is_ordered(self) -> bool:
        if not self.is_borrowed:
            return True
        indices = self.crd[1]
        rises = np.ones(len(indices) + 1, bool)
        np.greater(indices[1:], indices[:-1], out=rises[1:-1])
        rises[self.pos[1]] = True  # a new row starts afresh
        return bool(rises.all())


def index_type(*largest: int) -> str:
    return "int32" if max(largest) < 2**31 else "int64"


def pack(name: str, tensor: Any, layout: Format, dtype: np.dtype[Any], borrow: bool) -> Storage:
    """With `borrow`, a SciPy array that already has the layout is used as it is."""
    sizes = tuple(tensor.shape[dimension] for dimension in layout.order)
    if layout.is_dense:
        if is_scipy(tensor):
            check_cells(prod(sizes))
            entries, tensor = _distinct(name, tensor, layout, dtype), np.zeros(sizes, dtype)
            tensor[entries.coordinates] = entries.values
            return Storage(layout, sizes, tensor)
        return Storage(layout, sizes, in_c_layout(tensor.transpose(layout.order), dtype))
    if borrow and is_scipy(tensor) and _SCIPY.get(layout) == tensor.format and tensor.dtype != bool:
        starts, indices, values = compressed_parts(name, tensor, *sizes)
        values = in_c_layout(values, dtype)
        return Storage(layout, sizes, values, {1: starts}, {1: indices}, is_borrowed=True)
    return _assemble(layout, sizes, _distinct(name, tensor, layout, dtype))


def _distinct(name: str, tensor: Any, layout: Format, dtype: np.dtype[Any]) -> Entries:
    """One entry for each cell, by level. A boolean that is stored twice is still just true."""
    coordinates, values = entries_of(name, tensor)
    by_level = tuple(coordinates[dimension] for dimension in layout.order)
    by_level, sums = _sorted(Entries(by_level, values.astype(dtype, copy=False)))
    return Entries(by_level, (sums != 0).astype(dtype) if values.dtype == bool else sums)


def _sorted(entries: Entries) -> Entries:
    """In order of coordinates, with the values of equal ones added."""
    coordinates, values = entries
    falls = np.zeros(max(0, len(values) - 1), bool)
    for axis in reversed(coordinates):
        falls = (axis[1:] < axis[:-1]) | (falls & (axis[1:] == axis[:-1]))
    if falls.any():
        order = np.lexsort(coordinates[::-1])
        coordinates, values = tuple(axis[order] for axis in coordinates), values[order]
    new = _changes(*coordinates)
    if new.all():
        return Entries(coordinates, values)
    firsts = np.flatnonzero(new)
    return Entries(tuple(axis[firsts] for axis in coordinates), np.add.reduceat(values, firsts))


def _changes(*axes: Vector) -> Vector:
    """For each entry, whether it differs from the one before along any of `axes`."""
    new = np.zeros(len(axes[0]), bool)
    new[:1] = True
    for axis in axes:
        new[1:] |= axis[1:] != axis[:-1]
    return new


def _assemble(layout: Format, sizes: tuple[int, ...], entries: Entries) -> Storage:
    coordinates, values = entries
    kind = index_type(len(values), *sizes)
    starts = {group.start: group for group in groups(layout)}
    storage = Storage(layout, sizes, values)
    position, count = np.zeros(len(values), np.int64), 1  # each entry's, and how many there are
    for level, size in enumerate(sizes):
        if layout.levels[level] == DENSE:
            check_cells(count * size)
            position, count = position * size + coordinates[level], count * size
        elif group := starts.get(level):
            new = _changes(position, *coordinates[level : group.stop])
            storage.pos[level] = np.zeros(count + 1, kind)
            np.cumsum(np.bincount(position[new], minlength=count), out=storage.pos[level][1:])
            storage.crd |= {each: coordinates[each][new].astype(kind) for each in group}
            position, count = np.cumsum(new) - 1, int(np.count_nonzero(new))
    storage.values = np.zeros(count, values.dtype)
    storage.values[position] = values
    return storage


def check_cells(cells: int) -> None:
    if cells >= 2**40:
        raise UnsupportedError(f"dense levels would need {cells:,} cells; make them compressed")


def allocate(
    layout: Format, sizes: tuple[int, ...], dtype: np.dtype[Any], most: list[int]
) -> Storage:
    """Room for a result with at most so many entries in each group of sparse levels."""
    if layout.is_dense:
        check_cells(prod(sizes))
        return Storage(layout, sizes, np.zeros(sizes or 1, dtype))
    kind = index_type(*most, *sizes)
    storage, count, done = Storage(layout, sizes, np.empty(0)), 1, 0
    for group, entries in zip(groups(layout), most):
        parents = count * prod(sizes[done : group.start])
        check_cells(parents)
        storage.pos[group.start] = np.zeros(parents + 1, kind)
        storage.crd |= {level: np.empty(entries, kind) for level in group}
        count, done = entries + 1, group.stop  # one more is begun, and may come to nothing
    check_cells(count * prod(sizes[done:]))
    create = np.zeros if sizes[done:] else np.empty
    storage.values = create(count * prod(sizes[done:]), dtype)
    return storage


def unpack(storage: Storage, counts: list[int], wanted: Format, dtype: np.dtype[Any]) -> Any:
    """A NumPy array, a SciPy CSR or CSC array for those formats, and otherwise SciPy's COO."""
    layout, sizes = storage.layout, storage.sizes
    if layout.is_dense and len(sizes) == 1:
        return storage.values.astype(dtype, copy=False)
    levels = sorted(range(len(sizes)), key=layout.order.__getitem__)
    shape = tuple(sizes[level] for level in levels)
    if layout.is_dense:
        return storage.values.astype(dtype, copy=False).reshape(sizes).transpose(levels)
    try:
        import scipy.sparse
    except ImportError:
        raise UnsupportedError(
            "a sparse result needs SciPy; install polyana's sparse extra: "
            "pip install 'polyana[sparse]'"
        ) from None
    if dtype == np.float16:  # SciPy has no such type
        dtype = storage.values.dtype
    if layout in _SCIPY:
        values = storage.values[: counts[0]].astype(dtype, copy=False)
        parts = values, storage.crd[1][: counts[0]], storage.pos[1]
        result = getattr(scipy.sparse, f"{_SCIPY[layout]}_array")(parts, shape=shape)
        return result.asformat(_SCIPY[wanted])
    coordinates, values = _listed(storage, counts)
    by_dimension = tuple(coordinates[level] for level in levels)
    return scipy.sparse.coo_array((values.astype(dtype, copy=False), by_dimension), shape=shape)


def _listed(storage: Storage, counts: list[int]) -> Entries:
    starts = {group.start: (group, n) for group, n in zip(groups(storage.layout), counts)}
    axes: list[Vector] = []
    count = 1
    for level, size in enumerate(storage.sizes):
        if storage.layout.levels[level] == DENSE:
            axes = [*(np.repeat(axis, size) for axis in axes), np.tile(np.arange(size), count)]
            count *= size
        elif level in starts:
            (group, total), lengths = starts[level], np.diff(storage.pos[level][: count + 1])
            axes = [np.repeat(axis, lengths) for axis in axes]
            axes += [storage.crd[each][:total] for each in group]
            count = total
    return Entries(tuple(axes), storage.values[:count])
