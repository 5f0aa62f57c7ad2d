"""Many schedules of one kernel, judged and scored here or on any executor."""

from __future__ import annotations

import pickle
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from polyana.api.schedule import Schedule
from polyana.api.tables import ListTable
from polyana.api.verdict import Verdict
from polyana.arguments import listed
from polyana.budget import current_limits, limits
from polyana.errors import InvalidArgumentError, LimitError
from polyana.jobs import run_jobs
from polyana.transform.legality.judge import Judgement
from polyana.transform.steps.catalog import Step

if TYPE_CHECKING:
    from concurrent.futures import Executor

Score = Callable[[Schedule], Any]
_BATCHES = 64  # each worker analyses the kernel once for a batch, so there are few of them


class _Fields(NamedTuple):
    schedule: Schedule
    verdict: Verdict
    score: Any


class Trial(_Fields):
    """One candidate of a search. It unpacks as `schedule, verdict, score`.

    `score` is None unless the schedule is legal and the search has a scoring function. If that
    function raised an exception, `score` is None and `error` holds the exception.
    """

    error: Exception | None = None

    def __repr__(self) -> str:
        text = super().__repr__()
        return text if self.error is None else f"{text[:-1]}, error={self.error!r})"


def search(
    start: Schedule,
    candidates: Iterable[Schedule],
    score: Score | None,
    executor: Executor | None,
    progress: bool,
) -> list[Trial]:
    """`start` is the kernel's schedule with no steps."""
    kernel, schedules = start.kernel, listed(candidates, "the candidates")
    if not all(isinstance(x, Schedule) and x.kernel == kernel for x in schedules):
        raise InvalidArgumentError(f"every candidate must be a schedule of {kernel.name}")
    if score is not None and not callable(score):
        raise InvalidArgumentError(f"score must be a function of a schedule, not {score!r}")
    size = len(schedules) // _BATCHES + 1
    batches = [[x.steps for x in schedules[i : i + size]] for i in range(0, len(schedules), size)]
    label = f"Searching {len(schedules):,} schedules" if progress else None
    work = partial(_try, start, score, current_limits().seconds)
    trials = []
    with limits(seconds=None):  # each candidate has the time to itself
        results = chain.from_iterable(run_jobs(work, batches, executor, label))
        for (judgement, value, error), schedule in zip(results, schedules):
            trials.append(Trial(schedule, Verdict(schedule, judgement), value))
            trials[-1].error = error
    return ListTable(_ranked(trials))


def _ranked(trials: list[Trial]) -> list[Trial]:
    """From the least score; then NaN, which has no order; then no score; then not legal."""
    scored = [x for x in trials if x.verdict and x.score is not None]
    try:
        ordered = sorted((x for x in scored if not _has_nan(x.score)), key=lambda x: x.score)
    except (TypeError, ValueError) as error:
        warnings.warn(f"the trials are not sorted by score: {error}", stacklevel=4)
        ordered = [x for x in scored if not _has_nan(x.score)]
    ordered += [x for x in scored if _has_nan(x.score)]
    ordered += [x for x in trials if x.verdict and x.score is None]
    return ordered + [x for x in trials if not x.verdict]


def _has_nan(score: Any) -> bool:
    if isinstance(score, tuple | list):
        return any(map(_has_nan, score))
    unequal = score != score
    return bool(unequal.any() if hasattr(unequal, "any") else unequal)


def _try(
    start: Schedule, score: Score | None, seconds: float | None, batch: Sequence[tuple[Step, ...]]
) -> list[tuple[Judgement, Any, Exception | None]]:
    results: list[tuple[Judgement, Any, Exception | None]] = []
    clock = nullcontext if seconds is None else partial(limits, seconds=seconds)
    for steps in batch:
        value = failure = None
        try:
            with clock():
                verdict = start.replay(steps).check()
        except LimitError as error:
            results.append((Judgement("unknown", str(error)), value, failure))
            continue
        try:
            with clock():
                value = score(verdict.schedule) if verdict and score else None
        except Exception as error:
            failure = _portable(error)
        results.append((verdict._judgement, value, failure))
    return results


def _portable(error: Exception) -> Exception:
    """The error, or its text if it would not survive the way back from a worker."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error
