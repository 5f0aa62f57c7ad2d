"""Raised programs against gcc's run of their jumps, `while` loops and counters as written."""

import os
import random

import numpy as np
import pytest

from polyana.api.kernel import Kernel
from polyana.passes.finishing import finish, resolve_scalars
from polyana.passes.loaded import unloaded
from polyana.runtime.interpreter import interpret
from tests.support import jumps, native

FIRST = int(os.environ.get("POLYANA_FIRST_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("POLYANA_SEEDS", 60)))
SIZES = [(0, 0), (1, 3), (5, 2), (6, -1), (-2, 4)]


def made(seed):
    return jumps.Maker(random.Random(seed)).program(f"f{seed}")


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
