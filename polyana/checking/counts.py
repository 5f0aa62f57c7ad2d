"""Cross-checks of a kernel's counts, against the numbers in its complete traces."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from polyana.checking.dependences import edge_of, traced_pairs
from polyana.checking.evaluation import formula_at
from polyana.checking.report import ENUMERATION, Case, Cases, Comparison, compare
from polyana.checking.runs import Runs
from polyana.checking.sets import AGREED
from polyana.checking.trace import Trace
from polyana.errors import UnsupportedError
from polyana.ir.text import show


def check_counts(runs: Runs) -> Iterator[Comparison]:
    kernel, complete = runs.kernel, [run for run in runs.traces if run.complete]

    def check(
        answer: str, ours: Callable[[], Any], theirs: Callable[[Trace], int | None]
    ) -> Comparison:
        return compare(answer, ENUMERATION, _counts(ours, [(run, theirs(run)) for run in complete]))

    for statement in kernel.statements:
        name = statement.name
        count = partial(getattr, statement, "count")
        yield check(f"count of {name}", count, partial(_instances, name))
    yield check("flops", kernel.flops, lambda run: run.flops)
    accesses = [access for s in kernel.statements for access in s.reads + s.writes]
    for array in runs.program.arrays:
        own = [access for access in accesses if access.array == array.name]
        if array.shape and own:
            traced = partial(_cells, array.name, all(access.exact for access in own))
            footprint = partial(kernel.footprint, array.name)
            yield check(f"footprint of {array.name}", footprint, partial(traced, "all"))
            if array.storage != "local":
                for kind in ("live_in", "live_out"):
                    ours = partial(getattr(kernel, kind), array.name)
                    yield check(f"{kind} of {array.name}", ours, partial(traced, kind))
    yield compare("counts of dependences", ENUMERATION, _pair_counts(kernel, complete))
    yield compare("out_of_bounds", ENUMERATION, _strays(kernel, runs.traces))


def _counts(ours: Callable[[], Any], traced: list[tuple[Trace, int | None]], of: str = "") -> Cases:
    from polyana.counting.labels import UpperBound

    if not traced:
        raise UnsupportedError("the kernel is too long to trace in full")
    formula = ours()
    is_bound = formula.has(UpperBound)
    formula = formula.replace(UpperBound, lambda bound: bound) if is_bound else formula
    for run, theirs in traced:
        if theirs is not None:
            value = formula_at(formula, run.sizes)
            agrees = value == theirs or (is_bound and isinstance(value, int) and value > theirs)
            yield Case(run.sizes, f"{'at most ' * is_bound}{value}{of}", theirs, agrees)


def _instances(statement: str, run: Trace) -> int:
    return len(run.instances[statement])


def _cells(array: str, exact: bool, kind: str, run: Trace) -> int | None:
    """The copies of a private array count as one."""
    if not exact and any(touch.cell.array == array for touch in run.strays):
        return None  # arbitrary data led outside the array, which real data is assumed not to
    touches = [(x.cell.subscripts, x.is_write) for x in run.touches if x.cell.array == array]
    if kind == "live_in":
        return sum(not first_writes for first_writes in dict(reversed(touches)).values())
    return len({cell for cell, is_write in touches if is_write or kind == "all"})


def _strays(kernel: Any, traces: list[Trace]) -> Cases:
    faults = kernel.out_of_bounds()
    for run in traces:
        theirs = {(show(touch.ref), touch.is_write) for touch in run.strays}
        active = [fault for fault in faults if formula_at(fault.condition, run.sizes)]
        possible = {(fault.text, fault.is_write) for fault in active}
        sure = {(fault.text, fault.is_write) for fault in active if fault.exact and run.complete}
        yield AGREED
        for text, _ in theirs - possible:
            yield Case(run.sizes, f"that {text} stays inside", "a cell outside", False)
        for text, _ in sure - theirs:
            yield Case(run.sizes, f"that {text} goes outside", "no cell outside", False)


def _pair_counts(kernel: Any, complete: list[Trace]) -> Cases:
    pairs = [(run, traced_pairs(run)) for run in complete]
    for dependence in kernel.dependences():
        if dependence.exact:
            edge = edge_of(dependence._model)
            traced: list[tuple[Trace, int | None]]
            traced = [(run, len(found.get(edge, ()))) for run, found in pairs]
            yield from _counts(partial(getattr, dependence, "count"), traced, f" for the {edge}")
