"""`CacheMisses`: what one cache does with a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import TYPE_CHECKING, Any

from polyana.analysis.locality.caches import Cache
from polyana.viewable import Viewable

if TYPE_CHECKING:
    from polyana.analysis.locality.layout import SizedKernel


@dataclass(frozen=True, repr=False)
class CacheMisses(Viewable):
    """The misses of one cache. A count that is not `exact` is an `Estimate`; `int` unwraps it.

    `accesses` are those that reach this cache. With 99% confidence, `misses` is within `error` of
    the truth. `notes` say what else the answer rests on.
    """

    _cache: Cache
    _kernel: SizedKernel
    accesses: Any
    _compulsory: int
    _counts: Mapping[tuple[str, str], int]
    exact: bool = True
    error: int = 0
    notes: tuple[str, ...] = ()

    @property
    def cache_bytes(self) -> int:
        """The size of the cache."""
        return self._cache.size

    @property
    def line_bytes(self) -> int:
        """The size of a cache line."""
        return self._kernel.line_bytes

    @property
    def ways(self) -> int | None:
        """None for a fully associative cache."""
        return self._cache.ways

    @property
    def misses(self) -> Any:
        """All misses: an integer if `exact`, and otherwise an `Estimate`."""
        return self._labelled(sum(self._counts.values()))

    @property
    def compulsory(self) -> Any:
        """The first touches of lines, which miss in a cache of any size."""
        return self._labelled(self._compulsory)

    @property
    def capacity(self) -> Any:
        """The other misses. In a cache with several sets, they include the conflicts."""
        return self._labelled(int(self.misses) - self._compulsory)

    @property
    def by_array(self) -> dict[str, Any]:
        """The misses of each array, by its name."""
        return self._by(0)

    @property
    def by_statement(self) -> dict[str, Any]:
        """The misses of each statement, by its name."""
        return self._by(1)

    @property
    def traffic(self) -> Any:
        """The bytes that misses bring in. Writing lines back is not counted."""
        return self._labelled(int(self.misses) * self.line_bytes)

    @property
    def intensity(self) -> Any:
        """Flops for each byte of `traffic`; infinite if there is none."""
        flops, traffic = self._kernel.flops, int(self.traffic)
        ratio = int(flops) / traffic if traffic else inf
        return ratio if self.exact and isinstance(flops, int) else estimate(ratio)

    def _with_origins(self, origins: Mapping[str, str]) -> CacheMisses:
        """With the copies that a schedule made of a statement counted as that statement."""
        counts: Counter[tuple[str, str]] = Counter()
        for (array, statement), count in self._counts.items():
            counts[array, origins.get(statement, statement)] += count
        return replace(self, _counts=dict(counts))

    def _by(self, part: int) -> dict[str, Any]:
        totals: Counter[str] = Counter()
        for site, count in self._counts.items():
            totals[site[part]] += count
        return {name: self._labelled(count) for name, count in totals.items()}

    def _labelled(self, count: int) -> Any:
        return count if self.exact else estimate(count)

    def __hash__(self) -> int:
        return hash((self._cache, self.line_bytes, frozenset(self._counts.items())))

    def __repr__(self) -> str:
        misses, accesses = int(self.misses), int(self.accesses)
        bound = f" (±{self.error:,})" if self.error else ""
        amount = f"{misses:,}" if self.exact else f"about {misses:,}{bound}"
        share = f" ({misses / accesses:.2%})" if accesses else ""
        head = f"{self._cache}: {amount} misses in {accesses:,} accesses{share}"
        return "; ".join([head, f"{self._compulsory:,} compulsory", *self.notes])


def estimate(value: float) -> Any:
    """The number under its label, which a zero keeps too."""
    from polyana.counting.labels import Estimate

    return Estimate(value, evaluate=False)
