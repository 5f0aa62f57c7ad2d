"""Timing a kernel or a schedule, and a schedule's features. The runtime loads on first use."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Self

from polyana.analysis.locality.caches import caches_of
from polyana.api.locality import Locality, Values
from polyana.arguments import duration, positive
from polyana.errors import InvalidArgumentError, UnsupportedError
from polyana.transform.plan import Plan
from polyana.transform.search.features import plan_features
from polyana.transform.steps.catalog import Step


class Timing(float):
    """The least time of several runs, in seconds. It is a float, so it sorts and divides.

    `times` has every run. `spread` says how far their median lies above the least, as a share of
    the least.

    >>> timing = Timing([0.0021, 0.0020, 0.0024])
    >>> timing, timing.seconds
    (2 ms (least of 3 runs, spread 5%), 0.002)
    """

    times: tuple[float, ...]

    def __new__(cls, times: Iterable[float]) -> Self:
        runs = tuple(times)
        timing = super().__new__(cls, min(runs))
        timing.times = runs
        return timing

    @property
    def seconds(self) -> float:
        """The least time, as a plain float."""
        return float(self)

    @property
    def spread(self) -> float:
        """How far the median lies above the least time: 0.05 means 5%."""
        from statistics import median

        return median(self.times) / self - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Timing, (self.times,)

    def __repr__(self) -> str:
        count = len(self.times)
        runs = f"least of {count:,} runs, spread {self.spread:.0%}" if count > 1 else "one run"
        return f"{duration_text(self)} ({runs})"


def duration_text(seconds: float) -> str:
    scale, unit = (1, "s") if seconds > 0.999 else (1e3, "ms") if seconds > 999e-6 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def compiler_flags(flags: Sequence[str], openmp: bool) -> tuple[str, ...]:
    if not isinstance(flags, list | tuple) or not all(isinstance(flag, str) for flag in flags):
        raise InvalidArgumentError(f"flags must be a list of strings, not {flags!r}")
    return (*flags, "-fopenmp") if openmp else tuple(flags)


class Timings(Locality):
    """What `Kernel` and `Schedule` both answer by running."""

    __slots__ = ()

    def time(
        self,
        values: Values = None,
        /,
        *,
        repeats: int | None = None,
        timeout: float = 60,
        openmp: bool = False,
        flags: Sequence[str] = ("-O3",),
        **sizes: Any,
    ) -> Timing:
        """The least time that the compiled code takes on random inputs, and the spread.

        It runs in a process of its own, once to warm up and then several times from the same data.

        Args:
            values: Sizes whose names are taken, or are not identifiers.
            repeats: The number of timed runs. By default at least 3, and as many as fill 0.2 s.
            timeout: The seconds that compiling and all runs may take together.
            openmp: Whether loops marked parallel run on several threads.
            flags: For the C compiler.
            **sizes: The parameters, and any scalars or arrays that are not to be random.

        Raises:
            InvalidArgumentError: If a size is missing.
            CompilerError: If there is no C compiler.
            RunError: If the kernel fails or crashes.
            LimitError: At the timeout.

        Examples:
            >>> import polyana as pa
            >>> timing = pa.load("examples/matmul_update.c").time(n=20, repeats=3)
            >>> len(timing.times), timing == min(timing.times)
            (3, True)
        """
        from polyana.runtime.timing import in_own_process, times_of, workload_of

        count = None if repeats is None else positive(repeats, "repeats")
        seconds, given = duration(timeout, "timeout"), self._given(values, sizes)
        workload = workload_of(self._as_run()[0], given, compiler_flags(flags, openmp))
        return Timing(in_own_process(partial(times_of, workload, count), seconds))


class Features(Timings):
    """What only a `Schedule` adds to them."""

    __slots__ = ()
    _plan: Plan
    _steps: tuple[Step, ...]

    def features(
        self, values: Values = None, /, *, caches: Any = None, **sizes: Any
    ) -> dict[str, int | None]:
        """A flat record of numbers that describe the schedule, for a cost model. Nothing is run.

        All schedules have the same keys. The accesses and the misses are estimates from a small
        sample, and are None where the locality model refuses the kernel.

        Args:
            values: Sizes whose names are taken, or are not identifiers.
            caches: The sizes for `estimated_misses_1` and so on; by default, this machine's.
            **sizes: The parameters, as for `cache_misses`.

        Raises:
            InvalidArgumentError: If a size is missing.
            IllegalScheduleError: If the schedule is not legal.

        Examples:
            >>> import polyana as pa
            >>> tiled = pa.load("examples/matmul_update.c").schedule().tile({"i": 8, "j": 16})
            >>> record = tiled.features(n=48, caches=["32K"])
            >>> record["tiled_loops"], record["largest_tile"], record["estimated_misses_1"]
            (2, 16, 864)
        """
        levels, given = caches_of(caches, 64), self._given(values, sizes)
        names = ["estimated_accesses", "estimated_compulsory_misses"]
        names += [f"estimated_misses_{n + 1}" for n in range(len(levels))]
        try:
            found = list(map(self._quick_profile(given).at, levels))
            counts = [found[0].accesses, found[0].compulsory, *(x.misses for x in found)]
            predicted: dict[str, int | None] = dict(zip(names, map(int, counts)))
        except UnsupportedError:
            predicted = dict.fromkeys(names)
        return {**plan_features(self._plan, self._steps), **predicted}
