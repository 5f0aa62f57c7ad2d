"""The search for a fast schedule by measurement, within a budget of time.

It times the original and then the automatic schedule. Further candidates are the automatic schedule
with other choices, or come from the listing. Two in three differ in one choice from a fast
candidate, and Optuna draws the third. At the end the fastest few run against the original again.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from polyana.budget import current_limits
from polyana.errors import LimitError, PolyanaError
from polyana.ir.nodes import Program
from polyana.jobs import within
from polyana.runtime.timing import in_own_process
from polyana.transform.legality.order import DependenceGraph
from polyana.transform.search.automatic import automatic_steps
from polyana.transform.search.draft import Draft
from polyana.transform.search.listing import Listing
from polyana.transform.search.recipes.threads import parallelize
from polyana.transform.search.study import Study
from polyana.transform.search.trials import Job, Objective, Outcome, Steps, attempt, play_off

if TYPE_CHECKING:
    from optuna import Trial

T = TypeVar("T")
R = TypeVar("R")
_TILES, _JAMS = (16, 32, 64, 256), (2, 4, 8)
_MOST_REPEATS = 100  # proposals in a row with nothing new, after which there seems to be no more
_WORTHWHILE = 0.97  # a smaller gain may be noise
_CLEAR = 0.8  # a gain that needs no second look


class Result(NamedTuple):
    """`winner` is None if the original stays, and `original` if there was no time to run it."""

    winner: Outcome | None
    original: Outcome | None
    outcomes: list[Outcome]


@dataclass
class Tuner:
    """`end` is a time of `time.monotonic`. `report` gets the outcomes after each trial."""

    graph: DependenceGraph
    objective: Objective
    study: Study
    end: float
    parallel: bool
    executor: Executor | None
    jobs: int
    timeout: float | None
    most: int | None
    report: Callable[[list[Outcome]], None]

    def run(self) -> Result:
        self.budget, self.outcomes = self.left(), list(self.study.resumed)
        try:
            self.original = _limited(self.left(), attempt, Job(self.objective, (), "original"))
        except LimitError:
            if self.left() > 0:
                raise
            return Result(None, None, self.outcomes)
        self.outcomes.insert(0, self.original)
        self.seen = {outcome.steps for outcome in self.outcomes}
        self.costs: dict[Steps, float | None] = {}
        self.report(self.outcomes)
        self.programs: dict[Steps, Program] = {}
        for resumed in self.finalists():  # what is already won comes before any new trial
            with suppress(PolyanaError):
                _limited(self.left(), self.program, resumed)
        running: dict[Future[Outcome], tuple[Trial, Job]] = {}
        try:
            self.search(running)
        finally:
            for future in running:
                future.cancel()
        return self.conclude()

    def left(self) -> float:
        return self.end - time.monotonic()

    def left_to_search(self) -> float:
        """The seconds left, less the tenth to a quarter that any last round needs."""
        if not (finalists := self.finalists()):
            return self.left()
        needed = 2 * sum(x.spent for x in (self.original, *finalists))
        return self.left() - min(max(needed, self.budget / 10), self.budget / 4)

    def finalists(self) -> list[Outcome]:
        """The two fastest that are verified, and the automatic schedule, the fastest first."""
        verified = (x for x in self.outcomes if x.verification is not None)
        ranked = enumerate(sorted(verified, key=lambda x: x.seconds))
        return [x for place, x in ranked if place < 2 or x.origin == "automatic"]

    def search(self, running: dict[Future[Outcome], tuple[Trial, Job]]) -> None:
        asked = repeats = started = 0
        while (left := self.left_to_search()) > 0:
            more = repeats < _MOST_REPEATS and started != self.most
            if done := next((future for future in running if future.done()), None):
                self.record(*running.pop(done), done.result)
            elif more and len(running) < self.jobs:
                trial, job = self.propose(asked, left)
                asked, repeats = asked + 1, 0 if job else repeats + 1
                if job:
                    started += 1
                    self.start(trial, job, running)
            elif running:
                time.sleep(0.01)
            else:
                return

    def propose(self, number: int, seconds: float) -> tuple[Trial, Job | None]:
        """The next trial, and its job unless its choices give nothing legal or nothing new."""
        fixed = {} if number == 0 else self.study.neighbour() if number % 3 else None
        trial, steps, cost = self.study.ask(fixed), None, None
        best = min([self.original, *self.finalists()], key=lambda x: x.seconds)
        listed = trial.suggest_int("listed", 0, 1)
        with suppress(PolyanaError):
            steps = _limited(seconds, self.listed if listed else self.automatic, trial)
        if steps is None or steps in self.seen:
            self.study.drop(trial)
            return trial, None
        self.seen.add(steps)
        origin = "listed" if listed else "varied" if any(trial.params.values()) else "automatic"
        if listed:  # the model cannot tell close relatives apart, and costs as much as compiling
            with suppress(PolyanaError):
                cost = _limited(self.left_to_search(), self.cost, best)
        return trial, Job(self.objective, steps, origin, best.seconds, self.original.digest, cost)

    def cost(self, outcome: Outcome) -> float | None:
        if outcome.steps not in self.costs:
            self.costs[outcome.steps] = outcome.cost or self.objective.cost(self.program(outcome))
        return self.costs[outcome.steps]

    def program(self, outcome: Outcome) -> Program:
        if outcome.steps not in self.programs:
            self.programs[outcome.steps] = outcome.program or self.objective.apply(outcome.steps)
        return self.programs[outcome.steps]

    def automatic(self, trial: Trial) -> Steps:
        def choose(name: str, usual: int) -> int:
            if isinstance(usual, bool):
                return usual != bool(trial.suggest_int(f"flip {name}", 0, 1))
            return max(1, round(usual * 2.0 ** trial.suggest_int(f"scale {name}", -2, 2)))

        return tuple(automatic_steps(self.graph, True, self.parallel, True, choose=choose))

    def listed(self, trial: Trial) -> Steps | None:
        def follow(name: str, count: int) -> list[int]:
            return [trial.suggest_int(f"{name} of {count}", 0, count - 1)]

        steps = next(iter(Listing(self.graph, _TILES, _JAMS, follow, square=False)), None)
        if steps is None or not self.parallel:
            return steps
        draft = Draft(self.graph)
        draft.take_all(*steps)
        parallelize(draft, None, innermost=False)
        return tuple(draft.steps)

    def start(
        self, trial: Trial, job: Job, running: dict[Future[Outcome], tuple[Trial, Job]]
    ) -> None:
        timeout = self.timeout or max(30, 5 * self.original.spent)
        seconds = max(min(timeout, self.left_to_search()), 1e-3)
        if self.executor is None:
            self.record(trial, job, partial(_limited, seconds, attempt, job))
            return
        limits = current_limits()._replace(seconds=seconds)
        running[self.executor.submit(within, limits, attempt, job, os.urandom(16))] = trial, job

    def record(self, trial: Trial, job: Job, result: Callable[[], Outcome]) -> None:
        try:
            outcome = result()
        except Exception as error:  # of the candidate, or of the worker that had it
            outcome = job.failure(error)
        if outcome.status == "timeout" and self.left_to_search() <= 0:
            return  # the budget ended it, so a resumed study may try it again
        self.study.tell(trial, outcome)
        self.outcomes.append(outcome)
        self.report(self.outcomes)

    def conclude(self) -> Result:
        original, finalists, margin = self.original, self.finalists(), _WORTHWHILE
        try:
            if finalists:
                original, *finalists = _limited(self.left(), self.retimed, [original, *finalists])
        except PolyanaError:
            # Only times from this machine and this call can be set against the original's.
            finalists = [x for x in finalists if x.program and self.executor is None]
            margin = _CLEAR
        faster = [x for x in finalists if x.seconds < margin * original.seconds]
        winner = min(faster, key=_handicapped, default=None)
        return Result(winner, original, self.outcomes)

    def retimed(self, outcomes: list[Outcome]) -> list[Outcome]:
        programs = list(map(self.program, outcomes))
        times = in_own_process(partial(play_off, self.objective.workload, programs, self.left()))
        return [replace(x, times=tuple(own)) for x, own in zip(outcomes, times)]


def _handicapped(outcome: Outcome) -> float:
    """The time to rank by. Another schedule must beat the automatic one by more than noise."""
    return outcome.seconds * (_WORTHWHILE if outcome.origin == "automatic" else 1)


def _limited(seconds: float, work: Callable[[T], R], item: T) -> R:
    return within(current_limits()._replace(seconds=max(seconds, 1e-3)), work, item)
