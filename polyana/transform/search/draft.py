"""A schedule in the making, which takes only the steps that leave it legal."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from polyana.analysis.model import LoopModel, Model
from polyana.analysis.trip_counts import trip_facts
from polyana.errors import InvalidArgumentError, UnsupportedError
from polyana.transform.legality.order import DependenceGraph
from polyana.transform.legality.questions import is_legal, loops_in, perfect_nest
from polyana.transform.plan import Plan, Row, Span
from polyana.transform.steps.catalog import Step, after, step

_TINY = 4

Chooser = Callable[[str, int], int]
"""From the name of a choice and its usual value, to the value to take. A tuner passes one."""


class Draft:
    """`fixed` names the loops that stay as they are."""

    def __init__(self, graph: DependenceGraph, chooser: Chooser | None = None) -> None:
        self.chooser = chooser
        self.graph, self.plan = graph, graph.plan
        self.steps: list[Step] = []
        self.fixed = {loop.node.name for loop in fixed_loops(graph.model)}

    def choose(self, name: str, usual: int) -> int:
        """A size, a factor, or a yes or no."""
        return self.chooser(name, usual) if self.chooser else usual

    def take(self, name: str, *values: object) -> None:
        """Take a step unchecked: within a `trial`, or because it cannot break anything."""
        self.take_all(step(name, *values))

    def take_all(self, *steps: Step) -> None:
        for item in steps:
            self.plan = after(self.plan, item)
            self.steps.append(item)

    @contextmanager
    def trial(self) -> Iterator[list[bool]]:
        """Undo the block's steps unless they are legal. The list is then empty, and so false."""
        plan, steps, kept = self.plan, list(self.steps), list[bool]()
        with suppress(InvalidArgumentError, UnsupportedError):
            yield kept
            if self.plan is not plan and is_legal(self.graph, self.plan):
                kept.append(True)
        if not kept:
            self.plan, self.steps = plan, steps

    def attempt(self, *steps: Step) -> bool:
        with self.trial() as kept:
            self.take_all(*steps)
        return bool(kept)

    def loops_in(self, loop: Span | None) -> list[Span]:
        """The children that are loops, and may move."""
        return [span for span in loops_in(self.plan, loop) if span.name not in self.fixed]

    def nest(self, loop: Span) -> list[Span]:
        """The loop and those that are perfectly nested in it, as far as they may move."""
        return [span for span in perfect_nest(self.plan, loop) if span.name not in self.fixed]

    def depths(self, row: Row, start: int = 0) -> list[int]:
        """Those of the row's loops that may move, from `start` inward."""
        axes, loops = self.plan.axes, enumerate(row.loops)
        return [n for n, x in loops if n >= start and x not in self.fixed and not axes[x].jam]

    def main_rows(self, loop: Span) -> list[Row]:
        """Those in most loops, which run most often."""
        rows = self.plan.rows_of(loop)
        most = max(len(self.depths(row)) for row in rows)
        return [row for row in rows if len(self.depths(row)) == most]


def row_named(plan: Plan, name: str) -> Row:
    return plan.rows[plan.statement(name).start]


def fixed_loops(model: Model) -> set[LoopModel]:
    """The loops that stay as they are: all within one that is not affine, and tiny inner nests.

    The compiler unrolls the latter, which beats anything that isl would make of them.
    """

    def is_tiny(loop: LoopModel) -> bool:
        return 0 < (trip_facts(model, loop).constant or 0) <= _TINY

    def starts(loop: LoopModel) -> bool:
        inner = (x for statement in loop.statements for x in statement.loops[len(loop.outer) :])
        window = not all(map(is_tiny, loop.outer)) and all(map(is_tiny, inner))
        return window or not loop.has_affine_bounds

    roots = set(filter(starts, model.loops))
    return {loop for loop in model.loops if not roots.isdisjoint((*loop.outer, loop))}
