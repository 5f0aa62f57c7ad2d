"""Seeded random inputs on which a wrong order of operations shows."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from polyana.ir.types import is_float

STYLES = ("signed", "positive", "small", "wide", "extreme", "zeroed")
"""Signs exercise both branches of a test, roots need positive data, and recurrences small.

Wide data, whole numbers up to a thousand, passes thresholds and has zeros and ties. Extreme data
has integers from all over their range. Zeroed data is positive, and `verify` starts its sums at
zero, so that no starting value drowns small terms.
"""


def sample(
    name: str, shape: tuple[int, ...], dtype: str, style: str, seed: int, below: int | None = None
) -> np.ndarray[Any, Any]:
    """Data for one variable. Integers that choose cells get values from 0 to just `below`."""
    entropy = [abs(seed), STYLES.index(style), zlib.crc32(name.encode(errors="replace"))]
    random = np.random.default_rng(entropy)
    if dtype == "bool":
        return np.asarray(random.random(shape) < 0.5)
    if style == "extreme" and below is None and not is_float(dtype):
        return _any_integers(random, shape, dtype)
    style = {"extreme": "signed", "zeroed": "positive"}.get(style, style)
    if style == "wide" and below is None:
        data = np.asarray(
            np.trunc(10 ** random.uniform(-1, 3, shape)) * random.choice((-1, 1), shape) + 0.0
        )
        return data.astype(dtype) if is_float(dtype) else data.astype(np.int64).astype(dtype)
    if not is_float(dtype):
        least, stop = {"signed": (-20, 21), "positive": (1, 100)}.get(style, (1, 4))
        least, stop = (least, stop) if below is None else (0, below)
        limits = np.iinfo(dtype)
        values = random.integers(max(least, limits.min), min(stop, limits.max), shape)
        return np.asarray(values, dtype)
    longest = max((1, *shape))
    data = np.asarray(random.uniform(-1 if style == "signed" else 0.1, 1, shape))
    if style == "small":
        data /= 2 * longest
    if len(shape) == 2 and style != "signed":
        # With a dominant diagonal, factorisations find no small pivot and no negative root.
        diagonal = np.arange(min(shape))
        data[diagonal, diagonal] += longest if style == "positive" else 0.5
    return data.astype(dtype)


def _any_integers(
    random: np.random.Generator, shape: tuple[int, ...], dtype: str
) -> np.ndarray[Any, Any]:
    """Random integers of every bit length, of which a quarter are the type's edge cases."""
    limits = np.iinfo(dtype)
    values = random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    values = values >> random.integers(0, limits.bits, shape, dtype)
    edges = random.choice(np.array([limits.min, limits.max, max(-1, limits.min), 0], dtype), shape)
    return np.where(random.random(shape) < 0.25, edges, values)


def jittered(data: np.ndarray[Any, Any], seed: int) -> np.ndarray[Any, Any]:
    """Floats that differ from these by a few roundings."""
    if data.dtype.kind != "f":
        return data
    steps = np.random.default_rng(seed).integers(-4, 5, data.shape)
    return np.asarray(data * (1 + steps * float(np.finfo(data.dtype).eps)), data.dtype)
