import os
import pickle
import subprocess
import time

import numpy as np
import pytest

import polyana as pa
from polyana.runtime.timing import Runner, TooSlowError, in_own_process, workload_of

SUM = pa.loads(
    "void f(long n, long m, double *A) { for (long i = 0; i < n; i++)"
    " for (long j = 0; j < m; j++) A[0] = A[0] * 0.5 + A[1]; }"
)
GATHER = pa.loads(
    "def f(n, A, B, at):\n for i in range(n):\n  B[i] += A[at[i]]\n return B[0] * 2", "python"
)


def test_the_time_follows_the_work():
    short, long = (SUM.time(n=n, m=1000, repeats=4) for n in (10, 10_000))
    assert len(long.times) == 4 and long == min(long.times) == long.seconds
    assert long.spread == np.median(long.times) / min(long.times) - 1
    # Ten million dependent operations need milliseconds on any processor.
    assert long > 1e-3 and long > 20 * short
    assert pickle.loads(pickle.dumps(long)).times == long.times


def test_every_run_starts_from_the_same_data():
    runner = Runner(workload_of(GATHER.program, {"n": 50}, ("-O3",)), GATHER.program)
    after_one = runner.launch.passed["B"].copy()
    runner.runs(3)
    assert (runner.launch.passed["B"] == after_one).all()
    assert (runner.start["B"] != after_one).all()


def test_given_arrays_are_used_and_not_changed():
    sums = np.zeros(3)
    assert GATHER.time(n=3, A=np.ones(2), B=sums, at=np.array([0, 1, 1]), repeats=1) > 0
    assert not sums.any()
    with pytest.raises(pa.SubscriptError, match="subscript 7"):
        GATHER.time(n=3, A=np.ones(2), at=np.array([0, 7, 1]))


def test_a_hang_ends_at_the_timeout_or_the_cutoff():
    with pytest.raises(pa.LimitError, match=r"timeout of 0\.3 s"):
        SUM.time(n=10**9, m=10**9, timeout=0.3)
    endless = workload_of(SUM.program, {"n": 10**9, "m": 10**9}, ("-O3",))
    with pytest.raises(TooSlowError):
        in_own_process(lambda: Runner(endless, SUM.program, cutoff=0.02), 60)


def test_a_crash_is_an_error_here():
    with pytest.raises(pa.RunError, match="crashed: Terminated"):
        in_own_process(lambda: os.kill(os.getpid(), 15))


def test_what_the_process_started_ends_with_it():
    reading, writing = os.pipe()
    in_own_process(lambda: subprocess.Popen(["sleep", "100"], pass_fds=[writing]).pid)
    os.close(writing)
    began = time.monotonic()
    assert os.read(reading, 1) == b"" and time.monotonic() - began < 50
    os.close(reading)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"n": 1}, "timing f needs a value for m"),
        ({"n": 1, "m": 1, "N": 1}, "no parameter is named 'N'"),
        ({"n": 1, "m": 1, "repeats": 0}, "repeats"),
        ({"n": 1, "m": 1, "timeout": float("nan")}, "timeout must be a number above 0"),
        ({"n": 1, "m": 1, "flags": "-O2"}, "list of strings"),
        ({"n": 1, "m": 1, "A": np.ones((2, 2))}, "A must be a NumPy array of rank 1"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(pa.InvalidArgumentError, match=message):
        SUM.time(**arguments)


def test_a_missing_compiler_says_what_to_install(monkeypatch):
    monkeypatch.setenv("CC", "/no/cc")
    for call in (SUM.time, SUM.tune):
        with pytest.raises(pa.CompilerError, match="install gcc or clang"):
            call(n=1, m=1)
