"""A kernel with its traces at several small sizes."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from polyana.analysis.model import Model
from polyana.checking.answers import KernelAnswers
from polyana.checking.enumeration import Enumerated
from polyana.checking.evaluation import Point
from polyana.checking.report import Outcomes, equal
from polyana.checking.trace import Trace, allows, trace
from polyana.constraints.union import PointSet
from polyana.errors import LimitError, UnsupportedError
from polyana.isl.judge import IslSet
from polyana.isl.values import smallest_point

STEPS_PER_POINT = 100
_RUNS = 6  # at sizes of our own choosing, and at most as many again that the answers suggest


class Runs:
    """`kernel` gives the answers to check. `model` is its own, for the program and its sizes."""

    def __init__(self, kernel: KernelAnswers, model: Model, points: int) -> None:
        self.kernel, self.model, self.points = kernel, model, points
        self.program = model.program
        self.traces: list[Trace] = []
        accesses = [access for s in kernel.statements for access in (*s.reads, *s.writes)]
        touched = {access.array for access in accesses}
        self.arrays = {x.name: x for x in self.program.arrays if x.shape and x.name in touched}
        self._inexact = {access.array for access in accesses if not access.exact}
        self._suggestions = _RUNS
        for sizes in islice(self._allowed(self._small_sizes()), _RUNS):
            self._run(sizes)
        for statement in kernel.statements:
            if not any(run.instances[statement.name] for run in self.traces):
                with suppress(LimitError):
                    if self._suggestions and (point := smallest_point(statement.domain)):
                        self.at(dict(zip(self.program.parameters, point[1])))

    def at(self, sizes: Mapping[str, int]) -> Trace | None:
        """The trace at sizes that an answer suggests; None once enough have been taken up."""
        for run in self.traces:
            if run.sizes == sizes:
                return run
        if not self._suggestions or not allows(self.program, sizes):
            return None
        self._suggestions -= 1
        return self._run(sizes)

    def _run(self, sizes: Mapping[str, int]) -> Trace:
        self.traces.append(trace(self.program, sizes, self.points * STEPS_PER_POINT))
        return self.traces[-1]

    def _small_sizes(self) -> Iterator[Point]:
        count, rng = len(self.program.parameters), random.Random(0)
        yield tuple(3 + i % 3 for i in range(count))
        yield tuple(4 - i % 3 for i in range(count))
        yield from ((size,) * count for size in (1, 0, 6))
        yield from (tuple(rng.randint(-2, 5) for _ in range(count)) for _ in range(20))
        # The assumptions have ruled those out.
        _, least = smallest_point(self.model.assumed) or ((), [0] * count)
        for step in (0, 1, 2, 3, 4, 8, 16, 32):
            yield tuple(x + step for x in least)
            yield from (
                tuple(x + step * (i == j) for j, x in enumerate(least)) for i in range(count)
            )

    def _allowed(self, candidates: Iterable[Point]) -> Iterator[dict[str, int]]:
        for values in candidates:
            sizes = dict(zip(self.program.parameters, values))
            if all(run.sizes != sizes for run in self.traces) and allows(self.program, sizes):
                yield sizes

    def note(self, exact: bool = True) -> str:
        """What a comparison with the traces can show."""
        if not exact:
            return "ours is not exact, and covers the trace"
        return "" if any(run.complete for run in self.traces) else "too long to trace in full"

    def complete(self) -> list[Trace]:
        if not (whole := [run for run in self.traces if run.complete]):
            raise UnsupportedError("the kernel is too long to trace in full")
        return whole

    def can_judge(self, run: Trace, array: str) -> bool:
        """False where arbitrary data led outside the array, which real data is assumed not to."""
        return array not in self._inexact or all(x.cell.array != array for x in run.strays)

    def sampled(self, items: Sequence[Any], about: int | None = None) -> Sequence[Any]:
        return items[:: max(1, len(items) // (about or self.points))]

    def same_points(
        self, claimed: PointSet, exact: bool, traced: Iterable[tuple[Trace, Iterable[Point]]]
    ) -> Outcomes:
        """That a set has the traced points, and no others if it is exact and the trace complete."""
        in_isl, enumerated = IslSet.of(claimed), Enumerated.of(claimed)
        for run, points in traced:
            theirs, sizes = dict.fromkeys(points), tuple(run.sizes.values())
            if exact and run.complete:
                ours = dict.fromkeys(in_isl.given(sizes).points(len(theirs) + 1))
                # Ours may be cut short, so its extra points go first.
                pairs = [(x, x in ours, x in theirs) for x in ours | theirs]
            else:
                some = self.sampled(list(theirs))
                pairs = [(x, enumerated.has(x + sizes) is not False, True) for x in some]
            for point, mine, seen in pairs:
                named = {} if mine == seen else run.sizes | dict(zip(claimed.dim_names, point))
                yield equal(named, _PRESENCE[mine], _PRESENCE[seen])
            if not pairs and run.complete:
                yield equal(run.sizes, "none", "none")


_PRESENCE = ("absent", "present")
