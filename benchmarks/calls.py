"""The cost of calling a compiled kernel whose sizes it has seen, beside a bare call by ctypes."""

import ctypes

import numpy as np

import polyana as pa
from benchmarks.harness import Result, best_time
from polyana.runtime.compiler import build

CALLS = 2000
SCALED = """void f(int n, double a, double A[n][n], double B[n][n], double C[n][n]) {
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) C[i][j] = a * A[i][j] + B[j][i];
}"""


def run():
    A, B, ours, theirs = np.random.default_rng(0).random((4, 2, 2))
    compiled, bare = pa.loads(SCALED, format="c").compile(), build(SCALED).f
    bare.argtypes = [ctypes.c_int, ctypes.c_double, *[np.ctypeslib.ndpointer(np.float64)] * 3]
    times = [
        best_time(lambda f=f, C=C: [f(2, 1.5, A, B, C) for _ in range(CALLS)]) / CALLS * 1e6
        for f, C in ((compiled, ours), (bare, theirs))
    ]
    same = np.array_equal(ours, theirs)
    return [Result("A call with three arrays", "ctypes with ndpointer", *times, same, "µs")]
