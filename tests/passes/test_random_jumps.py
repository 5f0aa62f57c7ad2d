"""Raised programs against gcc's run of their jumps, `while` loops and counters as written."""

import os
import random
from functools import partial

import numpy as np
import pytest

from polyana.api.kernel import Kernel
from polyana.errors import PolyanaError
from polyana.passes.finishing import finish, resolve_scalars
from polyana.passes.loaded import unloaded
from polyana.runtime.interpreter import interpret
from polyana.writers.python import to_python
from tests.support import jumps, native

FIRST = int(os.environ.get("POLYANA_FIRST_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("POLYANA_SEEDS", 30)))
SIZES = [(0, 0), (1, 3), (5, 2), (6, -1), (-2, 4)]


def made(seed):
    return jumps.Maker(random.Random(seed)).program(f"f{seed}", 3 if seed % 3 == 2 else 2)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    text = jumps.PRELUDE + "".join(jumps.in_c(made(seed)) for seed in SEEDS)
    return native.build(text, tmp_path_factory.mktemp("jumps"))


def memory(seed):
    cells = {name: np.zeros(jumps.CELLS, np.int64) for name in "ADH"}
    cells["D"][:], cells["H"][1] = np.random.default_rng(seed).integers(0, 6, jumps.CELLS), 5
    return cells


@pytest.mark.parametrize("seed", SEEDS)
def test_it_runs_as_gcc_runs_it_even_with_its_parallel_loops_reversed(seed, library):
    program = finish(resolve_scalars(made(seed)))
    parallel = {loop.name for loop in Kernel(program).loops if loop.parallel}
    for n, m in SIZES:
        expected = memory(seed)
        native.call(library[program.name], n, m, *expected.values())
        for version in (program, jumps.with_loops_reversed(program, parallel)):
            found = memory(seed)
            interpret(unloaded(version), {"n": n, "m": m}, found)
            assert all((found[name] == expected[name]).all() for name in "AH"), (n, m)


def agrees(run, kernel, seed, library):
    for n, m in SIZES:
        expected, found = memory(seed), memory(seed)
        native.call(library[kernel.name], n, m, *expected.values())
        run(n, m, *found.values())
        assert all((found[name] == expected[name]).all() for name in "AH"), (n, m)


def test_what_is_printed_in_c_and_python_runs_as_the_original(library, tmp_path):
    kernels = {
        seed: Kernel(finish(resolve_scalars(made(seed)))) for seed in SEEDS[: len(SEEDS) // 2]
    }
    printed = native.build("".join(k.to_c() for k in kernels.values()), tmp_path)
    for seed, kernel in kernels.items():
        assert Kernel.from_program(kernel.program) == kernel
        agrees(partial(native.call, printed[kernel.name]), kernel, seed, library)
        exec(to_python(unloaded(kernel.program)), module := {})
        agrees(module[kernel.name], kernel, seed, library)


@pytest.mark.parametrize("seed", SEEDS[1::3])
def test_all_that_is_not_exact_says_why(seed):
    kernel = Kernel(finish(resolve_scalars(made(seed))))
    accesses = [x for s in kernel.statements for x in (*s.reads, *s.writes)]
    for part in (*kernel.loops, *kernel.statements, *accesses, *kernel.dependences()[:50]):
        assert part.exact != bool(part.reasons), part


def test_a_step_gives_the_same_results_or_is_refused(library):
    applied = 0
    for seed in SEEDS[::3]:
        kernel, rng = Kernel(finish(resolve_scalars(made(seed)))), random.Random(seed)
        for loop in rng.sample(list(kernel.loops), min(2, len(kernel.loops))):
            steps = ("reverse", loop), ("parallelize", loop), ("unroll", loop, 2)
            step, *arguments = rng.choice([*steps, ("tile", {loop.name: 2})])
            try:
                result = getattr(kernel.schedule(), step)(*arguments).apply()
            except PolyanaError:
                continue
            agrees(result.run, kernel, seed, library)
            applied += 1
    assert applied >= len(SEEDS) // 10  # refusing every step must not pass
