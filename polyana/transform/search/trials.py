"""One trial of tuning, which may run on another machine: predict, time, and verify."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from polyana.errors import InvalidArgumentError, LimitError
from polyana.ir.nodes import Program
from polyana.runtime.report import Verification
from polyana.runtime.timing import Runner, TooSlowError, Workload, in_own_process
from polyana.runtime.verification import verify
from polyana.transform.steps.catalog import Step

Steps = tuple[Step, ...]
Status = Literal["timed", "pruned", "stopped", "timeout", "failed"]
_HOPELESS = 1.5  # times the predicted cost of the fastest schedule
_FAR_SLOWER = 4  # times its run time
_ENOUGH = 0.1  # seconds of runs
_SMALL = 37  # the first of the sizes for `verify`; the timed run has covered the real ones


@dataclass(frozen=True)
class Outcome:
    """`cost` is the locality model's, and `spent` the seconds that the whole trial took."""

    steps: Steps
    origin: str
    status: Status
    reason: str = ""
    times: tuple[float, ...] = ()
    cost: float | None = None
    spent: float = 0.0
    digest: str = ""
    verification: Verification | None = None
    program: Program | None = None

    @property
    def seconds(self) -> float:
        return min(self.times)


@dataclass(frozen=True)
class Objective:
    """What is tuned. `apply` refuses steps that are not legal, and `cost` may have no answer."""

    workload: Workload
    apply: Callable[[Steps], Program]
    cost: Callable[[Program], float | None]


@dataclass(frozen=True)
class Job:
    """The original has no `best` time to beat. With a `cost` to beat, the model is asked first."""

    objective: Objective
    steps: Steps
    origin: str
    best: float | None = None
    digest: str = ""
    cost: float | None = None

    def outcome(self, status: Status, reason: str = "") -> Outcome:
        return Outcome(self.steps, self.origin, status, reason)

    def failure(self, error: Exception) -> Outcome:
        if isinstance(error, LimitError):
            return self.outcome(
                "stopped" if isinstance(error, TooSlowError) else "timeout", str(error)
            )
        return self.outcome("failed", str(error) or repr(error))


def attempt(job: Job) -> Outcome:
    began = time.monotonic()
    program = job.objective.apply(job.steps)
    cost = job.cost and job.objective.cost(program)
    if cost and job.cost and cost > _HOPELESS * job.cost:
        reason = f"its accesses are predicted to cost {cost / job.cost:.1f} times the best one's"
        outcome = job.outcome("pruned", reason)
    else:
        outcome = in_own_process(partial(_measured, job, program))
    kept = program if outcome.verification is not None else None
    return replace(outcome, cost=cost, spent=time.monotonic() - began, program=kept)


def _measured(job: Job, program: Program) -> Outcome:
    """Only the automatic schedule, and one that beats the best, can win and are verified."""
    workload, best = job.objective.workload, job.best
    threads = (os.cpu_count() or 1) if "-fopenmp" in workload.flags else 1
    runner = Runner(workload, program, threads * (_FAR_SLOWER * best + 0.05) if best else 0)
    if best and runner.digest != job.digest:
        return job.outcome("failed", "its results differ from the original's")
    times = [runner.warm_up] if runner.warm_up > _ENOUGH else runner.runs(2, _ENOUGH)
    outcome = replace(job.outcome("timed"), times=tuple(times), digest=runner.digest)
    if not best or (outcome.seconds >= best and job.origin != "automatic"):
        return outcome
    verification = _verified(workload, program)
    if verification.status == "differ":
        return job.outcome("failed", f"verify says that they {verification}")
    return replace(outcome, verification=verification)


def _verified(workload: Workload, program: Program) -> Verification:
    original, values = workload.program, workload.values
    names = [name for name in original.parameters if name in values]
    # Equal sizes stay equal, since shapes may have to agree.
    ranks = sorted({values[name] for name in names})
    small = {x: min(values[x], _SMALL + 2 * ranks.index(values[x])) for x in names}
    try:
        return verify(original, program, {**values, **small})
    except InvalidArgumentError:  # the kernel's assumptions rule those sizes out
        return verify(original, program, values)


def play_off(workload: Workload, programs: list[Program], seconds: float) -> list[list[float]]:
    """Fresh times, taken in turns: the least of many trials is partly luck, and machines drift.

    The first program is the original. One from a store was generated afresh, so it is compared too.
    """
    began = time.monotonic()
    runners = [Runner(workload, program) for program in programs]
    times = [[x.warm_up] if x.warm_up > _ENOUGH else x.runs(1) for x in runners]
    # No round takes longer than setting up did.
    ready = time.monotonic()
    last = began + seconds - (ready - began)
    while (now := time.monotonic()) < last and (len(times[0]) < 7 or now < ready + 2 * _ENOUGH):
        for own, runner in zip(times, runners):
            own += runner.runs(1, 0.002)
    return [own if x.digest == runners[0].digest else [math.inf] for own, x in zip(times, runners)]
