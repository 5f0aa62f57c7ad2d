"""`Verdict`: whether a schedule is legal, and if not, why."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from polyana.analysis.witness import Witness
from polyana.api.accesses import Dependence
from polyana.api.tables import TupleTable
from polyana.errors import LimitError, PolyanaError
from polyana.transform.legality.judge import Judgement, Violation, violations
from polyana.viewable import Viewable

if TYPE_CHECKING:
    from polyana.api.schedule import Schedule


class Verdict(Viewable):
    """True only if the schedule is legal. The witness is found when it is first asked for."""

    def __init__(self, schedule: Schedule, judgement: Judgement) -> None:
        self._schedule, self._judgement = schedule, judgement

    @property
    def schedule(self) -> Schedule:
        return self._schedule

    @property
    def status(self) -> str:
        """One of "legal", "illegal" and "unknown"."""
        return self._judgement.status

    @cached_property
    def _violations(self) -> list[Violation]:
        if self or self._judgement.limit:
            return []
        return violations(self._schedule._kernel._graph, self._schedule._plan)

    @property
    def witness(self) -> Witness | None:
        """Two instances that show the fault, at the smallest sizes that do."""
        if collision := self._schedule._plan.collision:
            return collision.witness
        return self._violations[0].witness if self._violations else None

    @property
    def violated(self) -> tuple[Dependence, ...]:
        """The dependences that the schedule breaks, the witness's first."""
        return TupleTable(
            Dependence(self._schedule._kernel, x.dependence) for x in self._violations
        )

    @property
    def reason(self) -> str:
        """The fault in words; empty for a legal schedule."""
        if collision := self._schedule._plan.collision:
            return collision.reason + (f": {collision.witness}" if collision.witness else "")
        if not self._violations:
            return self._judgement.limit
        _, witness, loop = self._violations[0]
        if loop is None:
            return f"{witness}, but would now run first"
        return f"{witness}, but the parallel loop {loop} would run them at once"

    def __bool__(self) -> bool:
        return self.status == "legal"

    def __repr__(self) -> str:
        try:
            return f"{self.status}: {self.reason}" if not self else self.status
        except LimitError as error:
            return f"{self.status}; no witness was found, as {error}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Verdict) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash(self.__reduce__())

    def __reduce__(self) -> tuple[Any, ...]:
        return Verdict, (self._schedule, self._judgement)


class IllegalScheduleError(PolyanaError):
    """A schedule that is not proved legal cannot be applied, or could not be repaired."""

    def __init__(self, problem: str, verdict: Verdict) -> None:
        self.verdict = verdict
        super().__init__(f"{problem}; its verdict is {verdict}")
