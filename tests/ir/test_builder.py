import numpy as np
import pytest

import polyana as pa
from polyana import ir
from tests.support.external import needs_compiler


def sweep():
    b = ir.Builder("sweep")
    n = b.parameter("N")
    a = b.array("A", (n, n), np.float64)
    total = b.local("total")
    b.assign(total, 0)
    with b.loop("i", n - 1, 0, -2) as i, b.loop("j", n) as j:
        old = b.local("old")
        b.assign(old, a[i][j])
        with b.when((j <= i) & ~((j - 3) % 4 == 0)):
            b.assign(a[i, j], np.float64(2) * a[i - 1, j] - old / 4)
        with b.otherwise():
            b.assign(a[i, j], b.op("max", -old, (3 - i) // 2))
        b.assign(total, total + abs(old) ** 2)
    b.returns(total)
    return b.kernel()


def sweep_in_python(n, a):
    total = 0
    for i in range(n - 1, 0, -2):
        for j in range(n):
            old = a[i, j]
            if j <= i and (j - 3) % 4 != 0:
                a[i, j] = 2 * a[i - 1, j] - old / 4
            else:
                a[i, j] = max(-old, (3 - i) // 2)
            total += abs(old) ** 2
    return total


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=needs_compiler)])
def test_a_built_kernel_computes_what_python_does(compiled):
    expected = np.random.default_rng(0).normal(size=(9, 9))
    found = expected.copy()
    run = sweep().compile() if compiled else sweep().run
    assert run(9, found) == pytest.approx(sweep_in_python(9, expected))
    assert found.tolist() == expected.tolist()


def test_a_local_declared_in_a_loop_carries_no_dependence():
    assert {d.array for d in sweep().loop("j").carried} == {"total"}


def test_a_step_may_be_a_parameter():
    b = ir.Builder()
    n, step = b.parameter("N"), b.parameter("s")
    a = b.array("A", n, "int64")
    with b.loop("i", 1, n, step) as i:
        b.assign(a[i], i)
    data = np.zeros(8, np.int64)
    b.kernel().run(8, 3, data)
    assert data.tolist() == [0, 1, 0, 0, 4, 0, 0, 7]


def test_mistakes_are_explained():
    b = ir.Builder()
    n = b.parameter("N")
    a = b.array("A", (n,))
    with b.loop("i", n) as i:
        with pytest.raises(pa.InvalidArgumentError, match="no truth value"):
            _ = 0 <= i < n
        with pytest.raises(pa.InvalidArgumentError, match="still open"):
            b.kernel()
        with pytest.raises(pa.InvalidArgumentError, match="straight after"), b.otherwise():
            pass
    with pytest.raises(pa.InvalidArgumentError, match="not an array"):
        n[0]
    with pytest.raises(pa.InvalidArgumentError, match="complex128"):
        b.array("Z", (n,), complex)
    b.assign(a[i], 0)
    with pytest.raises(ir.InvalidProgramError, match=r"`A\[i\] = 0`: the index i belongs to no"):
        b.kernel()


def test_operators_work_from_either_side_and_on_tests():
    b = ir.Builder()
    a = b.array("A", (6,), "int64")
    with b.loop("i", 6) as i, b.when(~((i > 2) ^ (i > 3)) & True):
        b.assign(a[+i], 2**i + (1 << i) + (64 >> i) + (5 ^ i))
    b.kernel().run(found := np.zeros(6, np.int64))
    assert found.tolist() == [(2**i + (1 << i) + (64 >> i) + (5 ^ i)) * (i != 3) for i in range(6)]
    with pytest.raises(pa.InvalidArgumentError, match="assign"):
        a[0] = 1


def test_cells_of_booleans_are_tests():
    b = ir.Builder()
    mask, a = b.array("mask", (3,), bool), b.array("A", (3,))
    with b.loop("i", 3) as i, b.when(~mask[i] & (i > 0)), b.when(~mask[i]):
        b.assign(a[i], 1)
    b.kernel().run(np.array([False, True, False]), found := np.zeros(3))
    assert found.tolist() == [0, 0, 1]
