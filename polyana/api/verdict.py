"""`Verdict`: whether a schedule is legal, and if not, why."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from polyana.analysis.witness import Witness
from polyana.api.accesses import Dependence
from polyana.api.tables import TupleTable
from polyana.errors import LimitError, PolyanaError
from polyana.ir.expressions import Op, show
from polyana.ir.types import is_float
from polyana.passes.premises import conditions
from polyana.transform.legality.judge import Judgement
from polyana.transform.legality.violations import Violation, violations
from polyana.transform.search.remedies import remedy
from polyana.transform.steps.catalog import Step
from polyana.transform.storage import Loss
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

    @property
    def assumptions(self) -> tuple[str, ...]:
        """The conditions on parameters that the verdict rests on, the reader's and the user's.

        >>> import polyana as pa
        >>> k = pa.loads('''void shift(int N, int M, double *A) {
        ...     for (int i = 0; i < N; i++) A[i + M] = A[i]; }''')
        >>> verdict = k.assume("M >= N").schedule().parallelize("i").check()
        >>> verdict, verdict.assumptions
        (legal, assuming M >= N, ('M >= N',))
        """
        tests = conditions(self._schedule._kernel._program)
        return tuple(
            f"({show(x)})" if isinstance(x, Op) and x.name == "or" and tests[1:] else show(x)
            for x in tests
        )

    def _found(self, only_first: bool) -> list[Violation]:
        if self or self._judgement.limit:
            return []
        return violations(self._schedule._kernel._graph, self._schedule._plan, only_first)

    @cached_property
    def _violations(self) -> list[Violation]:
        return self._found(only_first=False)

    @cached_property
    def _first(self) -> Violation | None:
        return next(iter(self._found(only_first=True)), None)

    @cached_property
    def _loss(self) -> Loss | None:
        """A value that a change of storage loses, unless the order has a surer fault."""
        losses = self._schedule._plan.storage.losses
        if sure := next((loss for loss in losses if loss.witness.exact), None):
            return sure
        return losses[0] if losses and self.status == "unknown" else None

    @property
    def witness(self) -> Witness | None:
        """Two instances that show the fault, at the smallest sizes that do."""
        if collision := self._schedule._plan.collision:
            return collision.witness
        if self._loss:
            return self._loss.witness
        return self._first.witness if self._first else None

    @property
    def violated(self) -> tuple[Dependence, ...]:
        """The dependences that the schedule breaks, the witness's first."""
        lost = [x.dependence for x in self._schedule._plan.storage.losses if x.dependence]
        broken = [x.dependence for x in self._violations]
        every = lost + broken if self._loss else broken + lost
        return TupleTable(Dependence(self._schedule._owner(d.source), d) for d in every)

    @cached_property
    def remedy(self) -> tuple[Step, ...]:
        """The steps that would make the schedule legal, if only reused variables keep it from that.

        >>> import polyana as pa
        >>> k = pa.loads('''def square(N, A):
        ...     for i in range(N):
        ...         t = A[i]
        ...         A[i] = t * t''', format="python")
        >>> k.schedule().parallelize("i").check().remedy
        (privatize('t'),)
        """
        if self or self._judgement.limit:
            return ()
        try:
            return tuple(remedy(self._schedule._kernel._graph, self._schedule._plan) or ())
        except LimitError:  # the verdict stands without advice
            return ()

    @property
    def reason(self) -> str:
        """The fault in words. For a legal schedule it is empty, unless rounding may change."""
        if collision := self._schedule._plan.collision:
            return collision.reason + (f": {collision.witness}" if collision.witness else "")
        if self:
            return self._rounding()
        if self._loss:
            return f"{self._loss.witness}, but {self._loss.effect}"
        if not self._first:
            return self._judgement.limit
        _, witness, loop = self._first
        mark = self._schedule._plan.axes[loop].mark if loop else None
        kind = "parallel" if mark and mark.threads else "vectorized"
        effect = f"the {kind} loop {loop} would run them at once" if loop else "would now run first"
        steps = ".".join(map(repr, self.remedy))
        return f"{witness}, but {effect}" + (steps and f"; {steps} would make the schedule legal")

    def _rounding(self) -> str:
        plan = self._schedule._plan
        types = {name: plan.model.arrays[name].dtype for name in plan.storage.reassociated}
        names = ", ".join(name for name, dtype in types.items() if not dtype or is_float(dtype))
        return names and f"rounding may change, as the updates of {names} may run in another order"

    def __bool__(self) -> bool:
        return self.status == "legal"

    def __repr__(self) -> str:
        try:
            status = self.status
            if self and self.assumptions:  # a witness is a fault whatever else is assumed
                status += f", assuming {' and '.join(self.assumptions)}"
            return f"{status}: {self.reason}" if not self or self.reason else status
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
