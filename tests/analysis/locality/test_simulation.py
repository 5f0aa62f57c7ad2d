"""The simulator against an LRU cache in Python, fed by CPython running the original."""

import random

import numpy as np
import pytest

import polyana as pa
from tests.support.caches import SOURCES, lru_misses, traced
from tests.support.external import EXAMPLES, needs_compiler

pytestmark = needs_compiler


@pytest.mark.parametrize("name", ["product", "strides", "choice"])
def test_every_level_misses_what_python_does(name):
    kernel, lines = pa.loads(SOURCES[name], "python"), traced(SOURCES[name], 13, 32)
    rng = random.Random(name)
    ways = [rng.choice([1, 2, 3, 4]) for _ in range(2)] + [None]
    caches = [(32 * x * rng.choice([2, 3, 8]), x) if x else 32 * 40 for x in ways]
    shapes = dict.fromkeys("ABC", (13, 13))
    for level in kernel.simulate_cache(caches, 32, N=13, **shapes):
        assert level.accesses == len(lines)
        lines = lru_misses(lines, level.cache_bytes // 32, level.ways)
        assert level.exact and level.misses == len(lines) == sum(level.by_statement.values())
        assert level.compulsory == len(set(lines))


def test_subscripts_from_data():
    kernel = pa.loads(
        """void f(int n, int at[n], double A[512]) {
          for (int i = 1; i < n; i++) {
            at[i] = (at[i] + at[i - 1]) % 512;
            if (at[i] > 99) A[at[i]] = 1;
          }
        }"""
    )
    data = np.random.default_rng(0).integers(0, 512, 160, np.int32)
    before, lines, at = data.copy(), [], data.copy()
    for i in range(1, 160):
        at[i] = (at[i] + at[i - 1]) % 512
        lines += [i // 16, (i - 1) // 16, i // 16, i // 16]
        lines += [i // 16, 10 + at[i] // 8] * int(at[i] > 99)
    (level,) = kernel.simulate_cache([(1024, 2)], at=data)
    assert (level.accesses, level.misses) == (len(lines), len(lru_misses(lines, 16, 2)))
    assert data.tolist() == before.tolist()
    with pytest.raises(pa.InvalidArgumentError, match="at=data"):
        kernel.simulate_cache([1024], n=160)
    with pytest.raises(pa.UnsupportedError, match="simulate_cache"):
        kernel.cache_misses(1024, n=160)


def test_a_size_that_the_kernel_loads_comes_from_the_data_or_by_name():
    kernel = pa.loads(
        "void f(int p[1], double A[999]) { int n = p[0]; for (int i = 0; i < n; i++) A[i] = 0; }"
    )
    for given in ({"p": np.array([80], np.int32)}, {"n": 80}):
        assert kernel.simulate_cache([4096], **given)[0].by_array == {"p": 1, "A": 10}


@pytest.mark.parametrize("count", [0, 80])
def test_an_array_may_be_called_values_and_be_empty(count):
    kernel = pa.load(EXAMPLES / "histogram.py")
    (level,) = kernel.simulate_cache([4096], values=np.arange(count) % 9, counts=(16,))
    assert (level.accesses, level.misses) == (3 * count, 12 if count else 0)


def test_a_subscript_from_data_that_leaves_its_array_is_an_error():
    kernel = pa.loads(
        "void f(int n, int at[n], float A[8]) { for (int i = 0; i < n; i++) A[at[i]] = 1; }"
    )
    with pytest.raises(pa.RunError, match="outside A"):
        kernel.simulate_cache([1024], at=np.array([1, 8], np.int32))


def test_long_runs_are_refused_or_ended(capsys):
    kernel = pa.load(EXAMPLES / "matmul_update.c")
    with pytest.raises(pa.LimitError, match="simulated_accesses"):
        kernel.simulate_cache([4096], n=10_000)
    with pytest.raises(pa.LimitError, match="seconds"), pa.limits(seconds=1):
        kernel.simulate_cache([4096], n=2000, progress=True)
    walk = pa.loads(
        "void f(int n[1], float A[1]) { for (int t = 0; t < 1; t++) "
        "for (int i = 0; i < n[t]; i++) A[0] = i; }"
    )
    with pytest.raises(pa.LimitError, match="simulated_accesses"), pa.limits(simulated_accesses=99):
        walk.simulate_cache([4096], n=np.array([100], np.int32))
