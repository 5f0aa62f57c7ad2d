"""What tuning returns, and trials as a pandas frame."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from polyana.api.schedule import Schedule
from polyana.api.search import Trial
from polyana.api.tables import ListTable
from polyana.api.timing import Timing
from polyana.arguments import listed
from polyana.errors import InvalidArgumentError, PolyanaError
from polyana.extras import require_extra

if TYPE_CHECKING:
    from polyana.runtime.report import Verification
    from polyana.transform.search.trials import Outcome
    from polyana.transform.search.tuning import Result


class _Measured(Trial):
    """A trial of tuning."""

    outcome: Outcome


class TunedSchedule(Schedule):
    """The schedule that `Kernel.tune` chose, with the measurements behind the choice.

    It has no steps if nothing was faster than the original.
    """

    def __init__(self, schedule: Schedule, result: Result) -> None:
        super().__init__(schedule.kernel, schedule.steps, schedule._plan)
        self._result = result

    @property
    def schedule(self) -> Schedule:
        """The same steps, without the measurements."""
        return Schedule(self._kernel, self._steps, self._plan)

    @property
    def timing(self) -> Timing | None:
        """Its time. None if the budget did not last for one run of the original."""
        return Timing(self._result.winner.times) if self._result.winner else self.original

    @property
    def original(self) -> Timing | None:
        """The time of the kernel's own order, measured beside it."""
        return Timing(self._result.original.times) if self._result.original else None

    @property
    def speedup(self) -> float:
        """The original's time over its own, which is at least 1."""
        return self.original / self.timing if self.original and self.timing else 1.0

    @property
    def verification(self) -> Verification | None:
        """What `verify` said of it. None if it is the original."""
        return self._result.winner.verification if self._result.winner else None

    @cached_property
    def trials(self) -> ListTable[Trial]:
        """Every candidate, from the fastest. One that has no score has the reason as its error."""
        trials = ListTable[Trial]()
        for x in sorted(self._result.outcomes, key=lambda x: min(x.times, default=math.inf)):
            schedule = self._kernel.schedule(x.steps)
            trial = _Measured(schedule, schedule.check(), Timing(x.times) if x.times else None)
            trial.outcome = x
            trial.error = None if x.times else PolyanaError(f"{x.status}: {x.reason}")
            trials.append(trial)
        return trials

    def summary(self) -> str:
        """One sentence on what tuning gained.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/transpose.c").tune(1e-6, progress=False, n=4000).summary()
            'The original stays, since the time did not last for one run of it.'
        """
        if self.original is None:
            return "The original stays, since the time did not last for one run of it."
        count = len(self._result.outcomes) - 1
        tried = f"{count:,} candidate{'s' * (count != 1)}"
        if not self.steps:
            return (
                f"The original stays, at {self.original}: of {tried}, none was shown to be faster."
            )
        return (
            f"The best of {tried} takes {self.timing}, and is {self.speedup:.2f} times as fast as "
            f"the original; verify: {self.verification}."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return TunedSchedule, (self.schedule, self._result)

    def __str__(self) -> str:
        return f"{super().__str__()}\n{self.summary()}"


def table(trials: Iterable[Trial] | TunedSchedule) -> Any:
    """A `pandas.DataFrame` with a row for each trial. It needs the `tune` extra.

    The columns are `steps`, `status`, `score`, `error` and the `schedule` itself. A score that is a
    `Timing` adds `seconds`, `spread` and `runs`, and one that is a dict adds its keys. Trials of
    tuning add `origin`, `outcome` and `predicted_cost`.

    Args:
        trials: What `Kernel.search` or `Kernel.tune` returned, or any of their trials.

    Raises:
        MissingExtraError: If pandas is not installed.
        InvalidArgumentError: If an item is not a `Trial`.

    Examples:
        >>> import polyana as pa
        >>> k = pa.load("examples/transpose.c")
        >>> trials = k.search(k.schedules(), lambda s: len(s.steps))
        >>> pa.table(trials)[["steps", "status", "score"]]
                         steps status  score
        0                       legal      0
        1  permute(['j', 'i'])  legal      1
    """
    require_extra("tune", "a table of trials", "pandas")
    import pandas

    items = trials.trials if isinstance(trials, TunedSchedule) else listed(trials, "the trials")
    rows = list(map(_row, items))
    columns = dict.fromkeys(["steps", "status", "score", *(key for row in rows for key in row)])
    last = ["error", "schedule"]
    return pandas.DataFrame(rows, columns=[*(x for x in columns if x not in last), *last])


def _row(trial: object) -> dict[str, Any]:
    if not isinstance(trial, Trial):
        raise InvalidArgumentError(f"table takes the trials of search or tune, not {trial!r}")
    (row,), score = ListTable([trial]).records(), trial.score
    if isinstance(score, Timing):
        row |= {"score": score.seconds, "seconds": score.seconds}
        row |= {"spread": score.spread, "runs": len(score.times)}
    if isinstance(trial, _Measured):
        found = trial.outcome
        row |= {"origin": found.origin, "outcome": found.status, "predicted_cost": found.cost}
        row["error"] = found.reason or None
    return {**(score if isinstance(score, Mapping) else {}), **row, "schedule": trial.schedule}
