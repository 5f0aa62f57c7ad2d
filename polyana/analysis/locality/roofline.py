"""`Roofline`: the speed that a machine's peak and a kernel's traffic allow."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import inf
from numbers import Real
from time import thread_time

from polyana.analysis.locality.misses import CacheMisses
from polyana.arguments import listed
from polyana.errors import InvalidArgumentError
from polyana.viewable import Viewable

# Twelve independent chains hide the latency of a multiply-add, and four that of a sum.
_PROBES = """
#include <stdlib.h>
#if defined __AVX512F__
#define LANES 8
#elif defined __AVX__
#define LANES 4
#else
#define LANES 2
#endif
typedef double Vector __attribute__((vector_size(8 * LANES), aligned(8)));
volatile double sink;
double compute(double *data, long length, long repeats) {
  Vector x[12], by = *(Vector *)data;
  for (int k = 0; k < 12; k++) x[k] = by + k;
  for (long n = 0; n < repeats; n++)
    for (int k = 0; k < 12; k++) x[k] = x[k] * by + by;
  for (int k = 0; k < 12; k++) sink = x[k][0] + x[k][LANES - 1];
  return 24.0 * LANES * repeats;
}
double stream(double *data, long length, long repeats) {
  Vector sum[4] = {0}, *vectors = (Vector *)data;
  for (long n = 0; n < repeats; n++)
    for (long i = 0; i + 4 <= length / LANES; i += 4)
      for (int k = 0; k < 4; k++) sum[k] += vectors[i + k];
  for (int k = 0; k < 4; k++) sink = sum[k][0] + sum[k][LANES - 1];
  return 8.0 * length * repeats;
}
"""


@dataclass(frozen=True, repr=False)
class Roofline(Viewable):
    """`peak` is in flops a second. Each of `levels` has a bandwidth, in bytes a second."""

    label: str
    levels: tuple[CacheMisses, ...]
    peak: float
    bandwidths: tuple[float, ...]
    measured: bool

    @property
    def bounds(self) -> tuple[float, ...]:
        """The flops a second that each level's traffic allows, up to the peak."""
        pairs = zip(self.levels, self.bandwidths)
        return tuple(min(self.peak, float(x.intensity) * rate) for x, rate in pairs)

    @property
    def attainable(self) -> float:
        """The least of the bounds. It is as exact as the levels' misses are."""
        return min(self.bounds)

    def __repr__(self) -> str:
        source = "measured on this machine" if self.measured else "as given"
        lines = [f"{self.label}: the peak is {self.peak / 1e9:.3g} Gflop/s ({source})"]
        for level, rate, bound in zip(self.levels, self.bandwidths, self.bounds):
            about = "" if level.exact else "about "
            lines.append(
                f"  into {level._cache}: {about}{float(level.intensity):.3g} flops a byte at "
                f"{rate / 1e9:.3g} GB/s allow {bound / 1e9:.3g} Gflop/s"
            )
        return "\n".join(lines)


def roofline_of(
    label: str, levels: Sequence[CacheMisses], peak: float | None, rates: Sequence[float] | None
) -> Roofline:
    measured = peak is None or rates is None
    peak = _rate("compute", 64) if peak is None else peak
    # Data a few times a cache's size comes from the level after it.
    sizes = (min(4 * level.cache_bytes, 2**29) for level in levels)
    rates = [_rate("stream", x) for x in sizes] if rates is None else listed(rates, "bandwidths")
    if len(rates) != len(levels):
        raise InvalidArgumentError(f"give a bandwidth for each of the {len(levels)} caches")
    for rate in (peak, *rates):
        if not (isinstance(rate, Real) and 0 < float(rate) < inf):
            raise InvalidArgumentError(f"a peak or a bandwidth must be above 0, not {rate!r}")
    return Roofline(label, tuple(levels), peak, tuple(rates), measured)


@cache
def _rate(probe: str, size: int) -> float:
    """The best of three runs: flops a second of `compute`, or bytes a second of `stream`."""
    import numpy as np

    from polyana.runtime.compiler import accepts, build

    flags = ("-O3", "-ffp-contract=fast", *["-march=native"] * accepts("-march=native"))
    library, data = build(_PROBES, flags), np.full(max(size // 8, 64), 0.5)
    function, rates = library[probe], []
    function.restype = ctypes.c_double
    arguments = ctypes.c_void_p(data.ctypes.data), ctypes.c_long(len(data))
    for _ in range(3):
        start = thread_time()
        amount = function(*arguments, ctypes.c_long(max(1, 2**28 // data.nbytes)))
        rates.append(amount / max(thread_time() - start, 1e-9))
    return float(max(rates))
