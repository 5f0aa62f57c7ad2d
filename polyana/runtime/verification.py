"""Runs two kernels on the same random data, and compares all that they leave behind."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import permutations
from math import prod
from typing import Any

import numpy as np

from polyana.ir.nodes import Loop, Parallel, Program, nodes_in
from polyana.ir.types import is_float
from polyana.ir.uses import arrays_in, computed_from
from polyana.passes.inference import is_typed
from polyana.runtime.arguments import Engine
from polyana.runtime.compiler import accepts, compiler
from polyana.runtime.coverage import (
    hidden,
    nothing_ran,
    stand_in,
    tests_data,
    unmatched_result,
    why_nothing_changed,
    with_marked_scalars,
)
from polyana.runtime.errors import RunError, SubscriptError
from polyana.runtime.interpreter import interpret
from polyana.runtime.native import run_compiled
from polyana.runtime.pairing import Layouts, Pairing, Side, runnable
from polyana.runtime.report import Difference, Verification
from polyana.runtime.samples import jittered

Data = dict[str, np.ndarray[Any, Any]]
# Quick to compile. A compiler would fold calls of constants more exactly than the library does.
_FLAGS = ("-O1", "-fno-builtin")
_FEW_CELLS = 64
_THREADS = 4  # on every machine, so that iterations are shared out in the same way


def verify(
    first: Program,
    second: Program,
    sizes: Mapping[str, float],
    seed: int = 0,
    tolerance: float | None = None,
    compiled: bool | None = None,
    layouts: Layouts | None = None,
) -> Verification:
    """Compare on each style of data. A style counts only if most results are finite."""
    loaded = first.loaded + second.loaded
    first, second = (runnable(program, sizes) for program in (first, second))
    sizes = {name: value for name, value in sizes.items() if name not in loaded}
    pairing = Pairing(first, second, sizes, layouts or {})
    if compiled is None:
        halves = any("float16" in side.dtypes.values() for side in pairing.sides)
        compiled = compiler() is not None and not halves
    report = partial(Verification, compiled=compiled)
    agreement: Verification | None = None
    fault, reason = None, ""
    summed = {key for key, slack in _tolerances(pairing, {}, tolerance).items() if slack}
    for style, own_seed in _trials(pairing, seed, bool(summed or tolerance)):
        try:
            inputs, ours, theirs = _run_both(pairing, style, own_seed, compiled, summed)
        except _SecondFailed as failure:
            return report("differ", reason=f"only the second kernel fails: {failure}")
        except RunError as error:
            fault = error  # such as a division by a random zero
            continue
        allowed = _tolerances(pairing, ours, tolerance)
        widest = max(allowed.values(), default=0.0)
        if len(first.returns) != len(second.returns) and first.returns and second.returns:
            return report("differ", reason="they return different numbers of values")
        cells, blind = 0, ""
        for name in _compared(pairing, ours, theirs):
            a, b = ours.get(name, inputs.get(name)), theirs.get(name, inputs.get(name))
            assert a is not None and b is not None
            if a.shape != b.shape:
                return report("differ", reason=f"{name} has the shapes {a.shape} and {b.shape}")
            slack = allowed.get(name, 0.0)
            if (difference := _first_difference(name, a, b, slack)) and slack:
                noise = _noise(pairing, inputs, name, b, compiled)
                difference = _first_difference(name, a, b, slack, noise)
            if difference:
                return report("differ", tolerance=widest, difference=difference)
            changed = a[a != inputs[name]] if name in inputs else a.ravel()
            cells += changed.size
            if 2 * np.count_nonzero(np.isfinite(changed)) < changed.size:
                blind = f"{name} is mostly NaN or infinite on all the data that was tried"
        if blind:
            reason = blind
        elif agreement is None or cells > agreement.cells:
            agreement = report("agree", cells=cells, tolerance=widest)
    if agreement is None and fault and not reason:
        raise fault
    if agreement is None:
        return report("inconclusive", reason=reason)
    reason = unmatched_result(pairing) or nothing_ran(pairing)
    reason = reason or ("" if agreement.cells else why_nothing_changed(pairing))
    return report("inconclusive", reason=reason) if reason else agreement


def _trials(pairing: Pairing, seed: int, inexact: bool) -> list[tuple[str, int]]:
    """The styles of data to try, each with a seed. Small arrays get more trials."""
    first, second = (side.program for side in pairing.sides)
    styles = ["signed", "positive", "small"]
    if inexact:  # rounding in a sum of wide data may pass any tolerance
        styles.append("zeroed")
    elif tests_data(first) or tests_data(second):
        styles.append("wide")
    dtypes = [side.dtypes[name] for side in pairing.sides for name in side.keys]
    # C leaves overflow undefined, so a translation into Python need not follow it.
    if any("int" in dtype for dtype in dtypes) and is_typed(first) == is_typed(second):
        styles.append("extreme")
    few = all(prod(shape) < _FEW_CELLS for shape in pairing.shapes.values())
    repeated = [x for x in styles if few and x in ("signed", "wide", "extreme")]
    return [(x, seed) for x in styles] + [(x, seed + (n << 32)) for n in (1, 2) for x in repeated]


def _noise(pairing: Pairing, inputs: Data, name: str, result: Any, compiled: bool) -> float:
    """How far rounding alone moves a result. Where terms cancel, that may be all there is."""
    moves = [0.0]
    for seed in range(3):
        with suppress(RunError), np.errstate(all="ignore"):
            nearby = {key: jittered(data, seed) for key, data in inputs.items()}
            moved = _run(pairing.sides[1], nearby, compiled).get(name, result)
            gaps = np.abs(np.asarray(moved - result, float))
            moves.append(float(np.max(gaps, where=np.isfinite(gaps), initial=0)))
    return 30 * max(moves)


class _SecondFailed(Exception):
    pass


def _run_both(
    pairing: Pairing, style: str, seed: int, compiled: bool, summed: set[str]
) -> tuple[Data, Data, Data]:
    """The inputs, and each kernel's variables and results."""
    while True:
        inputs = pairing.inputs(style, seed)
        if style == "zeroed":
            written = set().union(*(side.written() for side in pairing.sides))
            for key in (summed & written) - pairing.values.keys():
                inputs[key] = np.zeros_like(inputs[key])
        outcomes: list[Data] = []
        try:
            for side in pairing.sides:
                outcomes.append(
                    _run(side, pairing.rearranged(inputs) if outcomes else inputs, compiled)
                )
        except RunError as error:
            # Wide data would have arrays grow for subscripts that no real data gives.
            if (
                style not in ("wide", "extreme")
                and isinstance(error, SubscriptError)
                and pairing.make_room(side, error)
            ):
                continue
            if outcomes:
                raise _SecondFailed(error) from None
            raise
        for (side, ours), (other, theirs) in permutations(zip(pairing.sides, outcomes)):
            for position in range(len(side.program.returns)):
                if variable := stand_in(side, position, other):
                    value, shape = theirs[variable], ours[_result(position)].shape
                    theirs[_result(position)] = (
                        value.reshape(shape) if value.size == prod(shape) else value
                    )
        return pairing.rearranged(inputs), pairing.rearranged(outcomes[0]), outcomes[1]


def _marks(program: Program) -> list[Parallel]:
    return [
        x
        for n in nodes_in(program.body)
        if isinstance(n, Loop)
        for x in (n.parallel, n.vector)
        if x
    ]


def _result(position: int) -> str:
    return f"result {position}"


def _run(side: Side, inputs: Data, compiled: bool) -> Data:
    engine: Engine = interpret
    if compiled:
        openmp = ("-fopenmp",) if _marks(side.program) and accepts("-fopenmp") else ()
        engine = partial(run_compiled, flags=_FLAGS + openmp, threads=_THREADS)
    variables = side.variables(inputs)
    program = with_marked_scalars(side.program) if compiled else side.program
    results = engine(program, side.parameters, variables)
    outcome = {key: np.asarray(variables[name]) for name, key in side.keys.items()}
    return outcome | {_result(n): np.asarray(value) for n, value in enumerate(results)}


def _compared(pairing: Pairing, ours: Data, theirs: Data) -> list[str]:
    """The names to compare: the results, and what either writes and neither keeps local."""
    written = set().union(*(side.written() for side in pairing.sides)) - hidden(pairing)
    results = [name for name in ours if name in theirs and name not in pairing.shapes]
    return [name for name in pairing.shapes if name in written] + results


def _tolerances(pairing: Pairing, outcome: Data, tolerance: float | None) -> dict[str, float]:
    """The tolerance for each variable.

    Unless the caller sets one for all, only what comes from a reordered sum or product has one.
    """
    if tolerance is not None:
        return dict.fromkeys([*outcome, *pairing.shapes], tolerance)
    allowed: dict[str, float] = {}
    for side in pairing.sides:
        reductions = [pair for mark in _marks(side.program) for pair in mark.reductions]
        reductions += [("+", name) for name in side.program.reassociated if name in side.dtypes]
        for name in {n for sign, n in reductions if sign in "+*" and is_float(side.dtypes[n])}:
            reached = computed_from([name], side.program.body)
            keys = [side.keys[n] for n in reached if n in side.keys]
            keys += [
                _result(n) for n, x in enumerate(side.program.returns) if arrays_in(x) & reached
            ]
            slack = {"float64": 1e-9, "float32": 1e-4}.get(side.dtypes[name], 1e-2)
            allowed |= {key: max(slack, allowed.get(key, 0.0)) for key in keys}
    return allowed


def _first_difference(
    name: str, a: np.ndarray[Any, Any], b: np.ndarray[Any, Any], tolerance: float, noise: float = 0
) -> Difference | None:
    same = (a == b) | ((a != a) & (b != b))
    if tolerance and a.dtype.kind == "f":
        sizes = np.abs(a[np.isfinite(a)], dtype=float)
        typical = float(np.median(sizes)) if sizes.size else 0.0
        same |= np.isclose(b, a, rtol=tolerance, atol=tolerance * typical + noise)
    if same.all():
        return None
    cell = tuple(int(i) for i in np.unravel_index(np.argmin(same), same.shape))
    return Difference(name, cell, a[cell].item(), b[cell].item())
