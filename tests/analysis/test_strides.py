import sympy

import polyana as pa
from tests.support.schedules import c_kernel, example

n = sympy.Symbol("n", integer=True)


def strides(loop):
    return {stride.access.text: (stride.subscripts, stride.cells) for stride in loop.strides}


def test_matmul():
    kernel = example("matmul_update.c")
    assert strides(kernel.loop("k")) == {
        "C[i, j]": ((0, 0), 0),
        "A[i, k]": ((0, 1), 1),
        "B[k, j]": ((1, 0), n),
    }
    assert [access.text for access in kernel.loop("j").invariant_accesses] == ["A[i, k]"]


def test_steps_linearised_and_irregular_subscripts():
    body = "x[i * n + j] = A[i][3 * i] + y[i / 4] + y[k[i]] + y[k[j]];"
    loops = f"for (int i = n; i > 0; i -= 2) for (int j = 0; j < n; j++) {body}"
    kernel = c_kernel(loops, "int n, double x[], double y[], double A[n][5], int k[n]")
    found = list(strides(kernel.loop("i")).values())
    assert [cells for _, cells in found] == [-16, None, -2, None, 0, 0, -2 * n]


def test_cells_need_a_shape():
    kernel = pa.loads("def f(n, A):\n for i in range(n):\n  A[i, 0] = A[0, i]", "python")
    assert strides(kernel.loop("i")) == {"A[0, i]": ((0, 1), 1), "A[i, 0]": ((1, 0), None)}
