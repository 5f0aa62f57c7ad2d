"""Seeded random inputs on which a wrong order of operations shows."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from polyana.ir.types import is_float

STYLES = ("signed", "positive", "small", "wide")
"""Signs exercise both branches of a test, roots need positive data, and recurrences small.
Wide data, whole numbers up to a thousand, passes thresholds and has zeros and ties."""


def sample(
    name: str, shape: tuple[int, ...], dtype: str, style: str, seed: int, below: int | None = None
) -> np.ndarray[Any, Any]:
    """Data for one variable. Integers that choose cells get values from 0 to just `below`."""
    entropy = [abs(seed), STYLES.index(style), zlib.crc32(name.encode(errors="replace"))]
    random = np.random.default_rng(entropy)
    if dtype == "bool":
        return np.asarray(random.random(shape) < 0.5)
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
