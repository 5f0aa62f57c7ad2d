import pytest

import polyana as pa

SHIFT = "for (int i = 1; i < n; i++) A[i][2] = A[i - 1][2];"


@pytest.mark.parametrize(
    ("body", "sizes"),
    [
        (SHIFT, {"n": 3, "m": 3}),
        (SHIFT + "B[4] = 0;", {"n": 3, "m": 5}),
        (SHIFT + "B[m] = 0;", {"n": 3, "m": 3}),  # no size lets the whole kernel run
        (SHIFT + "if (B[0] > 0) B[9] = 0;", {"n": 3, "m": 3}),
        ("for (int i = 1; i < n; i++) A[i][m] = A[i - 1][m];", {"n": 3, "m": 0}),
    ],
)
def test_a_witness_keeps_subscripts_in_range_if_it_can(body, sizes):
    kernel = pa.loads(f"void f(int n, int m, double A[n][m], double B[m]) {{ {body} }}")
    assert kernel.loop("i").carried[0].witness().parameters == sizes
