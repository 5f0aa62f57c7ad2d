"""NumPy's and SciPy's arrays, checked and read as lists of entries.

SciPy checks its index arrays only in part and users can change them, so nothing is taken on trust.
"""

from __future__ import annotations

import operator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from polyana.errors import InvalidArgumentError, PolyanaError
from polyana.runtime.routine import in_c_layout

Vector = np.ndarray[Any, Any]


class Entries(NamedTuple):
    """A coordinate array for each dimension, and the values. They may repeat, in any order."""

    coordinates: tuple[Vector, ...]
    values: Vector


def is_scipy(tensor: Any) -> bool:
    return hasattr(tensor, "tocoo")


def as_tensor(name: str, given: Any, rank: int) -> Any:
    """A SciPy array as it is, and anything else as a NumPy array."""
    try:
        tensor = given if is_scipy(given) else np.asarray(given)
        dtype = tensor.dtype  # SciPy asks its `data`, which may have been replaced
    except (ValueError, AttributeError) as error:
        raise InvalidArgumentError(f"{name} is not an array: {error}") from None
    if dtype.kind not in "biufc":
        raise InvalidArgumentError(f"{name} must hold numbers, not {dtype}")
    if len(tensor.shape) != rank:
        raise InvalidArgumentError(f"{name} has {rank} subscripts, but the shape {tensor.shape}")
    return tensor


def _corrupt(name: str, problem: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"the index arrays of {name} are corrupt: {problem}")


def _integers(name: str, role: str, given: Any) -> Vector:
    if not isinstance(given, np.ndarray) or given.ndim != 1 or given.dtype.kind not in "iu":
        raise _corrupt(name, f"{role} is not a vector of integers")
    return in_c_layout(given, np.int32 if given.dtype == np.int32 else np.int64)


def _check_range(name: str, coordinates: Vector, extent: int) -> None:
    # Read without a sign, a negative number is a large one, so one pass finds both faults.
    unsigned = coordinates.view(np.uint32 if coordinates.itemsize == 4 else np.uint64)
    if unsigned.size and int(unsigned[unsigned.argmax()]) >= min(
        extent, 1 << 8 * coordinates.itemsize - 1
    ):
        wrong = coordinates.min() if coordinates.min() < 0 else coordinates.max()
        raise _corrupt(name, f"the index {wrong} is out of range for a dimension of {extent}")


def compressed_parts(name: str, tensor: Any, major: int, minor: int) -> tuple[Vector, ...]:
    """The checked `indptr`, `indices` and `data` of a CSR, CSC or BSR array."""
    starts = _integers(name, "indptr", tensor.indptr)
    indices, values = _integers(name, "indices", tensor.indices), np.asarray(tensor.data)
    if len(starts) != major + 1:
        raise _corrupt(name, f"indptr has {len(starts)} entries, not {major + 1}")
    if starts[0] != 0 or np.count_nonzero(starts[1:] < starts[:-1]):
        raise _corrupt(name, "indptr must start at 0 and never fall")
    if values.ndim != (3 if tensor.format == "bsr" else 1) or len(values) != len(indices):
        raise _corrupt(name, f"there are {len(indices)} indices for data of shape {values.shape}")
    count = int(starts[-1])
    if count > len(indices):
        raise _corrupt(name, f"indptr ends at {count}, past the {len(indices)} indices")
    _check_range(name, indices[:count], minor)
    common = np.promote_types(starts.dtype, indices.dtype)
    return (
        starts.astype(common, copy=False),
        indices[:count].astype(common, copy=False),
        values[:count],
    )


def entries_of(name: str, tensor: Any) -> Entries:
    if not is_scipy(tensor):
        coordinates = np.nonzero(tensor)
        return Entries(coordinates, tensor[coordinates])
    try:
        listed, values = _READERS.get(tensor.format, _from_coo)(name, tensor)
        coordinates = tuple(_integers(name, "coords", axis) for axis in listed)
    except PolyanaError:
        raise
    except (ValueError, TypeError, OverflowError) as error:
        raise _corrupt(name, str(error)) from None
    if len(coordinates) != tensor.ndim or any(axis.shape != values.shape for axis in coordinates):
        raise _corrupt(name, "coords and data differ in length")
    for axis, extent in zip(coordinates, tensor.shape):
        _check_range(name, axis, extent)
    return Entries(coordinates, values)


def _from_coo(_name: str, tensor: Any) -> Entries:
    listed = tensor if tensor.format == "coo" else tensor.tocoo()
    return Entries(listed.coords, np.asarray(listed.data))


def _rows(lengths: Any) -> Vector:
    return np.repeat(np.arange(len(lengths)), lengths)


def _from_compressed(name: str, tensor: Any) -> Entries:
    step = 1 if tensor.format == "csr" else -1
    starts, indices, values = compressed_parts(name, tensor, *(1, *tensor.shape)[-2:][::step])
    return Entries((_rows(np.diff(starts)), indices)[::step][-tensor.ndim :], values)


def _from_blocks(name: str, tensor: Any) -> Entries:
    block = np.shape(tensor.data)[1:]
    if len(block) != 2 or any(not b or n % b for n, b in zip(tensor.shape, block)):
        raise _corrupt(name, f"blocks of shape {block} do not tile the shape {tensor.shape}")
    grid = [n // b for n, b in zip(tensor.shape, block)]
    starts, indices, values = compressed_parts(name, tensor, *grid)
    which, row, column = np.indices(values.shape).reshape(3, -1)
    rows = _rows(np.diff(starts))[which] * block[0] + row
    return Entries((rows, indices.astype(np.int64)[which] * block[1] + column), values.ravel())


def _from_diagonals(name: str, tensor: Any) -> Entries:
    offsets, values = _integers(name, "offsets", tensor.offsets), np.asarray(tensor.data)
    if values.ndim != 2 or len(values) != len(offsets):
        raise _corrupt(name, f"there are {len(offsets)} offsets for data of shape {values.shape}")
    which, columns = np.nonzero(values[:, : tensor.shape[1]])
    rows = columns - offsets[which]
    inside = (rows >= 0) & (rows < tensor.shape[0])
    return Entries((rows[inside], columns[inside]), values[which, columns][inside])


def _from_lists(name: str, tensor: Any) -> Entries:
    lengths = list(map(len, tensor.rows))
    if len(lengths) != tensor.shape[0] or lengths != list(map(len, tensor.data)):
        raise _corrupt(name, "rows and data must have a list of the same length for each row")
    columns = np.fromiter(map(operator.index, chain.from_iterable(tensor.rows)), np.int64)
    values = np.fromiter(chain.from_iterable(tensor.data), tensor.dtype)
    return Entries((_rows(np.array(lengths, np.int64)), columns), values)


# SciPy converts these formats in C, where a corrupt array would end the process.
_READERS = {
    "csr": _from_compressed,
    "csc": _from_compressed,
    "bsr": _from_blocks,
    "dia": _from_diagonals,
    "lil": _from_lists,
}
