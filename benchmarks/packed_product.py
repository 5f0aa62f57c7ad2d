"""A matrix product in the style of BLIS, made by steps from the triple loop, against NumPy's `@`.

Both sides run on one thread and use fused multiply-adds, so their results agree only up to
rounding. Each time is the least CPU time of several runs, which the two sides take in turns.
"""

import json
import os
import subprocess
import sys
import time

import numpy as np

import polyana as pa
from benchmarks.harness import ROOT, Result

SIZE, ROUNDS = 1024, 20
FLAGS = "-O3", "-march=native", "-ffp-contract=fast"
ROWS, COLUMNS = 6, 8  # twelve of AVX2's sixteen vector registers


def blis(kernel):
    return (
        kernel.schedule()
        .tile({"i": [1026, ROWS], "j": [128, COLUMNS], "k": 256})
        .permute("i_tile", "k_tile", "j_tile", "i_tile2", "j_tile2", "k", "i", "j")
        .pack("A", at="k_tile", order=[1, 0], panels={0: ROWS})
        .pack("B", at="j_tile", panels={1: COLUMNS})
        .pack("C", at="j_tile2")
        .separate_full_tiles()
        .vectorize("j")
        .unroll("i", ROWS)
    )


def measure():
    product = blis(pa.load(ROOT / "examples" / "matmul_update.c")).apply().compile(flags=FLAGS)
    a, b = np.random.default_rng(0).random((2, SIZE, SIZE))
    ours, theirs = np.zeros((2, SIZE, SIZE))
    sides = [lambda: product(SIZE, a, b, ours), lambda: np.matmul(a, b, out=theirs)]
    least = [float("inf")] * 2
    for _ in range(ROUNDS):
        ours[:] = 0
        for position, side in enumerate(sides):
            start = time.process_time()
            side()
            least[position] = min(least[position], time.process_time() - start)
    return *least, bool(np.allclose(ours, theirs))


def run():
    # BLAS reads its number of threads when NumPy is imported.
    one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    command = [sys.executable, "-m", "benchmarks.packed_product"]
    output = subprocess.check_output(command, cwd=ROOT, env=os.environ | one_thread)
    work = f"Packed product, N = {SIZE}, with FMA"
    return [Result(work, "NumPy's `@`, one thread", *json.loads(output))]


if __name__ == "__main__":
    print(json.dumps(measure()))
