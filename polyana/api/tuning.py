"""Listing schedules, tuning by measurement, and tables of trials. All load on first use."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polyana.api.locality import Values
from polyana.api.timing import Timings, compiler_flags, duration_text
from polyana.api.transforms import KernelTransforms
from polyana.api.tuned import TunedSchedule
from polyana.arguments import duration, integer, positive
from polyana.errors import InvalidArgumentError, UnsupportedError
from polyana.extras import require_extra
from polyana.ir.nodes import Program
from polyana.transform.steps.catalog import Step

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from polyana.api.schedule import Schedule
    from polyana.runtime.timing import Workload
    from polyana.transform.search.trials import Outcome

_MISS_COSTS = 4, 16  # of a miss in the first and the second cache, where an access costs 1


class KernelTuning(KernelTransforms, Timings):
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
        from polyana.runtime.compiler import required_compiler
        from polyana.runtime.timing import workload_of
        from polyana.transform.search.study import Study
        from polyana.transform.search.trials import Objective
        from polyana.transform.search.tuning import Tuner

        required_compiler()
        if executor is not None and not hasattr(executor, "submit"):
            raise InvalidArgumentError(f"executor must be an Executor, not {executor!r}")
        if not isinstance(store, str | os.PathLike | None):
            raise InvalidArgumentError(f"store must be the path of a file, not {store!r}")
        most, jobs = None if trials is None else positive(trials, "trials"), positive(jobs, "jobs")
        timeout = None if timeout is None else duration(timeout, "timeout")
        given = self._given(values, sizes)
        workload = workload_of(self._program, given, compiler_flags(flags, parallel))
        objective = Objective(workload, partial(_applied, self), partial(_cost, self, given))
        path = None if store is None else Path(store).expanduser()
        study = Study(path, _identity(workload), integer(seed, "the seed"))
        with _bar(self._program.name, end, progress) as report:
            options = parallel, executor, jobs, timeout, most, report
            result = Tuner(self._graph, objective, study, end, *options).run()
        return TunedSchedule(self.schedule(result.winner.steps if result.winner else ()), result)


def _numbers(given: Any, what: str) -> list[int]:
    items = given if isinstance(given, Iterable) else [] if given is None else [given]
    return list(dict.fromkeys(positive(x, what) for x in items))


def _applied(kernel: KernelTuning, steps: tuple[Step, ...]) -> Program:
    return kernel.schedule(steps)._as_run()[0]


def _cost(kernel: KernelTuning, sizes: Mapping[str, Any], program: Program) -> float | None:
    """The accesses, with each miss weighed by how slow it is. None if the model has no answer."""
    from polyana.transform.search.heuristics import cache_bytes

    try:
        profile = kernel._derive(program)._quick_profile(sizes)
    except (InvalidArgumentError, UnsupportedError):
        return None
    misses = (x * int(profile.misses(cache_bytes(n + 1))) for n, x in enumerate(_MISS_COSTS))
    return float(int(profile.accesses) + sum(misses))


def _identity(workload: Workload) -> dict[str, Any]:
    """What the times in a store are of. Where the kernel stands in its file does not matter."""
    from polyana.runtime.timing import digest_of

    program, arrays = workload.program, sorted(workload.arrays.items())
    code = "\n".join(map(repr, [program, *program.assumptions]))
    return {
        "kernel": program.name,
        "code": hashlib.sha256(code.encode(errors="replace")).hexdigest(),
        "sizes": ", ".join(f"{name}={value}" for name, value in sorted(workload.values.items())),
        "arrays": [[name, *array.shape, digest_of([array])] for name, array in arrays],
        "flags": " ".join(workload.flags),
    }


@contextmanager
def _bar(name: str, end: float, shown: bool) -> Iterator[Callable[[list[Outcome]], None]]:
    """Where a bar cannot be redrawn, as in a log, each new best time gets a line."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    console, began, fastest = Console(stderr=True, quiet=not shown), time.monotonic(), None
    live = shown and (console.is_terminal or console.is_jupyter)
    text = TextColumn("{task.description}", markup=False)
    bar = Progress(BarColumn(20), text, console=console, auto_refresh=False, disable=not live)

    def report(outcomes: list[Outcome]) -> None:
        nonlocal fastest
        best = min(x.seconds for x in outcomes if x.times)
        words = (
            f"Tuning {name}: trial {len(outcomes)}, best {duration_text(best)}, "
            f"{outcomes[0].seconds / best:.2f} times the original"
        )
        bar.update(task, description=words, completed=time.monotonic() - began, refresh=True)
        if best != fastest and not live:
            console.out(words, highlight=False)
        fastest = best

    task = bar.add_task(f"Tuning {name}", total=max(end - began, 1e-3))
    with bar:
        yield report
        bar.update(task, total=1, completed=1)
