"""`ReuseProfile`: the misses at every cache size, from one set of stack distances."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil, sqrt
from typing import TYPE_CHECKING, Any

from polyana.analysis.locality.caches import Cache, cache_of, size_text
from polyana.analysis.locality.misses import CacheMisses, estimate
from polyana.errors import UnknownNameError
from polyana.viewable import Viewable

if TYPE_CHECKING:
    from polyana.analysis.locality.layout import SizedKernel
    from polyana.analysis.locality.sampling import Distances

_ROUGHNESS = 0.03  # how far a distance may be off when rows were sampled for it
_AS_IF_MADE = "accesses under tests of data count as made, so this is no bound on the truth"


@dataclass(frozen=True, eq=False, repr=False)
class ReuseProfile(Viewable):
    """How the misses of a fully associative LRU cache fall as it grows. `polyana.plot` draws it."""

    label: str
    _kernel: SizedKernel
    _distances: Distances
    _origins: Mapping[str, str]

    @property
    def line_bytes(self) -> int:
        """The size of a cache line."""
        return self._kernel.line_bytes

    @property
    def exact(self) -> bool:
        """Whether every access was traced, so that no count is an `Estimate`."""
        return self._distances.certain and not self._distances.sampled and not self._kernel.notes

    @property
    def accesses(self) -> Any:
        """How many accesses the kernel makes."""
        found = self._distances
        return found.accesses if found.certain else estimate(found.accesses)

    @property
    def arrays(self) -> tuple[str, ...]:
        """The names of the arrays that it touches."""
        return tuple(dict.fromkeys(array for array, _ in self._distances.sites))

    def at(self, cache_bytes: int | str | Cache) -> CacheMisses:
        """The misses at one size, which is a number of bytes or text such as "32K"."""
        cache = cache_of(cache_bytes, self.line_bytes)._replace(ways=None)
        return self._at(cache)

    def misses(self, cache_bytes: int | str) -> Any:
        """The number of misses at one size, which is given as for `at`."""
        return self.at(cache_bytes).misses

    def curve(self, array: str | None = None) -> tuple[Any, Any]:
        """Cache sizes in bytes, and the misses from each up to the next, as two NumPy arrays."""
        import numpy as np

        found = self._distances
        if array is not None and array not in self.arrays:
            raise UnknownNameError("array", array, self.arrays)
        chosen = np.array([array in (None, name) for name, _ in found.sites], bool)[found.site]
        reused = chosen & np.isfinite(found.distance)
        lines, positions = np.unique(np.append(found.distance[reused], 0), return_inverse=True)
        weights = np.bincount(positions[:-1], found.weight[reused], len(lines)) / self._rounds
        cold = sum(n for name, n in found.first_touches.items() if array in (None, name))
        later = np.cumsum(weights[::-1])[::-1] - weights
        misses = np.round(later + cold).astype(int if found.accesses < 2**62 else float)
        return (lines.astype(int) + 1) * self.line_bytes, misses

    @property
    def _rounds(self) -> int:
        return int(self._distances.round.max(initial=0)) + 1

    def _at(self, cache: Cache) -> CacheMisses:
        import numpy as np

        found, lines = self._distances, cache.size // self.line_bytes
        cold = np.isinf(found.distance)
        missed = (found.distance >= lines) & ~cold

        def by_site(chosen: Any) -> Any:
            return np.bincount(found.site, found.weight * chosen, len(found.sites)) / self._rounds

        # First touches are counted for each array. The sample only shares them among statements.
        shares, amounts = by_site(cold), np.round(by_site(missed))
        for array, total in found.first_touches.items():
            own = np.array([name == array for name, _ in found.sites])
            share = np.cumsum(own * (shares if shares[own].any() else 1))
            amounts += np.diff(np.round(share * total / share[-1]), prepend=0)
        return CacheMisses(
            cache,
            self._kernel,
            self.accesses,
            sum(found.first_touches.values()),
            dict(zip(found.sites, map(int, amounts))),
            self.exact,
            self._error(missed, lines) if found.sampled else 0,
            (_AS_IF_MADE,) * (not found.certain) + self._kernel.notes,
        )._with_origins(self._origins)

    def _error(self, missed: Any, lines: int) -> int:
        """The spread of the rounds, what is too rare to be drawn, and distances near the edge."""
        import numpy as np

        found, rounds = self._distances, self._rounds
        totals = np.bincount(found.round, found.weight * missed, rounds)
        quantile = 2.58 + 7.5 / (rounds - 1)  # at least Student's, for 99%
        rare = 5 * found.accesses / len(found.weight)
        near = found.rough & (abs(found.distance - lines) <= _ROUGHNESS * lines + 1)
        unsure = (
            found.weight[near].sum() / rounds + _ROUGHNESS * sum(found.first_touches.values()) / 3
        )
        return ceil(float(quantile * totals.std(ddof=1) / sqrt(rounds) + rare + unsure))

    def __repr__(self) -> str:
        sizes = [self.line_bytes << n for n in range(4, 24, 3)]
        last = self.curve()[0][-1]
        shown = [size for size in sizes if size < 8 * last] or sizes[:1]
        about = "" if self.exact else "about "
        lines = [f"  {size_text(x):>8}: {about}{int(self.misses(x)):,} misses" for x in shown]
        head = f"{self.label}: {int(self.accesses):,} accesses"
        return "\n".join(["; ".join([head, *self.at(shown[0]).notes]), *lines])
