"""Each example after `auto_schedule(tile=True)`, against itself as written, under `cc -O3`.

Both go through the same C writer and run on one thread, so only the schedule differs. The large
arrays of each example hold more than 32 MiB together.
"""

import time
from statistics import geometric_mean

import numpy as np

import polyana as pa
from benchmarks.harness import ROOT, Result

REPEATS = 2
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


def timed(kernel, arguments):
    """The least time of a call, and the arrays that it leaves. The first call also compiles."""
    function, times = kernel.compile(), []
    for _ in range(1 + REPEATS):
        copies = [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]
        start = time.perf_counter()
        function(*copies)
        times.append(time.perf_counter() - start)
    return min(times), copies


def compare(name: str) -> Result:
    kernel, arguments = pa.load(ROOT / "examples" / name), ARGUMENTS[name]()
    theirs, expected = timed(kernel, arguments)
    ours, found = timed(kernel.auto_schedule(tile=True).apply(), arguments)
    same = all(map(np.array_equal, expected, found))
    return Result(f"Generated C for {name}", "as written, cc -O3", ours, theirs, same)


def run() -> list[Result]:
    results = [compare(name) for name in ARGUMENTS]
    ours, theirs = (geometric_mean(x) for x in zip(*[(x.ours, x.theirs) for x in results]))
    same = all(result.same_answers for result in results)
    return [
        *results,
        Result("Generated C, geometric mean", "as written, cc -O3", ours, theirs, same),
    ]
