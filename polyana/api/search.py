"""Many schedules of one kernel, judged and scored here or on any executor."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from polyana.affine.expr import listed
from polyana.api.schedule import Schedule
from polyana.api.tables import ListTable
from polyana.api.verdict import Verdict
from polyana.errors import InvalidArgumentError
from polyana.jobs import run_jobs
from polyana.transform.legality.judge import Judgement
from polyana.transform.steps.catalog import Step

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from polyana.api.kernel import Kernel

Score = Callable[[Schedule], Any]
_BATCHES = 64  # each worker analyses the kernel once for a batch, so there are few of them


class Trial(NamedTuple):
    """`score` is None unless the schedule is legal and the search has a scoring function."""

    schedule: Schedule
    verdict: Verdict
    score: Any


def search(
    kernel: Kernel,
    candidates: Iterable[Schedule],
    score: Score | None,
    executor: Executor | None,
    progress: bool,
) -> list[Trial]:
    schedules = listed(candidates, "the candidates")
    if not all(isinstance(x, Schedule) and x.kernel == kernel for x in schedules):
        raise InvalidArgumentError(f"every candidate must be a schedule of {kernel.name}")
    if score is not None and not callable(score):
        raise InvalidArgumentError(f"score must be a function of a schedule, not {score!r}")
    size = len(schedules) // _BATCHES + 1
    batches = [[x.steps for x in schedules[i : i + size]] for i in range(0, len(schedules), size)]
    label = f"Searching {len(schedules):,} schedules" if progress else None
    results = chain.from_iterable(run_jobs(partial(_try, kernel, score), batches, executor, label))
    trials = [Trial(x, Verdict(x, found), value) for (found, value), x in zip(results, schedules)]
    legal = [trial for trial in trials if trial.verdict]
    scored = sorted((x for x in legal if x.score is not None), key=lambda trial: trial.score)
    rest = [x for x in legal if x.score is None] + [x for x in trials if not x.verdict]
    return ListTable(scored + rest)


def _try(
    kernel: Kernel, score: Score | None, batch: Sequence[tuple[Step, ...]]
) -> list[tuple[Judgement, Any]]:
    verdicts = (kernel.schedule(steps).check() for steps in batch)
    return [(x._judgement, score(x.schedule) if x and score else None) for x in verdicts]
