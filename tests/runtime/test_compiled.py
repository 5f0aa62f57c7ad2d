"""Compiled kernels: repeated calls, pickling, the cache, Ctrl-C, and large arrays under OpenMP."""

import os
import pickle
import signal
import threading
import time

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import polyana as pa
from polyana.runtime import compiled as shortcuts
from polyana.runtime import compiler, native
from tests.support.external import needs_compiler
from tests.support.running import ENGINES, c, compiled, python

pytestmark = needs_compiler
AXPY = """long f(int n, double a, float k, double *x, double *y) {
  for (int i = 0; i < n; i++) y[i] += a * x[i] + k;
  return 12 / (long)k;
}"""


def test_a_repeated_call_skips_the_checks_but_no_answer_changes(monkeypatch):
    function, x = compiled(c(AXPY)), np.arange(4.0)
    function(4, 1.0, 1, x, np.zeros(4))
    with pytest.raises(pa.InvalidArgumentError, match="overlap"):
        function(4, 1.0, 1, x, x)
    with pytest.raises(pa.SubscriptError):
        function(5, 1.0, 1, x, np.zeros(4))
    wide = np.zeros(8)
    for _ in range(2):
        function(4, 1.0, 1, x, wide[::2])
    assert wide.tolist() == [2, 0, 4, 0, 6, 0, 8, 0]
    monkeypatch.setattr(shortcuts, "call", None)
    for k in (2, 3, 4):
        y = np.zeros(4)
        assert function(4, 0.5, k, x, y) == 12 // k
        assert y.tolist() == (x / 2 + k).tolist()
    with pytest.raises(pa.RunError, match="by zero"):
        function(4, 0.5, 0, x, y)


def test_each_call_returns_arrays_of_its_own():
    text = """import numpy as np
def f(A, s=1.0):
    B = np.zeros(len(A))
    for i in range(len(A)):
        s += A[i]
        B[i] += s
    return B, A, s"""
    function, A = compiled(python(text)), np.ones(3)
    results = [function(A) for _ in range(3)] + [function(A, s=s) for s in (0.0, 5.0)]
    assert [B[0] for B, _, _ in results] == [2, 2, 2, 1, 6]
    assert [s for _, _, s in results] == [4, 4, 4, 3, 8] and all(x[1] is A for x in results)


def test_a_pickled_kernel_finds_its_code_on_disk(monkeypatch, tmp_path):
    monkeypatch.setenv("POLYANA_CACHE", str(tmp_path))
    function, y = compiled(c(AXPY.replace("12", "24"))), np.zeros(2)
    function(2, 1.0, 1, np.ones(2), y)
    assert len(list(tmp_path.rglob("*.so"))) == 1
    compiler._build.cache_clear()
    native._routine.cache_clear()
    monkeypatch.setattr(compiler, "_compiled", None)
    assert pickle.loads(pickle.dumps(function))(2, 1.0, 1, np.ones(2), y) == 24
    assert y.tolist() == [4, 4]


def test_a_cache_that_cannot_be_written_is_done_without(monkeypatch):
    monkeypatch.setenv("POLYANA_CACHE", __file__)
    assert compiled(c(AXPY.replace("12", "36")))(1, 1.0, 1, np.ones(1), np.ones(1)) == 36


@pytest.mark.parametrize("engine", ENGINES)
def test_an_array_whose_cells_overlap_is_not_written(engine):
    function = engine(c("void f(double A[3][2]) { for (int i = 0; i < 3; i++) A[i][1] += 1; }"))
    windows = sliding_window_view(np.zeros(4), 2, writeable=True)
    for array in (windows, as_strided(np.zeros(2), (3, 2), (0, 8))):
        with pytest.raises(pa.InvalidArgumentError, match="cells of A overlap"):
            function(array)
    function(np.zeros((4, 6)).T[::-2, ::2])


def test_ctrl_c_ends_a_long_run():
    loops = "".join(f"for (long {i} = 0; {i} < n; {i}++) " for i in "ijk")
    function, A = compiled(c(f"void f(long n, double *A) {{ {loops} A[0] += 1; }}")), np.zeros(1)
    function(1, A)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        function(4000, A)
    reached = A[0]
    time.sleep(0.05)
    assert A[0] == reached < 4000**3


def parallel(text):
    schedule = python("import numpy as np\n" + text).schedule()
    return schedule.parallelize("i", reductions=True, private=True).apply()


def test_threads_reduce_into_an_array_larger_than_their_stacks():
    kernel = parallel("""def f(A, x, y):
    for i in range(len(x)):
        for j in range(len(y)):
            y[j] += A[i, j] * x[i]""")
    A, y = np.ones((3, 1_100_000)), np.ones(1_100_000)
    kernel.compile(openmp=True)(A, np.arange(3.0), y)
    assert "pragma omp for" in kernel.to_c() and (y == 4).all()


def test_a_large_private_array_is_allocated_once_for_each_thread():
    kernel = parallel("""def f(n, m, y):
    for i in range(n):
        t = np.empty(m)
        for j in range(m):
            t[j] = i + j
        y[i] = t[0] + t[m - 1]""")
    function, y, text = kernel.compile(openmp=True), np.zeros(4), kernel.to_c()
    assert text.index("omp parallel") < text.index("= aligned_alloc(64") < text.index("omp for")
    for _ in range(3):
        function(4, 2_000_001, y)
    assert y.tolist() == [2e6, 2e6 + 2, 2e6 + 4, 2e6 + 6]
    if not (child := os.fork()):  # the parent's threads do not exist here
        signal.alarm(20)
        function(4, 2_000_001, y)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("update", ["np.maximum(s, A[i])", "max(s, A[i])"])
@pytest.mark.parametrize("at", [0, 3, 7])
def test_a_parallel_maximum_treats_nan_as_the_original_does(update, at):
    text = f"def f(A):\n    s = A[0]\n    for i in range(8):\n        s = {update}\n    return s"
    kernel, A = parallel(text), np.arange(8.0)
    A[at] = np.nan
    np.testing.assert_equal(kernel.compile(openmp=True)(A), kernel.run(A))


@needs_compiler
def test_tables_that_differ_in_the_sign_of_a_zero_do_not_share_code():
    text = "const double t[1] = {%s}; void f(int i, double *A) { while (i < 1) *A = 1 / t[i++]; }"
    for zero, expected in (("0.0", np.inf), ("-0.0", -np.inf)):
        pa.loads(text % zero).compile()(0, cells := np.zeros(1))
        assert cells == expected
