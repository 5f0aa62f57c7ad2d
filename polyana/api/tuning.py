"""Listing schedules, and tuning by measurement. Their machinery loads on first use."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polyana.api.locality import Values
from polyana.api.timing import Timings, compiler_flags
from polyana.api.transforms import KernelTransforms
from polyana.api.tuned import TunedSchedule
from polyana.arguments import duration, integer, positive
from polyana.errors import InvalidArgumentError
from polyana.extras import require_extra

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from polyana.api.schedule import Schedule


class KernelTuning(KernelTransforms, Timings):
    """The methods of `Kernel` that look for a fast schedule."""

    def schedules(
        self, tile: int | Iterable[int] = (), jam: int | Iterable[int] = ()
    ) -> Iterator[Schedule]:
        """Legal schedules, made one at a time, over fusions, loop orders, tiles and jams.

        The first is the kernel's own order. Each nest is also listed with no tiles and no jam.

        Args:
            tile: The tile sizes to try. The loops of one nest share a size.
            jam: The factors to try for `unroll_and_jam`, where 1 means none.

        Raises:
            InvalidArgumentError: If a size or factor is not a positive integer.

        Examples:
            >>> import polyana as pa
            >>> for s in pa.load("examples/transpose.c").schedules(tile=[16]):
            ...     print(s.steps)
            ()
            (tile({'i': 16, 'j': 16}),)
            (permute(['j', 'i']),)
            (permute(['j', 'i']), tile({'j': 16, 'i': 16}))
        """
        from polyana.transform.search.listing import Listing

        tiles, jams = _numbers(tile, "a tile size"), _numbers(jam, "a jam factor")
        return map(self.schedule, Listing(self._graph, tiles, jams))

    def tune(
        self,
        /,
        seconds: float = 60,
        executor: Executor | None = None,
        store: str | os.PathLike[str] | None = None,
        *,
        trials: int | None = None,
        parallel: bool = False,
        flags: Sequence[str] = ("-O3",),
        timeout: float | None = None,
        jobs: int = 4,
        seed: int = 0,
        progress: bool = True,
        values: Values = None,
        **sizes: Any,
    ) -> TunedSchedule:
        """The fastest schedule that a search by measurement finds. It needs the `tune` extra.

        The winner is verified. If nothing is faster than the original, the result has no steps.

        Args:
            seconds: The time that the whole call may take.
            executor: Runs the trials, such as `client.get_executor()` of Dask.
            store: A SQLite file that keeps each trial. A later call goes on from there.
            trials: The most candidates that this call tries.
            parallel: Whether candidates may use threads. All code is then compiled with OpenMP.
            flags: For the C compiler.
            timeout: The seconds that one trial may take; by default 30, or more for a slow kernel.
            jobs: How many trials the executor is given at once.
            seed: For the order in which candidates are tried.
            progress: Whether to show a bar on standard error.
            values: Sizes whose names are taken, or are not identifiers.
            **sizes: As for `time`.

        Raises:
            MissingExtraError: If Optuna is not installed.
            CompilerError: If there is no C compiler.
            InvalidArgumentError: If a size is missing, or the store was made for something else.
            RunError: If the original kernel fails.

        Examples:
            >>> import polyana as pa
            >>> best = pa.load("examples/transpose.c").tune(trials=1, progress=False, n=64)
            >>> best.check().status, best.speedup >= 1
            ('legal', True)
        """
        end = time.monotonic() + duration(seconds, "seconds")
        require_extra("tune", "tuning", "optuna")
        from polyana.api.study import run_study

        if executor is not None and not hasattr(executor, "submit"):
            raise InvalidArgumentError(f"executor must be an Executor, not {executor!r}")
        if not isinstance(store, str | os.PathLike | None):
            raise InvalidArgumentError(f"store must be the path of a file, not {store!r}")
        result = run_study(
            self.schedule(),
            self._given(values, sizes),
            compiler_flags(flags, parallel),
            store=None if store is None else Path(store).expanduser(),
            seed=integer(seed, "the seed"),
            end=end,
            progress=progress,
            parallel=parallel,
            executor=executor,
            jobs=positive(jobs, "jobs"),
            timeout=None if timeout is None else duration(timeout, "timeout"),
            most=None if trials is None else positive(trials, "trials"),
        )
        return TunedSchedule(self.schedule(result.winner.steps if result.winner else ()), result)


def _numbers(given: Any, what: str) -> list[int]:
    items = given if isinstance(given, Iterable) else [] if given is None else [given]
    return list(dict.fromkeys(positive(x, what) for x in items))
