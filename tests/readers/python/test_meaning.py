"""Whatever loads must compute what Python computes from the same text."""

import textwrap

import numpy as np
import pytest

import polyana as pa

HEADER = """
import math
import numpy as np
from math import sqrt as root
STEP = 3
WIDE, HALF = 2 * STEP, 1 / 2
"""
EXACT = {
    "ranges": """
        for i in range(n, m, -2):
            for j in range(m, i, STEP):
                A[0] = (A[0] * 31 + i + 7 * j) % 1009
    """,
    "reversed": """
        for i in reversed(range(m, n, STEP)):
            for j in reversed(range(n, i, -2)):
                for k in reversed(range(2)):
                    A[0] = (A[0] * 31 + i + 7 * j + k) % 1009
    """,
    "extremes": """
        for i in range(max(0, m, n - 5), 1 + min(n, WIDE)):
            A[i // 2 + 4] += (i - 3) % 4
    """,
    "branches": """
        for i in range(-2, n):
            if 0 <= i < m or not i % 3:
                A[i + 2] = 1
            elif i != 4 and i > m:
                A[i + 2] = 2
            else:
                A[20] -= 1
    """,
    "shapes": """
        rows, columns = X.shape
        for i in range(1, len(X)):
            for j in range(len(X[0]) - 1):
                X[i][j] = X[i - 1, j + 1] + rows * columns + X.shape[-1] + X.size
    """,
    "from_the_end": """
        last = -1
        for i in range(n):
            A[-1 - i] += A[last] + A[-i] + A[2 * i]
            X[-2, last] += 1
    """,
    "only_negative": """
        for i in range(-1, -n - 1, -1):
            A[i] += A[~i] + A[i + 1 if i < -1 else -5]
        for i in range(n):
            A[i - n] -= A[~i]
    """,
    "integer_idioms": """
        for i in range(n):
            q, r = divmod(i - 1, 3)
            if i < n / 2 or m / 3 >= i or i in (5, m) or (i == 6) | (i not in [n - 1]):
                A[q + r + 1] += min([i, m, 4]) + i**2 + ~m
        for t in range(int(np.ceil(n / 3))):
            A[t] += 1
    """,
    "temporaries": """
        for t in range(0, n, STEP):
            low, end = t, t + STEP
            if end > n:
                end = n
            for i in range(low, end):
                k: int = 2 * i
                k += 1
                A[k] = k
    """,
    "reassigned_argument": """
        n = n // 2
        for i in range(n):
            A[i] = n
    """,
    "exit_values": """
        i = j = 77
        for i in range(m, n, 2):
            for j in range(i, 0, -3):
                A[j] += 1
        A[20], A[21] = i, j
    """,
    "bounds_are_read_once": """
        k = n
        for i in range(k):
            k = 0
            A[i] = k
    """,
    "repeats": """
        for _ in range(n):
            for _ in range(m):
                A[0] += 1
    """,
    "swaps": """
        for i in range(n):
            A[i], A[i + 1] = A[i + 1], A[i]
            X[0, 0] = A[9] = A[i] * 2
    """,
    "skipping": """
        for i in range(n):
            if i == m:
                continue
            A[i] = 1
            if i % 2:
                A[i] = 2
                continue
            A[i] += 5
    """,
    "functions": """
        for i in range(5):
            x = X[i, 0]
            X[i, 1] = root(x) + np.exp(-x) * HALF + math.atan2(x, 2) + abs(-x) ** 3 + math.pi
            X[i, 2] = np.maximum(x, 0.5) + np.clip(x, 0.2, 0.4) + np.square(x) + math.log(x, 2)
            A[i] = math.floor(x * 7) + round(i / 2) + int(-x * 5) + (i or 9) + (i > 1) + 2**i
    """,
    "tiles": """
        for i in range(n):
            A[i] = 1
        for t in range(math.ceil(n / 3)):
            A[t + int(n / 2)] += 1
    """,
    "local_arrays": """
        size = len(A) + 1
        T = np.zeros((size, 2), dtype=np.int32)
        steps = [2, 0, 1]
        for i in range(3):
            row = np.full(3, 1.5)
            row[steps[i]] = i
            T[-1, 1] += row[2] * 3
        A[0] = T[size - 1, 1]
    """,
    "result": """
        total = 0
        for i in range(n):
            total += A[i] if i % 2 else -i
        return total, n + 1
    """,
}
DATA_DEPENDENT = {
    "subscript": """
        for i in range(n):
            k = A[i]
            A[k] += 1
    """,
    "changed_bound": """
        i = 0
        for i in range(A[0], A[1] + 5):
            A[1] = 0
        A[2] = i
    """,
    "changed_test": """
        for i in range(n):
            if A[i] > 4:
                A[i] = 0
                A[i + 1] += 1
    """,
}
CASES = EXACT | DATA_DEPENDENT


def text(name):
    body = textwrap.indent(textwrap.dedent(CASES[name]), "    ")
    return f"{HEADER}def f(n: int, m: int, A, X):{body}"


def inputs():
    rng = np.random.default_rng(0)
    return rng.integers(0, 10, 32), rng.random((5, 4))


@pytest.mark.parametrize("name", CASES)
def test_it_runs_as_python_does(name):
    kernel, namespace = pa.loads(text(name), "python"), {}
    exec(text(name), namespace)
    for n, m in [(-2, -1), (0, 3), (1, 0), (5, -4), (6, 1), (7, 3), (8, 9)]:
        ours, theirs = inputs(), inputs()
        assert kernel.run(n, m, *ours) == namespace["f"](n, m, *theirs)
        for found, expected in zip(ours, theirs):
            np.testing.assert_allclose(found, expected, rtol=1e-14, err_msg=f"n={n}, m={m}")


@pytest.mark.parametrize("name", CASES)
def test_dependences_are_exact_unless_data_decide(name):
    kernel = pa.loads(text(name), "python")
    assert all(d.exact for d in kernel.dependences()) == (name in EXACT)


def test_an_argument_that_comes_to_hold_data_is_not_taken_for_an_integer():
    body = "for i in range(n):\n    A[i] = s if s >= 0 else -s\n    s = A[i + 1]"
    A = np.array([0, -1.5, 2])
    pa.loads(f"def f(n, s, A):\n  {body}", "python").run(2, -0.5, A)
    assert A.tolist() == [0.5, 1.5, 2]
