"""What caches do with a kernel or a schedule. NumPy and the analysis load on first use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from polyana.analysis.locality.caches import caches_of
from polyana.analysis.locality.misses import CacheMisses
from polyana.analysis.locality.profile import ReuseProfile
from polyana.analysis.locality.roofline import Roofline, roofline_of
from polyana.api.tables import TupleTable
from polyana.arguments import positive
from polyana.errors import InvalidArgumentError
from polyana.ir.nodes import Program

if TYPE_CHECKING:
    from polyana.analysis.locality.layout import SizedKernel

Values = Mapping[str, Any] | None


class Locality:
    """The questions that `Kernel` and `Schedule` both answer.

    Sizes go by keyword, or in `values` if their names are taken. Where the source gives no shape
    for an array, pass the array or its shape in the same way.
    """

    __slots__ = ()

    def _as_run(self) -> tuple[Program, str, Mapping[str, str]]:
        """The program that runs, a label for it, and the statement that each copy is of."""
        raise NotImplementedError

    def cache_misses(
        self,
        /,
        cache_bytes: int | str | None = None,
        line_bytes: int = 64,
        values: Values = None,
        **sizes: Any,
    ) -> CacheMisses:
        """Predict the misses of a fully associative LRU cache. Large sizes take no longer.

        Args:
            cache_bytes: The cache's size: a number, or text such as "32K". By default, that of this
                machine's first cache.
            line_bytes: The size of a cache line.
            values: Sizes whose names are taken by this method, or are not identifiers.
            **sizes: A value for each parameter. Where the source gives no shape for an array, pass
                the array or its shape too.

        Raises:
            InvalidArgumentError: A size or a shape is missing.
            UnsupportedError: A subscript or a bound is not affine. `simulate_cache` serves those.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/matmul_update.c").cache_misses(4096, n=48)
            4 KiB: 14,400 misses in 442,368 accesses (3.26%); 864 compulsory
        """
        cache, *more = caches_of(cache_bytes, line_bytes)
        if cache_bytes is not None and (more or cache.ways):
            raise InvalidArgumentError(
                f"cache_misses takes one size, not {cache_bytes!r}; traffic takes several, and "
                "simulate_cache takes ways"
            )
        return self.reuse_profile(line_bytes, values, **sizes).at(cache)

    def reuse_profile(
        self, /, line_bytes: int = 64, values: Values = None, **sizes: Any
    ) -> ReuseProfile:
        """Predict the misses at every cache size, from one analysis. `polyana.plot` draws them.

        Args:
            line_bytes: The size of a cache line.
            values: As for `cache_misses`.
            **sizes: As for `cache_misses`.

        Raises:
            InvalidArgumentError: A size or a shape is missing.
            UnsupportedError: A subscript or a bound is not affine.

        Examples:
            >>> import polyana as pa
            >>> profile = pa.load("examples/matmul_update.c").reuse_profile(n=48)
            >>> profile.misses("4K"), profile.misses("32K")
            (14400, 864)
        """
        from polyana.analysis.locality.sampling import distances_of

        kernel, label, origins = self._sized(line_bytes, self._given(values, sizes))
        return ReuseProfile(label, kernel, distances_of(kernel), origins)

    def traffic(
        self, /, caches: Any = None, line_bytes: int = 64, values: Values = None, **sizes: Any
    ) -> TupleTable[CacheMisses]:
        """Predict the misses of each level of cache, with their `traffic` and `intensity`.

        Args:
            caches: A list of sizes, or text such as "32K,1M". By default, this machine's.
            line_bytes: The size of a cache line.
            values: As for `cache_misses`.
            **sizes: As for `cache_misses`.

        Raises:
            InvalidArgumentError: A size or a shape is missing.
            UnsupportedError: A subscript or a bound is not affine.

        Examples:
            >>> import polyana as pa
            >>> levels = pa.load("examples/matmul_update.c").traffic("4K,1M", n=48)
            >>> [(level.traffic, round(level.intensity, 2)) for level in levels]
            [(921600, 0.24), (55296, 4.0)]
        """
        levels = caches_of(caches, line_bytes)
        profile = self.reuse_profile(line_bytes, values, **sizes)
        return TupleTable(map(profile.at, levels))

    def roofline(
        self,
        /,
        caches: Any = None,
        line_bytes: int = 64,
        values: Values = None,
        *,
        peak: float | None = None,
        bandwidths: Sequence[float] | None = None,
        **sizes: Any,
    ) -> Roofline:
        """Give the speed that each level's predicted traffic allows. `polyana.plot` draws it.

        Args:
            caches: As for `traffic`.
            line_bytes: The size of a cache line.
            values: As for `cache_misses`.
            peak: The most flops a second. By default it is measured on one core of this machine.
            bandwidths: The bytes a second that can be brought into each cache. By default they are
                measured too.
            **sizes: As for `cache_misses`.

        Raises:
            InvalidArgumentError: A size or a shape is missing, or there is not one bandwidth for
                each cache.
            UnsupportedError: A subscript or a bound is not affine.

        Examples:
            >>> import polyana as pa
            >>> k = pa.load("examples/matmul_update.c")
            >>> k.roofline(["4K"], peak=50e9, bandwidths=[20e9], n=48).attainable
            4800000000.0
        """
        levels = self.traffic(caches, line_bytes, values, **sizes)
        return roofline_of(self._as_run()[1], levels, peak, bandwidths)

    def simulate_cache(
        self,
        /,
        caches: Any = None,
        line_bytes: int = 64,
        values: Values = None,
        *,
        progress: bool | None = None,
        **sizes: Any,
    ) -> TupleTable[CacheMisses]:
        """Count the exact misses of each level of LRU caches, by tracing every access.

        Args:
            caches: For each level, its bytes and its ways, or its bytes alone if it is fully
                associative. By default, this machine's.
            line_bytes: The size of a cache line.
            values: As for `cache_misses`.
            progress: Whether to show a progress bar. By default a long run does.
            **sizes: As for `cache_misses`. Also pass the arrays whose values decide what is
                touched; they are not changed.

        Raises:
            InvalidArgumentError: A size, a shape or such an array is missing.
            LimitError: The run would pass the limit `simulated_accesses` or `simulated_lines`.

        Examples:
            >>> import polyana as pa
            >>> k = pa.load("examples/matmul_update.c")
            >>> [level.misses for level in k.simulate_cache([4096, (32768, 8)], n=48)]
            [14400, 864]
        """
        from polyana.analysis.locality.simulation import simulated

        levels = caches_of(caches, line_bytes)
        given = self._given(values, sizes)
        kernel, _, origins = self._sized(line_bytes, given, with_data=True)
        found = simulated(kernel, levels, given, progress)
        return TupleTable(level._with_origins(origins) for level in found)

    def _quick_profile(self, sizes: Mapping[str, Any]) -> ReuseProfile:
        """From a small sample and with nothing to compile, for a search to rank schedules by."""
        from polyana.analysis.locality.sampling import distances_of

        kernel, label, origins = self._sized(64, sizes)
        return ReuseProfile(label, kernel, distances_of(kernel, few=0, groups=512), origins)

    def _given(self, values: Values, sizes: Mapping[str, Any]) -> dict[str, Any]:
        if isinstance(values, Mapping | None):
            return {**(values or {}), **sizes}
        if "values" in self._as_run()[0].arguments:  # a common name for an array
            return {"values": values, **sizes}
        raise InvalidArgumentError(f"give sizes by name, as in N=1000, not as {values!r}")

    def _sized(
        self, line_bytes: int, given: Mapping[str, Any], with_data: bool = False
    ) -> tuple[SizedKernel, str, Mapping[str, str]]:
        from polyana.analysis.locality.layout import SizedKernel, at_sizes

        program, label, origins = self._as_run()
        program = at_sizes(program, given, with_data)
        return SizedKernel(program, positive(line_bytes, "line_bytes")), label, origins
