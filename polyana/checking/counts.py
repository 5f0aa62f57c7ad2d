"""Cross-checks of a kernel's counts, against the numbers in its complete traces."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from polyana.analysis.counts.footprints import cell_bytes
from polyana.checking.answers import KernelAnswers
from polyana.checking.dependences import edge_of, traced_pairs
from polyana.checking.evaluation import count_case, formula_at
from polyana.checking.report import ENUMERATION, Comparison, Outcome, Outcomes, compare
from polyana.checking.runs import Runs
from polyana.checking.sets import AGREED
from polyana.checking.trace import Trace
from polyana.errors import UnsupportedError
from polyana.ir.expressions import show

_KINDS = ("read", "write")


def check_counts(runs: Runs) -> Iterator[Comparison]:
    kernel = runs.kernel

    def check(
        answer: str, ours: Callable[[], Any], theirs: Callable[[Trace], int | None]
    ) -> Comparison:
        return compare(answer, ENUMERATION, _counts(runs, ours, theirs))

    for statement in kernel.statements:
        name = statement.name
        count = partial(getattr, statement, "count")
        yield check(f"count of {name}", count, partial(_instances, name))
    yield check("flops", kernel.flops, lambda run: run.flops)
    yield compare("operations", ENUMERATION, _operations(runs))
    for name, array in runs.arrays.items():
        footprint, traced = partial(kernel.footprint, name), partial(_cells, runs, name)
        yield check(f"footprint of {name}", footprint, partial(traced, "all"))
        for kind in ("read", "write"):
            ours = partial(footprint, kind)
            yield check(f"{kind} footprint of {name}", ours, partial(traced, kind))
        if array.storage != "local":
            live_in, live_out = partial(kernel.live_in, name), partial(kernel.live_out, name)
            yield check(f"live_in of {name}", live_in, partial(traced, "live_in"))
            yield check(f"live_out of {name}", live_out, partial(traced, "write"))
    in_bytes = partial(kernel.footprint, in_bytes=True)
    yield check("footprint in bytes", in_bytes, partial(_bytes, runs))
    yield compare("intensity", ENUMERATION, _intensities(runs))
    yield compare("counts of dependences", ENUMERATION, _pair_counts(runs))
    yield compare("out_of_bounds", ENUMERATION, _strays(kernel, runs.traces))


def _counts(runs: Runs, ours: Callable[[], Any], theirs: Callable[[Trace], int | None]) -> Outcomes:
    complete, formula = runs.complete(), ours()
    for run in complete:
        if (traced := theirs(run)) is not None:
            yield count_case(run.sizes, formula, traced)


def _operations(runs: Runs) -> Outcomes:
    complete, formulas = runs.complete(), runs.kernel.operations()
    for run in complete:
        yield AGREED
        for name in sorted({*formulas, *run.operations}):
            if name in formulas:
                yield count_case(run.sizes, formulas[name], run.operations[name], f" of {name}")
            else:
                yield Outcome(run.sizes, f"no {name}", run.operations[name], False)


def _instances(statement: str, run: Trace) -> int:
    return len(run.instances[statement])


def _cells(runs: Runs, array: str, kind: str, run: Trace) -> int | None:
    """The copies of a private array count as one."""
    if not runs.can_judge(run, array):
        return None
    touches = [(x.cell.subscripts, x.is_write) for x in run.touches if x.cell.array == array]
    if kind == "live_in":
        return sum(not first_writes for first_writes in dict(reversed(touches)).values())
    return len({cell for cell, is_write in touches if kind in ("all", _KINDS[is_write])})


def _bytes(runs: Runs, run: Trace) -> int | None:
    total = 0
    for array in runs.program.arrays:
        if array.shape:
            if (cells := _cells(runs, array.name, "all", run)) is None:
                return None
            total += cells * cell_bytes(runs.model, array.name)
    return total


def _intensities(runs: Runs) -> Outcomes:
    import sympy

    from polyana.counting.labels import Estimate

    complete, formula = runs.complete(), runs.kernel.intensity()
    if isinstance(formula, Estimate):
        raise UnsupportedError("it is an estimate, and bounds nothing")
    for run in complete:
        if touched := _bytes(runs, run):
            yield count_case(run.sizes, formula, sympy.Rational(run.flops, touched))


def _strays(kernel: KernelAnswers, traces: list[Trace]) -> Outcomes:
    faults = kernel.out_of_bounds()
    for run in traces:
        theirs = {(show(touch.ref), touch.is_write) for touch in run.strays}
        active = [fault for fault in faults if formula_at(fault.condition, run.sizes)]
        possible = {(fault.text, fault.is_write) for fault in active}
        sure = {(fault.text, fault.is_write) for fault in active if fault.exact and run.complete}
        yield AGREED
        for text, _ in theirs - possible:
            yield Outcome(run.sizes, f"that {text} stays inside", "a cell outside", False)
        for text, _ in sure - theirs:
            yield Outcome(run.sizes, f"that {text} goes outside", "no cell outside", False)


def _pair_counts(runs: Runs) -> Outcomes:
    pairs = [(run, traced_pairs(run)) for run in runs.complete()]
    for dependence in runs.kernel.dependences():
        if dependence.exact:
            edge = edge_of(dependence)
            formula = dependence.count
            for run, found in pairs:
                yield count_case(run.sizes, formula, len(found.get(edge, ())), f" for the {edge}")
