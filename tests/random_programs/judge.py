"""Runs each random kernel as it was written, by gcc or CPython, against the code made from it."""

import ctypes
import importlib
import pkgutil
import subprocess
import tempfile
import traceback
from collections import Counter
from pathlib import Path

import numpy as np

import polyana as pa
from polyana.ir.expressions import Parameter
from polyana.passes.inference import with_types
from polyana.writers.c.function import write_function
from tests.random_programs.constructs import loop
from tests.random_programs.steps import legal_chain
from tests.random_programs.writer import EXTENT, Writer
from tests.support.running import defined

for module in sorted(x.name for x in pkgutil.iter_modules([str(Path(__file__).parent)])):
    if module.startswith(("constructs_", "steps_")):
        importlib.import_module(f"tests.random_programs.{module}")

SECONDS = 3  # a few chains of steps take isl minutes, and count as refused
REFUSALS = (pa.UnsupportedError, pa.LimitError, pa.SourceError)


class Case:
    """One seed's kernel. Odd seeds give Python, and even ones C."""

    def __init__(self, seed):
        self.writer = w = Writer(seed, "python" if seed % 2 else "c")
        self.text = w.kernel(loop(w) + (w.statement() if w.chance(0.2) else []))
        self.steps, self.function, self.python = (), None, None

    def transform(self):
        w = self.writer
        kernel = pa.loads(self.text, format=w.language, function=w.name)
        self.parameters = kernel.parameters
        schedule = legal_chain(kernel, w.rng)
        self.steps = schedule.steps
        if (verdict := schedule.check()).status == "unknown":
            raise pa.UnsupportedError(verdict.reason)
        self.result = schedule.apply()
        dtypes = {} if w.is_c else w.dtypes
        self.function = write_function(with_types(self.result._program, dtypes), openmp=True)
        # Each language is always tried on its own kernels, and sometimes on the other's.
        self.python = self.result.to_python() if not w.is_c or w.chance(0.2) else None

    def data(self):
        random = np.random.default_rng(self.writer.seed)
        arrays = {}
        for name, dtype in self.writer.dtypes.items():
            shape = (EXTENT, EXTENT) if name == "A" else EXTENT
            arrays[name] = random.integers(-1000, 1000, shape).astype(dtype)
            if dtype == "uint32":
                arrays[name] %= 1000
        arrays["X"] /= 512
        if not self.reorders_reductions:
            arrays["X"][random.random(EXTENT) < 0.1] = np.nan
        return arrays

    @property
    def reorders_reductions(self):
        return any(word in repr(self.steps) for word in ("reductions", "reassociate"))

    def engines(self, library):
        """Each takes the sizes and the arrays."""
        if self.function:
            yield "to_c", lambda sizes, arrays: self._call(library, sizes, arrays)
        if self.python:
            function = defined(self.python)
            yield "to_python", lambda sizes, arrays: function(**sizes, **arrays)
        if self.writer.seed % 10 < 2:
            yield "run", lambda sizes, arrays: self.result.run(**sizes, **arrays)

    def _call(self, library, sizes, arrays):
        def passed(x):
            if isinstance(x, Parameter):
                return sizes.get(x.name, EXTENT)
            # An array that a Python kernel never uses has no rank, and is taken for a scalar.
            return arrays[x.name] if x.shape else np.ctypeslib.as_ctypes_type(x.dtype)()

        call(library[self.function.name], list(map(passed, self.function.arguments)))

    def compare(self, originals, generated):
        """How many runs agreed. A run in which the original raises shows nothing."""
        w, data, runs = self.writer, self.data(), 0
        original = None if w.is_c else defined(self.text)
        engines = list(self.engines(generated))
        # A step may add parameters, such as the sizes of tiles.
        added = [x for x in self.result.parameters if x not in self.parameters]
        for n, m in [(8, 9), (9, 4), *((w.rng.randint(-1, 9), w.rng.randint(-1, 9)) for _ in "ab")]:
            right = {name: array.copy() for name, array in data.items()}
            try:
                original(n, m, **right) if original else call(
                    originals[w.name], [n, m, *right.values()]
                )
            except OverflowError:
                continue
            sizes = {"n": n, "m": m} | {name: w.rng.randint(1, 4) for name in added}
            for engine, run in engines:
                found = {name: array.copy() for name, array in data.items()}
                run(sizes, found)
                for name in data:
                    assert self._same(found[name], right[name]), f"{engine}: {name} at {sizes}"
                runs += 1
        return runs

    def _same(self, a, b):
        if a.dtype.kind != "f":
            return a.tobytes() == b.tobytes()
        if self.reorders_reductions:
            return np.allclose(a, b, rtol=1e-4, atol=1e-3, equal_nan=True)
        return np.array_equal(a, b, equal_nan=True)

    def fault(self):
        """A report on the exception that is being handled."""
        problem = traceback.format_exc(limit=-3)
        return f"seed {self.writer.seed}, {self.writer.dtypes}\n{self.text}{self.steps}\n{problem}"


def call(function, values):
    words = [x.ctypes.data if isinstance(x, np.ndarray) else x for x in values]
    function(*(ctypes.c_long(x) if isinstance(x, int) else x for x in words))


def built(texts):
    """One library of them all, since starting the compiler costs more than a function does."""
    with tempfile.TemporaryDirectory() as folder:
        flags = "-O0 -w -pipe -shared -fPIC -fwrapv -ffp-contract=off -fopenmp -xc - -lm"
        command = ["cc", *flags.split(), "-o", f"{folder}/all.so"]
        done = subprocess.run(command, input="\n".join(texts), text=True, capture_output=True)
        assert not done.returncode, done.stderr[:2000]
        library = ctypes.CDLL(f"{folder}/all.so")
    if hasattr(library, "omp_set_num_threads"):
        library.omp_set_num_threads(3)
    return library


def judge(seeds, before_running=id):
    """A report for each kernel that goes wrong, and a tally of what was tried."""
    faults, tally, cases = [], Counter(), []
    for case in map(Case, seeds):
        tally["programs"] += 1
        try:
            with pa.limits(seconds=SECONDS):
                case.transform()
            cases.append(case)
        except REFUSALS as error:
            tally["refused"] += 1
            tally[f"refused: {type(error).__name__} ...{str(error).splitlines()[0][-50:]}"] += 1
        except Exception:
            faults.append(case.fault())
    originals = built(case.text for case in cases if case.writer.is_c)
    generated = built(case.function.text for case in cases)
    for case in cases:
        before_running(case.writer.seed)
        try:
            with np.errstate(all="ignore"):
                runs = case.compare(originals, generated)
        except Exception:
            faults.append(case.fault())
        else:
            tally.update(runs=runs, compared=runs > 0, steps=len(case.steps))
    return faults, tally
