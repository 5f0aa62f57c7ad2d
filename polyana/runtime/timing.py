"""How long compiled code runs, measured in a process of its own.

Serial code is timed by the processor time of its thread, so that other programs' turns do not
count. Code with OpenMP is timed by the wall clock.
"""

from __future__ import annotations

import hashlib
import math
import os
import pickle
import signal
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from polyana.errors import InvalidArgumentError, LimitError, PolyanaError
from polyana.forks import CrashError, in_fork
from polyana.ir.nodes import Program, written_arrays
from polyana.ir.uses import is_internal, returned_arrays
from polyana.runtime.arguments import parameters_from
from polyana.runtime.checks import FAULT
from polyana.runtime.errors import RunError, SubscriptError
from polyana.runtime.native import Launch
from polyana.runtime.pairing import Pairing, runnable
from polyana.runtime.routine import aligned_zeros

R = TypeVar("R")
_MOST_RUNS = 1000


class TooSlowError(LimitError):
    """A run went past its `cutoff`."""


@dataclass(frozen=True)
class Workload:
    """A kernel's inputs, which are the same in every process, and the flags for its code.

    `values` has the sizes and any scalars that are given. All but `arrays` is random.
    """

    program: Program
    values: Mapping[str, Any]
    arrays: Mapping[str, np.ndarray[Any, Any]]
    flags: tuple[str, ...]

    def pairing(self) -> Pairing:
        program = runnable(self.program, self.values)
        values = {x: y for x, y in self.values.items() if x not in self.program.loaded}
        return Pairing(program, program, values, {}, f"timing {program.name}")


def workload_of(program: Program, given: Mapping[str, Any], flags: tuple[str, ...]) -> Workload:
    """The workload at these sizes. Bad sizes are refused here, before anything runs."""
    arrays = {}
    for array in (x for x in program.arrays if x.name in given and x.shape and not is_internal(x)):
        data, rank = given[array.name], len(array.shape)
        if not isinstance(data, np.ndarray) or data.ndim != rank or data.dtype.kind not in "biuf":
            raise InvalidArgumentError(f"{array.name} must be a NumPy array of rank {rank}")
        arrays[array.name] = data
    values = {name: value for name, value in given.items() if name not in arrays}
    if arrays:
        values |= parameters_from(program, values, {x: y.shape for x, y in arrays.items()})
    workload = Workload(program, values, arrays, flags)
    workload.pairing()
    return workload


class Runner:
    """The workload's kernel or a transformation of it, compiled and run once to warm up.

    That run took `warm_up` seconds. `digest` stands for all that it left for its caller.
    """

    def __init__(self, workload: Workload, program: Program, cutoff: float = 0) -> None:
        pairing, program = workload.pairing(), runnable(program, workload.values)
        side = pairing.sides[0]
        self.clock = time.perf_counter if "-fopenmp" in workload.flags else time.thread_time
        while True:
            inputs = {**side.variables(pairing.inputs("positive", 0)), **workload.arrays}
            outer = (x.name for x in program.arrays if not is_internal(x))
            variables = {name: _aligned(inputs[name]) for name in outer if name in inputs}
            self.launch = launch = Launch(program, side.parameters, variables, workload.flags)
            self.arguments = launch.routine.arguments(launch.parameters, launch.passed)
            written = written_arrays(launch.program.body) & launch.passed.keys()
            self.start = {name: launch.passed[name].copy() for name in written}
            try:
                signal.setitimer(signal.ITIMER_PROF, cutoff)
                self.warm_up = self.run()
                break
            except SubscriptError as error:
                if workload.arrays or not pairing.make_room(side, error):
                    raise
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        results = sorted((returned_arrays(launch.program) | launch.results).items())
        seen = [*sorted(side.written()), *(array.name for _, array in results)]
        self.digest = digest_of(launch.passed[name] for name in seen if name in launch.passed)

    def run(self) -> float:
        """Time one run. Each starts from the same data, as values could drift to slow ones."""
        launch, entry, clock = self.launch, self.launch.routine.entry, self.clock
        for name, data in self.start.items():
            launch.passed[name][...] = data
        began = clock()
        entry(*self.arguments)
        seconds = clock() - began
        if (fault := launch.passed[FAULT.name])[0]:
            raise launch.checks.error(*fault.tolist())
        return max(seconds, 1e-9)

    def runs(self, least: int, seconds: float = 0) -> list[float]:
        """The times of `least` runs, and of more until the seconds have passed."""
        times, end = list[float](), time.monotonic() + seconds
        while len(times) < least or (time.monotonic() < end and len(times) < _MOST_RUNS):
            times.append(self.run())
        return times


def _aligned(value: Any) -> Any:
    """A copy that starts on a cache line, so that timings agree between processes."""
    if not np.ndim(value):
        return value
    copy = aligned_zeros(value.shape, value.dtype)
    copy[...] = value
    return copy


def digest_of(arrays: Iterable[np.ndarray[Any, Any]]) -> str:
    """A hash of the values. As for `verify`, all NaNs are alike, and so are both zeros."""
    digest = hashlib.sha256()
    for array in arrays:
        plain = np.where(array == array, array + 0, np.nan) if array.dtype.kind == "f" else array
        digest.update(plain.tobytes())
    return digest.hexdigest()


def times_of(workload: Workload, repeats: int | None) -> list[float]:
    runner = Runner(workload, workload.program)
    return runner.runs(repeats) if repeats else runner.runs(3, 0.2)


def in_own_process(work: Callable[[], R], seconds: float = math.inf) -> R:
    """The result or error of `work`. A crash raises RunError, and a hang LimitError."""
    with tempfile.TemporaryDirectory(prefix="polyana-", ignore_cleanup_errors=True) as folder:
        try:
            failure, result = pickle.loads(in_fork(partial(_answer, work, folder), seconds))
        except TimeoutError:
            raise LimitError(f"no result within the timeout of {seconds:g} s") from None
        except OSError as error:
            raise RunError(f"cannot start a process: {error.strerror}") from None
        except CrashError as crash:
            if crash.signal == signal.SIGPROF:
                raise TooSlowError("stopped, since it is far slower than the best") from None
            cause = f": {signal.strsignal(crash.signal)}" if crash.signal else ""
            raise RunError(f"the process that ran the kernel crashed{cause}") from None
    if failure is not None:
        raise failure
    return result  # type: ignore[no-any-return]


def _answer(work: Callable[[], object], folder: str) -> bytes:
    tempfile.tempdir = os.environ["TMPDIR"] = folder  # a compiler that is ended leaves files
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    try:
        return pickle.dumps((None, work()))
    except Exception as error:
        known = isinstance(error, PolyanaError)
        return pickle.dumps((error if known else RunError(repr(error)), None))
