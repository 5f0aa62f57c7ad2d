"""One call of `Kernel.tune`: what it measures, what its store belongs to, and its progress."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from polyana.api.schedule import Schedule
from polyana.api.timing import duration_text
from polyana.errors import InvalidArgumentError, UnsupportedError
from polyana.ir.nodes import Program
from polyana.runtime.compiler import required_compiler
from polyana.runtime.timing import Workload, digest_of, workload_of
from polyana.transform.search.heuristics import cache_bytes
from polyana.transform.search.study import Study
from polyana.transform.search.trials import Objective, Outcome
from polyana.transform.search.tuning import Result, Tuner
from polyana.transform.steps.catalog import Step

_MISS_COSTS = 4, 16  # of a miss in the first and the second cache, where an access costs 1


def run_study(
    start: Schedule,
    sizes: Mapping[str, Any],
    flags: tuple[str, ...],
    *,
    store: Path | None,
    seed: int,
    end: float,
    progress: bool,
    **options: Any,
) -> Result:
    """`start` is the kernel's schedule with no steps. The `options` are those of `Tuner`."""
    required_compiler()
    kernel = start.kernel
    workload = workload_of(kernel.program, sizes, flags)
    objective = Objective(workload, partial(_applied, start), partial(_cost, start, sizes))
    study = Study(store, _identity(workload), seed)
    with _bar(kernel.name, end, progress) as report:
        return Tuner(kernel._graph, objective, study, end, report=report, **options).run()


def _applied(start: Schedule, steps: tuple[Step, ...]) -> Program:
    return start.replay(steps)._as_run()[0]


def _cost(start: Schedule, sizes: Mapping[str, Any], program: Program) -> float | None:
    """The accesses, with each miss weighed by how slow it is. None if the model has no answer."""
    try:
        profile = start.kernel._derive(program)._quick_profile(sizes)
    except (InvalidArgumentError, UnsupportedError):
        return None
    misses = (x * int(profile.misses(cache_bytes(n + 1))) for n, x in enumerate(_MISS_COSTS))
    return float(int(profile.accesses) + sum(misses))


def _identity(workload: Workload) -> dict[str, Any]:
    """What the times in a store are of. Where the kernel stands in its file does not matter."""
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
