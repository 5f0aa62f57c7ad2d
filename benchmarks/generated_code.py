"""Each example after `auto_schedule(tile=True)`, against the original under `cc -O3`.

The original of a C example is its own file. A Python or MLIR example has no C of its own, so it
stands as `to_c` prints it untransformed. Generated C declares its arrays `restrict`, which the
examples' files do not. Both sides run on one thread, and each example's arrays hold more than
32 MiB. That leaves out sobel_tiled.mlir, whose small size is fixed.
"""

import ctypes
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import polyana as pa
from benchmarks.harness import ROOT, Result
from polyana.runtime.compiler import compiler

LEAST_ROUNDS, MOST_ROUNDS, SECONDS = 3, 9, 2
# The same for both sides. Without fused multiply-adds, the results can be compared exactly.
FLAGS = "-O3", "-fno-wrapv", "-fno-math-errno", "-ffp-contract=off"
rng = np.random.default_rng(0)


def reals(*shape, dtype=np.float64):
    return rng.random(shape, dtype)


def integers(bound, *shape, dtype=np.int64):
    return rng.integers(1, bound, shape, dtype)


def dominant(n):
    """A positive definite matrix, which needs no pivoting."""
    noise = reals(n, n)
    return noise + noise.T + 2 * n * np.eye(n)


ARGUMENTS = {
    "back_substitution.c": lambda n=4000: (n, dominant(n), reals(n), reals(n)),
    "banded_matvec.py": lambda n=5000: (1500, reals(n, n), reals(n), reals(n)),
    "bit_reversal.mlir": lambda n=1_000_000: (reals(n, 8), reals(n, 8)),
    "cholesky.c": lambda n=2100: (n, dominant(n)),
    "common_subsequence.py": lambda n=4000: (
        *integers(5, 2, n),
        np.zeros((n + 1, n + 1), np.int64),
    ),
    "convolution.c": lambda n=2500, size=7: (
        *(n, n, size),
        *(reals(x, x, dtype=np.float32) for x in (n + size - 1, size, n)),
    ),
    "edit_distance.c": lambda n=5000: (
        *(n, n, *integers(5, 2, n, dtype=np.int32)),
        np.zeros((n + 1, n + 1), np.int32),
    ),
    "gauss_seidel.c": lambda n=2500: (40, n, reals(n, n)),
    "gram_schmidt.py": lambda m=15000, n=300: (reals(m, n), np.zeros((n, n))),
    "heat_1d.c": lambda steps=32, n=1_000_000: (steps, n, 0.25, reals(steps + 1, n)),
    "histogram.py": lambda: (integers(1000, 20_000_000), np.zeros(1000, np.int64)),
    "jacobi_2d.c": lambda n=2500: (40, n, reals(n, n), reals(n, n)),
    "lu.c": lambda n=2100: (n, dominant(n)),
    "matmul.c": lambda n=1200: (n, n, n, reals(n, n), reals(n, n), reals(n, n)),
    "matmul_update.c": lambda n=1200: (n, reals(n, n), reals(n, n), reals(n, n)),
    "matrix_chain.py": lambda n=2100: (n, integers(50, n + 1), np.zeros((n, n), np.int64)),
    "max_pool.py": lambda n=2500: (reals(2 * n, 2 * n), reals(n, n)),
    "red_black.c": lambda n=2500: (40, n, reals(n, n)),
    "summed_area.py": lambda n=5000: (reals(n, n),),
    "transpose.c": lambda n=5000: (n, reals(n, n)),
}


def as_c(value):
    """The examples take `int` sizes and `double` scalars."""
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return ctypes.c_int(value) if isinstance(value, int) else ctypes.c_double(value)


def from_file(path: Path, name: str):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "original.so")
        command = [*compiler(), *FLAGS, "-shared", "-fPIC", path, "-o", library, "-lm"]
        subprocess.run(command, check=True)
        function = ctypes.CDLL(str(library))[name]
    return lambda *arguments: function(*map(as_c, arguments))


def timed(function, arguments):
    """The processor time of a call on fresh copies, and what it leaves in them."""
    copies = [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]
    start = time.process_time()
    function(*copies)
    return time.process_time() - start, copies


def compare(name: str) -> Result:
    """The two take turns, so that noise meets both. Quick examples get more rounds."""
    path = ROOT / "examples" / name
    kernel, arguments = pa.load(path), ARGUMENTS[name]()
    if path.suffix == ".c":
        peer, original = "its own file, cc -O3", from_file(path, kernel.name)
    else:
        peer, original = "untransformed to_c, cc -O3", kernel.compile(flags=FLAGS)
    generated = kernel.auto_schedule(tile=True).apply().compile(flags=FLAGS)
    rounds, same, end = [], True, time.perf_counter() + SECONDS
    while len(rounds) < (MOST_ROUNDS if time.perf_counter() < end else LEAST_ROUNDS):
        (ours, found), (theirs, expected) = (timed(x, arguments) for x in (generated, original))
        rounds.append((ours, theirs))
        same = same and all(map(np.array_equal, expected, found))
    return Result(f"Generated C for {name}", peer, *map(min, zip(*rounds)), same)


def run() -> list[Result]:
    results = [compare(name) for name in ARGUMENTS]
    ours, theirs = (geometric_mean(x) for x in zip(*[(x.ours, x.theirs) for x in results]))
    same = all(result.same_answers for result in results)
    return [
        *results,
        Result("Generated C, geometric mean", "the originals, cc -O3", ours, theirs, same),
    ]
