"""NumPy's and SciPy's arrays, checked and read as lists of entries.

SciPy checks its index arrays only in part and users can change them, so nothing is taken on trust.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from polyana.errors import InvalidArgumentError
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
    except ValueError as error:
        raise InvalidArgumentError(f"{name} is not an array: {error}") from None
    if tensor.dtype.kind not in "biufc":
        raise InvalidArgumentError(f"{name} must hold numbers, not {tensor.dtype}")
    if len(tensor.shape) != rank:
        raise InvalidArgumentError(f"{name} has {rank} subscripts, but the shape {tensor.shape}")
    return tensor


def _corrupt(name: str, problem: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"the index arrays of {name} are corrupt: {problem}")


def _integers(name: str, role: str, given: Any) -> Vector:
    array = np.asarray(given)
    if array.ndim != 1 or array.dtype.kind not in "iu":
        raise _corrupt(name, f"{role} is not a vector of integers")
    return in_c_layout(array, np.int32 if array.dtype == np.int32 else np.int64)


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
    shape = tensor.shape
    if tensor.format in ("csr", "csc"):
        step = 1 if tensor.format == "csr" else -1
        major, minor = (1, *shape)[-2:][::step]
        starts, indices, values = compressed_parts(name, tensor, major, minor)
        rows = np.repeat(np.arange(major), np.diff(starts))
        return Entries((rows, indices)[::step][-len(shape) :], values)
    if tensor.format == "bsr":
        compressed_parts(name, tensor, *(n // b for n, b in zip(shape, tensor.blocksize)))
    try:
        listed = tensor if tensor.format == "coo" else tensor.tocoo()
    except ValueError as error:
        raise _corrupt(name, str(error)) from None
    coordinates = tuple(_integers(name, "coords", axis) for axis in listed.coords)
    values = np.asarray(listed.data)
    if len(coordinates) != len(shape) or any(axis.shape != values.shape for axis in coordinates):
        raise _corrupt(name, "coords and data differ in length")
    for axis, extent in zip(coordinates, shape):
        _check_range(name, axis, extent)
    return Entries(coordinates, values)
